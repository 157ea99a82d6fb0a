#include "exporters/upload/job.h"

#include <stdlib.h>

#include "base/fnv.h"
#include "model/merge.h"
#include "runtime/clock.h"

#define TRIES 4

/* Each is doubled after every try. */
#define BACKOFF_NS NS_PER_S
#define HURRIED_BACKOFF_NS (100 * NS_PER_MS)

prof_status upload_job_pack(const struct upload_target *target, const prof_profile *profile, struct upload_job **packed)
{
    struct upload_job *parcel = *packed = calloc(1, sizeof *parcel);
    if (!parcel)
        return fail_no_memory();
    parcel->profile = profile_create();
    prof_status status = parcel->profile ? profile_merge(parcel->profile, profile) : PROF_ERR_NOMEM;
    if (status == PROF_OK)
        status = upload_encode(target, profile, &parcel->upload);
    parcel->is_over = parcel->upload.count == 0;
    if (status != PROF_OK) {
        upload_job_free(parcel);
        *packed = NULL;
    }
    return status;
}

/* From half of the backoff to all of it, so that processes that failed together don't try again together. */
uint64_t upload_job_wait_ns(const struct upload_job *parcel, bool is_hurried)
{
    if (parcel->tries == 0)
        return 0;
    const uint64_t half_ns = ((is_hurried ? HURRIED_BACKOFF_NS : BACKOFF_NS) << (parcel->tries - 1)) / 2;
    const uint64_t backoff_ns = half_ns + hash_bytes(0, &parcel->tried_ns, sizeof parcel->tried_ns) % half_ns;
    const uint64_t waited_ns = clock_ns(CLOCK_MONOTONIC) - parcel->tried_ns;
    return backoff_ns > waited_ns ? backoff_ns - waited_ns : 0;
}

static void set_trouble(struct upload_job *parcel, long cause, const char *text)
{
    parcel->cause = cause;
    buffer_free(&parcel->trouble);
    buffer_append_text(&parcel->trouble, text);
}

bool upload_job_record(struct upload_job *parcel, struct http_result result)
{
    parcel->tried_ns = clock_ns(CLOCK_MONOTONIC);
    if (result.cause)
        set_trouble(parcel, result.cause, prof_last_error());
    if (result.outcome == HTTP_ACCEPTED || result.outcome == HTTP_REFUSED) {
        parcel->tries = 0;
        parcel->is_incomplete |= result.outcome == HTTP_REFUSED;
        parcel->is_over |= ++parcel->answered == parcel->upload.count;
    } else if (++parcel->tries == TRIES) {
        upload_job_give_up(parcel, CAUSE_NO_TIME, NO_TIME_TEXT);
        return false;
    }
    return true;
}

void upload_job_give_up(struct upload_job *parcel, long cause, const char *reason)
{
    if (parcel->is_over)
        return;
    if (!parcel->cause)
        set_trouble(parcel, cause, reason);
    parcel->is_over = parcel->is_incomplete = true;
}

void upload_job_free(struct upload_job *parcel)
{
    prof_profile_free(parcel->profile);
    upload_free(&parcel->upload);
    buffer_free(&parcel->trouble);
    free(parcel);
}
