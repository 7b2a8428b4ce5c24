/* remote.h: a command's requests to the server at --server or WEIR_SERVER. */
#pragma once
#include "cli/cli.h"
#include "net/http.h"

extern const struct flag remote_flags[]; /* --server, --token and --ca-file. */

/* A status other than 2xx is a failure with the server's message; 400 and 404 are wrong usage.
 * *body (if not NULL) gets the response, in the arena. */
MUST_USE bool remote_send(struct invocation *invocation, const struct http_request *request,
                          struct str *body, struct error *err);
/* JSON both ways. `body` may be NULL; an empty response is an empty map. NULL on failure. */
struct doc *remote_call(struct invocation *invocation, const char *method, const char *path,
                        const struct doc *body, struct error *err);
/* `before`, then `name` percent-encoded, then `after`. */
const char *remote_path(struct invocation *invocation, const char *before, const char *name,
                        const char *after);
/* Calls /_weir/pipelines/NAME and then `action`, where NAME is the first operand. */
struct doc *remote_pipeline(struct invocation *invocation, const char *method, const char *action,
                            struct error *err);
