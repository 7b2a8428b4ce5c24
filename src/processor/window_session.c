/* window_session.c: sessions. One that has gone on is remembered for a gap, to tell late records.
 *
 * Sessions grow in order of `by` and leave in order of their ends. The store is far quicker in key
 * order than at random, so work that is found in one order is sorted into the other. */
#include "processor/window.h"

struct session {
    int64_t start_us, end_us; /* NEVER if there is none. */
};

/* The first session of `by` that ends after that time. */
static bool find_session(const struct window *window, struct str by, int64_t time_us,
                         struct session *session, struct error *err) {
    struct buffer from = {0};
    buffer_add_str(&from, by);
    buffer_put_sorted(&from, time_us + 1);
    struct scan scan = scan_start(window->sessions, by, buffer_str(&from));
    *session = (struct session){NEVER, NEVER};
    if (scan_next(&scan, err)) {
        struct cursor key = cursor_of(scan.key), value = cursor_of(scan.value);
        cursor_take(&key, by.size);
        *session = (struct session){cursor_int(&value), cursor_sorted(&key)};
    }
    buffer_release(&from);
    return scan_end(&scan);
}

bool session_is_closed(const struct window *window, struct str by, int64_t time_us, bool *closed,
                       struct error *err) {
    struct session next;
    *closed = false;
    if (time_us >= window->closed_us) return true;
    if (!find_session(window, by, time_us, &next, err)) return false;
    if (next.end_us <= window->closed_us)
        *closed = true;
    else
        *closed = next.start_us > time_us && time_us + window->gap_us <= window->closed_us;
    return true;
}

static struct str session_key(struct window *window, struct str by, int64_t end_us) {
    buffer_set(&window->key, by);
    buffer_put_sorted(&window->key, end_us);
    return buffer_str(&window->key);
}

static struct str end_key(struct window *window, struct str by, int64_t end_us) {
    window->key.size = 0;
    buffer_put_sorted(&window->key, end_us);
    buffer_add_str(&window->key, by);
    return buffer_str(&window->key);
}

/* One key may come and go in a batch, so each change ends in its number. */
static bool note_end(struct window *window, struct str by, int64_t end_us, bool exists,
                     struct error *err) {
    end_key(window, by, end_us);
    buffer_put_be64(&window->key, sorter_count(window->reordering));
    return sorter_add(window->reordering, 0, buffer_str(&window->key), exists ? STR("+") : STR(""),
                      err);
}

static bool store_ends(struct window *window, struct error *err) {
    bool ok = sorter_sort(window->reordering, err);
    for (const struct pair *pair; ok && (pair = sorter_peek(window->reordering));) {
        struct str key = {pair->key.data, pair->key.size - sizeof(uint64_t)};
        ok = (pair->value.size ? space_put(window->ends, key, STR(""), err)
                               : space_delete(window->ends, key, err)) &&
             sorter_advance(window->reordering, err);
    }
    sorter_clear(window->reordering);
    return ok;
}

static bool forget(struct window *window, struct str by, int64_t end_us, struct error *err) {
    return space_delete(window->sessions, session_key(window, by, end_us), err);
}

/* Adds a stretch of activity, joining the sessions that it overlaps. */
static bool extend(struct window *window, struct str by, int64_t start_us, int64_t end_us,
                   struct error *err) {
    for (struct session other;;) {
        if (!find_session(window, by, MAX(start_us, window->closed_us), &other, err)) return false;
        if (other.start_us >= end_us) break;
        start_us = MIN(start_us, other.start_us);
        end_us = MAX(end_us, other.end_us);
        if (!forget(window, by, other.end_us, err) ||
            !note_end(window, by, other.end_us, false, err))
            return false;
    }
    return space_put_int(window->sessions, session_key(window, by, end_us), start_us, err) &&
           note_end(window, by, end_us, true, err);
}

/* Records come by key and time, so each stretch of activity is seen whole. */
bool session_store(struct window *window, struct error *err) {
    struct buffer by = {0};
    int64_t start_us = 0, end_us = NO_TIME;
    bool ok = true;
    for (const struct pair *pair; ok && (pair = sorter_peek(window->arriving));) {
        struct cursor key = cursor_of(pair->key);
        struct str next_by = cursor_take(&key, pair->key.size - sizeof(int64_t) - ARRIVAL_SIZE);
        int64_t time_us = cursor_sorted(&key);
        if (time_us >= end_us || !str_equal(next_by, buffer_str(&by))) {
            ok = end_us == NO_TIME || extend(window, buffer_str(&by), start_us, end_us, err);
            buffer_set(&by, next_by);
            start_us = time_us;
        }
        end_us = time_us + window->gap_us;
        ok = ok && space_put(window->records, pair->key, pair->value, err) &&
             sorter_advance(window->arriving, err);
    }
    ok = ok && extend(window, buffer_str(&by), start_us, end_us, err) && store_ends(window, err);
    buffer_release(&by);
    return ok;
}

static struct scan scan_ends(struct window *window, int64_t from_us) {
    return scan_start(window->ends, STR(""), end_key(window, STR(""), from_us));
}

static int64_t end_at(const struct scan *ends) {
    struct cursor key = cursor_of(ends->key);
    return cursor_sorted(&key);
}

bool session_find_earliest(struct window *window, struct error *err) {
    struct scan scan = scan_ends(window, window->released_us + 1);
    window->earliest_us = scan_next(&scan, err) ? end_at(&scan) : NEVER;
    return scan_end(&scan);
}

/* Notes a session for visit_picked. */
static bool pick(struct window *window, struct str key_in_ends, struct error *err) {
    struct cursor key = cursor_of(key_in_ends);
    int64_t end_us = cursor_sorted(&key);
    return sorter_add(window->reordering, 0, session_key(window, cursor_rest(&key), end_us),
                      STR(""), err);
}

typedef bool session_fn(struct window *window, struct str by, int64_t end_us, struct error *err);

/* In order of `by`. */
static bool visit_picked(struct window *window, session_fn *visit, struct error *err) {
    bool ok = sorter_sort(window->reordering, err);
    for (const struct pair *pair; ok && (pair = sorter_peek(window->reordering));) {
        struct cursor key = cursor_of(pair->key);
        struct str by = cursor_take(&key, pair->key.size - sizeof(int64_t));
        ok = visit(window, by, cursor_sorted(&key), err) && sorter_advance(window->reordering, err);
    }
    sorter_clear(window->reordering);
    return ok;
}

/* A preview releases open sessions too. Those may grow, so their records cannot wait for a sweep.
 */
static bool queue_records(struct window *window, struct str by, int64_t end_us, struct error *err) {
    int64_t start_us = end_us, keep_us = end_us > window->closed_us ? end_us : NO_TIME;
    return space_get_int(window->sessions, session_key(window, by, end_us), &start_us, err) &&
           window_queue(window, by, start_us, end_us, keep_us, err);
}

/* A window that this one is joined to may hold any of them back, so the records stay in the store,
 * and how far this looks ahead grows with how many have gone on. */
bool session_queue(struct window *window, int64_t end_us, struct error *err) {
    uint64_t enough = window->queued * 8;
    bool ok = true;
    window->queued_us = end_us;
    struct scan scan = scan_ends(window, end_us);
    while (ok && scan_next(&scan, err)) {
        int64_t next_us = end_at(&scan);
        if (next_us > window->queued_us &&
            (next_us > window->closed_us || window->queued >= enough))
            break;
        window->queued_us = next_us;
        window->queued++;
        ok = pick(window, scan.key, err);
    }
    return scan_end(&scan) && ok && visit_picked(window, queue_records, err);
}

static bool delete_records(struct window *window, struct str by, int64_t end_us,
                           struct error *err) {
    int64_t start_us = end_us;
    bool ok = space_get_int(window->sessions, session_key(window, by, end_us), &start_us, err);
    struct scan scan = scan_start(window->records, by, session_key(window, by, start_us));
    struct str end = session_key(window, by, end_us);
    while (ok && scan_next(&scan, err) && str_compare(scan.key, end) < 0)
        ok = space_delete(window->records, scan.key, err);
    return scan_end(&scan) && ok;
}

static bool sweep_records(struct window *window, struct error *err) {
    bool ok = true;
    struct scan scan = scan_ends(window, window->swept_us + 1);
    while (ok && scan_next(&scan, err) && end_at(&scan) <= window->released_us)
        ok = pick(window, scan.key, err);
    window->swept_us = window->released_us;
    return scan_end(&scan) && ok && visit_picked(window, delete_records, err);
}

static bool sweep_sessions(struct window *window, struct error *err) {
    bool ok = true;
    struct scan scan = scan_ends(window, NO_TIME);
    while (ok && scan_next(&scan, err) && end_at(&scan) <= window->released_us &&
           end_at(&scan) + window->gap_us <= window->closed_us)
        ok = pick(window, scan.key, err) && space_delete(window->ends, scan.key, err);
    return scan_end(&scan) && ok && visit_picked(window, forget, err);
}

bool session_sweep(struct window *window, struct error *err) {
    sorter_clear(window->leaving);
    window->queued_us = window->released_us;
    window->queued = 0;
    return sweep_records(window, err) && sweep_sessions(window, err);
}
