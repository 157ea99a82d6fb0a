/*
 * What profiled processes tell `prof run`: each profile, and what became of it. They append to a file in its memory,
 * which they open through /proc, so the command inherits no descriptor. Those that can't, as another user or in a
 * namespace, append to a temporary file. `prof run` holds a lock on both for as long as it reads them.
 */
#pragma once
#include "exporters/rotation.h"

/*
 * "PID:DESCRIPTOR:INODE:PATH". The inode keeps a process that outlives `prof run` from writing to its pid's next owner.
 * The path, of the temporary file, may be empty.
 */
#define RUN_REPORT_VARIABLE "PROF_RECEIPTS"
#define RUN_REPORT_FILE "prof-reports"
#define RUN_REPORT_MAGIC UINT64_C(0x33747270f0666f72)

/* With --merge, the output's name holds this, with the pid of `prof run`. It is written only if no report can be. */
#define RUN_PART_MARK ".part-%d."

enum report_outcome {
    REPORT_WRITTEN, /* the text is the files' names, each with its zero byte */
    REPORT_QUEUED,  /* for upload */
    REPORT_FAILED,  /* the text says why */
    REPORT_PART,    /* to be merged, and kept nowhere else. The text is the program's arguments */
};

/* It is followed by a text, and then by a pprof file. */
struct run_report {
    uint64_t magic;
    uint32_t outcome;
    uint16_t is_draft, replaces_draft;
    uint64_t cpu_ns;     /* of the process since its last report, the profiler's own included */
    uint64_t slow_count; /* the pprof file may have no timeline */
    uint64_t text_size, pprof_size;
};

/* Whether `prof run` wants the profiles of this output, which may be NULL, as parts. */
bool run_report_wants_parts(const char *output);

/* False if no `prof run` has received it. It leaves the last error alone. */
bool run_report_send(struct run_report report, const struct written_files *files, const prof_profile *profile);
