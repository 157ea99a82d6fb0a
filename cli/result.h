/* The one profile that `prof attach` or `prof run --merge` leaves, and what they and `prof run` say at the end. */
#pragma once
#include "exporters/file.h"
#include "model/profile.h"
#include "options/settings.h"

/* Checks before any work that the files can be written. Without an `output`, the name is <program>.%p.pb.gz. */
prof_status result_open(const struct settings *settings, const char *program, struct file_target *target);

/* Writes the files, for its user alone, and names them after the top functions. %p is the profile's pid.
 * Returns an exit status, having said why if it is a failure. */
int result_write(struct file_target *target, const prof_profile *profile);

/* On standard error. */
void print_top_functions(const prof_profile *profile);

/* Sets a process's arguments from words that each end with a zero byte. */
void process_set_arguments(prof_profile *profile, size_t process, const struct buffer *words);
