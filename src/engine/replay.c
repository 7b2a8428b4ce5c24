/* replay.c: feeds that stand in for an origin: stored rejects, and a test's input. */
#include "base/json.h"
#include "base/log.h"
#include "base/text.h"
#include "engine/flow.h"
#include "engine/graph.h"
#include "record/row.h"

struct replay {
    struct run *run;
    struct scan scan;
    uint64_t replayed, left;
};

static void describe_as_before(const struct source *source, uint32_t row UNUSED,
                               struct buffer *out) {
    buffer_add_str(out, ((const struct reject *)source->owner)->position);
}

static struct source *source_of(struct arena *arena, struct reject *reject) {
    struct source *source = ARENA_NEW(arena, struct source);
    *source = (struct source){.file = arena_copy(arena, reject->file).data,
                              .topic = arena_copy(arena, reject->topic).data,
                              .ingested_us = reject->time_us,
                              .raw_form = reject->raw_form,
                              .raw = &reject->raw,
                              .offsets = &reject->offset,
                              .messages = reject->has_message ? &reject->message : NULL,
                              .describe = describe_as_before,
                              .owner = reject};
    return source;
}

/* A replay reads untracked origins whole, as any batch does, so their records have had their try.
 */
static bool is_read_again(const struct plan *plan, size_t stage) {
    for (size_t i = 0; i <= stage; i++) {
        const struct setup *setup = &plan->stages[i].setup;
        if (plan_reaches(plan, i, stage) && (setup->shape.tracked || setup->stateful)) return false;
    }
    return true;
}

/* Sets *sent unless the plan no longer has a place for it. */
static bool send_again(struct run *run, struct piece *piece, struct reject *reject, bool *sent,
                       struct error *err) {
    const struct plan *plan = run->plan;
    const struct plan_stage *stage = graph_find(plan, reject->stage),
                            *origin = reject->origin.data ? graph_find(plan, reject->origin) : NULL;
    if (!stage || reject->form == REJECT_LOSS) return true;
    size_t target = (size_t)(stage - plan->stages),
           from = origin ? (size_t)(origin - plan->stages) : 0;
    size_t giver = reject->input < stage->input_count ? stage->inputs[reject->input].stage : target;
    if ((*sent = is_read_again(plan, giver))) return true;
    struct source *source = source_of(piece->arena, reject);
    if (origin && origin->role == ROLE_ORIGIN && origin->origin->reread &&
        plan_reaches(plan, from, target)) {
        *sent = true;
        piece_aim(piece, from, target);
        return origin->origin->reread(origin->config, stage_space(run->store, origin), piece,
                                      source, err);
    }
    if (reject->form != REJECT_RECORD || reject->input >= stage->input_count) return true;
    struct row_builder builder = row_builder_start(piece->arena, 1);
    struct cursor packed = cursor_of(reject->packed);
    if (!row_builder_unpack(&builder, &packed))
        return error_set(err, ERROR_IRRECOVERABLE, "a stored reject is damaged");
    /* A later change of the same key may have gone through since, which this would undo. */
    if (builder.chunk->key_count) return true;
    builder.chunk->source = source;
    piece_inject(piece, target, reject->input, builder.chunk);
    *sent = true;
    return true;
}

static bool claim_reject(void *self, struct piece *piece, bool *done, struct error *err) {
    struct replay *replay = self;
    struct run *run = replay->run;
    if ((*done = !scan_next(&replay->scan, err))) return !replay->scan.failed;
    struct reject *reject = ARENA_NEW(piece->arena, struct reject);
    if (!reject_unpack(arena_copy(piece->arena, replay->scan.value), reject, err)) return false;
    /* The rest are this batch's own. */
    if ((*done = reject->checkpoint == run->batch.checkpoint)) return true;
    bool sent = false;
    if (!send_again(run, piece, reject, &sent, err)) return false;
    replay->replayed += sent;
    replay->left += !sent;
    return !sent || space_delete(store_space(run->store, SPACE_REJECTS), replay->scan.key, err);
}

bool replay_rejects(struct run *run, bool *any, struct error *err) {
    static const struct feed feed = {.claim = claim_reject};
    struct replay replay = {.run = run};
    replay.scan = scan_start(store_space(run->store, SPACE_REJECTS), STR(""), STR(""));
    bool ok = flow_pump(run->flow, 0, &feed, &replay, err);
    run->ledger.rejects -= replay.replayed;
    run->controls->records_in = replay.replayed;
    *any |= replay.replayed > 0;
    if (ok && replay.left)
        log_warning(run->plan->name,
                    "%s left as they are: lost input, rows of a keyed stream (change the row at "
                    "its source), or rejects of a stage that is gone",
                    show_count(replay.left).text);
    return scan_end(&replay.scan) && ok;
}

static bool claim_lines(void *self, struct piece *piece, bool *done, struct error *err) {
    struct row_builder builder = row_builder_start(piece->arena, CHUNK_ROWS);
    struct str line;
    while (builder.chunk->count < CHUNK_ROWS && str_split(self, '\n', &line)) {
        line = arena_copy(piece->arena, str_trim(line));
        if (!line.size) continue;
        if (line.data[0] != '{' || json_check(line, NULL))
            return error_set(err, ERROR_DEFINITION, "not a JSON object: %s", line.data);
        row_builder_next(&builder);
        row_builder_set_base(&builder, line);
    }
    *done = !builder.chunk->count;
    piece_emit(piece, builder.chunk);
    return true;
}

bool replay_text(struct run *run, size_t origin, struct str text, struct error *err) {
    static const struct feed feed = {.claim = claim_lines};
    return flow_pump(run->flow, origin, &feed, &text, err);
}
