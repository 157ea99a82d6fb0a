/* What the subject does with descriptors that a profiler in its table would disturb. */
#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "runtime/clock.h"
#include "tests/app/subject.h"
#include "tests/support/work.h"

/* Gets the lowest number again and again, by turns from open and with dup2, and writes to it. */
void use_lowest(const char *ms)
{
    int lowest = memfd_create("own", 0), file = fcntl(lowest, F_DUPFD, 50);
    REQUIRE(close(lowest) == 0);
    SAY("using %d", lowest);
    off_t written = 0;
    for (uint64_t end = clock_ns(CLOCK_MONOTONIC) + strtoul(ms, NULL, 10) * NS_PER_MS;
         clock_ns(CLOCK_MONOTONIC) < end;) {
        REQUIRE((written++ % 2 ? dup(file) : dup2(file, lowest)) == lowest);
        COMPUTE_STEPS(2000);
        REQUIRE(write(lowest, "x", 1) == 1 && close(lowest) == 0);
        COMPUTE_STEPS(2000);
    }
    struct stat found;
    REQUIRE(fstat(file, &found) == 0 && found.st_size == written);
    SAY("used %d", lowest);
    _exit(0);
}

static int program_file, pipe_ends[2];

void lock_program(const char *unused)
{
    (void)unused;
    program_file = open("/proc/self/exe", O_RDONLY);
    REQUIRE(fcntl(program_file, F_SETLK, &(struct flock){.l_type = F_RDLCK}) == 0);
}

/* A lock of the open file conflicts with one of the process. */
void check_lock(const char *unused)
{
    (void)unused;
    struct flock lock = {.l_type = F_WRLCK};
    REQUIRE(fcntl(program_file, F_OFD_GETLK, &lock) == 0 && lock.l_pid == getpid());
}

void open_pipe(const char *unused)
{
    (void)unused;
    REQUIRE(pipe(pipe_ends) == 0);
}

void check_pipe(const char *unused)
{
    (void)unused;
    struct pollfd reader = {.fd = pipe_ends[0]};
    REQUIRE(close(pipe_ends[1]) == 0 && poll(&reader, 1, 5000) == 1 && reader.revents == POLLHUP);
}

void redirect_errors(const char *path)
{
    REQUIRE(freopen(path, "w", stderr));
}
