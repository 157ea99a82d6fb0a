#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/array.h"
#include "base/io.h"
#include "base/text.h"
#include "base/words.h"
#include "exporters/upload/server.h"

#define MAX_CREDENTIALS_BYTES 16384

static const char *text_of_file(const struct buffer *file)
{
    const char *text = buffer_text(file);
    return text + byte_order_mark_length(text);
}

static prof_status read_credentials(const struct upload_settings *settings, char **credentials)
{
    const char *path = settings->credentials ? NULL : settings->credentials_file;
    struct buffer text = {0};
    if (!path && !settings->credentials)
        return PROF_OK;
    int error = path ? read_path(path, MAX_CREDENTIALS_BYTES, &text) : 0;
    struct word line = word_of(path ? text_of_file(&text) : settings->credentials);
    bool has_zero = strlen(buffer_text(&text)) < text.size;
    *credentials = strndup(line.start, line.length);
    buffer_free(&text);
    if (error)
        return fail_errno(PROF_ERR_IO, error, "Can't read the credentials in \"%s\" as user %u", path, geteuid());
    if (has_zero)
        return fail(PROF_ERR_INVALID, "The file \"%s\" contains NUL bytes, so it may be UTF-16: save it as UTF-8",
                    path);
    if (path && line.length == 0)
        return fail(PROF_ERR_INVALID, "The file \"%s\" holds no credentials", path);
    return *credentials ? PROF_OK : fail_no_memory();
}

prof_status upload_target_open(const struct upload_settings *settings, struct upload_target *target)
{
    *target = (struct upload_target){.server = settings->server};
    char *credentials = NULL;
    prof_status status = read_credentials(settings, &credentials);
    if (status == PROF_OK)
        status = settings->server->open(settings, credentials && *credentials ? credentials : NULL, target);
    free(credentials);
    const char *authorities = settings->variable("CURL_CA_BUNDLE");
    endpoint_trust(&target->endpoint, authorities ? authorities : settings->variable("SSL_CERT_FILE"),
                   settings->variable("SSL_CERT_DIR"));
    if (status == PROF_OK && (target->endpoint.failed || target->tags.failed))
        return fail_no_memory();
    return status;
}

void upload_target_close(struct upload_target *target)
{
    endpoint_free(&target->endpoint);
    tags_free(&target->tags);
}

prof_status upload_encode(const struct upload_target *target, const prof_profile *profile, struct upload *upload)
{
    return target->server->encode(target, profile, upload);
}

struct http_request *upload_add_request(struct upload *upload)
{
    if (!ARRAY_RESERVE(upload->requests, upload->capacity, upload->count + 1)) {
        set_error("Out of memory");
        return NULL;
    }
    upload->requests[upload->count] = (struct http_request){0};
    return &upload->requests[upload->count++];
}

static bool any_part_holds(const struct form_part *parts, size_t count, const char *text)
{
    for (size_t index = 0; index < count; index++)
        if (memmem(buffer_text(parts[index].bytes), parts[index].bytes->size, text, strlen(text)))
            return true;
    return false;
}

prof_status upload_put_form(struct http_request *request, const struct form_part *parts, size_t count)
{
    char boundary[32];
    unsigned tries = 0;
    do
        snprintf(boundary, sizeof boundary, "libprof-boundary-%08x", tries++);
    while (any_part_holds(parts, count, boundary));
    snprintf(request->type, sizeof request->type, "multipart/form-data; boundary=%s", boundary);

    for (const struct form_part *part = parts; part < parts + count; part++) {
        buffer_printf(
            &request->body,
            "--%s\r\nContent-Disposition: form-data; name=\"%s\"; filename=\"%s\"\r\nContent-Type: %s\r\n\r\n",
            boundary, part->name, part->file_name, part->type);
        buffer_append(&request->body, buffer_text(part->bytes), part->bytes->size);
        buffer_append_text(&request->body, "\r\n");
        request->body.failed |= part->bytes->failed;
    }
    buffer_printf(&request->body, "--%s--\r\n", boundary);
    return buffer_status(&request->body);
}

void upload_free(struct upload *upload)
{
    for (size_t index = 0; index < upload->count; index++) {
        buffer_free(&upload->requests[index].query);
        buffer_free(&upload->requests[index].body);
    }
    free(upload->requests);
    *upload = (struct upload){0};
}
