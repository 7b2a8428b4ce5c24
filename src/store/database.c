/* database.c: opening Weir's own SQLite files, and SQLite's errors. */
#include "store/database.h"
#include "base/io.h"
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>

#define BUSY_TIMEOUT_MS 10000

bool database_error(sqlite3 *db, struct error *err) {
    int code = sqlite3_errcode(db) & 0xff, number = sqlite3_system_errno(db);
    const char *path = sqlite3_db_filename(db, "main");
    bool temporary = code == SQLITE_BUSY || code == SQLITE_LOCKED || code == SQLITE_FULL ||
                     code == SQLITE_IOERR || code == SQLITE_PROTOCOL || code == SQLITE_INTERRUPT ||
                     (code == SQLITE_CANTOPEN && (number == ENOSPC || number == EMFILE));
    bool damaged = code == SQLITE_CORRUPT || code == SQLITE_NOTADB;
    error_set(err,
              temporary              ? ERROR_TEMPORARY
              : code == SQLITE_NOMEM ? ERROR_ADJUST
                                     : ERROR_IRRECOVERABLE,
              "%s", sqlite3_errmsg(db));
    if (path && *path) error_prefix(err, "\"%s\"%s", path, damaged ? " is damaged" : "");
    if (code == SQLITE_FULL) error_hint(err, "Free some space. Nothing is lost.");
    return false;
}

bool database_run(sqlite3 *db, const char *sql, struct error *err) {
    return sqlite3_exec(db, sql, NULL, NULL, NULL) == SQLITE_OK || database_error(db, err);
}

sqlite3_stmt *database_prepare(sqlite3 *db, const char *sql, struct error *err) {
    sqlite3_stmt *statement = NULL;
    if (sqlite3_prepare_v2(db, sql, -1, &statement, NULL) != SQLITE_OK) database_error(db, err);
    return statement;
}

bool database_step(sqlite3_stmt *statement, struct error *err) {
    bool ok =
        sqlite3_step(statement) == SQLITE_DONE || database_error(sqlite3_db_handle(statement), err);
    sqlite3_reset(statement);
    return ok;
}

void database_bind(sqlite3_stmt *statement, int parameter, struct str bytes) {
    sqlite3_bind_blob64(statement, parameter, bytes.data, bytes.size, SQLITE_STATIC);
}

struct str database_column(sqlite3_stmt *statement, int column) {
    if (sqlite3_column_type(statement, column) == SQLITE_NULL) return (struct str){0};
    const char *data = sqlite3_column_blob(statement, column);
    return (struct str){data ? data : "", (size_t)sqlite3_column_bytes(statement, column)};
}

static sqlite3 *connect_to(const char *path, int flags, struct error *err) {
    sqlite3 *db = NULL;
    if (sqlite3_open_v2(path, &db, flags | SQLITE_OPEN_NOMUTEX, NULL) == SQLITE_OK) {
        sqlite3_busy_timeout(db, BUSY_TIMEOUT_MS);
        return db;
    }
    database_error(db, err);
    error_prefix(err, "\"%s\"", path);
    sqlite3_close_v2(db);
    return NULL;
}

static bool remove_beside(const char *path, const char *suffix, struct error *err) {
    char *other = xprintf("%s%s", path, suffix);
    bool ok = io_remove(other, err);
    free(other);
    return ok;
}

sqlite3 *database_draft(const char *path, const struct database_kind *kind, struct error *err) {
    char *aside = xprintf("%s-new", path);
    char *sql = xprintf("PRAGMA journal_mode = MEMORY; PRAGMA synchronous = OFF; PRAGMA page_size "
                        "= 8192; BEGIN; %s; "
                        "PRAGMA application_id = %d; PRAGMA user_version = %d; COMMIT",
                        kind->schema, kind->application_id, kind->version);
    sqlite3 *db = io_remove(aside, err)
                      ? connect_to(aside, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE, err)
                      : NULL;
    bool ok = db && database_run(db, sql, err);
    free(sql);
    free(aside);
    if (ok) return db;
    database_discard(db, path);
    return NULL;
}

/* Closing this descriptor drops SQLite's locks on the draft, which nobody else opens. */
void database_start_sync(sqlite3 *draft) {
    struct error ignored;
    int fd = io_open(sqlite3_db_filename(draft, "main"), O_RDONLY, &ignored);
    if (fd >= 0) io_start_sync(fd, 0, 0);
    io_close(fd);
}

bool database_install(sqlite3 *draft, const char *path, struct error *err) {
    bool ok = database_run(draft, "PRAGMA journal_mode = WAL", err);
    sqlite3_close_v2(draft);
    char *aside = xprintf("%s-new", path);
    int fd = ok ? io_open(aside, O_RDWR, err) : -1;
    ok = fd >= 0 && io_sync(fd, aside, err);
    io_close(fd);
    /* A log left from a deleted file must not be replayed into this one. */
    ok = ok && remove_beside(path, "-wal", err) && remove_beside(path, "-shm", err) &&
         io_rename(aside, path, err);
    free(aside);
    if (!ok) database_discard(NULL, path);
    return ok;
}

void database_discard(sqlite3 *draft, const char *path) {
    struct error ignored; /* The next draft removes what is left. */
    sqlite3_close_v2(draft);
    (void)!remove_beside(path, "-new", &ignored);
}

static bool create(const char *path, const struct database_kind *kind, struct error *err) {
    sqlite3 *draft = database_draft(path, kind, err);
    return draft && database_install(draft, path, err);
}

static bool check_kind(sqlite3 *db, const char *path, const struct database_kind *kind,
                       struct error *err) {
    sqlite3_stmt *query =
        database_prepare(db, "SELECT * FROM pragma_application_id, pragma_user_version", err);
    bool ok = query && (sqlite3_step(query) == SQLITE_ROW || database_error(db, err));
    int application_id = ok ? sqlite3_column_int(query, 0) : 0,
        version = ok ? sqlite3_column_int(query, 1) : 0;
    sqlite3_finalize(query);
    if (!ok) return false;
    if (application_id != kind->application_id)
        return error_set(err, ERROR_IRRECOVERABLE, "\"%s\" is damaged, or does not hold Weir's %s",
                         path, kind->name);
    if (version <= kind->version) return true;
    error_set(err, ERROR_IRRECOVERABLE,
              "\"%s\" holds %s in format %d, which is newer than this program's (%d)", path,
              kind->name, version, kind->version);
    return error_hint(err, "Run the release of Weir that wrote it, or a later one.");
}

sqlite3 *database_open(const char *path, const struct database_kind *kind, enum database_mode mode,
                       struct error *err) {
    static pthread_mutex_t creating = PTHREAD_MUTEX_INITIALIZER;
    if (mode == DATABASE_CREATE && !io_exists(path)) {
        pthread_mutex_lock(&creating);
        bool ok = io_exists(path) || create(path, kind, err);
        pthread_mutex_unlock(&creating);
        if (!ok) return NULL;
    }
    sqlite3 *db = connect_to(path, SQLITE_OPEN_READWRITE, err);
    const char *settings = mode == DATABASE_READ
                               ? "PRAGMA query_only = ON"
                               : "PRAGMA synchronous = FULL; PRAGMA journal_size_limit = 16777216";
    if (db && check_kind(db, path, kind, err) && database_run(db, settings, err)) return db;
    sqlite3_close_v2(db);
    return NULL;
}

static bool write_again(int fd, const char *path, struct error *err) {
    char bytes[32 * KIB];
    uint64_t size = 0;
    for (size_t got = 1; got; size += got)
        if (!io_read_at(fd, path, bytes, sizeof bytes, size, &got, err) ||
            !io_write_at(fd, path, (struct str){bytes, got}, size, err))
            return false;
    return !size || io_sync(fd, path, err);
}

bool database_settle(sqlite3 *db, struct error *err) {
    if (!database_run(db, "BEGIN IMMEDIATE", err)) return false; /* Opens the log, and holds it. */
    const char *path = sqlite3_filename_wal(sqlite3_db_filename(db, "main"));
    int fd = io_open(path, O_RDWR, err);
    bool ok =
        fd < 0 ? err->status == ENOENT : write_again(fd, path, err) && io_sync_parent(path, err);
    io_close(fd);
    sqlite3_exec(db, "ROLLBACK", NULL, NULL, NULL);
    return ok;
}
