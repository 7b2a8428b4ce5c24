/* index_transform.c: checking a transform's source, and making its destination. */
#include "store/index_transform.h"
#include "base/clock.h"
#include "store/ingest_store.h"

#define TRIAL_DOCUMENTS 50

const struct pivot *transform_bind(const char *data_dir, const struct doc *definition,
                                   struct arena *arena, struct error *err) {
    struct index_views views;
    if (!indices_resolve(data_dir, transform_source(definition, arena), true, arena, &views, err))
        return NULL;
    struct schema schema = {indices_mappings(views, arena),
                            doc_path(definition, "source.runtime_mappings")};
    if (!query_compile(arena, doc_path(definition, "source.query"), &schema, 0, err)) return NULL;
    return transform_function(definition, schema.mappings, arena, err);
}

static bool check_destination(const char *data_dir, const struct doc *definition,
                              struct arena *arena, struct error *err) {
    const char *name = doc_text(doc_path(definition, "dest.index"), NULL),
               *pipeline = doc_text(doc_path(definition, "dest.pipeline"), NULL),
               *source = transform_source(definition, arena);
    struct index_view view = {0};
    if (name && !indices_find_target(data_dir, name, arena, &view, err)) return false;
    if (name && expression_covers(source, view.name, doc_get(view.meta, "aliases")))
        return argument_error(err, "Destination index [%s] is included in source expression [%s]",
                              name, source);
    const struct doc *aliases = doc_path(definition, "dest.aliases");
    DOC_EACH(item, aliases) {
        const char *alias = doc_text(doc_get(item, "alias"), "");
        if (expression_covers(source, alias, NULL))
            return argument_error(
                err, "Destination index [%s] is included in source expression [%s]", alias, source);
    }
    if (!pipeline) return true;
    const struct doc *pipelines = ingest_load(data_dir, arena, err);
    return pipelines && (doc_get(pipelines, pipeline) ||
                         argument_error(err, "Pipeline with id [%s] could not be found", pipeline));
}

const struct pivot *transform_validate(const char *data_dir, const struct doc *definition,
                                       struct arena *arena, struct error *err) {
    const struct pivot *function = transform_bind(data_dir, definition, arena, err);
    if (function && check_destination(data_dir, definition, arena, err)) return function;
    if (err->type) validation_error(err, "%s", arena_strdup(arena, err->message));
    return NULL;
}

static bool try_document(const struct pivot *function, const struct query *query,
                         const struct document *document, struct arena *arena, struct error *err) {
    bool wanted = document->source.data;
    if (wanted && !query_match(query, document, arena, &wanted, err)) return false;
    for (size_t i = 0; wanted && i < function->group_count; i++) {
        struct values keys;
        if (!group_keys(&function->groups[i], document, arena, &keys, err)) return false;
        wanted = keys.count > 0;
    }
    struct buffer inputs = {0};
    bool ok = !wanted || pivot_add_inputs(function, document, arena, &inputs, err);
    buffer_release(&inputs);
    return ok;
}

bool transform_try(const char *data_dir, const struct doc *definition, struct arena *arena,
                   struct error *err) {
    const struct pivot *function = transform_validate(data_dir, definition, arena, err);
    struct index_views views;
    if (!function ||
        !indices_resolve(data_dir, transform_source(definition, arena), false, arena, &views, err))
        return false;
    for (size_t i = 0; i < views.count; i++) {
        struct schema schema = {doc_get(views.items[i].meta, "mappings"),
                                doc_path(definition, "source.runtime_mappings")};
        const struct query *query = query_compile(arena, doc_path(definition, "source.query"),
                                                  &schema, clock_wall_us(), err);
        struct stored *items;
        size_t count;
        if (!query || !index_read(views.items[i].index, 0, INT64_MAX, TRIAL_DOCUMENTS, arena,
                                  &items, &count, err))
            return false;
        for (size_t j = 0; j < count; j++)
            if (!try_document(function, query, &items[j].document, arena, err))
                return validation_error(err, "%s", arena_strdup(arena, err->message));
    }
    return true;
}

bool transform_prepare(const char *data_dir, const struct doc *definition, struct arena *arena,
                       struct error *err) {
    const char *name = doc_text(doc_path(definition, "dest.index"), "");
    const struct pivot *function = transform_validate(data_dir, definition, arena, err);
    struct index_view view;
    bool created;
    if (!function ||
        !index_create(data_dir, name,
                      transform_destination(definition, pivot_deduce(function, arena), arena),
                      &created, arena, err) ||
        !indices_find_target(data_dir, name, arena, &view, err))
        return false;
    const struct doc *aliases = view.index ? doc_path(definition, "dest.aliases") : NULL;
    DOC_EACH(item, aliases) {
        const char *alias = doc_text(doc_get(item, "alias"), "");
        struct index_views holders = {0};
        if (!index_set_alias(data_dir, view.index, alias, doc_new(arena, DOC_MAP), arena, err))
            return false;
        if (doc_bool(doc_get(item, "move_on_creation"), false) &&
            !indices_resolve(data_dir, alias, false, arena, &holders, err))
            return false;
        for (size_t i = 0; i < holders.count; i++)
            if (holders.items[i].index != view.index &&
                !index_set_alias(data_dir, holders.items[i].index, alias, NULL, arena, err))
                return false;
    }
    return true;
}

bool transform_has_index(const char *data_dir, const struct doc *definition, struct str uuid) {
    struct arena arena = {0};
    struct index_views views;
    bool found = false;
    if (indices_resolve(data_dir, doc_text(doc_path(definition, "dest.index"), ""), false, &arena,
                        &views, &(struct error){0}))
        for (size_t i = 0; i < views.count; i++) found |= str_is(uuid, index_uuid(&views.items[i]));
    arena_release(&arena);
    return found;
}
