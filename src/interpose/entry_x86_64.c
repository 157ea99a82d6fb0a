/*
 * A jump takes five bytes, and a thread may be stopped after any instruction that starts among them. So only one
 * instruction is replaced, and the bytes after it stay, doubling as the upper bytes of the jump's distance. This is
 * known as instruction punning. It leaves few places for the target; a prefix on the jump gives others, and so
 * does putting it later in the prologue.
 */
#include <string.h>
#include <sys/single_threaded.h>

#include "interpose/entry_cpu.h"

#define JUMP_SIZE 5
#define LONGEST_PROLOGUE 16
#define JUMP 0xe9
#define SHORT_JUMP 0xeb
#define RETURN 0xc3
#define BREAKPOINT 0xcc
#define PUSH_TO_POP 8
#define TWO_BYTE 0x0f
#define IGNORED_PREFIX 0x2e

/* Half of a jump's reach, which leaves the other half for what the moved instructions refer to. */
#define NEAR ((uintptr_t)1 << 30)

struct instruction {
    size_t size;        /* 0 if it is none that we know */
    size_t distance_at; /* where it holds a distance from its own end, or 0 */
    size_t distance_size;
    bool is_branch, never_continues, is_padding;
};

/* ---- Decoding: only what compilers begin functions with ---- */

static void decode_operand(const uint8_t *code, size_t immediate_size, struct instruction *decoded)
{
    unsigned mode = code[decoded->size] >> 6, base = code[decoded->size] & 7u;
    decoded->size++;
    if (mode == 0 && base == 5) {
        decoded->distance_at = decoded->size;
        decoded->distance_size = 4;
    }
    if (mode != 3 && base == 4)
        base = code[decoded->size++] & 7u;
    decoded->size += (mode == 1 ? 1u : mode == 2 || (mode == 0 && base == 5) ? 4u : 0u) + immediate_size;
}

static struct instruction branch(size_t opcode_size, size_t distance_size, bool never_continues)
{
    return (struct instruction){opcode_size + distance_size, opcode_size, distance_size, true, never_continues, false};
}

static struct instruction decode_operation(const uint8_t *code)
{
    size_t at = 0, word_size = 4;
    for (; at < 8 && (code[at] == 0x66 || code[at] == 0x2e || code[at] == 0x64 || code[at] == 0xf3); at++)
        word_size = code[at] == 0x66 ? 2 : word_size;
    bool is_wide = (code[at] & 0xf8) == 0x48;
    word_size = is_wide ? 4 : word_size;
    at += (code[at] & 0xf0) == 0x40;
    unsigned opcode = code[at] == TWO_BYTE ? 0x100u | code[++at] : code[at];
    struct instruction decoded = {.size = at + 1, .is_padding = opcode == 0x11f || opcode == 0x90};
    if ((opcode < 0x40 && (opcode & 7) < 4) || (opcode >= 0x84 && opcode <= 0x8d) || opcode == 0x63 ||
        opcode == 0x11e || opcode == 0x11f || opcode == 0x1af || opcode == 0x1b6 || opcode == 0x1b7)
        decode_operand(code, 0, &decoded); /* arithmetic, test, mov, lea, endbr64, nop */
    else if (opcode == 0x80 || opcode == 0x83 || opcode == 0xc1 || opcode == 0xc6)
        decode_operand(code, 1, &decoded);
    else if (opcode == 0x81 || opcode == 0xc7)
        decode_operand(code, word_size, &decoded);
    else if (opcode >= 0xb8 && opcode <= 0xbf) /* mov of a constant */
        decoded.size += is_wide ? 8 : word_size;
    else if ((opcode < 0x50 || opcode > 0x57) && opcode != 0x90) /* not push, nor nop */
        decoded.size = 0;
    return decoded;
}

static struct instruction decode(const uint8_t *code)
{
    if (code[0] == RETURN)
        return (struct instruction){.size = 1, .never_continues = true};
    if (code[0] == JUMP || code[0] == SHORT_JUMP)
        return branch(1, code[0] == JUMP ? 4 : 1, true);
    if ((code[0] & 0xf0) == 0x70)
        return branch(1, 1, false);
    if (code[0] == TWO_BYTE && (code[1] & 0xf0) == 0x80)
        return branch(2, 4, false);
    return decode_operation(code);
}

/* ---- Planning ---- */

/* The size of the first `count` instructions, with any padding after a last one. 0 if they can't be moved. */
static size_t movable_size(const uint8_t *code, unsigned count)
{
    size_t size = 0;
    struct instruction last = {0};
    while (count-- > 0) {
        if (size >= JUMP_SIZE || last.is_branch || last.never_continues)
            return 0;
        last = decode(code + size);
        if (!last.size)
            return 0;
        size += last.size;
    }
    while (last.never_continues && size < JUMP_SIZE && decode(code + size).is_padding)
        size += decode(code + size).size;
    return size;
}

static bool is_push(const uint8_t *code)
{
    return (code[code[0] == 0x41] & 0xf8) == 0x50;
}

/* A push, or a move between registers that spares the three arguments. One that the caller needs was pushed first. */
static bool can_be_undone(const uint8_t *code)
{
    enum {
        RDX = 2,
        RSP = 4,
        RSI = 6,
        RDI = 7
    };
    const uint8_t *opcode = code + ((code[0] & 0xf0) == 0x40);
    unsigned written = (opcode[1] & 7u) | (opcode > code ? code[0] & 1u : 0) << 3;
    bool is_move = opcode[0] == 0x89 && opcode[1] >= 0xc0;
    return is_push(code) || (is_move && written != RDI && written != RSI && written != RDX && written != RSP);
}

/* Nothing jumps to these, as something may to the first instruction after the prologue. */
static bool builds_frame(const uint8_t *code)
{
    return is_push(code) || memcmp(code, "\x48\x89\xe5", 3) == 0 || /* mov %rsp, %rbp */
           memcmp(code, "\x48\x83\xec", 3) == 0;                    /* sub $n, %rsp */
}

/* The distance's lowest bytes are free, as far as they lie in what is replaced. */
static struct entry_jump plan(uintptr_t function, size_t offset, size_t replaced_size, size_t prefixes)
{
    size_t size = prefixes + JUMP_SIZE;
    uintptr_t end = function + offset + size;
    struct entry_jump jump = {function,  offset, size, size, offset + replaced_size, end > NEAR ? end - NEAR : 0,
                              end + NEAR};
    if (replaced_size < size) {
        int32_t distance;
        memcpy(&distance, (const void *)(end - sizeof distance), sizeof distance);
        uintptr_t free_bits = ((uintptr_t)1 << 8 * (replaced_size - prefixes - 1)) - 1;
        jump.changed_size = replaced_size;
        jump.lowest = end + ((uintptr_t)(intptr_t)distance & ~free_bits);
        jump.highest = jump.lowest + free_bits;
    }
    return jump;
}

static size_t plan_in_place_of_one(uintptr_t function, size_t offset, struct entry_jump *jumps)
{
    size_t size = movable_size((const uint8_t *)function + offset, 1), ways = size < JUMP_SIZE ? size : 1;
    for (size_t prefixes = 0; prefixes < ways; prefixes++)
        jumps[prefixes] = plan(function, offset, size, prefixes);
    return ways;
}

/* Only while no other thread exists may more than one instruction be replaced. */
size_t entry_plan_jumps(uintptr_t function, struct entry_jump jumps[ENTRY_MAX_JUMPS])
{
    const uint8_t *code = (const uint8_t *)function;
    /* endbr64 is better left: debuggers put their breakpoints after it, which would be in the middle of the jump. */
    size_t start = memcmp(code, "\xf3\x0f\x1e\xfa", 4) == 0 ? 4 : 0;
    size_t count = plan_in_place_of_one(function, start, jumps);
    for (size_t offset = start; can_be_undone(code + offset);) {
        offset += decode(code + offset).size;
        if (offset >= LONGEST_PROLOGUE)
            break;
        if (builds_frame(code + offset))
            count += plan_in_place_of_one(function, offset, jumps + count);
    }
    if (start && code[start] != BREAKPOINT)
        count += plan_in_place_of_one(function, 0, jumps + count);
    for (unsigned instructions = 2; __libc_single_threaded && movable_size(code, instructions); instructions++)
        jumps[count++] = plan(function, 0, movable_size(code, instructions), 0);
    return count;
}

/* ---- Writing ---- */

static bool write_distance(uint8_t *bytes, uintptr_t from, uintptr_t to)
{
    int32_t distance = (int32_t)(to - from);
    memcpy(bytes, &distance, sizeof distance);
    return from + (uintptr_t)(intptr_t)distance == to;
}

void entry_write_jump(const struct entry_jump *jump, uintptr_t target, uint8_t *bytes)
{
    uint8_t whole[2 * JUMP_SIZE];
    memset(whole, IGNORED_PREFIX, sizeof whole);
    whole[jump->size - JUMP_SIZE] = JUMP;
    write_distance(whole + jump->size - 4, jump->function + jump->offset + jump->size, target);
    memcpy(bytes, whole, jump->changed_size);
}

/* Undoes the pushes among `size` bytes of code, the last one first. Returns the end of what it wrote. */
static uint8_t *write_pops(const uint8_t *code, size_t size, uint8_t *out)
{
    if (size == 0)
        return out;
    size_t first_size = decode(code).size;
    out = write_pops(code + first_size, size - first_size, out);
    if (is_push(code)) {
        out = mempcpy(out, code, first_size);
        out[-1] += PUSH_TO_POP;
    }
    return out;
}

void entry_write_stub(const struct entry_jump *jump, uint8_t *stub, const void *replacement, const void *original)
{
    stub = write_pops((const uint8_t *)jump->function, jump->offset, stub);
    static const uint8_t load_rcx[] = {0x48, 0xb9}, jump_through_next_word[] = {0xff, 0x25, 0, 0, 0, 0};
    stub = mempcpy(mempcpy(stub, load_rcx, sizeof load_rcx), &original, sizeof original);
    memcpy(mempcpy(stub, jump_through_next_word, sizeof jump_through_next_word), &replacement, sizeof replacement);
}

/* Returns the end of the copy, or NULL. A short branch becomes a long one. */
static uint8_t *move_instruction(const uint8_t *code, struct instruction decoded, uint8_t *copy)
{
    uint8_t *end = mempcpy(copy, code, decoded.size), *distance_at = copy + decoded.distance_at;
    if (!decoded.distance_size)
        return end;
    int32_t distance;
    if (decoded.distance_size == sizeof distance) {
        memcpy(&distance, code + decoded.distance_at, sizeof distance);
    } else {
        distance = code[1] - (code[1] & 0x80) * 2;
        distance_at = code[0] == SHORT_JUMP ? mempcpy(copy, (uint8_t[]){JUMP}, 1)
                                            : mempcpy(copy, (uint8_t[]){TWO_BYTE, (uint8_t)(code[0] + 0x10)}, 2);
        end = distance_at + sizeof distance;
    }
    uintptr_t target = (uintptr_t)code + decoded.size + (uintptr_t)(intptr_t)distance;
    return write_distance(distance_at, (uintptr_t)end, target) ? end : NULL;
}

bool entry_write_moved(const struct entry_jump *jump, uint8_t *moved)
{
    const uint8_t *code = (const uint8_t *)jump->function, *rest = code + jump->moved_size;
    for (; moved && code < rest; code += decode(code).size)
        moved = move_instruction(code, decode(code), moved);
    if (moved)
        *moved = JUMP;
    return moved && write_distance(moved + 1, (uintptr_t)moved + JUMP_SIZE, (uintptr_t)rest);
}
