/* encode.h: chunks to lines of JSON, CSV or text. No state, so any thread may call these. */
#pragma once
#include "record/chunk.h"

/* One line for each row. A delete is its key fields and "_deleted":true. */
void encode_json(struct buffer *out, const struct chunk *chunk);

/* Each row's raw bytes if it is verbatim; else its field `line`, or its only field; else its JSON.
 */
void encode_text(struct buffer *out, struct chunk *chunk);

struct csv_style {
    char delimiter;
    bool guard_formulas; /* Put a ' before text that a spreadsheet would run. */
};
void encode_csv_header(struct buffer *out, struct csv_style style, const struct str *names,
                       size_t count);
/* The fields `names` of each row, in that order; the caller sees to any others (chunk_expand lists
 * them). The name `_deleted` gives true for a delete, whose other cells are empty but for its key.
 */
void encode_csv(struct buffer *out, struct csv_style style, struct chunk *chunk,
                const struct str *names, size_t count);
/* One character, or `tab`. Sets a definition error otherwise. */
struct error;
MUST_USE bool parse_delimiter(const char *text, char *delimiter, struct error *err);
