/* function.c: finding functions, converting their arguments, and calling them. */
#include "base/text.h"
#include "expr/node.h"
#include "record/unicode.h"
#include <math.h>
#include <stdio.h>

static const struct {
    const char *topic;
    const struct function *table;
} topics[] = {
    {"General", general_functions},
    {"Text", text_functions},
    {"Patterns", pattern_functions},
    {"Numbers", number_functions},
    {"Time", time_functions},
    {"Lists and objects", list_functions},
    {"Hashes and encodings", encoding_functions},
};

static const struct function *find_in(const struct function *table, struct str name) {
    for (; table->name; table++) {
        struct str rest = str_of(table->name), candidate = rest;
        if (table->aliases) rest = str_of(table->aliases);
        do {
            if (str_equal_fold(candidate, name)) return table;
        } while (str_split(&rest, ' ', &candidate));
    }
    return NULL;
}

const struct function *function_find(struct str name) {
    const struct function *found = NULL;
    for (size_t i = 0; !found && i < COUNT_OF(topics); i++) found = find_in(topics[i].table, name);
    return found;
}

const struct function *operator_find(const char *name) {
    const struct function *tables[] = {operators, comparisons, logic_operators}, *found = NULL;
    for (size_t i = 0; !found && i < COUNT_OF(tables); i++)
        found = find_in(tables[i], str_of(name));
    return found ? found : function_find(str_of(name));
}

const struct function *cast_find(struct str type_name) {
    return find_in(casts, type_name);
}

bool function_help_at(size_t index, struct function_help *out) {
    for (size_t i = 0; i < COUNT_OF(topics); i++) {
        for (const struct function *function = topics[i].table; function->name; function++) {
            if (index--) continue;
            *out = (struct function_help){topics[i].topic,  function->name,    function->signature,
                                          function->help,   function->example, function->result,
                                          function->aliases};
            return true;
        }
    }
    return false;
}

const char *function_nearest(const char *name) {
    struct nearest nearest = {.wanted = name};
    struct function_help help;
    for (size_t i = 0; function_help_at(i, &help); i++) nearest_offer(&nearest, help.name);
    return nearest.best;
}

bool error_within(struct error *err, uint32_t offset, const char *format, va_list arguments) {
    char message[sizeof err->message];
    vsnprintf(message, sizeof message, format, arguments);
    error_set(err, ERROR_DEFINITION, "%s", message);
    err->within = offset + 1;
    return false;
}

bool node_error(const struct expr *node, struct error *err, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    error_within(err, node->offset, format, arguments);
    va_end(arguments);
    return false;
}

bool call_fail(struct call *call, const char *format, ...) {
    char reason[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    call->failure = arena_strdup(call->arena, reason);
    return false;
}

bool call_fail_not(struct call *call, struct value value, const char *wanted) {
    return call_fail(call, "%s is not %s", describe_value(call->arena, value), wanted);
}

bool call_overflow(struct call *call) {
    return call_fail(call, "overflow: the result does not fit in 64 bits");
}

bool call_has_room(struct call *call, size_t extra) {
    if (extra <= RECORD_BYTES_MAX && call->text.size + extra <= RECORD_BYTES_MAX) return true;
    return call_fail(call, "the result is past the limit of %s", show_size(RECORD_BYTES_MAX).text);
}

bool give_float(struct call *call, double number) {
    if (LIKELY(isfinite(number))) return give(call, value_float(number));
    return call_fail(call, isnan(number) ? "the result is undefined"
                                         : "overflow: the result is not finite");
}

bool give_time(struct call *call, int64_t time_us) {
    if (LIKELY(time_in_range(time_us))) return give(call, value_time(time_us));
    return call_fail(call, "overflow: the time is outside the years 0 to 9999");
}

bool give_built(struct call *call, enum value_type type) {
    return call_has_room(call, 0) &&
           give(call, value_view(type, arena_copy(call->arena, buffer_str(&call->text))));
}

void list_add(struct call *call, struct value item) {
    buffer_add_char(&call->text, call->text.size ? ',' : '[');
    value_add_json(&call->text, item);
}

bool give_list(struct call *call) {
    buffer_add_text(&call->text, call->text.size ? "]" : "[]");
    return give_built(call, VALUE_LIST);
}

static bool convert_integer(struct call *call, struct value value, struct value *out) {
    if (!value_to_number(value, out)) return call_fail_not(call, value, "an integer");
    if (out->type != VALUE_FLOAT) return true;
    if (out->real != trunc(out->real) || fabs(out->real) >= 0x1p63)
        return call_fail_not(call, value, "a 64-bit integer");
    *out = value_int((int64_t)out->real);
    return true;
}

static bool convert_pattern(struct call *call, struct str pattern) {
    if (call->own_regex && str_equal(pattern, call->own_pattern)) return true;
    struct error err;
    matcher_release(&call->matcher);
    regex_free(call->own_regex);
    unsigned flags = call->regex_flags | (unsigned)call->node->function->variant;
    call->matcher.regex = call->own_regex = regex_compile(pattern, flags, &err);
    call->own_pattern = pattern;
    return call->own_regex || call_fail(call, "%s", err.message);
}

static bool convert_options(struct call *call, struct value value) {
    for (uint32_t i = 0; i < value.size; i++) {
        switch (value.text[i]) {
        case 'c': call->regex_flags &= ~(unsigned)REGEX_ANY_CASE; break;
        case 'i': call->regex_flags |= REGEX_ANY_CASE; break;
        case 'l': call->regex_flags |= REGEX_LITERAL; break;
        case 'm': call->regex_flags |= REGEX_LINES; break;
        case 's': call->regex_flags |= REGEX_DOT_ALL; break;
        case 'g': call->global = true; break;
        default: return call_fail_not(call, value, "made of the options c, g, i, l, m and s");
        }
    }
    return true;
}

static bool convert_text(struct call *call, char kind, struct value value, struct value *out) {
    if (value.type == VALUE_BYTES) {
        if (kind != 's' && !utf8_valid(value_str(value)))
            return call_fail_not(call, value, "UTF-8");
    } else if (value.type != VALUE_TEXT) {
        value = value_text(value_to_text(call->arena, value));
    }
    *out = kind == 's' ? value : value_text(unicode_compose(call->arena, value_str(value)));
    enum time_unit unit;
    switch (kind) {
    case 'u':
        if (!time_unit_find(value_str(value), &unit))
            return call_fail_not(call, value,
                                 "a unit of time, such as minute, hour, day, week, month or year");
        *out = value_int(unit);
        return true;
    case 'z':
        return zone_find(value_str(value), &call->zone) ||
               call_fail_not(call, value, "a time zone, such as Europe/Berlin or +01:00");
    case 'v':
        return interval_parse(value_str(value), &call->interval) ||
               call_fail_not(call, value, "an interval, such as '15 minutes'");
    case 'r': return convert_pattern(call, value_str(*out));
    case 'o': return convert_options(call, value);
    default: return true;
    }
}

static inline bool convert(struct call *call, char kind, struct value value, struct value *out) {
    if (kind == 'a' || value_is_null(value)) {
        *out = value_is_null(value) ? NULL_VALUE : value;
        return true;
    }
    switch (kind) {
    case 'i': return convert_integer(call, value, out);
    case 'n': return value_to_number(value, out) || call_fail_not(call, value, "a number");
    case 'd':
        if (!value_to_number(value, out)) return call_fail_not(call, value, "a number");
        if (out->type == VALUE_INT) *out = value_float((double)out->integer);
        return true;
    case 'b': return value_to_truth(value, out) || call_fail_not(call, value, "true or false");
    case 'T':
        return (value_to_time(value, out) &&
                (out->type != VALUE_TIME || time_in_range(out->integer))) ||
               call_fail_not(call, value, A_TIME);
    case 'l': *out = value; return value.type == VALUE_LIST || call_fail_not(call, value, "a list");
    default: return convert_text(call, kind, value, out);
    }
}

/* Spells out node->kinds from the function's `takes`. */
static bool check_count(struct expr *node, struct arena *arena, struct error *err) {
    const struct function *function = node->function;
    const char *takes = function->takes;
    char *kinds = arena_zero(arena, node->count + 1);
    bool optional = false;
    size_t used = 0;
    for (; used < node->count; used++) {
        if (*takes == '|') optional = true, takes++;
        if (!*takes) break;
        kinds[used] = *takes == '*' ? takes[-1] : *takes++;
    }
    node->kinds = kinds;
    if (used == node->count && (optional || !*takes || *takes == '|' || *takes == '*')) return true;
    node_error(node, err, "too %s arguments for %s", used < node->count ? "many" : "few",
               function->name);
    if (function->signature) error_hint(err, "It is %s.", function->signature);
    return false;
}

bool function_prepare(struct expr *node, struct arena *arena, struct error *err) {
    if (!check_count(node, arena, err)) return false;
    struct call *start = &node->start;
    *start = (struct call){.arena = arena,
                           .node = node,
                           .count = node->count,
                           .args = ARENA_ZEROS(arena, struct value, node->count)};
    for (size_t i = node->count; i-- > 0;) { /* Backwards: options come after their pattern. */
        const struct expr *arg = node->args[i];
        if (arg->kind == NODE_CONSTANT) {
            if (!convert(start, node->kinds[i], arg->constant, &start->args[i]))
                return node_error(arg, err, "%s", start->failure);
            node->always_null |= value_is_null(start->args[i]) && !node->function->sees_null;
        } else if (node->kinds[i] == 'o') {
            return node_error(arg, err, "the options of %s must be a constant",
                              node->function->name);
        }
    }
    return !node->function->prepare || node->function->prepare(node, arena, err);
}

struct call call_start(const struct expr *node, struct arena *arena) {
    struct call call = node->start;
    call.arena = arena;
    call.own_regex = NULL;
    call.args = ARENA_ARRAY(arena, struct value, node->count);
    memcpy(call.args, node->start.args, node->count * sizeof *call.args);
    return call;
}

struct value call_row(struct call *call, const struct scope *scope, const struct vector *args,
                      uint32_t row) {
    const struct expr *node = call->node;
    if (!scope_has(scope, row) || node->always_null) return NULL_VALUE;
    bool any_null = false;
    for (size_t i = 0; i < node->count; i++) {
        if (node->args[i]->kind == NODE_CONSTANT) continue;
        if (!convert(call, node->kinds[i], vector_at(args[i], row), &call->args[i])) goto failed;
        any_null |= value_is_null(call->args[i]);
    }
    if (any_null && !node->function->sees_null) return NULL_VALUE;
    call->result = NULL_VALUE;
    call->text.size = 0;
    if (LIKELY(node->function->row(call))) return call->result;
failed:
    node_fail(node, scope, row, call->failure);
    return NULL_VALUE;
}

void call_finish(struct call *call) {
    buffer_release(&call->text);
    if (call->matcher.regex) matcher_release(&call->matcher);
    regex_free(call->own_regex);
}
