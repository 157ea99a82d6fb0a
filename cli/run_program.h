/* The program that `prof run` is given. */
#pragma once
#include "cli/command.h"

/* Searches PATH as a shell does. Returns EXIT_OK and a path to free, or a shell's exit status after saying why. */
int program_find(const char *name, char **path);

/*
 * Fails, with the reason, for a program that libprof can't be preloaded into. Some of those can be sampled from
 * outside. A script is judged by its interpreter.
 */
prof_status program_check(const char *path, bool *needs_outside);
