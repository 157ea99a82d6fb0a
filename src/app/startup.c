#include "app/startup.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "app/run_report.h"
#include "base/array.h"
#include "base/text.h"
#include "options/table.h"

static struct {
    struct buffer variables; /* each is "NAME=value" and a zero byte */
    struct buffer arguments;
    char program[128];
} startup;

static bool is_wanted(const char *assignment)
{
    static const char *const prefixes[] = {"DD_", "PYROSCOPE_", "SSL_CERT_", "CURL_CA_BUNDLE", RUN_REPORT_VARIABLE};
    for (size_t index = 0; index < ARRAY_LENGTH(prefixes); index++)
        if (starts_with(assignment, prefixes[index]))
            return true;
    return false;
}

prof_status startup_remember(void)
{
    snprintf(startup.program, sizeof startup.program, "%s", program_invocation_short_name);
    buffer_free(&startup.variables);
    for (char **assignment = environ; !getauxval(AT_SECURE) && assignment && *assignment; assignment++)
        if (is_wanted(*assignment))
            buffer_append(&startup.variables, *assignment, strlen(*assignment) + 1);
    return buffer_status(&startup.variables);
}

void startup_remember_arguments(char *const *words)
{
    const char *output = secure_getenv(option_table[OPTION_OUTPUT].variable);
    if (!words || !output || startup_remember() != PROF_OK || !run_report_wants_parts(output))
        return;
    for (; *words; words++)
        buffer_append(&startup.arguments, *words, strlen(*words) + 1);
}

const struct buffer *startup_arguments(void)
{
    return &startup.arguments;
}

const char *startup_variable(const char *name)
{
    const size_t length = strlen(name);
    for (size_t at = 0; at < startup.variables.size; at += strlen(startup.variables.data + at) + 1) {
        const char *assignment = startup.variables.data + at;
        if (strncmp(assignment, name, length) == 0 && assignment[length] == '=')
            return assignment[length + 1] ? assignment + length + 1 : NULL;
    }
    return NULL;
}

const char *startup_program(void)
{
    return startup.program[0] ? startup.program : "profile";
}
