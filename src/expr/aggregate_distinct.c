/* aggregate_distinct.c: an accumulator that keeps each distinct value, as value_add_key sees them.
 */
#include "base/hash.h"
#include "expr/aggregate_internal.h"

struct member {
    struct str key; /* Null in a free slot. */
    uint64_t hash;
    struct value value;
    int64_t records;
};

struct set {
    uint64_t count, capacity;
    struct member *slots;
};

static struct member *find_slot(const struct set *set, struct member member) {
    for (uint64_t at = member.hash;; at++) {
        struct member *slot = &set->slots[at & (set->capacity - 1)];
        if (!slot->key.data || (slot->hash == member.hash && str_equal(slot->key, member.key)))
            return slot;
    }
}

static void grow(struct set *set, struct arena *arena) {
    struct set old = *set;
    set->capacity = MAX(2, old.capacity * 2);
    set->slots = ARENA_ZEROS(arena, struct member, set->capacity);
    for (uint64_t i = 0; i < old.capacity; i++)
        if (old.slots[i].key.data) *find_slot(set, old.slots[i]) = old.slots[i];
}

static struct member *member_of(struct set *set, struct value value, struct buffer *key,
                                struct arena *arena) {
    if (set->count * 2 >= set->capacity) grow(set, arena);
    key->size = 0;
    value_add_key(key, value);
    struct member member = {.key = buffer_str(key), .hash = hash_bytes(buffer_str(key))};
    struct member *slot = find_slot(set, member);
    if (slot->key.data) return slot;
    *slot =
        (struct member){arena_copy(arena, member.key), member.hash, value_copy(arena, value), 0};
    set->count++;
    return slot;
}

static void distinct_fold(const struct accumulator *accumulator, const struct folding *folding,
                          const struct operand *argument) {
    struct buffer key = {0};
    for (uint32_t i = 0; i < folding->count; i++) {
        struct value value = argument->values[folding->rows[i]];
        if (!value_is_null(value))
            member_of(folding_part(folding, accumulator, i), value, &key, folding->arena)
                ->records++;
    }
    buffer_release(&key);
}

static void distinct_pack(UNUSED const struct accumulator *accumulator, const void *part,
                          UNUSED bool with_order, struct buffer *out) {
    const struct set *set = part;
    buffer_put_uint(out, set->count);
    for (uint64_t i = 0; i < set->capacity; i++) {
        if (!set->slots[i].key.data) continue;
        value_pack(out, set->slots[i].value);
        buffer_put_int(out, set->slots[i].records);
    }
}

static void distinct_merge(UNUSED const struct accumulator *accumulator, void *part,
                           const struct merging *merging) {
    struct cursor *packed = merging->packed;
    struct buffer key = {0};
    for (uint64_t left = cursor_uint(packed); left && !packed->failed; left--) {
        struct member *member =
            member_of(part, value_unpack(packed, merging->arena), &key, merging->arena);
        if (__builtin_add_overflow(member->records, cursor_int(packed), &member->records))
            packed->failed = true;
    }
    buffer_release(&key);
}

const struct accumulator_type distinct_type = {sizeof(struct set), VIEW_VALUES, distinct_fold,
                                               distinct_pack, distinct_merge};
