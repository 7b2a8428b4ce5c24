/* elasticsearch.c: the stages and settings that a transform's definition stands for. */
#include "front/elasticsearch.h"
#include "connector/elasticsearch/cluster.h"
#include "search/transform.h"

bool is_transform_definition(const struct doc *root) {
    return !doc_get(root, "origins") &&
           (doc_get(root, "source") || doc_get(root, "pivot") || doc_get(root, "latest"));
}

static void copy_option(struct arena *arena, struct doc *body, const char *option,
                        const struct doc *value) {
    if (value) doc_set(arena, body, option, doc_copy(arena, value));
}

static bool add_origin(struct plan *plan, const struct doc *definition, struct error *err) {
    struct arena *arena = &plan->arena;
    struct doc *body = doc_new(arena, DOC_MAP);
    struct doc *filters = doc_set_list(
        arena, doc_set_map(arena, doc_set_map(arena, body, "query"), "bool"), "filter");
    struct doc *query =
        doc_push(arena, filters, doc_copy(arena, doc_path(definition, "source.query")));
    query->key = NULL;
    /* A continuous transform leaves out the documents that lack its sync field. */
    const struct doc *sync = doc_path(definition, "sync.time.field"),
                     *rate = doc_path(definition, "settings.docs_per_second");
    if (sync)
        copy_option(arena,
                    doc_set_map(arena, doc_push(arena, filters, doc_new(arena, DOC_MAP)), "exists"),
                    "field", sync);
    copy_option(arena, body, "index", doc_path(definition, "source.index"));
    copy_option(arena, body, "runtime_mappings", doc_path(definition, "source.runtime_mappings"));
    copy_option(arena, body, "page_size", doc_path(definition, "pivot.max_page_search_size"));
    copy_option(arena, body, "page_size", doc_path(definition, "settings.max_page_search_size"));
    if (doc_double(rate, 0) > 0) copy_option(arena, body, "docs_per_second", rate);
    doc_set_bool(arena, body, "key_by_index", true);
    return plan_add(plan, ROLE_ORIGIN, "index", doc_new_text(arena, "source"), NULL, body, NULL,
                    err);
}

static bool add_destination(struct plan *plan, const struct doc *definition, struct error *err) {
    struct arena *arena = &plan->arena;
    const struct doc *retention = doc_path(definition, "retention_policy.time");
    struct doc *body = doc_new(arena, DOC_MAP), *timer = doc_new(arena, DOC_MAP);
    doc_set_text(arena, body, "index", doc_text(doc_path(definition, "dest.index"), plan->name));
    copy_option(arena, body, "pipeline", doc_path(definition, "dest.pipeline"));
    doc_set_bool(arena, body, "hashed_ids", true);
    if (retention) {
        doc_set_text(arena, body, "max_age",
                     arena_printf(arena, "%lldms",
                                  (long long)transform_duration_ms(retention, "max_age", 0)));
        copy_option(arena, body, "retention_field", doc_get(retention, "field"));
        copy_option(arena, timer, "index", doc_get(body, "index"));
        copy_option(arena, timer, "max_age", doc_get(body, "max_age"));
        copy_option(arena, timer, "field", doc_get(retention, "field"));
        if (!plan_add(plan, ROLE_PROCESSOR, "retention_timer", NULL, NULL, timer, NULL, err))
            return false;
    }
    return plan_add(plan, ROLE_DESTINATION, "transform_index", doc_new_text(arena, "destination"),
                    NULL, body, NULL, err);
}

static bool add_embedded_stages(struct plan *plan, const struct doc *definition, int64_t from_ms,
                                struct error *err) {
    struct doc *body = doc_new(&plan->arena, DOC_MAP);
    copy_option(&plan->arena, body, "definition", definition);
    /* An edit of these spoils no state. */
    static const char *const harmless[] = {"description", "_meta", "frequency", "retention_policy"};
    for (size_t i = 0; i < COUNT_OF(harmless); i++)
        doc_remove(doc_get(body, "definition"), harmless[i]);
    doc_set_int(&plan->arena, body, "from_ms", from_ms);
    return add_origin(plan, definition, err) &&
           plan_add(plan, ROLE_PROCESSOR, "transform_function", NULL, NULL, body, NULL, err) &&
           add_destination(plan, definition, err);
}

/* A keyed origin has the cluster compute the rows. */
static bool add_cluster_stages(struct plan *plan, const struct doc *definition, struct error *err) {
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

static void apply_settings(struct plan *plan, const struct doc *definition) {
    plan->kind = "elasticsearch";
    plan->streaming = doc_get(definition, "sync");
    plan->interval_ms = transform_duration_ms(definition, "frequency", MINUTE_US / 1000);
    plan->fixed_period = plan->adopts_tags = plan->keeps_figures = true;
    plan->on_reject = ON_REJECT_STOP;
    plan->retries = doc_int(doc_path(definition, "settings.num_failure_retries"), 10);
    plan->unattended = doc_bool(doc_path(definition, "settings.unattended"), false);
}

struct plan *elasticsearch_compile(const struct doc *root, const char *name, int64_t from_ms,
                                   const struct environment *environment, struct error *err) {
    if (name) name = doc_text(doc_get(root, "id"), name);
    struct plan *plan =
        plan_create(name ? name : "transform-preview", environment->data_dir, environment);
    const struct doc *definition =
        transform_normalize(root, name, environment->elasticsearch, &plan->arena, err);
    if (definition) apply_settings(plan, definition);
    bool ok = definition &&
              (environment->elasticsearch ? add_cluster_stages(plan, definition, err)
                                          : add_embedded_stages(plan, definition, from_ms, err));
    if (ok && plan_finish(plan, err)) return plan;
    plan_destroy(plan);
    return NULL;
}
