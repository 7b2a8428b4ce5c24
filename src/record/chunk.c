/* chunk.c: chunks and their columns. */
#include "record/chunk.h"
#include "base/json.h"
#include "base/map.h"

bool needs_has(const struct needs *needs, struct str field) {
    for (size_t i = 0; i < needs->count; i++)
        if (str_equal(needs->fields[i], field)) return true;
    return false;
}

void needs_add(struct arena *arena, struct needs *needs, struct str field) {
    if (!needs_has(needs, field))
        ARENA_PUSH(arena, needs->fields, needs->count, arena_copy(arena, field));
}

void needs_remove(struct needs *needs, struct str field) {
    size_t kept = 0;
    for (size_t i = 0; i < needs->count; i++)
        if (!str_equal(needs->fields[i], field)) needs->fields[kept++] = needs->fields[i];
    needs->count = kept;
}

struct chunk *chunk_new(struct arena *arena, uint32_t count) {
    struct chunk *chunk = ARENA_ARRAY(arena, struct chunk, 1);
    *chunk = (struct chunk){.arena = arena, .count = count};
    return chunk;
}

struct chunk *chunk_share(const struct chunk *chunk) {
    struct chunk *copy = ARENA_ARRAY(chunk->arena, struct chunk, 1);
    *copy = *chunk;
    copy->column_count = copy->key_count = 0;
    for (uint32_t i = 0; i < chunk->column_count; i++)
        ARENA_PUSH(copy->arena, copy->columns, copy->column_count, chunk->columns[i]);
    for (uint32_t i = 0; i < chunk->key_count; i++)
        ARENA_PUSH(copy->arena, copy->keys, copy->key_count, chunk->keys[i]);
    return copy;
}

/* Inlined, so that the item's size is a constant. */
static inline __attribute__((always_inline)) void *gather(struct arena *arena, const void *items,
                                                          size_t item_size, const uint32_t *rows,
                                                          uint32_t count) {
    if (!items) return NULL;
    char *taken = arena_alloc(arena, item_size * count);
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++)
        memcpy(taken + i * item_size, (const char *)items + rows[i] * item_size, item_size);
    return taken;
}

struct chunk *chunk_take(const struct chunk *chunk, const uint32_t *rows, uint32_t count) {
    struct arena *arena = chunk->arena;
    struct chunk *taken = chunk_share(chunk);
    taken->count = count;
    for (uint32_t i = 0; i < chunk->column_count + chunk->key_count; i++) {
        struct column *column =
            i < chunk->column_count ? &taken->columns[i] : &taken->keys[i - chunk->column_count];
        column->values = gather(arena, column->values, sizeof(struct value), rows, count);
    }
    taken->base = gather(arena, chunk->base, sizeof(struct str), rows, count);
    taken->deleted = gather(arena, chunk->deleted, sizeof(bool), rows, count);
    taken->source_rows =
        chunk->source_rows
            ? gather(arena, chunk->source_rows, sizeof *rows, rows, count)
            : (const uint32_t *)arena_copy(
                  arena, (struct str){count ? (const char *)rows : "", count * sizeof *rows})
                  .data;
    return taken;
}

struct chunk *chunk_take_row(const struct chunk *chunk, uint32_t row, struct arena *arena) {
    struct chunk moved = *chunk;
    moved.arena = arena;
    return chunk_take(&moved, &row, 1);
}

struct column *chunk_find(const struct chunk *chunk, struct str name) {
    for (uint32_t i = 0; i < chunk->column_count; i++)
        if (str_equal(chunk->columns[i].name, name)) return &chunk->columns[i];
    return NULL;
}

struct column *chunk_add(struct chunk *chunk, struct str name, const struct value *values) {
    ARENA_PUSH(chunk->arena, chunk->columns, chunk->column_count,
               (struct column){.name = name, .values = values});
    return &chunk->columns[chunk->column_count - 1];
}

const struct value *chunk_field(struct chunk *chunk, struct str name) {
    const struct column *column = chunk_find(chunk, name);
    if (column) return column->values;
    struct value *values = ARENA_ZEROS(chunk->arena, struct value, chunk->count);
    if (!chunk->base) return values;
    for (uint32_t row = 0; row < chunk->count; row++)
        values[row] = value_from_json(chunk->arena, json_find(chunk->base[row], name));
    chunk_add(chunk, arena_copy(chunk->arena, name), values);
    return values;
}

/* A cached column has no place in the record's order, so a changed one goes last. */
static void remove_column(struct chunk *chunk, struct column *column) {
    memmove(column, column + 1,
            (size_t)(chunk->columns + --chunk->column_count - column) * sizeof *column);
}

struct column *chunk_set(struct chunk *chunk, struct str name, const struct value *values) {
    struct column *column = chunk_find(chunk, name);
    if (column && chunk->base && !column->changed) {
        remove_column(chunk, column);
        column = NULL;
    }
    if (!column) column = chunk_add(chunk, name, values);
    *column = (struct column){.name = name, .values = values, .changed = true};
    chunk->verbatim = false;
    return column;
}

void chunk_drop(struct chunk *chunk, struct str name) {
    struct column *column = chunk_find(chunk, name);
    if (chunk->base)
        chunk_set(chunk, name, ARENA_ZEROS(chunk->arena, struct value, chunk->count));
    else if (column)
        remove_column(chunk, column);
    chunk->verbatim = false;
}

void chunk_clear(struct chunk *chunk) {
    chunk->column_count = 0;
    chunk->base = NULL;
    chunk->verbatim = false;
}

/* Records mostly repeat the order of their fields, so the next column is tried first. */
static struct column *expanded_column(struct chunk *wide, struct map *indices, struct str name,
                                      uint32_t columns_max, uint32_t *next) {
    if (*next >= wide->column_count || !str_equal(wide->columns[*next].name, name)) {
        struct map_entry *entry = map_entry(indices, name);
        *next = (uint32_t)(entry - indices->entries);
        if (*next >= columns_max) return NULL;
        if (*next == wide->column_count)
            chunk_add(wide, name, ARENA_ZEROS(wide->arena, struct value, wide->count));
    }
    return &wide->columns[(*next)++];
}

static bool is_all_missing(const struct value *values, uint32_t count) {
    for (uint32_t row = 0; row < count; row++)
        if (values[row].type != VALUE_MISSING) return false;
    return true;
}

static bool expand(struct chunk *chunk, uint32_t columns_max) {
    if (!chunk->base) return true;
    struct chunk *wide = chunk_new(chunk->arena, chunk->count);
    struct map indices = {0};
    bool fits = true;
    for (uint32_t row = 0; fits && row < chunk->count; row++) {
        uint32_t next = 0;
        for (struct json_walk walk = json_walk(chunk->base[row]); fits && json_next(&walk);) {
            struct column *column = expanded_column(
                wide, &indices, json_unescape(chunk->arena, walk.key), columns_max, &next);
            if ((fits = column != NULL))
                ((struct value *)column->values)[row] = value_from_json(chunk->arena, walk.item);
        }
    }
    map_release(&indices);
    if (!fits) return false;
    for (uint32_t i = 0; i < chunk->column_count; i++) {
        const struct column *column = &chunk->columns[i];
        if (!column->changed) continue;
        if (is_all_missing(column->values, chunk->count))
            chunk_drop(wide, column->name);
        else
            *chunk_set(wide, column->name, column->values) = *column;
    }
    chunk->columns = wide->columns;
    chunk->column_count = wide->column_count;
    chunk->base = NULL;
    return true;
}

bool chunk_expand(struct chunk *chunk) {
    return expand(chunk, COLUMNS_MAX);
}

uint32_t chunk_columns_max(const struct chunk *chunk) {
    enum { CELLS_MAX = 1 << 20 };
    return MIN(COLUMNS_MAX, chunk->column_count + CELLS_MAX / MAX(chunk->count, 1));
}

bool chunk_expand_if_dense(struct chunk *chunk) {
    return expand(chunk, chunk_columns_max(chunk));
}

void chunk_add_key(struct chunk *chunk, struct str name, const struct value *values) {
    ARENA_PUSH(chunk->arena, chunk->keys, chunk->key_count,
               (struct column){.name = name, .values = values});
}
