/*
 * What the process had when app-wide profiling was set up. An edit may turn it on much later, and by then a server such
 * as nginx has written its title over its name and its environment.
 */
#pragma once
#include "base/buffer.h"

/* Call it while no output is open. */
prof_status startup_remember(void);

/* Only the variables of uploads and of `prof run` are remembered. NULL if it was unset or empty. */
const char *startup_variable(const char *name);

/* Never empty. */
const char *startup_program(void);

/* Before main, which may write over them. They may hold secrets, so they are kept only for `prof run --merge`. */
void startup_remember_arguments(char *const *words);

/* Each with its zero byte. */
const struct buffer *startup_arguments(void);
