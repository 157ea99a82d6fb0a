/* Takes profiles to a server from threads of its own, through a bounded queue. What can't be sent is handed back. */
#pragma once
#include "exporters/upload/upload.h"

/* Saves a profile that was not sent. Any thread may call it. `place` receives its file's name. */
typedef prof_status (*upload_fallback)(void *context, const prof_profile *profile, struct buffer *place);

struct upload_queue;

/* Takes what `target` holds, even on failure. It starts no thread until the first profile. */
prof_status upload_queue_open(struct upload_target *target, upload_fallback keep, void *context,
                              struct upload_queue **opened);

/* Queues a copy. It never waits for the server: if the queue is full, the oldest profile is kept instead. */
prof_status upload_queue_post(struct upload_queue *courier, const prof_profile *profile);

/* By `deadline_ns`, every profile has been sent or kept. */
void upload_queue_settle(struct upload_queue *courier, uint64_t deadline_ns);

/* Settles and frees. The keeper is not called afterwards. Accepts NULL. */
void upload_queue_close(struct upload_queue *courier, uint64_t deadline_ns);

/* Forgets the parent's threads and profiles. It allocates and frees nothing. */
void upload_queue_after_fork(struct upload_queue *courier);
