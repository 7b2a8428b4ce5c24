/* range.c: floors, tops and lookback. */
#include "connector/table/range.h"
#include "base/hash.h"
#include "base/text.h"
#include "record/calendar.h"

#define PLACE_FORMAT 1
#define DATE_LENGTH 10
#define SECONDS_LENGTH 19 /* Of 2026-03-01T14:00:00. */

static const struct table_column rowid_column = {.name = "rowid", .kind = KIND_INT};

void place_pack(struct buffer *out, const struct place *place) {
    buffer_put_uint(out, PLACE_FORMAT);
    buffer_put_str(out, str_of(place->column));
    value_pack(out, place->floor);
    value_pack(out, place->start);
    value_pack(out, place->reach);
    value_pack(out, place->pending);
    buffer_put_str(out, str_of(place->pending_writers));
    buffer_put_uint(out, place->last_row);
    buffer_put_uint(out, place->remembers);
}

bool place_unpack(struct str bytes, struct arena *arena, struct place *place, struct error *err) {
    struct cursor cursor = cursor_of(arena_copy(arena, bytes));
    bool known = cursor_uint(&cursor) == PLACE_FORMAT;
    place->column = arena_copy(arena, cursor_str(&cursor)).data;
    place->floor = value_unpack(&cursor, arena);
    place->start = value_unpack(&cursor, arena);
    place->reach = value_unpack(&cursor, arena);
    place->pending = value_unpack(&cursor, arena);
    place->pending_writers = arena_copy(arena, cursor_str(&cursor)).data;
    place->last_row = cursor_uint(&cursor);
    place->remembers = cursor_uint(&cursor);
    return (known && !cursor.failed) ||
           error_set(err, ERROR_IRRECOVERABLE, "a table's saved offset is of an unknown format");
}

static const struct table_column *need_column(const struct table *table, const char *name,
                                              struct error *err) {
    struct nearest nearest = {.wanted = name};
    const struct table_column *folded = NULL;
    for (size_t i = 0; i < table->column_count; i++) {
        if (!strcmp(table->columns[i].name, name)) return &table->columns[i];
        if (!strcasecmp(table->columns[i].name, name)) folded = &table->columns[i];
        nearest_offer(&nearest, table->columns[i].name);
    }
    if (folded) return folded;
    error_set(err, ERROR_IRRECOVERABLE, "the table \"%s\" has no column \"%s\"", table->name.name,
              name);
    if (nearest.best) error_hint(err, "Did you mean \"%s\"?", nearest.best);
    return NULL;
}

/* A column of that name hides it. */
static bool shows_rowid(const struct table *table) {
    return table->has_rowid && !need_column(table, rowid_column.name, &(struct error){0});
}

static bool identify_key(struct range *range, struct arena *arena, struct error *err) {
    const struct table *table = &range->table;
    const struct names *given = range->entry->key.count ? &range->entry->key : &table->primary_key;
    for (size_t i = 0; i < given->count; i++) {
        const struct table_column *column = need_column(table, given->items[i], err);
        if (!column) return false;
        ARENA_PUSH(arena, range->key.items, range->key.count, column->name);
    }
    if (!range->key.count && shows_rowid(table))
        ARENA_PUSH(arena, range->key.items, range->key.count, rowid_column.name);
    return true;
}

bool range_identify(struct range *range, bool tracked, struct arena *arena, struct error *err) {
    const struct table *table = &range->table;
    const struct table_entry *entry = range->entry;
    if (!identify_key(range, arena, err)) return false;
    if (!tracked) return true;
    if (entry->offset && !range->key.count) {
        error_set(err, ERROR_IRRECOVERABLE, "the table \"%s\" has no primary key",
                  table->name.name);
        return error_hint(err, "Name the columns that identify a row with `key`.");
    }
    if (entry->compares) return true;
    if (entry->offset) return (range->offset = need_column(table, entry->offset, err)) != NULL;

    const struct table_column *only =
        range->key.count == 1 ? need_column(table, range->key.items[0], &(struct error){0}) : NULL;
    range->offset = only && only->kind == KIND_INT ? only
                    : shows_rowid(table)           ? &rowid_column
                                                   : NULL;
    range->inserts_only = true;
    if (range->offset) return true;
    error_set(err, ERROR_IRRECOVERABLE, "the table \"%s\" has no integer primary key to follow",
              table->name.name);
    return error_hint(err, "Set `offset` to a column such as updated_at, or to `none` to compare "
                           "every row; or set `track_offsets: false`.");
}

/* A time as text keeps its spelling, less fraction and zone, so that it still sorts as text. */
static bool move_time_back(struct value *offset, int64_t amount_ms, struct arena *arena) {
    struct str text = value_str(*offset);
    size_t length = MIN(text.size, SECONDS_LENGTH);
    int64_t time_us;
    if (length < DATE_LENGTH || text.data[4] != '-' ||
        !time_parse((struct str){text.data, length}, &time_us))
        return false;
    if (amount_ms > (time_us - TIME_MIN_US) / 1000 - 366 * DAY_US / 1000) {
        *offset = NULL_VALUE;
        return true;
    }
    char *moved = arena_alloc(arena, TIME_TEXT_MAX);
    time_format(moved, time_us - amount_ms * 1000);
    if (length > DATE_LENGTH) moved[DATE_LENGTH] = text.data[DATE_LENGTH];
    *offset = value_text((struct str){moved, length});
    return true;
}

static bool look_back(const struct range *range, struct value *offset, struct arena *arena,
                      struct error *err) {
    const struct table_entry *entry = range->entry;
    struct value number;
    if (!entry->lookback_amount || value_is_null(*offset)) return true;
    if (entry->lookback_is_time) {
        if (offset->type == VALUE_TEXT && move_time_back(offset, entry->lookback_amount, arena))
            return true;
    } else if (value_to_number(*offset, &number)) {
        if (number.type == VALUE_FLOAT)
            number.real -= (double)entry->lookback_amount;
        else if (__builtin_sub_overflow(number.integer, entry->lookback_amount, &number.integer))
            number = NULL_VALUE;
        *offset = number;
        return true;
    }
    error_set(err, ERROR_IRRECOVERABLE, "`lookback: %s` does not suit the column \"%s\"",
              entry->lookback, range->offset->name);
    return error_hint(err, "Give a duration such as 5m for a time, and a plain number, in the "
                           "column's own unit, for a number.");
}

/* The greatest offset above the reach; with a limit, the one that many rows above it. */
static bool find_top(struct range *range, struct sql *sql, uint64_t limit, struct arena *arena,
                     struct error *err) {
    const char *name = range->offset->name;
    range->top = range->saved.reach;
    for (bool limited = limit < INT64_MAX;; limited = false) {
        struct statement select = {.sql = sql};
        statement_add(&select, "SELECT %N FROM %T WHERE %N", name, &range->table.name, name);
        if (value_is_null(range->saved.reach))
            statement_add(&select, " IS NOT NULL");
        else
            statement_add(&select, " > %V", range->saved.reach);
        if (limited)
            statement_add(&select, " ORDER BY 1 LIMIT 2 OFFSET %I", (int64_t)limit - 1);
        else
            statement_add(&select, " ORDER BY 1 DESC LIMIT 1");
        struct rows rows;
        bool ok = statement_query(&select, arena, &rows, err);
        if (rows.count) range->top = rows_value(&rows, 0, 0);
        range->capped = rows.count > 1;
        range->is_idle = !rows.count;
        if (!ok || rows.count || !limited) return ok;
    }
}

static bool share_a_writer(const char *some, const char *others) {
    struct str rest = str_of(some), id, other;
    while (str_split(&rest, ' ', &id))
        for (struct str more = str_of(others); id.size && str_split(&more, ' ', &other);)
            if (str_equal(id, other)) return true;
    return false;
}

static void move_floor(struct range *range, const struct writers *writers) {
    const struct place *saved = &range->saved;
    struct place *next = &range->next;
    struct value floor = range->top;
    if (!writers->ids[0]) {
        next->pending = NULL_VALUE;
        next->pending_writers = NULL;
    } else if (share_a_writer(saved->pending_writers, writers->ids)) {
        return;
    } else {
        floor = saved->pending;
        next->pending = range->top;
        next->pending_writers = writers->ids;
    }
    if (value_is_null(floor)) return;
    if (!value_is_null(writers->oldest) && value_compare(writers->oldest, floor) < 0) {
        floor = writers->oldest;
        if (value_compare(floor, saved->floor) < 0) return;
    }
    next->floor = floor;
}

/* The last row at or below `offset`. */
static bool find_last_row(const struct range *range, struct sql *sql, struct value *offset,
                          uint64_t *sum, struct arena *arena, struct error *err) {
    const char *name = range->offset->name;
    struct rows rows;
    if (!sql_query(sql, arena, &rows, err,
                   "SELECT %N, * FROM %T WHERE %N <= %V ORDER BY 1 DESC LIMIT 1", name,
                   &range->table.name, name, *offset))
        return false;
    struct buffer packed = {0};
    for (size_t i = 0; i < rows.width; i++)
        if (!value_is_null(rows_value(&rows, 0, i))) value_pack(&packed, rows_value(&rows, 0, i));
    *sum = rows.count ? checksum(buffer_str(&packed), 0) : 0;
    *offset = rows_value(&rows, 0, 0);
    buffer_release(&packed);
    return true;
}

/* Ids that were freed at the end of the table will be given out again, so go back below them. */
static bool check_last_row(struct range *range, struct sql *sql, struct arena *arena,
                           struct error *err) {
    struct place *saved = &range->saved;
    struct value last = saved->reach;
    uint64_t sum;
    if (!find_last_row(range, sql, &last, &sum, arena, err)) return false;
    range->rewound = value_compare(last, saved->reach) < 0;
    range->doubtful = range->rewound || sum != saved->last_row;
    if (!range->rewound) return true;
    saved->floor = saved->reach = last;
    saved->last_row = sum;
    if (value_compare(last, saved->start) < 0) saved->start = last;
    return true;
}

bool range_choose(struct range *range, struct sql *sql, uint64_t limit, struct arena *arena,
                  struct error *err) {
    bool reuses_ids = range->inserts_only && range->table.reuses_ids;
    if (reuses_ids && !check_last_row(range, sql, arena, err)) return false;
    range->next = range->saved;
    range->keeps_rows = true;
    if (!range->offset) return true;
    /* In this order: whoever took an offset below the top has ended by now, or is a writer. */
    struct writers writers = {.ids = ""};
    if (!find_top(range, sql, limit, arena, err)) return false;
    if (sql->driver->writers &&
        !sql->driver->writers(sql, &range->table, range->offset, arena, &writers, err))
        return false;
    struct value last = range->top;
    if (reuses_ids && !find_last_row(range, sql, &last, &range->next.last_row, arena, err))
        return false;
    move_floor(range, &writers);
    range->next.reach = range->top;
    range->next.start = range->next.floor;
    if (range->inserts_only && !range->entry->lookback_amount && !writers.ids[0])
        range->keeps_rows = false;
    range->is_idle &= range->inserts_only && !range->rewound && !range->entry->lookback_amount &&
                      value_compare(range->saved.start, range->saved.reach) == 0;
    if (!look_back(range, &range->next.start, arena, err)) return false;
    /* A `lookback` that was made longer takes effect as the floor rises: what lies below the saved
     * start is no longer on record, and would be read twice. */
    if (range->entry->lookback_amount && value_compare(range->next.start, range->saved.start) < 0)
        range->next.start = range->saved.start;
    return true;
}

bool place_count_unread(const struct place *place, struct sql *sql, const struct table_name *table,
                        struct arena *arena, int64_t *count, struct error *err) {
    *count = -1;
    if (same_text(place->column, "none")) return true;
    struct statement select = {.sql = sql};
    statement_add(&select, "SELECT count(*) FROM (SELECT 1 FROM %T", table);
    if (!value_is_null(place->reach))
        statement_add(&select, " WHERE %N > %V", place->column, place->reach);
    statement_add(&select, " LIMIT %I) AS unread", (int64_t)LAG_ROWS_MAX);
    struct rows rows;
    if (!statement_query(&select, arena, &rows, err)) return false;
    *count = rows_int(&rows, 0, 0);
    return true;
}

void range_add_kept(const struct range *range, struct statement *select) {
    if (!range->offset || value_is_null(range->next.start))
        statement_add(select, "1");
    else
        statement_add(select, "CASE WHEN %N %s %V THEN 0 ELSE 1 END", range->offset->name,
                      range->inserts_only ? "<=" : "<", range->next.start);
}

void range_add_rows(const struct range *range, struct statement *select) {
    if (range->offset) {
        const char *name = range->offset->name;
        statement_add(select, " WHERE (%N <= %V", name, range->top);
        if (!value_is_null(range->saved.start))
            statement_add(select, " AND %N %s %V", name,
                          range->inserts_only ? ">" : ">=", range->saved.start);
        statement_add(select, ")");
        if (!range->inserts_only && !range->offset->not_null)
            statement_add(select, " OR %N IS NULL", name);
        statement_add(select, " ORDER BY t.%N", name);
    }
    /* The key's order is the store's, too. */
    for (size_t i = 0; !range->inserts_only && i < range->key.count; i++)
        statement_add(select, i || range->offset ? ", t.%N" : " ORDER BY t.%N",
                      range->key.items[i]);
}
