/* graph.c: a plan's edges and order. */
#include "engine/graph.h"
#include "base/map.h"
#include "base/text.h"

struct plan_stage *graph_find(const struct plan *plan, struct str id) {
    for (size_t i = 0; i < plan->stage_count; i++)
        if (plan->stages[i].id && str_is(id, plan->stages[i].id)) return &plan->stages[i];
    return NULL;
}

static void name_stages(struct plan *plan) {
    struct map numbers = {0}; /* The last that each kind was given. */
    for (size_t i = 0; i < plan->stage_count; i++) {
        const char *kind = plan->stages[i].type->name, *id = kind;
        if (plan->stages[i].id) continue;
        struct map_entry *last = map_entry(&numbers, str_of(kind));
        uintptr_t number = MAX((uintptr_t)last->value, 1);
        while (graph_find(plan, str_of(id)))
            id = arena_printf(&plan->arena, "%s%zu", kind, (size_t)++number);
        last->value = (void *)number;
        plan->stages[i].id = id;
    }
    map_release(&numbers);
}

static const struct doc *from_item(const struct plan_stage *stage, size_t index) {
    return doc_is(stage->from, DOC_LIST) ? stage->from->items[index] : stage->from;
}

static void add_input(struct plan *plan, struct plan_stage *stage, size_t from) {
    ARENA_PUSH(&plan->arena, stage->inputs, stage->input_count, (struct plan_input){from, 0});
}

static bool link_named(struct plan *plan, struct plan_stage *stage, const struct doc *item,
                       struct error *err) {
    const char *name = doc_text(item, NULL);
    if (!name) return doc_error(item, err, "\"from\" takes an id or a list of ids");
    const struct plan_stage *from = graph_find(plan, str_of(name));
    for (const char *dot = name; !from && (dot = strchr(dot, '.')); dot++)
        from = graph_find(plan, (struct str){name, (size_t)(dot - name)});
    if (!from) {
        struct nearest nearest = {.wanted = name};
        for (size_t i = 0; i < plan->stage_count; i++) nearest_offer(&nearest, plan->stages[i].id);
        doc_error(item, err, "no stage has the id \"%s\"", name);
        return nearest.best && error_hint(err, "Did you mean \"%s\"?", nearest.best);
    }
    if (from->role == ROLE_DESTINATION)
        return doc_error(item, err, "\"%s\" is a destination, which no stage can read", name);
    add_input(plan, stage, (size_t)(from - plan->stages));
    return true;
}

static bool link_stages(struct plan *plan, struct error *err) {
    size_t origins = 0, last_processor = SIZE_MAX;
    for (size_t i = 0; i < plan->stage_count; i++) {
        struct plan_stage *stage = &plan->stages[i];
        if (stage->role == ROLE_ORIGIN) {
            origins++;
        } else if (stage->from) {
            size_t count = stage->from->type == DOC_LIST ? stage->from->count : 1;
            if (!count) return doc_error(stage->from, err, "\"from\" names no stage");
            for (size_t j = 0; j < count; j++)
                if (!link_named(plan, stage, from_item(stage, j), err)) return false;
        } else if (last_processor != SIZE_MAX) {
            add_input(plan, stage, last_processor);
        } else {
            for (size_t j = 0; j < origins; j++) add_input(plan, stage, j);
        }
        if (stage->role == ROLE_PROCESSOR) last_processor = i;
    }
    if (!origins) return doc_error(NULL, err, "the pipeline has no origin");
    return plan->stages[plan->stage_count - 1].role == ROLE_DESTINATION ||
           doc_error(NULL, err, "the pipeline has no destination");
}

static bool is_ready(const struct plan_stage *stage, const size_t *places) {
    for (size_t i = 0; i < stage->input_count; i++)
        if (places[stage->inputs[i].stage] == SIZE_MAX) return false;
    return true;
}

/* Keeps the written order where it can. */
static bool sort_stages(struct plan *plan, struct error *err) {
    size_t count = plan->stage_count;
    struct plan_stage *sorted = ARENA_ARRAY(&plan->arena, struct plan_stage, count);
    size_t *places = memset(ARENA_ARRAY(&plan->arena, size_t, count), 0xff, count * sizeof *places);
    for (size_t placed = 0, first = 0; placed < count; placed++) {
        while (places[first] != SIZE_MAX) first++;
        size_t i = first;
        while (i < count && (places[i] != SIZE_MAX || !is_ready(&plan->stages[i], places))) i++;
        if (i == count)
            return doc_error(plan->stages[first].place, err,
                             "the input of \"%s\" goes round in a cycle", plan->stages[first].id);
        struct plan_stage *stage = &sorted[places[i] = placed];
        *stage = plan->stages[i];
        bool *upstream = ARENA_ZEROS(&plan->arena, bool, count);
        upstream[placed] = true;
        for (size_t j = 0; j < stage->input_count; j++) {
            size_t from = stage->inputs[j].stage = places[stage->inputs[j].stage];
            for (size_t k = 0; k <= from; k++) upstream[k] |= sorted[from].upstream[k];
        }
        stage->upstream = upstream;
    }
    plan->stages = sorted;
    return true;
}

static bool check_all_read(const struct plan *plan, struct error *err) {
    for (size_t i = plan->stage_count; i-- > 0;) {
        size_t reader = i + 1;
        while (reader < plan->stage_count && !plan_reaches(plan, i, reader)) reader++;
        if (reader < plan->stage_count || plan->stages[i].role == ROLE_DESTINATION) continue;
        doc_error(plan->stages[i].place, err, "nothing reads \"%s\", so its records would be lost",
                  plan->stages[i].id);
        return error_hint(err, "Name it in another stage's \"from\", or remove it.");
    }
    return true;
}

bool graph_link(struct plan *plan, struct error *err) {
    name_stages(plan);
    return link_stages(plan, err) && sort_stages(plan, err) && check_all_read(plan, err);
}

bool graph_choose_outputs(struct plan *plan, struct plan_stage *stage, struct error *err) {
    for (size_t i = 0; stage->from && i < stage->input_count; i++) {
        const struct plan_stage *from = &plan->stages[stage->inputs[i].stage];
        const char *suffix = from_item(stage, i)->text + strlen(from->id);
        if (!*suffix) continue;
        const struct names *outputs = &from->setup.outputs;
        unsigned output = 0;
        while (output < outputs->count && strcmp(outputs->items[output], suffix + 1) != 0) output++;
        if (output == outputs->count)
            return doc_error(from_item(stage, i), err, "\"%s\" has no output named \"%s\"",
                             from->id, suffix + 1);
        stage->inputs[i].output = output;
    }
    return true;
}
