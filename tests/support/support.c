#include "tests/support/support.h"

#include <ftw.h>
#include <grp.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#define NOBODY 65534
#define TIMEOUT_S 60
#define SKIP_LOG_SIZE 65536

static char scratch[PATH_MAX];

/* Shared memory, because the process of a test may have redirected or closed its standard streams. */
static char *skip_log;

static void enter_empty_folder(void)
{
    char folder[PATH_MAX + 16];
    snprintf(folder, sizeof folder, "%s/XXXXXX", scratch);
    ck_assert(mkdtemp(folder) && chdir(folder) == 0);
}

static void become_ordinary_user(void)
{
    if (geteuid() != 0)
        return;
    ck_assert(setgroups(0, NULL) == 0 && setgid(NOBODY) == 0 && setuid(NOBODY) == 0);
    /* As if that user had started the program: setuid clears the flag. */
    ck_assert(prctl(PR_SET_DUMPABLE, 1) == 0);
}

static TCase *create_case(Suite *suite, const char *name)
{
    TCase *tests = tcase_create(name);
    tcase_set_timeout(tests, TIMEOUT_S);
    suite_add_tcase(suite, tests);
    return tests;
}

TCase *add_case(Suite *suite, const char *name)
{
    TCase *tests = create_case(suite, name);
    tcase_add_checked_fixture(tests, enter_empty_folder, NULL);
    return tests;
}

TCase *add_ordinary_user_case(Suite *suite, const char *name)
{
    TCase *tests = create_case(suite, name);
    tcase_add_checked_fixture(tests, become_ordinary_user, NULL);
    tcase_add_checked_fixture(tests, enter_empty_folder, NULL);
    return tests;
}

bool skip_part_if(bool condition, const char *reason)
{
    static bool is_logged;
    if (condition && !is_logged) {
        size_t used = strlen(skip_log);
        snprintf(skip_log + used, SKIP_LOG_SIZE - used, "SKIPPED %s: %s\n", tcase_name(), reason);
        is_logged = true;
    }
    return condition;
}

void skip_if(bool condition, const char *reason)
{
    if (skip_part_if(condition, reason))
        _exit(EXIT_SUCCESS);
}

static void skip_listed_test(int iteration)
{
    (void)iteration;
    skip_if(true, "listed in TESTS_TO_SKIP");
}

static const TTest *stand_in_for(const TTest *test)
{
    static TTest stand_ins[256];
    static size_t count;
    if (count == sizeof stand_ins / sizeof *stand_ins)
        abort();
    stand_ins[count] = (TTest){test->name, skip_listed_test, test->file, test->line};
    return &stand_ins[count++];
}

static bool is_listed_to_skip(const char *name)
{
    const char *list = getenv("TESTS_TO_SKIP");
    for (const char *at = list; at && (at = strstr(at, name)); at++)
        if ((at == list || at[-1] == ' ') && strcspn(at, " ") == strlen(name))
            return true;
    return false;
}

#undef _tcase_add_test
void add_or_skip(TCase *tests, const TTest *test, int signal_number, int exit_value, int first, int end)
{
    if (is_listed_to_skip(test->name))
        _tcase_add_test(tests, stand_in_for(test), 0, 0, first, end);
    else
        _tcase_add_test(tests, test, signal_number, exit_value, first, end);
}

char *read_file(const char *path)
{
    FILE *file = fopen(path, "rbe");
    ck_assert_msg(file, "%s can't be read", path);
    char *text = NULL;
    size_t size = 0;
    FILE *copy = open_memstream(&text, &size);
    for (int byte; (byte = getc(file)) != EOF;)
        putc(byte, copy);
    fclose(copy);
    fclose(file);
    return text;
}

void write_file(const char *path, const char *text)
{
    FILE *file = fopen(path, "we");
    ck_assert_msg(file && fputs(text, file) >= 0 && fclose(file) == 0, "%s can't be written", path);
}

bool file_exists(const char *path)
{
    return access(path, F_OK) == 0;
}

void ck_assert_contains_at(const char *text, const char *part, const char *file, int line)
{
    ck_assert_msg(text && strstr(text, part), "%s:%d: \"%s\" is not in: %.3000s", file, line, part,
                  text ? text : "NULL");
}

static void clear_profiler_variables(void)
{
    for (char **variable = environ; *variable;) {
        char name[128];
        if (sscanf(*variable, "%127[^=]", name) != 1 || strncmp(name, "PROF_", 5) != 0 || unsetenv(name) != 0)
            variable++;
    }
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    remove(path);
    return 0;
}

int main(void)
{
    clear_profiler_variables();
    snprintf(scratch, sizeof scratch, "%s/prof-test-XXXXXX", P_tmpdir);
    skip_log = mmap(NULL, SKIP_LOG_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (skip_log == MAP_FAILED || !mkdtemp(scratch) || chmod(scratch, 01777) != 0) {
        perror(scratch);
        return EXIT_FAILURE;
    }
    SRunner *runner = srunner_create(test_suite());
    srunner_run_all(runner, CK_ENV);
    fputs(skip_log, stdout);
    bool passed = srunner_ntests_run(runner) > 0 && srunner_ntests_failed(runner) == 0;
    srunner_free(runner);
    nftw(scratch, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
