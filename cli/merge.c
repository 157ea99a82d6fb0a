/* prof merge: several profiles as one. */
#include "cli/input.h"
#include "cli/output.h"

const struct command merge_command = {
    .name = "merge",
    .summary = "add several profiles together",
    .usage = "FILE|FOLDER... --output OUT [FLAGS]",
    .description = "Adds up the profiles of several processes, runs or periods, and writes the sum\n"
                   "in the format of the output's extension. CPU and wall time can't be merged.\n"
                   "The live heap is each process's latest, and adds up only across processes.\n"
                   "A FOLDER stands for the profiles in it and below it.\n",
    .examples = "  prof merge worker.*.pb.gz --output all.pb.gz\n"
                "  prof merge profiles/ --output all.html\n"
                "  prof merge total.pb.gz today.pb.gz --output total.pb.gz --force\n"
                "  prof merge *.pb.gz --format pprof | prof report -\n",
    .flags = (const struct flag *const[]){OUTPUT_FLAGS, SELECTION_FLAGS, NULL},
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .run = output_operands,
};
