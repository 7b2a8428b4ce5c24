/* store.h: an ordered map of bytes to bytes, in named spaces, changed in transactions.
 *
 * Everything that a pipeline keeps is here: offsets, state, rejects, the sealed checkpoint. Writes
 * open a transaction, are seen by later reads, spill to disk rather than grow in memory, and become
 * durable together at store_commit. Entries are packed in checksummed blocks of neighbouring keys,
 * so work in key order costs about 50 ns an entry, and at random a few microseconds.
 * Any thread may call, and calls on different spaces run side by side. A commit, a rollback or a
 * clearing must not run beside a write. */
#pragma once
#include "base/buffer.h"
#include "base/error.h"

struct store;
struct space;

enum store_mode {
    STORE_WRITE,     /* The first commit creates the file. The caller keeps other writers away. */
    STORE_READ,      /* One snapshot, beside a writer. A missing file reads as empty. */
    STORE_TEMPORARY, /* No path; gone when closed. */
};
struct store *store_open(const char *path, enum store_mode mode, struct error *err);
void store_close(struct store *store); /* Discards what is not committed. Accepts NULL. */
/* Unless `durable`, a power cut may undo this commit, though never a durable one after it. */
MUST_USE bool store_commit(struct store *store, bool durable, struct error *err);
void store_rollback(struct store *store);

struct space *store_space(struct store *store, const char *name); /* Lives as long as the store. */
/* The space "NAME/suffix", for an owner that wants several. */
struct space *space_child(struct space *space, const char *suffix);
MUST_USE bool space_clear(struct space *space, struct error *err); /* With its children. */

/* Replaces the contents of `value`. */
MUST_USE bool space_get(struct space *space, struct str key, struct buffer *value, bool *found,
                        struct error *err);
MUST_USE bool space_put(struct space *space, struct str key, struct str value, struct error *err);
MUST_USE bool space_delete(struct space *space, struct str key, struct error *err);
MUST_USE bool space_is_empty(struct space *space, bool *empty, struct error *err);
MUST_USE bool space_delete_prefix(struct space *space, struct str prefix, struct error *err);

/* Walks keys in order, a block at a time. The space may be written meanwhile, but a change ahead of
 * the walk may be missed. */
struct scan {
    struct str key, value; /* Valid until the next call. */
    bool failed;           /* Tells a failure from the end. */
    struct space *space;
    struct buffer prefix, from, block;
    struct cursor rest;
};
/* Keys that start with `prefix` and are not below `from`. Either may be empty; both are copied. */
struct scan scan_start(struct space *space, struct str prefix, struct str from);
bool scan_next(struct scan *scan, struct error *err);
bool scan_end(struct scan *scan); /* Always call it. Returns !failed. */

/* For a changelog. A block's name is its space and first key; a null `block` is a deletion. */
typedef bool store_block_fn(void *argument, struct str name, struct str block, struct error *err);
void store_track_changes(struct store *store);
/* Each block that changed since the last call or rollback. Call it just before a commit. */
MUST_USE bool store_changes(struct store *store, store_block_fn *visit, void *argument,
                            struct error *err);
MUST_USE bool store_apply(struct store *store, struct str name, struct str block,
                          struct error *err);
MUST_USE bool store_clear(struct store *store, struct error *err); /* Every space. */
