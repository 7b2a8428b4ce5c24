/* group_table.c: groups that hold their state and key in one piece, found by a code of their key.
 *
 * A chunk is taken in passes, each a short loop whose branches do not depend on the data: hash each
 * key column, look the codes up, then check each key column. No two groups share a code, so a look
 * is one comparison of a whole bucket. A key that finds its code taken moves on to the next code.
 */
#include "processor/group_table.h"
#include "base/hash.h"

#define PLACE_BITS (SLAB_BLOCK_BITS - 3)
#define BUCKET_SLOTS 8
#define BUCKET_LOAD 5 /* Groups to a bucket, at most, on average. */
#define PREFETCH_DISTANCE (READ_PADDING / sizeof(uint64_t)) /* That many hashes past the end. */
#define GOLDEN 0x9E3779B97F4A7C15u
/* Inlined together, the passes would run short of registers. */
#define PASS static __attribute__((noinline))

typedef uint32_t quad __attribute__((vector_size(16), aligned(4), may_alias));

/* Filled from the front. A place is a block of the slab, then an offset in words, plus one. */
struct group_bucket {
    uint32_t codes[BUCKET_SLOTS], places[BUCKET_SLOTS];
};

/* It follows the group's state, and the text of its keys follows it. */
struct group {
    uint64_t order;
    struct value keys[];
};

static inline uint64_t mix(uint64_t a, uint64_t b) {
    unsigned __int128 product = (unsigned __int128)a * b;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

static inline uint64_t load64(const char *at) {
    uint64_t word;
    memcpy(&word, at, sizeof word);
    return word;
}

static inline uint64_t load32(const char *at) {
    uint32_t word;
    memcpy(&word, at, sizeof word);
    return word;
}

/* With its size, this tells apart any text of up to 8 bytes. */
static inline uint64_t short_word(const char *text, size_t size) {
    if (LIKELY(size >= 4)) return load32(text) | load32(text + size - 4) << 32;
    return size ? (uint8_t)text[0] << 16 | (uint8_t)text[size / 2] << 8 | (uint8_t)text[size - 1]
                : 0;
}

/* And its four words, which may overlap, any from 8 to 32 bytes. */
static inline uint64_t word_of(const char *text, size_t size, size_t index) {
    return load64(text + (index < 3 ? MIN(8 * index, size - 8) : size - 8));
}

static inline uint64_t hash_value(const struct value *value, uint64_t hash, uint64_t seed) {
    if (!value_has_text(*value))
        return mix((value_is_null(*value) ? 0 : (uint64_t)value->integer) ^ seed, hash);
    const char *text = value->text;
    size_t size = value->size;
    if (size <= 8) return mix(short_word(text, size) ^ seed, hash) + size;
    if (UNLIKELY(size > 32)) return mix(hash_bytes(value_str(*value)), hash);
    hash = mix(word_of(text, size, 0) ^ seed, word_of(text, size, 1) ^ hash) + size;
    return mix(word_of(text, size, 2) ^ seed, word_of(text, size, 3) ^ hash);
}

static inline bool same_value(const struct value *kept, const struct value *value) {
    if (UNLIKELY(kept->type != value->type)) return value_is_null(*kept) && value_is_null(*value);
    if (!value_has_text(*value)) return kept->integer == value->integer || value_is_null(*value);
    size_t size = value->size;
    if (UNLIKELY(kept->size != size)) return false;
    if (size <= 8) return short_word(kept->text, size) == short_word(value->text, size);
    if (UNLIKELY(size > 32)) return !memcmp(kept->text, value->text, size);
    uint64_t differing = 0;
#pragma GCC unroll 4
    for (size_t i = 0; i < 4; i++)
        differing |= word_of(kept->text, size, i) ^ word_of(value->text, size, i);
    return !differing;
}

static inline char *state_at(const struct group_table *table, uint32_t place) {
    place--;
    return table->groups.blocks.items[place >> PLACE_BITS].data +
           (size_t)(place & ((1u << PLACE_BITS) - 1)) * 8;
}

static inline struct group *group_of(const struct group_table *table, const char *state) {
    return (struct group *)(state + table->state_size);
}

static inline size_t group_size(const struct group_table *table, size_t text_size) {
    return table->state_size + sizeof(struct group) + table->key_count * sizeof(struct value) +
           ((text_size + 7) & ~(size_t)7);
}

/* Gives the code's place, or 0 and the bucket where it belongs. */
static inline uint32_t look_up(const struct group_table *table, uint32_t code,
                               struct group_bucket **bucket) {
    for (size_t at = code;; at++) {
        *bucket = &table->buckets[at & (table->bucket_count - 1)];
        const quad *codes = (const quad *)(*bucket)->codes, *places = codes + 2;
        quad found =
            (places[0] & (quad)(codes[0] == code)) | (places[1] & (quad)(codes[1] == code));
        uint64_t halves[2];
        memcpy(halves, &found, sizeof halves);
        uint64_t half = halves[0] | halves[1];
        uint32_t place = (uint32_t)(half | half >> 32);
        if (LIKELY(place) || !(*bucket)->places[BUCKET_SLOTS - 1]) return place;
    }
}

static inline void bucket_add(struct group_bucket *bucket, uint32_t code, uint32_t place) {
    const quad *places = (const quad *)bucket->places;
    quad free = (quad)(places[0] == 0) + (quad)(places[1] == 0); /* Minus one for each. */
    uint32_t slot = BUCKET_SLOTS + free[0] + free[1] + free[2] + free[3];
    bucket->codes[slot] = code;
    bucket->places[slot] = place;
}

static void reserve(struct group_table *table, size_t count) {
    struct group_bucket *old = table->buckets, *bucket;
    size_t old_count = table->bucket_count;
    if (old_count * BUCKET_LOAD >= count) return;
    while (table->bucket_count * BUCKET_LOAD < count)
        table->bucket_count = table->bucket_count ? 2 * table->bucket_count : 8;
    table->buckets = pages_alloc(table->bucket_count * sizeof *old);
    for (size_t i = 0; i < old_count; i++)
        for (size_t slot = 0; slot < BUCKET_SLOTS && old[i].places[slot]; slot++) {
            look_up(table, old[i].codes[slot], &bucket);
            bucket_add(bucket, old[i].codes[slot], old[i].places[slot]);
        }
    pages_free(old, old_count * sizeof *old);
}

static char *add_group(struct group_table *table, const struct group_entries *entries,
                       uint32_t entry, struct group_bucket *bucket, uint32_t code) {
    size_t text_size = 0;
    for (size_t key = 0; key < table->key_count; key++)
        if (value_has_text(entries->keys[key][entry])) text_size += entries->keys[key][entry].size;
    char *state = slab_alloc(&table->groups, group_size(table, text_size));
    struct group *group = group_of(table, state);
    group->order = entries->order + entries->rows[entry];
    char *text = (char *)&group->keys[table->key_count];
    for (size_t key = 0; key < table->key_count; key++) {
        struct value value = entries->keys[key][entry];
        if (value_is_null(value)) value = NULL_VALUE;
        value.flags &= TEXT_PLAIN | TEXT_NULL_WORD;
        if (value_has_text(value))
            value.text = memcpy(text, value.text, value.size);
        else
            value.size = 0;
        text += value.size;
        group->keys[key] = value;
    }
    table->count++;
    size_t block = table->groups.blocks.count - 1;
    size_t offset = (size_t)(state - table->groups.blocks.items[block].data);
    bucket_add(bucket, code, (uint32_t)(block << PLACE_BITS | offset / 8) + 1);
    return state;
}

/* For an entry whose first code is another key's. */
static char *find_further(struct group_table *table, const struct group_entries *entries,
                          uint32_t entry, uint32_t code) {
    for (;;) {
        struct group_bucket *bucket;
        uint32_t place = look_up(table, code += (uint32_t)GOLDEN, &bucket);
        if (!place) return add_group(table, entries, entry, bucket, code);
        const struct group *group = group_of(table, state_at(table, place));
        size_t key = 0;
        while (key < table->key_count && same_value(&group->keys[key], &entries->keys[key][entry]))
            key++;
        if (key == table->key_count) return state_at(table, place);
    }
}

PASS void hash_column(const struct value *values, uint32_t count, uint64_t *restrict hashes) {
    uint64_t seed = hash_seed;
    for (size_t i = 0; i < count; i++) hashes[i] = hash_value(&values[i], hashes[i], seed);
}

static inline uint32_t code_of(uint64_t hash) {
    return (uint32_t)(hash * GOLDEN >> 32);
}

uint64_t *group_hashes(const struct value *const *keys, size_t key_count, uint32_t count,
                       struct arena *scratch) {
    uint64_t *hashes = ARENA_ARRAY(scratch, uint64_t, count), start = mix(hash_seed, GOLDEN);
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++) hashes[i] = start;
    for (size_t key = 0; key < key_count; key++) hash_column(keys[key], count, hashes);
    return hashes;
}

/* Lists the entries whose code is new, for which `states` is left unset. */
PASS uint32_t look_up_all(const struct group_table *table, const uint64_t *hashes, uint32_t count,
                          char **states, uint32_t *absent) {
    const struct group_table same = *table; /* The compiler then knows that no store changes it. */
    uint32_t absent_count = 0;
    for (size_t i = 0; i < count; i++) {
        size_t later = code_of(hashes[i + PREFETCH_DISTANCE]) & (same.bucket_count - 1);
        __builtin_prefetch(&same.buckets[later]);
        struct group_bucket *bucket;
        uint32_t place = look_up(&same, code_of(hashes[i]), &bucket);
        if (!place) {
            absent[absent_count++] = (uint32_t)i;
            continue;
        }
        states[i] = state_at(&same, place);
        __builtin_prefetch(states[i]);
        __builtin_prefetch(group_of(&same, states[i])->keys);
    }
    return absent_count;
}

/* Marks the entries that differ from their group in this key, and tells whether there is one. */
PASS bool check_column(const struct group_table *table, size_t key, const struct value *values,
                       char *const *states, uint32_t count, bool *wrong) {
    size_t offset = table->state_size + offsetof(struct group, keys) + key * sizeof *values;
    bool any = false;
    for (size_t i = 0; i < count; i++)
        if (UNLIKELY(!same_value((const struct value *)(states[i] + offset), &values[i])))
            any = wrong[i] = true;
    return any;
}

static void note_first_records(const struct group_table *table, const struct group_entries *entries,
                               char *const *states) {
    for (size_t i = 0; i < entries->count; i++) {
        struct group *group = group_of(table, states[i]);
        group->order = MIN(group->order, entries->order + entries->rows[i]);
    }
}

char **group_table_find(struct group_table *table, const struct group_entries *entries,
                        struct arena *scratch) {
    const uint64_t *hashes = entries->hashes;
    uint32_t count = entries->count;
    char **states = ARENA_ARRAY(scratch, char *, count);
    uint32_t *absent = ARENA_ARRAY(scratch, uint32_t, count);
    reserve(table, table->count + count);
    for (uint32_t i = 0, new = look_up_all(table, hashes, count, states, absent); i < new; i++) {
        struct group_bucket *bucket;
        uint32_t entry = absent[i], code = code_of(hashes[entry]),
                 place = look_up(table, code, &bucket);
        states[entry] =
            place ? state_at(table, place) : add_group(table, entries, entry, bucket, code);
    }
    bool *wrong = ARENA_ZEROS(scratch, bool, count), any_wrong = false;
    for (size_t key = 0; key < table->key_count; key++)
        any_wrong |= check_column(table, key, entries->keys[key], states, count, wrong);
    for (uint32_t i = 0; any_wrong && i < count; i++)
        if (wrong[i]) states[i] = find_further(table, entries, i, code_of(hashes[i]));
    if (table->shared) note_first_records(table, entries, states);
    return states;
}

size_t group_table_size(const struct group_table *table) {
    return table->groups.size + table->arena.size + table->bucket_count * sizeof *table->buckets;
}

bool group_table_drain(struct group_table *table, struct slab *heir,
                       bool (*visit)(void *argument, const struct group_view *group),
                       void *argument) {
    bool ok = true;
    for (size_t i = 0; i < table->groups.blocks.count; i++) {
        const struct slab_block *block = &table->groups.blocks.items[i];
        for (const char *at = block->data; ok && at < block->data + block->used;) {
            const struct group *group = group_of(table, at);
            ok = visit(argument, &(struct group_view){group->keys, at, group->order});
            size_t text_size = 0;
            for (size_t key = 0; key < table->key_count; key++) text_size += group->keys[key].size;
            at += group_size(table, text_size);
        }
        slab_pass_block(&table->groups, i, heir);
    }
    group_table_release(table);
    return ok;
}

void group_table_release(struct group_table *table) {
    pages_free(table->buckets, table->bucket_count * sizeof *table->buckets);
    slab_release(&table->groups);
    arena_release(&table->arena);
    *table = (struct group_table){
        .key_count = table->key_count, .state_size = table->state_size, .shared = table->shared};
}
