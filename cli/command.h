/* A subcommand of `prof` is a file that defines a struct command, and a row in main.c's table. */
#pragma once
#include "options/flags.h"

enum exit_status {
    EXIT_OK = 0,
    EXIT_CHECK_FAILED = 1,
    EXIT_BAD_USE = 2, /* or bad input, or output that can't be written */
    EXIT_CANNOT_RUN = 126,
    EXIT_NOT_FOUND = 127,
};

struct command {
    const char *name;
    const char *summary;
    const char *usage; /* what follows the name */
    const char *description;
    const char *examples;
    const struct flag *const *flags; /* ends with NULL */
    size_t min_operands, max_operands;
    bool operand_ends_flags; /* see struct flag_syntax */

    /* For flags that come from a table; each may be NULL. */
    void (*list_flags)(void);
    void (*append_more_help)(struct buffer *out);

    /* Returns the exit status, having said why if it is a failure. */
    int (*run)(const struct arguments *arguments);
};

extern const struct command attach_command, compare_command, run_command;
extern const struct command report_command, convert_command, merge_command, diff_command, doctor_command;
