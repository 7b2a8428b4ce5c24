/* batch.c: the run step of a checkpoint: poll the origins, read them, and run the rounds. */
#include "base/fault.h"
#include "base/hash.h"
#include "base/log.h"
#include "base/text.h"
#include "engine/flow.h"

int64_t batch_due_us(struct run *run) {
    int64_t earliest = NEVER;
    for (size_t i = 0; i < run->plan->stage_count; i++) {
        const struct processor_type *processor = processor_of(&run->instances[i]);
        int64_t due = processor && processor->due ? processor->due(run->instances[i].self) : NEVER;
        earliest = MIN(earliest, due);
    }
    return earliest;
}

static uint64_t limit_of(const struct run *run, const struct instance *origin) {
    const struct origin_common *common = &origin->stage->common;
    uint64_t limit = common->max_batch_size
                         ? (uint64_t)common->max_batch_size - origin->range_records
                         : UINT64_MAX;
    uint64_t imposed = run->preview ? run->preview->limit : run->controls->batch_limit;
    return imposed && common->track_offsets ? MIN(limit, imposed) : limit;
}

/* Of an untracked origin: whether it is a table that tracked records are looked up in. A change to
 * such a one starts no batch. */
static bool is_lookup(const struct plan *plan, size_t origin) {
    for (size_t i = origin + 1; i < plan->stage_count; i++) {
        const struct plan_stage *stage = &plan->stages[i];
        if (stage->role == ROLE_PROCESSOR && stage->processor->has_cached &&
            stage->setup.shape.tracked && plan_reaches(plan, origin, i))
            return true;
    }
    return false;
}

static bool poll_origins(struct run *run, bool *fresh, struct batch_result *result,
                         struct error *err) {
    bool any_tracked = false;
    for (size_t i = 0; i < run->plan->stage_count; i++)
        any_tracked |= run->plan->stages[i].common.track_offsets;
    result->ended = true;
    for (size_t i = 0; i < run->plan->stage_count; i++) {
        struct instance *origin = &run->instances[i];
        if (!origin->open || origin->stage->role != ROLE_ORIGIN) continue;
        struct poll *poll = &origin->poll;
        *poll = (struct poll){.limit = limit_of(run, origin),
                              .tracked = origin->stage->common.track_offsets,
                              .resumed = origin->cut_short,
                              .deadline_ms = provisional_deadline_ms(run)};
        /* While one origin finishes its range, the others have had their turn. */
        if (run->resumed && poll->tracked && !origin->cut_short) continue;
        if (!origin->stage->origin->poll(origin->self, poll, err))
            return stage_failed(origin->stage, err);
        origin->changed |= !poll->tracked && poll->fresh;
        *fresh |=
            poll->tracked ? poll->fresh : !any_tracked || (poll->fresh && !is_lookup(run->plan, i));
        if (poll->table) run->batch.table = poll->table;
        run->controls->bytes_total += poll->total_bytes;
        result->unfinished |= poll->more_tables;
        result->ended &= poll->ended;
    }
    return true;
}

/* Whether anything downstream of an unchanged, untracked stage still wants its records. */
static bool is_wanted(const struct run *run, size_t from) {
    for (size_t to = from + 1; to < run->plan->stage_count; to++) {
        const struct instance *reader = &run->instances[to];
        const struct processor_type *processor = processor_of(reader);
        for (unsigned input = 0; input < reader->stage->input_count; input++) {
            if (reader->stage->inputs[input].stage != from) continue;
            if (processor && processor->has_cached && processor->has_cached(reader->self, input))
                continue;
            if (!processor || reader->stage->input_count > 1 || reader->stage->setup.stateful ||
                is_wanted(run, to))
                return true;
        }
    }
    return false;
}

static bool read_origin(struct run *run, size_t index, bool *moved, struct batch_result *result,
                        struct error *err) {
    struct instance *origin = &run->instances[index];
    const struct plan_stage *stage = origin->stage;
    if (!origin->open)
        return !run->preview ||
               replay_text(run, index, run->preview->input(run->preview->argument, stage), err);
    struct outcome outcome = {0};
    if (origin->poll.tracked ? origin->poll.fresh : origin->changed || is_wanted(run, index)) {
        origin->changed = false;
        if (!flow_pump(run->flow, index, &stage->origin->feed, origin->self, err)) return false;
        if (stage->origin->finish && !stage->origin->finish(origin->self, &outcome, err))
            return stage_failed(stage, err);
    }
    *moved |= outcome.moved;
    origin->range_records += origin->counts.records_in;
    bool full = stage->common.max_batch_size &&
                origin->range_records >= (uint64_t)stage->common.max_batch_size;
    bool more = outcome.more && origin->poll.tracked;
    origin->cut_short = more && !full;
    if (!origin->cut_short) origin->range_records = 0;
    result->more |= more && full;
    result->ended &= !more;
    return true;
}

/* Lookup tables are read first, so that a join need not hold the records that use them. */
static bool read_origins(struct run *run, bool lookups, bool *moved, struct batch_result *result,
                         struct error *err) {
    for (size_t i = 0; run->plan->stages[i].role == ROLE_ORIGIN; i++) {
        if ((!run->plan->stages[i].common.track_offsets && is_lookup(run->plan, i)) != lookups)
            continue;
        if (!read_origin(run, i, moved, result, err)) return false;
        run->resumed |= run->instances[i].cut_short;
    }
    return true;
}

static bool keeps_tables_apart(const struct plan *plan, size_t stage) {
    for (size_t i = stage; plan->stages[stage].setup.shape.many_tables && i < plan->stage_count;
         i++)
        if (plan->stages[i].setup.per_table && plan_reaches(plan, stage, i)) return true;
    return false;
}

static bool begin_stages(struct run *run, struct error *err) {
    for (size_t i = 0; i < run->plan->stage_count; i++) {
        struct instance *instance = &run->instances[i];
        const struct processor_type *processor = processor_of(instance);
        if (instance->stage->role == ROLE_DESTINATION) {
            spool_close(instance->spool);
            instance->spool = checkpoint_spool(run, i);
        }
        if (processor && run->batch.table && keeps_tables_apart(run->plan, i)) {
            struct buffer name = {0};
            buffer_add_text(&name, "table:");
            add_percent_encoded(&name, str_of(run->batch.table));
            instance->context.state =
                space_child(stage_space(run->store, instance->stage), buffer_text(&name));
            buffer_release(&name);
        }
        if (processor && processor->begin && !processor->begin(instance->self, err))
            return stage_failed(instance->stage, err);
    }
    return true;
}

static bool finish_processors(struct run *run, struct error *err) {
    for (size_t i = 0; i < run->plan->stage_count; i++) {
        const struct processor_type *processor = processor_of(&run->instances[i]);
        if (processor && processor->finish && !processor->finish(run->instances[i].self, err))
            return stage_failed(run->instances[i].stage, err);
    }
    return true;
}

/* Whether a processor filtered or held a record. The totals cannot tell, once one has become many.
 */
static bool any_absorbed(const struct run *run) {
    for (size_t i = 0; i < run->plan->stage_count; i++) {
        const struct instance *instance = &run->instances[i];
        struct counts counts = instance->counts;
        if (processor_of(instance) && counts.records_in > counts.rejects + counts.records_out)
            return true;
    }
    return false;
}

/* A first batch of nothing but rejects is a wrong format or definition, not bad data. */
static bool check_rejects(struct run *run, struct error *err) {
    const struct controls *controls = run->controls;
    bool all_rejected = run->first_reject && controls->rejects >= controls->records_in &&
                        !controls->records_out && !any_absorbed(run);
    if (all_rejected && !run->ledger.passed && !run->plan->allow_all_rejected &&
        !run->options.replay) {
        error_set(err, ERROR_IRRECOVERABLE,
                  "every record of the first batch (%s) was rejected, so nothing was saved. The "
                  "first: %s",
                  show_count(controls->records_in).text, run->first_reject);
        return error_hint(err, "The format or the definition is probably wrong. `weir preview` "
                               "shows each stage's records.");
    }
    run->ledger.passed |= controls->records_in && !all_rejected;
    if (run->first_reject && !run->plan->ephemeral)
        log_warning(run->plan->name, "%s rejected, kept for `weir rejects`. The first: %s",
                    show_count(controls->rejects).text, run->first_reject);
    return true;
}

static void start_batch(struct run *run) {
    struct controls *controls = run->controls;
    controls->records_in = controls->records_out = controls->rejects = 0;
    controls->bytes_read = controls->bytes_total = 0;
    for (size_t i = 0; i < run->plan->stage_count; i++)
        run->instances[i].counts = (struct counts){0};
    free(run->first_reject);
    run->first_reject = NULL;
    run->batch = (struct batch){.checkpoint = run->ledger.checkpoint + 1,
                                .token = random_u64() >> 1 | 1,
                                .started_us = clock_wall_us(),
                                .last = !run->plan->streaming || run->options.drain || run->preview,
                                .after_reset = run->ledger.after_reset,
                                .window_us = NEVER};
}

static bool rest(struct run *run, struct error *err) {
    for (size_t i = 0; i < run->plan->stage_count; i++) {
        const struct processor_type *processor = processor_of(&run->instances[i]);
        if (processor && processor->idle) processor->idle(run->instances[i].self);
    }
    flow_rest(run->flow);
    return !run->uncommitted || run_commit(run, false, err);
}

static bool destination_is_due(const struct run *run) {
    for (size_t i = 0; i < run->plan->stage_count; i++) {
        const struct instance *instance = &run->instances[i];
        if (instance->open && instance->stage->role == ROLE_DESTINATION &&
            instance->stage->destination->is_due &&
            instance->stage->destination->is_due(instance->self))
            return true;
    }
    return false;
}

bool batch_run(struct run *run, struct batch_result *result, struct error *err) {
    *result = (struct batch_result){0};
    start_batch(run);
    bool fresh = false;
    if (!poll_origins(run, &fresh, result, err)) return false;
    bool needed =
        batch_due_us(run) <= clock_wall_us() || run->ledger.after_reset || destination_is_due(run);
    run->resumed = false;
    if (!fresh && !needed && !run->options.replay && !run->preview) {
        for (size_t i = 0; i < run->plan->stage_count; i++) {
            run->instances[i].cut_short = false;
            run->instances[i].range_records = 0;
        }
        return rest(run, err);
    }
    if (!fault_point("run.start", err) || !provisional_begin(run, err) || !begin_stages(run, err))
        return false;
    if (!read_origins(run, true, &needed, result, err) ||
        !read_origins(run, false, &needed, result, err))
        return false;
    result->unfinished |= run->resumed;
    if (run->options.replay && !replay_rejects(run, &needed, err)) return false;
    if (!fault_point("run.read", err) || !rounds_run(run, err) || !finish_processors(run, err))
        return false;
    fields_warn(run);
    if (run->preview) return true;
    const struct controls *controls = run->controls;
    /* With nothing read and nothing moved, what the stages wrote can wait for the next seal. */
    if (!needed && !controls->records_in && !controls->records_out && !controls->rejects)
        return true;
    result->checkpointed = check_rejects(run, err) && checkpoint_make(run, err);
    return result->checkpointed;
}
