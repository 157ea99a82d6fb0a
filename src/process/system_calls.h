/*
 * Every system call that the profiler may make, itself or through libc and libdw, but for those of uploads. A test runs
 * each mode under a filter that kills on any other. The sampler probes for perf_event_open by itself.
 */
#pragma once
#include <sys/syscall.h>

/* clang-format off */

/* libc aborts, or we hang, if one of these is refused. */
#define VITAL_SYSTEM_CALLS                                                                                            \
    SYS_clock_gettime, SYS_clock_nanosleep, SYS_close, SYS_exit, SYS_exit_group, SYS_futex, SYS_getpid, SYS_gettid,   \
    SYS_munmap, SYS_read, SYS_rseq, SYS_rt_sigaction, SYS_rt_sigprocmask, SYS_rt_sigreturn, SYS_sigaltstack,          \
    SYS_tgkill, SYS_timer_delete, SYS_timer_settime, SYS_write

#if defined(__x86_64__)
#define OLD_SYSTEM_CALLS                                                                                              \
    SYS_access, SYS_link, SYS_mkdir, SYS_poll, SYS_readlink, SYS_rename, SYS_symlink, SYS_time, SYS_unlink
#else
#define OLD_SYSTEM_CALLS                                                                                              \
    SYS_linkat, SYS_mkdirat, SYS_ppoll, SYS_renameat, SYS_symlinkat
#endif

/* A refusal of one of these is an error like any other. */
#define OTHER_SYSTEM_CALLS                                                                                            \
    OLD_SYSTEM_CALLS, SYS_brk, SYS_capget, SYS_capset, SYS_clock_getres, SYS_clone, SYS_clone3, SYS_close_range,      \
    SYS_faccessat, SYS_faccessat2, SYS_fcntl, SYS_fstat, SYS_getcwd, SYS_getdents64, SYS_getegid, SYS_geteuid,        \
    SYS_getgid, SYS_getitimer, SYS_getppid, SYS_getrandom, SYS_getrusage, SYS_gettimeofday, SYS_getuid, SYS_ioctl,    \
    SYS_lseek,                                                                                                        \
    SYS_madvise, SYS_membarrier, SYS_mmap, SYS_mprotect, SYS_mremap, SYS_munlock, SYS_newfstatat, SYS_openat,         \
    SYS_pipe2, SYS_prctl, SYS_pread64, SYS_prlimit64, SYS_readlinkat, SYS_renameat2, SYS_restart_syscall,             \
    SYS_rt_sigpending, SYS_rt_sigtimedwait, SYS_sched_getaffinity, SYS_sched_yield, SYS_set_robust_list,              \
    SYS_setitimer, SYS_statx, SYS_sysinfo, SYS_timer_create, SYS_timer_gettime, SYS_uname, SYS_unlinkat, SYS_wait4

/* clang-format on */
