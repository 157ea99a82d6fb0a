/* Pyroscope's /ingest. It names a whole request after one sample type, so each kind of metric is sent alone. */
#include <inttypes.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "base/array.h"
#include "exporters/upload/server.h"
#include "formats/pprof/pprof.h"
#include "model/copy.h"
#include "model/metric.h"
#include "runtime/clock.h"

#define DEFAULT_URL "http://localhost:4040"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define DIGITS "0123456789"

/* The server's default limits. The size is that of its rate limit's burst, which counts unpacked bytes. */
#define MAX_UNPACKED_BYTES 1900000
#define MAX_SAMPLES 16000
#define MAX_VALUE_BYTES 2048
#define MAX_AGE_S 3600
#define MAX_TENANT_BYTES 150
#define MAX_TAGS 20 /* of a series' 30 labels; the rest are for the server's own and the samples' */

/* ---- Timestamps ---- */

#define MOST_LAG_MS 1000
#define CLOCK_STEP_MS 60000

/*
 * The server takes profiles of one series and one millisecond for copies of each other, and drops all but one. Forked
 * workers end their periods together, so they take their milliseconds from one counter, in memory that they share.
 * Processes that are not related are kept apart by a lag that each family draws once.
 */
static struct timestamps {
    _Atomic uint64_t last_ms;
    uint64_t lag_ms;
} unshared, *timestamps = &unshared;

static void share_timestamps(void)
{
    if (timestamps != &unshared)
        return;
    void *shared = mmap(NULL, sizeof *timestamps, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    timestamps = shared == MAP_FAILED ? &unshared : shared;
    timestamps->lag_ms = clock_ns(CLOCK_REALTIME) / 1000 % MOST_LAG_MS; /* the microseconds are as good as random */
}

/* Near the profile's end, which is now: the server refuses a start that is over an hour ago. */
static uint64_t take_timestamp_ns(uint64_t elapsed_ns)
{
    uint64_t wanted_ms = clock_ns(CLOCK_REALTIME) / NS_PER_MS - timestamps->lag_ms % (elapsed_ns / NS_PER_MS + 1);
    uint64_t last_ms = timestamps->last_ms, taken_ms;
    do
        taken_ms = last_ms >= wanted_ms && last_ms - wanted_ms < CLOCK_STEP_MS ? last_ms + 1 : wanted_ms;
    while (!atomic_compare_exchange_weak(&timestamps->last_ms, &last_ms, taken_ms));
    return taken_ms * NS_PER_MS;
}

/* ---- Settings ---- */

static prof_status check_tags(const struct tags *tags)
{
    if (tags->count > MAX_TAGS)
        return fail(PROF_ERR_INVALID, "There are %zu tags with service, env and version, and Pyroscope has room for %d",
                    tags->count, MAX_TAGS);
    for (const struct label *tag = tags->items; tag < tags->items + tags->count; tag++) {
        if (!*tag->value)
            return fail(PROF_ERR_INVALID, "The tag \"%s\" has no value, which Pyroscope needs: write key:value",
                        tag->key);
        if (strlen(tag->value) > MAX_VALUE_BYTES)
            return fail(PROF_ERR_INVALID, "The value of \"%s\" is longer than the %d bytes that Pyroscope takes",
                        tag->key, MAX_VALUE_BYTES);
    }
    return PROF_OK;
}

static prof_status add_tenant(struct endpoint *endpoint, const char *tenant)
{
    if (strlen(tenant) > MAX_TENANT_BYTES || tenant[strspn(tenant, LETTERS DIGITS "!-_.*'()")] != '\0')
        return fail(PROF_ERR_INVALID, "PYROSCOPE_TENANT_ID is not valid: it has up to %d letters, digits and !-_.*'()",
                    MAX_TENANT_BYTES);
    endpoint_add_header(endpoint, "X-Scope-OrgID", tenant);
    return PROF_OK;
}

static prof_status open_pyroscope(const struct upload_settings *settings, const char *credentials,
                                  struct upload_target *target)
{
    tags_add(&target->tags, "service", settings->service);
    tags_add(&target->tags, "env", settings->env);
    tags_add(&target->tags, "version", settings->version);
    tags_add_list(&target->tags, settings->tags, false);
    tags_add(&target->tags, "service", settings->program);

    share_timestamps();

    struct endpoint *endpoint = &target->endpoint;
    endpoint->answers_422_when_down = true;
    const char *tenant = settings->variable("PYROSCOPE_TENANT_ID");
    prof_status status =
        endpoint_set_url(endpoint, settings->url ? settings->url : DEFAULT_URL, "The url", "/ingest", NULL);
    if (status == PROF_OK && (credentials || endpoint->login))
        status = endpoint_authorize(endpoint, credentials ? credentials : endpoint->login);
    if (status == PROF_OK && tenant)
        status = add_tenant(endpoint, tenant);
    return status == PROF_OK ? check_tags(&target->tags) : status;
}

/* ---- The query ---- */

/* The syntax of a name has no quotes and no escapes. */
static void append_replacing(struct buffer *out, const char *text, const char *set, bool set_is_allowed)
{
    for (; *text; text++)
        buffer_append(out, (strchr(set, *text) != NULL) == set_is_allowed ? text : "_", 1);
}

/* service{key=value,key=value} */
static void append_name(struct buffer *out, const struct tags *tags)
{
    append_replacing(out, tags_find(tags, "service"), LETTERS DIGITS "_./-", true);
    buffer_append_char(out, '{');
    for (size_t index = 0, written = 0; index < tags->count; index++) {
        if (strcmp(tags->items[index].key, "service") == 0)
            continue;
        buffer_append_text(out, written++ ? "," : "");
        pprof_append_pyroscope_key(out, tags->items[index].key);
        buffer_append_char(out, '=');
        append_replacing(out, tags->items[index].value, ",{}", false);
    }
    buffer_append_char(out, '}');
}

static prof_status put_query(struct buffer *query, const struct tags *tags, uint64_t from_ns, uint64_t until_ns,
                             bool is_form)
{
    struct buffer name = {0};
    append_name(&name, tags);
    buffer_append_text(query, "?name=");
    for (const char *at = buffer_text(&name); *at; at++)
        buffer_printf(query, strchr(LETTERS DIGITS "_.-", *at) ? "%c" : "%%%02X", (unsigned char)*at);
    /* With format=pprof, the server would read the whole of a form as one profile. */
    buffer_printf(query, "&from=%" PRIu64 "&until=%" PRIu64 "%s&spyName=libprof", from_ns, until_ns,
                  is_form ? "" : "&format=pprof");
    query->failed |= name.failed;
    buffer_free(&name);
    return buffer_status(query);
}

/* ---- Requests ---- */

/* One kind of one profile, on its way into requests. */
struct series {
    const struct upload_target *target;
    const prof_profile *profile;
    uint32_t metrics;     /* a bit for each index into the profile's */
    struct buffer config; /* a sample_type_config, if they need one */
    size_t *samples;      /* those with a value of this kind */
    uint64_t pieces;
    struct upload *upload;
};

static prof_status add_request(struct series *series, const struct heading *heading, const struct buffer *pprof)
{
    struct http_request *request = upload_add_request(series->upload);
    if (!request)
        return PROF_ERR_NOMEM;
    series->pieces++;
    if (series->config.size) {
        const struct form_part parts[] = {
            {"profile", "profile.pprof", BYTES_TYPE, pprof},
            {"sample_type_config", "sample_type_config.json", "application/json", &series->config},
        };
        upload_put_form(request, parts, ARRAY_LENGTH(parts));
    } else {
        memcpy(request->type, BYTES_TYPE, sizeof BYTES_TYPE);
        buffer_append(&request->body, pprof->data, pprof->size);
    }
    uint64_t start_ns = series->profile->heading.start_unix_ns, stamp_ns = heading->start_unix_ns;
    prof_status status = put_query(&request->query, &series->target->tags, start_ns < stamp_ns ? start_ns : stamp_ns,
                                   stamp_ns, series->config.size > 0);
    return status == PROF_OK ? buffer_status(&request->body) : status;
}

static prof_status cut_piece(const struct series *series, size_t first, size_t count, prof_profile *piece)
{
    struct copy copy;
    bool *kept = calloc(series->profile->sample_count, sizeof *kept);
    prof_status status = copy_open(&copy, piece, series->profile);
    if (status == PROF_OK && !kept)
        status = fail_no_memory();
    if (status == PROF_OK) {
        for (size_t index = first; index < first + count; index++)
            kept[series->samples[index]] = true;
        copy_heading(&copy);
        copy_notes(&copy);
        piece->heading.start_unix_ns = take_timestamp_ns(piece->heading.elapsed_ns);
        status = copy_samples(&copy, kept);
    }
    copy_close(&copy);
    free(kept);
    return status == PROF_OK ? profile_status(piece) : status;
}

static prof_status add_if_it_fits(struct series *series, size_t first, size_t count, bool *fits)
{
    prof_profile *piece = profile_create();
    struct buffer pprof = {0};
    size_t unpacked_size = 0;
    prof_status status = cut_piece(series, first, count, piece);
    if (status == PROF_OK)
        status = pprof_encode(piece, (struct pprof_options){PPROF_PYROSCOPE, .metrics = series->metrics}, &pprof,
                              &unpacked_size);
    *fits = unpacked_size <= MAX_UNPACKED_BYTES || count <= 1;
    if (status == PROF_OK && *fits)
        status = add_request(series, &piece->heading, &pprof);
    buffer_free(&pprof);
    prof_profile_free(piece);
    return status;
}

/* A profile past the limits would be refused at every try, so it goes in pieces that add up to it. */
static prof_status add_pieces(struct series *series, size_t sample_count)
{
    prof_status status = PROF_OK;
    size_t sent = 0, size = MAX_SAMPLES;
    while (status == PROF_OK && (sent < sample_count || series->pieces == 0)) {
        bool fits;
        size = size < sample_count - sent ? size : sample_count - sent;
        status = add_if_it_fits(series, sent, size, &fits);
        if (fits)
            sent += size;
        else
            size = (size + 1) / 2;
    }
    return status;
}

static bool has_value(const struct series *series, size_t sample)
{
    for (size_t metric = 0; metric < series->profile->metric_count; metric++)
        if (series->metrics >> metric & 1 && series->profile->metrics[metric].values[sample])
            return true;
    return false;
}

static const char *kind_of(const prof_profile *profile, size_t metric)
{
    return metric_describe(profile->metrics[metric].id)->pyroscope.profile;
}

static void choose_metrics(struct series *series, const char *kind)
{
    const prof_profile *profile = series->profile;
    for (size_t metric = 0; metric < profile->metric_count; metric++) {
        if (!kind_of(profile, metric) || strcmp(kind_of(profile, metric), kind) != 0)
            continue;
        series->metrics |= 1u << metric;
        const struct metric_descriptor *descriptor = metric_describe(profile->metrics[metric].id);
        if (descriptor->pyroscope.display_name)
            buffer_printf(&series->config, "%c\"%s\":{\"display-name\":\"%s\",\"units\":\"%s\"}",
                          series->config.size ? ',' : '{', descriptor->types[0].pprof,
                          descriptor->pyroscope.display_name, descriptor->pyroscope.units);
    }
    buffer_append_text(&series->config, series->config.size ? "}" : "");
}

static prof_status add_kind(struct series *series, const char *kind)
{
    choose_metrics(series, kind);
    size_t count = 0;
    for (size_t sample = 1; sample < series->profile->sample_count; sample++)
        if (has_value(series, sample))
            series->samples[count++] = sample;
    prof_status status = buffer_status(&series->config);
    if (status == PROF_OK)
        status = add_pieces(series, count);
    buffer_free(&series->config);
    return status;
}

static prof_status encode_pyroscope(const struct upload_target *target, const prof_profile *profile,
                                    struct upload *upload)
{
    size_t *samples = calloc(profile->sample_count, sizeof *samples);
    prof_status status = samples ? PROF_OK : fail_no_memory();
    upload->lifetime_s = MAX_AGE_S;
    uint32_t done = 0;
    FOR_EACH_METRIC(id) {
        size_t metric = profile_metric_index(profile, id);
        if (status != PROF_OK || metric == NO_METRIC || (done >> metric & 1) || !kind_of(profile, metric))
            continue;
        struct series series = {.target = target, .profile = profile, .samples = samples, .upload = upload};
        status = add_kind(&series, kind_of(profile, metric));
        done |= series.metrics;
    }
    free(samples);
    return status;
}

const struct upload_server pyroscope_server = {open_pyroscope, encode_pyroscope};
