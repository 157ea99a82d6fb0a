#include "process/exec_events.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/interpose/cases.h"

/* Shared with children, so that it outlasts their exec. */
static struct {
    atomic_int before, failed;
} * told;

static void on_before(void)
{
    told->before++;
}

static void on_failed(void)
{
    told->failed++;
    errno = 0;
}

static void listen_for_exec(void)
{
    static const struct exec_listener listener = {on_before, on_failed};
    told = mmap(NULL, sizeof *told, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    ck_assert(told != MAP_FAILED && exec_events_listen(&listener));
    setenv("CODE", "7", 1);
}

#define SCRIPT "exit $CODE"
static char *const arguments[] = {"sh", "-c", SCRIPT, NULL};

/* The forms that take an environment come first, and the shell then ends with 8 in place of 7. */
enum {
    FORMS_WITH_ENVIRONMENT = 5,
    FORMS = 9
};

static int exec_in_form(int form, const char *path, const char *file)
{
    static char *const environment[] = {"CODE=8", NULL};
    switch (form) {
    case 0:
        return execve(path, arguments, environment);
    case 1:
        return execvpe(file, arguments, environment);
    case 2:
        return execle(path, "sh", "-c", SCRIPT, (char *)NULL, environment);
    case 3:
        return fexecve(open(path, O_RDONLY | O_CLOEXEC), arguments, environment);
    case 4:
        return execveat(AT_FDCWD, path, arguments, environment, 0);
    case 5:
        return execv(path, arguments);
    case 6:
        return execvp(file, arguments);
    case 7:
        return execl(path, "sh", "-c", SCRIPT, (char *)NULL);
    default:
        return execlp(file, "sh", "-c", SCRIPT, (char *)NULL);
    }
}

START_TEST(every_form_is_announced_once)
{
    listen_for_exec();
    pid_t child = fork();
    if (child == 0)
        _exit(exec_in_form(_i, "/bin/sh", "sh"));
    ck_assert_int_eq(wait_for(child), _i < FORMS_WITH_ENVIRONMENT ? 8 : 7);
    ck_assert(told->before == 1 && told->failed == 0);
}
END_TEST

START_TEST(a_failure_is_told_and_keeps_errno)
{
    listen_for_exec();
    write_file("text", "not a program");
    int result = exec_in_form(_i, "./text", "./text");
    ck_assert(result == -1 && errno == EACCES);
    ck_assert(told->before == 1 && told->failed == 1);
}
END_TEST

START_TEST(children_that_share_our_memory_tell_nobody)
{
    listen_for_exec();
    pid_t child = vfork(); /* NOLINT(clang-analyzer-security.insecureAPI.vfork): it is what is tested */
    if (child == 0) {
        execv("/bin/sh", arguments);
        _exit(1);
    }
    ck_assert_int_eq(wait_for(child), 7);
    ck_assert_int_eq(posix_spawn(&child, "/bin/sh", NULL, NULL, arguments, environ), 0);
    ck_assert_int_eq(wait_for(child), 7);
    ck_assert_int_eq(told->before, 0);
}
END_TEST

void add_exec_event_tests(Suite *suite)
{
    TCase *tests = add_case(suite, "exec");
    tcase_add_loop_test(tests, every_form_is_announced_once, 0, FORMS);
    tcase_add_loop_test(tests, a_failure_is_told_and_keeps_errno, 0, FORMS);
    tcase_add_test(tests, children_that_share_our_memory_tell_nobody);
}
