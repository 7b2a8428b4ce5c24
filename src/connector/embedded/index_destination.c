/* index_destination.c: the `index` destination: upserts and deletes in an embedded index.
 *
 * Its spool is pairs of an id and a document; a null document deletes. A frame that starts with
 * a null id holds a retention cut-off. */
#include "base/fault.h"
#include "connector/embedded/index_retention.h"
#include "record/row.h"
#include "search/row_id.h"
#include "stage/destination.h"
#include "store/index_writer.h"

struct config {
    const char *index, *pipeline, *retention_field;
    struct names key;
    bool hashed_ids;
    int64_t max_age;
    bool keyed;
};

static const struct option_spec options[] = {
    {OPTION(struct config, index, OPTION_TEXT), .required = true,
     .help = "The index, which is created if need be; or an alias with a write index."},
    {OPTION(struct config, key, OPTION_NAMES),
     .help = "The fields that make a document's `_id`. A keyed stream has its own."},
    {OPTION(struct config, pipeline, OPTION_TEXT), .help = "An ingest pipeline for every write."},
    {OPTION(struct config, hashed_ids, OPTION_BOOL),
     .help = "Hash even a key of one field, as a transform does."},
    {OPTION(struct config, retention_field, OPTION_TEXT),
     .help = "A date field. Each checkpoint deletes documents where it is older than `max_age`."},
    {OPTION(struct config, max_age, OPTION_DURATION), .help = "See `retention_field`."},
    {0},
};

struct sink {
    const struct config *config;
    const struct context *context;
    int64_t indexed, deleted; /* In the open transaction. */
};

static bool configure(void *argument, struct setup *setup, struct error *err) {
    struct config *config = argument;
    if (setup->environment->elasticsearch)
        return doc_error(
            setup->body, err,
            "`index` writes embedded indices; for a cluster, use the `elasticsearch` destination");
    config->keyed = setup->shape.keyed;
    if (config->keyed && config->key.count)
        return doc_error(setup->body, err,
                         "a keyed stream is written by its own key; remove `key`");
    if (!config->retention_field != !config->max_age)
        return doc_error(setup->body, err, "`retention_field` and `max_age` go together");
    setup->local = true;
    setup->holds_result = config->keyed && setup->shape.tracked;
    setup->target = arena_printf(setup->arena, "index:%s", config->index);
    return index_name_check(config->index, err) || doc_place(setup->body, err);
}

static bool open_sink(const void *config, const struct context *context, void **self,
                      struct error *err UNUSED) {
    struct sink *sink = *self = NEW(struct sink);
    sink->config = config;
    sink->context = context;
    return true;
}

static bool encode(void *self, struct piece *piece, struct chunk *chunk, struct buffer *out,
                   struct error *err UNUSED) {
    const struct config *config = ((const struct sink *)self)->config;
    size_t count = config->keyed ? chunk->key_count : config->key.count;
    struct str *names = ARENA_ARRAY(piece->arena, struct str, count);
    struct value *keys = ARENA_ARRAY(piece->arena, struct value, count);
    for (size_t i = 0; i < count; i++)
        names[i] = config->keyed ? chunk->keys[i].name : str_of(config->key.items[i]);
    struct buffer id = {0}, json = {0};
    for (uint32_t row = 0; row < chunk->count; row++) {
        id.size = json.size = 0;
        for (size_t i = 0; i < count; i++)
            keys[i] = (config->keyed ? chunk->keys[i].values : chunk_field(chunk, names[i]))[row];
        if (count == 1 && !config->hashed_ids) value_add_text(&id, keys[0]);
        if (!id.size || id.size > DOCUMENT_ID_BYTES_MAX) {
            id.size = 0;
            if (count) add_row_id(&id, names, keys, count);
        }
        buffer_put_str(out, buffer_str(&id)); /* Empty for a generated one. */
        if (!chunk_is_deleted(chunk, row)) row_add_json(&json, chunk, row);
        buffer_put_str(out, json.size ? buffer_str(&json) : (struct str){0});
    }
    buffer_release(&id);
    buffer_release(&json);
    return true;
}

static bool finish(void *self, struct spool *spool, struct error *err) {
    const struct config *config = ((const struct sink *)self)->config;
    if (!config->retention_field) return true;
    struct buffer frame = {0};
    buffer_put_str(&frame, (struct str){0});
    buffer_put_int(&frame, clock_wall_us() - config->max_age * 1000);
    bool ok = spool_add(spool, buffer_str(&frame), err);
    buffer_release(&frame);
    return ok;
}

static bool delete_expired(struct sink *sink, struct index_writer *writer, int64_t cutoff_us,
                           struct error *err) {
    int64_t started_us = clock_steady_us();
    struct expiry expiry;
    bool ok = find_expired(&writer->view, sink->config->retention_field, cutoff_us, &writer->arena,
                           &expiry, err);
    for (size_t i = 0; ok && i < expiry.count; i++, sink->deleted++)
        ok = writer_apply(writer, &(struct write){.kind = WRITE_DELETE, .id = expiry.ids[i]}, err);
    sink->context->effort->of[EFFORT_DELETE_US] += clock_steady_us() - started_us;
    return ok;
}

static bool apply_frame(struct sink *sink, struct index_writer *writer, struct str frame,
                        struct error *err) {
    for (struct cursor cursor = cursor_of(frame); cursor_more(&cursor);) {
        struct write write = {.id = cursor_str(&cursor), .pipeline = sink->config->pipeline};
        if (!write.id.data) return delete_expired(sink, writer, cursor_int(&cursor), err);
        if (!write.id.size) write.id.data = NULL;
        write.body = cursor_str(&cursor);
        write.kind = write.body.data ? WRITE_INDEX : WRITE_DELETE;
        if (!writer_apply(writer, &write, err)) {
            if (!writer->broken) err->error_class = ERROR_IRRECOVERABLE;
            return error_prefix(err, "cannot write to index [%s]", writer->view.name);
        }
        sink->indexed += write.kind == WRITE_INDEX;
        sink->deleted += !strcmp(write.result, "deleted");
    }
    return true;
}

static bool is_maker(const struct doc *meta, const char *pipeline) {
    const struct doc *mark = doc_path(meta, "mappings._meta");
    return !strcmp(doc_text(doc_path(mark, "_transform.transform"),
                            doc_text(doc_get(mark, "weir_pipeline"), "")),
                   pipeline);
}

static const char *tag_name(const struct sink *sink, struct arena *arena) {
    return arena_printf(arena, "tag/%s/%s", sink->context->pipeline, sink->context->id);
}

static bool get_tag(const struct sink *sink, struct index *index, struct arena *arena,
                    struct tag *tag, struct error *err) {
    struct str note;
    if (!index_note(index, tag_name(sink, arena), arena, &note, err)) return false;
    struct cursor cursor = cursor_of(note);
    tag->checkpoint = cursor_uint(&cursor);
    tag->token = cursor_uint(&cursor);
    tag->piece = cursor_uint(&cursor);
    return true;
}

static bool set_tag(const struct sink *sink, struct index_writer *writer, struct tag tag,
                    struct error *err) {
    struct buffer note = {0};
    buffer_put_uint(&note, tag.checkpoint);
    buffer_put_uint(&note, tag.token);
    buffer_put_uint(&note, tag.piece);
    bool ok =
        index_set_note(writer->view.index, tag_name(sink, &writer->arena), buffer_str(&note), err);
    buffer_release(&note);
    return ok;
}

/* The newest tag, and the index that holds it: an alias's write index may have changed. */
static bool find_tag(const struct sink *sink, struct tag *newest, struct index **holder,
                     struct error *err) {
    struct arena arena = {0};
    struct index_views views;
    bool ok = indices_resolve(sink->context->environment->data_dir, sink->config->index, false,
                              &arena, &views, err);
    *newest = (struct tag){0};
    for (size_t i = 0; ok && i < views.count; i++) {
        struct tag tag;
        ok = get_tag(sink, views.items[i].index, &arena, &tag, err);
        if (!ok || tag.checkpoint < newest->checkpoint ||
            (tag.checkpoint == newest->checkpoint && tag.piece <= newest->piece))
            continue;
        *newest = tag;
        *holder = views.items[i].index;
    }
    arena_release(&arena);
    return ok;
}

static bool read_tag(void *self, struct tag *tag, struct error *err) {
    struct index *holder;
    return find_tag(self, tag, &holder, err);
}

static bool tag_moved(const struct sink *sink, struct error *err) {
    return error_set(err, ERROR_TEMPORARY, "index [%s] no longer has this pipeline's tag",
                     sink->config->index);
}

/* Applies frames from tag->piece on, and moves the tag past them. */
static bool apply_piece(struct sink *sink, const struct delivery *delivery,
                        struct index_writer *writer, struct tag *tag, struct error *err) {
    bool clears = delivery->clear && !tag->piece &&
                  (sink->config->keyed || sink->config->key.count) &&
                  is_maker(writer->view.meta, sink->context->pipeline);
    bool ok = !clears || index_clear(writer->view.index, err);
    uint64_t frames = spool_frames(delivery->spool);
    struct buffer frame = {0};
    for (size_t size = 0; ok && tag->piece < frames && size < delivery->piece_bytes;
         size += frame.size) {
        frame.size = 0;
        ok = spool_read(delivery->spool, tag->piece++, &frame, err) &&
             apply_frame(sink, writer, buffer_str(&frame), err);
    }
    buffer_release(&frame);
    if (tag->piece >= frames) tag->piece = PIECE_DONE;
    return ok && set_tag(sink, writer, *tag, err) && fault_point("index.commit", err);
}

static bool create_index(const struct sink *sink, struct error *err) {
    struct arena arena = {0};
    struct doc *body = doc_new(&arena, DOC_MAP);
    doc_set_text(&arena, doc_set_map(&arena, doc_set_map(&arena, body, "mappings"), "_meta"),
                 "weir_pipeline", sink->context->pipeline);
    bool created, ok = index_create(sink->context->environment->data_dir, sink->config->index, body,
                                    &created, &arena, err);
    arena_release(&arena);
    return ok;
}

/* One transaction, which moves the tag from `expected` or does nothing. */
static bool deliver_piece(struct sink *sink, const struct delivery *delivery, struct tag expected,
                          struct tag *tag, struct error *err) {
    struct tag found;
    struct index *holder = NULL;
    if (!find_tag(sink, &found, &holder, err)) return false;
    if (!tag_equal(found, expected)) return tag_moved(sink, err);
    if (!holder && !create_index(sink, err)) return false;
    int64_t started_us = clock_steady_us();
    sink->indexed = sink->deleted = 0;
    struct index_writer writer;
    bool ok =
        writer_begin(&writer, sink->context->environment->data_dir, sink->config->index, err) &&
        (holder != writer.view.index || get_tag(sink, holder, &writer.arena, &found, err)) &&
        (tag_equal(found, expected) || tag_moved(sink, err)) &&
        apply_piece(sink, delivery, &writer, tag, err);
    struct effort *effort = sink->context->effort;
    if (!effort_call(effort, EFFORT_WRITES, started_us, writer_end(&writer, ok, err))) return false;
    effort->of[EFFORT_INDEXED] += sink->indexed;
    effort->of[EFFORT_DELETED] += sink->deleted;
    return fault_point("index.committed", err);
}

static bool deliver(void *self, const struct delivery *delivery, struct error *err) {
    for (struct tag expected = delivery->expected, tag = delivery->tag; tag.piece != PIECE_DONE;
         expected = tag)
        if (!deliver_piece(self, delivery, expected, &tag, err)) return false;
    return true;
}

/* A transform fills a lost index again by itself, so it takes the tag as it finds it. */
static bool deliver_rows(void *self, const struct delivery *delivery, struct error *err) {
    struct delivery rest = *delivery;
    if (!read_tag(self, &rest.expected, err)) return false;
    if (rest.expected.token == rest.tag.token) rest.tag = rest.expected;
    return deliver(self, &rest, err);
}

#define STAGE                                                                                      \
    .options = options, .config_size = sizeof(struct config), .configure = configure,              \
    .open = open_sink, .close = free

const struct destination_type destination_index = {
    .stage = {.name = "index",
              .summary =
                  "Writes an embedded index. A keyed stream is upserted and deleted by its key.",
              .example = "index:\n  index: totals\n",
              STAGE},
    .encode = encode,
    .finish = finish,
    .read_tag = read_tag,
    .deliver = deliver,
};

const struct destination_type destination_transform_index = {
    .stage = {.name = "transform_index",
              .summary = "Writes the rows of a transform to an embedded index.",
              .internal = true,
              STAGE},
    .encode = encode,
    .finish = finish,
    .deliver = deliver_rows,
};
