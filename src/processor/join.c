/* join.c: the `join` processor: its options, and how the two sides are gathered. */
#include "processor/join.h"

#define STREAMED_MATCHES_MAX 8 /* With more for one key, left records go in smaller pieces. */

static const struct option_spec options[] = {
    {OPTION(struct join_config, on, OPTION_ANY),
     .help = "Fields that both sides have, or a map of left field to right field. Null matches "
             "nothing."},
    {OPTION(struct join_config, type, OPTION_CHOICE), .fallback = "inner",
     .choices =
         (const char *const[]){"inner", "left", "right", "full", "semi", "anti", "cross", NULL},
     .help = "As in SQL. semi and anti keep the left records that have a match, or have none."},
    {OPTION(struct join_config, prefix, OPTION_TEXT), .fallback = "right_",
     .help = "Goes before the name of a right field that the left record has too."},
    {OPTION(struct join_config, unmatched, OPTION_CHOICE), .fallback = "by_type",
     .choices = (const char *const[]){"by_type", "reject", NULL},
     .help = "reject makes a left record with no match a reject."},
    {OPTION(struct join_config, scope, OPTION_TEXT),
     .help = "batch allows two tracked sides: only records of the same batch then meet."},
    {0},
};

static bool compile_on(struct join_config *config, const struct setup *setup, struct error *err) {
    if (!doc_is(config->on, DOC_MAP)) {
        if (!keys_compile(setup->arena, config->on, &config->keys[SIDE_LEFT], err) ||
            !keys_compile(setup->arena, config->on, &config->keys[SIDE_RIGHT], err))
            return false;
    } else {
        DOC_EACH(item, config->on) {
            struct str names[] = {str_of(item->key), str_of(doc_text(item, NULL))};
            if (!names[SIDE_RIGHT].size)
                return doc_error(item, err, "expected the name of a field of the right side");
            for (size_t side = 0; side < 2; side++)
                keys_add(&config->keys[side], setup->arena, names[side],
                         expr_of_field(setup->arena, names[side]));
        }
    }
    if (config->type == JOIN_CROSS)
        return !config->on || doc_error(config->on, err, "a cross join takes no \"on\"");
    return config->keys[SIDE_LEFT].count ||
           doc_error(setup->body, err, "join needs \"on\": the fields that must be equal");
}

static bool check_sides(const struct join_config *config, const struct setup *setup,
                        struct error *err) {
    struct shape left = setup->inputs[SIDE_LEFT], right = setup->inputs[SIDE_RIGHT];
    if (config->scope && strcmp(config->scope, "batch") != 0) {
        doc_error(doc_get(setup->body, "scope"), err, "a join's scope can only be batch");
        return error_hint(err, "To join with everything on the right side, give its origin "
                               "track_offsets: false.");
    }
    if (right.tracked && left.windowed != right.windowed) {
        doc_error(setup->body, err, "only one side of this join comes from a window");
        return error_hint(err, "Put a window of the same size on both sides; or make the other "
                               "side the right one, with track_offsets: false.");
    }
    if (left.tracked && right.tracked && !left.windowed && !config->scope) {
        doc_error(setup->body, err,
                  "both sides of this join track offsets, so records that arrive in different "
                  "batches would never meet");
        return error_hint(err, "Make the right side a lookup table with track_offsets: false, put "
                               "a window before both sides, or accept it with scope: batch.");
    }
    if (config->keyed && (join_keeps_right(config) || config->type == JOIN_CROSS))
        return doc_error(doc_get(setup->body, "type"), err,
                         "the left side is keyed, and this type of join gives rows with no key of "
                         "their own");
    if (config->unmatched && config->type == JOIN_ANTI)
        return doc_error(doc_get(setup->body, "unmatched"), err,
                         "an anti join that rejects unmatched records would pass none");
    return *config->prefix || doc_error(doc_get(setup->body, "prefix"), err, "prefix is empty");
}

static bool configure(void *argument, struct setup *setup, struct error *err) {
    struct join_config *config = argument;
    if (setup->input_count != 2) {
        doc_error(setup->body, err, "join reads two stages, not %zu", setup->input_count);
        return error_hint(err, "Give the stages ids, and write from: [left, right].");
    }
    struct shape left = setup->inputs[SIDE_LEFT], right = setup->inputs[SIDE_RIGHT];
    /* Whole results need no keys, which these types could not keep. */
    bool whole = !left.tracked || left.windowed;
    config->keyed =
        left.keyed && !(whole && (join_keeps_right(config) || config->type == JOIN_CROSS));
    config->is_lookup = !right.tracked;
    config->left_tracked = left.tracked;
    config->windowed = left.windowed;
    setup->shape.keyed = config->keyed;
    setup->expands = true;
    setup->batch_scoped = !left.windowed && (right.tracked || join_keeps_right(config));
    return compile_on(config, setup, err) && check_sides(config, setup, err);
}

static void release(void *argument) {
    struct join_config *config = argument;
    keys_release(&config->keys[SIDE_LEFT]);
    keys_release(&config->keys[SIDE_RIGHT]);
}

static void needs(const void *argument, struct arena *arena, struct needs *needs) {
    const struct join_config *config = argument;
    struct str prefix = str_of(config->prefix);
    for (size_t i = 0; i < needs->count; i++) {
        struct str name = needs->fields[i];
        if (str_starts(name, prefix)) needs_add(arena, needs, str_from(name, prefix.size));
    }
    needs->all |= needs->verbatim;
    keys_needs(&config->keys[SIDE_LEFT], arena, needs);
    keys_needs(&config->keys[SIDE_RIGHT], arena, needs);
}

static bool join_open(const void *config, const struct context *context, void **self,
                      UNUSED struct error *err) {
    struct join *join = *self = NEW(struct join);
    join->config = config;
    join->context = context;
    join->right = lookup_create(context, context->memory / 4 * 3);
    join->left = sorter_create(context, context->memory / 4);
    pthread_mutex_init(&join->lock, NULL);
    return true;
}

static void fields_clear(struct side_fields *fields) {
    map_release(&fields->places);
    arena_release(&fields->arena);
    free(fields->names.items);
    *fields = (struct side_fields){0};
}

static void forget_right(struct join *join) {
    lookup_clear(join->right);
    fields_clear(&join->fields[SIDE_RIGHT]);
    join->sealed = join->stale = false;
}

static void join_close(void *self) {
    struct join *join = self;
    fields_clear(&join->fields[SIDE_LEFT]);
    fields_clear(&join->fields[SIDE_RIGHT]);
    lookup_destroy(join->right);
    sorter_destroy(join->left);
    pthread_mutex_destroy(&join->lock);
    free(join);
}

struct first_place {
    uint64_t record;
    uint32_t column;
};

static void fields_note(struct side_fields *fields, const struct chunk *whole, uint64_t order) {
    for (uint32_t i = 0; i < whole->column_count; i++) {
        uint32_t row = 0;
        while (row < whole->count && whole->columns[i].values[row].type == VALUE_MISSING) row++;
        if (row == whole->count) continue;
        struct map_entry *entry = map_entry(&fields->places, whole->columns[i].name);
        struct first_place *first = entry->value;
        if (first && first->record <= order + row) continue;
        if (!first) first = entry->value = ARENA_NEW(&fields->arena, struct first_place);
        *first = (struct first_place){order + row, i};
    }
}

static int compare_places(const void *a, const void *b, void *places) {
    const struct first_place *left = map_get(places, *(const struct str *)a);
    const struct first_place *right = map_get(places, *(const struct str *)b);
    if (left->record != right->record) return left->record < right->record ? -1 : 1;
    return (left->column > right->column) - (left->column < right->column);
}

static void fields_sort(struct side_fields *fields) {
    for (size_t i = 0; i < fields->places.count; i++)
        LIST_PUSH(fields->names, fields->places.entries[i].key);
    if (fields->names.count)
        qsort_r(fields->names.items, fields->names.count, sizeof(struct str), compare_places,
                &fields->places);
}

/* The chunk with nothing but columns, whose names are noted for that side. */
static struct chunk *expand(struct join *join, enum side side, const struct chunk *chunk,
                            uint64_t order, struct error *err) {
    struct chunk *whole = chunk_unkeyed(chunk);
    bool ok = chunk_expand(whole);
    pthread_mutex_lock(&join->lock);
    if (ok) fields_note(&join->fields[side], whole, order);
    ok = ok && join->fields[side].places.count <= COLUMNS_MAX;
    pthread_mutex_unlock(&join->lock);
    if (ok) return whole;
    error_set(err, ERROR_IRRECOVERABLE, "one side has more than %d different fields", COLUMNS_MAX);
    error_hint(err, "Use select before the join.");
    return NULL;
}

static bool seal(struct join *join, struct error *err) {
    if (join->stale) forget_right(join);
    if (join->sealed) return true;
    fields_sort(&join->fields[SIDE_RIGHT]);
    return join->sealed = lookup_seal(join->right, err);
}

static bool add_right(struct join *join, struct piece *piece, struct chunk *chunk,
                      struct error *err) {
    if (join->unchanged) return true; /* It is read again for another stage. */
    pthread_mutex_lock(&join->lock);
    if (join->stale) forget_right(join);
    bool too_late = join->sealed;
    pthread_mutex_unlock(&join->lock);
    if (too_late) {
        error_set(err, ERROR_IRRECOVERABLE, "part of the lookup table came after the left side");
        return error_hint(err, "End the right side in one stage that holds it all, such as sort.");
    }
    const struct chunk *whole = expand(join, SIDE_RIGHT, chunk, piece->order, err);
    const struct keys *keys = &join->config->keys[SIDE_RIGHT];
    const struct value **columns = keys_eval(keys, chunk, &(struct failures){0});
    struct buffer key = {0}, record = {0};
    bool ok = whole;
    for (uint32_t row = 0; ok && row < chunk->count; row++) {
        if (chunk_is_deleted(chunk, row)) continue;
        key.size = record.size = 0;
        keys_put(&key, columns, keys->count, row);
        row_pack(&record, whole, row);
        ok = lookup_add(join->right, piece->worker, buffer_str(&key), piece->order + row,
                        buffer_str(&record), err);
    }
    buffer_release(&key);
    buffer_release(&record);
    return ok;
}

static bool hold_left(struct join *join, struct piece *piece, const struct chunk *chunk,
                      struct error *err) {
    /* Unmatched right records need the names of the left side's fields. */
    bool ok = !join_keeps_right(join->config) || expand(join, SIDE_LEFT, chunk, piece->order, err);
    struct buffer key = {0}, record = {0};
    for (uint32_t row = 0; ok && row < chunk->count; row++) {
        key.size = record.size = 0;
        buffer_put_be64(&key, piece->order + row);
        row_pack(&record, chunk, row);
        ok = sorter_add(join->left, piece->worker, buffer_str(&key), buffer_str(&record), err);
    }
    buffer_release(&key);
    buffer_release(&record);
    return ok;
}

/* The engine reads a lookup table before tracked origins, so if any of it is here, all of it is. */
static bool add_left(struct join *join, struct piece *piece, struct chunk *chunk,
                     struct error *err) {
    const struct join_config *config = join->config;
    pthread_mutex_lock(&join->lock);
    join->holding |= !config->is_lookup || !config->left_tracked || join_keeps_right(config) ||
                     join->stale || !lookup_has_any(join->right);
    bool ok = join->holding || seal(join, err);
    bool holding = join->holding |= !ok || lookup_widest(join->right) > STREAMED_MATCHES_MAX;
    pthread_mutex_unlock(&join->lock);
    return ok &&
           (holding ? hold_left(join, piece, chunk, err) : join_probe(join, piece, chunk, err));
}

static bool process(void *self, struct piece *piece, unsigned input, struct chunk *chunk,
                    struct error *err) {
    return input == SIDE_LEFT ? add_left(self, piece, chunk, err)
                              : add_right(self, piece, chunk, err);
}

static bool begin(void *self, UNUSED struct error *err) {
    struct join *join = self;
    join->stale = join->sealed;
    join->unchanged = false;
    return true;
}

static bool has_cached(void *self, unsigned input) {
    struct join *join = self;
    if (input != SIDE_RIGHT || !join->config->is_lookup || !(join->stale || join->unchanged))
        return false;
    join->stale = false;
    return join->unchanged = true;
}

static bool flush(void *self, struct error *err) {
    struct join *join = self;
    /* After a window, a round that released nothing here is no batch of this join's. */
    bool is_batch = join->config->windowed
                        ? join->holding || (!join->config->is_lookup && lookup_has_any(join->right))
                        : join->context->batch->window_us == NEVER;
    join->finishing = is_batch && join_keeps_right(join->config);
    join->holding = join->drained = false;
    fields_sort(&join->fields[SIDE_LEFT]);
    return seal(join, err) && sorter_sort(join->left, err);
}

struct claimed {
    enum side side;
    struct packed_rows *rows;
};

/* Pieces borrow from both sides, so this waits for the last of them. */
static void end_round(struct join *join) {
    if (!join->drained || join->in_flight) return;
    sorter_clear(join->left);
    fields_clear(&join->fields[SIDE_LEFT]);
    if (!join->config->is_lookup)
        forget_right(join);
    else if (join->finishing)
        lookup_rewind(join->right);
}

static bool claim(void *self, struct piece *piece, bool *done, struct error *err) {
    struct join *join = self;
    struct claimed *claimed = piece->claim = ARENA_NEW(piece->arena, struct claimed);
    struct packed_rows *rows = claimed->rows = packed_rows_new(piece->arena);
    for (const struct pair *pair; !packed_rows_full(rows) &&
                                  rows->count * lookup_widest(join->right) < 2 * CHUNK_ROWS &&
                                  (pair = sorter_peek(join->left));) {
        packed_rows_add(rows, piece->arena, pair->value);
        if (!sorter_advance(join->left, err)) return false;
    }
    /* Matches are marked here, so that all of them are before the unmatched are listed. */
    if (rows->count && join->finishing) {
        struct chunk *left = packed_rows_chunk(rows, piece->arena, err);
        if (!left || !join_mark(join, left, err)) return false;
    } else if (join->finishing) {
        claimed->side = SIDE_RIGHT;
        if (!lookup_unmatched(join->right, rows, piece->arena, err)) return false;
    }
    *done = join->drained = !rows->count;
    join->in_flight += !*done;
    end_round(join);
    return true;
}

static void settle(void *self, UNUSED struct piece *piece) {
    struct join *join = self;
    join->in_flight--;
    end_round(join);
}

static bool load(void *self, struct piece *piece, struct error *err) {
    const struct claimed *claimed = piece->claim;
    if (claimed->side == SIDE_RIGHT) return join_emit_right(self, piece, claimed->rows, err);
    struct chunk *left = packed_rows_chunk(claimed->rows, piece->arena, err);
    return left && join_probe(self, piece, left, err);
}

const struct processor_type processor_join = {
    .stage = {.name = "join",
              .summary = "Joins two streams within a batch or window, or one with a lookup table.",
              .example = "from: [orders, stores]\njoin:\n  on: store_id\n  type: left\n",
              .options = options,
              .config_size = sizeof(struct join_config),
              .configure = configure,
              .release = release,
              .needs = needs,
              .open = join_open,
              .close = join_close},
    .process = process,
    .begin = begin,
    .flush = flush,
    .feed = {claim, load, settle},
    .has_cached = has_cached,
};
