/* grouping_fold.c: folding records into tables of groups, and draining those to be merged.
 *
 * A worker has a table of its own. Where groups are many and each gets few records, every worker's
 * table would come to hold most of them, so the workers move to shards, which hold each group once.
 */
#include "processor/grouping_internal.h"

#define TABLE_MEMORY_MIN (256 * KIB)
#define TABLE_MEMORY_MAX (4096 * MIB)
#define SCATTERED_MIN 8192
#define RECORDS_TO_A_GROUP 4

struct draining {
    const struct grouping *grouping;
    unsigned worker;
    struct error *err;
};

static struct grouping_lane *start_share(const struct draining *draining, enum share share,
                                         const struct value *keys, size_t count) {
    struct grouping_lane *lane = &draining->grouping->lanes[draining->worker];
    lane->key.size = lane->value.size = 0;
    for (size_t i = 0; i < count; i++) value_add_key(&lane->key, keys[i]);
    buffer_add_char(&lane->value, (char)share);
    return lane;
}

static bool add_share(const struct draining *draining, const struct grouping_lane *lane) {
    return sorter_add(draining->grouping->shares, draining->worker, buffer_str(&lane->key),
                      buffer_str(&lane->value), draining->err);
}

static bool drain_group(void *argument, const struct group_view *group) {
    const struct grouping_plan *plan = ((struct draining *)argument)->grouping->plan;
    struct grouping_lane *lane = start_share(argument, SHARE_PARTIAL, group->keys, plan->key_count);
    buffer_put_uint(&lane->value, group->order);
    grouping_put_values(&lane->value, &lane->body, group->keys, plan->key_count);
    tally_pack(&plan->tally, group->state, true, &lane->value);
    return add_share(argument, lane);
}

static bool drain_distinct(void *argument, const struct group_view *pair) {
    size_t key_count = ((struct draining *)argument)->grouping->plan->key_count;
    struct grouping_lane *lane = start_share(argument, SHARE_DISTINCT, pair->keys, key_count);
    buffer_put_uint(&lane->key, (uint64_t)pair->keys[key_count].integer);
    value_add_key(&lane->key, pair->keys[key_count + 1]);
    buffer_put_uint(&lane->value, (uint64_t)pair->keys[key_count].integer);
    return add_share(argument, lane);
}

static bool drain_table(const struct grouping *grouping, unsigned worker, struct group_table *table,
                        bool (*visit)(void *, const struct group_view *), struct error *err) {
    return group_table_drain(table, sorter_slab(grouping->shares, worker), visit,
                             &(struct draining){grouping, worker, err});
}

static bool drain_lane(const struct grouping *grouping, unsigned worker, struct error *err) {
    struct grouping_lane *lane = &grouping->lanes[worker];
    return drain_table(grouping, worker, &lane->groups, drain_group, err) &&
           drain_table(grouping, worker, &lane->distinct, drain_distinct, err);
}

static bool drain_share_of_all(void *self, unsigned worker, struct error *err) {
    const struct grouping *grouping = self;
    grouping->lanes[worker].folded = grouping->lanes[worker].scatters = 0;
    for (unsigned i = worker; i < grouping->shard_count; i += grouping->context->workers)
        if (!drain_table(grouping, worker, &grouping->shards[i].groups, drain_group, err))
            return false;
    return drain_lane(grouping, worker, err);
}

bool grouping_drain(struct grouping *grouping, struct error *err) {
    uint64_t count = 0;
    for (unsigned i = 0; i < grouping->context->workers; i++)
        count += grouping->lanes[i].groups.count + grouping->lanes[i].distinct.count;
    for (unsigned i = 0; i < grouping->shard_count; i++) count += grouping->shards[i].groups.count;
    return for_each_worker(grouping->context->workers, count, drain_share_of_all, grouping, err);
}

bool grouping_add_empty_total(struct grouping *grouping, struct error *err) {
    char *state = xcalloc(1, grouping->plan->tally.state_size + 1);
    bool ok =
        drain_group(&(struct draining){grouping, 0, err}, &(struct group_view){.state = state});
    free(state);
    return ok;
}

/* `keys` has room for two more columns. */
static struct grouping_input take_entries(const struct grouping_input *input, size_t key_count,
                                          const uint32_t *entries, uint32_t count,
                                          struct arena *arena) {
    struct grouping_input taken = *input;
    uint32_t *rows = ARENA_ARRAY(arena, uint32_t, count);
    for (uint32_t i = 0; i < count; i++) rows[i] = input->rows[entries[i]];
    taken.rows = rows;
    taken.count = count;
    taken.keys = ARENA_ARRAY(arena, const struct value *, key_count + 2);
    for (size_t key = 0; key < key_count; key++) {
        struct value *values = ARENA_ARRAY(arena, struct value, count);
        for (uint32_t i = 0; i < count; i++) values[i] = input->keys[key][entries[i]];
        taken.keys[key] = values;
    }
    return taken;
}

/* Leaves the entries whose record `keep` marks. */
static struct grouping_input select_entries(const struct grouping_input *input, size_t key_count,
                                            const bool *keep, struct arena *arena) {
    uint32_t *entries = ARENA_ARRAY(arena, uint32_t, input->count), count = 0;
    for (uint32_t i = 0; i < input->count; i++) {
        entries[count] = i;
        count += keep[input->rows[i]];
    }
    return take_entries(input, key_count, entries, count, arena);
}

/* An exact distinct count keeps its values apart from its group, so that only new ones cost. */
static void note_distinct(struct group_table *table, const struct grouping_plan *plan, size_t index,
                          const struct chunk *chunk, const struct grouping_input *input) {
    const struct accumulator *total = &plan->tally.items[index];
    const struct value *values = input->operands[total->argument].values;
    const struct value *filter = total->filter < 0 ? NULL : input->operands[total->filter].values;
    bool *keep = ARENA_ARRAY(chunk->arena, bool, chunk->count);
    for (uint32_t row = 0; row < chunk->count; row++)
        keep[row] = !value_is_null(values[row]) && (!filter || filter[row].integer);
    struct grouping_input kept = select_entries(input, plan->key_count, keep, chunk->arena);
    struct value *extra = ARENA_ARRAY(chunk->arena, struct value, 2 * (size_t)kept.count);
    for (uint32_t i = 0; i < kept.count; i++) {
        extra[i] = value_int((int64_t)index);
        extra[kept.count + i] = values[kept.rows[i]];
    }
    kept.keys[plan->key_count] = extra;
    kept.keys[plan->key_count + 1] = extra + kept.count;
    const uint64_t *hashes = group_hashes(kept.keys, table->key_count, kept.count, chunk->arena);
    group_table_find(table, &(struct group_entries){kept.keys, kept.rows, kept.count, 0, hashes},
                     chunk->arena);
}

static void drop_failures(const struct grouping_plan *plan, struct piece *piece,
                          const struct chunk *chunk, struct grouping_input *input) {
    const char **reasons = input->failures.count
                               ? input->failures.reasons
                               : ARENA_ZEROS(chunk->arena, const char *, chunk->count);
    bool wrong = tally_prepare(&plan->tally, input->operands, plan->labels, chunk->count, reasons,
                               chunk->arena);
    if (!wrong && !input->failures.count && !chunk->deleted) return;
    bool *keep = ARENA_ARRAY(chunk->arena, bool, chunk->count);
    for (uint32_t row = 0; row < chunk->count; row++) {
        keep[row] = !reasons[row] && !chunk_is_deleted(chunk, row);
        if (reasons[row] && !chunk_is_deleted(chunk, row))
            piece_reject(piece, chunk, row, "%s", reasons[row]);
    }
    *input = select_entries(input, plan->key_count, keep, chunk->arena);
}

static void complete_input(const struct grouping *grouping, const struct chunk *chunk,
                           struct grouping_input *input) {
    uint32_t count = input->count = chunk->count,
             *rows = ARENA_ARRAY(chunk->arena, uint32_t, count);
    for (uint32_t row = 0; row < count; row++) rows[row] = row;
    input->rows = rows;
    int64_t end_us = grouping->context->batch->window_us;
    if (!input->window_keys || end_us == NEVER) return;
    /* The end is known even where a stage in between has dropped the field. */
    struct value *ends = ARENA_ARRAY(chunk->arena, struct value, input->count);
    for (uint32_t i = 0; i < input->count; i++) ends[i] = value_time(end_us);
    input->keys[grouping->plan->key_count - 1] = ends;
}

static void fold(struct group_table *table, const struct grouping_plan *plan,
                 const struct piece *piece, const struct grouping_input *input,
                 const uint64_t *hashes) {
    struct group_entries entries = {input->keys, input->rows, input->count, piece->order + 1,
                                    hashes};
    char **states = group_table_find(table, &entries, piece->arena);
    tally_fold(&plan->tally, &(struct folding){states, input->rows, input->count, input->operands,
                                               entries.order, &table->arena, piece->arena});
}

/* Tables have half of the stage's memory, and the sorter the rest. Shards, once they are in
 * use, have three quarters of that half. */
static bool fits(const struct grouping *grouping, size_t held, unsigned tables) {
    size_t share = grouping->context->memory / 2 / tables;
    return held <= MIN(MAX(share, TABLE_MEMORY_MIN), TABLE_MEMORY_MAX);
}

static bool fold_into_shard(const struct grouping *grouping, struct group_table *table,
                            const struct piece *piece, const struct grouping_input *input,
                            const uint64_t *hashes, const uint32_t *entries, uint32_t count,
                            struct error *err) {
    struct grouping_input part =
        take_entries(input, table->key_count, entries, count, piece->arena);
    uint64_t *chosen = ARENA_ARRAY(piece->arena, uint64_t, count);
    for (uint32_t i = 0; i < count; i++) chosen[i] = hashes[entries[i]];
    fold(table, grouping->plan, piece, &part, chosen);
    return fits(grouping, group_table_size(table), grouping->shard_count * 4 / 3) ||
           drain_table(grouping, piece->worker, table, drain_group, err);
}

/* Takes the shards that are free first, and waits only when none is. */
static bool fold_into_shards(const struct grouping *grouping, const struct piece *piece,
                             const struct grouping_input *input, const uint64_t *hashes,
                             struct error *err) {
    unsigned shards = grouping->shard_count;
    uint32_t counts[SHARDS_MAX] = {0}, left = input->count;
    uint32_t *entries = ARENA_ARRAY(piece->arena, uint32_t, (size_t)shards * input->count);
    for (uint32_t i = 0; i < input->count; i++) {
        size_t shard = (hashes[i] >> 32) * shards >> 32;
        entries[shard * input->count + counts[shard]++] = i;
    }
    bool ok = true;
    for (unsigned at = 2 * piece->worker % shards, passed = 0; ok && left;
         at = (at + 1) % shards, passed++) {
        struct grouping_shard *shard = &grouping->shards[at];
        if (!counts[at] ||
            (passed < shards ? pthread_mutex_trylock : pthread_mutex_lock)(&shard->lock))
            continue;
        ok = fold_into_shard(grouping, &shard->groups, piece, input, hashes,
                             entries + (size_t)at * input->count, counts[at], err);
        pthread_mutex_unlock(&shard->lock);
        left -= counts[at];
        counts[at] = passed = 0;
    }
    return ok;
}

bool grouping_add(void *self, struct piece *piece, struct chunk *chunk,
                  struct grouping_input *input, struct error *err) {
    struct grouping *grouping = self;
    const struct grouping_plan *plan = grouping->plan;
    complete_input(grouping, chunk, input);
    drop_failures(plan, piece, chunk, input);
    if (plan->mode == GROUP_KEYED) return grouping_add_changes(grouping, piece, chunk, input, err);

    struct grouping_lane *lane = &grouping->lanes[piece->worker];
    const uint64_t *hashes = group_hashes(input->keys, plan->key_count, input->count, chunk->arena);
    if (!lane->scatters)
        fold(&lane->groups, plan, piece, input, hashes);
    else if (!fold_into_shards(grouping, piece, input, hashes, err))
        return false;
    for (size_t i = 0; i < plan->tally.count; i++)
        if (plan->tally.items[i].kind == ACCUMULATE_TOTAL)
            note_distinct(&lane->distinct, plan, i, chunk, input);

    lane->folded += input->count;
    lane->scatters |= grouping->shard_count && lane->groups.count >= SCATTERED_MIN &&
                      lane->groups.count >= lane->folded / RECORDS_TO_A_GROUP;
    size_t held = group_table_size(&lane->groups) + group_table_size(&lane->distinct);
    return fits(grouping, held, grouping->context->workers * (lane->scatters ? 4 : 1)) ||
           drain_lane(grouping, piece->worker, err);
}
