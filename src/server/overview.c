/* overview.c: one view of a definition's status, rejects and state, wherever its shares run. */
#include "engine/monitor.h"
#include "engine/rejects.h"
#include "engine/status.h"
#include "server/board.h"
#include "server/catalog_private.h"

static struct doc *live_status(struct catalog *catalog, const struct definition *definition,
                               unsigned share, struct arena *arena) {
    struct doc *status = supervisor_status(catalog->supervisor, definition->name, share, arena);
    return status ? status
                  : board_read(catalog, board_status_key(definition->id, share, arena), arena);
}

static const char *state_of(const struct doc *status) {
    return doc_text(doc_get(status, "state"), "starting");
}

static bool is_active(const char *state) {
    return strcmp(state, "stopped") != 0 && strcmp(state, "finished") != 0 &&
           strcmp(state, "failed") != 0;
}

bool catalog_await(struct catalog *catalog, const char *name, int64_t timeout_ms) {
    if (!catalog->cluster) return supervisor_await(catalog->supervisor, name, timeout_ms);
    for (int64_t started_ms = clock_steady_ms();; clock_sleep_ms(20)) {
        struct arena arena = {0};
        const struct definition *definition = catalog_get(catalog, NULL, name, &arena);
        bool settled = true;
        for (unsigned share = 0; definition && share < definition->shares; share++) {
            const struct doc *status = live_status(catalog, definition, share, &arena);
            bool current =
                doc_bool(doc_get(status, "settled"), false) &&
                doc_int(doc_get(status, "revision"), 0) == (int64_t)definition_revision(definition);
            settled &= definition->enabled ? current && strcmp(state_of(status), "stopped") != 0
                                           : !status || !is_active(state_of(status));
        }
        arena_release(&arena);
        if (settled || clock_steady_ms() - started_ms >= timeout_ms) return settled;
    }
}

/* A store that holds at least its rejects, as last committed. The caller closes it. */
static struct store *read_rejects(struct catalog *catalog, const struct definition *definition,
                                  unsigned share, struct error *err) {
    if (has_changelog(catalog->cluster, definition)) {
        struct store *store = store_open(NULL, STORE_TEMPORARY, err);
        if (!store ||
            cluster_read_state(catalog->cluster, definition->id, share, SPACE_REJECTS, store, err))
            return store;
        store_close(store);
        return NULL;
    }
    if (!placement_check_here(catalog, definition, err)) return NULL;
    struct plan *plan = plan_create(definition->name, "/", catalog->settings.environment);
    struct store *store = state_read(plan, share, err);
    plan_destroy(plan);
    return store;
}

/* With no job to ask, the figures come from the saved state. */
static struct doc *saved_status(struct catalog *catalog, const struct definition *definition,
                                unsigned share, struct arena *arena) {
    struct error ignored; /* A start reports it. */
    struct plan *plan = catalog_compile(catalog, definition, &ignored);
    if (!plan) plan = plan_create(definition->name, "/", catalog->settings.environment);
    bool here = plan->stage_count && !has_changelog(catalog->cluster, definition);
    struct doc *status = here ? admin_status(plan, share, arena, &ignored) : NULL;
    if (!status) status = status_describe(plan, NULL, &(struct ledger){0}, NULL, arena);
    plan_destroy(plan);
    return status;
}

static struct doc *share_status(struct catalog *catalog, const struct definition *definition,
                                unsigned share, struct arena *arena) {
    struct doc *live = live_status(catalog, definition, share, arena), *status = live;
    if (!doc_get(live, "stages")) {
        status = saved_status(catalog, definition, share, arena);
        doc_set_text(arena, status, "state", definition->enabled ? "starting" : "stopped");
        doc_set(arena, status, "node", NULL);
        DOC_EACH(item, live) doc_set(arena, status, item->key, item);
    }
    bool active = is_active(state_of(status));
    bool outdated =
        live && doc_int(doc_get(live, "revision"), 0) != (int64_t)definition_revision(definition);
    if (!definition->enabled && active) doc_set_text(arena, status, "state", "stopping");
    if (definition->enabled && (outdated || !strcmp(state_of(status), "stopped")))
        doc_set_text(arena, status, "state", "starting");
    doc_remove(status, "revision");
    doc_remove(status, "settled");
    return status;
}

static void add_up(struct arena *arena, struct doc *total, const struct doc *more) {
    static const char *const sums[] = {"checkpoint", "records_in", "records_out", "rejects", "lag"};
    for (size_t i = 0; i < COUNT_OF(sums); i++)
        if (doc_is(doc_get(more, sums[i]), DOC_NUMBER))
            doc_set_int(arena, total, sums[i],
                        doc_int(doc_get(total, sums[i]), 0) + doc_int(doc_get(more, sums[i]), 0));
    for (size_t i = 0; i < more->count; i++) {
        struct doc *theirs = more->items[i], *ours = doc_get(total, theirs->key);
        if (theirs->type != DOC_MAP || !strcmp(theirs->key, "last_error")) continue;
        if (!doc_is(ours, DOC_MAP)) ours = doc_set_map(arena, total, theirs->key);
        DOC_EACH(item, theirs) doc_set(arena, ours, item->key, doc_copy(arena, item));
    }
}

static void add_up_list(struct arena *arena, struct doc *total, const struct doc *more,
                        const char *key) {
    struct doc *ours = doc_get(total, key), *theirs = doc_get(more, key);
    for (size_t i = 0; ours && theirs && i < theirs->count; i++) {
        if (i < ours->count)
            add_up(arena, ours->items[i], theirs->items[i]);
        else
            doc_push(arena, ours, doc_copy(arena, theirs->items[i]));
    }
}

/* Both lists are oldest first. */
static void merge_checkpoints(struct arena *arena, struct doc *total, const struct doc *more) {
    struct doc *ours = doc_get(total, "checkpoints");
    DOC_EACH(theirs, doc_get(more, "checkpoints")) {
        struct doc *added = doc_push(arena, ours, doc_copy(arena, theirs));
        size_t at = ours->count - 1;
        for (; at && doc_int(doc_get(ours->items[at - 1], "time_ms"), 0) >
                         doc_int(doc_get(added, "time_ms"), 0);
             at--)
            ours->items[at] = ours->items[at - 1];
        ours->items[at] = added;
    }
    if (ours->count <= RECENT_CHECKPOINTS) return;
    memmove(ours->items, ours->items + ours->count - RECENT_CHECKPOINTS,
            RECENT_CHECKPOINTS * sizeof(struct doc *));
    ours->count = RECENT_CHECKPOINTS;
}

/* The share in most trouble speaks for all. */
static size_t concern(const struct doc *status) {
    static const char *const order[] = {"finished", "stopped",  "idle",     "running",
                                        "starting", "stopping", "retrying", "failed"};
    size_t rank = 0;
    while (rank < COUNT_OF(order) && strcmp(order[rank], state_of(status)) != 0) rank++;
    return rank;
}

static void copy_keys(struct arena *arena, struct doc *to, const struct doc *from,
                      const char *const *keys) {
    for (; *keys; keys++) doc_set(arena, to, *keys, doc_copy(arena, doc_get(from, *keys)));
}

struct doc *catalog_status(struct catalog *catalog, const char *name, struct arena *arena,
                           struct error *err) {
    const struct definition *definition = catalog_need(catalog, name, arena, err);
    if (!definition) return NULL;
    struct doc *total = share_status(catalog, definition, 0, arena),
               *shares = doc_new(arena, DOC_LIST);
    for (unsigned share = 0; share < definition->shares; share++) {
        const struct doc *status = share ? share_status(catalog, definition, share, arena) : total;
        struct doc *entry = doc_push(arena, shares, doc_new(arena, DOC_MAP));
        doc_set_int(arena, entry, "share", share);
        copy_keys(arena, entry, status, (const char *[]){"node", "state", "lag", "origins", NULL});
        if (!share) continue;
        add_up(arena, total, status);
        add_up_list(arena, total, status, "origins");
        add_up_list(arena, total, status, "stages");
        merge_checkpoints(arena, total, status);
        if (concern(status) > concern(total))
            copy_keys(
                arena, total, status,
                (const char *[]){"state", "failures", "last_error", "reduced_batch_size", NULL});
    }
    doc_remove(total, "node");
    doc_set_text(arena, total, "kind", definition->kind);
    doc_set_bool(arena, total, "enabled", definition->enabled);
    doc_set(arena, total, "shares", shares);
    return total;
}

bool catalog_rejects(struct catalog *catalog, const char *name,
                     bool (*visit)(void *argument, struct str line), void *argument,
                     struct error *err) {
    struct arena arena = {0};
    const struct definition *definition = catalog_need(catalog, name, &arena, err);
    bool ok = definition != NULL;
    for (unsigned share = 0; ok && share < definition->shares; share++) {
        struct store *store = read_rejects(catalog, definition, share, err);
        ok = store && rejects_list(store, visit, argument, err);
        store_close(store);
    }
    arena_release(&arena);
    return ok;
}
