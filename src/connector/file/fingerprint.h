/* fingerprint.h: knowing a file by what was read of it. */
#pragma once
#include "base/error.h"

#define PRINT_BYTES 4096

/* The first `length` bytes of a file, known by hashes of their two ends. */
struct fingerprint {
    uint64_t length, head, tail;
};

/* Of the open file's first `length` bytes. *whole is false if it has fewer. */
MUST_USE bool fingerprint_take(int fd, const char *path, uint64_t length, struct fingerprint *print,
                               bool *whole, struct error *err);
/* The head's hash grows a byte at a time (FNV-1a), so one pass tries every length. */
static inline uint64_t fingerprint_step(uint64_t hash, char byte) {
    return (hash ^ (uint8_t)byte) * 0x100000001b3;
}
#define FINGERPRINT_START 0xcbf29ce484222325
uint64_t fingerprint_head(struct str bytes);
