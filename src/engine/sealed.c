/* sealed.c: the record of a sealed checkpoint.
 *
 * It holds the batch's number, token, time and table, and for each destination its definition and
 * its spool's manifest. So the spool goes where it was meant to, even after an edit. Secrets are
 * left out, and come from the definition in force; so does a harmless edit, such as a new
 * certificate, that leaves the target as it was. */
#include "base/hash.h"
#include "engine/graph.h"
#include "engine/run.h"

static bool is_secret(const struct doc *option, const struct doc *redacted) {
    return !doc_equal(option, doc_get(redacted, option->key));
}

static void put_definition(struct buffer *out, const struct plan_stage *stage) {
    struct arena arena = {0};
    const struct doc *redacted = options_redact(stage->type->options, stage->body, &arena);
    struct doc *body = doc_copy(&arena, redacted);
    if (doc_is(stage->body, DOC_MAP)) {
        DOC_EACH(option, stage->body)
        if (is_secret(option, redacted)) doc_remove(body, option->key);
    }
    const struct shape *shape = &stage->setup.shape;
    buffer_put_str(out, str_of(stage->id));
    buffer_put_str(out, str_of(stage->type->name));
    buffer_put_str(out, str_of(doc_json(&arena, body)));
    buffer_put_str(out, str_of(stage->setup.target));
    buffer_put_uint(out, shape->keyed | shape->tracked << 1 | shape->windowed << 2 |
                             shape->many_tables << 3);
    arena_release(&arena);
}

static struct str frame_key(struct buffer *key, size_t stage, uint64_t frame) {
    key->size = 0;
    buffer_put_be64(key, stage);
    buffer_put_be64(key, frame);
    return buffer_str(key);
}

/* Under a journal the successor has only the store, so a spool's file is copied into it. */
static bool store_frames(struct run *run, size_t stage, struct error *err) {
    struct spool *spool = run->instances[stage].spool;
    struct buffer key = {0}, frame = {0};
    const char *path;
    bool ok = spool_file(spool, &path, err);
    for (uint64_t i = 0; ok && path && i < spool_frames(spool); i++, frame.size = 0)
        ok = spool_read(spool, i, &frame, err) &&
             space_put(store_space(run->store, SPACE_SPOOLS), frame_key(&key, stage, i),
                       buffer_str(&frame), err);
    buffer_release(&key);
    buffer_release(&frame);
    return ok;
}

static bool restore_frames(struct run *run, size_t stage, struct error *err) {
    struct buffer key = {0};
    struct spool *spool = checkpoint_spool(run, stage);
    struct scan scan = scan_start(store_space(run->store, SPACE_SPOOLS),
                                  (struct str){frame_key(&key, stage, 0).data, 8}, STR(""));
    bool ok = true;
    while (ok && scan_next(&scan, err)) ok = spool_add(spool, scan.value, err);
    spool_close(spool);
    buffer_release(&key);
    return scan_end(&scan) && ok;
}

bool sealed_save(struct run *run, struct error *err) {
    struct buffer record = {0}, manifest = {0};
    buffer_put_uint(&record, run->batch.checkpoint);
    buffer_put_uint(&record, run->batch.token);
    buffer_put_int(&record, run->batch.started_us);
    buffer_put_uint(&record, run->batch.after_reset);
    buffer_put_str(&record, str_of(run->batch.table));
    bool ok = true;
    for (size_t i = 0; ok && i < run->plan->stage_count; i++, manifest.size = 0) {
        struct spool *spool = run->instances[i].spool;
        if (!spool || (!spool_frames(spool) && !run->batch.after_reset)) continue;
        ok = spool_seal(spool, &manifest, err) &&
             (!run->options.journal || store_frames(run, i, err));
        buffer_put_uint(&record, i);
        put_definition(&record, &run->plan->stages[i]);
        buffer_put_str(&record, buffer_str(&manifest));
    }
    ok = ok &&
         space_put(store_space(run->store, SPACE_ENGINE), SEALED_KEY, buffer_str(&record), err);
    buffer_release(&record);
    buffer_release(&manifest);
    return ok;
}

bool sealed_clear(struct run *run, struct error *err) {
    return space_delete(store_space(run->store, SPACE_ENGINE), SEALED_KEY, err) &&
           space_delete(store_space(run->store, SPACE_ENGINE), PROVISIONAL_KEY, err) &&
           (!run->options.journal ||
            space_delete_prefix(store_space(run->store, SPACE_SPOOLS), STR(""), err));
}

/* Adds the destination, as it was defined, to the plan `old`. */
static struct plan_stage *read_definition(const struct plan *current, struct plan *old,
                                          struct cursor *record, struct error *err) {
    struct arena *arena = &old->arena;
    const struct doc *id = doc_new_str(arena, cursor_str(record));
    const char *kind = doc_new_str(arena, cursor_str(record))->text;
    struct doc *body = doc_parse(arena, cursor_str(record), err);
    struct str target = cursor_str(record);
    uint64_t bits = cursor_uint(record);
    if (!body || !plan_add(old, ROLE_DESTINATION, kind, id, NULL, body, NULL, err)) return NULL;
    struct plan_stage *stage = &old->stages[old->stage_count - 1];
    const struct plan_stage *now = graph_find(current, str_of(stage->id));
    if (now && now->type == stage->type && doc_is(now->body, DOC_MAP) && body->type == DOC_MAP) {
        const struct doc *redacted = options_redact(now->type->options, now->body, arena);
        DOC_EACH(option, now->body)
        if (is_secret(option, redacted)) doc_set(arena, body, option->key, doc_copy(arena, option));
        const struct option_spec *options = now->type->options;
        bool harmless = doc_equal(options_essence(options, body, arena),
                                  options_essence(options, now->body, arena));
        if (harmless && str_equal(target, str_of(now->setup.target))) stage->body = now->body;
    }
    struct shape *shape = ARENA_NEW(arena, struct shape);
    *shape = (struct shape){bits & 1, bits & 2, bits & 4, bits & 8};
    stage->input_count = 1;
    return plan_configure(old, stage, shape, err) ? stage : NULL;
}

static bool visit_destination(struct run *run, struct cursor *record, deliver_fn *deliver,
                              struct error *err) {
    const struct plan *plan = run->plan;
    struct plan *old = plan_create(plan->name, plan->folder, &plan->environment);
    old->kind = plan->kind;
    old->streaming = plan->streaming;
    size_t index = cursor_uint(record);
    const struct plan_stage *stage = read_definition(plan, old, record, err);
    struct str manifest = cursor_str(record);
    char *path = checkpoint_spool_path(run, index);
    struct instance instance = {0};
    bool ok = stage && (!run->options.journal || restore_frames(run, index, err)) &&
              instance_open(run, &instance, stage, err) &&
              deliver(run, &instance, path, manifest, err);
    const struct plan_stage *now = stage ? graph_find(plan, str_of(stage->id)) : NULL;
    if (!ok && (!now || (now->body && !doc_equal(now->body, stage->body)))) {
        err->line = err->column = 0;
        error_prefix(err, "finishing a checkpoint that was sealed before the definition changed");
        error_hint(
            err,
            "Make the old destination reachable for one run, or start again with `weir reset`.");
    }
    instance_close(&instance);
    free(path);
    plan_destroy(old);
    return ok;
}

bool sealed_visit(struct run *run, deliver_fn *deliver, struct error *err) {
    struct buffer bytes = {0};
    struct space *space = store_space(run->store, SPACE_ENGINE);
    bool ok = space_get(space, SEALED_KEY, &bytes, &run->sealed, err);
    if (ok && run->sealed) {
        /* A process that died inside the seal's commit may have left it visible but not synced. */
        uint64_t mark = random_u64(); /* SQLite syncs only a commit that changes something. */
        if (!run->options.journal)
            ok = space_put(space, STR("recovery"), (struct str){(const char *)&mark, sizeof mark},
                           err) &&
                 run_commit(run, true, err);
        struct cursor record = cursor_of(buffer_str(&bytes));
        run->batch = (struct batch){.checkpoint = cursor_uint(&record), .window_us = NEVER};
        run->batch.token = cursor_uint(&record);
        run->batch.started_us = cursor_int(&record);
        run->batch.after_reset = cursor_uint(&record);
        struct str table = cursor_str(&record);
        run->batch.table = run->sealed_table = table.data ? xstrndup(table.data, table.size) : NULL;
        while (ok && cursor_more(&record)) ok = visit_destination(run, &record, deliver, err);
    }
    buffer_release(&bytes);
    return ok;
}
