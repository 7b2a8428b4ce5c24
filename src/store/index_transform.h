/* index_transform.h: what a transform needs of embedded indices. Definitions are normalized. */
#pragma once
#include "search/transform.h"
#include "store/index.h"

/* Its function, compiled against the source as it is now. NULL on failure. */
const struct pivot *transform_bind(const char *data_dir, const struct doc *definition,
                                   struct arena *arena, struct error *err);
/* The same, with the checks that `defer_validation` puts off. */
const struct pivot *transform_validate(const char *data_dir, const struct doc *definition,
                                       struct arena *arena, struct error *err);
/* Those checks, and a trial of the query and the scripts on each source's first documents. */
MUST_USE bool transform_try(const char *data_dir, const struct doc *definition, struct arena *arena,
                            struct error *err);
/* Makes those checks, creates the destination if it is absent, and sets up its aliases. */
MUST_USE bool transform_prepare(const char *data_dir, const struct doc *definition,
                                struct arena *arena, struct error *err);
/* Whether the destination is, or as an alias includes, the index with that uuid. False too if it
 * cannot be looked up, as transform_prepare will then say why. */
bool transform_has_index(const char *data_dir, const struct doc *definition, struct str uuid);
