/* content.h: a file's bytes, or what they unpack to, for telling which file it is. */
#pragma once
#include "connector/file/fingerprint.h"
#include "format/unpack.h"

struct content {
    const char *path;
    int fd;
    struct unpacker unpacker;
    uint64_t position; /* In what it unpacks to. */
};

/* Borrows the path. Leaves `fd` at -1 if the file has just gone. */
MUST_USE bool content_open(struct content *content, const char *path, struct error *err);
void content_close(struct content *content);
void content_rewind(struct content *content); /* Also finds out whether it is compressed. */
/* Damaged data ends early here; reading it for its records is what reports that. */
size_t content_read(struct content *content, bool unpacked, uint64_t offset, char *out,
                    size_t size);
bool content_holds(struct content *content, bool unpacked, struct fingerprint print);
/* Whether all that `copy` holds so far is also at the start of `original`. */
bool content_is_copy(struct content *copy, struct content *original);
