/* destination.h: the destination of every SQL system. Each piece of a spool is one transaction,
 * which moves the tag, shapes the table and writes the rows. */
#pragma once
#include "connector/table/block.h"
#include "stage/destination.h"

struct table_destination_config {
    struct sql_config sql;
    const char *table;
    struct names key;

    struct table_name name; /* May hold {table}. */
    bool per_table, mixes_tables;
};
extern const struct option_spec table_destination_options[];

struct table_destination {
    const struct table_destination_config *config;
    const struct context *context;
    struct buffer *scratch; /* One for each worker. */
    struct arena arena;     /* For the piece being delivered. */
    bool has_books;
    atomic_bool has_aliases; /* context->state may hold keys that a stage has changed. */

    pthread_mutex_t lock; /* While workers encode: guards what follows. */
    struct sql *sql;
    struct arena target_arena;
    struct table target; /* Read-only for the rest of the batch, once described. */
    bool described;
    bool filled; /* It has been given rows of a keyed stream. */
    uint64_t described_token;
};

MUST_USE bool table_destination_configure(struct table_destination_config *config,
                                          const struct sql_driver *driver, struct setup *setup,
                                          struct error *err);
bool table_destination_open(const void *config, const struct context *context, void **self,
                            struct error *err);
void table_destination_close(void *self);
bool table_encode(void *self, struct piece *piece, struct chunk *chunk, struct buffer *out,
                  struct error *err);
bool table_read_tag(void *self, struct tag *tag, struct error *err);
bool table_deliver(void *self, const struct delivery *delivery, struct error *err);

/* The table that this batch is for, as it is now. Any thread. NULL on failure. */
const struct table *table_destination_target(struct table_destination *destination,
                                             struct error *err);
MUST_USE bool table_destination_note_filled(struct table_destination *destination,
                                            struct error *err);
