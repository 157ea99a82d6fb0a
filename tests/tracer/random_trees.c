/* Random calls, returns, jumps and switches of stack, against a model that is handed each call's parent. */
#include <alloca.h>
#include <setjmp.h>
#include <string.h>
#include <ucontext.h>

#include "traced.h"

#define SEEDS 24
#define STEPS 20000
#define MAX_DEPTH 7
#define MAX_PATHS (STEPS + 1)
#define STRANDS 48 /* enough that some are bound to hash alike, wherever their stacks lie */

enum kind {
    PLAIN,
    TWIN,
    LARGE,
    GROWING,
    CATCHING,
    INLINED,
    KINDS
};
static const char *const names[KINDS] = {"plain", "twin", "large", "growing", "catching", "inlined"};

struct path {
    struct path *children[KINDS];
    uint64_t calls;
    uint64_t traced_calls;
};

struct landing {
    jmp_buf buffer;
    struct landing *outer;
};

struct call {
    struct path *path;
    struct landing *landing;
    int depth;
};

static struct path paths[MAX_PATHS];
static size_t path_count = 1;
static unsigned seed;
static int steps_left = STEPS;

static ucontext_t scheduler, strands[STRANDS];
static int current_strand;
static bool has_strands;

static PROF_NO_TRACE unsigned pick(unsigned bound)
{
    seed = seed * 1103515245 + 12345;
    return (seed >> 16) % bound;
}

static PROF_NO_TRACE struct call model_call(struct call caller, enum kind kind)
{
    struct path **path = &caller.path->children[kind];
    if (!*path)
        *path = &paths[path_count++];
    (*path)->calls++;
    return (struct call){*path, caller.landing, caller.depth + 1};
}

static PROF_NO_TRACE void jump(struct landing *landing)
{
    while (landing->outer && pick(2))
        landing = landing->outer;
    longjmp(landing->buffer, 1);
}

static void plain(struct call), twin(struct call), large(struct call), growing(struct call), catching(struct call);
static void (*const callees[])(struct call) = {plain, twin, large, growing, catching};

/* One place that calls through a pointer, and one that does not. */
#define ACT(call, ...)                                                   \
    while ((call).depth < MAX_DEPTH && steps_left > 0 && pick(4) != 0) { \
        unsigned action = pick(INLINED + 4);                             \
        steps_left--;                                                    \
        if (action < INLINED)                                            \
            callees[action](model_call(call, action));                   \
        else if (action == INLINED + 1)                                  \
            plain(model_call(call, PLAIN));                              \
        else if (action == INLINED + 2 && (call).landing)                \
            jump((call).landing);                                        \
        else if (action == INLINED + 3 && has_strands)                   \
            swapcontext(&strands[current_strand], &scheduler);           \
        else if (action == INLINED)                                      \
            __VA_ARGS__;                                                 \
    }

/* It makes one call, since a function that can switch stacks can't be inlined. */
static inline __attribute__((always_inline)) void inlined(struct call call)
{
    unsigned kind = pick(INLINED);
    if (call.depth < MAX_DEPTH && steps_left-- > 0)
        callees[kind](model_call(call, kind));
}

static KEPT void plain(struct call call)
{
    ACT(call, inlined(model_call(call, INLINED)))
}

static KEPT void twin(struct call call)
{
    ACT(call, inlined(model_call(call, INLINED)))
}

static KEPT void large(struct call call)
{
    char room[1500];
    __asm__ volatile("" : : "r"(room) : "memory");
    ACT(call, inlined(model_call(call, INLINED)))
}

static KEPT void growing(struct call call)
{
    ACT(call, __asm__ volatile("" : : "r"(alloca(16 + pick(200))) : "memory"))
}

static KEPT void catching(struct call caller)
{
    struct landing landing = {.outer = caller.landing};
    const struct call call = {caller.path, &landing, caller.depth};
    setjmp(landing.buffer);
    ACT(call, inlined(model_call(call, INLINED)))
}

static KEPT void walk(void)
{
    while (steps_left-- > 0)
        catching(model_call((struct call){.path = paths}, CATCHING));
}

/* Those that have not finished by the last step stay open. */
static KEPT void walk_in_strands(void)
{
    static char stacks[STRANDS][128 * 1024];
    for (current_strand = 0; current_strand < STRANDS; current_strand++) {
        ucontext_t *strand = &strands[current_strand];
        getcontext(strand);
        strand->uc_stack = (stack_t){.ss_sp = stacks[current_strand], .ss_size = sizeof stacks[0]};
        strand->uc_link = &scheduler;
        makecontext(strand, walk, 0);
    }
    while (steps_left > 0) {
        current_strand = (int)pick(STRANDS);
        swapcontext(&scheduler, &strands[current_strand]);
    }
}

/* NULL if the model has no such path. */
static PROF_NO_TRACE struct path *path_of(size_t node)
{
    if (node == ROOT_NODE || strcmp(name_of(node), "walk") == 0)
        return node == ROOT_NODE ? NULL : paths;
    struct path *parent = path_of(profile->nodes[node].parent);
    for (int kind = 0; parent && kind < KINDS; kind++)
        if (strcmp(name_of(node), names[kind]) == 0)
            return parent->children[kind];
    return NULL;
}

START_TEST(the_tree_equals_the_model)
{
    seed = (unsigned)_i;
    has_strands = _i % 3 == 0;
    TRACE(has_strands ? walk_in_strands() : walk(), .mode = _i % 2 ? PROF_MODE_COUNT : PROF_MODE_TRACE);
    for (size_t sample = 0; sample < profile->sample_count; sample++) {
        struct path *path = path_of(profile->samples[sample].node);
        if (path)
            path->traced_calls += value_of(sample, PROF_METRIC_CALLS);
    }
    uint64_t calls = 0, wrong = 0;
    for (size_t index = 1; index < path_count; index++) {
        calls += paths[index].calls;
        wrong += paths[index].traced_calls != paths[index].calls;
    }
    ck_assert_uint_gt(path_count, 1000);
    ck_assert_msg(wrong == 0, "%lu of %zu paths have the wrong count", wrong, path_count);
    ck_assert_uint_eq(sum_of(PROF_METRIC_CALLS), calls + (has_strands ? STRANDS + 1 : 1));
}
END_TEST

void add_random_tests(Suite *suite)
{
    tcase_add_loop_test(add_traced_case(suite, "random trees"), the_tree_equals_the_model, 0, SEEDS);
}
