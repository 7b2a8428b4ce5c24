/* destination.c: the elasticsearch destination. Its spool is the body of a bulk request, with every
 * _id in it, so that sending it twice does no harm and no tag is needed. */
#include "stage/destination.h"
#include "base/fault.h"
#include "base/hash.h"
#include "base/log.h"
#include "base/text.h"
#include "connector/elasticsearch/cluster.h"
#include "record/row.h"
#include "search/field.h"
#include "search/names.h"

#define BULK_BYTES (5 * MIB)

struct config {
    struct cluster_config cluster;
    const char *index, *pipeline;
    struct names key;
    bool refresh, keyed;
    /* What follows when the index was deleted. Mended: upstream sends everything again. */
    enum { LOSS_MENDED, LOSS_WARNS, LOSS_FAILS } on_loss;
};

struct destination {
    const struct config *config;
    const struct context *context;
    struct cluster cluster;
    struct arena arena;
    bool has_index;
    atomic_uint_least64_t ordinal;
};

static const struct option_spec options[] = {
    {.include = cluster_options, .offset = offsetof(struct config, cluster)},
    {OPTION(struct config, index, OPTION_TEXT), .required = true,
     .help = "An index, which is created if it is missing, or an alias."},
    {OPTION(struct config, key, OPTION_NAMES),
     .help = "Fields that make the `_id`, so that a record replaces an earlier one. A keyed stream "
             "has its own key."},
    {OPTION(struct config, pipeline, OPTION_TEXT), .harmless = true,
     .help = "An ingest pipeline of the cluster's, for every write."},
    {OPTION(struct config, refresh, OPTION_BOOL), .harmless = true,
     .help = "Make each checkpoint searchable before it counts as complete."},
    {0},
};

static bool configure(void *untyped, struct setup *setup, struct error *err) {
    struct config *config = untyped;
    if (!cluster_configure(&config->cluster, setup, err)) return false;
    const char *fault = index_name_fault(setup->arena, config->index);
    if (fault) return doc_error(doc_get(setup->body, "index"), err, "the index's name %s", fault);
    config->keyed = setup->shape.keyed || config->key.count;
    config->on_loss = !setup->shape.tracked ? LOSS_MENDED
                      : setup->shape.keyed  ? LOSS_FAILS
                                            : LOSS_WARNS;
    setup->ordered = config->keyed;
    setup->target =
        arena_printf(setup->arena, "elasticsearch:%s#%s", config->cluster.shown, config->index);
    return true;
}

static bool open_destination(const void *config, const struct context *context, void **self,
                             struct error *err) {
    struct destination *destination = *self = NEW(struct destination);
    destination->config = config;
    destination->context = context;
    return cluster_open(&destination->cluster, &destination->config->cluster, context, err);
}

static void close_destination(void *self) {
    struct destination *destination = self;
    cluster_close(&destination->cluster);
    arena_release(&destination->arena);
    free(destination);
}

/* A lone key is the _id as it is; several, or a null or empty one, are a JSON list of texts. */
static void add_key_id(struct buffer *id, const struct column *keys, size_t count, uint32_t row,
                       struct arena *arena) {
    struct str lone = count == 1 ? value_to_text(arena, keys[0].values[row]) : STR("");
    buffer_add_str(id, lone);
    for (size_t i = 0; !lone.size && i < count; i++) {
        struct str text = value_to_text(arena, keys[i].values[row]);
        buffer_add_char(id, i ? ',' : '[');
        if (text.data)
            add_json_string(id, text);
        else
            buffer_add_text(id, "null");
        if (i + 1 == count) buffer_add_char(id, ']');
    }
    if (id->size <= DOCUMENT_ID_BYTES_MAX) return;
    unsigned long long high = checksum(buffer_str(id), 1), low = checksum(buffer_str(id), 2);
    id->size = 0;
    buffer_printf(id, "%016llx%016llx", high, low);
}

/* With `key`, a delete can find its document only if the stream is keyed by those fields too. */
static bool choose_keys(const struct config *config, struct chunk *chunk, struct column **keys,
                        struct error *err) {
    *keys = chunk->keys;
    if (!config->key.count) return true;
    *keys = ARENA_ZEROS(chunk->arena, struct column, config->key.count);
    for (size_t i = 0; i < config->key.count; i++) {
        struct str name = str_of(config->key.items[i]);
        for (uint32_t k = 0; k < chunk->key_count; k++)
            if (str_equal(chunk->keys[k].name, name)) (*keys)[i] = chunk->keys[k];
        if ((*keys)[i].values) continue;
        (*keys)[i].values = chunk_field(chunk, name);
        for (uint32_t row = 0; row < chunk->count; row++) {
            if (!chunk_is_deleted(chunk, row)) continue;
            error_set(err, ERROR_IRRECOVERABLE, "a delete does not carry the key \"%s\"",
                      name.data);
            return error_hint(err, "Leave `key` out: a keyed stream has its own.");
        }
    }
    return true;
}

static bool encode(void *self, struct piece *piece, struct chunk *chunk, struct buffer *out,
                   struct error *err) {
    struct destination *destination = self;
    const struct config *config = destination->config;
    struct column *keys;
    if (!choose_keys(config, chunk, &keys, err)) return false;
    size_t key_count = config->key.count ? config->key.count : chunk->key_count;
    chunk_drop(chunk, STR("_id")); /* The cluster refuses these inside a document. */
    chunk_drop(chunk, STR("_index"));
    unsigned long long ordinal = atomic_fetch_add(&destination->ordinal, chunk->count);
    unsigned long long token = destination->context->batch->token;
    struct buffer id = {0};
    for (uint32_t row = 0; row < chunk->count; row++) {
        bool deleted = chunk_is_deleted(chunk, row);
        id.size = 0;
        if (key_count)
            add_key_id(&id, keys, key_count, row, piece->arena);
        else
            buffer_printf(&id, "%016llx-%llu", token, ordinal + row);
        buffer_add_text(out, deleted ? "{\"delete\":{\"_id\":" : "{\"index\":{\"_id\":");
        add_json_string(out, buffer_str(&id));
        buffer_add_text(out, "}}\n");
        if (deleted) continue;
        row_add_json(out, chunk, row);
        buffer_add_char(out, '\n');
    }
    buffer_release(&id);
    return true;
}

static struct doc *call(struct destination *destination, const char *method, const char *rest,
                        struct str body, struct error *err) {
    struct arena *arena = &destination->arena;
    return cluster_call(&destination->cluster, arena, method,
                        cluster_path(arena, destination->config->index, rest), body, err);
}

static struct doc *made_by(struct destination *destination) {
    return cluster_maker(&destination->arena, destination->context->pipeline,
                         destination->context->id);
}

static const struct doc *ensure_index(struct destination *destination, struct error *err) {
    struct arena *arena = &destination->arena;
    arena_reset(arena);
    const struct doc *indices = cluster_ensure_index(
        &destination->cluster, arena, destination->config->index,
        cluster_json(arena, "{'mappings':{'_meta':{'weir':%D}}}", made_by(destination)), err);
    destination->has_index = indices != NULL;
    return indices;
}

/* Before the seal, a wrong address can still be mended, and a lost index costs nothing more. */
static bool finish(void *self, struct spool *spool, struct error *err) {
    struct destination *destination = self;
    const struct config *config = destination->config;
    if (!spool_frames(spool)) return true;
    const struct doc *indices = ensure_index(destination, err);
    bool lost;
    if (!indices || !cluster_follow_index(destination->context->state, str_of(config->index),
                                          indices, &lost, err))
        return false;
    if (!lost || config->on_loss == LOSS_MENDED) return true;
    if (config->on_loss == LOSS_WARNS) {
        log_warning(destination->context->pipeline,
                    "index [%s] no longer has what earlier checkpoints wrote, and gets only what "
                    "changes from now on. `weir reset` rebuilds it.",
                    config->index);
        return true;
    }
    error_set(err, ERROR_IRRECOVERABLE,
              "index [%s], which held this pipeline's rows, was deleted or replaced",
              config->index);
    return error_hint(err, "Fill it again from the start with `weir reset`.");
}

static bool clear_if_ours(struct destination *destination, struct error *err) {
    const struct doc *mappings = call(destination, "GET", "/_mapping", STR(""), err);
    if (!mappings) return false;
    const struct doc *mark =
        doc_path(doc_get(mappings, destination->config->index), "mappings._meta.weir");
    return !mark || !doc_equal(mark, made_by(destination)) ||
           (call(destination, "POST", "/_refresh", STR(""), err) &&
            call(destination, "POST", "/_delete_by_query", STR("{\"query\":{\"match_all\":{}}}"),
                 err));
}

static bool send_bulk(struct destination *destination, struct str body, struct error *err) {
    struct buffer rest = {0};
    buffer_add_text(&rest, "/_bulk?filter_path=errors,items.*._id,items.*.status,items.*.error");
    if (destination->config->pipeline) {
        buffer_add_text(&rest, "&pipeline=");
        add_percent_encoded(&rest, str_of(destination->config->pipeline));
    }
    arena_reset(&destination->arena);
    const struct doc *answer = call(destination, "POST", buffer_text(&rest), body, err);
    buffer_release(&rest);
    if (!answer) return false;
    if (!doc_get(answer, "items"))
        return error_set(err, ERROR_TEMPORARY, "the answer to a bulk request lists no items");
    DOC_EACH(item, doc_get(answer, "items")) {
        const struct doc *result = item->count ? item->items[0] : NULL;
        if (!doc_get(result, "error")) continue;
        cluster_error((int)doc_int(doc_get(result, "status"), 500), doc_get(result, "error"), err);
        if (err->status == 404) err->error_class = ERROR_TEMPORARY; /* The index will be made. */
        if (err->status == 400)
            error_hint(err, "Nothing is lost. Change the index so that it takes the document, and "
                            "run again.");
        return error_prefix(err, "writing the document %s", doc_text(doc_get(result, "_id"), ""));
    }
    DOC_EACH(item, doc_get(answer, "items")) {
        destination->context->effort
            ->of[doc_get(item, "delete") ? EFFORT_DELETED : EFFORT_INDEXED]++;
    }
    return true;
}

static bool deliver(void *self, const struct delivery *delivery, struct error *err) {
    struct destination *destination = self;
    arena_reset(&destination->arena);
    bool ok = (destination->has_index || ensure_index(destination, err)) &&
              (!delivery->clear || !destination->config->keyed || clear_if_ours(destination, err));
    struct buffer body = {0};
    uint64_t frames = spool_frames(delivery->spool);
    for (uint64_t frame = delivery->tag.piece; ok && frame < frames; frame++) {
        ok = spool_read(delivery->spool, frame, &body, err);
        if (!ok || (frame + 1 < frames && body.size < MIN(BULK_BYTES, delivery->piece_bytes)))
            continue;
        int64_t started_us = clock_steady_us();
        ok = !body.size || (effort_call(destination->context->effort, EFFORT_WRITES, started_us,
                                        send_bulk(destination, buffer_str(&body), err)) &&
                            fault_point("elasticsearch.after_bulk", err));
        body.size = 0;
    }
    buffer_release(&body);
    return ok &&
           (!destination->config->refresh || call(destination, "POST", "/_refresh", STR(""), err));
}

#define STAGE                                                                                      \
    .options = options, .config_size = sizeof(struct config), .configure = configure,              \
    .open = open_destination, .close = close_destination

const struct destination_type destination_elasticsearch = {
    .stage = {.name = "elasticsearch",
              .summary = "Writes documents to Elasticsearch or OpenSearch, by bulk requests.",
              .example = "elasticsearch:\n  url: http://localhost:9200\n  index: hourly\n",
              STAGE},
    .encode = encode,
    .finish = finish,
    .deliver = deliver,
};

/* The origin `cluster_transform` makes the index, and fills it again if it is lost. */
const struct destination_type destination_cluster_rows = {
    .stage = {.name = "cluster_rows",
              .summary = "Writes the rows of a transform to the cluster.",
              .internal = true,
              STAGE},
    .encode = encode,
    .deliver = deliver,
};
