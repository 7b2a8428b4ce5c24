/* stamp.h: what the file system says of a file. While that stays the same, so do the contents. */
#pragma once
#include "base/base.h"

struct stamp {
    uint64_t device, inode;
    int64_t born_ns; /* Tells a reused inode from the old one; 0 where it is not recorded. */
    uint64_t size;
    int64_t changed_ns;
};
/* Of `name` in the open `folder` (or AT_FDCWD); of `folder` itself if `name` is empty. Follows
 * links. Returns the type bits of the mode, or 0 with errno set. */
unsigned stamp_take(int folder, const char *name, struct stamp *stamp);
bool stamp_same_file(const struct stamp *a, const struct stamp *b);
bool stamp_unchanged(const struct stamp *a, const struct stamp *b);
