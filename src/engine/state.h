/* state.h: where a pipeline's state is, on disk and within its store. */
#pragma once
#include "engine/plan.h"

/* The store's spaces. */
#define SPACE_ENGINE "engine"   /* The ledger, the sealed checkpoint, the definition's outline. */
#define SPACE_TAGS "tags"       /* The last tag given to each destination. */
#define SPACE_REJECTS "rejects" /* By number. */
#define SPACE_SPOOLS "spools"   /* Under a journal, the frames of sealed spools. */
#define SPACE_STAGES "stage"    /* Its children are the stages'. */

#define SEALED_KEY STR("sealed")           /* In SPACE_ENGINE. */
#define PROVISIONAL_KEY STR("provisional") /* Beside it, if the seal may be withdrawn. */

/* Files in the pipeline's folder. */
#define FILE_STATE "state.db"
#define SPOOL_PREFIX "spool-"
#define FILE_LOCK "lock"
#define FILE_HEALTH "health.json"

struct space *stage_space(struct store *store, const struct plan_stage *stage);
/* The caller frees it. A null `file` gives the folder. */
char *state_path(const struct plan *plan, unsigned share, const char *file);
struct store *state_read(const struct plan *plan, unsigned share, struct error *err);
