/* driver.c: what PostgreSQL's catalog says of tables, commits and open transactions. */
#include "connector/postgres/postgres.h"

#define TABLE_ID "to_regclass(concat_ws('.', quote_ident(%S), quote_ident(%S)))"
#define TABLE_NAME(table) (table)->name.schema, (table)->name.name
#define MODIFIER_BASE 4

/* An E'' literal means the same whatever standard_conforming_strings is. */
static void add_literal(struct statement *statement, struct value value) {
    struct buffer *out = &statement->text;
    if (!value_has_text(value)) {
        value_add_json(out, value);
        return;
    }
    buffer_add_text(out, "E'");
    for (uint32_t i = 0; i < value.size && value.text[i]; i++) {
        if (value.text[i] == '\'' || value.text[i] == '\\') buffer_add_char(out, value.text[i]);
        buffer_add_char(out, value.text[i]);
    }
    buffer_add_char(out, '\'');
}

static void classify(struct table_column *column, const char *base, int64_t modifier) {
    static const struct {
        const char *name;
        enum column_kind kind;
        int width;
    } types[] = {
        {"bool", KIND_BOOL, 0},   {"int2", KIND_INT, 16},        {"int4", KIND_INT, 32},
        {"int8", KIND_INT, 64},   {"float4", KIND_FLOAT, 32},    {"float8", KIND_FLOAT, 64},
        {"date", KIND_DATE, 0},   {"numeric", KIND_DECIMAL, 0},  {"timestamp", KIND_TIME, 0},
        {"text", KIND_TEXT, 0},   {"timestamptz", KIND_TIME, 0}, {"varchar", KIND_TEXT, 0},
        {"bpchar", KIND_TEXT, 0}, {"uuid", KIND_UUID, 0},        {"bytea", KIND_BYTES, 0},
        {"json", KIND_JSON, 0},   {"jsonb", KIND_JSON, 0},
    };
    /* The arrays that read as lists and can be written back from them. */
    static const char *const arrays[] = {"_bool",   "_int2", "_int4",      "_int8",       "_float4",
                                         "_float8", "_text", "_varchar",   "_numeric",    "_uuid",
                                         "_bpchar", "_date", "_timestamp", "_timestamptz"};
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        if (!same_text(base, types[i].name)) continue;
        column->kind = types[i].kind;
        column->width = types[i].width;
    }
    for (size_t i = 0; i < COUNT_OF(arrays); i++)
        if (same_text(base, arrays[i])) column->kind = KIND_ARRAY;
    modifier -= MODIFIER_BASE;
    if (modifier > 0 && column->kind == KIND_TEXT) column->width = modifier;
    if (modifier > 0 &&
        column->kind == KIND_DECIMAL) { /* Precision, then scale, in 16 bits each. */
        column->scale = (int)(modifier & 0xffff);
        if (column->scale <= modifier >> 16) column->width = modifier >> 16;
    }
}

static bool describe(struct sql *sql, struct arena *arena, struct table *table, struct error *err) {
    struct rows rows;
    if (!sql_query(
            sql, arena, &rows, err,
            "SELECT a.attname, format_type(b.oid, m.modifier), b.typname, m.modifier, "
            "a.attnotnull::int, (a.atthasdef OR a.attidentity <> '')::int, "
            "(a.attgenerated <> '')::int, "
            "(SELECT array_position((i.indkey::int2[])[0:i.indnkeyatts - 1], a.attnum) "
            "FROM pg_index i WHERE i.indrelid = c.oid AND i.indisprimary), "
            "(c.relkind IN ('r', 'p'))::int, (obj_description(c.oid, 'pg_class') = %S)::int "
            "FROM pg_class c JOIN pg_attribute a ON a.attrelid = c.oid "
            "JOIN pg_type t ON t.oid = a.atttypid "
            "JOIN pg_type b ON b.oid = CASE t.typtype WHEN 'd' THEN t.typbasetype ELSE t.oid END, "
            "LATERAL (SELECT CASE t.typtype WHEN 'd' THEN t.typtypmod ELSE a.atttypmod END "
            "AS modifier) m WHERE c.oid = " TABLE_ID
            " AND a.attnum > 0 AND NOT a.attisdropped ORDER BY a.attnum",
            TABLE_MARK, TABLE_NAME(table)))
        return false;
    table->exists = rows.count > 0;
    table->stored = rows_int(&rows, 0, 8);
    table->marked = rows_int(&rows, 0, 9);
    table->column_count = rows.count;
    table->columns = ARENA_ARRAY(arena, struct table_column, rows.count);
    table->primary_key.items = ARENA_ZEROS(arena, const char *, rows.count + 1);
    for (size_t row = 0; row < rows.count; row++) {
        struct table_column *column = &table->columns[row];
        *column = (struct table_column){.name = rows_text(&rows, row, 0),
                                        .type = rows_text(&rows, row, 1),
                                        .not_null = rows_int(&rows, row, 4),
                                        .has_default = rows_int(&rows, row, 5),
                                        .generated = rows_int(&rows, row, 6)};
        column->declared = arena_printf(arena, "postgres:%s", column->type);
        classify(column, rows_text(&rows, row, 2), rows_int(&rows, row, 3));
        table_note_key(table, column, rows_int(&rows, row, 7));
    }
    return true;
}

static bool snapshot_version(struct sql *sql, struct arena *arena, struct str *version,
                             struct error *err) {
    struct rows rows;
    if (!sql_query(sql, arena, &rows, err, "SELECT txid_current_snapshot()")) return false;
    *version = str_of(rows_text(&rows, 0, 0));
    return true;
}

static bool fingerprint(struct sql *sql, const struct table *table, struct arena *arena,
                        struct str *version, struct error *err) {
    struct rows rows;
    if (!sql_query(sql, arena, &rows, err,
                   "SELECT concat(count(*), ' ', sum(hashtextextended(xmin::text || ctid, 0))) "
                   "FROM %T",
                   &table->name))
        return false;
    const char *text = rows_text(&rows, 0, 0);
    for (size_t i = 0; i < table->column_count; i++)
        text = arena_printf(arena, "%s %s", text, table->columns[i].name);
    *version = str_of(text);
    return true;
}

/* A writer locks its table before it takes a number from a sequence. But now() is the start of its
 * transaction, which may be long before it writes. */
static bool find_writers(struct sql *sql, const struct table *table,
                         const struct table_column *offset, struct arena *arena,
                         struct writers *writers, struct error *err) {
    struct rows rows;
    if (offset->kind == KIND_TIME) {
        if (!sql_query(sql, arena, &rows, err,
                       "SELECT min(xact_start)::%s FROM pg_stat_activity WHERE datname = "
                       "current_database() AND backend_type = 'client backend' AND "
                       "pid <> pg_backend_pid()",
                       strstr(offset->type, "without") ? "timestamp" : "timestamptz"))
            return false;
        writers->oldest = rows_value(&rows, 0, 0);
    }
    if (!sql_query(sql, arena, &rows, err,
                   "SELECT coalesce(string_agg(DISTINCT virtualtransaction || ' ', ''), '') "
                   "FROM pg_locks, " TABLE_ID " AS r WHERE mode = 'RowExclusiveLock' AND "
                   "database = (SELECT oid FROM pg_database WHERE datname = current_database()) "
                   "AND (%s OR relation = r OR "
                   "relation IN (SELECT relid FROM pg_partition_tree(r)))",
                   TABLE_NAME(table), table->stored ? "false" : "true"))
        return false;
    if (rows_text(&rows, 0, 0)) writers->ids = rows_text(&rows, 0, 0);
    return true;
}

static void add_selected(struct statement *statement, const struct table_column *column) {
    statement_add(statement, column->kind == KIND_ARRAY ? "to_json(%N)" : "%N", column->name);
}

/* to_regtype also refuses any text that is not the name of a type. */
static bool knows_type(struct sql *sql, const char *type, bool *known, struct error *err) {
    struct arena arena = {0};
    struct rows rows;
    bool ok = sql_query(sql, &arena, &rows, err, "SELECT to_regtype(%S)", type);
    *known = ok && rows_text(&rows, 0, 0);
    arena_release(&arena);
    return ok;
}

static void add_column(struct statement *statement, const char *name, const char *type) {
    statement_add(statement, "%N %s", name, type);
}

const struct sql_driver postgres_driver = {
    .name = "postgres",
    .size = sizeof(struct postgres),
    .has_schemas = true,
    .columns_max = 1598, /* The staging table has two more. */
    .check_address = postgres_check_address,
    .connect = postgres_connect,
    .disconnect = postgres_disconnect,
    .add_value = add_literal,
    .query = postgres_query,
    .describe = describe,
    .list_tables = "SELECT n.nspname, c.relname, pg_table_is_visible(c.oid)::int FROM pg_class c "
                   "JOIN pg_namespace n ON n.oid = c.relnamespace WHERE c.relkind IN ('r', 'p') "
                   "AND NOT c.relispartition AND n.nspname !~ '^(pg_|information_schema$)' "
                   "ORDER BY 2, 1",
    .begin_read = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",
    .version = snapshot_version,
    .fingerprint = fingerprint,
    .writers = find_writers,
    .add_selected = add_selected,
    .read_start = postgres_read_start,
    .read_page = postgres_read_page,
    .decode = postgres_decode,
    .read_end = postgres_read_end,
    .name_fault = postgres_name_fault,
    .plan_cell = postgres_plan_cell,
    .add_cell = postgres_add_cell,
    .end_row = postgres_end_row,
    .begin_write = postgres_begin_write,
    .fence = postgres_fence,
    .knows_type = knows_type,
    .type_for = postgres_type_for,
    .add_column = add_column,
    .retype = postgres_retype,
    .mark_table = "COMMENT ON TABLE %T IS %S",
    .write = postgres_write,
};
