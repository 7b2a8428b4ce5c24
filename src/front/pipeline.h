/* pipeline.h: a pipeline file into a plan. A failure is ERROR_DEFINITION, placed in the text. */
#pragma once
#include "engine/plan.h"

/* The keys at the top of a pipeline file. */
extern const struct option_spec pipeline_options[];

/* The file's tree, with parameters and environment variables replaced. `parameters` (or NULL) is a
 * map of overrides. The tree may hold secrets. NULL on failure. */
struct doc *pipeline_parse(struct arena *arena, struct str text, const struct doc *parameters,
                           struct error *err);
/* Copies the tree. `name` serves if it has none; relative paths start at `folder`. The caller owns
 * the plan, which is finished. NULL on failure. */
struct plan *pipeline_compile(const struct doc *root, const char *name, const char *folder,
                              const struct environment *environment, struct error *err);
bool pipeline_has_ending(const char *path); /* .yaml, .yml or .json */
/* The name that a pipeline takes from its file. */
const char *pipeline_default_name(struct arena *arena, const char *path);

struct pipeline_test {
    const char *name;
    const struct doc *input, *expect; /* Maps of stage id to a list of records. */
    int64_t rejects;
    uint32_t line;
};
extern const struct option_spec pipeline_test_options[];
/* `item` is an entry of the file's `tests:`; the result borrows from it. */
MUST_USE bool pipeline_test_parse(const struct plan *plan, const struct doc *item,
                                  struct arena *arena, struct pipeline_test *test,
                                  struct error *err);
