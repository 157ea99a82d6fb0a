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

struct parcel {
    struct parcel *prev, *next;
    prof_profile *profile; /* a copy, for the disk; NULL once it is there */
    struct upload upload;
    size_t answered; /* requests that are over */
    unsigned tries;  /* of the next one */
    uint64_t tried_ns;
    bool is_in_flight, is_over, is_incomplete;
    long cause;            /* of the last failure, or 0 */
    struct buffer trouble; /* its description */
};

/* `*packed` is NULL on failure. */
prof_status parcel_pack(const struct upload_target *target, const prof_profile *profile, struct parcel **packed);

/* How long until the next try. A stop `is_hurried`. */
uint64_t parcel_wait_ns(const struct parcel *parcel, bool is_hurried);

/* Takes the result of a try, with the last error. False if that was the last try that the request gets. */
bool parcel_record(struct parcel *parcel, struct http_result result);

/* The cause and the reason count only if the server has given none. */
void parcel_give_up(struct parcel *parcel, long cause, const char *reason);

void parcel_free(struct parcel *parcel);
