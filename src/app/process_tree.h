/*
 * The processes that descend from one start. Only the environment survives an exec, so the first process sets a
 * variable. It tells the others that they are children, and which folder relative paths start from.
 */
#pragma once
#include <sys/types.h>

#include "options/settings.h"

/* The name is that of the first release, whose processes may be in the same tree. */
#define PROCESS_TREE_VARIABLE "PROF_FAMILY"

struct process_tree {
    uint64_t key; /* a program that is configured otherwise begins a tree of its own */
    pid_t root;
    uint64_t began_ns; /* on the clock that stamps files */
    char *folder;      /* the root process's working folder; NULL if it had none */
    bool is_inherited; /* through an exec */
};

/* The tree that the environment names, or else a new one. `config_path` may be NULL. */
void process_tree_find(const char *config_path, struct process_tree *tree);

/* Tells the programs that this process executes from now on. */
prof_status process_tree_announce(const struct process_tree *tree);

/*
 * A seccomp filter outlives exec, and can't be read from inside. So the variable is marked before a fatal one closes,
 * and a program that finds the mark is sandboxed from its start (runtime/sandbox.h). That makes no system call.
 */
void process_tree_mark_sandboxed(void);
bool process_tree_inherit_sandbox(void);

bool process_tree_is_child(const struct process_tree *tree);

/* Whether the root process wrote the output of these anchored settings, and then executed the program that runs now. */
bool process_tree_has_used_output(const struct process_tree *tree, const struct settings *settings);

void process_tree_free(struct process_tree *tree);
