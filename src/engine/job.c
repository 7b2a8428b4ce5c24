/* job.c: the one run loop: when the next batch starts, and what follows a failure. */
#include "base/io.h"
#include "base/log.h"
#include "base/parallel.h"
#include "base/text.h"
#include "engine/figures.h"
#include "engine/monitor.h"
#include <inttypes.h>

#define IDLE_MIN_MS 10

struct job {
    const struct plan *plan;
    struct job_options options;
    pthread_t thread;
    struct controls controls;
    struct monitor monitor;
    atomic_int stop;
    atomic_bool triggered;
    /* For the job's thread alone. */
    struct run run;
    struct health health;
    bool pass_has_more; /* Some batch of this pass stopped at its max_batch_size. */
};

const char *job_state_name(enum job_state state) {
    static const char *const names[] = {"starting", "running",  "idle",  "retrying",
                                        "stopped",  "finished", "failed"};
    return names[state];
}

static void notify(struct job *job) {
    if (job->options.changed) job->options.changed(job->options.argument);
}

/* Only the owner of the lock may speak for the pipeline. */
static void save_health(const struct job *job) {
    if (job->run.plan && job->run.lock >= 0) health_save(&job->health, job->run.folder);
}

static void enter(struct job *job, enum job_state state) {
    job->health.state = state;
    job->health.batch_limit = job->controls.batch_limit;
    monitor_set_health(&job->monitor, &job->health);
}

/* Until the steady time `end_ms`, a stop or a trigger; or, with `heed_bell`, any ring. */
static void pause_until(struct job *job, int64_t end_ms, bool heed_bell) {
    while (!job->stop && !atomic_exchange(&job->triggered, false)) {
        int64_t left_ms = end_ms - clock_steady_ms();
        if (left_ms <= 0 || (bell_wait(&job->controls.bell, left_ms) && heed_bell)) return;
    }
}

static void wait_for_next_batch(struct job *job, int64_t started_ms, bool worked) {
    const struct plan *plan = job->plan;
    int64_t now_ms = clock_steady_ms(), wait_ms = plan->interval_ms;
    if (plan->fixed_period) {
        int64_t period_ms = MAX(plan->interval_ms, 1); /* A tick that came while busy is skipped. */
        wait_ms = period_ms - (now_ms - started_ms) % period_ms;
    } else if (!worked) {
        wait_ms = MAX(plan->idle_ms ? plan->idle_ms : plan->interval_ms, IDLE_MIN_MS);
    }
    int64_t due_us = plan->fixed_period ? NEVER : batch_due_us(&job->run);
    if (due_us != NEVER)
        wait_ms = MIN(wait_ms, MAX((due_us - clock_wall_us()) / 1000 + 1, IDLE_MIN_MS));
    if (!wait_ms) return;
    enter(job, JOB_IDLE);
    pause_until(job, now_ms + wait_ms, !worked && !plan->fixed_period);
}

static void note_success(struct job *job) {
    if (!job->health.error.error_class) return;
    log_info(job->plan->name, "working again");
    job->health = (struct health){0};
    enter(job, JOB_RUNNING);
    save_health(job);
    notify(job);
}

static bool start_run(struct job *job, struct error *err) {
    if (!run_open(&job->run, job->plan, &job->options, &job->controls, NULL, err)) return false;
    if (job->health.state == JOB_STARTING) save_health(job);
    if (!run_start(&job->run, err)) return false;
    if (job->run.recovered)
        log_info(job->plan->name, "finished the delivery of checkpoint %" PRIu64,
                 job->run.ledger.checkpoint);
    monitor_refresh(&job->monitor, &job->run, true);
    notify(job);
    return true;
}

/* Batch after batch, until the work is done, a stop is asked for, or something fails. */
static bool run_batches(struct job *job, struct error *err) {
    struct run *run = &job->run;
    bool worked = false;
    for (int64_t started_ms = clock_steady_ms();;) {
        struct batch_result result;
        if (!job->health.failures) enter(job, JOB_RUNNING);
        bool ok = batch_run(run, &result, err);
        if (result.checkpointed || (run->sealed && !run->provisional))
            monitor_count(&job->monitor, run);
        if (!ok) return false;
        monitor_refresh(&job->monitor, run, result.checkpointed);
        note_success(job);
        if (result.checkpointed) notify(job);
        worked |= result.checkpointed;
        job->pass_has_more |= result.more;
        if (job->stop && !(job->stop == STOP_CAUGHT_UP && result.unfinished)) return true;
        if (result.unfinished) continue;
        bool more = job->pass_has_more;
        job->pass_has_more = false;
        if (job->options.replay || result.ended) return true;
        /* Input that cannot resume is read to its end, in either mode. */
        bool hurries = job->options.drain || (job->plan->ephemeral && !job->plan->streaming);
        if (hurries && more) continue;
        if (more && !job->plan->streaming)
            log_info(job->plan->name, "stopped at `max_batch_size`; the next run goes on from "
                                      "there, and `weir run --drain` reads to the end");
        if (!job->plan->ephemeral && (job->options.drain || !job->plan->streaming)) return true;
        wait_for_next_batch(job, started_ms, worked);
        if (job->stop) return true;
        started_ms = clock_steady_ms();
        worked = false;
    }
}

/* Halves the batch, or after the seal the pieces. Else makes the failure irrecoverable. */
static bool shrink(struct job *job, struct error *err) {
    struct controls *controls = &job->controls;
    const char *obstacle = NULL;
    if (job->run.sealed) {
        if (controls->delivery_bytes <= KIB) obstacle = "even in the smallest pieces";
        controls->delivery_bytes /= 4;
    } else {
        uint64_t size =
            controls->batch_limit ? controls->batch_limit : MAX(controls->records_in, CHUNK_ROWS);
        if (size <= 1) obstacle = "even with one record in a batch";
        for (size_t i = 0; i < job->plan->stage_count; i++)
            if (job->plan->stages[i].setup.batch_scoped)
                obstacle = "a smaller batch would change the result";
        if (!obstacle) controls->batch_limit = size / 2;
    }
    if (!obstacle) return true;
    err->error_class = ERROR_IRRECOVERABLE;
    return error_prefix(err, "giving up (%s)", obstacle);
}

/* The wait before the next try; below zero if there will be none. */
static int64_t judge_failure(struct job *job, struct error *err) {
    const struct plan *plan = job->plan;
    /* What an origin that cannot resume has given is gone with the run. */
    if (plan->ephemeral) return -1;
    if (err->error_class == ERROR_ADJUST && shrink(job, err)) return 0;
    uint64_t failures = ++job->health.failures;
    bool exhausted = plan->retries >= 0 && failures >= (uint64_t)plan->retries;
    if (!plan->unattended && (err->error_class != ERROR_TEMPORARY || exhausted)) return -1;
    int64_t delay_ms = plan->retry_delay_ms, most_ms = MAX(plan->retry_delay_max_ms, delay_ms);
    for (uint64_t i = 1; i < MIN(failures, 64) && delay_ms < most_ms; i++) delay_ms *= 2;
    return MIN(delay_ms, most_ms);
}

/* Everything but the lock, which a job keeps while it waits to try again. */
static int close_run(struct job *job) {
    int lock = job->run.lock;
    job->run.lock = -1;
    monitor_refresh(&job->monitor, NULL, true);
    job->controls.records_in = job->controls.records_out = job->controls.rejects = 0;
    run_close(&job->run);
    return lock;
}

static void *run_job(void *argument) {
    struct job *job = argument;
    for (bool again = true; again;) {
        struct error err = {0};
        bool ok =
            start_run(job, &err) && run_batches(job, &err) && figures_end(&job->run, &err) &&
            (!job->run.uncommitted || job->controls.aborted || run_commit(&job->run, false, &err));
        int64_t delay_ms = -1;
        enum job_state state = job->stop ? JOB_STOPPED : JOB_FINISHED;
        if (!ok && !job->controls.aborted) {
            delay_ms = judge_failure(job, &err);
            state = delay_ms < 0 ? JOB_FAILED : JOB_RETRYING;
            job->health.error = err;
            job->health.error_ms = clock_wall_ms();
        }
        job->health.state = state;
        job->health.batch_limit = job->controls.batch_limit;
        save_health(job);
        int lock = close_run(job);
        if (state == JOB_FAILED) log_failure(LOG_LEVEL_ERROR, job->plan->name, &err);
        if (state == JOB_RETRYING) {
            log_warning(job->plan->name, "%s; trying again %s%s", err.message,
                        delay_ms ? "in " : "now", delay_ms ? show_duration(delay_ms).text : "");
            enter(job, state);
            notify(job);
            pause_until(job, clock_steady_ms() + delay_ms, false);
            if (job->stop) state = JOB_STOPPED;
        }
        io_close(lock);
        again = state == JOB_RETRYING;
        enter(job, state);
    }
    notify(job);
    monitor_end(&job->monitor);
    return NULL;
}

struct job *job_start(const struct plan *plan, const struct job_options *options) {
    struct job *job = NEW(struct job);
    job->plan = plan;
    if (options) job->options = *options;
    controls_init(&job->controls);
    monitor_init(&job->monitor, plan, job->options.watched);
    job->thread = thread_start("pipeline", run_job, job);
    return job;
}

void job_stop(struct job *job, enum job_stop how) {
    if (!job->stop || how != STOP_CAUGHT_UP) job->stop = (int)how;
    if (how == STOP_FORCED) job->controls.aborted = true;
    bell_ring(&job->controls.bell);
}

void job_trigger(struct job *job) {
    job->triggered = true;
    bell_ring(&job->controls.bell);
}

struct job_progress job_progress(struct job *job) {
    return monitor_progress(&job->monitor, &job->controls);
}

struct doc *job_status(struct job *job, struct arena *arena) {
    struct doc *status = monitor_status(&job->monitor, job->options.share, arena);
    figures_overlay(&job->controls, arena, status);
    return status;
}

bool job_wait(struct job *job, int64_t timeout_ms) {
    return monitor_wait(&job->monitor, timeout_ms);
}

void job_destroy(struct job *job) {
    if (!job) return;
    job_stop(job, STOP_FORCED);
    pthread_join(job->thread, NULL);
    monitor_destroy(&job->monitor);
    controls_destroy(&job->controls);
    free(job);
}
