/* grouping_internal.h: a running grouping, and what it stores.
 *
 * A group's key is its values through value_add_key. Its `body` is those values packed, as one
 * string, and then its packed state.
 *   the stage's space   group key -> body
 *   distinct            group key, accumulator, value -> nothing
 *   members             group key, input key -> the body of that one record
 *   inputs              input key -> the keys of its groups */
#pragma once
#include "processor/group_table.h"
#include "processor/grouping.h"
#include "processor/sorter.h"
#include <pthread.h>

/* The first byte of a value in the sorter of groups. Every key there starts with a group's. */
enum share {
    SHARE_PARTIAL,  /* The place of its first record, then a body. */
    SHARE_DISTINCT, /* The accumulator's index. It sorts after its group's partials. */
    SHARE_KNOWN,    /* A body with no state: the last batch had this group. */
    SHARE_JOINED,   /* These three: the size of the group's key, then the member's body if any. */
    SHARE_CHANGED,
    SHARE_LEFT,
};

struct grouping_lane {
    struct group_table groups, distinct;
    struct buffer key, value, body;
    uint64_t folded; /* Records, in this round. */
    bool scatters;   /* It folds into the shards. */
} __attribute__((aligned(64)));

#define SHARDS_MAX 32
struct grouping_shard {
    pthread_mutex_t lock; /* Held while records are folded. */
    struct group_table groups;
} __attribute__((aligned(64)));

struct grouping {
    const struct grouping_plan *plan;
    const struct context *context;
    struct grouping_lane *lanes; /* Each belongs to its worker. */
    struct grouping_shard *shards;
    unsigned shard_count; /* 0 with one worker. */
    struct sorter *shares;
    struct sorter *changes; /* Of a keyed stream: input key, place -> (group key, body)... */

    /* The rest is under the feed's lock, or used between feeds. */
    struct space *stored, *distinct, *members;
    bool first_round, nothing_stored;
    struct buffer key, value;
    struct error failure; /* From `settle`, which cannot fail. */
};

/* One group on its way from `claim` to `settle`, in the piece's arena. */
struct merged_group {
    struct str key;
    struct str stored; /* Its body before this round; null if it is new. */
    struct str values; /* Its packed key values. */
    char *state;
    struct partial {
        struct partial *next;
        struct str packed;
    } * partials; /* Still to be merged into `state`. */
    bool adds_stored, gone;
    struct str body; /* To store. */
};

/* Appends the start of a body. */
void grouping_put_values(struct buffer *out, struct buffer *scratch, const struct value *values,
                         size_t count);
/* Moves the groups of every table to `shares`. */
MUST_USE bool grouping_drain(struct grouping *grouping, struct error *err);
MUST_USE bool grouping_add_empty_total(struct grouping *grouping, struct error *err);
MUST_USE bool grouping_add_changes(struct grouping *grouping, struct piece *piece,
                                   const struct chunk *chunk, const struct grouping_input *input,
                                   struct error *err);
/* Turns the changes of input keys into shares of the groups that they leave and join. */
MUST_USE bool grouping_route_changes(struct grouping *grouping, struct error *err);
/* Applies the shares of one group to its members, and leaves its state right. */
MUST_USE bool grouping_repair(struct grouping *grouping, struct merged_group *group,
                              struct arena *arena, struct error *err);
