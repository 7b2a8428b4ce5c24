/* roster.h: the files that an origin knows, and how far it has read each. One thread at a time. */
#pragma once
#include "connector/file/fingerprint.h"
#include "connector/file/stamp.h"
#include "store/store.h"

struct known_file {
    uint64_t id; /* Its key in the state; in order of discovery. */
    char *name;  /* From the pipeline's folder if it is under it; else absolute. */
    struct stamp stamp;
    struct fingerprint print; /* Of what has been read. */
    uint64_t offset, lines;
    struct buffer dialect; /* Packed; empty until it is detected. */
    uint64_t unread;       /* Bytes that were seen, and not read. */
    bool compressed;
    bool stray;      /* It was rotated out of the pattern, and is followed while it is written. */
    int64_t gone_ms; /* When it was found missing; 0 while it is there. */

    /* Not stored. */
    bool dirty, seen;
    bool due;       /* It may hold something to read. */
    bool replaced;  /* A new file has its name. */
    bool truncated; /* Its inode now holds something else. */
};

struct roster {
    LIST(struct known_file *) files; /* By id. */
    LIST(struct known_file *) dirty;
    uint64_t next_id;
};

MUST_USE bool roster_load(struct roster *roster, struct space *state, struct error *err);
struct known_file *roster_add(struct roster *roster, const char *name, struct stamp stamp);
void roster_touch(struct roster *roster, struct known_file *file);
/* Writes the entries that were touched; with `prune`, forgets files that are long gone. */
MUST_USE bool roster_save(struct roster *roster, struct space *state, bool prune,
                          struct error *err);
void roster_release(struct roster *roster); /* Leaves it empty. */
