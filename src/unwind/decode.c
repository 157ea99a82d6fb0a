#include "unwind/decode.h"

#include "runtime/return_stubs.h"
#include "unwind/cfi.h"

/* The loader's entry code runs the libraries' constructors, and is no longer than this. */
#define LOADER_ENTRY_SIZE 256

/* Another process's may be followed by functions that lack unwind data too, as with musl. */
#define FOREIGN_ENTRY_SIZE 64

#define SECTION_BOUND __attribute__((weak, visibility("hidden")))
extern const char __start_prof_transparent[] SECTION_BOUND, __stop_prof_transparent[] SECTION_BOUND;
extern const char __start_prof_overhead[] SECTION_BOUND, __stop_prof_overhead[] SECTION_BOUND;

struct stack_bottoms stack_bottoms;

static bool to_index(struct register_rule location, int16_t *index)
{
    *index = (int16_t)(location.kind == REGISTER_AT_CFA ? location.offset / 8 : 0);
    return location.kind == REGISTER_UNCHANGED || (*index != 0 && *index * 8 == location.offset);
}

static struct rule condense(const struct fde *fde, const struct cfi_row *row)
{
    if (row->registers[fde->return_column].kind == REGISTER_UNDEFINED)
        return (struct rule){.kind = RULE_END};

    struct register_rule cfa = row->cfa;
    int16_t fp_index = 0;
    int16_t return_index = 0;
    bool is_simple = cfa.kind == REGISTER_IS_REGISTER && (cfa.base == CPU_SP || cfa.base == CPU_FP) &&
                     cfa.offset >= 0 && cfa.offset < 1 << (RULE_OFFSET_BITS - 1) && !fde->is_signal_frame &&
                     fde->return_column == CPU_RETURN && row->registers[CPU_SP].kind == REGISTER_UNCHANGED &&
                     to_index(row->registers[CPU_FP], &fp_index) && to_index(row->registers[CPU_RETURN], &return_index);
    if (!is_simple || (!CPU_HAS_LINK_REGISTER && return_index != -1))
        return (struct rule){.kind = RULE_COMPLEX};
    return (struct rule){
        .kind = cfa.base == CPU_FP ? RULE_FROM_FP : RULE_FROM_SP,
        .fp_index = fp_index,
        .return_index = return_index,
        .cfa_offset = cfa.offset & ((1 << (RULE_OFFSET_BITS - 1)) - 1),
    };
}

static bool is_entry_code(const struct module_view *module, uintptr_t address)
{
    if (!memory_is_foreign(module->memory))
        return address - stack_bottoms.loader_entry < LOADER_ENTRY_SIZE;
    return module->layout->entry && address - module->bias - module->layout->entry < FOREIGN_ENTRY_SIZE;
}

static struct rule rule_from_unwind_data(const struct module_view *module, const struct code_window *code)
{
    uintptr_t address = code->address;
    struct fde fde;
    struct cfi_row row;
    if (!fde_find(module, address, &fde) || !cfi_find_row(&fde, address, &row))
        return (struct rule){.kind = is_entry_code(module, address) ? RULE_END : RULE_MISSING};
    struct rule rule = condense(&fde, &row);
    /* A fibre's first function is often made to return to the start of another, which may directly follow this one. */
    if (rule.kind <= RULE_FROM_FP && address + 1 == fde.end && !cpu_find_call_ending(code, &(uintptr_t){0}))
        return (struct rule){.kind = RULE_BOUNDARY};
    return rule;
}

/* Reads no further than [start, end). */
static bool fill_window(struct memory *memory, uintptr_t start, uintptr_t end, struct code_window *window)
{
    uintptr_t address = window->address;
    size_t before = address - start < CODE_WINDOW_REACH ? address - start : CODE_WINDOW_REACH;
    size_t after = end - address < CODE_WINDOW_REACH ? end - address : CODE_WINDOW_REACH;
    return memory_read(memory, address - before, window->bytes + CODE_WINDOW_REACH - before, before + after);
}

bool read_code_window(const struct module_view *module, uintptr_t address, struct code_window *window)
{
    const struct segment *segment = layout_find(module->layout, address - module->bias);
    *window = (struct code_window){.address = address};
    if (!segment || !segment->is_code)
        return false;
    if (fill_window(module->memory, segment->start + module->bias, segment->end + module->bias, window))
        return true;
    /* Generated code may begin or end with its mapping, as may an emulator's signal trampoline. */
    uintptr_t page = (address + 1) & ~(PAGE_BYTES - 1);
    if (module->layout->is_generated && page > address &&
        memory_read(module->memory, page, window->bytes + CODE_WINDOW_REACH + 1, CODE_WINDOW_REACH - 1))
        return true;
    page = address & ~(PAGE_BYTES - 1);
    return module->layout->is_generated && fill_window(module->memory, page, page + PAGE_BYTES, window);
}

static struct rule find_rule(const struct module_view *module, uintptr_t address)
{
    struct code_window code;
    struct rule rule;
    if (address + 1 == stack_bottoms.context_return)
        return (struct rule){.kind = RULE_CONTEXT, .is_entry = true};
    if (!read_code_window(module, address, &code))
        return (struct rule){.kind = RULE_NOT_CODE};
    if (cpu_recognize_sigreturn(&code, &rule))
        return rule;
    rule = rule_from_unwind_data(module, &code);
    if (rule.kind == RULE_MISSING && module->layout->is_vdso) {
        struct cursor vdso = cursor_at(module, module->bias + module->layout->segments[0].start);
        cpu_recognize_vdso_leaf(cursor_take(&vdso, address - vdso.at), &rule);
    } else if (rule.kind == RULE_MISSING && !module->layout->is_generated) {
        cpu_recognize_stub(&code, &rule);
    }
    return rule;
}

static bool is_between(uintptr_t address, const char *start, const char *stop)
{
    return address >= (uintptr_t)start && address < (uintptr_t)stop;
}

struct rule decode_rule(const struct module_view *module, uintptr_t address)
{
    if (is_in_return_stub(address))
        return (struct rule){
            .kind = RULE_STUB, .is_hidden = true, .is_overhead = return_stub_offset(address) >= RETURN_STUB_ENTRY};
    struct rule rule = find_rule(module, address);
    if (memory_is_foreign(module->memory))
        return rule;
    rule.is_overhead = is_between(address, __start_prof_overhead, __stop_prof_overhead);
    rule.is_hidden = rule.is_overhead || is_between(address, __start_prof_transparent, __stop_prof_transparent);
    return rule;
}
