/* glob.h: finding the files that a path names. */
#pragma once
#include "base/buffer.h"
#include "base/error.h"
#include "connector/file/stamp.h"

struct sighting {
    const char *path;
    struct stamp stamp;
};

/* Empty when zeroed. */
struct listing {
    struct arena arena; /* Holds the paths. */
    LIST(struct sighting) files;
};
void listing_release(struct listing *listing);

/* Adds the regular files that match the absolute `pattern`, in no order. A folder stands for the
 * files in it. Wildcards pass over hidden names and the folder `skipped`. */
MUST_USE bool glob_files(const char *pattern, const char *skipped, struct listing *listing,
                         struct error *err);
bool glob_has_wildcard(const char *pattern);
/* Reading order: by name with numbers by value, but app.log.2, then app.log.1, then app.log. */
int glob_compare_paths(const char *a, const char *b);
