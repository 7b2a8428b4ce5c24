/* checkpoint.c: seal, deliver, complete.
 *
 * 1. Spool files are synced, with their folder, before the seal's commit names them.
 * 2. Nothing reaches a destination before that commit is durable.
 * 3. A completion need not be durable where every destination has a tag: undone, it is repeated,
 *    and each tag says that nothing is left to do. */
#include "base/fault.h"
#include "base/io.h"
#include "engine/figures.h"
#include <dirent.h>
#include <inttypes.h>

char *checkpoint_spool_path(const struct run *run, size_t stage) {
    return xprintf("%s/" SPOOL_PREFIX "%" PRIu64 "-%zu", run->folder, run->batch.checkpoint, stage);
}

struct spool *checkpoint_spool(const struct run *run, size_t stage) {
    char *path = checkpoint_spool_path(run, stage);
    struct spool *spool = spool_create(path);
    free(path);
    return spool;
}

static bool remove_spools(const struct run *run, struct error *err) {
    DIR *folder = opendir(run->folder);
    if (!folder) return error_system(err, "cannot list \"%s\"", run->folder);
    bool ok = true;
    for (const struct dirent *entry; ok && (entry = readdir(folder));) {
        if (!str_starts(str_of(entry->d_name), STR(SPOOL_PREFIX))) continue;
        char *path = path_resolve(run->folder, entry->d_name);
        ok = io_remove(path, err);
        free(path);
    }
    closedir(folder);
    return ok;
}

static bool seal(struct run *run, struct error *err) {
    for (size_t i = 0; i < run->plan->stage_count; i++) {
        struct instance *instance = &run->instances[i];
        const struct plan_stage *stage = instance->stage;
        if (stage->role != ROLE_DESTINATION) continue;
        if (!instance_spool_gathered(instance, err)) return false;
        if (stage->destination->finish &&
            !stage->destination->finish(instance->self, instance->spool, err))
            return stage_failed(stage, err);
    }
    struct ledger *ledger = &run->ledger;
    ledger->checkpoint = run->batch.checkpoint;
    ledger->records_in += run->options.replay ? 0 : run->controls->records_in;
    ledger->records_out += run->controls->records_out;
    ledger->after_reset = false;
    run->sealed = fault_point("seal.start", err) && sealed_save(run, err) &&
                  provisional_save(run, err) && figures_seal(run, err) &&
                  edits_remember(run, err) && ledger_save(run->store, ledger, err) &&
                  fault_point("seal.before_commit", err) && run_commit(run, true, err);
    return run->sealed && fault_point("seal.after_commit", err);
}

static bool is_this_checkpoint(const struct run *run, struct tag tag) {
    return tag.checkpoint == run->batch.checkpoint && tag.token == run->batch.token;
}

static bool deliver(struct run *run, struct instance *instance, struct error *err) {
    const struct destination_type *type = instance->stage->destination;
    if (!spool_frames(instance->spool) && !run->batch.after_reset) return true;
    struct delivery delivery = {
        .spool = instance->spool,
        .expected = instance->tag,
        .tag = {run->batch.checkpoint, run->batch.token,
                is_this_checkpoint(run, instance->tag) ? instance->tag.piece : 0},
        .table = run->batch.table,
        .clear = run->batch.after_reset,
        .piece_bytes = MIN(run->controls->delivery_bytes, run->options.memory / 8),
    };
    if (!fault_point("deliver.before", err)) return false;
    if (!type->deliver(instance->self, &delivery, err)) return stage_failed(instance->stage, err);
    if (type->read_tag)
        instance->tag = (struct tag){run->batch.checkpoint, run->batch.token, PIECE_DONE};
    run->delivered_untagged |= !type->read_tag;
    return fault_point("deliver.after", err) && tags_remember(run, instance, err);
}

static bool complete(struct run *run, struct error *err) {
    if (!fault_point("complete.before_commit", err) || !sealed_clear(run, err) ||
        !figures_complete(run, err))
        return false;
    /* A journal takes the completion with the next seal, which saves it a transaction. */
    run->uncommitted = run->options.journal != NULL;
    if (!run->uncommitted && !run_commit(run, run->delivered_untagged, err)) return false;
    run->sealed = run->delivered_untagged = false;
    return fault_point("complete.after_commit", err) && remove_spools(run, err);
}

bool checkpoint_make(struct run *run, struct error *err) {
    const struct plan *plan = run->plan;
    if (!seal(run, err)) return false;
    run->withdrawn = false;
    for (size_t i = 0; i < plan->stage_count; i++)
        if (plan->stages[i].role == ROLE_DESTINATION && !deliver(run, &run->instances[i], err))
            return false;
    if (!complete(run, err)) return false;
    for (size_t i = 0; i < plan->stage_count; i++) {
        struct instance *instance = &run->instances[i];
        spool_close(instance->spool);
        instance->spool = NULL;
        if (instance->open && plan->stages[i].role == ROLE_ORIGIN &&
            plan->stages[i].origin->completed)
            plan->stages[i].origin->completed(instance->self);
    }
    return true;
}

static bool deliver_again(struct run *run, struct instance *instance, const char *spool_path,
                          struct str manifest, struct error *err) {
    struct tag sealed = {run->batch.checkpoint, run->batch.token, PIECE_DONE};
    if (!tags_check(run, instance, &sealed, err)) return false;
    if (tag_equal(instance->tag, sealed)) return tags_remember(run, instance, err);
    if (!is_this_checkpoint(run, instance->tag) && !provisional_withdraw(run, err)) return false;
    if (run->withdrawn) return true;
    instance->spool = spool_open(spool_path, manifest, err);
    return instance->spool && deliver(run, instance, err);
}

bool checkpoint_recover(struct run *run, struct error *err) {
    if (!sealed_visit(run, deliver_again, err)) return false;
    if (!run->sealed) return remove_spools(run, err);
    run->recovered = !run->withdrawn;
    return complete(run, err);
}

bool checkpoint_discard(struct run *run, struct error *err) {
    return sealed_clear(run, err) && run_commit(run, true, err) && remove_spools(run, err);
}
