/* figures.h: what a transform's `_stats` shows: the stages' effort, and its own checkpoints.
 *
 * A transform's checkpoint is a whole pass that changed a row, or its first. It may take several of
 * the engine's. These do nothing unless plan->keeps_figures. A reset forgets the figures. */
#pragma once
#include "engine/run.h"

MUST_USE bool figures_load(struct run *run, struct error *err); /* Once for a job. */
/* These write to the store's open transaction. */
MUST_USE bool figures_seal(struct run *run, struct error *err);
MUST_USE bool figures_complete(struct run *run, struct error *err);
MUST_USE bool figures_end(struct run *run, struct error *err); /* After the last batch. */

/* Adds `figures` to a status: {effort, last, next, average}. An effort is a list, by effort_kind.
 */
void figures_describe(const struct plan *plan, struct store *store, struct arena *arena,
                      struct doc *status);
/* Brings that effort up to date. Any thread. */
void figures_overlay(const struct controls *controls, struct arena *arena, struct doc *status);
/* From the effort of `owner`, which is such figures or their `last`, or NULL. */
int64_t figures_amount(const struct doc *owner, enum effort_kind kind);
