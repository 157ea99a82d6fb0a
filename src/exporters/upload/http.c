#include "exporters/upload/http.h"

#include <string.h>

#include "exporters/upload/libcurl.h"
#include "runtime/clock.h"

#define POLL_MS 20
#define MAX_ANSWER_BYTES 32768
#define ANSWER_DUE_NS (500 * NS_PER_MS)

/* CURLOPT_QUICK_EXIT, from 7.87: a name server that never answers is not waited for. Older releases refuse it. */
#define OPTION_QUICK_EXIT ((CURLoption)322)

struct transfer {
    const struct endpoint *endpoint;
    CURL *easy;
    CURLM *multi;
    struct curl_slist *headers;
    struct buffer answer;
    char detail[CURL_ERROR_SIZE];
    CURLcode code;
    uint64_t sent_ns; /* when the last of the body left; 0 until then */
    bool is_over;
};

prof_status http_prepare(void)
{
    return libcurl_load();
}

static size_t keep_answer(char *bytes, size_t size, size_t count, void *argument)
{
    struct buffer *answer = argument;
    if (answer->size < MAX_ANSWER_BYTES)
        buffer_append(answer, bytes, size * count);
    return size * count;
}

static void note(struct transfer *transfer, CURLcode code)
{
    transfer->code = transfer->code == CURLE_OK ? code : transfer->code;
}

#define SET(transfer, option, value) note(transfer, libcurl.easy_setopt((transfer)->easy, CURLOPT_##option, value))

static void add_header(struct transfer *transfer, const char *line)
{
    struct curl_slist *longer = line ? libcurl.slist_append(transfer->headers, line) : NULL;
    transfer->headers = longer ? longer : transfer->headers;
    note(transfer, longer ? CURLE_OK : CURLE_OUT_OF_MEMORY);
}

static void set_request(struct transfer *transfer, const struct http_request *request)
{
    const struct endpoint *endpoint = transfer->endpoint;
    struct buffer text = {0};
    buffer_printf(&text, "Content-Type: %s", request->type);
    add_header(transfer, text.failed ? NULL : text.data);
    add_header(transfer, "Expect:"); /* spares a round trip, and a second's wait with servers that ignore it */
    for (size_t index = 0; index < endpoint->header_count; index++)
        add_header(transfer, endpoint->headers[index]);
    buffer_truncate(&text, 0);
    buffer_printf(&text, "%s%s", endpoint->url, buffer_text(&request->query));
    note(transfer, text.failed ? CURLE_OUT_OF_MEMORY : CURLE_OK);
    SET(transfer, URL, buffer_text(&text));
    buffer_free(&text);
    SET(transfer, HTTPHEADER, transfer->headers);
    SET(transfer, USERAGENT, "libprof/" PROF_VERSION);
    SET(transfer, POSTFIELDSIZE_LARGE, (curl_off_t)request->body.size);
    SET(transfer, POSTFIELDS, buffer_text(&request->body));
}

/* libcurl's defaults verify the certificate and the name, and follow no redirect, which could leak the credentials. */
static void set_connection(struct transfer *transfer)
{
    const struct endpoint *endpoint = transfer->endpoint;
    SET(transfer, NOSIGNAL, 1L);
    SET(transfer, TIMEOUT_MS, endpoint->timeout_ms);
    SET(transfer, ERRORBUFFER, transfer->detail);
    SET(transfer, WRITEFUNCTION, keep_answer);
    SET(transfer, WRITEDATA, &transfer->answer);
    libcurl.easy_setopt(transfer->easy, OPTION_QUICK_EXIT, 1L);
    if (endpoint->socket)
        SET(transfer, UNIX_SOCKET_PATH, endpoint->socket);
    if (endpoint_is_local(endpoint))
        SET(transfer, PROXY, "");
    if (endpoint->authorities_file)
        SET(transfer, CAINFO, endpoint->authorities_file);
    if (endpoint->authorities_folder)
        SET(transfer, CAPATH, endpoint->authorities_folder);
}

static void begin(struct transfer *transfer, const struct http_request *request)
{
    transfer->easy = libcurl.easy_init();
    transfer->multi = libcurl.multi_init();
    note(transfer, transfer->easy && transfer->multi ? CURLE_OK : CURLE_OUT_OF_MEMORY);
    if (transfer->code == CURLE_OK) {
        set_request(transfer, request);
        set_connection(transfer);
    }
    if (transfer->code == CURLE_OK && libcurl.multi_add_handle(transfer->multi, transfer->easy) != CURLM_OK)
        transfer->code = CURLE_OUT_OF_MEMORY;
    transfer->is_over = transfer->code != CURLE_OK;
}

static void advance(struct transfer *transfer)
{
    int count;
    if (transfer->is_over)
        return;
    CURLMcode code = libcurl.multi_perform(transfer->multi, &count);
    const CURLMsg *message = libcurl.multi_info_read(transfer->multi, &count);
    transfer->is_over = message || code != CURLM_OK;
    if (transfer->is_over)
        transfer->code = message ? message->data.result : CURLE_FAILED_INIT;
}

static bool is_answer_due(struct transfer *transfer, const struct http_request *request)
{
    curl_off_t sent = 0;
    libcurl.easy_getinfo(transfer->easy, CURLINFO_SIZE_UPLOAD_T, &sent);
    uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
    if (!transfer->sent_ns && (size_t)sent >= request->body.size)
        transfer->sent_ns = now_ns;
    return transfer->sent_ns && now_ns - transfer->sent_ns < ANSWER_DUE_NS;
}

static struct http_result judge_error(const struct transfer *transfer)
{
    long errnum = 0;
    if (transfer->code == CURLE_COULDNT_CONNECT)
        libcurl.easy_getinfo(transfer->easy, CURLINFO_OS_ERRNO, &errnum);
    const char *summary = libcurl.easy_strerror(transfer->code);
    bool is_untrusted = transfer->code == CURLE_PEER_FAILED_VERIFICATION || transfer->code == CURLE_SSL_CACERT_BADFILE;
    if (errnum)
        set_error_errno((int)errnum, "%s", summary);
    else
        set_error("%s%s", transfer->detail[0] ? transfer->detail : summary,
                  is_untrusted ? " (CURL_CA_BUNDLE, or else SSL_CERT_FILE, can name the authority to trust)" : "");
    return (struct http_result){is_untrusted ? HTTP_REFUSED : HTTP_FAILED, -(long)transfer->code};
}

static const char *advice_for(long status)
{
    if (status == 401 || status == 403)
        return " (check the credentials)";
    return status == 404 || status / 100 == 3 ? " (check the url)" : "";
}

/* Pyroscope's 422 holds the code of the error behind it, which is "invalid_argument" where the profile is at fault. */
static bool may_pass(const struct transfer *transfer, long status)
{
    if (status == 422 && transfer->endpoint->answers_422_when_down)
        return !strstr(buffer_text(&transfer->answer), "invalid_argument");
    return status == 408 || status == 429 || status >= 500;
}

/* A server may answer before it has read the body, and then reset. Its answer counts. */
static struct http_result judge(const struct transfer *transfer)
{
    long status = 0;
    if (transfer->easy)
        libcurl.easy_getinfo(transfer->easy, CURLINFO_RESPONSE_CODE, &status);
    if (status / 100 == 2)
        return (struct http_result){HTTP_ACCEPTED, 0};
    if (!transfer->is_over)
        return (struct http_result){HTTP_INTERRUPTED, 0};
    if (status < 200)
        return judge_error(transfer);
    struct buffer quoted = {0};
    endpoint_quote(transfer->endpoint, &transfer->answer, &quoted);
    set_error("The server answered %ld%s%s%s", status, advice_for(status), quoted.size ? ": " : "",
              buffer_text(&quoted));
    buffer_free(&quoted);
    return (struct http_result){may_pass(transfer, status) ? HTTP_FAILED : HTTP_REFUSED, status};
}

static void end(struct transfer *transfer)
{
    if (transfer->multi && transfer->easy)
        libcurl.multi_remove_handle(transfer->multi, transfer->easy);
    libcurl.easy_cleanup(transfer->easy);
    libcurl.multi_cleanup(transfer->multi);
    libcurl.slist_free_all(transfer->headers);
    buffer_free(&transfer->answer);
}

struct http_result http_post(const struct endpoint *endpoint, const struct http_request *request,
                             http_stop_test should_stop)
{
    struct transfer transfer = {.endpoint = endpoint};
    for (bool is_first = true;; is_first = false) {
        libcurl_enter();
        if (is_first)
            begin(&transfer, request);
        advance(&transfer);
        if (transfer.is_over || should_stop(is_answer_due(&transfer, request))) {
            struct http_result result = judge(&transfer);
            end(&transfer);
            libcurl_free_thread_state();
            libcurl_leave();
            return result;
        }
        libcurl_leave();
        libcurl.multi_poll(transfer.multi, NULL, 0, POLL_MS, NULL);
    }
}
