/* block.c: the stored form of a block. */
#include "connector/table/block.h"

#define BLOCK_FORMAT 1

enum { FLAG_KEYED = 1, FLAG_NULL_KEY = 2, FLAG_DELETE = 4 };

void block_write_head(struct buffer *out, const struct block *block) {
    buffer_put_uint(out, BLOCK_FORMAT);
    buffer_put_uint(out, (block->keyed ? FLAG_KEYED : 0) |
                             (block->has_null_key ? FLAG_NULL_KEY : 0) |
                             (block->has_delete ? FLAG_DELETE : 0));
    buffer_put_str(out, str_of(block->key_source));
    buffer_put_uint(out, block->column_count);
    for (size_t i = 0; i < block->column_count; i++) {
        const struct block_column *column = &block->columns[i];
        buffer_put_str(out, str_of(column->name));
        buffer_put_str(out, str_of(column->declared));
        buffer_put_uint(out, column->seen);
        buffer_put_uint(out, column->key_place);
    }
    buffer_put_uint(out, block->rows.size);
}

bool block_read(struct cursor *cursor, struct arena *arena, struct block *block,
                struct error *err) {
    if (cursor_uint(cursor) != BLOCK_FORMAT)
        return error_set(err, ERROR_IRRECOVERABLE, "the spool is of a newer release of Weir");
    uint64_t flags = cursor_uint(cursor);
    *block = (struct block){.keyed = flags & FLAG_KEYED,
                            .has_null_key = flags & FLAG_NULL_KEY,
                            .has_delete = flags & FLAG_DELETE};
    block->key_source = arena_copy(arena, cursor_str(cursor)).data;
    uint64_t count = cursor_uint(cursor);
    if (count > COLUMNS_MAX)
        cursor->failed = true;
    else
        block->column_count = count;
    block->columns = ARENA_ARRAY(arena, struct block_column, block->column_count);
    for (size_t i = 0; i < block->column_count; i++) {
        struct block_column *column = &block->columns[i];
        column->name = arena_copy(arena, cursor_str(cursor)).data;
        column->declared = arena_copy(arena, cursor_str(cursor)).data;
        column->seen = (uint32_t)cursor_uint(cursor);
        column->key_place = (uint32_t)cursor_uint(cursor);
        if (!column->name) cursor->failed = true;
    }
    block->rows = cursor_take(cursor, cursor_uint(cursor));
    return !cursor->failed || error_set(err, ERROR_IRRECOVERABLE, "the spool is damaged");
}

bool block_same_columns(const struct block *a, const struct block *b) {
    if (a->keyed != b->keyed || a->column_count != b->column_count ||
        !same_text(a->key_source, b->key_source))
        return false;
    for (size_t i = 0; i < a->column_count; i++)
        if (strcmp(a->columns[i].name, b->columns[i].name) != 0 ||
            a->columns[i].key_place != b->columns[i].key_place)
            return false;
    return true;
}

struct names block_key(const struct block *block, struct arena *arena) {
    struct names key = {0};
    for (size_t place = 1; key.count == place - 1; place++)
        for (size_t i = 0; i < block->column_count; i++)
            if (block->columns[i].key_place == place)
                ARENA_PUSH(arena, key.items, key.count, block->columns[i].name);
    return key;
}
