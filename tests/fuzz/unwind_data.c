/*
 * Takes its input as a module that holds .eh_frame_hdr, .eh_frame and code, and unwinds through it.
 * The first two bytes say where the pc is. Then it takes the same bytes as a .debug_frame, and as an .eh_frame alone.
 * Seeds: tests/fuzz/unwind_data.seed tests/fuzz/debug_frame.seed
 */
#include <stdlib.h>
#include <string.h>

#include "unwind/debug_frame.h"
#include "unwind/decode.h"
#include "unwind/epilogue.h"
#include "unwind/step.h"

#define HEADER_OFFSET 4
#define STACK_START ((uintptr_t)0x10000)
#define STACK_SIZE 1024

/* A stack in which every word points a little higher. */
static bool copy_stack(struct memory *memory, uintptr_t address, void *to, size_t size)
{
    (void)memory;
    uintptr_t word = address + 16;
    memcpy(to, &word, size < sizeof word ? size : sizeof word);
    return address - STACK_START < STACK_SIZE;
}

static void read_as_code(const struct module_view *module, struct stack *stack, const struct frame_state *frame)
{
    uintptr_t pc = frame->pc;
    struct code_window window;
    uintptr_t target = 0;
    if (read_code_window(module, pc, &window)) {
        cpu_find_call_ending(&window, &target);
        plt_got_entry(window.bytes + CODE_WINDOW_REACH, pc);
    }
    cpu_measure_frame(cursor_at(module, pc), 0);
    struct epilogue epilogue;
    struct frame_state caller;
    epilogue_trace(module, frame, &epilogue);
    epilogue_apply(&epilogue, stack, frame, &caller);
}

static void read_as_debug_frame(const uint8_t *data, size_t size, struct stack *stack, struct frame_state frame)
{
    struct debug_frame *copy = debug_frame_create(data, size);
    struct layout layout = {.debug_frame = copy};
    for (size_t row = 0; copy && row < copy->row_count; row++) {
        frame.pc = (uintptr_t)copy->rows[row].code + 4;
        struct frame_state caller = frame;
        step_by_unwind_data(&(struct module_view){.layout = &layout}, stack, &caller);
    }
    free(copy);
}

/* By ELF address, as `prof attach` reads a file to index it. */
struct file_bytes {
    struct memory memory;
    const uint8_t *data;
};

static bool copy_file(struct memory *memory, uintptr_t address, void *to, size_t size)
{
    return memcpy(to, ((struct file_bytes *)memory)->data + address, size);
}

static void read_without_header(const uint8_t *data, size_t size, struct stack *stack, struct frame_state frame)
{
    struct layout layout = {.segment_count = 1, .segments = {{0, size, true}}};
    struct file_bytes file = {{.copy = copy_file}, data};
    const struct module_view module = {&file.memory, &layout, 0};
    struct debug_frame *index = eh_frame_index_create(&module, data[0] % size, size - data[0] % size);
    layout.eh_frame_index = index;
    for (size_t row = 0; index && row < index->row_count; row++) {
        frame.pc = (uintptr_t)index->rows[row].code + 4;
        struct frame_state caller = frame;
        step_by_unwind_data(&module, stack, &caller);
    }
    free(index);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < HEADER_OFFSET)
        return 0;
    struct layout layout = {.eh_frame_hdr = HEADER_OFFSET, .segment_count = 1, .segments = {{0, size, true}}};
    struct module_view module = {.layout = &layout, .bias = (uintptr_t)data};
    struct memory memory = {.copy = copy_stack};
    struct stack stack = {.memory = &memory};
    struct frame_state frame = {
        .pc = module.bias + data[0] + 256u * data[1], .is_interrupted = true, .known = ALL_REGISTERS};
    for (unsigned number = 0; number < CPU_REGISTERS; number++)
        frame.registers[number] = STACK_START + 8 * number;

    read_as_code(&module, &stack, &frame);
    read_as_debug_frame(data, size, &stack, frame);
    read_without_header(data, size, &stack, frame);
    decode_rule(&module, frame.pc);
    if (step_by_unwind_data(&module, &stack, &frame) && !(frame.known & REGISTER_BIT(CPU_SP)))
        abort();
    return 0;
}
