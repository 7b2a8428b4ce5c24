/* origin.h: a stage that reads. Each batch calls poll, the feed until it is done, then finish. */
#pragma once
#include "stage/piece.h"
#include "stage/stage.h"

/* The engine parses `max_batch_size` and `track_offsets` for every origin. */
struct poll {
    uint64_t limit; /* Read at most this many records, rejects included; UINT64_MAX for all. */
    bool tracked;   /* False: read everything, and keep no offset. */
    bool resumed;   /* The batch before was cut short: finish its range rather than widen it. */
    int64_t deadline_ms; /* Steady time at which an origin that rewinds cuts it short; or NEVER. */

    /* Results. */
    bool fresh;        /* There may be something to read or to save. Untracked: it has changed. */
    const char *table; /* For an origin of several tables: this batch's. */
    bool more_tables;  /* Others follow in this pass, whether or not this one is fresh. */
    uint64_t total_bytes; /* What the pieces' `bytes` will add up to; 0 if unknown. */
    bool ended;           /* The input is over for good, as standard input can be. */
};

/* What `finish` says of the batch. */
struct outcome {
    bool moved; /* It saved something, which needs a checkpoint even with no records. */
    bool more;  /* It stopped, at `limit` or a bound of its own, before the end of the range. */
};

struct origin_type {
    struct stage_type stage;
    /* Fixes the range of the next batch. An idle poll must be cheap, and write nothing. */
    bool (*poll)(void *self, struct poll *poll, struct error *err);
    /* Runs if the poll was fresh; for an untracked origin, in any batch that reads it. */
    struct feed feed;
    /* After the feed: writes the new offsets to context->state. */
    bool (*finish)(void *self, struct outcome *outcome, struct error *err);
    /* Optional. The checkpoint is complete: tell the source, for instance for its lag tools. */
    void (*completed)(void *self);
    /* Adds `offset` (a map by file, table or partition) and `lag` (a number, or null if unknown) to
     * `out`. `self` is NULL when the pipeline is not running here: then use `state`, and look at
     * the source only if that is quick. With `self`, it is called after checkpoints: be cheap. */
    bool (*status)(const void *config, void *self, struct space *state, struct arena *arena,
                   struct doc *out, struct error *err);
    /* Optional. Makes a record again from the raw bytes of one that this origin rejected, and emits
     * or rejects it. Needs no instance. */
    bool (*reread)(const void *config, struct space *state, struct piece *piece,
                   const struct source *source, struct error *err);
};
