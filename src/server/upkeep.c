/* upkeep.c: resetting a deployed pipeline, and replaying or purging its rejects. */
#include "engine/admin.h"
#include "server/catalog_private.h"

static bool replay(const struct plan *plan, struct job_options options, struct error *err) {
    options.replay = true;
    struct job *job = job_start(plan, &options);
    while (!job_wait(job, 50) && !job_progress(job).failures) continue;
    struct job_progress progress = job_progress(job);
    job_destroy(job);
    if (progress.failures) *err = progress.error;
    return !progress.failures;
}

/* In a cluster any node can act on a stopped pipeline: the journal gives it the state. */
static bool act(struct catalog *catalog, const struct definition *definition, enum upkeep action,
                struct error *err) {
    struct plan *plan = catalog_compile(catalog, definition, err);
    bool ok = plan != NULL;
    for (unsigned share = 0; ok && share < definition->shares; share++) {
        struct job_options options = catalog->settings.job;
        options.share = share;
        options.shares = definition->shares;
        if (has_changelog(catalog->cluster, definition))
            options.journal = cluster_journal(catalog->cluster, definition->id, share);
        uint64_t purged;
        ok = action == UPKEEP_RESET   ? admin_reset(plan, &options, err)
             : action == UPKEEP_PURGE ? admin_purge_rejects(plan, &options, &purged, err)
                                      : replay(plan, options, err);
        cluster_journal_close(options.journal);
    }
    plan_destroy(plan);
    return ok;
}

/* Sets `enabled`, and tells what it was. A new start also retires the old job's figures. */
static struct definition *switch_to(struct catalog *catalog, const char *name, bool *enabled,
                                    struct arena *arena, struct error *err) {
    catalog_lock(catalog);
    struct definition *definition = catalog_need(catalog, name, arena, err);
    if (definition) {
        bool wanted = *enabled;
        *enabled = definition->enabled;
        definition->enabled = wanted;
        definition->stop = STOP_GRACEFUL;
        definition->starts++;
        if (!catalog_put(catalog, definition, err)) definition = NULL;
    }
    catalog_unlock(catalog);
    return definition;
}

bool catalog_upkeep(struct catalog *catalog, const char *name, enum upkeep action,
                    struct error *err) {
    struct arena arena = {0};
    const struct definition *definition = catalog_need(catalog, name, &arena, err);
    bool enabled = false, ok = definition && placement_check_here(catalog, definition, err);
    if (ok) ok = (definition = switch_to(catalog, name, &enabled, &arena, err)) != NULL;
    if (ok) {
        ok = (catalog_await(catalog, name, STOP_WAIT_MS) &&
              supervisor_await(catalog->supervisor, name, STOP_WAIT_MS)) ||
             error_http(err, 504, NULL, "\"%s\" has not stopped yet", name);
        ok = ok && act(catalog, definition, action, err);
        struct error resuming;
        if (enabled && !switch_to(catalog, name, &enabled, &arena, ok ? err : &resuming))
            ok = false;
        if (ok) catalog_await(catalog, name, STOP_WAIT_MS);
    }
    arena_release(&arena);
    return ok;
}
