/* blocks.c: the SQL under the store. */
#include "store/blocks.h"
#include "base/hash.h"
#include "base/io.h"
#include "base/map.h"
#include "store/database.h"

#define CHECKSUM_BYTES 8
#define WRITE_OUT_BYTES MIB

static const struct database_kind kind = {
    "state", 0x57656972, 1,
    "CREATE TABLE blocks(name BLOB PRIMARY KEY NOT NULL, block BLOB NOT NULL)"};

enum query { AT_OR_BEFORE, AFTER, WRITE, DELETE, DELETE_RANGE, QUERY_COUNT };
static const char *const sql[QUERY_COUNT] = {
    "SELECT name, block FROM blocks WHERE name BETWEEN ?1 AND ?2 ORDER BY name DESC LIMIT 1",
    "SELECT name FROM blocks WHERE name > ?1 ORDER BY name LIMIT 1",
    "INSERT INTO blocks VALUES (?1, ?2) ON CONFLICT (name) DO UPDATE SET block = ?2",
    "DELETE FROM blocks WHERE name = ?1",
    "DELETE FROM blocks WHERE name >= ?1 AND name < ?2 RETURNING name",
};

struct blocks {
    char *path;  /* Of a file that is written; else NULL. */
    sqlite3 *db; /* NULL after a draft is given up, until the next query. */
    sqlite3_stmt *queries[QUERY_COUNT];
    bool is_draft; /* Until the first commit, which is often the largest. */
    bool writing, relaxed, tracking;
    size_t unflushed; /* Bytes written since the draft was last sent towards the disk. */
    struct map changed;
    struct buffer scratch;
};

/* The caller closes the connection. */
static sqlite3 *let_go(struct blocks *blocks) {
    for (int i = 0; i < QUERY_COUNT; i++) sqlite3_finalize(blocks->queries[i]);
    memset(blocks->queries, 0, sizeof blocks->queries);
    sqlite3 *db = blocks->db;
    blocks->db = NULL;
    blocks->is_draft = blocks->relaxed = false;
    return db;
}

static void disconnect(struct blocks *blocks) {
    if (blocks->is_draft)
        database_discard(let_go(blocks), blocks->path);
    else
        sqlite3_close_v2(let_go(blocks));
}

static bool connect_to_write(struct blocks *blocks, struct error *err) {
    if (blocks->db) return true;
    blocks->is_draft = !io_exists(blocks->path);
    blocks->db = blocks->is_draft ? database_draft(blocks->path, &kind, err)
                                  : database_open(blocks->path, &kind, DATABASE_CREATE, err);
    if (blocks->db && (blocks->is_draft || database_settle(blocks->db, err))) return true;
    disconnect(blocks);
    return false;
}

struct blocks *blocks_open(const char *path, enum store_mode mode, struct error *err) {
    struct blocks *blocks = NEW(struct blocks);
    bool ok;
    if (mode == STORE_WRITE) {
        blocks->path = xstrdup(path);
        ok = connect_to_write(blocks, err);
    } else if (mode == STORE_READ && io_exists(path)) {
        blocks->db = database_open(path, &kind, DATABASE_READ, err);
        ok = blocks->db && database_run(blocks->db, "BEGIN", err);
    } else {
        ok = sqlite3_open("", &blocks->db) == SQLITE_OK ? database_run(blocks->db, kind.schema, err)
                                                        : database_error(blocks->db, err);
    }
    if (ok) return blocks;
    blocks_close(blocks);
    return NULL;
}

void blocks_close(struct blocks *blocks) {
    disconnect(blocks);
    map_release(&blocks->changed);
    buffer_release(&blocks->scratch);
    free(blocks->path);
    free(blocks);
}

static sqlite3_stmt *bound(struct blocks *blocks, enum query which, struct str first,
                           struct str second, struct error *err) {
    if (!connect_to_write(blocks, err)) return NULL;
    if (!blocks->queries[which])
        blocks->queries[which] = database_prepare(blocks->db, sql[which], err);
    sqlite3_stmt *query = blocks->queries[which];
    if (query) database_bind(query, 1, first);
    if (query && second.data) database_bind(query, 2, second);
    return query;
}

/* Resets a query whose last step gave `code`. */
static bool end_query(sqlite3_stmt *query, int code, struct error *err) {
    bool ok =
        code == SQLITE_ROW || code == SQLITE_DONE || database_error(sqlite3_db_handle(query), err);
    sqlite3_reset(query);
    return ok;
}

void blocks_expect(struct blocks *blocks, bool durable) {
    if (!blocks->db || blocks->is_draft || blocks->writing || blocks->relaxed == !durable) return;
    blocks->relaxed = !durable;
    sqlite3_exec(blocks->db, durable ? "PRAGMA synchronous = FULL" : "PRAGMA synchronous = NORMAL",
                 NULL, NULL, NULL);
}

/* SQLite rolls back by itself after some failures. Writing on would store half a checkpoint. */
static bool begin(struct blocks *blocks, struct error *err) {
    if (!blocks->writing)
        return (blocks->writing = connect_to_write(blocks, err) &&
                                  database_run(blocks->db, "BEGIN IMMEDIATE", err));
    return !sqlite3_get_autocommit(blocks->db) ||
           error_set(err, ERROR_TEMPORARY, "a write to \"%s\" failed",
                     sqlite3_db_filename(blocks->db, "main"));
}

bool blocks_commit(struct blocks *blocks, struct error *err) {
    if (!blocks->writing) return true;
    if (!database_run(blocks->db, "COMMIT", err)) return false;
    blocks->writing = false;
    return !blocks->is_draft ||
           (database_install(let_go(blocks), blocks->path, err) && connect_to_write(blocks, err));
}

void blocks_rollback(struct blocks *blocks) {
    if (blocks->writing && blocks->is_draft)
        disconnect(blocks);
    else if (blocks->writing)
        sqlite3_exec(blocks->db, "ROLLBACK", NULL, NULL, NULL);
    blocks->writing = false;
    map_release(&blocks->changed);
}

static bool read_block(struct blocks *blocks, struct str least, struct str most,
                       struct buffer *name, struct buffer *entries, struct error *err) {
    name->size = entries->size = 0;
    sqlite3_stmt *query = bound(blocks, AT_OR_BEFORE, least, most, err);
    if (!query) return false;
    int code = sqlite3_step(query);
    if (code == SQLITE_ROW) {
        buffer_add_str(name, database_column(query, 0));
        buffer_add_str(entries, database_column(query, 1));
    }
    if (!end_query(query, code, err)) return false;
    if (code == SQLITE_DONE) return true;
    if (entries->size > CHECKSUM_BYTES) {
        entries->size -= CHECKSUM_BYTES;
        struct cursor stored =
            cursor_of((struct str){entries->data + entries->size, CHECKSUM_BYTES});
        if (cursor_be64(&stored) == checksum(buffer_str(entries), checksum(buffer_str(name), 0)))
            return true;
    }
    error_set(err, ERROR_IRRECOVERABLE, "\"%s\" is damaged: a block fails its checksum",
              sqlite3_db_filename(blocks->db, "main"));
    return error_hint(err, "Remove its folder and run `weir reset` to start again from the input.");
}

bool blocks_around(struct blocks *blocks, struct str least, struct str most, struct buffer *name,
                   struct buffer *entries, struct buffer *next_name, struct error *err) {
    next_name->size = 0;
    sqlite3_stmt *query = read_block(blocks, least, most, name, entries, err)
                              ? bound(blocks, AFTER, most, (struct str){0}, err)
                              : NULL;
    if (!query) return false;
    int code = sqlite3_step(query);
    if (code == SQLITE_ROW) buffer_add_str(next_name, database_column(query, 0));
    return end_query(query, code, err);
}

bool blocks_write(struct blocks *blocks, struct str name, struct str entries, struct error *err) {
    if (!begin(blocks, err)) return false;
    if (blocks->tracking) map_entry(&blocks->changed, name);
    struct str block = {0};
    if (entries.size) {
        blocks->scratch.size = 0;
        buffer_add_str(&blocks->scratch, entries);
        buffer_put_be64(&blocks->scratch, checksum(entries, checksum(name, 0)));
        block = buffer_str(&blocks->scratch);
    }
    if (blocks->is_draft && (blocks->unflushed += block.size) > WRITE_OUT_BYTES) {
        database_start_sync(blocks->db);
        blocks->unflushed = 0;
    }
    sqlite3_stmt *query = bound(blocks, entries.size ? WRITE : DELETE, name, block, err);
    return query && database_step(query, err);
}

bool blocks_delete_range(struct blocks *blocks, struct str from, struct str below,
                         struct error *err) {
    sqlite3_stmt *query = begin(blocks, err) ? bound(blocks, DELETE_RANGE, from, below, err) : NULL;
    if (!query) return false;
    int code;
    while ((code = sqlite3_step(query)) == SQLITE_ROW)
        if (blocks->tracking) map_entry(&blocks->changed, database_column(query, 0));
    return end_query(query, code, err);
}

void blocks_track(struct blocks *blocks) {
    blocks->tracking = true;
}

bool blocks_changes(struct blocks *blocks, store_block_fn *visit, void *argument,
                    struct error *err) {
    struct buffer found = {0}, entries = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < blocks->changed.count; i++) {
        struct str name = blocks->changed.entries[i].key;
        ok = read_block(blocks, name, name, &found, &entries, err) &&
             visit(argument, name, found.size ? buffer_str(&entries) : (struct str){0}, err);
    }
    buffer_release(&found);
    buffer_release(&entries);
    map_release(&blocks->changed);
    return ok;
}
