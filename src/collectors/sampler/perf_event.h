/* Task-clock perf events, as the kernel offers them. Failures set errno. */
#pragma once
#include <linux/perf_event.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

/* It overflows each time that a thread has used `interval_ns` of CPU time, unless the thread is in the kernel then. */
struct perf_event_attr task_clock_event(uint64_t interval_ns);

/* A descriptor, or -1. A tid of 0 is the caller. */
int perf_event_open_on(const struct perf_event_attr *attributes, pid_t tid);

/* The same, for only the time that the thread spends on this CPU. */
int perf_event_open_on_cpu(const struct perf_event_attr *attributes, pid_t tid, int cpu);

/* Has each overflow send a signal to the thread. */
bool perf_event_send_signal(int event, pid_t tid, int signal);

/*
 * An event lives for as long as it is mapped, so its descriptor can be closed. Then the program can't disturb it, any
 * thread can end it, and neither fork nor exec passes it on. The mapping counts as locked memory.
 */
struct mapped_event {
    struct perf_event_mmap_page *control; /* NULL if there is no event */
    size_t data_size;                     /* of its ring buffer: 0, or a power of two that is at least a page */
};

bool perf_event_map(int event, size_t data_size, struct mapped_event *mapped);
void perf_event_unmap(struct mapped_event *mapped);
