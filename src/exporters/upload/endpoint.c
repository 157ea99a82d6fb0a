#include "exporters/upload/endpoint.h"

#include <stdlib.h>
#include <string.h>
#include <sys/un.h>

#include "base/base64.h"
#include "base/text.h"
#include "base/words.h"

#define QUOTED_BYTES 300
#define HEX_DIGITS "0123456789abcdefABCDEF"

static char *take(struct endpoint *endpoint, struct buffer *text)
{
    char *taken = buffer_take(text);
    endpoint->failed |= !taken;
    return taken;
}

static char *copy(struct endpoint *endpoint, const char *text)
{
    char *copied = text ? strdup(text) : NULL;
    endpoint->failed |= text && !copied;
    return copied;
}

static bool is_visible_ascii(char character)
{
    return character > ' ' && character <= '~';
}

static bool is_all_visible_ascii(const char *text)
{
    while (is_visible_ascii(*text))
        text++;
    return *text == '\0';
}

/* ---- The URL ---- */

static const char *after_scheme(const char *url, const char *scheme)
{
    size_t length = strlen(scheme);
    return strlen(url) >= length && word_is((struct word){url, length}, scheme) ? url + length : NULL;
}

static bool buffer_ends_with(const struct buffer *text, const char *end)
{
    return end && ends_with(buffer_text(text), end);
}

static void set_login(struct endpoint *endpoint, const char *start, const char *end)
{
    struct buffer login = {0};
    for (const char *at = start; at < end; at++) {
        char character = *at;
        if (character == '%' && strspn(at + 1, HEX_DIGITS) >= 2) {
            character = (char)strtol((const char[]){at[1], at[2], '\0'}, NULL, 16);
            at += 2;
        }
        buffer_append_char(&login, character);
    }
    if (!strchr(buffer_text(&login), ':'))
        buffer_append_char(&login, ':');
    endpoint->login = take(endpoint, &login);
}

/* What follows the scheme and the login: a host, then perhaps a port and a path. NULL if it is fine. */
static const char *fault_of(const char *host)
{
    if (!is_all_visible_ascii(host))
        return "it has a blank, or a character that must be percent-encoded";
    if (strpbrk(host, "?#"))
        return "it can't have a query or a fragment";
    const char *bracket = host[0] == '[' ? strchr(host, ']') : NULL;
    const char *port = bracket ? bracket + 1 : host + strcspn(host, ":/[");
    if (port == host)
        return "it has no host";
    char *end = NULL;
    long number = port[0] == ':' && port[1] >= '0' && port[1] <= '9' ? strtol(port + 1, &end, 10) : 0;
    const char *path = number >= 1 && number <= UINT16_MAX ? end : port;
    return *path == '/' || *path == '\0' ? NULL : "its port is not a number from 1 to 65535";
}

static prof_status set_socket(struct endpoint *endpoint, const char *socket, const char *origin)
{
    if (socket[0] != '/' || strlen(socket) >= sizeof((struct sockaddr_un){0}.sun_path))
        return fail(PROF_ERR_INVALID, "%s is not valid: a socket's path is absolute and has at most 107 bytes", origin);
    endpoint->socket = copy(endpoint, socket);
    return PROF_OK;
}

prof_status endpoint_set_url(struct endpoint *endpoint, const char *url, const char *origin, const char *path,
                             const char *other_path)
{
    const char *socket = after_scheme(url, "unix://"), *secure = after_scheme(url, "https://");
    const char *host = socket ? "localhost" : secure ? secure : after_scheme(url, "http://");
    if (!host)
        return fail(PROF_ERR_INVALID, "%s is not valid: it must start with http://, https:// or unix://", origin);
    const char *login_end = strrchr(host, '@');
    if (login_end && host + strcspn(host, "/?#") < login_end)
        return fail(PROF_ERR_INVALID,
                    "%s is not valid: write / ? and # in a password, and @ in a path, as %%2F and the like", origin);
    if (login_end) {
        set_login(endpoint, host, login_end);
        host = login_end + 1;
    }
    if (fault_of(host))
        return fail(PROF_ERR_INVALID, "%s is not valid: %s", origin, fault_of(host));

    struct buffer whole = {0};
    buffer_append_text(&whole, secure ? "https://" : "http://");
    const size_t host_start = whole.size;
    buffer_append_text(&whole, host);
    while (whole.size > host_start && buffer_ends_with(&whole, "/"))
        buffer_truncate(&whole, whole.size - 1);
    if (!strchr(buffer_text(&whole) + host_start, '/') ||
        !(buffer_ends_with(&whole, path) || buffer_ends_with(&whole, other_path)))
        buffer_append_text(&whole, path);
    endpoint->url = take(endpoint, &whole);
    return socket ? set_socket(endpoint, socket, origin) : PROF_OK;
}

const char *endpoint_name(const struct endpoint *endpoint)
{
    return endpoint->socket ? endpoint->socket : endpoint->url;
}

bool endpoint_is_local(const struct endpoint *endpoint)
{
    const char *host = strstr(endpoint->url, "://") + strlen("://");
    struct word name = {host, strcspn(host, ":/")};
    return word_is(name, "localhost") || starts_with(host, "[::1]") ||
           (starts_with(host, "127.") && strspn(host, "0123456789.") == name.length);
}

void endpoint_trust(struct endpoint *endpoint, const char *file, const char *folder)
{
    endpoint->authorities_file = copy(endpoint, file);
    endpoint->authorities_folder = copy(endpoint, folder);
}

/* ---- Headers and secrets ---- */

static void add_header(struct endpoint *endpoint, const char *name, const char *prefix, const char *value)
{
    struct buffer line = {0};
    buffer_printf(&line, "%s: %s%s", name, prefix, value);
    endpoint->headers[endpoint->header_count++] = take(endpoint, &line);
}

void endpoint_add_header(struct endpoint *endpoint, const char *name, const char *value)
{
    add_header(endpoint, name, "", value);
}

static void add_secret(struct endpoint *endpoint, const char *secret)
{
    if (*secret)
        endpoint->secrets[endpoint->secret_count++] = copy(endpoint, secret);
}

prof_status endpoint_add_secret_header(struct endpoint *endpoint, const char *name, const char *prefix,
                                       const char *secret)
{
    if (!is_all_visible_ascii(secret))
        return fail(PROF_ERR_INVALID, "The credentials are not valid: a key or token is one word of ASCII");
    add_secret(endpoint, secret);
    add_header(endpoint, name, prefix, secret);
    return PROF_OK;
}

prof_status endpoint_authorize(struct endpoint *endpoint, const char *credentials)
{
    const char *colon = strchr(credentials, ':');
    if (!colon)
        return endpoint_add_secret_header(endpoint, "Authorization", "Bearer ", credentials);
    if (strpbrk(credentials, "\r\n"))
        return fail(PROF_ERR_INVALID, "The credentials are not valid: give user:password on one line");
    struct buffer encoded = {0};
    buffer_append_base64(&encoded, credentials, strlen(credentials));
    add_secret(endpoint, colon[1] ? colon + 1 : credentials);
    prof_status status = buffer_status(&encoded);
    if (status == PROF_OK)
        status = endpoint_add_secret_header(endpoint, "Authorization", "Basic ", buffer_text(&encoded));
    buffer_free(&encoded);
    return status;
}

static size_t secret_length_at(const struct endpoint *endpoint, const char *text)
{
    for (size_t index = 0; index < endpoint->secret_count; index++)
        if (starts_with(text, endpoint->secrets[index]))
            return strlen(endpoint->secrets[index]);
    return 0;
}

void endpoint_quote(const struct endpoint *endpoint, const struct buffer *answer, struct buffer *out)
{
    struct word text = word_trimmed(buffer_text(answer), answer->size);
    for (size_t at = 0; at < text.length && at < QUOTED_BYTES;) {
        size_t hidden = secret_length_at(endpoint, text.start + at);
        if (hidden)
            buffer_append_text(out, "(hidden)");
        else
            buffer_append(out, is_visible_ascii(text.start[at]) ? &text.start[at] : " ", 1);
        at += hidden ? hidden : 1;
    }
}

void endpoint_free(struct endpoint *endpoint)
{
    for (size_t index = 0; index < endpoint->header_count; index++)
        free(endpoint->headers[index]);
    for (size_t index = 0; index < endpoint->secret_count; index++)
        free(endpoint->secrets[index]);
    free(endpoint->url);
    free(endpoint->socket);
    free(endpoint->login);
    free(endpoint->authorities_file);
    free(endpoint->authorities_folder);
    *endpoint = (struct endpoint){0};
}
