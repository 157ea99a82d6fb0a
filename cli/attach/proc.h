/* What /proc says of another process. Any of its threads' ids will do where the parameter is a `tid`. */
#pragma once
#include <sys/types.h>

#include "base/buffer.h"
#include "unwind/modules.h"

#define TASK_NAME_SIZE 16

struct proc_path {
    char text[96];
};

/* "/proc/TID/NAME". */
struct proc_path proc_path(pid_t tid, const char *name);

/* Appends the file. Returns 0 or an errno value. */
int proc_read(pid_t tid, const char *name, struct buffer *text);

/* The last number on the line that `key` begins in a file, or -1. */
long proc_number(const char *path, const char *key);

/* False from the moment that it begins to exit. */
bool proc_is_alive(pid_t tid);

void proc_read_name(pid_t tid, char name[TASK_NAME_SIZE]);

/* Whether /proc is there, and has the ids that our system calls take. */
prof_status proc_check_mounted(void);

/* Whether we may look into it. If not, the error says why, and who may. */
prof_status proc_check_access(pid_t pid, pid_t tid);

/* A mapping, as /proc or a perf record gives it. The file is known by its build id, or else by its inode. */
struct file_mapping {
    uint64_t start, end, offset;
    bool is_code;
    const char *path; /* "" or in brackets if it has no file */
    dev_t device;
    ino_t inode;
    uint8_t build_id[BUILD_ID_MAX];
    size_t build_id_size;
};

/* Parses the next line of a process's maps, in place. */
bool proc_next_mapping(char **text, struct file_mapping *mapping);
