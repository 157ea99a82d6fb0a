/*
 * runtime.exit is four instructions of assembly, the same in every release. It is found by them, since executables are
 * often stripped, and they are just long enough to be replaced by a jump.
 */
#include "process/go_exit.h"

#include <link.h>
#include <signal.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/log.h"
#include "runtime/pages.h"

/* A goroutine's stack may have only a few hundred bytes left. */
#define STACK_SIZE ((size_t)64 << 10)

static void (*callback)(void);

/* The first thread to exit takes this and leaves NULL. Any other spins until the process ends. */
__attribute__((used)) void *go_exit_stack_top;

void go_exit_entry(void);
void go_exit_finish(int status);

#if defined(__x86_64__)
/* mov 8(%rsp), %edi; mov $231, %eax; syscall; ret */
static const uint8_t runtime_exit[] = {0x8b, 0x7c, 0x24, 0x08, 0xb8, 0xe7, 0, 0, 0, 0x0f, 0x05, 0xc3};

/* movabs $go_exit_entry, %rax; jmp *%rax */
static const uint8_t jump[sizeof runtime_exit] = {0x48, 0xb8, [10] = 0xff, 0xe0};
#define JUMP_TARGET_OFFSET 2

__asm__(".pushsection .text\n"
        ".globl go_exit_entry; .hidden go_exit_entry; .type go_exit_entry, @function\n"
        "go_exit_entry:\n"
        "   endbr64\n"
        "   mov 8(%rsp), %edi\n"
        "1: xor %eax, %eax\n"
        "   xchg %rax, go_exit_stack_top(%rip)\n"
        "   test %rax, %rax\n"
        "   jz 1b\n"
        "   mov %rax, %rsp\n"
        "   call go_exit_finish\n"
        ".size go_exit_entry, . - go_exit_entry\n"
        ".popsection");
#else
/* ldrsw x0, [sp, 8]; mov x8, 94; svc 0; ret */
static const uint32_t runtime_exit[] = {0xb9800be0, 0xd2800bc8, 0xd4000001, 0xd65f03c0};

/* ldr x16, . + 8; br x16; .quad go_exit_entry */
static const uint32_t jump[sizeof runtime_exit / sizeof(uint32_t)] = {0x58000050, 0xd61f0200};
#define JUMP_TARGET_OFFSET 8

__asm__(".pushsection .text\n"
        ".globl go_exit_entry; .hidden go_exit_entry; .type go_exit_entry, %function; .balign 4\n"
        "go_exit_entry:\n"
        "   hint 34\n" /* bti c */
        "   ldr w0, [sp, 8]\n"
        "   adrp x1, go_exit_stack_top\n"
        "   add x1, x1, :lo12:go_exit_stack_top\n"
        "1: ldaxr x2, [x1]\n"
        "   stxr w3, xzr, [x1]\n"
        "   cbnz w3, 1b\n"
        "   cbz x2, 1b\n"
        "   mov sp, x2\n"
        "   bl go_exit_finish\n"
        ".size go_exit_entry, . - go_exit_entry\n"
        ".popsection");
#endif

__attribute__((used)) void go_exit_finish(int status)
{
    sigset_t all;
    sigfillset(&all);
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &all, NULL, _NSIG / 8);
    callback();
    syscall(SYS_exit_group, status);
}

/* The executable comes first. */
static int find_in_executable(struct dl_phdr_info *module, size_t size, void *found)
{
    (void)size;
    char **code = found;
    for (const ElfW(Phdr) *part = module->dlpi_phdr; !*code && part < module->dlpi_phdr + module->dlpi_phnum; part++)
        if (part->p_type == PT_LOAD && part->p_flags == (PF_R | PF_X))
            *code =
                memmem((void *)(module->dlpi_addr + part->p_vaddr), part->p_filesz, runtime_exit, sizeof runtime_exit);
    return 1;
}

static bool write_jump(char *code)
{
    char *page = code - (uintptr_t)code % (uintptr_t)getpagesize();
    size_t length = (size_t)(code - page) + sizeof jump;
    if (mprotect(page, length, PROT_READ | PROT_WRITE | PROT_EXEC) != 0)
        return false;
    uintptr_t target = (uintptr_t)go_exit_entry;
    memcpy(code, jump, sizeof jump);
    memcpy(code + JUMP_TARGET_OFFSET, &target, sizeof target);
    __builtin___clear_cache(code, code + sizeof jump);
    mprotect(page, length, PROT_READ | PROT_EXEC);
    return true;
}

void go_exit_watch(void (*before_exit)(void))
{
    if (callback)
        return;
    char *code = NULL;
    dl_iterate_phdr(find_in_executable, (void *)&code);
    char *stack = code ? pages_map(STACK_SIZE) : NULL;
    if (!stack)
        return;
    go_exit_stack_top = stack + STACK_SIZE;
    callback = before_exit;
    if (!write_jump(code))
        log_message(PROF_LOG_WARNING, "No profile will be written when this Go program exits, because its code can't "
                                      "be changed; set interval, to have profiles written as it runs");
}
