/* A subcommand of `prof` is a file that defines a struct command, and a row in main.c's table. */
#pragma once
#include "base/buffer.h"

enum exit_status {
    EXIT_OK = 0,
    EXIT_CHECK_FAILED = 1,
    EXIT_BAD_USE = 2, /* or bad input, or output that can't be written */
    EXIT_CANNOT_RUN = 126,
    EXIT_NOT_FOUND = 127,
};

/* Known by its address, so commands can share one. */
struct flag {
    const char *name;        /* without the dashes */
    const char *alias;       /* another name, which the help leaves out; or NULL */
    char letter;             /* or 0 */
    const char *placeholder; /* what stands for its value in the help; NULL if it takes none */
    const char *help;        /* NULL if the command describes it in its own way */
};

struct given_flag {
    const struct flag *flag;
    const char *value; /* "" if it takes none */
};

struct arguments {
    struct given_flag *flags; /* in the order given */
    char **operands;          /* ends with NULL */
    size_t flag_count, operand_count;
    bool wants_help;
};

struct command {
    const char *name;
    const char *summary;
    const char *usage; /* what follows the name */
    const char *description;
    const char *examples;
    const struct flag *const *flags; /* ends with NULL */
    size_t min_operands, max_operands;
    bool operand_ends_flags; /* as "--" does, since the operands are a command line of their own */

    /* For flags that come from a table; each may be NULL. */
    void (*list_flags)(void);
    void (*append_more_help)(struct buffer *out);

    /* Returns the exit status, having said why if it is a failure. */
    int (*run)(const struct arguments *arguments);
};

extern const struct command compare_command, run_command;
extern const struct command report_command, convert_command, merge_command, diff_command, doctor_command;

/* Reads the words after the command's name. Flags and operands may mix until "--". Free it even on failure. */
prof_status arguments_parse(const struct command *command, int count, char **words, struct arguments *arguments);
void arguments_free(struct arguments *arguments);

/* The flag's last value, or NULL if it wasn't given. */
const char *flag_value(const struct arguments *arguments, const struct flag *flag);

void command_append_help(struct buffer *out, const struct command *command);
