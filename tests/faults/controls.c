/* The sweep must notice each kind of fault that it is there to find. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/faults/cases.h"

static void *volatile block;
static bool is_wrong;

static void leak_block(void)
{
    block = malloc(77);
    block = NULL;
}

/* Far from other mappings, where no stale pointer can make it look reachable. */
static void leak_mapping(void)
{
    static volatile uintptr_t page = 0x1357900;
    block = mmap((void *)(page << 12), 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    block = NULL;
}

static void leak_descriptor(void)
{
    open("/dev/null", O_RDONLY | O_CLOEXEC);
}

static void leave_temporary_file(void)
{
    close(open(".prof-1.tmp", O_WRONLY | O_CREAT | O_CLOEXEC, 0666));
}

static void tear_file(void)
{
    int file = open("torn", O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
    static struct fault_plan next_fails = {FAULT_FILES, .number = 0};
    faults_follow(&next_fails);
    is_wrong = write(file, "text", 4) != 4;
    close(file);
}

static void leave_session(void)
{
    prof_start(NULL);
}

static void keep_silent(void)
{
    is_wrong = true;
}

static const struct {
    void (*blunder)(void);
    const char *complaint;
} blunders[] = {
    {leak_block, "one of 77 bytes"},   {leak_mapping, "one of 8192 bytes"},
    {leak_descriptor, "descriptors"},  {leave_temporary_file, "temporary file"},
    {tear_file, "half written"},       {leave_session, "running flag"},
    {keep_silent, "no error or note"}, {abort, "Aborted"},
};
static void (*blunder)(void);

static void blunder_on_failure(void)
{
    is_wrong = false;
    block = malloc(1);
    if (block)
        free(block);
    else
        blunder();
    block = NULL;
}

static bool is_right(void)
{
    return !is_wrong;
}

START_TEST(a_blunder_is_noticed)
{
    blunder = blunders[_i].blunder;
    sweep_expect_rejection(&(struct scenario){NULL, blunder_on_failure, is_right}, blunders[_i].complaint);
}
END_TEST

void add_control_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_blunder_is_noticed, 0, sizeof blunders / sizeof *blunders);
}
