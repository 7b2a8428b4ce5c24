/* transform.c: checking a transform's definition, with Elasticsearch's own messages. */
#include "search/transform.h"
#include "base/clock.h"
#include "search/names.h"
#include <inttypes.h>

static bool check_id(const char *id, struct error *err) {
    size_t size = strlen(id);
    if (size > 64) return rule_error(err, "The id cannot contain more than 64 characters.");
    if (size && strspn(id, "abcdefghijklmnopqrstuvwxyz0123456789_-.") == size &&
        !strchr("_-.", *id) && !strchr("_-.", id[size - 1]))
        return true;
    return rule_error(err,
                      "Invalid id; '%s' can contain lowercase alphanumeric (a-z and 0-9), hyphens "
                      "or underscores; must start and end with alphanumeric",
                      id);
}

static bool read_duration(const struct doc *given, int64_t *duration_us, struct error *err) {
    return duration_parse(doc_text(given, ""), duration_us) ||
           parse_error(err, "failed to parse setting [%s] with value [%s] as a time value",
                       given->key, doc_text(given, ""));
}

static bool need_text(const struct doc *map, const char *key, struct error *err) {
    return doc_is(doc_get(map, key), DOC_TEXT) || argument_error(err, "Required [%s]", key);
}

static bool normalize_source(struct doc *source, struct arena *arena, struct error *err) {
    if (!source) return argument_error(err, "Required [source]");
    if (!keys_known(source, "data_frame_config_source",
                    "index query runtime_mappings project_routing", err))
        return false;
    struct doc *index = doc_get(source, "index");
    if (!index) return argument_error(err, "Required [index]");
    if (index->type != DOC_LIST) {
        const char *name = doc_text(index, "");
        index = doc_set_list(arena, source, "index");
        doc_push(arena, index, doc_new_text(arena, name));
    }
    if (!index->count) return argument_error(err, "must specify at least one index");
    DOC_EACH(name, index) {
        if (!*doc_text(name, ""))
            return argument_error(err, "all indices need to be non-null and non-empty");
    }
    if (!doc_get(source, "query"))
        doc_set_map(arena, doc_set_map(arena, source, "query"), "match_all");
    return true;
}

static bool check_dest(const struct doc *dest, bool needed, struct arena *arena,
                       struct error *err) {
    if (!dest) return !needed || argument_error(err, "Required [dest]");
    if (!keys_known(dest, "data_frame_config_dest", "index aliases pipeline", err) ||
        (needed && !need_text(dest, "index", err)))
        return false;
    const char *name = doc_text(doc_get(dest, "index"), "preview"),
               *fault = index_name_fault(arena, name);
    if (fault && strstr(fault, "lowercase"))
        return rule_error(err, "Destination index [%s] %s", name, fault);
    if (fault) return rule_error(err, "Invalid index name [%s], %s", name, fault);
    const struct doc *aliases = doc_get(dest, "aliases");
    if (aliases && aliases->type != DOC_LIST) return parse_error(err, "[aliases] must be a list");
    DOC_EACH(alias, aliases) {
        if (!keys_known(alias, "data_frame_config_dest_alias", "alias move_on_creation", err) ||
            !need_text(alias, "alias", err))
            return false;
    }
    return true;
}

static bool check_range(const struct doc *given, const char *prefix, int64_t least, int64_t most,
                        struct error *err) {
    if (!given) return true;
    int64_t number = doc_int(given, INT64_MIN);
    if (number == INT64_MIN) return parse_error(err, "[%s] must be an integer", given->key);
    if (number >= least && number <= most) return true;
    return rule_error(err,
                      "%s.%s [%" PRId64 "] is out of range. The minimum value is %" PRId64
                      "%s and the maximum is %" PRId64,
                      prefix, given->key, number, least, least < 0 ? " (infinity)" : "", most);
}

static void drop_nulls(struct doc *map) {
    for (size_t i = doc_is(map, DOC_MAP) ? map->count : 0; i--;)
        if (map->items[i]->type == DOC_NULL) doc_remove(map, map->items[i]->key);
}

static bool check_settings(struct doc *settings, struct error *err) {
#define FLAGS "dates_as_epoch_millis align_checkpoints deduce_mappings use_point_in_time unattended"
    if (!keys_known(settings, "transform_config_settings",
                    "max_page_search_size docs_per_second num_failure_retries " FLAGS, err))
        return false;
    drop_nulls(settings);
    DOC_EACH(item, settings) {
        bool flag = word_in(item->key, FLAGS);
        if (flag ? !word_in(doc_text(item, NULL), "true false") : item->type != DOC_NUMBER)
            return parse_error(err, "[%s] must be a %s", item->key, flag ? "boolean" : "number");
    }
    const struct doc *retries = doc_get(settings, "num_failure_retries");
    if (!check_range(doc_get(settings, "max_page_search_size"), "settings", 10, 65536, err) ||
        !check_range(retries, "settings", -1, 100, err))
        return false;
    if (doc_bool(doc_get(settings, "unattended"), false) && doc_int(retries, 0) > 0)
        return rule_error(err,
                          "settings.num_failure_retries [%s] can not be set in unattended mode, "
                          "unattended retries indefinitely",
                          retries->text);
    return true;
}

static bool normalize_schedule(struct doc *definition, struct arena *arena, struct error *err) {
    struct doc *sync = doc_get(definition, "sync"),
               *retention = doc_get(definition, "retention_policy"), *time = doc_get(sync, "time");
    int64_t duration_us = MINUTE_US;
    if (doc_get(definition, "frequency") &&
        !read_duration(doc_get(definition, "frequency"), &duration_us, err))
        return false;
    if (duration_us < SECOND_US)
        return argument_error(err, "minimum permitted [frequency] is [1s]");
    if (duration_us > HOUR_US) return argument_error(err, "highest permitted [frequency] is [1h]");
    if (sync) {
        if (!keys_known(sync, "sync", "time", err) ||
            !keys_known(time, "data_frame_transform_pivot_sync_time", "field delay", err) ||
            !need_text(time, "field", err))
            return false;
        if (!doc_get(time, "delay")) doc_set_text(arena, time, "delay", "60s");
        if (!read_duration(doc_get(time, "delay"), &duration_us, err)) return false;
    }
    if (!retention) return true;
    time = doc_get(retention, "time");
    if (!keys_known(retention, "retention_policy", "time", err) ||
        !keys_known(time, "transform_retention_policy_time", "field max_age", err) ||
        !need_text(time, "field", err) || !need_text(time, "max_age", err) ||
        !read_duration(doc_get(time, "max_age"), &duration_us, err))
        return false;
    return duration_us >= MINUTE_US ||
           rule_error(err, "retention_policy.time.max_age must be greater than 60s, found [%s]",
                      doc_get(time, "max_age")->text);
}

static bool check_top(const struct doc *body, const char *id, struct error *err) {
    DOC_EACH(item, body) {
        if (word_in(item->key, "create_time version headers"))
            return argument_error(err, "Found [%s], not allowed for strict parsing", item->key);
    }
    if (!keys_known(body, "data_frame_transform_config",
                    "id source dest pivot latest sync frequency retention_policy description _meta "
                    "settings",
                    err) ||
        (id && !check_id(id, err)))
        return false;
    const char *own = doc_text(doc_get(body, "id"), id);
    if (id && strcmp(own, id) != 0)
        return argument_error(err,
                              "Inconsistent id; '%s' specified in the body differs from '%s' "
                              "specified as a URL argument",
                              own, id);
    if (!doc_get(body, "pivot") == !doc_get(body, "latest"))
        return argument_error(err, "Transform configuration must specify exactly 1 function");
    size_t characters = 0;
    for (const char *at = doc_text(doc_get(body, "description"), ""); *at; at++)
        characters += (*at & 0xC0) != 0x80;
    if (characters > 1000)
        return argument_error(err, "[description] must be less than 1000 characters in length.");
    return !doc_get(body, "_meta") || doc_is(doc_get(body, "_meta"), DOC_MAP) ||
           parse_error(err, "[_meta] must be an object");
}

const struct doc *transform_aligned_group(const struct doc *definition) {
    const struct doc *sync = doc_path(definition, "sync.time.field");
    if (!sync || !doc_bool(doc_path(definition, "settings.align_checkpoints"), false)) return NULL;
    DOC_EACH(group, doc_path(definition, "pivot.group_by")) {
        if (doc_equal(doc_path(group, "date_histogram.field"), sync)) return group;
    }
    return NULL;
}

static bool suits_cluster(const struct doc *definition, struct error *err) {
    if (doc_bool(doc_path(definition, "settings.use_point_in_time"), false))
        return argument_error(err, "[use_point_in_time] is not supported with --elasticsearch");
    return !doc_path(definition, "source.project_routing") ||
           argument_error(err, "[project_routing] is not supported with --elasticsearch");
}

static bool suits_embedded(const struct doc *definition, struct arena *arena, struct error *err) {
    if (strchr(transform_source(definition, arena), ':'))
        return argument_error(
            err, "a remote cluster in [source.index] is not supported on embedded indices");
    if (transform_aligned_group(definition))
        return argument_error(err, "[align_checkpoints] is not supported on embedded indices, "
                                   "which write the open time bucket too");
    struct schema schema = {NULL, doc_path(definition, "source.runtime_mappings")};
    return transform_function(definition, NULL, arena, err) &&
           query_compile(arena, doc_path(definition, "source.query"), &schema, 0, err);
}

struct doc *transform_normalize(const struct doc *body, const char *id, bool remote,
                                struct arena *arena, struct error *err) {
    struct doc *definition = doc_copy(arena, body);
    drop_nulls(definition);
    if (!check_top(definition, id, err)) return NULL;
    doc_set_text(arena, definition, "id", id ? id : "transform-preview");
    if (!doc_get(definition, "settings")) doc_set_map(arena, definition, "settings");
    struct doc *source = doc_get(definition, "source"), *pivot = doc_get(definition, "pivot"),
               *aggs = doc_get(pivot, "aggs");
    if (!normalize_source(source, arena, err) ||
        !check_dest(doc_get(definition, "dest"), id, arena, err) ||
        !check_settings(doc_get(definition, "settings"), err) ||
        !normalize_schedule(definition, arena, err) ||
        !check_range(doc_get(pivot, "max_page_search_size"), "pivot", 10, 65536, err))
        return NULL;
    if (aggs && !doc_get(pivot, "aggregations")) aggs->key = "aggregations";
    bool suits = remote ? suits_cluster(definition, err) : suits_embedded(definition, arena, err);
    return suits ? definition : NULL;
}

const char *transform_source(const struct doc *definition, struct arena *arena) {
    const struct doc *names = doc_path(definition, "source.index");
    const char **parts = ARENA_ARRAY(arena, const char *, names->count);
    for (size_t i = 0; i < names->count; i++) parts[i] = names->items[i]->text;
    return expression_join(arena, parts, names->count);
}

int64_t transform_duration_ms(const struct doc *definition, const char *path, int64_t fallback) {
    int64_t duration_us;
    return duration_parse(doc_text(doc_path(definition, path), ""), &duration_us)
               ? duration_us / 1000
               : fallback;
}

const struct pivot *transform_function(const struct doc *definition, const struct doc *mappings,
                                       struct arena *arena, struct error *err) {
    struct schema *schema = ARENA_NEW(arena, struct schema);
    *schema = (struct schema){mappings, doc_path(definition, "source.runtime_mappings")};
    const struct doc *latest = doc_get(definition, "latest");
    return pivot_compile(arena, latest ? latest : doc_get(definition, "pivot"), latest, schema,
                         err);
}

struct doc *transform_destination(const struct doc *definition, struct doc *properties,
                                  struct arena *arena) {
    struct doc *body = doc_new(arena, DOC_MAP), *mappings = doc_set_map(arena, body, "mappings"),
               *meta = doc_set_map(arena, mappings, "_meta");
    doc_set_text(arena, meta, "created_by", "transform");
    struct doc *maker = doc_set_map(arena, meta, "_transform");
    doc_set_text(arena, maker, "transform", doc_text(doc_get(definition, "id"), NULL));
    doc_set_text(arena, doc_set_map(arena, maker, "version"), "created", TRANSFORM_VERSION);
    doc_set_int(arena, maker, "creation_date_in_millis", clock_wall_ms());
    bool deduce = doc_bool(doc_path(definition, "settings.deduce_mappings"), true);
    doc_set(arena, mappings, "properties", deduce ? properties : doc_new(arena, DOC_MAP));
    struct doc *settings = doc_set_map(arena, doc_set_map(arena, body, "settings"), "index");
    doc_set_text(arena, settings, "number_of_shards", "1");
    doc_set_text(arena, settings, "auto_expand_replicas", "0-1");
    doc_set_map(arena, body, "aliases");
    return body;
}
