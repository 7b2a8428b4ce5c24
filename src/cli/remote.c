/* remote.c: the client side of the server's routes. */
#include "cli/remote.h"
#include "base/clock.h"
#include "base/text.h"

#define SERVER_DEFAULT "http://127.0.0.1:9644"
#define ANSWER_MS 180000
#define START_MS 1000

const struct flag remote_flags[] = {
    {.name = "server",
     .value = "URL",
     .help = "The server. Default: $WEIR_SERVER, or " SERVER_DEFAULT "."},
    {.name = "token", .value = "TOKEN", .help = "The server's token. Default: $WEIR_TOKEN."},
    {.name = "ca-file",
     .value = "FILE",
     .help = "Trust this authority for the server's certificate."},
    {0},
};

static bool refused(struct arena *arena, const struct http_response *response, struct error *err) {
    const struct doc *body = doc_parse(arena, buffer_str(&response->body), err);
    const char *message =
        doc_text(doc_get(body, "message"), doc_text(doc_path(body, "error.reason"), NULL));
    bool usage = response->status == 400 || response->status == 404;
    error_set(err, usage ? ERROR_DEFINITION : ERROR_IRRECOVERABLE, "%s",
              message
                  ? message
                  : arena_printf(arena, "the server answered with status %d", response->status));
    err->status = response->status;
    err->line = (uint32_t)doc_int(doc_get(body, "line"), 0);
    err->column = (uint32_t)doc_int(doc_get(body, "column"), 0);
    return error_hint(err, "%s", doc_text(doc_get(body, "hint"), ""));
}

/* The line before, in a script, may be `weir serve &`. */
static bool send_when_up(struct http_client *client, const struct http_request *request,
                         struct http_response *response, struct error *err) {
    for (int64_t end_ms = clock_steady_ms() + START_MS;; clock_sleep_ms(50)) {
        struct error failure;
        if (http_send(client, request, response, &failure)) return true;
        if (response->unconnected && clock_steady_ms() < end_ms) continue;
        *err = failure;
        return error_hint(err,
                          "Is `weir serve` running there? --server or WEIR_SERVER names another.");
    }
}

bool remote_send(struct invocation *invocation, const struct http_request *request,
                 struct str *body, struct error *err) {
    const char *url = flag_or_variable(invocation, "server", "WEIR_SERVER", SERVER_DEFAULT);
    if (!strstr(url, "://")) url = arena_printf(&invocation->arena, "http://%s", url);
    struct http_client *client =
        http_client_open(&(struct http_options){.url = url,
                                                .token = flag_token(invocation),
                                                .ca_file = flag_text(invocation, "ca-file", NULL),
                                                .timeout_ms = ANSWER_MS},
                         err);
    if (!client) return false;
    struct http_response response = {0};
    bool ok = send_when_up(client, request, &response, err) &&
              (response.status / 100 == 2 || refused(&invocation->arena, &response, err));
    if (ok && body) *body = arena_copy(&invocation->arena, buffer_str(&response.body));
    buffer_release(&response.body);
    http_client_close(client);
    return ok;
}

struct doc *remote_call(struct invocation *invocation, const char *method, const char *path,
                        const struct doc *body, struct error *err) {
    struct arena *arena = &invocation->arena;
    struct http_request request = {
        .method = method, .path = path, .body = str_of(body ? doc_json(arena, body) : NULL)};
    struct str answer;
    if (!remote_send(invocation, &request, &answer, err)) return NULL;
    return str_trim(answer).size ? doc_parse(arena, answer, err) : doc_new(arena, DOC_MAP);
}

const char *remote_path(struct invocation *invocation, const char *before, const char *name,
                        const char *after) {
    struct buffer encoded = {0};
    add_percent_encoded(&encoded, str_of(name));
    const char *path =
        arena_printf(&invocation->arena, "%s%s%s", before, buffer_text(&encoded), after);
    buffer_release(&encoded);
    return path;
}

struct doc *remote_pipeline(struct invocation *invocation, const char *method, const char *action,
                            struct error *err) {
    return remote_call(
        invocation, method,
        remote_path(invocation, "/_weir/pipelines/", invocation->operands[0], action), NULL, err);
}
