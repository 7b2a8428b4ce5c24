/* regex.h: PCRE2 patterns over UTF-8, compiled just in time, with a limit on their work. */
#pragma once
#include "base/arena.h"
#include "base/error.h"

enum regex_flag {
    REGEX_ANY_CASE = 1,
    REGEX_DOT_ALL = 2,
    REGEX_LINES = 4,
    REGEX_LITERAL = 8,
    REGEX_WHOLE = 16, /* It must match all of the text. */
};

/* Read-only, so threads can share it. NULL on failure: ERROR_DEFINITION, with err->within. */
struct regex *regex_compile(struct str pattern, unsigned flags, struct error *err);
void regex_free(struct regex *regex); /* Accepts NULL. */
uint32_t regex_group_count(const struct regex *regex);
struct str regex_group_name(const struct regex *regex, uint32_t group); /* Null if it has none. */

/* One thread's matching. Ready when zeroed, but for `regex`. */
struct matcher {
    const struct regex *regex;
    const char *failure; /* Why the last regex_find could not tell; else NULL. */
    struct str text;
    void *data, *context;

    /* The work on one text, over all of its matches. */
    void *metered;  /* Compiled when it is first needed. */
    bool too_large; /* The pattern is so near PCRE2's greatest size that the meter does not fit. */
    bool is_metered;
    int64_t work_left;
    size_t position;
};
bool regex_find(struct matcher *matcher, struct str text);
bool regex_find_next(struct matcher *matcher); /* After a match, the next in the same text. */
struct str regex_group(const struct matcher *matcher,
                       uint32_t group);        /* Null if it took no part. */
void matcher_release(struct matcher *matcher); /* Leaves it zeroed. */
