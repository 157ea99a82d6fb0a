/* Functions that begin in each way that an entry's instructions can be moved, and some that can't. */
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/array.h"
#include "base/dynamic_tables.h"
#include "base/loader.h"
#include "interpose/entry.h"
#include "interpose/entry_cpu.h"
#include "runtime/trampolines.h"
#include "tests/interpose/cases.h"
#include "tests/support/sessions.h"

typedef long function(long number);
function saves_much, pushes, tests_first, reads_data, jumps, loops_back, has_landing_pad, has_breakpoint;

__attribute__((used)) static const long seven = 7;

/* Each returns its argument plus 7. */
#define BEGIN(name) ".balign 16; .globl " #name "; .hidden " #name "; .type " #name ", %function; " #name ": "
/* clang-format off */
__asm__(".pushsection .text\n"
#if defined(__x86_64__)
        BEGIN(saves_much) "push %rbx; mov %rdi, %rbx; push %r12; mov %rdi, %r12; sub $8, %rsp; lea 7(%r12), %rax;"
                          "add $8, %rsp; pop %r12; pop %rbx; ret\n"
        BEGIN(pushes) "push %rbx; push %rbp; lea 7(%rdi), %rax; pop %rbp; pop %rbx; ret\n"
        BEGIN(tests_first) "test %edi, %edi; jz 1f; lea 7(%rdi), %rax; ret; 1: mov $7, %eax; ret\n"
        BEGIN(reads_data) "mov seven(%rip), %rax; add %rdi, %rax; ret\n"
        BEGIN(jumps) "jmp reads_data + 0\n"
        BEGIN(loops_back) "mov $7, %eax; 1: inc %rax; dec %rdi; jns 1b; dec %rax; ret\n"
        BEGIN(has_landing_pad) "endbr64; lea 7(%rdi), %rax; ret\n"
        BEGIN(has_breakpoint) "int3; lea 7(%rdi), %rax; ret\n"
#else
        BEGIN(saves_much) "hint #25; sub sp, sp, 16; add x0, x0, 7; add sp, sp, 16; hint #29; ret\n"
        BEGIN(pushes) "stp x29, x30, [sp, -16]!; add x0, x0, 7; ldp x29, x30, [sp], 16; ret\n"
        BEGIN(tests_first) "cbz x0, 1f; add x0, x0, 7; ret; 1: mov x0, 7; ret\n"
        BEGIN(reads_data) "adrp x1, seven; ldr x1, [x1, :lo12:seven]; add x0, x0, x1; ret\n"
        BEGIN(jumps) "b reads_data\n"
        BEGIN(loops_back) "hint #25; mov x1, 7; 1: add x0, x0, 1; subs x1, x1, 1; b.ne 1b; hint #29; ret\n"
        BEGIN(has_landing_pad) "hint #34; add x0, x0, 7; ret\n"
        BEGIN(has_breakpoint) "brk 0; add x0, x0, 7; ret\n"
#endif
        ".popsection");
/* clang-format on */

static function *const movable[] = {pushes, tests_first, reads_data, jumps, loops_back, has_landing_pad};
static void *original;

static long replacement(long number, long second, long third, function *pass_on)
{
    (void)second, (void)third;
    return 100 + pass_on(number);
}

static int redirect(struct dl_phdr_info *info, size_t size, void *entry)
{
    (void)size;
    return find_segment(info, PT_LOAD, entry) && entry_redirect(info, entry, (void *)replacement, &original);
}

static void *do_nothing(void *unused)
{
    return unused;
}

/* Once there has been another thread, only one instruction may be replaced. */
START_TEST(a_redirected_function_can_still_be_called)
{
    function *volatile entry = movable[_i / 2];
    if (_i % 2)
        pthread_join(start_thread(do_nothing, NULL), NULL);
    for (int again = 0; again < 2; again++) {
        ck_assert(loader_for_each(redirect, (void *)entry));
        for (long number = 0; number < 3; number++) {
            ck_assert_int_eq(entry(number), number + 107);
            ck_assert_int_eq(((function *)original)(number), number + 7);
        }
    }
    ck_assert_uint_eq(trampoline_origin((uintptr_t)original), (uintptr_t)entry);
}
END_TEST

START_TEST(a_breakpoint_is_left_alone)
{
    ck_assert(!loader_for_each(redirect, (void *)has_breakpoint));
    ck_assert_ptr_null(original);
}
END_TEST

/* The places that a jump nearer the entry could lead to are all taken. */
START_TEST(a_jump_later_in_the_prologue_undoes_what_ran)
{
    pthread_join(start_thread(do_nothing, NULL), NULL);
    struct entry_jump jumps[ENTRY_MAX_JUMPS];
    size_t count = entry_plan_jumps((uintptr_t)saves_much, jumps);
    for (size_t way = 0; way + 1 < count; way++) {
        uintptr_t page = jumps[way].lowest & -(uintptr_t)getpagesize();
        if (jumps[way].offset < jumps[count - 1].offset)
            (void)mmap((void *)page, jumps[way].highest - page + 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    }
    ck_assert(loader_for_each(redirect, (void *)saves_much));
    ck_assert_uint_eq(trampolines->jump_offset, jumps[count - 1].offset);
    function *volatile entry = saves_much;
    long sum = 0;
    for (long number = 0; number < 100; number++)
        sum += entry(number);
    ck_assert_int_eq(sum, 4950 + 100 * 107);
}
END_TEST

void add_entry_tests(Suite *suite)
{
    TCase *tests = add_case(suite, "entries");
    tcase_add_loop_test(tests, a_redirected_function_can_still_be_called, 0, 2 * ARRAY_LENGTH(movable));
    tcase_add_test(tests, a_jump_later_in_the_prologue_undoes_what_ran);
    tcase_add_test(tests, a_breakpoint_is_left_alone);
}
