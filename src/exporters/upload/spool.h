/*
 * What a server has yet to get of the profiles that were kept on disk. The requests are stored as they were made, so
 * they keep the tags and times of their own process, and any later process can send them. Each profile has an entry in
 * a hidden folder beside its files, which lasts as long as they do. Whoever sends an entry holds a lock on it.
 */
#pragma once
#include "exporters/rotation.h"
#include "exporters/upload/upload.h"

/* Start from {0}, which keeps nothing. */
struct spool {
    char *folder; /* of the profiles, with its last slash */
    uint64_t key; /* of the server and the service; others that share the folder have spools of their own */
};

/* `file` is the first that profiles are kept in; NULL, or a stream, leaves the spool empty. */
prof_status spool_open(const struct output_file *file, const struct upload_target *target, struct spool *spool);
void spool_close(struct spool *spool);

/* Stores the requests from `first` on. Once they are sent, the files are removed if `removes_files`. */
prof_status spool_add(const struct spool *spool, const struct written_files *files, const struct upload *upload,
                      size_t first, bool removes_files);

/* Drops the entries whose files are gone, and says whether there were any. */
bool spool_prune(const struct spool *spool);

enum spool_outcome {
    SPOOL_IDLE,    /* there was nothing to send, or another process is sending it */
    SPOOL_SENT,    /* one profile */
    SPOOL_FAILED,  /* for now */
    SPOOL_DROPPED, /* for good, but its files stay; the last error says which and why */
};

/*
 * Sends the entry that has waited longest. It prunes as it looks, and sets `*has_cancelled` if that dropped any. The
 * calling thread must be fit for http_post.
 */
enum spool_outcome spool_send_one(const struct spool *spool, const struct endpoint *endpoint,
                                  http_stop_test should_stop, bool *has_cancelled);
