/* aggregate_buckets.c: an accumulator that divides its records again, by a value. */
#include "base/hash.h"
#include "base/json.h"
#include "expr/aggregate_internal.h"

struct buckets {
    uint64_t count, capacity;
    struct bucket **slots;
};

static struct bucket **find_slot(const struct buckets *buckets, struct str key, uint64_t hash) {
    for (uint64_t at = hash;; at++) {
        struct bucket **slot = &buckets->slots[at & (buckets->capacity - 1)];
        if (!*slot || ((*slot)->hash == hash && str_equal((*slot)->key, key))) return slot;
    }
}

static void grow(struct buckets *buckets, struct arena *arena) {
    struct buckets old = *buckets;
    buckets->capacity = MAX(4, old.capacity * 2);
    buckets->slots = ARENA_ZEROS(arena, struct bucket *, buckets->capacity);
    for (uint64_t i = 0; i < old.capacity; i++)
        if (old.slots[i]) *find_slot(buckets, old.slots[i]->key, old.slots[i]->hash) = old.slots[i];
}

static struct bucket *bucket_of(const struct accumulator *accumulator, struct buckets *buckets,
                                struct value value, struct buffer *key, struct arena *arena) {
    if (buckets->count * 2 >= buckets->capacity) grow(buckets, arena);
    key->size = 0;
    value_add_key(key, value);
    uint64_t hash = hash_bytes(buffer_str(key));
    struct bucket **slot = find_slot(buckets, buffer_str(key), hash);
    if (!*slot) {
        buckets->count++;
        *slot = ARENA_NEW(arena, struct bucket);
        (*slot)->key = arena_copy(arena, buffer_str(key));
        (*slot)->hash = hash;
        if (accumulator->inner) (*slot)->state = arena_zero(arena, accumulator->inner->state_size);
    }
    /* Of 7 and 7.0, the same one names the bucket whichever came first. */
    if (!(*slot)->value.type || value.type < (*slot)->value.type)
        (*slot)->value = value_copy(arena, value);
    return *slot;
}

struct division {
    const struct accumulator *accumulator;
    const struct folding *folding;
    struct buffer key;
    LIST(char *) states;
    LIST(uint32_t) rows;
    LIST(struct bucket *) entered; /* By the current record, which counts once in each. */
};

static void enter(struct division *division, uint32_t index, struct value value) {
    if (value_is_null(value)) return;
    const struct folding *folding = division->folding;
    struct bucket *bucket =
        bucket_of(division->accumulator, folding_part(folding, division->accumulator, index), value,
                  &division->key, folding->arena);
    if (bucket->entered) return;
    bucket->entered = true;
    bucket->count++;
    LIST_PUSH(division->entered, bucket);
    LIST_PUSH(division->states, bucket->state);
    LIST_PUSH(division->rows, folding->rows[index]);
}

static void buckets_fold(const struct accumulator *accumulator, const struct folding *folding,
                         const struct operand *argument) {
    struct division division = {.accumulator = accumulator, .folding = folding};
    for (uint32_t i = 0; i < folding->count; i++) {
        struct value value = argument->values[folding->rows[i]];
        if (value.type != VALUE_LIST || !accumulator->spread)
            enter(&division, i, value);
        else
            for (struct json_walk walk = json_walk(value_str(value)); json_next(&walk);)
                enter(&division, i, value_from_json(folding->scratch, walk.item));
        while (division.entered.count)
            division.entered.items[--division.entered.count]->entered = false;
    }
    struct folding inner = *folding;
    inner.states = division.states.items;
    inner.rows = division.rows.items;
    inner.count = (uint32_t)division.rows.count;
    if (accumulator->inner) tally_fold(accumulator->inner, &inner);
    buffer_release(&division.key);
    free(division.states.items);
    free(division.rows.items);
    free(division.entered.items);
}

static void buckets_pack(const struct accumulator *accumulator, const void *part, bool with_order,
                         struct buffer *out) {
    const struct buckets *buckets = part;
    buffer_put_uint(out, buckets->count);
    for (uint64_t i = 0; i < buckets->capacity; i++) {
        const struct bucket *bucket = buckets->slots[i];
        if (!bucket) continue;
        value_pack(out, bucket->value);
        buffer_put_int(out, bucket->count);
        if (accumulator->inner) tally_pack(accumulator->inner, bucket->state, with_order, out);
    }
}

static void buckets_merge(const struct accumulator *accumulator, void *part,
                          const struct merging *merging) {
    struct buffer key = {0};
    for (uint64_t left = cursor_uint(merging->packed); left && !merging->packed->failed; left--) {
        struct value value = value_unpack(merging->packed, merging->arena);
        struct bucket *bucket = bucket_of(accumulator, part, value, &key, merging->arena);
        if (__builtin_add_overflow(bucket->count, cursor_int(merging->packed), &bucket->count))
            merging->packed->failed = true;
        if (accumulator->inner)
            tally_merge(accumulator->inner, bucket->state, merging->packed, merging->order,
                        merging->arena);
    }
    buffer_release(&key);
}

const struct accumulator_type buckets_type = {sizeof(struct buckets), VIEW_VALUES, buckets_fold,
                                              buckets_pack, buckets_merge};

static int compare_buckets(const void *a, const void *b) {
    return str_compare((*(struct bucket *const *)a)->key, (*(struct bucket *const *)b)->key);
}

struct bucket **accumulated_buckets(const char *part, struct arena *arena) {
    const struct buckets *buckets = (const struct buckets *)part;
    struct bucket **all = ARENA_ARRAY(arena, struct bucket *, buckets->count);
    size_t count = 0;
    for (uint64_t i = 0; i < buckets->capacity; i++)
        if (buckets->slots[i]) all[count++] = buckets->slots[i];
    qsort(all, count, sizeof *all, compare_buckets);
    return all;
}
