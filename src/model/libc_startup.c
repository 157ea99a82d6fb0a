#include "model/libc_startup.h"

#include <stdlib.h>

#include "base/array.h"
#include "base/error.h"
#include "base/text.h"

#define LIBC "libc.so.6"

enum role {
    OTHER,
    ENTRY,      /* the outermost frame of a process or a thread */
    START_MAIN, /* __libc_start_main */
    LAUNCHER,   /* it calls the program's function */
    UNNAMED,    /* in a stripped libc, which has names only for what it exports */
};

static enum role role_of(const prof_profile *profile, size_t node)
{
    static const struct {
        const char *name;
        enum role role;
    } roles[] = {
        {"_start", ENTRY},          {"clone", ENTRY},        {"clone3", ENTRY},
        {"__clone", ENTRY},         {"__clone3", ENTRY},     {"__GI___clone", ENTRY},
        {"__GI___clone3", ENTRY},   {"thread_start", ENTRY}, {"__libc_start_call_main", LAUNCHER},
        {"start_thread", LAUNCHER},
    };
    const char *name = profile->functions[node_function(profile, node)].name;
    for (size_t i = 0; i < ARRAY_LENGTH(roles); i++)
        if (strcmp(name, roles[i].name) == 0)
            return roles[i].role;
    return starts_with(name, "__libc_start_main") ? START_MAIN : starts_with(name, LIBC "+0x") ? UNNAMED : OTHER;
}

/* A program may have a `clone` or a `start_thread` of its own, so a name counts only in its usual place. */
static void mark_with_callers(const prof_profile *profile, uint32_t node, unsigned depth, bool *is_startup)
{
    uint32_t parent = profile->nodes[node].parent;
    enum role role = role_of(profile, node), above = role_of(profile, parent);
    bool launches = role == LAUNCHER || role == UNNAMED;
    if (role == START_MAIN ? depth <= 2 /* a stripped program's _start has no name */
                           : launches && (above == START_MAIN || (depth == 2 && (above == ENTRY || above == UNNAMED))))
        for (; node != ROOT_NODE; node = profile->nodes[node].parent)
            is_startup[node] = true;
}

/* By node. NULL if memory runs out. */
static bool *find_startup(const prof_profile *profile)
{
    enum {
        DEEPEST = 3
    };
    bool *is_startup = calloc(profile->node_count, sizeof *is_startup);
    for (uint32_t node = ROOT_NODE + 1; is_startup && node < profile->node_count; node++) {
        unsigned depth = 0;
        for (uint32_t above = node; above != ROOT_NODE && depth <= DEEPEST; above = profile->nodes[above].parent)
            depth++;
        if (depth <= DEEPEST)
            mark_with_callers(profile, node, depth, is_startup);
    }
    return is_startup;
}

prof_status libc_startup_fold(const prof_profile *profile, prof_profile *view)
{
    *view = *profile;
    bool *is_startup = find_startup(profile);
    view->nodes = is_startup ? calloc(profile->node_count, sizeof *view->nodes) : NULL;
    for (size_t i = 0; view->nodes && i < profile->node_count; i++) {
        struct node node = profile->nodes[i];
        view->nodes[i] = (struct node){is_startup[node.parent] ? ROOT_NODE : node.parent, node.frame};
    }
    free(is_startup);
    return view->nodes ? PROF_OK : fail_no_memory();
}

void libc_startup_free(prof_profile *view)
{
    free(view->nodes);
    view->nodes = NULL;
}
