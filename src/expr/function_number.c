/* function_number.c: functions on numbers. An integer stays one wherever it can. */
#include "base/hash.h"
#include "expr/node.h"
#include <math.h>

enum rounding { ROUND_NEAREST, ROUND_EVEN, ROUND_TO_ZERO, ROUND_DOWN, ROUND_UP };
static double (*const roundings[])(double) = {round, nearbyint, trunc, floor, ceil};

static double round_by(double (*rounding)(double), double number, int64_t places) {
    double scale = pow(10, fabs((double)places));
    double result =
        places < 0 ? rounding(number / scale) * scale : rounding(number * scale) / scale;
    return isfinite(result) ? result : places < 0 ? 0 : number;
}

double round_to_places(double number, int64_t places) {
    return round_by(round, number, places);
}

static bool round_integer(struct call *call, int64_t number, int64_t places) {
    __int128 step = 1;
    for (places = MAX(places, -20); places < 0; places++) step *= 10;
    __int128 whole = number / step, twice_rest = 2 * (number % step) * (number < 0 ? -1 : 1);
    enum rounding rounding = (enum rounding)call->node->function->variant;
    if (rounding != ROUND_TO_ZERO &&
        (twice_rest > step || (twice_rest == step && (rounding == ROUND_NEAREST || whole % 2))))
        whole += number < 0 ? -1 : 1;
    whole *= step;
    if (whole > INT64_MAX || whole < INT64_MIN) return call_overflow(call);
    return give_int(call, (int64_t)whole);
}

static bool round_number(struct call *call) {
    struct value number = call->args[0];
    int64_t places = call->count > 1 ? call->args[1].integer : 0;
    double (*rounding)(double) = roundings[call->node->function->variant];
    if (number.type == VALUE_INT)
        return places < 0 ? round_integer(call, number.integer, places) : give(call, number);
    return give_float(call,
                      (places ? round_by(rounding, number.real, places) : rounding(number.real)) +
                          0.0); /* No -0. */
}

static bool absolute(struct call *call) {
    struct value number = call->args[0];
    if (number.type == VALUE_FLOAT) return give_float(call, fabs(number.real));
    if (number.integer == INT64_MIN) return call_overflow(call);
    return give_int(call, llabs(number.integer));
}

static bool sign(struct call *call) {
    return give_int(call, (call->args[0].real > 0) - (call->args[0].real < 0));
}

static double to_degrees(double radians) {
    return radians * (180 / M_PI);
}

static double to_radians(double degrees) {
    return degrees * (M_PI / 180);
}

enum curve { SQRT, CBRT, EXP, LN, LOG2, LOG10, SIN, COS, TAN, ASIN, ACOS, ATAN, DEGREES, RADIANS };

static bool curve(struct call *call) {
    static double (*const curves[])(double) = {
        sqrt, cbrt, exp, log, log2, log10, sin, cos, tan, asin, acos, atan, to_degrees, to_radians};
    return give_float(call, curves[call->node->function->variant](call->args[0].real));
}

static bool logarithm(struct call *call) {
    double last = log10(call->args[call->count - 1].real);
    return give_float(call, call->count == 1         ? last
                            : call->args[0].real > 0 ? last / log10(call->args[0].real)
                                                     : NAN);
}

static bool power(struct call *call) {
    return give_float(call, pow(call->args[0].real, call->args[1].real));
}

static bool angle(struct call *call) {
    return give_float(call, atan2(call->args[0].real, call->args[1].real));
}

static bool pi(struct call *call) {
    return give_float(call, M_PI);
}

static bool exclusive_or(struct call *call) {
    return give_int(call, call->args[0].integer ^ call->args[1].integer);
}

static bool random_fraction(struct call *call) {
    return give_float(call, (double)(random_u64() >> 11) * 0x1p-53);
}

#define CURVE(name, which, help, argument, result)                                                 \
    FUNCTION(name, "d", curve), .variant = (which),                                                \
                                HELP(name "(number)", help, name "(" argument ")", result)

const struct function number_functions[] = {
    {FUNCTION("abs", "n", absolute), HELP("abs(number)", "Without its sign.", "abs(-3)", "3")},
    {FUNCTION("sign", "d", sign), HELP("sign(number)", "-1, 0 or 1.", "sign(-2.5)", "-1")},
    {FUNCTION("round", "n|i", round_number), .variant = ROUND_NEAREST,
     HELP("round(number[, places])", "Rounded, halves away from zero.", "round(2.567, 2)", "2.57")},
    {FUNCTION("round_even", "n|i", round_number), .variant = ROUND_EVEN,
     HELP("round_even(number[, places])", "Rounded, halves to the even neighbour.",
          "round_even(2.5)", "2.0")},
    {FUNCTION("trunc", "n|i", round_number), .variant = ROUND_TO_ZERO,
     HELP("trunc(number[, places])", "Rounded toward zero.", "trunc(-2.7)", "-2.0")},
    {FUNCTION("floor", "n", round_number), .variant = ROUND_DOWN,
     HELP("floor(number)", "Rounded down.", "floor(-2.1)", "-3.0")},
    {FUNCTION("ceil", "n", round_number), .variant = ROUND_UP, .aliases = "ceiling",
     HELP("ceil(number)", "Rounded up.", "ceil(2.1)", "3.0")},
    {FUNCTION("mod", "nn", remainder_of),
     HELP("mod(a, b)", "The remainder, with the sign of a. Also a % b.", "mod(7, 3)", "1")},
    {FUNCTION("pow", "dd", power), .aliases = "power",
     HELP("pow(base, exponent)", "A power. Also base ^ exponent.", "pow(2, 10)", "1024.0")},
    {CURVE("sqrt", SQRT, "The square root.", "16", "4.0")},
    {CURVE("cbrt", CBRT, "The cube root.", "8", "2.0")},
    {CURVE("exp", EXP, "e to that power.", "0", "1.0")},
    {CURVE("ln", LN, "The natural logarithm.", "1", "0.0")},
    {FUNCTION("log", "d|d", logarithm),
     HELP("log([base, ]number)", "The logarithm, by default to base 10.", "log(100)", "2.0")},
    {CURVE("log2", LOG2, "The logarithm to base 2.", "8", "3.0")},
    {CURVE("log10", LOG10, "The logarithm to base 10.", "1000", "3.0")},
    {CURVE("sin", SIN, "The sine of an angle in radians.", "0", "0.0")},
    {CURVE("cos", COS, "The cosine.", "0", "1.0")},
    {CURVE("tan", TAN, "The tangent.", "0", "0.0")},
    {CURVE("asin", ASIN, "The inverse sine.", "0", "0.0")},
    {CURVE("acos", ACOS, "The inverse cosine.", "1", "0.0")},
    {CURVE("atan", ATAN, "The inverse tangent.", "0", "0.0")},
    {FUNCTION("atan2", "dd", angle),
     HELP("atan2(y, x)", "The angle of a point.", "atan2(0, 1)", "0.0")},
    {CURVE("degrees", DEGREES, "Radians as degrees.", "pi()", "180.0")},
    {CURVE("radians", RADIANS, "Degrees as radians.", "180", "3.141592653589793")},
    {FUNCTION("pi", "", pi), HELP("pi()", "The constant.", "pi()", "3.141592653589793")},
    {FUNCTION("xor", "ii", exclusive_or),
     HELP("xor(a, b)", "The bits that differ.", "xor(6, 3)", "5")},
    {FUNCTION("random", "", random_fraction), .varies = true,
     HELP("random()", "A number from 0 up to 1.", "random() < 1", "true")},
    {0},
};
