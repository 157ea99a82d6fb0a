#include "testing/bench/callgrind.h"

#include <argz.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/array.h"
#include "base/io.h"
#include "base/text.h"
#include "symbols/names.h"

#define DUMPS_VARIABLE "LIBPROF_CALLGRIND_DUMPS"
#define LONGEST_COMMAND ((size_t)16 << 20)

/* glibc chooses its string and maths routines by the processor and its caches. These choose the same on all. */
static const char pinned_tunables[] =
    "glibc.cpu.hwcaps=-AVX,-AVX2,-AVX512F,-AVX512VL,-AVX512BW,-FMA,-FMA4,-BMI1,-BMI2,-LZCNT,-MOVBE,-ERMS,-FSRM,-RTM,"
    "-SSSE3,-SSE4_1,-SSE4_2,-AVX_Fast_Unaligned_Load,-Slow_BSF,-Fast_Rep_String,-Prefer_ERMS,-Prefer_FSRM,"
    "Fast_Unaligned_Load,Fast_Unaligned_Copy,Avoid_Non_Temporal_Memset:glibc.cpu.x86_data_cache_size=0x8000:"
    "glibc.cpu.x86_shared_cache_size=0x800000:glibc.cpu.x86_non_temporal_threshold=0x600000:glibc.cpu.name=generic";

static const char *const valgrind_words[] = {
    "valgrind",          "--tool=callgrind",     "--command-line-only=yes", "--quiet",
    "--vgdb=no",         "--collect-atstart=no", "--combine-dumps=yes",     "--compress-strings=no",
    "--compress-pos=no", "--separate-recs=1",    "--separate-callers=1",
};

__attribute__((weak, visibility("default"))) void __sanitizer_set_report_path(const char *path);

/* ---- Starting ---- */

static void append_word(struct buffer *words, const char *word)
{
    buffer_append(words, word, strlen(word) + 1);
}

/* The whole command line, since the program may have taken out flags of its own before it called us. */
static prof_status make_command(int dumps, struct buffer *words)
{
    struct buffer own = {0};
    char *program = realpath("/proc/self/exe", NULL);
    int error = program ? read_path("/proc/self/cmdline", LONGEST_COMMAND, &own) : errno;
    for (size_t i = 0; i < ARRAY_LENGTH(valgrind_words); i++)
        append_word(words, valgrind_words[i]);
    buffer_printf(words, "--callgrind-out-file=/proc/self/fd/%d%c", dumps, '\0');
    if (program && !error) {
        size_t name_size = strnlen(buffer_text(&own), own.size - 1) + 1;
        append_word(words, program);
        buffer_append(words, own.data + name_size, own.size - name_size);
    }
    free(program);
    buffer_free(&own);
    return error ? fail_errno(PROF_ERR_IO, error, "Can't find this program in /proc") : buffer_status(words);
}

/* The first of two equal names wins in getenv, and the last in the loader, so the program's own are left out. */
static void make_environment(int dumps, struct buffer *words)
{
    static const char *const replaced[] = {"GLIBC_TUNABLES=", "LD_BIND_NOW=", "DEBUGINFOD_URLS=", DUMPS_VARIABLE "="};
    const char *tunables = getenv("GLIBC_TUNABLES");
    buffer_printf(words, "GLIBC_TUNABLES=%s%s%s%c", tunables ? tunables : "", tunables ? ":" : "", pinned_tunables,
                  '\0');
    buffer_printf(words, DUMPS_VARIABLE "=%d%c", dumps, '\0');
    append_word(words, "LD_BIND_NOW=1");
    for (char **variable = environ; *variable; variable++)
        if (!starts_with_any(*variable, replaced, ARRAY_LENGTH(replaced)))
            append_word(words, *variable);
}

static char **list_words(const struct buffer *words)
{
    char **list = words->failed ? NULL : calloc(argz_count(words->data, words->size) + 1, sizeof *list);
    if (list)
        argz_extract(words->data, words->size, list);
    return list;
}

static prof_status execute(const struct buffer *command, const struct buffer *environment)
{
    char **words = list_words(command), **variables = list_words(environment);
    int error = ENOMEM;
    if (words && variables) {
        fflush(NULL);
        execvpe(words[0], words, variables);
        error = errno;
    }
    free(words);
    free(variables);
    if (error == ENOENT)
        return fail(PROF_ERR_UNAVAILABLE, "--instructions needs valgrind, which is not on the PATH. Install the "
                                          "package of that name, as with: apt install valgrind");
    return fail_errno(PROF_ERR_UNAVAILABLE, error, "Can't run valgrind");
}

prof_status callgrind_enter(int *dumps)
{
    const char *given = secure_getenv(DUMPS_VARIABLE);
    if (given) {
        *dumps = (int)strtol(given, NULL, 10);
        unsetenv(DUMPS_VARIABLE);
        fcntl(*dumps, F_SETFD, FD_CLOEXEC);
        return PROF_OK;
    }
    if (!HAS_CALLGRIND_HEADER)
        return fail(PROF_ERR_UNAVAILABLE, "--instructions needs a libprof that was built with valgrind's headers. "
                                          "Install valgrind (on Fedora, valgrind-devel too), and build libprof again");
    if (__sanitizer_set_report_path)
        return fail(PROF_ERR_UNAVAILABLE, "--instructions needs valgrind, which can't run a program with a sanitizer");
    int file = memfd_create("callgrind", 0);
    if (file < 0)
        return fail_errno(PROF_ERR_IO, errno, "Can't make room for callgrind's counts");
    struct buffer command = {0}, environment = {0};
    make_environment(file, &environment);
    prof_status status = make_command(file, &command);
    if (status == PROF_OK)
        status = execute(&command, &environment);
    buffer_free(&command);
    buffer_free(&environment);
    close(file);
    return status;
}

/* ---- Reading. The flags above leave just a few kinds of line. ---- */

uint64_t callgrind_last_total(int dumps)
{
    static const char key[] = "totals: ";
    char tail[64] = {0};
    off_t size = lseek(dumps, 0, SEEK_END) - (off_t)(sizeof tail - 1);
    const char *total = pread(dumps, tail, sizeof tail - 1, size) > 0 ? strstr(tail, key) : NULL;
    return total ? strtoull(total + strlen(key), NULL, 10) : 0;
}

static uint32_t add_node(prof_profile *profile, uint32_t parent, char *name)
{
    if (!strpbrk(name, " (:")) { /* C++ names have been demangled, and may hold "..." */
        struct symbol_stem stem = symbol_stem(name);
        name += stem.text - name;
        name[stem.length] = '\0';
    }
    uint32_t function = profile_function(profile, (struct function){.name = name});
    return profile_node(profile, parent, profile_frame(profile, (struct frame){.function = function}));
}

/* For "function'caller". ROOT_NODE if it is to be left out. */
static uint32_t add_call(prof_profile *profile, char *names)
{
    if (starts_with(names, HARNESS_PREFIX))
        return ROOT_NODE;
    char *function = strsep(&names, "'");
    return add_node(profile, names ? add_node(profile, ROOT_NODE, names) : ROOT_NODE, function);
}

prof_status callgrind_parse(char *text, prof_profile *profile)
{
    size_t metric = profile_metric(profile, PROF_METRIC_INSTRUCTIONS, true);
    uint32_t node = ROOT_NODE;
    bool is_callees_cost = false;
    for (char *line; (line = strsep(&text, "\n"));) {
        const char *cost = is_digit(line[0]) ? strchr(line, ' ') : NULL;
        if (starts_with(line, "fn="))
            node = add_call(profile, line + strlen("fn="));
        else if (cost && node != ROOT_NODE && !is_callees_cost)
            profile_add(profile, node, 0, metric, strtoull(cost, NULL, 10));
        is_callees_cost = starts_with(line, "calls=");
    }
    return profile_status(profile);
}
