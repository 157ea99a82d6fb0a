/* Command lines: of the `prof` command, and of benchmark programs. */
#pragma once
#include "base/buffer.h"

/* Known by its address, so that commands can share one. */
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

struct flag_syntax {
    const struct flag *const *flags; /* ends with NULL */
    bool operand_ends_flags;         /* as "--" does, since the operands are a command line of their own */
    bool takes_abbreviations;        /* the start of a name, if it fits one flag only */
};

/* Flags and operands may mix until "--". The words are borrowed. Free `arguments` even on failure. */
prof_status arguments_parse(struct flag_syntax syntax, int count, char **words, struct arguments *arguments);
void arguments_free(struct arguments *arguments);

/* The flag's last value, or NULL if it wasn't given. */
const char *flag_value(const struct arguments *arguments, const struct flag *flag);

/* A line for each flag, and one for --help. */
void flags_append_help(struct buffer *out, const struct flag *const *flags);
