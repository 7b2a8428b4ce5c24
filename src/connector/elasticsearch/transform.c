/* transform.c: the origin whose records are a transform's rows, computed on the cluster.
 *
 * The first pass pages through every group. Later ones page through the groups that have new
 * documents, and compute those again over all their history. A checksum of each row is kept, so
 * that only rows which differ are passed on. If the index that held the rows is lost, it all
 * starts again. */
#include "search/transform.h"
#include "base/hash.h"
#include "base/log.h"
#include "base/map.h"
#include "base/text.h"
#include "connector/elasticsearch/changes.h"
#include "connector/elasticsearch/summary.h"
#include "record/row.h"
#include "stage/origin.h"

#define PAGE_MIN 10
#define PAGES_PER_CHECKPOINT 20
#define PAUSE_STEP_MS 50

struct config {
    struct cluster_config cluster;
    const struct doc *definition;
    struct summary summary;
    struct changes_config changes;
    const char *destination;
    int64_t page_size, max_age_ms;
    bool query_moves; /* It says `now`, so any group can change with no write. */
};

struct origin {
    const struct config *config;
    const struct context *context;
    struct cluster cluster;
    struct changes changes;
    const struct doc *types; /* In changes.arena. */
    struct buffer stored;
    int64_t page_size;
    bool has_destination, pass_ended;
    bool continues; /* An earlier batch began this pass. */
    uint64_t limit, emitted, pages;
};

static const struct option_spec options[] = {
    {.include = cluster_options, .offset = offsetof(struct config, cluster)},
    {OPTION(struct config, definition, OPTION_ANY), .required = true,
     .help = "A normalized definition."},
    {0},
};

static bool says_now(const struct doc *query, bool in_range) {
    if (in_range && doc_is(query, DOC_TEXT)) return str_starts(str_of(query->text), STR("now"));
    DOC_EACH(item, query) {
        if (says_now(item, in_range || str_is(str_of(item->key), "range"))) return true;
    }
    return false;
}

static bool configure(void *untyped, struct setup *setup, struct error *err) {
    struct config *config = untyped;
    const struct doc *definition = config->definition,
                     *aligned = transform_aligned_group(definition);
    const char *index = transform_source(definition, setup->arena);
    config->summary = summary_of(definition, setup->arena);
    config->destination = doc_text(doc_path(definition, "dest.index"), "");
    if (!config->summary.groups->count)
        return doc_error(definition, err, "a transform needs at least one group");
    if (strchr(index, ':'))
        return doc_error(doc_get(definition, "source"), err, "remote clusters are not supported");
    config->changes = (struct changes_config){
        .index = index,
        .query = doc_path(definition, "source.query"),
        .sync_field = doc_text(doc_path(definition, "sync.time.field"), NULL),
        .delay_ms = transform_duration_ms(definition, "sync.time.delay", 0)};
    if (aligned && !(config->changes.aligned = group_compile(setup->arena, aligned, err)))
        return false;
    config->query_moves = says_now(config->changes.query, false);
    config->max_age_ms = transform_duration_ms(definition, "retention_policy.time.max_age", 0);
    config->page_size = doc_int(doc_path(definition, "settings.max_page_search_size"),
                                doc_int(doc_path(definition, "pivot.max_page_search_size"),
                                        config->summary.is_latest ? 5000 : 500));
    if (!cluster_configure(&config->cluster, setup, err)) return false;
    setup->shape.keyed = true;
    setup->target = arena_printf(setup->arena, "elasticsearch:%s#%s", config->cluster.shown, index);
    return true;
}

static bool open_origin(const void *config, const struct context *context, void **self,
                        struct error *err) {
    struct origin *origin = *self = NEW(struct origin);
    origin->config = config;
    origin->context = context;
    origin->changes.config = &origin->config->changes;
    origin->page_size = origin->config->page_size;
    return cluster_open(&origin->cluster, &origin->config->cluster, context, err);
}

static void close_origin(void *self) {
    struct origin *origin = self;
    cluster_close(&origin->cluster);
    arena_release(&origin->changes.arena);
    buffer_release(&origin->stored);
    free(origin);
}

static const struct doc *post(struct origin *origin, const char *path, const struct doc *body,
                              struct error *err) {
    struct arena *arena = &origin->changes.arena;
    return cluster_call(&origin->cluster, arena, "POST", path, str_of(doc_json(arena, body)), err);
}

static bool add_aliases(struct origin *origin, struct error *err) {
    struct arena *arena = &origin->changes.arena;
    DOC_EACH(entry, doc_path(origin->config->definition, "dest.aliases")) {
        const char *alias = doc_text(doc_get(entry, "alias"), "");
        struct doc *add = cluster_json(arena, "{'add':{'index':%S,'alias':%S}}",
                                       origin->config->destination, alias);
        struct doc *remove = cluster_json(arena, "{'remove':{'index':'*','alias':%S}}", alias);
        bool moves = doc_bool(doc_get(entry, "move_on_creation"), false);
        if (moves &&
            post(origin, "/_aliases", cluster_json(arena, "{'actions':[%D,%D]}", remove, add), err))
            continue;
        if ((moves && err->status != 404) ||
            !post(origin, "/_aliases", cluster_json(arena, "{'actions':[%D]}", add), err))
            return false;
    }
    return true;
}

static struct space *rows_space(const struct origin *origin) {
    return space_child(origin->context->state, "rows");
}

static bool start_again(struct origin *origin, struct error *err) {
    log_warning(origin->context->pipeline,
                "[%s] is not the index that held this transform's rows; writing them all again",
                origin->config->destination);
    origin->changes.target = NULL;
    changes_end(&origin->changes);
    return space_clear(rows_space(origin), err);
}

/* Here rather than in the destination, as the mappings come from the source. */
static bool make_destination(struct origin *origin, struct error *err) {
    const struct config *config = origin->config;
    struct arena *arena = &origin->changes.arena;
    if (origin->context->preview) return true;
    struct doc *body = transform_destination(
        config->definition, summary_mappings(&config->summary, origin->types, arena), arena);
    doc_set(arena, doc_path(body, "mappings._meta"), "weir",
            cluster_maker(arena, origin->context->pipeline, CLUSTER_ROWS_ID));
    const struct doc *indices =
        cluster_ensure_index(&origin->cluster, arena, config->destination, body, err);
    bool lost;
    if (!indices ||
        !cluster_follow_index(origin->context->state, STR("destination"), indices, &lost, err) ||
        (lost && !start_again(origin, err)))
        return false;
    origin->has_destination = (origin->has_destination && !lost) || add_aliases(origin, err);
    return origin->has_destination;
}

static bool expire_rows(struct origin *origin, struct error *err) {
    const struct config *config = origin->config;
    struct arena *arena = &origin->changes.arena;
    if (!config->max_age_ms || !origin->has_destination) return true;
    const char *field = doc_text(doc_path(config->definition, "retention_policy.time.field"), "");
    int64_t started_us = clock_steady_us();
    const struct doc *answer =
        post(origin,
             cluster_path(arena, config->destination,
                          "/_delete_by_query?refresh=true&conflicts=proceed"),
             cluster_json(arena, "{'query':{'range':{%S:{'lt':%I,'format':'epoch_millis'}}}}",
                          field, clock_wall_ms() - config->max_age_ms),
             err);
    struct effort *effort = origin->context->effort;
    effort->of[EFFORT_DELETED] += doc_int(doc_get(answer, "deleted"), 0);
    effort->of[EFFORT_DELETE_US] += clock_steady_us() - started_us;
    return answer != NULL;
}

static bool poll_origin(void *self, struct poll *poll, struct error *err) {
    struct origin *origin = self;
    const struct config *config = origin->config;
    struct changes *changes = &origin->changes;
    origin->limit = poll->limit;
    origin->emitted = origin->pages = 0;
    origin->pass_ended = false;
    struct effort *effort = origin->context->effort;
    if (!changes_load(changes, origin->context->state, err)) return false;
    origin->continues = changes->target != NULL;
    if (!poll->resumed) effort_trigger(effort, 0);
    int64_t started_us = clock_steady_us();
    origin->types = summary_field_types(&config->summary, &origin->cluster, config->changes.index,
                                        &changes->arena, err);
    bool written;
    if (!effort_call(effort, EFFORT_SEARCHES, started_us, origin->types != NULL) ||
        !make_destination(origin, err) || (!changes->target && !expire_rows(origin, err)) ||
        !changes_begin(changes, &origin->cluster, &written, err))
        return false;
    effort->of[EFFORT_UPPER_BOUND_MS] = doc_int(doc_get(changes->target, "upper_ms"), 0);
    poll->fresh = written || !changes->done || config->changes.sync_field || config->query_moves;
    return true;
}

static int64_t documents_in(const struct doc *page) {
    int64_t count = 0;
    DOC_EACH(bucket, doc_get(page, "buckets")) count += doc_int(doc_get(bucket, "doc_count"), 0);
    return count;
}

static void throttle(const struct origin *origin, int64_t documents) {
    double rate = doc_double(doc_path(origin->config->definition, "settings.docs_per_second"), 0);
    for (double left_ms = rate > 0 ? 1000 * (double)documents / rate : 0;
         left_ms >= 1 && !atomic_load(origin->context->aborted); left_ms -= PAUSE_STEP_MS)
        clock_sleep_ms((int64_t)MIN(left_ms, PAUSE_STEP_MS));
}

/* One page of groups, as {buckets, after_key}. `shard` is given to find only changed keys. */
static const struct doc *search_page(struct origin *origin, const struct doc *filter,
                                     const struct doc *after, const struct doc *shard,
                                     struct arena *arena, struct error *err) {
    const struct config *config = origin->config;
    for (;;) {
        int64_t size = (int64_t)MIN((uint64_t)origin->page_size, origin->limit);
        int64_t started_us = clock_steady_us();
        const struct doc *answer = cluster_search(
            &origin->cluster, arena, config->changes.index, doc_int(doc_get(shard, "shard"), -1),
            summary_search(&config->summary, filter, after, size, shard != NULL, arena), err);
        if (effort_call(origin->context->effort, EFFORT_SEARCHES, started_us, answer != NULL)) {
            const struct doc *page = doc_path(answer, "aggregations.groups");
            throttle(origin, documents_in(page));
            return page ? page : doc_new(arena, DOC_MAP); /* No index matches the pattern. */
        }
        if (err->error_class != ERROR_ADJUST) return NULL;
        if (origin->page_size <= PAGE_MIN) {
            err->error_class = ERROR_IRRECOVERABLE;
            error_prefix(err, "even a page of %d groups is too much", PAGE_MIN);
            return NULL;
        }
        origin->page_size = MAX(PAGE_MIN, origin->page_size / 2);
        log_warning(origin->context->pipeline, "reducing the page to %lld groups: %s",
                    (long long)origin->page_size, err->message);
    }
}

/* A null `row` is a group that has gone. */
static bool emit_row(struct origin *origin, struct row_builder *builder, struct str id,
                     struct str row, struct error *err) {
    struct space *rows = rows_space(origin);
    uint64_t sum = checksum(row, 0);
    struct str digest = {(const char *)&sum, sizeof sum};
    bool found;
    if (!space_get(rows, id, &origin->stored, &found, err)) return false;
    if (row.data ? found && str_equal(digest, buffer_str(&origin->stored)) : !found) return true;
    row_builder_next(builder);
    row_builder_set_key(builder, STR("_id"), value_text(id));
    row_builder_set_base(builder, row.data ? row : STR("{}"));
    if (!row.data) row_builder_delete(builder);
    origin->emitted++;
    return row.data ? space_put(rows, id, digest, err) : space_delete(rows, id, err);
}

/* `wanted` is NULL for all of them; otherwise those that are found have their value cleared. */
static bool emit_page(struct origin *origin, struct piece *piece, const struct doc *page,
                      struct map *wanted, struct error *err) {
    const struct summary *summary = &origin->config->summary;
    const struct doc *buckets = doc_get(page, "buckets");
    if (!buckets || !buckets->count) return true;
    struct row_builder builder = row_builder_start(piece->arena, (uint32_t)buckets->count);
    struct effort *effort = origin->context->effort;
    int64_t started_us = clock_steady_us();
    effort->of[EFFORT_PAGES]++;
    effort->of[EFFORT_PROCESSED] += documents_in(page);
    DOC_EACH(bucket, buckets) {
        struct str id = summary_id(summary, bucket, piece->arena);
        if (wanted && !map_get(wanted, id)) continue;
        if (wanted) map_entry(wanted, id)->value = NULL;
        struct str row = summary_row(summary, origin->types, bucket, piece->arena);
        if (!emit_row(origin, &builder, id, row, err)) return false;
    }
    effort_call(effort, EFFORT_COMPUTATIONS, started_us, true);
    piece_emit(piece, builder.chunk);
    return true;
}

static bool recompute(struct origin *origin, struct piece *piece, const struct doc *changed,
                      struct error *err) {
    const struct summary *summary = &origin->config->summary;
    struct arena *arena = piece->arena;
    struct doc *filter = changes_filter_all(&origin->changes, arena);
    summary_narrow(summary, origin->types, changed, filter, arena);
    struct map wanted = {0};
    DOC_EACH(bucket, changed) {
        map_entry(&wanted, summary_id(summary, bucket, arena))->value = bucket;
    }
    const struct doc *after = NULL;
    bool ok;
    do {
        const struct doc *page = search_page(origin, filter, after, NULL, arena, err);
        ok = page && emit_page(origin, piece, page, &wanted, err);
        after = doc_get(page, "after_key");
    } while (ok && after);
    /* The rest no longer pass a bucket_selector. */
    struct row_builder builder = row_builder_start(arena, (uint32_t)changed->count);
    for (size_t i = 0; ok && i < wanted.count; i++)
        if (wanted.entries[i].value)
            ok = emit_row(origin, &builder, arena_copy(arena, wanted.entries[i].key),
                          (struct str){0}, err);
    if (ok) piece_emit(piece, builder.chunk);
    map_release(&wanted);
    return ok;
}

static bool claim(void *self, struct piece *piece, bool *done, struct error *err) {
    struct origin *origin = self;
    struct changes *changes = &origin->changes;
    struct arena *arena = piece->arena;
    bool is_full = !changes->done || origin->config->query_moves;
    const struct doc *shard = is_full ? NULL : changes_shard(changes);
    origin->pass_ended |= !is_full && !shard;
    *done = origin->pass_ended || origin->pages++ == PAGES_PER_CHECKPOINT ||
            origin->emitted >= origin->limit;
    if (*done) return true;
    struct doc *filter =
        is_full ? changes_filter_all(changes, arena) : changes_filter_new(changes, arena);
    if (shard)
        doc_push(arena, filter,
                 cluster_json(arena, "{'term':{'_index':%D}}", doc_get(shard, "index")));
    const struct doc *page = search_page(origin, filter, changes->cursor, shard, arena, err);
    if (!page) return false;
    const struct doc *buckets = doc_get(page, "buckets"), *after = doc_get(page, "after_key");
    if (after)
        changes->cursor = doc_copy(&changes->arena, after);
    else if (is_full)
        origin->pass_ended = true;
    else
        changes_next_shard(changes);
    if (is_full) return emit_page(origin, piece, page, NULL, err);
    return !buckets || !buckets->count || recompute(origin, piece, buckets, err);
}

static bool finish(void *self, struct outcome *outcome, struct error *err) {
    struct origin *origin = self;
    struct changes *changes = &origin->changes;
    outcome->more = !origin->pass_ended;
    /* What is saved without a checkpoint may be lost, which only repeats some searches. */
    outcome->moved =
        origin->emitted || (origin->pass_ended && (!changes->done || origin->continues));
    if (origin->pass_ended) {
        changes_end(changes);
        origin->page_size = origin->config->page_size;
    }
    return changes_save(changes, origin->context->state, err);
}

static void completed(void *self) {
    struct origin *origin = self;
    struct error err;
    if (origin->pass_ended && !expire_rows(origin, &err))
        log_failure(LOG_LEVEL_WARNING, origin->context->pipeline, &err);
}

const struct origin_type origin_cluster_transform = {
    .stage = {.name = "cluster_transform",
              .summary = "Computes a pivot or latest on an Elasticsearch or OpenSearch cluster.",
              .internal = true,
              .options = options,
              .config_size = sizeof(struct config),
              .configure = configure,
              .open = open_origin,
              .close = close_origin},
    .poll = poll_origin,
    .feed = {.claim = claim},
    .finish = finish,
    .completed = completed,
    .status = changes_status,
};
