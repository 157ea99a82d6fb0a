#include "app/upload_settings.h"

#include "app/startup.h"
#include "options/quantity.h"
#include "runtime/clock.h"

#define DEFAULT_TIMEOUT_NS (10 * NS_PER_S)
#define LONGEST_WAIT_NS (NS_PER_S * 3600 * 24)

/* Datadog's clients write a bare number of seconds, or a duration. An unset variable leaves `*ns` alone. */
static prof_status read_seconds(const char *name, uint64_t *ns)
{
    const char *text = startup_variable(name);
    uint64_t seconds;
    if (!text)
        return PROF_OK;
    if (quantity_parse(QUANTITY_COUNT, word_of(text), &seconds))
        *ns = seconds <= LONGEST_WAIT_NS / NS_PER_S ? seconds * NS_PER_S : 0;
    else if (!quantity_parse(QUANTITY_DURATION, word_of(text), ns))
        *ns = 0;
    if (*ns < NS_PER_MS || *ns > LONGEST_WAIT_NS)
        return fail(PROF_ERR_INVALID, "%s is not valid: give a number of seconds, or a duration from 1ms to 24h", name);
    return PROF_OK;
}

static prof_status set_from(const char *variable, struct settings *settings, enum option_id option, const char *text)
{
    return settings_set(settings, &option_table[option], text,
                        (struct origin){.kind = ORIGIN_ENVIRONMENT, .file = variable});
}

static prof_status add_period(struct settings *settings, const char *variable)
{
    uint64_t period_ns = 0;
    struct buffer text = {0};
    prof_status status = read_seconds(variable, &period_ns);
    quantity_append(&text, QUANTITY_DURATION, period_ns);
    if (status == PROF_OK && period_ns)
        status = text.failed ? fail_no_memory() : set_from(variable, settings, OPTION_INTERVAL, text.data);
    buffer_free(&text);
    return status;
}

prof_status upload_settings_add_datadog(struct settings *settings)
{
    static const char enabled[] = "DD_PROFILING_ENABLED";
    if (settings->upload != UPLOAD_DATADOG)
        return PROF_OK;
    const char *text = startup_variable(enabled);
    if (text && (word_is(word_of(text), "false") || word_is(word_of(text), "0")))
        return set_from(enabled, settings, OPTION_UPLOAD, "none");
    bool has_interval = settings->origins[OPTION_INTERVAL].kind != ORIGIN_UNSET;
    return has_interval ? PROF_OK : add_period(settings, "DD_PROFILING_UPLOAD_PERIOD");
}

prof_status upload_settings_open(const struct settings *settings, const char *program, struct upload_target *target)
{
    const bool is_datadog = settings->upload == UPLOAD_DATADOG;
    const struct upload_settings given = {
        .server = is_datadog ? &datadog_server : &pyroscope_server,
        .url = settings->url,
        .service = settings->service,
        .env = settings->env,
        .version = settings->version,
        .tags = settings->tags,
        .credentials = settings->credentials,
        .credentials_file = settings->credentials_file,
        .program = program,
        .variable = startup_variable,
        .root = "",
    };
    uint64_t timeout_ns = DEFAULT_TIMEOUT_NS;
    prof_status status = upload_target_open(&given, target);
    if (status == PROF_OK && is_datadog)
        status = read_seconds("DD_PROFILING_UPLOAD_TIMEOUT", &timeout_ns);
    target->endpoint.timeout_ms = (long)(timeout_ns / NS_PER_MS);
    return status == PROF_OK ? http_prepare() : status;
}
