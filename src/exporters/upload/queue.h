/*
 * Takes profiles to a server from a thread of its own, through a bounded queue. What can't be sent is kept on disk,
 * and sent from there when the server is back.
 */
#pragma once
#include "exporters/rotation.h"
#include "exporters/upload/upload.h"

/* Saves a profile that was not sent. Any thread may call it. `files` is empty, and receives their paths. */
typedef prof_status (*upload_fallback)(void *context, const prof_profile *profile, struct written_files *files);

struct upload_queue;

/*
 * Takes what `target` holds, even on failure. It starts no thread until the first profile. `kept_in` is the first
 * file that `keep` writes, or NULL if it has nowhere to.
 */
prof_status upload_queue_open(struct upload_target *target, const struct output_file *kept_in, upload_fallback keep,
                              void *context, struct upload_queue **opened);

/* Queues a copy. It never waits for the server: if the queue is full, the oldest profile is kept instead. */
prof_status upload_queue_post(struct upload_queue *uploads, const prof_profile *profile);

/* By `deadline_ns`, every profile has been sent or kept. */
void upload_queue_settle(struct upload_queue *uploads, uint64_t deadline_ns);

/* Settles and frees. The keeper is not called afterwards. Accepts NULL. */
void upload_queue_close(struct upload_queue *uploads, uint64_t deadline_ns);

/* Forgets the parent's threads and profiles. It allocates and frees nothing. */
void upload_queue_after_fork(struct upload_queue *uploads);
