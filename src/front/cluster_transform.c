/* cluster_transform.c: a keyed origin that computes the rows, and a destination for them. */
#include "front/cluster_transform.h"
#include "connector/elasticsearch/cluster.h"

bool cluster_plan(struct plan *plan, const struct doc *definition, struct error *err) {
    struct arena *arena = &plan->arena;
    struct doc *origin = cluster_json(arena, "{'definition':%D}", definition);
    struct doc *destination = cluster_json(arena, "{'index':%S,'refresh':true}",
                                           doc_text(doc_path(definition, "dest.index"), ""));
    const char *pipeline = doc_text(doc_path(definition, "dest.pipeline"), NULL);
    if (pipeline) doc_set_text(arena, destination, "pipeline", pipeline);
    return plan_add(plan, ROLE_ORIGIN, "cluster_transform", NULL, NULL, origin, definition, err) &&
           plan_add(plan, ROLE_DESTINATION, "cluster_rows", doc_new_text(arena, CLUSTER_ROWS_ID),
                    NULL, destination, definition, err);
}
