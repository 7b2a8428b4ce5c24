/* row.c: single records. */
#include "record/row.h"
#include "base/json.h"
#include "base/text.h"

static void add_separator(struct buffer *out) {
    if (out->data[out->size - 1] != '{') buffer_add_char(out, ',');
}

static void add_member(struct buffer *out, struct str name, struct value value) {
    if (value.type == VALUE_MISSING) return;
    add_separator(out);
    add_json_string(out, name);
    buffer_add_char(out, ':');
    value_add_json(out, value);
}

/* Whether the column is part of the record rather than a cache of its base. */
static bool counts(const struct chunk *chunk, const struct column *column) {
    return column->changed || !chunk->base;
}

static bool is_overlaid(const struct chunk *chunk) {
    for (uint32_t i = 0; i < chunk->column_count; i++)
        if (chunk->columns[i].changed) return true;
    return false;
}

static void add_one_line(struct buffer *out, struct str json) {
    if (memchr(json.data, '\n', json.size) || memchr(json.data, '\r', json.size))
        json_add_compact(out, json);
    else
        buffer_add_str(out, json);
}

/* A changed field keeps its place in the base. `written` marks the columns used here. */
static void add_base_members(struct buffer *out, const struct chunk *chunk, uint32_t row,
                             bool *written) {
    for (struct json_walk walk = json_walk(chunk->base[row]); json_next(&walk);) {
        uint32_t i = 0;
        while (i < chunk->column_count &&
               !(chunk->columns[i].changed && json_key_is(walk.key, chunk->columns[i].name)))
            i++;
        if (i == chunk->column_count) {
            add_separator(out);
            buffer_add(out, walk.key.data - 1, walk.key.size + 2);
            buffer_add_char(out, ':');
            add_one_line(out, walk.item);
        } else if (!written[i]) {
            written[i] = true;
            add_member(out, chunk->columns[i].name, chunk->columns[i].values[row]);
        }
    }
}

void row_add_json(struct buffer *out, const struct chunk *chunk, uint32_t row) {
    if (chunk_is_deleted(chunk, row)) {
        buffer_add_char(out, '{');
        for (uint32_t i = 0; i < chunk->key_count; i++) {
            struct value value = chunk->keys[i].values[row];
            add_member(out, chunk->keys[i].name, value_is_null(value) ? NULL_VALUE : value);
        }
        add_member(out, STR("_deleted"), value_bool(true));
        buffer_add_char(out, '}');
        return;
    }
    if (chunk->base && chunk->base[row].size && !is_overlaid(chunk)) {
        add_one_line(out, chunk->base[row]);
        return;
    }
    bool written[chunk->column_count + 1];
    memset(written, 0, sizeof written);
    buffer_add_char(out, '{');
    if (chunk->base) add_base_members(out, chunk, row, written);
    for (uint32_t i = 0; i < chunk->column_count; i++)
        if (!written[i] && counts(chunk, &chunk->columns[i]))
            add_member(out, chunk->columns[i].name, chunk->columns[i].values[row]);
    buffer_add_char(out, '}');
}

struct str row_bytes(const struct chunk *chunk, uint32_t row, struct buffer *scratch) {
    if (chunk_is_deleted(chunk, row)) return (struct str){0};
    const struct source *source = chunk->source;
    if (source && source->raw && source->raw_form != RAW_CSV) {
        struct str raw = source->raw[chunk_source_row(chunk, row)];
        if (chunk->verbatim || (!raw.data && source->messages)) return raw;
    }
    scratch->size = 0;
    row_add_json(scratch, chunk, row);
    return buffer_str(scratch);
}

void row_add_key(struct buffer *out, const struct chunk *chunk, uint32_t row) {
    for (uint32_t i = 0; i < chunk->key_count; i++) value_add_key(out, chunk->keys[i].values[row]);
}

static void pack_column(struct buffer *out, const struct column *column, uint32_t row) {
    buffer_put_str(out, column->name);
    buffer_put_str(
        out, (struct str){column->declared, column->declared ? strlen(column->declared) + 1 : 0});
    value_pack(out, column->values[row]);
}

/* Deletion, the keys, the base and the fields. A null name ends a run of columns. */
void row_pack(struct buffer *out, const struct chunk *chunk, uint32_t row) {
    bool deleted = chunk_is_deleted(chunk, row);
    buffer_put_uint(out, deleted);
    for (uint32_t i = 0; i < chunk->key_count; i++) pack_column(out, &chunk->keys[i], row);
    buffer_put_str(out, (struct str){0});
    buffer_put_str(out, chunk->base && !deleted ? chunk->base[row] : (struct str){0});
    for (uint32_t i = 0; !deleted && i < chunk->column_count; i++) {
        const struct column *column = &chunk->columns[i];
        if (chunk->base ? column->changed : column->values[row].type != VALUE_MISSING)
            pack_column(out, column, row);
    }
    buffer_put_str(out, (struct str){0});
}

struct row_builder row_builder_start(struct arena *arena, uint32_t capacity) {
    return (struct row_builder){.chunk = chunk_new(arena, 0), .capacity = capacity};
}

/* Where rows have a base, a column overlays all of them. A row that did not set it gets its base's
 * own value there, so that it is not taken as removed. */
static void fill_from_base(struct row_builder *builder, const struct column *column, uint32_t row) {
    struct value *value = (struct value *)&column->values[row];
    if (value->type == VALUE_MISSING)
        *value =
            value_from_json(builder->chunk->arena, json_find(builder->base[row], column->name));
}

void row_builder_next(struct row_builder *builder) {
    assert(builder->chunk->count < builder->capacity);
    builder->chunk->count++;
    builder->hint = 0;
}

static struct value *new_values(struct row_builder *builder) {
    return ARENA_ZEROS(builder->chunk->arena, struct value, builder->capacity);
}

struct column *row_builder_set(struct row_builder *builder, struct str name, struct value value) {
    struct chunk *chunk = builder->chunk;
    bool expected =
        builder->hint < chunk->column_count && str_equal(chunk->columns[builder->hint].name, name);
    struct column *column = expected ? &chunk->columns[builder->hint] : chunk_find(chunk, name);
    if (!column) {
        column = chunk_add(chunk, name, new_values(builder));
        column->changed = true;
        for (uint32_t row = 0; builder->base && row + 1 < chunk->count; row++)
            fill_from_base(builder, column, row);
    }
    builder->hint = (uint32_t)(column - chunk->columns) + 1;
    ((struct value *)column->values)[chunk->count - 1] = value;
    return column;
}

void row_builder_set_base(struct row_builder *builder, struct str object) {
    struct chunk *chunk = builder->chunk;
    if (!builder->base) {
        chunk->base = builder->base = ARENA_ARRAY(chunk->arena, struct str, builder->capacity);
        for (uint32_t row = 0; row < builder->capacity; row++) builder->base[row] = STR("{}");
    }
    builder->base[chunk->count - 1] = object;
    for (uint32_t i = 0; i < chunk->column_count; i++)
        fill_from_base(builder, &chunk->columns[i], chunk->count - 1);
}

static struct column *set_key(struct row_builder *builder, struct str name, struct value value) {
    struct chunk *chunk = builder->chunk;
    uint32_t i = 0;
    while (i < chunk->key_count && !str_equal(chunk->keys[i].name, name)) i++;
    if (i == chunk->key_count) chunk_add_key(chunk, name, new_values(builder));
    ((struct value *)chunk->keys[i].values)[chunk->count - 1] = value;
    return &chunk->keys[i];
}

void row_builder_set_key(struct row_builder *builder, struct str name, struct value value) {
    set_key(builder, name, value);
}

void row_builder_delete(struct row_builder *builder) {
    struct chunk *chunk = builder->chunk;
    if (!builder->deleted)
        chunk->deleted = builder->deleted = ARENA_ZEROS(chunk->arena, bool, builder->capacity);
    builder->deleted[chunk->count - 1] = true;
}

static void unpack_columns(struct row_builder *builder, struct cursor *packed, bool keys) {
    for (struct str name; (name = cursor_str(packed)).data && !packed->failed;) {
        struct str declared = cursor_str(packed);
        struct value value = value_unpack(packed, builder->chunk->arena);
        /* A row's names differ, so those of the first need no search. */
        if (!keys && builder->chunk->count == 1)
            chunk_add(builder->chunk, name, new_values(builder))->changed = true;
        struct column *column =
            keys ? set_key(builder, name, value) : row_builder_set(builder, name, value);
        if (declared.size && !declared.data[declared.size - 1]) column->declared = declared.data;
    }
}

bool row_builder_unpack(struct row_builder *builder, struct cursor *packed) {
    row_builder_next(builder);
    if (cursor_uint(packed)) row_builder_delete(builder);
    unpack_columns(builder, packed, true);
    struct str base = cursor_str(packed);
    if (base.size && base.data[0] != '{') return false;
    if (base.size) row_builder_set_base(builder, base);
    unpack_columns(builder, packed, false);
    return !packed->failed;
}
