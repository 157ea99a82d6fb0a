/*
 * Most instructions are shorter than a jump. The bytes after such a one stay, and double as the upper bytes of the
 * jump's distance, which is known as instruction punning. That leaves few places for the stub. A prefix on the jump
 * gives other places, and so does a later instruction of the prologue.
 */
#include <string.h>

#include "base/array.h"
#include "collectors/probes/code_space.h"
#include "collectors/probes/decode_x86_64.h"
#include "collectors/probes/plan.h"
#include "collectors/probes/routines.h"
#include "collectors/probes/stub_x86_64.h"
#include "unwind/unwind.h"

#define JUMP 0xe9
#define NOP 0x90
#define IGNORED_PREFIX 0x2e
#define BOUNDS_PREFIX 0xf2
#define CLEAR_DIRECTION 0xfc
#define BREAKPOINT 0xcc
#define ENDBR64 "\xf3\x0f\x1e\xfa"

#define WORD sizeof(uintptr_t)
#define LONGEST_PROLOGUE 32
#define NEAR ((uintptr_t)1 << 30)
#define LONG_BRANCH_SIZE 6

/* Ways to find room, in the order tried. Stubs run faster, and take less memory, the fewer pages they share. */
static const struct way {
    size_t least_free_bytes; /* of the jump's distance */
    enum stub_form form;
    bool may_map;
} ways[] = {
    {3, STUB_COUNTS, true},      {2, STUB_COUNTS, false}, {2, STUB_COUNTS, true}, {0, STUB_COUNTS, false},
    {0, STUB_COUNTS, true},      {3, STUB_CALLS, true},   {0, STUB_CALLS, false}, {0, STUB_CALLS, true},
    {0, STUB_KEEPS_FLAGS, true}, /* it goes on past instructions that may set them */
};

/* An instruction that a jump might replace. */
struct candidate {
    uintptr_t address;
    struct decoded decoded;
    uintptr_t limit; /* of the bytes that the jump may share */
    uintptr_t function_end;
    uint32_t pushed_words;
    struct way way;
};

static bool write_distance(uint8_t *bytes, uintptr_t from, uintptr_t to)
{
    int32_t distance = (int32_t)(to - from);
    memcpy(bytes, &distance, sizeof distance);
    return from + (uintptr_t)(intptr_t)distance == to;
}

static bool write_jump(uint8_t *at, uintptr_t to)
{
    *at = JUMP;
    return write_distance(at + 1, (uintptr_t)at + JUMP_SIZE, to);
}

/* A short branch becomes a long one. */
static size_t moved_size(struct decoded decoded)
{
    return decoded.kind == DECODED_JUMP               ? 0
           : decoded.kind == DECODED_CONDITIONAL_JUMP ? LONG_BRANCH_SIZE
                                                      : decoded.size;
}

static bool move_instruction(const struct candidate *candidate, uint8_t *copy)
{
    struct decoded decoded = candidate->decoded;
    uint8_t *end = copy + moved_size(decoded);
    if (decoded.kind == DECODED_JUMP)
        return write_jump(end, decoded.target);
    memcpy(copy, (const void *)candidate->address,
           decoded.size < moved_size(decoded) ? decoded.size : moved_size(decoded));
    if (decoded.kind == DECODED_CONDITIONAL_JUMP) {
        memcpy(copy, (uint8_t[]){0x0f, (uint8_t)(0x80 | decoded.condition)}, 2);
        decoded.distance_at = 2;
    }
    return (!decoded.distance_at || write_distance(copy + decoded.distance_at, (uintptr_t)end, decoded.target)) &&
           write_jump(end, candidate->address + decoded.size);
}

static size_t stub_size(const struct candidate *candidate)
{
    return stub_head_size(candidate->way.form) + moved_size(candidate->decoded) + JUMP_SIZE;
}

static bool use_stub(const struct candidate *candidate, size_t prefixes, uint8_t *stub, struct site *site)
{
    size_t size = prefixes + JUMP_SIZE;
    if (!stub)
        return false;
    uint8_t *entry = stub + stub_entry_offset(candidate->way.form), *moved = stub + stub_head_size(candidate->way.form);
    if (!move_instruction(candidate, moved) ||
        !write_distance(site->with_probe + prefixes + 1, candidate->address + size, (uintptr_t)entry))
        return false;
    memset(site->with_probe, IGNORED_PREFIX, prefixes);
    site->with_probe[prefixes] = JUMP;
    memcpy(site->without_probe, (const void *)candidate->address, size);
    site->address = candidate->address;
    site->size = size;
    site->word |= candidate->pushed_words;
    stub_write_head(candidate->way.form, site->word, stub);
    code_space_take(stub, stub_size(candidate));
    site->stub =
        (struct trampoline){.function = site->address,
                            .start = (uintptr_t)stub,
                            .moved = (uintptr_t)moved,
                            .end = (uintptr_t)stub + stub_size(candidate),
                            .moved_size = candidate->decoded.kind == DECODED_JUMP ? 0 : candidate->decoded.size};
    return true;
}

/* The jump's distance is `bytes`, but for the lowest `free_count` of them. */
static bool try_distance(const struct candidate *candidate, size_t prefixes, const void *bytes, size_t free_count,
                         struct site *site)
{
    if (free_count >= sizeof(int32_t))
        return use_stub(candidate, prefixes, code_space_near(candidate->address, NEAR, stub_size(candidate)), site);
    int32_t distance;
    memcpy(&distance, bytes, sizeof distance);
    uintptr_t free_bits = ((uintptr_t)1 << 8 * free_count) - 1;
    uintptr_t lowest = candidate->address + prefixes + JUMP_SIZE + ((uintptr_t)(intptr_t)distance & ~free_bits);
    lowest -= stub_entry_offset(candidate->way.form);
    uint8_t *stub = code_space_between(lowest, lowest + free_bits, stub_size(candidate), candidate->way.may_map);
    return use_stub(candidate, prefixes, stub, site);
}

/* gcc pads with one-byte nops, so a thread may be between them. The distance is made of bytes that do nothing either.
 */
static bool try_padding(struct candidate candidate, struct site *site)
{
    static const uint8_t nops[JUMP_SIZE] = {NOP, NOP, NOP, NOP, NOP};
    if (candidate.address % WORD + JUMP_SIZE > WORD || candidate.address + JUMP_SIZE > candidate.limit ||
        memcmp((const void *)candidate.address, nops, JUMP_SIZE) != 0)
        return false;
    candidate.decoded = (struct decoded){.kind = DECODED_JUMP, .target = candidate.address + JUMP_SIZE};
    candidate.way.may_map = true;
    return try_distance(&candidate, 0, (uint8_t[]){NOP, NOP, NOP, CLEAR_DIRECTION}, 0, site) ||
           try_distance(&candidate, 0, (uint8_t[]){NOP, NOP, NOP, IGNORED_PREFIX}, 0, site);
}

/* The padding after a function's last instruction never runs, so it may change too. */
static size_t replaceable_size(const struct candidate *candidate)
{
    uintptr_t end = candidate->address + candidate->decoded.size;
    if (end != candidate->function_end ||
        (candidate->decoded.kind != DECODED_RETURN && candidate->decoded.kind != DECODED_JUMP))
        return candidate->decoded.size;
    struct decoded next = decode_at(end, candidate->limit);
    bool is_padding = next.kind == DECODED_NEUTRAL && next.size >= sizeof(int32_t) &&
                      !unwind_function_range(end, &(uintptr_t){0}, &(uintptr_t){0});
    return candidate->decoded.size + (is_padding ? next.size : 0);
}

static bool try_candidate(const struct candidate *candidate, struct site *site)
{
    size_t in_word = WORD - candidate->address % WORD, size = replaceable_size(candidate);
    size_t changed = size < in_word ? size : in_word;
    for (size_t prefixes = 0;
         prefixes + candidate->way.least_free_bytes < changed && prefixes + JUMP_SIZE <= LONGEST_JUMP; prefixes++)
        if (candidate->address + prefixes + JUMP_SIZE <= candidate->limit &&
            try_distance(candidate, prefixes, (const void *)(candidate->address + prefixes + 1), changed - prefixes - 1,
                         site))
            return true;
    return false;
}

static bool builds_frame(struct decoded decoded)
{
    return decoded.kind == DECODED_PUSH || decoded.kind == DECODED_FRAME;
}

/* Where jumps lead into a function. */
struct incoming_jumps {
    uintptr_t first;
    bool are_all_known;
};

/*
 * A cold part that was not found may jump back to any instruction but one that builds the frame. Another function in
 * assembly may jump to one before which nothing is pushed, so those come last.
 */
static bool suits_later_site(const struct candidate *at, struct incoming_jumps jumps)
{
    bool is_movable = at->decoded.kind != DECODED_CALL && at->decoded.kind != DECODED_IMMOVABLE;
    bool is_last_resort = at->way.form == STUB_KEEPS_FLAGS;
    return builds_frame(at->decoded) || (is_movable && jumps.are_all_known && (at->pushed_words || is_last_resort));
}

/* False if the next instruction might not run once in each call, or the function may be using the red zone by then. */
static bool go_to_next(struct candidate *at)
{
    bool is_plain = at->decoded.kind == DECODED_PLAIN && at->way.form == STUB_KEEPS_FLAGS;
    uint64_t words = at->pushed_words + (uint64_t)at->decoded.pushed / WORD;
    if ((!builds_frame(at->decoded) && at->decoded.kind != DECODED_NEUTRAL && !is_plain) ||
        words >> SITE_NUMBER_SHIFT || (uint64_t)at->decoded.pushed % WORD)
        return false;
    at->pushed_words = (uint32_t)words;
    at->address += at->decoded.size;
    at->decoded = decode_at(at->address, at->function_end);
    return at->decoded.size > 0;
}

static bool try_prologue(struct candidate at, struct incoming_jumps jumps, struct site *site)
{
    uintptr_t first = at.address;
    do {
        if ((at.address == first || suits_later_site(&at, jumps)) && try_candidate(&at, site))
            return true;
    } while (go_to_next(&at) && at.address < jumps.first && at.address < first + LONGEST_PROLOGUE);
    return false;
}

/* As a stub of the PLT does. */
static bool jumps_through_pointer(uintptr_t address, uintptr_t end)
{
    if (end - address > strlen(ENDBR64) && memcmp((const void *)address, ENDBR64, strlen(ENDBR64)) == 0)
        address += strlen(ENDBR64);
    address += *(const uint8_t *)address == BOUNDS_PREFIX;
    return end - address >= 2 && memcmp((const void *)address, "\xff\x25", 2) == 0;
}

/*
 * In a stripped module, any code that the function jumps to may be its cold part. But that of a tail call may end by
 * calling the function, so a jump to the very entry is taken for that.
 */
static bool follow_exits(const struct function_code *code, struct jumps *own)
{
    struct jumps theirs = {.from = own->from + 1, .lowest = UINTPTR_MAX};
    uintptr_t start = 0, end = 0;
    if (own->exit_count > MOST_EXITS)
        return false;
    for (const uintptr_t *exit = own->exits; exit < own->exits + own->exit_count; exit++) {
        if (*exit >= start && *exit < end)
            continue;
        if (!unwind_function_range(*exit, &start, &end) || !module_holds(code->module, start, end - start, PF_X))
            return false;
        if (!jumps_through_pointer(*exit, end))
            find_jumps(code->module, start, end, &theirs);
    }
    if (theirs.lowest && theirs.lowest < own->lowest)
        own->lowest = theirs.lowest;
    return theirs.lowest != 0;
}

static struct incoming_jumps find_incoming_jumps(const struct function_code *code, uintptr_t function)
{
    struct jumps jumps = {.from = function, .lowest = UINTPTR_MAX};
    for (const struct probe_target *part = code->family; part < code->family_end; part++) {
        uintptr_t start = code->module->dlpi_addr + part->address;
        if (part == code->target || (part->kind == TARGET_COLD && module_holds(code->module, start, part->size, PF_X)))
            find_jumps(code->module, start, start + part->size, &jumps);
    }
    bool are_all_known = code->targets->has_known_parts || follow_exits(code, &jumps);
    return (struct incoming_jumps){jumps.lowest, are_all_known};
}

static bool has_breakpoint(uintptr_t first, uintptr_t end)
{
    for (uintptr_t at = first, size = 1; size && at < first + LONGEST_JUMP && at < end; at += size) {
        if (*(const uint8_t *)at == BREAKPOINT)
            return true;
        size = decode_at(at, end).size;
    }
    return false;
}

const char *plan_site(const struct function_code *code, struct site *site)
{
    uintptr_t first = site->function, end = first + code->target->size;
    if (code->target->size > strlen(ENDBR64) && memcmp((const void *)first, ENDBR64, strlen(ENDBR64)) == 0)
        first += strlen(ENDBR64);
    struct candidate candidate = {.address = first,
                                  .decoded = decode_at(first, end),
                                  .limit = site->function + code->target->room,
                                  .function_end = end};
    if (has_breakpoint(first, end))
        return HAS_BREAKPOINT;
    struct incoming_jumps jumps = find_incoming_jumps(code, site->function);
    if (jumps.first <= first)
        return jumps.first ? HAS_LOOP : "its code can't be decoded";
    if (candidate.decoded.kind == DECODED_CALL || candidate.decoded.kind == DECODED_IMMOVABLE)
        return IS_IMMOVABLE;
    if (first + JUMP_SIZE > candidate.limit || !module_holds(code->module, first, JUMP_SIZE, PF_X))
        return "it is shorter than a jump";
    for (const struct way *way = ways; way < ways + ARRAY_LENGTH(ways); way++) {
        candidate.way = *way;
        if ((way->form != STUB_COUNTS || !code->is_timed) &&
            (try_padding(candidate, site) || try_prologue(candidate, jumps, site)))
            return NULL;
    }
    return HAS_NO_PLACE;
}
