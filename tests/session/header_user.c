/* Uses all of prof.h, as C or as C++, with or without PROF_DISABLE. header.py builds and runs it. */
#include <prof.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#ifdef PROF_DISABLE
#define ENABLED false
#else
#define ENABLED true
#endif

#define REQUIRE(condition) require(condition, __LINE__)

static void require(bool condition, int line)
{
    if (!condition) {
        fprintf(stderr, "Line %d failed. Last error: %s\n", line, prof_last_error());
        exit(1);
    }
}

static bool was_written(const char *path)
{
    return (access(path, F_OK) == 0) == ENABLED && !prof_is_running();
}

PROF_NO_TRACE static void add_one(void *number)
{
    ++*(int *)number;
}

static int plain(int number)
{
    PROFILE_FUNCTION();
    PROFILE_LABEL("kind", "plain");
    PROFILE_ZONE("outer");
    PROFILE_ZONE("inner");
    return number;
}

static void with_options(const char *used_only_here)
{
    PROFILE_FUNCTION(.hz = 100, .dir = used_only_here, );
}

static void use_macros(void)
{
    prof_status status = PROF_ERR_IO;
    prof_profile *profile;
    {
        PROFILE_SCOPE("scope.folded", .clock = PROF_CLOCK_CPU, .result = &profile, .status = &status);
        REQUIRE(status == (ENABLED ? PROF_OK : PROF_ERR_UNAVAILABLE) && !profile);
    }
    REQUIRE(was_written("scope.folded") && (profile != NULL) == ENABLED);
    uint64_t ns;
    REQUIRE(prof_profile_total(profile, NULL, PROF_METRIC_TIME, &ns) == status);
    prof_profile_free(profile);

    int count = 0;
    PROFILE_CALL("void.folded", add_one(&count));
    REQUIRE(PROFILE_CALL("value.folded", ++count, .hz = 100, .format = "folded") == 2);
    REQUIRE(was_written("void.folded") && was_written("value.folded"));
    REQUIRE(plain(3) == 3 && was_written("plain.prof"));
    with_options("out");
    REQUIRE(was_written("out/with_options.prof"));
}

static void use_functions(void)
{
    prof_options nothing = PROF_OPTIONS();
    prof_options options = PROF_OPTIONS(.threads = PROF_THREADS_CURRENT, .output = "call.folded");
    REQUIRE(nothing.size == sizeof nothing && !nothing.output && options.threads == PROF_THREADS_CURRENT);
    REQUIRE(prof_options_set(&options, "hz", "100") == PROF_OK);
    int count = 0;
    REQUIRE(prof_call(&options, add_one, &count) == PROF_OK && count == 1 && was_written("call.folded"));
}

#ifdef __cplusplus
#include <memory>
#include <string>
#include <type_traits>

static prof_options global_options = PROF_OPTIONS(.hz = 5, .output = "global");

struct Counter {
    int count = 0;

    int &get()
    {
        return count;
    }

    int &profiled()
    {
        return PROFILE_CALL("member.folded", get());
    }

    int operator/(int divisor) const
    {
        PROFILE_FUNCTION();
        return count / divisor;
    }
};

static void throw_seven(void *)
{
    throw 7;
}

template <typename Action> static bool throws(Action action)
{
    try {
        action();
    } catch (int thrown) {
        return thrown == 7;
    }
    return false;
}

template <typename Value> static bool is_plain_int(Value &&value)
{
    return std::is_same<Value, int>::value && value == 0;
}

static void use_cpp(void)
{
    Counter counter;
    REQUIRE(&counter.profiled() == &counter.count && counter / 1 == 0 && was_written("operator_.prof"));
    /* A reference to a temporary's member would dangle. */
    auto member = is_plain_int(PROFILE_CALL("value.folded", Counter().count));
    REQUIRE(PROFILE_CALL("value.folded", [] { return 3; }()) == 3);
#if __cplusplus >= 201402L
    auto returns = []() -> decltype(auto) { return PROFILE_CALL("value.folded", Counter().count); };
    static_assert(std::is_same<decltype(returns()), int>::value, "it is a copy");
#endif
    REQUIRE(member && global_options.hz == 5);
    prof_options outer = PROF_OPTIONS(.dir = "d", .hz = PROF_OPTIONS(.hz = 7, .focus = "f").hz, .format = "text");
    REQUIRE(outer.dir && outer.hz == 7 && outer.format && !outer.focus);
    REQUIRE(*PROFILE_CALL((std::string("tempor") + "ary.folded").c_str(), std::unique_ptr<int>(new int(4))) == 4);
    REQUIRE(was_written("temporary.folded"));

    REQUIRE(throws([] { PROFILE_CALL("thrown.folded", throw_seven(nullptr)); }) && was_written("thrown.folded"));
    prof_options options = PROF_OPTIONS(.output = "through.folded");
    REQUIRE(throws([&] { prof_call(&options, throw_seven, nullptr); }) && was_written("through.folded"));
}
#endif

int main(void)
{
    use_macros();
    use_functions();
#ifdef __cplusplus
    use_cpp();
#endif
    return 0;
}
