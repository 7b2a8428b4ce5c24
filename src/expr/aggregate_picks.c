/* aggregate_picks.c: accumulators that keep one of the values: min, max, first, last, min_by... */
#include "base/text.h"
#include "expr/aggregate_internal.h"
#include "record/time.h"

#define HELD_INLINE 24 /* A time with milliseconds fits. */

/* A copy of a value whose room is used again when it is replaced. */
struct held {
    uint8_t type, flags;
    uint8_t rank_type; /* Of its comparable; zero if that is the value itself. */
    bool outside;
    uint32_t size;
    int64_t rank; /* The comparable's bits. */
    union {
        int64_t integer;
        char text[HELD_INLINE];
        struct {
            char *data;
            size_t capacity;
        } far;
    };
};

struct pick {
    struct held value, by;
    uint64_t order;
};

struct value value_comparable(struct value value) {
    struct value number;
    int64_t time_us;
    if (value.type == VALUE_NUMBER) return value_to_number(value, &number) ? number : value;
    if (value.type != VALUE_TEXT) return value;
    if (value.flags & TEXT_NULL_WORD) return NULL_VALUE;
    if (value.size <= 20 && value_from_cell(value_str(value)).type == VALUE_INT)
        return value_from_cell(value_str(value));
    return time_parse(value_str(value), &time_us) ? value_time(time_us) : value;
}

void value_add_sort_key(struct buffer *out, struct value value) {
    int64_t time_us;
    bool is_time = value.type == VALUE_TEXT &&
                   value_from_cell(value_str(value)).type != VALUE_INT &&
                   time_parse(value_str(value), &time_us);
    value_add_key(out, is_time ? value_time(time_us) : value);
}

static inline struct value held_value(const struct held *held) {
    struct value value = {.type = held->type, .flags = held->flags, .size = held->size};
    if (!value_has_text(value))
        value.integer = held->integer;
    else
        value.text = held->outside ? held->far.data : held->text;
    return value;
}

static inline struct value held_comparable(const struct held *held) {
    if (!held->rank_type) return held_value(held);
    return (struct value){.type = held->rank_type, .integer = held->rank};
}

static void hold(struct held *held, struct value value, struct value comparable,
                 struct arena *arena) {
    held->type = value.type;
    held->flags = value.flags & (TEXT_PLAIN | TEXT_NULL_WORD);
    held->size = value.size;
    held->rank_type = value_has_text(comparable) ? 0 : comparable.type;
    held->rank = comparable.integer;
    if (!value_has_text(value)) {
        held->outside = false;
        held->integer = value.integer;
    } else if (held->outside && value.size <= held->far.capacity) {
        memcpy(held->far.data, value.text, value.size);
    } else if (value.size <= HELD_INLINE) {
        held->outside = false;
        memcpy(held->text, value.text, value.size);
    } else {
        held->outside = true;
        held->far.capacity = value.size + value.size / 4;
        held->far.data = memcpy(arena_alloc(arena, held->far.capacity), value.text, value.size);
    }
}

#define RANK_LEFT_OUT 0x7f

/* Text is followed by its comparable. In the store, working that out again costs less than keeping
 * it. */
static void held_pack(const struct held *held, bool with_rank, struct buffer *out) {
    struct value value = held_value(held);
    value_pack(out, value);
    if (!value_has_text(value)) return;
    buffer_add_char(out, (char)(held->rank_type && !with_rank ? RANK_LEFT_OUT : held->rank_type));
    if (held->rank_type && with_rank) buffer_add(out, &held->rank, sizeof held->rank);
}

static struct value held_unpack(const struct merging *merging, struct value *comparable) {
    struct value value = value_unpack(merging->packed, merging->arena);
    uint64_t rank_type = value_has_text(value) ? cursor_uint(merging->packed) : 0;
    *comparable = rank_type == RANK_LEFT_OUT ? value_comparable(value) : value;
    if (!rank_type || rank_type == RANK_LEFT_OUT) return value;
    struct str bits = cursor_take(merging->packed, sizeof comparable->integer);
    if (rank_type >= VALUE_NUMBER) merging->packed->failed = true;
    *comparable = (struct value){.type = (uint8_t)rank_type};
    if (merging->packed->failed) return *comparable = MISSING_VALUE;
    memcpy(&comparable->integer, bits.data, bits.size);
    return value;
}

static inline int compare_held(struct value value, struct value comparable,
                               const struct held *held) {
    struct value other = held_comparable(held);
    if (LIKELY(comparable.type == other.type)) {
        if (other.type == VALUE_INT || other.type == VALUE_TIME)
            return (comparable.integer > other.integer) - (comparable.integer < other.integer);
        if (other.type == VALUE_FLOAT && comparable.real != other.real)
            return comparable.real > other.real ? 1 : -1;
    }
    if (value_is_null(comparable) || value_is_null(other))
        return value_is_null(other) - value_is_null(comparable);
    return value_compare(value, held_value(held));
}

/* Settles a tie, such as 1 against 1.0, the same way whichever came first. */
static bool is_spelt_before(struct value value, const struct held *held) {
    if (value.type != held->type) return value.type < held->type;
    if (!value_has_text(value)) return value.integer > held->integer;
    return str_compare(value_str(value), value_str(held_value(held))) < 0;
}

static inline void extreme_offer(struct held *held, bool greatest, struct value value,
                                 struct value comparable, struct arena *arena) {
    if (value_is_null(comparable)) return;
    if (held->type) {
        int order = compare_held(value, comparable, held);
        if (order ? (order > 0) != greatest : !is_spelt_before(value, held)) return;
    }
    hold(held, value, comparable, arena);
}

/* Most values are plainly no new extreme. */
static inline bool falls_short(const struct held *held, bool greatest,
                               const struct value *comparable) {
    if (comparable->type != held->rank_type) return false;
    if (comparable->type == VALUE_FLOAT) {
        double rank;
        memcpy(&rank, &held->rank, sizeof rank);
        return greatest ? comparable->real < rank : comparable->real > rank;
    }
    return (comparable->type == VALUE_INT || comparable->type == VALUE_TIME) &&
           (greatest ? comparable->integer < held->rank : comparable->integer > held->rank);
}

/* Those are sifted out first, with no branch on which they are. */
static void extreme_fold(const struct accumulator *accumulator, const struct folding *folding,
                         const struct operand *argument) {
    char *const *states = folding->states;
    const uint32_t *rows = folding->rows;
    const struct value *comparables = argument->comparables;
    uint32_t *entries = ARENA_ARRAY(folding->scratch, uint32_t, folding->count);
    size_t offset = accumulator->offset, count = 0;
    bool greatest = accumulator->greatest;
    for (size_t i = 0, all = folding->count; i < all; i++) {
        entries[count] = (uint32_t)i;
        count += !falls_short((const struct held *)(states[i] + offset), greatest,
                              &comparables[rows[i]]);
    }
    for (size_t i = 0; i < count; i++) {
        uint32_t row = rows[entries[i]];
        extreme_offer((struct held *)(states[entries[i]] + offset), greatest, argument->values[row],
                      comparables[row], folding->arena);
    }
}

static void extreme_pack(UNUSED const struct accumulator *accumulator, const void *part,
                         bool with_order, struct buffer *out) {
    held_pack(part, with_order, out);
}

static void extreme_merge(const struct accumulator *accumulator, void *part,
                          const struct merging *merging) {
    struct value comparable, value = held_unpack(merging, &comparable);
    extreme_offer(part, accumulator->greatest, value, comparable, merging->arena);
}

const struct accumulator_type extreme_type = {sizeof(struct held), VIEW_COMPARABLES, extreme_fold,
                                              extreme_pack, extreme_merge};

struct candidate {
    struct value value, by, comparable;
    uint64_t order;
};

static void pick_offer(struct pick *pick, bool greatest, const struct candidate *candidate,
                       struct arena *arena) {
    if (pick->value.type) {
        int order = compare_held(candidate->by, candidate->comparable, &pick->by);
        if ((order ? order > 0 : candidate->order > pick->order) != greatest) return;
    }
    struct value value = value_is_null(candidate->value) ? NULL_VALUE : candidate->value;
    hold(&pick->value, value, value, arena);
    hold(&pick->by, candidate->by, candidate->comparable, arena);
    pick->order = candidate->order;
}

static void pick_fold(const struct accumulator *accumulator, const struct folding *folding,
                      const struct operand *argument) {
    const struct operand *by = accumulator->by >= 0 ? &folding->operands[accumulator->by] : NULL;
    for (uint32_t i = 0; i < folding->count; i++) {
        uint32_t row = folding->rows[i];
        struct candidate candidate = {argument->values[row], by ? by->values[row] : NULL_VALUE,
                                      by ? by->comparables[row] : NULL_VALUE, folding->order + row};
        if (accumulator->keeps_nulls ||
            (!value_is_null(candidate.value) && !value_is_null(candidate.comparable)))
            pick_offer(folding_part(folding, accumulator, i), accumulator->greatest, &candidate,
                       folding->arena);
    }
}

static void pick_pack(UNUSED const struct accumulator *accumulator, const void *part,
                      bool with_order, struct buffer *out) {
    const struct pick *pick = part;
    held_pack(&pick->value, with_order, out);
    if (!pick->value.type) return;
    held_pack(&pick->by, with_order, out);
    buffer_put_uint(out, with_order ? pick->order : 0);
}

static void pick_merge(const struct accumulator *accumulator, void *part,
                       const struct merging *merging) {
    struct candidate candidate;
    candidate.value = held_unpack(merging, &candidate.comparable);
    if (candidate.value.type == VALUE_MISSING) return;
    candidate.by = held_unpack(merging, &candidate.comparable);
    candidate.order = cursor_uint(merging->packed);
    if (merging->order) candidate.order = merging->order;
    pick_offer(part, accumulator->greatest, &candidate, merging->arena);
}

const struct accumulator_type pick_type = {sizeof(struct pick), VIEW_VALUES, pick_fold, pick_pack,
                                           pick_merge};

struct value accumulated_value(const char *part) {
    return held_value((const struct held *)part);
}
