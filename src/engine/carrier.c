/* carrier.c: routing chunks between stages, and the calls of stage/piece.h. */
#include "engine/carrier.h"
#include "record/row.h"

#define FRAME_BYTES_MIN (4 * KIB)

void carrier_init(struct carrier *carrier, struct run *run) {
    *carrier =
        (struct carrier){.run = run, .stops = xcalloc(run->plan->stage_count, sizeof(struct stop))};
}

void carrier_release(struct carrier *carrier) {
    for (size_t i = 0; i < carrier->run->plan->stage_count; i++)
        buffer_release(&carrier->stops[i].encoded);
    free(carrier->stops);
    arena_release(&carrier->arena);
}

void carrier_start(struct carrier *carrier, size_t source, unsigned worker, uint64_t sequence) {
    arena_reset(&carrier->arena);
    carrier->piece =
        (struct piece){.arena = &carrier->arena, .worker = worker, .sequence = sequence};
    carrier->stage = source;
    carrier->input = 0;
    carrier->target = SIZE_MAX;
    carrier->reject_count = 0;
    for (size_t i = 0; i < carrier->run->plan->stage_count; i++) {
        struct stop *stop = &carrier->stops[i];
        *stop = (struct stop){.encoded = stop->encoded};
        stop->encoded.size = 0;
    }
}

void piece_aim(struct piece *piece, size_t source, size_t target) {
    struct carrier *carrier = (struct carrier *)piece;
    carrier->stage = source;
    carrier->target = target;
}

void piece_inject(struct piece *piece, size_t stage, unsigned input, struct chunk *chunk) {
    struct stop *stop = &((struct carrier *)piece)->stops[stage];
    ARENA_PUSH(piece->arena, stop->waiting, stop->waiting_count, (struct waiting){chunk, input});
}

void piece_emit_to(struct piece *piece, unsigned output, struct chunk *chunk) {
    struct carrier *carrier = (struct carrier *)piece;
    const struct plan *plan = carrier->run->plan;
    const struct preview *preview = carrier->run->preview;
    size_t from = carrier->stage, target = carrier->target;
    if (!chunk->count) return;
    carrier->stops[from].counts.records_out += chunk->count;
    if (preview) preview->chunk(preview->argument, &plan->stages[from], chunk_share(chunk));
    bool taken = false;
    for (size_t to = from + 1; to < plan->stage_count; to++) {
        if (target != SIZE_MAX && !plan_reaches(plan, to, target) &&
            !plan_reaches(plan, target, from))
            continue;
        for (unsigned input = 0; input < plan->stages[to].input_count; input++) {
            struct plan_input edge = plan->stages[to].inputs[input];
            if (edge.stage != from || edge.output != output) continue;
            piece_inject(piece, to, input, taken ? chunk_share(chunk) : chunk);
            taken = true;
        }
    }
}

void piece_emit(struct piece *piece, struct chunk *chunk) {
    piece_emit_to(piece, 0, chunk);
}

PRINTF(3, 0)
static struct reject *add_reject(struct piece *piece, enum reject_form form, const char *format,
                                 va_list arguments) {
    struct carrier *carrier = (struct carrier *)piece;
    struct buffer reason = {0};
    buffer_vprintf(&reason, format, arguments);
    struct reject reject = {.form = form,
                            .stage = str_of(carrier->run->plan->stages[carrier->stage].id),
                            .reason = arena_copy(piece->arena, buffer_str(&reason))};
    buffer_release(&reason);
    carrier->stops[carrier->stage].counts.rejects += form != REJECT_LOSS;
    ARENA_PUSH(piece->arena, carrier->rejects, carrier->reject_count, reject);
    return &carrier->rejects[carrier->reject_count - 1];
}

#define ADD_REJECT(reject, piece, form, format)                                                    \
    va_list arguments;                                                                             \
    va_start(arguments, format);                                                                   \
    struct reject *reject = add_reject(piece, form, format, arguments);                            \
    va_end(arguments)

static void note_source(struct reject *reject, struct arena *arena, const struct source *source,
                        uint32_t row) {
    reject->source = source;
    reject->row = row;
    reject->raw_form = source->raw_form;
    reject->file = str_of(source->file);
    reject->topic = str_of(source->topic);
    if (source->raw) reject->raw = arena_copy(arena, source->raw[row]);
    if (source->offsets) reject->offset = source->offsets[row];
    if ((reject->has_message = source->messages != NULL)) reject->message = source->messages[row];
}

/* The one origin that a stage's records come from, if they come one for one through stages that
 * remember nothing. Such a record can be read again, so that a fix anywhere on its way applies. */
static const struct plan_stage *rereading_origin(const struct plan *plan, size_t stage,
                                                 unsigned input) {
    const struct plan_stage *from = &plan->stages[plan->stages[stage].inputs[input].stage];
    while (from->role == ROLE_PROCESSOR) {
        if (from->input_count > 1 || from->setup.expands || from->setup.stateful ||
            from->processor->flush)
            return NULL;
        from = &plan->stages[from->inputs[0].stage];
    }
    return from->origin->reread && from->common.track_offsets ? from : NULL;
}

void piece_reject(struct piece *piece, const struct chunk *chunk, uint32_t row, const char *format,
                  ...) {
    const struct carrier *carrier = (struct carrier *)piece;
    const struct plan *plan = carrier->run->plan;
    ADD_REJECT(reject, piece, REJECT_RECORD, format);
    if (chunk->source)
        note_source(reject, piece->arena, chunk->source, chunk_source_row(chunk, row));
    if (plan->stages[carrier->stage].role != ROLE_ORIGIN) {
        const struct plan_stage *origin = rereading_origin(plan, carrier->stage, carrier->input);
        if (origin && reject->raw.data) reject->origin = str_of(origin->id);
        reject->input = carrier->input;
    }
    struct buffer scratch = {0};
    row_pack(&scratch, chunk, row);
    reject->packed = arena_copy(piece->arena, buffer_str(&scratch));
    if (!reject->raw.data) {
        scratch.size = 0;
        row_add_json(&scratch, chunk, row);
        reject->raw = arena_copy(piece->arena, buffer_str(&scratch));
    }
    buffer_release(&scratch);
}

void piece_reject_raw(struct piece *piece, const struct source *source, uint32_t row,
                      const char *format, ...) {
    ADD_REJECT(reject, piece, REJECT_RAW, format);
    note_source(reject, piece->arena, source, row);
    reject->origin = reject->stage;
}

void piece_report_loss(struct piece *piece, const char *position, const char *format, ...) {
    ADD_REJECT(reject, piece, REJECT_LOSS, format);
    reject->position = arena_copy(piece->arena, str_of(position));
}

bool carrier_visit(struct carrier *carrier, size_t stage, struct error *err) {
    struct instance *instance = &carrier->run->instances[stage];
    const struct plan_stage *planned = instance->stage;
    const struct preview *preview = carrier->run->preview;
    struct stop *stop = &carrier->stops[stage];
    struct piece *piece = &carrier->piece;
    carrier->stage = stage;
    for (size_t i = 0; i < stop->waiting_count; i++) {
        struct chunk *chunk = stop->waiting[i].chunk;
        uint64_t rejects = stop->counts.rejects, count = chunk->count;
        carrier->input = stop->waiting[i].input;
        piece->order = (piece->sequence << 32) + stop->counts.records_in;
        stop->counts.records_in += count;
        if (instance->open) fields_watch(instance, chunk);
        bool ok = true;
        if (planned->role == ROLE_PROCESSOR)
            ok = planned->processor->process(instance->self, piece, carrier->input, chunk, err);
        else if (preview)
            preview->chunk(preview->argument, planned, chunk);
        else
            ok = planned->destination->encode(instance->self, piece, chunk, &stop->encoded, err);
        if (!ok) return stage_failed(planned, err);
        if (planned->role == ROLE_DESTINATION)
            stop->counts.records_out += count - MIN(count, stop->counts.rejects - rejects);
    }
    return true;
}

/* A frame costs memory and a write, and a batch may have a piece for each of a million windows. */
static bool spool_output(struct run *run, struct instance *destination, struct str output,
                         struct error *err) {
    const struct plan_stage *stage = destination->stage;
    if (stage->setup.sends_ahead) {
        if (stage->destination->send_ahead(destination->self, output) && run->before.size) {
            run->provisional = true;
            output.size = 0;
        }
    } else if (output.size < FRAME_BYTES_MIN) {
        buffer_add_str(&destination->gathered, output);
        return destination->gathered.size < FRAME_BYTES_MIN ||
               instance_spool_gathered(destination, err);
    }
    return instance_spool_gathered(destination, err) && spool_add(destination->spool, output, err);
}

bool carrier_unload(struct carrier *carrier, struct error *err) {
    struct run *run = carrier->run;
    for (size_t i = 0; i < carrier->reject_count; i++)
        if (!reject_keep(run, &carrier->rejects[i], err)) return false;
    for (size_t i = 0; i < run->plan->stage_count; i++) {
        struct instance *instance = &run->instances[i];
        struct stop *stop = &carrier->stops[i];
        if (instance->stage->role == ROLE_ORIGIN) {
            stop->counts.records_in = stop->counts.records_out + stop->counts.rejects;
            run->controls->records_in += stop->counts.records_in;
        } else if (instance->stage->role == ROLE_DESTINATION) {
            run->controls->records_out += stop->counts.records_out;
        }
        instance->counts.records_in += stop->counts.records_in;
        instance->counts.records_out += stop->counts.records_out;
        instance->counts.rejects += stop->counts.rejects;
        if (stop->encoded.size && !spool_output(run, instance, buffer_str(&stop->encoded), err))
            return false;
    }
    run->controls->bytes_read += carrier->piece.bytes;
    return true;
}
