/* status.c: a pipeline's status as a tree. */
#include "engine/status.h"
#include "base/io.h"
#include "engine/figures.h"
#include <fcntl.h>
#include <stdio.h>

void health_describe(const struct health *health, struct arena *arena, struct doc *status) {
    static const char *const classes[] = {"", "temporary", "irrecoverable", "adjust", "definition"};
    doc_set_text(arena, status, "state", job_state_name(health->state));
    doc_set_int(arena, status, "failures", (int64_t)health->failures);
    doc_set(arena, status, "reduced_batch_size",
            health->batch_limit ? doc_new_int(arena, (int64_t)health->batch_limit) : NULL);
    struct doc *error = doc_set(arena, status, "last_error",
                                doc_new(arena, health->error.error_class ? DOC_MAP : DOC_NULL));
    if (!health->error.error_class) return;
    doc_set_text(arena, error, "message", health->error.message);
    doc_set_text(arena, error, "hint", *health->error.hint ? health->error.hint : NULL);
    doc_set_text(arena, error, "class", classes[health->error.error_class]);
    doc_set(arena, error, "time",
            doc_new_str(arena, value_to_text(arena, value_time(health->error_ms * 1000))));
}

/* Not synced: it is advice, and a missing or torn file reads as a clean stop. */
void health_save(const struct health *health, const char *folder) {
    struct arena arena = {0};
    struct doc *doc = doc_new(&arena, DOC_MAP);
    health_describe(health, &arena, doc);
    const char *path = arena_printf(&arena, "%s/" FILE_HEALTH, folder),
               *aside = arena_printf(&arena, "%s.new", path);
    FILE *file = fopen(aside, "we");
    if (file) {
        bool written = fputs(doc_json(&arena, doc), file) >= 0;
        /* Renaming over a file would make ext4 write this one out first. */
        if (fclose(file) == 0 && written &&
            renameat2(AT_FDCWD, aside, AT_FDCWD, path, RENAME_EXCHANGE) != 0)
            (void)rename(aside, path);
        (void)remove(aside);
    }
    arena_release(&arena);
}

static void describe_origins(const struct plan *plan, struct store *store,
                             const struct instance *instances, struct arena *arena,
                             struct doc *status) {
    struct doc *origins = doc_set_list(arena, status, "origins");
    int64_t lag = -1;
    for (size_t i = 0; plan->stages[i].role == ROLE_ORIGIN; i++) {
        const struct plan_stage *stage = &plan->stages[i];
        struct doc *origin = doc_push(arena, origins, doc_new(arena, DOC_MAP));
        doc_set_text(arena, origin, "id", stage->id);
        doc_set_text(arena, origin, "kind", stage->type->name);
        doc_set(arena, origin, "offset", NULL);
        doc_set(arena, origin, "lag", NULL);
        struct error err;
        if (stage->origin->status &&
            !stage->origin->status(stage->config, instances ? instances[i].self : NULL,
                                   stage_space(store, stage), arena, origin, &err))
            doc_set_text(arena, origin, "error", err.message);
        int64_t own = doc_int(doc_get(origin, "lag"), -1);
        if (own >= 0) lag = MAX(lag, 0) + own;
    }
    doc_set(arena, status, "lag", lag < 0 ? NULL : doc_new_int(arena, lag));
}

static void describe_stages(const struct plan *plan, struct arena *arena, struct doc *stages) {
    for (size_t i = 0; i < plan->stage_count; i++) {
        const struct plan_stage *stage = &plan->stages[i];
        struct doc *doc = doc_push(arena, stages, doc_new(arena, DOC_MAP));
        doc_set_text(arena, doc, "id", stage->id);
        doc_set_text(arena, doc, "role", role_name(stage->role));
        doc_set_text(arena, doc, "kind", stage->type->name);
        struct doc *from = doc_set_list(arena, doc, "from");
        for (size_t j = 0; j < stage->input_count; j++)
            doc_push(arena, from, doc_new_text(arena, plan->stages[stage->inputs[j].stage].id));
    }
}

struct doc *status_describe(const struct plan *plan, struct store *store,
                            const struct ledger *ledger, const struct instance *instances,
                            struct arena *arena) {
    struct doc *status = doc_new(arena, DOC_MAP);
    doc_set_text(arena, status, "name", plan->name);
    doc_set_text(arena, status, "kind", plan->kind);
    doc_set_text(arena, status, "mode", plan->streaming ? "streaming" : "batch");
    health_describe(&(struct health){.state = JOB_STOPPED}, arena, status);
    doc_set_int(arena, status, "checkpoint", (int64_t)ledger->checkpoint);
    doc_set_int(arena, status, "records_in", (int64_t)ledger->records_in);
    doc_set_int(arena, status, "records_out", (int64_t)ledger->records_out);
    doc_set_int(arena, status, "rejects", (int64_t)ledger->rejects);
    if (store)
        describe_origins(plan, store, instances, arena, status);
    else
        doc_set_list(arena, status, "origins");
    describe_stages(plan, arena, doc_set_list(arena, status, "stages"));
    doc_set_list(arena, status, "checkpoints");
    figures_describe(plan, store, arena, status);
    return status;
}

static void add_saved_health(const struct plan *plan, unsigned share, struct arena *arena,
                             struct doc *status) {
    char *path = state_path(plan, share, FILE_HEALTH), *lock = state_path(plan, share, FILE_LOCK);
    struct buffer text = {0};
    struct error ignored;
    const struct doc *health = io_read_file(path, MIB, &text, &ignored)
                                   ? doc_parse(arena, buffer_str(&text), &ignored)
                                   : NULL;
    if (doc_is(health, DOC_MAP)) {
        DOC_EACH(item, health) doc_set(arena, status, item->key, item);
    }
    const char *state = doc_text(doc_get(health, "state"), "");
    bool ended = !strcmp(state, "failed") || !strcmp(state, "finished");
    if (io_is_locked(lock))
        state = strcmp(state, "retrying") ? "running" : state;
    else if (!ended)
        state = io_exists(lock) ? "stopped" : "new";
    doc_set_text(arena, status, "state", state);
    buffer_release(&text);
    free(path);
    free(lock);
}

struct doc *admin_status(const struct plan *plan, unsigned share, struct arena *arena,
                         struct error *err) {
    struct store *store = state_read(plan, share, err);
    struct ledger ledger;
    struct doc *status = store && ledger_load(store, &ledger, err)
                             ? status_describe(plan, store, &ledger, NULL, arena)
                             : NULL;
    store_close(store);
    if (status) add_saved_health(plan, share, arena, status);
    return status;
}
