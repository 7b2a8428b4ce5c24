/* http.c: the HTTP client, on libcurl's multi interface so that a wait can be cut short. */
#include "net/http.h"
#include <curl/curl.h>
#include <pthread.h>

#define ABORT_CHECK_MS 100
#define CONNECT_TIMEOUT_MS 10000

struct http_client {
    struct arena arena;
    CURLM *multi;
    CURL *easy;
    const char *url, *authorization;
    int64_t timeout_ms;
    const atomic_bool *aborted;
    char reason[CURL_ERROR_SIZE];
};

struct transfer {
    struct http_client *client;
    const struct http_request *request;
    struct http_response *response;
    bool too_long;
};

static void start_library(void) {
    curl_global_init(CURL_GLOBAL_DEFAULT);
}

static bool has_control(const char *text) {
    for (; text && *text; text++)
        if ((unsigned char)*text < ' ' || *text == 0x7f) return true;
    return false;
}

static const char *take_part(struct arena *arena, CURLU *url, CURLUPart part, unsigned flags) {
    char *text = NULL;
    if (curl_url_get(url, part, &text, flags) != CURLUE_OK) return NULL;
    const char *copy = arena_strdup(arena, text);
    curl_free(text);
    return copy;
}

/* Moves credentials out of the URL, so that no message can show them. */
static bool split_url(struct http_client *client, struct http_options *options, struct error *err) {
    struct arena *arena = &client->arena;
    CURLU *url = curl_url();
    bool ok = options->url && curl_url_set(url, CURLUPART_URL, options->url, 0) == CURLUE_OK;
    const char *scheme = ok ? take_part(arena, url, CURLUPART_SCHEME, 0) : NULL;
    ok = scheme && (!strcmp(scheme, "http") || !strcmp(scheme, "https"));
    if (ok) {
        if (!options->user) options->user = take_part(arena, url, CURLUPART_USER, CURLU_URLDECODE);
        if (!options->password)
            options->password = take_part(arena, url, CURLUPART_PASSWORD, CURLU_URLDECODE);
        static const CURLUPart dropped[] = {CURLUPART_USER, CURLUPART_PASSWORD, CURLUPART_QUERY,
                                            CURLUPART_FRAGMENT};
        for (size_t i = 0; i < COUNT_OF(dropped); i++) curl_url_set(url, dropped[i], NULL, 0);
        struct str bare = str_of(take_part(arena, url, CURLUPART_URL, 0));
        while (str_ends(bare, STR("/"))) bare.size--;
        client->url = arena_copy(arena, bare).data;
    }
    curl_url_cleanup(url);
    if (client->url) return true;
    error_set(err, ERROR_DEFINITION, "the address is not an http:// or https:// URL");
    return error_hint(err, "Write it as http://HOST:PORT.");
}

static void set_connection_options(CURL *easy, const struct http_options *options) {
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(easy, CURLOPT_PATH_AS_IS, 1L);
    curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT_MS, (long)CONNECT_TIMEOUT_MS);
    curl_easy_setopt(easy, CURLOPT_USERAGENT, "weir/" WEIR_VERSION);
    if (options->user) {
        curl_easy_setopt(easy, CURLOPT_USERNAME, options->user);
        curl_easy_setopt(easy, CURLOPT_PASSWORD, options->password ? options->password : "");
    }
    if (options->ca_file) curl_easy_setopt(easy, CURLOPT_CAINFO, options->ca_file);
    if (options->insecure) {
        curl_easy_setopt(easy, CURLOPT_SSL_VERIFYPEER, 0L);
        curl_easy_setopt(easy, CURLOPT_SSL_VERIFYHOST, 0L);
    }
}

struct http_client *http_client_open(const struct http_options *given, struct error *err) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_library);
    if (has_control(given->api_key) || has_control(given->token)) {
        error_set(err, ERROR_DEFINITION, "the API key or token holds a control character");
        return NULL;
    }
    struct http_options options = *given;
    struct http_client *client = NEW(struct http_client);
    if (!split_url(client, &options, err)) {
        http_client_close(client);
        return NULL;
    }
    client->timeout_ms = options.timeout_ms ? options.timeout_ms : HTTP_TIMEOUT_MS;
    client->aborted = options.aborted;
    if (options.api_key || options.token)
        client->authorization = arena_printf(&client->arena, "Authorization: %s %s",
                                             options.api_key ? "ApiKey" : "Bearer",
                                             options.api_key ? options.api_key : options.token);
    client->multi = curl_multi_init();
    client->easy = curl_easy_init();
    if (!client->multi || !client->easy) {
        error_set(err, ERROR_TEMPORARY, "libcurl could not start");
        http_client_close(client);
        return NULL;
    }
    curl_easy_setopt(client->easy, CURLOPT_ERRORBUFFER, client->reason);
    set_connection_options(client->easy, &options);
    return client;
}

void http_client_close(struct http_client *client) {
    if (!client) return;
    if (client->easy) curl_easy_cleanup(client->easy);
    if (client->multi) curl_multi_cleanup(client->multi);
    arena_release(&client->arena);
    free(client);
}

const char *http_client_url(const struct http_client *client) {
    return client->url;
}

static int response_status(CURL *easy) {
    long status = 0;
    curl_easy_getinfo(easy, CURLINFO_RESPONSE_CODE, &status);
    return (int)status;
}

static size_t receive_bytes(char *data, size_t size, size_t count, void *argument) {
    struct transfer *transfer = argument;
    struct str bytes = {data, size * count};
    transfer->too_long = transfer->response->body.size + bytes.size > HTTP_RESPONSE_BYTES_MAX;
    if (transfer->too_long) return 0;
    buffer_add_str(&transfer->response->body, bytes);
    return bytes.size;
}

static struct curl_slist *make_headers(const struct http_client *client,
                                       const struct http_request *request) {
    char *type = xprintf("Content-Type: %s",
                         request->content_type ? request->content_type : "application/json");
    struct curl_slist *list = curl_slist_append(NULL, "Expect:");
    list = curl_slist_append(list, request->body.size ? type : "Content-Type:");
    free(type);
    if (client->authorization) list = curl_slist_append(list, client->authorization);
    return list;
}

static void set_request_options(struct transfer *transfer, const char *method) {
    const struct http_request *request = transfer->request;
    CURL *easy = transfer->client->easy;
    char *url = xprintf("%s%s", transfer->client->url, request->path);
    curl_easy_setopt(easy, CURLOPT_URL, url);
    free(url);
    curl_easy_setopt(easy, CURLOPT_HTTPGET, 1L);
    if (request->body.size || !strcmp(method, "POST") || !strcmp(method, "PUT")) {
        curl_easy_setopt(easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->body.size);
        curl_easy_setopt(easy, CURLOPT_POSTFIELDS, request->body.size ? request->body.data : "");
    }
    if (!strcmp(method, "HEAD")) curl_easy_setopt(easy, CURLOPT_NOBODY, 1L);
    curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, method);
    int64_t timeout_ms = request->timeout_ms ? request->timeout_ms : transfer->client->timeout_ms;
    curl_easy_setopt(easy, CURLOPT_TIMEOUT_MS, (long)timeout_ms);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, receive_bytes);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, transfer);
}

static CURLcode perform(struct http_client *client) {
    CURLcode result = CURLE_ABORTED_BY_CALLBACK;
    curl_multi_add_handle(client->multi, client->easy);
    while (!client->aborted || !atomic_load(client->aborted)) {
        int running = 0, queued = 0;
        if (curl_multi_perform(client->multi, &running) != CURLM_OK) break;
        const CURLMsg *message = curl_multi_info_read(client->multi, &queued);
        if (message && message->msg == CURLMSG_DONE) {
            result = message->data.result;
            break;
        }
        curl_multi_poll(client->multi, NULL, 0, ABORT_CHECK_MS, NULL);
    }
    curl_multi_remove_handle(client->multi, client->easy);
    return result;
}

static bool transfer_error(const struct transfer *transfer, CURLcode result, struct error *err) {
    const struct http_client *client = transfer->client;
    const char *reason = client->reason[0] ? client->reason : curl_easy_strerror(result);
    if (transfer->too_long)
        return error_set(err, ERROR_ADJUST, "%s sent an answer of more than %zu MiB", client->url,
                         HTTP_RESPONSE_BYTES_MAX / MIB);
    switch (result) {
    case CURLE_ABORTED_BY_CALLBACK:
        return error_set(err, ERROR_TEMPORARY, "the request to %s was given up", client->url);
    case CURLE_OPERATION_TIMEDOUT:
        return error_set(err, ERROR_TEMPORARY, "%s timed out: %s", client->url, reason);
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CACERT_BADFILE:
    case CURLE_SSL_CERTPROBLEM:
        error_set(err, ERROR_IRRECOVERABLE, "TLS with %s failed: %s", client->url, reason);
        return error_hint(err, "Name the authority that signed the server's certificate.");
    case CURLE_URL_MALFORMAT:
        return error_set(err, ERROR_IRRECOVERABLE, "bad request for %s: %s", client->url, reason);
    default: return error_set(err, ERROR_TEMPORARY, "cannot reach %s: %s", client->url, reason);
    }
}

bool http_send(struct http_client *client, const struct http_request *request,
               struct http_response *response, struct error *err) {
    struct transfer transfer = {.client = client, .request = request, .response = response};
    response->body.size = 0;
    client->reason[0] = 0;
    struct curl_slist *headers = make_headers(client, request);
    set_request_options(&transfer, request->method ? request->method : "GET");
    curl_easy_setopt(client->easy, CURLOPT_HTTPHEADER, headers);
    CURLcode result = perform(client);
    curl_easy_setopt(client->easy, CURLOPT_HTTPHEADER, NULL);
    curl_slist_free_all(headers);
    response->status = response_status(client->easy);
    response->unconnected = result == CURLE_COULDNT_CONNECT;
    if (result == CURLE_OK) return true;
    return transfer_error(&transfer, result, err);
}
