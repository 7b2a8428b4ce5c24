/* pivot_deduce.c: the names and types of a pivot's output. */
#include "base/number.h"
#include "search/pivot.h"

const char *percent_key(struct arena *arena, double percent) {
    char *text = arena_zero(arena, NUMBER_TEXT_MAX + 1);
    text[format_double(text, percent)] = 0;
    char *point = strchr(text, '.');
    if (point) *point = strcmp(point, ".0") ? '_' : 0;
    return text;
}

static const char *bound_key(struct arena *arena, const struct doc *bound) {
    return doc_text(bound, NULL) ? percent_key(arena, doc_double(bound, 0)) : "*";
}

const char *range_key(struct arena *arena, const struct doc *range, bool generated) {
    const char *key = doc_text(doc_get(range, "key"), NULL);
    return key && !generated
               ? key
               : arena_printf(arena, "%s-%s", bound_key(arena, doc_get(range, "from")),
                              bound_key(arena, doc_get(range, "to")));
}

void set_output_type(struct arena *arena, struct doc *out, const char *name, const char *type) {
    if (!type || *name == '_') return;
    doc_set_text(arena, doc_set_map(arena, out, name), "type", type);
    for (const char *dot = name; (dot = strchr(dot, '.')); dot++) {
        const char *prefix = arena_printf(arena, "%.*s", (int)(dot - name), name);
        if (!doc_get(out, prefix))
            doc_set_text(arena, doc_set_map(arena, out, prefix), "type", "object");
    }
}

static const char *source_type(const struct field *field) {
    if (!field || !field->type) return NULL;
    return !strcmp(field->type, "scaled_float") ? "float"
           : field->kind == FIELD_KEYWORD       ? "keyword"
                                                : field->type;
}

static void deduce(const struct pivot *pivot, const struct aggregation *aggregation,
                   const char *name, struct arena *arena, struct doc *out);

static void deduce_bucket(const struct pivot *pivot, struct aggregations children, const char *name,
                          struct arena *arena, struct doc *out) {
    if (!children.count) set_output_type(arena, out, name, "long");
    for (size_t i = 0; i < children.count; i++)
        deduce(pivot, &children.items[i],
               arena_printf(arena, "%s.%s", name, children.items[i].name), arena, out);
}

static void deduce(const struct pivot *pivot, const struct aggregation *aggregation,
                   const char *name, struct arena *arena, struct doc *out) {
    switch (aggregation->kind) {
    case AGG_MIN:
    case AGG_MAX: set_output_type(arena, out, name, source_type(aggregation->field)); break;
    case AGG_VALUE_COUNT:
    case AGG_CARDINALITY: set_output_type(arena, out, name, "long"); break;
    case AGG_PERCENTILES:
        DOC_EACH(percent, aggregation->percents) {
            set_output_type(
                arena, out,
                arena_printf(arena, "%s.%s", name, percent_key(arena, doc_double(percent, 0))),
                "double");
        }
        break;
    case AGG_STATS:
    case AGG_EXTENDED_STATS:
    case AGG_BOXPLOT:
        for (const char *const *key = summary_keys(aggregation->kind); *key; key++)
            set_output_type(arena, out, arena_printf(arena, "%s.%s", name, *key), "double");
        break;
    case AGG_TOP_METRICS:
        for (size_t i = 1; i < aggregation->input_count; i++) {
            const struct field *field = pivot->inputs[aggregation->input + i].source.field;
            set_output_type(arena, out, arena_printf(arena, "%s.%s", name, field->name),
                            source_type(field));
        }
        break;
    case AGG_FILTER:
    case AGG_MISSING: deduce_bucket(pivot, aggregation->children, name, arena, out); break;
    case AGG_TERMS:
    case AGG_RARE_TERMS: set_output_type(arena, out, name, "flattened"); break;
    case AGG_RANGE:
        DOC_EACH(range, doc_get(aggregation->body, "ranges")) {
            deduce_bucket(pivot, aggregation->children,
                          arena_printf(arena, "%s.%s", name, range_key(arena, range, true)), arena,
                          out);
        }
        break;
    case AGG_BUCKET_SCRIPT:
    case AGG_BUCKET_SELECTOR: break;
    default: set_output_type(arena, out, name, "double");
    }
}

struct doc *pivot_deduce(const struct pivot *pivot, struct arena *arena) {
    struct doc *out = doc_new(arena, DOC_MAP);
    for (size_t i = 0; i < pivot->group_count && !pivot->latest; i++) {
        const struct group *group = &pivot->groups[i];
        const char *type = source_type(group->source.field);
        if (!type)
            type = group->kind == GROUP_TERMS       ? "keyword"
                   : group->kind == GROUP_HISTOGRAM ? "double"
                                                    : "date";
        if (group->source.field) set_output_type(arena, out, group->name, type);
    }
    for (size_t i = 0; i < pivot->aggregations.count; i++)
        deduce(pivot, &pivot->aggregations.items[i], pivot->aggregations.items[i].name, arena, out);
    return out;
}

const char *const *summary_keys(enum aggregation_kind kind) {
    static const char *const stats[] = {"count", "min", "max", "avg", "sum", NULL};
    static const char *const extended[] = {"count",
                                           "min",
                                           "max",
                                           "avg",
                                           "sum",
                                           "sum_of_squares",
                                           "variance",
                                           "std_deviation",
                                           "std_upper",
                                           "std_lower",
                                           "variance_population",
                                           "std_deviation_population",
                                           "std_upper_population",
                                           "std_lower_population",
                                           "variance_sampling",
                                           "std_deviation_sampling",
                                           "std_upper_sampling",
                                           "std_lower_sampling",
                                           NULL};
    static const char *const boxplot[] = {"min", "max", "q1", "q2", "q3", "lower", "upper", NULL};
    return kind == AGG_STATS ? stats : kind == AGG_BOXPLOT ? boxplot : extended;
}
