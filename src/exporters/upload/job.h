/* One profile on its way to a server: its requests, how far they have come, and when to try again. */
#pragma once
#include "exporters/upload/upload.h"

#define NO_TIME_TEXT "The server had not answered in time"

/* Causes of our own. Those of http_post are HTTP statuses, or negative. */
enum {
    CAUSE_QUEUE_FULL = 1,
    CAUSE_NO_TIME,
    CAUSE_NO_THREAD,
};

struct upload_job {
    struct upload_job *prev, *next;
    prof_profile *profile; /* a copy, for the disk; NULL once it is there */
    struct upload upload;
    size_t answered; /* requests that are over */
    unsigned tries;  /* of the next one */
    uint64_t tried_ns;
    bool is_in_flight, is_over, is_incomplete;
    bool has_refusal;      /* so sending the rest later would not make it whole */
    long cause;            /* of the last failure, or 0 */
    struct buffer trouble; /* its description */
};

/* `*packed` is NULL on failure. */
prof_status upload_job_pack(const struct upload_target *target, const prof_profile *profile,
                            struct upload_job **packed);

/* How long until the next try. It is less while the process `is_stopping`. */
uint64_t upload_job_wait_ns(const struct upload_job *job, bool is_stopping);

/* Takes the result of a try, with the last error. False if that was the last try that the request gets. */
bool upload_job_record(struct upload_job *job, struct http_result result);

/* The cause and the reason count only if the server has given none. */
void upload_job_give_up(struct upload_job *job, long cause, const char *reason);

void upload_job_free(struct upload_job *job);
