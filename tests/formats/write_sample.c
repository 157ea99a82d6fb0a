/*
 * write-sample KIND METRIC FILE...: writes a made-up profile to each file, in the format that its name gives and in
 * the environment's locale. Prints the decimal point, and then each sample of the model as a line of tab-separated
 * fields: every metric's value, then the file, first line and name of each frame from the root.
 */
#include <inttypes.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "formats/format.h"
#include "model/lookup.h"
#include "model/metric.h"
#include "tests/model/sample.h"

static void print_stack(const prof_profile *profile, uint32_t node)
{
    if (node == ROOT_NODE)
        return;
    print_stack(profile, profile->nodes[node].parent);
    uint32_t function = node_function(profile, node);
    printf("\t%s\t%" PRIu32 "\t%s", function_origin(profile, function), profile->functions[function].line,
           profile->functions[function].name);
}

static void print_samples(const prof_profile *profile)
{
    for (size_t i = 1; i < profile->sample_count; i++) {
        for (size_t metric = 0; metric < profile->metric_count; metric++)
            printf("%s=%" PRIu64 " ", profile->metrics[metric].name, profile->metrics[metric].values[i]);
        print_stack(profile, profile->samples[i].node);
        putchar('\n');
    }
}

/* Counted calls beside sampled time on other lines and paths, with counts past 32 bits and one function built twice. */
static void add_counted(prof_profile *profile)
{
    sample_add(profile, "m.c:main;m.c:sort", PROF_METRIC_CALLS, 5000000000);
    sample_add(profile, "m.c:main;m.c:sort;m.c:compare", PROF_METRIC_CALLS, UINT64_C(1) << 45);
    sample_add(profile, "m.c:main:4;m.c:sort:11", PROF_METRIC_TIME, 1000);
    sample_add(profile, "m.c:main:5;m.c:sort:12;qsort;m.c:compare:20", PROF_METRIC_TIME, 2000);
    uint32_t twin = profile_function(
        profile, (struct function){"sort", "m.c", 1, profile_module(profile, (struct module){"other.so", ""})});
    uint32_t node = profile_node(profile, sample_node(profile, "m.c:main:4;m.c:sort:11"),
                                 profile_frame(profile, (struct frame){.function = twin, .line = 2}));
    profile_add(profile, node, 0, profile_metric_index(profile, PROF_METRIC_TIME), 4000);
}

static prof_profile *make(const char *kind)
{
    if (strcmp(kind, "random") == 0)
        return sample_profile(7, 300);
    if (strcmp(kind, "frames") == 0)
        return sample_frames();
    prof_profile *profile = profile_create();
    if (strcmp(kind, "bare") != 0)
        profile_metric(profile, PROF_METRIC_TIME, false);
    if (strcmp(kind, "counted") == 0)
        add_counted(profile);
    if (strcmp(kind, "sampled") == 0) {
        sample_add(profile, "/a.c:main:3;/usr/b.c:work:7", PROF_METRIC_TIME, 5000);
        sample_add(profile, "/a.c:main:4;/usr/b.c:work:8;/usr/b.c:work:9", PROF_METRIC_TIME, 7000);
    }
    return profile;
}

static bool write_one(const prof_profile *profile, const char *path)
{
    struct buffer bytes = {0};
    FILE *file = formats_for_path(path)->write(profile, &bytes) == PROF_OK ? fopen(path, "we") : NULL;
    bool ok = file && fwrite(buffer_text(&bytes), 1, bytes.size, file) == bytes.size;
    ok = file && fclose(file) == 0 && ok;
    buffer_free(&bytes);
    return ok;
}

int main(int count, char **arguments)
{
    if (count < 4 || !setlocale(LC_ALL, ""))
        return EXIT_FAILURE;
    prof_profile *profile = make(arguments[1]);
    bool ok = !profile->metric_count || profile_find_metric(profile, arguments[2], &profile->default_metric) == PROF_OK;
    for (int i = 3; ok && i < count; i++)
        ok = write_one(profile, arguments[i]);
    puts(localeconv()->decimal_point);
    print_samples(profile);
    prof_profile_free(profile);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
