/* stream_key.c: keeping a keyed stream's key whole. */
#include "processor/stream_key.h"

bool stream_key_has(const struct chunk *chunk, struct str name) {
    for (uint32_t i = 0; i < chunk->key_count; i++)
        if (str_equal(chunk->keys[i].name, name)) return true;
    return false;
}

bool stream_key_refuse(struct str name, const char *verb, struct error *err) {
    error_set(err, ERROR_DEFINITION, "this would %s \"%.*s\", which is part of the stream's key",
              verb, STR_ARG(name));
    return error_hint(err, "Updates and deletes find their row by it. Keep it (under any name), or "
                           "change it before the stage that makes the key.");
}

bool stream_key_is_field(const struct chunk *chunk, struct str name) {
    return stream_key_has(chunk, name) && !str_starts(name, STR("_"));
}
