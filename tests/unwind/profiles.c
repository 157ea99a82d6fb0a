/* What a profile shows of code without .eh_frame. Exact heap profiles give every stack, with no sampling. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "prof_test.h"
#include "symbols/perf_map.h"
#include "tests/support/sessions.h"
#include "tests/support/support.h"
#include "tests/support/work.h"
#include "unwind/cpu.h"

#define EXACT_HEAP PROF_OPTIONS(.collect = PROF_COLLECT_HEAP, .heap_interval = 1)
#define INFERRED .label = {STACK_WALK_KEY, INFERRED_VALUE}
#define BLOCK_SIZE 1234

typedef void caller_function(void (*leaf)(void));

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
void __register_frame(void *section);
void __deregister_frame(void *section);

KEPT static void allocate(void)
{
    void *volatile block = malloc(BLOCK_SIZE);
    free(block);
}

KEPT static void call_through(caller_function *function)
{
    function(allocate);
}

static const prof_profile *profile_of(caller_function *function)
{
    start_session(EXACT_HEAP);
    call_through(function);
    return stop_session();
}

static void assert_whole(const prof_profile *profile, const char *between, bool is_inferred)
{
    ck_assert_uint_eq(COST(profile, ALLOC_BYTES, .function = between, .also = "call_through"), BLOCK_SIZE);
    ck_assert_uint_eq(COST(profile, ALLOC_BYTES, .function = between, .also = "_start"), BLOCK_SIZE);
    ck_assert_uint_eq(COST(profile, ALLOC_BYTES, INFERRED), is_inferred ? BLOCK_SIZE : 0);
}

static caller_function *load(const char *name)
{
    char path[4096];
    snprintf(path, sizeof path, FIXTURE_FOLDER "/%s.so", name);
    void *library = dlopen(path, RTLD_NOW);
    ck_assert_msg(library, "%s", dlerror());
    return (caller_function *)dlsym(library, "plugin_call");
}

static const char *const with_debug_frame[] = {"debug-frame", "debug-frame-compressed", "debug-frame-separate"};

START_TEST(debug_frame_is_proof)
{
    assert_whole(profile_of(load(with_debug_frame[_i])), "plugin_call", false);
}
END_TEST

START_TEST(debug_frame_of_a_later_library_is_read_for_the_next_session)
{
    start_session(EXACT_HEAP);
    caller_function *function = load("debug-frame");
    stop_session();
    assert_whole(profile_of(function), "plugin_call", false);
}
END_TEST

START_TEST(inferred_stacks_are_labelled_and_noted)
{
    const prof_profile *profile = profile_of(load("frame-pointer"));
    assert_whole(profile, "plugin_call", true);
    ck_assert_int_eq(prof_profile_write(profile, "report.txt", "text"), PROF_OK);
    char *report = read_file("report.txt");
    ck_assert_contains(report, "stack_walk=inferred");
    ck_assert_contains(report, "inferred from");
    free(report);
}
END_TEST

KEPT static void bystander(void)
{
    void *volatile block = malloc(1);
    free(block);
}

START_TEST(a_budget_takes_no_inference_for_proof)
{
    caller_function *proven = load("debug-frame");
    caller_function *inferred = load("frame-pointer");
    start_session(EXACT_HEAP);
    bystander();
    call_through(proven);
    ck_assert_int_eq(prof_budget_le(stop_session(), "bystander", PROF_METRIC_ALLOC_BYTES, 1), PROF_OK);
    start_session(EXACT_HEAP);
    bystander();
    call_through(inferred);
    ck_assert_int_eq(prof_budget_le(stop_session(), "bystander", PROF_METRIC_ALLOC_BYTES, 1), PROF_ERR_UNAVAILABLE);
    ck_assert_contains(prof_last_error(), "inferred");
}
END_TEST

#ifdef __x86_64__
static const uint8_t machine_code[] = {0x55, 0xff, 0xd7, 0x5d, 0xc3}; /* push %rbp; call *%rdi; pop %rbp; ret */
#else
static const uint32_t machine_code[] = {0xa9bf7bfd, 0xd63f0000, 0xa8c17bfd, 0xd65f03c0}; /* stp; blr x0; ldp; ret */
#endif

static char map_path[32];

static caller_function *generate(void)
{
    char *code = mmap(NULL, sizeof machine_code, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    ck_assert(code != MAP_FAILED);
    ck_assert_int_eq(mprotect(memcpy(code, machine_code, sizeof machine_code), 1, PROT_READ | PROT_EXEC), 0);
    __builtin___clear_cache(code, code + sizeof machine_code);
    snprintf(map_path, sizeof map_path, "/tmp/perf-%d.map", getpid());
    unlink(map_path);
    return (caller_function *)code;
}

static void write_map(caller_function *code)
{
    char text[128];
    snprintf(text, sizeof text, "%zx 1000 earlier\n%zx %zx JS:*later x.js:1\n", (size_t)code, (size_t)code,
             sizeof machine_code);
    write_file(map_path, text);
}

START_TEST(generated_code_is_named_from_the_perf_map)
{
    caller_function *code = generate();
    assert_whole(profile_of(code), "[jit]", true);
    write_map(code);
    const prof_profile *profile = profile_of(code);
    unlink(map_path);
    assert_whole(profile, "JS:*later x.js:1", true);
}
END_TEST

START_TEST(another_users_map_is_not_read)
{
    skip_if(geteuid() != 0, "only root can drop privileges");
    caller_function *code = generate();
    write_map(code);
    ck_assert_int_eq(chown(map_path, 65534, 65534), 0);
    const prof_profile *profile = profile_of(code);
    unlink(map_path);
    assert_whole(profile, "[jit]", true);
    ck_assert(has_note(profile, "belongs to another user"));
}
END_TEST

START_TEST(registered_unwind_data_is_proof)
{
    caller_function *code = generate();
    struct {
        uint8_t cie[24];
        uint32_t length, back_to_cie;
        uint64_t start, size, end;
    } section = {{20, 0, 0, 0, 0, 0, 0, 0, 1, 0, 1, 0x78, CPU_RETURN, 0x0c, CPU_SP, 16, 0x80 | CPU_RETURN, 1},
                 20,
                 28,
                 (uintptr_t)code,
                 sizeof machine_code,
                 0};
    assert_whole(profile_of(code), "[jit]", true);
    __register_frame(&section);
    assert_whole(profile_of(code), "[jit]", false);
    __deregister_frame(&section);
    assert_whole(profile_of(code), "[jit]", true);
}
END_TEST

START_TEST(a_second_mapping_of_a_library_has_its_names)
{
    caller_function *function = load("frame-pointer");
    Dl_info library;
    ck_assert(dladdr((void *)function, &library));
    size_t offset = (size_t)((char *)function - (char *)library.dli_fbase);
    int file = open(library.dli_fname, O_RDONLY);
    char *copy = mmap(NULL, offset + 256, PROT_READ | PROT_EXEC, MAP_PRIVATE, file, 0);
    ck_assert(copy != MAP_FAILED && memcmp(copy + offset, (void *)function, 16) == 0);
    assert_whole(profile_of((caller_function *)(copy + offset)), "plugin_call", true);
}
END_TEST

static const char *const same_maps[] = {
    "1000 100 old\n1040 10 new name\n2000 0 empty\n",
    "\357\273\2771000 100 old\r\n\r\n0x1040\t0x10  new name \r\n",
    "1040 10 older\n1000 100 old\n1040 10 new name",
};

START_TEST(later_entries_replace_earlier_ones)
{
    struct perf_map map = {0};
    write_file("map", same_maps[_i]);
    ck_assert_int_eq(perf_map_read(&map, "map", geteuid()), 0);
    ck_assert_uint_eq(map.malformed_lines, 0);
    const char *const names[] = {NULL, "old", "new name", "new name", "old", "old", NULL, NULL};
    const uint64_t addresses[] = {0xfff, 0x1000, 0x1040, 0x104f, 0x1050, 0x10ff, 0x1100, 0x2000};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        ck_assert_pstr_eq(perf_map_find(&map, addresses[i]), names[i]);
    perf_map_free(&map);
    LLVMFuzzerTestOneInput((const uint8_t *)same_maps[_i], strlen(same_maps[_i]));
}
END_TEST

START_TEST(a_map_is_a_regular_file_within_the_limits)
{
    struct perf_map map = {0};
    char text[2 * PERF_MAP_NAME_MAX] = "rubbish\n1 2\n1 100000000 too large\n1 1 ";
    memset(text + strlen(text), 'x', PERF_MAP_NAME_MAX + 100);
    write_file("map", text);
    ck_assert_int_eq(perf_map_read(&map, "map", geteuid()), 0);
    ck_assert_uint_eq(map.malformed_lines, 3);
    ck_assert_uint_eq(strlen(perf_map_find(&map, 1)), PERF_MAP_NAME_MAX);
    perf_map_free(&map);

    ck_assert(symlink("map", "link") == 0 && mkfifo("pipe", 0600) == 0 && truncate("map", PERF_MAP_BYTES_MAX + 1) == 0);
    ck_assert_int_eq(perf_map_read(&map, "link", geteuid()), ELOOP);
    ck_assert_int_eq(perf_map_read(&map, "pipe", geteuid()), EINVAL);
    ck_assert_int_eq(perf_map_read(&map, "map", geteuid()), EFBIG);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("profiles of code without .eh_frame");
    TCase *tests = add_case(suite, "profiles");
    tcase_add_loop_test(tests, debug_frame_is_proof, 0, sizeof with_debug_frame / sizeof *with_debug_frame);
    tcase_add_test(tests, debug_frame_of_a_later_library_is_read_for_the_next_session);
    tcase_add_test(tests, inferred_stacks_are_labelled_and_noted);
    tcase_add_test(tests, a_budget_takes_no_inference_for_proof);
    tcase_add_test(tests, generated_code_is_named_from_the_perf_map);
    tcase_add_test(tests, another_users_map_is_not_read);
    tcase_add_test(tests, registered_unwind_data_is_proof);
    tcase_add_test(tests, a_second_mapping_of_a_library_has_its_names);
    tcase_add_loop_test(tests, later_entries_replace_earlier_ones, 0, sizeof same_maps / sizeof *same_maps);
    tcase_add_test(tests, a_map_is_a_regular_file_within_the_limits);
    return suite;
}
