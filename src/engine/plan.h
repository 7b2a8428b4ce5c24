/* plan.h: a checked, read-only graph of stages. Every way in compiles to one:
 * plan_create, set the settings, plan_add for each stage, plan_finish. */
#pragma once
#include "engine/registry.h"

enum on_reject {
    ON_REJECT_KEEP,
    ON_REJECT_STOP,
    ON_REJECT_RETRY, /* Fail the checkpoint as temporary, as Redpanda does. */
};

struct plan_input {
    size_t stage; /* An index into plan->stages. */
    unsigned output;
};

struct plan_stage {
    enum role role;
    union {
        const struct stage_type *type;
        const struct origin_type *origin;
        const struct processor_type *processor;
        const struct destination_type *destination;
    };
    const char *id; /* Given, or its kind, with a number from the second of a kind on. */
    const struct doc *body, *from, *place;
    void *config;
    struct origin_common common;
    struct plan_input *inputs;
    size_t input_count;
    struct setup setup;   /* As `configure` left it. */
    struct needs named;   /* The fields that it names itself. */
    const bool *upstream; /* See plan_reaches. */
    struct needs needs;   /* Of the stages downstream. */
};

struct plan {
    struct arena arena; /* Holds the plan and its definition. */
    struct environment environment;
    const char *name, *folder;
    const char *kind; /* "pipeline" (the default), "transform" (Wasm) or "elasticsearch". */

    /* Settings, with the defaults of a pipeline file. */
    bool streaming;
    int64_t interval_ms;
    int64_t idle_ms; /* Between polls that find nothing, unless the bell rings. 0: the interval. */
    bool fixed_period; /* The interval runs from start to start, and no bell cuts it short. */
    enum on_reject on_reject;
    bool allow_all_rejected; /* A first batch of nothing but rejects is no failure. */
    int64_t retries;         /* Failures in a row that end it; -1 for never. */
    int64_t retry_delay_ms, retry_delay_max_ms;
    bool unattended;    /* Retry every class of failure. */
    bool allow_edits;   /* The front end decides which edits spoil state. */
    bool keeps_figures; /* See engine/figures.h. */
    bool adopts_tags;   /* With no state, a destination's tag is that of a deleted namesake. */

    /* After plan_finish, each stage comes after those that it reads. */
    struct plan_stage *stages;
    size_t stage_count;
    struct names written;            /* The destinations' targets. */
    bool stateful, local, ephemeral; /* Of any stage. */
};

/* Copies the strings. `folder` is where relative paths start. */
struct plan *plan_create(const char *name, const char *folder,
                         const struct environment *environment);
/* `id` and `from` may be NULL; `place` is where errors about the stage as a whole point. The trees
 * must live in plan->arena. Add origins, then processors, then destinations. */
MUST_USE bool plan_add(struct plan *plan, enum role role, const char *kind, const struct doc *id,
                       const struct doc *from, const struct doc *body, const struct doc *place,
                       struct error *err);
/* Links, configures and checks the stages, touching nothing. */
MUST_USE bool plan_finish(struct plan *plan, struct error *err);
/* Parses and configures one stage whose inputs have these shapes. */
MUST_USE bool plan_configure(struct plan *plan, struct plan_stage *stage,
                             const struct shape *inputs, struct error *err);
/* Whether records can flow from one stage to the other. A stage reaches itself. */
static inline bool plan_reaches(const struct plan *plan, size_t from, size_t to) {
    return plan->stages[to].upstream[from];
}
void plan_destroy(struct plan *plan); /* Accepts NULL. */
