/* Every session that exists: the one that runs, and the scopes that may run again. The caller holds the lock. */
#pragma once
#include "session/session.h"

/* The scope that this request runs again, or NULL. It allocates nothing. `generation` counts changes of the config. */
struct session *registry_find(const struct request *request, uint64_t generation);

/* Adds a prepared session, which registry_find has just missed. It may write and drop the least recently used scope. */
prof_status registry_add(struct session *session);

/* Frees a session that is no longer the running one. It need not have been added. */
void registry_drop(struct session *session);

/*
 * If too many scopes have open recorders, which hold timers and descriptors, moves the data of the least recently used
 * into its profile and closes its recorder.
 */
void registry_limit_open_recorders(void);

/* These files are newer than the passes that other scopes have yet to write to them. `writer` may be NULL. */
void registry_supersede(const struct file_target *target, const struct session *writer);

/* Writes the unwritten passes of every session that is between passes, and logs what fails. */
void registry_write_all(void);

/* Lets go of every timer and descriptor. No session may run, or have unwritten passes. */
void registry_close_all(void);

/* In a forked child, where with `was_in_use` another thread may have been anywhere. */
void registry_after_fork(bool was_in_use);
