#include "exporters/upload/job.h"

#include <stdlib.h>

#include "base/fnv.h"
#include "model/merge.h"
#include "runtime/clock.h"

#define TRIES 4

/* Each is doubled after every try. */
#define BACKOFF_NS NS_PER_S
#define STOPPING_BACKOFF_NS (100 * NS_PER_MS)

prof_status upload_job_pack(const struct upload_target *target, const prof_profile *profile, struct upload_job **packed)
{
    struct upload_job *job = *packed = calloc(1, sizeof *job);
    if (!job)
        return fail_no_memory();
    job->profile = profile_create();
    prof_status status = job->profile ? profile_merge(job->profile, profile) : PROF_ERR_NOMEM;
    if (status == PROF_OK)
        status = upload_encode(target, profile, &job->upload);
    job->is_over = job->upload.count == 0;
    if (status != PROF_OK) {
        upload_job_free(job);
        *packed = NULL;
    }
    return status;
}

/* From half of the backoff to all of it, so that processes that failed together don't try again together. */
uint64_t upload_job_wait_ns(const struct upload_job *job, bool is_stopping)
{
    if (job->tries == 0)
        return 0;
    const uint64_t half_ns = ((is_stopping ? STOPPING_BACKOFF_NS : BACKOFF_NS) << (job->tries - 1)) / 2;
    const uint64_t backoff_ns = half_ns + hash_bytes(0, &job->tried_ns, sizeof job->tried_ns) % half_ns;
    const uint64_t waited_ns = clock_ns(CLOCK_MONOTONIC) - job->tried_ns;
    return backoff_ns > waited_ns ? backoff_ns - waited_ns : 0;
}

static void set_trouble(struct upload_job *job, long cause, const char *text)
{
    job->cause = cause;
    buffer_free(&job->trouble);
    buffer_append_text(&job->trouble, text);
}

bool upload_job_record(struct upload_job *job, struct http_result result)
{
    job->tried_ns = clock_ns(CLOCK_MONOTONIC);
    if (result.cause)
        set_trouble(job, result.cause, prof_last_error());
    if (result.outcome == HTTP_REFUSED && !http_blames_request(result)) {
        upload_job_give_up(job, result.cause, ""); /* the other requests would fare no better */
    } else if (result.outcome == HTTP_ACCEPTED || result.outcome == HTTP_REFUSED) {
        job->tries = 0;
        job->has_refusal |= result.outcome == HTTP_REFUSED;
        job->is_incomplete |= job->has_refusal;
        job->is_over |= ++job->answered == job->upload.count;
    } else if (++job->tries == TRIES) {
        upload_job_give_up(job, CAUSE_NO_TIME, NO_TIME_TEXT);
        return false;
    }
    return true;
}

void upload_job_give_up(struct upload_job *job, long cause, const char *reason)
{
    if (job->is_over)
        return;
    if (!job->cause)
        set_trouble(job, cause, reason);
    job->is_over = job->is_incomplete = true;
}

void upload_job_free(struct upload_job *job)
{
    prof_profile_free(job->profile);
    upload_free(&job->upload);
    buffer_free(&job->trouble);
    free(job);
}
