/* stamp.c: taking and comparing stamps. */
#include "connector/file/stamp.h"
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

static int64_t nanoseconds(struct statx_timestamp time) {
    return (int64_t)((uint64_t)time.tv_sec * 1000000000 + time.tv_nsec);
}

unsigned stamp_take(int folder, const char *name, struct stamp *stamp) {
    struct statx status;
    if (statx(folder, name, *name ? 0 : AT_EMPTY_PATH, STATX_BASIC_STATS | STATX_BTIME, &status))
        return 0;
    *stamp = (struct stamp){
        .device = makedev(status.stx_dev_major, status.stx_dev_minor),
        .inode = status.stx_ino,
        .born_ns = status.stx_mask & STATX_BTIME ? nanoseconds(status.stx_btime) : 0,
        .size = status.stx_size,
        .changed_ns = nanoseconds(status.stx_ctime),
    };
    return status.stx_mode & S_IFMT;
}

bool stamp_same_file(const struct stamp *a, const struct stamp *b) {
    return a->device == b->device && a->inode == b->inode && a->born_ns == b->born_ns;
}

bool stamp_unchanged(const struct stamp *a, const struct stamp *b) {
    return stamp_same_file(a, b) && a->size == b->size && a->changed_ns == b->changed_ns;
}
