#include "exporters/upload/queue.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <utlist.h>

#include "base/log.h"
#include "exporters/upload/job.h"
#include "exporters/upload/spool.h"
#include "process/background.h"
#include "runtime/clock.h"

#define QUEUE_LENGTH 8

/* The end of a settling's time, for the sender to stop and for the disk. */
#define KEEPING_NS (500 * NS_PER_MS)
#define SENDER_STOP_NS (150 * NS_PER_MS)

/* The spool is tried after each upload that works, and between those after a wait that doubles. */
#define FIRST_RESEND_NS NS_PER_S
#define LONGEST_RESEND_NS (60 * NS_PER_S)

/* A stop spends no longer than this on the spool. The rest waits for the next process. */
#define LAST_RESENDS_NS NS_PER_S

struct queue {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct upload_job *jobs; /* oldest first */
    size_t length;
    unsigned being_kept;
    bool is_stopping;
    uint64_t resend_due_ns; /* 0 while the spool is thought to be empty */
    uint64_t resend_wait_ns, resends_end_ns;
    bool is_resending;
    atomic_bool is_halted;
    _Atomic long logged_cause;      /* 0 while all is well */
    atomic_bool has_logged_pruning; /* since the last upload that worked */
    struct background *sender;
    bool is_abandoned; /* closed while the sender was stuck, which frees it */
};

struct upload_queue {
    struct upload_target target;
    struct spool spool;
    upload_fallback keep;
    void *context;
    struct queue queue;
};

/* ---- Finished jobs ---- */

static void resend_later(struct queue *queue)
{
    uint64_t wait_ns = queue->resend_wait_ns ? 2 * queue->resend_wait_ns : FIRST_RESEND_NS;
    queue->resend_wait_ns = wait_ns < LONGEST_RESEND_NS ? wait_ns : LONGEST_RESEND_NS;
    queue->resend_due_ns = clock_ns(CLOCK_MONOTONIC) + queue->resend_wait_ns;
}

static void log_pruning(struct upload_queue *uploads)
{
    if (!atomic_exchange(&uploads->queue.has_logged_pruning, true))
        log_message(PROF_LOG_WARNING,
                    "Unsent profiles are being lost, since their files in \"%s\" are removed or replaced. "
                    "A higher keep, and %%n in output, hold more",
                    uploads->spool.folder);
}

/* A cause is logged once, until another comes or an upload works. A profile that is lost is always logged. */
static void keep_and_log(struct upload_queue *uploads, const struct upload_job *job)
{
    const char *server = endpoint_name(&uploads->target.endpoint), *trouble = buffer_text(&job->trouble);
    long cause = job->is_incomplete ? job->cause : 0;
    bool is_news = atomic_exchange(&uploads->queue.logged_cause, cause) != cause;
    struct written_files files = {0};
    if (!cause && is_news)
        log_message(PROF_LOG_INFO, "Uploads to %s work again", server);
    else if (cause && uploads->keep(uploads->context, job->profile, &files) != PROF_OK)
        log_message(PROF_LOG_ERROR, "Can't upload to %s: %s. The profile is lost: %s", server, trouble,
                    prof_last_error());
    else if (cause && spool_add(&uploads->spool, &files, &job->upload, job->answered, !job->has_refusal) != PROF_OK)
        log_message(PROF_LOG_WARNING, "Can't upload to %s: %s. \"%s\" stays on disk, and will not be sent later: %s",
                    server, trouble, files.paths[0], prof_last_error());
    else if (is_news)
        log_message(PROF_LOG_WARNING,
                    "Can't upload to %s: %s. Profiles are kept on disk meanwhile, starting with \"%s\"", server,
                    trouble, files.paths[0]);
    if (!cause)
        uploads->queue.has_logged_pruning = false;
    else if (spool_prune(&uploads->spool))
        log_pruning(uploads);
    written_files_free(&files);
}

/* NOLINTBEGIN(clang-analyzer-unix.Malloc,clang-analyzer-core.NullDereference): it can't follow utlist's links */
static struct upload_job *take_finished(struct queue *queue)
{
    struct upload_job *job = queue->jobs;
    while (job && (!job->is_over || job->is_in_flight))
        job = job->next;
    if (job) {
        DL_DELETE(queue->jobs, job);
        queue->length--;
    }
    return job;
}
/* NOLINTEND(clang-analyzer-unix.Malloc,clang-analyzer-core.NullDereference) */

/* With the lock held, which it lets go of meanwhile. */
static void clear_finished(struct upload_queue *uploads)
{
    struct queue *queue = &uploads->queue;
    for (struct upload_job *job; (job = take_finished(queue));) {
        queue->being_kept++;
        pthread_mutex_unlock(&queue->lock);
        if (job->profile)
            keep_and_log(uploads, job);
        bool is_spooled = job->answered < job->upload.count;
        upload_job_free(job);
        pthread_mutex_lock(&queue->lock);
        if (is_spooled && !queue->resend_due_ns && queue->sender) {
            resend_later(queue);
            background_wake(queue->sender);
        }
        queue->being_kept--;
        pthread_cond_broadcast(&queue->changed);
    }
}

/* ---- The sender ---- */

static __thread const struct queue *senders_queue;

static bool sender_should_stop(bool is_answer_due)
{
    return senders_queue->is_halted || (!is_answer_due && background_should_yield());
}

static void try_to_send(struct upload_queue *uploads, struct upload_job *job)
{
    struct queue *queue = &uploads->queue;
    job->is_in_flight = true;
    pthread_mutex_unlock(&queue->lock);
    struct http_result result =
        http_post(&uploads->target.endpoint, &job->upload.requests[job->answered], sender_should_stop);
    pthread_mutex_lock(&queue->lock);
    job->is_in_flight = false;
    /* A stop doesn't wait for each of the others to fail in the same way. */
    if (!upload_job_record(job, result) && queue->is_stopping)
        for (struct upload_job *other = job->next; other; other = other->next)
            upload_job_give_up(other, job->cause, buffer_text(&job->trouble));
    if (result.outcome == HTTP_ACCEPTED) {
        queue->resend_due_ns = clock_ns(CLOCK_MONOTONIC);
        queue->resend_wait_ns = 0;
    }
    clear_finished(uploads);
    pthread_cond_broadcast(&queue->changed);
}

/* How long until the spool is tried. A stop tries it only while the server is taking profiles. */
static uint64_t resend_wait_ns(const struct queue *queue)
{
    uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
    if (!queue->resend_due_ns || (queue->is_stopping && (queue->resend_wait_ns || now_ns > queue->resends_end_ns)))
        return BACKGROUND_UNTIL_WOKEN;
    return queue->resend_due_ns > now_ns ? queue->resend_due_ns - now_ns : 0;
}

static void try_to_resend(struct upload_queue *uploads)
{
    struct queue *queue = &uploads->queue;
    queue->is_resending = true;
    queue->resend_due_ns = 0;
    pthread_mutex_unlock(&queue->lock);
    bool has_cancelled = false;
    enum spool_outcome outcome =
        spool_send_one(&uploads->spool, &uploads->target.endpoint, sender_should_stop, &has_cancelled);
    if (outcome == SPOOL_DROPPED)
        log_message(PROF_LOG_WARNING, "%s", prof_last_error());
    if (has_cancelled)
        log_pruning(uploads);
    pthread_mutex_lock(&queue->lock);
    queue->is_resending = false;
    if (outcome == SPOOL_FAILED) {
        resend_later(queue);
    } else if (outcome != SPOOL_IDLE) {
        queue->resend_due_ns = clock_ns(CLOCK_MONOTONIC);
        queue->resend_wait_ns = 0;
    }
    pthread_cond_broadcast(&queue->changed);
}

static void upload_queue_free(struct upload_queue *uploads)
{
    background_stop(uploads->queue.sender);
    for (struct upload_job *job; (job = take_finished(&uploads->queue));)
        upload_job_free(job);
    spool_close(&uploads->spool);
    upload_target_close(&uploads->target);
    free(uploads);
}

static uint64_t sender_step(void *argument)
{
    struct upload_queue *uploads = argument;
    struct queue *queue = &uploads->queue;
    senders_queue = queue;
    pthread_mutex_lock(&queue->lock);
    struct upload_job *job;
    DL_SEARCH_SCALAR(queue->jobs, job, is_over, false);
    uint64_t sleep_ns = queue->is_halted ? BACKGROUND_UNTIL_WOKEN
                        : job            ? upload_job_wait_ns(job, queue->is_stopping)
                                         : resend_wait_ns(queue);
    if (sleep_ns == 0 && job)
        try_to_send(uploads, job);
    else if (sleep_ns == 0)
        try_to_resend(uploads);
    else if (queue->is_stopping)
        pthread_cond_broadcast(&queue->changed); /* the time for the spool may be up */
    bool is_abandoned = queue->is_abandoned;
    pthread_mutex_unlock(&queue->lock);
    if (is_abandoned)
        upload_queue_free(uploads);
    return sleep_ns;
}

/* ---- Control ---- */

void upload_queue_after_fork(struct upload_queue *uploads)
{
    uploads->queue = (struct queue){.lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
}

prof_status upload_queue_open(struct upload_target *target, const struct output_file *kept_in, upload_fallback keep,
                              void *context, struct upload_queue **opened)
{
    struct upload_queue *uploads = *opened = malloc(sizeof *uploads);
    if (!uploads) {
        upload_target_close(target);
        return fail_no_memory();
    }
    *uploads = (struct upload_queue){.target = *target, .keep = keep, .context = context};
    upload_queue_after_fork(uploads);
    prof_status status = spool_open(kept_in, target, &uploads->spool);
    if (status != PROF_OK) {
        upload_queue_free(uploads);
        *opened = NULL;
    }
    return status;
}

static prof_status wake_sender(struct upload_queue *uploads)
{
    struct queue *queue = &uploads->queue;
    prof_status status =
        queue->sender ? PROF_OK : background_start("prof-upload", sender_step, uploads, &queue->sender);
    if (status == PROF_OK)
        background_wake(queue->sender);
    return status;
}

prof_status upload_queue_post(struct upload_queue *uploads, const prof_profile *profile)
{
    struct queue *queue = &uploads->queue;
    struct upload_job *job, *oldest;
    prof_status status = upload_job_pack(&uploads->target, profile, &job);
    if (status != PROF_OK)
        return status;
    pthread_mutex_lock(&queue->lock);
    DL_APPEND(queue->jobs, job);
    DL_SEARCH_SCALAR(queue->jobs, oldest, is_in_flight, false);
    if (++queue->length > QUEUE_LENGTH)
        upload_job_give_up(oldest, CAUSE_QUEUE_FULL, "The server accepts profiles more slowly than they are produced");
    if (wake_sender(uploads) != PROF_OK)
        upload_job_give_up(job, CAUSE_NO_THREAD, prof_last_error());
    clear_finished(uploads);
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
    struct upload_job *job;
    DL_SEARCH_SCALAR(queue->jobs, job, is_in_flight, true);
    return job;
}

static bool is_sending(const struct queue *queue)
{
    return queue->is_resending || in_flight(queue);
}

/* The sender may be stuck in a name lookup. It needs only the requests, so the profile can be taken from under it. */
static void keep_the_rest(struct upload_queue *uploads)
{
    struct queue *queue = &uploads->queue;
    queue->is_halted = true;
    for (uint64_t deadline_ns = clock_ns(CLOCK_MONOTONIC) + SENDER_STOP_NS; is_sending(queue);)
        if (!await_change(queue, deadline_ns))
            break;
    for (struct upload_job *job = queue->jobs; job; job = job->next)
        upload_job_give_up(job, CAUSE_NO_TIME, NO_TIME_TEXT);
    struct upload_job *stuck = in_flight(queue);
    if (stuck && stuck->profile) {
        keep_and_log(uploads, stuck);
        prof_profile_free(stuck->profile);
        stuck->profile = NULL;
    }
    clear_finished(uploads);
}

/* With the lock held. It leaves the sender halted. */
static void settle(struct upload_queue *uploads, uint64_t deadline_ns)
{
    struct queue *queue = &uploads->queue;
    queue->is_stopping = true;
    queue->resends_end_ns = clock_ns(CLOCK_MONOTONIC) + LAST_RESENDS_NS;
    if (queue->sender)
        background_wake(queue->sender);
    while ((queue->jobs || queue->is_resending || resend_wait_ns(queue) == 0) &&
           await_change(queue, deadline_ns > KEEPING_NS ? deadline_ns - KEEPING_NS : 0))
        continue;
    keep_the_rest(uploads);
    while (queue->being_kept && await_change(queue, deadline_ns))
        continue;
}

void upload_queue_settle(struct upload_queue *uploads, uint64_t deadline_ns)
{
    struct queue *queue = &uploads->queue;
    pthread_mutex_lock(&queue->lock);
    settle(uploads, deadline_ns);
    queue->is_stopping = false;
    queue->is_halted = false;
    if (queue->sender)
        background_wake(queue->sender); /* an exec may fail, and the process go on */
    pthread_mutex_unlock(&queue->lock);
}

void upload_queue_close(struct upload_queue *uploads, uint64_t deadline_ns)
{
    if (!uploads)
        return;
    struct queue *queue = &uploads->queue;
    pthread_mutex_lock(&queue->lock);
    settle(uploads, deadline_ns);
    bool is_stuck = queue->is_abandoned = is_sending(queue);
    pthread_mutex_unlock(&queue->lock);
    if (!is_stuck)
        upload_queue_free(uploads);
}
