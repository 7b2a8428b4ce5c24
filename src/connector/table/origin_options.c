/* origin_options.c: which tables an origin reads, and by which offsets. */
#include "base/text.h"
#include "connector/table/origin.h"

static const struct option_spec entry_options[] = {
    {OPTION(struct table_entry, table, OPTION_TEXT), .help = "The table or view to read."},
    {OPTION(struct table_entry, offset, OPTION_TEXT),
     .help = "A column that rises with each change, such as `updated_at`; or `none`, to compare "
             "every row, which sees deletes too. Default: the integer primary key, which sees "
             "inserts only."},
    {OPTION(struct table_entry, lookback, OPTION_TEXT), .harmless = true,
     .help = "Also look this far below the saved offset for late rows: a duration for a time, a "
             "number for a number. Rows that were read already are not repeated."},
    {OPTION(struct table_entry, key, OPTION_NAMES),
     .help = "The columns that identify a row. Default: the primary key."},
    {0},
};

const struct option_spec table_origin_options[] = {
    {.include = entry_options, .offset = offsetof(struct table_origin_config, common)},
    {OPTION(struct table_origin_config, tables, OPTION_ANY), .harmless = true,
     .help = "Several tables, a batch for each: names, patterns with `*`, or entries with their "
             "own `table`, `offset`, `lookback` and `key`."},
    {0},
};

static bool check_lookback(struct table_entry *entry, const struct doc *place, struct error *err) {
    if (!entry->lookback) return true;
    if (doc_get(place, "lookback")) place = doc_get(place, "lookback");
    if (entry->compares)
        return doc_error(place, err, "`lookback` has no meaning with `offset: none`");
    struct str text = str_of(entry->lookback);
    entry->lookback_is_time = !str_to_int(text, &entry->lookback_amount);
    if ((entry->lookback_is_time && !parse_duration(text, &entry->lookback_amount)) ||
        entry->lookback_amount < 0)
        return doc_error(place, err, "`lookback` must be a duration such as 5m, or a whole number");
    return true;
}

static bool add_entry(struct table_origin_config *config, struct table_entry entry,
                      const struct doc *place, struct setup *setup, struct error *err) {
    if (!entry.table || !entry.table[0]) return doc_error(place, err, "a table needs a name");
    if (!entry.offset) entry.offset = config->common.offset;
    if (!entry.key.count) entry.key = config->common.key;
    entry.compares = entry.offset && !strcmp(entry.offset, "none");
    if (!entry.lookback && !entry.compares) entry.lookback = config->common.lookback;
    entry.name = table_name_parse(&config->sql, setup->arena, entry.table);
    config->keyed |= entry.offset && setup->shape.tracked;
    if (!check_lookback(&entry, place, err)) return false;
    ARENA_PUSH(setup->arena, config->entries, config->entry_count, entry);
    return true;
}

static bool add_listed(struct table_origin_config *config, const struct doc *item,
                       struct setup *setup, struct error *err) {
    struct table_entry entry = {.table = doc_text(item, NULL)};
    if (doc_is(item, DOC_MAP) && !options_parse(entry_options, item, "an entry of `tables`",
                                                setup->folder, setup->arena, &entry, err))
        return false;
    return add_entry(config, entry, item, setup, err);
}

bool table_origin_configure(struct table_origin_config *config, const struct sql_driver *driver,
                            struct setup *setup, struct error *err) {
    if (!sql_configure(&config->sql, driver, setup, err)) return false;
    if (!config->tables == !config->common.table)
        return doc_error(setup->body, err, "%s needs one of `table` and `tables`", driver->name);
    config->tracked = setup->shape.tracked;
    config->written = setup->written;
    config->many = config->tables != NULL;
    if (!config->many) {
        if (!add_entry(config, config->common, setup->body, setup, err)) return false;
    } else if (doc_is(config->tables, DOC_LIST)) {
        DOC_EACH(item, config->tables) {
            if (!add_listed(config, item, setup, err)) return false;
        }
    } else if (!add_listed(config, config->tables, setup, err)) {
        return false;
    }
    if (!config->entry_count) return doc_error(config->tables, err, "`tables` is empty");
    setup->shape.keyed = config->keyed;
    setup->shape.many_tables = config->many;
    struct table_name name =
        config->many ? (struct table_name){NULL, "*"} : config->entries[0].name;
    setup->target = table_target(&config->sql, name, setup->arena);
    return true;
}
