/* grouping.h: the core of `aggregate` and `latest`.
 *
 * Workers fold records into tables, which drain into one sorter, when they are full or
 * at the end. The merge then meets each group once, in key order: it adds the stored state, renders
 * the row, and emits it if it changed. Such a processor supplies keys, operands and `render`. */
#pragma once
#include "expr/aggregate.h"
#include "processor/holding.h"

enum grouping_mode {
    GROUP_ALL,     /* An append stream, added to the stored groups. */
    GROUP_KEYED,   /* Each input key's share is stored, so that it can be taken back. */
    GROUP_BATCH,   /* Nothing is stored. */
    GROUP_REPLACE, /* Each batch is all of the input: a group that it lacks is deleted. */
};

struct rendering {
    struct arena *arena;
    uint32_t count;
    struct value **keys; /* Columns. */
    char **states;
    bool *absent;             /* Set it for a group that is to have no row. */
    struct failures failures; /* Or this, to reject the row as well. */
};

struct grouping_plan {
    enum grouping_mode mode;
    const struct str *key_names;
    size_t key_count;
    struct tally tally;
    const char **labels; /* Of the operands, for rejects. */
    bool windowed;
    bool total_when_empty; /* With no keys there is a row even for no records, as in SQL. */
    /* Gives a row for each group, with its key fields. A state may be empty. Any thread. */
    struct chunk *(*render)(const void *config, struct rendering *rendering);
};

/* Chooses the mode and sets the stage's shape. Refuses to sum an untracked origin again and again.
 */
MUST_USE bool grouping_configure(struct grouping_plan *plan, enum scope scope, struct setup *setup,
                                 struct error *err);
/* After a window, adds it to the keys, unless they name it already. Returns how many it added. */
size_t grouping_add_window(const struct grouping_plan *plan, struct keys *keys,
                           struct arena *arena);

/* The records of one chunk. Entry i puts record rows[i] in the group keys[0][i], keys[1][i]... */
struct grouping_input {
    unsigned input;
    const struct value **keys;
    const uint32_t *rows; /* Rising. grouping_add sets these two. */
    uint32_t count;
    size_t window_keys;       /* From grouping_add_window. */
    struct operand *operands; /* By record. */
    struct failures failures;
};
/* Rejects the records that failed, or have an operand of the wrong type, and folds the rest. */
MUST_USE bool grouping_add(void *self, struct piece *piece, struct chunk *chunk,
                           struct grouping_input *input, struct error *err);
const void *grouping_config(const void *self);
const struct context *grouping_context(const void *self);

/* A processor's callbacks. Its config starts with its grouping_plan. */
bool grouping_open(const void *config, const struct context *context, void **self,
                   struct error *err);
void grouping_close(void *self);
bool grouping_begin(void *self, struct error *err);
bool grouping_flush(void *self, struct error *err);
bool grouping_claim(void *self, struct piece *piece, bool *done, struct error *err);
bool grouping_load(void *self, struct piece *piece, struct error *err);
void grouping_settle(void *self, struct piece *piece);
bool grouping_finish(void *self, struct error *err);
#define GROUPING_CALLBACKS                                                                         \
    .begin = grouping_begin, .flush = grouping_flush,                                              \
    .feed = {grouping_claim, grouping_load, grouping_settle}, .finish = grouping_finish
