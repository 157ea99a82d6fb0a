/* The `prof` command: its table of subcommands, and the choice of one. */
#include <string.h>
#include <unistd.h>

#include "base/array.h"
#include "base/nearest.h"
#include "cli/command.h"
#include "cli/terminal.h"
#include "runtime/descriptors.h"

static const struct command *const commands[] = {
    &run_command,   &attach_command, &report_command,  &convert_command,
    &merge_command, &diff_command,   &compare_command, &doctor_command,
};

static void append_overview(struct buffer *out)
{
    buffer_append_text(out, "usage: prof COMMAND [FLAGS] [FILE...]\n\n"
                            "Records and examines profiles. Reads pprof files, its own pages, the output of\n"
                            "perf script, callgrind files and folded stacks. Use - as a FILE to read\n"
                            "standard input.\n\n"
                            "Commands:\n");
    for (size_t i = 0; i < ARRAY_LENGTH(commands); i++)
        buffer_printf(out, "  %-9s %s\n", commands[i]->name, commands[i]->summary);
    buffer_append_text(out, "\nExamples:\n"
                            "  prof run --output app.pb.gz -- ./app\n"
                            "  prof attach 4711 --duration 30s\n"
                            "  prof report app.pb.gz\n"
                            "  prof convert app.pb.gz --output app.html\n"
                            "  prof diff before.pb.gz after.pb.gz\n"
                            "  prof compare old.json new.json\n\n"
                            "`prof COMMAND --help` describes a command, and `prof --version` gives the release.\n"
                            "Exit status: 0 success, 1 a check that failed, 2 bad use or bad input.\n");
}

static void append_help(struct buffer *out, const struct command *command)
{
    buffer_printf(out, "usage: prof %s %s\n\n%s\nFlags:\n", command->name, command->usage, command->description);
    flags_append_help(out, command->flags);
    if (command->append_more_help)
        command->append_more_help(out);
    buffer_printf(out, "\nExamples:\n%s", command->examples);
}

static int print_help(const struct command *command)
{
    struct buffer help = {0};
    if (command)
        append_help(&help, command);
    else
        append_overview(&help);
    return conclude(print_and_free(&help));
}

static int print_version(void)
{
    struct buffer version = {0};
    buffer_append_text(&version, "prof " PROF_VERSION "\n");
    return conclude(print_and_free(&version));
}

static int refuse_unknown_command(const char *word)
{
    struct nearest nearest = {.word = word};
    nearest_offer(&nearest, "--help");
    nearest_offer(&nearest, "--version");
    for (size_t i = 0; i < ARRAY_LENGTH(commands); i++)
        nearest_offer(&nearest, commands[i]->name);
    if (nearest.best)
        complain("Unknown command '%s'; did you mean '%s'?", word, nearest.best);
    else if (access(word, F_OK) == 0)
        complain("Unknown command '%s'; did you mean `prof report %s`?", word, word);
    else
        complain("Unknown command '%s'; `prof --help` lists them", word);
    return EXIT_BAD_USE;
}

static const struct command *find_command(const char *name)
{
    for (size_t i = 0; i < ARRAY_LENGTH(commands); i++) {
        if (strcmp(commands[i]->name, name) == 0)
            return commands[i];
    }
    return NULL;
}

static prof_status parse(const struct command *command, int count, char **words, struct arguments *arguments)
{
    struct flag_syntax syntax = {command->flags, .operand_ends_flags = command->operand_ends_flags};
    prof_status status = arguments_parse(syntax, count, words, arguments);
    if (status != PROF_OK || arguments->wants_help)
        return status;
    if (arguments->operand_count < command->min_operands)
        return fail(PROF_ERR_INVALID, "Too few arguments");
    if (arguments->operand_count > command->max_operands)
        return fail(PROF_ERR_INVALID, "Unexpected argument '%s'", arguments->operands[command->max_operands]);
    return PROF_OK;
}

static int parse_and_run(const struct command *command, int count, char **words)
{
    struct arguments arguments;
    int exit_status = EXIT_BAD_USE;
    if (parse(command, count, words, &arguments) == PROF_OK)
        exit_status = arguments.wants_help ? print_help(command) : command->run(&arguments);
    else
        complain("%s\nusage: prof %s %s\n`prof %s --help` has the flags and examples.", prof_last_error(),
                 command->name, command->usage, command->name);
    arguments_free(&arguments);
    return exit_status;
}

static void call_directly(void (*work)(void *argument), void *argument)
{
    work(argument);
}

int main(int argc, char **argv)
{
    /* Here the descriptors are all ours, and a thread for each file would take most of the time of a large merge. */
    descriptors_set_relay(call_directly);
    if (argc < 2) {
        struct buffer overview = {0};
        append_overview(&overview);
        complain("A command is needed\n%.*s", (int)overview.size - 1, buffer_text(&overview));
        buffer_free(&overview);
        return EXIT_BAD_USE;
    }
    if (strcmp(argv[1], "--version") == 0 || strcmp(argv[1], "-V") == 0)
        return print_version();
    bool wants_help = strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0 || strcmp(argv[1], "help") == 0;
    if (wants_help && argc == 2)
        return print_help(NULL);

    const char *name = argv[wants_help ? 2 : 1];
    const struct command *command = find_command(name);
    if (!command)
        return refuse_unknown_command(name);
    if (command->list_flags)
        command->list_flags();
    return wants_help ? print_help(command) : parse_and_run(command, argc - 2, argv + 2);
}
