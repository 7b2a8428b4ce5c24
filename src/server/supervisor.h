/* supervisor.h: one thread that starts and stops jobs until they match the definitions, and the
 * shares that this node owns. Any thread may call. */
#pragma once
#include "cluster/cluster.h"
#include "server/definition.h"

/* Whether its state is in Kafka, as against only in one node's data folder. */
static inline bool has_changelog(const struct cluster *cluster,
                                 const struct definition *definition) {
    return cluster && !definition->node;
}

struct supervisor_settings {
    const struct environment *environment; /* Borrowed. */
    struct job_options job;                /* Threads and memory. */
    struct cluster *cluster;               /* NULL: this node owns everything. */
    /* On the supervisor's thread: that revision's batch job is done. False: ask again. */
    bool (*finished)(void *argument, const char *name, uint64_t revision);
    void *argument;
};

struct supervisor *supervisor_create(const struct supervisor_settings *settings);
void supervisor_start(struct supervisor *supervisor);
void supervisor_stop(struct supervisor *supervisor); /* Stops the jobs gracefully, and waits. */
void supervisor_destroy(struct supervisor *supervisor);

void supervisor_define(struct supervisor *supervisor, struct str name,
                       struct str packed); /* Null deletes. */
struct definition *supervisor_get(struct supervisor *supervisor, const char *name,
                                  struct arena *arena);
struct definition **supervisor_list(struct supervisor *supervisor,
                                    struct arena *arena); /* Unsorted. */
void supervisor_wake(struct supervisor *supervisor);      /* Ownership has changed. */
/* Whether a job for that share of the definition with this id exists here. */
bool supervisor_is_running(struct supervisor *supervisor, uint64_t id, unsigned share);
void supervisor_trigger(struct supervisor *supervisor, const char *name);
/* Waits until this node's jobs for the name are as its definition asks. */
bool supervisor_await(struct supervisor *supervisor, const char *name, int64_t timeout_ms);
/* A share's status, with the `revision` that it is of. NULL if this node does not own it. */
struct doc *supervisor_status(struct supervisor *supervisor, const char *name, unsigned share,
                              struct arena *arena);
