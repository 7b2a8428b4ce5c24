/* pivot_compile.c: checking and compiling `pivot` and `latest`. */
#include "search/pivot.h"
#include <math.h>

#define SOURCE_KEYS "field script missing format value_type"
#define ORDERS "asc ASC desc DESC"
#define DEPTH_MAX 16

static const struct {
    const char *name, *keys;
} kinds[] = {
    {"avg", SOURCE_KEYS},
    {"sum", SOURCE_KEYS},
    {"min", SOURCE_KEYS},
    {"max", SOURCE_KEYS},
    {"value_count", SOURCE_KEYS},
    {"cardinality", SOURCE_KEYS " precision_threshold execution_hint"},
    {"weighted_avg", "value weight"},
    {"median_absolute_deviation", SOURCE_KEYS " compression"},
    {"percentiles", SOURCE_KEYS " percents keyed tdigest hdr"},
    {"stats", SOURCE_KEYS},
    {"extended_stats", SOURCE_KEYS " sigma"},
    {"boxplot", SOURCE_KEYS " compression"},
    {"top_metrics", "metrics sort size"},
    {"filter", NULL},
    {"missing", "field script"},
    {"terms", "field script missing size shard_size min_doc_count order execution_hint"},
    {"rare_terms", "field missing max_doc_count precision"},
    {"range", "field script missing ranges keyed"},
    {"bucket_script", "buckets_path script gap_policy"},
    {"bucket_selector", "buckets_path script gap_policy"},
};

struct compiler {
    struct arena *arena;
    const struct schema *schema;
    struct pivot *pivot;
    struct error *err;
};

static bool use_field(struct compiler *compiler, const char *name, bool numeric,
                      struct value_source *source) {
    const struct field *field = source->field =
        field_find(compiler->arena, compiler->schema, name, compiler->err);
    if (!field) return false;
    if (field->kind == FIELD_TEXT)
        return argument_error(
            compiler->err,
            "Fielddata is disabled on [%s]. Text fields are not optimised for operations that "
            "require per-document field data like aggregations and sorting. Please use a keyword "
            "field instead, such as [%s.keyword]",
            name, name);
    if (field->kind == FIELD_OTHER ||
        (numeric && (field->kind == FIELD_KEYWORD || field->kind == FIELD_IP)))
        return argument_error(compiler->err,
                              "Field [%s] of type [%s] is not supported for this aggregation", name,
                              field->type);
    return true;
}

static bool compile_source(struct compiler *compiler, const struct doc *body, bool numeric,
                           struct value_source *source) {
    const char *name = doc_text(doc_get(body, "field"), NULL);
    const struct doc *script = doc_get(body, "script");
    if (!name && !script)
        return argument_error(compiler->err,
                              "Required one of fields [field, script], but none were specified.");
    if (name && script)
        return argument_error(compiler->err, "[field] together with [script] is not supported");
    source->numeric = numeric;
    source->missing = value_of_doc(compiler->arena, doc_get(body, "missing"));
    if (script)
        return (source->script = script_compile(compiler->arena, script, compiler->schema, NULL,
                                                compiler->err)) != NULL;
    if (!use_field(compiler, name, numeric, source)) return false;
    return value_is_null(source->missing) ||
           field_convert(source->field, source->missing, compiler->arena, &source->missing) ||
           argument_error(compiler->err, "[missing] does not fit field [%s]", name);
}

static struct input *add_input(struct compiler *compiler) {
    ARENA_PUSH(compiler->arena, compiler->pivot->inputs, compiler->pivot->input_count,
               (struct input){0});
    return &compiler->pivot->inputs[compiler->pivot->input_count - 1];
}

static bool compile_calendar(const struct doc *body, struct group *group, struct error *err) {
    static const char *const units[] = {[UNIT_SECOND] = "second 1s",
                                        "minute 1m",
                                        "hour 1h",
                                        "day 1d",
                                        "week 1w",
                                        "month 1M",
                                        "quarter 1q",
                                        "year 1y"};
    const char *fixed = doc_text(doc_get(body, "fixed_interval"), NULL),
               *calendar = doc_text(doc_get(body, "calendar_interval"), NULL);
    if (!fixed == !calendar)
        return argument_error(
            err, "You must specify either fixed_interval or calendar_interval, found %s",
            fixed ? "both" : "none");
    if (fixed && (!duration_parse(fixed, &group->fixed_us) || group->fixed_us < 1000))
        return argument_error(
            err, "failed to parse setting [date_histogram.fixedInterval] with value [%s]", fixed);
    for (size_t unit = UNIT_SECOND; unit < COUNT_OF(units); unit++)
        if (word_in(calendar, units[unit])) group->unit = (enum time_unit)unit;
    if (calendar && !group->unit)
        return argument_error(
            err, "The supplied interval [%s] could not be parsed as a calendar interval.",
            calendar);
    const struct doc *zone = doc_get(body, "time_zone");
    if (doc_is(zone, DOC_NUMBER) && fabs(doc_double(zone, 0)) <= 18)
        group->zone.offset_s = (int32_t)doc_int(zone, 0) * 3600;
    else if (zone && !zone_find(str_of(doc_text(zone, "")), &group->zone))
        return argument_error(err, "Unknown time-zone ID: %s", doc_text(zone, ""));
    const char *offset = doc_text(doc_get(body, "offset"), "0s");
    if (!duration_parse(offset + (*offset == '-' || *offset == '+'), &group->offset_us))
        return argument_error(err, "failed to parse [offset] with value [%s]", offset);
    if (*offset == '-') group->offset_us = -group->offset_us;
    return true;
}

static bool compile_group(struct compiler *compiler, const struct doc *spec, struct group *group) {
    static const char *const names[] = {"date_histogram", "histogram", "terms"};
    static const char *const keys[] = {
        "field script missing_bucket fixed_interval calendar_interval time_zone offset",
        "field script missing_bucket interval", "field script missing_bucket"};
    struct error *err = compiler->err;
    if (spec->type != DOC_MAP || spec->count != 1)
        return parse_error(err, "group [%s] must be an object with one key", spec->key);
    if (strpbrk(spec->key, "[]>"))
        return parse_error(err,
                           "Invalid group name [%s]. Group names can contain any character except "
                           "'[', ']', and '>'",
                           spec->key);
    const struct doc *body = spec->items[0];
    size_t kind = 0;
    while (kind < COUNT_OF(names) && strcmp(names[kind], body->key) != 0) kind++;
    if (kind == COUNT_OF(names))
        return parse_error(err, "grouping type [%s] is not supported", body->key);
    *group = (struct group){.name = spec->key,
                            .kind = (enum group_kind)kind,
                            .missing_bucket = doc_bool(doc_get(body, "missing_bucket"), false),
                            .interval = doc_double(doc_get(body, "interval"), 0)};
    if (!keys_known(body, arena_printf(compiler->arena, "data_frame_%s_group", body->key),
                    keys[kind], err) ||
        !word_known(doc_get(body, "missing_bucket"), "true false", err) ||
        !compile_source(compiler, body, kind != GROUP_TERMS, &group->source))
        return false;
    if (kind == GROUP_HISTOGRAM && !(group->interval > 0 && isfinite(group->interval)))
        return argument_error(err, "[interval] must be greater than 0.");
    return kind != GROUP_DATE_HISTOGRAM || compile_calendar(body, group, err);
}

static const struct doc *only_item(const struct doc *doc) {
    return doc_is(doc, DOC_LIST) ? (doc->count == 1 ? doc->items[0] : NULL) : doc;
}

static bool compile_top_metrics(struct compiler *compiler, struct aggregation *aggregation) {
    const struct doc *body = aggregation->body, *sort = only_item(doc_get(body, "sort")),
                     *metrics = doc_get(body, "metrics");
    const struct doc *entry = doc_is(sort, DOC_MAP) && sort->count == 1 ? sort->items[0] : NULL;
    const char *name = entry ? entry->key : doc_text(sort, NULL);
    if (!name || !metrics)
        return parse_error(compiler->err, "[top_metrics] needs [metrics], and one field as [sort]");
    if (doc_int(doc_get(body, "size"), 1) != 1)
        return argument_error(compiler->err,
                              "[top_metrics] with a [size] other than 1 is not supported");
    if (doc_is(entry, DOC_MAP) && !keys_known(entry, "sort", "order", compiler->err)) return false;
    const struct doc *order = doc_is(entry, DOC_MAP) ? doc_get(entry, "order") : entry;
    if (!word_known(order, ORDERS, compiler->err)) return false;
    aggregation->descending = word_in(doc_text(order, NULL), "desc DESC");
    if (!use_field(compiler, name, false, &add_input(compiler)->source)) return false;
    for (size_t i = 0; i < (metrics->type == DOC_LIST ? metrics->count : 1); i++) {
        const struct doc *metric = metrics->type == DOC_LIST ? metrics->items[i] : metrics;
        if (!keys_known(metric, "metrics", "field missing", compiler->err) ||
            !compile_source(compiler, metric, false, &add_input(compiler)->source))
            return false;
    }
    return true;
}

static bool check_options(struct compiler *compiler, struct aggregation *aggregation) {
    struct error *err = compiler->err;
    const struct doc *body = aggregation->body, *ranges = doc_get(body, "ranges"),
                     *order = doc_get(body, "order");
    const char *format = doc_text(doc_get(body, "format"), NULL);
    if (!date_format_valid(format))
        return argument_error(err, "[format] [%s] is not supported: only date formats are", format);
    if (order && (!doc_is(order, DOC_MAP) || order->count != 1 ||
                  !word_in(order->items[0]->key, "_key _count")))
        return argument_error(err, "[terms] supports an [order] by _key or _count only");
    if (order && !word_known(order->items[0], ORDERS, err)) return false;
    if (doc_int(doc_get(body, "min_doc_count"), 1) < 1 || doc_int(doc_get(body, "size"), 1) < 1)
        return argument_error(err, "[size] and [min_doc_count] must be greater than 0");
    if (aggregation->kind == AGG_RANGE && (!doc_is(ranges, DOC_LIST) || !ranges->count))
        return argument_error(err, "No [ranges] specified for the [%s] aggregation",
                              aggregation->name);
    DOC_EACH(range, ranges) {
        if (!keys_known(range, "range", "from to key", err)) return false;
        DOC_EACH(bound, range) {
            if (word_in(bound->key, "from to") && bound->type != DOC_NULL &&
                !isfinite(doc_double(bound, NAN)))
                return parse_error(err, "[range] bounds must be numbers");
        }
    }
    if (aggregation->kind != AGG_PERCENTILES) return true;
    aggregation->percents = doc_get(body, "percents");
    if (!aggregation->percents)
        aggregation->percents = doc_parse(compiler->arena, STR("[1,5,25,50,75,95,99]"), err);
    DOC_EACH(percent, aggregation->percents) {
        if (!(fabs(doc_double(percent, -1) - 50) <= 50))
            return argument_error(err, "percent must be in [0,100]");
    }
    return (doc_is(aggregation->percents, DOC_LIST) && aggregation->percents->count) ||
           argument_error(err, "[percents] must not be empty");
}

static bool compile_bucket_script(struct compiler *compiler, struct aggregation *aggregation) {
    const struct doc *body = aggregation->body, *paths = doc_get(body, "buckets_path");
    if (doc_is(paths, DOC_TEXT)) {
        struct doc *named = doc_new(compiler->arena, DOC_MAP);
        doc_set_text(compiler->arena, named, "_value", paths->text);
        paths = named;
    }
    if (!doc_is(paths, DOC_MAP) || !doc_get(body, "script"))
        return parse_error(compiler->err, "[%s] needs [buckets_path] and [script]", body->key);
    if (!word_known(doc_get(body, "gap_policy"), "skip insert_zeros keep_values", compiler->err))
        return false;
    aggregation->paths = paths;
    aggregation->script =
        script_compile(compiler->arena, doc_get(body, "script"), NULL, paths, compiler->err);
    return aggregation->script;
}

static bool compile_body(struct compiler *compiler, struct aggregation *aggregation) {
    const struct doc *body = aggregation->body;
    enum aggregation_kind kind = aggregation->kind;
    if (kind == AGG_FILTER) {
        const struct query *query = add_input(compiler)->query =
            query_compile(compiler->arena, body, compiler->schema, 0, compiler->err);
        return query && (!query_uses_now(query) ||
                         argument_error(compiler->err,
                                        "[now] in the filter of aggregation [%s] is not supported",
                                        aggregation->name));
    }
    if (!keys_known(body, body->key, kinds[kind].keys, compiler->err)) return false;
    if (kind >= AGG_BUCKET_SCRIPT) return compile_bucket_script(compiler, aggregation);
    if (kind == AGG_TOP_METRICS) return compile_top_metrics(compiler, aggregation);
    if (kind == AGG_WEIGHTED_AVG) {
        static const char *const parts[] = {"value", "weight"};
        for (size_t i = 0; i < COUNT_OF(parts); i++)
            if (!keys_known(doc_get(body, parts[i]), parts[i], "field script missing",
                            compiler->err) ||
                !compile_source(compiler, doc_get(body, parts[i]), true,
                                &add_input(compiler)->source))
                return false;
        return true;
    }
    bool numeric = !word_in(body->key, "value_count cardinality missing terms rare_terms");
    return check_options(compiler, aggregation) &&
           compile_source(compiler, body, numeric, &add_input(compiler)->source);
}

const struct aggregation *path_step(struct aggregations siblings, const char **path) {
    const struct aggregation *best = NULL;
    for (size_t i = 0; i < siblings.count; i++) {
        size_t size = strlen(siblings.items[i].name);
        if (!strncmp(*path, siblings.items[i].name, size) && strchr(">[.", (*path)[size]) &&
            (!best || size > strlen(best->name)))
            best = &siblings.items[i];
    }
    if (best) *path += strlen(best->name);
    return best;
}

static bool path_exists(struct aggregations siblings, const char *path) {
    if (!strcmp(path, "_count")) return true;
    const struct aggregation *found = path_step(siblings, &path);
    if (!found || found->kind == AGG_BUCKET_SELECTOR) return false;
    if (found->kind == AGG_FILTER || found->kind == AGG_MISSING)
        return !*path || path_exists(found->children, path + 1);
    if (found->kind >= AGG_PERCENTILES && found->kind <= AGG_TOP_METRICS)
        return *path || found->kind == AGG_TOP_METRICS;
    return (found->kind < AGG_PERCENTILES || found->kind == AGG_BUCKET_SCRIPT) &&
           (!*path || word_in(path, ".value >value [value]"));
}

/* Moves each bucket script behind what it reads. */
static bool order_by_paths(struct aggregations list, struct error *err) {
    const char *unknown = NULL;
    for (size_t done = 0, at = 0; done < list.count;) {
        if (at == list.count) return rule_error(err, "No aggregation found for path [%s]", unknown);
        unknown = NULL;
        DOC_EACH(path, list.items[at].paths) {
            if (!path_exists((struct aggregations){list.items, done}, doc_text(path, "")))
                unknown = doc_text(path, "");
        }
        struct aggregation ready = list.items[at++];
        if (unknown) continue;
        memmove(&list.items[done + 1], &list.items[done], (at - 1 - done) * sizeof ready);
        list.items[done] = ready;
        at = ++done;
    }
    return true;
}

static bool compile_aggregations(struct compiler *compiler, const struct doc *parent,
                                 unsigned depth, struct aggregations *out) {
    struct error *err = compiler->err;
    const struct doc *specs = doc_get(parent, "aggregations"), *aggs = doc_get(parent, "aggs");
    if (specs && aggs)
        return argument_error(err, "Found two aggregation definitions: [aggs] and [aggregations]");
    if (!specs) specs = aggs;
    if (specs && (specs->type != DOC_MAP || depth > DEPTH_MAX))
        return parse_error(err, "[aggregations] must be an object, nested at most %d deep",
                           DEPTH_MAX);
    DOC_EACH(spec, specs) {
        struct aggregation aggregation = {.name = spec->key, .input = compiler->pivot->input_count};
        size_t bodies = 0, kind = 0;
        DOC_EACH(item, spec) {
            if (!item->key || word_in(item->key, "aggs aggregations meta")) continue;
            aggregation.body = item;
            bodies++;
        }
        if (bodies != 1)
            return parse_error(err, "aggregation [%s] must have exactly one type", spec->key);
        while (kind < COUNT_OF(kinds) && strcmp(kinds[kind].name, aggregation.body->key) != 0)
            kind++;
        if (kind == COUNT_OF(kinds))
            return rule_error(err, "Unsupported aggregation type [%s]", aggregation.body->key);
        aggregation.kind = (enum aggregation_kind)kind;
        if (!compile_body(compiler, &aggregation)) return doc_place(spec, err);
        aggregation.input_count = compiler->pivot->input_count - aggregation.input;
        if (aggregation.input_count)
            aggregation.field = compiler->pivot->inputs[aggregation.input].source.field;
        if (!compile_aggregations(compiler, spec, depth + 1, &aggregation.children)) return false;
        if (aggregation.children.count && (kind < AGG_FILTER || kind > AGG_RANGE))
            return parse_error(err, "Aggregator [%s] of type [%s] cannot accept sub-aggregations",
                               spec->key, kinds[kind].name);
        ARENA_PUSH(compiler->arena, out->items, out->count, aggregation);
    }
    return order_by_paths(*out, err);
}

static const char *output_name(const struct pivot *pivot, size_t i) {
    return i < pivot->group_count ? pivot->groups[i].name
                                  : pivot->aggregations.items[i - pivot->group_count].name;
}

static bool check_names(const struct pivot *pivot, struct error *err) {
    size_t count = pivot->group_count + pivot->aggregations.count;
    for (size_t i = 0; i < count; i++) {
        const char *name = output_name(pivot, i);
        size_t size = strlen(name);
        if (!size || *name == '.' || name[size - 1] == '.')
            return rule_error(err, "field [%s] must not %s with '.'", name,
                              *name == '.' ? "start" : "end");
        if (size > 255) return rule_error(err, "field [%.40s...] is longer than 255 bytes", name);
        for (size_t j = 0; j < count; j++) {
            const char *other = output_name(pivot, j);
            if (i == j || strncmp(name, other, size) != 0) continue;
            if (!other[size]) return rule_error(err, "duplicate field [%s] detected", name);
            if (other[size] == '.')
                return rule_error(err, "field [%s] cannot be both an object and a field", name);
        }
    }
    return true;
}

static int group_rank(const struct group *group) {
    return (int)group->kind * 3 + (group->source.script ? 2 : group->source.field->script != NULL);
}

static bool compile_pivot(struct compiler *compiler, const struct doc *spec) {
    struct pivot *pivot = compiler->pivot;
    const struct doc *groups = doc_get(spec, "group_by");
    if (!keys_known(spec, "data_frame_transform_pivot",
                    "group_by aggregations aggs max_page_search_size", compiler->err))
        return false;
    if (!doc_is(groups, DOC_MAP) || !groups->count)
        return argument_error(compiler->err, "Required [group_by], with at least one group");
    pivot->groups = ARENA_ZEROS(compiler->arena, struct group, groups->count);
    DOC_EACH(item, groups) {
        struct group group = {0};
        if (!compile_group(compiler, item, &group)) return doc_place(item, compiler->err);
        size_t at = pivot->group_count++;
        for (; at && group_rank(&pivot->groups[at - 1]) > group_rank(&group); at--)
            pivot->groups[at] = pivot->groups[at - 1];
        pivot->groups[at] = group;
    }
    if (!compile_aggregations(compiler, spec, 0, &pivot->aggregations)) return false;
    if (!pivot->aggregations.count)
        return argument_error(compiler->err,
                              "Required [aggregations], with at least one aggregation");
    return check_names(pivot, compiler->err);
}

static bool compile_latest(struct compiler *compiler, const struct doc *spec) {
    struct pivot *pivot = compiler->pivot;
    struct error *err = compiler->err;
    const struct doc *keys = doc_get(spec, "unique_key");
    const char *sort = doc_text(doc_get(spec, "sort"), "");
    if (!keys_known(spec, "latest_config", "unique_key sort", err)) return false;
    if (!doc_is(keys, DOC_LIST) || !keys->count)
        return rule_error(err, "latest.unique_key must be non-empty");
    if (!*sort) return rule_error(err, "latest.sort must be non-empty");
    DOC_EACH(key, keys) {
        struct group group = {
            .name = doc_text(key, ""), .kind = GROUP_TERMS, .missing_bucket = true};
        if (!*group.name)
            return rule_error(err, "latest.unique_key[%zu] element must be non-empty",
                              pivot->group_count);
        for (size_t i = 0; i < pivot->group_count; i++)
            if (!strcmp(pivot->groups[i].name, group.name))
                return rule_error(
                    err, "latest.unique_key elements must be unique, found duplicate element [%s]",
                    group.name);
        if (!use_field(compiler, group.name, false, &group.source)) return false;
        ARENA_PUSH(compiler->arena, pivot->groups, pivot->group_count, group);
    }
    return use_field(compiler, sort, false, &add_input(compiler)->source);
}

const struct group *group_compile(struct arena *arena, const struct doc *spec, struct error *err) {
    struct compiler compiler = {arena, ARENA_NEW(arena, struct schema), NULL, err};
    struct group *group = ARENA_NEW(arena, struct group);
    return compile_group(&compiler, spec, group) ? group : NULL;
}

const struct pivot *pivot_compile(struct arena *arena, const struct doc *spec, bool latest,
                                  const struct schema *schema, struct error *err) {
    struct compiler compiler = {arena, schema, ARENA_NEW(arena, struct pivot), err};
    compiler.pivot->latest = latest;
    if (schema->runtime && schema->runtime->type != DOC_MAP)
        return parse_error(err, "[runtime_mappings] must be an object"), NULL;
    DOC_EACH(runtime, schema->runtime) {
        if (!field_find(arena, schema, runtime->key, err)) return NULL;
    }
    return (latest ? compile_latest(&compiler, spec) : compile_pivot(&compiler, spec))
               ? compiler.pivot
               : NULL;
}
