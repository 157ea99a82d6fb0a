#include "model/sites.h"

#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/error.h"
#include "base/text.h"
#include "model/metric.h"
#include "model/short_name.h"

bool metric_has_sites(const struct metric *metric)
{
    enum metric_attribution attribution = metric_describe(metric->id)->attribution;
    return attribution == ATTRIBUTE_TO_ALLOCATION || attribution == ATTRIBUTE_TO_LOCK;
}

/* Templates and inline functions are compiled into the program, so their module says nothing. */
bool function_is_standard(const prof_profile *profile, const struct function *function)
{
    static const char *const modules[] = {"libc.so", "ld-linux", "libstdc++.so", "libc++.so", "libc++abi.so"};
    static const char *const names[] = {"std::", "__gnu_cxx::", "__gthread_", "operator new"};
    struct name_room room;
    return starts_with_any(path_file_name(profile->modules[function->module].path), modules, ARRAY_LENGTH(modules)) ||
           starts_with_any(name_bare(function->name, &room), names, ARRAY_LENGTH(names));
}

static void move_samples(const prof_profile *profile, bool *standard, uint32_t *sites, struct sample *samples)
{
    for (size_t function = 1; function < profile->function_count; function++)
        standard[function] = function_is_standard(profile, &profile->functions[function]);
    for (uint32_t node = ROOT_NODE + 1; node < profile->node_count; node++)
        sites[node] = standard[node_function(profile, node)] ? sites[profile->nodes[node].parent] : node;
    for (size_t i = 0; i < profile->sample_count; i++) {
        samples[i] = profile->samples[i];
        if (sites[samples[i].node] != ROOT_NODE)
            samples[i].node = sites[samples[i].node];
    }
}

prof_status sites_charge(const prof_profile *profile, prof_profile *view)
{
    *view = *profile;
    view->samples = calloc(profile->sample_count, sizeof *view->samples);
    bool *standard = calloc(profile->function_count, sizeof *standard);
    uint32_t *sites = calloc(profile->node_count, sizeof *sites);
    bool ok = view->samples && standard && sites;
    if (ok)
        move_samples(profile, standard, sites, view->samples);
    else
        sites_free(view);
    free(standard);
    free(sites);
    return ok ? PROF_OK : fail_no_memory();
}

void sites_free(prof_profile *view)
{
    free(view->samples);
    view->samples = NULL;
}
