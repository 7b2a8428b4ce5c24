/* driver.c: connecting to a user's SQLite file, and reading from it. */
#include "base/io.h"
#include "base/json.h"
#include "base/text.h"
#include "connector/sqlite/sqlite.h"
#include "stage/piece.h"
#include <math.h>

#define BUSY_PAUSE_MS 5
#define STEPS_BETWEEN_ABORT_CHECKS 100000

static int is_aborted(void *argument) {
    const struct sql *sql = argument;
    return sql->aborted && atomic_load(sql->aborted);
}

static int wait_while_busy(void *argument, int attempts) {
    struct sqlite *sqlite = argument;
    if (attempts == 0) sqlite->busy_since_ms = clock_steady_ms();
    if (is_aborted(sqlite) ||
        clock_steady_ms() - sqlite->busy_since_ms > sqlite->sql.config->timeout)
        return 0;
    clock_sleep_ms(BUSY_PAUSE_MS);
    return 1;
}

static bool open_file(struct sqlite *sqlite, int flags, struct error *err) {
    const char *path = sqlite->sql.config->address;
    if (sqlite3_open_v2(path, &sqlite->db, flags | SQLITE_OPEN_NOMUTEX, NULL) != SQLITE_OK) {
        int cause = sqlite3_system_errno(sqlite->db);
        return error_set(err, ERROR_IRRECOVERABLE, "cannot open %s: %s", path,
                         cause ? strerror(cause) : sqlite3_errmsg(sqlite->db));
    }
    sqlite3_extended_result_codes(sqlite->db, 1);
    sqlite3_busy_handler(sqlite->db, wait_while_busy, sqlite);
    sqlite3_progress_handler(sqlite->db, STEPS_BETWEEN_ABORT_CHECKS, is_aborted, sqlite);
    /* Otherwise a quoted name that matches no column would be read as text. */
    sqlite3_db_config(sqlite->db, SQLITE_DBCONFIG_DQS_DML, 0, NULL);
    return true;
}

static bool open_for_writing(struct sqlite *sqlite, struct error *err) {
    const char *path = sqlite->sql.config->address;
    bool is_new = !io_exists(path);
    char *folder = path_parent(path);
    bool ok =
        (!is_new || io_make_folders(folder, err)) &&
        open_file(sqlite, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE, err) &&
        database_run(sqlite->db, "PRAGMA synchronous = EXTRA; PRAGMA cache_size = -8192", err) &&
        (!is_new || database_run(sqlite->db, "PRAGMA journal_mode = WAL", err)) &&
        database_settle(sqlite->db, err);
    free(folder);
    return ok;
}

static bool connect_file(struct sql *sql, bool for_writing, struct error *err) {
    struct sqlite *sqlite = (struct sqlite *)sql;
    if (for_writing) return !io_exists(sql->config->address) || open_for_writing(sqlite, err);
    /* Not read-only where it need not be: a journal that a crash left has to be rolled back. */
    return open_file(sqlite, SQLITE_OPEN_READWRITE, err) &&
           database_run(sqlite->db, "PRAGMA query_only = ON", err);
}

static void disconnect_file(struct sql *sql) {
    struct sqlite *sqlite = (struct sqlite *)sql;
    sqlite3_finalize(sqlite->reading);
    sqlite3_close_v2(sqlite->db);
}

static bool check_in_place(struct sqlite *sqlite, struct error *err) {
    int moved = 0;
    sqlite3_file_control(sqlite->db, "main", SQLITE_FCNTL_HAS_MOVED, &moved);
    return !moved || error_set(err, ERROR_TEMPORARY, "%s was moved or replaced while it was open",
                               sqlite->sql.config->address);
}

static void add_parameter(struct statement *statement, struct value value) {
    buffer_add_char(&statement->text, '?');
    LIST_PUSH(statement->parameters, value);
}

void sqlite_bind(sqlite3_stmt *statement, int parameter, struct value value) {
    if (value_is_null(value))
        sqlite3_bind_null(statement, parameter);
    else if (value.type == VALUE_FLOAT)
        sqlite3_bind_double(statement, parameter, value.real);
    else if (!value_has_text(value))
        sqlite3_bind_int64(statement, parameter, value.integer);
    else if (value.type == VALUE_BYTES)
        database_bind(statement, parameter, value_str(value));
    else
        sqlite3_bind_text(statement, parameter, value.text, (int)value.size, SQLITE_STATIC);
}

sqlite3_stmt *sqlite_prepare(struct statement *statement, struct error *err) {
    struct sqlite *sqlite = (struct sqlite *)statement->sql;
    sqlite3_stmt *prepared = database_prepare(sqlite->db, buffer_text(&statement->text), err);
    for (size_t i = 0; prepared && i < statement->parameters.count; i++)
        sqlite_bind(prepared, (int)i + 1, statement->parameters.items[i]);
    return prepared;
}

/* As it is stored, so that binding it again gives an equal value. */
static struct value stored_value(sqlite3_stmt *statement, int column, struct arena *arena) {
    switch (sqlite3_column_type(statement, column)) {
    case SQLITE_NULL: return NULL_VALUE;
    case SQLITE_INTEGER: return value_int(sqlite3_column_int64(statement, column));
    case SQLITE_FLOAT: return value_float(sqlite3_column_double(statement, column));
    case SQLITE_BLOB:
        return value_view(VALUE_BYTES, arena_copy(arena, database_column(statement, column)));
    default: {
        const char *text = (const char *)sqlite3_column_text(statement, column);
        size_t size = (size_t)sqlite3_column_bytes(statement, column);
        return value_text(arena_copy(arena, (struct str){text, size}));
    }
    }
}

static bool query(struct statement *statement, struct arena *arena, struct rows *rows,
                  struct error *err) {
    struct sqlite *sqlite = (struct sqlite *)statement->sql;
    sqlite3_stmt *prepared = sqlite_prepare(statement, err);
    if (!prepared) return false;
    int code, width = sqlite3_column_count(prepared);
    size_t total = 0;
    while ((code = sqlite3_step(prepared)) == SQLITE_ROW) {
        if (!rows) continue;
        for (int i = 0; i < width; i++)
            ARENA_PUSH(arena, rows->values, total, stored_value(prepared, i, arena));
        rows->width = (size_t)width;
        rows->count++;
    }
    bool ok = code == SQLITE_DONE || database_error(sqlite->db, err);
    sqlite->sql.changed = (uint64_t)sqlite3_changes(sqlite->db);
    sqlite3_finalize(prepared);
    return ok;
}

static enum column_kind kind_of(const char *type) {
    if (strcasestr(type, "int")) return KIND_INT;
    if (!strncasecmp(type, "bool", 4)) return KIND_BOOL;
    if (!strncasecmp(type, "json", 4)) return KIND_JSON;
    return KIND_OTHER;
}

static void describe_columns(const struct rows *rows, struct arena *arena, struct table *table) {
    table->column_count = rows->count;
    table->columns = ARENA_ARRAY(arena, struct table_column, rows->count);
    table->primary_key.items = ARENA_ZEROS(arena, const char *, rows->count + 1);
    struct table_column *key = NULL;
    for (size_t row = 0; row < rows->count; row++) {
        const char *type = rows_text(rows, row, 1) ? rows_text(rows, row, 1) : "";
        struct table_column *column = &table->columns[row];
        *column = (struct table_column){.name = rows_text(rows, row, 0),
                                        .type = type,
                                        .declared = arena_printf(arena, "sqlite:%s", type),
                                        .kind = kind_of(type),
                                        .not_null = rows_int(rows, row, 2),
                                        .has_default = rows_int(rows, row, 3),
                                        .generated = rows_int(rows, row, 5) > 1};
        column->has_default |= column->generated;
        table_note_key(table, column, rows_int(rows, row, 4));
        if (rows_int(rows, row, 4)) key = column;
    }
    if (table->has_rowid && key && table->primary_key.count == 1 &&
        !strcasecmp(key->type, "integer")) {
        key->is_rowid = true;
        key->has_default = true;
        key->not_null = false;
    }
}

static bool describe(struct sql *sql, struct arena *arena, struct table *table, struct error *err) {
    struct sqlite *sqlite = (struct sqlite *)sql;
    if (!sqlite->db && !connect_file(sql, true, err)) return false;
    if (!sqlite->db) return true;
    struct rows rows;
    if (!sql_query(sql, arena, &rows, err,
                   "SELECT l.type = 'table', NOT l.wr, instr(m.sql, '/* " TABLE_MARK " */'), "
                   "instr(upper(m.sql), 'AUTOINCREMENT') "
                   "FROM sqlite_master m, pragma_table_list(m.name) l "
                   "WHERE m.name = %S COLLATE NOCASE AND m.type IN ('table', 'view')",
                   table->name.name))
        return false;
    table->exists = rows.count > 0;
    table->stored = rows_int(&rows, 0, 0);
    table->has_rowid = table->stored && rows_int(&rows, 0, 1);
    table->reuses_ids = table->has_rowid && !rows_int(&rows, 0, 3);
    table->marked = rows_int(&rows, 0, 2);
    if (!table->exists) return true;
    if (!sql_query(sql, arena, &rows, err,
                   "SELECT name, type, \"notnull\", dflt_value IS NOT NULL, pk, hidden "
                   "FROM pragma_table_xinfo(%S) WHERE hidden <> 1 ORDER BY cid",
                   table->name.name))
        return false;
    describe_columns(&rows, arena, table);
    return true;
}

static bool data_version(struct sql *sql, struct arena *arena, struct str *version,
                         struct error *err) {
    struct rows rows;
    if (!check_in_place((struct sqlite *)sql, err) ||
        !sql_query(sql, arena, &rows, err, "PRAGMA data_version"))
        return false;
    *version = value_to_text(arena, rows_value(&rows, 0, 0));
    return true;
}

static void add_selected(struct statement *statement, const struct table_column *column) {
    statement_add(statement, "%N", column->name);
}

static bool read_start(struct statement *select, struct error *err) {
    struct sqlite *sqlite = (struct sqlite *)select->sql;
    sqlite->reading = sqlite_prepare(select, err);
    return sqlite->reading != NULL;
}

/* SQLite stores text unchecked, infinities, and booleans and JSON only by convention. */
static struct value record_value(struct value value, enum column_kind kind) {
    size_t fault_at;
    if (value.type == VALUE_INT && kind == KIND_BOOL && (uint64_t)value.integer <= 1)
        return value_bool(value.integer);
    if (value.type == VALUE_FLOAT && !isfinite(value.real))
        return value_text(value.real < 0 ? STR("-Infinity") : STR("Infinity"));
    if (value.type != VALUE_TEXT) return value;
    if (!utf8_valid(value_str(value))) return value_view(VALUE_BYTES, value_str(value));
    if (kind == KIND_JSON && (value.text[0] == '{' || value.text[0] == '[') &&
        !json_check(value_str(value), &fault_at))
        return value_view(value.text[0] == '{' ? VALUE_OBJECT : VALUE_LIST, value_str(value));
    return value;
}

static bool read_page(struct sql *sql, const struct table_column *columns, size_t column_count,
                      struct arena *arena, struct page *page, struct error *err) {
    struct sqlite *sqlite = (struct sqlite *)sql;
    size_t capacity = MIN(CHUNK_ROWS, PIECE_BYTES / sizeof(struct value) / column_count + 1);
    page->columns = ARENA_ARRAY(arena, struct value *, column_count);
    for (size_t i = 0; i < column_count; i++)
        page->columns[i] = ARENA_ARRAY(arena, struct value, capacity);
    while (sqlite->reading && page->count < capacity && page->size < PIECE_BYTES) {
        int code = sqlite3_step(sqlite->reading);
        if (code != SQLITE_ROW) {
            if (code != SQLITE_DONE) return database_error(sqlite->db, err);
            sqlite3_finalize(sqlite->reading);
            sqlite->reading = NULL;
            break;
        }
        for (size_t i = 0; i < column_count; i++) {
            struct value value = stored_value(sqlite->reading, (int)i, arena);
            page->columns[i][page->count] = record_value(value, columns[i].kind);
            page->size += value.size + 1;
        }
        page->count++;
    }
    return true;
}

static bool read_end(struct sql *sql, struct error *err) {
    struct sqlite *sqlite = (struct sqlite *)sql;
    sqlite3_finalize(sqlite->reading);
    sqlite->reading = NULL;
    return sql_run(sql, err, "COMMIT");
}

static bool begin_write(struct sql *sql, uint32_t lock UNUSED, struct error *err) {
    struct sqlite *sqlite = (struct sqlite *)sql;
    return (sqlite->db || open_for_writing(sqlite, err)) && check_in_place(sqlite, err) &&
           sql_run(sql, err, "BEGIN IMMEDIATE");
}

const struct sql_driver sqlite_driver = {
    .name = "sqlite",
    .size = sizeof(struct sqlite),
    .folds_case = true,
    .is_local = true,
    .mixes_types = true,
    .columns_max = 2000,
    .connect = connect_file,
    .disconnect = disconnect_file,
    .add_value = add_parameter,
    .query = query,
    .describe = describe,
    .list_tables = "SELECT NULL, name, 1 FROM pragma_table_list WHERE schema = 'main' "
                   "AND type = 'table' AND name NOT GLOB 'sqlite_*' ORDER BY name",
    .begin_read = "BEGIN",
    .version = data_version,
    .add_selected = add_selected,
    .read_start = read_start,
    .read_page = read_page,
    .read_end = read_end,
    .name_fault = sqlite_name_fault,
    .add_cell = sqlite_add_cell,
    .end_row = sqlite_end_row,
    .begin_write = begin_write,
    .type_for = sqlite_type_for,
    .add_column = sqlite_add_column,
    .retype = sqlite_retype,
    .write = sqlite_write,
};
