/* Reads a seccomp filter, to tell what it would do to the profiler's system calls. */
#pragma once
#include <linux/filter.h>
#include <stdbool.h>

enum filter_verdict {
    FILTER_HARMLESS,
    FILTER_REFUSES, /* some of our calls may fail, which we can bear */
    FILTER_FATAL,   /* or that can't be ruled out */
};

/* With `makes_any_call`, as libcurl may, every system call counts as ours. The filter need not be valid. */
enum filter_verdict seccomp_filter_judge(const struct sock_fprog *filter, bool makes_any_call);
