#include "unwind/epilogue.h"

#include "runtime/random.h"
#include "runtime/segmented_array.h"
#include "unwind/decode.h"
#include "unwind/expression.h"

#define PATHS_MAX 8
#define PATH_LENGTH_MAX 2048
#define STORES_MAX 14
#define CACHED_EPILOGUES 2048

/* One way through the code. Any will do, since the stack is the same on all of them. */
struct path {
    struct formula registers[CPU_REGISTERS + 1];
    struct {
        struct formula address, value;
    } stores[STORES_MAX];
    size_t store_count;
    uint16_t last_unknown;
    int64_t highest_call; /* where sp was at the calls so far, from where it started */
    uint64_t seed;
    bool is_random;
    bool has_called_with_first_fp;
};

static bool is_same(const struct formula *left, const struct formula *right)
{
    return __builtin_memcmp(left, right, sizeof *left) == 0;
}

static bool is_known(struct formula formula)
{
    return formula.base < NO_REGISTER;
}

static bool is_near_sp(struct formula formula)
{
    return formula.base == CPU_SP && formula.loads == 0;
}

/* Each is distinct, so that what is stored on a stack that was realigned can be loaded again. */
static struct formula new_unknown(struct path *path)
{
    return (struct formula){.base = ++path->last_unknown};
}

static struct formula plus(struct formula formula, int32_t offset)
{
    formula.offsets[formula.loads] = (int32_t)((uint32_t)formula.offsets[formula.loads] + (uint32_t)offset);
    return formula;
}

static size_t find_store(const struct path *path, const struct formula *address)
{
    size_t index = 0;
    while (index < path->store_count && !is_same(&path->stores[index].address, address))
        index++;
    return index;
}

static struct formula load(struct path *path, struct formula address)
{
    size_t index = find_store(path, &address);
    if (index < path->store_count)
        return path->stores[index].value;
    if (!is_known(address) || address.loads == FORMULA_LOADS_MAX)
        return new_unknown(path);
    address.loads++;
    return address;
}

/* Half of the room is kept for what is most likely to lead to the caller's pc, sp or fp. */
static void store(struct path *path, struct formula address, struct formula value)
{
    size_t index = find_store(path, &address);
    bool matters = value.base == CPU_SP || value.base == CPU_FP || value.base == CPU_RETURN;
    size_t room = matters                                                          ? STORES_MAX
                  : is_known(value) && (is_near_sp(address) || !is_known(address)) ? STORES_MAX / 2
                                                                                   : 0;
    if (index == path->store_count && index >= room)
        return;
    path->store_count += index == path->store_count;
    path->stores[index].address = address;
    path->stores[index].value = value;
}

static void apply_move(struct path *path, struct move move)
{
    struct formula *reg = &path->registers[move.reg];
    struct formula source =
        move.base == NO_REGISTER ? new_unknown(path) : plus(path->registers[move.base], move.offset);
    if (move.kind == MOVE_STORE)
        store(path, source, *reg);
    else if (move.reg != NO_REGISTER)
        *reg = move.kind == MOVE_LOAD ? load(path, source) : source;
}

static bool has_first_fp(const struct path *path)
{
    return is_same(&path->registers[CPU_FP], &(struct formula){.base = CPU_FP});
}

static void pass_call(struct path *path)
{
    path->has_called_with_first_fp |= has_first_fp(path);
    struct formula sp = path->registers[CPU_SP];
    if (is_near_sp(sp) && sp.offsets[0] > path->highest_call)
        path->highest_call = sp.offsets[0];
    struct formula unknown = new_unknown(path);
    for (unsigned number = 0; number < CPU_REGISTERS; number++)
        if (!(CPU_CALLEE_SAVED & REGISTER_BIT(number)))
            path->registers[number] = unknown;
}

/* Returns EPILOGUE_FOUND if the formulas are of use. */
static enum epilogue_kind describe_return(struct path *path, struct epilogue *epilogue)
{
    struct formula sp = path->registers[CPU_SP];
    epilogue->fp = path->registers[CPU_FP];
    epilogue->pc = CPU_HAS_LINK_REGISTER ? path->registers[CPU_RETURN] : load(path, sp);
    if (!CPU_HAS_LINK_REGISTER && epilogue->pc.loads > 0) {
        /* Code that drops its arguments moves the return address first. */
        sp = epilogue->pc;
        sp.offsets[sp.loads--] = 0;
    }
    epilogue->sp = plus(sp, CPU_HAS_LINK_REGISTER ? 0 : sizeof(uintptr_t));
    bool is_usable = is_known(epilogue->pc) && is_known(sp) && epilogue->pc.offsets[epilogue->pc.loads] == 0;
    if (is_near_sp(sp) && sp.offsets[0] <= path->highest_call)
        return EPILOGUE_AFTER_CALL;
    return is_usable ? EPILOGUE_FOUND : EPILOGUE_UNKNOWN;
}

/* Forward branches skip loops, and lead soonest to the end. Where that goes round in a circle, chance gets out. */
static bool takes_jump(struct path *path, const struct instruction *jump, uintptr_t next)
{
    if (jump->flow == FLOW_BRANCH)
        return path->is_random ? random_next(&path->seed) & 1 : jump->target > next;
    path->is_random |= jump->target < next;
    return true;
}

static enum epilogue_kind follow(struct path *path, const struct module_view *module, uintptr_t pc,
                                 struct epilogue *epilogue)
{
    struct cursor code = cursor_at(module, pc);
    struct instruction next;
    for (size_t length = 0; length < PATH_LENGTH_MAX; length++) {
        if (!cpu_decode(&code, &next))
            return EPILOGUE_UNKNOWN;
        if (next.flow == FLOW_TRAP)
            break;
        for (size_t i = 0; i < next.move_count; i++)
            apply_move(path, next.moves[i]);
        if (next.flow == FLOW_RETURN || next.is_tail_call) {
            epilogue->lacks_frame_pointer = has_first_fp(path) && !path->has_called_with_first_fp;
            return describe_return(path, epilogue);
        }
        if (next.flow == FLOW_JUMP && next.target == 0)
            return describe_return(path, epilogue) == EPILOGUE_FOUND ? EPILOGUE_BY_POINTER : EPILOGUE_UNKNOWN;
        if (next.flow == FLOW_CALL)
            pass_call(path);
        else if (next.flow != FLOW_NEXT && takes_jump(path, &next, code.at))
            code = cursor_at(module, next.target);
    }
    return EPILOGUE_NONE;
}

__attribute__((noinline)) void epilogue_trace(const struct module_view *module, const struct frame_state *frame,
                                              struct epilogue *epilogue)
{
    *epilogue = (struct epilogue){.kind = EPILOGUE_NONE};
    for (uint64_t attempt = 0; attempt < PATHS_MAX && epilogue->kind != EPILOGUE_FOUND; attempt++) {
        struct path path = {
            .last_unknown = NO_REGISTER, .highest_call = INT64_MIN, .seed = attempt + 1, .is_random = attempt > 0};
        for (uint16_t number = 0; number <= CPU_REGISTERS; number++)
            path.registers[number].base = number;
        if (!frame->is_interrupted)
            pass_call(&path);
        struct epilogue found = {0};
        found.kind = follow(&path, module, frame->pc, &found);
        if (found.kind > epilogue->kind)
            *epilogue = found;
    }
}

#define EPILOGUE_WORDS (sizeof(struct epilogue) / sizeof(uint64_t))

/* As in the rule cache, the last word checks the others, and so there is no lock. */
static struct segmented_array cache = SEGMENTED_ARRAY_OF(_Atomic uint64_t[EPILOGUE_WORDS + 1]);

static uint64_t hash_words(uint64_t hash, const void *bytes, size_t size)
{
    for (size_t at = 0; at < size; at += sizeof hash)
        hash = mix_bits(hash ^ *(const any_word *)((const char *)bytes + at));
    return hash;
}

/* The code around the pc is part of the key, since a JIT reuses its memory and libraries come and go. */
void epilogue_find(const struct module_view *module, const struct frame_state *frame, struct epilogue *epilogue)
{
    struct code_window code;
    if (!read_code_window(module, frame->pc, &code)) {
        *epilogue = (struct epilogue){.kind = EPILOGUE_UNKNOWN};
        return;
    }
    uint64_t key = hash_words((uintptr_t)module->layout + frame->is_interrupted, &code, sizeof code);
    _Atomic uint64_t *entry = segmented_array_at(&cache, key % CACHED_EPILOGUES);
    if (!entry) {
        epilogue_trace(module, frame, epilogue);
        return;
    }
    any_word *words = (any_word *)epilogue;
    for (size_t i = 0; i < EPILOGUE_WORDS; i++)
        words[i] = atomic_load_explicit(&entry[i], memory_order_relaxed);
    if (entry[EPILOGUE_WORDS] == hash_words(key, epilogue, sizeof *epilogue))
        return;
    epilogue_trace(module, frame, epilogue);
    for (size_t i = 0; i < EPILOGUE_WORDS; i++)
        atomic_store_explicit(&entry[i], words[i], memory_order_relaxed);
    entry[EPILOGUE_WORDS] = hash_words(key, epilogue, sizeof *epilogue);
}

static bool evaluate(struct formula formula, struct stack *stack, const struct frame_state *frame, uintptr_t *value)
{
    if (!frame_get(frame, formula.base, value))
        return false;
    for (size_t i = 0; i < formula.loads; i++) {
        /* What lies below sp is yet to be written, by a store that was not followed. */
        uintptr_t address = *value + (uintptr_t)formula.offsets[i];
        if (address < frame->registers[CPU_SP] || !stack_read(stack, address, value))
            return false;
    }
    *value += (uintptr_t)formula.offsets[formula.loads];
    return true;
}

bool epilogue_apply(const struct epilogue *epilogue, struct stack *stack, const struct frame_state *frame,
                    struct frame_state *caller)
{
    *caller = (struct frame_state){.known = REGISTER_BIT(CPU_SP)};
    if (epilogue->kind == EPILOGUE_NONE || epilogue->kind == EPILOGUE_UNKNOWN ||
        !evaluate(epilogue->pc, stack, frame, &caller->pc) ||
        !evaluate(epilogue->sp, stack, frame, &caller->registers[CPU_SP]))
        return false;
    if (evaluate(epilogue->fp, stack, frame, &caller->registers[CPU_FP]))
        caller->known |= REGISTER_BIT(CPU_FP);
    caller->pc = cpu_strip_signature(caller->pc);
    return true;
}
