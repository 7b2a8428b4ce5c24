/* compare.c: comparisons, BETWEEN, IN and LIKE. */
#include "base/text.h"
#include "expr/misread.h"
#include "expr/node.h"
#include "record/unicode.h"

/* A comparison's variant is the set of orders for which it holds. */
enum { UNKNOWN_ORDER = 0, LESS = 1, EQUAL = 2, GREATER = 4 };
#define ORDER_BIT(a, b) (1 + ((a) >= (b)) + 2 * ((a) > (b)))

static bool is_number(struct value value) {
    return value.type == VALUE_INT || value.type == VALUE_FLOAT || value.type == VALUE_NUMBER;
}

/* Reads `value` as the kind of thing that `other` is, where it can be. */
static struct value adapt(struct value value, struct value other) {
    struct value adapted;
    if (other.type == VALUE_TIME && value_to_time(value, &adapted)) return adapted;
    if (value.type != VALUE_TEXT) return value;
    if (is_number(other) && value_to_number(value, &adapted))
        return adapted.type == VALUE_FLOAT ? value_from_cell(value_str(value)) : adapted;
    if (other.type == VALUE_BOOL && value_to_truth(value, &adapted)) return adapted;
    return other.type == VALUE_BYTES ? value_view(VALUE_BYTES, value_str(value)) : value;
}

bool compare_values(struct arena *arena, struct value a, struct value b, int *order) {
    if (a.type == VALUE_TEXT && b.type == VALUE_TEXT) {
        a = value_text(unicode_compose(arena, value_str(a)));
        b = value_text(unicode_compose(arena, value_str(b)));
    } else if (a.type != b.type) {
        a = adapt(a, b);
        b = adapt(b, a);
    }
    if (value_is_null(a) || value_is_null(b)) return false;
    *order = a.type == VALUE_TIME && b.type == VALUE_TIME
                 ? (a.integer > b.integer) - (a.integer < b.integer)
                 : value_compare(a, b);
    return true;
}

/* Text sorts after every number and time. So one of those in a spelling that was not read would
 * pass or fail any such test, whatever it says. Gives what the text should have been, or NULL. */
static const char *misread_as(struct value text, struct value other, bool ordering) {
    if (text.type != VALUE_TEXT) return NULL;
    if (other.type == VALUE_TIME)
        return (ordering ? has_digit : starts_as_date)(value_str(text)) ? A_TIME : NULL;
    if (!ordering || !is_number(other)) return NULL;
    return looks_like_number(value_str(text)) ? "a number" : NULL;
}

/* *order is LESS, EQUAL, GREATER or UNKNOWN_ORDER. `ordering` says that more than equality counts.
 */
static bool compare_in_call(struct call *call, struct value a, struct value b, bool ordering,
                            int *order) {
    if (a.type != b.type) {
        a = adapt(a, b);
        b = adapt(b, a);
        const char *wanted = misread_as(a, b, ordering);
        if (wanted) return call_fail_not(call, a, wanted);
        if ((wanted = misread_as(b, a, ordering))) return call_fail_not(call, b, wanted);
    }
    int sign;
    *order = compare_values(call->arena, a, b, &sign) ? ORDER_BIT(sign, 0) : UNKNOWN_ORDER;
    return true;
}

static struct value compare_slowly(const struct expr *node, const struct scope *scope, uint32_t row,
                                   struct value a, struct value b) {
    if (!scope_has(scope, row)) return NULL_VALUE;
    struct call call; /* Only what a failure needs. */
    call.arena = scope->chunk->arena;
    int holds = node->function->variant, order = UNKNOWN_ORDER;
    if (!compare_in_call(&call, a, b, holds != EQUAL && holds != (LESS | GREATER), &order))
        node_fail(node, scope, row, call.failure);
    return order ? value_bool(holds & order) : NULL_VALUE;
}

/* Text that equals only the same bytes, or the same with its accents in the other form. */
static bool is_plain_text(struct value value) {
    struct value time;
    return value.type == VALUE_TEXT && !value_to_time(value, &time) &&
           !value_to_number(value, &time);
}

/* Literal text that reads as a time is one, so that it is read once, and meets epoch times. */
static bool prepare_operands(struct expr *node, struct arena *arena, struct error *err UNUSED) {
    for (size_t i = 0; i < node->count; i++) {
        struct expr *arg = node->args[i];
        int64_t time_us;
        if (arg->kind != NODE_CONSTANT || arg->constant.type != VALUE_TEXT) continue;
        struct str text = unicode_compose(arena, value_str(arg->constant));
        node->start.args[i] = arg->constant =
            time_parse(text, &time_us) ? value_time(time_us) : value_text(text);
    }
    return true;
}

static void compare_with_text(struct value *results, const struct value *values, struct value text,
                              const struct expr *node, const struct scope *scope) {
    int holds = node->function->variant;
    bool ascii = unicode_is_ascii(value_str(text));
    for (uint32_t row = 0, count = scope->chunk->count; row < count; row++) {
        struct value value = values[row];
        if (LIKELY(value.type == VALUE_TEXT && ascii))
            results[row] =
                value_bool(str_equal(value_str(value), value_str(text)) == (holds == EQUAL));
        else
            results[row] = compare_slowly(node, scope, row, value, text);
    }
}

static struct vector eval_compare(const struct expr *node, const struct scope *scope) {
    struct vector left = node_eval(node->args[0], scope), right = node_eval(node->args[1], scope);
    struct value *results = scope_results(scope);
    int holds = node->function->variant;
    if ((holds == EQUAL || holds == (LESS | GREATER)) && left.mask && !right.mask &&
        is_plain_text(*right.values)) {
        compare_with_text(results, left.values, *right.values, node, scope);
        return vector_of(results);
    }
    uint32_t row = 0, count = scope->chunk->count;
    if (left.mask && !right.mask && right.values->type == VALUE_INT)
        for (int64_t b = right.values->integer; row < count && left.values[row].type == VALUE_INT;
             row++)
            results[row] = value_bool(holds & ORDER_BIT(left.values[row].integer, b));
    for (; row < count; row++) {
        const struct value *a = &left.values[row & left.mask], *b = &right.values[row & right.mask];
        if (LIKELY(a->type == VALUE_INT && b->type == VALUE_INT))
            results[row] = value_bool(holds & ORDER_BIT(a->integer, b->integer));
        else if (a->type == VALUE_FLOAT && b->type == VALUE_FLOAT)
            results[row] = value_bool(holds & ORDER_BIT(a->real, b->real));
        else
            results[row] = compare_slowly(node, scope, row, *a, *b);
    }
    return vector_of(results);
}

static bool between(struct call *call) {
    int low = UNKNOWN_ORDER, high = UNKNOWN_ORDER;
    if (!compare_in_call(call, call->args[0], call->args[1], true, &low) ||
        !compare_in_call(call, call->args[0], call->args[2], true, &high))
        return false;
    if (low == LESS || high == GREATER) return give_bool(call, false);
    return give(call, low && high ? value_bool(true) : NULL_VALUE);
}

static bool is_distinct(struct call *call) {
    int order;
    if (compare_values(call->arena, call->args[0], call->args[1], &order))
        return give_bool(call, order != 0);
    return give_bool(call, value_is_null(call->args[0]) != value_is_null(call->args[1]));
}

static int order_same_type(const void *left, const void *right) {
    const struct value *a = left, *b = right;
    if (a->type == VALUE_TEXT) return str_compare(value_str(*a), value_str(*b));
    return (a->integer > b->integer) - (a->integer < b->integer);
}

/* A list of integers, or of plain text, is sorted, to be searched by halves. */
static bool prepare_in(struct expr *node, struct arena *arena, struct error *err) {
    prepare_operands(node, arena, err);
    struct value *sorted = ARENA_ARRAY(arena, struct value, node->count - 1);
    for (size_t i = 1; i < node->count; i++) {
        struct value item = sorted[i - 1] = node->args[i]->constant;
        if (node->args[i]->kind != NODE_CONSTANT || item.type != sorted[0].type ||
            (item.type != VALUE_INT && !is_plain_text(item)))
            return true;
    }
    qsort(sorted, node->count - 1, sizeof *sorted, order_same_type);
    node->prepared = sorted;
    return true;
}

static bool is_in(struct call *call) {
    const struct value *sorted = call->node->prepared;
    struct value wanted = call->args[0];
    if (sorted && wanted.type == sorted[0].type) {
        if (wanted.type == VALUE_TEXT)
            wanted = value_text(unicode_compose(call->arena, value_str(wanted)));
        return give_bool(
            call, bsearch(&wanted, sorted, call->count - 1, sizeof *sorted, order_same_type));
    }
    bool unknown = false;
    for (size_t i = 1; i < call->count; i++) {
        int order = UNKNOWN_ORDER;
        if (!compare_in_call(call, wanted, call->args[i], false, &order)) return false;
        if (order == EQUAL) return give_bool(call, true);
        unknown |= order == UNKNOWN_ORDER;
    }
    return give(call, unknown ? NULL_VALUE : value_bool(false));
}

/* After a mismatch only the last `%` needs to take more, so this never backtracks further. */
static bool matches_like(struct str text, struct str pattern, int escape) {
    const char *at = text.data, *end = at + text.size, *retry_at = NULL;
    const char *next = pattern.data, *last = next + pattern.size, *retry_next = NULL;
    while (at < end) {
        bool escaped = next + 1 < last && *next == escape;
        if (!escaped && next < last && *next == '%') {
            retry_next = ++next;
            retry_at = at;
            if (next == last) return true;
        } else if (!escaped && next < last && *next == '_') {
            unicode_next(&at, end);
            next++;
        } else if (next < last && next[escaped] == *at) {
            next += 1 + escaped;
            at++;
        } else if (retry_next) {
            unicode_next(&retry_at, end);
            at = retry_at;
            next = retry_next;
        } else {
            return false;
        }
    }
    while (next < last && *next == '%' && escape != '%') next++;
    return next == last;
}

static bool like(struct call *call) {
    struct str text = text_arg(call, 0), pattern = text_arg(call, 1),
               escape = call->count > 2 ? text_arg(call, 2) : STR("");
    if (escape.size > 1) return call_fail_not(call, call->args[2], "one ASCII character");
    if (call->node->function->variant) {
        text = unicode_lower(call->arena, text);
        pattern = unicode_lower(call->arena, pattern);
        escape = unicode_lower(call->arena, escape);
    }
    return give_bool(call, matches_like(text, pattern, escape.size ? escape.data[0] : 0x100));
}

#define COMPARISON(sign, holds)                                                                    \
    {                                                                                              \
        FUNCTION(sign, "aa", NULL), .column = eval_compare, .prepare = prepare_operands,           \
                                    .variant = (holds)                                             \
    }

const struct function comparisons[] = {
    COMPARISON("=", EQUAL),
    COMPARISON("<>", LESS | GREATER),
    COMPARISON("<", LESS),
    COMPARISON("<=", LESS | EQUAL),
    COMPARISON(">", GREATER),
    COMPARISON(">=", GREATER | EQUAL),
    {FUNCTION("between", "aaa", between), .sees_null = true, .prepare = prepare_operands},
    {FUNCTION("is_distinct", "aa", is_distinct), .sees_null = true, .prepare = prepare_operands},
    {FUNCTION("in", "aa*", is_in), .sees_null = true, .prepare = prepare_in},
    {FUNCTION("like", "tt|t", like)},
    {FUNCTION("ilike", "tt|t", like), .variant = 1},
    {0},
};
