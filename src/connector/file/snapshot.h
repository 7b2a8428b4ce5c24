/* snapshot.h: the rows of a snapshot file, kept in the stage's state in order of their keys. */
#pragma once
#include "connector/file/output.h"

/* One thread at a time. Zero it, then set the first five fields. */
struct snapshot {
    const struct output_options *options;
    const struct context *context;
    bool keyed;
    bool per_table;   /* Each table has its own rows. */
    bool accumulates; /* False: each batch is the whole result. */

    /* Of this batch. */
    bool changed;
    uint64_t added;         /* Rows without a key. */
    struct buffer last_key; /* While keys have only risen, their rows go straight to the store. */
    bool unsorted;          /* After that they wait in `pending`, to be stored in key order. */
    struct buffer pending;
    LIST(struct change) changes;
    bool
        direct; /* The lines so far are all the rows, in order, so they are spooled as they come. */
    struct buffer lines, encoded;
};

MUST_USE bool snapshot_apply(struct snapshot *snapshot, struct columns *columns,
                             struct chunk *chunk, struct buffer *out, struct error *err);
/* Ends the batch, and leaves every row in the spool: one frame at least. */
MUST_USE bool snapshot_write(struct snapshot *snapshot, struct columns *columns,
                             struct spool *spool, struct error *err);
MUST_USE bool snapshot_is_empty(const struct snapshot *snapshot, bool *empty, struct error *err);
void snapshot_release(struct snapshot *snapshot);
