/* holding.h: what the processors that hold records or state have in common. */
#pragma once
#include "expr/expr.h"
#include "record/row.h"
#include "stage/processor.h"

/* A feed hands out at most this many records in a piece, and about PIECE_BYTES. */
#define FEED_ROWS 1024

enum scope { SCOPE_DEFAULT, SCOPE_ALL, SCOPE_BATCH };
/* From the option's text, which may be NULL. */
MUST_USE bool scope_parse(const char *text, const struct setup *setup, enum scope *scope,
                          struct error *err);

/* Named expressions that identify a group. */
struct keys {
    struct str *names;
    struct expr **exprs;
    size_t count;
};
/* From a field, a list of fields, or a map of name to expression. NULL gives no keys. */
MUST_USE bool keys_compile(struct arena *arena, const struct doc *doc, struct keys *keys,
                           struct error *err);
void keys_add(struct keys *keys, struct arena *arena, struct str name, struct expr *expr);
void keys_release(struct keys *keys);
void keys_needs(const struct keys *keys, struct arena *arena, struct needs *needs);
const struct value **keys_eval(const struct keys *keys, struct chunk *chunk,
                               struct failures *failures);
void keys_put(struct buffer *out, const struct value *const *columns, size_t count, uint32_t row);

/* A chunk with the same records, as an append stream has them: no keys, no deletes. */
struct chunk *chunk_unkeyed(const struct chunk *chunk);
/* Records from row_pack, collected in a piece's arena and then made a chunk. */
struct packed_rows {
    struct str rows[FEED_ROWS];
    uint32_t count;
    size_t bytes;
};
static inline bool packed_rows_full(const struct packed_rows *rows) {
    return rows->count == FEED_ROWS || rows->bytes >= PIECE_BYTES;
}
struct packed_rows *packed_rows_new(struct arena *arena);
void packed_rows_add(struct packed_rows *rows, struct arena *arena, struct str packed);
struct chunk *packed_rows_chunk(const struct packed_rows *rows, struct arena *arena,
                                struct error *err); /* NULL if they are damaged. */

bool state_damaged(struct error *err); /* Returns false. */
/* One number under a name. *number stays as it is if there is none. */
MUST_USE bool space_get_int(struct space *space, struct str key, int64_t *number,
                            struct error *err);
MUST_USE bool space_put_int(struct space *space, struct str key, int64_t number, struct error *err);
/* A signed number as eight bytes that sort as it does. */
static inline void buffer_put_sorted(struct buffer *out, int64_t number) {
    buffer_put_be64(out, (uint64_t)number ^ (uint64_t)1 << 63);
}
static inline int64_t cursor_sorted(struct cursor *cursor) {
    return (int64_t)(cursor_be64(cursor) ^ (uint64_t)1 << 63);
}
