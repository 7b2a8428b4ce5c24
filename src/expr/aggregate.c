/* aggregate.c: tallies, which check operands and drive their accumulators a column at a time. */
#include "base/number.h"
#include "expr/aggregate_internal.h"
#include "expr/node.h"
#include "format/scanners.h"
#include "record/time_run.h"

static const struct accumulator_type *const types[] = {
    [ACCUMULATE_COUNT] = &count_type,       [ACCUMULATE_SUM] = &sum_type,
    [ACCUMULATE_MOMENTS] = &moments_type,   [ACCUMULATE_EXTREME] = &extreme_type,
    [ACCUMULATE_PICK] = &pick_type,         [ACCUMULATE_QUANTILE] = &quantile_type,
    [ACCUMULATE_ESTIMATE] = &estimate_type, [ACCUMULATE_DISTINCT] = &distinct_type,
    [ACCUMULATE_TOTAL] = &total_type,
};

static bool accumulators_equal(const struct accumulator *a, const struct accumulator *b) {
    return a->kind == b->kind && a->argument == b->argument && a->by == b->by &&
           a->filter == b->filter && a->greatest == b->greatest && a->keeps_nulls == b->keeps_nulls;
}

size_t tally_add(struct tally *tally, struct arena *arena, struct accumulator accumulator) {
    for (size_t i = 0; i < tally->count; i++)
        if (accumulators_equal(&tally->items[i], &accumulator)) return i;
    accumulator.offset = tally->state_size;
    tally->state_size += types[accumulator.kind]->size;
    tally->ordered |= accumulator.kind == ACCUMULATE_PICK;
    ARENA_PUSH(arena, tally->items, tally->count, accumulator);
    return tally->count - 1;
}

static inline bool is_number_or_null(struct value value) {
    return (1 << VALUE_MISSING | 1 << VALUE_NULL | 1 << VALUE_INT | 1 << VALUE_FLOAT) >>
               value.type &
           1;
}

static bool all_are_numbers(const struct value *values, uint32_t count) {
    for (size_t i = 0; i < count; i++)
        if (!is_number_or_null(values[i])) return false;
    return true;
}

/* A copy in which decimals are doubles. *others is whether it still holds anything spelt. */
static struct value *with_doubles(const struct value *values, uint32_t count, bool *others,
                                  struct arena *scratch) {
    const struct scanners *scanners = scanners_best();
    struct value *out = ARENA_ARRAY(scratch, struct value, count);
    *others = false;
    for (size_t first = 0; first < count; first += GROUP_ROWS) {
        uint64_t left =
            scanners->read_decimals(values + first, MIN(count - first, GROUP_ROWS), out + first);
        for (; left; left &= left - 1) {
            size_t i = first + (size_t)__builtin_ctzll(left);
            out[i] = value_float(0);
            if (values[i].type == VALUE_NUMBER && parse_double(value_str(values[i]), &out[i].real))
                continue;
            out[i] = values[i];
            *others |= !is_number_or_null(values[i]);
        }
    }
    return out;
}

/* What is not a number stays as it is, for the check that follows. */
static void add_numbers(struct operand *operand, uint32_t count, struct arena *scratch) {
    const struct value *values = operand->numbers = operand->values;
    bool others = false;
    if (!all_are_numbers(values, count)) {
        struct value *numbers = with_doubles(values, count, &others, scratch);
        for (size_t i = 0; others && i < count; i++)
            if (!is_number_or_null(numbers[i]) && !value_to_number(values[i], &numbers[i]))
                numbers[i] = values[i];
        operand->numbers = numbers;
    }
    if (!others) operand->comparables = operand->numbers;
}

static void add_comparables(struct operand *operand, uint32_t count, struct arena *scratch) {
    const struct value *values = operand->comparables = operand->values;
    if (all_are_numbers(values, count)) return;
    bool others = true;
    if (values[0].type != VALUE_TEXT)
        operand->comparables = values = with_doubles(values, count, &others, scratch);
    if (!others) return;
    struct value *comparables = ARENA_ARRAY(scratch, struct value, count);
    struct time_run run = {0};
    for (size_t i = 0; i < count; i++) {
        __builtin_prefetch(values[MIN(i + 12, count - 1)].text);
        struct value value = values[i];
        int64_t time_us;
        /* With a colon there, it is no integer. */
        bool is_time = value.type == VALUE_TEXT && value.size > 16 && value.text[16] == ':' &&
                       !(value.flags & TEXT_NULL_WORD) &&
                       time_run_parse(&run, value_str(value), &time_us);
        comparables[i] = is_time ? value_time(time_us) : value_comparable(value);
        if (!is_time && comparables[i].type == VALUE_TEXT) operand->has_text = true;
    }
    operand->comparables = comparables;
}

static void add_view(struct operand *operand, enum operand_view view, uint32_t count,
                     struct arena *scratch) {
    if (view == VIEW_NUMBERS && !operand->numbers) add_numbers(operand, count, scratch);
    if (view == VIEW_COMPARABLES && !operand->comparables) add_comparables(operand, count, scratch);
}

static bool check_numbers(const struct accumulator *accumulator, const struct operand *operands,
                          const char *label, uint32_t count, const char **reasons,
                          struct arena *scratch) {
    const struct value *numbers = operands[accumulator->argument].numbers;
    if (numbers == operands[accumulator->argument].comparables) return false; /* All are. */
    bool found = false;
    for (uint32_t row = 0; row < count; row++) {
        if (is_number_or_null(numbers[row]) || reasons[row]) continue;
        if (accumulator->filter >= 0 && !operand_is_true(&operands[accumulator->filter], row))
            continue;
        reasons[row] =
            arena_printf(scratch, "%s must be a number, but is %s: %s", label,
                         value_type_name(numbers[row]), describe_value(scratch, numbers[row]));
        found = true;
    }
    return found;
}

bool tally_prepare(const struct tally *tally, struct operand *operands, const char *const *labels,
                   uint32_t count, const char **reasons, struct arena *scratch) {
    bool found = false;
    /* Numbers come first, since comparables can reuse them. */
    for (size_t i = 0; i < tally->count; i++) {
        const struct accumulator *item = &tally->items[i];
        if (types[item->kind]->view != VIEW_NUMBERS) continue;
        add_view(&operands[item->argument], VIEW_NUMBERS, count, scratch);
        found |= check_numbers(item, operands, labels[item->argument], count, reasons, scratch);
    }
    for (size_t i = 0; i < tally->count; i++) {
        const struct accumulator *item = &tally->items[i];
        if (item->argument >= 0)
            add_view(&operands[item->argument], types[item->kind]->view, count, scratch);
        if (item->by >= 0) add_view(&operands[item->by], VIEW_COMPARABLES, count, scratch);
    }
    return found;
}

static struct folding filtered(const struct folding *all, const struct operand *filter) {
    char **states = ARENA_ARRAY(all->scratch, char *, all->count);
    uint32_t *rows = ARENA_ARRAY(all->scratch, uint32_t, all->count);
    struct folding some = *all;
    some.count = 0;
    for (uint32_t i = 0; i < all->count; i++) {
        states[some.count] = all->states[i];
        rows[some.count] = all->rows[i];
        some.count += operand_is_true(filter, all->rows[i]);
    }
    some.states = states;
    some.rows = rows;
    return some;
}

void tally_fold(const struct tally *tally, const struct folding *folding) {
    for (size_t i = 0; i < tally->count; i++) {
        const struct accumulator *item = &tally->items[i];
        if (!types[item->kind]->fold) continue;
        struct folding chosen =
            item->filter >= 0 ? filtered(folding, &folding->operands[item->filter]) : *folding;
        const struct operand *argument =
            item->argument >= 0 ? &folding->operands[item->argument] : NULL;
        types[item->kind]->fold(item, &chosen, argument);
    }
}

void tally_pack(const struct tally *tally, const char *state, bool with_order, struct buffer *out) {
    for (size_t i = 0; i < tally->count; i++) {
        const struct accumulator *item = &tally->items[i];
        types[item->kind]->pack(item, state + item->offset, with_order, out);
    }
}

void tally_merge(const struct tally *tally, char *state, struct cursor *packed, uint64_t order,
                 struct arena *arena) {
    struct merging merging = {packed, order, arena};
    for (size_t i = 0; i < tally->count; i++) {
        const struct accumulator *item = &tally->items[i];
        types[item->kind]->merge(item, state + item->offset, &merging);
    }
}

int64_t accumulated_count(const struct accumulator *accumulator, const char *part) {
    if (accumulator->kind == ACCUMULATE_ESTIMATE) return estimate_count(part);
    return *(const int64_t *)part; /* Every kind that counts starts with its count. */
}
