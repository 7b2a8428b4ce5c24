/* spool.h: one destination's output for one checkpoint, kept until it is delivered.
 *
 * A spool is a run of frames, each with a checksum. A frame holds the whole output of one or more
 * `encode` calls. The bytes carry no framing, so a spool's file can be linked into place as it is.
 * A small spool has no file: it lives in its manifest, in the seal's transaction. */
#pragma once
#include "base/buffer.h"
#include "base/error.h"

struct spool;

struct spool *spool_create(const char *path); /* The file appears only if it is needed. */
void spool_close(struct spool *spool);        /* Leaves the file. Accepts NULL. */

/* Adds a frame. One thread at a time, as for every call here. */
MUST_USE bool spool_add(struct spool *spool, struct str bytes, struct error *err);
void spool_clear(struct spool *spool); /* Forgets every frame. */
/* Makes the file durable, and appends what spool_open needs to `manifest`. */
MUST_USE bool spool_seal(struct spool *spool, struct buffer *manifest, struct error *err);

struct spool *spool_open(const char *path, struct str manifest, struct error *err);
uint64_t spool_frames(const struct spool *spool);
/* Appends a frame to `out`, after checking it. */
MUST_USE bool spool_read(struct spool *spool, uint64_t frame, struct buffer *out,
                         struct error *err);
/* For a caller that links the file rather than read it: its path, or NULL if it has none. A file
 * that another process wrote is checked first. */
MUST_USE bool spool_file(struct spool *spool, const char **path, struct error *err);
