/* transform.h: the definition of an Elasticsearch transform. */
#pragma once
#include "search/pivot.h"

/* Checks every rule that needs no index, and returns the definition as it is echoed. `id` may be
 * NULL for a preview, which needs no `dest` either. NULL on failure (400). With `remote`, the
 * query and the function are left for a cluster to judge. */
struct doc *transform_normalize(const struct doc *body, const char *id, bool remote,
                                struct arena *arena, struct error *err);
/* These take a normalized definition. `mappings` are the source's, or NULL. */
const char *transform_source(const struct doc *definition, struct arena *arena); /* A comma list. */
int64_t transform_duration_ms(const struct doc *definition, const char *path, int64_t fallback);
const struct pivot *transform_function(const struct doc *definition, const struct doc *mappings,
                                       struct arena *arena, struct error *err);
/* With `align_checkpoints: true`, the first date_histogram on the sync field; else NULL. */
const struct doc *transform_aligned_group(const struct doc *definition);
/* {mappings, settings, aliases} of a new destination. It takes the deduced `properties`. */
struct doc *transform_destination(const struct doc *definition, struct doc *properties,
                                  struct arena *arena);

#define ELASTICSEARCH_VERSION "8.19.0" /* The release whose interface is offered. */
#define TRANSFORM_VERSION "10.0.0"
