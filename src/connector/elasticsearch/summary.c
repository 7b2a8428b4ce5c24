/* summary.c: the searches that compute a summary on the cluster. */
#include "connector/elasticsearch/summary.h"
#include "base/text.h"
#include "record/calendar.h"
#include "search/row_id.h"
#include <math.h>

#define DAY_MS (DAY_US / 1000)

struct summary summary_of(const struct doc *definition, struct arena *arena) {
    const struct doc *pivot = doc_get(definition, "pivot");
    struct summary summary = {
        .definition = definition,
        .is_latest = !pivot,
        .aggregations = doc_get(pivot, doc_get(pivot, "aggs") ? "aggs" : "aggregations"),
        .dates_as_numbers =
            doc_bool(doc_path(definition, "settings.dates_as_epoch_millis"), false)};
    struct doc *groups = doc_new(arena, DOC_MAP);
    DOC_EACH(group, doc_get(pivot, "group_by")) {
        if (group->count) doc_set(arena, groups, group->key, doc_copy(arena, group));
    }
    DOC_EACH(field, doc_path(definition, "latest.unique_key")) {
        doc_set(arena, groups, doc_text(field, ""),
                cluster_json(arena, "{'terms':{'field':%D,'missing_bucket':true}}", field));
    }
    summary.groups = groups;
    if (!pivot)
        summary.aggregations = cluster_json(
            arena, "{'top':{'top_hits':{'size':1,'sort':[{%S:'desc'},{'_seq_no':'desc'}]}}}",
            doc_text(doc_path(definition, "latest.sort"), ""));
    return summary;
}

static void add_field_names(const struct doc *tree, struct buffer *names) {
    DOC_EACH(item, tree) {
        if (item->type == DOC_TEXT && str_is(str_of(item->key), "field")) {
            add_percent_encoded(names, str_of(item->text));
            buffer_add_char(names, ',');
        }
        add_field_names(item, names);
    }
}

struct doc *summary_field_types(const struct summary *summary, struct cluster *cluster,
                                const char *index, struct arena *arena, struct error *err) {
    struct buffer rest = {0};
    buffer_add_text(&rest, "/_field_caps?fields=");
    add_field_names(summary->groups, &rest);
    add_field_names(summary->aggregations, &rest);
    buffer_add_text(&rest, "_id");
    const struct doc *answer = cluster_call(
        cluster, arena, "GET", cluster_path(arena, index, buffer_text(&rest)), STR(""), err);
    buffer_release(&rest);
    if (!answer) return NULL;
    struct doc *types = doc_new(arena, DOC_MAP);
    DOC_EACH(field, doc_get(answer, "fields")) {
        if (field->count) doc_set_text(arena, types, field->key, field->items[0]->key);
    }
    DOC_EACH(field, doc_path(summary->definition, "source.runtime_mappings")) {
        doc_set_text(arena, types, field->key, doc_text(doc_get(field, "type"), "keyword"));
    }
    return types;
}

struct doc *summary_search(const struct summary *summary, const struct doc *filter,
                           const struct doc *after, int64_t size, bool keys_only,
                           struct arena *arena) {
    struct doc *search = cluster_json(arena,
                                      "{'size':0,'track_total_hits':false,"
                                      "'query':{'bool':{'filter':%D}},"
                                      "'aggs':{'groups':{'composite':{'size':%I,'sources':[]}}}}",
                                      filter, size);
    struct doc *groups = doc_path(search, "aggs.groups");
    struct doc *composite = doc_get(groups, "composite");
    DOC_EACH(group, summary->groups) {
        doc_push(arena, doc_get(composite, "sources"),
                 cluster_json(arena, "{%S:%D}", group->key, group));
    }
    if (after) doc_set(arena, composite, "after", doc_copy(arena, after));
    if (!keys_only && summary->aggregations)
        doc_set(arena, groups, "aggs", doc_copy(arena, summary->aggregations));
    else /* With none, OpenSearch 2.19 takes a short cut for a date_histogram that `after` breaks.
          */
        doc_set(arena, groups, "aggs",
                cluster_json(arena, "{'none':{'filter':{'match_none':{}}}}"));
    const struct doc *runtime = doc_path(summary->definition, "source.runtime_mappings");
    if (runtime && runtime->count)
        doc_set(arena, search, "runtime_mappings", doc_copy(arena, runtime));
    return search;
}

/* No shorter than any bucket of the group, whatever the clocks do. */
static int64_t longest_bucket_ms(const struct doc *options) {
    const char *unit = doc_text(doc_get(options, "calendar_interval"), NULL);
    int64_t length_ms = 366 * DAY_MS;
    if (!unit) unit = doc_text(doc_get(options, "fixed_interval"), "");
    if (!strcmp(unit, "1M") || !strcmp(unit, "month"))
        length_ms = 31 * DAY_MS;
    else if (!strcmp(unit, "week"))
        length_ms = 7 * DAY_MS;
    else if (strstr("second minute hour day", unit) && unit[0])
        length_ms = DAY_MS;
    else if (!parse_duration(str_of(unit), &length_ms))
        length_ms = 366 * DAY_MS;
    return doc_get(options, "time_zone") ? length_ms + DAY_MS : length_ms;
}

/* For the keys that are not null. */
static struct doc *match_keys(const struct doc *kind, const char *field, bool is_date,
                              const struct doc *keys, struct arena *arena) {
    bool is_terms = !strcmp(kind->key, "terms");
    if (is_terms && !is_date) return cluster_json(arena, "{'terms':{%S:%D}}", field, keys);
    double least = INFINITY, most = -INFINITY;
    DOC_EACH(key, keys) {
        least = fmin(least, doc_double(key, 0));
        most = fmax(most, doc_double(key, 0));
    }
    if (is_date)
        return cluster_json(arena, "{'range':{%S:{'gte':%I,'lte':%I,'format':'epoch_millis'}}}",
                            field, (int64_t)least,
                            (int64_t)most + (is_terms ? 1 : longest_bucket_ms(kind)));
    double interval = doc_double(doc_get(kind, "interval"), 1);
    return cluster_json(arena, "{'range':{%S:{'gte':%D,'lte':%D}}}", field,
                        doc_new_double(arena, least - interval),
                        doc_new_double(arena, most + 2 * interval));
}

void summary_narrow(const struct summary *summary, const struct doc *types,
                    const struct doc *buckets, struct doc *filter, struct arena *arena) {
    DOC_EACH(group, summary->groups) {
        const struct doc *kind = group->items[0];
        const char *field = doc_text(doc_get(kind, "field"), NULL);
        if (!field || doc_get(kind, "script")) continue;
        struct doc *keys = doc_new(arena, DOC_LIST), *either = doc_new(arena, DOC_LIST);
        DOC_EACH(bucket, buckets) {
            const struct doc *key = doc_get(doc_get(bucket, "key"), group->key);
            if (doc_text(key, NULL)) doc_push(arena, keys, doc_copy(arena, key));
        }
        bool is_date = str_starts(str_of(doc_text(doc_get(types, field), "")), STR("date")) ||
                       !strcmp(kind->key, "date_histogram");
        if (keys->count) doc_push(arena, either, match_keys(kind, field, is_date, keys, arena));
        if (keys->count < buckets->count)
            doc_push(arena, either,
                     cluster_json(arena, "{'bool':{'must_not':{'exists':{'field':%S}}}}", field));
        doc_push(arena, filter, cluster_json(arena, "{'bool':{'should':%D}}", either));
    }
}

struct str summary_id(const struct summary *summary, const struct doc *bucket,
                      struct arena *arena) {
    struct value *keys = ARENA_ARRAY(arena, struct value, summary->groups->count);
    struct str *names = ARENA_ARRAY(arena, struct str, summary->groups->count);
    size_t count = 0;
    DOC_EACH(group, summary->groups) {
        names[count] = str_of(group->key);
        const struct doc *key = doc_get(doc_get(bucket, "key"), group->key);
        struct value value =
            key ? value_from_json(arena, str_of(doc_json(arena, key))) : NULL_VALUE;
        keys[count++] = value.type == VALUE_NUMBER ? value_float(doc_double(key, 0)) : value;
    }
    struct buffer id = {0};
    add_row_id(&id, names, keys, count);
    struct str copy = arena_copy(arena, buffer_str(&id));
    buffer_release(&id);
    return copy;
}
