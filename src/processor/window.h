/* window.h: a running `window`, shared by its fixed and its session kind.
 *
 * Records wait in the store, each of them once, under a key that ends in their arrival: the
 * checkpoint and the place in its batch.
 *   records    pane, arrival -> record; for sessions: by, time, arrival -> record
 *   sessions   by, end -> start
 *   ends       end, by -> nothing */
#pragma once
#include "processor/holding.h"
#include "processor/sorter.h"

#define ARRIVAL_SIZE 16
#define NO_TIME INT64_MIN

/* Written between feeds; workers only read it, but for `newest_us` and the sorters' lanes. */
struct window {
    const struct window_config *config;
    const struct context *context;
    int64_t size_us, every_us, pane_us, gap_us;
    struct space *records, *sessions, *ends;
    struct sorter *arriving;   /* Keys as in `records`. */
    struct sorter *leaving;    /* end, arrival -> start, record. It may run ahead of the rounds. */
    struct sorter *reordering; /* For sessions, between the orders of `sessions` and `ends`. */
    _Atomic int64_t newest_us; /* The greatest time seen. */
    int64_t closed_us;         /* Windows that end by then take no more records. */
    int64_t released_us;       /* And these have gone on. */
    int64_t earliest_us;       /* The end of the earliest window held, or NEVER. */
    int64_t input_us;          /* By the clock, when a record last came; NEVER once it is idle. */
    struct buffer key;

    /* Of sessions, by their ends. */
    int64_t queued_us; /* Those up to here have been put in `leaving`, */
    uint64_t queued;   /* and are so many in this batch. */
    int64_t swept_us;  /* Those up to here have no records left in the store. */
};

/* Queues the records with keys from prefix+start up to prefix+end as one window, and deletes those
 * before `keep_us`. */
MUST_USE bool window_queue(struct window *window, struct str prefix, int64_t start_us,
                           int64_t end_us, int64_t keep_us, struct error *err);

/* Whether a record's session is closed. Any thread. */
MUST_USE bool session_is_closed(const struct window *window, struct str by, int64_t time_us,
                                bool *closed, struct error *err);
/* Stores the sorted arrivals, and starts, extends or joins their sessions. */
MUST_USE bool session_store(struct window *window, struct error *err);
MUST_USE bool session_find_earliest(struct window *window, struct error *err);
/* Queues the sessions that end then, which must be the earliest, and some closed ones after. */
MUST_USE bool session_queue(struct window *window, int64_t end_us, struct error *err);
/* Ends a batch: deletes the records that have gone on, and forgets the sessions that no record
 * could fall in any more. */
MUST_USE bool session_sweep(struct window *window, struct error *err);
