/* pipeline_kind.h: pipeline files as definitions. */
#pragma once
#include "server/catalog.h"

/* `spec` is {text, folder, name, mode, parameters}: the file as written, where its relative paths
 * start, the name to use if it has none, and overrides. ${env:...} is the server's. `node` may be
 * NULL. Returns the pipeline's name, and tells whether it replaced one. NULL on failure. */
const char *pipeline_deploy(struct catalog *catalog, const struct environment *environment,
                            struct doc *spec, const char *node, bool *replaced, struct arena *arena,
                            struct error *err);
/* Deploys each file of a folder that is new or has changed. A bad one is logged and passed over.
 * In a cluster, one that belongs to one machine is pinned to this node. */
MUST_USE bool pipelines_deploy_folder(struct catalog *catalog,
                                      const struct environment *environment, const char *folder,
                                      struct error *err);
