/* http.h: an HTTP client that keeps its connection, with a deadline on every request. */
#pragma once
#include "base/buffer.h"
#include "base/error.h"
#include <stdatomic.h>

#define HTTP_TIMEOUT_MS 30000
#define HTTP_RESPONSE_BYTES_MAX (512 * MIB)

/* Any field but `url` may be zero. */
struct http_options {
    const char *url; /* http or https, maybe with user:password@ and a path that prefixes all. */
    const char *user, *password;
    const char *api_key; /* Sent as "Authorization: ApiKey ...". */
    const char *token;   /* Sent as "Authorization: Bearer ...". */
    const char *ca_file; /* Trusted in place of the system's authorities. */
    bool insecure;       /* Do not check the server's certificate. */
    int64_t timeout_ms;
    const atomic_bool *aborted; /* Borrowed. A request gives up soon after it is set. */
};

struct http_request {
    const char *method; /* NULL for GET. */
    const char *path;   /* With its query, already percent-encoded. */
    struct str body;
    const char *content_type; /* NULL for application/json. */
    int64_t timeout_ms;       /* 0 for the client's. */
};

/* Zero it before the first use; each request replaces it. The caller releases `body`. */
struct http_response {
    int status;
    struct buffer body;
    bool unconnected; /* On failure: no connection was made, so nothing was sent. */
};

struct http_client; /* One thread at a time. */

/* Copies the options, and connects at the first request. NULL on failure (ERROR_DEFINITION). */
struct http_client *http_client_open(const struct http_options *options, struct error *err);
void http_client_close(struct http_client *client);            /* Accepts NULL. */
const char *http_client_url(const struct http_client *client); /* Without credentials. */
/* True if a whole response came, whatever its status. Redirects are not followed. A certificate
 * that fails the check is irrecoverable; other failures are temporary. */
MUST_USE bool http_send(struct http_client *client, const struct http_request *request,
                        struct http_response *response, struct error *err);
