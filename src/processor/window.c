/* window.c: the `window` processor: holds records in the store until their window closes.
 * Time moves between batches, so the order of records within one batch makes none of them late. */
#include "processor/window.h"
#include "processor/reject.h"
#include "record/time.h"

struct window_config {
    int64_t size, every, gap, lateness, idle_timeout;
    const struct doc *by;
    const char *time;

    struct keys keys;
    struct expr *time_field;
};

static const struct option_spec options[] = {
    {OPTION(struct window_config, size, OPTION_DURATION), .min = 1, .max = HOLD_MS_MAX,
     .help = "The length of each window. Windows are aligned to the epoch, in UTC."},
    {OPTION(struct window_config, every, OPTION_DURATION), .min = 1, .max = HOLD_MS_MAX,
     .help = "How often a window starts, for overlapping windows. The default is size."},
    {OPTION(struct window_config, gap, OPTION_DURATION), .min = 1, .max = HOLD_MS_MAX,
     .help = "In place of size: a session ends after this long without a record."},
    {OPTION(struct window_config, by, OPTION_ANY),
     .help = "With gap: each value of these fields has sessions of its own."},
    {OPTION(struct window_config, time, OPTION_TEXT),
     .help = "The field that holds each record's time. The default is the clock."},
    {OPTION(struct window_config, lateness, OPTION_DURATION), .max = HOLD_MS_MAX, .harmless = true,
     .help = "How long past its end a window stays open. The default is 0."},
    {OPTION(struct window_config, idle_timeout, OPTION_DURATION), .min = 1, .max = HOLD_MS_MAX,
     .harmless = true,
     .help = "With time: closes every window after this long, by the clock, without a record."},
    {0},
};

static bool check_options(const struct window_config *config, const struct doc *body,
                          struct error *err) {
    if (!config->size == !config->gap)
        return doc_error(body, err, "window needs either size or, for sessions, gap");
    if (config->every && config->gap)
        return doc_error(doc_get(body, "every"), err, "every goes with size, not with gap");
    if (config->every > config->size)
        return doc_error(doc_get(body, "every"), err,
                         "every is longer than size, so some records would be in no window");
    if (config->by && !config->gap) {
        doc_error(doc_get(body, "by"), err, "by goes with gap, for sessions");
        return error_hint(err, "To group within a window, follow it with aggregate.");
    }
    if (config->idle_timeout && !config->time)
        return doc_error(doc_get(body, "idle_timeout"), err,
                         "idle_timeout goes with time: the clock is never idle");
    return true;
}

static bool configure(void *argument, struct setup *setup, struct error *err) {
    struct window_config *config = argument;
    if (!setup->streaming) {
        doc_error(setup->body, err, "window works only in streaming mode");
        return error_hint(err, "Set mode: streaming (--drain then exits once it has caught up), or "
                               "aggregate by date_trunc('hour', ts).");
    }
    if (setup->shape.many_tables) {
        doc_error(setup->body, err, "window cannot read an origin of several tables");
        return error_hint(err, "Give each table an origin of its own.");
    }
    if (!check_options(config, setup->body, err)) return false;
    if (config->time) config->time_field = expr_of_field(setup->arena, str_of(config->time));
    setup->stateful = true;
    setup->shape.keyed = false;
    setup->shape.tracked = setup->shape.windowed = true;
    return keys_compile(setup->arena, config->by, &config->keys, err);
}

static void release(void *argument) {
    struct window_config *config = argument;
    keys_release(&config->keys);
    expr_release(config->time_field);
}

/* Whole records, whatever is needed now: a later edit downstream may ask for any field. */
static void needs(const void *argument, struct arena *arena, struct needs *needs) {
    const struct window_config *config = argument;
    *needs = (struct needs){.all = true};
    keys_needs(&config->keys, arena, needs);
    if (config->time_field) expr_needs(config->time_field, arena, needs);
}

static int64_t floor_to(int64_t time_us, int64_t step_us) {
    return time_us - (time_us % step_us + step_us) % step_us;
}

/* Of the windows that hold that time. */
static int64_t first_end(const struct window *window, int64_t time_us) {
    return floor_to(time_us - window->size_us, window->every_us) + window->every_us +
           window->size_us;
}

static int64_t last_end(const struct window *window, int64_t time_us) {
    if (window->gap_us) return time_us + window->gap_us;
    return floor_to(time_us, window->every_us) + window->size_us;
}

static bool find_earliest(struct window *window, struct error *err) {
    if (window->gap_us) return session_find_earliest(window, err);
    /* From the very start, a scan would make the store write out the block that is being emptied.
     */
    window->key.size = 0;
    if (window->released_us != NO_TIME)
        buffer_put_sorted(&window->key, window->released_us - window->size_us);
    struct scan scan = scan_start(window->records, STR(""), buffer_str(&window->key));
    window->earliest_us = NEVER;
    if (scan_next(&scan, err)) {
        struct cursor key = cursor_of(scan.key);
        int64_t pane_us = cursor_sorted(&key);
        window->earliest_us = first_end(window, MAX(pane_us, window->released_us));
    }
    return scan_end(&scan);
}

static bool window_open(const void *argument, const struct context *context, void **self,
                        struct error *err) {
    const struct window_config *config = argument;
    struct window *window = *self = NEW(struct window);
    *window = (struct window){.config = config,
                              .context = context,
                              .size_us = config->size * 1000,
                              .every_us = (config->every ? config->every : config->size) * 1000,
                              .gap_us = config->gap * 1000,
                              .records = space_child(context->state, "records"),
                              .sessions = space_child(context->state, "sessions"),
                              .ends = space_child(context->state, "ends"),
                              .arriving = sorter_create(context, context->memory / 4 * 3),
                              .leaving = sorter_create(context, context->memory / 4 * 3),
                              .reordering = sorter_create(context, context->memory / 4),
                              .closed_us = NO_TIME,
                              .released_us = NO_TIME,
                              .input_us = clock_wall_us()};
    /* Every window starts and ends on a multiple of the greatest common divisor. */
    window->pane_us = window->size_us;
    for (int64_t rest = window->every_us, next; rest; window->pane_us = rest, rest = next)
        next = window->pane_us % rest;
    int64_t newest_us = NO_TIME;
    bool ok = space_get_int(context->state, STR("newest"), &newest_us, err) &&
              space_get_int(context->state, STR("closed"), &window->closed_us, err) &&
              space_get_int(context->state, STR("released"), &window->released_us, err) &&
              space_get_int(context->state, STR("input"), &window->input_us, err);
    window->newest_us = newest_us;
    window->queued_us = window->swept_us = window->released_us;
    return ok && find_earliest(window, err);
}

static void window_close(void *self) {
    struct window *window = self;
    sorter_destroy(window->arriving);
    sorter_destroy(window->leaving);
    sorter_destroy(window->reordering);
    buffer_release(&window->key);
    free(window);
}

static int64_t *read_times(const struct window *window, struct chunk *chunk,
                           struct failures *failures) {
    const struct window_config *config = window->config;
    const struct value *values =
        config->time ? expr_eval(config->time_field, chunk, failures) : NULL;
    int64_t *times = ARENA_ARRAY(chunk->arena, int64_t, chunk->count);
    for (uint32_t row = 0; row < chunk->count; row++) {
        /* The clock may have been set back. */
        struct value time = value_time(MAX(window->context->batch->started_us, window->closed_us));
        if (values && (!value_to_time(values[row], &time) || value_is_null(time) ||
                       llabs(time.integer) > INT64_MAX / 4)) {
            struct str text = value_to_text(chunk->arena, values[row]);
            failures_add(failures, chunk, row, "%s must be a time, but is %s%s%.*s", config->time,
                         value_type_name(values[row]), text.data ? ": " : "",
                         (int)MIN(text.size, 60), text.data ? text.data : "");
        }
        times[row] = time.integer;
    }
    return times;
}

static bool hold(struct window *window, struct piece *piece, const struct chunk *chunk,
                 uint32_t row, int64_t time_us, struct buffer *key, struct buffer *value,
                 struct error *err) {
    bool late = !window->gap_us && last_end(window, time_us) <= window->closed_us;
    if (window->gap_us && !session_is_closed(window, buffer_str(key), time_us, &late, err))
        return false;
    if (late) {
        char text[TIME_TEXT_MAX];
        piece_reject(piece, chunk, row, "late: the window for %.*s is closed",
                     (int)time_format(text, time_us), text);
        return true;
    }
    buffer_put_sorted(key, window->gap_us ? time_us : floor_to(time_us, window->pane_us));
    buffer_put_be64(key, window->context->batch->checkpoint);
    buffer_put_be64(key, piece->order + row);
    value->size = 0;
    row_pack(value, chunk, row);
    return sorter_add(window->arriving, piece->worker, buffer_str(key), buffer_str(value), err);
}

static bool process(void *self, struct piece *piece, UNUSED unsigned input, struct chunk *chunk,
                    struct error *err) {
    struct window *window = self;
    struct failures failures = {0};
    const struct value **by = keys_eval(&window->config->keys, chunk, &failures);
    const int64_t *times = read_times(window, chunk, &failures);
    const struct chunk *plain = chunk_unkeyed(chunk);
    uint32_t count, *rows = reject_failures(piece, chunk, &failures, &count);
    struct buffer key = {0}, value = {0};
    int64_t newest_us = NO_TIME;
    bool ok = true;
    for (uint32_t i = 0; ok && i < count; i++) {
        if (chunk_is_deleted(chunk, rows[i])) {
            piece_reject(piece, chunk, rows[i], "a delete cannot go into a window");
            continue;
        }
        key.size = 0;
        keys_put(&key, by, window->config->keys.count, rows[i]);
        ok = hold(window, piece, plain, rows[i], times[rows[i]], &key, &value, err);
        newest_us = MAX(newest_us, times[rows[i]]);
    }
    for (int64_t seen = window->newest_us;
         seen < newest_us && !atomic_compare_exchange_weak(&window->newest_us, &seen, newest_us);) {
    }
    buffer_release(&key);
    buffer_release(&value);
    return ok;
}

static bool store_panes(struct window *window, struct error *err) {
    bool ok = true;
    for (const struct pair *pair; ok && (pair = sorter_peek(window->arriving));)
        ok = space_put(window->records, pair->key, pair->value, err) &&
             sorter_advance(window->arriving, err);
    return ok;
}

static bool store_arrivals(struct window *window, struct error *err) {
    bool ok = sorter_sort(window->arriving, err) &&
              (window->gap_us ? session_store(window, err) : store_panes(window, err));
    sorter_clear(window->arriving);
    return ok;
}

static void advance_time(struct window *window, bool had_input) {
    const struct window_config *config = window->config;
    int64_t now_us = window->context->batch->started_us, newest_us = window->newest_us;
    int64_t time_us = config->time ? newest_us : now_us;
    if (time_us != NO_TIME)
        window->closed_us = MAX(window->closed_us, time_us - config->lateness * 1000);
    if (had_input) window->input_us = now_us;
    if (!config->idle_timeout || window->input_us > now_us - config->idle_timeout * 1000) return;
    window->input_us = NEVER;
    if (newest_us != NO_TIME)
        window->closed_us = MAX(window->closed_us, last_end(window, newest_us));
}

bool window_queue(struct window *window, struct str prefix, int64_t start_us, int64_t end_us,
                  int64_t keep_us, struct error *err) {
    struct buffer place = {0}, value = {0};
    buffer_add_str(&value, prefix);
    buffer_put_sorted(&value, start_us);
    struct scan scan = scan_start(window->records, prefix, buffer_str(&value));
    bool ok = true;
    while (ok && scan_next(&scan, err)) {
        struct cursor key = cursor_of(scan.key);
        cursor_take(&key, prefix.size);
        int64_t time_us = cursor_sorted(&key);
        if (time_us >= end_us) break;
        place.size = value.size = 0;
        buffer_put_sorted(&place, end_us);
        buffer_add_str(&place, cursor_rest(&key));
        buffer_put_int(&value, start_us);
        buffer_add_str(&value, scan.value);
        ok = sorter_add(window->leaving, 0, buffer_str(&place), buffer_str(&value), err) &&
             (time_us >= keep_us || space_delete(window->records, scan.key, err));
    }
    buffer_release(&place);
    buffer_release(&value);
    return scan_end(&scan) && ok;
}

static bool release_windows(struct window *window, int64_t end_us, struct error *err) {
    int64_t start_us = end_us - window->size_us, keep_us = start_us + window->every_us;
    window->released_us = end_us;
    if (end_us <= window->queued_us) return true;
    return (window->gap_us ? session_queue(window, end_us, err)
                           : window_queue(window, STR(""), start_us, end_us, keep_us, err)) &&
           sorter_sort(window->leaving, err);
}

static bool flush(void *self, struct error *err) {
    struct window *window = self;
    bool had_input = sorter_count(window->arriving);
    if (had_input && !(store_arrivals(window, err) && find_earliest(window, err))) return false;
    advance_time(window, had_input);
    int64_t end_us = window->context->batch->window_us;
    return end_us == NEVER || end_us != window->earliest_us ||
           (release_windows(window, end_us, err) && find_earliest(window, err));
}

/* An idle window does not hold back those that it is joined to. */
static bool progress(void *self, struct window_progress *progress, UNUSED struct error *err) {
    const struct window *window = self;
    *progress = (struct window_progress){window->input_us == NEVER ? NEVER : window->closed_us,
                                         window->earliest_us};
    return true;
}

struct leaving_rows {
    struct packed_rows *rows;
    struct value starts[FEED_ROWS], ends[FEED_ROWS];
};

/* The next queued record, if its window has been released. */
static const struct pair *next_released(const struct window *window) {
    const struct pair *pair = sorter_peek(window->leaving);
    if (!pair) return NULL;
    struct cursor key = cursor_of(pair->key);
    return cursor_sorted(&key) <= window->released_us ? pair : NULL;
}

static bool claim(void *self, struct piece *piece, bool *done, struct error *err) {
    struct window *window = self;
    if ((*done = !next_released(window))) {
        if (!sorter_peek(window->leaving)) sorter_clear(window->leaving);
        return true;
    }
    struct leaving_rows *leaving = piece->claim = arena_alloc(piece->arena, sizeof *leaving);
    leaving->rows = packed_rows_new(piece->arena);
    for (const struct pair *pair;
         !packed_rows_full(leaving->rows) && (pair = next_released(window));) {
        struct cursor value = cursor_of(pair->value);
        leaving->starts[leaving->rows->count] = value_time(cursor_int(&value));
        leaving->ends[leaving->rows->count] = value_time(window->released_us);
        packed_rows_add(leaving->rows, piece->arena, cursor_rest(&value));
        if (!sorter_advance(window->leaving, err)) return false;
    }
    return true;
}

static bool load(UNUSED void *self, struct piece *piece, struct error *err) {
    const struct leaving_rows *leaving = piece->claim;
    struct chunk *chunk = packed_rows_chunk(leaving->rows, piece->arena, err);
    if (!chunk) return false;
    chunk_set(chunk, STR("window_start"), leaving->starts);
    chunk_set(chunk, STR("window_end"), leaving->ends);
    piece_emit(piece, chunk);
    return true;
}

static bool finish(void *self, struct error *err) {
    struct window *window = self;
    struct space *state = window->context->state;
    /* A window that closed empty must not open again for a record that overlaps it. */
    if (window->earliest_us > window->closed_us)
        window->released_us = MAX(window->released_us, window->closed_us);
    return (!window->gap_us || session_sweep(window, err)) &&
           space_put_int(state, STR("newest"), window->newest_us, err) &&
           space_put_int(state, STR("closed"), window->closed_us, err) &&
           space_put_int(state, STR("released"), window->released_us, err) &&
           space_put_int(state, STR("input"), window->input_us, err);
}

static int64_t due(void *self) {
    const struct window *window = self;
    const struct window_config *config = window->config;
    if (config->time)
        return config->idle_timeout && window->input_us != NEVER
                   ? window->input_us + config->idle_timeout * 1000
                   : NEVER;
    if (window->earliest_us == NEVER) return NEVER;
    return window->earliest_us + config->lateness * 1000;
}

const struct processor_type processor_window = {
    .stage = {.name = "window",
              .summary = "Gathers records by time, and passes on each window as one batch.",
              .example = "window:\n  size: 1h\n  time: ts\n  lateness: 5m\n",
              .options = options,
              .config_size = sizeof(struct window_config),
              .configure = configure,
              .release = release,
              .needs = needs,
              .open = window_open,
              .close = window_close},
    .process = process,
    .flush = flush,
    .feed = {claim, load},
    .finish = finish,
    .due = due,
    .progress = progress,
};
