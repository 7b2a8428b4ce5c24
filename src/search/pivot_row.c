/* pivot_row.c: one destination document, from the inputs of a group's documents. */
#include "base/json.h"
#include "base/number.h"
#include "base/text.h"
#include "search/pivot.h"
#include <math.h>

struct bucket {
    const struct values **members; /* Each has a list for every input. */
    size_t count;
};

struct result {
    double value;       /* What a buckets_path reads: a metric, or a count of documents. */
    struct doc *named;  /* Or one of several, by name. */
    struct doc *output; /* NULL leaves the key out. */
    struct result *children;
};

struct maker {
    const struct pivot *pivot;
    const struct row_style *style;
    struct arena *arena;
    struct error *err;
};

struct numbers {
    double *items, sum;
    size_t count;
};

static double number_of(struct value value) {
    return value.type == VALUE_FLOAT  ? value.real
           : value.type == VALUE_TIME ? (double)floor_divide(value.integer, 1000)
                                      : (double)value.integer;
}

static struct values gather(struct maker *maker, struct bucket bucket, size_t input) {
    struct values all = {0};
    for (size_t i = 0; i < bucket.count; i++) all.count += bucket.members[i][input].count;
    struct value *next = all.items = ARENA_ARRAY(maker->arena, struct value, all.count);
    for (size_t i = 0; i < bucket.count; i++)
        for (size_t j = 0; j < bucket.members[i][input].count; j++)
            *next++ = bucket.members[i][input].items[j];
    return all;
}

static int compare_doubles(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static struct numbers to_numbers(struct maker *maker, struct values values, bool sorted) {
    struct numbers numbers = {ARENA_ARRAY(maker->arena, double, values.count), 0, values.count};
    long double sum = 0;
    for (size_t i = 0; i < values.count; i++) sum += numbers.items[i] = number_of(values.items[i]);
    numbers.sum = (double)sum;
    if (sorted) qsort(numbers.items, numbers.count, sizeof(double), compare_doubles);
    return numbers;
}

static double percentile(struct numbers sorted, double percent) {
    if (!sorted.count) return NAN;
    double place = percent / 100 * (double)(sorted.count - 1);
    size_t below = (size_t)place, above = MIN(below + 1, sorted.count - 1);
    return sorted.items[below] +
           (sorted.items[above] - sorted.items[below]) * (place - (double)below);
}

static enum field_kind destination_kind(struct maker *maker, const char *name) {
    return field_find(maker->arena, &maker->style->destination, name, maker->err)->kind;
}

/* The destination's type decides the form. `aggregation` is given where a date can come out. */
static struct doc *single_value(struct maker *maker, const char *name, double value,
                                const struct aggregation *aggregation, bool is_date) {
    enum field_kind kind = destination_kind(maker, name);
    if (kind == FIELD_INTEGER && fabs(value) < 0x1p63)
        return doc_new_int(maker->arena, llround(value));
    if (kind == FIELD_FLOAT || !is_date || !(fabs(value) < 0x1p52) ||
        !time_in_range((int64_t)value * 1000))
        return doc_new_double(maker->arena, value);
    const char *format = doc_text(doc_get(aggregation->body, "format"),
                                  aggregation->field ? aggregation->field->format : NULL);
    return doc_new_str(maker->arena, date_format(maker->arena, (int64_t)value * 1000, format));
}

static double weighted_average(struct bucket bucket, size_t input) {
    long double sum = 0, weights = 0;
    for (size_t i = 0; i < bucket.count; i++) {
        const struct values *values = &bucket.members[i][input];
        for (size_t j = 0; values[1].count && j < values->count; j++) {
            sum += number_of(values->items[j]) * number_of(values[1].items[0]);
            weights += number_of(values[1].items[0]);
        }
    }
    return weights != 0 ? (double)(sum / weights) : NAN;
}

static double metric(struct maker *maker, enum aggregation_kind kind, struct values values) {
    if (kind == AGG_CARDINALITY) sort_values(&values, true);
    if (kind == AGG_CARDINALITY || kind == AGG_VALUE_COUNT) return (double)values.count;
    struct numbers numbers = to_numbers(maker, values, kind == AGG_MEDIAN_DEVIATION);
    if (kind == AGG_SUM) return numbers.sum;
    if (!numbers.count) return NAN;
    if (kind == AGG_AVG) return numbers.sum / (double)numbers.count;
    if (kind == AGG_MEDIAN_DEVIATION) {
        double median = percentile(numbers, 50);
        for (size_t i = 0; i < numbers.count; i++)
            numbers.items[i] = fabs(numbers.items[i] - median);
        qsort(numbers.items, numbers.count, sizeof(double), compare_doubles);
        return percentile(numbers, 50);
    }
    double best = numbers.items[0];
    for (size_t i = 1; i < numbers.count; i++)
        best = kind == AGG_MIN ? fmin(best, numbers.items[i]) : fmax(best, numbers.items[i]);
    return best;
}

/* These fill `out` in the order of summary_keys. */
static void boxplot(struct numbers sorted, double *out) {
    static const double percents[] = {0, 100, 25, 50, 75};
    for (size_t i = 0; i < COUNT_OF(percents); i++) out[i] = percentile(sorted, percents[i]);
    double reach = 1.5 * (out[4] - out[2]);
    out[5] = out[6] = NAN;
    for (size_t i = 0; i < sorted.count; i++) {
        if (isnan(out[5]) && sorted.items[i] >= out[2] - reach) out[5] = sorted.items[i];
        if (sorted.items[i] <= out[4] + reach) out[6] = sorted.items[i];
    }
}

static void statistics(struct numbers sorted, double sigma, double *out) {
    double count = (double)sorted.count, mean = sorted.count ? sorted.sum / count : NAN,
           squares = 0, spread = 0;
    for (size_t i = 0; i < sorted.count; i++) {
        squares += sorted.items[i] * sorted.items[i];
        spread += (sorted.items[i] - mean) * (sorted.items[i] - mean);
    }
    double first[] = {count,  percentile(sorted, 0), percentile(sorted, 100), mean, sorted.sum,
                      squares};
    memcpy(out, first, sizeof first);
    for (size_t form = 0; form < 3; form++) {
        double divisor = count - (form == 2), variance = divisor > 0 ? spread / divisor : NAN,
               deviation = sqrt(variance);
        double four[] = {variance, deviation, mean + sigma * deviation, mean - sigma * deviation};
        memcpy(out + COUNT_OF(first) + form * 4, four, sizeof four);
    }
}

static struct doc *summary(struct maker *maker, const struct aggregation *aggregation,
                           struct bucket bucket) {
    struct arena *arena = maker->arena;
    struct numbers sorted = to_numbers(maker, gather(maker, bucket, aggregation->input), true);
    struct doc *out = doc_new(arena, DOC_MAP);
    DOC_EACH(percent, aggregation->percents) {
        doc_set_double(arena, out, percent_key(arena, doc_double(percent, 0)),
                       percentile(sorted, doc_double(percent, 0)));
    }
    if (aggregation->percents) return out;
    double figures[18] = {0};
    if (aggregation->kind == AGG_BOXPLOT)
        boxplot(sorted, figures);
    else
        statistics(sorted, doc_double(doc_get(aggregation->body, "sigma"), 2), figures);
    const char *const *keys = summary_keys(aggregation->kind);
    for (size_t i = 0; keys[i]; i++)
        if (isfinite(figures[i])) doc_set_double(arena, out, keys[i], figures[i]);
    return out;
}

/* The member that sorts first, those with no value last; a tie goes to the later one. */
static size_t find_top(struct bucket bucket, size_t input, bool descending) {
    size_t top = 0;
    const struct value *best = NULL;
    for (size_t i = 0; i < bucket.count; i++) {
        struct values values = bucket.members[i][input];
        const struct value *value =
            values.count ? &values.items[descending ? values.count - 1 : 0] : NULL;
        if (best && (!value || typed_compare(*value, *best) * (descending ? 1 : -1) < 0)) continue;
        best = value;
        top = i;
    }
    return top;
}

static const char *key_text(struct maker *maker, const struct field *field, struct value value) {
    struct str text = value.type == VALUE_TIME
                          ? date_format(maker->arena, value.integer, field ? field->format : NULL)
                          : value_to_text(maker->arena, value);
    return arena_copy(maker->arena, text).data;
}

static void top_metrics(struct maker *maker, const struct aggregation *aggregation,
                        struct bucket bucket, struct result *result) {
    result->output = doc_new(maker->arena, DOC_MAP);
    result->named = doc_new(maker->arena, DOC_MAP);
    if (!bucket.count) return;
    const struct values *top =
        bucket.members[find_top(bucket, aggregation->input, aggregation->descending)];
    for (size_t input = aggregation->input + 1;
         input < aggregation->input + aggregation->input_count; input++) {
        const struct field *field = maker->pivot->inputs[input].source.field;
        const struct value *value = top[input].count ? top[input].items : NULL;
        doc_set_text(maker->arena, result->output, field->name,
                     value ? key_text(maker, field, *value) : NULL);
        if (value && !value_has_text(*value))
            doc_set_double(maker->arena, result->named, field->name,
                           result->value = number_of(*value));
    }
}

static bool evaluate(struct maker *maker, struct aggregations list, struct bucket bucket,
                     const char *prefix, struct result **results, bool *kept);

/* A count of documents, or the sub-aggregations by name. */
static bool fill_bucket(struct maker *maker, struct aggregations children, struct bucket bucket,
                        const char *name, struct result *result) {
    bool kept;
    result->value = (double)bucket.count;
    if (!evaluate(maker, children, bucket, name, &result->children, &kept)) return false;
    result->output = !kept            ? NULL
                     : children.count ? doc_new(maker->arena, DOC_MAP)
                                      : doc_new_int(maker->arena, (int64_t)bucket.count);
    for (size_t i = 0; kept && i < children.count; i++)
        if (result->children[i].output)
            doc_set(maker->arena, result->output, children.items[i].name,
                    result->children[i].output);
    return true;
}

static bool add_bucket(struct maker *maker, const struct aggregation *aggregation,
                       struct bucket bucket, const char *name, const char *key, struct doc *out) {
    struct result result = {0};
    if (!fill_bucket(maker, aggregation->children, bucket,
                     arena_printf(maker->arena, "%s.%s", name, key), &result))
        return false;
    if (result.output) doc_set(maker->arena, out, key, result.output);
    return true;
}

static bool belongs(const struct aggregation *aggregation, const struct doc *range,
                    struct values values) {
    if (!range) return !values.count == (aggregation->kind == AGG_MISSING);
    double from = doc_double(doc_get(range, "from"), -INFINITY),
           to = doc_double(doc_get(range, "to"), INFINITY);
    for (size_t i = 0; i < values.count; i++)
        if (number_of(values.items[i]) >= from && number_of(values.items[i]) < to) return true;
    return false;
}

static struct bucket narrow(struct maker *maker, const struct aggregation *aggregation,
                            const struct doc *range, struct bucket bucket) {
    struct bucket part = {ARENA_ARRAY(maker->arena, const struct values *, bucket.count), 0};
    for (size_t i = 0; i < bucket.count; i++)
        if (belongs(aggregation, range, bucket.members[i][aggregation->input]))
            part.members[part.count++] = bucket.members[i];
    return part;
}

struct term {
    struct value key;
    struct bucket bucket;
};

static int by_key(const void *a, const void *b) {
    return typed_compare(((const struct term *)a)->key, ((const struct term *)b)->key);
}

static int by_order(const void *a, const void *b, void *argument) {
    const int *signs = argument; /* Of the count, and of the key. */
    size_t x = ((const struct term *)a)->bucket.count, y = ((const struct term *)b)->bucket.count;
    int order = ((x > y) - (x < y)) * signs[0];
    return order ? order : by_key(a, b) * signs[1];
}

static bool terms(struct maker *maker, const struct aggregation *aggregation, struct bucket bucket,
                  const char *name, struct doc *out) {
    struct values keys = gather(maker, bucket, aggregation->input);
    sort_values(&keys, true);
    struct term *all = ARENA_ZEROS(maker->arena, struct term, keys.count);
    for (size_t i = 0; i < keys.count; i++) all[i].key = keys.items[i];
    for (size_t i = 0; i < bucket.count; i++) {
        struct values values = bucket.members[i][aggregation->input];
        for (size_t j = 0; j < values.count; j++) {
            struct term *term = bsearch(&(struct term){.key = values.items[j]}, all, keys.count,
                                        sizeof *all, by_key);
            if (term && (!j || typed_compare(values.items[j - 1], values.items[j])))
                ARENA_PUSH(maker->arena, term->bucket.members, term->bucket.count,
                           bucket.members[i]);
        }
    }
    const struct doc *body = aggregation->body, *order = doc_get(body, "order");
    bool rare = aggregation->kind == AGG_RARE_TERMS;
    int sign = rare || (order && word_in(doc_text(order->items[0], NULL), "asc ASC")) ? 1 : -1;
    int signs[] = {doc_get(order, "_key") ? 0 : sign, doc_get(order, "_key") ? sign : 1};
    qsort_r(all, keys.count, sizeof *all, by_order, signs);
    int64_t room = rare ? INT64_MAX : doc_int(doc_get(body, "size"), 10);
    for (size_t i = 0; i < keys.count && room; i++) {
        int64_t count = (int64_t)all[i].bucket.count;
        if (rare ? count > doc_int(doc_get(body, "max_doc_count"), 1)
                 : count < doc_int(doc_get(body, "min_doc_count"), 1))
            continue;
        if (!add_bucket(maker, aggregation, all[i].bucket, name,
                        key_text(maker, aggregation->field, all[i].key), out))
            return false;
        room--;
    }
    return true;
}

static double follow_path(struct maker *maker, struct aggregations list,
                          const struct result *results, double count, const char *path) {
    const struct aggregation *found = strcmp(path, "_count") ? path_step(list, &path) : NULL;
    if (!found) return count;
    const struct result *result = &results[found - list.items];
    if (*path && result->children)
        return follow_path(maker, found->children, result->children, result->value, path + 1);
    if (!*path || !result->named) return result->value;
    const char *key = arena_printf(maker->arena, "%.*s", (int)strcspn(path + 1, "]"), path + 1);
    double percent;
    if (found->percents && parse_double(str_of(key), &percent) && isfinite(percent))
        key = percent_key(maker->arena, percent);
    return doc_double(doc_get(result->named, key), NAN);
}

/* `earlier` are the siblings before it, whose results are in. */
static bool run_bucket_script(struct maker *maker, struct aggregations earlier,
                              struct result *results, size_t count, const char *name, bool *kept) {
    const struct aggregation *aggregation = &earlier.items[earlier.count];
    struct result *result = &results[earlier.count];
    const char *policy = doc_text(doc_get(aggregation->body, "gap_policy"), "skip");
    struct value *variables = ARENA_ARRAY(maker->arena, struct value, aggregation->paths->count),
                 *next = variables;
    DOC_EACH(path, aggregation->paths) {
        double value = follow_path(maker, earlier, results, (double)count, path->text);
        if (!isfinite(value)) value = strcmp(policy, "insert_zeros") ? NAN : 0;
        if (isnan(value) && aggregation->kind == AGG_BUCKET_SCRIPT && !strcmp(policy, "skip"))
            return true;
        *next++ = value_float(value);
    }
    struct values out = {0};
    if (!script_run(aggregation->script, NULL, variables, maker->arena, &out, maker->err))
        return false;
    if (aggregation->kind == AGG_BUCKET_SELECTOR) {
        if (!out.count || out.items[0].type != VALUE_BOOL)
            return argument_error(maker->err, "the script of [%s] must give a boolean", name);
        *kept &= out.items[0].integer != 0;
    } else if (out.count) {
        if (out.items[0].type != VALUE_INT && out.items[0].type != VALUE_FLOAT)
            return argument_error(maker->err, "the script of [%s] must give a number", name);
        result->output =
            single_value(maker, name, result->value = number_of(out.items[0]), NULL, false);
    }
    return true;
}

static bool aggregate(struct maker *maker, const struct aggregation *aggregation,
                      struct bucket bucket, const char *name, struct result *result) {
    enum aggregation_kind kind = aggregation->kind;
    if (kind < AGG_PERCENTILES) {
        struct values values = gather(maker, bucket, aggregation->input);
        bool is_date = kind <= AGG_MAX && values.count && values.items[0].type == VALUE_TIME;
        result->value = kind == AGG_WEIGHTED_AVG ? weighted_average(bucket, aggregation->input)
                                                 : metric(maker, kind, values);
        result->output = single_value(maker, name, result->value, aggregation, is_date);
    } else if (kind < AGG_TOP_METRICS) {
        result->output = result->named = summary(maker, aggregation, bucket);
    } else if (kind == AGG_TOP_METRICS) {
        top_metrics(maker, aggregation, bucket, result);
    } else if (kind <= AGG_MISSING) {
        return fill_bucket(maker, aggregation->children, narrow(maker, aggregation, NULL, bucket),
                           name, result);
    } else {
        result->output = doc_new(maker->arena, DOC_MAP);
        if (kind != AGG_RANGE) return terms(maker, aggregation, bucket, name, result->output);
        DOC_EACH(range, doc_get(aggregation->body, "ranges")) {
            if (!add_bucket(maker, aggregation, narrow(maker, aggregation, range, bucket), name,
                            range_key(maker->arena, range, false), result->output))
                return false;
        }
    }
    return true;
}

static bool evaluate(struct maker *maker, struct aggregations list, struct bucket bucket,
                     const char *prefix, struct result **results, bool *kept) {
    *results = ARENA_ARRAY(maker->arena, struct result, list.count);
    *kept = true;
    for (size_t i = 0; i < list.count; i++) {
        const struct aggregation *aggregation = &list.items[i];
        const char *name = prefix ? arena_printf(maker->arena, "%s.%s", prefix, aggregation->name)
                                  : aggregation->name;
        (*results)[i] = (struct result){.value = NAN};
        if (!(aggregation->script ? run_bucket_script(maker, (struct aggregations){list.items, i},
                                                      *results, bucket.count, name, kept)
                                  : aggregate(maker, aggregation, bucket, name, &(*results)[i])))
            return false;
    }
    return true;
}

void set_output(struct arena *arena, struct doc *row, const char *name, struct doc *value) {
    if (!value || *name == '_') return;
    for (const char *dot; (dot = strchr(name, '.')); name = dot + 1) {
        const char *key = arena_copy(arena, (struct str){name, (size_t)(dot - name)}).data;
        row = doc_is(doc_get(row, key), DOC_MAP) ? doc_get(row, key) : doc_set_map(arena, row, key);
    }
    doc_set(arena, row, name, value);
}

static struct doc *key_output(struct maker *maker, const struct group *group, struct value key) {
    if (key.type == VALUE_FLOAT) return single_value(maker, group->name, key.real, NULL, false);
    if (key.type == VALUE_TIME &&
        (maker->style->dates_as_epoch_millis || destination_kind(maker, group->name) != FIELD_DATE))
        return doc_new_int(maker->arena, floor_divide(key.integer, 1000));
    return doc_of_value(maker->arena, key);
}

static struct str without_private_keys(struct arena *arena, struct str source) {
    if (!memmem(source.data, source.size, "\"_", 2)) return source;
    struct buffer out = {0};
    for (struct json_walk walk = json_walk(source); json_next(&walk);)
        if (!str_starts(walk.key, STR("_")))
            buffer_printf(&out, "%s\"%.*s\":%.*s", out.size ? "," : "", STR_ARG(walk.key),
                          STR_ARG(walk.item));
    source = str_of(arena_printf(arena, "{%s}", buffer_text(&out)));
    buffer_release(&out);
    return source;
}

bool pivot_row(const struct pivot *pivot, const struct row_style *style, const struct value *keys,
               const struct str *members, size_t count, struct arena *arena, struct str *row,
               struct error *err) {
    struct maker maker = {pivot, style, arena, err};
    struct bucket bucket = {ARENA_ARRAY(arena, const struct values *, count), count};
    struct str *sources = ARENA_ARRAY(arena, struct str, pivot->latest ? count : 0);
    for (size_t i = 0; i < count; i++) {
        struct cursor cursor = cursor_of(members[i]);
        struct values *inputs = ARENA_ARRAY(arena, struct values, pivot->input_count);
        for (struct values *input = inputs; input < inputs + pivot->input_count; input++) {
            uint64_t values = cursor_uint(&cursor);
            input->count = MIN(values, members[i].size);
            input->items = ARENA_ARRAY(arena, struct value, input->count);
            for (size_t j = 0; j < input->count; j++)
                input->items[j] = value_unpack(&cursor, arena);
        }
        if (cursor.failed)
            return error_set(err, ERROR_IRRECOVERABLE,
                             "the saved state does not fit this definition; reset the transform");
        if (pivot->latest) sources[i] = (struct str){cursor.at, (size_t)(cursor.end - cursor.at)};
        bucket.members[i] = inputs;
    }
    if (pivot->latest) {
        *row = without_private_keys(arena, sources[find_top(bucket, 0, true)]);
        return true;
    }
    struct result *results;
    bool kept;
    if (!evaluate(&maker, pivot->aggregations, bucket, NULL, &results, &kept)) return false;
    struct doc *out = doc_new(arena, DOC_MAP);
    for (size_t i = 0; i < pivot->group_count; i++)
        set_output(arena, out, pivot->groups[i].name,
                   key_output(&maker, &pivot->groups[i], keys[i]));
    for (size_t i = 0; i < pivot->aggregations.count; i++)
        set_output(arena, out, pivot->aggregations.items[i].name, results[i].output);
    *row = kept ? str_of(doc_json(arena, out)) : (struct str){0};
    return true;
}
