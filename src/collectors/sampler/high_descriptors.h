/* The few descriptors that must be in the program's table are kept where it is least likely to look for its own. */
#pragma once
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/select.h>
#include <sys/syscall.h>
#include <unistd.h>

/* They take the top eighth of the table, or where the limit allows, numbers that select can't use. */
#define SHARE_OF_DESCRIPTOR_LIMIT 8

/* Returns the new number, or -1 if the table is half full. The old one is closed either way. */
static inline int move_out_of_the_way(int descriptor)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    rlim_t count = limit.rlim_cur,
           first = count / 2 >= FD_SETSIZE ? FD_SETSIZE : count - count / SHARE_OF_DESCRIPTOR_LIMIT;
    int moved = (rlim_t)descriptor < count / 2 ? fcntl(descriptor, F_DUPFD_CLOEXEC, (int)first) : -1;
    syscall(SYS_close, descriptor);
    return moved;
}
