/* stream_key.h: keeping a keyed stream's key whole while its fields are reshaped. */
#pragma once
#include "base/error.h"
#include "record/chunk.h"

bool stream_key_has(const struct chunk *chunk, struct str name);
/* A definition error: the stage would `verb` a key field. Returns false. */
bool stream_key_refuse(struct str name, const char *verb, struct error *err);
/* Whether it is a key that records hold as a field too, unlike an index's `_id`. */
bool stream_key_is_field(const struct chunk *chunk, struct str name);
