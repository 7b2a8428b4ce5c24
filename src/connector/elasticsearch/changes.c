/* changes.c: marks, and the queries for what lies between two of them. */
#include "connector/elasticsearch/changes.h"

#define CHANGES_FORMAT 1
#define STATE_KEY STR("changes")

bool changes_load(struct changes *changes, struct space *state, struct error *err) {
    struct buffer stored = {0};
    bool found = false;
    arena_reset(&changes->arena);
    bool ok = space_get(state, STATE_KEY, &stored, &found, err);
    struct doc *saved = ok && found ? doc_parse(&changes->arena, buffer_str(&stored), err) : NULL;
    buffer_release(&stored);
    if (found && doc_int(doc_get(saved, "format"), 0) != CHANGES_FORMAT)
        return error_set(err, ERROR_IRRECOVERABLE, "the saved offset is of an unknown format");
    changes->done = doc_get(saved, "done");
    changes->target = doc_get(saved, "target");
    changes->cursor = doc_get(saved, "cursor");
    changes->shard = (size_t)doc_int(doc_get(saved, "shard"), 0);
    return ok;
}

bool changes_save(struct changes *changes, struct space *state, struct error *err) {
    struct arena *arena = &changes->arena;
    struct doc *saved =
        cluster_json(arena, "{'format':%I,'shard':%I}", (int64_t)CHANGES_FORMAT, changes->shard);
    if (changes->done) doc_set(arena, saved, "done", doc_copy(arena, changes->done));
    if (changes->target) doc_set(arena, saved, "target", doc_copy(arena, changes->target));
    if (changes->cursor) doc_set(arena, saved, "cursor", doc_copy(arena, changes->cursor));
    return space_put(state, STATE_KEY, str_of(doc_json(arena, saved)), err);
}

static int64_t seq_no_of(const struct doc *shard) {
    return doc_int(doc_get(shard, "seq_no"), -1);
}

/* An index that was deleted and made again has another uuid, and so is read from its start. */
static int64_t seq_no_done(const struct changes *changes, const struct doc *shard) {
    DOC_EACH(other, doc_get(changes->done, "shards")) {
        if (doc_equal(doc_get(other, "shard"), doc_get(shard, "shard")) &&
            doc_equal(doc_get(other, "uuid"), doc_get(shard, "uuid")))
            return seq_no_of(other);
    }
    return -1;
}

/* Every copy of a shard has all the writes up to its global checkpoint. */
static bool add_shards(struct arena *arena, const struct doc *index, struct doc *shards,
                       struct error *err) {
    DOC_EACH(copies, doc_get(index, "shards")) {
        int64_t seq_no = -2;
        DOC_EACH(copy, copies) {
            seq_no = MAX(seq_no, doc_int(doc_path(copy, "seq_no.global_checkpoint"), -2));
        }
        if (seq_no < -1)
            return error_set(err, ERROR_TEMPORARY, "shard %s of %s is not ready", copies->key,
                             index->key);
        doc_push(arena, shards,
                 cluster_json(arena, "{'index':%S,'uuid':%S,'shard':%S,'seq_no':%I}", index->key,
                              doc_text(doc_get(index, "uuid"), index->key), copies->key, seq_no));
    }
    return true;
}

static int64_t upper_bound_ms(const struct changes_config *config) {
    int64_t upper_ms = clock_wall_ms() - config->delay_ms;
    if (!config->aligned) return upper_ms;
    struct value start = value_time(upper_ms * 1000);
    return group_bucket(config->aligned, &start) ? floor_divide(start.integer, 1000) : upper_ms;
}

bool changes_begin(struct changes *changes, struct cluster *cluster, bool *written,
                   struct error *err) {
    *written = changes->target != NULL;
    if (changes->target) return true;
    struct arena *arena = &changes->arena;
    const char *index = changes->config->index;
    const char *path = cluster_path(arena, index,
                                    "/_stats/docs?level=shards&filter_path=_shards,indices.*.uuid,"
                                    "indices.*.shards.*.seq_no");
    const struct doc *stats = cluster_call(cluster, arena, "GET", path, STR(""), err);
    if (!stats) return false;
    int64_t upper_ms = MAX(upper_bound_ms(changes->config),
                           doc_int(doc_get(changes->done, "upper_ms"), INT64_MIN));
    struct doc *target = cluster_json(arena, "{'upper_ms':%I,'shards':[]}", upper_ms);
    struct doc *shards = doc_get(target, "shards");
    DOC_EACH(each, doc_get(stats, "indices")) {
        if (!add_shards(arena, each, shards, err)) return false;
    }
    DOC_EACH(shard, shards) *written |= seq_no_of(shard) != seq_no_done(changes, shard);
    changes->target = target;
    /* Only now is everything up to those numbers sure to be found. */
    return !*written || cluster_call(cluster, arena, "POST",
                                     cluster_path(arena, index, "/_refresh"), STR(""), err);
}

const struct doc *changes_shard(struct changes *changes) {
    const struct doc *shards = doc_get(changes->target, "shards");
    for (; shards && changes->shard < shards->count; changes->shard++) {
        const struct doc *shard = shards->items[changes->shard];
        if (changes->config->sync_field || seq_no_of(shard) != seq_no_done(changes, shard))
            return shard;
    }
    return NULL;
}

void changes_next_shard(struct changes *changes) {
    changes->shard++;
    changes->cursor = NULL;
}

void changes_end(struct changes *changes) {
    changes->done = changes->target;
    changes->target = changes->cursor = NULL;
    changes->shard = 0;
}

static struct doc *sync_range(const struct changes *changes, const char *bound,
                              const struct doc *mark, struct arena *arena) {
    return cluster_json(arena, "{'range':{%S:{%S:%I,'format':'epoch_millis'}}}",
                        changes->config->sync_field, bound, doc_int(doc_get(mark, "upper_ms"), 0));
}

struct doc *changes_filter_all(const struct changes *changes, struct arena *arena) {
    struct doc *filter = doc_new(arena, DOC_LIST);
    if (changes->config->query) doc_push(arena, filter, doc_copy(arena, changes->config->query));
    if (changes->config->sync_field)
        doc_push(arena, filter, sync_range(changes, "lt", changes->target, arena));
    return filter;
}

/* New is what was written since the last pass, however old its time; and what was written before,
 * but whose time has only now come. */
struct doc *changes_filter_new(const struct changes *changes, struct arena *arena) {
    const struct doc *shard = doc_get(changes->target, "shards")->items[changes->shard];
    struct doc *filter = changes_filter_all(changes, arena);
    struct doc *either =
        cluster_json(arena, "[{'range':{'_seq_no':{'gt':%I}}}]", seq_no_done(changes, shard));
    if (changes->config->sync_field && changes->done)
        doc_push(arena, either, sync_range(changes, "gte", changes->done, arena));
    doc_push(arena, filter, cluster_json(arena, "{'bool':{'should':%D}}", either));
    doc_push(arena, filter,
             cluster_json(arena, "{'range':{'_seq_no':{'lte':%I}}}", seq_no_of(shard)));
    return filter;
}

bool changes_status(const void *config UNUSED, void *self UNUSED, struct space *state,
                    struct arena *arena, struct doc *out, struct error *err) {
    struct changes changes = {0};
    bool ok = changes_load(&changes, state, err);
    struct doc *offsets = doc_set_map(arena, out, "offset");
    DOC_EACH(shard, doc_get(changes.done, "shards")) {
        doc_set_int(arena, offsets,
                    arena_printf(arena, "%s/%s", doc_text(doc_get(shard, "index"), ""),
                                 doc_text(doc_get(shard, "shard"), "")),
                    seq_no_of(shard));
    }
    doc_set(arena, out, "lag", doc_new(arena, DOC_NULL));
    arena_release(&changes.arena);
    return ok;
}
