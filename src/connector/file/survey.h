/* survey.h: holding the files on disk against an origin's roster. One thread at a time. */
#pragma once
#include "connector/file/roster.h"
#include "stage/option.h"

/* Where an origin's files are. Borrowed strings. */
struct whereabouts {
    const char *pattern, *folder, *pipeline;
    const char *data_dir;        /* Never read, */
    const struct names *written; /* and nor are the targets of destinations. */
};

/* Input that vanished before it was read. */
struct loss {
    char *name;
    uint64_t bytes;
};
struct survey {
    LIST(struct loss) losses;
    size_t matches; /* Files that the pattern names. */
    bool moved;     /* Something was learnt that should be saved at once. */
};
/* Lists the files, and works out which known file each one is. Sets `due`, and writes nothing. */
MUST_USE bool survey_files(const struct whereabouts *where, struct roster *roster,
                           struct survey *survey, struct error *err);
void survey_release(struct survey *survey);
