#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "process/thread_registry.h"
#include "runtime/histogram.h"
#include "symbols/cache.h"
#include "symbols/loaded.h"
#include "tests/symbols/helpers.h"

__attribute__((noinline)) static code_id place_of_call(void)
{
    return code_at((uintptr_t)__builtin_return_address(0) - 1);
}

START_TEST(markers_and_generated_code_are_bracketed)
{
    ck_assert_str_eq(function_of(CODE_TRUNCATED)->name, "[truncated]");
    ck_assert_str_eq(function_of(CODE_UNSAMPLED)->name, "[unsampled]");
    ck_assert_str_eq(function_of(CODE_OVERFLOW)->name, "[overflow]");
    void *page = mmap(NULL, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    ck_assert_str_eq(function_of(CODE_OF(page))->name, "[jit]");
}
END_TEST

static code_id library_code(const char *library, const char *name)
{
    return CODE_OF(dlsym(dlopen(library, RTLD_NOW | RTLD_NOLOAD), name));
}

START_TEST(libc_has_its_public_names_and_no_note)
{
    const char *names[] = {"malloc", "free", "calloc", "write", "fopen", "raise", "strtol", "pthread_mutex_lock"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        const prof_profile *profile = profile_of(library_code("libc.so.6", names[i]) + 1);
        ck_assert_str_eq(function_at(profile, 1)->name, names[i]);
        ck_assert_contains(profile->modules[1].path, "/libc.so.6");
        ck_assert_uint_eq(profile->note_count, 0);
    }
}
END_TEST

START_TEST(the_vdso_is_read_from_memory_and_told_from_libc)
{
#ifdef __aarch64__
    const char *name = "__kernel_clock_getres";
#else
    const char *name = "__vdso_clock_getres";
#endif
    ck_assert_str_eq(function_of(library_code("linux-vdso.so.1", name))->name, name);
}
END_TEST

START_TEST(passes_add_to_the_same_nodes_and_heading)
{
    prof_profile *profile = profile_create();
    for (int pass = 0; pass < 2; pass++) {
        struct raw_sink *sink = open_sink(profile);
        sink->declare(sink, PROF_METRIC_CALLS, true);
        sink->engine = "timer";
        sink->overhead_ns = 5;
        raw_node node = RAW_ROOT;
        for (int depth = 0; depth < 3000; depth++)
            node = sink->instruction(sink, node, CODE_OF(place_of_call));
        sink->add(sink, node, NO_CONTEXT, PROF_METRIC_CALLS, 2);
        sink->note_on(sink, NOTE_OTHER, "Mind the gap.");
        ck_assert_int_eq(symbols_close_sink(sink), PROF_OK);
    }
    ck_assert_uint_eq(profile->node_count, 3001);
    ck_assert_uint_eq(profile->metrics[0].values[1], 4);
    ck_assert(profile->metrics[0].exact);
    ck_assert_str_eq(profile->heading.engine, "timer");
    ck_assert_uint_eq(profile->heading.overhead_ns, 10);
    ck_assert_uint_eq(profile->note_count, 1);
    prof_profile_free(profile);
}
END_TEST

START_TEST(time_in_the_stub_of_a_hook_is_overhead)
{
    prof_profile *profile = profile_create();
    struct raw_sink *sink = open_sink(profile);
    uint32_t stub = profile_function(profile, (struct function){.name = "__cyg_profile_func_exit@plt"});
    raw_node node = profile_node(profile, RAW_ROOT, profile_frame(profile, (struct frame){.function = stub}));
    sink->add(sink, node, NO_CONTEXT, PROF_METRIC_TIME, 700);
    sink->add(sink, node, NO_CONTEXT, PROF_METRIC_SAMPLES, 1);
    ck_assert_int_eq(symbols_close_sink(sink), PROF_OK);
    ck_assert_uint_eq(profile->heading.overhead_ns, 700);
    ck_assert_uint_eq(profile->sample_count, 1);
    prof_profile_free(profile);
}
END_TEST

START_TEST(contexts_keep_the_thread_and_its_state)
{
    prctl(PR_SET_NAME, "worker");
    prof_profile *profile = profile_create();
    struct raw_sink *sink = open_sink(profile);
    raw_node node = sink->instruction(sink, RAW_ROOT, CODE_UNSAMPLED);
    sink->add(sink, node, (struct raw_context){.thread = thread_identity()}, PROF_METRIC_TIME, 1);
    sink->add(sink, node, (struct raw_context){.thread = thread_identity(), .state = STATE_WAITING}, PROF_METRIC_TIME,
              1);
    ck_assert_int_eq(symbols_close_sink(sink), PROF_OK);
    const struct context *running = &profile->contexts[profile->samples[1].context];
    ck_assert_str_eq(running->thread_name, "worker");
    ck_assert_int_eq(running->thread_id, gettid());
    ck_assert(running->state == STATE_RUNNING && profile->contexts[profile->samples[2].context].state == STATE_WAITING);
    prof_profile_free(profile);
}
END_TEST

START_TEST(durations_are_scaled_and_never_pass_their_maximum)
{
    struct histogram ticks = {.max = 1025};
    ticks.counts[histogram_bucket(4)] = 3;
    ticks.counts[histogram_bucket(1025)] = 1;
    prof_profile *profile = profile_create();
    struct raw_sink *sink = open_sink(profile);
    sink->latency(sink, CODE_OF(place_of_call), &ticks, 2);
    sink->label_durations(sink, "route", "/home", &ticks, 1);
    ck_assert_int_eq(symbols_close_sink(sink), PROF_OK);
    const struct durations *calls = &profile->durations[0], *blocks = &profile->durations[1];
    ck_assert_str_eq(profile->functions[calls->function].name, "place_of_call");
    ck_assert(calls->bucket_count == 2 && calls->buckets[0].ns == 8 && calls->buckets[0].count == 3);
    ck_assert(calls->buckets[1].ns == 2050 && calls->max_ns == 2050);
    ck_assert_str_eq(blocks->label.value, "/home");
    ck_assert_uint_eq(blocks->max_ns, 1025);
    prof_profile_free(profile);
}
END_TEST

/* Named as gcc names the part that it splits off a function. */
static code_id split_function(void) __asm__("split_function.part.0");
__attribute__((noinline)) static code_id split_function(void)
{
    volatile code_id code = place_of_call();
    return code;
}

START_TEST(a_part_of_a_function_is_not_a_second_call)
{
    prof_profile *profile = profile_create();
    struct raw_sink *sink = open_sink(profile);
    raw_node caller = sink->instruction(sink, RAW_ROOT, place_of_call());
    raw_node first_half = sink->function(sink, caller, CODE_OF(split_function));
    raw_node part = sink->instruction(sink, first_half, split_function());
    ck_assert_int_eq(symbols_close_sink(sink), PROF_OK);
    ck_assert_str_eq(function_at(profile, part)->name, "split_function");
    ck_assert_uint_eq(profile->nodes[part].parent, caller);
    prof_profile_free(profile);
}
END_TEST

static void *name_many_times(__attribute__((unused)) void *unused)
{
    for (int i = 0; i < 50; i++) {
        prof_profile *profile = profile_create();
        struct raw_sink *sink = open_sink(profile);
        raw_node node = sink->instruction(sink, RAW_ROOT, place_of_call());
        ck_assert_int_eq(symbols_close_sink(sink), PROF_OK);
        ck_assert_str_eq(function_at(profile, node)->name, "name_many_times");
        prof_profile_free(profile);
    }
    return NULL;
}

START_TEST(threads_with_the_promised_stack_share_the_cache)
{
    pthread_t threads[4];
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, SYMBOLS_STACK_SIZE);
    for (int i = 0; i < 4; i++)
        ck_assert_int_eq(pthread_create(&threads[i], &attributes, name_many_times, NULL), 0);
    for (int i = 0; i < 4; i++)
        pthread_join(threads[i], NULL);
    pthread_attr_destroy(&attributes);
}
END_TEST

START_TEST(a_child_forked_during_a_lookup_does_not_hang)
{
    cache_lock();
    pid_t child = fork();
    if (child == 0) {
        symbols_after_fork();
        name_many_times(NULL);
        _exit(0);
    }
    cache_unlock();
    int status;
    ck_assert(waitpid(child, &status, 0) == child && status == 0);
}
END_TEST

static void linger(__attribute__((unused)) const struct dl_phdr_info *object, void *barrier)
{
    pthread_barrier_wait(barrier);
    usleep(20000);
}

static void *visit_slowly(void *barrier)
{
    loaded_visit(code_module(CODE_OF(linger)), linger, barrier);
    return NULL;
}

START_TEST(a_child_does_not_inherit_the_loaders_lock)
{
    pthread_barrier_t barrier;
    pthread_t thread;
    pthread_barrier_init(&barrier, NULL, 2);
    ck_assert_int_eq(pthread_create(&thread, NULL, visit_slowly, &barrier), 0);
    pthread_barrier_wait(&barrier);
    pid_t child = fork();
    if (child == 0)
        _exit(!loaded_visit(code_module(CODE_OF(linger)), NULL, NULL));
    int status;
    ck_assert(waitpid(child, &status, 0) == child && status == 0);
    pthread_join(thread, NULL);
}
END_TEST

void add_sink_tests(Suite *suite)
{
    TCase *tests = add_case(suite, "sink");
    tcase_add_test(tests, markers_and_generated_code_are_bracketed);
    tcase_add_test(tests, libc_has_its_public_names_and_no_note);
    tcase_add_test(tests, the_vdso_is_read_from_memory_and_told_from_libc);
    tcase_add_test(tests, passes_add_to_the_same_nodes_and_heading);
    tcase_add_test(tests, time_in_the_stub_of_a_hook_is_overhead);
    tcase_add_test(tests, contexts_keep_the_thread_and_its_state);
    tcase_add_test(tests, durations_are_scaled_and_never_pass_their_maximum);
    tcase_add_test(tests, a_part_of_a_function_is_not_a_second_call);
    tcase_add_test(tests, threads_with_the_promised_stack_share_the_cache);
    tcase_add_test(tests, a_child_does_not_inherit_the_loaders_lock);
    tcase_add_test(tests, a_child_forked_during_a_lookup_does_not_hang);
}
