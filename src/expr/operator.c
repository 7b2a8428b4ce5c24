/* operator.c: arithmetic, bits, `||` and `.`. */
#include "base/text.h"
#include "expr/node.h"
#include "record/unicode.h"
#include <math.h>

static inline double as_double(struct value number) {
    return number.type == VALUE_INT ? (double)number.integer : number.real;
}

static inline bool is_computed_number(struct value value) {
    return value.type == VALUE_INT || value.type == VALUE_FLOAT;
}

/* False on overflow, which a division by zero also is. */
static inline __attribute__((always_inline)) bool calculate(int sign, struct value a,
                                                            struct value b, struct value *out) {
    if (sign != '/' && a.type == VALUE_INT && b.type == VALUE_INT) {
        int64_t result;
        bool overflow = sign == '+'   ? __builtin_add_overflow(a.integer, b.integer, &result)
                        : sign == '-' ? __builtin_sub_overflow(a.integer, b.integer, &result)
                                      : __builtin_mul_overflow(a.integer, b.integer, &result);
        *out = value_int(result);
        return !overflow;
    }
    double x = as_double(a), y = as_double(b);
    if (sign == '/' && y == 0) return false;
    *out = value_float(sign == '+' ? x + y : sign == '-' ? x - y : sign == '*' ? x * y : x / y);
    return isfinite(out->real);
}

static bool fail_zero(struct call *call) {
    return call_fail(call, "division by zero (nullif(divisor, 0) would make it null)");
}

static bool arithmetic(struct call *call) {
    int sign = call->node->function->variant;
    if (calculate(sign, call->args[0], call->args[1], &call->result)) return true;
    return sign == '/' && as_double(call->args[1]) == 0 ? fail_zero(call) : call_overflow(call);
}

static inline __attribute__((always_inline)) void calculate_rows(int sign, struct call *call,
                                                                 const struct scope *scope,
                                                                 const struct vector *args,
                                                                 struct value *results) {
    struct vector left = args[0], right = args[1];
    for (uint32_t row = 0, count = scope->chunk->count; row < count; row++) {
        struct value a = vector_at(left, row), b = vector_at(right, row);
        if (UNLIKELY(!is_computed_number(a) || !is_computed_number(b) ||
                     !calculate(sign, a, b, &results[row])))
            results[row] = call_row(call, scope, args, row);
    }
}

static struct vector eval_arithmetic(const struct expr *node, const struct scope *scope) {
    struct vector args[2];
    for (size_t i = 0; i < 2; i++) args[i] = node_eval(node->args[i], scope);
    struct value *results = scope_results(scope);
    struct call call = call_start(node, scope->chunk->arena);
    switch (node->function->variant) { /* A loop is compiled for each. */
    case '+': calculate_rows('+', &call, scope, args, results); break;
    case '-': calculate_rows('-', &call, scope, args, results); break;
    case '*': calculate_rows('*', &call, scope, args, results); break;
    default: calculate_rows('/', &call, scope, args, results);
    }
    call_finish(&call);
    return vector_of(results);
}

static bool divide_whole(struct call *call) {
    struct value a = call->args[0], b = call->args[1];
    if (as_double(b) == 0) return fail_zero(call);
    if (a.type != VALUE_INT || b.type != VALUE_INT)
        return give_float(call, as_double(a) / as_double(b));
    return a.integer == INT64_MIN && b.integer == -1 ? call_overflow(call)
                                                     : give_int(call, a.integer / b.integer);
}

bool remainder_of(struct call *call) {
    struct value a = call->args[0], b = call->args[1];
    if (as_double(b) == 0) return fail_zero(call);
    if (a.type != VALUE_INT || b.type != VALUE_INT)
        return give_float(call, fmod(as_double(a), as_double(b)));
    return give_int(call, b.integer == -1 ? 0 : a.integer % b.integer);
}

static bool negate(struct call *call) {
    struct value number = call->args[0];
    if (number.type == VALUE_FLOAT) return give_float(call, -number.real);
    return number.integer == INT64_MIN ? call_overflow(call) : give_int(call, -number.integer);
}

static bool identity(struct call *call) {
    return give(call, call->args[0]);
}

static bool bits(struct call *call) {
    int64_t a = call->args[0].integer, b = call->args[call->count - 1].integer;
    switch (call->node->function->variant) {
    case '&': return give_int(call, a & b);
    case '|': return give_int(call, a | b);
    case '~': return give_int(call, ~a);
    case '>': return give_int(call, b < 0 || b > 63 ? 0 : a >> b);
    default:
        if (a < 0 || b < 0) return call_fail(call, "a shift to the left takes no negative number");
        if (a == 0) return give_int(call, 0);
        return b > 62 || a > INT64_MAX >> b ? call_overflow(call) : give_int(call, a << b);
    }
}

static bool join(struct call *call) {
    if (call->args[0].type == VALUE_LIST && call->args[1].type == VALUE_LIST)
        return concat_lists(call);
    for (size_t i = 0; i < 2; i++) add_as_text(call, call->args[i]);
    return give_built(call, VALUE_TEXT);
}

struct value member_of(struct arena *arena, struct value object, struct str name) {
    struct value member = value_field(arena, object, name);
    if (member.type != VALUE_MISSING || object.type != VALUE_OBJECT) return member;
    struct str other = unicode_other_form(arena, name);
    return other.data ? value_field(arena, object, other) : member;
}

static struct vector eval_member(const struct expr *node, const struct scope *scope) {
    struct vector objects = node_eval(node->args[0], scope);
    struct str name = value_str(node->args[1]->constant);
    struct value *results = scope_results(scope);
    for (uint32_t row = 0; row < scope->chunk->count; row++)
        results[row] = scope_has(scope, row)
                           ? member_of(scope->chunk->arena, vector_at(objects, row), name)
                           : NULL_VALUE;
    return vector_of(results);
}

const struct function operators[] = {
    {FUNCTION("+", "nn", arithmetic), .column = eval_arithmetic, .variant = '+'},
    {FUNCTION("-", "nn", arithmetic), .column = eval_arithmetic, .variant = '-'},
    {FUNCTION("*", "nn", arithmetic), .column = eval_arithmetic, .variant = '*'},
    {FUNCTION("/", "nn", arithmetic), .column = eval_arithmetic, .variant = '/'},
    {FUNCTION("//", "nn", divide_whole)},
    {FUNCTION("%", "nn", remainder_of)},
    {FUNCTION("negate", "n", negate)},
    {FUNCTION("positive", "n", identity)},
    {FUNCTION("&", "ii", bits), .variant = '&'},
    {FUNCTION("|", "ii", bits), .variant = '|'},
    {FUNCTION("~", "i", bits), .variant = '~'},
    {FUNCTION("<<", "ii", bits), .variant = '<'},
    {FUNCTION(">>", "ii", bits), .variant = '>'},
    {FUNCTION("||", "aa", join)},
    {FUNCTION(".", "aa", NULL), .column = eval_member},
    {FUNCTION("earlier", "Tv", time_shift), .variant = -1},
    {0},
};
