/* io.h: the file calls that durability rests on. Each retries short transfers and names the path
 * in its error. Everything that must survive a power cut goes through here, or through SQLite. */
#pragma once
#include "base/buffer.h"
#include "base/error.h"

/* `flags` as for open(2), always close-on-exec. Returns -1 on failure, with errno in err->status.
 */
int io_open(const char *path, int flags, struct error *err);
void io_close(int fd); /* Accepts -1. */
/* Fewer than `size` bytes only at the end of the file. */
MUST_USE bool io_read_at(int fd, const char *path, void *out, size_t size, uint64_t offset,
                         size_t *got, struct error *err);
MUST_USE bool io_write_at(int fd, const char *path, struct str bytes, uint64_t offset,
                          struct error *err);
/* A hint: begin writing this out. A size of 0 is up to the end. */
void io_start_sync(int fd, uint64_t offset, uint64_t size);
MUST_USE bool io_sync(int fd, const char *path, struct error *err);
MUST_USE bool io_truncate(int fd, const char *path, uint64_t size, struct error *err);
MUST_USE bool io_rename(const char *from, const char *to, struct error *err);
MUST_USE bool io_remove(const char *path, struct error *err); /* A missing file is no failure. */
MUST_USE bool io_remove_tree(const char *path, struct error *err);
MUST_USE bool io_sync_parent(const char *path, struct error *err);  /* The folder that holds it. */
MUST_USE bool io_make_folders(const char *path, struct error *err); /* Durably, with parents. */
/* Appends the file to `out`; fails if it is longer than `size_max`. */
MUST_USE bool io_read_file(const char *path, size_t size_max, struct buffer *out,
                           struct error *err);
/* Writes aside, syncs, renames, syncs the folder: a crash leaves the old or the new contents. */
MUST_USE bool io_replace_file(const char *path, struct str bytes, int mode, struct error *err);
/* An exclusive lock, held until the descriptor closes. -1 with status EWOULDBLOCK if it is taken.
 */
int io_lock(const char *path, struct error *err);
bool io_is_locked(const char *path); /* Without taking it. */
bool io_exists(const char *path);

/* The caller frees these. */
char *path_parent(const char *path);
char *path_resolve(const char *folder, const char *path); /* Absolute; `folder` may be NULL. */
const char *path_name(const char *path);                  /* Borrowed: the last part. */
