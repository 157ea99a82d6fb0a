/* A line on standard error that says what is being done, once work has taken a second, and only on a terminal. */
#pragma once
#include "base/error.h"

void progress_step(const char *format, ...) PRINTF_LIKE(1);

/* Erases the line. A later step waits another second before it shows. */
void progress_end(void);

static inline bool is_control_character(char character)
{
    return (unsigned char)character < ' ' || character == '\x7f';
}
