/* listing.c: matching patterns against the database's tables. */
#include "connector/table/listing.h"
#include "base/map.h"
#include "base/text.h"

/* The first entry that names a table decides how it is read. */
static bool list_table(struct listing *listing, const struct table_origin_config *config,
                       struct listed table, struct error *err) {
    for (size_t i = 0; i < listing->count; i++) {
        const struct table_name *other = &listing->tables[i].name;
        if (!sql_same_name(config->sql.driver, str_of(other->name), str_of(table.name.name)))
            continue;
        if (same_text(other->schema, table.name.schema)) return true;
        error_set(err, ERROR_IRRECOVERABLE, "two schemas have a table \"%s\"", table.name.name);
        return error_hint(err, "Read each schema in a pipeline of its own.");
    }
    ARENA_PUSH(&listing->arena, listing->tables, listing->count, table);
    return true;
}

static bool is_pattern(const struct table_origin_config *config, const struct table_entry *entry) {
    return config->many && strchr(entry->table, '*');
}

static bool list_matches(struct listing *listing, const struct table_origin_config *config,
                         const struct table_entry *entry, const struct rows *all,
                         struct error *err) {
    const char *wanted_schema = entry->name.schema;
    for (size_t row = 0; row < all->count; row++) {
        struct table_name name = {wanted_schema ? rows_text(all, row, 0) : NULL,
                                  rows_text(all, row, 1)};
        bool in_schema = wanted_schema ? str_match_stars(str_of(wanted_schema), str_of(name.schema))
                                       : rows_int(all, row, 2);
        if (in_schema && str_match_stars(str_of(entry->name.name), str_of(name.name)) &&
            !str_starts(str_of(name.name), STR("_weir_")) &&
            !list_table(listing, config, (struct listed){entry, name}, err))
            return false;
    }
    return true;
}

/* A pattern never takes a table that this pipeline writes. */
static void drop_own_output(struct listing *listing, const struct table_origin_config *config) {
    const struct names *written = config->written;
    struct map outputs = {0};
    for (size_t i = 0; written && i < written->count; i++)
        for (size_t j = 0; j < listing->count; j++)
            map_entry(&outputs, str_of(fill_table_name(&listing->arena, written->items[i],
                                                       listing->tables[j].name.name)))
                ->value = listing;
    size_t kept = 0;
    for (size_t i = 0; i < listing->count; i++) {
        const struct listed *table = &listing->tables[i];
        if (!is_pattern(config, table->entry) ||
            !map_get(&outputs, str_of(table_target(&config->sql, table->name, &listing->arena))))
            listing->tables[kept++] = *table;
    }
    listing->count = kept;
    map_release(&outputs);
}

/* Named tables come before patterns, so that an entry can make an exception to a pattern. */
bool listing_make(struct listing *listing, const struct table_origin_config *config,
                  struct sql *sql, struct error *err) {
    arena_reset(&listing->arena);
    listing->tables = NULL;
    listing->count = 0;
    struct rows all = {0};
    const struct table_entry *end = config->entries + config->entry_count;
    for (const struct table_entry *entry = config->entries; entry < end; entry++)
        if (!is_pattern(config, entry) &&
            !list_table(listing, config, (struct listed){entry, entry->name}, err))
            return false;
    for (const struct table_entry *entry = config->entries; entry < end; entry++) {
        if (!is_pattern(config, entry)) continue;
        if (!all.count &&
            !sql_query(sql, &listing->arena, &all, err, "%s", sql->driver->list_tables))
            return false;
        if (!list_matches(listing, config, entry, &all, err)) return false;
    }
    if (all.count) drop_own_output(listing, config);
    return true;
}
