#include "base/log.h"

#include <errno.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/io.h"
#include "runtime/descriptors.h"
#include "runtime/sandbox.h"

struct destination {
    _Atomic(prof_logger) logger;
    _Atomic(void *) context;
};

/* A logger and its context change together. Entries take turns in place of a lock, which a fork could leave held. */
#define DESTINATIONS 16
static struct destination destinations[DESTINATIONS];
static atomic_uint next_destination;
static _Atomic(struct destination *) current;

void prof_set_logger(prof_logger logger, void *context)
{
    struct destination *entry = &destinations[next_destination++ % DESTINATIONS];
    entry->logger = logger;
    entry->context = context;
    current = entry;
}

/* Bypasses stdio, whose lock, buffer and orientation belong to the program. */
static void write_to_standard_error(const char *message)
{
    struct buffer line = {0};
    buffer_printf(&line, "prof: %s\n", message);
    if (line.failed)
        write_all(STDERR_FILENO, "prof: Out of memory\n", sizeof "prof: Out of memory\n" - 1);
    else
        write_all(STDERR_FILENO, line.data, line.size);
    buffer_free(&line);
}

struct entry {
    prof_log_level level;
    const char *message;
};

/* Any logger expects the program's descriptors. */
static void pass_to_logger(void *argument)
{
    const struct entry *entry = argument;
    struct destination *to = current;
    prof_logger logger = to ? to->logger : NULL;
    if (logger)
        logger(entry->level, entry->message, to->context);
    else
        write_to_standard_error(entry->message);
}

void log_message(prof_log_level level, const char *format, ...)
{
    if (is_sandboxed())
        return;
    int saved_errno = errno;
    struct buffer text = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&text, format, arguments);
    va_end(arguments);

    in_program_table(pass_to_logger, &(struct entry){level, text.failed ? "Out of memory" : buffer_text(&text)});
    buffer_free(&text);
    errno = saved_errno;
}

prof_status log_failure(prof_status status)
{
    if (status != PROF_OK)
        log_message(PROF_LOG_ERROR, "%s", prof_last_error());
    return status;
}
