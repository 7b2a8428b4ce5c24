/* encode.c: a chunk into a block, with a reject for each row that the table is known to refuse. */
#include "connector/table/twins.h"

struct field {
    const char *name;
    const struct value *values;
    const struct table_column *column; /* NULL until the table has it. */
    struct cell_target target;
    uint32_t key_place;
};

/* A field that no column can take, so that a row with a value for it is a reject. */
struct stray {
    struct str name;
    const struct value *values;
    const char *fault;
};

struct encoder {
    struct table_destination *destination;
    const struct sql_driver *driver;
    const struct table *table;
    struct piece *piece;
    struct chunk *chunk;
    struct buffer *rows;
    struct block block;
    struct field *fields;
    struct stray *strays;
    size_t field_count, stray_count;
    const char *lacking; /* A column that needs a value, and that no field gives one. */

    /* The key, in order. */
    size_t *key_fields;
    const struct value **stream_keys; /* The stream's key column of the same name, or NULL. */
    size_t key_count;
    struct buffer alias_name, alias, old_alias;

    struct error *err;
    bool failed;
};

static struct field *find_field(struct encoder *encoder, struct str name) {
    for (size_t i = 0; i < encoder->field_count; i++)
        if (sql_same_name(encoder->driver, str_of(encoder->fields[i].name), name))
            return &encoder->fields[i];
    return NULL;
}

static void add_stray(struct encoder *encoder, struct str name, const struct value *values,
                      const char *fault) {
    ARENA_PUSH(encoder->piece->arena, encoder->strays, encoder->stray_count,
               (struct stray){name, values, fault});
}

/* Two fields that differ only in letter case share a column, while no row has both. */
static void merge_field(struct encoder *encoder, struct field *field, const struct column *other) {
    uint32_t count = encoder->chunk->count;
    struct value *merged = ARENA_ARRAY(encoder->piece->arena, struct value, count);
    struct value *clashes = ARENA_ZEROS(encoder->piece->arena, struct value, count);
    for (uint32_t row = 0; row < count; row++) {
        bool taken = !value_is_null(field->values[row]);
        merged[row] = taken ? field->values[row] : other->values[row];
        if (taken) clashes[row] = other->values[row];
    }
    field->values = merged;
    field->target.declared = NULL;
    add_stray(encoder, other->name, clashes, "differs from another only in letter case");
}

static void add_field(struct encoder *encoder, const struct column *given) {
    struct arena *arena = encoder->piece->arena;
    const char *fault = encoder->driver->name_fault(given->name, true);
    struct field *twin = encoder->driver->folds_case ? find_field(encoder, given->name) : NULL;
    const struct table_column *column = table_find(encoder->driver, encoder->table, given->name);
    if (fault) {
        add_stray(encoder, given->name, given->values, fault);
    } else if (twin) {
        merge_field(encoder, twin, given);
    } else if (!column || !column->generated) {
        struct field field = {.name = column ? column->name : arena_copy(arena, given->name).data,
                              .values = given->values,
                              .column = column,
                              .target = {.declared = given->declared}};
        if (column && (!column->made || column->is_rowid)) field.target.fixed = column;
        ARENA_PUSH(arena, encoder->fields, encoder->field_count, field);
    }
}

static bool is_all_missing(const struct value *values, uint32_t count) {
    for (uint32_t row = 0; row < count; row++)
        if (values[row].type != VALUE_MISSING) return false;
    return true;
}

static bool add_key(struct encoder *encoder, struct str name, struct error *err) {
    struct chunk *chunk = encoder->chunk;
    const struct column *stream_key = NULL;
    for (uint32_t i = 0; i < chunk->key_count; i++)
        if (str_equal(chunk->keys[i].name, name)) stream_key = &chunk->keys[i];
    if (!find_field(encoder, name)) {
        struct value *missing = ARENA_ZEROS(encoder->piece->arena, struct value, chunk->count);
        add_field(encoder, stream_key ? stream_key : &(struct column){name, missing, true, NULL});
    }
    struct field *field = find_field(encoder, name);
    if (!field || field->key_place)
        return error_set(err, ERROR_IRRECOVERABLE, "\"%.*s\" cannot be a column of the key",
                         STR_ARG(name));
    encoder->key_fields[encoder->key_count] = (size_t)(field - encoder->fields);
    encoder->stream_keys[encoder->key_count] = stream_key ? stream_key->values : NULL;
    field->key_place = (uint32_t)++encoder->key_count;
    return true;
}

/* Whether each row is a different row of its source table, with that table's primary key. */
static bool carries_primary_key(struct encoder *encoder) {
    const struct chunk *chunk = encoder->chunk;
    if (!chunk->source || !chunk->source->primary_key || encoder->destination->config->mixes_tables)
        return false;
    for (const char *const *name = chunk->source->primary_key; *name; name++) {
        const struct field *field = find_field(encoder, str_of(*name));
        if (!field || !field->target.declared) return false;
    }
    if (encoder->block.keyed || !chunk->source_rows) return true;
    for (size_t i = 0; i < encoder->field_count; i++)
        if (!encoder->fields[i].target.declared) return false;
    for (uint32_t row = 1; row < chunk->count; row++)
        if (chunk->source_rows[row] <= chunk->source_rows[row - 1]) return false;
    return true;
}

static bool choose_key(struct encoder *encoder, struct error *err) {
    const struct names *option = &encoder->destination->config->key;
    const struct chunk *chunk = encoder->chunk;
    struct arena *arena = encoder->piece->arena;
    encoder->block.keyed = option->count || chunk->key_count;
    struct names primary = {0};
    if (carries_primary_key(encoder))
        for (const char *const *name = chunk->source->primary_key; *name; name++)
            ARENA_PUSH(arena, primary.items, primary.count, *name);
    const struct names *named = option->count ? option : chunk->key_count ? NULL : &primary;
    size_t count = named ? named->count : chunk->key_count;
    encoder->key_fields = ARENA_ARRAY(arena, size_t, count);
    encoder->stream_keys = ARENA_ARRAY(arena, const struct value *, count);
    bool is_primary = count && count == primary.count;
    for (size_t i = 0; i < count; i++) {
        struct str name = named ? str_of(named->items[i]) : chunk->keys[i].name;
        if (!add_key(encoder, name, err)) return false;
        is_primary = is_primary && str_is(name, primary.items[i]);
    }
    if (is_primary)
        encoder->block.key_source = arena_printf(
            arena, "%s#%s", chunk->source->file ? chunk->source->file : "", chunk->source->table);
    return true;
}

static bool choose_fields(struct encoder *encoder, struct error *err) {
    struct chunk *chunk = encoder->chunk;
    const struct table *table = encoder->table;
    size_t limit = encoder->driver->columns_max, total = table->column_count;
    bool fits = chunk_expand(chunk);
    for (uint32_t i = 0; fits && i < chunk->column_count; i++)
        if (!is_all_missing(chunk->columns[i].values, chunk->count))
            add_field(encoder, &chunk->columns[i]);
    if (!choose_key(encoder, err)) return false;
    for (size_t i = 0; i < encoder->field_count; i++) {
        total += !encoder->fields[i].column;
        if (encoder->driver->plan_cell) encoder->driver->plan_cell(&encoder->fields[i].target);
    }
    if (!fits || total > limit) {
        error_set(err, ERROR_IRRECOVERABLE, "the table \"%s\" would have more than %zu columns",
                  table->name.name, limit);
        return error_hint(err, "Choose the fields with `select`.");
    }
    for (size_t i = 0; i < table->column_count; i++) {
        const struct table_column *column = &table->columns[i];
        if (column->not_null && !column->has_default && !find_field(encoder, str_of(column->name)))
            encoder->lacking = column->name;
    }
    return true;
}

static void end_row(struct encoder *encoder, const struct value *key, bool deleted) {
    encoder->driver->end_row(encoder->rows, encoder->block.keyed, deleted);
    encoder->block.has_delete |= deleted;
    for (size_t i = 0; i < encoder->key_count; i++)
        encoder->block.has_null_key |= value_is_null(key[i]);
}

/* False if the row with this key belongs to another key that is stored in the same way. */
static bool owns_row(struct encoder *encoder, const struct value *key, bool release) {
    bool possible = false, owned = true;
    for (size_t i = 0; encoder->block.keyed && !encoder->block.key_source && i < encoder->key_count;
         i++)
        possible = possible || twins_possible(encoder->driver, key[i]);
    if (possible && !encoder->failed)
        encoder->failed = !twins_claim(encoder->destination, key, encoder->key_count, release,
                                       encoder->piece->arena, &owned, encoder->err);
    return owned;
}

/* A key that the table could not hold has no row to delete. */
static void add_delete(struct encoder *encoder, const struct value *key) {
    if (!owns_row(encoder, key, true)) return;
    size_t start = encoder->rows->size;
    for (size_t i = 0; i < encoder->field_count; i++) {
        struct field *field = &encoder->fields[i];
        struct value value = field->key_place ? key[field->key_place - 1] : NULL_VALUE;
        if (encoder->driver->add_cell(encoder->rows, &field->target, value)) {
            encoder->rows->size = start;
            return;
        }
    }
    end_row(encoder, key, true);
}

static bool is_writable(struct encoder *encoder, uint32_t row) {
    for (size_t i = 0; i < encoder->stray_count; i++) {
        const struct stray *stray = &encoder->strays[i];
        if (value_is_null(stray->values[row])) continue;
        piece_reject(encoder->piece, encoder->chunk, row, "the field name \"%.*s\" %s",
                     STR_ARG(stray->name), stray->fault);
        return false;
    }
    if (encoder->lacking)
        piece_reject(encoder->piece, encoder->chunk, row, "the column \"%s\" needs a value",
                     encoder->lacking);
    else if (!encoder->field_count)
        piece_reject(encoder->piece, encoder->chunk, row, "the record has no fields");
    return !encoder->lacking && encoder->field_count;
}

static bool add_row(struct encoder *encoder, uint32_t row, const struct value *key) {
    if (!is_writable(encoder, row)) return false;
    if (!owns_row(encoder, key, false)) {
        piece_reject(encoder->piece, encoder->chunk, row,
                     "the table cannot tell this key from one of another type that it holds");
        return false;
    }
    size_t start = encoder->rows->size;
    for (size_t i = 0; i < encoder->field_count; i++) {
        struct field *field = &encoder->fields[i];
        struct value value = field->key_place ? key[field->key_place - 1] : field->values[row];
        const char *fault = value_is_null(value) && field->column && field->column->not_null
                                ? "needs a value"
                                : encoder->driver->add_cell(encoder->rows, &field->target, value);
        if (LIKELY(!fault)) continue;
        encoder->rows->size = start;
        piece_reject(encoder->piece, encoder->chunk, row, "the column \"%s\" %s", field->name,
                     fault);
        return false;
    }
    end_row(encoder, key, false);
    return true;
}

static bool same_value(struct value a, struct value b) {
    if (a.type == b.type && a.size == b.size && a.integer == b.integer) return true;
    return value_compare(a, b) == 0;
}

/* Fills in a row's key in the table. True if that is not the stream's own key. */
static bool row_key(const struct encoder *encoder, uint32_t row, struct value *key) {
    const struct chunk *chunk = encoder->chunk;
    bool differs = encoder->key_count != chunk->key_count;
    for (size_t i = 0; i < encoder->key_count; i++) {
        const struct value *stream = encoder->stream_keys[i];
        key[i] = encoder->fields[encoder->key_fields[i]].values[row];
        if (stream && (chunk_is_deleted(chunk, row) || key[i].type == VALUE_MISSING))
            key[i] = stream[row];
        differs = differs || !stream || !same_value(key[i], stream[row]);
    }
    return differs && chunk->key_count;
}

/* A delete carries only the stream's key. So where a row's key in the table is another one, that
 * alias is remembered, and the row is removed when its alias changes or its record goes. */
static bool add_aliased_row(struct encoder *encoder, uint32_t row, const struct value *key,
                            bool differs, struct error *err) {
    const struct context *context = encoder->destination->context;
    const struct chunk *chunk = encoder->chunk;
    bool deleted = chunk_is_deleted(chunk, row), found = false;
    encoder->alias_name.size = encoder->alias.size = 0;
    buffer_put_str(&encoder->alias_name, str_of(context->batch->table));
    for (uint32_t i = 0; i < chunk->key_count; i++)
        value_add_key(&encoder->alias_name, chunk->keys[i].values[row]);
    for (size_t i = 0; i < encoder->key_count; i++) value_pack(&encoder->alias, key[i]);
    struct str name = buffer_str(&encoder->alias_name), alias = buffer_str(&encoder->alias);
    if (!space_get(context->state, name, &encoder->old_alias, &found, err)) return false;

    if (found && (deleted || !str_equal(alias, buffer_str(&encoder->old_alias)))) {
        struct arena *arena = encoder->piece->arena;
        struct value *old = ARENA_ARRAY(arena, struct value, encoder->key_count);
        struct cursor cursor = cursor_of(buffer_str(&encoder->old_alias));
        for (size_t i = 0; i < encoder->key_count; i++) old[i] = value_unpack(&cursor, arena);
        if (!cursor.failed) add_delete(encoder, old);
    } else if (deleted && !differs) {
        add_delete(encoder, key);
    }
    if (deleted || !add_row(encoder, row, key) || !differs)
        return !found || space_delete(context->state, name, err);
    atomic_store(&encoder->destination->has_aliases, true);
    return space_put(context->state, name, alias, err);
}

static bool add_rows(struct encoder *encoder, struct error *err) {
    const struct chunk *chunk = encoder->chunk;
    struct value *key = ARENA_ARRAY(encoder->piece->arena, struct value, encoder->key_count);
    bool has_aliases = chunk->key_count && atomic_load(&encoder->destination->has_aliases);
    for (uint32_t row = 0; row < chunk->count; row++) {
        bool differs = row_key(encoder, row, key);
        has_aliases |= differs;
        if (has_aliases) {
            if (!add_aliased_row(encoder, row, key, differs, err)) return false;
        } else if (chunk_is_deleted(chunk, row)) {
            add_delete(encoder, key);
        } else {
            add_row(encoder, row, key);
        }
    }
    return true;
}

static void add_block(struct encoder *encoder, struct buffer *out) {
    struct block *block = &encoder->block;
    block->rows = buffer_str(encoder->rows);
    block->column_count = encoder->field_count;
    block->columns = ARENA_ARRAY(encoder->piece->arena, struct block_column, block->column_count);
    for (size_t i = 0; i < block->column_count; i++) {
        const struct field *field = &encoder->fields[i];
        block->columns[i] = (struct block_column){field->name, field->target.declared,
                                                  field->target.seen, field->key_place};
    }
    block_write_head(out, block);
    buffer_add_str(out, block->rows);
}

bool table_encode(void *self, struct piece *piece, struct chunk *chunk, struct buffer *out,
                  struct error *err) {
    struct table_destination *destination = self;
    struct encoder encoder = {.destination = destination,
                              .driver = destination->config->sql.driver,
                              .table = table_destination_target(destination, err),
                              .piece = piece,
                              .chunk = chunk,
                              .err = err,
                              .rows = &destination->scratch[piece->worker]};
    encoder.rows->size = 0;
    bool ok =
        encoder.table && choose_fields(&encoder, err) && add_rows(&encoder, err) && !encoder.failed;
    if (ok && encoder.rows->size) {
        add_block(&encoder, out);
        ok = !chunk->key_count || table_destination_note_filled(destination, err);
    }
    buffer_release(&encoder.alias_name);
    buffer_release(&encoder.alias);
    buffer_release(&encoder.old_alias);
    return ok;
}
