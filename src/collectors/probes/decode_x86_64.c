#include "collectors/probes/decode_x86_64.h"

#include <Zydis/Zydis.h>
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#include "base/dynamic_tables.h"
#include "base/error.h"
#include "collectors/probes/plan.h"
#include "imports/namespace.h"

#define LONGEST_TABLE 4096
#define RSP 4
#define RBP 5

static ZydisDecoder decoder;
static __typeof__(ZydisDecoderDecodeInstruction) *zydis_decode;

prof_status plan_prepare(void)
{
    if (zydis_decode)
        return PROF_OK;
    char soname[32];
    snprintf(soname, sizeof soname, "libZydis.so.%u.%u", (unsigned)ZYDIS_VERSION_MAJOR(ZYDIS_VERSION),
             (unsigned)ZYDIS_VERSION_MINOR(ZYDIS_VERSION));
    void *library;
    prof_status status = namespace_open(soname, &library);
    if (status != PROF_OK)
        return fail(status, "Probes need %s, from the package of Zydis. %s", soname, prof_last_error());
    __typeof__(ZydisDecoderInit) *init = dlsym(library, "ZydisDecoderInit");
    if (init && ZYAN_SUCCESS(init(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64)))
        zydis_decode = dlsym(library, "ZydisDecoderDecodeInstruction");
    return zydis_decode ? PROF_OK : fail(PROF_ERR_UNAVAILABLE, "The installed %s has no decoder", soname);
}

static bool is_neutral(const ZydisDecodedInstruction *found)
{
    bool moves_register = found->mnemonic == ZYDIS_MNEMONIC_MOV && found->opcode == 0x89 && found->raw.modrm.mod == 3;
    return found->mnemonic == ZYDIS_MNEMONIC_NOP || found->mnemonic == ZYDIS_MNEMONIC_ENDBR64 ||
           (moves_register && (found->raw.modrm.rm != RSP || found->raw.rex.B) &&
            (found->raw.modrm.reg != RSP || found->raw.rex.R));
}

/* Without its operands decoded, any field that could name the stack pointer or the frame pointer counts against it. */
static bool is_plain(const ZydisDecodedInstruction *found)
{
    ZydisMnemonic name = found->mnemonic;
    if (name != ZYDIS_MNEMONIC_MOV && name != ZYDIS_MNEMONIC_MOVZX && name != ZYDIS_MNEMONIC_MOVSXD &&
        name != ZYDIS_MNEMONIC_XOR && name != ZYDIS_MNEMONIC_TEST && name != ZYDIS_MNEMONIC_CMP)
        return false;
    if (!(found->attributes & ZYDIS_ATTRIB_HAS_MODRM))
        return found->opcode % 8 != RSP;
    return found->raw.modrm.reg != RSP && found->raw.modrm.rm != RSP &&
           (found->raw.modrm.rm != RBP || found->raw.modrm.mod == 0 || found->raw.modrm.mod == 3);
}

static void classify(const ZydisDecodedInstruction *found, const void *code, struct decoded *decoded)
{
    ZydisInstructionCategory category = found->meta.category;
    bool is_relative = found->raw.imm[0].is_relative;
    if (category == ZYDIS_CATEGORY_CALL)
        decoded->kind = DECODED_CALL;
    else if (is_relative && found->mnemonic == ZYDIS_MNEMONIC_JMP)
        decoded->kind = DECODED_JUMP;
    else if (is_relative && (found->opcode >> 4 == 7 || found->opcode >> 4 == 8))
        decoded->kind = DECODED_CONDITIONAL_JUMP;
    else if (is_relative || category == ZYDIS_CATEGORY_INTERRUPT || category == ZYDIS_CATEGORY_SYSCALL ||
             found->mnemonic == ZYDIS_MNEMONIC_UD2 || (decoded->distance_at && found->address_width != 64))
        decoded->kind = DECODED_IMMOVABLE;
    else if (found->mnemonic == ZYDIS_MNEMONIC_JMP && !decoded->distance_at)
        decoded->kind = DECODED_TABLE_JUMP;
    else if (found->mnemonic == ZYDIS_MNEMONIC_LEA)
        decoded->kind = DECODED_ADDRESS;
    else if (found->mnemonic == ZYDIS_MNEMONIC_PUSH && found->opcode >> 3 == 0x50 >> 3 && found->operand_width == 64)
        decoded->kind = DECODED_PUSH;
    else if (found->length >= 3 && (memcmp(code, "\x48\x89\xe5", 3) == 0 || memcmp(code, "\x48\x83\xec", 3) == 0 ||
                                    memcmp(code, "\x48\x81\xec", 3) == 0))
        decoded->kind = DECODED_FRAME;
    else if (is_neutral(found))
        decoded->kind = DECODED_NEUTRAL;
    else if (is_plain(found))
        decoded->kind = DECODED_PLAIN;
    else if (found->mnemonic == ZYDIS_MNEMONIC_RET)
        decoded->kind = DECODED_RETURN;
}

struct decoded decode_at(uintptr_t address, uintptr_t end)
{
    ZydisDecodedInstruction found;
    if (address >= end || !ZYAN_SUCCESS(zydis_decode(&decoder, NULL, (const void *)address, end - address, &found)))
        return (struct decoded){0};
    struct decoded decoded = {.size = found.length, .condition = found.opcode & 15};
    if (found.raw.imm[0].is_relative) {
        decoded.distance_at = found.raw.imm[0].offset;
        decoded.target = address + found.length + (uintptr_t)found.raw.imm[0].value.s;
    } else if (found.raw.disp.size && found.raw.modrm.mod == 0 && found.raw.modrm.rm == 5) {
        decoded.distance_at = found.raw.disp.offset;
        decoded.target = address + found.length + (uintptr_t)found.raw.disp.value;
    }
    classify(&found, (const void *)address, &decoded);
    if (decoded.kind == DECODED_PUSH)
        decoded.pushed = sizeof(uintptr_t);
    else if (decoded.kind == DECODED_FRAME && found.raw.imm[0].size)
        decoded.pushed = found.raw.imm[0].value.s;
    else if (decoded.kind == DECODED_TABLE_JUMP)
        decoded.target = (uintptr_t)found.raw.disp.value;
    return decoded;
}

static uintptr_t lower(uintptr_t lowest, uintptr_t target, uintptr_t entry)
{
    return target >= entry && target < lowest ? target : lowest;
}

/* Its length is unknown, so it is read for as long as it leads to code. That may cross a sanitizer's red zones. */
__attribute__((no_sanitize("address", "thread", "undefined"))) static uintptr_t
lowest_in_table(const struct dl_phdr_info *module, uintptr_t table, bool is_relative, uintptr_t entry)
{
    size_t width = is_relative ? sizeof(int32_t) : sizeof(uintptr_t);
    uintptr_t lowest = UINTPTR_MAX;
    const Elf64_Phdr *segment = find_segment(module, PT_LOAD, (const void *)table);
    if (!segment || segment->p_flags & PF_W || table % width)
        return lowest;
    for (uintptr_t at = table; at < table + LONGEST_TABLE * width && module_holds(module, at, width, 0); at += width) {
        uintptr_t target = is_relative ? table + (uintptr_t)(intptr_t) * (const int32_t *)at : *(const uintptr_t *)at;
        if (!module_holds(module, target, 1, PF_X))
            break;
        lowest = lower(lowest, target, entry);
    }
    return lowest;
}

static void add_exit(struct jumps *jumps, uintptr_t target)
{
    for (size_t index = 0; index < jumps->exit_count && index < MOST_EXITS; index++)
        if (jumps->exits[index] == target)
            return;
    if (jumps->exit_count++ < MOST_EXITS)
        jumps->exits[jumps->exit_count - 1] = target;
}

void find_jumps(const struct dl_phdr_info *module, uintptr_t start, uintptr_t end, struct jumps *jumps)
{
    uintptr_t lowest_in_tables = UINTPTR_MAX;
    bool has_table_jump = false;
    for (uintptr_t at = start; at < end;) {
        struct decoded decoded = decode_at(at, end);
        if (!decoded.size) {
            jumps->lowest = 0;
            return;
        }
        at += decoded.size;
        has_table_jump = has_table_jump || decoded.kind == DECODED_TABLE_JUMP;
        bool is_jump = decoded.kind == DECODED_JUMP || decoded.kind == DECODED_CONDITIONAL_JUMP;
        if (is_jump && (decoded.target < start || decoded.target >= end))
            add_exit(jumps, decoded.target);
        if (is_jump || decoded.kind == DECODED_IMMOVABLE) {
            jumps->lowest = lower(jumps->lowest, decoded.target, jumps->from);
        } else if (decoded.target && (decoded.kind == DECODED_ADDRESS || decoded.kind == DECODED_TABLE_JUMP)) {
            uintptr_t target = lowest_in_table(module, decoded.target, decoded.kind == DECODED_ADDRESS, jumps->from);
            lowest_in_tables = lower(lowest_in_tables, target, jumps->from);
        }
    }
    if (has_table_jump)
        jumps->lowest = lower(jumps->lowest, lowest_in_tables, jumps->from);
}
