/* elastic.h: what the routes of Elasticsearch's interface share. */
#pragma once
#include "server/catalog.h"
#include "server/route.h"
#include "store/index.h"

#define TRANSFORM_KIND "elasticsearch"
#define ROUTE(verbs, path, handler)                                                                \
    { .methods = (verbs), .pattern = (path), .handle = (handler) }

void write_elastic_error(const struct request *request, const struct error *err,
                         struct response *response);
bool acknowledge(struct response *response); /* Returns true. */
/* Refuses any query parameter but `names` (parted by spaces) and those that every route takes. */
MUST_USE bool parameters_known(const struct request *request, const char *names, struct error *err);
/* The same, and refuses the request if the server's indices are on a cluster. */
MUST_USE bool embedded_request(const struct request *request, const char *names, struct error *err);
/* The indices that {index} names; all if the route has no such part. */
MUST_USE bool request_indices(struct request *request, struct index_views *views,
                              struct error *err);

/* documents.c, search.c */
handler_fn document_put, document_create, document_update, document_delete, document_get,
    document_source, documents_bulk, documents_search, documents_count;

/* transform_list.c. Without `must_exist`, an unknown exact id is passed over. */
struct transforms {
    struct definition **items;
    size_t count;
};
MUST_USE bool transforms_select(struct request *request, bool must_exist, struct transforms *out,
                                struct error *err);
bool transform_missing(const char *id, struct error *err);
struct doc *transform_describe(const struct definition *definition, bool generated,
                               struct arena *arena);
/* Starts the reply {count, transforms}, and narrows `page` to what it should list. `parameters` are
 * the route's own. NULL on failure. */
struct doc *transforms_page(struct request *request, const char *parameters, bool must_exist,
                            struct transforms *page, struct error *err);

/* transform_stats.c */
const char *transform_state(const struct definition *definition, const struct doc *status);
struct doc *transform_stats(struct request *request, const struct definition *definition,
                            struct error *err); /* NULL on failure. */

handler_fn transforms_get, transforms_stats, transforms_node_stats, transforms_cat,
    transform_preview;

/* transform_cluster.c. These wait for the network, so do not hold the catalog's lock. */
MUST_USE bool cluster_validate(const struct request *request, const struct doc *definition,
                               struct error *err);
/* The destination's `properties`. NULL on failure. */
struct doc *cluster_deduce(const struct request *request, const struct doc *definition,
                           struct error *err);
MUST_USE bool cluster_delete_destination(const struct request *request, const char *name,
                                         bool only_if_made, struct error *err);
