#include "collectors/sampler/perf_event.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

struct perf_event_attr task_clock_event(uint64_t interval_ns)
{
    return (struct perf_event_attr){
        .size = sizeof(struct perf_event_attr),
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_TASK_CLOCK,
        .sample_period = interval_ns,
        .exclude_kernel = 1,
        .exclude_hv = 1,
    };
}

int perf_event_open_on(const struct perf_event_attr *attributes, pid_t tid)
{
    return perf_event_open_on_cpu(attributes, tid, -1);
}

int perf_event_open_on_cpu(const struct perf_event_attr *attributes, pid_t tid, int cpu)
{
    return (int)syscall(SYS_perf_event_open, attributes, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

bool perf_event_send_signal(int event, pid_t tid, int signal)
{
    struct f_owner_ex owner = {.type = F_OWNER_TID, .pid = tid};
    return fcntl(event, F_SETOWN_EX, &owner) == 0 && fcntl(event, F_SETSIG, signal) == 0 &&
           fcntl(event, F_SETFL, O_ASYNC) == 0;
}

/* Writable, so that the kernel keeps what we have not read yet. */
bool perf_event_map(int event, size_t data_size, struct mapped_event *mapped)
{
    void *pages = mmap(NULL, (size_t)getpagesize() + data_size, PROT_READ | PROT_WRITE, MAP_SHARED, event, 0);
    *mapped = pages == MAP_FAILED ? (struct mapped_event){0} : (struct mapped_event){pages, data_size};
    return pages != MAP_FAILED;
}

void perf_event_unmap(struct mapped_event *mapped)
{
    if (mapped->control)
        munmap(mapped->control, (size_t)getpagesize() + mapped->data_size);
    *mapped = (struct mapped_event){0};
}
