/* write.c: appends by COPY; upserts and deletes by COPY into a staging table, then by joins. */
#include "connector/postgres/postgres.h"

/* The first half of each advisory lock: "weir" in ASCII. */
#define LOCK_CLASS INT64_C(0x77656972)

bool postgres_begin_write(struct sql *sql, uint32_t lock, struct error *err) {
    return sql_run(sql, err,
                   "BEGIN ISOLATION LEVEL READ COMMITTED; "
                   "SET LOCAL idle_in_transaction_session_timeout = %I; "
                   "SELECT pg_advisory_xact_lock(%I, %I)",
                   MIN(sql->config->timeout, INT32_MAX), LOCK_CLASS, (int64_t)lock);
}

/* An earlier owner may be frozen in mid-COPY, where no time-out of the server's would end it. One
 * that this role may not signal is waited for. */
bool postgres_fence(struct sql *sql, uint32_t lock, struct error *err) {
    return sql_run(sql, err,
                   "SELECT pg_terminate_backend(l.pid) FROM pg_locks l "
                   "JOIN pg_stat_activity a ON a.pid = l.pid WHERE locktype = 'advisory' "
                   "AND classid = %I AND objid = %I AND objsubid = 2 "
                   "AND a.datname = current_database() AND a.usename = session_user "
                   "AND l.pid <> pg_backend_pid(); SELECT pg_advisory_xact_lock(%I, %I)",
                   LOCK_CLASS, (int64_t)lock, LOCK_CLASS, (int64_t)lock);
}

bool postgres_retype(struct sql *sql, const struct table *table, const struct table_column *column,
                     const char *type, struct error *err) {
    struct statement alter = {.sql = sql};
    statement_add(&alter, "ALTER TABLE %T ALTER %N TYPE %s USING ", &table->name, column->name,
                  type);
    if (column->kind == KIND_TIME && !strcmp(type, "text"))
        statement_add(&alter,
                      "replace(to_char(%N, 'YYYY-MM-DD\"T\"HH24:MI:SS.US\"Z\"'), '000Z', 'Z')",
                      column->name);
    else
        statement_add(&alter, "%N::text::%s", column->name, type);
    return statement_run(&alter, err);
}

static bool append(struct sql *sql, const struct layout *layout, const struct block *blocks,
                   size_t count, struct error *err) {
    struct statement copy = {.sql = sql};
    statement_add(&copy, "COPY %T (%L) FROM STDIN", &layout->table->name, &layout->columns);
    return postgres_copy_in(&copy, blocks, count, err);
}

/* Leaves the last row for each key in _weir_stage. */
static bool stage_rows(struct sql *sql, const struct layout *layout, const struct block *blocks,
                       size_t count, struct error *err) {
    if (!sql_run(sql, err,
                 "CREATE TEMP TABLE _weir_stage AS SELECT %L FROM %T LIMIT 0; "
                 "ALTER TABLE pg_temp._weir_stage ADD _weir_gone boolean DEFAULT false, "
                 "ADD _weir_order bigint GENERATED ALWAYS AS IDENTITY",
                 &layout->columns, &layout->table->name))
        return false;
    struct statement copy = {.sql = sql};
    statement_add(&copy, "COPY pg_temp._weir_stage (%L%s) FROM STDIN", &layout->columns,
                  blocks->keyed ? ", _weir_gone" : "");
    return postgres_copy_in(&copy, blocks, count, err) &&
           sql_run(sql, err,
                   "ANALYZE pg_temp._weir_stage (%L, _weir_gone); "
                   "DELETE FROM pg_temp._weir_stage WHERE ctid = ANY (ARRAY(SELECT ctid FROM "
                   "(SELECT ctid, row_number() OVER (PARTITION BY %L ORDER BY _weir_order DESC) "
                   "AS n FROM pg_temp._weir_stage) numbered WHERE n > 1))",
                   &layout->key, &layout->key);
}

/* IS NOT DISTINCT FROM could use neither an index nor a hash, so rows are matched in groups that
 * have their nulls in the same columns. `nulls` has a 1 for each of those, or is NULL for none. */
static bool is_null_at(const char *nulls, size_t i) {
    return nulls && nulls[i] == '1';
}

static void add_group(struct statement *statement, const struct names *key, const char *nulls) {
    for (size_t i = 0; i < key->count; i++)
        statement_add(statement, " AND s.%N IS %s NULL", key->items[i],
                      is_null_at(nulls, i) ? "" : "NOT");
}

static void add_match(struct statement *statement, const struct names *key, const char *nulls) {
    for (size_t i = 0; i < key->count; i++)
        statement_add(statement, is_null_at(nulls, i) ? " AND t.%N IS NULL" : " AND t.%N = s.%N",
                      key->items[i], key->items[i]);
}

static void add_update(struct statement *merge, const struct layout *layout, const char *nulls) {
    if (layout->columns.count == layout->key.count && !layout->absent.count) return;
    const char *joint = "SET";
    statement_add(merge, "UPDATE %T t ", &layout->table->name);
    for (size_t i = 0; i < layout->columns.count; i++) {
        const char *name = layout->columns.items[i];
        if (names_have(&layout->key, name)) continue;
        statement_add(merge, "%s %N = s.%N", joint, name, name);
        joint = ",";
    }
    for (size_t i = 0; i < layout->absent.count; i++, joint = ",")
        statement_add(merge, "%s %N = NULL", joint, layout->absent.items[i]);
    statement_add(merge, " FROM pg_temp._weir_stage s WHERE NOT s._weir_gone");
    add_group(merge, &layout->key, nulls);
    add_match(merge, &layout->key, nulls);
    statement_add(merge, "; ");
}

static bool merge_group(struct sql *sql, const struct layout *layout, const char *nulls,
                        bool has_delete, struct error *err) {
    const struct table_name *table = &layout->table->name;
    struct statement merge = {.sql = sql};
    if (has_delete) {
        statement_add(&merge, "DELETE FROM %T t USING pg_temp._weir_stage s WHERE s._weir_gone",
                      table);
        add_group(&merge, &layout->key, nulls);
        add_match(&merge, &layout->key, nulls);
        statement_add(&merge, "; ");
    }
    add_update(&merge, layout, nulls);
    statement_add(&merge,
                  "INSERT INTO %T (%L) OVERRIDING SYSTEM VALUE SELECT %L "
                  "FROM pg_temp._weir_stage s WHERE NOT s._weir_gone",
                  table, &layout->columns, &layout->columns);
    add_group(&merge, &layout->key, nulls);
    statement_add(&merge, " AND NOT EXISTS (SELECT FROM %T t WHERE true", table);
    add_match(&merge, &layout->key, nulls);
    statement_add(&merge, ")");
    return statement_run(&merge, err);
}

static bool find_groups(struct sql *sql, const struct names *key, struct arena *arena,
                        struct rows *groups, struct error *err) {
    struct statement select = {.sql = sql};
    statement_add(&select, "SELECT DISTINCT ''");
    for (size_t i = 0; i < key->count; i++)
        statement_add(&select, " || (%N IS NULL)::int", key->items[i]);
    statement_add(&select, " FROM pg_temp._weir_stage");
    return statement_query(&select, arena, groups, err);
}

static bool merge(struct sql *sql, const struct layout *layout, const struct block *blocks,
                  size_t count, struct error *err) {
    bool has_null_key = false, has_delete = false;
    for (size_t i = 0; i < count; i++) {
        has_null_key |= blocks[i].has_null_key;
        has_delete |= blocks[i].has_delete;
    }
    struct arena arena = {0};
    struct rows groups = {0};
    bool ok = stage_rows(sql, layout, blocks, count, err) &&
              (has_null_key ? find_groups(sql, &layout->key, &arena, &groups, err)
                            : merge_group(sql, layout, NULL, has_delete, err));
    for (size_t i = 0; ok && i < groups.count; i++)
        ok = merge_group(sql, layout, rows_text(&groups, i, 0), has_delete, err);
    arena_release(&arena);
    return ok && sql_run(sql, err, "DROP TABLE pg_temp._weir_stage");
}

bool postgres_write(struct sql *sql, const struct layout *layout, const struct block *blocks,
                    size_t count, struct error *err) {
    if (!layout->replaces) return append(sql, layout, blocks, count, err);
    if (blocks->keyed) return merge(sql, layout, blocks, count, err);
    /* A copy's rows are new, unless its origin was read again. */
    if (!sql_run(sql, err, "SAVEPOINT appending")) return false;
    if (append(sql, layout, blocks, count, err)) return sql_run(sql, err, "RELEASE appending");
    return ((struct postgres *)sql)->met_conflict && sql_run(sql, err, "ROLLBACK TO appending") &&
           merge(sql, layout, blocks, count, err);
}
