/* index_writer.h: writes that go through ingest pipelines and mappings, in one transaction. */
#pragma once
#include "store/index.h"

struct index_writer {
    struct index_view view;
    const char *data_dir;
    struct arena arena, scratch;
    struct mapper *mapper;
    struct doc *pipelines;
    const char *default_pipeline, *final_pipeline;
    uint64_t id_base, id_count;
    bool open;
    bool broken; /* The last failure was the store's, and not one document's. */
};
enum write_kind { WRITE_INDEX, WRITE_CREATE, WRITE_UPDATE, WRITE_DELETE };
struct write {
    enum write_kind kind;
    struct str id, body;  /* A null id is generated. The body is not checked yet. */
    const char *pipeline; /* Or NULL. */
    /* Results. They and a new `id` last until the next write. */
    const char *result;
    int64_t sequence, version;
};
/* Creates the index if need be. Call writer_end even after a failure. */
MUST_USE bool writer_begin(struct index_writer *writer, const char *data_dir, const char *name,
                           struct error *err);
MUST_USE bool writer_apply(struct index_writer *writer, struct write *write, struct error *err);
MUST_USE bool writer_end(struct index_writer *writer, bool ok, struct error *err);
