/* names.h: names of indices, and expressions: comma lists of names, wildcards and -exclusions. */
#pragma once
#include "base/doc.h"

/* Why it cannot name an index or an alias, in Elasticsearch's words; or NULL. */
const char *index_name_fault(struct arena *arena, const char *name);
const char *expression_join(struct arena *arena, const char *const *parts, size_t count);
/* Whether it takes in that name, or one of the keys of `aliases`, which may be NULL. */
bool expression_covers(const char *expression, const char *name, const struct doc *aliases);
