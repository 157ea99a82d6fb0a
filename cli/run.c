/* prof run: an unchanged program, under the preload library. The flags reach it as variables. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "app/app.h"
#include "app/output.h"
#include "app/process_tree.h"
#include "app/settings.h"
#include "base/array.h"
#include "cli/run_child.h"
#include "cli/run_program.h"
#include "cli/run_summary.h"
#include "cli/terminal.h"
#include "session/control.h"

static const struct flag config_flag = {
    .name = "config",
    .letter = 'c',
    .placeholder = "FILE",
    .help = "read settings from this file; default $PROF_CONFIG",
};

/* Each option's flag, at the option's index. */
static struct flag option_flags[OPTION_COUNT];
static const struct flag *flags[OPTION_COUNT + 2] = {&config_flag};

static void list_flags(void)
{
    static char names[OPTION_COUNT][32];
    size_t count = 1;
    FOR_EACH_OPTION(option) {
        enum option_id id = option_id_of(option);
        for (size_t at = 0; option->key[at] && at < sizeof names[id] - 1; at++)
            names[id][at] = (char)(option->key[at] == '_' ? '-' : option->key[at]);
        option_flags[id] = (struct flag){
            .name = names[id],
            .alias = option->key,
            .letter = id == OPTION_OUTPUT ? 'o' : 0,
            .placeholder = option->placeholder ? option->placeholder : "VALUE",
        };
        if (option->type != TYPE_SECRET)
            flags[count++] = &option_flags[id];
    }
}

static void append_options_help(struct buffer *out)
{
    buffer_append_text(out, "\nEach setting is a flag too, and -o is short for --output:\n");
    options_append_help(out, GROUP_ALL);
}

/* ---- The command's environment, which is built as our own ---- */

static prof_status set_variable(const char *name, const char *value)
{
    return setenv(name, value, true) == 0 ? PROF_OK : fail_no_memory();
}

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

static prof_status pass_flags(const struct arguments *arguments)
{
    struct settings checked = {0};
    const char *value = flag_value(arguments, &config_flag);
    prof_status status = value ? set_variable(CONFIG_VARIABLE, value) : PROF_OK;
    FOR_EACH_OPTION(option) {
        const struct flag *flag = &option_flags[option_id_of(option)];
        if (status != PROF_OK || !(value = flag_value(arguments, flag)))
            continue;
        status = settings_set(&checked, option, value, (struct origin){.kind = ORIGIN_CODE});
        if (status == PROF_OK)
            status = set_variable(option->variable, value);
        else
            set_error("--%s: %s", flag->name, prof_last_error());
    }
    settings_free(&checked);
    return status;
}

/* A mistake must not come to light only after a long run. */
static prof_status check_and_enable(const struct arguments *arguments)
{
    const char *config = app_config_path(NULL);
    struct settings settings = {0};
    struct app_output *output = NULL;
    bool found;
    prof_status status = app_settings_read(config, &settings, &found);
    if (status == PROF_OK && config && !found && settings.watch != PROF_ON)
        status = fail(PROF_ERR_IO, "There is no file %s", config);
    if (status == PROF_OK)
        status = control_check(&settings);
    if (status == PROF_OK)
        status = app_output_open(&settings, true, &output);
    app_output_close(output, 0);
    /* A variable would win over every edit to a watched file. */
    bool file_decides = config && settings.watch == PROF_ON;
    if (status == PROF_OK && !file_decides && !flag_value(arguments, &option_flags[OPTION_ENABLE]))
        status = set_variable(option_table[OPTION_ENABLE].variable, "true");
    settings_free(&settings);
    return status;
}

/* Relative to this program first, so that a build tree and a prefix that was moved each find their own. */
static prof_status find_preload(char library[PATH_MAX])
{
    static const char *const places[] = {"..", PRELOAD_FOLDER_FROM_BIN, PRELOAD_FOLDER};
    char self[PATH_MAX] = "";
    if (realpath("/proc/self/exe", self))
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

static prof_status prepare_environment(const struct arguments *arguments)
{
    unsetenv(PROCESS_TREE_VARIABLE);
    prof_status status = pass_flags(arguments);
    if (status == PROF_OK)
        status = check_and_enable(arguments);
    if (status == PROF_OK)
        status = preload();
    /* AddressSanitizer aborts if any library comes before its own. */
    return status == PROF_OK ? add_to_list("ASAN_OPTIONS", "verify_asan_link_order=0", true) : status;
}

static int run_and_summarise(const char *path, char *const *words)
{
    struct run_summary summary;
    struct child child;
    prof_status status = run_summary_open(&summary);
    if (status == PROF_OK)
        status = child_start(path, words, summary.reports, &child);
    if (status == PROF_OK) {
        while (!child_await(&child))
            run_summary_collect(&summary);
        run_summary_print(&summary, child.status);
    }
    run_summary_close(&summary);
    return status == PROF_OK ? child_pass_on_ending(&child) : conclude(status);
}

static int run_run(const struct arguments *arguments)
{
    char *path;
    int exit_status = program_find(arguments->operands[0], &path);
    if (exit_status != EXIT_OK)
        return exit_status;
    prof_status status = program_check(path);
    if (status == PROF_OK)
        status = prepare_environment(arguments);
    exit_status = status == PROF_OK ? run_and_summarise(path, arguments->operands) : conclude(status);
    free(path);
    return exit_status;
}

const struct command run_command = {
    .name = "run",
    .summary = "profile a program without changing it",
    .usage = "[FLAGS] -- COMMAND [ARGUMENT...]",
    .description = "Runs a command and profiles it, with every process that it starts. Its input,\n"
                   "output, signals and exit status pass through. At the end, the top functions and\n"
                   "the files' names go to standard error. The default file is <program>.%p.pb.gz.\n",
    .examples = "  prof run -- ./server --port 8080\n"
                "  prof run --output build.html --clock wall -- make\n"
                "  prof run --interval 60s --dir profiles -- ./server\n",
    .flags = flags,
    .list_flags = list_flags,
    .append_more_help = append_options_help,
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .operand_ends_flags = true,
    .run = run_run,
};
