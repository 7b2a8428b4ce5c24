/* provisional.c: a checkpoint whose output is kept only in its destination's open transaction.
 *
 * From topics to one Kafka topic, through stages that remember nothing, the transaction holds all
 * the output and the tag. So the frames that went into it are spooled empty, and the seal holds
 * only if the tag moves. If recovery finds that it did not, nobody has seen the output: the seal is
 * withdrawn, by putting back the offsets and counts from before it, and the input is read again. */
#include "base/log.h"
#include "engine/run.h"
#include <inttypes.h>

#define BATCH_MS 5000 /* Far within a transaction's time-out. */

static bool allows(const struct plan *plan) {
    size_t destinations = 0;
    for (size_t i = 0; i < plan->stage_count; i++) {
        const struct plan_stage *stage = &plan->stages[i];
        const struct setup *setup = &stage->setup;
        destinations += stage->role == ROLE_DESTINATION;
        if (stage->role == ROLE_ORIGIN      ? !setup->rewinds || !stage->common.track_offsets
            : stage->role == ROLE_PROCESSOR ? setup->stateful || setup->batch_scoped
                                            : !setup->sends_ahead)
            return false;
    }
    return destinations == 1;
}

int64_t provisional_deadline_ms(const struct run *run) {
    return !run->preview && allows(run->plan) ? clock_steady_ms() + BATCH_MS : NEVER;
}

static bool put_origin(struct buffer *out, const struct instance *origin, struct error *err) {
    buffer_put_str(out, str_of(origin->stage->type->name));
    buffer_put_str(out, str_of(origin->stage->id));
    struct scan scan = scan_start(origin->context.state, STR(""), STR(""));
    while (scan_next(&scan, err)) {
        buffer_put_str(out, scan.key);
        buffer_put_str(out, scan.value);
    }
    buffer_put_str(out, (struct str){0});
    return scan_end(&scan);
}

bool provisional_begin(struct run *run, struct error *err) {
    struct buffer *before = &run->before;
    before->size = 0;
    run->provisional = false;
    /* The batch after a withdrawal is spooled, so one that outlasts its transaction gets through.
     */
    bool spools = run->withdrawn || run->ledger.after_reset || run->options.replay;
    if (spools || run->preview || !allows(run->plan)) return true;
    buffer_put_uint(before, run->ledger.records_in);
    buffer_put_uint(before, run->ledger.records_out);
    buffer_put_uint(before, run->ledger.passed);
    buffer_put_uint(before, run->ledger.next_reject);
    for (size_t i = 0; run->plan->stages[i].role == ROLE_ORIGIN; i++)
        if (!put_origin(before, &run->instances[i], err)) return false;
    return true;
}

bool provisional_save(struct run *run, struct error *err) {
    return !run->provisional || space_put(store_space(run->store, SPACE_ENGINE), PROVISIONAL_KEY,
                                          buffer_str(&run->before), err);
}

static bool drop_rejects(struct run *run, uint64_t first, struct error *err) {
    struct space *rejects = store_space(run->store, SPACE_REJECTS);
    struct buffer from = {0};
    buffer_put_be64(&from, first);
    struct scan scan = scan_start(rejects, STR(""), buffer_str(&from));
    bool ok = true;
    for (; ok && scan_next(&scan, err); run->ledger.rejects--)
        ok = space_delete(rejects, scan.key, err);
    buffer_release(&from);
    return scan_end(&scan) && ok;
}

/* By its name as it was, since the definition may have changed. */
static bool restore_origin(struct run *run, struct cursor *before, struct error *err) {
    struct arena arena = {0};
    struct stage_type type = {.name = arena_copy(&arena, cursor_str(before)).data};
    struct plan_stage stage = {.type = &type, .id = arena_copy(&arena, cursor_str(before)).data};
    struct space *state = stage_space(run->store, &stage);
    arena_release(&arena);
    bool ok = space_delete_prefix(state, STR(""), err);
    for (struct str key; ok && (key = cursor_str(before)).data && !before->failed;)
        ok = space_put(state, key, cursor_str(before), err);
    return ok;
}

bool provisional_withdraw(struct run *run, struct error *err) {
    struct buffer bytes = {0};
    bool ok = space_get(store_space(run->store, SPACE_ENGINE), PROVISIONAL_KEY, &bytes,
                        &run->withdrawn, err);
    if (ok && run->withdrawn) {
        struct cursor before = cursor_of(buffer_str(&bytes));
        run->ledger.records_in = cursor_uint(&before);
        run->ledger.records_out = cursor_uint(&before);
        run->ledger.passed = cursor_uint(&before);
        ok = drop_rejects(run, cursor_uint(&before), err) &&
             ledger_save(run->store, &run->ledger, err);
        while (ok && cursor_more(&before)) ok = restore_origin(run, &before, err);
        log_info(run->plan->name,
                 "checkpoint %" PRIu64 " was never committed, so its input is read again",
                 run->batch.checkpoint);
    }
    buffer_release(&bytes);
    return ok;
}
