/* origin.h: the origin of every SQL system. Each batch reads a range of one table from one
 * snapshot; table/range.h says how that range is chosen. */
#pragma once
#include "connector/table/sql.h"
#include "stage/origin.h"

/* What the origin as a whole, and each entry of `tables`, can set. */
struct table_entry {
    const char *table, *offset, *lookback;
    struct names key;

    struct table_name name; /* May hold stars. */
    bool compares;          /* offset: none */
    int64_t lookback_amount;
    bool lookback_is_time; /* Then the amount is in milliseconds. */
};

struct table_origin_config {
    struct sql_config sql;
    struct table_entry common;
    const struct doc *tables;

    struct table_entry *entries;
    size_t entry_count;
    const struct names *written; /* The pipeline's destinations. */
    bool tracked, keyed, many;
};
extern const struct option_spec table_origin_options[];

MUST_USE bool table_origin_configure(struct table_origin_config *config,
                                     const struct sql_driver *driver, struct setup *setup,
                                     struct error *err);

bool table_origin_open(const void *config, const struct context *context, void **self,
                       struct error *err);
void table_origin_close(void *self);
bool table_poll(void *self, struct poll *poll, struct error *err);
bool table_claim(void *self, struct piece *piece, bool *done, struct error *err);
bool table_load(void *self, struct piece *piece, struct error *err);
bool table_finish(void *self, struct outcome *outcome, struct error *err);
bool table_status(const void *config, void *self, struct space *state, struct arena *arena,
                  struct doc *out, struct error *err);
