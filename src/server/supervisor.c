/* supervisor.c: reconciling jobs with definitions. */
#include "server/supervisor.h"
#include "base/hash.h"
#include "base/log.h"
#include "base/map.h"
#include "base/parallel.h"
#include "base/text.h"
#include "engine/status.h"
#include "server/board.h"

#define REPORT_EVERY_MS 500

/* A share that this node runs. Its job is kept after its end for what it has to say. */
struct duty {
    struct plan *plan;
    struct job *job;
    struct journal *journal;
    uint64_t id, revision;
    bool ended, paused; /* Paused: it has ended, and the definition was disabled since. */
    struct error error; /* Why there is no job, where the plan could not be made. */
    uint64_t reported;  /* A digest of the status last posted to the cluster. */
};

struct slot {
    const char *name;
    struct arena arena;
    struct str packed;
    struct definition *definition; /* NULL once it is deleted. */
    uint64_t revision;
    struct duty *duties[SHARES_MAX];
    bool settled;
    bool finished; /* Its batch job has, and the catalog has not heard. */
};

struct supervisor {
    struct supervisor_settings settings;
    pthread_t thread;
    struct bell bell;
    pthread_mutex_t lock; /* Guards the rest. Never held while waiting for a job. */
    pthread_cond_t changed;
    struct map slots;
    bool closing, closed;
};

static void wake(void *argument) {
    bell_ring(&((struct supervisor *)argument)->bell);
}

void supervisor_wake(struct supervisor *supervisor) {
    wake(supervisor);
}

static bool owns(const struct supervisor *supervisor, const struct definition *definition,
                 unsigned share) {
    struct cluster *cluster = supervisor->settings.cluster;
    if (!definition || share >= definition->shares) return false;
    if (!cluster) return true;
    return definition->node ? strcmp(definition->node, cluster_node(cluster)) == 0
                            : cluster_owns(cluster, definition->id, share);
}

static void clear_duty(struct duty *duty) {
    job_destroy(duty->job);
    cluster_journal_close(duty->journal);
    plan_destroy(duty->plan);
    *duty = (struct duty){0};
}

static void start_job(struct supervisor *supervisor, struct slot *slot, unsigned share) {
    const struct definition *definition = slot->definition;
    struct duty *duty = slot->duties[share];
    duty->id = definition->id;
    duty->revision = slot->revision;
    duty->plan = definition_compile(definition, supervisor->settings.environment, &duty->error);
    if (!duty->plan) {
        log_failure(LOG_LEVEL_ERROR, slot->name, &duty->error);
        duty->ended = true;
        return;
    }
    struct job_options options = supervisor->settings.job;
    options.share = share;
    options.shares = definition->shares;
    options.watched = true;
    options.changed = wake;
    options.argument = supervisor;
    if (has_changelog(supervisor->settings.cluster, definition))
        options.journal = duty->journal =
            cluster_journal(supervisor->settings.cluster, definition->id, share);
    duty->job = job_start(duty->plan, &options);
    if (definition->shares > 1)
        log_info(slot->name, "started share %u", share);
    else
        log_info(slot->name, "started");
}

/* Returns whether the share is as it should be. */
static bool align(struct supervisor *supervisor, struct slot *slot, unsigned share) {
    const struct definition *definition = slot->definition;
    bool owned = owns(supervisor, definition, share),
         wanted = owned && definition->enabled && !supervisor->closing;
    if (!slot->duties[share] && !owned) return true;
    if (!slot->duties[share]) slot->duties[share] = NEW(struct duty);
    struct duty *duty = slot->duties[share];
    bool current = owned && duty->revision == slot->revision;
    if (duty->job && !duty->ended) {
        struct job_progress progress = job_progress(duty->job);
        duty->ended = progress.state >= JOB_STOPPED;
        if (!duty->ended && wanted && current) return progress.opened || progress.failures;
        if (!duty->ended) {
            bool gone = !definition || definition->id != duty->id;
            job_stop(duty->job, gone                                       ? STOP_FORCED
                                : definition->stop && !definition->enabled ? definition->stop
                                                                           : STOP_GRACEFUL);
            return false;
        }
        log_info(slot->name, "%s", job_state_name(progress.state));
        slot->finished = progress.state == JOB_FINISHED && current;
    }
    enum job_state state = duty->job ? job_progress(duty->job).state : JOB_FAILED;
    /* A failure stays on show until the definition changes or is stopped. */
    if (duty->ended &&
        (!current || (wanted ? duty->paused || state == JOB_STOPPED : state == JOB_FAILED)))
        clear_duty(duty);
    duty->paused = !wanted;
    if (!wanted || duty->ended) return true;
    start_job(supervisor, slot, share);
    return duty->ended;
}

static struct doc *describe(const struct supervisor *supervisor, const struct slot *slot,
                            unsigned share, struct arena *arena) {
    const struct duty *duty = slot->duties[share];
    struct doc *status = duty && duty->job ? job_status(duty->job, arena) : doc_new(arena, DOC_MAP);
    if (!duty || !duty->job) {
        struct health health = {.state = slot->definition->enabled ? JOB_STARTING : JOB_STOPPED};
        if (duty && duty->ended)
            health = (struct health){.state = JOB_FAILED, .failures = 1, .error = duty->error};
        health_describe(&health, arena, status);
    }
    doc_set_int(arena, status, "revision",
                (int64_t)(duty && duty->revision ? duty->revision : slot->revision));
    doc_set_text(arena, status, "node",
                 supervisor->settings.cluster ? cluster_node(supervisor->settings.cluster) : NULL);
    doc_set_bool(arena, status, "settled", slot->settled);
    return status;
}

/* Posts the status of each share that this node owns, where it has changed. */
static void report(struct supervisor *supervisor, struct slot *slot) {
    for (unsigned share = 0; share < SHARES_MAX; share++) {
        struct duty *duty = slot->duties[share];
        if (!duty || !owns(supervisor, slot->definition, share)) continue;
        struct arena arena = {0};
        struct str json = str_of(doc_json(&arena, describe(supervisor, slot, share, &arena)));
        const char *key = board_status_key(slot->definition->id, share, &arena);
        struct error ignored; /* The next round tries again. */
        uint64_t digest = checksum(json, 0);
        if (digest != duty->reported &&
            cluster_post(supervisor->settings.cluster, str_of(key), json, false, &ignored))
            duty->reported = digest;
        arena_release(&arena);
    }
}

static void offer(struct supervisor *supervisor) {
    LIST(uint64_t) ids = {0};
    for (size_t i = 0; i < supervisor->slots.count; i++) {
        const struct definition *definition =
            ((struct slot *)supervisor->slots.entries[i].value)->definition;
        if (definition && !definition->node) LIST_PUSH(ids, definition->id);
    }
    cluster_offer(supervisor->settings.cluster, ids.items, ids.count);
    free(ids.items);
}

static void *supervise(void *argument) {
    struct supervisor *supervisor = argument;
    struct cluster *cluster = supervisor->settings.cluster;
    int64_t report_ms = 0;
    pthread_mutex_lock(&supervisor->lock);
    while (!supervisor->closed) {
        bool closing = supervisor->closing, soon = closing, all_settled = true,
             reports = cluster && clock_steady_ms() >= report_ms;
        if (reports) report_ms = clock_steady_ms() + REPORT_EVERY_MS;
        for (size_t i = 0; i < supervisor->slots.count; i++) {
            struct slot *slot = supervisor->slots.entries[i].value;
            bool settled = true, was_settled = slot->settled;
            for (unsigned share = 0; share < SHARES_MAX; share++)
                settled &= align(supervisor, slot, share);
            slot->settled = settled && !slot->finished;
            all_settled &= settled;
            if (cluster && (reports || slot->settled != was_settled)) report(supervisor, slot);
            if (!slot->finished) continue;
            uint64_t revision = slot->revision;
            pthread_mutex_unlock(&supervisor->lock);
            bool told =
                supervisor->settings.finished(supervisor->settings.argument, slot->name, revision);
            pthread_mutex_lock(&supervisor->lock);
            slot->finished &= !told;
            soon = true;
        }
        if (cluster) offer(supervisor);
        supervisor->closed = closing && all_settled;
        pthread_cond_broadcast(&supervisor->changed);
        pthread_mutex_unlock(&supervisor->lock);
        bell_wait(&supervisor->bell, soon ? 5 : cluster ? REPORT_EVERY_MS : NEVER);
        pthread_mutex_lock(&supervisor->lock);
    }
    pthread_mutex_unlock(&supervisor->lock);
    return NULL;
}

struct supervisor *supervisor_create(const struct supervisor_settings *settings) {
    struct supervisor *supervisor = NEW(struct supervisor);
    supervisor->settings = *settings;
    bell_init(&supervisor->bell);
    pthread_mutex_init(&supervisor->lock, NULL);
    condition_init(&supervisor->changed);
    return supervisor;
}

void supervisor_start(struct supervisor *supervisor) {
    supervisor->thread = thread_start("supervisor", supervise, supervisor);
}

void supervisor_stop(struct supervisor *supervisor) {
    pthread_mutex_lock(&supervisor->lock);
    supervisor->closing = true;
    pthread_mutex_unlock(&supervisor->lock);
    wake(supervisor);
    pthread_join(supervisor->thread, NULL);
}

void supervisor_destroy(struct supervisor *supervisor) {
    for (size_t i = 0; i < supervisor->slots.count; i++) {
        struct slot *slot = supervisor->slots.entries[i].value;
        for (unsigned share = 0; share < SHARES_MAX; share++) {
            if (slot->duties[share]) clear_duty(slot->duties[share]);
            free(slot->duties[share]);
        }
        arena_release(&slot->arena);
        free(slot);
    }
    map_release(&supervisor->slots);
    bell_destroy(&supervisor->bell);
    pthread_mutex_destroy(&supervisor->lock);
    pthread_cond_destroy(&supervisor->changed);
    free(supervisor);
}

void supervisor_define(struct supervisor *supervisor, struct str name, struct str packed) {
    pthread_mutex_lock(&supervisor->lock);
    struct map_entry *entry = map_entry(&supervisor->slots, name);
    if (!entry->value) entry->value = NEW(struct slot);
    struct slot *slot = entry->value;
    arena_release(&slot->arena);
    slot->name = entry->key.data;
    slot->packed = arena_copy(&slot->arena, packed);
    struct error err;
    slot->definition = packed.data ? definition_unpack(packed, &slot->arena, &err) : NULL;
    if (packed.data && !slot->definition) log_failure(LOG_LEVEL_ERROR, slot->name, &err);
    slot->revision = slot->definition ? definition_revision(slot->definition) : 0;
    slot->settled = slot->finished = false;
    pthread_mutex_unlock(&supervisor->lock);
    wake(supervisor);
}

/* Returns with the lock held. */
static struct slot *lock_slot(struct supervisor *supervisor, const char *name) {
    pthread_mutex_lock(&supervisor->lock);
    return map_get(&supervisor->slots, str_of(name));
}

static struct definition *copy_definition(const struct slot *slot, struct arena *arena) {
    struct error ignored; /* It was read once already. */
    return slot && slot->definition ? definition_unpack(slot->packed, arena, &ignored) : NULL;
}

struct definition *supervisor_get(struct supervisor *supervisor, const char *name,
                                  struct arena *arena) {
    struct definition *definition = copy_definition(lock_slot(supervisor, name), arena);
    pthread_mutex_unlock(&supervisor->lock);
    return definition;
}

struct definition **supervisor_list(struct supervisor *supervisor, struct arena *arena) {
    pthread_mutex_lock(&supervisor->lock);
    struct definition **list = ARENA_ZEROS(arena, struct definition *, supervisor->slots.count + 1),
                      **next = list;
    for (size_t i = 0; i < supervisor->slots.count; i++)
        if ((*next = copy_definition(supervisor->slots.entries[i].value, arena))) next++;
    pthread_mutex_unlock(&supervisor->lock);
    return list;
}

bool supervisor_is_running(struct supervisor *supervisor, uint64_t id, unsigned share) {
    bool running = false;
    pthread_mutex_lock(&supervisor->lock);
    for (size_t i = 0; share < SHARES_MAX && i < supervisor->slots.count; i++) {
        const struct duty *duty =
            ((struct slot *)supervisor->slots.entries[i].value)->duties[share];
        running |= duty && duty->job && duty->id == id && !duty->ended;
    }
    pthread_mutex_unlock(&supervisor->lock);
    return running;
}

void supervisor_trigger(struct supervisor *supervisor, const char *name) {
    const struct slot *slot = lock_slot(supervisor, name);
    for (unsigned share = 0; slot && share < SHARES_MAX; share++)
        if (slot->duties[share] && slot->duties[share]->job) job_trigger(slot->duties[share]->job);
    pthread_mutex_unlock(&supervisor->lock);
}

bool supervisor_await(struct supervisor *supervisor, const char *name, int64_t timeout_ms) {
    struct timespec end = clock_deadline(timeout_ms);
    const struct slot *slot = lock_slot(supervisor, name);
    while (slot && !slot->settled && !supervisor->closed &&
           pthread_cond_timedwait(&supervisor->changed, &supervisor->lock, &end) == 0)
        continue;
    bool settled = !slot || slot->settled;
    pthread_mutex_unlock(&supervisor->lock);
    return settled;
}

struct doc *supervisor_status(struct supervisor *supervisor, const char *name, unsigned share,
                              struct arena *arena) {
    const struct slot *slot = lock_slot(supervisor, name);
    struct doc *status = slot && owns(supervisor, slot->definition, share)
                             ? describe(supervisor, slot, share, arena)
                             : NULL;
    pthread_mutex_unlock(&supervisor->lock);
    return status;
}
