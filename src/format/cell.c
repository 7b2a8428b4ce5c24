/* cell.c: the cells that the scanners do not settle. */
#include "format/cell.h"
#include "base/json.h"
#include "base/text.h"
#include "format/charset.h"
#include "record/text_scan.h"
#include "record/time.h"

#define TELEPHONE_DIGITS 7 /* With so many after a plus sign, it is more likely one of those. */

const char *const cell_type_names[] = {"auto",    "text", "integer", "number",
                                       "boolean", "time", NULL};

bool cell_type_of(const char *name, enum cell_type *type) {
    static const char *const aliases[] = {
        "auto", "string|varchar", "int|bigint|long", "double|float|real|decimal",
        "bool", "timestamp|date"};
    for (size_t i = 0; i < COUNT_OF(aliases); i++) {
        *type = (enum cell_type)i;
        if (str_equal_fold(str_of(name), str_of(cell_type_names[i]))) return true;
        for (struct str rest = str_of(aliases[i]), alias; str_split(&rest, '|', &alias);)
            if (str_equal_fold(str_of(name), alias)) return true;
    }
    return false;
}

bool is_null_word(struct str text) {
    return str_is(text, "NA") || str_is(text, "N/A") || str_is(text, "NULL") || str_is(text, "\\N");
}

static struct str group_mark_at(struct str rest, char decimal, const char *thousands) {
    static const char *const usual[] = {",", ".", "'", " ", "\u00a0", "\u202f", "\u2009", "\u2019"};
    for (size_t i = 0; i < (thousands ? 1 : COUNT_OF(usual)); i++) {
        struct str mark = str_of(thousands ? thousands : usual[i]);
        if (mark.size && mark.data[0] != decimal && str_starts(rest, mark)) return mark;
    }
    return (struct str){0};
}

struct local_number read_local_number(struct str text, char decimal, const char *thousands) {
    struct local_number number = {0};
    if (text.size >= sizeof number.json) return number;
    text = str_trim(text);
    size_t at = str_starts(text, STR("\u2212")) ? 3 : str_starts(text, STR("-"));
    size_t size = 0, run = 0, groups = 0;
    if (at) number.json[size++] = '-';
    for (;; groups++) {
        for (run = 0; at < text.size && text.data[at] >= '0' && text.data[at] <= '9'; run++)
            number.json[size++] = text.data[at++];
        struct str mark =
            group_mark_at((struct str){text.data + at, text.size - at}, decimal, thousands);
        if (!mark.size) break;
        /* Groups of two are India's, which uses commas. */
        bool fits = groups ? run == 3 || (run == 2 && mark.data[0] == ',') : run >= 1 && run <= 3;
        if (!fits || (groups && mark.data[0] != number.group)) return number;
        number.group = mark.data[0];
        at += mark.size;
    }
    if (groups && run != 3) return number;
    number.fraction = at < text.size && text.data[at] == decimal;
    if (number.fraction)
        number.json[size++] = '.', at++;
    else if (at < text.size && text.data[at] == '.')
        return number;
    memcpy(number.json + size, text.data + at, text.size - at);
    size += text.size - at;
    number.valid = size && json_number_length((struct str){number.json, size}) == size;
    return number;
}

bool is_local_number(struct str text) {
    return read_local_number(text, '.', NULL).valid || read_local_number(text, ',', NULL).valid;
}

struct str respell_short_form(struct arena *arena, struct str text) {
    struct str rest = str_trim(text);
    bool plus = str_starts(rest, STR("+")), minus = str_starts(rest, STR("-"));
    rest = str_from(rest, plus || minus);
    if (rest.size > 1 && (rest.data[0] == '.' || rest.data[0] == ',') &&
        scan_is_digit(rest.data[1]) && !memchr(rest.data, 0, rest.size))
        return str_of(arena_printf(arena, "%s0%.*s", minus ? "-" : "", STR_ARG(rest)));
    if (!plus || !rest.size || !scan_is_digit(rest.data[0])) return text;
    size_t digits = 0;
    for (size_t i = 0; i < rest.size && rest.data[i] != '.' && rest.data[i] != ','; i++)
        digits += scan_is_digit(rest.data[i]);
    return digits < TELEPHONE_DIGITS ? rest : text;
}

static const char *ambiguous(const struct cell_rule *rule, struct arena *arena, struct str text) {
    return arena_printf(arena,
                        "`%.*s` in column `%.*s` is a different number in different countries; set "
                        "`decimal` to \".\" or \",\", or make the column text with `types`",
                        STR_ARG(text), STR_ARG(rule->column.name));
}

static struct local_number read_as(const struct cell_rule *rule, struct str text, char decimal) {
    const char *thousands = rule->options->thousands;
    struct local_number number = read_local_number(text, decimal, thousands);
    if (thousands || rule->type != CELL_AUTO) return number;
    /* On their own, these are as likely to be telephone numbers and addresses. */
    if (!number.fraction && number.group == ' ') number.valid &= rule->column.spaced;
    if (!number.fraction && number.group == '.' && strlen(number.json) + 1 < text.size)
        number.valid &= rule->column.decimal == ',';
    return number;
}

static const char *read_number(const struct cell_rule *rule, struct arena *arena, struct str text,
                               struct value *out) {
    char decimal = rule->column.decimal;
    *out = value_from_cell(text);
    if (out->type == VALUE_INT || !rule->local_forms) return NULL;
    if (out->type == VALUE_NUMBER && !rule->doubts_dots) return NULL;
    struct str full = reads_short_forms(rule) ? respell_short_form(arena, text) : text;
    struct local_number number = read_as(rule, full, decimal ? decimal : '.');
    if (!decimal) {
        struct local_number other = read_as(rule, full, ',');
        if (number.valid && other.valid && strcmp(number.json, other.json) != 0)
            return rule->named || rule->type != CELL_AUTO ? ambiguous(rule, arena, text) : NULL;
        if (other.valid) number = other;
    }
    if (number.valid) *out = value_from_cell(arena_copy(arena, str_of(number.json)));
    return NULL;
}

/* Where the user asked for a number, +5, 007 and .5 are numbers too. */
static bool read_loose_number(struct arena *arena, struct str text, struct value *out) {
    const char *at = text.data, *end = at + text.size, *sign = *at == '-' ? "-" : "";
    at += *at == '-' || *at == '+';
    if (at == end || (*at != '.' && (*at < '0' || *at > '9'))) return false;
    while (at + 1 < end && *at == '0' && at[1] >= '0' && at[1] <= '9') at++;
    char *json = arena_printf(arena, "%s%s%.*s", sign, *at == '.' ? "0" : "", (int)(end - at), at);
    *out = value_from_cell(str_of(json));
    return out->type != VALUE_TEXT && !memchr(text.data, '\0', text.size);
}

static bool read_boolean(struct str text, struct value *out) {
    static const char *const words[] = {"false", "true", "no", "yes", "f", "t", "n", "y", "0", "1"};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        *out = value_bool(i % 2);
        if (str_equal_fold(text, str_of(words[i]))) return true;
    }
    return false;
}

/* 12.00 is an integer; 12.5 is not. */
static bool make_integer(struct value *value) {
    if (value->type == VALUE_INT) return true;
    struct str text = value_str(*value);
    const char *point = memchr(text.data, '.', text.size);
    size_t whole = point ? (size_t)(point - text.data) : text.size;
    for (size_t i = whole + 1; i < text.size; i++)
        if (text.data[i] != '0') return false;
    *value = value_int(0);
    return str_to_int((struct str){text.data, whole}, &value->integer);
}

static const char *read_typed(const struct cell_rule *rule, struct arena *arena, struct str text,
                              struct value *out) {
    bool fits;
    *out = NULL_VALUE;
    if (!text.size || (!rule->options->nulls && is_null_word(text))) return NULL;
    if (rule->type == CELL_BOOLEAN) {
        fits = read_boolean(text, out);
    } else if (rule->type == CELL_TIME) {
        fits = value_to_time(value_from_cell(text), out);
    } else {
        const char *reason = read_number(rule, arena, text, out);
        if (reason) return reason;
        fits = out->type != VALUE_TEXT || read_loose_number(arena, text, out);
        fits = fits && (rule->type == CELL_NUMBER || make_integer(out));
    }
    if (fits) return NULL;
    text.size = MIN(text.size, 80);
    return arena_printf(arena, "`%.*s` in column `%.*s` is not of type %s%s", STR_ARG(text),
                        STR_ARG(rule->column.name), cell_type_names[rule->type],
                        rule->type == CELL_TIME ? "; read it as text and use strptime" : "");
}

static bool is_null(const struct doc *nulls, struct str text) {
    if (!text.size) return !doc_is(nulls, DOC_LIST) || nulls->count;
    if (nulls && nulls->type != DOC_LIST) return str_equal(text, str_of(nulls->text));
    DOC_EACH(word, nulls) {
        if (str_equal(text, str_of(word->text))) return true;
    }
    return false;
}

const char *read_cell(const struct cell_rule *rule, struct arena *arena, struct str text,
                      struct value *out) {
    const struct read_options *options = rule->options;
    *out = NULL_VALUE;
    if (is_null(options->nulls, text)) return NULL;
    if (rule->type > CELL_TEXT) return read_typed(rule, arena, str_trim(text), out);
    *out = value_text(text);
    if (rule->type == CELL_AUTO && text.size) {
        const char *reason = read_number(rule, arena, text, out);
        if (reason) return reason;
    }
    if (!options->nulls && is_null_word(text)) out->flags |= TEXT_NULL_WORD;
    if (rule->named && options->normalize != CHOICE_NO) *out = compose_value(arena, *out);
    return NULL;
}
