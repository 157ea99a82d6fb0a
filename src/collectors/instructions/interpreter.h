/*
 * A trap costs as much as a thousand instructions, so the handler carries out the common ones itself, on the context
 * that it will return to. It leaves to the processor whatever it doesn't know, and whatever might fault. Signal-safe.
 */
#pragma once
#include <stdbool.h>
#include <stdint.h>
#include <ucontext.h>

#define CACHED_PAGES 64

enum access {
    ACCESS_EXECUTE,
    ACCESS_READ,
    ACCESS_WRITE,
    ACCESSES
};

/* Pages that were found to allow an access. Zero it whenever the mappings may have changed. */
struct page_cache {
    uintptr_t last_bytes[ACCESSES][CACHED_PAGES];
};

/* Keeps errno. Only code with unwind data counts as executable. */
bool page_allows(struct page_cache *pages, enum access access, uintptr_t address);

enum interpretation {
    NOT_INTERPRETED, /* nothing has changed */
    INTERPRETED,
    INTERPRETED_TRANSFER, /* a call, return or jump, which may have led to another function */
};

/* One instruction, or one round of a repeated one. The caller must not be running on the context's stack. */
enum interpretation interpret(greg_t *registers, struct page_cache *pages);
