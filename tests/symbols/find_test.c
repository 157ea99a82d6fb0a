#include <dlfcn.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/symbols/helpers.h"

static bool finds(const char *name, code_id code)
{
    struct code_range *ranges;
    size_t count;
    ck_assert_msg(symbols_find_function(name, &ranges, &count) == PROF_OK, "%s", prof_last_error());
    bool found = false;
    for (size_t i = 0; i < count; i++) {
        ck_assert(i == 0 || ranges[i - 1].end <= ranges[i].start);
        found |= ranges[i].start <= code && code < ranges[i].end;
    }
    free(ranges);
    return found;
}

static void assert_unknown(const char *name)
{
    struct code_range *ranges;
    size_t count;
    ck_assert_int_eq(symbols_find_function(name, &ranges, &count), PROF_ERR_INVALID);
    ck_assert_contains(prof_last_error(), name);
    ck_assert(!ranges && !count);
}

START_TEST(c_functions_by_name_and_by_file)
{
    struct plugin plugin = load_plugin(_i ? "plain.so" : "alpha.so", "./plugin.so");
    ck_assert(finds("alpha", plugin.hidden) && !finds("alpha", plugin.exported));
    ck_assert(finds("plugin.c:alpha", plugin.hidden));
    ck_assert(finds("getpid", CODE_OF(getpid)));
    assert_unknown("alph");
    ck_assert_contains(prof_last_error(), "did you mean \"alpha\"");
    assert_unknown("lugin.c:alpha");
    assert_unknown("plugin.c:");
}
END_TEST

START_TEST(cpp_functions_with_or_without_parameters)
{
    void *library = dlopen(FIXTURE_FOLDER "/focus.so", RTLD_NOW);
    const void *(*function)(int) = (const void *(*)(int))dlsym(library, "cpp_function");
    code_id of_int = CODE_OF(function(0)), of_double = CODE_OF(function(1));
    ck_assert(finds("shapes::scale", of_int) && finds("shapes::scale", of_double));
    ck_assert(finds("shapes::scale(int)", of_int) && !finds("shapes::scale(int)", of_double));
    ck_assert(finds("focus.cpp:shapes::scale(double)", of_double));
    ck_assert(finds("_ZN6shapes5scaleEi", of_int));
    ck_assert(finds("shapes::twice<int>", CODE_OF(function(2))));
    ck_assert(finds("shapes::twice", CODE_OF(function(2))));
    ck_assert(finds("int shapes::twice<int>(int)", CODE_OF(function(2))));
    ck_assert(finds("shapes::hidden", CODE_OF(function(3))));
    ck_assert(finds(function_of(CODE_OF(function(3)))->name, CODE_OF(function(3))));
    ck_assert(finds("shapes::scale(const double &", of_double) && !finds("shapes::scale(double, ...)", of_int));
    assert_unknown("shapes::scale(char)");
    ck_assert_contains(prof_last_error(), "\"shapes::scale(double)\"");
}
END_TEST

__attribute__((noinline)) static code_id return_address(void)
{
    return code_at((uintptr_t)__builtin_return_address(0) - 1);
}

__attribute__((always_inline)) static inline code_id only_ever_inlined(void)
{
    return return_address();
}

START_TEST(an_inlined_function_is_found_in_its_callers)
{
    code_id inside = only_ever_inlined(), outside = return_address();
    ck_assert(finds("only_ever_inlined", inside) && !finds("only_ever_inlined", outside));
}
END_TEST

void add_find_tests(Suite *suite)
{
    TCase *tests = add_case(suite, "find");
    tcase_add_loop_test(tests, c_functions_by_name_and_by_file, 0, 2);
    tcase_add_test(tests, cpp_functions_with_or_without_parameters);
    tcase_add_test(tests, an_inlined_function_is_found_in_its_callers);
}
