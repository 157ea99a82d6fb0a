/*
 * What profiled processes tell `prof run`: each profile, and where it went. They append to a file in its memory, which
 * they open through /proc, so the command inherits no descriptor.
 */
#pragma once
#include "exporters/rotation.h"

/* "PID:DESCRIPTOR:INODE". The inode keeps a process that outlives `prof run` from writing to its pid's next owner. */
#define RUN_REPORT_VARIABLE "PROF_RECEIPTS"
#define RUN_REPORT_FILE "prof-reports"
#define RUN_REPORT_MAGIC 0x70726631u

/* It is followed by the files' names, each with its zero byte, and then by a pprof file. */
struct run_report {
    uint32_t magic;
    int32_t pid;
    uint32_t is_draft, replaces_draft;
    uint64_t names_size, pprof_size;
};

/* Does nothing if `address`, the variable's value, is NULL. A failure costs only a summary, so it is ignored. */
void run_report_send(const char *address, struct run_report report, const struct written_files *files,
                     const prof_profile *profile);
