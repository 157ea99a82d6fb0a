/* One POST. */
#pragma once
#include "exporters/upload/endpoint.h"

#define BYTES_TYPE "application/octet-stream"

struct http_request {
    struct buffer query; /* with its '?'; or empty */
    char type[80];
    struct buffer body;
};

enum http_outcome {
    HTTP_ACCEPTED,
    HTTP_FAILED,      /* for now: another try may work */
    HTTP_REFUSED,     /* for good */
    HTTP_INTERRUPTED, /* by `should_stop` */
};

struct http_result {
    enum http_outcome outcome;
    long cause; /* the same for the same kind of failure */
};

/* Whether the server has refused this request for what it holds, so that better credentials or settings would not help.
 */
static inline bool http_blames_request(struct http_result result)
{
    return result.outcome == HTTP_REFUSED && (result.cause == 400 || result.cause == 413 || result.cause == 422);
}

/* `is_answer_due`: the whole request has just left, so the server may take it though we stop and send it again. */
typedef bool (*http_stop_test)(bool is_answer_due);

/* Loads libcurl. */
prof_status http_prepare(void);

/*
 * Waits for the answer, polling `should_stop`. A failure sets the last error, which holds no secret. The calling thread
 * must block SIGPIPE.
 */
struct http_result http_post(const struct endpoint *endpoint, const struct http_request *request,
                             http_stop_test should_stop);
