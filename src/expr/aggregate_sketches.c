/* aggregate_sketches.c: percentiles and estimated distinct counts. Both are exact while they are
 * small, and turn coarse at a number of distinct values, so arrival order never shows. */
#include "base/hash.h"
#include "expr/aggregate_internal.h"
#include <math.h>

#define QUANTILE_EXACT_MAX 512
#define QUANTILE_DROPPED_BITS 45 /* Leaves 7 bits of fraction: an error of 2^-8 at most. */
#define ESTIMATE_EXACT_MAX 3000
#define ESTIMATE_BITS 14 /* A standard error of 0.8%. */
#define ESTIMATE_REGISTERS (1 << ESTIMATE_BITS)

/* A multiset of 64-bit keys, by open addressing. */
struct bag {
    struct bag_slot {
        uint64_t key, weight; /* A free slot has no weight. */
    } * slots;
    uint32_t count, capacity;
};

static struct bag_slot *bag_find(const struct bag *bag, uint64_t key) {
    unsigned __int128 product = (unsigned __int128)(key ^ hash_seed) * 0x9E3779B97F4A7C15u;
    for (uint64_t at = (uint64_t)(product >> 64) ^ (uint64_t)product;; at++) {
        struct bag_slot *slot = &bag->slots[at & (bag->capacity - 1)];
        if (!slot->weight || slot->key == key) return slot;
    }
}

static void bag_add(struct bag *bag, uint64_t key, uint64_t weight, struct arena *arena) {
    if (UNLIKELY(bag->count * 4 >= bag->capacity * 3)) {
        struct bag old = *bag;
        bag->capacity = MAX(4, old.capacity * 2);
        bag->slots = ARENA_ZEROS(arena, struct bag_slot, bag->capacity);
        for (uint32_t i = 0; i < old.capacity; i++)
            if (old.slots[i].weight) *bag_find(bag, old.slots[i].key) = old.slots[i];
    }
    struct bag_slot *slot = bag_find(bag, key);
    bag->count += !slot->weight && weight;
    *slot = (struct bag_slot){key, slot->weight + weight};
}

/* Its keys are the bits of doubles. Rounding those gives buckets of equal relative width. */
struct quantile {
    struct bag bag;
    double least, greatest;
    bool coarse;
};

static uint64_t coarse_key(uint64_t key) {
    /* Subnormal numbers have no relative precision to spare. */
    if (!(key << 1 >> 53)) return key;
    uint64_t half = (uint64_t)1 << (QUANTILE_DROPPED_BITS - 1);
    return (key + half) & ~(2 * half - 1);
}

static void quantile_coarsen(struct quantile *quantile, struct arena *arena) {
    struct bag exact = quantile->bag;
    quantile->bag = (struct bag){0};
    quantile->coarse = true;
    for (uint32_t i = 0; i < exact.capacity; i++)
        if (exact.slots[i].weight)
            bag_add(&quantile->bag, coarse_key(exact.slots[i].key), exact.slots[i].weight, arena);
}

static void quantile_widen(struct quantile *quantile, double least, double greatest) {
    if (!quantile->bag.count || least < quantile->least) quantile->least = least;
    if (!quantile->bag.count || greatest > quantile->greatest) quantile->greatest = greatest;
}

static void quantile_add(struct quantile *quantile, uint64_t key, uint64_t weight,
                         struct arena *arena) {
    bag_add(&quantile->bag, quantile->coarse ? coarse_key(key) : key, weight, arena);
    if (!quantile->coarse && quantile->bag.count > QUANTILE_EXACT_MAX)
        quantile_coarsen(quantile, arena);
}

static void quantile_fold(const struct accumulator *accumulator, const struct folding *folding,
                          const struct operand *argument) {
    for (uint32_t i = 0; i < folding->count; i++) {
        struct value number = argument->numbers[folding->rows[i]];
        if (value_is_null(number)) continue;
        struct quantile *quantile = folding_part(folding, accumulator, i);
        number = value_float(number_real(number) + 0.0); /* No negative zero. */
        quantile_widen(quantile, number.real, number.real);
        quantile_add(quantile, (uint64_t)number.integer, 1, folding->arena);
    }
}

/* Keys are stored with their bytes reversed, which makes round ones short. */
static void quantile_pack(UNUSED const struct accumulator *accumulator, const void *part,
                          UNUSED bool with_order, struct buffer *out) {
    const struct quantile *quantile = part;
    buffer_put_uint(out, (uint64_t)quantile->bag.count << 1 | quantile->coarse);
    if (quantile->coarse) {
        buffer_put_double(out, quantile->least);
        buffer_put_double(out, quantile->greatest);
    }
    for (uint32_t i = 0; i < quantile->bag.capacity; i++) {
        if (!quantile->bag.slots[i].weight) continue;
        buffer_put_uint(out, __builtin_bswap64(quantile->bag.slots[i].key));
        buffer_put_uint(out, quantile->bag.slots[i].weight);
    }
}

static void quantile_merge(UNUSED const struct accumulator *accumulator, void *part,
                           const struct merging *merging) {
    struct quantile *quantile = part;
    uint64_t head = cursor_uint(merging->packed);
    bool coarse = head & 1;
    if (coarse) {
        double least = cursor_double(merging->packed);
        quantile_widen(quantile, least, cursor_double(merging->packed));
        if (!quantile->coarse) quantile_coarsen(quantile, merging->arena);
    }
    for (uint64_t left = head >> 1; left && !merging->packed->failed; left--) {
        struct value key = value_int((int64_t)__builtin_bswap64(cursor_uint(merging->packed)));
        if (!coarse) quantile_widen(quantile, key.real, key.real);
        quantile_add(quantile, (uint64_t)key.integer, cursor_uint(merging->packed), merging->arena);
    }
}

const struct accumulator_type quantile_type = {sizeof(struct quantile), VIEW_NUMBERS, quantile_fold,
                                               quantile_pack, quantile_merge};

static int compare_weighted(const void *a, const void *b) {
    double left = ((const struct weighted *)a)->value, right = ((const struct weighted *)b)->value;
    return (left > right) - (left < right);
}

static void distribution_sort(struct distribution *distribution) {
    qsort(distribution->items, distribution->count, sizeof(struct weighted), compare_weighted);
}

struct distribution accumulated_distribution(const char *part, struct arena *arena) {
    const struct quantile *quantile = (const struct quantile *)part;
    struct distribution all = {.items =
                                   ARENA_ARRAY(arena, struct weighted, quantile->bag.count + 2)};
    for (uint32_t i = 0; i < quantile->bag.capacity; i++) {
        struct bag_slot slot = quantile->bag.slots[i];
        if (!slot.weight) continue;
        double real = value_int((int64_t)slot.key).real;
        all.items[all.count++] =
            (struct weighted){MIN(MAX(real, quantile->least), quantile->greatest), slot.weight};
        all.weight += slot.weight;
    }
    distribution_sort(&all);
    if (!quantile->coarse || !all.count) return all;
    /* The two ends are known exactly. */
    all.items[0].weight--;
    all.items[all.count - 1].weight--;
    memmove(all.items + 1, all.items, all.count * sizeof *all.items);
    all.items[0] = (struct weighted){quantile->least, 1};
    all.items[all.count + 1] = (struct weighted){quantile->greatest, 1};
    all.count += 2;
    return all;
}

static double value_at_rank(const struct distribution *distribution, uint64_t rank) {
    size_t i = 0;
    for (; i + 1 < distribution->count && rank >= distribution->items[i].weight; i++)
        rank -= distribution->items[i].weight;
    return distribution->items[i].value;
}

double distribution_quantile(const struct distribution *distribution, double fraction) {
    double place = fraction * (double)(distribution->weight - 1), share = place - floor(place);
    double below = value_at_rank(distribution, (uint64_t)place);
    double above = value_at_rank(distribution, (uint64_t)ceil(place));
    if (!isfinite(above - below)) return below * (1 - share) + above * share;
    return below + (above - below) * share;
}

/* A set of hashes, until it is worth HyperLogLog's registers. */
struct estimate {
    struct bag hashes;
    uint8_t *registers;
};

static void register_hash(uint8_t *registers, uint64_t hash) {
    uint8_t run = (uint8_t)(__builtin_clzll(hash << ESTIMATE_BITS | 1u << (ESTIMATE_BITS - 1)) + 1);
    uint8_t *kept = &registers[hash >> (64 - ESTIMATE_BITS)];
    *kept = MAX(*kept, run);
}

static void estimate_coarsen(struct estimate *estimate, struct arena *arena) {
    estimate->registers = ARENA_ZEROS(arena, uint8_t, ESTIMATE_REGISTERS);
    for (uint32_t i = 0; i < estimate->hashes.capacity; i++)
        if (estimate->hashes.slots[i].weight)
            register_hash(estimate->registers, estimate->hashes.slots[i].key);
    estimate->hashes = (struct bag){0};
}

static void estimate_add(struct estimate *estimate, uint64_t hash, struct arena *arena) {
    if (estimate->registers)
        register_hash(estimate->registers, hash);
    else
        bag_add(&estimate->hashes, hash, 1, arena);
    if (estimate->hashes.count > ESTIMATE_EXACT_MAX) estimate_coarsen(estimate, arena);
}

static void estimate_fold(const struct accumulator *accumulator, const struct folding *folding,
                          const struct operand *argument) {
    struct buffer key = {0};
    for (uint32_t i = 0; i < folding->count; i++) {
        struct value value = argument->values[folding->rows[i]];
        if (value_is_null(value)) continue;
        key.size = 0;
        value_add_key(&key, value);
        estimate_add(folding_part(folding, accumulator, i), checksum(buffer_str(&key), 0),
                     folding->arena);
    }
    buffer_release(&key);
}

static void estimate_pack(UNUSED const struct accumulator *accumulator, const void *part,
                          UNUSED bool with_order, struct buffer *out) {
    const struct estimate *estimate = part;
    buffer_put_int(out, estimate->registers ? -1 : (int64_t)estimate->hashes.count);
    if (estimate->registers) buffer_add(out, estimate->registers, ESTIMATE_REGISTERS);
    for (uint32_t i = 0; i < estimate->hashes.capacity; i++)
        if (estimate->hashes.slots[i].weight) buffer_put_be64(out, estimate->hashes.slots[i].key);
}

static void estimate_merge(UNUSED const struct accumulator *accumulator, void *part,
                           const struct merging *merging) {
    struct estimate *estimate = part;
    int64_t count = cursor_int(merging->packed);
    for (int64_t i = 0; i < count && !merging->packed->failed; i++)
        estimate_add(estimate, cursor_be64(merging->packed), merging->arena);
    if (count >= 0) return;
    struct str registers = cursor_take(merging->packed, ESTIMATE_REGISTERS);
    if (merging->packed->failed) return;
    if (!estimate->registers) estimate_coarsen(estimate, merging->arena);
    for (size_t i = 0; i < ESTIMATE_REGISTERS; i++)
        estimate->registers[i] = MAX(estimate->registers[i], (uint8_t)registers.data[i] & 63);
}

const struct accumulator_type estimate_type = {sizeof(struct estimate), VIEW_VALUES, estimate_fold,
                                               estimate_pack, estimate_merge};

/* Ertl's correction for empty registers, which leaves no bias to look up in a table. */
static double sigma(double share) {
    double sum = share, scale = 1, before;
    do {
        share *= share;
        before = sum;
        sum += share * scale;
        scale *= 2;
    } while (sum != before);
    return sum;
}

int64_t estimate_count(const void *part) {
    const struct estimate *estimate = part;
    if (!estimate->registers) return estimate->hashes.count;
    uint32_t histogram[64] = {0};
    for (size_t i = 0; i < ESTIMATE_REGISTERS; i++) histogram[estimate->registers[i]]++;
    double registers = ESTIMATE_REGISTERS, sum = 0;
    for (int run = 63; run > 0; run--) sum = (sum + histogram[run]) / 2;
    sum += registers * sigma(histogram[0] / registers);
    return llround(registers * registers / (2 * M_LN2 * sum));
}
