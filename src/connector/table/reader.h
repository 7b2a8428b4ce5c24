/* reader.h: one batch's pass over a range: pages into chunks, less the rows that were seen before.
 * The feed's lock guards it; reader_load only reads what the first claim set. */
#pragma once
#include "connector/table/range.h"

struct reader {
    /* Set by the caller. */
    struct sql *sql;
    const struct context *context;
    const struct range *range;
    struct space *seen; /* A row's key, to its checksum and its key as spelt. NULL if untracked. */
    bool keyed;
    uint64_t limit;

    /* Results. */
    uint64_t emitted;
    bool cut;       /* It met the limit with more to read. */
    bool remembers; /* Rows are left in `seen`. */

    struct table_column *columns; /* Those that are selected. */
    size_t column_count, field_count;
    size_t *key_columns;
    const char **primary_key;
    bool compares;
    enum { READER_NEW, READER_ROWS, READER_SWEEP, READER_DONE } step;
    struct store *marks; /* The rows of `seen` that are still wanted. */
    struct space *marked;
    struct scan sweep;
    struct buffer key, entry, stored;
};

/* `arena` must outlive the batch. */
MUST_USE bool reader_claim(struct reader *reader, struct arena *arena, struct piece *piece,
                           bool *done, struct error *err);
void reader_load(const struct reader *reader, struct piece *piece);
void reader_release(struct reader *reader); /* Leaves it zeroed. */
