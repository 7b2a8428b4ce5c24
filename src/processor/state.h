/* state.h: numbers in a processor's saved state, and the error for state that does not fit. */
#pragma once
#include "store/store.h"

bool state_damaged(struct error *err); /* Returns false. */
/* One number under a name. *number stays as it is if there is none. */
MUST_USE bool space_get_int(struct space *space, struct str key, int64_t *number,
                            struct error *err);
MUST_USE bool space_put_int(struct space *space, struct str key, int64_t number, struct error *err);
/* A signed number as eight bytes that sort as it does. */
static inline void buffer_put_sorted(struct buffer *out, int64_t number) {
    buffer_put_be64(out, (uint64_t)number ^ (uint64_t)1 << 63);
}
static inline int64_t cursor_sorted(struct cursor *cursor) {
    return (int64_t)(cursor_be64(cursor) ^ (uint64_t)1 << 63);
}
