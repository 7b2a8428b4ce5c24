/* encode.c: values into COPY's text format, and why a column would refuse one. */
#include "base/json.h"
#include "base/text.h"
#include "connector/postgres/postgres.h"
#include "record/calendar.h"
#include <ctype.h>
#include <float.h>
#include <math.h>

#define NAME_BYTES_MAX 63
#define UUID_DIGITS 32
#define NUL_FAULT "cannot hold a NUL character"

const char *postgres_name_fault(struct str name, bool is_column) {
    static const char *const kept[] = {"tableoid", "xmin", "cmin",       "xmax",
                                       "cmax",     "ctid", "_weir_gone", "_weir_order"};
    if (!name.size) return "is empty";
    if (name.size > NAME_BYTES_MAX) return "is longer than PostgreSQL's 63 bytes";
    if (memchr(name.data, 0, name.size)) return "holds a NUL character";
    for (size_t i = 0; is_column && i < COUNT_OF(kept); i++)
        if (str_is(name, kept[i])) return "is that of a system column";
    return NULL;
}

const char *postgres_type_for(uint32_t seen) {
    if (!seen) return "text";
    if (seen == SEEN(BOOL)) return "boolean";
    if (seen == SEEN(INT)) return "bigint";
    if (seen == SEEN(FLOAT)) return "double precision";
    if (seen == SEEN(TIME)) return "timestamp with time zone";
    if (seen == SEEN(BYTES)) return "bytea";
    if (!(seen & ~(SEEN(INT) | SEEN(FLOAT) | SEEN(NUMBER)))) return "numeric";
    return seen & ~(SEEN(LIST) | SEEN(OBJECT)) ? "text" : "jsonb";
}

void postgres_plan_cell(struct cell_target *target) {
    struct str declared = str_of(target->declared);
    if (target->fixed && same_text(target->fixed->declared, target->declared))
        target->fixed = NULL; /* What came from such a column fits one. */
    if (target->fixed)
        target->kind = target->fixed->kind;
    else if (str_is(declared, "postgres:json") || str_is(declared, "postgres:jsonb"))
        target->kind = KIND_JSON;
    else if (str_starts(declared, STR("postgres:")) && str_ends(declared, STR("[]")))
        target->kind = KIND_ARRAY;
}

static bool is_one_of(struct value value, const char *words) {
    struct str rest = str_of(words), word;
    while (value.type == VALUE_TEXT && str_split(&rest, ' ', &word))
        if (str_equal_fold(value_str(value), word)) return true;
    return false;
}

static const char *fit_integer(const struct table_column *column, struct value *value) {
    struct value number;
    if (!value_to_number(*value, &number)) return "takes only integers";
    if (number.type == VALUE_FLOAT) {
        if (number.real != trunc(number.real)) return "takes only integers";
        if (fabs(number.real) > 0x1p53) return "cannot hold a number this large";
        number = value_int((int64_t)number.real);
    }
    int64_t high = number.integer >> (column->width - 1);
    *value = number;
    return high == 0 || high == -1 ? NULL : "cannot hold a number this large";
}

static const char *fit_number(const struct table_column *column, struct value value) {
    double real;
    if (is_one_of(value, "NaN") ||
        (is_one_of(value, "Infinity -Infinity") && (column->kind == KIND_FLOAT || !column->width)))
        return NULL;
    if (!value_to_double(value, &real))
        return value.type == VALUE_NUMBER && column->kind == KIND_DECIMAL && !column->width
                   ? NULL
                   : "takes only numbers";
    real = fabs(real);
    if (column->kind == KIND_FLOAT)
        return column->width == 32 && (real > FLT_MAX * (1 + 0x1p-25) || (real && real < 1e-45))
                   ? "cannot hold a number of this size"
                   : NULL;
    /* Past a double's precision, only a number well out of range can be told from one inside. */
    double bound = pow(10, (double)(column->width - column->scale));
    bound = column->width < DBL_DIG ? bound - pow(10, -column->scale) / 2 : bound * 1.000001;
    return column->width && real >= bound ? "cannot hold a number this large" : NULL;
}

static const char *fit_time(struct value *value) {
    struct value time;
    if (is_one_of(*value, "infinity -infinity")) return NULL;
    if (!value_to_time(*value, &time) || time.type != VALUE_TIME ||
        time.integer < TIME_MIN_US + 366 * DAY_US)
        return "takes only times";
    *value = time;
    return NULL;
}

static bool is_uuid(struct value value) {
    size_t digits = 0;
    for (uint32_t i = 0; value.type == VALUE_TEXT && i < value.size; i++) {
        if (isxdigit((unsigned char)value.text[i]))
            digits++;
        else if (value.text[i] != '-' || !digits || digits % 4 || i + 1 == value.size)
            return false;
    }
    return digits == UUID_DIGITS;
}

/* Turns a value into what a column of the user's takes. */
static const char *fit_value(const struct table_column *column, struct value *value) {
    switch (column->kind) {
    case KIND_INT: return fit_integer(column, value);
    case KIND_FLOAT:
    case KIND_DECIMAL: return fit_number(column, *value);
    case KIND_TIME:
    case KIND_DATE: return fit_time(value);
    case KIND_UUID: return is_uuid(*value) ? NULL : "takes only UUIDs";
    case KIND_BOOL:
        return value->type == VALUE_BOOL ||
                       (value->type == VALUE_INT && (uint64_t)value->integer <= 1) ||
                       is_one_of(*value, "true false t f yes no y n on off 1 0")
                   ? NULL
                   : "takes only true or false";
    case KIND_BYTES:
        if (!value_has_text(*value)) return "takes only bytes or text";
        value->type = VALUE_BYTES;
        return NULL;
    case KIND_ARRAY:
        return value->type == VALUE_LIST ||
                       (value->type == VALUE_TEXT && value->size && value->text[0] == '{')
                   ? NULL
                   : "takes only lists";
    default: return NULL;
    }
}

static bool is_special(char c) {
    return (unsigned char)c <= '\r' || c == '\\';
}

/* Escapes what was added from `start` on. False if it holds a NUL. */
static bool escape_tail(struct buffer *out, size_t start) {
    unsigned char any = 0;
    for (size_t i = start; i < out->size; i++) any |= is_special(out->data[i]);
    if (LIKELY(!any)) return true;
    size_t size = out->size - start;
    buffer_reserve(out, size);
    char *to = out->data + start;
    const char *from = memmove(to + size, to, size);
    for (const char *end = from + size; from < end;) {
        char c = *from++;
        if (!c) return false;
        char letter = c == '\\' ? c : c == '\n' ? 'n' : c == '\r' ? 'r' : c == '\t' ? 't' : 0;
        if (letter) *to++ = '\\';
        *to++ = letter ? letter : c;
    }
    out->size = (size_t)(to - out->data);
    return true;
}

static void add_array(struct buffer *out, struct str list, struct arena *arena) {
    buffer_add_char(out, '{');
    size_t first = out->size;
    for (struct json_walk walk = json_walk(list); json_next(&walk);) {
        if (out->size > first) buffer_add_char(out, ',');
        struct value item = value_from_json(arena, walk.item);
        if (item.type == VALUE_LIST) {
            add_array(out, walk.item, arena);
        } else if (value_is_null(item)) {
            buffer_add_text(out, "NULL");
        } else {
            struct str text = value_to_text(arena, item);
            buffer_add_char(out, '"');
            for (size_t i = 0; i < text.size; i++) {
                if (text.data[i] == '"' || text.data[i] == '\\') buffer_add_char(out, '\\');
                buffer_add_char(out, text.data[i]);
            }
            buffer_add_char(out, '"');
        }
    }
    buffer_add_char(out, '}');
}

/* jsonb refuses the escape of a NUL. */
static bool has_escaped_nul(struct str json) {
    for (const char *at = json.data, *end = at + json.size;
         at < end && (at = memchr(at, '\\', (size_t)(end - at))); at += 2)
        if (str_starts((struct str){at, (size_t)(end - at)}, STR("\\u0000"))) return true;
    return false;
}

static bool is_json_text(struct value value) {
    size_t fault_at;
    return value.type == VALUE_TEXT && value.size &&
           (value.text[0] == '{' || value.text[0] == '[') &&
           !json_check(value_str(value), &fault_at);
}

/* Adds a value that is not null, unescaped, and gives the type that it counts as. */
static enum value_type add_plain(struct buffer *out, const struct cell_target *target,
                                 struct value value) {
    if (target->kind == KIND_JSON) {
        bool was_json = str_starts(str_of(target->declared), STR("postgres:json"));
        if (value.type >= VALUE_LIST || (!was_json && is_json_text(value)))
            buffer_add_str(out, value_str(value));
        else
            value_add_json(out, value);
        return VALUE_OBJECT;
    }
    if (target->kind == KIND_ARRAY && value.type == VALUE_LIST) {
        struct arena arena = {0};
        add_array(out, value_str(value), &arena);
        arena_release(&arena);
        return VALUE_TEXT;
    }
    if (value.type == VALUE_BYTES) {
        buffer_add_text(out, "\\x");
        add_hex(out, value_str(value));
    } else {
        value_add_text(out, value);
    }
    return value.type;
}

static int64_t count_characters(struct str text) {
    int64_t count = 0;
    for (size_t i = 0; i < text.size; i++) count += (text.data[i] & 0xc0) != 0x80;
    return count;
}

const char *postgres_add_cell(struct buffer *out, struct cell_target *target, struct value value) {
    const struct table_column *column = target->fixed;
    if (value_is_null(value) && !(target->kind == KIND_JSON && is_json_null(value))) {
        buffer_add(out, "\\N\t", 3);
        return NULL;
    }
    const char *fault = column ? fit_value(column, &value) : NULL;
    if (fault) return fault;
    size_t start = out->size;
    enum value_type type = add_plain(out, target, value);
    if (type >= VALUE_TEXT || column) {
        struct str text = {buffer_str(out).data + start, out->size - start};
        if (column && column->kind == KIND_TEXT && column->width &&
            count_characters(text) > column->width)
            return "cannot hold text this long";
        if ((type >= VALUE_LIST && has_escaped_nul(text)) || !escape_tail(out, start))
            return NUL_FAULT;
    }
    target->seen |= 1U << type;
    buffer_add_char(out, '\t');
    return NULL;
}

/* Rows of a keyed block end with the staging table's _weir_gone. */
void postgres_end_row(struct buffer *out, bool keyed, bool deleted) {
    if (keyed)
        buffer_add(out, deleted ? "t\n" : "f\n", 2);
    else
        out->data[out->size - 1] = '\n';
}
