/* total_row.h: the rows in which a report adds up its other rows. Private to this folder. */
#pragma once
#include "format/dialect.h"

#define TOTAL_ROW "the row looks like a total of other rows; set `totals` to skip or keep such rows"

bool row_has_total_cells(const struct dialect *dialect, struct str row);

/* Whether it has a label such as Total, and else only numbers. `row` is not empty, and has
 * READ_PADDING after it. Most rows are settled by their first bytes. */
static inline bool is_total_row(const struct dialect *dialect, struct str row) {
    const char *label = row.data + (row.data[0] == '"');
    if (LIKELY(*label < 'G' || *label > 'T'))
        return UNLIKELY(*label == dialect->delimiter || *label == ' ' || *label == '"') &&
               row_has_total_cells(dialect, row);
    char start[] = {label[0], (char)(label[1] | 0x20), (char)(label[2] | 0x20),
                    (char)(label[3] | 0x20)};
    return UNLIKELY(!memcmp(start, "Tota", 4) || !memcmp(start, "Gran", 4) ||
                    !memcmp(start, "Subt", 4) || !memcmp(start, "Summ", 4) ||
                    !memcmp(start, "Gesa", 4)) &&
           row_has_total_cells(dialect, row);
}
