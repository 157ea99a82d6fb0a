/* Datadog's profile intake, through its agent or directly. */
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <time.h>
#include <unistd.h>

#include "base/array.h"
#include "base/fnv.h"
#include "base/io.h"
#include "base/text.h"
#include "base/words.h"
#include "exporters/upload/container.h"
#include "exporters/upload/server.h"
#include "formats/json.h"
#include "formats/pprof/vocabulary.h"

#define AGENT_PATH "/profiling/v1/input"
#define INTAKE_PATH "/api/v2/profile"
#define AGENT_SOCKET "/var/run/datadog/apm.socket"
#define ATTACHMENT "profile.pprof"
#define INTAKE_HOST "intake.profile."
#define MAX_TAG_BYTES 200
#define MAX_CUSTOM_ATTRIBUTES 10
#define MAX_AGE_S (UINT64_C(24) * 3600) /* our own choice */

/* ---- Settings ---- */

static const char *variable_or(const struct upload_settings *settings, const char *name, const char *fallback)
{
    const char *value = settings->variable(name);
    return value ? value : fallback;
}

static bool is_agentless(const struct upload_settings *settings)
{
    struct word value = word_of(variable_or(settings, "DD_PROFILING_AGENTLESS", ""));
    return word_is(value, "true") || word_is(value, "1");
}

/* In the order of Datadog's own clients. Returns what to call the URL in an error. */
static const char *choose_url(const struct upload_settings *settings, struct buffer *url)
{
    const char *given = settings->url, *host = settings->variable("DD_AGENT_HOST");
    if (!given && is_agentless(settings)) {
        buffer_printf(url, "https://" INTAKE_HOST "%s", variable_or(settings, "DD_SITE", "datadoghq.com"));
        return "DD_SITE";
    }
    if (given || (given = settings->variable("DD_TRACE_AGENT_URL"))) {
        buffer_append_text(url, given);
        return settings->url ? "The url" : "DD_TRACE_AGENT_URL";
    }
    buffer_printf(url, "unix://%s" AGENT_SOCKET, settings->root);
    if (!host && !settings->variable("DD_TRACE_AGENT_PORT") && !url->failed &&
        access(url->data + strlen("unix://"), F_OK) == 0)
        return "The agent's socket";
    host = host ? host : "localhost";
    buffer_truncate(url, 0);
    buffer_printf(url, strchr(host, ':') && host[0] != '[' ? "http://[%s]:%s" : "http://%s:%s", host,
                  variable_or(settings, "DD_TRACE_AGENT_PORT", "8126"));
    return "The address in DD_AGENT_HOST and DD_TRACE_AGENT_PORT";
}

/* Whether the URL is that of Datadog's own intake, and not of an agent. */
static bool is_direct(const struct upload_settings *settings, const char *url)
{
    const char *host = strstr(url, "://");
    return is_agentless(settings) || (host && strncasecmp(host + strlen("://"), INTAKE_HOST, strlen(INTAKE_HOST)) == 0);
}

/* An agent has a key of its own, so DD_API_KEY, which may be set for other tools, never goes to one. */
static prof_status add_key(const struct upload_settings *settings, const char *key, bool direct,
                           struct endpoint *endpoint)
{
    if (!key && direct && !(key = settings->variable("DD_API_KEY")))
        return fail(PROF_ERR_INVALID, "An upload without an agent needs a key: set DD_API_KEY or credentials_file");
    prof_status status = key ? endpoint_add_secret_header(endpoint, "DD-API-KEY", "", key) : PROF_OK;
    return status == PROF_OK && endpoint->login ? endpoint_authorize(endpoint, endpoint->login) : status;
}

static prof_status set_address(const struct upload_settings *settings, const char *key, struct endpoint *endpoint)
{
    struct buffer url = {0};
    const char *origin = choose_url(settings, &url);
    bool direct = is_direct(settings, buffer_text(&url));
    prof_status status = buffer_status(&url);
    if (status == PROF_OK)
        status = endpoint_set_url(endpoint, url.data, origin, direct ? INTAKE_PATH : AGENT_PATH,
                                  direct ? AGENT_PATH : INTAKE_PATH);
    buffer_free(&url);
    return status == PROF_OK ? add_key(settings, key, direct, endpoint) : status;
}

static bool fits_in_header(const char *text)
{
    while (*text >= ' ' && *text <= '~')
        text++;
    return *text == '\0';
}

static void add_origin(const struct upload_settings *settings, struct endpoint *endpoint)
{
    endpoint_add_header(endpoint, "DD-EVP-ORIGIN", "libprof");
    endpoint_add_header(endpoint, "DD-EVP-ORIGIN-VERSION", PROF_VERSION);
    struct container container = container_find(settings->root);
    if (container.id[0])
        endpoint_add_header(endpoint, "Datadog-Container-ID", container.id);
    if (container.entity[0])
        endpoint_add_header(endpoint, "Datadog-Entity-ID", container.entity);
    const char *external = settings->variable("DD_EXTERNAL_ENV"); /* from the cluster's admission controller */
    if (external && fits_in_header(external))
        endpoint_add_header(endpoint, "Datadog-External-Env", external);
}

static void add_tags(const struct upload_settings *settings, struct tags *tags)
{
    tags_add(tags, "service", settings->service);
    tags_add(tags, "env", settings->env);
    tags_add(tags, "version", settings->version);
    tags_add(tags, "language", "native");
    tags_add(tags, "profiler_version", PROF_VERSION);
    tags_add_list(tags, settings->tags, false);
    tags_add(tags, "service", settings->variable("DD_SERVICE"));
    tags_add(tags, "env", settings->variable("DD_ENV"));
    tags_add(tags, "version", settings->variable("DD_VERSION"));
    tags_add(tags, "host", settings->variable("DD_HOSTNAME"));
    tags_add_list(tags, settings->variable("DD_TAGS"), true);
    tags_add(tags, "service", settings->program);
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    tags_add(tags, "host", host);
}

static prof_status open_datadog(const struct upload_settings *settings, const char *credentials,
                                struct upload_target *target)
{
    add_tags(settings, &target->tags);
    add_origin(settings, &target->endpoint);
    return set_address(settings, credentials, &target->endpoint);
}

/* ---- The event ---- */

/* One for each process, however often its profile is turned on. Only the thread that delivers a profile uses it. */
static struct runtime {
    pid_t pid;
    uint64_t id[2];
    uint64_t uploads;
} runtime;

static void append_runtime_tags(struct buffer *out)
{
    if (runtime.pid != getpid()) {
        runtime = (struct runtime){.pid = getpid()};
        struct timespec now;
        clock_gettime(CLOCK_REALTIME_COARSE, &now);
        if (getrandom(runtime.id, sizeof runtime.id, GRND_NONBLOCK) != sizeof runtime.id)
            for (size_t half = 0; half < 2; half++)
                runtime.id[half] = hash_bytes(half + (uint64_t)runtime.pid * 2, &now, sizeof now);
    }
    /* A version 4 UUID. */
    uint64_t high = runtime.id[0], low = runtime.id[1];
    buffer_printf(out, "runtime-id:%08" PRIx64 "-%04" PRIx64 "-4%03" PRIx64 "-%04" PRIx64 "-%012" PRIx64, high >> 32,
                  high >> 16 & 0xffff, high & 0xfff, 0x8000 | low >> 50, low & 0xffffffffffff);
    buffer_printf(out, ",process_id:%d,profile_seq:%" PRIu64, runtime.pid, runtime.uploads++);
}

/* A tag starts with a letter, holds no comma, is short, and does not end in a colon. */
static void append_tag(struct buffer *out, struct label tag)
{
    buffer_append_char(out, ',');
    const size_t start = out->size;
    const int first = tag.key[0] | ('a' - 'A');
    buffer_printf(out, "%s%s:%s", first >= 'a' && first <= 'z' ? "" : "tag_", tag.key, tag.value);
    if (out->failed)
        return;
    for (char *comma = out->data + start; (comma = strchr(comma, ','));)
        *comma = '_';
    size_t end = out->size <= start + MAX_TAG_BYTES ? out->size : utf8_cut(out->data, start + MAX_TAG_BYTES);
    while (out->data[end - 1] == ':')
        end--;
    buffer_truncate(out, end);
}

static void put_time(struct buffer *event, const char *key, uint64_t unix_ns)
{
    const uint64_t second = 1000000000;
    struct tm utc = {0};
    utc_of(&(time_t){(time_t)(unix_ns / second)}, &utc);
    char text[96];
    snprintf(text, sizeof text, "%04d-%02d-%02dT%02d:%02d:%02d.%09" PRIu64 "Z", utc.tm_year + 1900, utc.tm_mon + 1,
             utc.tm_mday, utc.tm_hour, utc.tm_min, utc.tm_sec, unix_ns % second);
    json_string(event, key, text);
}

/* Datadog filters only by the labels that this names. */
static void put_custom_attributes(struct buffer *event, const prof_profile *profile)
{
    const char *keys[MAX_CUSTOM_ATTRIBUTES];
    size_t count = 0;
    for (const struct context *context = profile->contexts; context < profile->contexts + profile->context_count;
         context++)
        for (uint32_t label = 0; label < context->label_count && count < MAX_CUSTOM_ATTRIBUTES; label++) {
            size_t known = 0;
            while (known < count && keys[known] != context->labels[label].key)
                known++;
            keys[known] = context->labels[label].key;
            if (known == count && pprof_uploads_label(context->labels[label]))
                count++;
        }
    struct buffer key = {0};
    json_open(event, "custom_attributes", '[');
    for (size_t index = 0; index < count; index++) {
        buffer_truncate(&key, 0);
        buffer_printf(&key, "%s%s", key_needs_escape(keys[index]) ? KEY_ESCAPE : "", keys[index]);
        json_string(event, NULL, buffer_text(&key));
    }
    json_close(event, ']');
    event->failed |= key.failed;
    buffer_free(&key);
}

static void put_event(struct buffer *event, const struct tags *tags, const prof_profile *profile)
{
    const struct heading *heading = &profile->heading;
    struct buffer list = {0};
    append_runtime_tags(&list);
    for (size_t index = 0; index < tags->count; index++)
        append_tag(&list, tags->items[index]);
    json_open(event, NULL, '{');
    json_string(event, "version", "4");
    json_string(event, "family", "native");
    put_time(event, "start", heading->start_unix_ns);
    put_time(event, "end", heading->start_unix_ns + heading->elapsed_ns);
    json_open(event, "attachments", '[');
    json_string(event, NULL, ATTACHMENT);
    json_close(event, ']');
    json_string(event, "tags_profiler", buffer_text(&list));
    put_custom_attributes(event, profile);
    json_close(event, '}');
    event->failed |= list.failed;
    buffer_free(&list);
}

static prof_status encode_datadog(const struct upload_target *target, const prof_profile *profile,
                                  struct upload *upload)
{
    struct buffer event = {0}, pprof = {0};
    const struct form_part parts[] = {
        {"event", "event.json", "application/json", &event},
        {ATTACHMENT, ATTACHMENT, BYTES_TYPE, &pprof},
    };
    put_event(&event, &target->tags, profile);
    upload->lifetime_s = MAX_AGE_S;
    prof_status status = pprof_encode(profile, (struct pprof_options){.dialect = PPROF_DATADOG}, &pprof, NULL);
    if (status == PROF_OK) {
        struct http_request *request = upload_add_request(upload);
        status = request ? upload_put_form(request, parts, ARRAY_LENGTH(parts)) : PROF_ERR_NOMEM;
    }
    buffer_free(&event);
    buffer_free(&pprof);
    return status;
}

const struct upload_server datadog_server = {open_datadog, encode_datadog};
