#include "tests/symbols/helpers.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/sendfile.h>
#include <unistd.h>

struct raw_sink *open_sink(prof_profile *profile)
{
    struct raw_sink *sink;
    ck_assert_int_eq(symbols_open_sink(profile, &sink), PROF_OK);
    return sink;
}

const struct function *function_at(const prof_profile *profile, raw_node node)
{
    return &profile->functions[profile->frames[profile->nodes[node].frame].function];
}

const prof_profile *profile_of(code_id code)
{
    static prof_profile *profile;
    prof_profile_free(profile);
    profile = profile_create();
    struct raw_sink *sink = open_sink(profile);
    sink->add(sink, sink->instruction(sink, RAW_ROOT, code), NO_CONTEXT, PROF_METRIC_TIME, 1);
    ck_assert_int_eq(symbols_close_sink(sink), PROF_OK);
    return profile;
}

const struct function *function_of(code_id code)
{
    return function_at(profile_of(code), 1);
}

void copy_fixture(const char *name, const char *path)
{
    char source[PATH_MAX];
    snprintf(source, sizeof source, "%s/%s", FIXTURE_FOLDER, name);
    int from = open(source, O_RDONLY), to = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0755);
    ck_assert_msg(from >= 0 && to >= 0, "%s can't be copied to %s", source, path);
    ck_assert_int_gt(sendfile(to, from, NULL, INT_MAX), 0);
    close(from);
    close(to);
}

struct plugin load_plugin(const char *fixture, const char *path)
{
    copy_fixture(fixture, path);
    void *handle = dlopen(path, RTLD_NOW);
    ck_assert_msg(handle, "%s", dlerror());
    const void *(*hidden_address)(void) = (const void *(*)(void))dlsym(handle, "plugin_hidden_address");
    return (struct plugin){handle, CODE_OF(hidden_address), CODE_OF(hidden_address())};
}
