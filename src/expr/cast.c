/* cast.c: CAST and TRY_CAST. A row of the table is a type. */
#include "base/json.h"
#include "base/number.h"
#include "base/text.h"
#include "expr/node.h"
#include <math.h>

/* Takes more than value_to_number does: booleans, spaces, a plus sign, leading zeros. */
static bool read_number(struct call *call, struct value *number) {
    struct value value = call->args[0];
    if (value.type == VALUE_BOOL) value = value_int(value.integer);
    if (value_to_number(value, number)) return true;
    if (value.type == VALUE_TEXT) {
        struct str text = str_trim(value_str(value));
        *number = value_int(0);
        if (str_to_int(text, &number->integer)) return true;
        *number = value_float(0);
        if (parse_double(text, &number->real) && isfinite(number->real)) return true;
    }
    return call_fail_not(call, value, "a number");
}

/* The variant is the width in bits, negative for an unsigned type. */
static bool to_integer(struct call *call) {
    struct value number;
    if (!read_number(call, &number)) return false;
    if (value_is_null(number)) return true;
    int bits = call->node->function->variant;
    int64_t most = bits < 0 ? INT64_MAX >> (63 - MIN(-bits, 63)) : INT64_MAX >> (64 - bits);
    bool fits = true;
    if (number.type == VALUE_FLOAT) {
        double whole =
            call->args[0].type == VALUE_TEXT ? round(number.real) : nearbyint(number.real);
        if ((fits = fabs(whole) < 0x1p63)) number = value_int((int64_t)whole);
    }
    if (fits && number.integer <= most && number.integer >= (bits < 0 ? 0 : -most - 1))
        return give(call, number);
    return call_fail(call, "overflow: %s does not fit in %s",
                     describe_value(call->arena, call->args[0]), call->node->function->name);
}

static bool to_double(struct call *call) {
    struct value number;
    if (!read_number(call, &number)) return false;
    return give(call, number.type == VALUE_INT ? value_float((double)number.integer) : number);
}

static bool to_decimal(struct call *call) {
    if (!to_double(call)) return false;
    if (value_is_null(call->result) || call->count == 1) return true;
    int64_t digits = call->args[1].integer, places = call->count > 2 ? call->args[2].integer : 0;
    double number = round_to_places(call->result.real, places);
    if (fabs(number) < pow(10, (double)digits - (double)places)) return give_float(call, number);
    return call_fail(call, "overflow: %s has too many digits",
                     describe_value(call->arena, call->args[0]));
}

static bool to_boolean(struct call *call) {
    struct value value = call->args[0];
    if (value.type == VALUE_TEXT && !(value.flags & TEXT_NULL_WORD))
        value = value_text(str_trim(value_str(value)));
    return value_to_truth(value, &call->result) || call_fail_not(call, value, "true or false");
}

static bool to_text(struct call *call) {
    struct value value = call->args[0];
    if (value.type == VALUE_BYTES && !utf8_valid(value_str(value)))
        return call_fail_not(call, value, "UTF-8");
    return give_text(call, value.type == VALUE_BYTES ? value_str(value)
                                                     : value_to_text(call->arena, value));
}

static bool to_time(struct call *call) {
    return value_to_time(call->args[0], &call->result) ||
           call_fail_not(call, call->args[0], A_TIME);
}

static bool to_date(struct call *call) {
    if (!to_time(call)) return false;
    if (value_is_null(call->result)) return true;
    time_pattern_format(&call->text, call->result.integer, STR("%F"), (struct zone){0});
    return give_built(call, VALUE_TEXT);
}

bool parse_json_text(struct call *call) {
    size_t fault_at;
    if (call->args[0].type != VALUE_TEXT) return give(call, call->args[0]);
    const char *reason = json_check(text_arg(call, 0), &fault_at);
    if (reason)
        return call_fail(call, "%s is not JSON: %s", describe_value(call->arena, call->args[0]),
                         reason);
    return give(call, value_from_json(call->arena, str_trim(text_arg(call, 0))));
}

static bool to_bytes(struct call *call) {
    struct value value = call->args[0];
    return give(call, value.type == VALUE_BYTES
                          ? value
                          : value_view(VALUE_BYTES, value_to_text(call->arena, value)));
}

const struct function casts[] = {
    {FUNCTION("bigint", "a", to_integer), .variant = 64, .aliases = "integer int int8 int64 long"},
    {FUNCTION("int32", "a", to_integer), .variant = 32, .aliases = "int4"},
    {FUNCTION("smallint", "a", to_integer), .variant = 16, .aliases = "int2 int16 short"},
    {FUNCTION("tinyint", "a", to_integer), .variant = 8},
    {FUNCTION("uinteger", "a", to_integer), .variant = -32},
    {FUNCTION("double", "a", to_double), .aliases = "float real float4 float8"},
    {FUNCTION("decimal", "a|ii", to_decimal), .aliases = "numeric"},
    {FUNCTION("boolean", "a", to_boolean), .aliases = "bool"},
    {FUNCTION("text", "a|i", to_text), .aliases = "varchar string char"},
    {FUNCTION("timestamp", "a", to_time), .aliases = "timestamptz datetime"},
    {FUNCTION("date", "a", to_date)},
    {FUNCTION("json", "a", parse_json_text)},
    {FUNCTION("blob", "a", to_bytes), .aliases = "bytea bytes binary"},
    {0},
};

struct attempt {
    struct function function; /* First, so that a node's function leads here. */
    bool (*cast)(struct call *call);
};

static bool try_cast(struct call *call) {
    return ((const struct attempt *)call->node->function)->cast(call) || give(call, NULL_VALUE);
}

const struct function *try_variant(struct arena *arena, const struct function *cast) {
    struct attempt *attempt = ARENA_NEW(arena, struct attempt);
    *attempt = (struct attempt){*cast, cast->row};
    attempt->function.row = try_cast;
    return &attempt->function;
}
