/* catalog.h: a server's definitions, of all kinds, and the jobs that run them. A definition says
 * what should be; a supervisor makes it so, here or on whichever node owns it. Any thread. */
#pragma once
#include "engine/job.h"

struct definition {
    const char *name;   /* One name space for all kinds. */
    const char *kind;   /* As plan->kind: "pipeline", "transform" or "elasticsearch". */
    struct doc *spec;   /* The kind's own. A change of it, or of the module, restarts the job. */
    struct doc *notes;  /* The kind's own too, or NULL; a change restarts nothing. */
    const char *module; /* From catalog_add_module; or NULL. */
    const char *node;   /* In a cluster, the node that it is pinned to; or NULL. */
    bool enabled;       /* It should run. Cleared when a batch job finishes. */
    enum job_stop stop; /* How to stop it when it is not. 0 is graceful. */

    /* The catalog's. `id` is new for each new name, or name deleted and used again. */
    uint64_t id, starts;
    unsigned shares;
};

/* A new kind is one line in server/kinds.def. */
struct kind {
    const char *name;
    /* A finished plan, named as the definition. It must not call the catalog. It is called at each
     * put that enables the definition, and at each start. NULL on failure. */
    struct plan *(*compile)(const struct definition *definition, const char *module_path,
                            const struct environment *environment, struct error *err);
};

struct catalog_settings {
    const struct environment *environment; /* Borrowed. */
    struct job_options job;
    const char *cluster, *node; /* Used when the environment has brokers. */
};

struct catalog *catalog_open(const struct catalog_settings *settings, struct error *err);
void catalog_close(struct catalog *catalog); /* Stops the jobs gracefully. Accepts NULL. */
const char *catalog_node(const struct catalog *catalog); /* Its name in a cluster; else NULL. */
/* In a cluster, hears all that the other nodes have defined. */
MUST_USE bool catalog_catch_up(struct catalog *catalog, struct error *err);

/* Hold this around a get and the put that depends on it, and never around catalog_await. */
void catalog_lock(struct catalog *catalog);
void catalog_unlock(struct catalog *catalog);

/* Copies, in the arena. `kind` may be NULL for any. The list is by name, and ends in NULL. */
struct definition *catalog_get(struct catalog *catalog, const char *kind, const char *name,
                               struct arena *arena);
struct definition **catalog_list(struct catalog *catalog, const char *kind, struct arena *arena);
/* As catalog_get, of any kind. NULL on failure (404). */
struct definition *catalog_need(struct catalog *catalog, const char *name, struct arena *arena,
                                struct error *err);
/* Its plan, which the caller destroys. */
struct plan *catalog_compile(struct catalog *catalog, const struct definition *definition,
                             struct error *err);
/* Stores a module by its content, and returns the name to give as `module`. NULL on failure. */
const char *catalog_add_module(struct catalog *catalog, struct str bytes, struct arena *arena,
                               struct error *err);
/* Removes it from this node unless a definition uses it. In a cluster, modules stay. */
void catalog_drop_module(struct catalog *catalog, const char *module);
/* Creates or replaces, durably. Add 1 to `starts` to restart a job that has failed. A name that
 * another kind has is refused with 409. */
MUST_USE bool catalog_put(struct catalog *catalog, const struct definition *definition,
                          struct error *err);
/* Stops it by force, and forgets its state and logs. A missing name is no failure. */
MUST_USE bool catalog_delete(struct catalog *catalog, const char *name, struct error *err);
/* Waits until its jobs have opened their stages, failed or stopped, as the definition asks. */
bool catalog_await(struct catalog *catalog, const char *name, int64_t timeout_ms);
void catalog_trigger(struct catalog *catalog, const char *name); /* See job_trigger. */

/* As admin_status, summed over its shares, with `enabled` and `shares`: [{share, node, state, lag,
 * origins}]. An origin's `offset` and `checkpoints` hold every share's entries. `state` is
 * "stopping" while a job that should not run still does. NULL on failure (404 for an unknown name).
 */
struct doc *catalog_status(struct catalog *catalog, const char *name, struct arena *arena,
                           struct error *err);
MUST_USE bool catalog_rejects(struct catalog *catalog, const char *name,
                              bool (*visit)(void *argument, struct str line), void *argument,
                              struct error *err);
/* As module_output_read, with the newest of each other node that runs it. NULL on failure. */
struct doc *catalog_logs(struct catalog *catalog, const char *name, int64_t after_us,
                         struct arena *arena, struct error *err);

/* Each stops the job, acts, and lets it go on if it was enabled. Do not hold the lock. */
enum upkeep { UPKEEP_RESET, UPKEEP_REPLAY, UPKEEP_PURGE };
MUST_USE bool catalog_upkeep(struct catalog *catalog, const char *name, enum upkeep action,
                             struct error *err);
