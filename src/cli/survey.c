/* survey.c: telling groups, times and measures apart among a sample's fields. */
#include "cli/survey.h"
#include "base/text.h"
#include "expr/expr.h"
#include "record/time.h"
#include <ctype.h>

enum { GROUPS_MAX = 50 };

static const char *quote_name(struct arena *arena, const char *name) {
    struct error ignored;
    struct str found;
    struct expr *expr = expr_compile(arena, str_of(name), &ignored);
    bool plain = expr && expr_is_field(expr, &found) && str_is(found, name);
    expr_release(expr);
    if (plain) return name;
    const char *quoted = "\"";
    for (struct str rest = str_of(name), part; str_split(&rest, '"', &part);)
        quoted =
            arena_printf(arena, "%s%s%.*s", quoted, part.data > name ? "\"\"" : "", STR_ARG(part));
    return arena_printf(arena, "%s\"", quoted);
}

static enum kind kind_of(const struct doc *value) {
    if (value->type == DOC_NUMBER) return KIND_NUMBER;
    if (value->type != DOC_TEXT) return KIND_OTHER;
    return time_parse(str_of(value->text), &(int64_t){0}) ? KIND_TIME : KIND_TEXT;
}

static void observe(struct survey *survey, const struct doc *record, const char *prefix) {
    struct arena *arena = survey->arena;
    DOC_EACH(value, record) {
        if (!value->key || value->type == DOC_NULL) continue;
        const char *expression = arena_printf(arena, "%s%s", prefix, quote_name(arena, value->key));
        if (value->type == DOC_MAP) {
            observe(survey, value, arena_printf(arena, "%s.", expression));
            continue;
        }
        struct field *field = survey->fields, *end = field + survey->field_count;
        while (field < end && strcmp(field->expression, expression) != 0) field++;
        if (field == end && survey->field_count == FIELDS_MAX) continue;
        if (field == end) {
            *field = (struct field){.expression = expression,
                                    .name = value->key,
                                    .example = doc_json(arena, value),
                                    .values = doc_new(arena, DOC_MAP)};
            survey->field_count++;
        }
        field->seen[kind_of(value)]++;
        if (field->values->count <= GROUPS_MAX) doc_set(arena, field->values, value->text, NULL);
    }
}

void survey_add(struct survey *survey, const struct doc *record) {
    survey->records++;
    observe(survey, record, "");
}

enum kind field_kind(const struct field *field) {
    size_t all = 0;
    for (int kind = 0; kind < KIND_COUNT; kind++) all += field->seen[kind];
    for (int kind = 0; kind < KIND_COUNT; kind++)
        if (field->seen[kind] == all) return (enum kind)kind;
    return field->seen[KIND_OTHER] ? KIND_OTHER : KIND_TEXT;
}

bool field_is_label(const struct field *field) {
    static const char *const endings[] = {"id",   "no",   "code",      "status", "zip",  "port",
                                          "tz",   "year", "month",     "day",    "hour", "updated",
                                          "time", "ts",   "timestamp", "epoch",  "date", "at"};
    struct str name = str_of(field->name);
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        size_t size = strlen(endings[i]);
        if (name.size < size) continue;
        const char *tail = name.data + name.size - size;
        bool whole_word =
            tail == name.data || isupper((unsigned char)*tail) || !isalpha((unsigned char)tail[-1]);
        if (whole_word && str_equal_fold(str_of(tail), str_of(endings[i]))) return true;
    }
    return false;
}

const struct field *survey_group(const struct survey *survey) {
    const struct field *best = NULL;
    for (size_t i = 0; i < survey->field_count; i++) {
        const struct field *field = &survey->fields[i];
        size_t distinct = field->values->count;
        if (field_kind(field) != KIND_TEXT || field->seen[KIND_NUMBER] || distinct > GROUPS_MAX ||
            field->seen[KIND_TEXT] * 2 < survey->records || distinct == survey->records)
            continue;
        if (!best ||
            (distinct > 1 && (best->values->count == 1 || distinct <= best->values->count)))
            best = field;
    }
    return best;
}
