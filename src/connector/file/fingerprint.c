/* fingerprint.c: hashing the two ends of a stretch of a file. */
#include "connector/file/fingerprint.h"
#include "base/hash.h"
#include "base/io.h"

uint64_t fingerprint_head(struct str bytes) {
    uint64_t hash = FINGERPRINT_START;
    for (size_t i = 0; i < bytes.size; i++) hash = fingerprint_step(hash, bytes.data[i]);
    return hash;
}

bool fingerprint_take(int fd, const char *path, uint64_t length, struct fingerprint *print,
                      bool *whole, struct error *err) {
    char bytes[PRINT_BYTES];
    size_t size = MIN(length, PRINT_BYTES), got;
    if (!io_read_at(fd, path, bytes, size, 0, &got, err)) return false;
    *print = (struct fingerprint){length, fingerprint_head((struct str){bytes, got}), 0};
    if (got == size && length > size) {
        if (!io_read_at(fd, path, bytes, size, length - size, &got, err)) return false;
        print->tail = checksum((struct str){bytes, got}, 0);
    }
    *whole = got == size;
    return true;
}
