/* content.c: reading a file only to recognise it. */
#include "connector/file/content.h"
#include "base/hash.h"
#include "base/io.h"
#include <errno.h>
#include <fcntl.h>

static bool read_raw(void *self, uint64_t offset, char *out, size_t size, size_t *got,
                     struct error *err) {
    const struct content *content = self;
    return io_read_at(content->fd, content->path, out, size, offset, got, err);
}

void content_rewind(struct content *content) {
    struct error ignored;
    bool ready;
    unpacker_release(&content->unpacker);
    content->unpacker = (struct unpacker){
        .name = content->path, .read = read_raw, .self = content, .encoding = ENCODING_UTF8};
    content->position = 0;
    if (!unpacker_sniff(&content->unpacker, false, &ready, &ignored))
        content->unpacker.compressed = false;
}

size_t content_read(struct content *content, bool unpacked, uint64_t offset, char *out,
                    size_t size) {
    struct error ignored;
    size_t filled = 0, got = 1;
    if (!unpacked) return read_raw(content, offset, out, size, &got, &ignored) ? got : 0;
    if (offset < content->position) content_rewind(content);
    char passed[16 * KIB];
    while (got && filled < size) {
        bool wanted = content->position >= offset;
        size_t room = wanted ? size - filled : MIN(sizeof passed, offset - content->position);
        if (!unpacker_read(&content->unpacker, wanted ? out + filled : passed, room, &got,
                           &ignored))
            break;
        content->position += got;
        if (wanted) filled += got;
    }
    return filled;
}

bool content_holds(struct content *content, bool unpacked, struct fingerprint print) {
    char bytes[PRINT_BYTES];
    struct str read = {bytes, MIN(print.length, PRINT_BYTES)};
    if (!print.length) return true;
    if (content_read(content, unpacked, 0, bytes, read.size) != read.size ||
        fingerprint_head(read) != print.head)
        return false;
    return print.length == read.size || (content_read(content, unpacked, print.length - read.size,
                                                      bytes, read.size) == read.size &&
                                         checksum(read, 0) == print.tail);
}

bool content_open(struct content *content, const char *path, struct error *err) {
    *content = (struct content){.path = path, .fd = io_open(path, O_RDONLY, err)};
    return content->fd >= 0 || err->status == ENOENT;
}

void content_close(struct content *content) {
    unpacker_release(&content->unpacker);
    io_close(content->fd);
}

bool content_is_copy(struct content *copy, struct content *original) {
    char ours[16 * KIB], theirs[16 * KIB];
    for (uint64_t at = 0;; at += sizeof ours) {
        size_t size = content_read(copy, copy->unpacker.compressed, at, ours, sizeof ours);
        if (content_read(original, false, at, theirs, size) != size || memcmp(ours, theirs, size))
            return false;
        if (size < sizeof ours) return true;
    }
}
