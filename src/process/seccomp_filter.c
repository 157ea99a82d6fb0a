/*
 * A filter is a classic BPF program, whose jumps all go forward. For each system call, one pass follows every path that
 * it could take with any arguments.
 */
#include "process/seccomp_filter.h"

#include <linux/audit.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "base/array.h"
#include "process/system_calls.h"

#if defined(__x86_64__)
#define OWN_ARCHITECTURE AUDIT_ARCH_X86_64
#elif defined(__aarch64__)
#define OWN_ARCHITECTURE AUDIT_ARCH_AARCH64
#endif

#define SYSTEM_CALL_LIMIT 512

/* What the accumulator may hold at an instruction: a set of these. An instruction that is never reached has none. */
enum {
    HOLDS_NUMBER = 1,
    HOLDS_ARCHITECTURE = 2,
    HOLDS_UNKNOWN = 4,
};

struct analysis {
    size_t length;
    uint32_t number;
    enum filter_verdict verdict;
    uint8_t holds[BPF_MAXINSNS];
};

static enum filter_verdict worse(enum filter_verdict one, enum filter_verdict other)
{
    return one > other ? one : other;
}

static void reach(struct analysis *analysis, size_t at, unsigned holds)
{
    if (at < analysis->length)
        analysis->holds[at] |= (uint8_t)holds;
    else
        analysis->verdict = FILTER_FATAL;
}

static bool is_taken(const struct sock_filter *jump, uint32_t value)
{
    switch (BPF_OP(jump->code)) {
    case BPF_JEQ:
        return value == jump->k;
    case BPF_JGT:
        return value > jump->k;
    case BPF_JGE:
        return value >= jump->k;
    default:
        return value & jump->k;
    }
}

static void follow_branch(struct analysis *analysis, const struct sock_filter *jump, size_t next, unsigned holds)
{
    for (unsigned one = HOLDS_NUMBER; one <= HOLDS_UNKNOWN; one *= 2) {
        bool is_known = one != HOLDS_UNKNOWN && BPF_SRC(jump->code) == BPF_K;
        bool taken = is_taken(jump, one == HOLDS_NUMBER ? analysis->number : OWN_ARCHITECTURE);
        if (holds & one && (!is_known || taken))
            reach(analysis, next + jump->jt, one);
        if (holds & one && (!is_known || !taken))
            reach(analysis, next + jump->jf, one);
    }
}

static enum filter_verdict verdict_of(const struct sock_filter *result)
{
    uint32_t action = BPF_RVAL(result->code) == BPF_K ? result->k & SECCOMP_RET_ACTION_FULL : SECCOMP_RET_KILL;
    if (action == SECCOMP_RET_ALLOW || action == SECCOMP_RET_LOG)
        return FILTER_HARMLESS;
    /* An errno of 0 would pass for success. */
    return action == SECCOMP_RET_ERRNO && result->k & SECCOMP_RET_DATA ? FILTER_REFUSES : FILTER_FATAL;
}

static void follow(struct analysis *analysis, const struct sock_filter *instruction, size_t at)
{
    const unsigned holds = analysis->holds[at], load = BPF_LD | BPF_W | BPF_ABS;
    if (BPF_CLASS(instruction->code) == BPF_RET)
        analysis->verdict = worse(analysis->verdict, verdict_of(instruction));
    else if (instruction->code == (BPF_JMP | BPF_JA))
        reach(analysis, at + 1 + instruction->k, holds);
    else if (BPF_CLASS(instruction->code) == BPF_JMP)
        follow_branch(analysis, instruction, at + 1, holds);
    else if (instruction->code == load && instruction->k == offsetof(struct seccomp_data, nr))
        reach(analysis, at + 1, HOLDS_NUMBER);
    else if (instruction->code == load && instruction->k == offsetof(struct seccomp_data, arch))
        reach(analysis, at + 1, HOLDS_ARCHITECTURE);
    else
        reach(analysis, at + 1, HOLDS_UNKNOWN);
}

static enum filter_verdict judge_call(const struct sock_fprog *filter, uint32_t number)
{
    struct analysis analysis = {.length = filter->len, .number = number};
    reach(&analysis, 0, HOLDS_UNKNOWN);
    for (size_t at = 0; at < filter->len; at++)
        if (analysis.holds[at])
            follow(&analysis, &filter->filter[at], at);
    return analysis.verdict;
}

enum filter_verdict seccomp_filter_judge(const struct sock_fprog *filter, bool makes_any_call)
{
    static const uint16_t vital[] = {VITAL_SYSTEM_CALLS}, others[] = {OTHER_SYSTEM_CALLS};
    if (filter->len > BPF_MAXINSNS)
        return FILTER_FATAL;
    for (size_t index = 0; index < ARRAY_LENGTH(vital); index++)
        if (judge_call(filter, vital[index]) != FILTER_HARMLESS)
            return FILTER_FATAL;
    enum filter_verdict verdict = FILTER_HARMLESS;
    for (uint32_t index = 0; index < (makes_any_call ? SYSTEM_CALL_LIMIT : ARRAY_LENGTH(others)); index++)
        verdict = worse(verdict, judge_call(filter, makes_any_call ? index : others[index]));
    return verdict;
}
