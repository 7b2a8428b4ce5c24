/* elasticsearch.h: an Elasticsearch transform's definition into a plan. */
#pragma once
#include "engine/plan.h"

bool is_transform_definition(const struct doc *root); /* Rather than a pipeline file. */
/* Copies the tree. `name` serves if it has no id; it is NULL for a preview. `from_ms` is the `from`
 * of `_start`, or 0. The caller owns the plan, which is finished. NULL on failure. */
struct plan *elasticsearch_compile(const struct doc *root, const char *name, int64_t from_ms,
                                   const struct environment *environment, struct error *err);
