/*
 * The rules met so far, by code id, for the life of the process. It takes no lock: an entry's two words check each
 * other, so one that is half written only misses.
 *
 * A sample usually finds the CPU's caches cold. Neighbouring code therefore maps to neighbouring sets, each one cache
 * line, and a walk through one part of a program touches few pages.
 */
#pragma once
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

#include "runtime/code.h"
#include "unwind/rule.h"

#define RULE_CACHE_SETS 8192
#define RULE_CACHE_WAYS 4

struct cached_rule {
    _Atomic uint64_t bits;
    _Atomic uint64_t check;
};

union rule_bits {
    struct rule rule;
    uint64_t bits;
};
_Static_assert(sizeof(union rule_bits) == sizeof(uint64_t), "a rule is one word");

extern __attribute__((visibility("hidden"))) struct cached_rule rule_cache[RULE_CACHE_SETS][RULE_CACHE_WAYS];

/*
 * Sixteen bytes of code share a set, and the module's number shifts it by whole pages. Each step of a walk waits for
 * this sum, so the part that is the same throughout a module is apart.
 */
static inline uint64_t rule_cache_shift(code_id code)
{
    return (uint64_t)code_module(code) << 11;
}

static inline struct cached_rule *rule_cache_set(uint64_t shifted_code)
{
    const size_t code_per_set = 16;
    size_t offset = shifted_code & (RULE_CACHE_SETS - 1) * code_per_set;
    return (struct cached_rule *)((char *)rule_cache + offset * (sizeof *rule_cache / code_per_set));
}

/* Codes in one set differ in few bits, as rules do. The product keeps the two from cancelling out. */
static inline uint64_t rule_cache_check(code_id code, uint64_t bits)
{
    return code * UINT64_C(0x9e3779b97f4a7c15) ^ bits;
}

static inline bool rule_cache_find_in(struct cached_rule *set, code_id code, struct rule *rule)
{
#pragma GCC unroll 4
    for (unsigned way = 0; way < RULE_CACHE_WAYS; way++) {
        union rule_bits found = {.bits = atomic_load_explicit(&set[way].bits, memory_order_relaxed)};
        uint64_t check = atomic_load_explicit(&set[way].check, memory_order_relaxed);
        if (__builtin_expect(check == rule_cache_check(code, found.bits), true)) {
            *rule = found.rule;
            return true;
        }
    }
    return false;
}

/* `code` is in a module. */
static inline bool rule_cache_find(code_id code, struct rule *rule)
{
    return rule_cache_find_in(rule_cache_set(code + rule_cache_shift(code)), code, rule);
}

void rule_cache_add(code_id code, struct rule rule);

/* For when unwind data has been added. */
void rule_cache_forget_missing(void);
