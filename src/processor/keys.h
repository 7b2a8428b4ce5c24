/* keys.h: named expressions that identify a group. Read-only once compiled. */
#pragma once
#include "expr/expr.h"

struct keys {
    struct str *names;
    struct expr **exprs;
    size_t count;
};
/* From a field, a list of fields, or a map of name to expression. NULL gives no keys. */
MUST_USE bool keys_compile(struct arena *arena, const struct doc *doc, struct keys *keys,
                           struct error *err);
void keys_add(struct keys *keys, struct arena *arena, struct str name, struct expr *expr);
void keys_release(struct keys *keys);
void keys_needs(const struct keys *keys, struct arena *arena, struct needs *needs);
const struct value **keys_eval(const struct keys *keys, struct chunk *chunk,
                               struct failures *failures);
void keys_put(struct buffer *out, const struct value *const *columns, size_t count, uint32_t row);
