/* local.h: a pipeline file named on the command line, as a plan. */
#pragma once
#include "cli/cli.h"
#include "engine/job.h"

extern const struct flag override_flags[]; /* --mode and --param. */
extern const struct flag local_flags[];    /* Those, --data-dir and --elasticsearch. */
extern const struct flag budget_flags[];   /* --threads and --memory. */
extern const struct flag log_flags[];      /* --log-format and --log-level. */

struct local {
    const char *path;
    struct str text;
    struct doc *root; /* With its parameters replaced. */
    struct plan *plan;
};

/* Reads a pipeline file into the arena. Null on failure. */
struct str local_read(struct arena *arena, const char *path, struct error *err);
/* Prints what is wrong, if anything. All but the plan lives in the invocation's arena. */
MUST_USE bool local_load(struct invocation *invocation, const char *path, struct local *local);
/* Prints an error, at its place in the file if it has one, and returns the exit status. */
int local_fail(const struct local *local, const struct error *err);
typedef int local_action(struct invocation *invocation, const struct local *local);
/* Loads the file of the first operand, calls `action`, and destroys the plan. */
int local_with(struct invocation *invocation, local_action *action);
/* The same, for a command on saved state, which a run with --mode streaming may have left. */
int local_with_state(struct invocation *invocation, local_action *action);

MUST_USE bool budget_flags_read(const struct invocation *invocation, struct job_options *options,
                                struct error *err);
MUST_USE bool log_flags_apply(const struct invocation *invocation, bool timestamps,
                              struct error *err);
/* Runs the plan to its end with a progress bar, stops it on a signal, prints the summary line and
 * returns the exit status. */
int local_run(const struct invocation *invocation, const struct local *local,
              const struct job_options *options);
