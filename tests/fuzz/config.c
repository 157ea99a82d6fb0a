/*
 * Any bytes as a config file: they are read or refused with a place, and what was read can be written and read again.
 * Seeds: tests/fuzz/config.seed
 */
#include <stdlib.h>
#include <string.h>

#include "options/config.h"
#include "options/value.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void require(bool condition)
{
    if (!condition)
        abort();
}

static void ignore(prof_log_level level, const char *message, void *context)
{
    (void)level, (void)message, (void)context;
}

static void check_round_trip(const struct settings *settings)
{
    struct settings again = {0};
    FOR_EACH_OPTION(option) {
        struct origin origin = settings->origins[option_id_of(option)];
        if (option_is_text(option) || origin.kind == ORIGIN_UNSET)
            continue;
        struct buffer text = {0};
        settings_append_value(&text, settings, option);
        require(settings_set(&again, option, buffer_text(&text), origin) == PROF_OK);
        require(value_load(&again, option).number == value_load(settings, option).number);
        buffer_free(&text);
    }
    settings_free(&again);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    prof_set_logger(ignore, NULL);
    struct settings settings = {0};
    if (config_parse((const char *)data, size, "fuzz.conf", &settings) == PROF_OK)
        check_round_trip(&settings);
    else
        require(strncmp(prof_last_error(), "fuzz.conf:", strlen("fuzz.conf:")) == 0);
    settings_free(&settings);
    return 0;
}
