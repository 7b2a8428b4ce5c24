/* effort.h: running counts of the work that stages do, for a transform's `_stats`. Any thread. */
#pragma once
#include "base/clock.h"
#include <stdatomic.h>

/* Their order is part of the stored format. Work that is repeated is counted again. */
enum effort_kind {
    EFFORT_TRIGGERS,
    EFFORT_PAGES,
    EFFORT_PROCESSED, /* Source documents. */
    EFFORT_INDEXED,
    EFFORT_DELETED,
    EFFORT_DELETE_US,
    /* For effort_call: each is followed by its time, and by its failures. */
    EFFORT_SEARCHES,
    EFFORT_SEARCH_US,
    EFFORT_SEARCH_FAILURES,
    EFFORT_WRITES,
    EFFORT_WRITE_US,
    EFFORT_WRITE_FAILURES,
    EFFORT_COMPUTATIONS,
    EFFORT_COMPUTATION_US,
    EFFORT_COMPUTATION_FAILURES,
    /* Times of day, which are set and not added to. */
    EFFORT_SEARCHED_MS,
    EFFORT_UPPER_BOUND_MS, /* Of the sync field, in the batch in hand. */
    EFFORT_KINDS
};

struct effort {
    _Atomic int64_t of[EFFORT_KINDS];
};

/* Counts a call that began at that steady time. Returns `ok`. */
static inline bool effort_call(struct effort *effort, enum effort_kind kind, int64_t started_us,
                               bool ok) {
    effort->of[kind]++;
    effort->of[kind + 1] += clock_steady_us() - started_us;
    effort->of[kind + 2] += !ok;
    return ok;
}

/* A poll has begun, which reads what lies before `upper_bound_ms`. */
static inline void effort_trigger(struct effort *effort, int64_t upper_bound_ms) {
    effort->of[EFFORT_TRIGGERS]++;
    effort->of[EFFORT_SEARCHED_MS] = clock_wall_ms();
    effort->of[EFFORT_UPPER_BOUND_MS] = upper_bound_ms;
}
