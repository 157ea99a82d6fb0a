/* The one place outside a collector's folder that names it. */
#pragma once
#include "collectors/collector.h"

/*
 * A row for each `struct collector NAME_collector`. They open and pause in this order and resume in reverse, so those
 * that measure time see none of the others' work.
 */
#define COLLECTOR_TABLE(ROW) \
    ROW(tracer)              \
    ROW(sampler)             \
    ROW(probes)              \
    ROW(heap)                \
    ROW(locks)               \
    ROW(instructions)        \
    ROW(passes)              \
    ROW(zones)               \
    ROW(labels)

#define DECLARE_COLLECTOR(name) extern const struct collector name##_collector;
COLLECTOR_TABLE(DECLARE_COLLECTOR)

#define COLLECTOR_ADDRESS(name) &name##_collector,
#define COLLECTOR_COUNT (sizeof((const void *[]){COLLECTOR_TABLE(COLLECTOR_ADDRESS)}) / sizeof(void *))
