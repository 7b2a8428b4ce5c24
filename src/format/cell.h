/* cell.h: the text of a CSV cell to a value: types, nulls, and numbers as countries write them. */
#pragma once
#include "format/dialect.h"

/* A number such as 1.234,5, read with one of the two decimal marks. */
struct local_number {
    bool valid;
    bool fraction;
    char group; /* The first byte of the mark between its thousands; 0 if it has none. */
    char json[64];
};
/* `thousands` is the one mark allowed between groups, or NULL for any usual one. */
struct local_number read_local_number(struct str text, char decimal, const char *thousands);
bool is_local_number(struct str text); /* With either mark. */
/* .5 as 0.5 and +3 as 3; any other text as it is. What that gives may still be no number. */
struct str respell_short_form(struct arena *arena, struct str text);
bool is_null_word(struct str text); /* NA, N/A, NULL or \N. */

extern const char *const cell_type_names[]; /* Ends in NULL. */
bool cell_type_of(const char *name, enum cell_type *type);

struct cell_rule {
    const struct read_options *options;
    struct dialect_column column; /* With the name that it has in the chunk. */
    uint32_t index;               /* Among the cells. */
    enum cell_type type;
    bool named;       /* The pipeline names it, rather than just passing it on. */
    bool local_forms; /* Numbers that JSON would not spell so are read. */
    bool doubts_dots; /* 1.234 may not be what JSON takes it for. */
};
/* Whether .5 and +3 are numbers. */
static inline bool reads_short_forms(const struct cell_rule *rule) {
    return rule->local_forms && rule->column.numbers;
}
/* `text` is unquoted. Gives NULL, or the reason to reject the record. */
const char *read_cell(const struct cell_rule *rule, struct arena *arena, struct str text,
                      struct value *out);
