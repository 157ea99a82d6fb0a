/* Made-up unwind data, run over a made-up stack. */
#include <stdlib.h>
#include <string.h>

#include "runtime/random.h"
#include "tests/support/support.h"
#include "unwind/decode.h"
#include "unwind/expression.h"
#include "unwind/instruction.h"
#include "unwind/rule_cache.h"
#include "unwind/step.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

struct bytes {
    const uint8_t *data;
    size_t size;
};
#define BYTES(...)                                                             \
    {                                                                          \
        (const uint8_t[]){__VA_ARGS__}, sizeof((const uint8_t[]){__VA_ARGS__}) \
    }
#define COUNT(array) ((int)(sizeof(array) / sizeof *(array)))

/* A module of one function. It is laid out as the fuzz target expects. */
enum {
    HEADER_AT = 4,
    TABLE_ENCODING_AT = 7,
    CIE_AT = 24,
    FDE_AT = 48,
    CODE_AT = 128,
    CODE_SIZE = 32
};
#define MODULE_SIZE (CODE_AT + CODE_SIZE)
static uint8_t module_bytes[MODULE_SIZE];
static const struct layout layout = {
    .eh_frame_hdr = HEADER_AT, .segment_count = 1, .segments = {{0, MODULE_SIZE, true}}};

static struct module_view build_module(struct bytes instructions)
{
    const uint8_t header[] = {1, 0x1b, 0x03, 0x3b};
    const int32_t table[] = {CIE_AT - 8, 1, CODE_AT - HEADER_AT, FDE_AT - HEADER_AT};
    /* CFA = sp + 8, with the return address just below it. */
    const uint8_t cie[] = {
        20, 0, 0, 0, 0, 0, 0, 0, 1, 'z', 'R', 0, 1, 0x78, CPU_RETURN, 1, 0x1b, 0x0c, CPU_SP, 8, 0x80 | CPU_RETURN, 1};
    const int32_t fde[] = {13 + (int32_t)instructions.size, FDE_AT + 4 - CIE_AT, CODE_AT - (FDE_AT + 8), CODE_SIZE};
    memset(module_bytes, 0, sizeof module_bytes);
    module_bytes[0] = CODE_AT + 4;
    memcpy(module_bytes + HEADER_AT, header, sizeof header);
    memcpy(module_bytes + HEADER_AT + sizeof header, table, sizeof table);
    memcpy(module_bytes + CIE_AT, cie, sizeof cie);
    memcpy(module_bytes + FDE_AT, fde, sizeof fde);
    memcpy(module_bytes + FDE_AT + sizeof fde + 1, instructions.data, instructions.size);
    return (struct module_view){.layout = &layout, .bias = (uintptr_t)module_bytes};
}

static const struct {
    struct bytes instructions;
    enum rule_kind kind; /* at the function's fifth byte */
    int cfa_offset;
    int fp_index;
} programs[] = {
    {BYTES(0x00), RULE_FROM_SP, 8, 0},
    {BYTES(0x44, 0x0e, 16, 0x41, 0x0e, 24), RULE_FROM_SP, 16, 0},
    {BYTES(0x02, 1, 0x03, 1, 0, 0x04, 2, 0, 0, 0, 0x13, 0x7c), RULE_FROM_SP, 32, 0},
    {BYTES(0x0e, 16, 0x80 | CPU_FP, 2, 0x0d, CPU_FP), RULE_FROM_FP, 16, -2},
    {BYTES(0x05, CPU_FP, 2, 0x41, 0xc0 | CPU_FP), RULE_FROM_SP, 8, 0},
    {BYTES(0x0e, 48, 0x0a, 0x41, 0x0e, 16, 0x0a, 0x0e, 8, 0x0b, 0x41, 0x0b), RULE_FROM_SP, 48, 0},
    {BYTES(0x0e, 48, 0x0a, 0x41, 0x0e, 16, 0x0a, 0x0e, 8, 0x0b, 0x48, 0x0b), RULE_FROM_SP, 16, 0},
    {BYTES(0x05, 100, 2, 0x2e, 16, 0x2d), RULE_FROM_SP, 8, 0}, /* a vector register, and two that change nothing */
    {BYTES(0x07, CPU_RETURN), RULE_END, 0, 0},
    {BYTES(0x0d, 3), RULE_COMPLEX, 0, 0},
    {BYTES(0x0e, 0x80, 0x80, 0x80, 0x08), RULE_COMPLEX, 0, 0}, /* a frame of 16 MiB */
    {BYTES(0x0f, 2, 0x70 + CPU_SP, 8), RULE_COMPLEX, 0, 0},
    {BYTES(0x0b), RULE_MISSING, 0, 0},       /* no state was remembered */
    {BYTES(0x3f), RULE_MISSING, 0, 0},       /* no such instruction */
    {BYTES(0x0e, 0x80), RULE_MISSING, 0, 0}, /* cut short */
    {BYTES(0x0f, 100), RULE_MISSING, 0, 0},
};

START_TEST(instructions_give_their_rule)
{
    struct module_view module = build_module(programs[_i].instructions);
    for (int pass = 0; pass < 2; pass++) {
        struct rule rule = decode_rule(&module, module.bias + CODE_AT + 4);
        ck_assert_int_eq(rule.kind, programs[_i].kind);
        ck_assert_int_eq(rule.cfa_offset, programs[_i].cfa_offset);
        ck_assert_int_eq(rule.fp_index, programs[_i].fp_index);
        ck_assert_int_eq(decode_rule(&module, module.bias + CODE_AT - 1).kind, RULE_MISSING);
        ck_assert_int_eq(decode_rule(&module, module.bias + MODULE_SIZE).kind, RULE_NOT_CODE);
        module_bytes[TABLE_ENCODING_AT] = 0xff; /* again, without the sorted table */
    }
}
END_TEST

START_TEST(registers_are_recovered_from_every_kind_of_place)
{
    struct module_view module =
        build_module((struct bytes)BYTES(0x0f, 2, 0x70 + CPU_SP, 24, 0x80 | 1, 2, 0x09, 2, 0, 0x14, 3, 1, 0x10, 4, 2,
                                         0x48, 0x1c, 0x16, 5, 1, 0x35, 0x07, 0));
    uintptr_t words[] = {100, 101, 102};
    struct stack stack = {0};
    struct frame_state frame = {
        .pc = module.bias + CODE_AT + 1, .known = ALL_REGISTERS, .registers = {[0] = 7, [8] = 8}};
    frame.registers[CPU_SP] = (uintptr_t)words;
    ck_assert(step_by_unwind_data(&module, &stack, &frame));
    ck_assert_uint_eq(frame.pc, 102);
    ck_assert_uint_eq(frame.registers[CPU_SP], (uintptr_t)(words + 3));
    ck_assert(!(frame.known & REGISTER_BIT(0)));
    const uintptr_t expected[] = {0, 101, 7, (uintptr_t)(words + 2), 100, 5};
    for (int number = 1; number < COUNT(expected); number++)
        ck_assert_uint_eq(frame.registers[number], expected[number]);
    ck_assert_uint_eq(frame.registers[8], 8);
}
END_TEST

#define FAILS INT64_MIN
static const struct {
    struct bytes code;
    int64_t result;
} expressions[] = {
    {BYTES(0x37, 0x32, 0x1c, 0x33, 0x1e), 15},          /* (7 - 2) * 3 */
    {BYTES(0x09, 0xf7, 0x32, 0x1b, 0x19), 4},           /* abs(-9 / 2) */
    {BYTES(0x0b, 0xf0, 0xff, 0x32, 0x26, 0x20), 3},     /* ~(-16 >> 2) */
    {BYTES(0x4f, 0x3b, 0x2a, 0x33, 0x24, 0x23, 8), 16}, /* ((31 >= 11) << 3) + 8, as in a PLT */
    {BYTES(0x31, 0x32, 0x33, 0x17, 0x13, 0x16, 0x1c), -2},
    {BYTES(0x34, 0x35, 0x15, 1, 0x14, 0x22), 9},
    {BYTES(0x35, 0x31, 0x28, 1, 0, 0x1f), 5}, /* the branch skips the negation */
    {BYTES(0x70, 0, 0x06), 0x1234},
    {BYTES(0x92, 0, 0, 0x94, 1), 0x34},
    {BYTES(0x71, 0), FAILS},          /* an unknown register */
    {BYTES(0x30, 0x06), FAILS},       /* a null pointer */
    {BYTES(0x31, 0x30, 0x1b), FAILS}, /* division by zero */
    {BYTES(0x31, 0x22), FAILS},
    {BYTES(0x2f, 0xfd, 0xff), FAILS},       /* an endless loop */
    {BYTES(0x31, 0x2f, 0xfc, 0xff), FAILS}, /* and one that fills the stack */
    {BYTES(0x31, 0x2f, 0x80, 0xff), FAILS},
};

START_TEST(expressions_give_their_value)
{
    uintptr_t word = 0x1234;
    struct frame_state frame = {.known = REGISTER_BIT(0), .registers = {(uintptr_t)&word}};
    struct stack stack = {0};
    struct bytes code = expressions[_i].code;
    struct cursor cursor = {.at = (uintptr_t)code.data, .end = (uintptr_t)code.data + code.size};
    uintptr_t result = 0;
    bool has_result = expression_evaluate(cursor, &frame, &stack, NULL, &result);
    ck_assert_int_eq(has_result ? (int64_t)result : FAILS, expressions[_i].result);
}
END_TEST

#ifdef __x86_64__
/* Each is full of bytes that would be jumps, were it cut short, and would swallow the jump after it if overrun. */
static const struct bytes instructions[] = {
    BYTES(0x48, 0x8d, 0x7d, 0xeb),                                     /* lea -21(%rbp), %rdi */
    BYTES(0x48, 0xb8, 0xeb, 0xeb, 0xeb, 0xeb, 0xeb, 0xeb, 0xeb, 0xeb), /* movabs */
    BYTES(0x66, 0xc7, 0x84, 0x24, 0xeb, 0xeb, 0xeb, 0xeb, 0xeb, 0xeb), /* movw $n, n(%rsp) */
    BYTES(0xf7, 0x05, 0xeb, 0xeb, 0xeb, 0xeb, 0xeb, 0xeb, 0xeb, 0xeb), /* testl $n, n(%rip) */
    BYTES(0xf7, 0xeb),                                                 /* imul %ebx */
    BYTES(0xe8, 0xaa, 0xff, 0xe0, 0xff),                               /* call */
    BYTES(0x66, 0x0f, 0x3a, 0x0f, 0xeb, 0xeb),                         /* palignr */
    BYTES(0xc5, 0xf8, 0x77),                                           /* vzeroupper */
    BYTES(0xc4, 0xe3, 0x7d, 0x18, 0xeb, 0xeb),                         /* vinsertf128 */
    BYTES(0x62, 0xf1, 0xfe, 0x48, 0x7f, 0x77, 0xeb),                   /* vmovdqu64 */
};

START_TEST(jumps_are_not_found_inside_other_instructions)
{
    uint8_t code[32] = {0};
    size_t size = instructions[_i].size;
    memcpy(code, instructions[_i].data, size);
    code[size] = 0xeb;
    code[size + 1] = 5;
    struct cursor cursor = {.at = (uintptr_t)code, .end = (uintptr_t)code + size + 2};
    struct instruction next;
    ck_assert(cpu_decode(&cursor, &next) && next.flow != FLOW_JUMP);
    ck_assert_uint_eq(cursor.at - (uintptr_t)code, size);
    ck_assert(cpu_decode(&cursor, &next) && next.flow == FLOW_JUMP);
    ck_assert_uint_eq(next.target - (uintptr_t)code, size + 7);
}
END_TEST
#else
START_TEST(a_vdso_without_unwind_data_is_left_until_its_first_push)
{
    const uint32_t nop = 0xd503201f;
    const uint32_t pushes[] = {0xa9bf7bfd, 0xf81f0ffe, 0xd10043ff}; /* stp, str, sub */
    const uint32_t code[] = {nop, nop, pushes[_i], nop};
    struct layout vdso = {.segment_count = 1, .segments = {{0, sizeof code, true}}, .is_vdso = true};
    struct module_view module = {.layout = &vdso, .bias = (uintptr_t)code};
    struct rule rule = decode_rule(&module, (uintptr_t)&code[2]);
    ck_assert(rule.kind == RULE_FROM_SP && rule.cfa_offset == 0 && rule.return_index == 0);
    ck_assert_int_eq(decode_rule(&module, (uintptr_t)&code[3]).kind, RULE_MISSING);
    vdso.is_vdso = false;
    ck_assert_int_eq(decode_rule(&module, (uintptr_t)&code[2]).kind, RULE_MISSING);
}
END_TEST
#endif

/* The copy ends at the end of its block, where a sanitizer sees any read beyond it. */
START_TEST(damaged_data_is_read_within_bounds)
{
    uint64_t seed = 1;
    for (int round = 0; round < 20000; round++) {
        build_module(programs[round % COUNT(programs)].instructions);
        for (uint64_t changes = 1 + random_below(&seed, 4); changes > 0; changes--)
            module_bytes[random_below(&seed, FDE_AT + 32)] = (uint8_t)random_next(&seed);
        size_t size = round % 4 ? MODULE_SIZE : 1 + random_below(&seed, MODULE_SIZE);
        uint8_t *copy = malloc(size);
        if (!copy || LLVMFuzzerTestOneInput(memcpy(copy, module_bytes, size), size) != 0)
            ck_abort();
        free(copy);
    }
}
END_TEST

START_TEST(cache_never_gives_anothers_rule)
{
    struct rule rule;
    for (int address = 0; address < 64; address++) {
        rule_cache_add(CODE_ID(9, (code_id)address), (struct rule){.cfa_offset = address});
        ck_assert(rule_cache_find(CODE_ID(9, (code_id)address), &rule));
    }
    for (int address = 0; address < 64; address++) {
        ck_assert(!rule_cache_find(CODE_ID(9, (code_id)address), &rule) || rule.cfa_offset == address);
        ck_assert(!rule_cache_find(CODE_ID(10, (code_id)address), &rule));
    }
    rule_cache_add(CODE_ID(9, 4096), rule);
    rule_cache_set(4096 + rule_cache_shift(CODE_ID(9, 0)))->bits ^= 1; /* as if half written */
    ck_assert(!rule_cache_find(CODE_ID(9, 4096), &rule) && !rule_cache_find(CODE_ID(9, 4097), &rule));
}
END_TEST

/* As gVisor's vDSO is. */
START_TEST(a_module_at_the_top_of_the_address_space_keeps_its_number)
{
    const uint64_t address = UINT64_C(0xffffffffff701000);
    ck_assert_uint_eq(code_module(CODE_ID(9, address) + 16), 9);
    ck_assert_uint_eq(code_address(CODE_ID(9, address) + 16), address + 16);
    ck_assert_uint_eq(code_address(CODE_ID(MODULE_NONE, UINT64_C(0xffff12345678))), UINT64_C(0xffff12345678));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("unwind data");
    TCase *tests = add_case(suite, "made up");
    tcase_add_loop_test(tests, instructions_give_their_rule, 0, COUNT(programs));
    tcase_add_test(tests, registers_are_recovered_from_every_kind_of_place);
    tcase_add_loop_test(tests, expressions_give_their_value, 0, COUNT(expressions));
#ifdef __x86_64__
    tcase_add_loop_test(tests, jumps_are_not_found_inside_other_instructions, 0, COUNT(instructions));
#else
    tcase_add_loop_test(tests, a_vdso_without_unwind_data_is_left_until_its_first_push, 0, 3);
#endif
    tcase_add_test(tests, damaged_data_is_read_within_bounds);
    tcase_add_test(tests, cache_never_gives_anothers_rule);
    tcase_add_test(tests, a_module_at_the_top_of_the_address_space_keeps_its_number);
    return suite;
}
