/* evolve.c: creating a table, adding columns and widening them. */
#include "connector/table/evolve.h"
#include "base/hash.h"
#include "base/text.h"
#include "connector/table/books.h"

/* The columns of all the blocks, with `copied` where every value came with one declared type. */
static struct table gather_columns(const struct sql_driver *driver, struct arena *arena,
                                   const struct block *blocks, size_t count) {
    struct table wanted = {0};
    for (const struct block *block = blocks; block < blocks + count; block++) {
        for (size_t i = 0; i < block->column_count; i++) {
            const struct block_column *given = &block->columns[i];
            struct table_column *column =
                i < wanted.column_count && !strcmp(wanted.columns[i].name, given->name)
                    ? &wanted.columns[i]
                    : table_find(driver, &wanted, str_of(given->name));
            if (!column) {
                ARENA_PUSH(arena, wanted.columns, wanted.column_count,
                           (struct table_column){.name = given->name, .made = true});
                column = &wanted.columns[wanted.column_count - 1];
            }
            if (!column->seen && (given->seen || given->declared))
                column->copied = given->declared;
            else if (given->seen && !same_text(column->copied, given->declared))
                column->copied = NULL;
            column->seen |= given->seen;
        }
    }
    return wanted;
}

static bool choose_type(struct sql *sql, struct table_column *column, struct error *err) {
    const struct sql_driver *driver = sql->driver;
    struct str declared = str_of(column->copied), system = str_of(driver->name);
    bool known = str_starts(declared, system) && declared.data[system.size] == ':';
    const char *type = known ? declared.data + system.size + 1 : NULL;
    if (known && driver->knows_type && !driver->knows_type(sql, type, &known, err)) return false;
    if (!known) column->copied = NULL;
    column->type = known ? type : driver->type_for(column->seen);
    return true;
}

/* The source's primary key, if every row comes from that one table and has a whole key. */
static const char *common_key_source(const struct block *blocks, size_t count) {
    const char *source = NULL;
    for (size_t i = 0; i < count; i++) {
        if (!blocks[i].key_source || blocks[i].has_null_key) return NULL;
        if (source && !same_text(source, blocks[i].key_source)) return NULL;
        source = blocks[i].key_source;
    }
    return source;
}

static bool index_key(struct table_destination *destination, const struct table *table,
                      const struct names *key, bool unique, struct error *err) {
    uint64_t sum = checksum(str_of(table->name.name), 0);
    for (size_t i = 0; i < key->count; i++) sum = checksum(str_of(key->items[i]), sum);
    const char *name = arena_printf(&destination->arena, "_weir_key_%016llx", (long long)sum);
    return sql_run(destination->sql, err, "CREATE %s INDEX IF NOT EXISTS %N ON %T (%L)",
                   unique ? "UNIQUE" : "", name, &table->name, key);
}

static bool create_table(struct table_destination *destination, struct table *table,
                         const struct table *wanted, const struct block *blocks, size_t count,
                         struct error *err) {
    struct sql *sql = destination->sql;
    const struct sql_driver *driver = sql->driver;
    struct names key = block_key(blocks, &destination->arena);
    table->columns = wanted->columns;
    table->column_count = wanted->column_count;
    table->key_source = common_key_source(blocks, count);
    for (size_t i = 0; i < table->column_count; i++)
        if (!choose_type(sql, &table->columns[i], err)) return false;

    struct statement create = {.sql = sql};
    statement_add(&create, "CREATE TABLE %T (/* " TABLE_MARK " */ ", &table->name);
    for (size_t i = 0; i < table->column_count; i++) {
        statement_add(&create, i ? ", " : "");
        driver->add_column(&create, table->columns[i].name, table->columns[i].type);
    }
    if (table->key_source) statement_add(&create, ", PRIMARY KEY (%L)", &key);
    statement_add(&create, ")");
    if (!statement_run(&create, err)) return false;
    if (driver->mark_table && !sql_run(sql, err, driver->mark_table, &table->name, TABLE_MARK))
        return false;
    /* Not a primary key, which could hold no null. */
    if (blocks->keyed && !table->key_source && !index_key(destination, table, &key, true, err))
        return false;
    if (!books_add_table(destination, table, blocks->keyed, err)) return false;
    for (size_t i = 0; i < table->column_count; i++)
        if (!books_set_column(destination, table, &table->columns[i], err)) return false;
    return true;
}

static bool add_column(struct table_destination *destination, struct table *table,
                       struct table_column *column, struct error *err) {
    struct sql *sql = destination->sql;
    if (!choose_type(sql, column, err)) return false;
    struct statement alter = {.sql = sql};
    statement_add(&alter, "ALTER TABLE %T ADD COLUMN ", &table->name);
    sql->driver->add_column(&alter, column->name, column->type);
    return statement_run(&alter, err) && books_set_column(destination, table, column, err);
}

static bool widen_column(struct table_destination *destination, const struct table *table,
                         const struct table_column *column, const struct table_column *wanted,
                         struct error *err) {
    struct sql *sql = destination->sql;
    bool same_origin = column->copied && same_text(column->copied, wanted->copied);
    bool nothing_new = !(wanted->seen & ~column->seen);
    if (!wanted->seen || (nothing_new && (same_origin || !column->copied))) return true;
    struct table_column widened = *column;
    widened.seen |= wanted->seen;
    if (!same_origin) {
        widened.copied = column->seen ? NULL : wanted->copied;
        if (!choose_type(sql, &widened, err)) return false;
    }
    if (!str_equal_fold(str_of(widened.type), str_of(column->type)) &&
        !sql->driver->retype(sql, table, column, widened.type, err))
        return error_prefix(err, "widening the column \"%s\"", column->name);
    return books_set_column(destination, table, &widened, err);
}

static bool key_is_primary(const struct table *table, const struct names *key) {
    for (size_t i = 0; i < table->primary_key.count; i++)
        if (!names_have(key, table->primary_key.items[i])) return false;
    return table->primary_key.count > 0;
}

bool table_evolve(struct table_destination *destination, struct table *table,
                  const struct block *blocks, size_t count, struct error *err) {
    const struct sql_driver *driver = destination->sql->driver;
    struct table wanted = gather_columns(driver, &destination->arena, blocks, count);
    if (!table->exists) return create_table(destination, table, &wanted, blocks, count, err);
    for (size_t i = 0; i < wanted.column_count; i++) {
        struct table_column *given = &wanted.columns[i];
        const struct table_column *column = table_find(driver, table, str_of(given->name));
        if (!column && !add_column(destination, table, given, err)) return false;
        if (column && column->made && !widen_column(destination, table, column, given, err))
            return false;
    }
    /* A local database looks rows up one by one, which without an index would scan for each. */
    struct names key = block_key(blocks, &destination->arena);
    if (driver->is_local && blocks->keyed && table->stored && !key_is_primary(table, &key))
        return index_key(destination, table, &key, false, err);
    return true;
}
