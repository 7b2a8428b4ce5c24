/* run.h: a plan with its store and its stages open. It lasts until the first failure.
 * All of it belongs to the pipeline's thread, but for what flow.c says that workers touch. */
#pragma once
#include "engine/admin.h"
#include "engine/ledger.h"

#define MEMORY_DEFAULT (512 * MIB)

struct counts {
    uint64_t records_in, records_out, rejects;
};

/* What outlasts a run: the job's ways to steer it and to watch it. */
struct controls {
    struct bell bell;
    atomic_bool aborted;
    struct effort effort;
    atomic_bool effort_loaded;
    /* Of the batch in hand. */
    _Atomic uint64_t records_in, records_out, rejects, bytes_read, bytes_total;
    /* For the pipeline's thread alone. */
    uint64_t batch_limit; /* After ERROR_ADJUST; else 0. */
    size_t delivery_bytes;
    bool warned_of_fields;
};

struct instance {
    const struct plan_stage *stage;
    struct context context;
    void *self;
    bool open;
    struct counts counts; /* Of the batch in hand. */
    atomic_bool *seen;    /* For each of stage->named: whether some record had it. */
    atomic_bool sampled;  /* Whoever sets this writes the next. */
    char *field_names;    /* The fields of an early record, each ended by a zero; then another. */

    struct poll poll;       /* An origin's. */
    bool changed;           /* Untracked: some poll since it was last read found it fresh. */
    bool cut_short;         /* Its last batch ended before its range did. */
    uint64_t range_records; /* Read so far of a range that takes several batches. */

    struct window_progress progress; /* A window's. */
    bool releases;                   /* Its earliest window may go. */

    struct spool *spool;    /* A destination's. */
    struct buffer gathered; /* Small pieces of output, on their way to being one frame. */
    struct tag tag;         /* As it stands there. */
};

struct run {
    const struct plan *plan;
    struct job_options options;
    struct controls *controls;
    const struct preview *preview; /* Or NULL. */
    char *folder;
    bool temporary; /* The folder and the store are this run's own. */
    int lock;
    struct store *store;
    struct ledger ledger;
    bool sealed;             /* A checkpoint is sealed, and not yet complete. */
    bool recovered;          /* It began by finishing one. */
    bool delivered_untagged; /* To a destination that would not notice a repeat. */
    bool outlined;           /* The store has this definition's outline. */
    bool uncommitted;     /* The store holds a completion that the journal has not yet recorded. */
    struct buffer before; /* Empty unless the batch in hand may be provisional. */
    bool provisional;     /* Some of its output is not in the spool. */
    bool withdrawn;       /* The last checkpoint was such a one, and was withdrawn. */
    struct batch batch;
    char *sealed_table; /* Behind batch.table, during a recovery. */
    struct instance *instances;
    struct flow *flow;
    bool resumed;       /* The last batch was cut short of its range. */
    char *first_reject; /* Of the batch in hand, in words; or NULL. */
};

void controls_init(struct controls *controls);
void controls_destroy(struct controls *controls);

/* Takes the lock and opens the store. `run` must be closed even if this fails. */
MUST_USE bool run_open(struct run *run, const struct plan *plan, const struct job_options *options,
                       struct controls *controls, const struct preview *preview, struct error *err);
/* Finishes a sealed checkpoint, checks for edits, and opens every stage. */
MUST_USE bool run_start(struct run *run, struct error *err);
void run_close(struct run *run); /* Discards what is not committed. */
/* Commits the store, through the journal if there is one. */
MUST_USE bool run_commit(struct run *run, bool durable, struct error *err);

/* instance.c */
static inline const struct processor_type *processor_of(const struct instance *instance) {
    return instance->stage->role == ROLE_PROCESSOR ? instance->stage->processor : NULL;
}
MUST_USE bool instance_open(struct run *run, struct instance *instance,
                            const struct plan_stage *stage, struct error *err);
void instance_close(struct instance *instance);
MUST_USE bool instance_spool_gathered(struct instance *destination, struct error *err);
/* Names the stage in a failure of its own. Returns false. */
bool stage_failed(const struct plan_stage *stage, struct error *err);

/* batch.c */
struct batch_result {
    bool checkpointed;
    bool unfinished; /* The next batch belongs to this pass: more tables, or the rest of a range. */
    bool more;       /* An origin stopped at its max_batch_size. */
    bool ended;      /* No origin will ever give more. */
};
/* Polls, runs and checkpoints one batch, if there is anything to do. */
MUST_USE bool batch_run(struct run *run, struct batch_result *result, struct error *err);
int64_t batch_due_us(struct run *run); /* When a processor's timer wants one; or NEVER. */

/* rounds.c */
MUST_USE bool rounds_run(struct run *run, struct error *err);

/* checkpoint.c */
MUST_USE bool checkpoint_make(struct run *run, struct error *err);    /* Seal, deliver, complete. */
MUST_USE bool checkpoint_recover(struct run *run, struct error *err); /* If one is sealed. */
MUST_USE bool checkpoint_discard(struct run *run, struct error *err); /* For a reset. */
struct spool *checkpoint_spool(const struct run *run, size_t stage);
char *checkpoint_spool_path(const struct run *run, size_t stage); /* The caller frees it. */

/* sealed.c */
/* Stores what a later process needs to deliver the spools, whatever its definition says by then. */
MUST_USE bool sealed_save(struct run *run, struct error *err);
/* Calls `deliver` with each destination of the sealed checkpoint, if any, open as it was defined.
 */
typedef bool deliver_fn(struct run *run, struct instance *destination, const char *spool_path,
                        struct str manifest, struct error *err);
MUST_USE bool sealed_visit(struct run *run, deliver_fn *deliver, struct error *err);
MUST_USE bool sealed_clear(struct run *run, struct error *err);

/* provisional.c */
int64_t provisional_deadline_ms(const struct run *run);              /* For a poll. */
MUST_USE bool provisional_begin(struct run *run, struct error *err); /* Before a batch reads. */
MUST_USE bool provisional_save(struct run *run, struct error *err);  /* With the seal. */
/* For a sealed checkpoint that its destination has not begun. Sets run->withdrawn if it applies. */
MUST_USE bool provisional_withdraw(struct run *run, struct error *err);

/* tags.c */
/* Reads a destination's tag and checks that the store knows it. `sealed` may be NULL. */
MUST_USE bool tags_check(struct run *run, struct instance *instance, const struct tag *sealed,
                         struct error *err);
MUST_USE bool tags_remember(struct run *run, const struct instance *instance, struct error *err);

/* edits.c */
MUST_USE bool edits_check(struct run *run, struct error *err);
MUST_USE bool edits_remember(struct run *run, struct error *err);

/* fields.c */
void fields_watch(struct instance *instance, struct chunk *chunk); /* On any worker. */
void fields_warn(struct run *run);

/* replay.c */
MUST_USE bool replay_rejects(struct run *run, bool *any, struct error *err);
/* Feeds JSON Lines in place of an origin's input. */
MUST_USE bool replay_text(struct run *run, size_t origin, struct str text, struct error *err);
