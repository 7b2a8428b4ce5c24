/* function_printf.c: printf. The user's format is never handed to C's. */
#include "expr/node.h"
#include "record/text_scan.h"
#include <inttypes.h>
#include <math.h>

struct directive {
    bool left, zeros, plus;
    int width, precision;
    char letter;
};

/* Copies text up to the next directive, and reads that. Its letter is 0 at the end. */
static bool next_directive(struct text_scan *format, struct buffer *out,
                           struct directive *directive) {
    *directive = (struct directive){.precision = -1};
    for (;; buffer_add_char(out, *format->at++)) {
        if (format->at == format->end) return true;
        if (scan_char(format, '%') && scan_peek(format) != '%') break;
    }
    for (;;) {
        if (scan_char(format, '-'))
            directive->left = true;
        else if (scan_char(format, '0'))
            directive->zeros = true;
        else if (scan_char(format, '+'))
            directive->plus = true;
        else
            break;
    }
    scan_digits(format, 1, 3, &directive->width);
    if (scan_char(format, '.') && !scan_digits(format, 1, 2, &directive->precision)) return false;
    directive->letter = scan_peek(format);
    return directive->letter && strchr("sdixfeg", directive->letter) &&
           scan_char(format, directive->letter);
}

static const char *spell_number(struct call *call, const struct directive *directive,
                                struct value value) {
    struct value number;
    if (!value_to_number(value, &number) || value_is_null(number)) return NULL;
    double real = number.type == VALUE_INT ? (double)number.integer : number.real;
    int precision = directive->precision < 0 ? 6 : directive->precision;
    const char *plus = directive->plus && !signbit(real) ? "+" : "";
    switch (directive->letter) {
    case 'f': return arena_printf(call->arena, "%s%.*f", plus, precision, real);
    case 'e': return arena_printf(call->arena, "%s%.*e", plus, precision, real);
    case 'g': return arena_printf(call->arena, "%s%.*g", plus, precision, real);
    case 'x':
        return number.type == VALUE_INT
                   ? arena_printf(call->arena, "%" PRIx64, (uint64_t)number.integer)
                   : NULL;
    default:
        return number.type == VALUE_INT
                   ? arena_printf(call->arena, "%s%" PRId64, plus, number.integer)
                   : NULL;
    }
}

static bool add_formatted(struct call *call, const struct directive *directive,
                          struct value value) {
    bool is_text = directive->letter == 's',
         zeros = directive->zeros && !directive->left && !is_text;
    struct str text =
        is_text ? value_to_text(call->arena, value) : str_of(spell_number(call, directive, value));
    if (!text.data)
        return call_fail_not(call, value,
                             strchr("feg", directive->letter) ? "a number" : "an integer");
    if (is_text && directive->precision >= 0) text = text_slice(text, 0, directive->precision);
    int64_t missing = directive->width - (int64_t)text_length(text);
    if (zeros && (*text.data == '-' || *text.data == '+'))
        buffer_add_char(&call->text, *text.data++), text.size--;
    if (directive->left) buffer_add_str(&call->text, text);
    for (; missing > 0; missing--) buffer_add_char(&call->text, zeros ? '0' : ' ');
    if (!directive->left) buffer_add_str(&call->text, text);
    return true;
}

bool format_percent(struct call *call) {
    struct text_scan format = {call->args[0].text, call->args[0].text + call->args[0].size};
    struct directive directive;
    for (size_t used = 1; next_directive(&format, &call->text, &directive); used++) {
        if (!directive.letter != (used == call->count))
            return call_fail(call, "the format needs one value for each %% directive");
        if (!directive.letter) return give_built(call, VALUE_TEXT);
        if (!add_formatted(call, &directive, call->args[used])) return false;
    }
    return call_fail(call, "the format has an unknown %% directive");
}

bool check_percent(struct expr *node, struct arena *arena, struct error *err) {
    if (node->start.args[0].type != VALUE_TEXT) return true;
    struct call trial = call_start(node, arena);
    for (size_t i = 1; i < trial.count; i++) trial.args[i] = value_int(0);
    bool ok = format_percent(&trial);
    call_finish(&trial);
    return ok || node_error(node->args[0], err, "%s", trial.failure);
}
