#include "collectors/locks/contention.h"

#include "base/array.h"
#include "runtime/clock.h"

/*
 * A record's state is one word, which is 0 while the record is free. The low bits count the waiters. The rest hold the
 * sum of the times at which waits ended, less those at which they began, less what has been charged. Adding the present
 * time once for each waiter gives what has accrued. The sums wrap around, and their difference does not.
 */
#define COUNT_BITS 11
#define COUNT_MASK ((UINT64_C(1) << COUNT_BITS) - 1)
#define BEING_FILLED COUNT_MASK
_Static_assert(MOST_CONTENDERS < BEING_FILLED, "the count fits");

/* A lock's record is one of so many from its hash on. Two first waiters may make one each. */
#define WINDOW 8

/* The latest hold is kept for each of these lengths: under 16 us, and then eight times as long for each further one. */
#define HOLD_CLASSES 6
#define SHORTEST_CLASS_NS (16 * NS_PER_US)
#define BEING_WRITTEN UINT64_MAX

/* A release so soon after a charged one leaves what has accrued for a later one, so such holds are sampled by time. */
#define LEAST_SPACING_NS (2 * NS_PER_US)

struct hold {
    _Atomic uint64_t generation; /* of the entry's table */
    _Atomic(struct stack_entry *) entry;
    _Atomic uint64_t from_ns, until_ns;
};

struct contention {
    _Alignas(64) _Atomic uint64_t state;
    _Atomic(const void *) lock;
    _Atomic code_id name;
    _Atomic uint64_t recording_id;
    _Atomic uint64_t began_ns, released_ns;
    struct hold holds[HOLD_CLASSES];
};

_Atomic uint8_t contention_filter[1 << CONTENTION_BITS];
static struct contention records[(1 << CONTENTION_BITS) + WINDOW - 1];
static atomic_uint records_in_use; /* spares a pause and a resume the search */

static bool is_in_use(uint64_t state)
{
    return state != 0 && state != BEING_FILLED;
}

static uint64_t with_waiter(uint64_t state, uint64_t now_ns)
{
    return state + 1 - (now_ns << COUNT_BITS);
}

static int64_t accrued_ns(uint64_t state, uint64_t now_ns)
{
    return (int64_t)(state + ((state & COUNT_MASK) * now_ns << COUNT_BITS)) >> COUNT_BITS;
}

/* Goes from `*state` to `changed`, and takes what has accrued if `taken_ns` is not NULL. False if another came first.
 */
static bool change_state(struct contention *record, uint64_t *state, uint64_t changed, uint64_t now_ns,
                         uint64_t *taken_ns)
{
    const void *lock = record->lock;
    int64_t accrued = accrued_ns(changed, now_ns); /* negative if a wait has begun since `now_ns` */
    if (accrued > 0 ? taken_ns != NULL : (changed & COUNT_MASK) == 0)
        changed -= (uint64_t)accrued << COUNT_BITS;
    if (!atomic_compare_exchange_strong(&record->state, state, changed))
        return false;
    if (taken_ns)
        *taken_ns = accrued > 0 ? (uint64_t)accrued : 0;
    if (changed == 0) {
        contention_filter[contention_hash(lock)]--;
        records_in_use--;
    }
    return true;
}

bool contention_is_charged(const struct contention *contention, const struct locks_recording *recording)
{
    return contention && recording && contention->recording_id == recording->id;
}

/* Read the state first. It holds times, so the record can't pass to another lock and come to the same state. */
static bool is_for(const struct contention *record, uint64_t state, const struct locks_recording *recording,
                   const void *lock)
{
    return is_in_use(state) && record->lock == lock && contention_is_charged(record, recording);
}

static uint64_t take_accrued(struct contention *record, const struct locks_recording *recording, const void *lock,
                             uint64_t now_ns)
{
    uint64_t taken_ns = 0;
    for (uint64_t state = record->state; is_for(record, state, recording, lock);)
        if (change_state(record, &state, state, now_ns, &taken_ns))
            break;
    return taken_ns;
}

/* ---- Holds ---- */

struct hold_copy {
    struct stack_entry *entry;
    uint64_t from_ns, until_ns;
};

static void post_hold(struct contention *record, uint64_t generation, struct stack_entry *entry, uint64_t now_ns)
{
    uint64_t from_ns = atomic_exchange(&record->released_ns, now_ns);
    size_t index = 0;
    while (index < HOLD_CLASSES - 1 && now_ns >= from_ns + (SHORTEST_CLASS_NS << 3 * index))
        index++;
    struct hold *hold = &record->holds[index];
    if (atomic_exchange(&hold->generation, BEING_WRITTEN) == BEING_WRITTEN) /* by another reader of the lock */
        return;
    atomic_store_explicit(&hold->entry, entry, memory_order_release);
    atomic_store_explicit(&hold->from_ns, from_ns, memory_order_release);
    atomic_store_explicit(&hold->until_ns, now_ns, memory_order_release);
    atomic_store_explicit(&hold->generation, generation, memory_order_release);
}

/* All zeros if it is left from another table or another lock. */
static struct hold_copy read_hold(const struct contention *record, size_t index, uint64_t generation)
{
    const struct hold *hold = &record->holds[index];
    if (!generation || hold->generation != generation)
        return (struct hold_copy){0};
    struct hold_copy copy = {hold->entry, hold->from_ns, hold->until_ns};
    return hold->generation == generation && copy.until_ns >= record->began_ns ? copy : (struct hold_copy){0};
}

static struct stack_entry *latest_holder(const struct contention *record, const struct locks_recording *recording)
{
    struct hold_copy latest = {0};
    for (size_t index = 0; index < HOLD_CLASSES; index++) {
        struct hold_copy hold = read_hold(record, index, recording->generation);
        latest = hold.until_ns > latest.until_ns ? hold : latest;
    }
    return latest.entry;
}

struct stack_entry *contention_main_holder(struct contention *contention, const struct locks_recording *recording,
                                           uint64_t from_ns)
{
    struct stack_entry *holder = NULL;
    uint64_t longest_ns = 0;
    for (size_t index = 0; index < HOLD_CLASSES; index++) {
        struct hold_copy hold = read_hold(contention, index, recording->generation);
        uint64_t start_ns = hold.from_ns > from_ns ? hold.from_ns : from_ns;
        if (hold.until_ns > start_ns + longest_ns) {
            holder = hold.entry;
            longest_ns = hold.until_ns - start_ns;
        }
    }
    return holder ? holder : latest_holder(contention, recording);
}

/* ---- Waiters and holders ---- */

struct contention *contention_join(struct locks_recording *recording, const void *lock, code_id name, uint64_t now_ns)
{
    struct contention *first = &records[contention_hash(lock)];
    for (struct contention *record = first; may_be_contended(lock) && record < first + WINDOW; record++)
        for (uint64_t state = record->state; is_for(record, state, recording, lock);)
            if (atomic_compare_exchange_strong(&record->state, &state, with_waiter(state, now_ns)))
                return record;
    for (struct contention *record = first; record < first + WINDOW; record++) {
        if (record->state != 0 || !atomic_compare_exchange_strong(&record->state, &(uint64_t){0}, BEING_FILLED))
            continue;
        atomic_store_explicit(&record->lock, lock, memory_order_relaxed);
        atomic_store_explicit(&record->name, name, memory_order_relaxed);
        atomic_store_explicit(&record->recording_id, recording->id, memory_order_relaxed);
        atomic_store_explicit(&record->began_ns, now_ns, memory_order_relaxed);
        atomic_store_explicit(&record->released_ns, now_ns, memory_order_relaxed);
        records_in_use++;
        contention_filter[contention_hash(lock)]++;
        record->state = with_waiter(0, now_ns);
        return record;
    }
    return NULL;
}

void contention_leave(struct contention *contention, struct locks_recording *recording, uint64_t now_ns, bool has_lock)
{
    bool is_charged = contention_is_charged(contention, recording);
    struct stack_entry *holder = is_charged ? latest_holder(contention, recording) : NULL;
    code_id name = contention->name;
    uint64_t state = contention->state, taken_ns = 0;
    while (!change_state(contention, &state, state - 1 + (now_ns << COUNT_BITS), now_ns,
                         has_lock || !is_charged ? &taken_ns : NULL))
        continue;
    if (is_charged && taken_ns)
        (holder ? holder : lock_marker_entry(recording, name, CODE_UNKNOWN_HOLDER))->values[BLAMED_NS] += taken_ns;
}

static bool was_just_charged(const struct contention *record)
{
    uint64_t released_ns = record->released_ns;
    return released_ns != record->began_ns && clock_ns(CLOCK_MONOTONIC) - released_ns < LEAST_SPACING_NS;
}

/* The stack is taken while the lock is still held, so that a waiter can't wake before it is known. */
OVERHEAD_CODE void contention_release(const void *lock)
{
    struct rcu_read read = rcu_read_lock(&locks_rcu);
    struct locks_recording *recording = this_thread.profiler_depth ? NULL : read.target;
    uint64_t generation = recording ? recording->generation : 0;
    struct stack_entry *entry = NULL;
    struct contention *first = &records[contention_hash(lock)];
    for (struct contention *record = first; recording && record < first + WINDOW; record++) {
        if (!is_for(record, record->state, recording, lock) || was_just_charged(record))
            continue;
        entry = entry ? entry : lock_caller_entry(recording, record->name);
        uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
        if (is_for(record, record->state, recording, lock))
            post_hold(record, generation, entry, now_ns);
        entry->values[BLAMED_NS] += take_accrued(record, recording, lock, now_ns);
    }
    rcu_read_unlock(read);
}

void contentions_settle(struct locks_recording *recording, uint64_t now_ns, bool charges)
{
    for (struct contention *record = records; records_in_use && record < records + ARRAY_LENGTH(records); record++) {
        if (!is_in_use(record->state))
            continue;
        const void *lock = record->lock;
        code_id name = record->name;
        uint64_t taken_ns = take_accrued(record, recording, lock, now_ns);
        if (charges && taken_ns)
            lock_marker_entry(recording, name, CODE_STILL_HELD)->values[BLAMED_NS] += taken_ns;
    }
}

void contentions_forget(void)
{
    for (struct contention *record = records; record < records + ARRAY_LENGTH(records); record++)
        if (record->state)
            *record = (struct contention){0};
    for (size_t index = 0; index < ARRAY_LENGTH(contention_filter); index++)
        contention_filter[index] = 0;
    records_in_use = 0;
}
