/* monitor.c: a job's counts and health behind a lock. */
#include "engine/monitor.h"

void monitor_init(struct monitor *monitor, const struct plan *plan, bool watched) {
    *monitor = (struct monitor){.plan = plan,
                                .watched = watched,
                                .stage_totals = xcalloc(plan->stage_count, sizeof(struct counts))};
    pthread_mutex_init(&monitor->lock, NULL);
    condition_init(&monitor->changed);
}

void monitor_destroy(struct monitor *monitor) {
    pthread_mutex_destroy(&monitor->lock);
    pthread_cond_destroy(&monitor->changed);
    buffer_release(&monitor->snapshot);
    free(monitor->stage_totals);
}

void monitor_set_health(struct monitor *monitor, const struct health *health) {
    pthread_mutex_lock(&monitor->lock);
    monitor->health = *health;
    pthread_mutex_unlock(&monitor->lock);
}

static void add_counts(struct counts *total, struct counts more) {
    total->records_in += more.records_in;
    total->records_out += more.records_out;
    total->rejects += more.rejects;
}

void monitor_count(struct monitor *monitor, struct run *run) {
    struct controls *controls = run->controls;
    int64_t now_us = clock_wall_us();
    pthread_mutex_lock(&monitor->lock);
    struct counts counts = {atomic_exchange(&controls->records_in, 0),
                            atomic_exchange(&controls->records_out, 0),
                            atomic_exchange(&controls->rejects, 0)};
    add_counts(&monitor->totals, counts);
    for (size_t i = 0; i < monitor->plan->stage_count; i++)
        add_counts(&monitor->stage_totals[i], run->instances[i].counts);
    monitor->checkpoint = run->ledger.checkpoint;
    monitor->recent[monitor->checkpoints++ % RECENT_CHECKPOINTS] = (struct recent_checkpoint){
        run->ledger.checkpoint, now_us / 1000, (now_us - run->batch.started_us) / 1000, counts};
    pthread_mutex_unlock(&monitor->lock);
}

void monitor_refresh(struct monitor *monitor, const struct run *run, bool urgent) {
    int64_t now_ms = clock_steady_ms();
    pthread_mutex_lock(&monitor->lock);
    bool wanted = monitor->watched &&
                  (urgent || !monitor->snapshot.size || now_ms - monitor->snapshot_ms >= 1000);
    if (run) monitor->checkpoint = run->ledger.checkpoint;
    monitor->opened |= run != NULL;
    pthread_mutex_unlock(&monitor->lock);
    if (!wanted) return;
    struct arena arena = {0};
    const struct doc *status =
        run ? status_describe(run->plan, run->store, &run->ledger, run->instances, &arena) : NULL;
    pthread_mutex_lock(&monitor->lock);
    monitor->snapshot.size = 0;
    if (status) doc_write(&monitor->snapshot, status);
    monitor->snapshot_ms = now_ms;
    pthread_mutex_unlock(&monitor->lock);
    arena_release(&arena);
}

struct job_progress monitor_progress(struct monitor *monitor, const struct controls *controls) {
    pthread_mutex_lock(&monitor->lock);
    struct job_progress progress = {.state = monitor->health.state,
                                    .opened = monitor->opened,
                                    .checkpoint = monitor->checkpoint,
                                    .checkpoints = monitor->checkpoints,
                                    .records_in = monitor->totals.records_in + controls->records_in,
                                    .records_out =
                                        monitor->totals.records_out + controls->records_out,
                                    .rejects = monitor->totals.rejects + controls->rejects,
                                    .bytes_read = controls->bytes_read,
                                    .bytes_total = controls->bytes_total,
                                    .failures = monitor->health.failures,
                                    .error = monitor->health.error};
    pthread_mutex_unlock(&monitor->lock);
    return progress;
}

static void set_counts(struct arena *arena, struct doc *doc, struct counts counts) {
    doc_set_int(arena, doc, "records_in", (int64_t)counts.records_in);
    doc_set_int(arena, doc, "records_out", (int64_t)counts.records_out);
    doc_set_int(arena, doc, "rejects", (int64_t)counts.rejects);
}

struct doc *monitor_status(struct monitor *monitor, unsigned share, struct arena *arena) {
    struct error ignored; /* State that cannot be read has failed the job, whose health says why. */
    pthread_mutex_lock(&monitor->lock);
    monitor->watched = true;
    struct doc *status =
        monitor->snapshot.size ? doc_parse(arena, buffer_str(&monitor->snapshot), &ignored) : NULL;
    struct health health = monitor->health; /* First, so that the figures are no older than it. */
    pthread_mutex_unlock(&monitor->lock);
    if (!status) status = admin_status(monitor->plan, share, arena, &ignored);
    if (!status) status = status_describe(monitor->plan, NULL, &(struct ledger){0}, NULL, arena);
    health_describe(&health, arena, status);
    pthread_mutex_lock(&monitor->lock);
    for (size_t i = 0; i < monitor->plan->stage_count; i++)
        set_counts(arena, doc_get(status, "stages")->items[i], monitor->stage_totals[i]);
    for (uint64_t i = monitor->checkpoints - MIN(monitor->checkpoints, RECENT_CHECKPOINTS);
         i < monitor->checkpoints; i++) {
        const struct recent_checkpoint *recent = &monitor->recent[i % RECENT_CHECKPOINTS];
        struct doc *doc = doc_push(arena, doc_get(status, "checkpoints"), doc_new(arena, DOC_MAP));
        doc_set_int(arena, doc, "checkpoint", (int64_t)recent->checkpoint);
        doc_set_int(arena, doc, "time_ms", recent->time_ms);
        doc_set_int(arena, doc, "duration_ms", recent->duration_ms);
        set_counts(arena, doc, recent->counts);
    }
    pthread_mutex_unlock(&monitor->lock);
    return status;
}

void monitor_end(struct monitor *monitor) {
    pthread_mutex_lock(&monitor->lock);
    monitor->ended = true;
    pthread_cond_broadcast(&monitor->changed);
    pthread_mutex_unlock(&monitor->lock);
}

bool monitor_wait(struct monitor *monitor, int64_t timeout_ms) {
    struct timespec end = clock_deadline(timeout_ms);
    pthread_mutex_lock(&monitor->lock);
    while (!monitor->ended && pthread_cond_timedwait(&monitor->changed, &monitor->lock, &end) == 0)
        continue;
    bool ended = monitor->ended;
    pthread_mutex_unlock(&monitor->lock);
    return ended;
}
