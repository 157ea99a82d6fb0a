#include "tests/faults/sweep.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/fnv.h"
#include "base/text.h"
#include "model/lookup.h"
#include "symbols/symbols.h"
#include "tests/faults/trial.h"
#include "tests/support/support.h"
#include "unwind/modules.h"

#define SITE_FRAMES 3
#define PERSISTENT_SITE_FRAMES 1
#define MAX_FAILURES 20
#define TALLIES 16

/* By all tests so far. */
static struct {
    struct tally sites[TALLIES], calls;
} * seen;

static unsigned excused;

static void *map_shared(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        abort();
    return memory;
}

void sweep_prepare(void)
{
    seen = map_shared(sizeof *seen);
    trial = map_shared(sizeof *trial);
}

static void print_place(const char *prefix, void *return_address)
{
    prof_profile *names = profile_create();
    struct raw_sink *sink;
    if (return_address && names && symbols_open_sink(names, &sink) == PROF_OK) {
        raw_node node = sink->instruction(sink, RAW_ROOT, code_at((uintptr_t)return_address - 1));
        uint32_t function = node_function(names, node);
        fprintf(stderr, "    %s %s (%s:%u)\n", prefix, names->functions[function].name,
                path_file_name(function_origin(names, function)), names->frames[names->nodes[node].frame].line);
        symbols_close_sink(sink);
    }
    prof_profile_free(names);
}

static const char *describe(int status)
{
    return WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : trial->complaint;
}

/* In a process of its own, so that later trials still start with nothing cached. */
static void report(int status)
{
    const struct fault_plan *plan = &trial->plan;
    pid_t child = fork();
    if (child == 0) {
        fprintf(stderr, "%s: with %s failing%s, %s\n", tcase_name(), plan->failed_call ? plan->failed_call : "nothing",
                plan->persists ? " for good" : "", describe(status));
        print_place("allocated in", trial->culprit);
        for (size_t index = 0; index < FAULT_FRAMES; index++)
            print_place("in", plan->frames[index]);
        _exit(EXIT_SUCCESS);
    }
    waitpid(child, NULL, 0);
}

static bool is_in_libdw(void *address)
{
    Dl_info module;
    return dladdr(address, &module) && strstr(module.dli_fname, "/libdw");
}

/*
 * libdw 0.188 asserts when a table can't grow, and loses a unit's table when tsearch fails. The library makes sure of
 * room before it lets libdw do either, which holds when the heap is full, but not when one call fails out of the blue.
 * So these two are excused here, and never by sweep_full_heap.
 */
static bool is_excused(int status)
{
    const struct fault_plan *plan = &trial->plan;
    if (plan->heap_room || !plan->failed_call || strcmp(plan->failed_call, "malloc") != 0)
        return false;
    /* The heap collector's hook may be in between. */
    bool is_libdws = is_in_libdw(plan->frames[0]) || is_in_libdw(plan->frames[1]) || is_in_libdw(plan->frames[2]);
    return is_libdws && (WIFSIGNALED(status) ? WTERMSIG(status) == SIGABRT : trial->leak_count == 1);
}

/* Returns the wait status. */
static int try_plan(const struct scenario *scenario, struct fault_plan plan)
{
    trial->plan = plan;
    trial->culprit = NULL;
    trial->leak_count = 0;
    snprintf(trial->complaint, sizeof trial->complaint, "the process exited");
    pid_t child = fork();
    if (child == 0)
        run_trial(scenario);
    int status;
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    return status;
}

static bool passes(const struct scenario *scenario, struct fault_plan plan)
{
    int status = try_plan(scenario, plan);
    if (trial->plan.failed_call)
        tally_add(&seen->calls, hash_text(0, trial->plan.failed_call));
    bool has_passed = status == 0 || is_excused(status);
    excused += status != 0 && has_passed;
    if (!has_passed)
        report(status);
    return has_passed;
}

static bool is_new_site(void *const frames[FAULT_FRAMES])
{
    bool persists = trial->plan.persists;
    uint64_t key = hash_bytes(persists, frames, (persists ? PERSISTENT_SITE_FRAMES : SITE_FRAMES) * sizeof *frames);
    return tally_add(&seen->sites[(key >> 48) % TALLIES], key) == 1;
}

static bool is_exhaustive(void)
{
    const char *extent = getenv("SWEEP");
    return extent && strcmp(extent, "all") == 0;
}

static void begin_sweep(const struct scenario *scenario)
{
    char *folder = getcwd(NULL, 0);
    ck_assert(folder && setenv("TMPDIR", folder, 1) == 0);
    free(folder);
    ck_assert_msg(passes(scenario, (struct fault_plan){0}), "the scenario does not work without faults");
}

static void end_sweep(unsigned trials, unsigned failures)
{
    printf("%s: %u trials, %u excused in libdw\n", tcase_name(), trials, excused);
    fflush(stdout);
    ck_assert_uint_eq(failures, 0);
}

void sweep(const struct scenario *scenario)
{
    begin_sweep(scenario);
    unsigned trials = 0, failures = 0;
    for (int persists = 0; persists <= 1; persists++) {
        struct fault_plan plan = {FAULT_ANY, .is_wanted = is_exhaustive() ? NULL : is_new_site, .persists = persists};
        do {
            failures += !passes(scenario, plan);
            plan.number++;
            trials++;
        } while (trial->plan.failed_call && failures < MAX_FAILURES);
    }
    end_sweep(trials, failures);
}

void sweep_full_heap(const struct scenario *scenario)
{
    begin_sweep(scenario);
    unsigned trials = 0, failures = 0;
    size_t room = 1, parts = is_exhaustive() ? 100 : 4;
    do {
        failures += !passes(scenario, (struct fault_plan){FAULT_MEMORY, .number = -1, .heap_room = room});
        room += room / parts + 2000 / parts;
        trials++;
    } while (trial->plan.failed_call && failures < MAX_FAILURES);
    end_sweep(trials, failures);
}

void sweep_expect_rejection(const struct scenario *scenario, const char *complaint)
{
    begin_sweep(scenario);
    int status = try_plan(scenario, (struct fault_plan){FAULT_ANY, .number = 0});
    ck_assert_int_ne(status, 0);
    ck_assert_contains(describe(status), complaint);
}

bool sweep_has_failed(const char *call)
{
    return tally_has(&seen->calls, hash_text(0, call));
}
