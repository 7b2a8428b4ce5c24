/* script.h: the part of Painless that transforms use. A script is read-only, and lives in its
 * arena. */
#pragma once
#include "search/field.h"

struct script;

/* `spec` is the source as text, or {source, params, lang}. `schema` resolves doc['f']; it is NULL
 * for a bucket script. `variables` (a buckets_path map, or NULL) names further params, by its keys.
 * NULL on failure (400): whatever is not supported is refused by name. */
const struct script *script_compile(struct arena *arena, const struct doc *spec,
                                    const struct schema *schema, const struct doc *variables,
                                    struct error *err);
/* Gives what it emits, or else what it returns; null is no value. `document` may be NULL without a
 * schema. `variables` has one value for each key. */
MUST_USE bool script_run(const struct script *script, const struct document *document,
                         const struct value *variables, struct arena *arena, struct values *out,
                         struct error *err);
/* As Java would spell a value that a script gave. Null for a list. */
struct str script_text(struct arena *arena, struct value value);
