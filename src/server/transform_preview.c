/* transform_preview.c: _preview: the transform's own plan, run on empty state and delivered
 * nowhere. */
#include "engine/admin.h"
#include "front/elasticsearch.h"
#include "record/row.h"
#include "search/ingest.h"
#include "server/elastic.h"
#include "store/index_transform.h"
#include "store/ingest_store.h"

#define PREVIEW_ROWS 100

struct sample {
    struct arena *arena;
    struct str rows[PREVIEW_ROWS];
    size_t count;
    const char *reject; /* The reason of the first. */
};

static void take_rows(void *argument, const struct plan_stage *stage, struct chunk *chunk) {
    struct sample *sample = argument;
    struct buffer json = {0};
    for (uint32_t row = 0;
         stage->role == ROLE_DESTINATION && row < chunk->count && sample->count < PREVIEW_ROWS;
         row++) {
        if (chunk_is_deleted(chunk, row)) continue;
        json.size = 0;
        row_add_json(&json, chunk, row);
        sample->rows[sample->count++] = arena_copy(sample->arena, buffer_str(&json));
    }
    buffer_release(&json);
}

static void take_reject(void *argument, const struct plan_stage *stage UNUSED, struct str line) {
    struct sample *sample = argument;
    struct error ignored;
    if (!sample->reject)
        sample->reject = doc_text(
            doc_get(doc_parse(sample->arena, arena_copy(sample->arena, line), &ignored), "reason"),
            "a document was rejected");
}

/* The definition given, or the one named. NULL on failure. */
static struct doc *find_body(struct request *request, struct error *err) {
    const char *id = request_part(request, "id");
    struct doc *body = request_json(request, err);
    if (!body) return NULL;
    if (!id == !body->count) {
        argument_error(
            err, "%s",
            id ? "Please provide either a transform [id] or the config object but not both"
               : "Please provide a transform [id] or the config object");
        return NULL;
    }
    if (!id) return body;
    const struct definition *definition =
        catalog_get(request->catalog, TRANSFORM_KIND, id, request->arena);
    if (!definition) transform_missing(id, err);
    return definition ? doc_get(definition->spec, "definition") : NULL;
}

static bool run_preview(const struct request *request, const struct doc *definition,
                        struct sample *sample, struct error *err) {
    struct plan *plan = elasticsearch_compile(definition, NULL, 0, request->environment, err);
    bool ok =
        plan &&
        admin_preview(
            plan, &(struct preview){.chunk = take_rows, .reject = take_reject, .argument = sample},
            err);
    plan_destroy(plan);
    if (!ok && err->error_class != ERROR_TEMPORARY) err->status = 400;
    return ok && (!sample->reject || argument_error(err, "%s", sample->reject));
}

/* The destination's `properties`. NULL on failure. */
static struct doc *deduce(const struct request *request, struct doc *definition,
                          struct error *err) {
    struct arena *arena = request->arena;
    if (!request->environment->elasticsearch) {
        const struct pivot *function =
            transform_validate(request->environment->data_dir, definition, arena, err);
        return function ? pivot_deduce(function, arena) : NULL;
    }
    if (doc_path(definition, "dest.pipeline")) {
        argument_error(err, "a preview with [dest.pipeline] is not supported with --elasticsearch");
        return NULL;
    }
    if (!doc_path(definition, "dest.index"))
        doc_set_text(arena, doc_set_map(arena, definition, "dest"), "index", "transform-preview");
    return cluster_validate(request, definition, err) ? cluster_deduce(request, definition, err)
                                                      : NULL;
}

bool transform_preview(struct request *request, struct response *response, struct error *err) {
    struct arena *arena = request->arena;
    const struct environment *environment = request->environment;
    const struct doc *body = parameters_known(request, "", err) ? find_body(request, err) : NULL;
    struct doc *definition =
        body ? transform_normalize(body, NULL, environment->elasticsearch, arena, err) : NULL;
    struct doc *properties = definition ? deduce(request, definition, err) : NULL;
    if (!properties) return false;
    doc_remove(definition, "sync");
    doc_remove(doc_get(definition, "settings"), "docs_per_second");
    const char *pipeline = doc_text(doc_path(definition, "dest.pipeline"), NULL);
    const struct doc *pipelines = ingest_load(environment->data_dir, arena, err),
                     *steps = pipeline ? doc_get(pipelines, pipeline) : NULL;
    struct sample sample = {.arena = arena};
    if (!pipelines || !run_preview(request, definition, &sample, err)) return false;
    buffer_add_text(&response->body, "{\"preview\":[");
    for (size_t i = 0; i < sample.count; i++) {
        struct document document = {STR("transform-preview"), STR("_id"), sample.rows[i]};
        if (steps && !ingest_run(steps, &document, clock_wall_us(), arena, err)) return false;
        buffer_printf(&response->body, "%s%.*s", i ? "," : "", STR_ARG(document.source));
    }
    buffer_printf(&response->body, "],\"generated_dest_index\":%s}\n",
                  doc_json(arena, transform_destination(definition, properties, arena)));
    return true;
}
