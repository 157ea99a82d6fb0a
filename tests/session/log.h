/* What the library logs, for a test to read. */
#pragma once
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#include "prof.h"

static char logged[8192]; /* one message a line */
static atomic_int log_count;

static void keep_message(prof_log_level level, const char *message, void *context)
{
    (void)level, (void)context;
    log_count++;
    snprintf(logged + strlen(logged), sizeof logged - strlen(logged), "%s\n", message);
}

static inline void capture_log(void)
{
    prof_set_logger(keep_message, NULL);
}
