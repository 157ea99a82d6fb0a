/* The options of the library as flags, for the commands that record. */
#pragma once
#include "options/flags.h"
#include "options/settings.h"

extern const struct flag config_flag;

/* Appends each option's flag to a list that ends with NULL, and has room for OPTION_COUNT more. */
void option_flags_list(const struct flag **flags);

const struct flag *option_flag(enum option_id option);

/*
 * The flags, over the environment, over the config file, over the defaults. The flags become variables, so a command
 * inherits them. A failure leaves `settings` empty.
 */
prof_status option_flags_read(const struct arguments *arguments, struct settings *settings);

/* In our own environment, which a command inherits. */
prof_status set_variable(const char *name, const char *value);
