/* books.h: Weir's two tables beside a destination's: _weir_tags, and _weir_made, which lists the
 * tables and columns that Weir made. All but books_create act in the caller's transaction. */
#pragma once
#include "connector/table/destination.h"

/* Sets destination->has_books. */
MUST_USE bool books_look(struct table_destination *destination, struct error *err);
MUST_USE bool books_create(struct table_destination *destination, struct error *err);
uint32_t books_lock(const struct table_destination *destination);

MUST_USE bool books_read_tag(struct table_destination *destination, struct tag *tag,
                             struct error *err);
MUST_USE bool books_move_tag(struct table_destination *destination, struct tag from, struct tag to,
                             struct error *err);

/* Describes a table, with what the books say of it. */
MUST_USE bool books_describe(struct table_destination *destination, struct arena *arena,
                             struct table *table, struct error *err);
MUST_USE bool books_add_table(struct table_destination *destination, const struct table *table,
                              bool keyed, struct error *err);
MUST_USE bool books_set_column(struct table_destination *destination, const struct table *table,
                               const struct table_column *column, struct error *err);
/* Empties the keyed tables that this destination made. */
MUST_USE bool books_clear_tables(struct table_destination *destination, struct error *err);
