/* changes.h: how far a cluster's indices have been read, by each shard's sequence numbers and by
 * the sync field. A pass takes the documents between two marks, shard by shard. */
#pragma once
#include "connector/elasticsearch/cluster.h"
#include "search/pivot.h"

struct changes_config {
    const char *index; /* Names and patterns, with commas between. */
    const struct doc *query;
    const char *sync_field; /* May be NULL. */
    int64_t delay_ms;
    const struct group *aligned; /* A date_histogram whose open bucket is held back; or NULL. */
};

/* A mark is {upper_ms, shards: [{index, uuid, shard, seq_no}]}. All of it lives in `arena`. */
struct changes {
    const struct changes_config *config;
    struct arena arena;
    struct doc *done;   /* NULL before the first pass has ended. */
    struct doc *target; /* NULL between passes. */
    size_t shard;       /* Of the target's: the one in hand. */
    struct doc *cursor; /* The reader's place in that shard; or NULL. */
};

MUST_USE bool changes_load(struct changes *changes, struct space *state, struct error *err);
MUST_USE bool changes_save(struct changes *changes, struct space *state, struct error *err);
/* Fixes a target, unless there is one. `written` says whether any shard has moved since `done`. */
MUST_USE bool changes_begin(struct changes *changes, struct cluster *cluster, bool *written,
                            struct error *err);
/* The shard in hand, after passing over those that can have no change; NULL at the end. */
const struct doc *changes_shard(struct changes *changes);
void changes_next_shard(struct changes *changes);
void changes_end(struct changes *changes);

/* Clauses for a `bool` filter: all the documents up to the target, and those of them that are new
 * in the shard in hand. */
struct doc *changes_filter_all(const struct changes *changes, struct arena *arena);
struct doc *changes_filter_new(const struct changes *changes, struct arena *arena);

bool changes_status(const void *config, void *self, struct space *state, struct arena *arena,
                    struct doc *out, struct error *err);
