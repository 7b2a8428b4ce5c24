/* aggregate_sums.c: counts, sums and moments. */
#include "expr/aggregate_internal.h"
#include <math.h>

static void count_fold(const struct accumulator *accumulator, const struct folding *folding,
                       const struct operand *argument) {
    char *const *states = folding->states;
    size_t count = folding->count, offset = accumulator->offset;
    if (!argument)
        for (size_t i = 0; i < count; i++) ++*(int64_t *)(states[i] + offset);
    else
        for (size_t i = 0; i < count; i++)
            *(int64_t *)(states[i] + offset) += !value_is_null(argument->values[folding->rows[i]]);
}

static void count_pack(UNUSED const struct accumulator *accumulator, const void *part,
                       UNUSED bool with_order, struct buffer *out) {
    buffer_put_uint(out, *(const uint64_t *)part);
}

static void count_merge(UNUSED const struct accumulator *accumulator, void *part,
                        const struct merging *merging) {
    *(uint64_t *)part += cursor_uint(merging->packed);
}

const struct accumulator_type count_type = {sizeof(int64_t), VIEW_VALUES, count_fold, count_pack,
                                            count_merge};
const struct accumulator_type total_type = {sizeof(int64_t), VIEW_VALUES, NULL, count_pack,
                                            count_merge};

typedef __int128 wide_int __attribute__((aligned(8)));

/* Integers and floats are summed apart, so that the integers stay exact. */
struct sum {
    uint64_t count;
    wide_int integers;
    double reals, lost; /* `lost` is what rounding took from `reals`. */
    bool has_reals;
};

/* Knuth's two-sum, which needs no branch. */
static inline void add_real(struct sum *sum, double real) {
    double total = sum->reals + real, taken = total - sum->reals;
    sum->lost += (sum->reals - (total - taken)) + (real - taken);
    sum->reals = total;
    sum->has_reals = true;
}

static void sum_fold(const struct accumulator *accumulator, const struct folding *folding,
                     const struct operand *argument) {
    char *const *states = folding->states;
    const uint32_t *rows = folding->rows;
    const struct value *numbers = argument->numbers;
    for (size_t i = 0, count = folding->count, offset = accumulator->offset; i < count; i++) {
        struct sum *sum = (struct sum *)(states[i] + offset);
        const struct value *number = &numbers[rows[i]];
        if (number->type == VALUE_INT)
            sum->integers += number->integer;
        else if (number->type == VALUE_FLOAT)
            add_real(sum, number->real);
        else
            continue;
        sum->count++;
    }
}

enum { SUM_WIDE = 1, SUM_REALS = 2, SUM_FLAG_BITS = 2 };

static void sum_pack(UNUSED const struct accumulator *accumulator, const void *part,
                     UNUSED bool with_order, struct buffer *out) {
    const struct sum *sum = part;
    bool wide = sum->integers != (int64_t)sum->integers;
    buffer_put_uint(out, sum->count << SUM_FLAG_BITS | (wide ? SUM_WIDE : 0) |
                             (sum->has_reals ? SUM_REALS : 0));
    buffer_put_int(out, (int64_t)sum->integers);
    if (wide) buffer_put_int(out, (int64_t)(sum->integers >> 64));
    if (!sum->has_reals) return;
    buffer_put_double(out, sum->reals);
    buffer_put_double(out, sum->lost);
}

static void sum_merge(UNUSED const struct accumulator *accumulator, void *part,
                      const struct merging *merging) {
    struct sum *sum = part;
    uint64_t head = cursor_uint(merging->packed);
    __int128 integers = cursor_int(merging->packed);
    if (head & SUM_WIDE)
        integers = cursor_int(merging->packed) * ((__int128)1 << 64) + (uint64_t)integers;
    sum->count += head >> SUM_FLAG_BITS;
    if (__builtin_add_overflow(sum->integers, integers, &sum->integers))
        merging->packed->failed = true;
    if (!(head & SUM_REALS)) return;
    add_real(sum, cursor_double(merging->packed));
    sum->lost += cursor_double(merging->packed);
}

const struct accumulator_type sum_type = {sizeof(struct sum), VIEW_NUMBERS, sum_fold, sum_pack,
                                          sum_merge};

double accumulated_real_sum(const char *part) {
    struct sum sum = *(const struct sum *)part;
    add_real(&sum, (double)sum.integers);
    return sum.reals + sum.lost;
}

struct value accumulated_sum(const char *part, struct arena *arena) {
    const struct sum *sum = (const struct sum *)part;
    if (!sum->count) return NULL_VALUE;
    if (sum->has_reals) return value_float(accumulated_real_sum(part));
    if (sum->integers == (int64_t)sum->integers) return value_int((int64_t)sum->integers);
    enum { DIGITS_MAX = 40 };
    char *end = (char *)arena_alloc(arena, DIGITS_MAX) + DIGITS_MAX, *at = end;
    for (__int128 rest = sum->integers; rest; rest /= 10)
        *--at = (char)('0' + abs((int)(rest % 10)));
    if (sum->integers < 0) *--at = '-';
    return value_view(VALUE_NUMBER, (struct str){at, (size_t)(end - at)});
}

/* Welford's update and Chan's merge: neither subtracts one large sum from another. */
struct moments {
    uint64_t count;
    double mean, squares;
};

static void moments_fold(const struct accumulator *accumulator, const struct folding *folding,
                         const struct operand *argument) {
    for (uint32_t i = 0; i < folding->count; i++) {
        struct value number = argument->numbers[folding->rows[i]];
        if (value_is_null(number)) continue;
        struct moments *moments = folding_part(folding, accumulator, i);
        double real = number_real(number), distance = real - moments->mean;
        moments->mean += distance / (double)++moments->count;
        moments->squares += distance * (real - moments->mean);
    }
}

static void moments_pack(UNUSED const struct accumulator *accumulator, const void *part,
                         UNUSED bool with_order, struct buffer *out) {
    const struct moments *moments = part;
    buffer_put_uint(out, moments->count);
    if (moments->count > 0) buffer_put_double(out, moments->mean);
    if (moments->count > 1) buffer_put_double(out, moments->squares);
}

static void moments_merge(UNUSED const struct accumulator *accumulator, void *part,
                          const struct merging *merging) {
    struct moments *moments = part, other = {.count = cursor_uint(merging->packed)};
    if (!other.count) return;
    other.mean = cursor_double(merging->packed);
    if (other.count > 1) other.squares = cursor_double(merging->packed);
    double distance = other.mean - moments->mean;
    double share = (double)other.count / (double)(moments->count + other.count);
    moments->squares += other.squares + (double)moments->count * share * distance * distance;
    moments->mean += distance * share;
    moments->count += other.count;
}

const struct accumulator_type moments_type = {sizeof(struct moments), VIEW_NUMBERS, moments_fold,
                                              moments_pack, moments_merge};

double accumulated_squares(const char *part) {
    return ((const struct moments *)part)->squares;
}
