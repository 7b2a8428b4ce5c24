/* api_indices.c: the routes for embedded indices, aliases and ingest pipelines. */
#include "base/text.h"
#include "search/ingest.h"
#include "search/transform.h"
#include "server/elastic.h"
#include "store/ingest_store.h"

#define INDEX_PARAMETERS "ignore_unavailable wait_for_active_shards"

static bool root(struct request *request UNUSED, struct response *response,
                 struct error *err UNUSED) {
    buffer_add_text(
        &response->body,
        "{\"name\":\"weir\",\"cluster_name\":\"weir\",\"cluster_uuid\":\"_na_\",\"version\":{"
        "\"number\":\"" ELASTICSEARCH_VERSION
        "\",\"build_flavor\":\"default\",\"build_type\":\"weir\","
        "\"build_hash\":\"" WEIR_VERSION "\",\"build_date\":\"1970-01-01T00:00:00.000Z\","
        "\"build_snapshot\":false,\"lucene_version\":\"0.0.0\","
        "\"minimum_wire_compatibility_version\":\"7.17.0\","
        "\"minimum_index_compatibility_version\":\"7.0.0\"},\"tagline\":\"You Know, for "
        "Search\"}\n");
    return true;
}

static bool select_indices(struct request *request, struct index_views *views, struct error *err) {
    return embedded_request(request, INDEX_PARAMETERS, err) && request_indices(request, views, err);
}

static bool create_index(struct request *request, struct response *response, struct error *err) {
    const struct doc *body = request_json(request, err);
    const char *name = request_part(request, "index");
    if (!body || !embedded_request(request, INDEX_PARAMETERS, err) ||
        !index_create(request->environment->data_dir, name, body, NULL, request->arena, err))
        return false;
    buffer_add_text(&response->body,
                    "{\"acknowledged\":true,\"shards_acknowledged\":true,\"index\":");
    add_json_string(&response->body, str_of(name));
    buffer_add_text(&response->body, "}\n");
    return true;
}

static bool delete_index(struct request *request, struct response *response, struct error *err) {
    const char *names = request_part(request, "index");
    struct index_views views;
    if (strchr(names, '*') || strstr(names, "_all") == names || strstr(names, ",_all"))
        return argument_error(err, "Wildcard expressions or all indices are not allowed");
    if (!select_indices(request, &views, err)) return false;
    for (size_t i = 0; i < views.count; i++)
        if (!expression_covers(names, views.items[i].name, NULL))
            return argument_error(err,
                                  "The provided expression [%s] matches an alias, specify the "
                                  "corresponding concrete indices instead.",
                                  names);
    for (size_t i = 0; i < views.count; i++)
        if (!index_delete(views.items[i].index, err)) return false;
    return acknowledge(response);
}

/* {index: {part: ...}}, for the parts named. */
static bool describe(struct request *request, struct response *response, const char *parts,
                     struct error *err) {
    struct arena *arena = request->arena;
    struct index_views views;
    if (!select_indices(request, &views, err)) return false;
    struct doc *body = doc_new(arena, DOC_MAP);
    for (size_t i = 0; i < views.count; i++) {
        struct doc *entry = doc_set_map(arena, body, views.items[i].name);
        DOC_EACH(part, views.items[i].meta) {
            if (!word_in(part->key, parts)) continue;
            if (!strcmp(part->key, "settings"))
                doc_set(arena, doc_set_map(arena, entry, "settings"), "index",
                        doc_copy(arena, part));
            else
                doc_set(arena, entry, part->key, doc_copy(arena, part));
        }
    }
    return respond_json(response, body);
}
static bool get_index(struct request *request, struct response *response, struct error *err) {
    return describe(request, response, "aliases mappings settings", err);
}
static bool get_mapping(struct request *request, struct response *response, struct error *err) {
    return describe(request, response, "mappings", err);
}
static bool get_settings(struct request *request, struct response *response, struct error *err) {
    return describe(request, response, "settings", err);
}

static bool amend(struct request *request, struct response *response, const char *part,
                  struct error *err) {
    struct doc *given = request_json(request, err), *body = doc_new(request->arena, DOC_MAP);
    struct index_views views;
    if (!given || !select_indices(request, &views, err)) return false;
    doc_set(request->arena, body, part, doc_get(given, part) ? doc_get(given, part) : given);
    for (size_t i = 0; i < views.count; i++)
        if (!index_amend(views.items[i].index, body, request->arena, err)) return false;
    return acknowledge(response);
}
static bool put_mapping(struct request *request, struct response *response, struct error *err) {
    return amend(request, response, "mappings", err);
}
static bool put_settings(struct request *request, struct response *response, struct error *err) {
    return amend(request, response, "settings", err);
}

static bool refresh(struct request *request, struct response *response, struct error *err) {
    struct index_views views;
    if (!select_indices(request, &views, err)) return false;
    buffer_printf(&response->body,
                  "{\"_shards\":{\"total\":%zu,\"successful\":%zu,\"failed\":0}}\n", views.count,
                  views.count);
    return true;
}

static bool alias_missing(const char *name, struct error *err) {
    return error_http(err, 404, "aliases_not_found_exception", "aliases [%s] missing", name);
}

static bool get_aliases(struct request *request, struct response *response, struct error *err) {
    struct arena *arena = request->arena;
    const char *wanted = request_part(request, "alias");
    struct index_views views;
    if (!select_indices(request, &views, err)) return false;
    struct doc *body = doc_new(arena, DOC_MAP);
    for (size_t i = 0; i < views.count; i++) {
        struct doc *aliases = doc_new(arena, DOC_MAP);
        const struct doc *all = doc_get(views.items[i].meta, "aliases");
        DOC_EACH(alias, all) {
            if (!wanted || expression_covers(wanted, alias->key, NULL))
                doc_set(arena, aliases, alias->key, doc_copy(arena, alias));
        }
        if (!wanted || aliases->count)
            doc_set(arena, doc_set_map(arena, body, views.items[i].name), "aliases", aliases);
    }
    return wanted && !body->count && !strchr(wanted, '*') ? alias_missing(wanted, err)
                                                          : respond_json(response, body);
}

/* NULL `options` removes it. */
static bool change_alias(struct request *request, const char *indices, const char *alias,
                         const struct doc *options, bool apply, struct error *err) {
    const char *data_dir = request->environment->data_dir;
    struct index_views views;
    if (!index_name_check(alias, err) ||
        (options && !keys_known(options, "alias", "is_write_index", err)) ||
        !indices_resolve(data_dir, indices, true, request->arena, &views, err))
        return false;
    bool found = options;
    for (size_t i = 0; i < views.count; i++) {
        found |= doc_get(doc_get(views.items[i].meta, "aliases"), alias) != NULL;
        if (apply &&
            !index_set_alias(data_dir, views.items[i].index, alias, options, request->arena, err))
            return false;
    }
    return found || alias_missing(alias, err);
}

static bool set_alias(struct request *request, struct response *response, struct error *err) {
    const struct doc *options = request_json(request, err);
    return options && embedded_request(request, "", err) &&
           change_alias(request, request_part(request, "index"), request_part(request, "alias"),
                        strcmp(request->method, "DELETE") ? options : NULL, true, err) &&
           acknowledge(response);
}

static bool run_alias_action(struct request *request, const struct doc *action, bool apply,
                             struct error *err) {
    if (!keys_known(action, "alias_action", "add remove", err)) return false;
    DOC_EACH(body, action) {
        const char *index = doc_text(doc_get(body, "index"), NULL),
                   *alias = doc_text(doc_get(body, "alias"), NULL);
        if (!keys_known(body, body->key, "index alias is_write_index", err)) return false;
        if (!index || !alias)
            return argument_error(err, "[%s] needs [index] and [alias]", body->key);
        struct doc *options = doc_copy(request->arena, body);
        doc_remove(options, "index");
        doc_remove(options, "alias");
        if (!change_alias(request, index, alias, strcmp(body->key, "add") ? NULL : options, apply,
                          err))
            return false;
    }
    return true;
}

static bool update_aliases(struct request *request, struct response *response, struct error *err) {
    const struct doc *body = request_json(request, err), *actions = doc_get(body, "actions");
    if (!body || !embedded_request(request, "", err) ||
        !keys_known(body, "aliases", "actions", err))
        return false;
    for (int apply = 0; apply < 2; apply++) {
        DOC_EACH(action, actions) {
            if (!run_alias_action(request, action, apply, err)) return false;
        }
    }
    return acknowledge(response);
}

static bool put_pipeline(struct request *request, struct response *response, struct error *err) {
    const struct doc *body = request_json(request, err);
    return body && embedded_request(request, "", err) && ingest_check(body, err) &&
           ingest_store(request->environment->data_dir, request_part(request, "id"), body,
                        request->arena, err) &&
           acknowledge(response);
}

/* Those that {id} names. NULL on failure. */
static struct doc *select_pipelines(struct request *request, struct error *err) {
    const char *wanted = request_part(request, "id");
    struct doc *all = embedded_request(request, "", err)
                          ? ingest_load(request->environment->data_dir, request->arena, err)
                          : NULL;
    for (size_t i = all && wanted ? all->count : 0; i--;)
        if (!expression_covers(wanted, all->items[i]->key, NULL))
            doc_remove(all, all->items[i]->key);
    if (!all || !wanted || all->count) return all;
    error_http(err, 404, "resource_not_found_exception", "pipeline [%s] is missing", wanted);
    return NULL;
}

static bool get_pipelines(struct request *request, struct response *response, struct error *err) {
    const struct doc *pipelines = select_pipelines(request, err);
    return pipelines && respond_json(response, pipelines);
}

static bool delete_pipelines(struct request *request, struct response *response,
                             struct error *err) {
    const struct doc *pipelines = select_pipelines(request, err);
    DOC_EACH(pipeline, pipelines) {
        if (!ingest_store(request->environment->data_dir, pipeline->key, NULL, request->arena, err))
            return false;
    }
    return pipelines && acknowledge(response);
}

static bool unsupported(struct request *request, struct response *response UNUSED,
                        struct error *err) {
    return argument_error(err, "the route [%s] is not supported", request->path);
}

static const struct route routes[] = {
    ROUTE("GET", "/", root),
    ROUTE("PUT", "/{index}", create_index),
    ROUTE("GET", "/{index}", get_index),
    ROUTE("DELETE", "/{index}", delete_index),
    ROUTE("GET", "/_mapping", get_mapping),
    ROUTE("GET", "/{index}/_mapping", get_mapping),
    ROUTE("PUT POST", "/{index}/_mapping", put_mapping),
    ROUTE("GET", "/_settings", get_settings),
    ROUTE("GET", "/{index}/_settings", get_settings),
    ROUTE("PUT", "/{index}/_settings", put_settings),
    ROUTE("GET POST", "/_refresh", refresh),
    ROUTE("GET POST", "/{index}/_refresh", refresh),
    ROUTE("GET", "/_alias", get_aliases),
    ROUTE("GET", "/_alias/{alias}", get_aliases),
    ROUTE("GET", "/{index}/_alias", get_aliases),
    ROUTE("GET", "/{index}/_alias/{alias}", get_aliases),
    ROUTE("PUT POST DELETE", "/{index}/_alias/{alias}", set_alias),
    ROUTE("POST", "/_aliases", update_aliases),
    ROUTE("POST", "/{index}/_doc", document_put),
    ROUTE("PUT POST", "/{index}/_doc/{id}", document_put),
    ROUTE("GET", "/{index}/_doc/{id}", document_get),
    ROUTE("DELETE", "/{index}/_doc/{id}", document_delete),
    ROUTE("GET", "/{index}/_source/{id}", document_source),
    ROUTE("PUT POST", "/{index}/_create/{id}", document_create),
    ROUTE("POST", "/{index}/_update/{id}", document_update),
    ROUTE("PUT POST", "/_bulk", documents_bulk),
    ROUTE("PUT POST", "/{index}/_bulk", documents_bulk),
    ROUTE("GET POST", "/_search", documents_search),
    ROUTE("GET POST", "/{index}/_search", documents_search),
    ROUTE("GET POST", "/_count", documents_count),
    ROUTE("GET POST", "/{index}/_count", documents_count),
    ROUTE("GET", "/_ingest/pipeline", get_pipelines),
    ROUTE("GET", "/_ingest/pipeline/{id}", get_pipelines),
    ROUTE("PUT", "/_ingest/pipeline/{id}", put_pipeline),
    ROUTE("DELETE", "/_ingest/pipeline/{id}", delete_pipelines),
    ROUTE("POST", "/{index}/_delete_by_query", unsupported),
    ROUTE("POST", "/{index}/_update_by_query", unsupported),
    {0},
};

const struct api api_indices = {routes, write_elastic_error, indices_close};
