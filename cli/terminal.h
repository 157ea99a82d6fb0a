/* Standard output and standard error. Whatever is written here first takes the progress line away. */
#pragma once
#include "cli/command.h"

/* A reader that has gone, as `head` does, is no failure. */
prof_status print_bytes(const struct buffer *bytes);
prof_status print_and_free(struct buffer *bytes);

/* A line on standard error. Control characters other than line ends are replaced: file names can hold any. */
void complain(const char *format, ...) PRINTF_LIKE(1);

/* The exit status for `status`, after complaining of the last error if it is a failure. */
int conclude(prof_status status);

extern const struct flag colour_flag;

/* Follows --colour, or else NO_COLOR and whether what is written goes to a terminal. */
prof_status choose_colour(const struct arguments *arguments, bool to_standard_output, bool *colour);
