/* index_writer.c: indexing, updating and deleting documents. */
#include "store/index_writer.h"
#include "base/clock.h"
#include "base/hash.h"
#include "base/json.h"
#include "base/text.h"
#include "record/chunk.h"
#include "search/ingest.h"
#include "search/mapping.h"
#include "store/ingest_store.h"

bool writer_begin(struct index_writer *writer, const char *data_dir, const char *name,
                  struct error *err) {
    *writer = (struct index_writer){
        .data_dir = data_dir, .id_base = (uint64_t)clock_wall_us(), .id_count = random_u64() << 24};
    struct arena *arena = &writer->arena;
    struct index_view *view = &writer->view;
    bool created;
    name = arena_strdup(arena, name);
    if (!indices_find_target(data_dir, name, arena, view, err)) return false;
    if (!view->index && !(index_create(data_dir, name, NULL, &created, arena, err) &&
                          indices_find_target(data_dir, name, arena, view, err)))
        return false;
    if (view->index && !(writer->open = index_begin(view->index, err))) return false;
    if (view->index && !index_meta(view->index, arena, &view->meta, err)) return false;
    if (!view->meta)
        return error_set(err, ERROR_TEMPORARY, "index [%s] was deleted during the write", name);
    writer->mapper = mapper_create(arena, doc_get(view->meta, "mappings"));
    writer->default_pipeline = doc_text(doc_path(view->meta, "settings.default_pipeline"), NULL);
    writer->final_pipeline = doc_text(doc_path(view->meta, "settings.final_pipeline"), NULL);
    return true;
}

bool writer_end(struct index_writer *writer, bool ok, struct error *err) {
    if (writer->open) {
        if (ok && mapper_changed(writer->mapper))
            ok = index_set_meta(writer->view.index, writer->view.meta, &writer->arena, err);
        ok = index_end(writer->view.index, ok, err);
    }
    arena_release(&writer->arena);
    arena_release(&writer->scratch);
    *writer = (struct index_writer){0};
    return ok;
}

/* They rise with time, so that new ids land together at the end of the table's index. */
static struct str generate_id(struct index_writer *writer) {
    static const char digits[] = "-0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ_abcdefghijklmnopqrstuvwxyz";
    char *id = arena_alloc(&writer->scratch, 20);
    for (int i = 0; i < 9; i++) id[i] = digits[writer->id_base >> (48 - 6 * i) & 63];
    for (int i = 0; i < 11; i++) id[9 + i] = digits[writer->id_count >> (60 - 6 * i) & 63];
    writer->id_count++;
    return (struct str){id, 20};
}

static bool run_pipeline(struct index_writer *writer, const char *name, struct document *document,
                         struct error *err) {
    if (!name || !strcmp(name, "_none")) return true;
    if (!writer->pipelines) writer->pipelines = ingest_load(writer->data_dir, &writer->arena, err);
    if (!writer->pipelines) return false;
    const struct doc *pipeline = doc_get(writer->pipelines, name);
    if (!pipeline) return argument_error(err, "pipeline with id [%s] does not exist", name);
    return ingest_run(pipeline, document, clock_wall_us(), &writer->scratch, err);
}

static void merge_fields(struct arena *arena, struct doc *into, const struct doc *from) {
    DOC_EACH(item, from) {
        struct doc *old = doc_get(into, item->key);
        if (doc_is(old, DOC_MAP) && item->type == DOC_MAP)
            merge_fields(arena, old, item);
        else
            doc_set(arena, into, item->key, doc_copy(arena, item));
    }
}

/* Turns the request in *source into the new document; null if nothing changes. */
static bool resolve_update(struct arena *arena, struct str id, struct str old, struct str *source,
                           struct error *err) {
    const struct doc *body = doc_parse(arena, *source, err), *fields = doc_get(body, "doc");
    if (!body) return false;
    if (doc_get(body, "script"))
        return argument_error(err, "an update by [script] is not supported");
    if (!keys_known(body, "UpdateRequest", "doc upsert doc_as_upsert detect_noop", err))
        return false;
    if (!doc_is(fields, DOC_MAP)) return rule_error(err, "script or doc is missing");
    if (!old.data) {
        const struct doc *fresh =
            doc_bool(doc_get(body, "doc_as_upsert"), false) ? fields : doc_get(body, "upsert");
        if (!doc_is(fresh, DOC_MAP))
            return error_http(err, 404, "document_missing_exception", "[%.*s]: document missing",
                              STR_ARG(id));
        *source = str_of(doc_json(arena, fresh));
        return true;
    }
    struct doc *before = doc_parse(arena, old, err);
    if (!before) return false;
    struct doc *after = doc_copy(arena, before);
    merge_fields(arena, after, fields);
    *source = str_of(doc_bool(doc_get(body, "detect_noop"), true) && doc_equal(before, after)
                         ? NULL
                         : doc_json(arena, after));
    return true;
}

static bool check_body(struct str body, struct error *err) {
    size_t fault_at = 0;
    const char *fault = body.size > RECORD_BYTES_MAX  ? "it is larger than 16 MiB"
                        : !str_starts(body, STR("{")) ? "it is not a JSON object"
                                                      : json_check(body, &fault_at);
    return !fault || error_http(err, 400, "document_parsing_exception",
                                "failed to parse the document at byte %zu: %s", fault_at, fault);
}

static bool run_pipelines(struct index_writer *writer, const struct write *write,
                          struct document *document, struct error *err) {
    return run_pipeline(writer, write->pipeline ? write->pipeline : writer->default_pipeline,
                        document, err) &&
           run_pipeline(writer, writer->final_pipeline, document, err);
}

bool writer_apply(struct index_writer *writer, struct write *write, struct error *err) {
    struct arena *arena = &writer->scratch;
    arena_reset(arena);
    struct stored old = {0}, next = {.document = {str_of(writer->view.name), write->id, {0}}};
    struct document *document = &next.document;
    if (write->kind != WRITE_DELETE && !check_body(document->source = str_trim(write->body), err))
        return false;
    if (write->kind <= WRITE_CREATE && !run_pipelines(writer, write, document, err)) return false;
    if (document->id.data ? !document->id.size || document->id.size > DOCUMENT_ID_BYTES_MAX ||
                                !utf8_valid(document->id)
                          : write->kind > WRITE_CREATE)
        return argument_error(err, "an id must be 1 to %d bytes of UTF-8", DOCUMENT_ID_BYTES_MAX);
    writer->broken =
        document->id.data && !index_get(writer->view.index, document->id, arena, &old, err);
    if (writer->broken) return false;
    struct str id = write->id = document->id.data ? document->id : generate_id(writer);
    bool exists = old.document.source.data;
    if (exists && write->kind == WRITE_CREATE)
        return error_http(err, 409, "version_conflict_engine_exception",
                          "[%.*s]: version conflict, document already exists", STR_ARG(id));
    if (write->kind == WRITE_UPDATE &&
        !resolve_update(arena, id, old.document.source, &document->source, err))
        return false;
    if (write->kind == WRITE_UPDATE && document->source.data &&
        !run_pipelines(writer, write, document, err))
        return false;
    write->sequence = old.sequence;
    write->version = MAX(old.version, 1);
    write->result = write->kind == WRITE_DELETE ? (exists ? "deleted" : "not_found")
                    : !document->source.data    ? "noop"
                    : exists                    ? "updated"
                                                : "created";
    if (!document->source.data && !(exists && write->kind == WRITE_DELETE)) return true;
    if (document->source.data && !mapper_admit(writer->mapper, document->source, arena, err))
        return false;
    document->id = id;
    write->version = next.version = old.version + 1;
    writer->broken = !index_put(writer->view.index, &next, err);
    write->sequence = next.sequence;
    return !writer->broken;
}
