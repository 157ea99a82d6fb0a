/*
 * name_self SITUATION: gets into that situation, then prints the names that it finds for a static function of its own
 * and for one of libc's, and the path of its executable. It is not position-independent.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "model/profile.h"
#include "symbols/symbols.h"
#include "unwind/modules.h"

static const struct function *function_at(const prof_profile *profile, raw_node node)
{
    return &profile->functions[profile->frames[profile->nodes[node].frame].function];
}

static void *report(void *thread_to_outlive)
{
    if (thread_to_outlive)
        pthread_join(*(pthread_t *)thread_to_outlive, NULL);
    prof_profile *profile = profile_create();
    struct raw_sink *sink;
    if (!profile || symbols_open_sink(profile, &sink) != PROF_OK)
        _exit(1);
    raw_node own = sink->function(sink, RAW_ROOT, code_at((uintptr_t)report));
    raw_node libcs = sink->function(sink, RAW_ROOT, code_at((uintptr_t)getppid));
    if (symbols_close_sink(sink) != PROF_OK)
        _exit(1);
    printf("%s %s %s\n", function_at(profile, own)->name, function_at(profile, libcs)->name,
           profile->modules[function_at(profile, own)->module].path);
    _exit(fflush(stdout));
}

/* Only root can do this; for others, not being dumpable is what remains of it. */
static int drop_privileges(void)
{
    symbols_prepare();
    return geteuid() == 0 ? chroot(".") || chmod("/", 0755) || setuid(65534) : prctl(PR_SET_DUMPABLE, 0);
}

int main(int argc, char **argv)
{
    static pthread_t main_thread, other;
    const char *situation = argc > 1 ? argv[1] : "";
    if ((strstr(situation, "deleted") && unlink(argv[0])) || (strstr(situation, "confined") && drop_privileges()) ||
        chdir("/"))
        return 1;
    if (!strstr(situation, "orphaned"))
        report(NULL);
    main_thread = pthread_self();
    pthread_create(&other, NULL, report, &main_thread);
    pthread_exit(NULL);
}
