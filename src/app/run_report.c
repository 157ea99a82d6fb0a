#include "app/run_report.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/io.h"
#include "base/text.h"
#include "formats/pprof/pprof.h"
#include "runtime/descriptors.h"

struct delivery {
    const struct buffer *record;
    ino_t inode;
};

/* In one write, so that no other process's comes between. */
static int write_record(int descriptor, void *argument)
{
    const struct delivery *delivery = argument;
    struct stat found;
    if (fstat(descriptor, &found) != 0 || found.st_ino != delivery->inode)
        return ESTALE;
    return write_all(descriptor, delivery->record->data, delivery->record->size);
}

static void append_record(const char *address, struct buffer *record)
{
    unsigned long long numbers[3];
    for (size_t index = 0; index < 3; index++) {
        char *end;
        numbers[index] = strtoull(address, &end, 10);
        address = *end ? end + 1 : end;
    }
    char path[64];
    snprintf(path, sizeof path, "/proc/%llu/fd/%llu", numbers[0], numbers[1]);
    /* Nothing else may be opened. gVisor can't stat through this link, so its text is read. */
    char target[64] = "";
    if (readlink(path, target, sizeof target - 1) > 0 && starts_with(target, "/memfd:" RUN_REPORT_FILE))
        with_open_file(path, O_WRONLY | O_APPEND, 0, write_record, &(struct delivery){record, numbers[2]});
}

void run_report_send(const char *address, struct run_report report, const struct written_files *files,
                     const prof_profile *profile)
{
    if (!address)
        return;
    struct buffer record = {0};
    buffer_append(&record, &report, sizeof report);
    for (size_t index = 0; index < files->count; index++)
        buffer_append(&record, files->paths[index], strlen(files->paths[index]) + 1);
    report.magic = RUN_REPORT_MAGIC;
    report.pid = getpid();
    report.names_size = record.size - sizeof report;
    if (pprof_encode(profile, (struct pprof_options){.leaves_out_timeline = true}, &record, NULL) == PROF_OK) {
        report.pprof_size = record.size - sizeof report - report.names_size;
        memcpy(record.data, &report, sizeof report);
        append_record(address, &record);
    }
    buffer_free(&record);
}
