/* admin.h: looking at and changing a pipeline's saved state, which is in
 * DATA_DIR/pipelines/NAME/. What only reads works beside a running job, in any process. */
#pragma once
#include "engine/job.h"

char *admin_folder(const struct plan *plan, unsigned share); /* The caller frees it. */

/* { name, kind, mode, state, checkpoint, records_in, records_out, rejects, failures,
 *   last_error: {message, hint, class, time} | null, reduced_batch_size: N | null, lag,
 *   origins: [{id, kind, offset, lag, ...}],
 *   stages: [{id, role, kind, from: [id], records_in, records_out, rejects}],
 *   checkpoints: [{checkpoint, time_ms, duration_ms, records_in, records_out, rejects}] }
 * `state` is a job_state_name, or "new". Counts are since the last reset; `rejects` is those held.
 * A stage's counts and the recent checkpoints come only from job_status. */
struct doc *admin_status(const struct plan *plan, unsigned share, struct arena *arena,
                         struct error *err);

/* Calls `visit` with {stage, reason, position, raw, checkpoint, time} as a line of JSON, oldest
 * first, until it returns false. Bytes that are not UTF-8 also come as `raw_base64`. */
MUST_USE bool admin_rejects(const struct plan *plan, unsigned share,
                            bool (*visit)(void *argument, struct str line), void *argument,
                            struct error *err);

/* Fails as a run would, if the plan is an edit that spoils the saved state. */
MUST_USE bool admin_check_edits(const struct plan *plan, struct error *err);

/* These take the pipeline's lock, and finish a sealed checkpoint first. `options` may be NULL. */
MUST_USE bool admin_purge_rejects(const struct plan *plan, const struct job_options *options,
                                  uint64_t *purged, struct error *err);
MUST_USE bool admin_reset(const struct plan *plan, const struct job_options *options,
                          struct error *err);

/* Runs one batch on empty, temporary state, delivers nothing, and shows what each stage emitted
 * (for a destination, received). Calls come on the calling thread, in order. */
struct preview {
    uint64_t limit;     /* Records per origin; 0 for all. */
    bool close_windows; /* Release open windows too. */
    /* Optional: a JSON Lines text to use in place of this origin's input; null to read it. */
    struct str (*input)(void *argument, const struct plan_stage *origin);
    void (*chunk)(void *argument, const struct plan_stage *stage, struct chunk *chunk);
    void (*reject)(void *argument, const struct plan_stage *stage, struct str line);
    void *argument;
};
MUST_USE bool admin_preview(const struct plan *plan, const struct preview *preview,
                            struct error *err);
