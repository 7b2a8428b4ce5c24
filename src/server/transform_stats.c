/* transform_stats.c: a transform's state, figures and health: _stats and _node_stats. */
#include "engine/figures.h"
#include "server/elastic.h"

const char *transform_state(const struct definition *definition, const struct doc *status) {
    const char *state = doc_text(doc_get(status, "state"), "");
    if (!definition->enabled)
        return doc_get(definition->notes, "halted") ? "waiting"
               : !strcmp(state, "stopping")         ? "stopping"
                                                    : "stopped";
    return word_in(state, "failed")          ? "failed"
           : word_in(state, "idle retrying") ? "started"
                                             : "indexing";
}

static void add_counters(struct arena *arena, struct doc *stats, const struct doc *figures) {
    static const struct {
        const char *name;
        enum effort_kind kind;
    } counters[] = {
        {"pages_processed", EFFORT_PAGES},
        {"documents_processed", EFFORT_PROCESSED},
        {"documents_indexed", EFFORT_INDEXED},
        {"documents_deleted", EFFORT_DELETED},
        {"trigger_count", EFFORT_TRIGGERS},
        {"index_time_in_ms", EFFORT_WRITE_US},
        {"index_total", EFFORT_WRITES},
        {"index_failures", EFFORT_WRITE_FAILURES},
        {"search_time_in_ms", EFFORT_SEARCH_US},
        {"search_total", EFFORT_SEARCHES},
        {"search_failures", EFFORT_SEARCH_FAILURES},
        {"processing_time_in_ms", EFFORT_COMPUTATION_US},
        {"processing_total", EFFORT_COMPUTATIONS},
        {"delete_time_in_ms", EFFORT_DELETE_US},
    };
    static const char *const averages[][2] = {
        {"exponential_avg_checkpoint_duration_ms", "average.duration_ms"},
        {"exponential_avg_documents_indexed", "average.indexed"},
        {"exponential_avg_documents_processed", "average.processed"},
    };
    for (size_t i = 0; i < COUNT_OF(counters); i++) {
        int64_t unit = str_ends(str_of(counters[i].name), STR("_in_ms")) ? 1000 : 1;
        doc_set_int(arena, stats, counters[i].name,
                    figures_amount(figures, counters[i].kind) / unit);
    }
    for (size_t i = 0; i < COUNT_OF(averages); i++)
        doc_set_double(arena, stats, averages[i][0],
                       doc_double(doc_path(figures, averages[i][1]), 0));
}

static void set_if_known(struct arena *arena, struct doc *map, const char *key, int64_t number) {
    if (number) doc_set_int(arena, map, key, number);
}

static void add_next(struct arena *arena, struct doc *checkpointing, const struct doc *figures,
                     bool indexing) {
    const struct doc *last = doc_get(figures, "last");
    int64_t processed =
        figures_amount(figures, EFFORT_PROCESSED) - figures_amount(last, EFFORT_PROCESSED);
    if (!doc_get(figures, "next") && !(indexing && processed)) return;
    struct doc *next = doc_set_map(arena, checkpointing, "next");
    doc_set_int(arena, next, "checkpoint", doc_int(doc_get(last, "checkpoint"), 0) + 1);
    struct doc *progress = doc_set_map(arena, next, "checkpoint_progress");
    doc_set_int(arena, progress, "docs_processed", processed);
    doc_set_int(arena, progress, "docs_indexed",
                figures_amount(figures, EFFORT_INDEXED) - figures_amount(last, EFFORT_INDEXED));
}

/* What `basic` leaves out. */
static void add_times(struct arena *arena, struct doc *checkpointing, const struct doc *status,
                      bool continuous) {
    const struct doc *figures = doc_get(status, "figures"), *saved = doc_get(figures, "last");
    struct doc *last = doc_get(checkpointing, "last");
    int64_t started_ms = doc_int(doc_get(saved, "started_ms"), 0);
    set_if_known(arena, last, "timestamp_millis", started_ms);
    if (continuous)
        set_if_known(arena, last, "time_upper_bound_millis",
                     figures_amount(saved, EFFORT_UPPER_BOUND_MS));
    set_if_known(arena, checkpointing, "operations_behind", doc_int(doc_get(status, "lag"), 0));
    set_if_known(arena, checkpointing, "changes_last_detected_at", started_ms);
    set_if_known(arena, checkpointing, "last_search_time",
                 figures_amount(figures, EFFORT_SEARCHED_MS));
}

static void add_health(struct arena *arena, struct doc *entry, const struct definition *definition,
                       const struct doc *status) {
    bool failed = !strcmp(transform_state(definition, status), "failed");
    int64_t failures = definition->enabled ? doc_int(doc_get(status, "failures"), 0) : 0;
    const char *reason = doc_text(doc_path(status, "last_error.message"), "");
    struct doc *health = doc_set_map(arena, entry, "health");
    doc_set_text(arena, health, "status",
                 failed || failures > 5 ? "red"
                 : failures             ? "yellow"
                                        : "green");
    if (failed) doc_set_text(arena, entry, "reason", reason);
    if (!failed && !failures) return;
    struct doc *issue =
        doc_push(arena, doc_set_list(arena, health, "issues"), doc_new(arena, DOC_MAP));
    doc_set_text(arena, issue, "type",
                 failed ? "transform_task_failed" : "transform_indexer_failed");
    doc_set_text(arena, issue, "issue",
                 failed ? "Transform task state is [failed]" : "Transform indexer failed");
    doc_set_text(arena, issue, "details", reason);
    doc_set_int(arena, issue, "count", MAX(failures, 1));
}

struct doc *transform_stats(struct request *request, const struct definition *definition,
                            struct error *err) {
    struct arena *arena = request->arena;
    const struct doc *status = catalog_status(request->catalog, definition->name, arena, err);
    if (!status) return NULL;
    const struct doc *figures = doc_get(status, "figures");
    const char *state = transform_state(definition, status);
    struct doc *entry = doc_new(arena, DOC_MAP);
    doc_set_text(arena, entry, "id", definition->name);
    doc_set_text(arena, entry, "state", state);
    if (definition->enabled)
        doc_set(arena, entry, "node",
                doc_parse(arena,
                          STR("{\"id\":\"weir\",\"name\":\"weir\",\"ephemeral_id\":\"weir\","
                              "\"transport_address\":\"\",\"attributes\":{}}"),
                          err));
    add_counters(arena, doc_set_map(arena, entry, "stats"), figures);
    struct doc *checkpointing = doc_set_map(arena, entry, "checkpointing");
    doc_set_int(arena, doc_set_map(arena, checkpointing, "last"), "checkpoint",
                doc_int(doc_path(figures, "last.checkpoint"), 0));
    add_next(arena, checkpointing, figures, word_in(state, "indexing stopping"));
    if (!request_flag(request, "basic", false))
        add_times(arena, checkpointing, status, doc_path(definition->spec, "definition.sync"));
    add_health(arena, entry, definition, status);
    return entry;
}

bool transforms_stats(struct request *request, struct response *response, struct error *err) {
    struct transforms page = {0};
    struct doc *body = transforms_page(request, "basic", false, &page, err);
    for (size_t i = 0; body && i < page.count; i++) {
        struct doc *entry = transform_stats(request, page.items[i], err);
        if (!entry) return false;
        doc_push(request->arena, doc_get(body, "transforms"), entry);
    }
    return body && respond_json(response, body);
}

bool transforms_node_stats(struct request *request, struct response *response, struct error *err) {
    struct transforms all;
    size_t started = 0;
    if (!parameters_known(request, "", err) || !transforms_select(request, false, &all, err))
        return false;
    for (size_t i = 0; i < all.count; i++) started += all.items[i]->enabled;
    const char *scheduler = arena_printf(
        request->arena, "{\"scheduler\":{\"registered_transform_count\":%zu}}", started);
    buffer_printf(&response->body, "{\"total\":%s,\"weir\":%s}\n", scheduler, scheduler);
    return true;
}
