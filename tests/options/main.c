/* The table itself, and what is made from it. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "tests/options/cases.h"

static struct buffer shown;

const char *shown_value(const struct settings *settings, enum option_id id)
{
    buffer_truncate(&shown, 0);
    settings_append_value(&shown, settings, &option_table[id]);
    return buffer_text(&shown);
}

const char *shown_origin(const struct settings *settings, enum option_id id)
{
    buffer_truncate(&shown, 0);
    settings_append_origin(&shown, settings, &option_table[id]);
    return buffer_text(&shown);
}

START_TEST(every_row_is_whole)
{
    const struct option_row *option = &option_table[_i], *found;
    ck_assert_ptr_nonnull(option->help);
    ck_assert_int_eq(option_find(option->key, &found), PROF_OK);
    ck_assert_ptr_eq(found, option);
    ck_assert_int_eq(option->offset < sizeof(prof_options), option->group != GROUP_APP);
    for (size_t index = 0; index <= strlen(option->key); index++)
        ck_assert_int_eq(option->variable[strlen("PROF_") + index], toupper(option->key[index]));
}
END_TEST

START_TEST(defaults_read_back_as_they_are_spelt)
{
    struct settings settings = {0};
    ck_assert_int_eq(settings_add_defaults(&settings), PROF_OK);
    FOR_EACH_OPTION(option)
        ck_assert_str_eq(shown_value(&settings, option_id_of(option)), option->fallback ? option->fallback : "");
    settings_free(&settings);
}
END_TEST

static void append_page_row(struct buffer *row, const struct option_row *option)
{
    buffer_printf(row, "| `%s` | ", option->key);
    for (size_t index = 0; option_word(option, index); index++)
        buffer_printf(row, "%s`%s`", index ? ", " : "", option_word(option, index));
    if (option->type == TYPE_SWITCH)
        buffer_append_text(row, "SWITCH");
    else if (!option_word(option, 0))
        option_append_placeholder(row, option);
    if (option->fallback)
        buffer_printf(row, " | `%s` | %s |\n", option->fallback, option->help);
    else
        buffer_printf(row, " | | %s |\n", option->help);
}

START_TEST(the_page_lists_exactly_the_table)
{
    char *page = read_file(OPTIONS_PAGE);
    struct buffer tables[2] = {{0}};
    FOR_EACH_OPTION(option) {
        struct buffer *table = &tables[option->group == GROUP_APP];
        if (table->size == 0)
            buffer_append_text(table, "|---|\n");
        append_page_row(table, option);
    }
    for (size_t index = 0; index < 2; index++) {
        buffer_append_char(&tables[index], '\n');
        ck_assert_msg(strstr(page, tables[index].data), "docs/options.md should have:\n%s", tables[index].data);
        buffer_free(&tables[index]);
    }
    free(page);
}
END_TEST

START_TEST(help_has_flags_but_none_for_a_secret)
{
    struct buffer help = {0};
    options_append_help(&help, GROUP_MEASURING | GROUP_APP);
    ck_assert_contains(help.data, "--max-memory SIZE  (default: 64MiB)\n");
    ck_assert_contains(help.data, "--clock cpu|wall");
    ck_assert_contains(help.data, "--credentials-file PATH");
    ck_assert_ptr_null(strstr(help.data, "--credentials "));
    ck_assert_ptr_null(strstr(help.data, "--output"));
    buffer_free(&help);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("options");
    TCase *tests = add_case(suite, "table");
    tcase_add_loop_test(tests, every_row_is_whole, 0, OPTION_COUNT);
    tcase_add_test(tests, defaults_read_back_as_they_are_spelt);
    tcase_add_test(tests, the_page_lists_exactly_the_table);
    tcase_add_test(tests, help_has_flags_but_none_for_a_secret);
    add_value_tests(suite);
    add_layer_tests(suite);
    add_config_tests(suite);
    return suite;
}
