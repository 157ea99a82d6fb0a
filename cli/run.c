/* prof run: an unchanged program, under the preload library. The flags reach it as variables. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

#include "app/app.h"
#include "app/output.h"
#include "app/process_tree.h"
#include "app/settings.h"
#include "base/array.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/attach/sampling.h"
#include "cli/option_flags.h"
#include "cli/result.h"
#include "cli/run_merge.h"
#include "cli/run_program.h"
#include "cli/run_summary.h"
#include "cli/terminal.h"
#include "exporters/destination.h"
#include "exporters/file_name.h"
#include "runtime/clock.h"
#include "session/control.h"

static const struct flag merge_flag = {.name = "merge", .help = "leave one profile of all the processes"};
static const struct flag *flags[OPTION_COUNT + 3] = {&config_flag, &merge_flag};

static void list_flags(void)
{
    option_flags_list(flags);
}

static void append_options_help(struct buffer *out)
{
    buffer_append_text(out, "\nEach setting is a flag too, and -o is short for --output:\n");
    options_append_help(out, GROUP_ALL);
}

/* ---- The command's environment, which is built as our own ---- */

static prof_status add_to_list(const char *name, const char *item, bool goes_first)
{
    const char *others = getenv(name);
    if (!others || !*others)
        return set_variable(name, item);
    struct buffer list = {0};
    buffer_printf(&list, "%s:%s", goes_first ? item : others, goes_first ? others : item);
    prof_status status = list.failed ? fail_no_memory() : set_variable(name, list.data);
    buffer_free(&list);
    return status;
}

/* A mistake must not come to light only after a long run. */
static prof_status check_and_enable(const struct arguments *arguments, struct settings *settings)
{
    struct app_output *output = NULL;
    prof_status status = control_check(settings);
    if (status == PROF_OK && !flag_value(arguments, &merge_flag))
        status = app_output_open(settings, true, &output);
    app_output_close(output, 0);
    /* A variable would win over every edit to a watched file. */
    bool file_decides = app_config_path(NULL) && settings->watch == PROF_ON;
    if (status != PROF_OK || file_decides || flag_value(arguments, option_flag(OPTION_ENABLE)))
        return status;
    settings->enable = PROF_ON;
    return set_variable(option_table[OPTION_ENABLE].variable, "true");
}

/* Relative to this program first, so that a build tree and a prefix that was moved each find their own. */
static prof_status find_preload(char library[PATH_MAX])
{
    static const char *const places[] = {"..", PRELOAD_FOLDER_FROM_BIN, PRELOAD_FOLDER};
    char self[PATH_MAX] = "";
    if (realpath("/proc/self/exe", self) || realpath((const char *)getauxval(AT_EXECFN), self))
        *strrchr(self, '/') = '\0';
    bool found = false;
    for (size_t index = 0; index < ARRAY_LENGTH(places) && !found; index++) {
        /* Only the folder is resolved, since the library starts by the name of its link. */
        char *place = path_from(self, places[index]), *folder = place ? realpath(place, NULL) : NULL;
        found =
            folder && snprintf(library, PATH_MAX, "%s/" PRELOAD_NAME, folder) < PATH_MAX && access(library, F_OK) == 0;
        free(place);
        free(folder);
    }
    if (!found)
        return fail(PROF_ERR_UNAVAILABLE, "Can't find " PRELOAD_NAME " in %s/%s or in %s: install it with this command",
                    self, PRELOAD_FOLDER_FROM_BIN, PRELOAD_FOLDER);
    return PROF_OK;
}

/* The loader splits LD_PRELOAD at spaces and colons, and its search path at colons and semicolons. */
static prof_status preload(void)
{
    char path[PATH_MAX];
    prof_status status = find_preload(path);
    if (status != PROF_OK || !strpbrk(path, " :"))
        return status == PROF_OK ? add_to_list("LD_PRELOAD", path, false) : status;
    if (strpbrk(path, ":;"))
        return fail(PROF_ERR_UNAVAILABLE, "The loader can't preload %s, because of the : or ; in its path", path);
    char *name = strrchr(path, '/');
    *name++ = '\0';
    status = add_to_list("LD_LIBRARY_PATH", path, false);
    return status == PROF_OK ? add_to_list("LD_PRELOAD", name, false) : status;
}

static prof_status prepare_environment(const struct arguments *arguments, struct settings *settings)
{
    unsetenv(PROCESS_TREE_VARIABLE);
    prof_status status = check_and_enable(arguments, settings);
    if (status == PROF_OK)
        status = preload();
    /* AddressSanitizer aborts if any library comes before its own. */
    return status == PROF_OK ? add_to_list("ASAN_OPTIONS", "verify_asan_link_order=0", true) : status;
}

/* A command that could report nothing may still have written its file. */
static bool print_unreported_output(const struct settings *settings, const struct child *child)
{
    struct file_target target;
    bool has_any = false;
    result_open(settings, path_file_name(child->words[0]), &target);
    for (size_t i = 0; i < target.count; i++) {
        char *path = file_name_expand(target.files[i].pattern, (struct file_stamp){child->pid, time(NULL), 1});
        struct stat file;
        if (path && stat(path, &file) == 0 && S_ISREG(file.st_mode) &&
            timespec_ns(file.st_mtim) >= child->began_unix_ns) {
            complain("Wrote %s", path);
            has_any = true;
        }
        free(path);
    }
    file_target_close(&target);
    return has_any;
}

static void summarise(struct run_summary *summary, const struct settings *settings, const struct child *child)
{
    prof_profile *total = run_summary_take_total(summary);
    if (total)
        print_top_functions(total);
    run_summary_print_files(summary);
    if (total)
        run_summary_suggest_merge(summary, total);
    else if (!print_unreported_output(settings, child))
        run_summary_explain_silence(settings, child->status);
    prof_profile_free(total);
}

/* A profile that can't be written fails a command that went well. */
static int pass_on_ending(const struct child *child, int own_status)
{
    int exit_status = child_pass_on_ending(child);
    return exit_status == EXIT_OK ? own_status : exit_status;
}

static prof_status start_child(const char *path, char *const *words, const struct run_inbox *inbox,
                               const struct file_target *target, struct child *child)
{
    const int kept[] = {STDERR_FILENO, target->count ? destination_descriptor(target->files[0].pattern) : -1,
                        inbox ? inbox->files[0].descriptor : -1, inbox ? inbox->files[1].descriptor : -1};
    return child_start(path, words, kept, ARRAY_LENGTH(kept), child);
}

static int run_preloaded(const char *path, const struct arguments *arguments, struct settings *settings)
{
    const bool merges = flag_value(arguments, &merge_flag);
    struct run_summary summary;
    struct run_merge merge = {0};
    struct child child;
    prof_status status = run_summary_open(&summary, merges);
    if (status == PROF_OK)
        status = prepare_environment(arguments, settings);
    if (status == PROF_OK && merges)
        status = run_merge_open(&merge, settings, path_file_name(arguments->operands[0]));
    if (status == PROF_OK)
        status = start_child(path, arguments->operands, &summary.inbox, &merge.target, &child);
    int own_status = conclude(status);
    if (status == PROF_OK) {
        for (child_release(&child); !child_await(&child, NS_PER_S);)
            run_summary_collect(&summary);
        run_inbox_seal(&summary.inbox);
        run_summary_collect(&summary);
        if (merges)
            own_status = run_merge_finish(&merge, &summary, settings, &child);
        else
            summarise(&summary, settings, &child);
    }
    run_merge_close(&merge);
    run_summary_close(&summary);
    return status == PROF_OK ? pass_on_ending(&child, own_status) : own_status;
}

/* A program that is linked with libprof must not take these for its own. */
static void withdraw_flags(const struct arguments *arguments)
{
    if (flag_value(arguments, &config_flag))
        unsetenv(CONFIG_VARIABLE);
    FOR_EACH_OPTION(option)
        if (flag_value(arguments, option_flag(option_id_of(option))))
            unsetenv(option->variable);
}

static int sample_child(struct outside_sampler *sampler, struct child *child, struct file_target *target)
{
    for (child_release(child); !child_await(child, outside_collect(sampler));)
        continue;
    outside_collect(sampler);
    if (!sampler->has_executed && sampler->losses == 0) { /* the child has said why */
        outside_discard(sampler);
        return EXIT_OK;
    }
    prof_profile *profile;
    prof_status status = outside_finish(sampler, &profile);
    int own_status = status == PROF_OK ? result_write(target, profile) : conclude(status);
    prof_profile_free(profile);
    return own_status;
}

/* `reason` is why nothing can be preloaded. */
static int run_from_outside(const char *path, const struct arguments *arguments, const struct settings *settings,
                            const char *reason)
{
    struct file_target target = {0};
    struct outside_sampler *sampler = NULL;
    struct child child = {0};
    withdraw_flags(arguments);
    prof_status status = outside_check_settings(settings);
    if (status == PROF_OK)
        status = result_open(settings, path_file_name(arguments->operands[0]), &target);
    if (status == PROF_OK && (status = start_child(path, arguments->operands, NULL, &target, &child)) == PROF_OK) {
        struct outside_request request = {child.pid, settings, arguments->operands, flag_value(arguments, &merge_flag)};
        if ((status = outside_start(request, &sampler)) != PROF_OK)
            child_abandon(&child);
    }
    if (status != PROF_OK)
        complain("%s. %s", reason, prof_last_error());
    int own_status = status == PROF_OK ? sample_child(sampler, &child, &target) : EXIT_BAD_USE;
    file_target_close(&target);
    return status == PROF_OK ? pass_on_ending(&child, own_status) : own_status;
}

static int run_run(const struct arguments *arguments)
{
    char *path;
    int exit_status = program_find(arguments->operands[0], &path);
    if (exit_status != EXIT_OK)
        return exit_status;
    struct settings settings = {0};
    bool needs_outside;
    prof_status status = program_check(path, &needs_outside);
    char *reason = needs_outside ? strdup(prof_last_error()) : NULL;
    if (status == PROF_OK || reason)
        status = option_flags_read(arguments, &settings);
    exit_status = status != PROF_OK ? conclude(status)
                  : reason          ? run_from_outside(path, arguments, &settings, reason)
                                    : run_preloaded(path, arguments, &settings);
    free(reason);
    settings_free(&settings);
    free(path);
    return exit_status;
}

const struct command run_command = {
    .name = "run",
    .summary = "profile a program without changing it",
    .usage = "[FLAGS] -- COMMAND [ARGUMENT...]",
    .description = "Runs a command and profiles it, with every process that it starts. Its input,\n"
                   "output, signals and exit status pass through. At the end, the top functions and\n"
                   "the files' names go to standard error. The default file is <program>.%p.pb.gz.\n"
                   "With --merge there is one file, which also holds each process's arguments.\n"
                   "A static program is sampled from outside, as by `prof attach`.\n",
    .examples = "  prof run -- ./server --port 8080\n"
                "  prof run --merge --output build.html -- make\n"
                "  prof run --interval 60s --dir profiles -- ./server\n",
    .flags = flags,
    .list_flags = list_flags,
    .append_more_help = append_options_help,
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .operand_ends_flags = true,
    .run = run_run,
};
