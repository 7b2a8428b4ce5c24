/* aggregate.h: accumulators, the running state of aggregate functions.
 *
 * A `tally` lays out several accumulators in one fixed-size block, the state, which is empty when
 * zeroed. What does not fit there goes in an arena that must live as long as the state. States are
 * combined through their packed form, so partial results, spills and stored state share one path.
 * The result never depends on how the records were divided, but for the rounding of float sums.
 * A finished tally is read-only; a state belongs to one thread. */
#pragma once
#include "record/value.h"

enum accumulator_kind {
    ACCUMULATE_COUNT,    /* Records, or values that are not null. */
    ACCUMULATE_SUM,      /* With their count. */
    ACCUMULATE_MOMENTS,  /* For variance. */
    ACCUMULATE_EXTREME,  /* The least or greatest value. */
    ACCUMULATE_PICK,     /* The value of the record with the least or greatest `by`, or place. */
    ACCUMULATE_QUANTILE, /* A percentile sketch. */
    ACCUMULATE_ESTIMATE, /* HyperLogLog. */
    ACCUMULATE_DISTINCT, /* Each distinct value, to count them. */
    ACCUMULATE_TOTAL,    /* A count that its owner adds to; it reads no records. */
};

#define NO_OPERAND (-1)

struct accumulator {
    enum accumulator_kind kind;
    int argument, by, filter; /* Indices of operands, or NO_OPERAND. */
    bool greatest;            /* A tie then goes to the later record, and else to the earlier. */
    bool keeps_nulls;         /* For a pick: a null value or `by` still takes part. */
    size_t offset;            /* In the state; set by tally_add. */
};
#define ACCUMULATOR(kind_, operand)                                                                \
    ((struct accumulator){.kind = (kind_), .argument = (operand), .by = -1, .filter = -1})

struct tally {
    struct accumulator *items;
    size_t count, state_size;
    bool ordered; /* The order of records can matter. */
};
/* Returns the accumulator's index. An equal one that is there already is shared. */
size_t tally_add(struct tally *tally, struct arena *arena, struct accumulator accumulator);

/* A column that accumulators read. The caller sets `values`, and tally_prepare the rest. */
struct operand {
    const struct value *values;
    const struct value *numbers, *comparables;
    bool has_text; /* One of its comparables is text. */
};
/* Converts operands. For each record that has a value of the wrong type, sets reasons[row] if that
 * is NULL: such a record must not be folded. Returns whether there is one. */
bool tally_prepare(const struct tally *tally, struct operand *operands, const char *const *labels,
                   uint32_t count, const char **reasons, struct arena *scratch);

/* Record rows[i] goes into states[i]. Its place in the input is order + rows[i], above zero. */
struct folding {
    char *const *states;
    const uint32_t *rows;
    uint32_t count;
    const struct operand *operands;
    uint64_t order;
    struct arena *arena, *scratch; /* The states'; and one for this call. */
};
void tally_fold(const struct tally *tally, const struct folding *folding);

/* Stored. Unless `with_order`, its records will count as earlier than any others. */
void tally_pack(const struct tally *tally, const char *state, bool with_order, struct buffer *out);
/* Adds a packed state. An `order` other than zero replaces the
 * places that it holds. Damage sets packed->failed. */
void tally_merge(const struct tally *tally, char *state, struct cursor *packed, uint64_t order,
                 struct arena *arena);

/* Results. Each takes the accumulator's own part of a state. Text is borrowed from the state. */
int64_t accumulated_count(const struct accumulator *accumulator, const char *part);
/* Exact while all were integers. Null if there were none; not finite after an overflow. */
struct value accumulated_sum(const char *part, struct arena *arena);
double accumulated_real_sum(const char *part);
double accumulated_squares(const char *part);     /* Of moments: squared distances from the mean. */
struct value accumulated_value(const char *part); /* Of an extreme or a pick; missing if none. */

struct weighted {
    double value;
    uint64_t weight;
};
/* A sketch's values in rising order: exact up to 512 distinct ones, and then within 0.4%. */
struct distribution {
    struct weighted *items;
    size_t count;
    uint64_t weight;
};
struct distribution accumulated_distribution(const char *part, struct arena *arena);
/* Interpolates between neighbours. The distribution is not empty. */
double distribution_quantile(const struct distribution *distribution, double fraction);

/* The value as value_compare sees it: text becomes the number or time that it spells. A null word
 * becomes null. */
struct value value_comparable(struct value value);
/* Appends bytes that sort as value_compare does. None is a prefix of another. */
void value_add_sort_key(struct buffer *out, struct value value);

/* The aggregate functions of expressions. */
struct aggregate_function {
    const char *name, *signature, *help;
    enum accumulator_kind kind;
    unsigned arguments_min, arguments_max;
    bool greatest, keeps_nulls;
    bool takes_fraction; /* Its second argument is a constant from 0 to 1. */
    struct value (*result)(const struct accumulator *accumulator, const char *part, double fraction,
                           struct arena *arena);
};
extern const struct aggregate_function aggregate_functions[]; /* Ends with a row of zeros. */
const struct aggregate_function *aggregate_function_find(struct str name);
