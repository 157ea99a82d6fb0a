#include "cli/compare/program.h"

#include <argz.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/io.h"
#include "base/text.h"
#include "base/words.h"

#define LARGEST_FILE ((size_t)1 << 30)
#define ERRORS_SHOWN 600 /* bytes */

/* Files in memory, which an interrupt can't leave behind. The program writes to them. */
struct outputs {
    int json, errors;
};

bool is_program(const char *path)
{
    struct stat file;
    if (strcmp(path, "-") == 0 || stat(path, &file) != 0 || !S_ISREG(file.st_mode))
        return false;
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return access(path, X_OK) == 0;
    char start[4] = {0};
    bool was_read = pread(descriptor, start, sizeof start, 0) > 0;
    close(descriptor);
    return was_read && (memcmp(start, "\177ELF", 4) == 0 || memcmp(start, "#!", 2) == 0);
}

/* Returns 0 or an errno value. */
static int spawn(char **words, int errors, pid_t *child)
{
    posix_spawn_file_actions_t actions;
    int error = posix_spawn_file_actions_init(&actions);
    if (error)
        return error;
    error = posix_spawn_file_actions_adddup2(&actions, errors, STDERR_FILENO);
    error = error ? error : posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    error = error ? error : posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    error = error ? error : posix_spawn(child, words[0], &actions, NULL, words, environ);
    posix_spawn_file_actions_destroy(&actions);
    return error;
}

static prof_status run_to_end(const char *path, const char *flags, size_t size, struct outputs outputs, int *ending)
{
    char json_flag[sizeof "--json=/dev/fd/2147483647"];
    snprintf(json_flag, sizeof json_flag, "--json=/dev/fd/%d", outputs.json);
    char **words = calloc(argz_count(flags, size) + 3, sizeof *words);
    if (!words)
        return fail_no_memory();
    words[0] = (char *)path;
    words[1] = json_flag;
    argz_extract(flags, size, words + 2);
    signal(SIGCHLD, SIG_DFL); /* if it came ignored, there would be no child to wait for */
    pid_t child;
    int error = spawn(words, outputs.errors, &child);
    free(words);
    if (!error && TEMP_FAILURE_RETRY(waitpid(child, ending, 0)) < 0)
        error = errno;
    return error ? fail_errno(PROF_ERR_IO, error, "Can't run %s", path) : PROF_OK;
}

/* A dynamic program names the function, and a static one has it in a message. A script may run anything. */
static bool may_be_benchmark(const char *path)
{
    struct buffer file = {0};
    bool may_be = read_path(path, LARGEST_FILE, &file) != 0 || starts_with(buffer_text(&file), "#!") ||
                  memmem(file.data, file.size, "prof_bench_main", strlen("prof_bench_main"));
    buffer_free(&file);
    return may_be;
}

static prof_status fail_with_errors(const char *path, int ending, int errors)
{
    if (!may_be_benchmark(path))
        return fail(PROF_ERR_INVALID,
                    "%s is not a benchmark program: it has no PROF_BENCH_MAIN. To compare two "
                    "runs of any program, use prof run and prof diff",
                    path);
    char text[ERRORS_SHOWN];
    off_t size = lseek(errors, 0, SEEK_END);
    ssize_t length = pread(errors, text, sizeof text, size > ERRORS_SHOWN ? size - ERRORS_SHOWN : 0);
    struct word said = word_trimmed(text, length > 0 ? (size_t)length : 0);
    if (WIFSIGNALED(ending))
        set_error("%s was killed by a signal: %s", path, strsignal(WTERMSIG(ending)));
    else if (WEXITSTATUS(ending) > 1)
        set_error("%s ended with status %d", path, WEXITSTATUS(ending));
    else
        set_error("%s wrote no results: it failed, or was not built with PROF_BENCH_MAIN", path);
    if (said.length > 0)
        set_error("%s. It said:\n%.*s", prof_last_error(), (int)said.length, said.start);
    return PROF_ERR_INVALID;
}

/* A status of 1 means that a benchmark failed, which the results say too. */
static prof_status collect(const char *path, int ending, struct outputs outputs, struct results *results)
{
    struct buffer json = {0};
    int error = lseek(outputs.json, 0, SEEK_SET) < 0 ? errno : read_all(outputs.json, LARGEST_FILE, &json);
    prof_status status;
    if (error)
        status = fail_errno(PROF_ERR_IO, error, "Can't read the results of %s", path);
    else if (json.size == 0 || !WIFEXITED(ending) || WEXITSTATUS(ending) > 1)
        status = fail_with_errors(path, ending, outputs.errors);
    else
        status = results_read(results, json.data, json.size, path);
    buffer_free(&json);
    return status;
}

prof_status program_run(const char *path, const char *flags, size_t size, struct results *results)
{
    struct outputs outputs = {.errors = memfd_create("errors", MFD_CLOEXEC)};
    outputs.json = outputs.errors < 0 ? -1 : memfd_create("results", 0);
    int ending = 0;
    prof_status status = outputs.json < 0
                             ? fail_errno(PROF_ERR_IO, errno, "Can't make room for the results of %s", path)
                             : run_to_end(path, flags, size, outputs, &ending);
    if (status == PROF_OK)
        status = collect(path, ending, outputs, results);
    if (outputs.json >= 0)
        close(outputs.json);
    if (outputs.errors >= 0)
        close(outputs.errors);
    return status;
}
