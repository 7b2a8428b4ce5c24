/* block.h: a chunk in a table destination's spool: its columns, then rows in the driver's form. */
#pragma once
#include "connector/table/sql.h"

struct block_column {
    const char *name;
    const char *declared; /* May be NULL. */
    uint32_t seen;        /* A bit for each value_type among its values, null aside. */
    uint32_t key_place;   /* From 1; 0 if it is not in the key. */
};

struct block {
    bool keyed; /* Upserts and deletes. Otherwise a key is only the source's primary key. */
    bool has_null_key, has_delete;
    const char *key_source; /* The table whose primary key the key is; or NULL. */
    struct block_column *columns;
    size_t column_count;
    struct str rows;
};

/* What a driver needs to apply a run of blocks. */
struct layout {
    const struct table *table;
    struct names columns, key;
    struct names absent; /* Columns that Weir made and these rows lack: an update nulls them. */
    bool replaces;       /* A row replaces the one with its key. */
};

/* Appends the head. The rows must follow. */
void block_write_head(struct buffer *out, const struct block *block);
/* The rows are borrowed from the cursor. */
MUST_USE bool block_read(struct cursor *cursor, struct arena *arena, struct block *block,
                         struct error *err);
bool block_same_columns(const struct block *a, const struct block *b);
struct names block_key(const struct block *block, struct arena *arena);
