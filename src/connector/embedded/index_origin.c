/* index_origin.c: the `index` origin: what was written to embedded indices, in write order. */
#include "base/hash.h"
#include "search/query.h"
#include "stage/origin.h"
#include "store/index.h"

struct config {
    struct names index;
    const struct doc *query, *runtime_mappings, *docs_per_second;
    bool key_by_index;
    int64_t page_size;
    const char *expression, *data_dir;
    uint64_t fingerprint; /* Of what decides which documents pass. */
};

static const struct option_spec options[] = {
    {OPTION(struct config, index, OPTION_NAMES), .required = true,
     .help = "Names, aliases or wildcards."},
    {OPTION(struct config, query, OPTION_ANY),
     .help = "An Elasticsearch query. A document that stops matching is deleted downstream."},
    {OPTION(struct config, runtime_mappings, OPTION_ANY), .help = "Runtime fields for the query."},
    {OPTION(struct config, key_by_index, OPTION_BOOL),
     .help = "Key the stream by `_index` as well as `_id`. A list or a wildcard implies it."},
    {OPTION(struct config, page_size, OPTION_INT), .fallback = "2048", .min = 1, .max = 65536,
     .harmless = true, .help = "The most documents to read at a time."},
    {OPTION(struct config, docs_per_second, OPTION_ANY), .harmless = true,
     .help = "Read no faster than this."},
    {0},
};

/* One index's share of the batch. Its saved form is `at`, the fingerprint and the time. */
struct range {
    const char *name;
    struct index *index;
    int64_t at, until;
    int64_t seen;               /* Writes up to here have been read before. */
    const struct query *query;  /* NULL if the index has left the expression: all of it goes. */
    const struct query *before; /* The query as of the last batch, if it uses `now`. */
    bool first;                 /* Nothing is downstream yet, so there is nothing to delete. */
};

struct reader {
    const struct config *config;
    const struct context *context;
    struct arena arena; /* The batch's. */
    struct range *ranges;
    size_t range_count, next;
    int64_t now_us;
    uint64_t limit, taken;
    bool tracked;
};

struct claim {
    const struct range *range;
    struct stored *items;
    size_t count;
};

static bool configure(void *argument, struct setup *setup, struct error *err) {
    struct config *config = argument;
    if (setup->environment->elasticsearch)
        return doc_error(
            setup->body, err,
            "`index` reads embedded indices; for a cluster, use the `elasticsearch` origin");
    config->data_dir = setup->environment->data_dir;
    config->expression = expression_join(setup->arena, config->index.items, config->index.count);
    config->key_by_index |= strpbrk(config->expression, "*,") != NULL;
    if (config->docs_per_second && !(doc_double(config->docs_per_second, 0) > 0))
        return doc_error(config->docs_per_second, err, "docs_per_second must be a number above 0");
    if (config->query)
        config->fingerprint = checksum(str_of(doc_json(setup->arena, config->query)), 0);
    if (config->runtime_mappings)
        config->fingerprint =
            checksum(str_of(doc_json(setup->arena, config->runtime_mappings)), config->fingerprint);
    setup->shape.keyed = setup->local = true;
    setup->target = arena_printf(setup->arena, "index:%s", config->expression);
    return query_compile(setup->arena, config->query,
                         &(struct schema){NULL, config->runtime_mappings}, 0, err) ||
           doc_place(config->query, err);
}

static bool open_reader(const void *config, const struct context *context, void **self,
                        struct error *err UNUSED) {
    struct reader *reader = *self = NEW(struct reader);
    *reader = (struct reader){.config = config, .context = context};
    return true;
}

static void close_reader(void *self) {
    arena_release(&((struct reader *)self)->arena);
    free(self);
}

enum verdict { SKIP, UPSERT, DELETE };

static bool judge(const struct range *range, const struct stored *stored, struct arena *arena,
                  enum verdict *verdict, struct error *err) {
    bool now = false, before = false, alive = stored->document.source.data,
         old = range->before && stored->sequence <= range->seen;
    if (alive && range->query && !query_match(range->query, &stored->document, arena, &now, err))
        return false;
    if (alive && old && !query_match(range->before, &stored->document, arena, &before, err))
        return false;
    *verdict = old && now == before ? SKIP : now ? UPSERT : range->first ? SKIP : DELETE;
    return true;
}

/* Moves `at` back to just before the first old document that the clock has moved in or out. */
static bool note_aged(void *argument, const struct stored *stored, struct arena *scratch,
                      struct error *err) {
    struct range *range = argument;
    enum verdict verdict = SKIP;
    if (range->at == range->seen && !judge(range, stored, scratch, &verdict, err)) return false;
    if (verdict != SKIP) range->at = stored->sequence - 1;
    return true;
}

static bool add_range(struct reader *reader, const struct index_view *view, int64_t until,
                      struct buffer *saved, struct error *err) {
    const struct config *config = reader->config;
    struct range range = {.name = view->name, .index = view->index, .until = until};
    struct schema schema = {doc_get(view->meta, "mappings"), config->runtime_mappings};
    bool found = false;
    if (reader->tracked &&
        !space_get(reader->context->state, str_of(view->name), saved, &found, err))
        return false;
    range.first = !found;
    range.query = query_compile(&reader->arena, config->query, &schema, reader->now_us, err);
    if (!range.query) return false;
    struct cursor cursor = cursor_of(buffer_str(saved));
    int64_t seen = cursor_int(&cursor);
    if (found && seen > until)
        return error_set(err, ERROR_IRRECOVERABLE,
                         "index [%s] is older than what was read from it; was it restored? Reset "
                         "to read it again",
                         view->name);
    if (found && cursor_uint(&cursor) == config->fingerprint) range.at = range.seen = seen;
    if (range.seen && query_uses_now(range.query)) {
        range.before =
            query_compile(&reader->arena, config->query, &schema, cursor_int(&cursor), err);
        if (!range.before || !index_scan(range.index, range.seen, note_aged, &range, err))
            return false;
    }
    if (range.at < range.until)
        ARENA_PUSH(&reader->arena, reader->ranges, reader->range_count, range);
    return true;
}

static bool add_departed(struct reader *reader, struct index_views views, struct error *err) {
    struct scan scan = scan_start(reader->context->state, STR(""), STR(""));
    bool ok = true;
    while (ok && scan_next(&scan, err)) {
        bool present = false;
        for (size_t i = 0; i < views.count; i++) present |= str_is(scan.key, views.items[i].name);
        if (present) continue;
        struct range range = {.name = arena_copy(&reader->arena, scan.key).data};
        ok = index_open(reader->config->data_dir, range.name, true, &range.index, err) &&
             index_last_sequence(range.index, &range.until, err);
        ARENA_PUSH(&reader->arena, reader->ranges, reader->range_count, range);
    }
    return scan_end(&scan) && ok;
}

static bool poll_indices(void *self, struct poll *poll, struct error *err) {
    struct reader *reader = self;
    const struct config *config = reader->config;
    arena_reset(&reader->arena);
    *reader = (struct reader){.config = config,
                              .context = reader->context,
                              .arena = reader->arena,
                              .now_us = clock_wall_us(),
                              .limit = poll->limit,
                              .tracked = poll->tracked};
    struct index_views views;
    struct effort *effort = reader->context->effort;
    effort_trigger(effort, reader->now_us / 1000);
    if (!indices_resolve(config->data_dir, config->expression, true, &reader->arena, &views, err))
        return effort_call(effort, EFFORT_SEARCHES, clock_steady_us(), false);
    if (views.count > 1 && !config->key_by_index)
        return error_set(
            err, ERROR_IRRECOVERABLE,
            "[%s] names several indices, whose ids may clash; set `key_by_index: true`",
            config->expression);
    /* What leaves goes first, as an index that takes its place may have the same ids. */
    bool ok = !poll->tracked || add_departed(reader, views, err);
    struct buffer saved = {0};
    for (struct index_view *view = views.items; ok && view && view < views.items + views.count;
         view++) {
        int64_t until; /* The mappings are read after it, so that they cover the range. */
        ok = index_last_sequence(view->index, &until, err) &&
             index_meta(view->index, &reader->arena, &view->meta, err) &&
             add_range(reader, view, until, &saved, err);
    }
    buffer_release(&saved);
    poll->fresh = reader->range_count > 0;
    return ok;
}

static bool throttle(const struct reader *reader, struct error *err) {
    double rate = doc_double(reader->config->docs_per_second, 0);
    while (rate > 0 &&
           (double)(clock_wall_us() - reader->now_us) * rate < (double)reader->taken * 1e6) {
        if (*reader->context->aborted) return error_set(err, ERROR_TEMPORARY, "stopped");
        clock_sleep_ms(10);
    }
    return true;
}

static bool claim_page(void *self, struct piece *piece, bool *done, struct error *err) {
    struct reader *reader = self;
    struct claim *claim = piece->claim = ARENA_NEW(piece->arena, struct claim);
    for (; reader->next < reader->range_count; reader->next++) {
        struct range *range = &reader->ranges[reader->next];
        /* Going over old writes again cannot be resumed, so it does not count towards the limit. */
        bool again = !range->query || range->at < range->seen;
        if (!again && reader->taken >= reader->limit) break;
        uint64_t room = MIN((uint64_t)reader->config->page_size,
                            again ? UINT64_MAX : reader->limit - reader->taken);
        int64_t end = range->at < range->seen ? range->seen : range->until;
        int64_t started_us = clock_steady_us();
        bool found = index_read(range->index, range->at, end, room, piece->arena, &claim->items,
                                &claim->count, err);
        if (!effort_call(reader->context->effort, EFFORT_SEARCHES, started_us, found)) return false;
        claim->range = range;
        range->at = claim->count ? claim->items[claim->count - 1].sequence : end;
        if (!claim->count && range->at == range->until) continue;
        bool ok = throttle(reader, err);
        if (!again) reader->taken += claim->count;
        return ok;
    }
    *done = true;
    return true;
}

static bool load_page(void *self, struct piece *piece, struct error *err) {
    const struct reader *reader = self;
    const struct claim *claim = piece->claim;
    struct arena *arena = piece->arena;
    struct str *base = ARENA_ARRAY(arena, struct str, claim->count);
    struct value *ids = ARENA_ARRAY(arena, struct value, claim->count),
                 *names = ARENA_ARRAY(arena, struct value, claim->count);
    bool *deleted = ARENA_ARRAY(arena, bool, claim->count);
    uint32_t count = 0;
    for (size_t i = 0; i < claim->count; i++) {
        const struct document *document = &claim->items[i].document;
        enum verdict verdict;
        if (!judge(claim->range, &claim->items[i], arena, &verdict, err)) return false;
        if (verdict == SKIP) continue;
        deleted[count] = verdict == DELETE;
        base[count] = verdict == DELETE ? STR("{}") : document->source;
        names[count] = value_text(document->index);
        ids[count++] = value_text(document->id);
    }
    reader->context->effort->of[EFFORT_PAGES] += claim->count > 0;
    reader->context->effort->of[EFFORT_PROCESSED] += count;
    if (!count) return true;
    struct source *source = ARENA_NEW(arena, struct source);
    *source =
        (struct source){.index = claim->range->name, .ingested_us = reader->now_us, .raw = base};
    struct chunk *chunk = chunk_new(arena, count);
    chunk->base = base;
    chunk->deleted = deleted;
    chunk->source = source;
    if (reader->config->key_by_index) chunk_add_key(chunk, STR("_index"), names);
    chunk_add_key(chunk, STR("_id"), ids);
    piece_emit(piece, chunk);
    return true;
}

static bool finish(void *self, struct outcome *outcome, struct error *err) {
    struct reader *reader = self;
    struct space *state = reader->context->state;
    struct buffer saved = {0};
    bool ok = true;
    outcome->more = reader->next < reader->range_count;
    for (size_t i = 0; ok && reader->tracked && i <= reader->next && i < reader->range_count; i++) {
        const struct range *range = &reader->ranges[i];
        saved.size = 0;
        buffer_put_int(&saved, range->at);
        buffer_put_uint(&saved, reader->config->fingerprint);
        buffer_put_int(&saved, reader->now_us);
        ok = range->query ? space_put(state, str_of(range->name), buffer_str(&saved), err)
                          : space_delete(state, str_of(range->name), err);
        outcome->moved = true;
    }
    buffer_release(&saved);
    return ok;
}

static bool status(const void *argument, void *self UNUSED, struct space *state,
                   struct arena *arena, struct doc *out, struct error *err) {
    const struct config *config = argument;
    struct doc *offsets = doc_set_map(arena, out, "offset");
    struct scan scan = scan_start(state, STR(""), STR(""));
    while (scan_next(&scan, err)) {
        struct cursor cursor = cursor_of(scan.value);
        doc_set_int(arena, offsets, arena_copy(arena, scan.key).data, cursor_int(&cursor));
    }
    struct index_views views;
    if (!scan_end(&scan) ||
        !indices_resolve(config->data_dir, config->expression, false, arena, &views, err))
        return false;
    int64_t lag = 0, last;
    for (size_t i = 0; i < views.count; i++) {
        if (!index_last_sequence(views.items[i].index, &last, err)) return false;
        lag += MAX(last - doc_int(doc_get(offsets, views.items[i].name), 0), 0);
    }
    doc_set_int(arena, out, "lag", lag);
    return true;
}

const struct origin_type origin_index = {
    .stage = {.name = "index",
              .summary =
                  "Reads embedded indices: new, changed and deleted documents, keyed by `_id`.",
              .example = "index:\n  index: orders\n  query: {term: {status: paid}}\n",
              .options = options,
              .config_size = sizeof(struct config),
              .configure = configure,
              .open = open_reader,
              .close = close_reader},
    .poll = poll_indices,
    .feed = {.claim = claim_page, .load = load_page},
    .finish = finish,
    .status = status,
};
