/* rounds.c: once the origins are read, the processors that hold records hand them on. */
#include "engine/flow.h"

static bool meet_in_join(const struct plan *plan, size_t a, size_t b) {
    for (size_t i = MAX(a, b); i < plan->stage_count; i++) {
        const struct plan_stage *stage = &plan->stages[i];
        if (stage->role == ROLE_PROCESSOR && stage->processor->flush && plan_reaches(plan, a, i) &&
            plan_reaches(plan, b, i))
            return true;
    }
    return false;
}

/* The end of the earliest window that is closed, in its stage and in those that it meets. */
static bool next_window(struct run *run, int64_t *window_us, struct error *err) {
    const struct plan *plan = run->plan;
    for (size_t i = 0; i < plan->stage_count; i++) {
        struct instance *window = &run->instances[i];
        const struct processor_type *processor = processor_of(window);
        window->progress = (struct window_progress){NEVER, NEVER};
        if (processor && processor->progress &&
            !processor->progress(window->self, &window->progress, err))
            return stage_failed(window->stage, err);
        if (run->preview && run->preview->close_windows) window->progress.closed_us = NEVER;
    }
    *window_us = NEVER;
    for (size_t i = 0; i < plan->stage_count; i++) {
        struct instance *window = &run->instances[i];
        int64_t end = window->progress.earliest_us;
        window->releases = end != NEVER;
        for (size_t j = 0; window->releases && j < plan->stage_count; j++)
            if (end > run->instances[j].progress.closed_us && (i == j || meet_in_join(plan, i, j)))
                window->releases = false;
        if (window->releases) *window_us = MIN(*window_us, end);
    }
    return true;
}

static bool run_round(struct run *run, int64_t window_us, struct error *err) {
    for (size_t i = 0; i < run->plan->stage_count; i++) {
        struct instance *instance = &run->instances[i];
        const struct processor_type *processor = processor_of(instance);
        if (!processor) continue;
        run->batch.window_us = processor->progress && !instance->releases ? NEVER : window_us;
        if (processor->flush && !processor->flush(instance->self, err))
            return stage_failed(instance->stage, err);
        if (processor->feed.claim &&
            !flow_pump(run->flow, i, &processor->feed, instance->self, err))
            return false;
    }
    return true;
}

/* The first round fills the windows. Each later one releases those of one end. */
bool rounds_run(struct run *run, struct error *err) {
    int64_t window_us = NEVER;
    do {
        if (!run_round(run, window_us, err) || !next_window(run, &window_us, err)) return false;
    } while (window_us != NEVER);
    return true;
}
