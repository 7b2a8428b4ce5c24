/* index.h: embedded indices: documents by id and by write order, in DATA_DIR/indices/NAME.db.
 *
 * Every write, a delete too, gives its document the next sequence number. Deleting an index deletes
 * each document and keeps the file, so that readers still learn what went. Any thread or process
 * may call. A `struct index` lasts until indices_close. */
#pragma once
#include "search/field.h"
#include "search/names.h"

struct index;

struct stored {
    struct document document; /* A null `source` is a delete. */
    int64_t sequence, version;
};

/* An index as it was when it was looked up. `meta` is {aliases, mappings, settings};
 * `settings.uuid` tells it from any other that has had its name. */
struct index_view {
    const char *name;
    struct index *index;
    struct doc *meta;
};
struct index_views {
    struct index_view *items;
    size_t count;
};
static inline const char *index_uuid(const struct index_view *view) {
    return doc_text(doc_path(view->meta, "settings.uuid"), "");
}

/* index.c. Without `create`, *out is NULL if the index has no file. */
MUST_USE bool index_open(const char *data_dir, const char *name, bool create, struct index **out,
                         struct error *err);
void indices_close(void); /* When no thread uses any. */
/* *meta is NULL if the index does not exist. */
MUST_USE bool index_meta(struct index *index, struct arena *arena, struct doc **meta,
                         struct error *err);
MUST_USE bool index_last_sequence(struct index *index, int64_t *sequence, struct error *err);
/* Up to `limit` writes in (after, until], in order; fewer if they are large, but none only at the
 * end. */
MUST_USE bool index_read(struct index *index, int64_t after, int64_t until, size_t limit,
                         struct arena *arena, struct stored **items, size_t *count,
                         struct error *err);
/* Visits each document that is alive, up to the write `until`. `scratch` lasts for the visit. */
typedef bool index_visit_fn(void *argument, const struct stored *stored, struct arena *scratch,
                            struct error *err);
MUST_USE bool index_scan(struct index *index, int64_t until, index_visit_fn *visit, void *argument,
                         struct error *err);
MUST_USE bool index_get(struct index *index, struct str id, struct arena *arena, struct stored *out,
                        struct error *err);
/* Small values kept beside the documents. `value` is null if there is none. */
MUST_USE bool index_note(struct index *index, const char *name, struct arena *arena,
                         struct str *value, struct error *err);
MUST_USE bool index_delete(struct index *index, struct error *err); /* With its notes. */

/* A transaction keeps every other thread from the index, so hold one at a time. index_end commits
 * if `ok`, else rolls back, and returns whether all is well. The calls between need one. */
MUST_USE bool index_begin(struct index *index, struct error *err);
MUST_USE bool index_end(struct index *index, bool ok, struct error *err);
MUST_USE bool index_put(struct index *index, struct stored *stored,
                        struct error *err); /* Sets its sequence. */
MUST_USE bool index_set_note(struct index *index, const char *name, struct str value,
                             struct error *err);
MUST_USE bool index_set_meta(struct index *index, const struct doc *meta, struct arena *arena,
                             struct error *err);
MUST_USE bool index_clear(struct index *index, struct error *err);

/* indices.c */
MUST_USE bool index_name_check(const char *name, struct error *err);
/* If `strict`, a name that is missing is a 404. */
MUST_USE bool indices_resolve(const char *data_dir, const char *expression, bool strict,
                              struct arena *arena, struct index_views *out, struct error *err);
struct doc *indices_mappings(struct index_views views, struct arena *arena); /* Their union. */
/* The index of that name, or an alias's write index. `out->index` is NULL if there is neither. */
MUST_USE bool indices_find_target(const char *data_dir, const char *name, struct arena *arena,
                                  struct index_view *out, struct error *err);
/* `body` is {mappings, settings, aliases}, or NULL. With `created`, an existing index is no
 * failure. */
MUST_USE bool index_create(const char *data_dir, const char *name, const struct doc *body,
                           bool *created, struct arena *arena, struct error *err);
/* Merges in such a body. A null alias or setting is removed. */
MUST_USE bool index_amend(struct index *index, const struct doc *body, struct arena *arena,
                          struct error *err);
/* NULL `options` removes it. */
MUST_USE bool index_set_alias(const char *data_dir, struct index *index, const char *alias,
                              const struct doc *options, struct arena *arena, struct error *err);
