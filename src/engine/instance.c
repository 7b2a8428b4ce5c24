/* instance.c: one stage of a run, from its opening to its closing. */
#include "engine/run.h"

bool stage_failed(const struct plan_stage *stage, struct error *err) {
    /* An Elasticsearch definition has no stages that its user would know by name. */
    if (!stage->type->internal) error_prefix(err, "%s \"%s\"", role_name(stage->role), stage->id);
    return false;
}

/* Half of the budget is for the stages that hold records. The rest is the program, the pieces in
 * flight, the store's cache and deliveries. */
static size_t memory_share(const struct run *run) {
    size_t holders = 0;
    for (size_t i = 0; i < run->plan->stage_count; i++) {
        const struct plan_stage *stage = &run->plan->stages[i];
        holders +=
            stage->role == ROLE_PROCESSOR && (stage->processor->flush || stage->setup.stateful);
    }
    return run->options.memory / 2 / MAX(holders, 1);
}

bool instance_open(struct run *run, struct instance *instance, const struct plan_stage *stage,
                   struct error *err) {
    const struct plan *plan = run->plan;
    instance->stage = stage;
    instance->seen = xcalloc(stage->named.count, sizeof *instance->seen);
    instance->context = (struct context){.pipeline = plan->name,
                                         .id = stage->id,
                                         .environment = &plan->environment,
                                         .batch = &run->batch,
                                         .state = stage_space(run->store, stage),
                                         .folder = run->folder,
                                         .needs = &stage->needs,
                                         .workers = run->options.threads,
                                         .memory = memory_share(run),
                                         .streaming = plan->streaming,
                                         .preview = run->preview != NULL,
                                         .share = run->options.share,
                                         .shares = run->options.shares,
                                         .aborted = &run->controls->aborted,
                                         .effort = &run->controls->effort,
                                         .bell = &run->controls->bell};
    instance->self = stage->type->open ? NULL : stage->config;
    instance->open = !stage->type->open ||
                     stage->type->open(stage->config, &instance->context, &instance->self, err);
    return instance->open || stage_failed(stage, err);
}

void instance_close(struct instance *instance) {
    if (instance->self && instance->stage->type->close)
        instance->stage->type->close(instance->self);
    spool_close(instance->spool);
    buffer_release(&instance->gathered);
    free(instance->seen);
    free(instance->field_names);
    *instance = (struct instance){0};
}

bool instance_spool_gathered(struct instance *destination, struct error *err) {
    struct str frame = buffer_str(&destination->gathered);
    destination->gathered.size = 0;
    return !frame.size || spool_add(destination->spool, frame, err);
}
