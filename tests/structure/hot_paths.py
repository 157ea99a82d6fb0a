"""Code that runs in signal handlers and hooks calls only what is safe there.

usage: hot_paths.py ARCHIVE
"""

import re
import subprocess
import sys

# None takes a lock, allocates, or is a cancellation point on the path that we use.
SAFE = {
    "__errno_location", "_dl_find_object", "clock_gettime", "getauxval", "getpid", "gettid", "getuid", "ioctl",
    "madvise", "memcmp", "memcpy", "memmove", "memset", "bcmp", "mmap", "mmap64", "munmap", "prctl", "setitimer",
    "sigaction", "strlen", "strnlen", "strcmp", "syscall",
}
# Safe in one file each, for the reason given.
SAFE_IN = {
    "src_runtime_descriptors.c.o": {  # system calls, with cancellation off, and data
        "__clone", "open64", "close", "stat64", "pthread_setcancelstate", "strncmp",
        "__libc_single_threaded", "__rseq_size"},
    "src_process_thread_registry.c.o": {"pthread_setspecific"},  # only for a key that glibc keeps in the thread itself
    "src_runtime_rcu.c.o": {"nanosleep"},  # rcu_synchronize is the controller's side
    "src_runtime_event_ring.c.o": {"nanosleep"},  # and so is ring_read
    "src_collectors_sampler_handler.c.o": {
        "remote_events_wake",  # a futex wake, inside a read of an rcu_ptr
        "background_end_deferral_if_due"},  # it acts only at a safe point
    "src_collectors_instructions_interpreter.c.o": {"__rseq_offset"},  # data
    "src_collectors_heap_sampling.c.o": {"log", "expm1"},  # arithmetic, on arguments that leave errno alone
    "src_collectors_locks_hooks.c.o": {  # on the lock that the program is about to take; none waits
        "pthread_mutex_trylock", "pthread_rwlock_tryrdlock", "pthread_rwlock_trywrlock", "mtx_trylock",
        "__libc_single_threaded"},
}
# What compilers and linkers add.
TOOLCHAIN = re.compile(r"_GLOBAL_OFFSET_TABLE_|__(start|stop)_prof_|__stack_chk_|__aarch64_|__\w+_chk$|_Unwind_Resume"
                       r"|__gcc_personality|__(a|ub|t)san_|__sanitizer_|__gcov_|__(start|stop)_asan")


def symbols(archive, *flags):
    """Pairs of an object's file name and a symbol."""
    listing = subprocess.run(["nm", "-A", "--format=posix", *flags, archive],
                             check=True, capture_output=True, text=True)
    return re.findall(r"([^/\[]+\.o)\]?: (\S+)", listing.stdout)


def main():
    defined = symbols(sys.argv[1], "--defined-only", "--extern-only")
    assert len(dict(defined)) > 10, "the list of hot-path objects is incomplete"
    allowed = SAFE | {name for _, name in defined}
    unsafe = [f"{file} uses {name}" for file, name in symbols(sys.argv[1], "--undefined-only")
              if name not in allowed | SAFE_IN.get(file, set()) and not TOOLCHAIN.match(name)]
    sys.exit("\n".join(unsafe) or None)


if __name__ == "__main__":
    main()
