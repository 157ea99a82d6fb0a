/* Messages for whoever runs the program: standard error, unless prof_set_logger says otherwise. */
#pragma once
#include "base/error.h"

void log_message(prof_log_level level, const char *format, ...) PRINTF_LIKE(2);

/* Logs the last error if `status` is a failure. Returns `status`. */
prof_status log_failure(prof_status status);
