#include "exporters/upload/spool_entry.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/text.h"
#include "exporters/upload/server.h"
#include "formats/pprof/wire.h"

enum {
    ENTRY_EXPIRES = 1,
    ENTRY_FILE,
    ENTRY_REQUEST,
};

enum {
    REQUEST_QUERY = 1,
    REQUEST_TYPE,
    REQUEST_BODY,
};

void spool_entry_encode(uint64_t expires_unix_s, const struct written_files *files, const struct upload *upload,
                        size_t first, struct buffer *out)
{
    wire_put_number(out, ENTRY_EXPIRES, expires_unix_s);
    for (size_t index = 0; files && index < files->count; index++) {
        const char *name = path_file_name(files->paths[index]);
        wire_put_bytes(out, ENTRY_FILE, name, strlen(name));
    }
    struct buffer message = {0};
    for (size_t index = upload->count; index-- > first;) {
        const struct http_request *request = &upload->requests[index];
        wire_put_bytes(&message, REQUEST_QUERY, buffer_text(&request->query), request->query.size);
        wire_put_bytes(&message, REQUEST_TYPE, request->type, strlen(request->type));
        wire_put_bytes(&message, REQUEST_BODY, buffer_text(&request->body), request->body.size);
        wire_put_message(out, ENTRY_REQUEST, &message);
    }
    buffer_free(&message);
}

static size_t size_of(struct span bytes)
{
    return (size_t)(bytes.end - bytes.at);
}

static void take_file(struct source *source, struct span name, struct written_files *files)
{
    if (files->count == ARRAY_LENGTH(files->paths) || memchr(name.at, '/', size_of(name)))
        source_fail(source, name.at, "it names a file that can't be one of its own");
    else if (!(files->paths[files->count] = strndup((const char *)name.at, size_of(name))))
        source_fail_no_memory(source);
    else
        files->count++;
}

static void take_request(struct source *source, struct span rest, size_t start, struct spool_entry *entry)
{
    bool has_room = ARRAY_RESERVE(entry->starts, entry->start_capacity, entry->upload.count + 1);
    struct http_request *request = has_room ? upload_add_request(&entry->upload) : NULL;
    if (!request) {
        source_fail_no_memory(source);
        return;
    }
    entry->starts[entry->upload.count - 1] = start;
    for (struct field field; wire_next_field(source, &rest, &field);) {
        if (field.number == REQUEST_TYPE && size_of(field.bytes) < sizeof request->type)
            snprintf(request->type, sizeof request->type, "%.*s", (int)size_of(field.bytes), field.bytes.at);
        else if (field.number == REQUEST_QUERY || field.number == REQUEST_BODY)
            buffer_append(field.number == REQUEST_QUERY ? &request->query : &request->body, field.bytes.at,
                          size_of(field.bytes));
    }
    /* Anything else after the URL would change where the request goes. */
    if (request->query.size && buffer_text(&request->query)[0] != '?')
        source_fail(source, rest.at, "a request has a bad query");
    if (request->query.failed || request->body.failed)
        source_fail_no_memory(source);
}

prof_status spool_entry_decode(const void *bytes, size_t size, struct spool_entry *entry)
{
    *entry = (struct spool_entry){0};
    struct source source = {.start = bytes};
    struct span rest = {source.start, source.start + size};
    size_t start = 0;
    for (struct field field; wire_next_field(&source, &rest, &field); start = (size_t)(rest.at - source.start)) {
        if (field.number == ENTRY_EXPIRES)
            entry->expires_unix_s = field.value;
        else if (field.number == ENTRY_FILE)
            take_file(&source, field.bytes, &entry->files);
        else if (field.number == ENTRY_REQUEST)
            take_request(&source, field.bytes, start, entry);
    }
    /* A crash may leave an empty file, which must not pass for one that has been sent. */
    if (entry->expires_unix_s == 0)
        source_fail(&source, source.start, "it is empty");
    return source.status;
}

void spool_entry_free(struct spool_entry *entry)
{
    written_files_free(&entry->files);
    upload_free(&entry->upload);
    free(entry->starts);
}
