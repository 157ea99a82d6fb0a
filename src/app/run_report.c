#include "app/run_report.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "app/startup.h"
#include "base/io.h"
#include "base/text.h"
#include "formats/pprof/pprof.h"
#include "runtime/clock.h"
#include "runtime/descriptors.h"

struct address {
    unsigned long long pid, descriptor, inode;
    const char *path;
};

static bool find_address(struct address *address)
{
    const char *text = startup_variable(RUN_REPORT_VARIABLE);
    unsigned long long *numbers[] = {&address->pid, &address->descriptor, &address->inode};
    for (size_t index = 0; text && index < 3; index++) {
        char *end;
        *numbers[index] = strtoull(text, &end, 10);
        text = *end ? end + 1 : end;
    }
    address->path = text;
    return text != NULL;
}

bool run_report_wants_parts(const char *output)
{
    struct address address;
    if (!output || !find_address(&address))
        return false;
    char mark[32];
    snprintf(mark, sizeof mark, RUN_PART_MARK, (int)address.pid);
    return strstr(output, mark) != NULL;
}

struct delivery {
    const struct buffer *record;
    ino_t inode; /* or 0 for any */
};

/* Where the kernel can't say, it is taken to be. */
static bool is_being_read(int descriptor)
{
    struct flock lock = {.l_type = F_WRLCK};
    return fcntl(descriptor, F_GETLK, &lock) != 0 || lock.l_type != F_UNLCK;
}

/* In one write, so that no other process's comes between. The reader unlocks before it looks for the last time. */
static int write_record(int descriptor, void *argument)
{
    const struct delivery *delivery = argument;
    struct stat found;
    if (fstat(descriptor, &found) != 0 || !S_ISREG(found.st_mode) ||
        (delivery->inode && found.st_ino != delivery->inode) || !is_being_read(descriptor))
        return ESTALE;
    int error = write_all(descriptor, delivery->record->data, delivery->record->size);
    return error ? error : is_being_read(descriptor) ? 0 : ESTALE;
}

static bool append_record(const struct address *address, const struct buffer *record)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%llu/fd/%llu", address->pid, address->descriptor);
    /* Nothing else may be opened. gVisor can't stat through this link, so its text is read. */
    char target[64] = "";
    if (readlink(path, target, sizeof target - 1) > 0 && starts_with(target, "/memfd:" RUN_REPORT_FILE) &&
        with_open_file(path, O_WRONLY | O_APPEND, 0, write_record, &(struct delivery){record, address->inode}) == 0)
        return true;
    return starts_with(path_file_name(address->path), RUN_REPORT_FILE) &&
           with_open_file(address->path, O_WRONLY | O_APPEND | O_NOFOLLOW | O_NONBLOCK, 0, write_record,
                          &(struct delivery){record, 0}) == 0;
}

static uint64_t take_cpu_ns(void)
{
    static pid_t pid;
    static uint64_t reported_ns;
    uint64_t before_ns = pid == getpid() ? reported_ns : 0;
    pid = getpid();
    reported_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
    return reported_ns - before_ns;
}

bool run_report_send(struct run_report report, const struct written_files *files, const prof_profile *profile)
{
    struct address address;
    if (!find_address(&address))
        return false;
    struct buffer record = {0}, error = {0};
    buffer_append_text(&error, prof_last_error());
    buffer_append(&record, &report, sizeof report);
    if (report.outcome == REPORT_PART)
        buffer_append(&record, startup_arguments()->data, startup_arguments()->size);
    if (report.outcome == REPORT_FAILED)
        buffer_append(&record, error.data, error.size);
    for (size_t index = 0; report.outcome == REPORT_WRITTEN && index < files->count; index++)
        buffer_append(&record, files->paths[index], strlen(files->paths[index]) + 1);
    report.slow_count = profile->timeline.slow_count;
    report.magic = RUN_REPORT_MAGIC;
    report.text_size = record.size - sizeof report;
    struct pprof_options options = {.leaves_out_timeline = report.outcome != REPORT_PART};
    bool is_sent = pprof_encode(profile, options, &record, NULL) == PROF_OK && !record.failed;
    if (is_sent) {
        report.pprof_size = record.size - sizeof report - report.text_size;
        report.cpu_ns = take_cpu_ns();
        memcpy(record.data, &report, sizeof report);
        is_sent = append_record(&address, &record);
    } else if (error.size > 0) {
        set_error("%s", error.data);
    }
    buffer_free(&record);
    buffer_free(&error);
    return is_sent;
}
