/* A stub may be too far from libprof to reach it but through thread-local storage. It keeps registers in the red zone.
 */
#include "collectors/probes/stub_x86_64.h"

#include <string.h>

#include "collectors/probes/calls.h"
#include "collectors/probes/routines.h"

#define CALLING_SIZE 15
#define GOING_ON_SIZE 6
#define MISSING_SIZE (10 + CALLING_SIZE + 2 + GOING_ON_SIZE)
#define LOOKUP_SIZE 57
#define COUNTING_SIZE 112

_Static_assert(offsetof(struct thread_state, profiler_depth) == 0 && offsetof(struct thread_state, labels) == 4,
               "a stub reads the two as one word");

struct code {
    uint8_t *at;
};

/* An instruction's first bytes, and then an operand of `size` bytes. */
#define PUT(code, bytes, operand, size) put(code, bytes, sizeof(bytes) - 1, (uint64_t)(operand), size)

static void put(struct code *code, const char *bytes, size_t count, uint64_t operand, size_t size)
{
    code->at = mempcpy(mempcpy(code->at, bytes, count), &operand, size);
}

static void put_short_jump(struct code *code, const char *opcode, const uint8_t *target)
{
    put(code, opcode, 1, (uint64_t)(target - (code->at + 2)), 1);
}

static uintptr_t thread_offset(const void *variable)
{
    uintptr_t thread_pointer;
    __asm__("mov %%fs:0, %0" : "=r"(thread_pointer));
    return (uintptr_t)variable - thread_pointer;
}

static void put_calling(struct code *code, site_word word, bool keeps_flags)
{
    PUT(code, "\x0f\x1f\x80", word, 4);                                            /* nopl word(%rax) */
    PUT(code, "\x64\xff\x14\x25", thread_offset(&probe_routines[keeps_flags]), 4); /* call *%fs:routine */
}

static void put_restoring(struct code *code)
{
    PUT(code, "\x48\x8b\x44\x24", -16, 1); /* mov -16(%rsp), %rax */
    PUT(code, "\x48\x8b\x4c\x24", -24, 1); /* mov -24(%rsp), %rcx */
}

/* As edge_bucket. Leaves the bucket's first edge in rax. */
static void put_lookup(struct code *code, site_word word, size_t return_offset)
{
    PUT(code, "\x8b\x84\x24", return_offset, 4);                            /* mov return(%rsp), %eax */
    PUT(code, "\x64\x03\x04\x25", thread_offset(&this_thread.labels), 4);   /* add %fs:labels, %eax */
    PUT(code, "\x05", word, 4);                                             /* add $word, %eax */
    PUT(code, "\x48\x69\xc0", EDGE_HASH_FACTOR, 4);                         /* imul $factor, %rax */
    PUT(code, "\x48\xc1\xe8", EDGE_HASH_SHIFT, 1);                          /* shr $shift, %rax */
    PUT(code, "\x64\x48\x8b\x0c\x25", thread_offset(&own_edge_index), 4);   /* mov %fs:index, %rcx */
    PUT(code, "\x23\x01", 0, 0);                                            /* and (%rcx), %eax */
    PUT(code, "\x48\x8b\x44\xc1", offsetof(struct edge_index, buckets), 1); /* mov buckets(%rcx, %rax, 8), %rax */
}

/* In the profiler's own calls, the depth spoils the key. */
static void put_counting(struct code *code, site_word word, const uint8_t *missing)
{
    size_t return_offset = word % (1u << SITE_NUMBER_SHIFT) * sizeof(uintptr_t);
    const uint8_t *going_on = code->at - GOING_ON_SIZE;
    PUT(code, "\x48\x89\x44\x24", -16, 1); /* mov %rax, -16(%rsp) */
    PUT(code, "\x48\x89\x4c\x24", -24, 1); /* mov %rcx, -24(%rsp) */
    put_lookup(code, word, return_offset);
    PUT(code, "\x48\x85\xc0", 0, 0);                                     /* test %rax, %rax */
    put_short_jump(code, "\x74", missing);                               /* jz */
    PUT(code, "\x64\x48\x8b\x0c\x25", thread_offset(&this_thread), 4);   /* mov %fs:depth_and_labels, %rcx */
    PUT(code, "\x48\x81\xf1", word, 4);                                  /* xor $word, %rcx */
    PUT(code, "\x48\x39\x48", offsetof(struct edge, untimed_key), 1);    /* cmp %rcx, untimed_key(%rax) */
    put_short_jump(code, "\x75", going_on);                              /* jne */
    PUT(code, "\x48\x8b\x8c\x24", return_offset, 4);                     /* mov return(%rsp), %rcx */
    PUT(code, "\x48\x39\x48", offsetof(struct edge, return_address), 1); /* cmp %rcx, return_address(%rax) */
    put_short_jump(code, "\x75", going_on);                              /* jne */
    PUT(code, "\x48\xff\x40", offsetof(struct edge, calls), 1);          /* incq calls(%rax) */
    put_restoring(code);
}

size_t stub_head_size(enum stub_form form)
{
    return form == STUB_COUNTS ? MISSING_SIZE + COUNTING_SIZE : CALLING_SIZE;
}

size_t stub_entry_offset(enum stub_form form)
{
    return form == STUB_COUNTS ? MISSING_SIZE : 0;
}

void stub_write_head(enum stub_form form, site_word word, uint8_t *head)
{
    struct code code = {head};
    if (form != STUB_COUNTS) {
        put_calling(&code, word, form == STUB_KEEPS_FLAGS);
        return;
    }
    put_restoring(&code);
    put_calling(&code, word, false);
    put_short_jump(&code, "\xeb", head + stub_head_size(form));       /* jmp */
    PUT(&code, "\x48\x8b\x40", offsetof(struct edge, next), 1);       /* mov next(%rax), %rax */
    put_short_jump(&code, "\xeb", head + MISSING_SIZE + LOOKUP_SIZE); /* jmp */
    put_counting(&code, word, head);
}
