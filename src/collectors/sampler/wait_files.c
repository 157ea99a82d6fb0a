#include "collectors/sampler/wait_files.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/array.h"
#include "collectors/sampler/high_descriptors.h"
#include "collectors/sampler/recording.h"
#include "interpose/interpose.h"
#include "runtime/descriptors.h"
#include "runtime/task_file.h"

/* The program may have closed it, and opened something else. */
static bool is_still_open(const struct kept_file *file)
{
    struct stat status;
    return file->inode != 0 && fstat(file->descriptor, &status) == 0 && status.st_ino == file->inode &&
           status.st_dev == file->device;
}

static void keep_open(struct sampled_thread *thread)
{
    char path[TASK_PATH_SIZE];
    struct stat status;
    if (is_still_open(&thread->wait_file) || !task_file_path(thread->tid, "syscall", path))
        return;
    int descriptor = (int)syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
    descriptor = descriptor < 0 ? descriptor : move_out_of_the_way(descriptor);
    if (descriptor >= 0 && fstat(descriptor, &status) == 0)
        thread->wait_file = (struct kept_file){descriptor, status.st_dev, status.st_ino};
}

static void keep_all_open(void)
{
    /* A child of vfork has our memory, but its own descriptors. */
    const struct thread *own = thread_own_if_known();
    if (!sampling_rcu.target || this_thread.profiler_depth || (own && own->tid != gettid()))
        return;
    int saved_errno = errno;
    profiler_enter();
    thread_registry_lock();
    const struct recording *recording = sampling_rcu.target;
    FOR_EACH_SAMPLED_THREAD(thread) {
        if (recording && recording->settings->clock == PROF_CLOCK_WALL && thread->recorded)
            keep_open(thread);
    }
    thread_registry_unlock();
    profiler_leave();
    errno = saved_errno;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): `parameters` is part of a declarator */
#define DEFINE_WRAPPER(function, parameters, arguments, condition) \
    static int(*real_##function) parameters;                       \
    TRANSPARENT_FRAME static int wrap_##function parameters        \
    {                                                              \
        if (condition)                                             \
            keep_all_open();                                       \
        return real_##function arguments;                          \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

DEFINE_WRAPPER(setuid, (uid_t user), (user), true)
DEFINE_WRAPPER(seteuid, (uid_t effective), (effective), true)
DEFINE_WRAPPER(setreuid, (uid_t real, uid_t effective), (real, effective), true)
DEFINE_WRAPPER(setresuid, (uid_t real, uid_t effective, uid_t saved), (real, effective, saved), true)
DEFINE_WRAPPER(chroot, (const char *path), (path), true)
DEFINE_WRAPPER(prctl, (int option, long a, long b, long c, long d), (option, a, b, c, d),
               option == PR_SET_DUMPABLE && a == 0)

void wait_files_watch(void)
{
    static const struct interposer interposers[] = {
        OPTIONAL_INTERPOSER(setuid),    OPTIONAL_INTERPOSER(seteuid), OPTIONAL_INTERPOSER(setreuid),
        OPTIONAL_INTERPOSER(setresuid), OPTIONAL_INTERPOSER(chroot),  OPTIONAL_INTERPOSER(prctl),
    };
    interpose(interposers, ARRAY_LENGTH(interposers));
}

struct reading {
    const struct kept_file *file;
    char *text;
    size_t room;
    ssize_t length;
};

static void read_kept(void *argument)
{
    struct reading *reading = argument;
    if (is_still_open(reading->file))
        reading->length = pread(reading->file->descriptor, reading->text, reading->room, 0);
}

ssize_t wait_file_read(struct sampled_thread *thread, char *text, size_t size)
{
    ssize_t length = task_file_read(thread->tid, "syscall", text, size);
    if (length >= 0 || thread->wait_file.inode == 0)
        return length;
    struct reading reading = {&thread->wait_file, text, size - 1, -1};
    in_program_table(read_kept, &reading);
    text[reading.length < 0 ? 0 : reading.length] = '\0';
    return reading.length;
}

static void close_kept(void *argument)
{
    const struct kept_file *file = argument;
    if (is_still_open(file))
        syscall(SYS_close, file->descriptor); /* not close, which would make fork a cancellation point */
}

void wait_file_close(struct sampled_thread *thread)
{
    if (thread->wait_file.inode != 0)
        in_program_table(close_kept, &thread->wait_file);
    thread->wait_file.inode = 0;
}
