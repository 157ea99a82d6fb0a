#include "app/output.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "app/run_report.h"
#include "app/startup.h"
#include "app/upload_settings.h"
#include "base/log.h"
#include "exporters/file_name.h"
#include "exporters/file_store.h"
#include "exporters/upload/queue.h"

struct app_output {
    pthread_mutex_t lock; /* of the rotation, which the courier's clerk uses too */
    struct rotation rotation;
    char *dir;          /* NULL unless the settings name one, and the files go there */
    char *why_no_files; /* or NULL */
    struct written_files draft;
    struct upload_queue *courier; /* NULL without uploads */
};

static prof_status write_files(struct app_output *outlet, const prof_profile *profile, struct written_files *files)
{
    if (outlet->why_no_files)
        return fail(PROF_ERR_IO, "%s", outlet->why_no_files);
    /* A clean-up may have removed it since the start. */
    prof_status status = outlet->dir ? file_store_make_folder(outlet->dir) : PROF_OK;
    if (status != PROF_OK)
        return status;
    pthread_mutex_lock(&outlet->lock);
    status = rotation_write(&outlet->rotation, profile, files);
    pthread_mutex_unlock(&outlet->lock);
    return status;
}

static prof_status keep_unsent(void *outlet, const prof_profile *profile, struct buffer *place)
{
    struct written_files files = {0};
    prof_status status = write_files(outlet, profile, &files);
    if (status == PROF_OK)
        buffer_append_text(place, files.paths[0]);
    written_files_free(&files);
    return status;
}

static bool names_dir(const struct settings *settings)
{
    return settings->origins[OPTION_DIR].kind > ORIGIN_DEFAULT;
}

static prof_status remember_dir(struct app_output *outlet, const char *dir, const char *output)
{
    if (!dir || output[0] == '/' || strcmp(output, "-") == 0)
        return PROF_OK;
    outlet->dir = strdup(dir);
    return outlet->dir ? PROF_OK : fail_no_memory();
}

static prof_status open_files(struct app_output *outlet, const struct settings *settings, bool is_child)
{
    struct buffer name = {0};
    file_name_append_literal(&name, startup_program());
    buffer_append_text(&name, ".%p.pb.gz");
    const prof_options *options = &settings->options;
    const char *output = options->output ? options->output : buffer_text(&name);
    /* Unsent profiles pile up over restarts, even without an interval. */
    bool is_series = settings->interval || (settings->upload != UPLOAD_NONE && file_name_varies(output));
    prof_status status = buffer_status(&name);
    if (status == PROF_OK && names_dir(settings))
        status = remember_dir(outlet, options->dir, output);
    if (status == PROF_OK)
        status = rotation_open(&(struct file_request){output, options->dir, options->format, FILE_PRIVATE},
                               is_series ? settings->keep : 0, is_child, &outlet->rotation);
    buffer_free(&name);
    return status;
}

/* A container may have nowhere to write. That must not stop its uploads, unless it was told where to. */
static prof_status do_without_files(struct app_output *outlet, const struct settings *settings, bool is_child)
{
    if (settings->upload == UPLOAD_NONE || settings->options.output || names_dir(settings))
        return PROF_ERR_IO;
    outlet->why_no_files = strdup(prof_last_error());
    if (!outlet->why_no_files)
        return fail_no_memory();
    if (!is_child)
        log_message(PROF_LOG_WARNING, "%s. A profile that can't be uploaded will be lost, unless dir names a folder",
                    outlet->why_no_files);
    return PROF_OK;
}

static prof_status open_courier(struct app_output *outlet, const struct settings *settings)
{
    struct upload_target target;
    prof_status status = upload_settings_open(settings, &target);
    if (status == PROF_OK)
        return upload_queue_open(&target, keep_unsent, outlet, &outlet->courier);
    upload_target_close(&target);
    return status;
}

prof_status app_output_open(const struct settings *settings, bool is_child, struct app_output **opened)
{
    struct app_output *outlet = *opened = malloc(sizeof *outlet);
    if (!outlet)
        return fail_no_memory();
    *outlet = (struct app_output){.lock = PTHREAD_MUTEX_INITIALIZER};
    prof_status status = open_files(outlet, settings, is_child);
    if (status == PROF_ERR_IO)
        status = do_without_files(outlet, settings, is_child);
    if (status == PROF_OK && settings->upload != UPLOAD_NONE)
        status = open_courier(outlet, settings);
    if (status != PROF_OK) {
        app_output_close(outlet, 0);
        *opened = NULL;
    }
    return status;
}

/* Files go over those of the last draft, if there is one. */
static prof_status deliver(struct app_output *outlet, const prof_profile *profile, bool is_draft)
{
    struct receipt receipt = {.is_draft = is_draft, .replaces_draft = outlet->draft.count > 0};
    prof_status status;
    if (outlet->courier && !is_draft) {
        written_files_free(&outlet->draft);
        status = upload_queue_post(outlet->courier, profile);
    } else {
        status = write_files(outlet, profile, &outlet->draft);
    }
    if (status == PROF_OK)
        run_report_send(startup_variable(RECEIPT_VARIABLE), receipt, &outlet->draft, profile);
    if (!is_draft)
        written_files_free(&outlet->draft);
    return status;
}

prof_status app_output_deliver(struct app_output *outlet, const prof_profile *profile)
{
    return deliver(outlet, profile, false);
}

prof_status app_output_deliver_draft(struct app_output *outlet, const prof_profile *profile)
{
    return deliver(outlet, profile, true);
}

void app_output_settle(struct app_output *outlet, uint64_t deadline_ns)
{
    if (outlet && outlet->courier)
        upload_queue_settle(outlet->courier, deadline_ns);
}

void app_output_close(struct app_output *outlet, uint64_t deadline_ns)
{
    if (!outlet)
        return;
    upload_queue_close(outlet->courier, deadline_ns);
    rotation_close(&outlet->rotation);
    written_files_free(&outlet->draft);
    free(outlet->dir);
    free(outlet->why_no_files);
    free(outlet);
}

void app_output_after_fork(struct app_output *outlet)
{
    /* What the parent was changing can't be freed. A copy keeps a leak checker from failing the child for that. */
    static struct buffer abandoned;
    buffer_append(&abandoned, outlet, sizeof *outlet);
    outlet->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    outlet->draft = (struct written_files){0};
    rotation_after_fork(&outlet->rotation);
    if (outlet->courier)
        upload_queue_after_fork(outlet->courier);
}
