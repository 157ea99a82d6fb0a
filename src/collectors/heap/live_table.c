/* A trie on the address's hash, like the stack table. A block takes the first free way on its path; nodes stay. */
#include "collectors/heap/live_table.h"

#include "runtime/arena.h"
#include "runtime/random.h"

#define ROOT_BITS 10
#define WAY_BITS 2
#define WAYS (1 << WAY_BITS)

#define KEY_FREE 0
#define KEY_BEING_FILLED 1
#define TAG_SHIFT 48 /* above the address, below the byte that memory tagging uses */
#define THINNING_SHIFT 56

/* The last part of max_memory is used up in levels, and a block kept at each stands for twice as much. */
#define THINNING_LEVELS 32
#define FIRST_LEVEL_BYTES UINT64_C(32)
#define MIN_RESERVE ((size_t)256 * 1024)
#define MAX_RESERVE ((size_t)2 * 1024 * 1024)

/* A search reads only the first cache line. */
struct node {
    _Atomic uintptr_t keys[WAYS];
    _Atomic(struct node *) children[WAYS];
    struct {
        _Atomic(struct stack_entry *) entry;
        _Atomic uint64_t size_and_thinning;
    } blocks[WAYS];
};

struct live_table {
    _Alignas(64) struct arena *arena;
    size_t thin_above_bytes;
    size_t nodes_per_level;
    atomic_size_t reserve_nodes;
    bool is_filtered;
    atomic_bool is_thinned;
    atomic_bool is_used; /* spares a short pass the walk */
    _Atomic(struct node *) roots[1 << ROOT_BITS];
};

_Atomic uint16_t live_filter[1 << LIVE_FILTER_BITS];
_Atomic uint16_t live_unfiltered_tables; /* that are in use */

struct live_table *live_table_create(size_t max_memory, bool gets_most_blocks)
{
    size_t share = max_memory / 8 < MAX_RESERVE ? max_memory / 8 : MAX_RESERVE;
    size_t reserve = share > MIN_RESERVE ? share : MIN_RESERVE;
    /* The reserve must be there even if other collectors have taken everything. */
    struct arena *arena = arena_create(max_memory + reserve < reserve ? max_memory : max_memory + reserve);
    if (!arena)
        return NULL;
    _Static_assert(sizeof(struct live_table) < ARENA_FLOOR, "can't be refused");
    struct live_table *table = arena_allocate(arena, sizeof *table);
    table->arena = arena;
    table->is_filtered = !gets_most_blocks;
    table->thin_above_bytes = max_memory - share;
    table->nodes_per_level = reserve / sizeof(struct node) / THINNING_LEVELS;
    return table;
}

/* ---- Paths ---- */

struct path {
    _Atomic(struct node *) *link;
    uint64_t turns;
};

static struct path path_to(struct live_table *table, const void *block)
{
    uint64_t hash = mix_bits((uintptr_t)block);
    return (struct path){&table->roots[hash % (1 << ROOT_BITS)], hash >> ROOT_BITS};
}

/* The next node, or NULL with the path left at the empty link. */
static struct node *advance(struct path *path)
{
    struct node *node = atomic_load_explicit(path->link, memory_order_acquire);
    if (node) {
        path->link = &node->children[path->turns % WAYS];
        path->turns >>= WAY_BITS;
    }
    return node;
}

static uintptr_t key_of(const void *block, uint8_t tag)
{
    return (uintptr_t)block ^ (uintptr_t)tag << TAG_SHIFT;
}

/* ---- Adding and removing ---- */

static void count_in_filter(const struct live_table *table, uintptr_t address, int change)
{
    if (table->is_filtered)
        *live_filter_count(address) += (uint16_t)change;
}

/* The count goes up first, since a thread that finds the table in use will free its block without another look. */
static void mark_used(struct live_table *table)
{
    live_unfiltered_tables += !table->is_filtered;
    if (atomic_exchange(&table->is_used, true))
        live_unfiltered_tables -= !table->is_filtered;
}

static void mark_unused(struct live_table *table)
{
    if (table->is_used && atomic_exchange(&table->is_used, false))
        live_unfiltered_tables -= !table->is_filtered;
}

static inline bool take_way(struct node *node, size_t way, const void *address, struct live_block block)
{
    if (!atomic_compare_exchange_strong(&node->keys[way], &(uintptr_t){KEY_FREE}, KEY_BEING_FILLED))
        return false;
    atomic_store_explicit(&node->blocks[way].entry, block.entry, memory_order_release);
    atomic_store_explicit(&node->blocks[way].size_and_thinning, block.size | (uint64_t)block.thinning << THINNING_SHIFT,
                          memory_order_relaxed);
    atomic_store_explicit(&node->keys[way], key_of(address, 0), memory_order_release);
    return true;
}

static inline bool take_free_way(struct path *path, const void *address, struct live_block block)
{
    for (struct node *node; (node = advance(path));)
        for (size_t way = 0; way < WAYS; way++)
            if (atomic_load_explicit(&node->keys[way], memory_order_relaxed) == KEY_FREE &&
                take_way(node, way, address, block))
                return true;
    return false;
}

/* Nearly always false, so the ways of a node are compared without a branch. */
static inline bool holds(struct path path, const void *address)
{
    bool is_found = false;
    for (struct node *node; (node = advance(&path));)
#pragma GCC unroll 4
        for (size_t way = 0; way < WAYS; way++)
            is_found |= atomic_load_explicit(&node->keys[way], memory_order_relaxed) == key_of(address, 0);
    return is_found;
}

static bool extend_path(struct live_table *table, struct path *path, const void *address, struct live_block block)
{
    struct node *spare = NULL;
    do {
        spare = spare ? spare : arena_allocate(table->arena, sizeof *spare);
        if (!spare) {
            table->is_thinned = true;
            return false;
        }
        if (atomic_compare_exchange_strong(path->link, &(struct node *){NULL}, spare))
            spare = NULL;
    } while (!take_free_way(path, address, block));
    return true;
}

/* Tosses coins until the block stands for as much as the level asks. False if it lost one. */
static bool survives_thinning(struct live_table *table, struct live_block *block, uint64_t weight_bytes,
                              uint64_t *random)
{
    size_t level = table->reserve_nodes / table->nodes_per_level;
    uint64_t wanted_bytes = FIRST_LEVEL_BYTES << (level < THINNING_LEVELS ? level : THINNING_LEVELS);
    while ((weight_bytes + 1) << block->thinning < wanted_bytes)
        block->thinning++;
    if (block->thinning && !table->is_thinned)
        table->is_thinned = true;
    if (random_next(random) % (UINT64_C(1) << block->thinning) != 0)
        return false;
    table->reserve_nodes++;
    return true;
}

bool live_table_add(struct live_table *table, const void *block, struct live_block *record, uint64_t weight_bytes,
                    uint64_t *random, struct live_block *replaced)
{
    struct path path = path_to(table, block);
    replaced->entry = NULL;
    if (!table->is_used)
        mark_used(table);
    else if (may_be_live(block) && holds(path, block))
        *replaced = live_table_retag(table, block, 0, TAG_FREED);
    bool is_kept = take_free_way(&path, block, *record);
    if (!is_kept &&
        (arena_bytes_in_use() <= table->thin_above_bytes || survives_thinning(table, record, weight_bytes, random)))
        is_kept = extend_path(table, &path, block, *record);
    if (is_kept)
        count_in_filter(table, (uintptr_t)block, 1);
    return is_kept;
}

static struct live_block read_way(const struct node *node, size_t way)
{
    uint64_t packed = node->blocks[way].size_and_thinning;
    return (struct live_block){node->blocks[way].entry, packed % (UINT64_C(1) << THINNING_SHIFT),
                               (unsigned)(packed >> THINNING_SHIFT)};
}

struct live_block live_table_retag(struct live_table *table, const void *block, uint8_t from, uint8_t to)
{
    struct path path = path_to(table, block);
    for (struct node *node; (node = advance(&path));) {
        for (size_t way = 0; way < WAYS; way++) {
            uintptr_t key = key_of(block, from);
            if (atomic_load_explicit(&node->keys[way], memory_order_relaxed) != key)
                continue;
            /* Tags repeat, so two resizes of one address may have the same. Each takes a record of its own. */
            if (from != 0 && !atomic_compare_exchange_strong(&node->keys[way], &key,
                                                             to == TAG_FREED ? KEY_BEING_FILLED : key_of(block, to)))
                continue;
            if (to != TAG_FREED) {
                atomic_store_explicit(&node->keys[way], key_of(block, to), memory_order_release);
                return (struct live_block){0};
            }
            struct live_block freed = read_way(node, way);
            atomic_store_explicit(&node->keys[way], KEY_FREE, memory_order_release);
            count_in_filter(table, (uintptr_t)block, -1);
            return freed;
        }
    }
    return (struct live_block){0};
}

/* ---- Whole tables ---- */

struct visit {
    struct live_table *table;
    live_visitor *visitor; /* may be NULL */
    void *context;
    bool removes;
};

static void visit_way(struct node *node, size_t way, const struct visit *visit)
{
    uintptr_t key = node->keys[way];
    if (key == KEY_FREE || key == KEY_BEING_FILLED)
        return;
    struct live_block block = read_way(node, way);
    /* If the way has changed hands meanwhile, what was read may be a mix of two blocks. */
    if (((node->keys[way] ^ key) & ~key_of(NULL, UINT8_MAX)) != 0)
        return;
    struct stack_entry *entry = visit->visitor ? visit->visitor(block, visit->context) : NULL;
    if (visit->removes) {
        atomic_store_explicit(&node->keys[way], KEY_FREE, memory_order_relaxed);
        count_in_filter(visit->table, key, -1);
    } else if (entry != block.entry) {
        atomic_compare_exchange_strong(&node->blocks[way].entry, &block.entry, entry);
    }
}

static void visit_node(struct node *node, const struct visit *visit)
{
    for (size_t way = 0; node && way < WAYS; way++) {
        visit_way(node, way, visit);
        visit_node(node->children[way], visit);
    }
}

static void visit_table(const struct visit *visit)
{
    for (size_t root = 0; visit->table->is_used && root < 1 << ROOT_BITS; root++)
        visit_node(visit->table->roots[root], visit);
}

void live_table_visit(struct live_table *table, live_visitor *visit, void *context)
{
    visit_table(&(struct visit){table, visit, context, .removes = false});
}

void live_table_empty(struct live_table *table, live_visitor *visit, void *context)
{
    visit_table(&(struct visit){table, visit, context, .removes = true});
    mark_unused(table);
}

bool live_table_is_thinned(const struct live_table *table)
{
    return table->is_thinned;
}

void live_table_destroy(struct live_table *table)
{
    if (table)
        live_table_empty(table, NULL, NULL);
    live_table_abandon(table);
}

void live_table_abandon(struct live_table *table)
{
    if (!table)
        return;
    mark_unused(table);
    arena_destroy(table->arena);
}
