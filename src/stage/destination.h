/* destination.h: a stage that writes. It encodes into a spool while the batch runs, and applies
 * the spool once the checkpoint is sealed: maybe in another process, maybe more than once. */
#pragma once
#include "stage/piece.h"
#include "stage/stage.h"
#include "store/spool.h"

#define PIECE_DONE INT64_MAX

/* How far a destination has got, stored with its data under (pipeline, destination id). All zero
 * where there is none. Every field fits a signed 64-bit column. */
struct tag {
    uint64_t checkpoint, token;
    uint64_t piece; /* Frames applied so far, or PIECE_DONE. */
};
static inline bool tag_equal(struct tag a, struct tag b) {
    return a.checkpoint == b.checkpoint && a.token == b.token && a.piece == b.piece;
}

struct delivery {
    struct spool *spool;
    struct tag expected; /* What read_tag gave just now. Every move is a compare-and-set. */
    struct tag tag;      /* This checkpoint; `piece` is the first frame that is not applied yet. */
    const char *table;   /* The batch's, for {table}; or NULL. */
    bool clear;          /* After a reset: with piece 0, empty a keyed target that this made. */
    size_t piece_bytes;  /* Apply about this much at a time. It shrinks after ERROR_ADJUST. */
};

struct destination_type {
    struct stage_type stage;
    /* Appends the chunk to `out` in a form of its own, or rejects rows. On all workers at once,
     * unless setup->ordered. It may use context->state, and must change nothing outside. */
    bool (*encode)(void *self, struct piece *piece, struct chunk *chunk, struct buffer *out,
                   struct error *err);
    /* Optional. Whether it wants a checkpoint even with no input. */
    bool (*is_due)(void *self);
    /* Optional. Sees each frame of `encode` in order. True if it has sent it where it stays
     * invisible until `deliver` first moves the tag; that `deliver` must not read the frame. */
    bool (*send_ahead)(void *self, struct str frame);
    /* Optional. Before the seal, in every checkpoint: may add frames, and write context->state. */
    bool (*finish)(void *self, struct spool *spool, struct error *err);
    /* Optional where applying twice does no harm. Also fences an earlier writer, if it can. One tag
     * serves all of a destination's tables and files. */
    bool (*read_tag)(void *self, struct tag *tag, struct error *err);
    /* Applies the rest of the spool, and leaves the tag at PIECE_DONE. A tag that is not as
     * expected is a temporary failure. Not called for an empty spool, unless `clear`. It may read
     * context->state, as it was sealed. */
    bool (*deliver)(void *self, const struct delivery *delivery, struct error *err);
    /* It shows records as they come, and cannot take them back: at least once. */
    bool at_least_once;
};
