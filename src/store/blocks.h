/* blocks.h: the store's file: checksummed blocks by name, in one SQLite table. No lock.
 *
 * Format 1: blocks(name, block). A name is a space, a zero byte, and the lowest key that the block
 * may hold. A block is as entries.h says, then 8 bytes of XXH3 over it, seeded with XXH3 of the
 * name.
 */
#pragma once
#include "store/store.h"

struct blocks;

struct blocks *blocks_open(const char *path, enum store_mode mode, struct error *err);
void blocks_close(struct blocks *blocks);
/* Says how the next commit will be made, if no write has begun the transaction yet. */
void blocks_expect(struct blocks *blocks, bool durable);
MUST_USE bool blocks_commit(struct blocks *blocks, struct error *err);
void blocks_rollback(struct blocks *blocks);

/* The last block from `least` to `most`, and the first name after `most`. Empty where none. */
MUST_USE bool blocks_around(struct blocks *blocks, struct str least, struct str most,
                            struct buffer *name, struct buffer *entries, struct buffer *next_name,
                            struct error *err);
/* No entries deletes the block. */
MUST_USE bool blocks_write(struct blocks *blocks, struct str name, struct str entries,
                           struct error *err);
MUST_USE bool blocks_delete_range(struct blocks *blocks, struct str from, struct str below,
                                  struct error *err);

void blocks_track(struct blocks *blocks);
MUST_USE bool blocks_changes(struct blocks *blocks, store_block_fn *visit, void *argument,
                             struct error *err);
