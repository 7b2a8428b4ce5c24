/* listener.c: libmicrohttpd, with a thread for each connection and bounds on all of them. */
#include "server/listener.h"
#include "base/io.h"
#include "base/text.h"
#include "server/router.h"
#include <ctype.h>
#include <errno.h>
#include <microhttpd.h>
#include <netdb.h>
#include <unistd.h>
#define ZLIB_CONST
#include <zlib.h>

#define CONNECTIONS_MAX 256U
#define SILENCE_SECONDS 30U
#define UPLOAD_MS 300000

struct listener {
    struct listener_settings settings;
    struct catalog *catalog;
    int socket;
    char *url;
    struct buffer certificate, key;
    struct MHD_Daemon *daemon;
};

struct exchange {
    struct arena arena;
    struct request request;
    struct routing routing;
    struct buffer body;
    int64_t started_ms;
    bool redirects; /* To the console. */
    struct error refusal;
};

static enum MHD_Result note_value(void *argument, enum MHD_ValueKind kind, const char *key,
                                  const char *value) {
    struct request *request = argument;
    struct arena *arena = request->arena;
    if (kind != MHD_HEADER_KIND) {
        doc_set(arena, request->query, percent_decode(arena, str_of(key)).data,
                doc_new_str(arena, percent_decode(arena, str_of(value))));
        return MHD_YES;
    }
    char *name = arena_strdup(arena, key);
    for (char *at = name; *at; at++) *at = (char)tolower((unsigned char)*at);
    doc_set_text(arena, request->headers, name, value ? value : "");
    return MHD_YES;
}

/* A path is split before it is decoded, so that a name may hold a slash. */
static size_t leave_escaped(void *argument UNUSED, struct MHD_Connection *connection UNUSED,
                            char *text) {
    return strlen(text);
}

static bool too_large(const struct listener *listener, struct error *err) {
    error_http(err, 413, "content_too_long_exception", "the request's body is over the limit of %s",
               show_size(listener->settings.body_bytes_max).text);
    return error_hint(err, "Send it in parts, or start the server with a larger --max-body.");
}

static struct exchange *begin_exchange(struct listener *listener, struct MHD_Connection *connection,
                                       const char *method, const char *path) {
    struct exchange *exchange = NEW(struct exchange);
    struct arena *arena = &exchange->arena;
    struct request *request = &exchange->request;
    *request = (struct request){.arena = arena,
                                .catalog = listener->catalog,
                                .environment = listener->settings.environment,
                                .method = arena_strdup(arena, method),
                                .path = arena_strdup(arena, path),
                                .parts = doc_new(arena, DOC_MAP),
                                .query = doc_new(arena, DOC_MAP),
                                .headers = doc_new(arena, DOC_MAP)};
    MHD_get_connection_values(connection, MHD_HEADER_KIND, note_value, request);
    MHD_get_connection_values(connection, MHD_GET_ARGUMENT_KIND, note_value, request);
    exchange->started_ms = clock_steady_ms();
    bool for_browser = !strcmp(path, "/") &&
                       strstr(doc_text(doc_get(request->headers, "accept"), ""), "text/html");
    if (!listener->settings.only_page) exchange->redirects = for_browser || !strcmp(path, "/_weir");
    if (!listener->settings.only_page) exchange->routing = route_find(request);
    bool open = exchange->redirects || (exchange->routing.route && exchange->routing.route->open);
    if (guard_admit(&listener->settings.guard, request, open, &exchange->refusal) &&
        doc_int(doc_get(request->headers, "content-length"), 0) >
            (int64_t)listener->settings.body_bytes_max)
        too_large(listener, &exchange->refusal);
    return exchange;
}

static void end_exchange(void *argument UNUSED, struct MHD_Connection *connection UNUSED,
                         void **state, enum MHD_RequestTerminationCode code UNUSED) {
    struct exchange *exchange = *state;
    if (!exchange) return;
    buffer_release(&exchange->body);
    arena_release(&exchange->arena);
    free(exchange);
    *state = NULL;
}

static bool unzip(const struct listener *listener, struct buffer *body, struct error *err) {
    z_stream stream = {.next_in = (const Bytef *)body->data, .avail_in = (uInt)body->size};
    struct buffer plain = {0};
    int code = inflateInit2(&stream, 15 + 32);
    while (code == Z_OK && plain.size <= listener->settings.body_bytes_max) {
        stream.next_out = (Bytef *)buffer_reserve(&plain, 256 * KIB);
        stream.avail_out = 256 * KIB;
        code = inflate(&stream, Z_NO_FLUSH);
        plain.size += 256 * KIB - stream.avail_out;
    }
    inflateEnd(&stream);
    buffer_release(body);
    *body = plain;
    if (plain.size > listener->settings.body_bytes_max) return too_large(listener, err);
    return (code == Z_STREAM_END && !stream.avail_in) ||
           error_http(err, 400, "parse_exception",
                      "the request's body is not one whole gzip stream");
}

static bool serve(struct listener *listener, struct exchange *exchange, struct response *response,
                  struct error *err) {
    struct request *request = &exchange->request;
    const char *encoding = doc_text(doc_get(request->headers, "content-encoding"), "identity");
    if (err->error_class ||
        (strcmp(encoding, "identity") != 0 && !unzip(listener, &exchange->body, err)))
        return false;
    request->body = (struct str){buffer_text(&exchange->body), exchange->body.size};
    if (exchange->redirects) {
        response->status = MHD_HTTP_FOUND;
        return true;
    }
    if (listener->settings.only_page) {
        listener->settings.only_page(listener->settings.argument, response);
        return true;
    }
    if (exchange->routing.route) return exchange->routing.route->handle(request, response, err);
    return error_http(err, exchange->routing.api ? 405 : 404, "illegal_argument_exception",
                      "no route serves %s %s", request->method, request->path);
}

static enum MHD_Result respond(struct listener *listener, struct MHD_Connection *connection,
                               struct exchange *exchange) {
    struct response response = {.status = MHD_HTTP_OK, .content_type = "application/json"};
    if (!serve(listener, exchange, &response, &exchange->refusal))
        route_fail(exchange->routing.api, &exchange->request, &exchange->refusal, &response);
    size_t size = response.body.size;
    struct MHD_Response *reply =
        MHD_create_response_from_buffer(size, buffer_text(&response.body), MHD_RESPMEM_MUST_FREE);
    if (!reply) return MHD_NO;
    MHD_add_response_header(reply, "Content-Type", response.content_type);
    MHD_add_response_header(reply, "X-Elastic-Product", "Elasticsearch");
    MHD_add_response_header(reply, "X-Content-Type-Options", "nosniff");
    MHD_add_response_header(reply, "Cache-Control", "no-store");
    MHD_add_response_header(reply, "Content-Security-Policy",
                            "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'");
    if (response.status == MHD_HTTP_FOUND) MHD_add_response_header(reply, "Location", "/_weir/");
    if (response.status == MHD_HTTP_UNAUTHORIZED)
        MHD_add_response_header(reply, "WWW-Authenticate", "Bearer");
    enum MHD_Result result = MHD_queue_response(connection, (unsigned)response.status, reply);
    MHD_destroy_response(reply);
    return result;
}

/* A refused body is read and dropped, so that the client is sure to get the answer. */
static enum MHD_Result on_request(void *argument, struct MHD_Connection *connection,
                                  const char *path, const char *method, const char *version UNUSED,
                                  const char *data, size_t *size, void **state) {
    struct listener *listener = argument;
    struct exchange *exchange = *state;
    if (!exchange) {
        *state = exchange = begin_exchange(listener, connection, method, path);
        return exchange->refusal.error_class && doc_get(exchange->request.headers, "expect")
                   ? respond(listener, connection, exchange)
                   : MHD_YES;
    }
    if (!*size) return respond(listener, connection, exchange);
    if (!exchange->refusal.error_class &&
        exchange->body.size + *size > listener->settings.body_bytes_max)
        too_large(listener, &exchange->refusal);
    if (!exchange->refusal.error_class) buffer_add(&exchange->body, data, *size);
    *size = 0;
    return clock_steady_ms() - exchange->started_ms < UPLOAD_MS ? MHD_YES : MHD_NO;
}

static bool is_loopback(const struct sockaddr *address) {
    if (address->sa_family == AF_INET)
        return ntohl(((const struct sockaddr_in *)address)->sin_addr.s_addr) >> 24 == 127;
    return IN6_IS_ADDR_LOOPBACK(&((const struct sockaddr_in6 *)address)->sin6_addr);
}

static bool cannot_listen(const char *address, struct error *err) {
    error_system(err, "cannot listen on %s", address);
    if (err->status == EADDRINUSE)
        error_hint(err, "Is a server running already? Or name another port.");
    return false;
}

static bool bind_to(struct listener *listener, const struct addrinfo *found, struct str host,
                    struct error *err) {
    const struct listener_settings *settings = &listener->settings;
    if (!settings->guard.token && !is_loopback(found->ai_addr)) {
        error_set(err, ERROR_DEFINITION,
                  "listening on %s, which other machines can reach, needs a token",
                  settings->address);
        return error_hint(err, "Set WEIR_TOKEN or --token-file.");
    }
    int on = 1;
    struct sockaddr_storage bound;
    socklen_t size = sizeof bound;
    char port[NI_MAXSERV];
    listener->socket = socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (listener->socket < 0 ||
        setsockopt(listener->socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) ||
        bind(listener->socket, found->ai_addr, found->ai_addrlen) ||
        listen(listener->socket, SOMAXCONN) ||
        getsockname(listener->socket, (struct sockaddr *)&bound, &size) ||
        getnameinfo((struct sockaddr *)&bound, size, NULL, 0, port, sizeof port, NI_NUMERICSERV))
        return cannot_listen(settings->address, err);
    listener->url = xprintf("http%s://%.*s:%s", settings->key_file ? "s" : "", STR_ARG(host), port);
    return true;
}

static bool take_port(struct listener *listener, struct error *err) {
    const char *address = listener->settings.address, *colon = strrchr(address, ':');
    int64_t port;
    if (!colon || colon == address || !str_to_int(str_of(colon + 1), &port) || port < 0 ||
        port > UINT16_MAX)
        return error_set(err, ERROR_DEFINITION, "an address to listen on is HOST:PORT, not \"%s\"",
                         address);
    struct str host = {address, (size_t)(colon - address)};
    size_t bracket = host.size > 2 && *address == '[';
    char *name = xstrndup(address + bracket, host.size - 2 * bracket);
    struct addrinfo *found = NULL;
    int code = getaddrinfo(
        name, colon + 1, &(struct addrinfo){.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV},
        &found);
    bool ok = code ? error_set(err, ERROR_DEFINITION, "cannot listen on %s: %s", address,
                               gai_strerror(code))
                   : bind_to(listener, found, host, err);
    if (found) freeaddrinfo(found);
    free(name);
    return ok;
}

struct listener *listener_open(const struct listener_settings *settings, struct error *err) {
    struct listener *listener = NEW(struct listener);
    *listener = (struct listener){.settings = *settings, .socket = -1};
    bool ok = !settings->key_file ||
              (io_read_file(settings->certificate_file, MIB, &listener->certificate, err) &&
               io_read_file(settings->key_file, MIB, &listener->key, err));
    if (ok && take_port(listener, err)) return listener;
    listener_close(listener);
    return NULL;
}

bool listener_start(struct listener *listener, struct catalog *catalog, struct error *err) {
    bool tls = listener->settings.key_file != NULL;
    struct MHD_OptionItem secure[] = {
        {MHD_OPTION_HTTPS_MEM_CERT, 0, buffer_text(&listener->certificate)},
        {MHD_OPTION_HTTPS_MEM_KEY, 0, buffer_text(&listener->key)},
        {MHD_OPTION_END, 0, NULL}};
    unsigned flags = MHD_USE_THREAD_PER_CONNECTION | MHD_USE_INTERNAL_POLLING_THREAD |
                     MHD_USE_POLL | MHD_USE_ITC | (tls ? MHD_USE_TLS : 0);
    listener->catalog = catalog;
    listener->daemon = MHD_start_daemon(
        flags, 0, NULL, NULL, on_request, listener, MHD_OPTION_LISTEN_SOCKET, listener->socket,
        MHD_OPTION_CONNECTION_LIMIT, CONNECTIONS_MAX, MHD_OPTION_CONNECTION_TIMEOUT,
        SILENCE_SECONDS, MHD_OPTION_THREAD_STACK_SIZE, 8 * MIB, MHD_OPTION_CONNECTION_MEMORY_LIMIT,
        128 * KIB, MHD_OPTION_NOTIFY_COMPLETED, end_exchange, NULL, MHD_OPTION_UNESCAPE_CALLBACK,
        leave_escaped, NULL, MHD_OPTION_ARRAY, tls ? secure : &secure[2], MHD_OPTION_END);
    listener->socket = -1; /* The daemon's now. */
    return listener->daemon ||
           error_set(err, ERROR_IRRECOVERABLE, "cannot serve HTTP on %s%s", listener->url,
                     tls ? ": are the certificate and the key a pair, in PEM?" : "");
}

const char *listener_url(const struct listener *listener) {
    return listener->url;
}

void listener_close(struct listener *listener) {
    if (!listener) return;
    if (listener->daemon) MHD_stop_daemon(listener->daemon);
    io_close(listener->socket);
    buffer_release(&listener->certificate);
    buffer_release(&listener->key);
    free(listener->url);
    free(listener);
}
