/* The instructions collector: single-steps the thread that starts the session, and counts by stack. */
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/error.h"
#include "base/text.h"
#include "collectors/instructions/recording.h"
#include "collectors/stacks.h"
#include "process/signal_stack.h"
#include "runtime/race_checker.h"
#include "runtime/task_file.h"
#include "runtime/trap_flag.h"
#include "unwind/modules.h"

#define TEXT_OF_(number) #number
#define TEXT_OF(number) TEXT_OF_(number)

static const char *const interruption_notes[] = {
    [INTERRUPTED_BY_LIMIT] =
        "Instructions were counted only up to the limit: " TEXT_OF(MOST_INSTRUCTIONS) " in all, or " TEXT_OF(
            MOST_TRAPS) " that need a trap, such as floating-point and vector ones. Use a smaller input, or write a "
                        "benchmark and run it with --instructions.",
    [INTERRUPTED_BY_HANDLER] = "Instructions were counted only until the program set a handler for SIGTRAP, which "
                               "counting needs. Set it outside the scope, and restore the default before.",
    [INTERRUPTED_BY_JUMP] = "Instructions were counted only until the program jumped out of a signal handler, or "
                            "cleared the processor's trap flag. Write a benchmark and run it with --instructions.",
    [INTERRUPTED_BY_THREAD] = "Instructions were not counted after another thread resumed the session. Call "
                              "prof_resume on the thread that started it.",
    [INTERRUPTED_BY_CLONE] = "Instructions were counted only until the program started a thread or process from a "
                             "ninth place in its code. Write a benchmark and run it with --instructions.",
};

/* ---- The calling thread. The trap flag itself is set as the call into the library returns: see api_call.h. ---- */

static bool change_trap_mask(int how)
{
    uint64_t trap = UINT64_C(1) << (SIGTRAP - 1), old = 0;
    syscall(SYS_rt_sigprocmask, how, &trap, &old, sizeof trap);
    return old & trap;
}

static void begin_stepping(void)
{
    signal_stack_provide();
    seems_to_block_trap |= change_trap_mask(SIG_UNBLOCK);
    this_thread.has_lost_trap_flag = false;
    this_thread.is_stepped = true;
}

static void end_stepping(void)
{
    trap_flag_exchange(false);
    this_thread.is_stepped = false;
    if (seems_to_block_trap)
        change_trap_mask(SIG_BLOCK);
    seems_to_block_trap = false;
}

static bool is_being_debugged(void)
{
    char status[512];
    const char *tracer =
        task_file_read(gettid(), "status", status, sizeof status) > 0 ? strstr(status, "TracerPid:") : NULL;
    return tracer && strtol(tracer + strlen("TracerPid:"), NULL, 10) != 0;
}

/* Faults stay open, since the interpreter may meet one that the program would have handled. */
static bool claim_trap_signal(void)
{
    struct sigaction old, ours = {.sa_sigaction = handle_trap, .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART};
    sigfillset(&ours.sa_mask);
    sigdelset(&ours.sa_mask, SIGSEGV);
    sigdelset(&ours.sa_mask, SIGBUS);
    return sigaction(SIGTRAP, NULL, &old) == 0 &&
           (old.sa_sigaction == handle_trap || (old.sa_handler == SIG_DFL && sigaction(SIGTRAP, &ours, NULL) == 0));
}

/* No recording is resumed, so the first trap ends the stepping. */
static bool traps_arrive(void)
{
    begin_stepping();
    trap_flag_exchange(true);
    bool has_trapped = !this_thread.is_stepped;
    end_stepping();
    return has_trapped;
}

static prof_status check_stepping(void)
{
    if (race_checker_is_present())
        return fail(PROF_ERR_UNAVAILABLE, "Instructions can't be counted under ThreadSanitizer");
    if (is_being_debugged())
        return fail(PROF_ERR_UNAVAILABLE,
                    "Instructions can't be counted under a debugger or strace, which takes the traps");
    if (!claim_trap_signal())
        return fail(PROF_ERR_UNAVAILABLE, "Instructions can't be counted while the program handles or ignores SIGTRAP");
    signal_stack_prepare();
    if (!traps_arrive())
        return fail(PROF_ERR_UNAVAILABLE,
                    "Instructions can't be counted under valgrind, or an emulator without x86's trap flag");
    return PROF_OK;
}

/* ---- The collector ---- */

static uint32_t own_shared_module(void)
{
    uint32_t number = code_module(code_at((uintptr_t)handle_trap));
    const struct code_module *module = module_by_number(number);
    return module && starts_with(path_file_name(module->path), "libprof") ? number : MODULE_NONE;
}

static prof_status open_recording(const struct collector_settings *settings, void **opened)
{
    prof_status status = check_stepping();
    if (status != PROF_OK)
        return status;
    struct instruction_recording *recording = calloc(1, sizeof *recording);
    if (!recording || caller_log_open(&recording->log, settings, settings->max_memory) != PROF_OK) {
        free(recording);
        return fail_no_memory();
    }
    recording->log.follows_one_thread = true;
    recording->also_times = settings->collect & (PROF_COLLECT_TIME | PROF_COLLECT_LOCKS);
    recording->own_module = own_shared_module();
    *opened = recording;
    return PROF_OK;
}

static void resume_recording(void *argument, bool new_pass)
{
    struct instruction_recording *recording = argument;
    caller_log_resume(&recording->log, new_pass);
    if (!recording->interruption && recording->log.only_thread != thread_self())
        recording->interruption = INTERRUPTED_BY_THREAD;
    if (!recording->interruption && !claim_trap_signal())
        recording->interruption = INTERRUPTED_BY_HANDLER;
    if (recording->interruption || !rcu_synchronize(&stepping_rcu))
        return;
    recording->pages = (struct page_cache){0};
    stepping_rcu.target = recording;
    begin_stepping();
}

static void notice_lost_flag(struct instruction_recording *recording)
{
    if (stepping_rcu.target == recording && recording->log.only_thread == thread_self() &&
        this_thread.has_lost_trap_flag && !recording->interruption)
        recording->interruption = INTERRUPTED_BY_JUMP;
}

/* Another thread's stepping ends at its next trap. */
static void pause_recording(void *recording)
{
    notice_lost_flag(recording);
    stepping_rcu.target = NULL;
    end_stepping();
}

static void add_notes(const struct instruction_recording *recording, struct raw_sink *sink)
{
    if (recording->interruption)
        sink->note_on(sink, NOTE_UNSEEN, interruption_notes[recording->interruption]);
    if (recording->has_sent_signal)
        sink->note_on(sink, NOTE_HINT,
                      "The thread sent a signal. The instructions of signal handlers are not counted.");
    if (recording->also_times)
        sink->note_on(sink, NOTE_BIAS,
                      "Counting instructions slows the thread hundreds of times over, which distorts its times. "
                      "Measure those in another run.");
}

static void snapshot(void *argument, struct raw_sink *sink, bool reset)
{
    struct instruction_recording *recording = argument;
    notice_lost_flag(recording);
    struct caller_snapshot stacks = caller_log_snapshot(&recording->log, &stepping_rcu, reset);
    sink->declare(sink, PROF_METRIC_INSTRUCTIONS, !recording->interruption && !has_overflowed(stacks.table, 0));
    announce_stacks(sink, stack_table_newest(stacks.table));
    for (struct stack_entry *entry = stack_table_newest(stacks.table); entry; entry = entry->older) {
        raw_node node = RAW_ROOT;
        send_value(sink, entry, &node, PROF_METRIC_INSTRUCTIONS, snapshot_value(stacks, &entry->values[0]));
    }
    add_notes(recording, sink);
    if (stacks.is_ours)
        stack_table_destroy(stacks.table);
}

static void close_recording(void *argument)
{
    struct instruction_recording *recording = argument;
    if (!rcu_synchronize(&stepping_rcu))
        return;
    stack_table_destroy(recording->log.table);
    free(recording);
}

static void abandon_recording(void *argument)
{
    const struct instruction_recording *recording = argument;
    rcu_after_fork(&stepping_rcu);
    end_stepping();
    stack_table_destroy(recording->log.table);
}

static bool is_wanted(const struct collector_settings *settings)
{
    return settings->collect & PROF_COLLECT_INSTRUCTIONS;
}

const struct collector instructions_collector = {
    .name = "instructions",
    .is_wanted = is_wanted,
    .open = open_recording,
    .resume = resume_recording,
    .pause = pause_recording,
    .snapshot = snapshot,
    .close = close_recording,
    .abandon = abandon_recording,
};
