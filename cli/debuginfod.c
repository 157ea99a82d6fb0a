#include "cli/debuginfod.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/progress.h"
#include "cli/terminal.h"

/* The library brings libcurl and TLS with it, so it is loaded only when there is a server to ask. */
static struct {
    bool has_started;
    debuginfod_client *client; /* NULL once anything has failed */
    __typeof__(debuginfod_find_debuginfo) *find_debuginfo;
    __typeof__(debuginfod_end) *end;
} library;

static int show_progress(__attribute__((unused)) debuginfod_client *client, long done,
                         __attribute__((unused)) long total)
{
    progress_step("downloading debug information from debuginfod, %ld MB so far", done / 1000000);
    return 0;
}

static void stop(void)
{
    if (library.client)
        library.end(library.client);
    library.client = NULL;
}

static void start(void)
{
    library.has_started = true;
    void *handle = dlopen(DEBUGINFOD_SONAME, RTLD_NOW);
    if (!handle) {
        complain("DEBUGINFOD_URLS is set, but no server can be asked: %s. Install libdebuginfod", dlerror());
        return;
    }
    __typeof__(debuginfod_begin) *begin = dlsym(handle, "debuginfod_begin");
    __typeof__(debuginfod_set_progressfn) *set_progress = dlsym(handle, "debuginfod_set_progressfn");
    library.find_debuginfo = dlsym(handle, "debuginfod_find_debuginfo");
    library.end = dlsym(handle, "debuginfod_end");
    library.client = begin();
    if (library.client)
        set_progress(library.client, show_progress);
    atexit(stop);
}

char *fetch_from_debuginfod(const uint8_t *build_id, size_t size)
{
    const char *servers = getenv(DEBUGINFOD_URLS_ENV_VAR);
    if (!servers || !servers[strspn(servers, " ")])
        return NULL;
    if (!library.has_started)
        start();
    char *path = NULL;
    int result = library.client ? library.find_debuginfo(library.client, build_id, (int)size, &path) : -ENOENT;
    if (result >= 0) {
        close(result);
        return path;
    }
    if (result != -ENOENT) {
        complain("debuginfod failed (%s), so some code may lack names. Check DEBUGINFOD_URLS", strerror(-result));
        stop(); /* or each module would wait for the same timeout */
    }
    return NULL;
}
