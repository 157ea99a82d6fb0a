/* Another process's code, as the unwinder reads it: from the files where it can, so that the process may be gone. */
#pragma once
#include "cli/attach/modules.h"

struct address_space {
    struct memory memory;
    struct module_set *modules;
    struct region {
        uint64_t start, end, bias;
        struct foreign_module *module; /* NULL for generated code that has taken a module's place */
    } * regions;                       /* where they overlap, the later holds */
    size_t region_count, region_capacity;
    bool has_generated_code;
    pid_t tid; /* of the thread that is being walked */
    int file;  /* its memory in /proc, once that has been needed */
};

void address_space_open(struct address_space *space, struct module_set *modules);
void address_space_close(struct address_space *space);

/* Into a fresh one, as by fork. These two are false if memory runs out. */
bool address_space_copy(struct address_space *space, const struct address_space *parent);
bool address_space_map(struct address_space *space, const struct file_mapping *mapping, pid_t tid);

/* Maps what /proc lists. Returns 0 or an errno value. */
int address_space_read(struct address_space *space, pid_t tid);
