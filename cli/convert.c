/* prof convert: one profile, in another format. */
#include "cli/input.h"
#include "cli/output.h"

const struct command convert_command = {
    .name = "convert",
    .summary = "write a profile in another format",
    .usage = "FILE --output OUT [FLAGS]",
    .description = "Writes a profile, or a part of it, in the format of the output's extension:\n"
                   "html (.html), pprof (.pb.gz, .pprof), folded (.folded), callgrind (.callgrind),\n"
                   "pstats (.pstats) or text (any other).\n",
    .examples = "  prof convert app.pb.gz --output app.html\n"
                "  prof convert app.pb.gz --output worker.pb.gz --thread worker\n"
                "  prof convert app.pb.gz --format folded --metric live_bytes | flamegraph.pl\n",
    .flags = (const struct flag *const[]){OUTPUT_FLAGS, SELECTION_FLAGS, NULL},
    .min_operands = 1,
    .max_operands = 1,
    .run = output_operands,
};
