/* exit, fork, small stacks and plugins. */
#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/session/cases.h"
#include "tests/session/log.h"

static void *exit_now(void *unused)
{
    (void)unused;
    exit(0);
}

static void exit_in_a_scope(void)
{
    PROFILE_SCOPE("a.pb.gz");
    first_work(20);
    exit(0);
}

static void exit_from_another_thread(void)
{
    PROFILE_SCOPE("a.pb.gz");
    first_work(20);
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, exit_now, NULL) == 0);
    pthread_join(thread, NULL);
}

static void stop_must_work(void)
{
    REQUIRE(prof_stop() == PROF_OK);
}

static void stop_in_an_exit_handler(void)
{
    REQUIRE(atexit(stop_must_work) == 0 && prof_start(&PROF_OPTIONS(.output = "a.pb.gz")) == PROF_OK);
    first_work(20);
}

START_TEST(exit_writes_the_session)
{
    void (*const endings[])(void) = {exit_in_a_scope, exit_from_another_thread, stop_in_an_exit_handler};
    run_child(endings[_i]);
    ck_assert_uint_gt(time_in(load_profile("a.pb.gz"), "first_work"), 0);
}
END_TEST

static void decorated(void (*work)(unsigned), unsigned ms)
{
    PROFILE_SCOPE("a.pb.gz");
    work(ms);
}

static void run_the_parents_scope(void)
{
    REQUIRE(!prof_is_running());
    decorated(second_work, 20);
}

START_TEST(a_child_that_runs_its_parents_scope_gets_a_file_of_its_own)
{
    for (int pass = 0; pass < 20; pass++)
        decorated(first_work, 1);
    ck_assert_int_eq(unlink("a.pb.gz"), 0);
    char path[32];
    snprintf(path, sizeof path, "a.%d.pb.gz", run_child(run_the_parents_scope));
    const prof_profile *profile = load_profile(path);
    ck_assert(profile->heading.passes == 1 && time_in(profile, "second_work") > 0 && !time_in(profile, "first_work"));
    ck_assert(!file_exists("a.pb.gz"));
}
END_TEST

START_TEST(a_child_leaves_the_scope_without_writing)
{
    pid_t (*const forks[])(void) = {fork, _Fork};
    pid_t child;
    {
        PROFILE_SCOPE("a.pb.gz");
        child = forks[_i]();
        if (child != 0) {
            int status;
            ck_assert(waitpid(child, &status, 0) == child && status == 0 && !file_exists("a.pb.gz"));
            first_work(30);
        }
    }
    if (child == 0)
        exit(0);
    ck_assert_uint_gt(time_in(load_profile("a.pb.gz"), "first_work"), 0);
}
END_TEST

static pthread_barrier_t meeting;

static void hold_the_profiler(prof_log_level level, const char *message, void *context)
{
    (void)level, (void)message, (void)context;
    pthread_barrier_wait(&meeting);
    pthread_barrier_wait(&meeting);
}

static void *start_with_a_warning(void *unused)
{
    PROFILE_SCOPE("parent.pb.gz", .focus = "no_such_function");
    return unused;
}

/* It ends with _exit, because a leak checker would miss the stack of the thread that was left behind. */
static void profile_in_child(void)
{
    prof_status status;
    PROFILE_CALL("child.pb.gz", second_work(20), .status = &status);
    REQUIRE(status == PROF_OK);
    _exit(0);
}

START_TEST(nobody_waits_for_a_thread_that_is_inside_the_profiler)
{
    pthread_t thread;
    pthread_barrier_init(&meeting, NULL, 2);
    prof_set_logger(hold_the_profiler, NULL);
    ck_assert_int_eq(pthread_create(&thread, NULL, start_with_a_warning, NULL), 0);
    pthread_barrier_wait(&meeting);
    capture_log();
    ck_assert_int_eq(prof_start(NULL), PROF_ERR_RUNNING);
    ck_assert_contains(logged, "parent.pb.gz");
    run_child(profile_in_child);
    pthread_barrier_wait(&meeting);
    pthread_join(thread, NULL);
    ck_assert(time_in(load_profile("child.pb.gz"), "second_work") > 0 && file_exists("parent.pb.gz"));
}
END_TEST

static void *profile_on_a_small_stack(void *status)
{
    PROFILE_SCOPE("a.pb.gz", .format = "pprof,text,html", .focus = "first_work", .status = status);
    first_work(30);
    return NULL;
}

START_TEST(the_smallest_stack_is_enough)
{
    pthread_attr_t attributes;
    pthread_t thread;
    prof_status status;
    pthread_attr_init(&attributes);
    ck_assert_int_eq(pthread_attr_setstacksize(&attributes, (size_t)PTHREAD_STACK_MIN), 0);
    ck_assert_int_eq(pthread_create(&thread, &attributes, profile_on_a_small_stack, &status), 0);
    pthread_join(thread, NULL);
    ck_assert(status == PROF_OK && time_in(load_profile("a.pb.gz"), "first_work") > 0);
}
END_TEST

static void run_plugin(const char *path, bool stays)
{
    void *plugin = dlopen(path, RTLD_NOW);
    REQUIRE(plugin);
    void (*run)(void) = (void (*)(void))dlsym(plugin, "plugin_run");
    for (int pass = 0; pass < 20; pass++)
        run();
    REQUIRE(dlclose(plugin) == 0 && (dlopen(path, RTLD_NOW | RTLD_NOLOAD) != NULL) == stays);
}

static void run_static_plugin(void)
{
    run_plugin(STATIC_PLUGIN, true);
}

static void run_shared_plugin(void)
{
    run_plugin(SHARED_PLUGIN, false);
}

START_TEST(a_closed_plugins_scope_is_still_written_at_exit)
{
    run_child(_i ? run_static_plugin : run_shared_plugin);
    ck_assert_uint_eq(load_profile("plugin_run.prof")->heading.passes, 20);
}
END_TEST

static sem_t is_listing, may_go_on;

static int hold_the_list(struct dl_phdr_info *image, size_t size, void *unused)
{
    (void)image, (void)size, (void)unused;
    sem_post(&is_listing);
    sem_wait(&may_go_on);
    return 1;
}

static void *list_libraries(void *unused)
{
    dl_iterate_phdr(hold_the_list, NULL);
    return unused;
}

static void be_refused(void)
{
    REQUIRE(prof_start(&PROF_OPTIONS(.output = "a.prof")) == PROF_ERR_UNAVAILABLE);
    REQUIRE(strstr(prof_last_error(), "was forked while another thread was loading"));
    _exit(0);
}

START_TEST(a_child_whose_loader_is_locked_is_refused_and_does_not_hang)
{
    pthread_t thread;
    sem_init(&is_listing, 0, 0);
    sem_init(&may_go_on, 0, 0);
    ck_assert_int_eq(pthread_create(&thread, NULL, list_libraries, NULL), 0);
    sem_wait(&is_listing);
    run_child(be_refused);
    sem_post(&may_go_on);
    pthread_join(thread, NULL);
    ck_assert_int_eq(prof_start(&PROF_OPTIONS(.output = "a.prof")), PROF_OK);
    ck_assert_int_eq(prof_stop(), PROF_OK);
}
END_TEST

void add_process_tests(Suite *suite)
{
    TCase *tests = add_case(suite, "process");
    tcase_add_loop_test(tests, exit_writes_the_session, 0, 3);
    tcase_add_test(tests, a_child_that_runs_its_parents_scope_gets_a_file_of_its_own);
    tcase_add_loop_test(tests, a_child_leaves_the_scope_without_writing, 0, 2);
    tcase_add_test(tests, nobody_waits_for_a_thread_that_is_inside_the_profiler);
    tcase_add_test(tests, a_child_whose_loader_is_locked_is_refused_and_does_not_hang);
    tcase_add_test(tests, the_smallest_stack_is_enough);
    tcase_add_loop_test(tests, a_closed_plugins_scope_is_still_written_at_exit, 0, 2);
}
