/* This thread's last failure. Code that fails says why here; only the public functions pass it to the logger. */
#pragma once
#include "prof.h"

#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

/* Sets the last error. An argument may be prof_last_error() itself, to add context to it. */
void set_error(const char *format, ...) PRINTF_LIKE(1);

/* The same, followed by ": " and the description of `errnum`. */
void set_error_errno(int errnum, const char *format, ...) PRINTF_LIKE(2);

/* `return fail(PROF_ERR_INVALID, "...")`. These are macros so that static analysis sees the status. */
#define fail(status, ...) (set_error(__VA_ARGS__), (prof_status)(status))
#define fail_errno(status, errnum, ...) (set_error_errno(errnum, __VA_ARGS__), (prof_status)(status))
#define fail_no_memory() fail(PROF_ERR_NOMEM, "Out of memory")
