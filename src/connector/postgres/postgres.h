/* postgres.h: the parts of the PostgreSQL driver. */
#pragma once
#include "connector/table/block.h"
#include <libpq-fe.h>

struct postgres {
    struct sql sql;
    PGconn *connection;
    bool copying;      /* A COPY TO is under way. */
    bool met_conflict; /* The last failure was a repeated key. */
};

/* A json column's `null`, which is not SQL's. Every stage but the destination takes it as that. */
#define JSON_NULL_VALUE ((struct value){.type = VALUE_NULL, .integer = 1})
static inline bool is_json_null(struct value value) {
    return value.type == VALUE_NULL && value.integer == 1;
}

extern const struct sql_driver postgres_driver;

/* connection.c. Every wait has a deadline, and ends on a forced stop. */
bool postgres_check_address(const char *address, struct error *err);
bool postgres_connect(struct sql *sql, bool for_writing, struct error *err);
void postgres_disconnect(struct sql *sql);
bool postgres_query(struct statement *statement, struct arena *arena, struct rows *rows,
                    struct error *err);
bool postgres_read_start(struct statement *select, struct error *err);
bool postgres_read_page(struct sql *sql, const struct table_column *columns, size_t column_count,
                        struct arena *arena, struct page *page, struct error *err);
bool postgres_read_end(struct sql *sql, struct error *err);
/* Runs and releases a COPY FROM STDIN. */
MUST_USE bool postgres_copy_in(struct statement *copy, const struct block *blocks, size_t count,
                               struct error *err);

/* decode.c */
void postgres_decode(const struct table_column *columns, size_t column_count, struct arena *arena,
                     struct page *page);

/* encode.c */
const char *postgres_name_fault(struct str name, bool is_column);
void postgres_plan_cell(struct cell_target *target);
const char *postgres_add_cell(struct buffer *out, struct cell_target *target, struct value value);
void postgres_end_row(struct buffer *out, bool keyed, bool deleted);
const char *postgres_type_for(uint32_t seen);

/* write.c */
bool postgres_begin_write(struct sql *sql, uint32_t lock, struct error *err);
bool postgres_fence(struct sql *sql, uint32_t lock, struct error *err);
bool postgres_retype(struct sql *sql, const struct table *table, const struct table_column *column,
                     const char *type, struct error *err);
bool postgres_write(struct sql *sql, const struct layout *layout, const struct block *blocks,
                    size_t count, struct error *err);
