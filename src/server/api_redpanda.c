/* api_redpanda.c: Redpanda's /v1/transform routes, and a transform's logs. */
#include "base/hash.h"
#include "base/map.h"
#include "base/text.h"
#include "connector/topic/driver.h"
#include "front/transform.h"
#include "server/catalog.h"
#include "server/route.h"
#include "wasm/host.h"
#include "wasm/output.h"

#define KIND "transform"
#define START_WAIT_MS 120000

static struct plan *compile(const struct definition *definition, const char *module_path,
                            const struct environment *environment, struct error *err) {
    return transform_compile(definition->spec, module_path, environment, err);
}

const struct kind kind_transform = {.name = KIND, .compile = compile};

static const char *input_of(const struct doc *spec) {
    return doc_text(doc_get(spec, "input_topic"), "");
}

static bool check_topic(const struct request *request, const char *topic, struct error *err) {
    struct topic_target target = topic_of(request->environment, topic);
    unsigned count;
    if (topic_check_name(topic, err) && topic_count_partitions(&target, &count, err)) return true;
    err->status = err->error_class == ERROR_TEMPORARY ? 503 : 400;
    return false;
}

static bool check_topics(const struct request *request, const struct doc *spec, struct error *err) {
    DOC_EACH(topic, doc_get(spec, "output_topics")) {
        if (!check_topic(request, topic->text, err)) return false;
    }
    return check_topic(request, input_of(spec), err);
}

static void reach_outputs(struct map *reached, const struct doc *spec) {
    DOC_EACH(topic, doc_get(spec, "output_topics")) {
        map_entry(reached, str_of(topic->text))->value = topic;
    }
}

/* Follows records from the new transform's outputs through all the others. */
static bool check_no_cycle(const struct request *request, const struct doc *spec,
                           struct error *err) {
    struct definition **all = catalog_list(request->catalog, KIND, request->arena);
    struct map reached = {0};
    reach_outputs(&reached, spec);
    for (size_t i = 0; i < reached.count; i++)
        for (struct definition **other = all; *other; other++)
            if (str_is(reached.entries[i].key, input_of((*other)->spec)))
                reach_outputs(&reached, (*other)->spec);
    bool has_cycle = map_get(&reached, str_of(input_of(spec))) != NULL;
    map_release(&reached);
    return !has_cycle || error_http(err, 400, NULL,
                                    "this would make a cycle: what the transform writes would come "
                                    "back to its input \"%s\"",
                                    input_of(spec));
}

static bool check_same_topics(const struct definition *old, const struct doc *spec,
                              struct error *err) {
    if (!old || (!strcmp(input_of(old->spec), input_of(spec)) &&
                 doc_equal(doc_get(old->spec, "output_topics"), doc_get(spec, "output_topics"))))
        return true;
    error_http(err, 400, NULL, "transform \"%s\" cannot change its input or output topics",
               old->name);
    return error_hint(err, "Delete it first, or deploy under another name.");
}

/* Waits for the start. If that fails for good, puts back what was there, and says why. */
static bool confirm_start(struct request *request, const struct definition *next,
                          struct definition *old, struct error *err) {
    catalog_await(request->catalog, next->name, START_WAIT_MS);
    struct error ignored;
    const struct doc *status =
        catalog_status(request->catalog, next->name, request->arena, &ignored);
    if (strcmp(doc_text(doc_get(status, "state"), ""), "failed") != 0) return true;
    if (old) old->starts = next->starts + 1;
    if (!(old ? catalog_put(request->catalog, old, err)
              : catalog_delete(request->catalog, next->name, err)))
        return false;
    return error_http(
        err, 400, NULL, "%s",
        doc_text(doc_path(status, "last_error.message"), "the transform did not start"));
}

static bool deploy(struct request *request, struct response *response, struct error *err) {
    struct str module = request->body;
    struct doc *spec = doc_parse_front(request->arena, &module, err);
    if (!spec || !transform_check(spec, request->arena, err)) return false;

    if (module.size > WASM_MODULE_BYTES_MAX)
        return error_http(err, 400, NULL, "the module is larger than %s",
                          show_size(WASM_MODULE_BYTES_MAX).text);
    if (!wasm_check_module(module, err) || !check_topics(request, spec, err)) return false;
    struct definition next = {
        .name = doc_text(doc_get(spec, "name"), ""), .kind = KIND, .spec = spec, .enabled = true};
    catalog_lock(request->catalog);
    struct definition *old = catalog_get(request->catalog, KIND, next.name, request->arena);
    next.starts = old ? old->starts + 1 : 0;
    if (!old) module_output_remove(next.name, request->environment->data_dir);
    bool ok = check_same_topics(old, spec, err) && check_no_cycle(request, spec, err);
    if (ok) next.module = catalog_add_module(request->catalog, module, request->arena, err);
    ok = ok && next.module && catalog_put(request->catalog, &next, err);
    catalog_unlock(request->catalog);
    if (!ok || !confirm_start(request, &next, old, err)) return false;
    if (old) catalog_drop_module(request->catalog, old->module);
    return respond_json(response, doc_new(request->arena, DOC_MAP));
}

static const char *state_of(const struct definition *definition, const struct doc *share) {
    const char *state = doc_text(doc_get(share, "state"), "");
    if (!definition->enabled) return "inactive";
    if (!strcmp(state, "running") || !strcmp(state, "idle")) return "running";
    return !strcmp(state, "retrying") || !strcmp(state, "failed") ? "errored" : "unknown";
}

static const struct doc *origin_of(const struct doc *share) {
    const struct doc *origins = doc_get(share, "origins");
    return origins && origins->count ? origins->items[0] : NULL;
}

/* A list of {node_id, partition, status, lag}; or, for the debug route, of committed offsets. */
static void add_partitions(struct request *request, const struct definition *definition,
                           bool as_offsets, struct doc *list) {
    struct arena *arena = request->arena;
    struct error ignored;
    const struct doc *status = catalog_status(request->catalog, definition->name, arena, &ignored);
    DOC_EACH(share, doc_get(status, "shares")) {
        const char *node = doc_text(doc_get(share, "node"), NULL);
        DOC_EACH(offset, doc_get(origin_of(share), "offset")) {
            int64_t partition;
            if (!str_to_int(str_of(offset->key), &partition)) continue;
            struct doc *entry = doc_push(arena, list, doc_new(arena, DOC_MAP));
            if (as_offsets)
                doc_set_text(arena, entry, "transform_name", definition->name);
            else
                doc_set_int(arena, entry, "node_id",
                            node ? (int64_t)(checksum(str_of(node), 0) >> 33) : 0);
            doc_set_int(arena, entry, "partition", partition);
            if (as_offsets) {
                doc_set_int(arena, entry, "offset", doc_int(offset, 0) - 1);
                continue;
            }
            if (node) doc_set_text(arena, entry, "node", node);
            doc_set_text(arena, entry, "status", state_of(definition, share));
            doc_set_int(arena, entry, "lag",
                        doc_int(doc_get(doc_get(origin_of(share), "lags"), offset->key), 0));
        }
    }
}

static bool list(struct request *request, struct response *response, struct error *err UNUSED) {
    struct arena *arena = request->arena;
    struct doc *all = doc_new(arena, DOC_LIST);
    for (struct definition **each = catalog_list(request->catalog, KIND, arena); *each; each++) {
        const struct doc *spec = (*each)->spec;
        struct doc *entry = doc_push(arena, all, doc_new(arena, DOC_MAP));
        doc_set_text(arena, entry, "name", (*each)->name);
        doc_set_text(arena, entry, "input_topic", input_of(spec));
        doc_set(arena, entry, "output_topics", doc_copy(arena, doc_get(spec, "output_topics")));
        struct doc *variables = doc_set_list(arena, entry, "environment");
        DOC_EACH(variable, doc_get(spec, "environment")) {
            doc_set_text(arena, doc_push(arena, variables, doc_copy(arena, variable)), "value",
                         "***");
        }
        doc_set_text(arena, entry, "compression", doc_text(doc_get(spec, "compression"), "none"));
        add_partitions(request, *each, false, doc_set_list(arena, entry, "status"));
    }
    return respond_json(response, all);
}

static bool committed_offsets(struct request *request, struct response *response,
                              struct error *err UNUSED) {
    struct doc *all = doc_new(request->arena, DOC_LIST);
    for (struct definition **each = catalog_list(request->catalog, KIND, request->arena); *each;
         each++)
        add_partitions(request, *each, true, all);
    return respond_json(response, all);
}

/* A transform's offsets go when it does, so none are left to collect. */
static bool collect_garbage(struct request *request, struct response *response,
                            struct error *err UNUSED) {
    return respond_json(response, doc_new(request->arena, DOC_MAP));
}

static bool remove_transform(struct request *request, struct response *response,
                             struct error *err) {
    const char *name = request_part(request, "name");
    if (catalog_get(request->catalog, KIND, name, request->arena) &&
        !catalog_delete(request->catalog, name, err))
        return false;
    return respond_json(response, doc_new(request->arena, DOC_MAP));
}

static bool apply_patch(struct definition *definition, const struct doc *patch, struct arena *arena,
                        struct error *err) {
    DOC_EACH(item, patch) {
        if (!strcmp(item->key, "is_paused") && item->type == DOC_BOOL) {
            definition->starts += !definition->enabled;
            definition->enabled = !doc_bool(item, false);
        } else if (!strcmp(item->key, "env"))
            doc_set(arena, definition->spec, "environment", doc_copy(arena, item));
        else if (!strcmp(item->key, "compression"))
            doc_set(arena, definition->spec, "compression", doc_copy(arena, item));
        else
            return error_http(
                err, 400, NULL,
                "\"%s\" cannot be set so: give is_paused (true or false), env or compression",
                item->key);
    }
    return transform_check(definition->spec, arena, err);
}

static bool patch_meta(struct request *request, struct response *response, struct error *err) {
    const char *name = request_part(request, "name");
    const struct doc *patch = request_json(request, err);
    if (!patch) return false;
    catalog_lock(request->catalog);
    struct definition *definition = catalog_get(request->catalog, KIND, name, request->arena);
    bool ok = definition ? apply_patch(definition, patch, request->arena, err)
                         : error_http(err, 400, NULL, "there is no transform named \"%s\"", name);
    struct plan *plan = ok ? catalog_compile(request->catalog, definition, err) : NULL;
    ok = plan && catalog_put(request->catalog, definition, err);
    catalog_unlock(request->catalog);
    plan_destroy(plan);
    if (ok) catalog_await(request->catalog, name, START_WAIT_MS);
    return ok && respond_json(response, doc_new(request->arena, DOC_MAP));
}

/* {logs: [{time_ms, time_us, level, message}], next}. With ?from=NEXT, only what is new. */
static bool logs(struct request *request, struct response *response, struct error *err) {
    const char *name = request_part(request, "name");
    if (!catalog_get(request->catalog, KIND, name, request->arena))
        return error_http(err, 404, NULL, "there is no transform named \"%s\"", name);
    struct arena *arena = request->arena;
    int64_t next = 0;
    if (!request_int(request, "from", INT64_MIN, INT64_MAX, &next, err)) return false;
    struct doc *answer = doc_new(arena, DOC_MAP),
               *events = catalog_logs(request->catalog, name, next, arena, err);
    if (!events) return false;
    DOC_EACH(event, events) {
        next = doc_int(doc_get(event, "time_us"), next);
        doc_set_int(arena, event, "time_ms", next / 1000);
    }
    doc_set(arena, answer, "logs", events);
    doc_set_int(arena, answer, "next", next);
    return respond_json(response, answer);
}

static const struct route routes[] = {
    {"POST", "/v1/transform/deploy", deploy, false},
    {"GET", "/v1/transform", list, false},
    {"DELETE", "/v1/transform/{name}", remove_transform, false},
    {"PUT", "/v1/transform/{name}/meta", patch_meta, false},
    {"GET", "/_weir/pipelines/{name}/logs", logs, false},
    {"GET", "/v1/transform/debug/committed_offsets", committed_offsets, false},
    {"POST", "/v1/transform/debug/committed_offsets/garbage_collect", collect_garbage, false},
    {0},
};

const struct api api_redpanda = {.routes = routes, .write_error = write_plain_error};
