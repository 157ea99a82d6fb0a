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

#include "runtime/code.h"
#include "runtime/unwind/rule.h"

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

/* Sixteen bytes of code share a set. The module's number shifts it by whole pages. */
static inline struct cached_rule *rule_cache_set(code_id code)
{
    return rule_cache[(code >> 4 ^ code >> (CODE_ADDRESS_BITS - 7)) % RULE_CACHE_SETS];
}

/* Codes in one set differ in few bits, as rules do. The product keeps the two from cancelling out. */
static inline uint64_t rule_cache_check(code_id code, uint64_t bits)
{
    return code * UINT64_C(0x9e3779b97f4a7c15) ^ bits;
}

/* `code` is in a module. */
static inline bool rule_cache_find(code_id code, struct rule *rule)
{
    struct cached_rule *set = rule_cache_set(code);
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

void rule_cache_add(code_id code, struct rule rule);
