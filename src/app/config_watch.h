/*
 * Notices edits to a config file and its drop-ins. It polls with stat: that holds no descriptor for a daemon to close,
 * and sees through renames, swapped links and network mounts, as inotify does not. Start from {0}.
 */
#pragma once
#include "base/buffer.h"
#include "runtime/clock.h"

#define WATCH_PERIOD_NS (200 * NS_PER_MS)

struct config_watch {
    uint64_t seen;          /* the state of all the files when they were last read; 0 for never */
    uint64_t listed;        /* the state of the folder when `drop_ins` was made */
    struct buffer drop_ins; /* their paths, each with its zero byte */
};

/* True once for each edit, when the files have stopped changing; the caller then reads the files. */
bool config_watch_sees_edit(struct config_watch *watch, const char *path);

void config_watch_free(struct config_watch *watch);
