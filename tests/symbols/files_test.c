/* Libraries that are unloaded, moved, deleted, replaced and written over: the right names or none. */
#include <dirent.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/symbols/helpers.h"

#define PLUGIN "./plugin.so"

/* With and without a build id. */
static const char *const alpha[] = {"alpha.so", "alpha-no-id.so"}, *const omega[] = {"omega.so", "omega-no-id.so"};

static void assert_note(code_id code, const char *part)
{
    const prof_profile *profile = profile_of(code);
    ck_assert_uint_eq(profile->note_count, 1);
    ck_assert_contains(profile->notes[0], part);
}

static void assert_unnamed(code_id code)
{
    ck_assert_contains(function_of(code)->name, "plugin.so+0x");
}

/* File times are as coarse as the kernel's tick. */
static void let_a_tick_pass(void)
{
    usleep(25000);
}

static void replace_plugin(const char *fixture)
{
    let_a_tick_pass();
    copy_fixture(fixture, "new.so");
    ck_assert_int_eq(rename("new.so", PLUGIN), 0);
}

START_TEST(each_library_at_an_address_keeps_its_names)
{
    struct plugin first = load_plugin(alpha[_i], "./first.so");
    dlclose(first.handle);
    struct plugin second = load_plugin(omega[_i], "./other.so");
    ck_assert_str_eq(function_of(first.hidden)->name, "alpha");
    ck_assert_str_eq(function_of(second.hidden)->name, "omega");
    ck_assert_contains(function_of(first.hidden)->file, "/fixtures/plugin.c");
    ck_assert_uint_eq(profile_of(first.hidden)->note_count, 0);
}
END_TEST

START_TEST(a_replaced_library_keeps_only_its_exported_names)
{
    struct plugin plugin = load_plugin(alpha[_i], PLUGIN);
    replace_plugin(omega[_i]);
    ck_assert_str_eq(function_of(plugin.exported)->name, "plugin_hidden_address");
    char *name = strdup(function_of(plugin.hidden)->name);
    ck_assert_contains(name, "plugin.so+0x");
    ck_assert_str_eq(function_of(plugin.hidden + 4)->name, name);
    assert_note(plugin.hidden, "deleted or replaced");
    free(name);
}
END_TEST

START_TEST(an_unloaded_and_replaced_library_has_no_names)
{
    struct plugin plugin = load_plugin(alpha[_i], PLUGIN);
    dlclose(plugin.handle);
    replace_plugin(omega[_i]);
    assert_unnamed(plugin.hidden);
}
END_TEST

START_TEST(a_reinstalled_library_keeps_its_names)
{
    struct plugin plugin = load_plugin(alpha[0], PLUGIN);
    replace_plugin(alpha[0]);
    ck_assert_str_eq(function_of(plugin.hidden)->name, "alpha");
}
END_TEST

START_TEST(a_library_that_was_read_survives_deletion)
{
    struct plugin plugin = load_plugin(alpha[_i], PLUGIN);
    function_of(plugin.exported);
    dlclose(plugin.handle);
    unlink(PLUGIN);
    ck_assert_str_eq(function_of(plugin.hidden)->name, "alpha");
}
END_TEST

START_TEST(a_library_written_over_in_place_is_not_read_again)
{
    struct plugin plugin = load_plugin(alpha[_i % 2], PLUGIN);
    function_of(plugin.exported);
    dlclose(plugin.handle);
    let_a_tick_pass();
    if (_i < 2)
        copy_fixture(omega[_i], PLUGIN);
    else
        ck_assert_int_eq(truncate(PLUGIN, 0), 0);
    if (_i == 4)
        unlink(PLUGIN);
    assert_unnamed(plugin.hidden);
}
END_TEST

START_TEST(a_relative_path_survives_chdir)
{
    struct plugin seen = load_plugin(alpha[_i], PLUGIN);
    dlclose(seen.handle);
    copy_fixture(omega[_i], "./unseen.so");
    void *unseen = dlopen("./unseen.so", RTLD_NOW);
    ck_assert_int_eq(chdir("/"), 0);
    ck_assert_str_eq(function_of(seen.hidden)->name, "alpha");
    ck_assert_contains(function_of(CODE_OF(dlsym(unseen, "plugin_hidden_address")))->file, "plugin.c");
}
END_TEST

START_TEST(a_fifo_in_a_librarys_place_does_not_block)
{
    struct plugin plugin = load_plugin(alpha[0], PLUGIN);
    ck_assert(unlink(PLUGIN) == 0 && mkfifo(PLUGIN, 0600) == 0);
    assert_unnamed(plugin.hidden);
}
END_TEST

START_TEST(an_odd_path_stays_text)
{
    const prof_profile *profile = profile_of(load_plugin(alpha[_i], "./a b;\"<%s>\n\xff.so").hidden);
    ck_assert_str_eq(function_at(profile, 1)->name, "alpha");
    ck_assert_contains(profile->modules[1].path, "/a b;\"<%s>");
    ck_assert_ptr_null(strpbrk(profile->modules[1].path, "\n\xff"));
}
END_TEST

START_TEST(missing_lines_and_names_get_a_note_with_the_cure)
{
    assert_note(load_plugin("plain.so", "./plain.so").hidden, "Build it with -g");
    assert_note(load_plugin("stripped.so", PLUGIN).hidden, "plugin.so is stripped");
}
END_TEST

START_TEST(a_full_descriptor_table_is_noted_and_not_remembered)
{
    struct plugin plugin = load_plugin(alpha[0], PLUGIN);
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    ck_assert_int_eq(setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, limit.rlim_max}), 0);
    const prof_profile *profile = profile_of(plugin.hidden);
    setrlimit(RLIMIT_NOFILE, &limit);
    ck_assert_contains(profile->notes[0], "ulimit -n");
    ck_assert_str_eq(function_of(plugin.hidden)->name, "alpha");
}
END_TEST

static int count_descriptors(void)
{
    int count = 0;
    DIR *folder = opendir("/proc/self/fd");
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}

static bool is_mapped(const char *name)
{
    char *maps = read_file("/proc/self/maps");
    bool found = strstr(maps, name);
    free(maps);
    return found;
}

START_TEST(no_descriptor_is_kept_and_an_unloaded_library_is_let_go)
{
    int descriptors = count_descriptors();
    struct plugin plugin = load_plugin(alpha[0], PLUGIN);
    function_of(plugin.hidden);
    function_of(CODE_OF(getpid));
    ck_assert_int_eq(count_descriptors(), descriptors);
    dlclose(plugin.handle);
    ck_assert(is_mapped("/plugin.so"));
    for (int session = 0; session < 40; session++)
        function_of(CODE_OF(is_mapped));
    ck_assert(!is_mapped("/plugin.so"));
}
END_TEST

void add_file_tests(Suite *suite)
{
    TCase *tests = add_case(suite, "files");
    tcase_add_loop_test(tests, each_library_at_an_address_keeps_its_names, 0, 2);
    tcase_add_loop_test(tests, a_replaced_library_keeps_only_its_exported_names, 0, 2);
    tcase_add_loop_test(tests, an_unloaded_and_replaced_library_has_no_names, 0, 2);
    tcase_add_test(tests, a_reinstalled_library_keeps_its_names);
    tcase_add_loop_test(tests, a_library_that_was_read_survives_deletion, 0, 2);
    tcase_add_loop_test(tests, a_library_written_over_in_place_is_not_read_again, 0, 5);
    tcase_add_loop_test(tests, a_relative_path_survives_chdir, 0, 2);
    tcase_add_test(tests, a_fifo_in_a_librarys_place_does_not_block);
    tcase_add_loop_test(tests, an_odd_path_stays_text, 0, 2);
    tcase_add_test(tests, missing_lines_and_names_get_a_note_with_the_cure);
    tcase_add_test(tests, a_full_descriptor_table_is_noted_and_not_remembered);
    tcase_add_test(tests, no_descriptor_is_kept_and_an_unloaded_library_is_let_go);
}
