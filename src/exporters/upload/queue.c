/*
 * There are two threads. The sender has a table of descriptors to itself, so the program can neither close its socket
 * nor inherit it. That leaves it without the program's standard error too, so the clerk keeps and logs for it.
 */
#include "exporters/upload/queue.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>
#include <utlist.h>

#include "base/log.h"
#include "exporters/upload/job.h"
#include "process/background.h"
#include "runtime/clock.h"

#define QUEUE_LENGTH 8

/* The end of a settling's time, for the sender to stop and for the disk. */
#define KEEPING_NS (500 * NS_PER_MS)
#define SENDER_STOP_NS (150 * NS_PER_MS)

struct queue {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct upload_job *parcels; /* oldest first */
    size_t length;
    unsigned being_kept;
    bool is_hurried;
    atomic_bool is_halted;
    _Atomic long logged_cause; /* 0 while all is well */
    struct background *sender, *clerk;
    bool is_abandoned; /* closed while the sender was stuck, which frees it */
};

struct upload_queue {
    struct upload_target target;
    upload_fallback keep;
    void *context;
    struct queue queue;
};

/* ---- The clerk ---- */

/* A cause is logged once, until another comes or an upload works. A profile that is lost is always logged. */
static void keep_and_log(struct upload_queue *courier, const struct upload_job *parcel)
{
    const char *server = endpoint_name(&courier->target.endpoint), *trouble = buffer_text(&parcel->trouble);
    long cause = parcel->is_incomplete ? parcel->cause : 0;
    bool is_news = atomic_exchange(&courier->queue.logged_cause, cause) != cause;
    struct buffer place = {0};
    if (!cause && is_news)
        log_message(PROF_LOG_INFO, "Uploads to %s work again", server);
    else if (cause && courier->keep(courier->context, parcel->profile, &place) != PROF_OK)
        log_message(PROF_LOG_ERROR, "Can't upload to %s: %s. The profile is lost: %s", server, trouble,
                    prof_last_error());
    else if (is_news)
        log_message(PROF_LOG_WARNING, "Can't upload to %s: %s. Profiles stay on disk meanwhile, from \"%s\" on", server,
                    trouble, buffer_text(&place));
    buffer_free(&place);
}

/* NOLINTBEGIN(clang-analyzer-unix.Malloc,clang-analyzer-core.NullDereference): it can't follow utlist's links */
static struct upload_job *take_finished(struct queue *queue)
{
    struct upload_job *parcel = queue->parcels;
    while (parcel && (!parcel->is_over || parcel->is_in_flight))
        parcel = parcel->next;
    if (parcel) {
        DL_DELETE(queue->parcels, parcel);
        queue->length--;
    }
    return parcel;
}
/* NOLINTEND(clang-analyzer-unix.Malloc,clang-analyzer-core.NullDereference) */

/* With the lock held, which it lets go of meanwhile. */
static void clear_finished(struct upload_queue *courier)
{
    struct queue *queue = &courier->queue;
    for (struct upload_job *parcel; (parcel = take_finished(queue));) {
        queue->being_kept++;
        pthread_mutex_unlock(&queue->lock);
        if (parcel->profile)
            keep_and_log(courier, parcel);
        upload_job_free(parcel);
        pthread_mutex_lock(&queue->lock);
        queue->being_kept--;
        pthread_cond_broadcast(&queue->changed);
    }
}

static uint64_t clerk_step(void *argument)
{
    struct upload_queue *courier = argument;
    pthread_mutex_lock(&courier->queue.lock);
    clear_finished(courier);
    pthread_mutex_unlock(&courier->queue.lock);
    return BACKGROUND_UNTIL_WOKEN;
}

/* ---- The sender ---- */

static __thread const struct queue *senders_queue;

/* Before Linux 5.9 the table stays shared. A stray message for descriptor 2 must not find a socket there. */
static void become_sender(const struct queue *queue)
{
    if (!senders_queue && close_range(0, ~0u, CLOSE_RANGE_UNSHARE) == 0)
        for (int descriptor = 0; descriptor <= STDERR_FILENO; descriptor++)
            open("/dev/null", O_RDWR | O_CLOEXEC);
    senders_queue = queue;
}

static bool sender_should_stop(void)
{
    return senders_queue->is_halted || background_should_yield();
}

static void try_to_send(struct upload_queue *courier, struct upload_job *parcel)
{
    struct queue *queue = &courier->queue;
    parcel->is_in_flight = true;
    pthread_mutex_unlock(&queue->lock);
    struct http_result result =
        http_post(&courier->target.endpoint, &parcel->upload.requests[parcel->answered], sender_should_stop);
    pthread_mutex_lock(&queue->lock);
    parcel->is_in_flight = false;
    /* A stop doesn't wait for each of the others to fail in the same way. */
    if (!upload_job_record(parcel, result) && queue->is_hurried)
        for (struct upload_job *other = parcel->next; other; other = other->next)
            upload_job_give_up(other, parcel->cause, buffer_text(&parcel->trouble));
    if (parcel->is_over && queue->clerk)
        background_wake(queue->clerk);
    pthread_cond_broadcast(&queue->changed);
}

static void upload_queue_free(struct upload_queue *courier)
{
    background_stop(courier->queue.sender);
    for (struct upload_job *parcel; (parcel = take_finished(&courier->queue));)
        upload_job_free(parcel);
    upload_target_close(&courier->target);
    free(courier);
}

static uint64_t sender_step(void *argument)
{
    struct upload_queue *courier = argument;
    struct queue *queue = &courier->queue;
    become_sender(queue);
    pthread_mutex_lock(&queue->lock);
    struct upload_job *parcel;
    DL_SEARCH_SCALAR(queue->parcels, parcel, is_over, false);
    uint64_t sleep_ns =
        parcel && !queue->is_halted ? upload_job_wait_ns(parcel, queue->is_hurried) : BACKGROUND_UNTIL_WOKEN;
    if (sleep_ns == 0)
        try_to_send(courier, parcel);
    bool is_abandoned = queue->is_abandoned;
    pthread_mutex_unlock(&queue->lock);
    if (is_abandoned)
        upload_queue_free(courier);
    return sleep_ns;
}

/* ---- Control ---- */

void upload_queue_after_fork(struct upload_queue *courier)
{
    courier->queue = (struct queue){.lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
}

prof_status upload_queue_open(struct upload_target *target, upload_fallback keep, void *context,
                              struct upload_queue **opened)
{
    struct upload_queue *courier = *opened = malloc(sizeof *courier);
    if (!courier) {
        upload_target_close(target);
        return fail_no_memory();
    }
    *courier = (struct upload_queue){.target = *target, .keep = keep, .context = context};
    upload_queue_after_fork(courier);
    return PROF_OK;
}

static prof_status start_threads(struct upload_queue *courier)
{
    struct queue *queue = &courier->queue;
    prof_status status = queue->clerk ? PROF_OK : background_start("prof-clerk", clerk_step, courier, &queue->clerk);
    if (status == PROF_OK && !queue->sender)
        status = background_start("prof-upload", sender_step, courier, &queue->sender);
    if (status == PROF_OK)
        background_wake(queue->sender);
    return status;
}

prof_status upload_queue_post(struct upload_queue *courier, const prof_profile *profile)
{
    struct queue *queue = &courier->queue;
    struct upload_job *parcel, *oldest;
    prof_status status = upload_job_pack(&courier->target, profile, &parcel);
    if (status != PROF_OK)
        return status;
    pthread_mutex_lock(&queue->lock);
    DL_APPEND(queue->parcels, parcel);
    DL_SEARCH_SCALAR(queue->parcels, oldest, is_in_flight, false);
    if (++queue->length > QUEUE_LENGTH)
        upload_job_give_up(oldest, CAUSE_QUEUE_FULL, "It takes profiles more slowly than they come");
    if (start_threads(courier) != PROF_OK)
        upload_job_give_up(parcel, CAUSE_NO_THREAD, prof_last_error());
    clear_finished(courier);
    pthread_mutex_unlock(&queue->lock);
    return PROF_OK;
}

static bool await_change(struct queue *queue, uint64_t deadline_ns)
{
    struct timespec deadline = timespec_of(deadline_ns);
    return pthread_cond_clockwait(&queue->changed, &queue->lock, CLOCK_MONOTONIC, &deadline) == 0;
}

static struct upload_job *in_flight(const struct queue *queue)
{
    struct upload_job *parcel;
    DL_SEARCH_SCALAR(queue->parcels, parcel, is_in_flight, true);
    return parcel;
}

/* The sender may be stuck in a name lookup. It needs only the requests, so the profile can be taken from under it. */
static void keep_the_rest(struct upload_queue *courier)
{
    struct queue *queue = &courier->queue;
    queue->is_halted = true;
    for (uint64_t deadline_ns = clock_ns(CLOCK_MONOTONIC) + SENDER_STOP_NS; in_flight(queue);)
        if (!await_change(queue, deadline_ns))
            break;
    for (struct upload_job *parcel = queue->parcels; parcel; parcel = parcel->next)
        upload_job_give_up(parcel, CAUSE_NO_TIME, NO_TIME_TEXT);
    struct upload_job *stuck = in_flight(queue);
    if (stuck && stuck->profile) {
        keep_and_log(courier, stuck);
        prof_profile_free(stuck->profile);
        stuck->profile = NULL;
    }
    clear_finished(courier);
    queue->is_halted = false;
}

void upload_queue_settle(struct upload_queue *courier, uint64_t deadline_ns)
{
    struct queue *queue = &courier->queue;
    pthread_mutex_lock(&queue->lock);
    queue->is_hurried = true;
    if (queue->sender)
        background_wake(queue->sender);
    while (queue->parcels && await_change(queue, deadline_ns > KEEPING_NS ? deadline_ns - KEEPING_NS : 0))
        continue;
    keep_the_rest(courier);
    while (queue->being_kept && await_change(queue, deadline_ns))
        continue;
    queue->is_hurried = false;
    pthread_mutex_unlock(&queue->lock);
}

void upload_queue_close(struct upload_queue *courier, uint64_t deadline_ns)
{
    if (!courier)
        return;
    struct queue *queue = &courier->queue;
    upload_queue_settle(courier, deadline_ns);
    pthread_mutex_lock(&queue->lock);
    struct background *clerk = queue->clerk;
    queue->clerk = NULL;
    pthread_mutex_unlock(&queue->lock);
    background_stop(clerk);

    pthread_mutex_lock(&queue->lock);
    bool is_stuck = queue->is_abandoned = in_flight(queue) != NULL;
    pthread_mutex_unlock(&queue->lock);
    if (!is_stuck)
        upload_queue_free(courier);
}
