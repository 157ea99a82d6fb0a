#include "base/loader.h"

#include <errno.h>
#include <linux/futex.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "base/fork.h"

/* 0 unless these bytes look like a recursive mutex that is locked. */
static pid_t owner_of(const pthread_mutex_t *mutex)
{
    bool is_held = __atomic_load_n(&mutex->__data.__kind, __ATOMIC_RELAXED) == PTHREAD_MUTEX_RECURSIVE_NP &&
                   __atomic_load_n(&mutex->__data.__nusers, __ATOMIC_RELAXED) == 1 &&
                   __atomic_load_n(&mutex->__data.__count, __ATOMIC_RELAXED) - 1 < 8 &&
                   (unsigned)__atomic_load_n(&mutex->__data.__lock, __ATOMIC_RELAXED) - 1 < 2;
    return is_held ? __atomic_load_n(&mutex->__data.__owner, __ATOMIC_RELAXED) : 0;
}

static bool is_orphaned(const pthread_mutex_t *mutex)
{
    pid_t owner = owner_of(mutex);
    if (owner <= 0)
        return false;
    int saved_errno = errno;
    bool is_gone = tgkill(getpid(), owner, 0) != 0 && errno == ESRCH;
    errno = saved_errno;
    return is_gone && owner_of(mutex) == owner;
}

/* The lock has no public name, and trying it would hang. So the loader's few pages of data are searched for it. */
static bool has_lock(bool (*is_wanted)(const pthread_mutex_t *mutex))
{
    const char *base = (const char *)getauxval(AT_BASE);
    if (!base)
        return false;
    const ElfW(Ehdr) *header = (const void *)base;
    const ElfW(Phdr) *segments = (const void *)(base + header->e_phoff);
    for (const ElfW(Phdr) *segment = segments; segment < segments + header->e_phnum; segment++) {
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_W))
            continue;
        const size_t step = _Alignof(pthread_mutex_t), end = segment->p_vaddr + segment->p_memsz;
        for (size_t at = (segment->p_vaddr + step - 1) / step * step; at + sizeof(pthread_mutex_t) <= end; at += step)
            if (is_wanted((const void *)(base + at)))
                return true;
    }
    return false;
}

/* Only a fork can leave it so, and so each process is searched once. */
bool loader_is_stuck(void)
{
    static _Atomic pid_t sound_process;
    const pid_t process = getpid();
    if (sound_process != process && !has_lock(is_orphaned))
        sound_process = process;
    return sound_process != process;
}

static bool is_callers(const pthread_mutex_t *mutex)
{
    return owner_of(mutex) && owner_of(mutex) == gettid();
}

bool loader_is_held_by_caller(void)
{
    return has_lock(is_callers);
}

/* Recursive, so that unlocking it is harmless after a wait that gave up. */
static pthread_mutex_t walking = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;

/* The wait has an end, since a visitor may need a lock that one of the program's own fork handlers has taken. */
static void wait_for_walk(void)
{
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME_COARSE, &deadline); /* which works under PR_SET_TSC */
    deadline.tv_sec++;
    pthread_mutex_timedlock(&walking, &deadline);
}

static void allow_walks(void)
{
    pthread_mutex_unlock(&walking);
}

static void allow_walks_in_child(void)
{
    walking = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
}

int loader_for_each(int (*visit)(struct dl_phdr_info *info, size_t size, void *argument), void *argument)
{
    static const struct fork_handlers handlers = {
        .before = wait_for_walk, .in_parent = allow_walks, .in_child = allow_walks_in_child};
    if (loader_is_stuck())
        return 0;
    fork_listen(&handlers);
    pthread_mutex_lock(&walking);
    int result = dl_iterate_phdr(visit, argument);
    pthread_mutex_unlock(&walking);
    return result;
}

/* The kernel compares the word for us, and so a wrong address does no harm. */
static bool starts_as_elf(uintptr_t address)
{
    uint32_t magic;
    memcpy(&magic, ELFMAG, sizeof magic);
    int saved_errno = errno;
    bool is_equal = syscall(SYS_futex, address, FUTEX_CMP_REQUEUE_PRIVATE, 0, 0L, &magic, magic) == 0;
    errno = saved_errno;
    return is_equal;
}

bool loader_describe(const struct link_map *map, struct dl_phdr_info *info)
{
    if (!starts_as_elf(map->l_addr))
        return false;
    const ElfW(Ehdr) *header = (const void *)map->l_addr;
    *info = (struct dl_phdr_info){
        .dlpi_addr = map->l_addr,
        .dlpi_name = map->l_name,
        .dlpi_phdr = (const void *)(map->l_addr + header->e_phoff),
        .dlpi_phnum = header->e_phnum,
    };
    return true;
}
