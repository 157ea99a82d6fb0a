/* The most memory that this process has had resident. */
#pragma once
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Not getrusage, whose peak carries over from the program that started this one. */
static inline long peak_kib(void)
{
    long kib = 0;
    FILE *status = fopen("/proc/self/status", "re");
    for (char line[256]; status && fgets(line, sizeof line, status);)
        if (strncmp(line, "VmHWM:", strlen("VmHWM:")) == 0)
            kib = strtol(line + strlen("VmHWM:"), NULL, 10);
    if (status)
        fclose(status);
    return kib;
}
