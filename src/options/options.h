/* The caller's prof_options, which another release's header may have laid out. */
#pragma once
#include "prof.h"

/* Copies it at our size, with what it lacks unset. NULL sets nothing. `status` and `result` are kept on failure too. */
prof_status options_read(const prof_options *given, prof_options *options);

/* The work of prof_options_set. */
prof_status options_set(prof_options *options, const char *key, const char *text);
