/* columns.h: the columns of a CSV output, which grow as records bring new fields. No lock. */
#pragma once
#include "base/map.h"
#include "format/encode.h"

/* Empty when zeroed. */
struct columns {
    struct map known;
    LIST(struct str) names;
    bool used;    /* Rows have been encoded. */
    bool widened; /* Some of those rows are short of cells. */
};
void columns_add(struct columns *columns, struct str name);
/* Adds the names in a header line that output_header could have written. */
void columns_add_header(struct columns *columns, struct csv_style style, struct str line);
void columns_release(struct columns *columns); /* Leaves it empty. */

/* Brings CSV rows up to `width` cells. The text may come in any pieces. */
struct padding {
    char delimiter;
    uint64_t width, delimiters;
    bool quoted, in_row;
};
void padding_add(struct padding *padding, struct str text, struct buffer *out);
