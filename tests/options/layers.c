/* Which source wins, and how each is shown. */
#include <stdlib.h>
#include <string.h>

#include "options/config.h"
#include "tests/options/cases.h"
#include "tests/session/log.h"

START_TEST(code_beats_the_environment_beats_the_file_beats_the_default)
{
    const char text[] = "[prof]\nhz = 1\nclock = cpu\nengine = timer\n";
    struct settings file = {0}, settings = {0};
    ck_assert_int_eq(config_parse(text, strlen(text), "app.conf", &file), PROF_OK);
    setenv("PROF_HZ", "nonsense that code overrides", 1);
    setenv("PROF_CLOCK", "wall", 1);
    setenv("PROF_ENGINE", "", 1);
    ck_assert_int_eq(settings_add_code(&settings, &PROF_OPTIONS(.hz = 3)), PROF_OK);
    ck_assert_int_eq(settings_add_environment(&settings, GROUP_ALL), PROF_OK);
    ck_assert_int_eq(settings_add(&settings, &file, GROUP_ALL), PROF_OK);
    ck_assert_int_eq(settings_add_defaults(&settings), PROF_OK);
    settings_free(&file);

    ck_assert_str_eq(shown_value(&settings, OPTION_HZ), "3");
    ck_assert_str_eq(shown_origin(&settings, OPTION_HZ), "code");
    ck_assert_str_eq(shown_value(&settings, OPTION_CLOCK), "wall");
    ck_assert_str_eq(shown_origin(&settings, OPTION_CLOCK), "PROF_CLOCK");
    ck_assert_str_eq(shown_value(&settings, OPTION_ENGINE), "timer");
    ck_assert_str_eq(shown_origin(&settings, OPTION_ENGINE), "app.conf:4");
    ck_assert_str_eq(shown_origin(&settings, OPTION_MODE), "default");
    settings_free(&settings);
}
END_TEST

START_TEST(none_overrides_a_weaker_duration)
{
    struct settings file = {0}, settings = {0};
    ck_assert_int_eq(config_parse("[prof]\ninterval=1s", 18, "app.conf", &file), PROF_OK);
    setenv("PROF_INTERVAL", "none", 1);
    ck_assert_int_eq(settings_add_environment(&settings, GROUP_ALL), PROF_OK);
    ck_assert_int_eq(settings_add(&settings, &file, GROUP_ALL), PROF_OK);
    ck_assert_uint_eq(settings.interval, 0);
    ck_assert(!settings_equal(&settings, &file, GROUP_APP) && settings_equal(&settings, &file, GROUP_MEASURING));
    settings_free(&file);
    settings_free(&settings);
}
END_TEST

START_TEST(a_bad_variable_is_named_but_only_where_it_is_used)
{
    struct settings settings = {0};
    setenv("PROF_KEEP", "all", 1);
    ck_assert_int_eq(settings_add_environment(&settings, GROUP_MEASURING), PROF_OK);
    ck_assert_int_eq(settings_add_environment(&settings, GROUP_APP), PROF_ERR_INVALID);
    ck_assert_contains(prof_last_error(), "PROF_KEEP: The option keep can't be \"all\"");
}
END_TEST

START_TEST(a_misspelt_variable_gets_one_warning)
{
    struct settings settings = {0};
    capture_log();
    setenv("PROF_FROMAT", "html", 1);
    setenv("PROF_CONFIG", "app.conf", 1);
    setenv("PROF_", "", 1);
    for (int round = 0; round < 2; round++)
        ck_assert_int_eq(settings_add_environment(&settings, GROUP_ALL), PROF_OK);
    ck_assert_str_eq(logged, "The variable PROF_FROMAT is ignored. Did you mean PROF_FORMAT?\n");
}
END_TEST

START_TEST(secrets_are_not_shown)
{
    struct settings settings = {0};
    setenv("PROF_CREDENTIALS", "sesame", 1);
    setenv("PROF_URL", "https://me:ses@me@example.invalid/ingest", 1);
    ck_assert_int_eq(settings_add_environment(&settings, GROUP_ALL), PROF_OK);
    ck_assert_str_eq(settings.credentials, "sesame");
    ck_assert_str_eq(shown_value(&settings, OPTION_CREDENTIALS), "(hidden)");
    ck_assert_str_eq(shown_value(&settings, OPTION_URL), "https://(hidden)@example.invalid/ingest");
    settings_free(&settings);
}
END_TEST

void add_layer_tests(Suite *suite)
{
    TCase *tests = add_case(suite, "layers");
    tcase_add_test(tests, code_beats_the_environment_beats_the_file_beats_the_default);
    tcase_add_test(tests, none_overrides_a_weaker_duration);
    tcase_add_test(tests, a_bad_variable_is_named_but_only_where_it_is_used);
    tcase_add_test(tests, a_misspelt_variable_gets_one_warning);
    tcase_add_test(tests, secrets_are_not_shown);
}
