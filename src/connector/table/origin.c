/* origin.c: going through an origin's tables, and keeping an offset for each. */
#include "base/log.h"
#include "base/map.h"
#include "base/text.h"
#include "connector/table/listing.h"
#include "connector/table/reader.h"

#define COUNT_EVERY_MS 5000
#define STATUS_TIMEOUT_MS 200

/* What this instance knows of a table. */
struct watch {
    struct buffer version, fingerprint; /* As they were when it was last read to its end. */
    bool announced, warned;
    int64_t lag, counted_ms; /* Rows not yet read, as last counted. */
    bool caught_up;
};

struct table_origin {
    const struct table_origin_config *config;
    const struct context *context;
    struct sql *sql;
    struct map watches; /* By table name. */

    struct listing listing; /* For the pass. */
    size_t next_table;

    struct arena arena; /* For the batch. */
    struct watch *watch;
    struct str version, fingerprint;
    struct range range;
    struct reader reader;
    struct buffer place;
};

bool table_origin_open(const void *config, const struct context *context, void **self,
                       struct error *err UNUSED) {
    struct table_origin *origin = *self = NEW(struct table_origin);
    origin->config = config;
    origin->context = context;
    return true;
}

void table_origin_close(void *self) {
    struct table_origin *origin = self;
    reader_release(&origin->reader);
    sql_close(origin->sql);
    for (size_t i = 0; i < origin->watches.count; i++) {
        struct watch *watch = origin->watches.entries[i].value;
        buffer_release(&watch->version);
        buffer_release(&watch->fingerprint);
        free(watch);
    }
    map_release(&origin->watches);
    arena_release(&origin->listing.arena);
    arena_release(&origin->arena);
    buffer_release(&origin->place);
    free(origin);
}

static bool begin_pass(struct table_origin *origin, struct error *err) {
    const struct table_origin_config *config = origin->config;
    origin->next_table = 0;
    if (!listing_make(&origin->listing, config, origin->sql, err)) return false;
    if (origin->listing.count || origin->context->streaming) return true;
    return error_set(err, ERROR_IRRECOVERABLE, "no table in %s matches \"%s\"", config->sql.shown,
                     config->entries[0].table);
}

static bool describe_table(struct table_origin *origin, const struct listed *listed, bool tracked,
                           struct error *err) {
    struct range *range = &origin->range;
    *range = (struct range){.entry = listed->entry, .table = {.name = listed->name}};
    if (!origin->sql->driver->describe(origin->sql, &origin->arena, &range->table, err))
        return false;
    if (!range->table.exists || !range->table.column_count)
        return error_set(err, ERROR_IRRECOVERABLE, "the table \"%s\" does not exist in %s",
                         listed->name.name, origin->config->sql.shown);
    if (!range_identify(range, tracked, &origin->arena, err)) return false;
    if (range->inserts_only && !origin->watch->announced)
        log_info(origin->context->pipeline,
                 "reading \"%s\" by \"%s\", which sees inserts only; `offset` can see updates "
                 "and deletes",
                 listed->name.name, range->offset->name);
    origin->watch->announced = true;
    return true;
}

static bool load_place(struct table_origin *origin, struct error *err) {
    struct range *range = &origin->range;
    const char *name = range->table.name.name;
    const char *column = range->offset ? range->offset->name : "none";
    bool found;
    range->saved = (struct place){.column = column};
    if (!space_get(origin->context->state, str_of(name), &origin->place, &found, err) ||
        (found && !place_unpack(buffer_str(&origin->place), &origin->arena, &range->saved, err)))
        return false;
    if (same_text(range->saved.column, column)) return true;
    error_set(err, ERROR_DEFINITION, "the saved offset of \"%s\" is by \"%s\", not \"%s\"", name,
              range->saved.column, column);
    return error_hint(err, "Put `offset` back, or start over with `weir reset`.");
}

static bool is_unchanged(const struct buffer *before, struct str now) {
    return before->size && str_equal(buffer_str(before), now);
}

static void note_caught_up(struct table_origin *origin) {
    struct watch *watch = origin->watch;
    watch->caught_up = true;
    bool stored = origin->range.table.stored; /* A view can change with no commit. */
    buffer_set(&watch->version, stored ? origin->version : STR(""));
    buffer_set(&watch->fingerprint, stored ? origin->fingerprint : STR(""));
}

/* Where every row would be read, it pays to ask whether this table is what changed. */
static bool check_fingerprint(struct table_origin *origin, bool *fresh, struct error *err) {
    const struct range *range = &origin->range;
    struct sql *sql = origin->sql;
    if (!*fresh || range->offset || !range->table.stored || !sql->driver->fingerprint ||
        !origin->context->streaming)
        return true;
    if (!sql->driver->fingerprint(sql, &range->table, &origin->arena, &origin->fingerprint, err))
        return false;
    *fresh = !is_unchanged(&origin->watch->fingerprint, origin->fingerprint);
    if (!*fresh) note_caught_up(origin);
    return true;
}

static struct watch *watch_of(struct table_origin *origin, const char *table) {
    struct map_entry *entry = map_entry(&origin->watches, str_of(table));
    if (!entry->value) entry->value = NEW(struct watch);
    return entry->value;
}

static bool poll_table(struct table_origin *origin, const struct listed *listed, struct poll *poll,
                       struct error *err) {
    struct sql *sql = origin->sql;
    struct range *range = &origin->range;
    origin->watch = watch_of(origin, listed->name.name);
    origin->fingerprint = STR("");
    if (!sql->driver->version(sql, &origin->arena, &origin->version, err)) return false;
    poll->fresh = !is_unchanged(&origin->watch->version, origin->version);
    if (!poll->fresh && poll->tracked) return true;
    if (!describe_table(origin, listed, poll->tracked, err) ||
        !check_fingerprint(origin, &poll->fresh, err))
        return false;
    origin->reader = (struct reader){.sql = sql,
                                     .context = origin->context,
                                     .range = range,
                                     .keyed = origin->config->keyed,
                                     .limit = poll->limit};
    if (!poll->tracked || !poll->fresh) return true;
    origin->reader.seen = space_child(origin->context->state, listed->name.name);
    if (!load_place(origin, err) || !range_choose(range, sql, poll->limit, &origin->arena, err))
        return false;
    if (range->doubtful && !origin->watch->warned)
        log_warning(
            origin->context->pipeline,
            "the last row read from \"%s\" was deleted or changed. If a new row took its id, "
            "that row was not read; AUTOINCREMENT or `offset: none` prevents this",
            listed->name.name);
    origin->watch->warned |= range->doubtful;
    poll->fresh = !range->is_idle;
    if (!poll->fresh) note_caught_up(origin);
    return true;
}

bool table_poll(void *self, struct poll *poll, struct error *err) {
    struct table_origin *origin = self;
    reader_release(&origin->reader);
    arena_reset(&origin->arena);
    if (!origin->sql)
        origin->sql = sql_open(&origin->config->sql, origin->context->aborted, false, err);
    if (!origin->sql) return false;
    if (poll->resumed && origin->next_table) origin->next_table--;
    if (origin->next_table == origin->listing.count && !begin_pass(origin, err)) return false;
    if (!origin->listing.count) return true;
    const struct listed *listed = &origin->listing.tables[origin->next_table++];
    poll->table = listed->name.name;
    poll->more_tables = origin->next_table < origin->listing.count;
    return poll_table(origin, listed, poll, err);
}

bool table_claim(void *self, struct piece *piece, bool *done, struct error *err) {
    struct table_origin *origin = self;
    *done = !origin->reader.range;
    return *done || reader_claim(&origin->reader, &origin->arena, piece, done, err) ||
           error_prefix(err, "reading the table \"%s\"", origin->range.table.name.name);
}

bool table_load(void *self, struct piece *piece, struct error *err UNUSED) {
    const struct table_origin *origin = self;
    reader_load(&origin->reader, piece);
    return true;
}

bool table_finish(void *self, struct outcome *outcome, struct error *err) {
    struct table_origin *origin = self;
    const struct reader *reader = &origin->reader;
    const struct range *range = &origin->range;
    if (reader->step != READER_DONE) return true;
    outcome->more = reader->seen && (reader->cut || range->capped);
    struct watch *watch = origin->watch;
    watch->caught_up = false;
    if (watch->lag > 0) watch->lag = MAX(watch->lag - (int64_t)reader->emitted, 0);
    if (!outcome->more) note_caught_up(origin);
    if (!reader->seen) return true;
    struct place place = reader->cut ? range->saved : range->next;
    place.remembers = reader->cut || reader->remembers;
    outcome->moved = reader->emitted || range->rewound ||
                     value_compare(place.floor, range->saved.floor) != 0 ||
                     value_compare(place.reach, range->saved.reach) != 0;
    if (!outcome->moved) return true;
    origin->place.size = 0;
    place_pack(&origin->place, &place);
    return space_put(origin->context->state, str_of(range->table.name.name),
                     buffer_str(&origin->place), err);
}

/* -1 if it is not known. A table that the last poll read to its end is not asked again. */
static int64_t lag_of(struct table_origin *origin, const struct table_name *table,
                      struct space *state, struct arena *arena) {
    struct watch *watch = watch_of(origin, table->name);
    if (watch->caught_up) return 0;
    if (watch->lag && clock_steady_ms() - watch->counted_ms < COUNT_EVERY_MS) return watch->lag;
    struct error ignored; /* The next poll reports it. */
    struct place place = {0};
    bool found;
    if (!space_get(state, str_of(table->name), &origin->place, &found, &ignored) ||
        (found && !place_unpack(buffer_str(&origin->place), arena, &place, &ignored)) ||
        !place_count_unread(&place, origin->sql, table, arena, &watch->lag, &ignored))
        watch->lag = -1;
    watch->counted_ms = clock_steady_ms();
    return watch->lag;
}

static void add_lags(struct table_origin *origin, struct space *state, struct arena *arena,
                     struct doc *out) {
    struct doc *lags = doc_set_map(arena, out, "lags");
    int64_t total = 0;
    for (size_t i = 0; i < origin->listing.count; i++) {
        const struct table_name *table = &origin->listing.tables[i].name;
        int64_t lag = lag_of(origin, table, state, arena);
        doc_set(arena, lags, arena_strdup(arena, table->name),
                lag < 0 ? NULL : doc_new_int(arena, lag));
        total = lag < 0 || total < 0 ? -1 : total + lag;
    }
    if (total >= 0) doc_set_int(arena, out, "lag", total);
}

/* For a pipeline that is not running here. Only a local database is sure to answer quickly. */
static void look_at_lags(const struct table_origin_config *config, struct space *state,
                         struct arena *arena, struct doc *out) {
    if (!config->sql.driver->is_local) return;
    struct error ignored;
    struct sql_config impatient = config->sql;
    impatient.timeout = STATUS_TIMEOUT_MS;
    struct table_origin *origin = NEW(struct table_origin);
    origin->sql = sql_open(&impatient, NULL, false, &ignored);
    if (origin->sql && listing_make(&origin->listing, config, origin->sql, &ignored))
        add_lags(origin, state, arena, out);
    table_origin_close(origin);
}

bool table_status(const void *settings, void *self, struct space *state, struct arena *arena,
                  struct doc *out, struct error *err) {
    const struct table_origin_config *config = settings;
    struct table_origin *origin = self;
    if (config->tracked && !origin) look_at_lags(config, state, arena, out);
    if (config->tracked && origin && origin->sql) add_lags(origin, state, arena, out);
    struct doc *offsets = doc_set_map(arena, out, "offset");
    struct scan scan = scan_start(state, STR(""), STR(""));
    struct place place;
    bool ok = true;
    while (scan_next(&scan, err) && (ok = place_unpack(scan.value, arena, &place, err))) {
        struct str text = value_to_text(arena, place.reach);
        struct value reach = text.data ? value_from_cell(text) : NULL_VALUE;
        doc_set(arena, offsets, arena_copy(arena, scan.key).data,
                reach.type == VALUE_INT ? doc_new_int(arena, reach.integer)
                                        : doc_new_str(arena, text));
    }
    return scan_end(&scan) && ok;
}
