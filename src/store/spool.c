/* spool.c: frames in memory, then in a file. A manifest is the count of frames, each one's size
 * and checksum, and then the bytes themselves, or null where they are in the file. */
#include "store/spool.h"
#include "base/hash.h"
#include "base/io.h"
#include <fcntl.h>
#include <sys/stat.h>

#define MEMORY_MAX (128 * KIB)
#define WRITE_OUT_BYTES (2 * MIB)

struct frame {
    uint64_t offset, size, checksum;
};

struct spool {
    char *path;
    int fd;
    bool in_file, trusted; /* Trusted: this process wrote the file, or has checked it. */
    uint64_t size, written_out;
    struct buffer memory;
    LIST(struct frame) frames;
};

struct spool *spool_create(const char *path) {
    struct spool *spool = NEW(struct spool);
    *spool = (struct spool){.path = xstrdup(path), .fd = -1, .trusted = true};
    return spool;
}

void spool_close(struct spool *spool) {
    if (!spool) return;
    io_close(spool->fd);
    buffer_release(&spool->memory);
    free(spool->frames.items);
    free(spool->path);
    free(spool);
}

/* An old file of this name may be linked into a destination, so it is removed, never reused. */
static bool move_to_file(struct spool *spool, struct error *err) {
    if (!io_remove(spool->path, err)) return false;
    spool->fd = io_open(spool->path, O_RDWR | O_CREAT | O_EXCL, err);
    if (spool->fd < 0 || !io_write_at(spool->fd, spool->path, buffer_str(&spool->memory), 0, err))
        return false;
    buffer_release(&spool->memory);
    spool->in_file = true;
    return true;
}

bool spool_add(struct spool *spool, struct str bytes, struct error *err) {
    if (!spool->in_file && spool->size + bytes.size > MEMORY_MAX && !move_to_file(spool, err))
        return false;
    if (!spool->in_file)
        buffer_add_str(&spool->memory, bytes);
    else if (!io_write_at(spool->fd, spool->path, bytes, spool->size, err))
        return false;
    LIST_PUSH(spool->frames, (struct frame){spool->size, bytes.size, checksum(bytes, 0)});
    spool->size += bytes.size;
    /* The disk works while the batch runs, which leaves little for the seal to wait on. */
    uint64_t whole = spool->size / WRITE_OUT_BYTES * WRITE_OUT_BYTES;
    if (whole > spool->written_out) {
        io_start_sync(spool->fd, spool->written_out, whole - spool->written_out);
        spool->written_out = whole;
    }
    return true;
}

void spool_clear(struct spool *spool) {
    io_close(spool->fd);
    spool->fd = -1;
    spool->in_file = false;
    spool->size = spool->written_out = spool->memory.size = spool->frames.count = 0;
}

bool spool_seal(struct spool *spool, struct buffer *manifest, struct error *err) {
    if (spool->in_file &&
        !(io_sync(spool->fd, spool->path, err) && io_sync_parent(spool->path, err)))
        return false;
    buffer_put_uint(manifest, spool->frames.count);
    for (size_t i = 0; i < spool->frames.count; i++) {
        buffer_put_uint(manifest, spool->frames.items[i].size);
        buffer_put_be64(manifest, spool->frames.items[i].checksum);
    }
    buffer_put_str(manifest, spool->in_file ? (struct str){0} : buffer_str(&spool->memory));
    return true;
}

static bool damaged(const struct spool *spool, const char *how, struct error *err) {
    error_set(err, ERROR_IRRECOVERABLE, "the spool \"%s\" is damaged: %s", spool->path, how);
    return error_hint(err, "`weir reset` discards it, and the next run reads the input again.");
}

static bool open_file(struct spool *spool, struct error *err) {
    if (!io_exists(spool->path)) return damaged(spool, "it is missing", err);
    struct stat facts;
    if ((spool->fd = io_open(spool->path, O_RDONLY, err)) < 0) return false;
    return (fstat(spool->fd, &facts) == 0 && (uint64_t)facts.st_size >= spool->size) ||
           damaged(spool, "it is cut short", err);
}

struct spool *spool_open(const char *path, struct str manifest, struct error *err) {
    struct spool *spool = spool_create(path);
    struct cursor cursor = cursor_of(manifest);
    for (uint64_t count = cursor_uint(&cursor); count && !cursor.failed; count--) {
        struct frame frame = {.offset = spool->size, .size = cursor_uint(&cursor)};
        frame.checksum = cursor_be64(&cursor);
        LIST_PUSH(spool->frames, frame);
        if (__builtin_add_overflow(spool->size, frame.size, &spool->size)) cursor.failed = true;
    }
    struct str bytes = cursor_str(&cursor);
    buffer_add_str(&spool->memory, bytes);
    spool->in_file = !bytes.data;
    spool->trusted = false;
    bool ok = !cursor.failed && (spool->in_file || bytes.size == spool->size);
    if (ok ? !spool->in_file || open_file(spool, err)
           : damaged(spool, "its manifest is unreadable", err))
        return spool;
    spool_close(spool);
    return NULL;
}

uint64_t spool_frames(const struct spool *spool) {
    return spool->frames.count;
}

bool spool_read(struct spool *spool, uint64_t frame, struct buffer *out, struct error *err) {
    assert(frame < spool->frames.count);
    struct frame wanted = spool->frames.items[frame];
    char *bytes = buffer_reserve(out, wanted.size);
    size_t got = wanted.size;
    if (!spool->in_file && got) memcpy(bytes, spool->memory.data + wanted.offset, got);
    if (spool->in_file &&
        !io_read_at(spool->fd, spool->path, bytes, wanted.size, wanted.offset, &got, err))
        return false;
    if (checksum((struct str){bytes, got}, 0) != wanted.checksum)
        return damaged(spool, "a frame fails its checksum", err);
    out->size += got;
    return true;
}

bool spool_file(struct spool *spool, const char **path, struct error *err) {
    *path = spool->in_file ? spool->path : NULL;
    struct buffer frame = {0};
    bool ok = true;
    for (uint64_t i = 0; ok && !spool->trusted && i < spool->frames.count; i++, frame.size = 0)
        ok = spool_read(spool, i, &frame, err);
    buffer_release(&frame);
    return (spool->trusted = ok);
}
