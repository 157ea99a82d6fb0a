#include "runtime/thread.h"

#include <errno.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "runtime/random.h"
#include "runtime/task_file.h"

/* Two open-addressed tables in one array: threads by tid, then pools by name. Number 0 is THREAD_UNKNOWN. */
#define SINGLE_SLOTS 2048u
#define MAX_SINGLES (SINGLE_SLOTS / 2)
#define POOL_SLOTS 2048u
#define MAX_POOLS (POOL_SLOTS / 2)

struct identity {
    _Atomic uint64_t key; /* the tid, or a hash of the pool's name; 0 if free */
    _Atomic uint64_t name[THREAD_NAME_SIZE / sizeof(uint64_t)];
    atomic_bool ended;
};

struct identity_table {
    uint32_t first, slots, limit;
    atomic_uint count;
};

HOT_TLS struct thread_state this_thread;

_Static_assert(THREAD_IDENTITIES == 1 + SINGLE_SLOTS + POOL_SLOTS, "the two tables fill the array");
_Static_assert(SINGLE_SLOTS == THREAD_IDENTITIES / 2, "as thread_identity_is_single expects");
static struct identity identities[THREAD_IDENTITIES];
static struct identity_table singles = {.first = 1, .slots = SINGLE_SLOTS, .limit = MAX_SINGLES};
static struct identity_table pools = {.first = 1 + SINGLE_SLOTS, .slots = POOL_SLOTS, .limit = MAX_POOLS};
static atomic_uint era = 1;

/* The numbers in use, so that forgetting and renaming touch no others. */
static _Atomic uint16_t claimed[SINGLE_SLOTS + POOL_SLOTS];
static atomic_uint claimed_count;

struct packed_name {
    uint64_t words[THREAD_NAME_SIZE / sizeof(uint64_t)];
};

static struct packed_name pack(const char *name)
{
    struct packed_name packed = {0};
    memcpy(packed.words, name, strnlen(name, THREAD_NAME_SIZE - 1));
    return packed;
}

static void set_name(uint32_t number, const char *name)
{
    struct packed_name packed = pack(name);
    identities[number].name[0] = packed.words[0];
    identities[number].name[1] = packed.words[1];
}

static uint32_t find_or_claim(struct identity_table *table, uint64_t key, const char *name)
{
    for (uint64_t probe = mix_bits(key), tries = 0; tries < table->slots; probe++, tries++) {
        uint32_t number = table->first + (uint32_t)(probe % table->slots);
        uint64_t found = identities[number].key;
        if (found == 0 && table->count >= table->limit)
            break;
        if (found == 0 && atomic_compare_exchange_strong(&identities[number].key, &found, key)) {
            table->count++;
            set_name(number, name);
            claimed[claimed_count++] = (uint16_t)number;
            return number;
        }
        if (found == key)
            return number;
    }
    return THREAD_UNKNOWN;
}

uint32_t thread_identity_of(pid_t tid, const char *name)
{
    uint32_t number = find_or_claim(&singles, (uint64_t)tid, name);
    if (number != THREAD_UNKNOWN)
        return number;
    struct packed_name packed = pack(name);
    return find_or_claim(&pools, mix_bits(mix_bits(packed.words[0]) ^ packed.words[1]) | 1, name);
}

static void get_own_name(char name[THREAD_NAME_SIZE])
{
    int saved_errno = errno;
    if (prctl(PR_GET_NAME, name) != 0)
        name[0] = '\0';
    errno = saved_errno;
}

uint32_t thread_identity(void)
{
    uint32_t now = atomic_load_explicit(&era, memory_order_relaxed);
    if (this_thread.identity_era != now) {
        char name[THREAD_NAME_SIZE];
        get_own_name(name);
        this_thread.identity = thread_identity_of(gettid(), name);
        atomic_signal_fence(memory_order_seq_cst);
        this_thread.identity_era = now;
    }
    return this_thread.identity;
}

struct thread_description thread_describe(uint32_t identity)
{
    struct packed_name packed = {{identities[identity].name[0], identities[identity].name[1]}};
    struct thread_description description = {
        .tid = thread_identity_is_single(identity) ? (pid_t)identities[identity].key : 0};
    memcpy(description.name, packed.words, THREAD_NAME_SIZE - 1);
    return description;
}

void thread_refresh_own_name(void)
{
    if (this_thread.identity_era != era || !thread_identity_is_single(this_thread.identity))
        return;
    char name[THREAD_NAME_SIZE];
    get_own_name(name);
    set_name(this_thread.identity, name);
}

bool thread_read_name(pid_t tid, char name[THREAD_NAME_SIZE])
{
    char line[THREAD_NAME_SIZE + 1];
    ssize_t length = task_file_read(tid, "comm", line, sizeof line);
    if (length <= 0)
        return false;
    line[length - 1] = '\0';
    memcpy(name, line, (size_t)length);
    return true;
}

void thread_refresh_names(void)
{
    thread_refresh_own_name();
    pid_t own_tid = gettid();
    for (unsigned index = 0; index < claimed_count; index++) {
        uint32_t number = claimed[index];
        pid_t tid = (pid_t)identities[number].key;
        if (!thread_identity_is_single(number) || identities[number].ended ||
            (tid == own_tid && this_thread.identity_era == era))
            continue;
        char name[THREAD_NAME_SIZE];
        if (thread_read_name(tid, name))
            set_name(number, name);
        else if (errno == ENOENT || errno == ESRCH)
            identities[number].ended = true;
    }
}

void thread_forget_identities(void)
{
    era++;
    for (unsigned index = 0; index < claimed_count; index++) {
        identities[claimed[index]].key = 0;
        identities[claimed[index]].ended = false;
    }
    claimed_count = singles.count = pools.count = 0;
}
