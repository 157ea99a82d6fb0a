/* The most memory that this process has had resident. */
#pragma once
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A figure from /proc/self/status, such as "VmRSS:". */
static inline long status_kib(const char *key)
{
    long kib = 0;
    FILE *status = fopen("/proc/self/status", "re");
    for (char line[256]; status && fgets(line, sizeof line, status);)
        if (strncmp(line, key, strlen(key)) == 0)
            kib = strtol(line + strlen(key), NULL, 10);
    if (status)
        fclose(status);
    return kib;
}

/* Not getrusage, whose peak carries over from the program that started this one. */
static inline long peak_kib(void)
{
    return status_kib("VmHWM:");
}
