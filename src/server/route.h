/* route.h: requests, responses and the tables that join them. Each connection has a thread, so a
 * handler may block, and runs beside others. A new table is one line in server/apis.def. */
#pragma once
#include "base/doc.h"
#include "stage/stage.h"

struct request {
    struct arena *arena; /* Lasts until the response is sent. */
    struct catalog *catalog;
    const struct environment *environment;
    const char *method, *path;
    struct doc *parts;   /* The route's {names}, percent-decoded. */
    struct doc *query;   /* A parameter with no value is "". */
    struct doc *headers; /* Names in lower case. */
    struct str body;     /* Unzipped. READ_PADDING bytes after it can be read. */
};

struct response {
    int status;               /* Starts as 200. */
    const char *content_type; /* Starts as application/json. */
    struct buffer body;
};

/* On failure the table's `write_error` makes the response. */
typedef bool handler_fn(struct request *request, struct response *response, struct error *err);

/* A table ends with a row of zeros. Of the routes that match, the one with a literal part earliest
 * wins. A trailing slash is ignored, and GET also serves HEAD where no route does. */
struct route {
    const char *methods; /* "GET", or "PUT POST". */
    const char *pattern; /* "/_transform/{id}/_start" */
    handler_fn *handle;
    bool open; /* Needs no token. */
};

struct api {
    const struct route *routes;
    /* Writes the body. The status is set: err->status if it is one of HTTP's, else by class. */
    void (*write_error)(const struct request *request, const struct error *err,
                        struct response *response);
    /* Optional. After the last request and the last job, to free what the handlers keep. */
    void (*shut_down)(void);
};

static inline const char *request_part(const struct request *request, const char *name) {
    return doc_text(doc_get(request->parts, name), NULL);
}
static inline const char *request_query(const struct request *request, const char *name,
                                        const char *fallback) {
    return doc_text(doc_get(request->query, name), fallback);
}
bool request_flag(const struct request *request, const char *name, bool fallback); /* ?force */
/* Leaves *number alone if the parameter was not given. A failure is 400. */
MUST_USE bool request_int(const struct request *request, const char *name, int64_t least,
                          int64_t most, int64_t *number, struct error *err);
/* The body as a map; an empty body is an empty map. NULL on failure (400). */
struct doc *request_json(struct request *request, struct error *err);
bool respond_json(struct response *response, const struct doc *doc); /* Returns true. */
/* {"message", "code", "hint"}, with a definition's "line" and "column": Weir's and Redpanda's. */
void write_plain_error(const struct request *request, const struct error *err,
                       struct response *response);
