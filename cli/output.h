/* Where a command's result goes: --output, or else standard output. */
#pragma once
#include "cli/command.h"
#include "exporters/file.h"

extern const struct flag output_flag, format_flag, force_flag;
#define OUTPUT_FLAGS &output_flag, &format_flag, &force_flag

struct output {
    struct file_target target;
    char *paths[FORMAT_COUNT]; /* of the target's files; "-" is standard output */
};

/* Checks before any work that the files can be written, and that none is an operand. Close it even on failure. */
prof_status output_open(const struct arguments *arguments, struct output *output);
void output_close(struct output *output);

bool output_is_standard(const char *path);
prof_status output_store(const char *path, const struct buffer *bytes);

/* Writes the sum of the operands in each format asked for: all the work of `convert` and of `merge`. */
int output_operands(const struct arguments *arguments);
