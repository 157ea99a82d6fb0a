/*
 * The processes that descend from one start. Nothing but the environment outlives an exec, so the first of them leaves
 * a variable there, from which the others learn that they are children, and where relative paths begin.
 */
#pragma once
#include <sys/types.h>

#include "options/settings.h"

#define FAMILY_VARIABLE "PROF_FAMILY"

struct family {
    uint64_t key; /* a program that is configured otherwise founds a family of its own */
    pid_t founder;
    uint64_t began_ns; /* on the clock that stamps files */
    char *folder;      /* the founder's working folder; NULL if it had none */
    bool is_inherited; /* through an exec */
};

/* The family that the environment names, or else a new one. `config_path` may be NULL. */
void family_find(const char *config_path, struct family *family);

/* Tells the programs that this process executes from now on. */
prof_status family_announce(const struct family *family);

bool family_is_child(const struct family *family);

/* Whether the founder wrote the output of these anchored settings, and then executed the program that runs now. */
bool family_has_used_output(const struct family *family, const struct settings *settings);

void family_free(struct family *family);
