/* scan_layout.h: matches records against the layout of an earlier one.
 *
 * Within a record, each value's place depends on the length of the one before, so a processor
 * would spend its time waiting. Here one step is taken in a whole group of records before the next,
 * in a loop made for that kind of value whose rounds are independent of each other. */
#pragma once
#include "format/scan_json.h"

/* Where a record that failed to match stays. No pattern matches here. */
static const char nowhere[2 * READ_PADDING];

INLINE uint32_t mask_misfit(const char *at, const struct pattern *pattern) {
#define IS_MISFIT(i)                                                                               \
    ((vector)((unsigned_vector)(load(at + (i)) ^ load(pattern->flip + (i))) +                      \
              (unsigned_vector)load(pattern->shift + (i))) > load(pattern->bound + (i))) |         \
        (load(at + (i)) == load(pattern->barred + (i)))
    return MASK(IS_MISFIT);
}

/* For a value that is not of the expected kind, or not of its simplest form. */
OUTLINE const char *take_any(struct step *step, const struct json_target *target, const char *at,
                             struct value *out) {
    uint32_t size = step->size - (step->kind == STEP_TEXT || step->kind == STEP_LONG_TEXT);
    if (at == nowhere || mask_misfit(at, &step->pattern) & low_bits(size)) return nowhere;
    const char *value = at + size;
    if (!memcmp(value, "null", 4)) {
        if (out) *out = NULL_VALUE;
        return value + 4;
    }
    const char *end = skip_value(value, SCAN_DEPTH_MAX / 2);
    if (!end) return nowhere;
    struct str json = {value, (size_t)(end - value)};
    if (out) *out = make_value(target, json);
    if (step->kind == STEP_TEXT && json.size > 33) step->kind = STEP_LONG_TEXT;
    if (step->kind == STEP_INTEGER && *value != '"' && *value <= '9') step->kind = STEP_DECIMAL;
    if (step->kind == STEP_INTEGER && *value == '"') step->kind = STEP_ANY;
    return end;
}

/* NULL if the value is not simply of this kind. What follows it is the next pattern's to check. */
INLINE const char *take_simple(enum step_kind kind, const char *at, char follower,
                               struct value *out) {
    if (kind == STEP_TEXT || kind == STEP_LONG_TEXT) {
        const char *end =
            kind == STEP_TEXT ? at + lowest(mask_special(at) | 1ULL << 32) : find_special_128(at);
        if (UNLIKELY(*end != '"')) return NULL;
        if (out) *out = plain_text(at, (size_t)(end - at));
        return end + 1;
    }
    if (kind == STEP_BOOLEAN) {
        bool truth = !memcmp(at, "true", 4),
             falsity = (load_word(at) << 24) == (load_word("false\0\0") << 24);
        if (UNLIKELY(truth + falsity == 0)) return NULL;
        if (out) *out = value_bool(truth);
        return at + 5 - truth;
    }
    if (kind == STEP_INTEGER) {
        size_t size = lowest(~(uint64_t)mask_digit(at));
        size_t longest = *at == '0' ? 1 : SAFE_DIGITS;
        if (UNLIKELY(size - 1 >= longest) || UNLIKELY(at[size] != follower)) return NULL;
        if (out) *out = value_int(digits_value(at, size));
        return at + size;
    }
    struct numeral numeral = read_numeral(at, mask_digit(at));
    if (UNLIKELY(!numeral.valid) || UNLIKELY(at[numeral.size] != follower)) return NULL;
    if (out) *out = numeral_value(at, numeral);
    return at + numeral.size;
}

/* `kind`, and whether there is an `out`, are constants in each copy of this loop. Records that it
 * cannot take are left for afterwards: a call inside would push its constants out of registers. */
INLINE uint64_t take_step(enum step_kind kind, const struct step *step, const char **places,
                          uint32_t count, struct value *out) {
    const struct pattern pattern = step->pattern;
    char follower = step->follower;
    size_t size = step->size;
    uint32_t wanted = (uint32_t)low_bits(size);
    uint64_t left = 0;
    for (size_t row = 0; row < count; row++) {
        const char *at = places[row];
        if (UNLIKELY(mask_misfit(at, &pattern) & wanted))
            at = NULL;
        else if (kind == STEP_PATTERN)
            at += size;
        else
            at = take_simple(kind, at + size, follower, out ? &out[row] : NULL);
        if (LIKELY(at))
            places[row] = at;
        else
            left |= 1ULL << row;
    }
    return left;
}

INLINE uint64_t take_step_of(enum step_kind kind, const struct step *step, const char **places,
                             uint32_t count, struct value *out) {
    return out ? take_step(kind, step, places, count, out)
               : take_step(kind, step, places, count, NULL);
}

INLINE uint64_t note_fixed(bool text, const struct step *step, const char **places, uint32_t count,
                           struct value *out) {
    size_t ahead = step->ahead, size = step->size;
    for (size_t row = 0; row < count; row++) {
        const char *at = places[row] + ahead;
        out[row] = text ? plain_text(at, size) : value_int(digits_value(at, size));
    }
    return 0;
}

OUTLINE uint64_t take_any_step(const struct step *step, const char **places, uint32_t count,
                               struct value *out) {
    switch (step->kind) {
    case STEP_PATTERN: return take_step(STEP_PATTERN, step, places, count, NULL);
    case STEP_TEXT: return take_step_of(STEP_TEXT, step, places, count, out);
    case STEP_LONG_TEXT: return take_step_of(STEP_LONG_TEXT, step, places, count, out);
    case STEP_INTEGER: return take_step_of(STEP_INTEGER, step, places, count, out);
    case STEP_DECIMAL: return take_step_of(STEP_DECIMAL, step, places, count, out);
    case STEP_BOOLEAN: return take_step_of(STEP_BOOLEAN, step, places, count, out);
    case STEP_FIXED_TEXT: return note_fixed(true, step, places, count, out);
    case STEP_FIXED_INTEGER: return note_fixed(false, step, places, count, out);
    default: return low_bits(count);
    }
}

static TARGET uint64_t match_layout(struct layout *layout, const struct json_target *target,
                                    const struct str *records, uint32_t first, uint32_t count) {
    const char *places[GROUP_ROWS];
    records += first;
    for (uint32_t row = 0; row < count; row++) places[row] = records[row].data;
    for (struct step *step = layout->steps; step < layout->steps + layout->count; step++) {
        bool needed = step->column < target->keys->count;
        struct value *out = needed ? target->columns[step->column] + first : NULL;
        EACH_BIT (row, take_any_step(step, places, count, out)) {
            places[row] = step->kind == STEP_PATTERN
                              ? nowhere
                              : take_any(step, target, places[row], out ? &out[row] : NULL);
        }
    }
    uint64_t missed = 0;
    for (uint32_t row = 0; row < count; row++)
        if (UNLIKELY(places[row] != records[row].data + records[row].size)) missed |= 1ULL << row;
    return missed;
}
