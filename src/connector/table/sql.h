/* sql.h: what the table origin and destination ask of a SQL system. One thread at a time may use a
 * connection; any may read its `driver` and `config`, which never change. */
#pragma once
#include "stage/stage.h"

struct sql_config {
    const struct sql_driver *driver;
    const char *address; /* A path or a URL. */
    const char *shown;   /* The same without secrets. */
    const char *schema;
    int64_t timeout;
};

struct table_name {
    const char *schema; /* NULL for the connection's default. */
    const char *name;
};

enum column_kind {
    KIND_OTHER, /* Read as text; only the database can tell what fits. */
    KIND_BOOL,
    KIND_INT,
    KIND_FLOAT,
    KIND_DECIMAL,
    KIND_TIME,
    KIND_DATE,
    KIND_TEXT,
    KIND_UUID,
    KIND_BYTES,
    KIND_JSON,
    KIND_ARRAY,
};

struct table_column {
    const char *name, *type;
    const char *declared; /* "SYSTEM:type" */
    enum column_kind kind;
    int64_t width; /* Bits of an integer or float, digits of a decimal, characters; or 0. */
    int scale;     /* Of a decimal: its digits after the point. */
    bool not_null, has_default, generated;
    bool is_rowid; /* SQLite's INTEGER PRIMARY KEY, which takes nothing but integers. */

    /* For a destination: a column that Weir made, and so may widen. */
    bool made;
    uint32_t seen;      /* A bit for each value_type that it was given. */
    const char *copied; /* The declared type that it was made from, or NULL. */
};

struct table {
    struct table_name name;
    bool exists;
    bool stored; /* Its rows are its own: no view, no foreign table. */
    bool has_rowid;
    bool reuses_ids; /* The next insert gets the id of a deleted last row. */
    bool marked;     /* It bears TABLE_MARK. */
    struct table_column *columns;
    size_t column_count;
    struct names primary_key;
    const char *key_source; /* For a destination: the table whose primary key it was given. */
};
#define SEEN(type) (1U << VALUE_##type)
#define TABLE_MARK "Made by Weir"

/* SQL under construction. Names and values enter only through statement_add. */
struct statement {
    struct sql *sql;
    struct buffer text;
    LIST(struct value) parameters; /* Borrowed. */
};

/* A small result, row after row. A system that answers in text gives VALUE_TEXT or null. */
struct rows {
    size_t count, width;
    struct value *values;
};

/* A stretch of a long result. */
struct page {
    uint32_t count;         /* 0 at the end. */
    struct value **columns; /* Filled by read_page, or else by decode. */
    char *raw;
    size_t size;
};

/* Transactions that may yet commit rows below offsets that are already visible. */
struct writers {
    const char *ids;     /* Each followed by a space. Empty if there are none. */
    struct value oldest; /* The least offset that one could still take from the clock; or null. */
};

/* How one field of a chunk is written. */
struct cell_target {
    const struct table_column *fixed; /* A column that cannot adapt to its values; or NULL. */
    const char *declared;
    enum column_kind kind; /* The driver's, from plan_cell. */
    uint32_t seen;         /* The driver adds a bit for each value_type. */
};

struct block;  /* table/block.h */
struct layout; /* table/block.h */

/* The start of each driver's connection. */
struct sql {
    const struct sql_driver *driver;
    const struct sql_config *config;
    const atomic_bool *aborted; /* May be NULL. */
    uint64_t changed;           /* Rows that the last query wrote. */
};

struct sql_driver {
    const char *name;
    size_t size; /* Of its connection. */
    bool has_schemas, folds_case, is_local;
    bool mixes_types; /* A column holds numbers beside text, and a boolean is a number. */
    size_t columns_max;
    /* Optional. Checks config->address without using it. */
    bool (*check_address)(const char *address, struct error *err);
    /* A connection for writing may put off creating its database until begin_write. */
    bool (*connect)(struct sql *sql, bool for_writing, struct error *err);
    void (*disconnect)(struct sql *sql);
    void (*add_value)(struct statement *statement, struct value value);
    /* `arena` and `rows` may be NULL. */
    bool (*query)(struct statement *statement, struct arena *arena, struct rows *rows,
                  struct error *err);
    /* Fills in a table that has only its name. A missing one is no failure. */
    bool (*describe)(struct sql *sql, struct arena *arena, struct table *table, struct error *err);

    /* Reading. */
    const char *list_tables; /* Gives schema, name, and 1 if the name alone finds it. */
    const char *begin_read;  /* Opens one snapshot. */
    /* Text that stays the same for as long as nothing is committed. */
    bool (*version)(struct sql *sql, struct arena *arena, struct str *version, struct error *err);
    /* Optional. The same for one stored table, at the cost of a scan. */
    bool (*fingerprint)(struct sql *sql, const struct table *table, struct arena *arena,
                        struct str *version, struct error *err);
    /* Optional. */
    bool (*writers)(struct sql *sql, const struct table *table, const struct table_column *offset,
                    struct arena *arena, struct writers *writers, struct error *err);
    void (*add_selected)(struct statement *statement, const struct table_column *column);
    bool (*read_start)(struct statement *select, struct error *err);
    bool (*read_page)(struct sql *sql, const struct table_column *columns, size_t column_count,
                      struct arena *arena, struct page *page, struct error *err);
    /* Optional. Any thread. */
    void (*decode)(const struct table_column *columns, size_t column_count, struct arena *arena,
                   struct page *page);
    /* Ends the snapshot, wherever the reading has got to. */
    bool (*read_end)(struct sql *sql, struct error *err);

    /* Encoding, on any thread. A fault is static text that says why the database would refuse. */
    const char *(*name_fault)(struct str name, bool is_column);
    void (*plan_cell)(struct cell_target *target); /* Optional. */
    const char *(*add_cell)(struct buffer *out, struct cell_target *target, struct value value);
    void (*end_row)(struct buffer *out, bool keyed, bool deleted);

    /* Writing. */
    /* Opens a transaction that excludes others with the same `lock`. */
    bool (*begin_write)(struct sql *sql, uint32_t lock, struct error *err);
    /* Optional. Ends any other transaction that holds `lock`, and waits until it is gone. */
    bool (*fence)(struct sql *sql, uint32_t lock, struct error *err);
    /* Optional. Whether a type that was declared in another database of this system is known. */
    bool (*knows_type)(struct sql *sql, const char *type, bool *known, struct error *err);
    const char *(*type_for)(uint32_t seen);
    void (*add_column)(struct statement *statement, const char *name, const char *type);
    bool (*retype)(struct sql *sql, const struct table *table, const struct table_column *column,
                   const char *type, struct error *err);
    const char *mark_table; /* Optional: takes %T and %S. Else a comment in CREATE TABLE serves. */
    /* Applies blocks that have the same columns, in order. */
    bool (*write)(struct sql *sql, const struct layout *layout, const struct block *blocks,
                  size_t count, struct error *err);
};

/* Checks the address, and fills in `shown`. */
MUST_USE bool sql_configure(struct sql_config *config, const struct sql_driver *driver,
                            struct setup *setup, struct error *err);
struct sql *sql_open(const struct sql_config *config, const atomic_bool *aborted, bool for_writing,
                     struct error *err);
void sql_close(struct sql *sql); /* Accepts NULL. */

/* Appends `format`, in which %N takes a name, %T a `const struct table_name *`, %V a value, %S a
 * string as a value, %I an int64_t, %L a `const struct names *`, and %s text that is SQL. */
void statement_add(struct statement *statement, const char *format, ...);
void statement_release(struct statement *statement);
/* Both run and release it. */
MUST_USE bool statement_run(struct statement *statement, struct error *err);
MUST_USE bool statement_query(struct statement *statement, struct arena *arena, struct rows *rows,
                              struct error *err);
MUST_USE bool sql_run(struct sql *sql, struct error *err, const char *format, ...);
MUST_USE bool sql_query(struct sql *sql, struct arena *arena, struct rows *rows, struct error *err,
                        const char *format, ...);

/* The text of a result is terminated. */
static inline struct value rows_value(const struct rows *rows, size_t row, size_t column) {
    return row < rows->count ? rows->values[row * rows->width + column] : NULL_VALUE;
}
const char *rows_text(const struct rows *rows, size_t row, size_t column); /* NULL unless text. */
int64_t rows_int(const struct rows *rows, size_t row, size_t column);      /* 0 unless integer. */

/* "schema.name", where the system has schemas and the config names none. */
struct table_name table_name_parse(const struct sql_config *config, struct arena *arena,
                                   const char *text);
#define TABLE_PLACEHOLDER "{table}"
const char *fill_table_name(struct arena *arena, const char *pattern, const char *table);
bool sql_same_name(const struct sql_driver *driver, struct str a, struct str b);
struct table_column *table_find(const struct sql_driver *driver, const struct table *table,
                                struct str name);
/* Notes that a column is at `place` in the primary key, from 1; 0 if it is not in it. */
void table_note_key(struct table *table, const struct table_column *column, int64_t place);
/* As in setup->target. */
const char *table_target(const struct sql_config *config, struct table_name name,
                         struct arena *arena);
bool names_have(const struct names *names, const char *name);
bool same_text(const char *a, const char *b); /* Either may be NULL. */
