/* Config files as people save them. */
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/array.h"
#include "options/config.h"
#include "tests/options/cases.h"
#include "tests/session/log.h"

static struct settings settings;

static prof_status load(const char *text)
{
    bool found;
    write_file("app.conf", text);
    prof_status status = config_read("app.conf", &settings, &found);
    ck_assert(found);
    return status;
}

static const char *const spellings[] = {
    "[prof]\nenable = true\noutput = a b.prof\n",
    "[prof]\nenable=true\noutput=a b.prof",
    "\xef\xbb\xbf[Prof]\r\n  Enable = Yes ; for today\r\n  output = \"a b.prof\"\r\n",
    "[prof]\renable = on\routput = 'a b.prof' # single\r",
    "  [ PROF ] ; ours\n\tenable: 1\n\t\toutput :\ta b.prof\t#tab\n",
    "# top\n[prof]\n; enable = false\n\n  # output = x\nenable = \"true\";c\noutput = \u201ca b.prof\u201d\n",
    "[prof]\nenable = false\noutput = a b.prof\n[other]\noutput = no\n[prof]\nenable = true\n",
    ("top\n[db]\nskip-grant-tables\n= 1\nq = \"open\n a ;b\n[[list]]\n"
     "[prof]\nenable = true\noutput = a b.prof\n[z]\n}\n"),
    "[app]\nx = 1\n\xef\xbb\xbf[prof]\nenable = true\noutput = a b.prof\n",
};

START_TEST(spellings_give_the_same_settings)
{
    capture_log();
    ck_assert_msg(load(spellings[_i]) == PROF_OK, "%s", prof_last_error());
    ck_assert_int_eq(settings.enable, PROF_ON);
    ck_assert_str_eq(settings.options.output, "a b.prof");
    ck_assert_str_eq(logged, "");
}
END_TEST

static const char *const mistakes[][2] = {
    {"[prof]\nenable = maybe\n", "app.conf:2: The option enable can't be \"maybe\""},
    {"[prof]\r\n\r\nenabled = true\r\n", "app.conf:3: Unknown option \"enabled\". Did you mean \"enable\"?"},
    {"[prof]\nenable = true\nclock = wal\nhz = 0\n", "app.conf:3: The option clock can't be \"wal\". Did you mean"},
    {"[prof]\ncredentials sesame\n", "app.conf:2: The line that starts with \"credentials\" has no \"=\""},
    {"[prof]\nenable =\n", "app.conf:2: The option enable can't be \"\""},
    {"[prof]\noutput = \"a\n", "app.conf:2: The value of output has no closing quote"},
    {"[prof]\nformat = \"text\", \"html\"\n", "app.conf:2: The value of format goes on after its closing quote"},
    {"[prof]\nformat = calgrind\n", "app.conf:2: "},
    {"\n[prof\nenable = true\n", "app.conf:2: The section's name has no closing"},
};

START_TEST(a_mistake_is_refused_with_its_place_and_sets_nothing)
{
    ck_assert_int_eq(load(mistakes[_i][0]), PROF_ERR_INVALID);
    ck_assert_contains(prof_last_error(), mistakes[_i][1]);
    ck_assert(settings_equal(&settings, &(struct settings){0}, GROUP_ALL));
}
END_TEST

START_TEST(a_comment_needs_a_blank_before_it_and_no_quotes_around_it)
{
    ck_assert_int_eq(load("[prof]\nurl = http://h:1/a;b#c=d\ntags = \"a ; b # c\" ; d\nenv = ; none\n"), PROF_OK);
    ck_assert_str_eq(settings.url, "http://h:1/a;b#c=d");
    ck_assert_str_eq(settings.tags, "a ; b # c");
    ck_assert_ptr_null(settings.env);
}
END_TEST

START_TEST(lines_may_be_long_and_are_still_counted)
{
    struct buffer text = {0};
    buffer_printf(&text, "[%0900d]\n%0900d = %0900d\n[prof]\n# %0900d\n%900stags%900s= %090000d\nhz = 7\n", 0, 0, 0, 0,
                  "", "", 1);
    ck_assert_msg(load(text.data) == PROF_OK, "%s", prof_last_error());
    ck_assert_uint_eq(strlen(settings.tags), 90000);
    ck_assert_str_eq(shown_origin(&settings, OPTION_HZ), "app.conf:6");
    buffer_free(&text);
}
END_TEST

START_TEST(utf16_is_refused_by_name)
{
    ck_assert_int_eq(config_parse("\xff\xfe[\0p\0", 6, "app.conf", &settings), PROF_ERR_INVALID);
    ck_assert_contains(prof_last_error(), "UTF-16");
}
END_TEST

START_TEST(drop_ins_apply_in_name_order)
{
    ck_assert_int_eq(mkdir("app.conf.d", 0777), 0);
    write_file("app.conf.d/20-late.conf", "[prof]\nhz = 20\nfocus =\n");
    write_file("app.conf.d/10-early.conf", "[prof]\nhz = 10\nclock = wall\n");
    write_file("app.conf.d/30-old.conf.bak", "[prof]\nhz = 30\n");
    write_file("app.conf.d/.40-swap.conf", "[prof]\nrubbish\n");
    ck_assert_int_eq(load("[prof]\nhz = 1\nfocus = parse\nkeep = 2\n"), PROF_OK);
    ck_assert_int_eq(settings.options.hz, 20);
    ck_assert_str_eq(shown_origin(&settings, OPTION_CLOCK), "app.conf.d/10-early.conf:3");
    ck_assert_ptr_null(settings.options.focus);
    ck_assert_uint_eq(settings.keep, 2);

    settings_free(&settings);
    write_file("app.conf.d/15-broken.conf", "[prof]\nhz = fast\n");
    ck_assert_int_eq(load(""), PROF_ERR_INVALID);
    ck_assert_contains(prof_last_error(), "app.conf.d/15-broken.conf:2: ");
}
END_TEST

START_TEST(a_missing_file_is_no_failure_but_an_unreadable_one_is)
{
    bool found;
    ck_assert_int_eq(config_read("app.conf", &settings, &found), PROF_OK);
    ck_assert(!found);
    write_file("app.conf", "");
    ck_assert_int_eq(chmod("app.conf", 0), 0);
    ck_assert_int_eq(config_read("app.conf", &settings, &found), PROF_ERR_IO);
    ck_assert_contains(prof_last_error(), "\"app.conf\": Permission denied");
    ck_assert_int_eq(config_read(".", &settings, &found), PROF_ERR_IO);
    ck_assert_int_eq(mkfifo("pipe.conf", 0600), 0);
    ck_assert_int_eq(config_read("pipe.conf", &settings, &found), PROF_ERR_IO);
    ck_assert_contains(prof_last_error(), "it is a pipe");
}
END_TEST

START_TEST(a_forgotten_or_misspelt_header_gets_a_warning)
{
    const char *files[] = {"\nenable = true\n", "[porf]\nenable = true\n", "[profiler]\nenable = true\n"};
    capture_log();
    ck_assert_int_eq(load(files[_i]), PROF_OK);
    ck_assert_int_eq(settings.enable, 0);
    ck_assert_contains(logged, "app.conf:2: This setting is ignored, since it is not in a [prof] section");
}
END_TEST

static void free_settings(void)
{
    settings_free(&settings);
}

void add_config_tests(Suite *suite)
{
    TCase *tests = add_ordinary_user_case(suite, "config");
    tcase_add_checked_fixture(tests, NULL, free_settings);
    tcase_add_loop_test(tests, spellings_give_the_same_settings, 0, ARRAY_LENGTH(spellings));
    tcase_add_loop_test(tests, a_mistake_is_refused_with_its_place_and_sets_nothing, 0, ARRAY_LENGTH(mistakes));
    tcase_add_test(tests, a_comment_needs_a_blank_before_it_and_no_quotes_around_it);
    tcase_add_test(tests, lines_may_be_long_and_are_still_counted);
    tcase_add_test(tests, utf16_is_refused_by_name);
    tcase_add_test(tests, drop_ins_apply_in_name_order);
    tcase_add_test(tests, a_missing_file_is_no_failure_but_an_unreadable_one_is);
    tcase_add_loop_test(tests, a_forgotten_or_misspelt_header_gets_a_warning, 0, 3);
}
