/* Short C++ names, finding a function by one, and the sites of allocations. */
#include <string.h>

#include "base/array.h"
#include "base/buffer.h"
#include "model/diff.h"
#include "model/query.h"
#include "model/short_name.h"
#include "model/sites.h"
#include "tests/model/suite.h"

#define STRING "std::__cxx11::basic_string<char, std::char_traits<char>, std::allocator<char> >"

/* NULL if it stays as it is. */
static const char *const bare_names[][2] = {
    {"ns::Type::get(int, char const*) const &", "ns::Type::get"},
    {STRING "::append(" STRING " const&)", "std::__cxx11::basic_string::append"},
    {"std::pair<int*, long> const& (anonymous namespace)::find<int>(long)", "find"},
    {"decltype ((({parm#1}.size)())>(0)) has_items<List>(List const&)", "has_items"},
    {"bool std::operator< <char>(" STRING " const&, char const*)", "std::operator<"},
    {"std::ostream& std::operator<< <std::char_traits<char> >(std::ostream&, char)", "std::operator<<"},
    {"std::istream& std::operator>><char>(std::istream&, char&)", "std::operator>>"},
    {"Handle<int>::operator->() const", "Handle::operator->"},
    {"Table<int>::operator[](int)", "Table::operator[]"},
    {"Handle<int>::operator unsigned long() const", "Handle::operator unsigned long"},
    {"operator new[](unsigned long, std::align_val_t)", "operator new[]"},
    {"operator\"\" _km(char const*)", "operator\"\" _km"},
    {"void operators<int>(int)", "operators"},
    {"run(int) const::{lambda(int, int)#1}::operator()(int, int) const", "run::{lambda#1}::operator()"},
    {"Outer::{unnamed type#1}::get()", "Outer::{unnamed type#1}::get"},
    {"name[abi:cxx11](int)", "name"},
    {"void fill<((3)>(2))>(void (*)(int))", "fill"},
    {"ns::get(int)@plt", "ns::get@plt"},
    {"plain_c_function", NULL},
    {"void (*handler<int>(int))(int)", NULL},
    {"never<closed(int)", NULL},
    {"main.(*Server).Serve", NULL},
    {"<alloc::vec::Vec<T> as core::ops::Drop>::drop", "alloc::vec::Vec::drop"},
    {"<engine::Mixer<u32>>::stir::<fn(u8) -> u8>::{closure#0}", "engine::Mixer::stir::{closure#0}"},
    {"core::fmt::num::<impl core::fmt::Debug for u8>::fmt", "core::fmt::num::fmt"},
    {"<&T as core::fmt::Debug>::fmt", NULL},
    {"call<main()::<lambda(int)> >[lambda 6:9]", "call"},
    {"operator()[line 6:30]", "operator()"},
    {"handle (server.py:12)", NULL},
    {"step(1) of the work", NULL},
    {"[unknown]", NULL},
};

START_TEST(a_bare_name_has_only_scopes_and_the_function)
{
    struct name_room room;
    const char *name = bare_names[_i][0], *bare = bare_names[_i][1];
    ck_assert_str_eq(name_bare(name, &room), bare ? bare : name);
}
END_TEST

START_TEST(a_short_name_keeps_what_fits)
{
    struct name_room room;
    ck_assert_str_eq(name_short("void scale<float>(float*, int)", &room), "void scale<float>(float*, int)");
    ck_assert_str_eq(name_short("void scale<float>(" STRING ")", &room), "scale<float>");
    ck_assert_str_eq(name_short("void scale<" STRING " >(int)", &room), "scale");
    ck_assert_str_eq(name_short("T<" STRING STRING STRING STRING "> scale<int>()", &room), "scale<int>");
}
END_TEST

START_TEST(any_text_gives_a_name)
{
    static const char *const pieces[] = {"a", "::", "<", ">", "(", ")", " ", "operator", "decltype ", " const", "."};
    uint64_t random = 1;
    bool are_names = true;
    for (int round = 0; round < 20000; round++) {
        struct buffer text = {0};
        for (uint32_t count = 1 + sample_random(&random, round % 10 ? 12 : 400); count > 0; count--)
            buffer_append_text(&text, pieces[sample_random(&random, ARRAY_LENGTH(pieces))]);
        struct name_room room;
        size_t length = strlen(name_with_arguments(text.data, &room));
        are_names &= length > 0 && length <= text.size;
        buffer_free(&text);
    }
    ck_assert(are_names);
}
END_TEST

static void add_time(prof_profile *profile, const char *name, uint32_t line, uint64_t ns)
{
    uint32_t function = profile_function(profile, (struct function){name, "a.cpp", line, 0});
    uint32_t node = profile_node(profile, ROOT_NODE, profile_frame(profile, (struct frame){.function = function}));
    profile_add(profile, node, 0, profile_metric(profile, PROF_METRIC_TIME, true), ns);
}

/* 0 if it is refused. */
static const struct {
    const char *name;
    uint64_t ns;
} lookups[] = {
    {"scale", 3},
    {"a.cpp:scale", 3},
    {"scale<float>", 1},
    {"scale<long>", 0},
    {"put", 0},
    {"put(char)", 8},
    {"run", 16},
    {"put(vector)", 0},
    {"put(vector<int>)", 4},
    {"put(const std::vector<string> &)", 64},
    {"put(string, char*)", 128},
    {"put(string", 128},
    {"put(std::string, ...)", 128},
    {"put(string)", 0},
    {"put(int)", 0},
    {"put(char*)", 0},
    {"put(unsigned int)", 256},
    {"put()", 512},
    {"put() const", 0},
    {"a.cpp:3:put", 8},
    {"a.cpp:1:put", 0},
    {"scale(float*)", 1},
};

static prof_profile *profile_with_overloads(void)
{
    prof_profile *profile = profile_create();
    add_time(profile, "void scale<float>(float*)", 1, 1);
    add_time(profile, "void scale<int>(int*)", 1, 2);
    add_time(profile, "put(std::vector<int, std::allocator<int> >)", 2, 4);
    add_time(profile, "put(char)", 3, 8);
    add_time(profile, "run(int)", 4, 16);
    add_time(profile, "run(int)::{lambda()#1}::operator()() const", 5, 32);
    add_time(profile, "put(std::vector<" STRING ", std::allocator<" STRING " > > const&)", 6, 64);
    add_time(profile, "put(" STRING " const&, char const*)", 7, 128);
    add_time(profile, "put(unsigned int)", 8, 256);
    add_time(profile, "put()", 9, 512);
    add_time(profile, "net::Socket::send_all(int)", 10, 1024);
    add_time(profile, "net::Pipe::send_all(int)", 11, 2048);
    return profile;
}

static const char *const refusals[][2] = {
    {"put", "one of \"a.cpp:2:put\", \"put(char)\", \"a.cpp:6:put\", \"put(string, char*)\", \"put(unsigned int)\", "
            "\"put()\""},
    {"send_all", "did you mean \"net::Socket::send_all\" or \"net::Pipe::send_all\"?"},
    {"Pipe::sendall", "did you mean \"net::Pipe::send_all\"?"},
    {"socket", "did you mean \"net::Socket::send_all\"?"},
    {"scael", "did you mean \"scale\"?"},
    {"run(long)", "did you mean \"run(int)\"?"},
};

START_TEST(a_refusal_lists_names_that_would_work)
{
    prof_profile *profile = profile_with_overloads();
    uint64_t ns;
    ck_assert_int_eq(profile_total(profile, refusals[_i][0], PROF_METRIC_TIME, &ns), PROF_ERR_INVALID);
    ck_assert_msg(strstr(prof_last_error(), refusals[_i][1]), "%s", prof_last_error());
    prof_profile_free(profile);
}
END_TEST

START_TEST(a_template_goes_by_its_bare_name_and_an_overload_by_its_parameters)
{
    prof_profile *profile = profile_with_overloads();
    uint64_t ns;
    prof_status status = profile_total(profile, lookups[_i].name, PROF_METRIC_TIME, &ns);
    ck_assert_int_eq(status, lookups[_i].ns ? PROF_OK : PROF_ERR_INVALID);
    ck_assert_uint_eq(ns, lookups[_i].ns);
    prof_profile_free(profile);
}
END_TEST

static prof_profile *period(uint64_t leaked)
{
    prof_profile *profile = profile_create();
    uint32_t libc = profile_module(profile, (struct module){"/lib/libc.so.6", ""});
    struct function inner[] = {{.name = "void std::vector<int>::grow<int>(int&&)"}, {.name = "strdup", .module = libc}};
    uint32_t node = sample_node(profile, "main;remember");
    for (size_t i = 0; i < ARRAY_LENGTH(inner); i++)
        node = profile_node(profile, node,
                            profile_frame(profile, (struct frame){.function = profile_function(profile, inner[i])}));
    profile_add(profile, node, 0, profile_metric(profile, PROF_METRIC_LIVE_BYTES, true), leaked);
    sample_add(profile, "main;load;operator new(unsigned long)", PROF_METRIC_LIVE_BYTES, 5000);
    sample_add(profile, "operator new(unsigned long)", PROF_METRIC_LIVE_BYTES, 7);
    return profile;
}

static uint64_t own_live_bytes(const prof_profile *profile, const char *function)
{
    uint64_t bytes;
    ck_assert_ok(profile_self(profile, function, PROF_METRIC_LIVE_BYTES, &bytes));
    return bytes;
}

START_TEST(a_site_is_the_innermost_frame_outside_the_standard_libraries)
{
    prof_profile *profile = period(100), sites;
    ck_assert_ok(sites_charge(profile, &sites));
    ck_assert_uint_eq(own_live_bytes(&sites, "remember"), 100);
    ck_assert_uint_eq(own_live_bytes(&sites, "load"), 5000);
    ck_assert_uint_eq(own_live_bytes(&sites, "operator new"), 7);
    ck_assert_uint_eq(own_live_bytes(profile, "strdup"), 100);
    sites_free(&sites);
    prof_profile_free(profile);
}
END_TEST

START_TEST(a_diff_names_the_site_of_a_leak)
{
    prof_profile *old = period(100), *new = period(900);
    struct diff diff;
    ck_assert_ok(diff_build(old, new, "live_bytes", &diff));
    ck_assert_uint_eq(diff.clear_selves, 1);
    for (size_t function = 1; function < diff.pair->function_count; function++) {
        struct change change = diff_change(&diff, diff.summary.function_costs, function, DIFF_SELF);
        ck_assert(change.is_clear == (strcmp(diff.pair->functions[function].name, "remember") == 0));
        ck_assert(!change.is_clear || (change.old.value == 100 && change.new.value == 900));
    }
    diff_free(&diff);
    prof_profile_free(old);
    prof_profile_free(new);
}
END_TEST

void add_name_tests(Suite *suite)
{
    TCase *tests = add_case(suite, "names");
    tcase_add_loop_test(tests, a_bare_name_has_only_scopes_and_the_function, 0, ARRAY_LENGTH(bare_names));
    tcase_add_test(tests, a_short_name_keeps_what_fits);
    tcase_add_test(tests, any_text_gives_a_name);
    tcase_add_loop_test(tests, a_refusal_lists_names_that_would_work, 0, ARRAY_LENGTH(refusals));
    tcase_add_loop_test(tests, a_template_goes_by_its_bare_name_and_an_overload_by_its_parameters, 0,
                        ARRAY_LENGTH(lookups));
    tcase_add_test(tests, a_site_is_the_innermost_frame_outside_the_standard_libraries);
    tcase_add_test(tests, a_diff_names_the_site_of_a_leak);
}
