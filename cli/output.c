#include "cli/output.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/folders.h"
#include "cli/input.h"
#include "cli/progress.h"
#include "cli/terminal.h"
#include "exporters/destination.h"
#include "exporters/file_name.h"
#include "exporters/file_store.h"
#include "formats/format.h"

const struct flag output_flag = {
    .name = "output",
    .letter = 'o',
    .placeholder = "FILE",
    .help = "where to write; - is standard output",
};
const struct flag format_flag = {
    .name = "format",
    .letter = 'f',
    .placeholder = "NAME",
    .help = "override the extension; a list writes several files",
};
const struct flag force_flag = {.name = "force", .help = "allow the output to replace an input"};

bool output_is_standard(const char *path)
{
    return strcmp(path, "-") == 0;
}

static bool identify(const char *path, int standard_descriptor, struct stat *file)
{
    return (strcmp(path, "-") == 0 ? fstat(standard_descriptor, file) : stat(path, file)) == 0;
}

/* The result of an earlier merge of the folder would count everything twice. */
static bool is_read_with_folder(const char *path, const char *folder)
{
    char *own = strndup(path, (size_t)folder_length(path));
    char *inner = own ? realpath(own, NULL) : NULL, *outer = realpath(folder, NULL);
    const char *rest = inner && outer ? after_prefix(inner, outer) : NULL;
    bool is_read = rest && (!*rest || *rest == '/') && !formats_for_path(path)->recognises_unreadable;
    free(own);
    free(inner);
    free(outer);
    return is_read;
}

/* By identity, since links and redirections give one file many names. */
static prof_status check_not_an_input(const struct arguments *arguments, const char *path)
{
    struct stat output, input;
    if (!identify(path, STDOUT_FILENO, &output) || !S_ISREG(output.st_mode))
        return PROF_OK;
    for (char **operand = arguments->operands; *operand; operand++) {
        if (is_folder(*operand) && is_read_with_folder(path, *operand))
            return fail(PROF_ERR_INVALID,
                        "The output %s would be read as an input, since it is in %s; remove it, or add --force to "
                        "add to it",
                        path, *operand);
        if (identify(*operand, STDIN_FILENO, &input) && input.st_dev == output.st_dev && input.st_ino == output.st_ino)
            return fail(PROF_ERR_INVALID,
                        "The output would overwrite %s, which is an input; choose another name, or "
                        "add --force",
                        input_name(*operand));
    }
    return PROF_OK;
}

static prof_status check_file(const struct arguments *arguments, const char *path, const struct format *format)
{
    if (format->binary && output_is_standard(path) && isatty(STDOUT_FILENO))
        return fail(PROF_ERR_INVALID,
                    "The %s format is binary, and standard output is a terminal; redirect it, or "
                    "use --output FILE",
                    format->name);
    return flag_value(arguments, &force_flag) ? PROF_OK : check_not_an_input(arguments, path);
}

prof_status output_open(const struct arguments *arguments, struct output *output)
{
    *output = (struct output){0};
    const char *path = flag_value(arguments, &output_flag);
    struct file_request request = {.output = path ? path : "-", .format = flag_value(arguments, &format_flag)};
    prof_status status = file_target_open(&request, &output->target);
    if (status != PROF_OK)
        return status;
    struct file_stamp stamp = file_target_next_stamp(&output->target);
    for (size_t i = 0; i < output->target.count && status == PROF_OK; i++) {
        const struct output_file *file = &output->target.files[i];
        output->paths[i] = file_name_expand(file->pattern, stamp);
        status = output->paths[i] ? check_file(arguments, output->paths[i], file->format) : fail_no_memory();
    }
    return status;
}

void output_close(struct output *output)
{
    for (size_t i = 0; i < output->target.count; i++)
        free(output->paths[i]);
    file_target_close(&output->target);
}

prof_status output_store(const char *path, const struct buffer *bytes)
{
    return output_is_standard(path) ? print_bytes(bytes) : file_store(path, FILE_PLAIN, bytes);
}

static prof_status write_profile(const prof_profile *profile, const struct format *format, const char *path)
{
    progress_step("writing %s", format->name);
    struct buffer bytes = {0};
    prof_status status = format->write(profile, &bytes);
    if (status == PROF_OK)
        status = output_store(path, &bytes);
    buffer_free(&bytes);
    return status;
}

/* Command lines may hold secrets, so a copy of them is no more open than the file that `prof run --merge` wrote. */
static void keep_arguments_private(const prof_profile *profile)
{
    for (size_t i = 0; i < profile->process_count; i++)
        if (*profile->processes[i].arguments)
            umask(S_IRWXG | S_IRWXO);
}

int output_operands(const struct arguments *arguments)
{
    if (!flag_value(arguments, &output_flag) && !flag_value(arguments, &format_flag))
        return conclude(
            fail(PROF_ERR_INVALID, "Say what to write: --output FILE, or --format NAME for standard output"));
    struct output output;
    prof_profile *profile = NULL;
    prof_status status = output_open(arguments, &output);
    if (status == PROF_OK)
        status = input_load(arguments, arguments->operands, arguments->operand_count, &profile);
    if (status == PROF_OK)
        keep_arguments_private(profile);
    for (size_t i = 0; i < output.target.count && status == PROF_OK; i++)
        status = write_profile(profile, output.target.files[i].format, output.paths[i]);
    prof_profile_free(profile);
    output_close(&output);
    return conclude(status);
}
