#include "session/delivery.h"

#include <inttypes.h>
#include <unistd.h>

#include "formats/values.h"
#include "model/copy.h"
#include "model/filter.h"
#include "model/metric.h"
#include "model/timeline.h"
#include "process/large_stack.h"
#include "process/sandbox_events.h"
#include "session/registry.h"
#include "session/state.h"
#include "symbols/names.h"

static prof_status add_note(prof_profile *profile, enum note_topic topic, struct buffer *note)
{
    prof_status status = buffer_status(note);
    if (status == PROF_OK)
        profile_note_on(profile, topic, note->data);
    buffer_free(note);
    return status;
}

/* It takes what the start took: a mangled name, or one that several functions share. Refusing now would lose the run.
 */
static prof_status filter_by_focus(const char *focus, const prof_profile *recorded, prof_profile **shown)
{
    struct buffer demangled = {0};
    if (is_mangled(focus))
        append_function_name(&demangled, focus, true);
    struct filter filter = {.focus = demangled.size ? demangled.data : focus, .focus_may_be_several = true};
    prof_status status = demangled.failed ? fail_no_memory() : profile_filter(recorded, &filter, shown);
    buffer_free(&demangled);
    return status;
}

prof_status delivery_apply_focus(const char *focus, const prof_profile *recorded, prof_profile **shown)
{
    prof_status status = filter_by_focus(focus, recorded, shown);
    if (status == PROF_ERR_INVALID) {
        struct buffer note = {0};
        buffer_printf(&note, "The focus \"%s\" was never seen on a stack, so the profile is empty. %s", focus,
                      prof_last_error());
        *shown = profile_without_samples(recorded);
        status = *shown ? add_note(*shown, NOTE_EMPTY, &note) : PROF_ERR_NOMEM;
        buffer_free(&note);
    }
    if (status == PROF_OK)
        (*shown)->heading.focus = profile_string(*shown, focus);
    return status;
}

static prof_status note_suspensions(const struct session *session, prof_profile *profile)
{
    struct buffer note = {0};
    buffer_printf(&note, "%s are missing: this session was suspended for %" PRIu64 " started inside it.",
                  format_duration(session->suspended_ns).text, session->suspensions);
    return add_note(profile, NOTE_LOST, &note);
}

prof_status delivery_prepare(const struct session *session, prof_profile *recorded, bool is_last, prof_profile **shown)
{
    const prof_options *options = &session->settings.options;
    *shown = recorded;
    if (!session->owner->file_stem) /* a test is one pass among those of its suite */
        timeline_judge_first_pass(recorded);
    prof_status status = options->focus ? delivery_apply_focus(options->focus, recorded, shown) : PROF_OK;
    if (status == PROF_OK && session->suspensions > 0)
        status = note_suspensions(session, *shown);
    if (status == PROF_OK && sandbox_events_note() && session == state_running())
        profile_note_on(*shown, NOTE_LOST, sandbox_events_note());
    if (status == PROF_OK && session->owner->annotate)
        session->owner->annotate(*shown, is_last);
    if (status == PROF_OK && (status = profile_status(*shown)) == PROF_OK) {
        profile_choose_default_metric(*shown, options->metric);
        return PROF_OK;
    }
    if (*shown != recorded)
        prof_profile_free(*shown);
    *shown = NULL;
    return status;
}

static prof_status name_files(struct session *session)
{
    const struct session_owner *owner = session->owner;
    prof_status status = owner->file_stem ? file_target_rename(&session->target, owner->file_stem()) : PROF_OK;
    session->is_named = status == PROF_OK;
    if (session->is_named)
        session->stamp.sequence = file_target_next_stamp(&session->target).sequence;
    return status;
}

prof_status delivery_write(struct session *session, const prof_profile *profile, bool is_last)
{
    /* A child of _Fork or clone runs no fork handler, and still has its parent's session. */
    if (session->pid != getpid())
        return PROF_OK;
    if (session->owner->write)
        return session->owner->write(profile, is_last);
    prof_status status = session->is_named ? PROF_OK : name_files(session);
    if (status != PROF_OK)
        return status;
    registry_supersede(&session->target, session);
    return file_target_write(&session->target, profile, session->stamp);
}

struct export_job {
    const prof_profile *profile;
    struct file_target *target;
};

static prof_status export(void *argument)
{
    const struct export_job *job = argument;
    return file_target_write(job->target, job->profile, file_target_next_stamp(job->target));
}

prof_status delivery_export(const prof_profile *profile, const char *output, const char *format,
                            struct file_target *target)
{
    *target = (struct file_target){0};
    if (!profile)
        return fail(PROF_ERR_INVALID, "There is no profile to write: it is NULL");
    prof_status status = file_target_open(&(struct file_request){output, NULL, format, FILE_PLAIN}, target);
    return status == PROF_OK ? on_large_stack(export, &(struct export_job){profile, target}) : status;
}
