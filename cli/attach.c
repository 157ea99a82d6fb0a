/* prof attach: a process that is running already, sampled from outside. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/attach/sampling.h"
#include "cli/input.h"
#include "cli/option_flags.h"
#include "cli/progress.h"
#include "cli/result.h"
#include "cli/terminal.h"
#include "formats/values.h"
#include "options/quantity.h"
#include "runtime/clock.h"

#define CHILDREN_TEXT_SHOWN 80

static const struct flag duration_flag = {
    .name = "duration",
    .letter = 'd',
    .placeholder = "DURATION",
    .help = "stop after this long, such as 30s",
};
static const struct flag *flags[OPTION_COUNT + 4] = {&duration_flag, &symbols_flag, &config_flag};

static void list_flags(void)
{
    option_flags_list(flags);
}

static void append_options_help(struct buffer *out)
{
    buffer_append_text(out, "\nThese settings are flags too, as for `prof run`, and -o is short for --output:\n"
                            "  --output, --dir, --format, --hz (default: 997), --metric, --focus,\n"
                            "  --max-memory, --children, --timeline, --timeline-memory\n");
}

/* A thread's id, as `top -H` shows it, stands for its process. */
static prof_status find_process(const char *word, pid_t *pid)
{
    char *end;
    const long number = strtol(word, &end, 10);
    if (!is_digit(word[0]) || *end || number <= 0 || number > INT32_MAX)
        return fail(PROF_ERR_INVALID, "'%s' is not a process id; `pidof NAME` finds one", word);
    *pid = (pid_t)proc_number(proc_path((pid_t)number, "status").text, "\nTgid:");
    if (proc_check_mounted() != PROF_OK)
        return PROF_ERR_UNAVAILABLE;
    if (*pid == getpid())
        return fail(PROF_ERR_INVALID, "Process %ld is this command itself", number);
    if (*pid > 0)
        return PROF_OK;
    return fail(PROF_ERR_INVALID,
                "There is no process %ld, or /proc hides it from this user. For one in a container, "
                "give the id that it has where prof runs",
                number);
}

static prof_status read_duration(const struct arguments *arguments, uint64_t *ns)
{
    const char *text = flag_value(arguments, &duration_flag);
    *ns = UINT64_MAX;
    if (text && (!quantity_parse(QUANTITY_DURATION, word_of(text), ns) || *ns == 0))
        return fail(PROF_ERR_INVALID, "--duration: \"%s\" is not a length of time with a unit, such as 30s or 500ms",
                    text);
    return PROF_OK;
}

static sigset_t stopping_signals(void)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGINT);
    sigaddset(&set, SIGTERM);
    struct sigaction hangup;
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN) /* as under nohup */
        sigaddset(&set, SIGHUP);
    return set;
}

static void sample_until_stopped(struct outside_sampler *sampler, uint64_t duration_ns)
{
    const sigset_t signals = stopping_signals();
    for (;;) {
        uint64_t wait_ns = outside_collect(sampler);
        const uint64_t elapsed_ns = clock_ns(CLOCK_MONOTONIC) - sampler->began_ns;
        if (elapsed_ns >= duration_ns || !sampler->is_followed)
            return;
        wait_ns = wait_ns < duration_ns - elapsed_ns ? wait_ns : duration_ns - elapsed_ns;
        if (sigtimedwait(&signals, NULL, &(struct timespec){.tv_nsec = (long)wait_ns}) > 0)
            return;
    }
}

/* The master of a prefork server does none of its work. */
static void mention_children(pid_t pid)
{
    char name[32];
    struct buffer children = {0}, shown = {0};
    snprintf(name, sizeof name, "task/%d/children", pid);
    if (proc_read(pid, name, &children) == 0 && children.size > 0) {
        buffer_truncate(&children, children.size - 1);
        buffer_append_clipped(&shown, children.data, CHILDREN_TEXT_SHOWN);
        complain("The children that it has already are not sampled: %s", buffer_text(&shown));
    }
    buffer_free(&children);
    buffer_free(&shown);
}

static prof_status record(pid_t pid, const char *program, const struct settings *settings, uint64_t duration_ns,
                          prof_profile **profile)
{
    const sigset_t signals = stopping_signals();
    sigprocmask(SIG_BLOCK, &signals, NULL);
    struct outside_sampler *sampler;
    prof_status status = outside_start((struct outside_request){.pid = pid, .settings = settings}, &sampler);
    if (status != PROF_OK)
        return status;
    if (duration_ns == UINT64_MAX)
        complain("Sampling %s (pid %d) until it ends, or Ctrl-C", program, pid);
    else
        complain("Sampling %s (pid %d) for %s", program, pid, format_duration(duration_ns).text);
    mention_children(pid);
    sample_until_stopped(sampler, duration_ns);
    if (!sampler->is_followed)
        complain(sampler->was_taken_away ? "The process has become a privileged program, which ends the profile"
                                         : "The process has ended");
    return outside_finish(sampler, profile);
}

/* A process chooses its own name, which must not lead the output to another folder, or hide it. */
static void read_program_name(pid_t pid, char name[TASK_NAME_SIZE])
{
    proc_read_name(pid, name);
    for (char *at = name; *at; at++)
        if (*at == '/' || is_control_character(*at) || (at == name && (*at == '.' || *at == '-')))
            *at = '_';
}

static int run_attach(const struct arguments *arguments)
{
    struct settings settings = {0};
    struct file_target target = {0};
    prof_profile *profile = NULL;
    char program[TASK_NAME_SIZE] = "";
    uint64_t duration_ns;
    pid_t pid = 0;
    prof_status status = read_duration(arguments, &duration_ns);
    if (status == PROF_OK)
        status = option_flags_read(arguments, &settings);
    if (status == PROF_OK)
        status = outside_check_settings(&settings);
    if (status == PROF_OK)
        status = input_check_symbols(arguments);
    if (status == PROF_OK && (status = find_process(arguments->operands[0], &pid)) == PROF_OK)
        read_program_name(pid, program);
    if (status == PROF_OK)
        status = result_open(&settings, *program ? program : "profile", &target);
    if (status == PROF_OK)
        status = record(pid, program, &settings, duration_ns, &profile);
    if (status == PROF_OK)
        conclude(input_apply_symbols(arguments, &profile));
    int exit_status = status == PROF_OK ? result_write(&target, profile) : conclude(status);
    prof_profile_free(profile);
    file_target_close(&target);
    settings_free(&settings);
    return exit_status;
}

const struct command attach_command = {
    .name = "attach",
    .summary = "profile a process that is already running",
    .usage = "PID [--duration DURATION] [FLAGS]",
    .description = "Samples the CPU time of a process, of all its threads, and of the children that\n"
                   "it starts meanwhile, until the duration ends, Ctrl-C, or its exit. It works from\n"
                   "outside, through perf events: the process is not stopped or changed. The default\n"
                   "file is <program>.%p.pb.gz.\n",
    .examples = "  prof attach 4711 --duration 30s --output server.html\n"
                "  sudo prof attach $(pidof redis-server)\n",
    .flags = flags,
    .list_flags = list_flags,
    .append_more_help = append_options_help,
    .min_operands = 1,
    .max_operands = 1,
    .run = run_attach,
};
