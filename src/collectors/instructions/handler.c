/* The handler of SIGTRAP. It counts each instruction just before that runs, on the processor or in the interpreter. */
#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "collectors/instructions/recording.h"
#include "process/signal_set.h"
#include "process/signal_stack.h"
#include "runtime/trap_flag.h"
#include "unwind/modules.h"
#include "unwind/stack.h"
#include "unwind/unwind.h"

#define MOST_INTERPRETED_AT_ONCE 8192 /* the program's signals wait meanwhile */
#define FRAMES_PER_INSTRUCTION 64     /* hashing so many costs as much as all the rest */

struct rcu_ptr stepping_rcu;
HOT_TLS bool seems_to_block_trap;

/* ---- Counting ---- */

UNSANITIZED static bool skip_bytes(const uint8_t **code, const char *bytes, size_t operand_size)
{
    size_t length = 0;
    for (; bytes[length]; length++)
        if ((*code)[length] != (uint8_t)bytes[length])
            return false;
    *code += length + operand_size;
    return true;
}

/* An unbound PLT entry pushes its number. Then the first entry pushes the module's, and jumps to the loader. */
UNSANITIZED static bool begins_lazy_binding(const uint8_t *code)
{
    static const char endbr64[] = "\xf3\x0f\x1e\xfa", bnd[] = "\xf2";
    skip_bytes(&code, endbr64, 0);
    if (skip_bytes(&code, "\x68", 4)) {
        skip_bytes(&code, bnd, 0);
        if (!skip_bytes(&code, "\xe9", 4))
            return false;
        code += (int32_t) * (const any_word *)(code - 4);
    } else if (!skip_bytes(&code, "\x41\x53", 0)) { /* mold passes the number in r11 */
        return false;
    }
    if (!skip_bytes(&code, "\xff\x35", 4))
        return false;
    skip_bytes(&code, bnd, 0);
    return skip_bytes(&code, "\xff\x25", 4);
}

/* The loader's last instruction, a jump to the function, is the first to find the stack as it was. */
static bool is_binding(struct instruction_recording *recording, uintptr_t sp)
{
    if (!recording->binding_sp)
        return false;
    if (sp < recording->binding_sp)
        recording->is_inside_binding = true;
    else if (recording->is_inside_binding)
        recording->binding_sp = recording->is_inside_binding = false;
    return true;
}

/* The vDSO is the kernel's code, and repeats its work whenever a tick falls in it. */
static bool is_programs_code(const struct instruction_recording *recording, code_id code)
{
    const struct code_module *module = module_by_number(code_module(code));
    return !module || (code_module(code) != recording->own_module && !module->vdso_image);
}

static void find_stack(struct instruction_recording *recording, const ucontext_t *context)
{
    uintptr_t pc = (uintptr_t)context->uc_mcontext.gregs[REG_RIP];
    int saved_errno = errno;
    code_id code = code_at(pc);
    bool is_counted = is_programs_code(recording, code);
    recording->depth = is_counted ? unwind_signal(context, recording->frames, STACK_MAX_FRAMES) : 0;
    if (recording->frames[0] != code) /* the walk has left out a frame of ours */
        recording->depth = 0;
    recording->leaf_shift = code - pc;
    if (code_module(code) != MODULE_NONE && begins_lazy_binding((const uint8_t *)pc))
        recording->binding_sp = (uintptr_t)context->uc_mcontext.gregs[REG_RSP];
    errno = saved_errno;
}

static void count(struct instruction_recording *recording, uintptr_t pc)
{
    if (recording->depth == 0 || this_thread.profiler_depth)
        return;
    recording->frames[0] = pc + recording->leaf_shift;
    struct stack_key key = {.thread = thread_identity(), .labels = this_thread.labels};
    int saved_errno = errno;
    stack_table_find(recording->log.table, key, recording->frames, recording->depth)->values[0]++;
    errno = saved_errno;
    recording->work += recording->depth / FRAMES_PER_INSTRUCTION;
}

static void count_next(struct instruction_recording *recording, const ucontext_t *context, bool is_in_same_function)
{
    uintptr_t pc = (uintptr_t)context->uc_mcontext.gregs[REG_RIP], sp = (uintptr_t)context->uc_mcontext.gregs[REG_RSP];
    recording->work++;
    if (!is_in_same_function && !recording->binding_sp)
        find_stack(recording, context);
    if (is_binding(recording, sp))
        recording->depth = 0;
    if (pc != recording->counted_pc)
        count(recording, pc);
    recording->counted_pc = 0;
}

/* ---- Stepping ---- */

static bool is_on_stack(const stack_t *stack, uintptr_t address)
{
    return address - (uintptr_t)stack->ss_sp < stack->ss_size;
}

static bool is_at_system_call(struct page_cache *pages, uintptr_t pc)
{
    uint8_t code[SYSCALL_BYTES];
    struct probed_memory probed = {0};
    struct memory *memory = page_allows(pages, ACCESS_EXECUTE, pc) ? NULL : probed_memory(&probed);
    return memory_read(memory, pc, &code[0], 1) && code[0] == 0x0f && memory_read(memory, pc + 1, &code[1], 1) &&
           code[1] == 0x05;
}

/* The instruction that the processor is to run has been counted. */
static void prepare_step(struct instruction_recording *recording, ucontext_t *context)
{
    uintptr_t pc = (uintptr_t)context->uc_mcontext.gregs[REG_RIP];
    if (!is_at_system_call(&recording->pages, pc))
        return;
    recording->pages = (struct page_cache){0};
    enum call_plan plan = plan_system_call(recording, context);
    if (plan != CALL_UNSTEPPED)
        count(recording, pc + SYSCALL_BYTES);
    if (plan == CALL_IN_PLACE)
        recording->counted_pc = pc + SYSCALL_BYTES; /* for a kernel that traps sooner */
}

static void step(struct instruction_recording *recording, ucontext_t *context)
{
    greg_t *registers = context->uc_mcontext.gregs;
    bool can_interpret = is_on_stack(&context->uc_stack, (uintptr_t)context) &&
                         !is_on_stack(&context->uc_stack, (uintptr_t)registers[REG_RSP]);
    count_next(recording, context, false);
    for (size_t index = 0; can_interpret && index < MOST_INTERPRETED_AT_ONCE; index++) {
        enum interpretation outcome = interpret(registers, &recording->pages);
        if (outcome == NOT_INTERPRETED)
            break;
        count_next(recording, context, outcome == INTERPRETED);
    }
    prepare_step(recording, context);
    if (recording->work > MOST_INSTRUCTIONS || ++recording->traps > MOST_TRAPS)
        recording->interruption = INTERRUPTED_BY_LIMIT;
}

static void stop_stepping(ucontext_t *context)
{
    context->uc_mcontext.gregs[REG_EFL] &= ~TRAP_FLAG;
    this_thread.is_stepped = false;
    if (seems_to_block_trap)
        BITS_OF(&context->uc_sigmask) |= signal_bit(SIGTRAP);
    seems_to_block_trap = false;
}

/* A breakpoint or a signal of the program's own does what it would have done without our handler. */
static void die_of_trap(void)
{
    static const uint64_t default_action[4];
    syscall(SYS_rt_sigaction, SIGTRAP, default_action, NULL, sizeof(uint64_t));
    syscall(SYS_tgkill, getpid(), gettid(), SIGTRAP);
}

static void take_step(void *argument)
{
    ucontext_t *context = argument;
    struct rcu_read read = rcu_read_lock(&stepping_rcu);
    struct instruction_recording *recording = read.target;
    bool is_recorded = recording && recording->log.only_thread == thread_self();
    if (is_recorded && !recording->interruption)
        step(recording, context);
    if (!is_recorded || recording->interruption)
        stop_stepping(context);
    rcu_read_unlock(read);
}

void handle_trap(int number, siginfo_t *signal, void *argument)
{
    (void)number;
    ucontext_t *context = argument;
    if (signal->si_code != TRAP_TRACE && !finish_unstepped_call(context))
        die_of_trap();
    else if (context->uc_mcontext.gregs[REG_EFL] & TRAP_FLAG && !signal_stack_run(context, take_step, context))
        stop_stepping(context);
}
