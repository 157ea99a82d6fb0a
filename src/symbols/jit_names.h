/* Names generated code from a process's perf map, which is read when it is first needed. */
#pragma once
#include "model/profile.h"
#include "symbols/perf_map.h"

#define JIT_NAME "[jit]"

/* Start from {0}. */
struct jit_names {
    struct perf_map map;
    bool was_read;

    /* For another process: its id as it knows it, a short path to its root folder, and its user. */
    pid_t pid;
    const char *root;
    uid_t user;
};

/* JIT_NAME if the map doesn't have it. The profile gets a note if there is a map that can't be used whole. */
const char *jit_name(struct jit_names *names, prof_profile *profile, uint64_t address);
