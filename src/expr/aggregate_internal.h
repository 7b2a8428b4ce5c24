/* aggregate_internal.h: what each kind of accumulator provides to a tally. */
#pragma once
#include "expr/aggregate.h"

enum operand_view { VIEW_VALUES, VIEW_NUMBERS, VIEW_COMPARABLES };

struct merging {
    struct cursor *packed;
    uint64_t order;
    struct arena *arena;
};

struct accumulator_type {
    size_t size;
    enum operand_view view; /* Of its argument. */
    /* The filter has been applied, and lists have been spread. */
    void (*fold)(const struct accumulator *accumulator, const struct folding *folding,
                 const struct operand *argument);
    void (*pack)(const struct accumulator *accumulator, const void *part, bool with_order,
                 struct buffer *out);
    void (*merge)(const struct accumulator *accumulator, void *part, const struct merging *merging);
};

extern const struct accumulator_type count_type, total_type, sum_type, moments_type, extreme_type,
    pick_type, quantile_type, estimate_type, distinct_type;

static inline void *folding_part(const struct folding *folding,
                                 const struct accumulator *accumulator, uint32_t index) {
    return folding->states[index] + accumulator->offset;
}
/* Of a VALUE_INT or a VALUE_FLOAT. */
static inline double number_real(struct value number) {
    return number.type == VALUE_INT ? (double)number.integer : number.real;
}
static inline bool operand_is_true(const struct operand *operand, uint32_t row) {
    return operand->values[row].type == VALUE_BOOL && operand->values[row].integer;
}

int64_t estimate_count(const void *part);
