/* api_elastic_transform.c: the routes that change Elasticsearch transforms.
 *
 * In the catalog, a transform's `spec` is {definition, from_ms}, and its `notes` are
 * {create_time, halted}: `halted` marks one that upgrade mode has stopped. */
#include "base/io.h"
#include "front/elasticsearch.h"
#include "server/elastic.h"
#include "store/index_transform.h"

#define conflict(err, ...) error_http(err, 409, "status_exception", __VA_ARGS__)

static struct plan *compile(const struct definition *definition, const char *module_path UNUSED,
                            const struct environment *environment, struct error *err) {
    struct plan *plan =
        elasticsearch_compile(doc_get(definition->spec, "definition"), definition->name,
                              doc_int(doc_get(definition->spec, "from_ms"), 0), environment, err);
    if (plan) plan->allow_edits = true; /* _update cannot change the function. */
    return plan;
}
const struct kind kind_elasticsearch = {TRANSFORM_KIND, compile};

static struct definition *need(struct request *request, struct error *err) {
    struct definition *definition =
        catalog_get(request->catalog, TRANSFORM_KIND, request_part(request, "id"), request->arena);
    if (!definition) transform_missing(request_part(request, "id"), err);
    return definition;
}

static int64_t timeout_ms(const struct request *request) {
    int64_t duration_us;
    return duration_parse(request_query(request, "timeout", ""), &duration_us) ? duration_us / 1000
                                                                               : 30000;
}

static bool has_failed(struct request *request, const struct definition *definition) {
    struct error ignored;
    return !strcmp(transform_state(definition, catalog_status(request->catalog, definition->name,
                                                              request->arena, &ignored)),
                   "failed");
}

static const char *upgrade_flag(const struct request *request) {
    return arena_printf(request->arena, "%s/upgrade-mode", request->environment->data_dir);
}

/* Checks the body, and makes it the definition's. */
static bool define(struct request *request, struct definition *definition, const struct doc *body,
                   struct error *err) {
    const struct environment *environment = request->environment;
    struct doc *checked = transform_normalize(body, definition->name, environment->elasticsearch,
                                              request->arena, err);
    if (!checked) return false;
    doc_set(request->arena, definition->spec, "definition", checked);
    struct plan *plan = compile(definition, NULL, environment, err);
    bool ok = plan;
    plan_destroy(plan);
    return ok && (environment->elasticsearch || request_flag(request, "defer_validation", false) ||
                  transform_try(environment->data_dir, checked, request->arena, err));
}

static bool locked(struct request *request, bool (*act)(struct request *, struct error *),
                   struct error *err) {
    catalog_lock(request->catalog);
    bool ok = act(request, err);
    catalog_unlock(request->catalog);
    return ok;
}

static bool create(struct request *request, struct error *err) {
    struct arena *arena = request->arena;
    struct definition definition = {.name = request_part(request, "id"),
                                    .kind = TRANSFORM_KIND,
                                    .spec = doc_new(arena, DOC_MAP),
                                    .notes = doc_new(arena, DOC_MAP)};
    const struct doc *body = request_json(request, err);
    if (!body) return false;
    if (catalog_get(request->catalog, TRANSFORM_KIND, definition.name, arena))
        return error_http(err, 400, "resource_already_exists_exception",
                          "Transform with id [%s] already exists", definition.name);
    doc_set_int(arena, definition.notes, "create_time", clock_wall_ms());
    return define(request, &definition, body, err) &&
           catalog_put(request->catalog, &definition, err);
}

static bool needs_cluster_check(const struct request *request) {
    return request->environment->elasticsearch && !request_flag(request, "defer_validation", false);
}

/* `body` is NULL after a failure to get it. */
static bool suits_cluster(struct request *request, const struct doc *body, struct error *err) {
    if (body)
        body = transform_normalize(body, request_part(request, "id"), true, request->arena, err);
    return body && cluster_validate(request, body, err);
}

static bool put(struct request *request, struct response *response, struct error *err) {
    return parameters_known(request, "defer_validation", err) &&
           (!needs_cluster_check(request) ||
            suits_cluster(request, request_json(request, err), err)) &&
           locked(request, create, err) && acknowledge(response);
}

/* Makes the request's changes to the body of `definition`, and returns it. NULL on failure. */
static const struct doc *revised(struct request *request, struct definition *definition,
                                 struct error *err) {
    struct arena *arena = request->arena;
    const struct doc *changes = request_json(request, err);
    if (!changes ||
        !keys_known(changes, "data_frame_transform_config_update",
                    "id source dest frequency sync description _meta retention_policy settings",
                    err))
        return NULL;
    struct doc *body = doc_get(definition->spec, "definition");
    DOC_EACH(change, changes) {
        if (change->type == DOC_NULL && strcmp(change->key, "retention_policy") != 0) continue;
        if (!strcmp(change->key, "sync") && !doc_get(body, "sync")) {
            argument_error(err,
                           "Cannot change the current sync configuration of transform [%s] "
                           "from [null] to [time]",
                           definition->name);
            return NULL;
        }
        if (strcmp(change->key, "settings") != 0 || change->type != DOC_MAP) {
            doc_set(arena, body, change->key, doc_copy(arena, change));
            continue;
        }
        DOC_EACH(setting, change) {
            doc_set(arena, doc_get(body, "settings"), setting->key, doc_copy(arena, setting));
        }
    }
    return body;
}

static bool revise(struct request *request, struct error *err) {
    struct definition *definition = need(request, err);
    const struct doc *body = definition ? revised(request, definition, err) : NULL;
    return body && define(request, definition, body, err) &&
           catalog_put(request->catalog, definition, err);
}

static bool update(struct request *request, struct response *response, struct error *err) {
    struct definition *definition =
        parameters_known(request, "defer_validation", err) ? need(request, err) : NULL;
    if (!definition ||
        (needs_cluster_check(request) &&
         !suits_cluster(request, revised(request, definition, err), err)) ||
        !locked(request, revise, err) || !(definition = need(request, err)))
        return false;
    catalog_await(request->catalog, definition->name, timeout_ms(request));
    struct doc *body = transform_describe(definition, true, request->arena);
    if (!doc_get(body, "description")) doc_set_text(request->arena, body, "description", "");
    return respond_json(response, body);
}

static bool take_from(struct request *request, struct definition *definition, struct error *err) {
    const char *from = request_query(request, "from", NULL);
    int64_t from_us = 0;
    if (from && !date_math(str_of(from), NULL, (struct zone){0}, clock_wall_us(), false, &from_us))
        return argument_error(err, "Failed to parse date for [from]");
    if (from && !doc_path(definition->spec, "definition.sync"))
        return argument_error(
            err,
            "[from] parameter is currently not supported for batch (non-continuous) transforms");
    doc_set_int(request->arena, definition->spec, "from_ms", from_us / 1000);
    return true;
}

static bool enable(struct request *request, struct error *err) {
    struct definition *definition = need(request, err);
    if (!definition || !take_from(request, definition, err)) return false;
    if (io_exists(upgrade_flag(request)))
        return conflict(err,
                        "Cannot start any Transform while the Transform feature is upgrading.");
    if (has_failed(request, definition))
        return conflict(err, "Unable to start transform [%s] as it is in a failed state.",
                        definition->name);
    if (definition->enabled)
        return conflict(err, "Cannot start transform [%s] as it is already started.",
                        definition->name);
    const struct doc *body = doc_get(definition->spec, "definition");
    bool later = request->environment->elasticsearch ||
                 doc_bool(doc_path(body, "settings.unattended"), false);
    if (!later && !transform_prepare(request->environment->data_dir, body, request->arena, err))
        return false;
    definition->enabled = true;
    definition->starts++;
    return catalog_put(request->catalog, definition, err);
}

static bool refuse_on_cluster(const struct request *request, const char *parameter,
                              struct error *err) {
    return !request->environment->elasticsearch ||
           word_in(request_query(request, parameter, "false"), "false") ||
           argument_error(err, "[%s] is not supported with --elasticsearch", parameter);
}

static bool start_suits_cluster(struct request *request, struct error *err) {
    if (!request->environment->elasticsearch) return true;
    const struct definition *definition = need(request, err);
    if (!definition) return false;
    const struct doc *body = doc_get(definition->spec, "definition");
    return definition->enabled || doc_bool(doc_path(body, "settings.unattended"), false) ||
           cluster_validate(request, body, err);
}

static bool start(struct request *request, struct response *response, struct error *err) {
    if (!parameters_known(request, "from initial_delay", err) ||
        !refuse_on_cluster(request, "from", err) ||
        !refuse_on_cluster(request, "initial_delay", err) || !start_suits_cluster(request, err) ||
        !locked(request, enable, err))
        return false;
    catalog_await(request->catalog, request_part(request, "id"), timeout_ms(request));
    return acknowledge(response);
}

static bool disable(struct request *request, struct error *err) {
    bool force = request_flag(request, "force", false),
         whole = request_flag(request, "wait_for_checkpoint", false);
    struct transforms chosen;
    if (force && whole)
        return rule_error(err, "cannot set both [force] and [wait_for_checkpoint] to true");
    if (!transforms_select(request, true, &chosen, err)) return false;
    for (size_t i = 0; i < chosen.count && !force; i++)
        if (has_failed(request, chosen.items[i]))
            return conflict(err,
                            "Unable to stop transform [%s] as it is in a failed state. Use force "
                            "stop to stop the transform.",
                            chosen.items[i]->name);
    for (size_t i = 0; i < chosen.count; i++) {
        struct definition *definition = chosen.items[i];
        definition->enabled = false;
        definition->stop = force ? STOP_FORCED : whole ? STOP_CAUGHT_UP : STOP_GRACEFUL;
        doc_remove(definition->notes, "halted");
        if (!catalog_put(request->catalog, definition, err)) return false;
    }
    return true;
}

static bool await_stop(struct request *request, const char *name, struct error *err) {
    return catalog_await(request->catalog, name, timeout_ms(request)) ||
           error_http(err, 408, "status_exception",
                      "Could not stop the transforms [%s] as they timed out [%s].", name,
                      request_query(request, "timeout", "30s"));
}

static bool stop(struct request *request, struct response *response, struct error *err) {
    struct transforms chosen = {0};
    if (!parameters_known(request, "force wait_for_completion wait_for_checkpoint allow_no_match",
                          err) ||
        !locked(request, disable, err))
        return false;
    if (request_flag(request, "wait_for_completion", false) &&
        !transforms_select(request, false, &chosen, err))
        return false;
    for (size_t i = 0; i < chosen.count; i++)
        if (!await_stop(request, chosen.items[i]->name, err)) return false;
    return acknowledge(response);
}

/* The transform, stopped for good. NULL on failure. */
static struct definition *need_stopped(struct request *request, const char *verb,
                                       struct error *err) {
    catalog_lock(request->catalog);
    struct definition *definition = need(request, err);
    bool ok = definition;
    if (ok && definition->enabled) {
        definition->enabled = false;
        definition->stop = STOP_FORCED;
        ok = request_flag(request, "force", false)
                 ? catalog_put(request->catalog, definition, err)
                 : conflict(err,
                            "Cannot %s transform [%s] as the task is running. Stop the task first",
                            verb, definition->name);
    }
    catalog_unlock(request->catalog);
    return ok && await_stop(request, definition->name, err) ? definition : NULL;
}

static bool delete_destination(struct request *request, const struct definition *definition,
                               bool only_if_made, struct error *err) {
    const char *name = doc_text(doc_path(definition->spec, "definition.dest.index"), "");
    struct index_views views;
    if (request->environment->elasticsearch)
        return cluster_delete_destination(request, name, only_if_made, err);
    if (!indices_resolve(request->environment->data_dir, name, false, request->arena, &views, err))
        return false;
    if (!views.count) return true;
    if (strcmp(views.items[0].name, name) != 0)
        return only_if_made || argument_error(err,
                                              "The provided expression [%s] matches an alias, "
                                              "specify the corresponding concrete indices instead.",
                                              name);
    return (only_if_made &&
            !word_in(doc_text(doc_path(views.items[0].meta, "mappings._meta.created_by"), NULL),
                     "transform")) ||
           index_delete(views.items[0].index, err);
}

static bool delete_transform(struct request *request, struct response *response,
                             struct error *err) {
    const struct definition *definition = parameters_known(request, "force delete_dest_index", err)
                                              ? need_stopped(request, "delete", err)
                                              : NULL;
    return definition &&
           (!request_flag(request, "delete_dest_index", false) ||
            delete_destination(request, definition, false, err)) &&
           catalog_delete(request->catalog, definition->name, err) && acknowledge(response);
}

static bool reset(struct request *request, struct response *response, struct error *err) {
    const struct definition *definition =
        parameters_known(request, "force", err) ? need_stopped(request, "reset", err) : NULL;
    return definition && catalog_upkeep(request->catalog, definition->name, UPKEEP_RESET, err) &&
           delete_destination(request, definition, true, err) && acknowledge(response);
}

static bool schedule_now(struct request *request, struct response *response, struct error *err) {
    const struct definition *definition =
        parameters_known(request, "defer", err) && refuse_on_cluster(request, "defer", err)
            ? need(request, err)
            : NULL;
    if (definition) catalog_trigger(request->catalog, definition->name);
    return definition && acknowledge(response);
}

static bool upgrade(struct request *request, struct response *response, struct error *err) {
    struct transforms all;
    if (!parameters_known(request, "dry_run", err) || !transforms_select(request, false, &all, err))
        return false;
    buffer_printf(&response->body, "{\"updated\":0,\"no_action\":%zu,\"needs_update\":0}\n",
                  all.count);
    return true;
}

static bool switch_upgrade_mode(struct request *request, struct error *err) {
    bool enabled = request_flag(request, "enabled", false);
    const char *path = upgrade_flag(request);
    struct transforms all;
    if (!(enabled ? io_replace_file(path, STR("1\n"), 0600, err)
                  : io_remove(path, err) && io_sync_parent(path, err)) ||
        !transforms_select(request, false, &all, err))
        return false;
    for (size_t i = 0; i < all.count; i++) {
        struct definition *definition = all.items[i];
        if (enabled ? !definition->enabled : !doc_remove(definition->notes, "halted")) continue;
        if (enabled) doc_set_bool(request->arena, definition->notes, "halted", true);
        definition->enabled = !enabled;
        definition->stop = STOP_GRACEFUL;
        if (!catalog_put(request->catalog, definition, err)) return false;
    }
    return true;
}

static bool set_upgrade_mode(struct request *request, struct response *response,
                             struct error *err) {
    return parameters_known(request, "enabled", err) && locked(request, switch_upgrade_mode, err) &&
           acknowledge(response);
}

static const struct route routes[] = {
    ROUTE("GET", "/_transform", transforms_get),
    ROUTE("GET", "/_transform/{id}", transforms_get),
    ROUTE("PUT", "/_transform/{id}", put),
    ROUTE("DELETE", "/_transform/{id}", delete_transform),
    ROUTE("GET", "/_transform/_stats", transforms_stats),
    ROUTE("GET", "/_transform/{id}/_stats", transforms_stats),
    ROUTE("GET POST", "/_transform/_preview", transform_preview),
    ROUTE("GET POST", "/_transform/{id}/_preview", transform_preview),
    ROUTE("POST", "/_transform/{id}/_start", start),
    ROUTE("POST", "/_transform/{id}/_stop", stop),
    ROUTE("POST", "/_transform/{id}/_update", update),
    ROUTE("POST", "/_transform/{id}/_reset", reset),
    ROUTE("POST", "/_transform/{id}/_schedule_now", schedule_now),
    ROUTE("POST", "/_transform/_upgrade", upgrade),
    ROUTE("GET", "/_transform/_node_stats", transforms_node_stats),
    ROUTE("POST", "/_transform/set_upgrade_mode", set_upgrade_mode),
    ROUTE("GET", "/_cat/transforms", transforms_cat),
    ROUTE("GET", "/_cat/transforms/{id}", transforms_cat),
    {0},
};

const struct api api_elastic_transform = {routes, write_elastic_error, NULL};
