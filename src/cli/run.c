/* run.c: `weir run`, with its progress bar, signals and summary line. */
#include "base/log.h"
#include "base/text.h"
#include "cli/local.h"
#include "cli/terminal.h"
#include "server/listener.h"
#include "server/metrics.h"
#include <signal.h>
#include <unistd.h>

enum { TICK_MS = 200, BAR_CELLS = 20 };

static atomic_int signals;
static atomic_bool bar_shown;

static void on_signal(int number) {
    (void)number;
    /* To the checkpoint, a second signal is a crash: the batch in hand is repeated. */
    if (atomic_fetch_add(&signals, 1) > 0) _exit(EXIT_FAILED);
}

static void clear_bar(void) {
    if (atomic_exchange(&bar_shown, false)) fputs("\r\033[K", stderr);
}

static void draw_bar(const struct job_progress *progress, int64_t batch_ms, int64_t run_ms) {
    struct buffer line = {0};
    uint64_t read = progress->bytes_read, total = progress->bytes_total;
    if (progress->state == JOB_RUNNING && read && read <= total) {
        double done = (double)read / (double)total, seconds = (double)MAX(batch_ms, 1) / 1000;
        buffer_add_char(&line, '[');
        for (int cell = 0; cell < BAR_CELLS; cell++)
            buffer_add_char(&line, cell < (int)(done * BAR_CELLS) ? '#' : '-');
        buffer_printf(&line, "] %3d%%  %s/s  %s left", (int)(done * 100),
                      show_size((uint64_t)((double)read / seconds)).text,
                      show_duration((int64_t)((double)batch_ms * (1 - done) / done)).text);
    } else {
        buffer_printf(&line, "%s: %s in (%s/s), %s out", job_state_name(progress->state),
                      show_count(progress->records_in).text,
                      show_count(progress->records_in * 1000 / (uint64_t)MAX(run_ms, 1)).text,
                      show_count(progress->records_out).text);
    }
    fprintf(stderr, "\r%.*s\033[K", (int)MIN(line.size, terminal_width(stderr) - 1), line.data);
    atomic_store(&bar_shown, true);
    buffer_release(&line);
}

static void watch(struct job *job, const char *name, bool with_bar, int64_t started_ms) {
    bool stopping = false;
    uint64_t checkpoints = 0;
    for (int64_t batch_started_ms = started_ms; !job_wait(job, TICK_MS);) {
        if (!stopping && atomic_load(&signals)) {
            stopping = true;
            job_stop(job, STOP_GRACEFUL);
            log_info(name, "stopping after the batch in hand; signal again to stop at once");
        }
        if (!with_bar) continue;
        struct job_progress progress = job_progress(job);
        int64_t now_ms = clock_steady_ms();
        if (progress.state != JOB_RUNNING || progress.checkpoints != checkpoints)
            batch_started_ms = now_ms - TICK_MS / 2;
        checkpoints = progress.checkpoints;
        draw_bar(&progress, now_ms - batch_started_ms, now_ms - started_ms);
    }
    clear_bar();
}

static void summarise(const struct local *local, const struct job_progress *progress,
                      int64_t elapsed_ms) {
    struct buffer line = {0};
    bool failed = progress->state == JOB_FAILED;
    buffer_printf(&line, "%s%s in, %s out, %s rejected, in %s",
                  failed                  ? "failed; "
                  : progress->checkpoints ? ""
                                          : "nothing new; ",
                  show_count(progress->records_in).text, show_count(progress->records_out).text,
                  show_count(progress->rejects).text, show_duration(elapsed_ms).text);
    if (progress->checkpoint && !local->plan->ephemeral)
        buffer_printf(&line, " (checkpoint %s)", show_count(progress->checkpoint).text);
    if (progress->rejects && !local->plan->ephemeral)
        buffer_printf(&line, "; see `weir rejects %s`", local->path);
    log_info(local->plan->name, "%s", buffer_text(&line));
    buffer_release(&line);
}

/* `argument` points at the job, which starts before the listener and outlives it. */
static void write_metrics(void *argument, struct response *response) {
    struct arena arena = {0};
    struct doc *statuses = doc_new(&arena, DOC_LIST);
    doc_push(&arena, statuses, job_status(*(struct job **)argument, &arena));
    metrics_write(response, statuses);
    arena_release(&arena);
}

int local_run(const struct invocation *invocation, const struct local *local,
              const struct job_options *options) {
    struct job *job = NULL;
    struct error err = {0};
    const char *metrics_address = flag_text(invocation, "metrics", NULL);
    struct listener_settings settings = {.address = metrics_address,
                                         .guard.token = flag_token(invocation),
                                         .body_bytes_max = KIB,
                                         .environment = &local->plan->environment,
                                         .only_page = write_metrics,
                                         .argument = &job};
    struct listener *listener = metrics_address ? listener_open(&settings, &err) : NULL;
    if (metrics_address && !listener) return cli_fail(&err);

    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    /* Records printed to the same terminal would run into the bar. */
    bool with_bar = terminal_width(stderr) && !str_is(str_of(getenv("TERM")), "dumb");
    for (size_t i = 0; i < local->plan->stage_count; i++)
        if (strcmp(local->plan->stages[i].type->name, "stdout") == 0 && terminal_width(stdout))
            with_bar = false;
    log_set_before_line(clear_bar);

    int64_t started_ms = clock_steady_ms();
    job = job_start(local->plan, options);
    if (listener && listener_start(listener, NULL, &err))
        log_info(local->plan->name, "metrics are at %s/_weir/metrics", listener_url(listener));
    else if (listener)
        log_failure(LOG_LEVEL_WARNING, local->plan->name, &err);
    watch(job, local->plan->name, with_bar, started_ms);
    struct job_progress progress = job_progress(job);
    listener_close(listener);
    job_destroy(job);
    summarise(local, &progress, clock_steady_ms() - started_ms);
    if (progress.state != JOB_FAILED) return EXIT_DONE;
    return progress.error.error_class == ERROR_DEFINITION ? EXIT_USAGE : EXIT_FAILED;
}

static int run_file(struct invocation *invocation, const struct local *local) {
    struct job_options options = {.drain = flag_given(invocation, "drain")};
    struct error err = {0};
    if (!budget_flags_read(invocation, &options, &err) || !log_flags_apply(invocation, false, &err))
        return cli_fail(&err);
    return local_run(invocation, local, &options);
}

static int run(struct invocation *invocation) {
    return local_with(invocation, run_file);
}

static const struct flag flags[] = {
    {.name = "drain", .help = "Run batches without waiting until all is read, then exit."},
    {.name = "metrics",
     .value = "HOST:PORT",
     .help = "Serve Prometheus metrics there. Any address but loopback needs $WEIR_TOKEN."},
    {.include = local_flags},
    {.include = budget_flags},
    {.include = log_flags},
    {0},
};

const struct command command_run = {
    .name = "run",
    .operands = "FILE",
    .summary = "Run a pipeline from where it last stopped.",
    .details = "SIGINT or SIGTERM stops it after the batch in hand, with exit status 0. A second "
               "signal stops it at once, and the next run repeats that batch.",
    .flags = flags,
    .run = run,
};
