/* output.h: records as lines of JSON, CSV or text, for the file and stdout destinations. */
#pragma once
#include "connector/file/columns.h"
#include "format/dialect.h"
#include "format/encode.h"
#include "stage/destination.h"

struct output_options {
    int format; /* enum format; never FORMAT_AUTO after output_configure. */
    const char *delimiter;
    struct names columns;
    bool escape_formulas;

    struct csv_style style;
    bool marks_deletes; /* CSV has the column `_deleted`. */
};
extern const struct option_spec output_option_table[];

/* `name` is the file's, for its ending; or NULL. */
MUST_USE bool output_configure(struct output_options *options, const char *name,
                               struct setup *setup, struct error *err);
void output_needs(const struct output_options *options, struct arena *arena, struct needs *needs);

/* For CSV, one call at a time. */
MUST_USE bool output_encode(const struct output_options *options, struct columns *columns,
                            struct chunk *chunk, struct buffer *out, struct error *err);
void output_header(const struct output_options *options, const struct columns *columns,
                   struct buffer *out);
