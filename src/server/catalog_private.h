/* catalog_private.h: what the catalog's files share. */
#pragma once
#include "base/map.h"
#include "server/supervisor.h"

#define STOP_WAIT_MS 60000

struct catalog {
    struct catalog_settings settings;
    int lock_file;
    struct store *store;     /* The definitions; NULL in a cluster, whose board holds them. */
    struct cluster *cluster; /* Or NULL. */
    struct supervisor *supervisor;
    bool started;
    pthread_mutex_t changing; /* catalog_lock. Recursive, as a put takes it too. */
    pthread_mutex_t lock;     /* Guards `board`. */
    struct map board; /* Statuses, logs, and parts of modules not yet whole: struct buffer. */
};

/* placement.c */
/* Checks that a plan may run in the cluster, and sets the shares of a new definition. */
MUST_USE bool placement_choose(struct catalog *catalog, const struct plan *plan,
                               struct definition *definition, struct error *err);
void placement_forget(struct catalog *catalog, const struct definition *definition);
/* Fails (409) if the definition is pinned to another node. */
MUST_USE bool placement_check_here(const struct catalog *catalog,
                                   const struct definition *definition, struct error *err);

/* module_logs.c */
void module_logs_answer(struct catalog *catalog, struct str name, struct str question);

/* catalog.c */
MUST_USE bool module_store(const struct catalog *catalog, const char *module, struct str bytes,
                           struct error *err);
