/* What differs between the kinds of server, and the parts that their files share. */
#pragma once
#include "exporters/upload/upload.h"

struct upload_server {
    /* Fills in the endpoint and the tags. `credentials` are those of the settings or their file, or NULL. */
    prof_status (*open)(const struct upload_settings *settings, const char *credentials, struct upload_target *target);
    prof_status (*encode)(const struct upload_target *target, const prof_profile *profile, struct upload *upload);
};

/* An empty request at the end, or NULL with the last error set. */
struct http_request *upload_add_request(struct upload *upload);

struct form_part {
    const char *name, *file_name, *type; /* ours, so they need no quoting */
    const struct buffer *bytes;
};

/* Makes the request's body a multipart form. */
prof_status upload_put_form(struct http_request *request, const struct form_part *parts, size_t count);
