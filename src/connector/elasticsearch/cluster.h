/* cluster.h: calls to an Elasticsearch or OpenSearch cluster. One thread at a time. */
#pragma once
#include "net/http.h"
#include "stage/stage.h"

struct cluster_config {
    const char *url, *user, *password, *api_key, *ca_file;
    bool insecure;
    int64_t timeout;
    const char *shown; /* The URL without secrets. */
};
extern const struct option_spec cluster_options[];

/* Without a `url`, takes the process's cluster. */
MUST_USE bool cluster_configure(struct cluster_config *config, struct setup *setup,
                                struct error *err);

struct cluster {
    struct http_client *client;
    struct http_response response; /* The last. */
};

MUST_USE bool cluster_open(struct cluster *cluster, const struct cluster_config *config,
                           const struct context *context, struct error *err);
void cluster_close(struct cluster *cluster);

/* The answer, in `arena`. NULL on failure, with any HTTP status in err->status. A circuit breaker
 * is ERROR_ADJUST. An answer that leaves out a shard, or that timed out, is a failure. */
struct doc *cluster_call(struct cluster *cluster, struct arena *arena, const char *method,
                         const char *path, struct str body, struct error *err);
/* `shard` is negative for all of them. */
struct doc *cluster_search(struct cluster *cluster, struct arena *arena, const char *index,
                           int64_t shard, const struct doc *body, struct error *err);
/* Sets `err` from the `error` of an answer or of a bulk item. Returns false. */
bool cluster_error(int status, const struct doc *cause, struct error *err);
/* "/INDEX" and then `rest`, with the name made safe for a URL. */
const char *cluster_path(struct arena *arena, const char *index, const char *rest);
/* Creates the index from `body` unless it exists. Gives the indices that the name stands for, which
 * for an alias may be several. NULL on failure. */
struct doc *cluster_ensure_index(struct cluster *cluster, struct arena *arena, const char *index,
                                 const struct doc *body, struct error *err);
/* What `_meta.weir` holds in an index that a destination made, and so may clear after a reset. */
struct doc *cluster_maker(struct arena *arena, const char *pipeline, const char *destination);
#define CLUSTER_ROWS_ID "elasticsearch" /* A transform's destination. */
/* Keeps those `indices` under `key`. `*lost` says that none is left of the ones kept before. */
MUST_USE bool cluster_follow_index(struct space *state, struct str key, const struct doc *indices,
                                   bool *lost, struct error *err);

/* Parses JSON spelt with single quotes, in which %D takes a `const struct doc *`, %S a string and
 * %I an int64_t. */
struct doc *cluster_json(struct arena *arena, const char *format, ...);
