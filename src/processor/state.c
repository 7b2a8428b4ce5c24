/* state.c: numbers in a processor's saved state. */
#include "processor/state.h"

bool state_damaged(struct error *err) {
    error_set(err, ERROR_IRRECOVERABLE, "the saved state does not fit this stage");
    return error_hint(err,
                      "Restore the data folder from a backup, or start again with weir reset.");
}

bool space_get_int(struct space *space, struct str key, int64_t *number, struct error *err) {
    struct buffer value = {0};
    bool found, ok = space_get(space, key, &value, &found, err);
    struct cursor cursor = cursor_of(buffer_str(&value));
    if (ok && found) *number = cursor_int(&cursor);
    buffer_release(&value);
    return ok && (!cursor.failed || state_damaged(err));
}

bool space_put_int(struct space *space, struct str key, int64_t number, struct error *err) {
    struct buffer value = {0};
    buffer_put_int(&value, number);
    bool ok = space_put(space, key, buffer_str(&value), err);
    buffer_release(&value);
    return ok;
}
