/* A branch takes the place of the first instruction. A landing pad stays before it, since indirect calls may need it.
 */
#include <string.h>

#include "collectors/probes/code_space.h"
#include "collectors/probes/plan.h"
#include "collectors/probes/routines.h"

#define SIZE sizeof(uint32_t)
#define NEAR ((uintptr_t)120 << 20)
#define BRANCH_REACH ((uintptr_t)128 << 20)
#define LONGEST_STUB 20

#define NOP 0xd503201fu
#define PACIASP 0xd503233fu
#define PACIBSP 0xd503237fu
#define SIGNING_TO_CHECKING 0x80u /* from either of those to its autiasp or autibsp */
#define BRANCH 0x14000000u
#define MOVE_X30_TO_X17 0xaa1e03f1u
#define CALL_X16 0xd63f0200u
#define LOAD_LITERAL(reg, words_ahead) (0x58000000u | (uint32_t)(words_ahead) << 5 | (reg))

struct stub {
    uint32_t *start, *end;
    bool reaches;
};

prof_status plan_prepare(void)
{
    return PROF_OK;
}

static uintptr_t signed_field(uint32_t code, unsigned lowest, unsigned bits)
{
    return (uintptr_t)((int64_t)((uint64_t)code << (64 - lowest - bits)) >> (64 - bits));
}

static bool is_signing(uint32_t code)
{
    return code == PACIASP || code == PACIBSP;
}

/* bti, with any targets */
static bool is_landing_pad(uint32_t code)
{
    return (code & 0xffffff3f) == 0xd503241f;
}

/* How many bits the distance of b, b.cond, cbz, cbnz, tbz or tbnz has. 0 for any other instruction. */
static unsigned branch_bits(uint32_t code)
{
    if ((code & 0xfc000000) == BRANCH)
        return 26;
    if ((code & 0xff000000) == 0x54000000 || (code & 0x7e000000) == 0x34000000)
        return 19;
    return (code & 0x7e000000) == 0x36000000 ? 14 : 0;
}

static uintptr_t branch_target(const uint32_t *code)
{
    unsigned bits = branch_bits(*code);
    return bits ? (uintptr_t)code + signed_field(*code, bits == 26 ? 0 : 5, bits) * SIZE : 0;
}

/* adr or adrp */
static bool takes_address(uint32_t code)
{
    return (code & 0x1f000000) == 0x10000000;
}

/* A call or a trap, a load of a literal, or the start of an exclusive access, which a stub between would never let end.
 */
static bool is_immovable(uint32_t code)
{
    bool is_call = (code & 0xfc000000) == 0x94000000 || (code & 0xfefff000) == 0xd63f0000;
    return is_call || code >> 24 == 0xd4 || code >> 16 == 0 || (code & 0x3b000000) == 0x18000000 ||
           (code & 0x3fc00000) == 0x08400000;
}

static bool is_jumped_to(const struct function_code *code, uintptr_t from, uintptr_t to)
{
    for (const struct probe_target *part = code->family; part < code->family_end; part++) {
        uintptr_t start = code->module->dlpi_addr + part->address;
        if (part != code->target && !(part->kind == TARGET_COLD && module_holds(code->module, start, part->size, PF_X)))
            continue;
        for (const uint32_t *at = (const uint32_t *)start; at < (const uint32_t *)(start + part->size); at++)
            if (branch_target(at) >= from && branch_target(at) <= to)
                return true;
    }
    return false;
}

static uint32_t encode_branch(struct stub *stub, uintptr_t from, uintptr_t to)
{
    stub->reaches &= to - from + BRANCH_REACH < 2 * BRANCH_REACH;
    return BRANCH | ((uint32_t)((to - from) / SIZE) & 0x03ffffff);
}

static void put(struct stub *stub, uint32_t code)
{
    *stub->end++ = code;
}

static void put_branch(struct stub *stub, uintptr_t to)
{
    put(stub, encode_branch(stub, (uintptr_t)stub->end, to));
}

static void put_address(struct stub *stub, uintptr_t address)
{
    stub->end = mempcpy(stub->end, &address, sizeof address);
}

/* The second word is the way back. Whatever was relative to the old place is spelled out after it. */
static void put_moved(struct stub *stub, const uint32_t *place)
{
    uint32_t code = *place;
    unsigned bits = branch_bits(code);
    if (bits == 26) {
        put_branch(stub, branch_target(place));
        return;
    }
    if (takes_address(code))
        put(stub, LOAD_LITERAL(code & 31, 2));
    else
        put(stub, bits ? (code & ~(((1u << bits) - 1) << 5)) | 2 << 5 : code);
    put_branch(stub, (uintptr_t)(place + 1));
    uintptr_t distance = signed_field(code, 5, 19) * 4 + (code >> 29 & 3);
    if (bits)
        put_branch(stub, branch_target(place));
    else if (takes_address(code))
        put_address(stub, code >> 31 ? ((uintptr_t)place / 4096 + distance) * 4096 : (uintptr_t)place + distance);
}

/* The site's word and the routine's address come before the code, at fixed distances from the call. */
static bool write_stub(struct site *site, uint32_t *room, uint32_t signing)
{
    struct stub stub = {room, room, true};
    put_address(&stub, (uintptr_t)probe_enter);
    put(&stub, site->word);
    uintptr_t start = (uintptr_t)stub.end;
    put(&stub, signing ? signing | SIGNING_TO_CHECKING : NOP);
    put(&stub, MOVE_X30_TO_X17);
    put(&stub, LOAD_LITERAL(16, (uint32_t)(stub.start - stub.end) & 0x7ffff));
    put(&stub, CALL_X16);
    put(&stub, signing ? signing : NOP);
    uintptr_t moved = (uintptr_t)stub.end;
    const uint32_t *place = (const uint32_t *)site->address;
    put_moved(&stub, place);
    site->stub = (struct trampoline){.function = site->address,
                                     .start = start,
                                     .moved = moved,
                                     .end = (uintptr_t)stub.end,
                                     .moved_size = branch_bits(*place) ? 0 : SIZE};
    site->size = SIZE;
    memcpy(site->without_probe, place, SIZE);
    memcpy(site->with_probe, &(uint32_t){encode_branch(&stub, site->address, start)}, SIZE);
    if (stub.reaches)
        code_space_take((uint8_t *)room, (size_t)(stub.end - room) * SIZE);
    return stub.reaches;
}

const char *plan_site(const struct function_code *code, struct site *site)
{
    const uint32_t *entry = (const uint32_t *)site->function, *place = entry;
    if (site->function % SIZE)
        return IS_IMMOVABLE;
    place += is_landing_pad(*entry) || is_signing(*entry);
    if ((uintptr_t)(place + 1) > site->function + code->target->size)
        return "it is shorter than a jump";
    if ((*entry & 0xffe0001f) == 0xd4200000 || (*place & 0xffe0001f) == 0xd4200000)
        return HAS_BREAKPOINT;
    if (is_jumped_to(code, site->function, (uintptr_t)place))
        return HAS_LOOP;
    if (is_immovable(*place))
        return IS_IMMOVABLE;
    site->address = (uintptr_t)place;
    uint32_t *room = (uint32_t *)(void *)code_space_near(site->address, NEAR, LONGEST_STUB * SIZE);
    return room && write_stub(site, room, is_signing(*entry) ? *entry : 0) ? NULL : HAS_NO_PLACE;
}
