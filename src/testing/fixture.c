/* The Check fixture: a session for each test, in a file named after it. Check runs one test at a time. */
#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/array.h"
#include "base/fnv.h"
#include "base/tally.h"
#include "base/text.h"
#include "model/profile.h"
#include "options/options.h"
#include "prof_test.h"
#include "runtime/sandbox.h"
#include "session/api_call.h"
#include "session/control.h"
#include "testing/crash_flush.h"

/* Leaves room for a number and an extension in NAME_MAX. */
#define STEM_BYTES 200

/* Each has room for several hundred names. */
#define TALLIES 64

struct fixture {
    struct settings settings;
    const void *caller;
    prof_test_name_ *test_name;
};

static struct fixture *fixtures;
static size_t fixture_count, fixture_capacity;

/* How often each name has run. It is shared, since in fork mode every test is another process. */
static struct tally *runs;

static struct {
    size_t fixture;
    pid_t pid; /* 0 between tests */
    _Atomic uint64_t token;
    const char *name_before; /* Check names a test only after its set-up */
    bool missed_teardown;
    char stem[STEM_BYTES + 32];
} test;

/* ---- Names ---- */

static void make_stem(const char *name, char *stem)
{
    size_t length = utf8_cut(name, strnlen(name, STEM_BYTES));
    for (size_t index = 0; index < length; index++) {
        unsigned char byte = (unsigned char)name[index];
        stem[index] = (char)(byte >= 0x80 || isalnum(byte) || byte == '-' ? byte : '_');
    }
    stem[length] = '\0';
}

static bool has_left_setup(void)
{
    return fixtures[test.fixture].test_name() != test.name_before;
}

/* The first call counts the run. */
static const char *find_stem(void)
{
    if (test.stem[0])
        return test.stem;
    const struct fixture *fixture = &fixtures[test.fixture];
    const char *name = fixture->test_name(), *dir = fixture->settings.options.dir;
    make_stem(!name || (test.missed_teardown && !has_left_setup()) ? "setup" : name, test.stem);
    if (!test.stem[0])
        make_stem("test", test.stem);
    uint64_t key = hash_text(hash_text(0, dir ? dir : ""), test.stem);
    uint64_t run = tally_add(&runs[(key >> 48) % TALLIES], key);
    if (run > 1)
        snprintf(test.stem + strlen(test.stem), sizeof test.stem - STEM_BYTES, ".%" PRIu64, run);
    return test.stem;
}

/* ---- One test ---- */

static void annotate(prof_profile *profile, bool is_last)
{
    if (!is_last)
        profile_note_on(profile, NOTE_LOST,
                        "The test was still running when this was written. If it has ended, it was killed, as Check "
                        "does at a timeout, and its last moments are missing.");
}

static const struct session_owner owner = {
    .name = "a test's fixture", .yields = true, .file_stem = find_stem, .annotate = annotate};

static void save(void)
{
    prof_status status = has_left_setup() ? control_flush_pass(test.token) : PROF_OK;
    if (status != PROF_ERR_NOT_RUNNING)
        log_failure(status);
}

/* A run that was too brief for a file still takes its number. */
static void finish(void)
{
    log_failure(control_end(test.token));
    find_stem();
}

static void end_test(void)
{
    if (is_sandboxed())
        return;
    /* The session ends first, to keep the wait for our thread out of it. */
    bool is_ours = test.pid == getpid();
    if (is_ours)
        log_failure(control_end(test.token));
    crash_flush_unwatch();
    if (is_ours)
        find_stem();
    test.pid = 0;
}

/* Without fork, a failure in another fixture skips our teardown. */
static void end_forgotten_test(void)
{
    test.missed_teardown = true;
    end_test();
}

ENTRY_POINT static void set_up(void)
{
    static const struct crash_flush_actions actions = {save, finish};
    if (is_sandboxed())
        return;
    struct api_call entry = api_enter();
    end_forgotten_test();
    const struct fixture *fixture = &fixtures[test.fixture];
    test.name_before = fixture->test_name();
    test.missed_teardown = false;
    test.stem[0] = '\0';
    test.token = 0;
    if (crash_flush_prepare(&actions) != PROF_OK)
        log_message(PROF_LOG_WARNING, "A test that fails may leave no profile. %s", prof_last_error());
    struct request request = {.owner = &owner, .options = fixture->settings.options, .caller = fixture->caller};
    uint64_t token;
    if (control_start(&request, &token) == PROF_OK) {
        test.token = token;
        test.pid = getpid();
        crash_flush_watch();
    } else {
        log_message(PROF_LOG_ERROR, "A test runs unprofiled. %s", prof_last_error());
        crash_flush_unwatch();
    }
    api_leave(entry, PROF_OK);
}

ENTRY_POINT static void tear_down(void)
{
    struct api_call entry = api_enter();
    end_test();
    api_leave(entry, PROF_OK);
}

ENTRY_POINT static void end_case(void)
{
    struct api_call entry = api_enter();
    end_forgotten_test();
    api_leave(entry, PROF_OK);
}

/* ---- Cases. Check gives a fixture no argument, so a row of unchecked ones spells out its number in binary. ---- */

static void begin_number(void)
{
    test.fixture = 0;
}

static void append_zero(void)
{
    test.fixture = test.fixture * 2;
}

static void append_one(void)
{
    test.fixture = test.fixture * 2 + 1;
}

static void add_number(struct TCase *tcase, size_t number, prof_add_fixture_ *add_unchecked)
{
    add_unchecked(tcase, begin_number, end_case);
    for (int bit = number ? 63 - __builtin_clzll(number) : -1; bit >= 0; bit--)
        add_unchecked(tcase, number >> bit & 1 ? append_one : append_zero, NULL);
}

static prof_status add_fixture(const prof_options *given, struct fixture fixture)
{
    prof_options options;
    prof_status status = options_read(given, &options);
    if (status != PROF_OK)
        return status;
    if (options.output || options.result || options.status)
        return fail(PROF_ERR_INVALID, "PROFILE_TCASE names a file for each test, so it takes no output, result or "
                                      "status; use dir and format");
    if (!runs) {
        void *mapped = mmap(NULL, TALLIES * sizeof *runs, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
        runs = mapped == MAP_FAILED ? NULL : mapped;
    }
    if (!runs || !ARRAY_RESERVE(fixtures, fixture_capacity, fixture_count + 1))
        return fail_no_memory();
    status = settings_add_code(&fixture.settings, &options);
    if (status == PROF_OK)
        fixtures[fixture_count++] = fixture;
    else
        settings_free(&fixture.settings);
    return status;
}

ENTRY_POINT void prof_fixture_add_(struct TCase *tcase, const prof_options *options, prof_add_fixture_ *add_checked,
                                   prof_add_fixture_ *add_unchecked, prof_test_name_ *test_name)
{
    struct api_call entry = api_enter();
    prof_status status =
        tcase ? add_fixture(options, (struct fixture){.caller = __builtin_return_address(0), .test_name = test_name})
              : fail(PROF_ERR_INVALID, "PROFILE_TCASE has no test case: it is NULL");
    if (status == PROF_OK) {
        add_number(tcase, fixture_count - 1, add_unchecked);
        add_checked(tcase, set_up, tear_down);
    }
    api_leave(entry, status);
}
