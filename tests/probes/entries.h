/* Functions in assembly, with the entries that make patching hard. Each CPU has a file. */
#pragma once

#define FUNCTION(name, code)                                                                                        \
    ".balign 16; .globl " #name "; .type " #name ", %function\n" #name ": .cfi_startproc\n" code "\n.cfi_endproc\n" \
    ".size " #name ", . - " #name "\n"

struct entry {
    const char *name;
    long (*function)(long);
    long result_for_5;
    const char *refusal;
};

#define ENTRY(name, result)       \
    {                             \
#name, name, result, NULL \
    }
#define REFUSED(name, result, reason) \
    {                                 \
#name, name, result, reason   \
    }

extern const struct entry entries[];
extern const int entry_count;

long entry_pushes(long value);  /* value */
long entry_aliased(long value); /* value */
long entry_alias(long value);   /* the same function */
long refused_loop(long value);  /* 0 */

/* These have their second instruction within the first five bytes. */
long entry_loads(const long *address);                                /* which reads there */
long entry_waits(int descriptor, char *byte, long size, long number); /* which makes the system call */

/* How many of the registers that it could keep values in were changed by its call of leaf_of_entry. */
long count_changed_registers(void);

/* The second jumps past the first instruction of the first. Both give the value plus one. */
long entry_shared(long value);
long enters_shared(long value);

/* As gcc would split a function. The first calls its part, and the second as if it had inlined the first. */
long split(long value);
long inlines_split(long value);
long jumps_to_split(long value);
