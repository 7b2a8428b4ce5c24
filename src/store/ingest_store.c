/* ingest_store.c: the ingest pipelines, as one JSON file. */
#include "store/ingest_store.h"
#include "base/io.h"
#include <pthread.h>

#define INGEST_FORMAT 1

struct doc *ingest_load(const char *data_dir, struct arena *arena, struct error *err) {
    const char *path = arena_printf(arena, "%s/ingest.json", data_dir);
    if (!io_exists(path)) return doc_new(arena, DOC_MAP);
    struct buffer text = {0};
    struct doc *file = io_read_file(path, 256 * MIB, &text, err)
                           ? doc_parse(arena, arena_copy(arena, buffer_str(&text)), err)
                           : NULL;
    buffer_release(&text);
    if (doc_int(doc_get(file, "format"), 0) == INGEST_FORMAT &&
        doc_is(doc_get(file, "pipelines"), DOC_MAP))
        return doc_get(file, "pipelines");
    if (file)
        error_set(err, ERROR_IRRECOVERABLE, "%s is in a format that this release does not know",
                  path);
    return NULL;
}

bool ingest_store(const char *data_dir, const char *name, const struct doc *pipeline,
                  struct arena *arena, struct error *err) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    struct doc *all = ingest_load(data_dir, arena, err);
    if (all) doc_remove(all, name);
    if (all && pipeline) doc_set(arena, all, name, doc_copy(arena, pipeline));
    bool ok = all && io_replace_file(arena_printf(arena, "%s/ingest.json", data_dir),
                                     str_of(arena_printf(arena, "{\"format\":%d,\"pipelines\":%s}",
                                                         INGEST_FORMAT, doc_json(arena, all))),
                                     0600, err);
    pthread_mutex_unlock(&lock);
    return ok;
}
