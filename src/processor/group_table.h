/* group_table.h: groups, found a chunk at a time. One thread at a time.
 * Keys are matched as they are spelt; those that are one key in value_add_key meet in the merge. */
#pragma once
#include "processor/slab.h"
#include "record/value.h"

/* Empty when zeroed, but for the first three fields. */
struct group_table {
    size_t key_count, state_size;
    bool shared; /* Several workers take turns, so chunks come in any order. */
    struct group_bucket *buckets;
    size_t count, bucket_count;
    struct slab groups;
    struct arena arena; /* For the states' own use. */
};

/* Entry i has the key keys[0][i], keys[1][i]... and its place in the input is order + rows[i]. */
struct group_entries {
    const struct value *const *keys;
    const uint32_t *rows;
    uint32_t count;
    uint64_t order;
    const uint64_t *hashes; /* From group_hashes, or a choice of them in an arena. */
};
uint64_t *group_hashes(const struct value *const *keys, size_t key_count, uint32_t count,
                       struct arena *scratch);
/* Finds or adds the group of each entry, and returns their states. */
char **group_table_find(struct group_table *table, const struct group_entries *entries,
                        struct arena *scratch);
size_t group_table_size(const struct group_table *table);

struct group_view {
    const struct value *keys;
    const char *state;
    uint64_t order; /* Of its first record. */
};
/* Visits every group until a visit fails, and leaves the table empty. `heir` may use its memory. */
bool group_table_drain(struct group_table *table, struct slab *heir,
                       bool (*visit)(void *argument, const struct group_view *group),
                       void *argument);
void group_table_release(struct group_table *table);
