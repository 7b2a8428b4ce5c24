/* admin.c: what a user does to a pipeline from outside its job. The status is in status.c. */
#include "base/io.h"
#include "base/log.h"
#include "engine/rejects.h"

char *admin_folder(const struct plan *plan, unsigned share) {
    return state_path(plan, share, NULL);
}

bool admin_rejects(const struct plan *plan, unsigned share,
                   bool (*visit)(void *argument, struct str line), void *argument,
                   struct error *err) {
    struct store *store = state_read(plan, share, err);
    if (!store) return false;
    bool ok = rejects_list(store, visit, argument, err);
    store_close(store);
    return ok;
}

bool admin_check_edits(const struct plan *plan, struct error *err) {
    struct run run = {.plan = plan, .store = state_read(plan, 0, err)};
    bool ok = run.store && ledger_load(run.store, &run.ledger, err) && edits_check(&run, err);
    store_close(run.store);
    return ok;
}

/* Opens a run of the plan for one action. */
static bool with_run(const struct plan *plan, const struct job_options *options,
                     const struct preview *preview,
                     bool (*act)(struct run *run, void *argument, struct error *err),
                     void *argument, struct error *err) {
    struct controls controls;
    controls_init(&controls);
    struct run run;
    bool ok = run_open(&run, plan, options, &controls, preview, err) && act(&run, argument, err);
    run_close(&run);
    controls_destroy(&controls);
    return ok;
}

static bool purge(struct run *run, void *purged, struct error *err) {
    *(uint64_t *)purged = run->ledger.rejects;
    run->ledger.rejects = 0;
    return space_clear(store_space(run->store, SPACE_REJECTS), err) &&
           ledger_save(run->store, &run->ledger, err) && run_commit(run, true, err);
}

bool admin_purge_rejects(const struct plan *plan, const struct job_options *options,
                         uint64_t *purged, struct error *err) {
    return with_run(plan, options, NULL, purge, purged, err);
}

/* A sealed checkpoint that can never be delivered is dropped: its input is read again anyway. */
static bool reset(struct run *run, void *argument UNUSED, struct error *err) {
    if (!checkpoint_recover(run, err)) {
        if (!run->sealed || err->error_class == ERROR_TEMPORARY) return false;
        log_warning(run->plan->name, "dropping a checkpoint that cannot be delivered: %s",
                    err->message);
        if (!checkpoint_discard(run, err)) return false;
    }
    run->ledger = (struct ledger){.checkpoint = run->ledger.checkpoint, .after_reset = true};
    char *health = path_resolve(run->folder, FILE_HEALTH);
    bool ok = space_clear(store_space(run->store, SPACE_STAGES), err) &&
              space_clear(store_space(run->store, SPACE_REJECTS), err) &&
              ledger_save(run->store, &run->ledger, err) && run_commit(run, true, err) &&
              io_remove(health, err);
    free(health);
    return ok;
}

bool admin_reset(const struct plan *plan, const struct job_options *options, struct error *err) {
    return with_run(plan, options, NULL, reset, NULL, err);
}

static bool show(struct run *run, void *argument UNUSED, struct error *err) {
    struct batch_result result;
    return run_start(run, err) && batch_run(run, &result, err);
}

bool admin_preview(const struct plan *plan, const struct preview *preview, struct error *err) {
    return with_run(plan, &(struct job_options){.threads = 1}, preview, show, NULL, err);
}
