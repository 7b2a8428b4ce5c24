/* holding.h: how long a processor holds records, and how it hands them on. */
#pragma once
#include "processor/keys.h"
#include "processor/state.h"
#include "record/row.h"
#include "stage/processor.h"

/* A feed hands out at most this many records in a piece, and about PIECE_BYTES. */
#define FEED_ROWS 1024
#define HOLD_MS_MAX (INT64_C(1000) * 86400 * 36500) /* So that times in microseconds fit. */

enum scope { SCOPE_DEFAULT, SCOPE_ALL, SCOPE_BATCH };
/* From the option's text, which may be NULL. */
MUST_USE bool scope_parse(const char *text, const struct setup *setup, enum scope *scope,
                          struct error *err);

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
