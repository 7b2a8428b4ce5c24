/* plan.c: building a plan and configuring its stages. The graph is linked in graph.c. */
#include "engine/plan.h"
#include "base/text.h"
#include "engine/graph.h"

#define STAGES_MAX 1000

struct plan *plan_create(const char *name, const char *folder,
                         const struct environment *environment) {
    struct plan *plan = NEW(struct plan);
    *plan = (struct plan){.kind = "pipeline",
                          .interval_ms = 1000,
                          .retries = 10,
                          .retry_delay_ms = 1000,
                          .retry_delay_max_ms = 60000};
    struct arena *arena = &plan->arena;
    plan->name = arena_strdup(arena, name);
    plan->folder = arena_strdup(arena, folder);
    plan->environment = (struct environment){
        .data_dir = arena_strdup(arena, environment->data_dir),
        .brokers = arena_strdup(arena, environment->brokers),
        .kafka_properties = doc_copy(arena, environment->kafka_properties),
        .elasticsearch = arena_strdup(arena, environment->elasticsearch),
        .elasticsearch_options = doc_copy(arena, environment->elasticsearch_options),
        .schema_registry = arena_strdup(arena, environment->schema_registry),
    };
    return plan;
}

void plan_destroy(struct plan *plan) {
    if (!plan) return;
    for (size_t i = 0; i < plan->stage_count; i++) {
        const struct plan_stage *stage = &plan->stages[i];
        if (stage->config && stage->type->release) stage->type->release(stage->config);
    }
    arena_release(&plan->arena);
    free(plan);
}

static bool unknown_kind(enum role role, const char *kind, const struct doc *place,
                         struct error *err) {
    struct nearest nearest = {.wanted = kind};
    for (const struct stage_type *const *type = registry_list(role); *type; type++)
        if (!(*type)->internal) nearest_offer(&nearest, (*type)->name);
    doc_error(place, err, "unknown %s \"%s\"", role_name(role), kind);
    return nearest.best ? error_hint(err, "Did you mean \"%s\"?", nearest.best)
                        : error_hint(err, "`weir help stages` lists them.");
}

bool plan_add(struct plan *plan, enum role role, const char *kind, const struct doc *id,
              const struct doc *from, const struct doc *body, const struct doc *place,
              struct error *err) {
    struct plan_stage stage = {.role = role,
                               .type = registry_find(role, kind),
                               .id = doc_text(id, NULL),
                               .body = body,
                               .from = from,
                               .place = place};
    if (!stage.type || (stage.type->internal && !strcmp(plan->kind, "pipeline")))
        return unknown_kind(role, kind, place, err);
    if (plan->stage_count == STAGES_MAX)
        return doc_error(place, err, "a pipeline may have at most %d stages", STAGES_MAX);
    if (id && (!stage.id || !*stage.id)) return doc_error(id, err, "an id must be a name");
    if (stage.id && graph_find(plan, str_of(stage.id)))
        return doc_error(id, err, "two stages have the id \"%s\"", stage.id);
    if (from && role == ROLE_ORIGIN)
        return doc_error(from, err, "an origin reads no other stage, so it takes no \"from\"");
    ARENA_PUSH(&plan->arena, plan->stages, plan->stage_count, stage);
    return true;
}

static bool parse_options(struct plan *plan, struct plan_stage *stage, struct error *err) {
    struct arena *arena = &plan->arena;
    const char *what = arena_printf(arena, "the %s %s", stage->type->name, role_name(stage->role));
    /* An origin's config is followed by the options that all origins have. */
    size_t common_at = (stage->type->config_size + 7) / 8 * 8;
    const struct option_spec with_common[] = {
        {.include = stage->type->options},
        {.include = origin_common_options, .offset = common_at},
        {0}};
    char *config = arena_zero(arena, common_at + sizeof stage->common);
    if (!options_parse(stage->role == ROLE_ORIGIN ? with_common : stage->type->options, stage->body,
                       what, plan->folder, arena, config, err))
        return false;
    memcpy(&stage->common, config + common_at, sizeof stage->common);
    stage->config = config;
    return true;
}

bool plan_configure(struct plan *plan, struct plan_stage *stage, const struct shape *inputs,
                    struct error *err) {
    if (!parse_options(plan, stage, err)) return doc_place(stage->place, err);
    struct shape shape = {.tracked = stage->common.track_offsets};
    for (size_t i = 0; i < stage->input_count; i++) {
        shape.keyed |= inputs[i].keyed;
        shape.tracked |= inputs[i].tracked;
        shape.windowed |= inputs[i].windowed;
        shape.many_tables |= inputs[i].many_tables;
    }
    stage->setup = (struct setup){.arena = &plan->arena,
                                  .environment = &plan->environment,
                                  .id = stage->id,
                                  .folder = plan->folder,
                                  .body = stage->body,
                                  .streaming = plan->streaming,
                                  .inputs = inputs,
                                  .input_count = stage->input_count,
                                  .written = &plan->written,
                                  .shape = shape};
    if (!stage->type->configure || stage->type->configure(stage->config, &stage->setup, err))
        return true;
    if (err->error_class != ERROR_TEMPORARY) err->error_class = ERROR_DEFINITION;
    return doc_place(stage->place, err);
}

static bool configure_all(struct plan *plan, struct error *err) {
    for (size_t i = 0; i < plan->stage_count; i++) {
        struct plan_stage *stage = &plan->stages[i];
        if (!graph_choose_outputs(plan, stage, err)) return false;
        struct shape *inputs = ARENA_ARRAY(&plan->arena, struct shape, stage->input_count);
        for (size_t j = 0; j < stage->input_count; j++)
            inputs[j] = plan->stages[stage->inputs[j].stage].setup.shape;
        if (!plan_configure(plan, stage, inputs, err)) return false;
        if (stage->role == ROLE_DESTINATION && stage->setup.target)
            ARENA_PUSH(&plan->arena, plan->written.items, plan->written.count, stage->setup.target);
        plan->stateful |= stage->setup.stateful;
        plan->local |= stage->setup.local;
        plan->ephemeral |= stage->setup.ephemeral;
    }
    return true;
}

static bool check_pair(const struct plan_stage *first, const struct plan_stage *second,
                       struct error *err) {
    if (second->role == ROLE_ORIGIN && first->setup.shape.many_tables &&
        second->setup.shape.many_tables) {
        doc_error(second->place, err, "\"%s\" and \"%s\" both read several tables", first->id,
                  second->id);
        return error_hint(err, "A pipeline has at most one such origin. Make two pipelines.");
    }
    const char *target = second->setup.target;
    if (second->role != ROLE_DESTINATION || !target || !first->setup.target ||
        strcmp(first->setup.target, target) != 0)
        return true;
    if (first->role == ROLE_ORIGIN)
        return doc_error(second->place, err, "\"%s\" writes %s, which \"%s\" reads: that is a loop",
                         second->id, target, first->id);
    return doc_error(second->place, err, "\"%s\" and \"%s\" both write %s", first->id, second->id,
                     target) ||
           error_hint(err, "Use one destination, with a list in \"from\".");
}

static void merge_needs(struct arena *arena, struct needs *into, const struct needs *more) {
    into->all |= more->all;
    into->verbatim |= more->verbatim;
    for (size_t i = 0; i < more->count; i++) needs_add(arena, into, more->fields[i]);
}

static void pass_needs_upstream(struct plan *plan) {
    for (size_t i = plan->stage_count; i-- > 0;) {
        struct plan_stage *stage = &plan->stages[i];
        if (stage->role == ROLE_ORIGIN) continue;
        struct needs wanted = {0};
        merge_needs(&plan->arena, &wanted, &stage->needs);
        if (stage->type->needs) {
            stage->type->needs(stage->config, &plan->arena, &wanted);
            stage->type->needs(stage->config, &plan->arena, &stage->named);
        } else {
            wanted.all = true;
        }
        for (size_t j = 0; j < stage->input_count; j++)
            merge_needs(&plan->arena, &plan->stages[stage->inputs[j].stage].needs, &wanted);
    }
}

bool plan_finish(struct plan *plan, struct error *err) {
    if (!graph_link(plan, err) || !configure_all(plan, err)) return false;
    for (size_t i = 0; i < plan->stage_count; i++)
        for (size_t j = 0; j < i; j++)
            if (!check_pair(&plan->stages[j], &plan->stages[i], err)) return false;
    pass_needs_upstream(plan);
    return true;
}
