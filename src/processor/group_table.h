/* group_table.h: one worker's groups, found a chunk at a time.
 * Keys are matched as they are spelt; those that are one key in value_add_key meet in the merge. */
#pragma once
#include "processor/slab.h"
#include "record/value.h"

/* Empty when zeroed, but for the two sizes. */
struct group_table {
    size_t key_count, state_size;
    struct group_bucket *buckets;
    size_t count, bucket_count;
    struct slab groups;
    struct arena arena; /* For the states' own use. */
};

/* Finds or adds the group of each entry, whose key is keys[0][i], keys[1][i]... and whose place in
 * the input is order + rows[i]. Returns their states. */
char **group_table_find(struct group_table *table, const struct value *const *keys,
                        const uint32_t *rows, uint32_t count, uint64_t order,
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
