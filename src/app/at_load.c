/*
 * What only the shared library has. libprof-preload.so is a link to it: loaded by that name, as with LD_PRELOAD, it
 * starts app-wide profiling in a program that knows nothing of libprof.
 */
#include <dlfcn.h>
#include <link.h>
#include <string.h>

#include "app/app.h"
#include "app/entries.h"
#include "app/process_tree.h"
#include "app/startup.h"
#include "interpose/module_edit.h"
#include "process/confinement.h"
#include "process/sandbox_events.h"
#include "session/api_call.h"

const struct shared_entries prof_shared_entries_ = {ENTRY_COUNT, prof_entry_table_, &prof_labels_wanted_};

/* A static copy of release 1.0.0 looks for this, and passes on only these three functions. */
__attribute__((visibility("default"))) struct {
    bool is_starting, is_in_charge;
    prof_status (*start)(const char *config_path);
    prof_status (*stop)(void);
    bool (*is_enabled)(void);
} prof_preload_1 = {.start = prof_app_start, .stop = prof_app_stop, .is_enabled = prof_is_enabled};

static bool was_loaded_to_preload(void)
{
    struct dl_find_object own;
    return _dl_find_object(prof_entry_table_, &own) == 0 &&
           strcmp(basename(own.dlfo_link_map->l_name), PRELOAD_NAME) == 0;
}

/* A failure is logged, and the program carries on unprofiled. */
ENTRY_POINT static void start_preloaded(char *const *arguments)
{
    struct api_call entry = api_enter();
    startup_remember_arguments(arguments);
    prof_status status = app_start(NULL, STARTED_BY_PRELOAD);
    prof_preload_1.is_in_charge = app_is_active();
    api_leave(entry, status);
}

/* glibc gives constructors the arguments of main. */
__attribute__((constructor)) static void at_load(int count, char **arguments)
{
    (void)count;
    if (process_tree_inherit_sandbox())
        return;
    module_edit_begin_batch();
    /* The program may change its root, lock its memory or enter a sandbox before its first session. */
    confinement_watch(NULL);
    sandbox_events_listen(NULL);
    if (was_loaded_to_preload())
        start_preloaded(arguments);
    module_edit_end_batch();
}
