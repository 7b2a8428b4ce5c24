/* books.c: tags, and the list of what Weir made. */
#include "connector/table/books.h"
#include "base/hash.h"
#include "base/text.h"

#define BOOKS_FORMAT 1
#define CREATION_LOCK 0
#define OWNER_IS "pipeline = %S AND destination = %S AND target = %S"
#define OWNER(destination)                                                                         \
    (destination)->context->pipeline, (destination)->context->id, (destination)->config->table
#define TAGS(destination) (&(struct table_name){(destination)->config->name.schema, "_weir_tags"})
#define MADE(destination) (&(struct table_name){(destination)->config->name.schema, "_weir_made"})

bool books_look(struct table_destination *destination, struct error *err) {
    if (destination->has_books) return true;
    struct sql *sql = destination->sql;
    struct arena arena = {0};
    struct table tags = {.name = *TAGS(destination)}, made = {.name = *MADE(destination)};
    bool ok = sql->driver->describe(sql, &arena, &tags, err) &&
              sql->driver->describe(sql, &arena, &made, err);
    destination->has_books = ok && tags.exists && made.exists;
    arena_release(&arena);
    return ok;
}

bool books_create(struct table_destination *destination, struct error *err) {
    struct sql *sql = destination->sql;
    if (!books_look(destination, err)) return false;
    if (destination->has_books) return true;
    destination->has_books =
        sql->driver->begin_write(sql, CREATION_LOCK, err) &&
        sql_run(sql, err,
                "CREATE TABLE IF NOT EXISTS %T (pipeline text, destination text, target text, "
                "checkpoint bigint, piece bigint, token bigint, format integer, "
                "PRIMARY KEY (pipeline, destination, target))",
                TAGS(destination)) &&
        sql_run(sql, err,
                "CREATE TABLE IF NOT EXISTS %T (table_name text, column_name text, pipeline text, "
                "destination text, target text, keyed integer, type text, copied text, "
                "seen bigint, PRIMARY KEY (table_name, column_name))",
                MADE(destination)) &&
        sql_run(sql, err, "COMMIT");
    return destination->has_books;
}

uint32_t books_lock(const struct table_destination *destination) {
    const char *parts[] = {OWNER(destination), destination->config->name.schema};
    uint64_t sum = 0;
    for (size_t i = 0; i < COUNT_OF(parts); i++) sum = checksum(str_of(parts[i]), sum);
    return (uint32_t)(sum % INT32_MAX) + 1;
}

bool books_read_tag(struct table_destination *destination, struct tag *tag, struct error *err) {
    struct rows rows;
    if (!sql_query(destination->sql, &destination->arena, &rows, err,
                   "SELECT checkpoint, piece, token, format FROM %T WHERE " OWNER_IS,
                   TAGS(destination), OWNER(destination)))
        return false;
    if (rows_int(&rows, 0, 3) > BOOKS_FORMAT)
        return error_set(err, ERROR_IRRECOVERABLE, "_weir_tags is of a newer release of Weir");
    *tag = (struct tag){.checkpoint = (uint64_t)rows_int(&rows, 0, 0),
                        .piece = (uint64_t)rows_int(&rows, 0, 1),
                        .token = (uint64_t)rows_int(&rows, 0, 2)};
    return true;
}

bool books_move_tag(struct table_destination *destination, struct tag from, struct tag to,
                    struct error *err) {
    struct sql *sql = destination->sql;
    bool ok = tag_equal(from, (struct tag){0})
                  ? sql_run(sql, err,
                            "INSERT INTO %T VALUES (%S, %S, %S, %I, %I, %I, %I) "
                            "ON CONFLICT DO NOTHING",
                            TAGS(destination), OWNER(destination), to.checkpoint, to.piece,
                            to.token, (int64_t)BOOKS_FORMAT)
                  : sql_run(sql, err,
                            "UPDATE %T SET checkpoint = %I, piece = %I, token = %I WHERE " OWNER_IS
                            " AND checkpoint = %I AND piece = %I AND token = %I",
                            TAGS(destination), to.checkpoint, to.piece, to.token,
                            OWNER(destination), from.checkpoint, from.piece, from.token);
    if (!ok || sql->changed == 1) return ok;
    return error_set(err, ERROR_TEMPORARY, "another writer has moved this pipeline's tag");
}

bool books_describe(struct table_destination *destination, struct arena *arena, struct table *table,
                    struct error *err) {
    struct sql *sql = destination->sql;
    if (!sql->driver->describe(sql, arena, table, err) || !books_look(destination, err))
        return false;
    if (!table->exists || !destination->has_books) return true;
    struct rows rows;
    if (!sql_query(sql, arena, &rows, err,
                   "SELECT column_name, type, copied, seen FROM %T WHERE table_name = %S",
                   MADE(destination), table->name.name))
        return false;
    for (size_t row = 0; row < rows.count; row++) {
        struct str name = str_of(rows_text(&rows, row, 0));
        if (!name.size && table->marked) table->key_source = rows_text(&rows, row, 2);
        struct table_column *column = name.size ? table_find(sql->driver, table, name) : NULL;
        /* A column whose type someone has changed is theirs now. */
        if (!column || !str_equal_fold(str_of(column->type), str_of(rows_text(&rows, row, 1))))
            continue;
        column->made = true;
        column->copied = rows_text(&rows, row, 2);
        column->seen = (uint32_t)rows_int(&rows, row, 3);
    }
    return true;
}

bool books_add_table(struct table_destination *destination, const struct table *table, bool keyed,
                     struct error *err) {
    return sql_run(destination->sql, err, "DELETE FROM %T WHERE table_name = %S", MADE(destination),
                   table->name.name) &&
           sql_run(destination->sql, err,
                   "INSERT INTO %T VALUES (%S, '', %S, %S, %S, %I, NULL, %S, NULL)",
                   MADE(destination), table->name.name, OWNER(destination), (int64_t)keyed,
                   table->key_source);
}

bool books_set_column(struct table_destination *destination, const struct table *table,
                      const struct table_column *column, struct error *err) {
    return sql_run(destination->sql, err,
                   "INSERT INTO %T VALUES (%S, %S, %S, %S, %S, NULL, %S, %S, %I) "
                   "ON CONFLICT (table_name, column_name) DO UPDATE SET type = excluded.type, "
                   "copied = excluded.copied, seen = excluded.seen",
                   MADE(destination), table->name.name, column->name, OWNER(destination),
                   column->type, column->copied, (int64_t)column->seen);
}

bool books_clear_tables(struct table_destination *destination, struct error *err) {
    struct sql *sql = destination->sql;
    struct rows rows;
    if (!sql_query(sql, &destination->arena, &rows, err,
                   "SELECT table_name FROM %T WHERE keyed = 1 AND " OWNER_IS, MADE(destination),
                   OWNER(destination)))
        return false;
    for (size_t row = 0; row < rows.count; row++) {
        struct table table = {.name = {destination->config->name.schema, rows_text(&rows, row, 0)}};
        if (!table.name.name) continue;
        if (!sql->driver->describe(sql, &destination->arena, &table, err)) return false;
        if (table.marked && !sql_run(sql, err, "DELETE FROM %T", &table.name)) return false;
    }
    return true;
}
