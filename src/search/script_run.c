/* script_run.c: running a script over one document or bucket, by Java's rules. */
#include "base/json.h"
#include "base/number.h"
#include "search/script_tree.h"
#include <math.h>
#include <stdio.h>

#define STEPS_MAX 1000000
#define TEXT_BYTES_MAX ((size_t)64 << 20) /* Of all the text that one run makes. */

struct machine {
    const struct document *document;
    const struct value *variables;
    struct value *locals, result;
    struct values *out;
    struct arena *arena;
    struct error *err;
    size_t steps, text_bytes;
    bool returned, emits;
};

struct value script_value(struct arena *arena, struct str json) {
    struct value value = value_from_json(arena, json), number;
    if (value.type == VALUE_NUMBER)
        return value_to_number(value, &number) ? number : value_float(NAN);
    if (value.type != VALUE_LIST) return value_is_null(value) ? NULL_VALUE : value;
    struct values list = {0};
    for (struct json_walk walk = json_walk(json); json_next(&walk);) {
        struct value item = script_value(arena, walk.item);
        ARENA_PUSH(arena, list.items, list.count, item);
    }
    return script_list(list.items, list.count);
}

/* Java has an exponent from 10,000,000 up, and below 0.001. */
static const char *double_text(struct arena *arena, double number) {
    if (isnan(number)) return "NaN";
    if (isinf(number)) return number > 0 ? "Infinity" : "-Infinity";
    if (number == 0 || (fabs(number) >= 1e-3 && fabs(number) < 1e7))
        return arena_copy(arena, value_to_text(arena, value_float(number))).data;
    char text[NUMBER_TEXT_MAX];
    for (int decimals = 1; decimals <= 16; decimals++) {
        (void)snprintf(text, sizeof text, "%.*E", decimals, number);
        if (strtod(text, NULL) == number) break;
    }
    char *exponent = strchr(text, 'E') + 1;
    return arena_printf(arena, "%.*s%ld", (int)(exponent - text), text, strtol(exponent, NULL, 10));
}

struct str script_text(struct arena *arena, struct value value) {
    if (value_is_null(value)) return arena_copy(arena, STR("null"));
    if (value.type == VALUE_FLOAT) return arena_copy(arena, str_of(double_text(arena, value.real)));
    return value.type == VALUE_LIST ? (struct str){0} : value_to_text(arena, value);
}

int64_t script_long(struct value number) {
    if (number.type == VALUE_INT) return number.integer;
    return isnan(number.real)       ? 0
           : number.real >= 0x1p63  ? INT64_MAX
           : number.real <= -0x1p63 ? INT64_MIN
                                    : (int64_t)number.real;
}

bool script_equal(struct value a, struct value b) {
    if (a.type != b.type || a.type == VALUE_FLOAT)
        return script_is_number(a) && script_is_number(b) ? script_double(a) == script_double(b)
                                                          : value_is_null(a) && value_is_null(b);
    if (a.type == VALUE_LIST) return a.text == b.text;
    return value_has_text(a) ? str_equal(value_str(a), value_str(b))
                             : value_is_null(a) || a.integer == b.integer;
}

static bool fail(struct machine *machine, const char *reason) {
    return script_fail(machine->err, "runtime error: %s", reason);
}

static bool charge(struct machine *machine, size_t bytes) {
    return (machine->text_bytes += bytes) <= TEXT_BYTES_MAX ||
           fail(machine, "the script makes too much text");
}

static bool join(struct machine *machine, struct value a, struct value b, struct value *out) {
    struct str left = script_text(machine->arena, a), right = script_text(machine->arena, b);
    if (!left.data || !right.data) return fail(machine, "a list cannot be joined to text");
    if (!charge(machine, left.size + right.size)) return false;
    char *text = arena_alloc(machine->arena, left.size + right.size);
    memcpy(mempcpy(text, left.data, left.size), right.data, right.size);
    *out = value_text((struct str){text, left.size + right.size});
    return true;
}

static bool calculate(struct machine *machine, int sign, struct value a, struct value b,
                      struct value *out) {
    if (sign == '+' && (a.type == VALUE_TEXT || b.type == VALUE_TEXT))
        return join(machine, a, b, out);
    if (!script_is_number(a) || !script_is_number(b))
        return script_fail(machine->err, "runtime error: an operator for numbers met [%s] and [%s]",
                           value_type_name(a), value_type_name(b));
    bool whole = a.type == VALUE_INT && b.type == VALUE_INT;
    double x = script_double(a), y = script_double(b);
    uint64_t i = (uint64_t)a.integer, j = (uint64_t)b.integer; /* Java's integers wrap. */
    if (whole && !j && (sign == '/' || sign == '%')) return fail(machine, "/ by zero");
    switch (sign) {
    case '+': *out = whole ? value_int((int64_t)(i + j)) : value_float(x + y); break;
    case '-': *out = whole ? value_int((int64_t)(i - j)) : value_float(x - y); break;
    case '*': *out = whole ? value_int((int64_t)(i * j)) : value_float(x * y); break;
    case '/':
        *out = whole ? value_int(b.integer == -1 ? (int64_t)-i : a.integer / b.integer)
                     : value_float(x / y);
        break;
    case '%':
        *out = whole ? value_int(b.integer == -1 ? 0 : a.integer % b.integer)
                     : value_float(fmod(x, y));
        break;
    case '<': *out = value_bool(whole ? a.integer < b.integer : x < y); break;
    case '>': *out = value_bool(whole ? a.integer > b.integer : x > y); break;
    case SIGN('<', '='): *out = value_bool(whole ? a.integer <= b.integer : x <= y); break;
    default: *out = value_bool(whole ? a.integer >= b.integer : x >= y);
    }
    return true;
}

static bool run(struct machine *machine, const struct step *step, struct value *out);

static bool run_condition(struct machine *machine, const struct step *step, struct value *out) {
    return run(machine, step, out) &&
           (out->type == VALUE_BOOL || fail(machine, "a condition is not a boolean"));
}

static bool run_operator(struct machine *machine, const struct step *step, struct value *out) {
    if (step->sign == '!') {
        if (!run_condition(machine, step->parts[0], out)) return false;
        out->integer ^= 1;
        return true;
    }
    if (step->sign == SIGN('&', '&') || step->sign == SIGN('|', '|'))
        return run_condition(machine, step->parts[0], out) &&
               (out->integer == (step->sign == SIGN('|', '|')) ||
                run_condition(machine, step->parts[1], out));
    if (step->sign == '?')
        return run(machine, step->parts[0], out) &&
               (!value_is_null(*out) || run(machine, step->parts[1], out));
    struct value a, b;
    if (!run(machine, step->parts[0], &a) || !run(machine, step->parts[1], &b)) return false;
    if (step->sign != SIGN('=', '=') && step->sign != SIGN('!', '='))
        return calculate(machine, step->sign, a, b, out);
    *out = value_bool(script_equal(a, b) == (step->sign == SIGN('=', '=')));
    return true;
}

static bool is_instance(struct value value, int type) {
    static const char *const letters[] = {"", "",   "aB", "aNLil", "aNDd", "aT",
                                          "", "aS", "a",  "a[",    "a{"};
    return strchr(letters[value.type], type);
}

static bool cast(struct machine *machine, int type, struct value *value) {
    if (!strchr("ild", type))
        return value_is_null(*value) || is_instance(*value, type) ||
               fail(machine, "a value is not of its declared type");
    if (!script_is_number(*value)) return fail(machine, "only a number can be cast to a number");
    int64_t whole = script_long(*value);
    if (type == 'i')
        whole = value->type == VALUE_INT ? (int32_t)whole : MAX(INT32_MIN, MIN(INT32_MAX, whole));
    *value = type == 'd' ? value_float(script_double(*value)) : value_int(whole);
    return true;
}

/* As doc values are: sorted, and text without repeats. */
static bool doc_values(struct machine *machine, const struct field *field, struct value *out) {
    struct values values = {0};
    if (field->kind == FIELD_UNMAPPED)
        return script_fail(machine->err, "runtime error: No field found for [%s] in mapping",
                           field->name);
    if (!field_values(field, machine->document, machine->arena, &values, machine->err))
        return false;
    sort_values(&values, false);
    size_t kept = 0;
    for (size_t i = 0; i < values.count; i++) {
        struct value item = values.items[i];
        if (item.type == VALUE_NUMBER || item.type == VALUE_LIST)
            item = script_value(machine->arena, value_str(item));
        if (!kept || item.type != VALUE_TEXT || !script_equal(item, values.items[kept - 1]))
            values.items[kept++] = item;
    }
    *out = script_list(values.items, kept);
    return true;
}

static bool run_call(struct machine *machine, const struct step *step, struct value *out) {
    struct value *args = ARENA_ARRAY(machine->arena, struct value, step->count);
    for (size_t i = 0; i < step->count; i++) {
        if (!run(machine, step->parts[i], &args[i])) return false;
        if (step->null_safe && value_is_null(args[0])) return true;
    }
    if (step->kind == STEP_LIST) {
        *out = script_list(args, step->count);
        return true;
    }
    bool indexes = step->kind == STEP_INDEX && (!step->method || args[0].type == VALUE_OBJECT);
    const struct method *method = indexes ? method_find("get") : step->method;
    const char *reason = method->run(method->variant, args, step->count, machine->arena, out);
    if (reason) return script_fail(machine->err, "runtime error: [%s]: %s", method->name, reason);
    return out->type != VALUE_TEXT || charge(machine, out->size);
}

static void output(struct machine *machine, struct value value) {
    for (uint32_t i = 0;
         value.type == VALUE_LIST && i < value.size && ++machine->steps <= STEPS_MAX; i++)
        if (script_items(value)[i].type != VALUE_LIST) output(machine, script_items(value)[i]);
    if (value.type == VALUE_LIST || value_is_null(value) ||
        (value.type == VALUE_FLOAT && !isfinite(value.real)))
        return;
    ARENA_PUSH(machine->arena, machine->out->items, machine->out->count, value);
}

static bool run_each(struct machine *machine, const struct step *step) {
    struct value list, unused;
    if (!run(machine, step->parts[0], &list)) return false;
    if (list.type != VALUE_LIST) return fail(machine, "[for] needs a list");
    for (uint32_t i = 0; i < list.size && !machine->returned; i++) {
        machine->locals[step->slot] = script_items(list)[i];
        if (!run(machine, step->parts[1], &unused)) return false;
    }
    return true;
}

static bool run(struct machine *machine, const struct step *step, struct value *out) {
    *out = NULL_VALUE;
    if (++machine->steps > STEPS_MAX) return fail(machine, "the script is past its limit of steps");
    switch (step->kind) {
    case STEP_CONSTANT: *out = step->value; return true;
    case STEP_LOCAL: *out = machine->locals[step->slot]; return true;
    case STEP_VARIABLE: *out = machine->variables[step->slot]; return true;
    case STEP_SOURCE: *out = value_view(VALUE_OBJECT, machine->document->source); return true;
    case STEP_DOC: return doc_values(machine, step->field, out);
    case STEP_OPERATOR: return run_operator(machine, step, out);
    case STEP_LIST:
    case STEP_INDEX:
    case STEP_METHOD: return run_call(machine, step, out);
    case STEP_CHOICE:
        return run_condition(machine, step->parts[0], out) &&
               run(machine, step->parts[out->integer ? 1 : 2], out);
    case STEP_EACH: return run_each(machine, step);
    case STEP_BLOCK:
        for (size_t i = 0; i < step->count && !machine->returned; i++)
            if (!run(machine, step->parts[i], out)) return false;
        return true;
    default: break;
    }
    if (!run(machine, step->parts[0], out)) return false;
    switch (step->kind) {
    case STEP_CAST: return cast(machine, step->sign, out);
    case STEP_INSTANCE: *out = value_bool(is_instance(*out, step->sign)); break;
    case STEP_ASSIGN: machine->locals[step->slot] = *out; return true;
    case STEP_EMIT:
        output(machine, *out);
        machine->emits = true;
        break;
    default: machine->result = *out; machine->returned = true;
    }
    return true;
}

bool script_run(const struct script *script, const struct document *document,
                const struct value *variables, struct arena *arena, struct values *out,
                struct error *err) {
    struct machine machine = {.document = document,
                              .variables = variables,
                              .locals = ARENA_ZEROS(arena, struct value, script->local_count),
                              .out = out,
                              .arena = arena,
                              .err = err};
    struct value last;
    *out = (struct values){0};
    if (!run(&machine, script->body, &last)) return false;
    if (!machine.emits) output(&machine, machine.returned ? machine.result : last);
    return machine.steps <= STEPS_MAX || fail(&machine, "the script is past its limit of steps");
}
