/* scatter.h: gathers fields that are found record by record into columns. */
#pragma once
#include "base/map.h"
#include "expr/expr.h"

struct scatter {
    struct chunk *chunk;
    struct failures *failures;
    struct map columns; /* Name to values. */
    bool crowded;       /* There were too many names for so many rows. */
};

/* Copies the name. Returns what the row had there. */
struct value scatter_put(struct scatter *scatter, uint32_t row, struct str name,
                         struct value value);
void scatter_overflow(struct scatter *scatter); /* Says that the chunk has too many names. */
/* Sets the fields on `output`, where rows that got no value keep theirs, and frees the rest. */
void scatter_finish(struct scatter *scatter, struct chunk *output);

/* Puts the fields of scatter->chunk, and gives the finished output. */
typedef struct chunk *scatter_function(void *self, struct scatter *scatter);
/* Calls it for the chunk. If the rows have too few names in common to be held as columns, it is
 * called again for each row. A row with more than COLUMNS_MAX names fails. */
struct chunk *scatter_run(struct chunk *chunk, struct failures *failures,
                          scatter_function *function, void *self);
