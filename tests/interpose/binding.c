/* Every way in which a reference can be bound. This program is built once for each way of linking. */
#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "base/array.h"
#include "interpose/interpose.h"
#include "tests/interpose/fixtures.h"
#include "tests/support/support.h"

#define INTERPOSED 101

#define DEFINE_WRAPPER(function)              \
    DECLARE_REAL(function);                   \
    static int wrap_##function(int number)    \
    {                                         \
        return 100 + real_##function(number); \
    }

DEFINE_WRAPPER(plain)
DEFINE_WRAPPER(indirect)
DEFINE_WRAPPER(versioned)
DEFINE_WRAPPER(interposed)

static void install(void)
{
    static const struct interposer interposers[] = {INTERPOSER(plain), INTERPOSER(indirect), INTERPOSER(versioned),
                                                    INTERPOSER(interposed)};
    ck_assert_msg(interpose(interposers, ARRAY_LENGTH(interposers)) == PROF_OK, "%s", prof_last_error());
}

static void check_interposed(struct answers answers)
{
    ck_assert_int_eq(answers.call, INTERPOSED);
    ck_assert_int_eq(answers.table, INTERPOSED);
    ck_assert_int_eq(answers.indirect, INTERPOSED);
    ck_assert_int_eq(answers.middle_version, INTERPOSED);
    ck_assert_int_eq(answers.oldest_version, -1);
}

static struct answers ask_plugin(void *plugin)
{
    ck_assert_msg(plugin, "%s", dlerror());
    return ((struct answers(*)(void))dlsym(plugin, "ask"))();
}

/* Once with the GOT entries still unbound, and once after calls have bound them. */
START_TEST(calls_reach_the_replacement)
{
    if (_i)
        ck_assert_int_eq(plain(1) + indirect(1) + versioned(1) + ask().call, 4);
    install();
    install();
    ck_assert_int_eq(plain(1), INTERPOSED);
    ck_assert_int_eq(indirect(1), INTERPOSED);
    ck_assert_int_eq(versioned(1), INTERPOSED);
    check_interposed(ask());
}
END_TEST

static int (*volatile own_pointer)(int) = plain;

START_TEST(pointers_in_data_follow_and_stay_equal)
{
    install();
    ck_assert_int_eq(own_pointer(1), INTERPOSED);
    ck_assert_int_eq(plain_pointer(1), INTERPOSED);
    ck_assert(own_pointer == plain_pointer && own_pointer == plain);
    ck_assert_int_eq(((int (*)(int))dlsym(RTLD_DEFAULT, "plain"))(1), INTERPOSED);
}
END_TEST

START_TEST(a_pointer_that_the_program_changed_is_left)
{
    own_pointer = abs;
    install();
    ck_assert_int_eq(own_pointer(-1), 1);
}
END_TEST

START_TEST(a_later_library_is_covered_from_its_constructor)
{
    install();
    struct answers answers = ask_plugin(dlopen(PLUGIN, _i ? RTLD_NOW : RTLD_LAZY));
    check_interposed(answers);
    ck_assert_int_eq(answers.in_constructor, INTERPOSED);
}
END_TEST

START_TEST(an_earlier_plugin_is_covered_and_can_be_unloaded)
{
    void *plugin = dlopen(PLUGIN, RTLD_NOW);
    install();
    check_interposed(ask_plugin(plugin));
    ck_assert_int_eq(dlclose(plugin), 0);
    check_interposed(ask_plugin(dlopen(PLUGIN, RTLD_NOW)));
}
END_TEST

START_TEST(an_interposer_is_not_led_back_to_itself)
{
    install();
    ck_assert_int_eq(interposed(1), INTERPOSED + 10);
}
END_TEST

atomic_int relocation_began;

static void *load_slowly(void *unused)
{
    (void)unused;
    void *plugin = dlopen(SLOW_PLUGIN, RTLD_NOW);
    relocation_began = 1;
    return plugin;
}

START_TEST(a_library_in_mid_relocation_is_waited_for)
{
    pthread_t loader;
    ck_assert_int_eq(pthread_create(&loader, NULL, load_slowly, NULL), 0);
    while (!relocation_began)
        sched_yield();
    install();
    void *plugin;
    pthread_join(loader, &plugin);
    ck_assert_int_eq(ask_plugin(plugin).call, INTERPOSED);
}
END_TEST

static size_t writable_file_bytes(void)
{
    char *maps = read_file("/proc/self/maps");
    size_t total = 0;
    for (char *line = strtok(maps, "\n"); line; line = strtok(NULL, "\n")) {
        char *rest;
        size_t start = strtoull(line, &rest, 16), end = strtoull(rest + 1, &rest, 16);
        total += rest[2] == 'w' && strchr(rest, '/') ? end - start : 0;
    }
    free(maps);
    return total;
}

START_TEST(read_only_pages_are_read_only_again)
{
    size_t before = writable_file_bytes();
    install();
    ck_assert_uint_eq(writable_file_bytes(), before);
}
END_TEST

#define LARGEST_PAGE 65536
static _Alignas(LARGEST_PAGE) int (*volatile locked_table[LARGEST_PAGE / sizeof(void *)])(int) = {plain};

START_TEST(data_that_the_program_locked_is_no_obstacle)
{
    ck_assert_int_eq(mprotect((void *)locked_table, sizeof locked_table, PROT_READ), 0);
    install();
    ck_assert_int_eq(locked_table[0](1) % 100, 1);
    ck_assert_int_eq(plain(1), INTERPOSED);
}
END_TEST

static int (*real_chained)(int);

static int wrap_chained(int number)
{
    return 1000 + real_chained(number);
}

START_TEST(two_interposers_of_one_name_form_a_chain)
{
    static const struct interposer second = {"plain", (void *)wrap_chained, (void **)&real_chained, false};
    install();
    ck_assert_int_eq(interpose(&second, 1), PROF_OK);
    ck_assert_int_eq(ask().call, 1000 + INTERPOSED);
}
END_TEST

int defined_here(int number);
int defined_here(int number)
{
    return number;
}

START_TEST(what_cannot_be_interposed_is_named)
{
    static void *real;
    static const struct interposer missing = {"no_such_function", (void *)wrap_chained, &real, false};
    static const struct interposer optional = {"no_such_function", (void *)wrap_chained, &real, true};
    static const struct interposer own = {"defined_here", (void *)wrap_chained, &real, false};
    ck_assert_int_eq(interpose(&missing, 1), PROF_ERR_UNAVAILABLE);
    ck_assert_contains(prof_last_error(), "No shared library defines no_such_function");
    ck_assert_int_eq(interpose(&optional, 1), PROF_OK);
    ck_assert_int_eq(interpose(&own, 1), PROF_ERR_UNAVAILABLE);
    ck_assert_contains(prof_last_error(), "The executable has its own defined_here");
    ck_assert_ptr_null(real);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("binding");
    TCase *tests = add_case(suite, "binding");
    tcase_add_loop_test(tests, calls_reach_the_replacement, 0, 2);
    tcase_add_test(tests, pointers_in_data_follow_and_stay_equal);
    tcase_add_test(tests, a_pointer_that_the_program_changed_is_left);
    tcase_add_loop_test(tests, a_later_library_is_covered_from_its_constructor, 0, 2);
    tcase_add_test(tests, an_earlier_plugin_is_covered_and_can_be_unloaded);
    tcase_add_test(tests, an_interposer_is_not_led_back_to_itself);
    tcase_add_test(tests, a_library_in_mid_relocation_is_waited_for);
    tcase_add_test(tests, read_only_pages_are_read_only_again);
    tcase_add_test(tests, data_that_the_program_locked_is_no_obstacle);
    tcase_add_test(tests, two_interposers_of_one_name_form_a_chain);
    tcase_add_test(tests, what_cannot_be_interposed_is_named);
    return suite;
}
