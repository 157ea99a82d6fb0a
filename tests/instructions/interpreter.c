/* The interpreter must do just what the processor does. Both get random instructions, registers and memory. */
#include <string.h>
#include <sys/mman.h>

#include "collectors/instructions/decoder.h"
#include "collectors/instructions/recording.h"
#include "runtime/random.h"
#include "runtime/trap_flag.h"
#include "tests/instructions/cases.h"

#define TRIALS 25000
#define PAGE ((size_t)4096)
#define ARITHMETIC_FLAGS 0x8d5

/* Low, so that a 32-bit displacement reaches the data from the code, and from 0. */
static uint8_t *const code = (uint8_t *)0x20000000, *const data = (uint8_t *)0x20001000;

static gregset_t native, caller;
static bool has_faulted;

/* The first signal swaps the trial's registers in, and the trap after one instruction swaps them out. */
static void swap_registers(int number, siginfo_t *signal, void *context)
{
    (void)signal;
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    size_t size = (REG_EFL + 1) * sizeof *registers;
    has_faulted = number != SIGTRAP;
    memcpy(number == SIGUSR1 ? caller : native, registers, size);
    memcpy(registers, number == SIGUSR1 ? native : caller, size);
}

static void prepare(void)
{
    static char stack[128 * 1024];
    ck_assert_ptr_eq(mmap(code, 2 * PAGE, PROT_READ | PROT_WRITE | PROT_EXEC,
                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0),
                     code);
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    const int numbers[] = {SIGUSR1, SIGTRAP, SIGSEGV, SIGBUS, SIGILL};
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++)
        sigaction(numbers[i], &(struct sigaction){.sa_sigaction = swap_registers, .sa_flags = SA_SIGINFO | SA_ONSTACK},
                  NULL);
}

static uint64_t random_value(uint64_t *state)
{
    uint64_t bits = random_next(state),
             choices[] = {(uintptr_t)data + 1024 + bits % 2048, (uintptr_t)data + bits % PAGE, bits % 5, bits,
                          (UINT64_C(1) << bits % 64) - (bits >> 63)};
    return choices[random_below(state, 5)];
}

static void make_trial(uint64_t *state, gregset_t registers)
{
    static const uint8_t prefixes[] = {0x66, 0xf3, 0x3e};
    for (size_t i = 0; i < 16; i++) {
        code[i] = (uint8_t)random_next(state);
        registers[i] = (greg_t)random_value(state);
    }
    uint8_t *at = code;
    if (random_below(state, 4) == 0)
        *at++ = prefixes[random_below(state, sizeof prefixes)];
    if (random_below(state, 2) == 0)
        *at++ = (uint8_t)(0x40 + random_below(state, 16));
    if (random_below(state, 4) == 0)
        *at++ = 0x0f;
    if (random_below(state, 4) == 0) /* a displacement or an address that is in reach */
        memcpy(at + 2 + random_below(state, 2), &(uint32_t){random_below(state, 2) ? 0x1100 : 0x20001100}, 4);
    for (size_t i = 0; i < PAGE / 8; i++)
        ((uint64_t *)data)[i] = i % 2 ? random_next(state) : (uintptr_t)data;
    registers[REG_RIP] = (greg_t)code;
    registers[REG_EFL] = (greg_t)(random_next(state) & ARITHMETIC_FLAGS) | TRAP_FLAG | 0x202;
}

/* The code has no unwind data, so it would not count as executable. */
static struct page_cache only_our_pages(void)
{
    struct page_cache pages = {0};
    pages.last_bytes[ACCESS_EXECUTE][(uintptr_t)code / PAGE % CACHED_PAGES] = (uintptr_t)code + PAGE - 1;
    return pages;
}

/* An instruction that might write to the test itself is not tried. */
static bool reaches_elsewhere(struct instruction it)
{
    struct operand memory = it.target.type == OPERAND_MEMORY ? it.target : it.source;
    bool is_accessed = memory.type == OPERAND_MEMORY && it.kind != KIND_LOAD_ADDRESS && it.kind != KIND_NOP;
    return is_accessed && memory.value - (uintptr_t)data >= 2 * PAGE;
}

START_TEST(the_interpreter_agrees_with_the_processor)
{
    static uint8_t before[PAGE], interpreted[PAGE];
    size_t kinds[KIND_RETURN + 1] = {0};
    uint64_t state = 2026;
    prepare();
    for (size_t trial = 0; trial < TRIALS;) {
        gregset_t registers = {0};
        make_trial(&state, registers);
        registers[REG_RSP] = (greg_t)(data + 2048);
        struct instruction it = decode_instruction(registers);
        if (it.kind == KIND_UNKNOWN || reaches_elsewhere(it) ||
            (it.kind == KIND_STRING && (uintptr_t)registers[REG_RDI] - (uintptr_t)data >= PAGE))
            continue;
        memcpy(native, registers, sizeof native);
        memcpy(before, data, PAGE);
        struct page_cache pages = only_our_pages();
        if (interpret(registers, &pages) == NOT_INTERPRETED)
            continue;
        memcpy(interpreted, data, PAGE);
        memcpy(data, before, PAGE);
        raise(SIGUSR1);
        registers[REG_EFL] &= ARITHMETIC_FLAGS;
        native[REG_EFL] &= ARITHMETIC_FLAGS;
        bool went_astray = it.kind >= KIND_JUMP && has_faulted; /* to an address that no code can have */
        if (!went_astray && (has_faulted || memcmp(registers, native, (REG_EFL + 1) * sizeof(greg_t)) != 0 ||
                             memcmp(interpreted, data, PAGE) != 0))
            ck_abort_msg("Trial %zu differs: %016lx", trial, __builtin_bswap64(*(uint64_t *)code));
        kinds[it.kind]++;
        trial++;
    }
    for (enum instruction_kind kind = KIND_NOP; kind <= KIND_RETURN; kind++)
        ck_assert_msg(kinds[kind] >= 10, "Kind %d was hardly tried", kind);
}
END_TEST

void add_interpreter_tests(TCase *tests)
{
    tcase_add_test(tests, the_interpreter_agrees_with_the_processor);
}
