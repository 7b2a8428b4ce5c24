/* run.c: opening and closing a run. */
#include "engine/run.h"
#include "base/io.h"
#include "base/parallel.h"
#include "engine/figures.h"
#include "engine/flow.h"
#include "engine/journal.h"
#include <errno.h>

#define DELIVERY_BYTES (16 * MIB)

void controls_init(struct controls *controls) {
    *controls = (struct controls){.delivery_bytes = DELIVERY_BYTES};
    bell_init(&controls->bell);
}

void controls_destroy(struct controls *controls) {
    bell_destroy(&controls->bell);
}

static bool open_temporary(struct run *run, struct error *err) {
    const char *parent = getenv("TMPDIR");
    run->folder = xprintf("%s/weir-XXXXXX", parent && *parent ? parent : "/tmp");
    if (!mkdtemp(run->folder)) return error_system(err, "cannot create \"%s\"", run->folder);
    run->temporary = true;
    return (run->store = store_open(NULL, STORE_TEMPORARY, err)) != NULL;
}

static bool open_saved(struct run *run, struct error *err) {
    run->folder = state_path(run->plan, run->options.share, NULL);
    if (!io_make_folders(run->folder, err)) return false;
    char *lock = path_resolve(run->folder, FILE_LOCK),
         *state = path_resolve(run->folder, FILE_STATE);
    run->lock = io_lock(lock, err);
    if (run->lock >= 0) {
        run->store = store_open(state, STORE_WRITE, err);
    } else if (err->status == EWOULDBLOCK) {
        error_set(err, ERROR_IRRECOVERABLE,
                  "the pipeline is already running: another process holds \"%s\"", lock);
        error_hint(err, "Stop that one first (on a server, with `weir stop %s`).", run->plan->name);
    }
    free(lock);
    free(state);
    return run->store != NULL;
}

/* Each worker holds a few pieces, so a small budget allows only so many. */
static void choose_resources(struct job_options *options) {
    if (!options->memory) options->memory = MEMORY_DEFAULT;
    if (!options->shares) options->shares = 1;
    if (!options->threads)
        options->threads = MIN(parallel_cores(), (unsigned)MAX(options->memory / (16 * MIB), 1));
}

bool run_open(struct run *run, const struct plan *plan, const struct job_options *options,
              struct controls *controls, const struct preview *preview, struct error *err) {
    *run = (struct run){.plan = plan, .controls = controls, .preview = preview, .lock = -1};
    if (options) run->options = *options;
    choose_resources(&run->options);
    run->instances = xcalloc(plan->stage_count, sizeof *run->instances);
    if (!(plan->ephemeral || preview ? open_temporary(run, err) : open_saved(run, err)))
        return false;
    struct journal *journal = run->options.journal;
    if (journal && !journal->restore(journal, run->store, err)) return false;
    if (journal) store_track_changes(run->store);
    return ledger_load(run->store, &run->ledger, err) && figures_load(run, err);
}

bool run_commit(struct run *run, bool durable, struct error *err) {
    struct journal *journal = run->options.journal;
    run->uncommitted = false;
    if (journal && !journal->record(journal, run->store, err)) return false;
    return store_commit(run->store, durable && !journal, err);
}

static bool needs_opening(const struct run *run, const struct plan_stage *stage) {
    const struct preview *preview = run->preview;
    if (stage->role == ROLE_DESTINATION) return !preview;
    if (stage->role == ROLE_PROCESSOR) return true;
    if (run->options.replay && stage->common.track_offsets) return false;
    return !preview || !preview->input || !preview->input(preview->argument, stage).data;
}

bool run_start(struct run *run, struct error *err) {
    if (!checkpoint_recover(run, err) || !edits_check(run, err)) return false;
    for (size_t i = 0; i < run->plan->stage_count; i++) {
        const struct plan_stage *stage = run->instances[i].stage = &run->plan->stages[i];
        if (!needs_opening(run, stage)) continue;
        if (!instance_open(run, &run->instances[i], stage, err)) return false;
        if (stage->role == ROLE_DESTINATION && !tags_check(run, &run->instances[i], NULL, err))
            return false;
    }
    run->flow = flow_create(run);
    bool fixes_start = false;
    for (size_t i = 0; i < run->plan->stage_count; i++)
        fixes_start |= run->plan->stages[i].setup.fixes_start;
    return !fixes_start || run_commit(run, true, err);
}

void run_close(struct run *run) {
    if (!run->plan) return;
    flow_destroy(run->flow);
    for (size_t i = run->plan->stage_count; i-- > 0;) instance_close(&run->instances[i]);
    store_close(run->store);
    struct error ignored; /* What is left in a temporary folder harms nothing. */
    if (run->temporary) (void)!io_remove_tree(run->folder, &ignored);
    io_close(run->lock);
    free(run->instances);
    free(run->folder);
    buffer_release(&run->before);
    free(run->first_reject);
    free(run->sealed_table);
    *run = (struct run){0};
}
