/* row_id.h: the _id that Elasticsearch gives a transform's row. */
#pragma once
#include "record/value.h"

/* From the row's keys and their names, in any order. */
void add_row_id(struct buffer *out, const struct str *names, const struct value *keys,
                size_t count);
