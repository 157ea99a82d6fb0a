#include "app/startup.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "app/run_report.h"
#include "base/array.h"
#include "base/text.h"

static struct buffer variables; /* each is "NAME=value" and a zero byte */
static char program[128];

static bool is_wanted(const char *assignment)
{
    static const char *const prefixes[] = {"DD_", "PYROSCOPE_", "SSL_CERT_", "CURL_CA_BUNDLE", RECEIPT_VARIABLE};
    for (size_t index = 0; index < ARRAY_LENGTH(prefixes); index++)
        if (starts_with(assignment, prefixes[index]))
            return true;
    return false;
}

prof_status startup_remember(void)
{
    snprintf(program, sizeof program, "%s", program_invocation_short_name);
    buffer_free(&variables);
    for (char **assignment = environ; !getauxval(AT_SECURE) && assignment && *assignment; assignment++)
        if (is_wanted(*assignment))
            buffer_append(&variables, *assignment, strlen(*assignment) + 1);
    return buffer_status(&variables);
}

const char *startup_variable(const char *name)
{
    const size_t length = strlen(name);
    for (size_t at = 0; at < variables.size; at += strlen(variables.data + at) + 1) {
        const char *assignment = variables.data + at;
        if (strncmp(assignment, name, length) == 0 && assignment[length] == '=')
            return assignment[length + 1] ? assignment + length + 1 : NULL;
    }
    return NULL;
}

const char *startup_program(void)
{
    return program[0] ? program : "profile";
}
