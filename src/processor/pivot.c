/* pivot.c: the `pivot` processor, and the function of an Elasticsearch transform.
 *
 * The state holds each document's inputs under its group's key, and the groups that each document
 * is in. A checkpoint makes the rows of the changed groups again from those inputs, so updates and
 * deletes are exact for every aggregation. A transform also keeps the uuid of the index that holds
 * its rows, and makes every row again once its destination no longer includes that index. */
#include "base/log.h"
#include "base/map.h"
#include "record/row.h"
#include "search/mapping.h"
#include "stage/processor.h"
#include "store/index_transform.h"

#define COMBINATIONS_MAX 65536
#define GROUPS_PER_PIECE 256
#define FILLED_KEY STR("started")

struct config {
    const struct doc *pivot;
    const struct doc *definition; /* In place of `pivot`. */
    int64_t from_ms;              /* The first checkpoint writes only groups changed since; or 0. */
    bool keyed;
};

/* A document's new place. `body` is its inputs, then each group's key and packed key values. */
struct change {
    struct str id, body;
    uint64_t order;
    bool quiet; /* From before `from_ms`. */
};
/* An entry of the members' space. A null value deletes it. */
struct edit {
    struct str key, value;
    size_t turn;
};

struct worker {
    struct arena arena;
    LIST(struct change) changes;
    struct buffer json, id, body, key, packed;
};

struct pivoter {
    const struct config *config;
    const struct context *context;
    struct arena arena; /* The batch's. */
    const struct pivot *pivot;
    const struct field *sync; /* Set while `from_ms` applies. */
    struct row_style style;
    struct space *members, *documents;
    struct worker *workers;
    bool started;         /* The transform has had a checkpoint... */
    struct buffer filled; /* ...into the index with this uuid. */
    pthread_mutex_t
        lock;           /* While workers run, guards `arena`, `changed` and the spaces' contents. */
    struct map changed; /* A group's key, to its packed key values: a struct str. */
    struct map_entry *queue; /* The same in order, after `flush`. */
    size_t queued, next;
};

static bool configure(void *argument, struct setup *setup, struct error *err) {
    struct config *config = argument;
    config->keyed = setup->shape.keyed;
    if (!setup->shape.tracked)
        return doc_error(setup->body, err, "`pivot` needs origins that track their offsets");
    setup->shape.keyed = setup->stateful = true;
    return config->definition ||
           pivot_compile(setup->arena, config->pivot, false, &(struct schema){0}, err) ||
           doc_place(config->pivot, err);
}

static bool open_pivoter(const void *config, const struct context *context, void **self,
                         struct error *err) {
    struct pivoter *pivoter = *self = NEW(struct pivoter);
    *pivoter = (struct pivoter){.config = config,
                                .context = context,
                                .workers = xcalloc(context->workers, sizeof(struct worker)),
                                .lock = PTHREAD_MUTEX_INITIALIZER};
    return space_get(context->state, FILLED_KEY, &pivoter->filled, &pivoter->started, err);
}

static void close_pivoter(void *self) {
    struct pivoter *pivoter = self;
    for (struct worker *worker = pivoter->workers;
         worker < pivoter->workers + pivoter->context->workers; worker++) {
        struct buffer *buffers[] = {&worker->json, &worker->id, &worker->body, &worker->key,
                                    &worker->packed};
        for (size_t i = 0; i < COUNT_OF(buffers); i++) buffer_release(buffers[i]);
        arena_release(&worker->arena);
        free(worker->changes.items);
    }
    buffer_release(&pivoter->filled);
    map_release(&pivoter->changed);
    arena_release(&pivoter->arena);
    free(pivoter->workers);
    free(pivoter);
}

static bool is_filled(const struct pivoter *pivoter) {
    return pivoter->started &&
           transform_has_index(pivoter->context->environment->data_dir, pivoter->config->definition,
                               buffer_str(&pivoter->filled));
}

/* A transform fills its destination even with no new documents. */
static int64_t due(void *self) {
    const struct pivoter *pivoter = self;
    return pivoter->config->definition && !is_filled(pivoter) ? 0 : NEVER;
}

static void mark_changed(struct pivoter *pivoter, struct str group, struct str packed) {
    struct map_entry *entry = map_entry(&pivoter->changed, group);
    if (entry->value) return;
    struct str *kept = entry->value = ARENA_NEW(&pivoter->arena, struct str);
    *kept = arena_copy(&pivoter->arena, packed);
}

static bool refill(struct pivoter *pivoter, const char *name, struct error *err) {
    log_warning(pivoter->context->pipeline,
                "[%s] is not the index that held this transform's rows; writing them all again",
                name);
    struct scan scan = scan_start(pivoter->documents, STR(""), STR(""));
    while (scan_next(&scan, err)) {
        struct cursor entry = cursor_of(scan.value);
        cursor_uint(&entry); /* See move_document. */
        cursor_uint(&entry);
        while (cursor_more(&entry)) {
            struct str group = cursor_str(&entry);
            mark_changed(pivoter, group, cursor_str(&entry));
        }
    }
    return scan_end(&scan);
}

/* Mappings grow with the documents, so each batch compiles against them anew. */
static bool bind_transform(struct pivoter *pivoter, struct doc *mappings, struct error *err) {
    const struct doc *definition = pivoter->config->definition;
    const char *data_dir = pivoter->context->environment->data_dir,
               *name = doc_text(doc_path(definition, "dest.index"), "");
    struct arena *arena = &pivoter->arena;
    struct index_views sources;
    struct index_view view;
    pivoter->style.dates_as_epoch_millis =
        doc_bool(doc_path(definition, "settings.dates_as_epoch_millis"), false);
    pivoter->pivot = transform_bind(data_dir, definition, arena, err);
    if (!pivoter->pivot) return false;
    if (pivoter->context->preview)
        return mapping_merge(
            arena, mappings,
            doc_get(transform_destination(definition, pivot_deduce(pivoter->pivot, arena), arena),
                    "mappings"),
            err);
    if (!indices_find_target(data_dir, name, arena, &view, err)) return false;
    bool filled = is_filled(pivoter);
    if ((!view.index || !filled) && !(transform_prepare(data_dir, definition, arena, err) &&
                                      indices_find_target(data_dir, name, arena, &view, err)))
        return false;
    if (view.meta) pivoter->style.destination.mappings = doc_get(view.meta, "mappings");
    if (pivoter->started && !filled && !refill(pivoter, name, err)) return false;
    pivoter->filled.size = 0;
    buffer_add_text(&pivoter->filled, index_uuid(&view));
    if (pivoter->started || !pivoter->config->from_ms) return true;
    if (!indices_resolve(data_dir, transform_source(definition, arena), true, arena, &sources, err))
        return false;
    struct schema *schema = ARENA_NEW(arena, struct schema);
    *schema = (struct schema){indices_mappings(sources, arena),
                              doc_path(definition, "source.runtime_mappings")};
    pivoter->sync =
        field_find(arena, schema, doc_text(doc_path(definition, "sync.time.field"), ""), err);
    return pivoter->sync;
}

static bool begin(void *self, struct error *err) {
    struct pivoter *pivoter = self;
    struct arena *arena = &pivoter->arena;
    arena_reset(arena);
    pivoter->queued = pivoter->next = 0;
    pivoter->sync = NULL;
    pivoter->members = space_child(pivoter->context->state, "members");
    pivoter->documents = space_child(pivoter->context->state, "documents");
    struct doc *mappings = doc_new(arena, DOC_MAP), *deduced = doc_new(arena, DOC_MAP);
    pivoter->style.destination.mappings = mappings;
    if (pivoter->config->definition) return bind_transform(pivoter, mappings, err);
    pivoter->pivot =
        pivot_compile(arena, pivoter->config->pivot, false, ARENA_NEW(arena, struct schema), err);
    return pivoter->pivot &&
           doc_set(arena, deduced, "properties", pivot_deduce(pivoter->pivot, arena)) &&
           mapping_merge(arena, mappings, deduced, err);
}

/* Mapped text sorts by its bytes, whatever it spells. */
static void add_key(struct buffer *out, const struct group *group, struct value value) {
    if (value.type != VALUE_TEXT || !group->source.field ||
        group->source.field->kind == FIELD_LOOSE) {
        value_add_key(out, value);
        return;
    }
    buffer_add_char(out, (char)0xFF);
    for (uint32_t i = 0; i < value.size; i++)
        buffer_add_char(out, (char)(value.text[i] + 1)); /* UTF-8 has no 0xFF. */
    buffer_add_char(out, 0);
}

static bool describe(const struct pivot *pivot, struct worker *worker,
                     const struct document *document, struct arena *arena, struct error *err) {
    struct values *keys = ARENA_ARRAY(arena, struct values, pivot->group_count);
    size_t combinations = 1;
    for (size_t i = 0; i < pivot->group_count && combinations; i++) {
        if (!group_keys(&pivot->groups[i], document, arena, &keys[i], err)) return false;
        combinations *= keys[i].count;
        if (combinations > COMBINATIONS_MAX)
            return argument_error(err, "a document falls into more than %d groups",
                                  COMBINATIONS_MAX);
    }
    worker->packed.size = 0;
    if (combinations && !pivot_add_inputs(pivot, document, arena, &worker->packed, err))
        return false;
    buffer_put_str(&worker->body, buffer_str(&worker->packed));
    for (size_t combination = 0; combination < combinations; combination++) {
        worker->key.size = worker->packed.size = 0;
        for (size_t i = 0, rest = combination; i < pivot->group_count; rest /= keys[i++].count) {
            add_key(&worker->key, &pivot->groups[i], keys[i].items[rest % keys[i].count]);
            value_pack(&worker->packed, keys[i].items[rest % keys[i].count]);
        }
        buffer_put_str(&worker->body, buffer_str(&worker->key));
        buffer_put_str(&worker->body, buffer_str(&worker->packed));
    }
    return true;
}

static int by_id(const void *a, const void *b) {
    const struct change *x = a, *y = b;
    int order = str_compare(x->id, y->id);
    return order ? order : (x->order > y->order) - (x->order < y->order);
}

static int by_key(const void *a, const void *b) {
    const struct edit *x = a, *y = b;
    int order = str_compare(x->key, y->key);
    return order ? order : (x->turn > y->turn) - (x->turn < y->turn);
}

struct edits {
    LIST(struct edit) list;
    struct arena *arena;
};

/* Puts the change's document into each of the groups, or with null `inputs` takes it out. */
static void edit_groups(struct pivoter *pivoter, struct edits *edits, const struct change *change,
                        struct cursor groups, struct str inputs) {
    while (cursor_more(&groups)) {
        struct str group = cursor_str(&groups), packed = cursor_str(&groups);
        if (groups.failed) return;
        char *key = arena_alloc(edits->arena, group.size + change->id.size);
        memcpy(mempcpy(key, group.data, group.size), change->id.data, change->id.size);
        struct edit edit = {{key, group.size + change->id.size}, inputs, edits->list.count};
        LIST_PUSH(edits->list, edit);
        if (!change->quiet) mark_changed(pivoter, group, packed);
    }
}

/* A document's entry is the checkpoint and order of its last change, then its groups. Workers apply
 * their changes in any order, so a deleted document keeps an entry too. */
static bool move_document(struct pivoter *pivoter, struct worker *worker, struct edits *edits,
                          const struct change *change, struct error *err) {
    struct cursor groups = cursor_of(change->body);
    struct str inputs = cursor_str(&groups);
    uint64_t checkpoint = pivoter->context->batch->checkpoint;
    struct buffer *entry = &worker->key;
    bool found = false;
    if (pivoter->config->keyed && !space_get(pivoter->documents, change->id, entry, &found, err))
        return false;
    if (found) {
        struct cursor old = cursor_of(buffer_str(entry));
        bool same_batch = cursor_uint(&old) == checkpoint;
        if (cursor_uint(&old) > change->order && same_batch) return true;
        edit_groups(pivoter, edits, change, old, (struct str){0});
    }
    edit_groups(pivoter, edits, change, groups, inputs);
    entry->size = 0;
    buffer_put_uint(entry, checkpoint);
    buffer_put_uint(entry, change->order);
    buffer_add(entry, groups.at, (size_t)(groups.end - groups.at));
    return !pivoter->config->keyed ||
           space_put(pivoter->documents, change->id, buffer_str(entry), err);
}

static bool apply_changes(struct pivoter *pivoter, struct worker *worker, struct error *err) {
    if (!worker->changes.count) return true;
    struct edits edits = {.arena = &worker->arena};
    bool ok = true;
    qsort(worker->changes.items, worker->changes.count, sizeof(struct change), by_id);
    pthread_mutex_lock(&pivoter->lock);
    for (size_t i = 0; ok && i < worker->changes.count; i++)
        ok = move_document(pivoter, worker, &edits, &worker->changes.items[i], err);
    if (edits.list.count) qsort(edits.list.items, edits.list.count, sizeof(struct edit), by_key);
    for (size_t i = 0; ok && i < edits.list.count; i++) {
        const struct edit *edit = &edits.list.items[i];
        ok = edit->value.data ? space_put(pivoter->members, edit->key, edit->value, err)
                              : space_delete(pivoter->members, edit->key, err);
    }
    pthread_mutex_unlock(&pivoter->lock);
    free(edits.list.items);
    worker->changes.count = 0;
    arena_reset(&worker->arena);
    return ok;
}

static struct str key_text(const struct chunk *chunk, uint32_t row, struct str name) {
    for (uint32_t i = 0; i < chunk->key_count; i++)
        if (str_equal(chunk->keys[i].name, name) && chunk->keys[i].values[row].type == VALUE_TEXT)
            return value_str(chunk->keys[i].values[row]);
    return STR("");
}

static bool take_row(struct pivoter *pivoter, struct worker *worker, struct piece *piece,
                     const struct chunk *chunk, uint32_t row, struct error *err) {
    struct values times = {0};
    worker->id.size = worker->body.size = worker->json.size = 0;
    bool ok = true;
    if (!chunk_is_deleted(chunk, row)) {
        row_add_json(&worker->json, chunk, row);
        struct document document = {key_text(chunk, row, STR("_index")),
                                    key_text(chunk, row, STR("_id")), buffer_str(&worker->json)};
        ok = describe(pivoter->pivot, worker, &document, piece->arena, err) &&
             (!pivoter->sync || field_values(pivoter->sync, &document, piece->arena, &times, err));
    }
    if (!ok) worker->body.size = 0; /* A rejected update still takes the old version away. */
    struct change change = {.order = piece->order + row, .quiet = pivoter->sync};
    for (size_t i = 0; i < times.count; i++)
        change.quiet &= times.items[i].integer < pivoter->config->from_ms * 1000;
    if (pivoter->config->keyed) {
        row_add_key(&worker->id, chunk, row);
    } else {
        buffer_put_be64(&worker->id, pivoter->context->batch->checkpoint);
        buffer_put_be64(&worker->id, change.order);
    }
    change.id = arena_copy(&worker->arena, buffer_str(&worker->id));
    change.body = arena_copy(&worker->arena, buffer_str(&worker->body));
    LIST_PUSH(worker->changes, change);
    return ok;
}

static bool process(void *self, struct piece *piece, unsigned input UNUSED, struct chunk *chunk,
                    struct error *err) {
    struct pivoter *pivoter = self;
    struct worker *worker = &pivoter->workers[piece->worker];
    struct error failure;
    int64_t started_us = clock_steady_us();
    for (uint32_t row = 0; row < chunk->count; row++)
        if (!take_row(pivoter, worker, piece, chunk, row, &failure))
            piece_reject(piece, chunk, row, "%s", failure.message);
    bool ok = worker->arena.size < pivoter->context->memory / pivoter->context->workers / 4 ||
              apply_changes(pivoter, worker, err);
    return effort_call(pivoter->context->effort, EFFORT_COMPUTATIONS, started_us, ok);
}

static int by_entry(const void *a, const void *b) {
    return str_compare(((const struct map_entry *)a)->key, ((const struct map_entry *)b)->key);
}

static bool flush(void *self, struct error *err) {
    struct pivoter *pivoter = self;
    for (unsigned i = 0; i < pivoter->context->workers; i++)
        if (!apply_changes(pivoter, &pivoter->workers[i], err)) return false;
    pivoter->next = 0;
    pivoter->queued = pivoter->changed.count;
    pivoter->queue = ARENA_ARRAY(&pivoter->arena, struct map_entry, pivoter->queued);
    for (size_t i = 0; i < pivoter->queued; i++)
        pivoter->queue[i] =
            (struct map_entry){.key = arena_copy(&pivoter->arena, pivoter->changed.entries[i].key),
                               .value = pivoter->changed.entries[i].value};
    qsort(pivoter->queue, pivoter->queued, sizeof *pivoter->queue, by_entry);
    map_release(&pivoter->changed);
    return true;
}

static bool claim_groups(void *self, struct piece *piece, bool *done, struct error *err UNUSED) {
    struct pivoter *pivoter = self;
    *done = pivoter->next >= pivoter->queued;
    if (!*done) piece->claim = &pivoter->queue[pivoter->next];
    pivoter->next += GROUPS_PER_PIECE;
    return true;
}

static bool make_row(const struct pivoter *pivoter, const struct map_entry *group,
                     struct row_builder *builder, struct arena *arena, struct arena *scratch,
                     struct error *err) {
    const struct pivot *pivot = pivoter->pivot;
    struct value *keys = ARENA_ARRAY(scratch, struct value, pivot->group_count);
    struct cursor packed = cursor_of(*(const struct str *)group->value);
    row_builder_next(builder);
    for (size_t i = 0; i < pivot->group_count; i++)
        row_builder_set_key(builder, str_of(pivot->groups[i].name),
                            keys[i] = value_unpack(&packed, arena));
    struct str *members = NULL, row = {0};
    size_t count = 0;
    struct scan scan = scan_start(pivoter->members, group->key, STR(""));
    while (scan_next(&scan, err))
        ARENA_PUSH(scratch, members, count, arena_copy(scratch, scan.value));
    if (!scan_end(&scan) ||
        (count && !pivot_row(pivot, &pivoter->style, keys, members, count, scratch, &row, err)))
        return false;
    row_builder_set_base(builder, row.data ? arena_copy(arena, row) : STR("{}"));
    if (!row.data) row_builder_delete(builder);
    return true;
}

static bool load_groups(void *self, struct piece *piece, struct error *err) {
    const struct pivoter *pivoter = self;
    const struct map_entry *first = piece->claim;
    uint32_t count = (uint32_t)MIN(pivoter->queue + pivoter->queued - first, GROUPS_PER_PIECE);
    struct row_builder builder = row_builder_start(piece->arena, count);
    struct arena *scratch = &pivoter->workers[piece->worker].arena;
    int64_t started_us = clock_steady_us();
    bool ok = true;
    for (uint32_t i = 0; ok && i < count; i++, arena_reset(scratch))
        ok = make_row(pivoter, &first[i], &builder, piece->arena, scratch, err);
    if (!effort_call(pivoter->context->effort, EFFORT_COMPUTATIONS, started_us, ok)) return false;
    piece_emit(piece, builder.chunk);
    return true;
}

static bool finish(void *self, struct error *err) {
    struct pivoter *pivoter = self;
    if (!pivoter->config->definition) return true;
    pivoter->started = true;
    return space_put(pivoter->context->state, FILLED_KEY, buffer_str(&pivoter->filled), err);
}

static const struct option_spec pivot_options[] = {
    {OPTION(struct config, pivot, OPTION_ANY), .bare = true, .required = true,
     .help = "`group_by` and `aggregations`, as in Elasticsearch."},
    {0},
};
static const struct option_spec transform_options[] = {
    {OPTION(struct config, definition, OPTION_ANY), .required = true,
     .help = "A normalized definition."},
    {OPTION(struct config, from_ms, OPTION_INT), .harmless = true,
     .help = "The `from` of `_start`."},
    {0},
};

#define STAGE                                                                                      \
    .config_size = sizeof(struct config), .configure = configure, .open = open_pivoter,            \
    .close = close_pivoter
#define STEPS                                                                                      \
    .begin = begin, .process = process, .flush = flush,                                            \
    .feed = {.claim = claim_groups, .load = load_groups}, .finish = finish, .due = due
const struct processor_type processor_pivot = {
    .stage = {.name = "pivot",
              .summary = "Groups and aggregates as the `pivot` of an Elasticsearch transform does.",
              .example = "pivot:\n  group_by:\n    host: {terms: {field: host}}\n  aggregations:\n "
                         "   bytes: {sum: {field: bytes}}\n",
              .options = pivot_options,
              STAGE},
    STEPS,
};
const struct processor_type processor_transform_function = {
    .stage = {.name = "transform_function",
              .summary = "The pivot or latest of a transform on embedded indices.",
              .internal = true,
              .options = transform_options,
              STAGE},
    STEPS,
};
