#include "symbols/cache.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/auxv.h>

#include "base/array.h"
#include "imports/libraries.h"
#include "symbols/debug_frames.h"
#include "symbols/loaded.h"
#include "symbols/symbols.h"

/* An unloaded library that no round has used for this long is let go, so that plug-ins that come and go don't add up.
 */
#define IDLE_ROUNDS_MAX 16

/* Decoded DWARF is kept unless there is more than this. The heap around it can take several times as much. */
#define HELD_WHILE_NAMING ((size_t)16 << 20)
#define HELD_BETWEEN_PROFILES ((size_t)4 << 20)

/* Weak, so that a static program with an allocator of its own is not given glibc's too. */
__attribute__((weak)) int malloc_trim(size_t pad);

struct cached_binary {
    struct binary *binary;
    uint64_t last_round;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int holder_cancel_state;

static struct cache {
    struct cached_binary *entries;
    size_t count, capacity;
    uint64_t round;
    bool is_prepared;
} cache;

void cache_lock(void)
{
    pthread_mutex_lock(&lock);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &holder_cancel_state);
}

void cache_unlock(void)
{
    int state = holder_cancel_state;
    pthread_mutex_unlock(&lock);
    pthread_setcancelstate(state, NULL);
}

static void remove_entry(struct cached_binary *entry)
{
    binary_close(entry->binary);
    *entry = cache.entries[--cache.count];
}

void cache_start_round(void)
{
    cache.round++;
    for (size_t i = cache.count; i-- > 0;) {
        struct cached_binary *entry = &cache.entries[i];
        if ((cache.round - entry->last_round) % IDLE_ROUNDS_MAX == 0 &&
            !loaded_visit(entry->binary->module, NULL, NULL))
            remove_entry(entry);
    }
}

static void release_above(size_t limit)
{
    size_t held = 0;
    for (size_t i = 0; i < cache.count; i++) {
        const struct debug_info *info = cache.entries[i].binary->debug_info;
        held += info ? debug_info_held_size(info) : 0;
    }
    if (held <= limit)
        return;
    for (size_t i = 0; i < cache.count; i++)
        if (cache.entries[i].binary->debug_info)
            debug_info_release(cache.entries[i].binary->debug_info);
    /* The answers that are kept lie between what was freed, so free alone gives little back. */
    if (malloc_trim)
        malloc_trim(0);
}

void cache_release_if_large(void)
{
    release_above(HELD_WHILE_NAMING);
}

void cache_end_round(void)
{
    for (size_t i = 0; i < cache.count; i++)
        if (cache.entries[i].binary->debug_info)
            debug_info_rest(cache.entries[i].binary->debug_info);
    release_above(HELD_BETWEEN_PROFILES);
}

struct binary *cache_binary(uint32_t module)
{
    for (size_t i = 0; i < cache.count; i++) {
        struct cached_binary *entry = &cache.entries[i];
        if (entry->binary->module != module)
            continue;
        if (entry->last_round == cache.round || binary_is_sound(entry->binary)) {
            entry->last_round = cache.round;
            return entry->binary;
        }
        remove_entry(entry);
        break;
    }
    struct binary *binary = ARRAY_RESERVE(cache.entries, cache.capacity, cache.count + 1) ? binary_open(module) : NULL;
    if (binary)
        cache.entries[cache.count++] = (struct cached_binary){binary, cache.round};
    return binary;
}

prof_status symbols_prepare(void)
{
    prof_status loaded = libraries_load();
    if (loaded != PROF_OK)
        return loaded;
    cache_lock();
    if (!cache.is_prepared) {
        uint32_t executable = code_module(code_at(getauxval(AT_PHDR)));
        cache.is_prepared = module_by_number(executable) && cache_binary(executable);
    }
    debug_frames_load();
    cache_unlock();
    return PROF_OK;
}

void symbols_after_fork(void)
{
    /* What another thread was changing can't be trusted, even to be freed. */
    if (pthread_mutex_trylock(&lock) != 0)
        cache = (struct cache){0};
    pthread_mutex_init(&lock, NULL);
}
