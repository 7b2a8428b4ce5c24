/* summary_rows.c: buckets in the shapes that Elasticsearch's transforms write, and their mappings.
 */
#include "connector/elasticsearch/summary.h"
#include "search/pivot.h"
#include <math.h>

struct shaper {
    const struct doc *types;
    struct arena *arena;
};

static const struct doc *kind_of(const struct doc *aggregation) {
    DOC_EACH(item, aggregation) {
        if (item->key && !word_in(item->key, "aggs aggregations meta")) return item;
    }
    return NULL;
}

static const struct doc *children_of(const struct doc *aggregation) {
    const struct doc *children =
        doc_get(aggregation, doc_get(aggregation, "aggs") ? "aggs" : "aggregations");
    return children && children->count ? children : NULL;
}

static const char *source_type(const struct shaper *shaper, const struct doc *options) {
    return doc_text(doc_get(shaper->types, doc_text(doc_get(options, "field"), "")), NULL);
}

/* Of an aggregation that gives one value; NULL if it has none to deduce. */
static const char *deduced_type(const struct shaper *shaper, const struct doc *kind) {
    if (word_in(kind->key, "value_count cardinality filter missing")) return "long";
    if (word_in(kind->key, "avg weighted_avg median_absolute_deviation sum")) return "double";
    if (word_in(kind->key, "terms rare_terms")) return NULL; /* OpenSearch has no `flattened`. */
    const char *type = word_in(kind->key, "min max") ? source_type(shaper, kind) : NULL;
    return word_in(type, "scaled_float") ? "float" : type;
}

static struct doc *shape_number(struct arena *arena, const struct doc *number, const char *type) {
    double real = doc_is(number, DOC_NUMBER) ? doc_double(number, NAN) : NAN;
    if (word_in(type, "long integer short byte") && fabs(real) < 0x1p63)
        return doc_new_int(arena, doc_int(number, (int64_t)real));
    return doc_new_double(arena, real);
}

/* 99.9 is 99_9, and 100.0-200.0 is 100-200. */
static const char *number_name(struct arena *arena, const char *spelt) {
    char *name = arena_strdup(arena, spelt), *out = name;
    for (const char *at = spelt; *at; at++) {
        if (at[0] == '.' && at[1] == '0' && (!at[2] || at[2] == '-'))
            at++;
        else
            *out++ = *at == '.' ? '_' : *at;
    }
    *out = 0;
    return name;
}

static struct doc *shape(const struct shaper *shaper, const struct doc *aggregation,
                         const struct doc *result);

static struct doc *shape_bucket(const struct shaper *shaper, const struct doc *aggregation,
                                const struct doc *bucket) {
    const struct doc *children = children_of(aggregation);
    if (!children) return doc_new_int(shaper->arena, doc_int(doc_get(bucket, "doc_count"), 0));
    struct doc *object = doc_new(shaper->arena, DOC_MAP);
    DOC_EACH(child, children) {
        struct doc *value = shape(shaper, child, doc_get(bucket, child->key));
        if (value) doc_set(shaper->arena, object, child->key, value);
    }
    return object;
}

static struct doc *shape_buckets(const struct shaper *shaper, const struct doc *aggregation,
                                 const struct doc *buckets, bool is_range) {
    struct doc *object = doc_new(shaper->arena, DOC_MAP);
    DOC_EACH(bucket, buckets) {
        const char *key = doc_text(doc_get(bucket, "key_as_string"),
                                   doc_text(doc_get(bucket, "key"), bucket->key));
        if (key)
            doc_set(shaper->arena, object, is_range ? number_name(shaper->arena, key) : key,
                    shape_bucket(shaper, aggregation, bucket));
    }
    return object;
}

static struct doc *shape_statistics(struct arena *arena, const struct doc *result) {
    struct doc *object = doc_new(arena, DOC_MAP);
    DOC_EACH(item, result) {
        if (item->type == DOC_NUMBER)
            doc_set(arena, object, item->key, shape_number(arena, item, NULL));
    }
    DOC_EACH(bound, doc_get(result, "std_deviation_bounds")) {
        if (bound->type == DOC_NUMBER)
            doc_set(arena, object, arena_printf(arena, "std_%s", bound->key),
                    shape_number(arena, bound, NULL));
    }
    return object;
}

static struct doc *shape_percentiles(struct arena *arena, const struct doc *values) {
    struct doc *object = doc_new(arena, DOC_MAP);
    DOC_EACH(item, values) { /* A map, or with `keyed: false` a list. */
        const char *percent = item->key ? item->key : doc_text(doc_get(item, "key"), "");
        doc_set(arena, object, number_name(arena, percent),
                shape_number(arena, item->key ? item : doc_get(item, "value"), NULL));
    }
    return object;
}

/* NULL where the row has no such field. */
static struct doc *shape(const struct shaper *shaper, const struct doc *aggregation,
                         const struct doc *result) {
    struct arena *arena = shaper->arena;
    const struct doc *kind = kind_of(aggregation), *value = doc_get(result, "value");
    if (!result || !kind) return NULL;
    if (word_in(kind->key, "filter missing")) return shape_bucket(shaper, aggregation, result);
    if (doc_get(result, "buckets"))
        return shape_buckets(shaper, aggregation, doc_get(result, "buckets"),
                             word_in(kind->key, "range"));
    if (word_in(kind->key, "percentiles"))
        return shape_percentiles(arena, doc_get(result, "values"));
    if (word_in(kind->key, "top_metrics")) {
        const struct doc *top = doc_get(result, "top");
        struct doc *object = doc_new(arena, DOC_MAP);
        const struct doc *metrics = top && top->count ? doc_get(top->items[0], "metrics") : NULL;
        DOC_EACH(metric, metrics) {
            doc_set_text(arena, object, metric->key, doc_text(metric, "null"));
        }
        return object;
    }
    if (!value) return shape_statistics(arena, result);
    if (word_in(kind->key, "scripted_metric")) return doc_copy(arena, value);
    const char *type = deduced_type(shaper, kind);
    if (word_in(type, "date date_nanos boolean") && doc_get(result, "value_as_string"))
        return doc_copy(arena, doc_get(result, "value_as_string"));
    return shape_number(arena, value, type);
}

static const char *group_type(const struct shaper *shaper, const struct doc *kind) {
    const char *type = source_type(shaper, kind);
    if (doc_get(kind, "script")) return word_in(kind->key, "date_histogram") ? "date" : NULL;
    return type ? type : "keyword";
}

static struct doc *shape_key(const struct summary *summary, const struct shaper *shaper,
                             const struct doc *kind, const struct doc *key) {
    const char *type = group_type(shaper, kind);
    if (!doc_is(key, DOC_NUMBER))
        return key ? doc_copy(shaper->arena, key) : doc_new(shaper->arena, DOC_NULL);
    if (word_in(kind->key, "histogram")) return shape_number(shaper->arena, key, type);
    int64_t time_ms = doc_int(key, 0);
    if (!word_in(type, "date date_nanos") || summary->dates_as_numbers ||
        time_ms < TIME_MIN_US / 1000 || time_ms > TIME_MAX_US / 1000)
        return doc_copy(shaper->arena, key);
    char text[TIME_TEXT_MAX];
    return doc_new_str(shaper->arena, (struct str){text, time_format(text, time_ms * 1000)});
}

struct str summary_row(const struct summary *summary, const struct doc *types,
                       const struct doc *bucket, struct arena *arena) {
    const struct shaper shaper = {types, arena};
    struct doc *row = doc_new(arena, DOC_MAP);
    if (summary->is_latest) {
        const struct doc *hits = doc_path(bucket, "top.hits.hits");
        const struct doc *document =
            hits && hits->count ? doc_get(hits->items[0], "_source") : NULL;
        DOC_EACH(field, document) {
            if (field->key[0] != '_') doc_set(arena, row, field->key, doc_copy(arena, field));
        }
        return str_of(doc_json(arena, row));
    }
    DOC_EACH(group, summary->groups) {
        const struct doc *key = doc_get(doc_get(bucket, "key"), group->key);
        set_output(arena, row, group->key, shape_key(summary, &shaper, group->items[0], key));
    }
    DOC_EACH(aggregation, summary->aggregations) {
        set_output(arena, row, aggregation->key,
                   shape(&shaper, aggregation, doc_get(bucket, aggregation->key)));
    }
    return str_of(doc_json(arena, row));
}

static void map_members(const struct shaper *shaper, struct doc *properties, const char *name,
                        const struct doc *members) {
    struct arena *arena = shaper->arena;
    DOC_EACH(member, members) {
        set_output_type(
            arena, properties,
            arena_printf(arena, "%s.%s", name, number_name(arena, doc_text(member, ""))), "double");
    }
}

static void map_aggregations(const struct shaper *shaper, struct doc *properties,
                             const char *prefix, const struct doc *aggregations) {
    struct arena *arena = shaper->arena;
    DOC_EACH(aggregation, aggregations) {
        const struct doc *kind = kind_of(aggregation);
        const char *name = arena_printf(arena, "%s%s", prefix, aggregation->key);
        if (!kind) continue;
        if (word_in(kind->key, "filter missing") && children_of(aggregation))
            map_aggregations(shaper, properties, arena_printf(arena, "%s.", name),
                             children_of(aggregation));
        else if (word_in(kind->key, "percentiles"))
            map_members(shaper, properties, name,
                        doc_get(kind, "percents") ? doc_get(kind, "percents")
                                                  : cluster_json(arena, "[1,5,25,50,75,95,99]"));
        else if (word_in(kind->key, "stats extended_stats"))
            map_members(shaper, properties, name,
                        cluster_json(arena, "['count','min','max','avg','sum']"));
        else
            set_output_type(arena, properties, name, deduced_type(shaper, kind));
    }
}

struct doc *summary_mappings(const struct summary *summary, const struct doc *types,
                             struct arena *arena) {
    const struct shaper shaper = {types, arena};
    struct doc *properties = doc_new(arena, DOC_MAP);
    if (summary->is_latest) return properties;
    DOC_EACH(group, summary->groups) {
        set_output_type(arena, properties, group->key, group_type(&shaper, group->items[0]));
    }
    map_aggregations(&shaper, properties, "", summary->aggregations);
    return properties;
}
