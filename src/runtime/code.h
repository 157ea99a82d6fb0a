/*
 * A place in the program's code, as it is recorded: a module's number, and an address as its ELF file gives it.
 * Unlike a raw address, it still means the same code after a library is unloaded and another takes its place.
 */
#pragma once
#include <stdbool.h>
#include <stdint.h>

typedef uint64_t code_id;

#define CODE_ADDRESS_BITS 48
#define CODE_ADDRESS_MASK (((code_id)1 << CODE_ADDRESS_BITS) - 1)
#define CODE_ID(module, address) ((code_id)(module) << CODE_ADDRESS_BITS | ((address)&CODE_ADDRESS_MASK))

/* Module numbers start at 1. Code outside every module, such as a JIT's, keeps its address in memory. */
#define MODULE_NONE 0u
#define MODULE_MARKER 0xffffu

/* Frames that stand for what could not be seen. */
#define CODE_TRUNCATED CODE_ID(MODULE_MARKER, 1)       /* the rest of the stack */
#define CODE_UNSAMPLED CODE_ID(MODULE_MARKER, 2)       /* time that no sample fell in */
#define CODE_OVERFLOW CODE_ID(MODULE_MARKER, 3)        /* stacks that max_memory had no room for */
#define CODE_OVERHEAD CODE_ID(MODULE_MARKER, 4)        /* the profiler's own work; never reaches a profile */
#define CODE_STILL_HELD CODE_ID(MODULE_MARKER, 12)     /* the holder of a lock that has not been released */
#define CODE_UNKNOWN_HOLDER CODE_ID(MODULE_MARKER, 13) /* one whose release was not seen */
#define CODE_OTHER_LOCKS CODE_ID(MODULE_MARKER, 14)    /* in place of a lock, once there are too many to tell apart */

/* Follows the outermost frame of a stack in which some caller was inferred, and not given by unwind data. */
#define CODE_INFERRED CODE_ID(MODULE_MARKER, 15)

static inline uint32_t code_module(code_id code)
{
    return (uint32_t)(code >> CODE_ADDRESS_BITS);
}

/* A module may be linked at the very top of the address space, as gVisor's vDSO is. */
static inline uint64_t code_address(code_id code)
{
    bool is_at_top = code_module(code) != MODULE_NONE && (code >> (CODE_ADDRESS_BITS - 1) & 1);
    return is_at_top ? code | ~CODE_ADDRESS_MASK : code & CODE_ADDRESS_MASK;
}

/* The half-open range of one function's code, or of one part of it. */
struct code_range {
    code_id start;
    code_id end;
};

/* The word before the entries of a static copy of the library (app/entries.h), by which the tracer knows its stubs. */
#define ENTRY_TABLE_MARK UINT64_C(0x70726f66656e7472)

/* The unwinder leaves this function's frame out of stacks: it only passes a call on. */
#define TRANSPARENT_FRAME __attribute__((section("prof_transparent")))

/* A sample that lands in this function, or in what it calls, is the profiler's own cost. */
#define OVERHEAD_CODE __attribute__((section("prof_overhead")))
