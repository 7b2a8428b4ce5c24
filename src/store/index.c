/* index.c: one index's database: documents by sequence number, and notes by name.
 *
 * Format 2. Each row carries a checksum. Format 1 had none, and no state knew its tags. */
#include "store/index.h"
#include "base/hash.h"
#include "base/io.h"
#include "base/map.h"
#include "base/text.h"
#include "store/database.h"
#include <pthread.h>

#define READ_BYTES (256 * KIB)
#define SCAN_DOCUMENTS 2048
/* The first column of a query for rows says whether the row is whole. */
#define DOCUMENTS                                                                                  \
    "SELECT sum IS checksum(sequence + version, id, source), sequence, version, id, source FROM "  \
    "documents "

static const struct database_kind kind = {
    "index", 0x57696478, 2,
    "CREATE TABLE documents(sequence INTEGER PRIMARY KEY, version INTEGER NOT NULL, id BLOB NOT "
    "NULL UNIQUE, source BLOB, sum INT);"
    "CREATE TABLE notes(name TEXT PRIMARY KEY, value BLOB, sum INT)"};
static const char from_format_1[] =
    "BEGIN IMMEDIATE; ALTER TABLE documents ADD sum INT; ALTER TABLE notes ADD sum INT;"
    "UPDATE documents SET sum = checksum(sequence + version, id, source);"
    "DELETE FROM notes WHERE name != 'meta' OR value IS NULL;"
    "UPDATE notes SET sum = checksum(0, name, value); PRAGMA user_version = 2; COMMIT";

enum statement { LAST, READ, GET, PUT, NOTE, SET_NOTE, CLEAR, STATEMENTS };
static const char *const statement_texts[] = {
    [LAST] = "SELECT max(sequence) FROM documents",
    [READ] = DOCUMENTS "WHERE sequence > ? AND sequence <= ? ORDER BY sequence",
    [GET] = DOCUMENTS "WHERE id = ?",
    [PUT] = "REPLACE INTO documents VALUES(?1, ?2, ?3, ?4, checksum(?1 + ?2, ?3, ?4))",
    [NOTE] = "SELECT sum IS checksum(0, name, value), value FROM notes WHERE name = ?",
    [SET_NOTE] = "REPLACE INTO notes VALUES(?1, ?2, checksum(0, ?1, ?2))",
    [CLEAR] = "UPDATE documents SET sequence = ?1 + rank, version = 0, source = NULL, sum = "
              "checksum(?1 + rank, id, NULL) FROM (SELECT id AS gone, row_number() OVER () AS rank "
              "FROM documents WHERE source NOT NULL) WHERE id = gone",
};

struct index {
    char *name;
    pthread_mutex_t lock; /* Guards the rest. Recursive, as a transaction holds it. */
    sqlite3 *db;
    sqlite3_stmt *statements[STATEMENTS];
    int64_t sequence; /* The last, within a transaction. */
};

static pthread_mutex_t opened_lock = PTHREAD_MUTEX_INITIALIZER;
static struct map opened; /* By path. */

static void index_close(struct index *index) {
    if (!index) return;
    for (size_t i = 0; i < STATEMENTS; i++) sqlite3_finalize(index->statements[i]);
    sqlite3_close_v2(index->db);
    pthread_mutex_destroy(&index->lock);
    free(index->name);
    free(index);
}

/* In SQL: checksum(number, bytes, bytes). */
static void sql_checksum(sqlite3_context *context, int count, sqlite3_value **arguments) {
    uint64_t sum = (uint64_t)sqlite3_value_int64(arguments[0]);
    for (int i = 1; i < count; i++) {
        const char *bytes = sqlite3_value_blob(arguments[i]);
        sum = checksum((struct str){bytes, (size_t)sqlite3_value_bytes(arguments[i])}, sum);
    }
    sqlite3_result_int64(context, (int64_t)sum);
}

static bool add_checksums(sqlite3 *db, struct error *err) {
    if (sqlite3_create_function(db, "checksum", 3, SQLITE_UTF8 | SQLITE_DETERMINISTIC, NULL,
                                sql_checksum, NULL, NULL) != SQLITE_OK)
        return database_error(db, err);
    sqlite3_stmt *query = database_prepare(db, "PRAGMA user_version", err);
    bool ok = query && (sqlite3_step(query) == SQLITE_ROW || database_error(db, err));
    bool old = ok && sqlite3_column_int(query, 0) == 1;
    sqlite3_finalize(query);
    return old ? database_run(db, from_format_1, err) : ok;
}

static struct index *open_file(const char *path, const char *name, struct error *err) {
    struct index *index = NEW(struct index);
    index->name = xstrdup(name);
    index->lock = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
    char *folder = path_parent(path);
    bool ok = io_make_folders(folder, err) &&
              (index->db = database_open(path, &kind, DATABASE_CREATE, err)) &&
              database_settle(index->db, err) &&
              database_run(index->db, "PRAGMA cache_size = -16384", err) &&
              add_checksums(index->db, err);
    free(folder);
    for (size_t i = 0; ok && i < STATEMENTS; i++)
        ok = (index->statements[i] = database_prepare(index->db, statement_texts[i], err)) != NULL;
    if (!ok) index_close(index);
    return ok ? index : NULL;
}

bool index_open(const char *data_dir, const char *name, bool create, struct index **out,
                struct error *err) {
    struct buffer path = {0};
    buffer_printf(&path, "%s/indices/", data_dir);
    add_file_name(&path, str_of(name));
    buffer_add_text(&path, ".db");
    pthread_mutex_lock(&opened_lock);
    *out = map_get(&opened, buffer_str(&path));
    bool wanted = !*out && (create || io_exists(buffer_text(&path)));
    if (wanted) *out = open_file(buffer_text(&path), name, err);
    if (wanted && *out) map_entry(&opened, buffer_str(&path))->value = *out;
    pthread_mutex_unlock(&opened_lock);
    buffer_release(&path);
    return *out || !wanted;
}

void indices_close(void) {
    pthread_mutex_lock(&opened_lock);
    for (size_t i = 0; i < opened.count; i++) index_close(opened.entries[i].value);
    map_release(&opened);
    pthread_mutex_unlock(&opened_lock);
}

static sqlite3_stmt *take(struct index *index, enum statement statement) {
    pthread_mutex_lock(&index->lock);
    return index->statements[statement];
}

#define DAMAGED (-1) /* Beside SQLite's results. */

static int step_checked(sqlite3_stmt *statement) {
    int step = sqlite3_step(statement);
    return step == SQLITE_ROW && !sqlite3_column_int(statement, 0) ? DAMAGED : step;
}

static bool give_back(struct index *index, sqlite3_stmt *statement, int step, struct error *err) {
    bool ok = step == SQLITE_ROW || step == SQLITE_DONE;
    if (step == DAMAGED)
        error_set(err, ERROR_IRRECOVERABLE, "\"%s\" is damaged: an entry fails its checksum",
                  sqlite3_db_filename(index->db, "main"));
    else if (!ok)
        database_error(index->db, err);
    sqlite3_reset(statement);
    pthread_mutex_unlock(&index->lock);
    return ok;
}

bool index_last_sequence(struct index *index, int64_t *sequence, struct error *err) {
    sqlite3_stmt *statement = take(index, LAST);
    int step = sqlite3_step(statement);
    *sequence = sqlite3_column_int64(statement, 0);
    return give_back(index, statement, step, err);
}

static struct str copy_column(sqlite3_stmt *statement, int column, struct arena *arena) {
    return sqlite3_column_type(statement, column) == SQLITE_NULL
               ? (struct str){0}
               : arena_copy(arena, database_column(statement, column));
}

static struct stored read_row(const struct index *index, sqlite3_stmt *statement,
                              struct arena *arena) {
    return (struct stored){
        {str_of(index->name), copy_column(statement, 3, arena), copy_column(statement, 4, arena)},
        sqlite3_column_int64(statement, 1),
        sqlite3_column_int64(statement, 2)};
}

bool index_read(struct index *index, int64_t after, int64_t until, size_t limit,
                struct arena *arena, struct stored **items, size_t *count, struct error *err) {
    sqlite3_stmt *statement = take(index, READ);
    sqlite3_bind_int64(statement, 1, after);
    sqlite3_bind_int64(statement, 2, until);
    *items = NULL;
    *count = 0;
    int step = SQLITE_DONE;
    for (size_t bytes = 0;
         *count < limit && bytes < READ_BYTES && (step = step_checked(statement)) == SQLITE_ROW;) {
        struct stored stored = read_row(index, statement, arena);
        ARENA_PUSH(arena, *items, *count, stored);
        bytes += stored.document.source.size + stored.document.id.size;
    }
    return give_back(index, statement, step, err);
}

bool index_scan(struct index *index, int64_t until, index_visit_fn *visit, void *argument,
                struct error *err) {
    struct arena page = {0};
    bool ok = true;
    size_t count = 1;
    for (int64_t at = 0; ok && count; arena_reset(&page)) {
        struct stored *items;
        ok = index_read(index, at, until, SCAN_DOCUMENTS, &page, &items, &count, err);
        for (size_t i = 0; ok && i < count; at = items[i++].sequence)
            ok = !items[i].document.source.data || visit(argument, &items[i], &page, err);
    }
    arena_release(&page);
    return ok;
}

bool index_get(struct index *index, struct str id, struct arena *arena, struct stored *out,
               struct error *err) {
    sqlite3_stmt *statement = take(index, GET);
    database_bind(statement, 1, id);
    int step = step_checked(statement);
    *out = step == SQLITE_ROW ? read_row(index, statement, arena) : (struct stored){0};
    return give_back(index, statement, step, err);
}

bool index_note(struct index *index, const char *name, struct arena *arena, struct str *value,
                struct error *err) {
    sqlite3_stmt *statement = take(index, NOTE);
    sqlite3_bind_text(statement, 1, name, -1, SQLITE_STATIC);
    int step = step_checked(statement);
    *value = step == SQLITE_ROW ? copy_column(statement, 1, arena) : (struct str){0};
    return give_back(index, statement, step, err);
}

bool index_meta(struct index *index, struct arena *arena, struct doc **meta, struct error *err) {
    struct str json;
    *meta = NULL;
    return index_note(index, "meta", arena, &json, err) &&
           (!json.data || (*meta = doc_parse(arena, json, err)));
}

bool index_begin(struct index *index, struct error *err) {
    pthread_mutex_lock(&index->lock);
    return (database_run(index->db, "BEGIN IMMEDIATE", err) &&
            index_last_sequence(index, &index->sequence, err)) ||
           index_end(index, false, err);
}

bool index_end(struct index *index, bool ok, struct error *err) {
    ok = ok && database_run(index->db, "COMMIT", err);
    if (!ok) sqlite3_exec(index->db, "ROLLBACK", NULL, NULL, NULL);
    pthread_mutex_unlock(&index->lock);
    return ok;
}

bool index_put(struct index *index, struct stored *stored, struct error *err) {
    sqlite3_stmt *statement = index->statements[PUT];
    sqlite3_bind_int64(statement, 1, stored->sequence = ++index->sequence);
    sqlite3_bind_int64(statement, 2, stored->version);
    database_bind(statement, 3, stored->document.id);
    database_bind(statement, 4, stored->document.source);
    return database_step(statement, err);
}

bool index_set_note(struct index *index, const char *name, struct str value, struct error *err) {
    sqlite3_stmt *statement = index->statements[SET_NOTE];
    sqlite3_bind_text(statement, 1, name, -1, SQLITE_STATIC);
    database_bind(statement, 2, value);
    return database_step(statement, err);
}

bool index_set_meta(struct index *index, const struct doc *meta, struct arena *arena,
                    struct error *err) {
    return index_set_note(index, "meta", str_of(doc_json(arena, meta)), err);
}

bool index_clear(struct index *index, struct error *err) {
    sqlite3_bind_int64(index->statements[CLEAR], 1, index->sequence);
    return database_step(index->statements[CLEAR], err) &&
           index_last_sequence(index, &index->sequence, err);
}

bool index_delete(struct index *index, struct error *err) {
    return index_begin(index, err) &&
           index_end(index,
                     index_clear(index, err) && database_run(index->db, "DELETE FROM notes", err),
                     err);
}
