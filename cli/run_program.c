#include "cli/run_program.h"

#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/terminal.h"

/* As in the kernel: how much of a script's first line counts, and how many scripts may lead to a program. */
#define HEAD_BYTES 256
#define MAX_INTERPRETERS 5

/* The linker's name for this program's own header. */
extern const ElfW(Ehdr) __ehdr_start;

static int executable_error(const char *path)
{
    struct stat file;
    if (stat(path, &file) != 0)
        return errno;
    return S_ISDIR(file.st_mode) ? EISDIR : S_ISREG(file.st_mode) && access(path, X_OK) == 0 ? 0 : EACCES;
}

/* Returns 0 or an errno value. */
static int search(const char *name, struct buffer *path)
{
    const char *folders = getenv("PATH");
    if (strchr(name, '/')) {
        buffer_append_text(path, name);
        return path->failed ? ENOMEM : executable_error(name);
    }
    int error = ENOENT;
    for (const char *folder = folders ? folders : "/bin:/usr/bin"; folder && error != 0;) {
        size_t length = strcspn(folder, ":");
        buffer_truncate(path, 0);
        buffer_printf(path, "%.*s%s/%s", (int)length, folder, length ? "" : ".", name);
        int found = path->failed ? ENOMEM : executable_error(path->data);
        error = found == 0 || found == EACCES || found == ENOMEM ? found : error;
        folder = folder[length] ? folder + length + 1 : NULL;
    }
    return error;
}

int program_find(const char *name, char **path)
{
    struct buffer found = {0};
    int error = search(name, &found);
    *path = error ? NULL : buffer_take(&found);
    buffer_free(&found);
    if (error == ENOENT && !strchr(name, '/'))
        complain("Can't run '%s': there is no such command in PATH%s", name,
                 executable_error(name) == 0 ? ". For the one in this folder, put ./ before its name" : "");
    else if (error)
        complain("Can't run '%s': %s", name, strerror(error));
    return !error ? EXIT_OK : error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}

/* "" for a program that has no loader. */
static void read_loader(int file, const ElfW(Ehdr) * header, char loader[HEAD_BYTES])
{
    ElfW(Phdr) segment;
    for (size_t index = 0; index < header->e_phnum; index++)
        if (pread(file, &segment, sizeof segment, (off_t)(header->e_phoff + index * sizeof segment)) ==
                sizeof segment &&
            segment.p_type == PT_INTERP && pread(file, loader, HEAD_BYTES - 1, (off_t)segment.p_offset) > 0)
            return;
}

static bool is_loader_itself(const char *path)
{
    return starts_with(basename(path), "ld-linux") || strcmp(basename(path), "ld.so") == 0;
}

static prof_status check_linking(const char *path, int file, const ElfW(Ehdr) * header, bool *needs_outside)
{
    char loader[HEAD_BYTES] = "";
    if (header->e_ident[EI_CLASS] != __ehdr_start.e_ident[EI_CLASS] || header->e_machine != __ehdr_start.e_machine)
        return fail(PROF_ERR_UNAVAILABLE, "%s is built for another kind of processor than libprof is", path);
    read_loader(file, header, loader);
    const bool is_static = !loader[0] && !is_loader_itself(path);
    *needs_outside = is_static || strstr(loader, "ld-musl");
    if (*needs_outside)
        return fail(PROF_ERR_UNAVAILABLE, "%s %s, so it is sampled from outside", path,
                    is_static ? "is statically linked" : "uses musl");
    return PROF_OK;
}

/* The loader ignores LD_PRELOAD whenever the exec gains a privilege. */
static prof_status check_privileges(const char *path)
{
    struct stat file;
    if (stat(path, &file) != 0)
        return PROF_OK;
    const bool sets_user = file.st_mode & S_ISUID, sets_group = file.st_mode & S_ISGID && file.st_mode & S_IXGRP;
    const char *gain = sets_user && file.st_uid != getuid()    ? "is set-user-id"
                       : sets_group && file.st_gid != getgid() ? "is set-group-id"
                                                               : NULL;
    if (!gain && getuid() != 0 && getxattr(path, "security.capability", NULL, 0) > 0)
        gain = "has file capabilities";
    if (gain)
        return fail(PROF_ERR_UNAVAILABLE,
                    "%s %s, so the loader preloads no library into it. Profile a plain copy of it", path, gain);
    if (sets_user)
        complain("%s is set-user-id. It can be profiled only because you are its owner", path);
    return PROF_OK;
}

static prof_status check_file(const char *path, unsigned depth, bool *needs_outside);

/* `line` follows the "#!". */
static prof_status check_interpreter(const char *script, char *line, unsigned depth, bool *needs_outside)
{
    line[strcspn(line, "\n")] = '\0';
    char *rest, *interpreter = strtok_r(line, " \t", &rest);
    if (!interpreter || depth == MAX_INTERPRETERS)
        return PROF_OK;
    prof_status status = check_file(interpreter, depth + 1, needs_outside);
    if (status == PROF_OK && strcmp(basename(interpreter), "env") == 0) {
        const char *name;
        while ((name = strtok_r(NULL, " \t", &rest)) && (name[0] == '-' || strchr(name, '=')))
            continue;
        struct buffer path = {0};
        if (name && search(name, &path) == 0)
            status = check_file(path.data, depth + 1, needs_outside);
        buffer_free(&path);
    }
    return status == PROF_OK ? PROF_OK
                             : fail(status, "%s is a script, and its interpreter %s", script, prof_last_error());
}

/* What can't be read or understood is left to the kernel. */
static prof_status check_file(const char *path, unsigned depth, bool *needs_outside)
{
    union {
        char text[HEAD_BYTES + 1];
        ElfW(Ehdr) elf;
    } head = {{0}};
    int file = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    ssize_t size = file < 0 ? 0 : read(file, head.text, HEAD_BYTES);
    prof_status status;
    if (strncmp(head.text, "#!", 2) == 0)
        status = check_interpreter(path, head.text + 2, depth, needs_outside);
    else
        status = check_privileges(path);
    if (status == PROF_OK && size >= (ssize_t)sizeof head.elf && memcmp(head.text, ELFMAG, SELFMAG) == 0)
        status = check_linking(path, file, &head.elf, needs_outside);
    if (file >= 0)
        close(file);
    return status;
}

prof_status program_check(const char *path, bool *needs_outside)
{
    *needs_outside = false;
    return check_file(path, 0, needs_outside);
}
