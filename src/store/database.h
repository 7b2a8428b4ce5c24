/* database.h: SQLite as Weir's own files use it: WAL, full sync, a kind and a format version. */
#pragma once
#include "base/error.h"
#include <sqlite3.h>

struct database_kind {
    const char *name;       /* "pipeline state", for messages. */
    int32_t application_id; /* Tells the kinds apart. */
    int32_t version;        /* A newer file is refused by name. */
    const char *schema;     /* Run once, in a new file. */
};
enum database_mode { DATABASE_CREATE, DATABASE_READ }; /* To read, the file must exist. */

/* One thread at a time may use the connection. Close it with sqlite3_close_v2. NULL on failure. */
sqlite3 *database_open(const char *path, const struct database_kind *kind, enum database_mode mode,
                       struct error *err);

/* A new file for `path`, made aside, so that a file under the real name is always whole. It has no
 * log, so what goes into it is written only once; after a failure or a rollback, discard it. */
sqlite3 *database_draft(const char *path, const struct database_kind *kind, struct error *err);
void database_start_sync(sqlite3 *draft); /* A hint: begin writing it out. */
/* Both close the draft. The new name is durable after database_settle. */
MUST_USE bool database_install(sqlite3 *draft, const char *path, struct error *err);
void database_discard(sqlite3 *draft, const char *path);

/* Makes the write-ahead log durable, with its name, before anything rests on it. A writer may have
 * died before its sync, and SQLite ignores a failed sync of the folder. The log is written again
 * too: after a failed sync its pages can be read, yet would never reach the disk. It waits for
 * other writers. For any SQLite file. */
MUST_USE bool database_settle(sqlite3 *db, struct error *err);
/* The connection's last failure, with its class and the file's name. For any SQLite file. */
bool database_error(sqlite3 *db, struct error *err);
MUST_USE bool database_run(sqlite3 *db, const char *sql, struct error *err);
sqlite3_stmt *database_prepare(sqlite3 *db, const char *sql, struct error *err);
/* Steps a statement that gives no rows, and resets it. */
MUST_USE bool database_step(sqlite3_stmt *statement, struct error *err);
/* A blob, borrowed until the statement is reset. Null binds NULL. */
void database_bind(sqlite3_stmt *statement, int parameter, struct str bytes);
struct str database_column(sqlite3_stmt *statement, int column);
