#include "base/tally.h"

#include <stdatomic.h>

#define MAX_PROBES 32

static uint64_t nonzero(uint64_t key)
{
    return key ? key : 1;
}

static size_t slot_of(uint64_t key, size_t probe)
{
    return (size_t)((key ^ key >> 32) + probe) % TALLY_SLOTS;
}

uint64_t tally_add(struct tally *tally, uint64_t key)
{
    for (size_t probe = 0; probe < MAX_PROBES; probe++) {
        size_t slot = slot_of(key, probe);
        uint64_t found = tally->slots[slot].key;
        bool claimed = found == 0 && atomic_compare_exchange_strong(&tally->slots[slot].key, &found, nonzero(key));
        if (claimed || found == nonzero(key))
            return ++tally->slots[slot].count;
    }
    return ++tally->others;
}

bool tally_has(const struct tally *tally, uint64_t key)
{
    for (size_t probe = 0; probe < MAX_PROBES; probe++)
        if (tally->slots[slot_of(key, probe)].key == nonzero(key))
            return true;
    return false;
}
