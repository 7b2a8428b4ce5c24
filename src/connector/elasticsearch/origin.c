/* origin.c: the elasticsearch origin: each shard's documents, in the order of their writing. */
#include "stage/origin.h"
#include "base/text.h"
#include "connector/elasticsearch/changes.h"
#include "record/row.h"
#include "search/names.h"

#define PAGE_DOCUMENTS 1000

struct sync {
    const char *field;
    int64_t delay;
};

struct config {
    struct cluster_config cluster;
    struct names index;
    const struct doc *query, *sync;
    struct changes_config changes;
    bool keyed, many_indices;
};

struct origin {
    const struct config *config;
    const struct context *context;
    struct cluster cluster;
    struct changes changes;
    bool tracked, written;
    uint64_t limit, emitted;
};

static const struct option_spec sync_options[] = {
    {OPTION(struct sync, field, OPTION_TEXT), .required = true, .help = "A date field."},
    {OPTION(struct sync, delay, OPTION_DURATION), .fallback = "60s", .help = "The least age."},
    {0},
};

static const struct option_spec options[] = {
    {.include = cluster_options, .offset = offsetof(struct config, cluster)},
    {OPTION(struct config, index, OPTION_NAMES), .required = true,
     .help = "Indices, aliases or patterns."},
    {OPTION(struct config, query, OPTION_ANY), .help = "A query, which the cluster evaluates."},
    {OPTION(struct config, sync, OPTION_ANY),
     .help = "`field` and `delay` (default 60s): hold a document back until that field is at least "
             "that old. Without it, documents are read as soon as they are written."},
    {0},
};

static bool configure(void *untyped, struct setup *setup, struct error *err) {
    struct config *config = untyped;
    struct sync sync = {0};
    if (!cluster_configure(&config->cluster, setup, err) ||
        (config->sync && !options_parse(sync_options, config->sync, "sync", setup->folder,
                                        setup->arena, &sync, err)))
        return false;
    if (config->query && !doc_is(config->query, DOC_MAP))
        return doc_error(config->query, err, "`query` must be a map");
    const char *index = expression_join(setup->arena, config->index.items, config->index.count);
    if (!index[0]) return doc_error(setup->body, err, "`index` is empty");
    config->changes = (struct changes_config){index, config->query, sync.field, sync.delay, NULL};
    config->many_indices = strpbrk(index, "*,") != NULL;
    config->keyed = setup->shape.keyed = setup->shape.tracked;
    setup->target = arena_printf(setup->arena, "elasticsearch:%s#%s", config->cluster.shown, index);
    return true;
}

static bool open_origin(const void *config, const struct context *context, void **self,
                        struct error *err) {
    struct origin *origin = *self = NEW(struct origin);
    origin->config = config;
    origin->context = context;
    origin->changes.config = &origin->config->changes;
    return cluster_open(&origin->cluster, &origin->config->cluster, context, err);
}

static void close_origin(void *self) {
    struct origin *origin = self;
    cluster_close(&origin->cluster);
    arena_release(&origin->changes.arena);
    free(origin);
}

static bool poll_origin(void *self, struct poll *poll, struct error *err) {
    struct origin *origin = self;
    origin->tracked = poll->tracked;
    origin->limit = poll->limit;
    origin->emitted = 0;
    if (!changes_load(&origin->changes, origin->context->state, err) ||
        !changes_begin(&origin->changes, &origin->cluster, &origin->written, err))
        return false;
    poll->fresh = origin->written || origin->config->sync;
    return true;
}

static struct value hit_text(const struct doc *hit, const char *name) {
    return value_text(str_of(doc_text(doc_get(hit, name), "")));
}

static void emit_hits(const struct origin *origin, struct piece *piece, const struct doc *hits,
                      const char *index) {
    struct arena *arena = piece->arena;
    struct row_builder builder = row_builder_start(arena, (uint32_t)hits->count);
    int64_t *offsets = ARENA_ARRAY(arena, int64_t, hits->count);
    DOC_EACH(hit, hits) {
        const struct doc *document = doc_get(hit, "_source");
        offsets[builder.chunk->count] = doc_int(doc_get(hit, "_seq_no"), 0);
        row_builder_next(&builder);
        row_builder_set_base(&builder,
                             str_of(doc_is(document, DOC_MAP) ? doc_json(arena, document) : "{}"));
        if (!origin->config->keyed) continue;
        if (origin->config->many_indices)
            row_builder_set_key(&builder, STR("_index"), hit_text(hit, "_index"));
        row_builder_set_key(&builder, STR("_id"), hit_text(hit, "_id"));
    }
    struct source *source = ARENA_NEW(arena, struct source);
    *source = (struct source){.index = arena_strdup(arena, index),
                              .offsets = offsets,
                              .ingested_us = origin->context->batch->started_us};
    builder.chunk->source = source;
    piece_emit(piece, builder.chunk);
}

static bool claim(void *self, struct piece *piece, bool *done, struct error *err) {
    struct origin *origin = self;
    struct changes *changes = &origin->changes;
    struct arena *arena = piece->arena;
    const struct doc *shard = changes_shard(changes);
    *done = !shard || origin->emitted == origin->limit;
    if (*done) return true;
    uint64_t size = MIN(PAGE_DOCUMENTS, origin->limit - origin->emitted);
    const char *index = doc_text(doc_get(shard, "index"), "");
    struct doc *filter = changes_filter_new(changes, arena);
    if (changes->cursor)
        doc_push(arena, filter,
                 cluster_json(arena, "{'range':{'_seq_no':{'gt':%D}}}", changes->cursor));
    /* Through the names that were given, so that an alias's filter applies. */
    doc_push(arena, filter, cluster_json(arena, "{'term':{'_index':%S}}", index));
    const struct doc *answer = cluster_search(
        &origin->cluster, arena, changes->config->index, doc_int(doc_get(shard, "shard"), 0),
        cluster_json(arena,
                     "{'size':%I,'sort':['_seq_no'],'seq_no_primary_term':true,"
                     "'track_total_hits':false,'query':{'bool':{'filter':%D}}}",
                     size, filter),
        err);
    if (!answer) return false;
    const struct doc *hits = doc_path(answer, "hits.hits");
    size_t count = hits ? hits->count : 0;
    origin->emitted += count;
    if (count) emit_hits(origin, piece, hits, index);
    if (count < size)
        changes_next_shard(changes);
    else
        changes->cursor = doc_copy(&changes->arena, doc_get(hits->items[count - 1], "_seq_no"));
    return true;
}

static bool finish(void *self, struct outcome *outcome, struct error *err) {
    struct origin *origin = self;
    if (!origin->tracked) return true;
    outcome->more = changes_shard(&origin->changes) != NULL;
    outcome->moved = origin->emitted || origin->written;
    if (!outcome->more) changes_end(&origin->changes);
    return !outcome->moved || changes_save(&origin->changes, origin->context->state, err);
}

const struct origin_type origin_elasticsearch = {
    .stage = {.name = "elasticsearch",
              .summary = "Reads new and updated documents from Elasticsearch or OpenSearch.",
              .example = "elasticsearch:\n  url: http://localhost:9200\n  index: logs-*\n",
              .options = options,
              .config_size = sizeof(struct config),
              .configure = configure,
              .open = open_origin,
              .close = close_origin},
    .poll = poll_origin,
    .feed = {.claim = claim},
    .finish = finish,
    .status = changes_status,
};
