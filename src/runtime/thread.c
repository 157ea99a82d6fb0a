#include "runtime/thread.h"

#include <string.h>

#include "runtime/random.h"

/* Two tables in one array: single threads, then pools, which are hashed by name. Number 0 is THREAD_UNKNOWN. */
#define TABLE_SIZE (THREAD_IDENTITIES / 2)
#define TABLE_LIMIT (TABLE_SIZE / 2)

#define STAMP_FREE 0u
#define STAMP_BEING_FILLED UINT32_MAX

struct identity {
    atomic_uint stamp;
    _Atomic pid_t tid;
    _Atomic uintptr_t routine;
    _Atomic uint64_t name[THREAD_NAME_SIZE / sizeof(uint64_t)];
};

struct identity_table {
    uint32_t first;
    atomic_uint count;
};

HOT_TLS struct thread_state this_thread;
atomic_uint current_period = 1;

static struct identity identities[THREAD_IDENTITIES];
static struct identity_table singles = {.first = 1}, pools = {.first = 1 + TABLE_SIZE};

struct packed_name {
    uint64_t words[THREAD_NAME_SIZE / sizeof(uint64_t)];
};

static struct packed_name pack(const char *name)
{
    struct packed_name packed = {0};
    memcpy(packed.words, name, strnlen(name, THREAD_NAME_SIZE - 1));
    return packed;
}

void identity_rename(uint32_t identity, const char *name)
{
    struct packed_name packed = pack(name);
    identities[identity].name[0] = packed.words[0];
    identities[identity].name[1] = packed.words[1];
}

/* False if the number is not in use, as when it was freed a moment ago. */
static bool restamp(struct identity *identity)
{
    for (unsigned stamp = identity->stamp; stamp != STAMP_FREE && stamp != STAMP_BEING_FILLED;)
        if (stamp == current_period || atomic_compare_exchange_weak(&identity->stamp, &stamp, current_period))
            return true;
    return false;
}

void identity_keep(uint32_t identity)
{
    restamp(&identities[identity]);
}

/* A pool may get two numbers. That is harmless, since profiles tell threads apart by tid and name. */
static uint32_t find_or_add(struct identity_table *table, uint64_t start, pid_t tid, const char *name,
                            uintptr_t routine)
{
    struct packed_name packed = pack(name);
    for (uint32_t probe = 0; probe < TABLE_SIZE; probe++) {
        uint32_t number = table->first + (uint32_t)((start + probe) % TABLE_SIZE);
        struct identity *found = &identities[number];
        if (tid == 0 && found->name[0] == packed.words[0] && found->name[1] == packed.words[1] &&
            found->routine == routine && restamp(found))
            return number;
        if (found->stamp == STAMP_FREE && table->count >= TABLE_LIMIT)
            break;
        if (atomic_compare_exchange_strong(&found->stamp, &(unsigned){STAMP_FREE}, STAMP_BEING_FILLED)) {
            table->count++;
            found->tid = tid;
            found->routine = routine;
            identity_rename(number, name);
            found->stamp = current_period;
            return number;
        }
    }
    return THREAD_UNKNOWN;
}

uint32_t identity_create(pid_t tid, const char *name, uintptr_t routine)
{
    uint32_t number = THREAD_UNKNOWN;
    if (singles.count < TABLE_LIMIT)
        number = find_or_add(&singles, singles.count, tid, name, routine);
    struct packed_name packed = pack(name);
    uint64_t hash = mix_bits(mix_bits(packed.words[0] + routine) ^ packed.words[1]);
    return number ? number : find_or_add(&pools, hash, 0, name, routine);
}

struct thread_description thread_describe(uint32_t identity)
{
    struct packed_name packed = {{identities[identity].name[0], identities[identity].name[1]}};
    struct thread_description description = {.tid = identities[identity].tid, .routine = identities[identity].routine};
    memcpy(description.name, packed.words, THREAD_NAME_SIZE - 1);
    return description;
}

static void recycle(struct identity_table *table)
{
    for (unsigned index = 0, unseen = table->count; index < TABLE_SIZE && unseen > 0; index++) {
        atomic_uint *stamp = &identities[table->first + index].stamp;
        unsigned found = *stamp;
        unseen -= found != STAMP_FREE;
        if (found != STAMP_FREE && found < current_period && atomic_compare_exchange_strong(stamp, &found, STAMP_FREE))
            table->count--;
    }
}

void identities_recycle(void)
{
    recycle(&singles);
    recycle(&pools);
}
