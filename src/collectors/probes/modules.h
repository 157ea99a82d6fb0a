/* A recording's probes, module by module. One thread at a time. */
#pragma once
#include "collectors/probes/site.h"
#include "prof.h"

struct probe {
    struct site *site;   /* NULL if it has none */
    const char *refusal; /* why some or all of its calls went uncounted */
};

enum probe_role {
    ROLE_COUNT,
    ROLE_TELL_OF_LIBRARIES,
    ROLE_RESTORE_RETURN_ADDRESS,
};

struct probed_module {
    struct probed_module *next;
    uint32_t number;
    struct dl_phdr_info info;
    enum probe_role role;
    const struct probe_targets *targets;
    struct probe_targets own_targets; /* for the roles that have one function of the C library */
    struct probe_target own_target;
    struct probe probes[]; /* for each target */
};

/* Start from {0}, with the first two set. */
struct probe_set {
    struct probe_search *search;
    bool is_timed;
    _Atomic(struct probed_module *) modules;
    uint64_t loads; /* the loader's count, when every module was last found */
    bool failed;    /* memory ran out */
};

/* For a role other than ROLE_COUNT. Returns why the function can't have a probe, or else NULL. */
const char *probe_set_add_hook(struct probe_set *set, const char *function, enum probe_role role);

/* Whether the loader has loaded something since the last update. */
bool probe_set_is_outdated(const struct probe_set *set);

/* Prepares the probes of modules that are new. */
void probe_set_update(struct probe_set *set);

/* Puts them in or takes them out, in the modules that are still there. */
void probe_set_switch(struct probe_set *set, bool on);

/* Only this takes out the guards, which are those with ROLE_RESTORE_RETURN_ADDRESS. Call it after the others are out.
 */
void probe_set_remove_guards(struct probe_set *set);

/* Takes them out in a forked child, which has no other thread. */
void probe_set_remove_after_fork(struct probe_set *set);

void probe_set_free(struct probe_set *set);

#define FOR_EACH_PROBE(set, module, probe)                                                                     \
    for (struct probed_module * (module) = (set)->modules; (module); (module) = (module)->next)                \
        for (struct probe * (probe) = (module)->probes; (probe) < (module)->probes + (module)->targets->count; \
             (probe)++)

static inline const struct probe_target *target_of(const struct probed_module *module, const struct probe *probe)
{
    return &module->targets->items[probe - module->probes];
}
