/*
 * One profile in the making. A session runs in passes: one, unless it is a scope that runs again. Passes gather in the
 * recorder, and each write folds them into `kept` and closes it. The caller holds the lock of state.h.
 */
#pragma once
#include "exporters/file.h"
#include "session/recorder.h"
#include "session/request.h"

struct session {
    const struct session_owner *owner;
    char *refusal; /* the error for whoever is refused while it runs */
    pid_t pid;
    uint64_t place;
    char pass_name[128];
    struct settings settings;
    bool may_be_too_short; /* to be written: it has a min_duration, or its owner has */

    struct file_target target; /* empty if it writes no file */
    struct file_stamp stamp;   /* numbered at the first write, so that a dropped pass leaves no gap */
    bool is_named;             /* its files have their stem and number */

    struct recorder recorder;
    struct code_range *focus;
    prof_profile *kept; /* or NULL */
    uint64_t suspensions, suspended_ns;

    /* The pass that runs. */
    uint64_t token;
    prof_status *status;
    prof_profile **result;

    /* A scope that runs again. */
    bool repeats;
    bool folds_each_pass; /* so that one pass can be dropped alone */
    bool has_unwritten;
    uint64_t ended_passes;
    uint64_t write_due_ns;

    /* The registry's. */
    struct buffer key;
    char *working_folder; /* if the output depends on it */
    uint64_t last_used;
    struct session *next_inherited;
};

/* Resolves the settings. Nothing outside the session changes yet. */
prof_status session_create(const struct request *request, const struct settings *configured, struct session **created);

/* Checks the output, and looks up the focus and the probes. */
prof_status session_prepare(struct session *session);

prof_status session_begin_pass(struct session *session);

enum pass_ending {
    END_WRITING_IF_DUE,
    END_WRITING,
    END_DISCARDING,
};

/* `result` may be NULL. */
prof_status session_end_pass(struct session *session, enum pass_ending ending, prof_profile **result);

/* Between passes: closes the recorder, keeping what it has; and writes what is kept. */
prof_status session_fold(struct session *session);
prof_status session_write(struct session *session);

/* During a pass: writes everything so far; and hands over what is new since the last period. */
prof_status session_flush(struct session *session);
prof_status session_cut_period(struct session *session, prof_profile **profile);

/* Accepts NULL. */
void session_free(struct session *session);
