#include "unwind/rule_cache.h"

struct cached_rule rule_cache[RULE_CACHE_SETS][RULE_CACHE_WAYS] __attribute__((aligned(64)));

static struct cached_rule *choose_way(struct cached_rule *set)
{
    static atomic_uint evictions;
    for (unsigned way = 0; way < RULE_CACHE_WAYS; way++)
        if (set[way].check == 0)
            return &set[way];
    return &set[evictions++ % RULE_CACHE_WAYS];
}

void rule_cache_add(code_id code, struct rule rule)
{
    struct cached_rule *entry = choose_way(rule_cache_set(code + rule_cache_shift(code)));
    uint64_t bits = (union rule_bits){.rule = rule}.bits;
    atomic_store_explicit(&entry->bits, bits, memory_order_relaxed);
    atomic_store_explicit(&entry->check, rule_cache_check(code, bits), memory_order_relaxed);
}

void rule_cache_forget_missing(void)
{
    for (size_t set = 0; set < RULE_CACHE_SETS; set++)
        for (unsigned way = 0; way < RULE_CACHE_WAYS; way++)
            if ((union rule_bits){.bits = rule_cache[set][way].bits}.rule.kind == RULE_MISSING)
                rule_cache[set][way].check = 0;
}
