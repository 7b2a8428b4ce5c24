/* join.h: a running `join`. Right records go into a lookup. Left ones probe it as they come if it
 * is whole by then, and otherwise wait for the end of the round. */
#pragma once
#include "processor/lookup.h"
#include "processor/sorter.h"

enum join_type { JOIN_INNER, JOIN_LEFT, JOIN_RIGHT, JOIN_FULL, JOIN_SEMI, JOIN_ANTI, JOIN_CROSS };
enum side { SIDE_LEFT, SIDE_RIGHT };

struct join_config {
    const struct doc *on;
    const char *prefix, *scope;
    int type, unmatched;

    struct keys keys[2]; /* By side. */
    bool keyed;          /* The left side, and so the result. */
    bool is_lookup;      /* The right side is untracked, and kept while it does not change. */
    bool left_tracked, windowed;
};

/* The fields that one side has had, in order of first appearance once sorted. */
struct side_fields {
    struct map places; /* Name -> where it first appears. */
    struct arena arena;
    LIST(struct str) names;
};

struct join {
    const struct join_config *config;
    struct lookup *right;
    struct sorter *left;
    /* While records arrive, `lock` guards the rest. Once `sealed`, the right side is read-only. */
    pthread_mutex_t lock;
    struct side_fields fields[2];
    bool sealed;    /* The lookup is whole. */
    bool stale;     /* It is from an earlier batch, and not known to be current. */
    bool unchanged; /* The engine has said that it is current. */
    bool holding;   /* Left records of this round are waiting. */

    /* Under the feed's lock. */
    bool finishing; /* The feed is to end with the unmatched right records. */
    bool drained;
    size_t in_flight;
    const struct context *context;
};

static inline bool join_keeps_right(const struct join_config *config) {
    return config->type == JOIN_RIGHT || config->type == JOIN_FULL;
}
/* Joins left records with the sealed lookup, and emits the result. */
MUST_USE bool join_probe(const struct join *join, struct piece *piece, struct chunk *left,
                         struct error *err);
/* Only notes which right records they match. */
MUST_USE bool join_mark(const struct join *join, struct chunk *left, struct error *err);
MUST_USE bool join_emit_right(const struct join *join, struct piece *piece,
                              const struct packed_rows *rows, struct error *err);
