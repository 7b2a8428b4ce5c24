/* ingest_store.h: the ingest pipelines of embedded indices, in DATA_DIR/ingest.json. Any thread. */
#pragma once
#include "base/doc.h"

/* A map by name. NULL on failure. A NULL `pipeline` deletes. */
struct doc *ingest_load(const char *data_dir, struct arena *arena, struct error *err);
MUST_USE bool ingest_store(const char *data_dir, const char *name, const struct doc *pipeline,
                           struct arena *arena, struct error *err);
