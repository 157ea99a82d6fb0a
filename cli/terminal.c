#include "cli/terminal.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/io.h"
#include "cli/progress.h"

const struct flag colour_flag = {
    .name = "colour",
    .alias = "color",
    .placeholder = "WHEN",
    .help = "auto (on a terminal), always or never",
};

prof_status print_bytes(const struct buffer *bytes)
{
    progress_end();
    if (bytes->failed)
        return fail_no_memory();
    int error = write_all(STDOUT_FILENO, bytes->data, bytes->size);
    return error && error != EPIPE ? fail_errno(PROF_ERR_IO, error, "Can't write to standard output") : PROF_OK;
}

prof_status print_and_free(struct buffer *bytes)
{
    prof_status status = print_bytes(bytes);
    buffer_free(bytes);
    return status;
}

void complain(const char *format, ...)
{
    progress_end();
    struct buffer line = {0};
    buffer_append_text(&line, "prof: ");
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&line, format, arguments);
    va_end(arguments);
    buffer_append_char(&line, '\n');
    for (size_t i = 0; i < line.size; i++) {
        if (line.data[i] != '\n' && is_control_character(line.data[i]))
            line.data[i] = '?';
    }
    const char *text = line.failed ? "prof: Out of memory\n" : line.data;
    write_all(STDERR_FILENO, text, strlen(text));
    buffer_free(&line);
}

int conclude(prof_status status)
{
    progress_end();
    if (status == PROF_OK)
        return EXIT_OK;
    complain("%s", prof_last_error());
    return EXIT_BAD_USE;
}

prof_status choose_colour(const struct arguments *arguments, bool to_standard_output, bool *colour)
{
    const char *when = flag_value(arguments, &colour_flag);
    if (!when || strcmp(when, "auto") == 0) {
        const char *refused = getenv("NO_COLOR");
        *colour = to_standard_output && is_capable_terminal(STDOUT_FILENO) && !(refused && *refused);
        return PROF_OK;
    }
    *colour = strcmp(when, "always") == 0;
    if (!*colour && strcmp(when, "never") != 0)
        return fail(PROF_ERR_INVALID, "--colour is auto, always or never, not '%s'", when);
    return PROF_OK;
}
