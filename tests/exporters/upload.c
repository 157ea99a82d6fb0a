/* Addresses, tags and requests, as values. Nothing here connects to anything, or loads libcurl. */
#include "exporters/upload/upload.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/array.h"
#include "exporters/file_store.h"
#include "exporters/upload/container.h"
#include "formats/pprof/pprof.h"
#include "model/metric.h"
#include "runtime/clock.h"
#include "tests/model/sample.h"
#include "tests/support/support.h"

#define HEX_32 "0123456789abcdef0123456789abcdef"

static struct upload_target target;
static const char *const *assignments;
static char root[256];

static const char *variable(const char *name)
{
    for (const char *const *each = assignments; each && *each; each++)
        if (strncmp(*each, name, strlen(name)) == 0 && (*each)[strlen(name)] == '=')
            return *each + strlen(name) + 1;
    return NULL;
}

static prof_status open_target(struct upload_settings settings, const char *const *variables)
{
    assignments = variables;
    settings.program = "program";
    settings.variable = variable;
    settings.root = root;
    upload_target_close(&target);
    return upload_target_open(&settings, &target);
}

static void set_up(void)
{
    ck_assert_ptr_nonnull(getcwd(root, sizeof root));
}

static void tear_down(void)
{
    upload_target_close(&target);
}

static const struct address {
    const struct upload_server *server;
    const char *url, *variables[4], *expected;
} addresses[] = {
    {&pyroscope_server, NULL, {NULL}, "http://localhost:4040/ingest"},
    {&pyroscope_server, "HTTPS://me:pw@host/base/", {NULL}, "https://host/base/ingest"},
    {&pyroscope_server, "http://[::1]:80/ingest", {NULL}, "http://[::1]:80/ingest"},
    {&pyroscope_server, "http://ingest/", {NULL}, "http://ingest/ingest"},
    {&datadog_server, NULL, {"DD_API_KEY=k", "DD_SITE=x"}, "http://localhost:8126/profiling/v1/input"},
    {&datadog_server, NULL, {"DD_TRACE_AGENT_PORT=9"}, "http://localhost:9/profiling/v1/input"},
    {&datadog_server, NULL, {"DD_AGENT_HOST=fd00::1"}, "http://[fd00::1]:8126/profiling/v1/input"},
    {&datadog_server, NULL, {"DD_AGENT_HOST=no", "DD_TRACE_AGENT_URL=http://a:1"}, "http://a:1/profiling/v1/input"},
    {&datadog_server, NULL, {"DD_TRACE_AGENT_URL=unix:///run/a"}, "/run/a"},
    {&datadog_server, "http://b", {"DD_TRACE_AGENT_URL=http://no"}, "http://b/profiling/v1/input"},
    {&datadog_server, "https://intake.profile.x", {"DD_API_KEY=k"}, "https://intake.profile.x/api/v2/profile"},
    {&datadog_server, "https://b/api/v2/profile", {NULL}, "https://b/api/v2/profile"},
    {&datadog_server,
     NULL,
     {"DD_PROFILING_AGENTLESS=1", "DD_API_KEY=k"},
     "https://intake.profile.datadoghq.com/api/v2/profile"},
    {&datadog_server,
     NULL,
     {"DD_PROFILING_AGENTLESS=True", "DD_API_KEY=k", "DD_SITE=datadoghq.eu"},
     "https://intake.profile.datadoghq.eu/api/v2/profile"},
};

START_TEST(the_address_is_chosen)
{
    const struct address *address = &addresses[_i];
    prof_status status =
        open_target((struct upload_settings){.server = address->server, .url = address->url}, address->variables);
    ck_assert_msg(status == PROF_OK, "%s", prof_last_error());
    ck_assert_str_eq(endpoint_name(&target.endpoint), address->expected);
}
END_TEST

START_TEST(the_agents_socket_comes_before_its_default_port)
{
    ck_assert_int_eq(file_store_make_folder("var/run/datadog"), PROF_OK);
    write_file("var/run/datadog/apm.socket", "");
    ck_assert_int_eq(open_target((struct upload_settings){.server = &datadog_server}, NULL), PROF_OK);
    ck_assert_str_eq(target.endpoint.socket + strlen(root), "/var/run/datadog/apm.socket");
    open_target((struct upload_settings){.server = &datadog_server}, (const char *[]){"DD_AGENT_HOST=a", NULL});
    ck_assert_ptr_null(target.endpoint.socket);
}
END_TEST

static const struct address mistakes[] = {
    {&pyroscope_server, "me:secret@host:4040", {NULL}, "must start with"},
    {&pyroscope_server, "file:///secret", {NULL}, "must start with"},
    {&pyroscope_server, "http://me:secret@", {NULL}, "no host"},
    {&pyroscope_server, "http://me:secret", {NULL}, "port"},
    {&pyroscope_server, "http://host:65536", {NULL}, "port"},
    {&pyroscope_server, "http://host/?token=secret", {NULL}, "query"},
    {&pyroscope_server, "http://host/a\r\nsecret", {NULL}, "percent-encoded"},
    {&pyroscope_server, "unix://secret", {NULL}, "absolute"},
    {&pyroscope_server, "http://host", {"PYROSCOPE_TENANT_ID=a\nb"}, "PYROSCOPE_TENANT_ID"},
    {&datadog_server, NULL, {"DD_TRACE_AGENT_PORT=x"}, "DD_TRACE_AGENT_PORT"},
    {&datadog_server, NULL, {"DD_PROFILING_AGENTLESS=true"}, "DD_API_KEY"},
};

START_TEST(a_mistake_is_named_but_not_quoted)
{
    const struct address *mistake = &mistakes[_i];
    ck_assert_int_eq(
        open_target((struct upload_settings){.server = mistake->server, .url = mistake->url}, mistake->variables),
        PROF_ERR_INVALID);
    ck_assert_contains(prof_last_error(), mistake->expected);
    ck_assert_ptr_null(strstr(prof_last_error(), "secret"));
}
END_TEST

START_TEST(credentials_and_tenant_become_headers)
{
    static const char *const cases[][2] = {{"a:b", "YTpi"}, {"a:bc", "YTpiYw=="}, {"a:b \xff", "YTpiIP8="}};
    open_target((struct upload_settings){.server = &pyroscope_server, .credentials = cases[_i][0]},
                (const char *[]){"PYROSCOPE_TENANT_ID=team-1", NULL});
    ck_assert_str_eq(target.endpoint.headers[0] + strlen("Authorization: Basic "), cases[_i][1]);
    ck_assert_str_eq(target.endpoint.headers[1], "X-Scope-OrgID: team-1");
}
END_TEST

START_TEST(settings_win_over_datadogs_variables)
{
    open_target((struct upload_settings){.server = &datadog_server, .env = "ours", .tags = "team:a,team:b"},
                (const char *[]){"DD_ENV=no", "DD_VERSION=2", "DD_HOSTNAME=h",
                                 "DD_TAGS=team:no, version:no,service:a b,word", NULL});
    struct buffer all = {0};
    for (size_t index = 0; index < target.tags.count; index++)
        buffer_printf(&all, "%s=%s|", target.tags.items[index].key, target.tags.items[index].value);
    ck_assert_str_eq(all.data, "env=ours|language=native|profiler_version=" PROF_VERSION
                               "|team=a|team=b|version=2|host=h|service=a b|word=|");
    buffer_free(&all);
}
END_TEST

START_TEST(the_container_is_found)
{
    static const char *const cases[][2] = {
        {"1:cpu:/\n0::/system.slice/docker-" HEX_32 HEX_32 ".scope\n", HEX_32 HEX_32},
        {"0::/ecs/" HEX_32 "/" HEX_32 "-123\n", HEX_32 "-123"},
        {"0::/user.slice/" HEX_32 HEX_32 "0\n", ""},
        {"0::/machine.slice/libpod-" HEX_32 HEX_32 ".scope/container\n", HEX_32 HEX_32},
        {"2:cpu:/\n1:pids:/a/01234567-89ab-cdef-0123-456789abcdef\n", "01234567-89ab-cdef-0123-456789abcdef"},
        {"3:freezer:/garden/01234567-89ab-cdef-0123-4567\n0::/\n", "01234567-89ab-cdef-0123-4567"},
        {"0::/pod01234567_89ab_cdef_0123_456789abcdef.slice/" HEX_32 HEX_32 "\n", HEX_32 HEX_32},
    };
    ck_assert_int_eq(file_store_make_folder("proc/self"), PROF_OK);
    write_file("proc/self/cgroup", cases[_i][0]);
    struct container container = container_find(root);
    ck_assert_str_eq(container.id, cases[_i][1]);
    ck_assert_str_eq(container.entity + (container.id[0] ? strlen("ci-") : 0), cases[_i][1]);
}
END_TEST

START_TEST(a_hidden_container_is_known_by_its_cgroups_inode)
{
    static const char *const cases[][2] = {
        {"0::/\n", "sys/fs/cgroup"},
        {"0::/app\n", "sys/fs/cgroup/app"},
        {"0::/\n4:cpu:/\n3:blkio,memory:/app\n", "sys/fs/cgroup/memory/app"},
    };
    ck_assert_int_eq(file_store_make_folder("proc/self/ns/cgroup"), PROF_OK);
    ck_assert_int_eq(file_store_make_folder(cases[_i][1]), PROF_OK);
    write_file("proc/self/cgroup", cases[_i][0]);
    struct stat folder;
    ck_assert_int_eq(stat(cases[_i][1], &folder), 0);
    struct container container = container_find(root);
    ck_assert_mem_eq(container.entity, "in-", 3);
    ck_assert_uint_eq(strtoull(container.entity + 3, NULL, 10), folder.st_ino);
}
END_TEST

START_TEST(a_long_run_is_not_too_old_for_pyroscope)
{
    prof_profile *profile = profile_create(), *sent;
    profile->heading.elapsed_ns = 7200 * NS_PER_S;
    profile->heading.start_unix_ns = clock_ns(CLOCK_REALTIME) - profile->heading.elapsed_ns;
    sample_add(profile, "main", PROF_METRIC_TIME, 1000);
    struct upload upload = {0};
    ck_assert_int_eq(open_target((struct upload_settings){.server = &pyroscope_server}, NULL), PROF_OK);
    ck_assert_int_eq(upload_encode(&target, profile, &upload), PROF_OK);
    ck_assert_int_eq(pprof_read(upload.requests[0].body.data, upload.requests[0].body.size, "sent", &sent), PROF_OK);
    ck_assert_uint_le(clock_ns(CLOCK_REALTIME) - sent->heading.start_unix_ns, 60 * NS_PER_S);
    upload_free(&upload);
    prof_profile_free(sent);
    prof_profile_free(profile);
}
END_TEST

/* Too many samples, and too many bytes. */
START_TEST(a_large_profile_goes_to_pyroscope_in_pieces)
{
    const int count = _i ? 6000 : 20000;
    prof_profile *profile = profile_create();
    profile->heading.clock = PROF_CLOCK_CPU;
    for (int index = 0; index < count; index++) {
        char stack[600];
        snprintf(stack, sizeof stack, "main;f%0*d", _i ? 500 : 1, index);
        sample_add(profile, stack, PROF_METRIC_TIME, 1000);
    }
    struct upload upload = {0};
    ck_assert_int_eq(open_target((struct upload_settings){.server = &pyroscope_server}, NULL), PROF_OK);
    ck_assert_int_eq(upload_encode(&target, profile, &upload), PROF_OK);
    ck_assert_uint_eq(upload.count, 2);
    uint64_t total = 0, last_ms = 0;
    for (size_t index = 0; index < upload.count; index++) {
        const struct buffer *body = &upload.requests[index].body;
        prof_profile *piece;
        uint32_t unpacked_size; /* gzip ends with it */
        memcpy(&unpacked_size, body->data + body->size - sizeof unpacked_size, sizeof unpacked_size);
        ck_assert_int_eq(pprof_read(body->data, body->size, "piece", &piece), PROF_OK);
        ck_assert(unpacked_size < 2000000 && piece->sample_count - 1 <= 16000);
        ck_assert_uint_gt(piece->heading.start_unix_ns / NS_PER_MS, last_ms);
        last_ms = piece->heading.start_unix_ns / NS_PER_MS;
        total += profile_sum_by_id(piece, PROF_METRIC_TIME);
        prof_profile_free(piece);
    }
    ck_assert_uint_eq(total, (uint64_t)count * 1000);
    upload_free(&upload);
    prof_profile_free(profile);
}
END_TEST

static prof_profile *read_request(const struct http_request *request)
{
    static const char gzip[] = "\x1f\x8b\x08", form_end[] = "\r\n--";
    const char *start = memmem(request->body.data, request->body.size, gzip, strlen(gzip));
    const char *end = request->body.data + request->body.size;
    ck_assert_ptr_nonnull(start);
    const char *boundary = strstr(request->type, "boundary=");
    if (boundary) {
        boundary += strlen("boundary=");
        end = (const char *)memmem(start, (size_t)(end - start), boundary, strlen(boundary)) - strlen(form_end);
    }
    prof_profile *sent;
    ck_assert_msg(pprof_read(start, (size_t)(end - start), "sent", &sent) == PROF_OK, "%s", prof_last_error());
    return sent;
}

START_TEST(metrics_that_a_server_has_no_place_for_are_left_out)
{
    static const prof_metric left_out[] = {PROF_METRIC_PEAK_BYTES, PROF_METRIC_TEMPORARY_COUNT, PROF_METRIC_LOCK_BLAME};
    prof_profile *profile = profile_create();
    for (size_t index = 0; index < ARRAY_LENGTH(left_out); index++)
        sample_add(profile, index ? "main;elsewhere" : "main", left_out[index], 5);
    sample_add(profile, "main", PROF_METRIC_ALLOC_BYTES, 100);
    sample_add(profile, "main", PROF_METRIC_LOCK_WAIT, 2000);
    struct upload upload = {0};
    struct upload_settings settings = {.server = _i ? &datadog_server : &pyroscope_server};
    ck_assert_int_eq(open_target(settings, NULL), PROF_OK);
    ck_assert_int_eq(upload_encode(&target, profile, &upload), PROF_OK);
    uint64_t total = 0, metric_count = 0;
    for (size_t index = 0; index < upload.count; index++) {
        prof_profile *sent = read_request(&upload.requests[index]);
        ck_assert_uint_eq(sent->sample_count - 1, 1);
        metric_count += sent->metric_count;
        total += profile_sum_by_id(sent, PROF_METRIC_ALLOC_BYTES) + profile_sum_by_id(sent, PROF_METRIC_LOCK_WAIT);
        prof_profile_free(sent);
    }
    ck_assert_uint_eq(metric_count, 2);
    ck_assert_uint_eq(total, 2100);
    upload_free(&upload);
    prof_profile_free(profile);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("upload");
    TCase *cases = add_case(suite, "upload");
    tcase_add_checked_fixture(cases, set_up, tear_down);
    tcase_add_loop_test(cases, the_address_is_chosen, 0, ARRAY_LENGTH(addresses));
    tcase_add_test(cases, the_agents_socket_comes_before_its_default_port);
    tcase_add_loop_test(cases, a_mistake_is_named_but_not_quoted, 0, ARRAY_LENGTH(mistakes));
    tcase_add_loop_test(cases, credentials_and_tenant_become_headers, 0, 3);
    tcase_add_test(cases, settings_win_over_datadogs_variables);
    tcase_add_loop_test(cases, the_container_is_found, 0, 7);
    tcase_add_loop_test(cases, a_hidden_container_is_known_by_its_cgroups_inode, 0, 3);
    tcase_add_test(cases, a_long_run_is_not_too_old_for_pyroscope);
    tcase_add_loop_test(cases, a_large_profile_goes_to_pyroscope_in_pieces, 0, 2);
    tcase_add_loop_test(cases, metrics_that_a_server_has_no_place_for_are_left_out, 0, 2);
    return suite;
}
