/* write.c: values into SQLite's types, and rows into its tables. */
#include "base/number.h"
#include "base/text.h"
#include "connector/sqlite/sqlite.h"
#include "record/time.h"
#include <math.h>

#define DOUBLE_DIGITS 15

const char *sqlite_name_fault(struct str name, bool is_column) {
    if (!name.size) return "is empty";
    if (memchr(name.data, 0, name.size)) return "holds a NUL character";
    if (!is_column && !strncasecmp(name.data, "sqlite_", 7)) return "is kept for SQLite's own use";
    return NULL;
}

/* Its digits, without the point, the exponent, or zeros at either end. False if they are many. */
static bool significant_digits(struct str number, char digits[static NUMBER_TEXT_MAX]) {
    size_t count = 0, zeros = 0;
    for (size_t i = 0; i < number.size && (number.data[i] | 0x20) != 'e'; i++) {
        char c = number.data[i];
        if (c == '0' && count) zeros++;
        if (c < '1' || c > '9') continue;
        if (count + zeros + 1 >= NUMBER_TEXT_MAX) return false;
        for (; zeros; zeros--) digits[count++] = '0';
        digits[count++] = c;
    }
    digits[count] = 0;
    return true;
}

/* A decimal is stored as a float only where that float reads back as the same decimal. */
static struct value exact_number(struct value number) {
    char digits[NUMBER_TEXT_MAX], text[NUMBER_TEXT_MAX], again[NUMBER_TEXT_MAX];
    double real;
    if (!significant_digits(value_str(number), digits) || !parse_double(value_str(number), &real) ||
        (digits[0] && !isnormal(real)))
        return value_text(value_str(number));
    if (strlen(digits) <= DOUBLE_DIGITS) return value_float(real);
    bool same = significant_digits((struct str){text, format_double(text, real)}, again) &&
                !strcmp(digits, again);
    return same ? value_float(real) : value_text(value_str(number));
}

const char *sqlite_add_cell(struct buffer *out, struct cell_target *target, struct value value) {
    char text[TIME_TEXT_MAX];
    struct value number;
    if (value.type == VALUE_TIME)
        value = value_text((struct str){text, time_format(text, value.integer)});
    else if (value.type == VALUE_NUMBER)
        value = exact_number(value);
    if (!value_is_null(value)) {
        if (target->fixed && target->fixed->is_rowid &&
            (!value_to_number(value, &number) ||
             (number.type == VALUE_FLOAT &&
              (number.real != trunc(number.real) || fabs(number.real) >= 0x1p63))))
            return "takes only integers";
        target->seen |= 1U << value.type;
    }
    value.flags = 0;
    value_pack(out, value);
    return NULL;
}

void sqlite_end_row(struct buffer *out, bool keyed UNUSED, bool deleted) {
    buffer_put_uint(out, deleted);
}

/* A declared type makes SQLite convert what it can, so a column of mixed values gets none. */
const char *sqlite_type_for(uint32_t seen) {
    if (seen == SEEN(BOOL)) return "BOOLEAN";
    if (seen == SEEN(INT)) return "INTEGER";
    if (seen == SEEN(FLOAT)) return "REAL";
    if (seen == (SEEN(INT) | SEEN(FLOAT))) return "NUMERIC";
    if (seen == SEEN(TEXT)) return "TEXT";
    if (seen == SEEN(BYTES)) return "BLOB";
    return seen && !(seen & ~(SEEN(LIST) | SEEN(OBJECT))) ? "JSON" : "";
}

void sqlite_add_column(struct statement *statement, const char *name, const char *type) {
    bool is_word = strspn(type, "ABCDEFGHIJKLMNOPQRSTUVWXYZ") == strlen(type) &&
                   !sqlite3_keyword_check(type, (int)strlen(type));
    statement_add(statement, is_word ? "%N %s" : "%N %N", name, type);
}

/* Where a column's definition starts in a CREATE TABLE that holds it as Weir wrote it. */
static const char *find_definition(const char *create, const char *definition) {
    bool quoted = false;
    for (const char *at = create + 1; *at; at++) {
        if (!quoted && at[-1] == ' ' && str_starts(str_of(at), str_of(definition))) return at;
        quoted ^= *at == '"';
    }
    return NULL;
}

static bool rewrite_schema(struct sql *sql, const struct table *table, const char *create,
                           int64_t version, struct error *err) {
    return sql_run(sql, err, "PRAGMA writable_schema = ON") &&
           sql_run(sql, err,
                   "UPDATE sqlite_master SET sql = %S WHERE type = 'table' AND name = %S "
                   "COLLATE NOCASE",
                   create, table->name.name) &&
           sql_run(sql, err, "PRAGMA schema_version = %I", version + 1) &&
           sql_run(sql, err, "PRAGMA writable_schema = RESET");
}

/* SQLite has no ALTER COLUMN. But a type only governs later writes, so its text can be changed in
 * place, which keeps the user's indexes and triggers and copies no row. */
bool sqlite_retype(struct sql *sql, const struct table *table, const struct table_column *column,
                   const char *type, struct error *err) {
    bool is_whole_key =
        table->primary_key.count == 1 && !strcmp(table->primary_key.items[0], column->name);
    /* Becoming the rowid, or ceasing to be it, would change how rows are stored. */
    if (column->is_rowid || (is_whole_key && !strcasecmp(type, "integer"))) return true;
    struct arena arena = {0};
    struct statement old = {.sql = sql}, new = {.sql = sql};
    sqlite_add_column(&old, column->name, column->type);
    if (!column->type[0]) old.text.size--; /* ALTER TABLE trims the space after the name. */
    sqlite_add_column(&new, column->name, type);
    struct rows rows;
    bool ok = sql_query(sql, &arena, &rows, err,
                        "SELECT sql, schema_version FROM sqlite_master, pragma_schema_version "
                        "WHERE type = 'table' AND name = %S COLLATE NOCASE",
                        table->name.name);
    const char *create = ok ? rows_text(&rows, 0, 0) : NULL;
    const char *columns = create ? strchr(create, ' ') : NULL;
    /* Past the table's own name, which may be the column's too. */
    for (bool quoted = false; columns && *columns && (quoted || *columns != '('); columns++)
        quoted ^= *columns == '"';
    const char *at = columns && *columns ? find_definition(columns, buffer_text(&old.text)) : NULL;
    if (at)
        ok = rewrite_schema(sql, table,
                            arena_printf(&arena, "%.*s%s%s", (int)(at - create), create,
                                         buffer_text(&new.text), at + old.text.size),
                            rows_int(&rows, 0, 1), err);
    statement_release(&old);
    statement_release(&new);
    arena_release(&arena);
    return ok;
}

/* In all three, parameter N is the row's column N. */
struct writer {
    sqlite3_stmt *insert, *update, *remove;
};

static void add_key_match(struct statement *statement, const struct layout *layout) {
    const char *joint = " WHERE";
    for (size_t i = 0; i < layout->columns.count; i++) {
        if (!names_have(&layout->key, layout->columns.items[i])) continue;
        statement_add(statement, "%s %N IS ?%I", joint, layout->columns.items[i], (int64_t)i + 1);
        joint = " AND";
    }
}

static bool prepare(struct statement *statement, sqlite3_stmt **prepared, struct error *err) {
    *prepared = sqlite_prepare(statement, err);
    statement_release(statement);
    return *prepared != NULL;
}

static bool prepare_writer(struct sql *sql, const struct layout *layout, struct writer *writer,
                           struct error *err) {
    const struct names *columns = &layout->columns;
    struct statement statement = {.sql = sql};
    statement_add(&statement, "INSERT INTO %T (%L) VALUES (?", &layout->table->name, columns);
    for (size_t i = 1; i < columns->count; i++) statement_add(&statement, ", ?");
    statement_add(&statement, ")");
    if (!prepare(&statement, &writer->insert, err)) return false;
    if (!layout->replaces) return true;

    const char *joint = "SET";
    statement_add(&statement, "UPDATE %T ", &layout->table->name);
    for (size_t i = 0; i < columns->count; i++) {
        if (columns->count > layout->key.count && names_have(&layout->key, columns->items[i]))
            continue;
        statement_add(&statement, "%s %N = ?%I", joint, columns->items[i], (int64_t)i + 1);
        joint = ",";
    }
    for (size_t i = 0; i < layout->absent.count; i++)
        statement_add(&statement, ", %N = NULL", layout->absent.items[i]);
    add_key_match(&statement, layout);
    if (!prepare(&statement, &writer->update, err)) return false;

    statement_add(&statement, "DELETE FROM %T", &layout->table->name);
    add_key_match(&statement, layout);
    return prepare(&statement, &writer->remove, err);
}

static bool apply(sqlite3_stmt *statement, const struct value *row, struct error *err) {
    int count = sqlite3_bind_parameter_count(statement);
    for (int i = 0; i < count; i++) sqlite_bind(statement, i + 1, row[i]);
    int code = sqlite3_step(statement) & 0xff;
    bool ok = code == SQLITE_DONE || database_error(sqlite3_db_handle(statement), err);
    sqlite3_reset(statement);
    if (code != SQLITE_CONSTRAINT && code != SQLITE_MISMATCH) return ok;
    err->error_class = ERROR_IRRECOVERABLE;
    return error_hint(err, "The rows are kept. Change the table so that it takes them, and run "
                           "again. To replace rows that have the same key, set `key`.");
}

static bool write_block(struct sqlite *sqlite, const struct writer *writer,
                        const struct block *block, struct arena *arena, struct error *err) {
    struct value *row = ARENA_ARRAY(arena, struct value, block->column_count);
    for (struct cursor cursor = cursor_of(block->rows); cursor_more(&cursor);) {
        for (size_t i = 0; i < block->column_count; i++) row[i] = value_unpack(&cursor, arena);
        bool deleted = cursor_uint(&cursor);
        if (cursor.failed) return error_set(err, ERROR_IRRECOVERABLE, "the spool is damaged");
        if (writer->update) {
            if (!apply(deleted ? writer->remove : writer->update, row, err)) return false;
            if (deleted || sqlite3_changes(sqlite->db)) continue;
        }
        if (!apply(writer->insert, row, err)) return false;
    }
    return true;
}

bool sqlite_write(struct sql *sql, const struct layout *layout, const struct block *blocks,
                  size_t count, struct error *err) {
    struct writer writer = {0};
    struct arena arena = {0};
    bool ok = prepare_writer(sql, layout, &writer, err);
    for (size_t i = 0; ok && i < count; i++) {
        ok = write_block((struct sqlite *)sql, &writer, &blocks[i], &arena, err);
        arena_reset(&arena);
    }
    sqlite3_finalize(writer.insert);
    sqlite3_finalize(writer.update);
    sqlite3_finalize(writer.remove);
    arena_release(&arena);
    return ok;
}
