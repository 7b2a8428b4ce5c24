/* chunk.h: a few thousand records at most, by column, with no schema.
 *
 * A record is its `base` object, if the chunk has one, overlaid by the columns. A column that is
 * not `changed` only caches a field of the base. A chunk and all that it points to live in its
 * arena (or longer), and belong to one worker. Value arrays are shared between chunks, so they are
 * never written once set: to change a field, set a new array. */
#pragma once
#include "record/value.h"

#define CHUNK_ROWS 2048 /* What a producer of chunks aims for. Not a limit. */
#define RECORD_BYTES_MAX (16 * MIB)
#define COLUMNS_MAX 10000
#define TOO_MANY_FIELDS "the record has more than the limit of 10,000 fields"

struct column {
    struct str name; /* A top-level field. */
    const struct value *values;
    bool changed;
    const char *declared; /* Its type in a table, as "postgres:numeric(10,2)"; or NULL. */
};

/* What a topic's record has beside its value. */
struct message {
    struct str key; /* May be null. */
    struct str
        headers; /* Kafka's form: buffer_put_int(count), then buffer_put_str pairs. Or null. */
    int64_t timestamp_ms;
    int32_t partition;
};

enum raw_form { RAW_JSON, RAW_TEXT, RAW_CSV, RAW_BYTES };

/* Where records came from. The arrays are indexed by chunk_source_row, and any may be NULL. */
struct source {
    const char *file, *table, *topic, *index; /* Those that apply. */
    const char *const *primary_key;           /* Of that table, ending in NULL; or NULL. */
    const struct str *header; /* A CSV file's column names, needed or not; or NULL. */
    size_t header_count;
    int64_t ingested_us;
    enum raw_form raw_form;
    const struct str *raw;  /* Each record as read, without its line end. Null for a tombstone. */
    const int64_t *offsets; /* In a file, bytes; in a topic, the offset. */
    const struct message *messages;
    /* Adds a row's place ("orders.csv:17") for a reject. It is called in input order, after all
     * earlier pieces and before this one have settled. NULL: made from the fields above. */
    void (*describe)(const struct source *source, uint32_t row, struct buffer *out);
    void *owner; /* For `describe`. */
};

struct chunk {
    struct arena *arena;
    uint32_t count;
    struct column *columns;
    uint32_t column_count;
    const struct str *base; /* A checked JSON object for each row; or NULL. */

    /* On a keyed stream. These stay whatever happens to the record's fields of the same names.
     * A delete carries its key; its other fields mean nothing, and may not cause a reject. */
    struct column *keys;
    uint32_t key_count;
    const bool *deleted; /* NULL if no row is. */

    const struct source *source; /* NULL for computed records. */
    const uint32_t *source_rows; /* NULL where row i is source row i. */
    bool verbatim; /* No stage has changed these records, so source->raw still is them. */
};

/* The fields that the stages downstream will ask for. Unless `all`, an origin may leave out any
 * other. With `all` it gives whole records, and may still cache `fields` as columns. */
struct needs {
    bool all;      /* Whole records. */
    bool verbatim; /* source->raw; or whole records, where the origin has no raw form. */
    struct str *fields;
    size_t count;
};
void needs_add(struct arena *arena, struct needs *needs, struct str field); /* Copies the name. */
void needs_remove(struct needs *needs, struct str field);
bool needs_has(const struct needs *needs, struct str field);

struct chunk *chunk_new(struct arena *arena, uint32_t count);
struct chunk *chunk_share(const struct chunk *chunk); /* A copy that shares the value arrays. */
/* A new chunk of the given rows, which may repeat or come in any order. */
struct chunk *chunk_take(const struct chunk *chunk, const uint32_t *rows, uint32_t count);
struct chunk *chunk_take_row(const struct chunk *chunk, uint32_t row, struct arena *arena);

/* Never NULL: a field that is not a column yet is read from the base and cached, or is missing. */
const struct value *chunk_field(struct chunk *chunk, struct str name);
struct column *chunk_find(const struct chunk *chunk, struct str name); /* Among the columns. */
/* For origins: appends a column without a look for its name. Valid until the next is added. */
struct column *chunk_add(struct chunk *chunk, struct str name, const struct value *values);
/* Sets a field of every record; VALUE_MISSING removes it from that record. */
struct column *chunk_set(struct chunk *chunk, struct str name, const struct value *values);
void chunk_drop(struct chunk *chunk, struct str name);
void chunk_clear(struct chunk *chunk); /* Removes every field. Keys and source stay. */
/* Turns the base into columns, in order of first appearance, so that `columns` is all there is.
 * False, with nothing changed, if that takes more than COLUMNS_MAX. */
MUST_USE bool chunk_expand(struct chunk *chunk);
/* The same, up to chunk_columns_max, for a stage that can else take the rows one by one. */
MUST_USE bool chunk_expand_if_dense(struct chunk *chunk);
/* As many columns as its rows can be given in a few megabytes. COLUMNS_MAX for one row. */
uint32_t chunk_columns_max(const struct chunk *chunk);
void chunk_add_key(struct chunk *chunk, struct str name, const struct value *values);

static inline bool chunk_is_deleted(const struct chunk *chunk, uint32_t row) {
    return chunk->deleted && chunk->deleted[row];
}
static inline uint32_t chunk_source_row(const struct chunk *chunk, uint32_t row) {
    return chunk->source_rows ? chunk->source_rows[row] : row;
}
