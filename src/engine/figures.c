/* figures.c: a transform's figures, stored as JSON.
 *
 * `last` is {checkpoint, started_ms, effort}, as of the end of the last checkpoint. `next` is
 * {started_ms, rows, whole}, from the first seal of a pass to its last completion. */
#include "engine/figures.h"

#define FIGURES_KEY STR("figures")
#define NEWEST_WEIGHT (2.0 / 11) /* Elasticsearch's. */

static struct space *space_of(struct store *store) {
    return store_space(store, SPACE_STAGES "/figures");
}

static struct doc *read_figures(struct store *store, struct arena *arena, struct error *err) {
    struct buffer json = {0};
    bool found;
    struct doc *figures = space_get(space_of(store), FIGURES_KEY, &json, &found, err)
                              ? doc_parse(arena, found ? buffer_str(&json) : STR("{}"), err)
                              : NULL;
    buffer_release(&json);
    return figures;
}

int64_t figures_amount(const struct doc *owner, enum effort_kind kind) {
    const struct doc *effort = doc_get(owner, "effort");
    return effort && kind < effort->count ? doc_int(effort->items[kind], 0) : 0;
}

static void set_effort(struct arena *arena, struct doc *owner, const struct effort *effort) {
    struct doc *list = doc_set_list(arena, owner, "effort");
    for (size_t kind = 0; kind < EFFORT_KINDS; kind++)
        doc_push(arena, list, doc_new_int(arena, effort->of[kind]));
}

/* Stores the effort, after `change`, which may be NULL. */
static bool update(struct run *run,
                   void (*change)(const struct run *run, struct arena *arena, struct doc *figures),
                   struct error *err) {
    if (!run->plan->keeps_figures) return true;
    struct arena arena = {0};
    struct doc *figures = read_figures(run->store, &arena, err);
    if (figures) set_effort(&arena, figures, &run->controls->effort);
    if (figures && change) change(run, &arena, figures);
    bool ok = figures &&
              space_put(space_of(run->store), FIGURES_KEY, str_of(doc_json(&arena, figures)), err);
    arena_release(&arena);
    return ok;
}

bool figures_load(struct run *run, struct error *err) {
    struct controls *controls = run->controls;
    if (!run->plan->keeps_figures || controls->effort_loaded) return true;
    struct arena arena = {0};
    const struct doc *figures = read_figures(run->store, &arena, err);
    for (size_t kind = 0; kind < EFFORT_KINDS; kind++)
        controls->effort.of[kind] = figures_amount(figures, (enum effort_kind)kind);
    arena_release(&arena);
    controls->effort_loaded = figures != NULL;
    return figures != NULL;
}

static void extend_next(const struct run *run, struct arena *arena, struct doc *figures) {
    struct doc *next = doc_get(figures, "next");
    if (!next) {
        next = doc_set_map(arena, figures, "next");
        doc_set_int(arena, next, "started_ms", run->batch.started_us / 1000);
    }
    doc_set_int(arena, next, "rows",
                doc_int(doc_get(next, "rows"), 0) + (int64_t)run->controls->records_out);
    doc_set_bool(arena, next, "whole", !run->resumed);
}

bool figures_seal(struct run *run, struct error *err) {
    return update(run, extend_next, err);
}

static void add_sample(struct arena *arena, struct doc *averages, const char *name,
                       int64_t sample) {
    double old = doc_double(doc_get(averages, name), (double)sample);
    doc_set_double(arena, averages, name, old + ((double)sample - old) * NEWEST_WEIGHT);
}

static void end_next(const struct run *run, struct arena *arena, struct doc *figures) {
    const struct doc *next = doc_get(figures, "next"), *before = doc_get(figures, "last");
    if (!doc_bool(doc_get(next, "whole"), false)) return;
    doc_remove(figures, "next");
    if (before && !doc_int(doc_get(next, "rows"), 0)) return;
    int64_t started_ms = doc_int(doc_get(next, "started_ms"), 0);
    struct doc *last = doc_set_map(arena, figures, "last"), *averages = doc_get(figures, "average");
    if (!averages) averages = doc_set_map(arena, figures, "average");
    doc_set_int(arena, last, "checkpoint", doc_int(doc_get(before, "checkpoint"), 0) + 1);
    doc_set_int(arena, last, "started_ms", started_ms);
    set_effort(arena, last, &run->controls->effort);
    add_sample(arena, averages, "duration_ms", clock_wall_ms() - started_ms);
    add_sample(arena, averages, "indexed",
               figures_amount(last, EFFORT_INDEXED) - figures_amount(before, EFFORT_INDEXED));
    add_sample(arena, averages, "processed",
               figures_amount(last, EFFORT_PROCESSED) - figures_amount(before, EFFORT_PROCESSED));
}

bool figures_complete(struct run *run, struct error *err) {
    return update(run, end_next, err);
}

bool figures_end(struct run *run, struct error *err) {
    run->uncommitted |= run->plan->keeps_figures;
    return update(run, NULL, err);
}

void figures_describe(const struct plan *plan, struct store *store, struct arena *arena,
                      struct doc *status) {
    if (plan->keeps_figures && store)
        doc_set(arena, status, "figures", read_figures(store, arena, &(struct error){0}));
}

void figures_overlay(const struct controls *controls, struct arena *arena, struct doc *status) {
    struct doc *figures = doc_get(status, "figures");
    if (doc_is(figures, DOC_MAP) && controls->effort_loaded)
        set_effort(arena, figures, &controls->effort);
}
