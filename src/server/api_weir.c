/* api_weir.c: Weir's own routes: health, metrics, pipelines and the console's files. */
#include "base/embedded.h"
#include "server/catalog.h"
#include "server/metrics.h"
#include "server/pipeline_kind.h"

#define SETTLE_MS 20000

static bool health(struct request *request UNUSED, struct response *response,
                   struct error *err UNUSED) {
    buffer_add_text(&response->body, "{\"status\":\"ok\",\"version\":\"" WEIR_VERSION "\"}\n");
    return true;
}

static bool ready(struct request *request, struct response *response, struct error *err) {
    if (!catalog_catch_up(request->catalog, err))
        return error_http(err, 503, NULL, "Kafka cannot be reached");
    return health(request, response, err);
}

static struct doc *all_statuses(struct request *request) {
    struct doc *list = doc_new(request->arena, DOC_LIST);
    struct error deleted_meanwhile;
    for (struct definition **definition = catalog_list(request->catalog, NULL, request->arena);
         *definition; definition++) {
        struct doc *status = catalog_status(request->catalog, (*definition)->name, request->arena,
                                            &deleted_meanwhile);
        if (status) doc_push(request->arena, list, status);
    }
    return list;
}

static bool metrics(struct request *request, struct response *response, struct error *err UNUSED) {
    metrics_write(response, all_statuses(request));
    return true;
}

static bool list(struct request *request, struct response *response, struct error *err UNUSED) {
    struct doc *body = doc_new(request->arena, DOC_MAP);
    doc_set(request->arena, body, "pipelines", all_statuses(request));
    return respond_json(response, body);
}

static bool show(struct request *request, struct response *response, struct error *err) {
    const struct doc *status =
        catalog_status(request->catalog, request_part(request, "name"), request->arena, err);
    return status && respond_json(response, status);
}

static bool deploy(struct request *request, struct response *response, struct error *err) {
    struct doc *spec = request_json(request, err);
    if (!spec) return false;
    const char *node = doc_text(doc_get(spec, "node"), NULL);
    doc_remove(spec, "node");
    DOC_EACH(item, spec) {
        bool is_text = !strcmp(item->key, "text") || !strcmp(item->key, "folder") ||
                       !strcmp(item->key, "name") || !strcmp(item->key, "mode");
        if (is_text ? item->type != DOC_TEXT
                    : strcmp(item->key, "parameters") != 0 || item->type != DOC_MAP)
            return error_http(err, 400, NULL,
                              "a deploy takes text, name, folder, mode and node as text, and "
                              "parameters as a map; not \"%s\" as %s",
                              item->key, doc_type_name(item));
    }
    bool replaced;
    const char *name = pipeline_deploy(request->catalog, request->environment, spec, node,
                                       &replaced, request->arena, err);
    if (!name) return false;
    catalog_await(request->catalog, name, SETTLE_MS);
    doc_set_text(request->arena, request->parts, "name", name);
    response->status = replaced ? 200 : 201;
    return show(request, response, err);
}

static bool switch_to(struct request *request, bool enabled, struct response *response,
                      struct error *err) {
    struct catalog *catalog = request->catalog;
    const char *name = request_part(request, "name");
    catalog_lock(catalog);
    struct definition *definition = catalog_need(catalog, name, request->arena, err);
    const struct doc *status =
        definition ? catalog_status(catalog, name, request->arena, err) : NULL;
    if (status) {
        definition->starts +=
            enabled && str_is(str_of(doc_text(doc_get(status, "state"), "")), "failed");
        definition->enabled = enabled;
        definition->stop = request_flag(request, "force", false) ? STOP_FORCED : STOP_GRACEFUL;
    }
    bool ok = status && catalog_put(catalog, definition, err);
    catalog_unlock(catalog);
    if (ok) catalog_await(catalog, name, SETTLE_MS);
    return ok && show(request, response, err);
}

static bool start(struct request *request, struct response *response, struct error *err) {
    return switch_to(request, true, response, err);
}

static bool stop(struct request *request, struct response *response, struct error *err) {
    return switch_to(request, false, response, err);
}

static bool delete (struct request *request, struct response *response, struct error *err) {
    const char *name = request_part(request, "name");
    return catalog_need(request->catalog, name, request->arena, err) &&
           catalog_delete(request->catalog, name, err) &&
           respond_json(response, doc_new(request->arena, DOC_MAP));
}

static bool upkeep(struct request *request, enum upkeep action, struct response *response,
                   struct error *err) {
    return catalog_upkeep(request->catalog, request_part(request, "name"), action, err) &&
           show(request, response, err);
}

static bool reset(struct request *request, struct response *response, struct error *err) {
    return upkeep(request, UPKEEP_RESET, response, err);
}

static bool replay(struct request *request, struct response *response, struct error *err) {
    return upkeep(request, UPKEEP_REPLAY, response, err);
}

static bool purge(struct request *request, struct response *response, struct error *err) {
    return upkeep(request, UPKEEP_PURGE, response, err);
}

struct page {
    struct buffer *out;
    int64_t skip, limit;
};

static bool add_reject(void *argument, struct str line) {
    struct page *page = argument;
    if (page->skip-- > 0) return true;
    if (page->limit-- <= 0) return false;
    buffer_add_str(page->out, line);
    buffer_add_char(page->out, '\n');
    return true;
}

static bool rejects(struct request *request, struct response *response, struct error *err) {
    struct page page = {.out = &response->body, .limit = 10000};
    if (!request_int(request, "from", 0, INT64_MAX, &page.skip, err) ||
        !request_int(request, "limit", 0, INT64_MAX, &page.limit, err))
        return false;
    response->content_type = "application/x-ndjson";
    return catalog_rejects(request->catalog, request_part(request, "name"), add_reject, &page, err);
}

static bool console_file(struct request *request, struct response *response, struct error *err) {
    static const char *const types[][2] = {{".html", "text/html; charset=utf-8"},
                                           {".css", "text/css"},
                                           {".js", "text/javascript"},
                                           {".svg", "image/svg+xml"}};
    const char *name = request_part(request, "file");
    const struct embedded_file *file =
        embedded_file_find(arena_printf(request->arena, "web/%s", name ? name : "index.html"));
    if (!file) return error_http(err, 404, NULL, "no route serves GET %s", request->path);
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (str_ends(str_of(file->path), str_of(types[i][0]))) response->content_type = types[i][1];
    buffer_add(&response->body, file->data, file->size);
    return true;
}

static const struct route routes[] = {
    {"GET", "/_weir", console_file, true},
    {"GET", "/_weir/{file}", console_file, true},
    {"GET", "/_weir/health", health, true},
    {"GET", "/_weir/ready", ready, true},
    {"GET", "/_weir/metrics", metrics, false},
    {"GET", "/_weir/pipelines", list, false},
    {"POST", "/_weir/pipelines", deploy, false},
    {"GET", "/_weir/pipelines/{name}", show, false},
    {"DELETE", "/_weir/pipelines/{name}", delete, false},
    {"POST", "/_weir/pipelines/{name}/start", start, false},
    {"POST", "/_weir/pipelines/{name}/stop", stop, false},
    {"POST", "/_weir/pipelines/{name}/reset", reset, false},
    {"GET", "/_weir/pipelines/{name}/rejects", rejects, false},
    {"DELETE", "/_weir/pipelines/{name}/rejects", purge, false},
    {"POST", "/_weir/pipelines/{name}/rejects/replay", replay, false},
    {0},
};

const struct api api_weir = {.routes = routes, .write_error = write_plain_error};
