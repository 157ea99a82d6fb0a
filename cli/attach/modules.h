/* The programs and libraries of the sampled processes. Processes that map the same file share its module. */
#pragma once
#include "base/hash.h"
#include "cli/attach/proc.h"
#include "symbols/binary.h"
#include "unwind/elf_headers.h"

struct foreign_module {
    struct module_key {
        dev_t device;
        ino_t inode;
        uint8_t build_id[BUILD_ID_MAX];
    } key;
    UT_hash_handle hh;
    struct foreign_module *older;
    struct binary *binary; /* its `module` is the number in code ids */
    void *image;           /* what its file was made from, or NULL */
    struct debug_frame *eh_frame_index;
    Elf64_Phdr segments[LAYOUT_SEGMENTS];
    size_t segment_count;
    uint64_t checked_in_round;
    bool was_written_over;
};

/* Start from {0}, and set `root` as in struct module_source. */
struct module_set {
    struct foreign_module *by_key, *newest;
    char root[32];
    uint64_t round; /* a file is checked once in each round that reads it */
};

/* For a mapping of code that has a file, or is the vDSO. NULL if memory or module numbers have run out. */
struct foreign_module *module_set_find(struct module_set *set, const struct file_mapping *mapping, pid_t tid);

/* Memory address minus ELF address. */
uint64_t foreign_module_bias(const struct foreign_module *module, const struct file_mapping *mapping);

/* What the file has at an ELF address, or NULL. A writable segment counts only with `may_be_variable`. */
const uint8_t *foreign_module_bytes(struct module_set *set, struct foreign_module *module, uint64_t address,
                                    size_t size, bool may_be_variable);

/* By module number, as a frame table takes them. The caller frees the array. NULL if memory runs out. */
struct binary **module_set_binaries(struct module_set *set);

void module_set_free(struct module_set *set);
