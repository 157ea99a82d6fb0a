#include "app/output.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "app/run_report.h"
#include "app/startup.h"
#include "app/upload_settings.h"
#include "base/log.h"
#include "exporters/destination.h"
#include "exporters/file_name.h"
#include "exporters/file_store.h"
#include "exporters/upload/queue.h"

struct app_output {
    pthread_mutex_t lock; /* of the rotation, which the upload queue uses too */
    struct rotation rotation;
    char *dir;          /* NULL unless the settings name one, and the files go there */
    char *why_no_files; /* or NULL */
    struct written_files draft;
    bool is_part;                 /* of a `prof run --merge`, so files are only the last resort */
    struct upload_queue *uploads; /* NULL without uploads */
};

static prof_status write_files(struct app_output *output, const prof_profile *profile, struct written_files *files)
{
    if (output->why_no_files)
        return fail(PROF_ERR_IO, "%s", output->why_no_files);
    /* A clean-up may have removed it since the start. */
    prof_status status = output->dir ? file_store_make_folder(output->dir) : PROF_OK;
    if (status != PROF_OK)
        return status;
    pthread_mutex_lock(&output->lock);
    status = rotation_write(&output->rotation, profile, files);
    pthread_mutex_unlock(&output->lock);
    return status;
}

static prof_status keep_unsent(void *output, const prof_profile *profile, struct written_files *files)
{
    return write_files(output, profile, files);
}

static bool names_dir(const struct settings *settings)
{
    return settings->origins[OPTION_DIR].kind > ORIGIN_DEFAULT;
}

static prof_status remember_dir(struct app_output *output, const char *dir, const char *pattern)
{
    if (!dir || pattern[0] == '/' || strcmp(pattern, "-") == 0)
        return PROF_OK;
    output->dir = strdup(dir);
    return output->dir ? PROF_OK : fail_no_memory();
}

static prof_status open_files(struct app_output *output, const struct settings *settings, bool is_child,
                              enum file_policy policy)
{
    struct buffer name = {0};
    file_name_append_literal(&name, startup_program());
    buffer_append_text(&name, ".%p.pb.gz");
    const prof_options *options = &settings->options;
    const char *pattern = options->output ? options->output : buffer_text(&name);
    /* Unsent profiles pile up over restarts, even without an interval. */
    bool is_series = settings->interval || (settings->upload != UPLOAD_NONE && file_name_varies(pattern));
    prof_status status = buffer_status(&name);
    if (status == PROF_OK && names_dir(settings))
        status = remember_dir(output, options->dir, pattern);
    if (status == PROF_OK)
        status = rotation_open(&(struct file_request){pattern, options->dir, options->format, policy},
                               is_series ? settings->keep : 0, is_child, &output->rotation);
    buffer_free(&name);
    return status;
}

/* A container may have nowhere to write. That must not stop its uploads, unless it was told where to. */
static prof_status do_without_files(struct app_output *output, const struct settings *settings, bool is_child)
{
    if (!output->is_part && (settings->upload == UPLOAD_NONE || settings->options.output || names_dir(settings)))
        return PROF_ERR_IO;
    output->why_no_files = strdup(prof_last_error());
    if (!output->why_no_files)
        return fail_no_memory();
    if (!is_child && !output->is_part)
        log_message(PROF_LOG_WARNING, "%s. A profile that can't be uploaded will be lost, unless dir names a folder",
                    output->why_no_files);
    return PROF_OK;
}

static prof_status open_uploads(struct app_output *output, const struct settings *settings)
{
    struct upload_target target;
    prof_status status = upload_settings_open(settings, startup_program(), &target);
    if (status == PROF_OK)
        return upload_queue_open(&target, output->why_no_files ? NULL : output->rotation.given.files, keep_unsent,
                                 output, &output->uploads);
    upload_target_close(&target);
    return status;
}

prof_status app_output_open(const struct settings *settings, bool is_child, struct app_output **opened)
{
    struct app_output *output = *opened = malloc(sizeof *output);
    if (!output)
        return fail_no_memory();
    *output = (struct app_output){.lock = PTHREAD_MUTEX_INITIALIZER,
                                  .is_part = run_report_wants_parts(settings->options.output)};
    prof_status status = open_files(output, settings, is_child, FILE_PRIVATE);
    if (status == PROF_ERR_IO)
        status = do_without_files(output, settings, is_child);
    if (status == PROF_OK && settings->upload != UPLOAD_NONE)
        status = open_uploads(output, settings);
    if (status != PROF_OK) {
        app_output_close(output, 0);
        *opened = NULL;
    }
    return status;
}

prof_status app_output_rehearse(const struct settings *settings)
{
    const char *name = settings->options.output, *dir = settings->options.dir;
    bool stands_alone = name && (name[0] == '/' || strcmp(name, "-") == 0);
    bool is_in_dir = !stands_alone && dir && dir[0] == '/', is_dir_new = is_in_dir && access(dir, F_OK) != 0;
    bool can_try = stands_alone || (is_in_dir && !is_dir_new);
    struct app_output output = {0};
    prof_status status = open_files(&output, settings, false, can_try ? FILE_PRIVATE : FILE_UNTRIED);
    rotation_close(&output.rotation);
    free(output.dir);
    return status == PROF_OK && is_dir_new ? file_store_check_new_folder(dir) : status;
}

/* Files go over those of the last draft, if there is one. */
static prof_status deliver(struct app_output *output, const prof_profile *profile, bool is_draft)
{
    struct run_report report = {
        .outcome = REPORT_PART, .is_draft = is_draft, .replaces_draft = output->draft.count > 0};
    if (output->is_part && !output->uploads && run_report_send(report, NULL, profile))
        return PROF_OK;
    prof_status status;
    if (output->uploads && !is_draft) {
        written_files_free(&output->draft);
        status = upload_queue_post(output->uploads, profile);
    } else {
        status = write_files(output, profile, &output->draft);
    }
    report.outcome = status != PROF_OK ? REPORT_FAILED : output->draft.count > 0 ? REPORT_WRITTEN : REPORT_QUEUED;
    if (!output->is_part || output->uploads || status != PROF_OK)
        run_report_send(report, &output->draft, profile);
    if (!is_draft)
        written_files_free(&output->draft);
    return status;
}

prof_status app_output_deliver(struct app_output *output, const prof_profile *profile)
{
    return deliver(output, profile, false);
}

prof_status app_output_deliver_draft(struct app_output *output, const prof_profile *profile)
{
    return deliver(output, profile, true);
}

bool app_output_is_descriptor(const struct app_output *output)
{
    const struct file_target *target = &output->rotation.given;
    return target->count > 0 && destination_descriptor(target->files[0].pattern) >= 0;
}

prof_status app_output_check(const struct app_output *output)
{
    if (output->why_no_files)
        return fail(PROF_ERR_IO, "%s", output->why_no_files);
    const struct output_file *file = &output->rotation.given.files[0];
    char *path =
        file_name_expand(file->pattern, (struct file_stamp){.pid = getpid(), .time = time(NULL), .sequence = 1});
    prof_status status = !path ? fail_no_memory() : file->is_stream ? PROF_OK : file_store_try_folder(path);
    free(path);
    return status;
}

void app_output_settle(struct app_output *output, uint64_t deadline_ns)
{
    if (output && output->uploads)
        upload_queue_settle(output->uploads, deadline_ns);
}

void app_output_close(struct app_output *output, uint64_t deadline_ns)
{
    if (!output)
        return;
    upload_queue_close(output->uploads, deadline_ns);
    rotation_close(&output->rotation);
    written_files_free(&output->draft);
    free(output->dir);
    free(output->why_no_files);
    free(output);
}

void app_output_after_fork(struct app_output *output)
{
    /* What the parent was changing can't be freed. A copy keeps a leak checker from failing the child for that. */
    static struct buffer abandoned;
    buffer_append(&abandoned, output, sizeof *output);
    output->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    output->draft = (struct written_files){0};
    rotation_after_fork(&output->rotation);
    if (output->uploads)
        upload_queue_after_fork(output->uploads);
}
