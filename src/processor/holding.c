/* holding.c: scopes, and held records back into chunks. */
#include "processor/holding.h"

bool scope_parse(const char *text, const struct setup *setup, enum scope *scope,
                 struct error *err) {
    if (!text)
        *scope = setup->shape.windowed ? SCOPE_BATCH : SCOPE_DEFAULT;
    else if (!strcmp(text, "all"))
        *scope = SCOPE_ALL;
    else if (!strcmp(text, "batch"))
        *scope = SCOPE_BATCH;
    else
        return doc_error(doc_get(setup->body, "scope"), err,
                         "scope must be all or batch, not \"%s\"", text);
    return true;
}

struct chunk *chunk_unkeyed(const struct chunk *chunk) {
    struct chunk *plain = chunk_share(chunk);
    plain->keys = NULL;
    plain->key_count = 0;
    plain->deleted = NULL;
    return plain;
}

struct packed_rows *packed_rows_new(struct arena *arena) {
    struct packed_rows *rows = arena_alloc(arena, sizeof *rows);
    rows->bytes = rows->count = 0;
    return rows;
}

void packed_rows_add(struct packed_rows *rows, struct arena *arena, struct str packed) {
    rows->rows[rows->count++] = arena_copy(arena, packed);
    rows->bytes += packed.size;
}

struct chunk *packed_rows_chunk(const struct packed_rows *rows, struct arena *arena,
                                struct error *err) {
    struct row_builder builder = row_builder_start(arena, rows->count);
    for (uint32_t i = 0; i < rows->count; i++) {
        struct cursor packed = cursor_of(rows->rows[i]);
        if (row_builder_unpack(&builder, &packed)) continue;
        state_damaged(err);
        return NULL;
    }
    return builder.chunk;
}
