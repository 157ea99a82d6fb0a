#include "model/durations.h"

#include <stdlib.h>

uint64_t durations_count(const struct durations *durations)
{
    uint64_t count = 0;
    for (size_t i = 0; i < durations->bucket_count; i++)
        count = add_capped(count, durations->buckets[i].count);
    return count;
}

uint64_t durations_percentile(const struct durations *durations, unsigned percent)
{
    uint64_t count = durations_count(durations);
    uint64_t rank = count / 100 * percent + (count % 100 * percent + 99) / 100; /* rounded up, without overflow */
    if (rank == count)
        return durations->max_ns; /* the one duration that is known exactly */
    uint64_t seen = 0;
    for (size_t i = 0; i < durations->bucket_count; i++) {
        seen = add_capped(seen, durations->buckets[i].count);
        if (seen >= rank && durations->buckets[i].ns < durations->max_ns)
            return durations->buckets[i].ns;
    }
    return durations->max_ns;
}

static int by_duration(const void *left, const void *right)
{
    const struct duration_bucket *a = left, *b = right;
    return (a->ns > b->ns) - (a->ns < b->ns);
}

/* Sorts the buckets, joins equal ones and drops empty ones. Returns how many are left. */
static size_t tidy(struct duration_bucket *buckets, size_t count)
{
    qsort(buckets, count, sizeof *buckets, by_duration);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        if (kept > 0 && buckets[kept - 1].ns == buckets[i].ns)
            buckets[kept - 1].count = add_capped(buckets[kept - 1].count, buckets[i].count);
        else if (buckets[i].count > 0)
            buckets[kept++] = buckets[i];
    }
    return kept;
}

bool durations_merge(struct durations *into, const struct durations *from)
{
    size_t count = into->bucket_count;
    struct duration_bucket *buckets = reallocarray(into->buckets, count + from->bucket_count + 1, sizeof *buckets);
    if (!buckets)
        return false;
    for (size_t i = 0; i < from->bucket_count; i++)
        buckets[count++] = from->buckets[i];
    into->buckets = buckets;
    into->bucket_count = tidy(buckets, count);
    into->total_ns = add_capped(into->total_ns, from->total_ns);
    if (from->max_ns > into->max_ns)
        into->max_ns = from->max_ns;
    return true;
}
