/*
 * The lines of `perf script`. Its -F option chooses the fields, and nothing names them, but their order is fixed:
 *
 *     comm pid/tid [cpu] misc time: period event: data     with a call chain, its frames follow, innermost first
 *             ip symbol+0x10 (object)                      without one, a frame ends the header's line
 *       file:line
 */
#pragma once
#include <stdint.h>

#include "base/words.h"

struct perf_frame {
    uint64_t address;
    struct word symbol, object; /* empty if unknown */
    struct word file;
    uint32_t line;
    bool inlined;
};

struct perf_header {
    struct word command, event;
    uint32_t thread_id;
    uint64_t time_ns, period;
    bool has_time, has_period, has_frame;
    struct perf_frame frame;
};

/* Any line can be a thread's name. False if it has no time, event or frame to show that it is a header. */
bool perf_parse_header(struct word line, struct perf_header *header);

bool perf_parse_frame(struct word line, struct perf_frame *frame);

/* A line that says more about the frame before it, which it may change; or about the sample. False for any other. */
bool perf_parse_detail(struct word line, struct perf_frame *frame);
