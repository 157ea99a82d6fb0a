/*
 * Two open-addressed tables share the numbers: single labels, then nested sets. A search passes over a slot that is
 * still being filled, so one set may get two numbers. That is harmless, since profiles compare labels by their text.
 */
#include "runtime/labels/labels.h"

#include <stdatomic.h>
#include <string.h>

#include "base/utf8.h"
#include "runtime/pages.h"
#include "runtime/race_checker.h"
#include "runtime/random.h"
#include "runtime/rcu.h"

#define NESTED_SLOTS 32768u
#define NUMBERS (SINGLE_LABEL_NUMBERS + NESTED_SLOTS)

_Static_assert(NUMBERS <= UINT16_MAX, "events and holds have 16 bits for a number");

/* It stands for every key past the limit, and is in neither table. */
#define OVERFLOW_OF_KEYS 1u

#define SLOT_FREE 0
#define SLOT_BEING_FILLED 1
/* Two bits of a slot's hash. A set that is about to be freed loses the second, so that no search finds it. */
#define SLOT_FILLED (UINT32_C(1) << 30)
#define SLOT_FINDABLE (UINT32_C(1) << 31)

struct record {
    struct label_set set;
    uint32_t single;    /* the set of its own label alone */
    uint32_t key;       /* the set of its key with the value LABEL_OVERFLOW, which stands for the key */
    atomic_uint values; /* if it stands for a key */
    atomic_uint holders;
    atomic_uint stamp; /* the last period in which it was used */
};

struct text {
    char key[MAX_KEY_BYTES + 1];
    char value[MAX_VALUE_BYTES + 1];
};

struct table {
    uint32_t first, slots;
};

static const struct table singles = {OVERFLOW_OF_KEYS + 1, SINGLE_LABEL_NUMBERS - OVERFLOW_OF_KEYS - 1};
static const struct table nested = {SINGLE_LABEL_NUMBERS, NESTED_SLOTS};

struct storage {
    _Atomic uint32_t hashes[NUMBERS];
    struct record records[NUMBERS];
    struct text texts[SINGLE_LABEL_NUMBERS];
};

/* Mapped for the first label. Until then, the only numbers are LABELS_NONE and OVERFLOW_OF_KEYS. */
static _Atomic(struct storage *) storage;
static atomic_uint key_count, label_count, nested_count;

/* A set as it is looked for. The text need not end at its size. */
struct wanted {
    const char *key, *value;
    size_t key_size, value_size;
    uint32_t parent, single; /* of a nested set, in place of the text */
    uint32_t hash;
};

const struct label_set *label_set_by_number(uint32_t labels)
{
    static const struct label_set overflow = {LABELS_NONE, LABEL_OVERFLOW, LABEL_OVERFLOW};
    static const struct label_set none;
    if (labels <= OVERFLOW_OF_KEYS)
        return labels == LABELS_NONE ? &none : &overflow;
    return &storage->records[labels].set;
}

/* ---- The tables ---- */

static uint32_t finish_hash(uint64_t hash)
{
    return (uint32_t)mix_bits(hash) | SLOT_FILLED | SLOT_FINDABLE;
}

static bool is_text(const char *stored, const char *text, size_t size)
{
    return memcmp(stored, text, size) == 0 && stored[size] == '\0';
}

static bool matches(uint32_t number, const struct wanted *wanted)
{
    if (wanted->parent != LABELS_NONE)
        return storage->records[number].set.parent == wanted->parent &&
               storage->records[number].single == wanted->single;
    return is_text(storage->texts[number].key, wanted->key, wanted->key_size) &&
           is_text(storage->texts[number].value, wanted->value, wanted->value_size);
}

static uint32_t find(struct table table, const struct wanted *wanted)
{
    for (uint32_t probe = 0; probe < table.slots; probe++) {
        uint32_t number = table.first + (wanted->hash % table.slots + probe) % table.slots;
        uint32_t hash = atomic_load_explicit(&storage->hashes[number], memory_order_acquire);
        if (hash == SLOT_FREE)
            break;
        if (hash == wanted->hash && matches(number, wanted))
            return number;
    }
    return LABELS_NONE;
}

static void fill(uint32_t number, const struct wanted *wanted, uint32_t key)
{
    struct record *record = &storage->records[number];
    if (wanted->parent == LABELS_NONE) {
        struct text *text = &storage->texts[number];
        race_checker_look_away();
        *text = (struct text){0};
        memcpy(text->key, wanted->key, wanted->key_size);
        memcpy(text->value, wanted->value, wanted->value_size);
        race_checker_look_back();
        record->set = (struct label_set){LABELS_NONE, text->key, text->value};
    } else {
        record->set = *label_set_by_number(wanted->single);
        record->set.parent = wanted->parent;
    }
    record->single = wanted->parent == LABELS_NONE ? number : wanted->single;
    record->key = key == LABELS_NONE ? number : key;
    record->values = 0;
    record->stamp = current_period;
}

/* A `key` of LABELS_NONE makes the set that stands for a key. */
static uint32_t add(struct table table, const struct wanted *wanted, uint32_t key)
{
    for (uint32_t probe = 0; probe < table.slots; probe++) {
        uint32_t number = table.first + (wanted->hash % table.slots + probe) % table.slots;
        if (!atomic_compare_exchange_strong(&storage->hashes[number], &(uint32_t){SLOT_FREE}, SLOT_BEING_FILLED))
            continue;
        fill(number, wanted, key);
        storage->hashes[number] = wanted->hash;
        return number;
    }
    return OVERFLOW_OF_KEYS;
}

/* Threads that arrive together may pass a limit by a few, which the tables have room for. */
static bool take_place(atomic_uint *count, unsigned limit)
{
    if (*count >= limit)
        return false;
    ++*count;
    return true;
}

/* ---- Single labels ---- */

static size_t kept_size(const char *text, size_t limit)
{
    return utf8_cut(text, strnlen(text, limit));
}

static uint64_t hash_text(uint64_t hash, const char *text, size_t size)
{
    for (size_t index = 0; index < size; index++)
        hash = hash * 33 + (unsigned char)text[index];
    return mix_bits(hash);
}

static struct wanted wanted_label(const char *key, const char *value)
{
    struct wanted wanted = {key, value, kept_size(key, MAX_KEY_BYTES), kept_size(value, MAX_VALUE_BYTES), 0, 0, 0};
    wanted.hash = finish_hash(hash_text(hash_text(0, key, wanted.key_size), value, wanted.value_size));
    return wanted;
}

static uint32_t find_or_add_key(const char *key)
{
    struct wanted wanted = wanted_label(key, LABEL_OVERFLOW);
    uint32_t number = find(singles, &wanted);
    if (number != LABELS_NONE)
        return number;
    return take_place(&key_count, MAX_LABEL_KEYS) ? add(singles, &wanted, LABELS_NONE) : OVERFLOW_OF_KEYS;
}

static bool map_storage(void)
{
    struct storage *mapped = pages_map(sizeof *mapped);
    if (!atomic_compare_exchange_strong(&storage, &(struct storage *){NULL}, mapped))
        pages_unmap(mapped, sizeof *mapped);
    return storage != NULL;
}

uint32_t label_single(const char *key, const char *value, bool *overflowed)
{
    if (!storage && !map_storage()) {
        *overflowed = true;
        return OVERFLOW_OF_KEYS;
    }
    struct wanted wanted = wanted_label(key, value);
    uint32_t number = find(singles, &wanted);
    if (number != LABELS_NONE)
        return number;
    uint32_t of_key = find_or_add_key(key);
    if (of_key != OVERFLOW_OF_KEYS && label_count < MAX_LABELS &&
        take_place(&storage->records[of_key].values, MAX_VALUES_OF_KEY)) {
        label_count++;
        return add(singles, &wanted, of_key);
    }
    *overflowed = true;
    return of_key;
}

bool label_is_single(uint32_t single, const char *key, const char *value)
{
    return single > OVERFLOW_OF_KEYS &&
           atomic_load_explicit(&storage->hashes[single], memory_order_acquire) & SLOT_FINDABLE &&
           strcmp(storage->texts[single].value, value) == 0 && strcmp(storage->texts[single].key, key) == 0;
}

/* ---- Nested sets ---- */

static uint32_t key_of(uint32_t labels)
{
    return labels == OVERFLOW_OF_KEYS ? labels : storage->records[labels].key;
}

static uint32_t nest(uint32_t parent, uint32_t single, bool *overflowed)
{
    if (parent == LABELS_NONE)
        return single;
    struct wanted wanted = {.parent = parent, .single = single, .hash = finish_hash((uint64_t)parent << 32 | single)};
    uint32_t number = find(nested, &wanted);
    if (number != LABELS_NONE)
        return number;
    if (take_place(&nested_count, MAX_NESTED_SETS))
        return add(nested, &wanted, key_of(single));
    *overflowed = true;
    return key_of(single);
}

/* The text is compared, in case the key has two numbers. */
static uint32_t without_key(uint32_t labels, const char *key, bool *overflowed)
{
    if (labels == LABELS_NONE)
        return labels;
    const struct label_set *set = label_set_by_number(labels);
    if (strcmp(set->key, key) == 0)
        return set->parent;
    uint32_t parent = without_key(set->parent, key, overflowed);
    return parent == set->parent ? labels : nest(parent, storage->records[labels].single, overflowed);
}

uint32_t labels_with(uint32_t labels, uint32_t single, bool *overflowed)
{
    if (labels == LABELS_NONE)
        return single;
    return nest(without_key(labels, label_set_by_number(single)->key, overflowed), single, overflowed);
}

/* ---- Recycling ---- */

/* Threads share the record, so it is written only if it must be. */
void labels_keep(uint32_t labels)
{
    if (labels > OVERFLOW_OF_KEYS && storage->records[labels].stamp != current_period)
        atomic_store_explicit(&storage->records[labels].stamp, current_period, memory_order_relaxed);
}

void labels_hold(uint32_t labels)
{
    if (labels > OVERFLOW_OF_KEYS)
        storage->records[labels].holders++;
}

void labels_release(uint32_t labels)
{
    labels_keep(labels);
    if (labels > OVERFLOW_OF_KEYS)
        storage->records[labels].holders--;
}

/* The holders come first, since a release stamps before it lets go. */
static bool is_in_use(uint32_t number)
{
    return storage->records[number].holders > 0 || storage->records[number].stamp == current_period;
}

#define FOR_EACH_SET(number)                                              \
    for (uint32_t number = singles.first; (number) < NUMBERS; (number)++) \
        if (storage->hashes[number] & SLOT_FILLED)

static void keep_what_sets_are_made_of(void)
{
    FOR_EACH_SET(number) {
        for (uint32_t set = is_in_use(number) ? number : 0; set > OVERFLOW_OF_KEYS;
             set = storage->records[set].set.parent) {
            labels_keep(set);
            labels_keep(storage->records[set].single);
            labels_keep(storage->records[set].key);
        }
    }
}

static void free_set(uint32_t number)
{
    if (number >= nested.first)
        nested_count--;
    else if (storage->records[number].key == number)
        key_count--;
    else
        label_count--;
    storage->hashes[number] = SLOT_FREE;
}

void labels_recycle(struct rcu_ptr *readers, void (*keep_others)(void))
{
    if (key_count == 0)
        return;
    keep_others();
    keep_what_sets_are_made_of();
    FOR_EACH_SET(number)
        if (!is_in_use(number))
            storage->hashes[number] &= ~SLOT_FINDABLE;
    /* Whoever found one of those just before is holding it by the end of this. */
    bool may_free = rcu_synchronize(readers);
    keep_others();
    keep_what_sets_are_made_of();
    FOR_EACH_SET(number) {
        if (!may_free || is_in_use(number))
            storage->hashes[number] |= SLOT_FINDABLE;
        else if (!(storage->hashes[number] & SLOT_FINDABLE) && number < nested.first &&
                 storage->records[number].key != number)
            storage->records[storage->records[number].key].values--;
    }
    FOR_EACH_SET(number)
        if (!(storage->hashes[number] & SLOT_FINDABLE))
            free_set(number);
}
