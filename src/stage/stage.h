/* stage.h: what origins, processors and destinations have in common.
 *
 * A stage has a config, made once and then read-only, and an instance (`self`) while it runs.
 * After any failure the engine rolls the store back, closes every instance and opens new ones, so
 * an instance never has to undo anything. Callbacks run on the pipeline's own thread, but for those
 * that take a piece, which run on workers. Optional callbacks may be NULL. */
#pragma once
#include "base/clock.h"
#include "record/chunk.h"
#include "stage/effort.h"
#include "stage/option.h"
#include "store/store.h"
#include <stdatomic.h>

/* What a process offers its stages. Read-only; any pointer but `data_dir` may be NULL. */
struct environment {
    const char *data_dir; /* Embedded topics and indices, and caches, live under it. */
    const char *brokers;  /* The server's Kafka: `topic` stages then use it. */
    const struct doc *kafka_properties;
    const char *elasticsearch; /* The server's cluster: `index` stages then use it. */
    const struct doc *elasticsearch_options;
    const char *schema_registry;
};

/* What is known of a stream before it runs. */
struct shape {
    bool keyed;       /* Upserts and deletes. */
    bool tracked;     /* Each batch holds only what is new. False: everything, every time. */
    bool windowed;    /* It comes from a window, a closed window at a time. */
    bool many_tables; /* Each batch is of one of several tables. */
};

/* Given to `configure`, which checks the config and compiles what it needs. It touches nothing. */
struct setup {
    struct arena *arena; /* The plan's. */
    const struct environment *environment;
    const char *id, *folder;
    const struct doc *body; /* The options as written, for placing errors. */
    bool streaming;
    const struct shape *inputs; /* One for each `from`; none for an origin. */
    size_t input_count;
    const struct names *written; /* Every destination's target, once the plan is finished. */

    /* Results. `shape` starts as the union of the inputs, or as the origin's track_offsets. */
    struct shape shape;
    bool stateful;        /* It keeps state from batch to batch, so edits upstream can spoil it. */
    bool batch_scoped;    /* Its result depends on where batches are cut. */
    bool local;           /* It uses this machine's files, so it cannot move in a cluster. */
    bool ordered;         /* `process` or `encode` must see chunks one at a time, in input order. */
    bool expands;         /* It can emit several records for one. */
    bool ephemeral;       /* An origin that cannot resume: the pipeline keeps no state. */
    bool fixes_start;     /* An origin whose `open` may save where it starts: that is committed. */
    bool rewinds;         /* An origin that reads the same again once its state is put back. */
    bool sends_ahead;     /* A destination whose `send_ahead` is to be called. */
    bool per_table;       /* A destination with {table} in its target. */
    bool holds_result;    /* A destination that the changes to come could not fill again. */
    struct names outputs; /* A processor's named outputs, the first being the default. */
    const char *target;   /* "file:/a/b", "topic:t": what is read or written. Holds no secret. */
};

/* The batch being run. The engine writes it only between calls, but for the marked fields. */
struct batch {
    uint64_t checkpoint; /* The number that it will have. */
    uint64_t token;      /* Random, and stored with the seal. */
    int64_t started_us;
    bool last;         /* No batch follows soon: batch mode or --drain. An open last line counts. */
    bool after_reset;  /* The first since `weir reset`. */
    const char *table; /* Set by an origin of several tables in `poll`; borrowed until its next. */
    int64_t window_us; /* The windows to release in this round end here. NEVER if there are none. */
};

/* An instance's surroundings, valid from `open` to `close`. */
struct context {
    const char *pipeline, *id;
    const struct environment *environment;
    const struct batch *batch;
    /* The stage's own; what it writes is part of the checkpoint. The engine points it at another
     * space between batches when a processor's results go to a {table} each: do not keep it. */
    struct space *state;
    const char *folder;        /* For scratch files, which the stage removes. */
    const struct needs *needs; /* Of the stages downstream. */
    unsigned workers;          /* piece->worker is below this. */
    size_t memory;             /* This stage's share of --memory, for all workers together. */
    bool streaming;
    bool preview;               /* Nothing will be committed; cause no effect outside. */
    unsigned share, shares;     /* Read only partitions with `partition % shares == share`. */
    const atomic_bool *aborted; /* A forced stop: give up any long wait, with any error. */
    struct effort *effort;
    struct bell *bell; /* Ring it, from any thread, to end the wait for the next batch. */
};

struct stage_type {
    const char *name, *summary;
    const char *example; /* A few lines of YAML for help and reference. */
    const struct option_spec *options;
    size_t config_size;
    bool internal; /* Made by a front end; not offered in pipeline files. */
    bool (*configure)(void *config, struct setup *setup, struct error *err); /* Optional. */
    void (*release)(void *config); /* Optional. Also called after a failed `configure`. */
    /* Turns what is needed downstream (nothing, for a destination) into what this stage needs of
     * its inputs. NULL: whole records. */
    void (*needs)(const void *config, struct arena *arena, struct needs *needs);
    /* Optional: without it, `self` is the config. On failure `close` is called if *self is set. */
    bool (*open)(const void *config, const struct context *context, void **self, struct error *err);
    void (*close)(void *self);
};
