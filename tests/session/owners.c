/* The app-wide session, and the one that yields. */
#include "runtime/thread.h"
#include "session/control.h"
#include "tests/session/cases.h"
#include "tests/session/log.h"

static struct {
    int count;
    bool was_last;
    uint64_t first_ns, second_ns;
} written;

static prof_status write_for_app(const prof_profile *profile, bool is_last)
{
    written.count++;
    written.was_last = is_last;
    written.first_ns = time_in(profile, "first_work");
    written.second_ns = time_in(profile, "second_work");
    return PROF_OK;
}

static uint64_t start(const struct request *request)
{
    uint64_t token;
    profiler_enter();
    prof_status status = control_start(request, &token);
    profiler_leave();
    assert_ok(status);
    return token;
}

START_TEST(an_app_wide_session_refuses_scopes_and_hands_over_each_period_once)
{
    capture_log();
    struct settings settings = {0};
    assert_ok(settings_add_defaults(&settings));
    static const struct session_owner owner = {.name = "the app-wide session", .write = write_for_app};
    uint64_t token = start(&(struct request){.owner = &owner, .settings = &settings});
    settings_free(&settings);
    PROFILE_CALL("refused.prof", first_work(30));
    ck_assert_contains(logged, "already running for the app-wide session");

    prof_profile *period;
    profiler_enter();
    assert_ok(control_cut_period(token, &period));
    profiler_leave();
    ck_assert(time_in(period, "first_work") > 0 && written.count == 0);
    uint64_t first_period_ns = time_in(period, "first_work");
    prof_profile_free(period);
    second_work(30);
    ck_assert(prof_flush() == PROF_OK && written.count == 1 && !written.was_last);
    ck_assert(prof_stop() == PROF_OK && written.count == 2 && written.was_last);
    ck_assert(written.first_ns < first_period_ns / 2 && written.second_ns > 0);
    ck_assert_int_eq(control_cut_period(token, &period), PROF_ERR_NOT_RUNNING);
}
END_TEST

static int releases;

static void count_release(void)
{
    releases += !prof_is_running() && control_set_defaults(NULL) == PROF_OK;
}

START_TEST(an_owner_hears_of_each_end_with_no_lock_held)
{
    static const struct session_owner owner = {.name = "a waiting owner", .flag_freed = count_release};
    uint64_t token = start(&(struct request){.owner = &owner, .options = PROF_OPTIONS(.output = "owner.folded")});
    prof_scope_end_(&token);
    for (int pass = 0; pass < 12; pass++)
        PROFILE_CALL("a.folded", prof_pause());
    ck_assert_int_eq(releases, 1 + 12);
}
END_TEST

static uint64_t start_fixture(void)
{
    static const struct session_owner owner = {.name = "a fixture", .yields = true};
    return start(&(struct request){.owner = &owner, .options = PROF_OPTIONS(.output = "fixture.pb.gz")});
}

START_TEST(a_fixture_is_suspended_and_notes_the_gap)
{
    capture_log();
    uint64_t token = start_fixture();
    PROFILE_CALL("inner.pb.gz", second_work(30));
    PROFILE_CALL("no/such/folder.prof", (void)0);
    first_work(30);
    prof_scope_end_(&token);
    ck_assert(!prof_is_running() && time_in(load_profile("inner.pb.gz"), "second_work") > 0);
    const prof_profile *profile = load_profile("fixture.pb.gz");
    ck_assert(time_in(profile, "first_work") > 0 && !time_in(profile, "second_work"));
    ck_assert(has_note(profile, "was suspended"));
}
END_TEST

START_TEST(a_fixtures_end_also_ends_what_was_left_open_inside_it)
{
    uint64_t token = start_fixture();
    assert_ok(prof_start(&PROF_OPTIONS(.output = "inner.pb.gz")));
    prof_scope_end_(&token);
    ck_assert(!prof_is_running() && file_exists("inner.pb.gz") && file_exists("fixture.pb.gz"));
}
END_TEST

void add_owner_tests(Suite *suite)
{
    TCase *tests = add_case(suite, "owners");
    tcase_add_test(tests, an_app_wide_session_refuses_scopes_and_hands_over_each_period_once);
    tcase_add_test(tests, an_owner_hears_of_each_end_with_no_lock_held);
    tcase_add_test(tests, a_fixture_is_suspended_and_notes_the_gap);
    tcase_add_test(tests, a_fixtures_end_also_ends_what_was_left_open_inside_it);
}
