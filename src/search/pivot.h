/* pivot.h: a transform's function, pivot or latest, compiled against the source's mappings.
 *
 * A document gives keys and inputs. A row is made from the inputs of all of its group's documents.
 * A compiled function is read-only, and lives in its arena. */
#pragma once
#include "search/query.h"
#include "search/script.h"

enum group_kind { GROUP_DATE_HISTOGRAM, GROUP_HISTOGRAM, GROUP_TERMS }; /* In the order of rows. */

/* A field or a script. */
struct value_source {
    const struct field *field;
    const struct script *script;
    bool numeric;
    struct value missing; /* Stands in where a document has no value. */
};

struct group {
    const char *name;
    enum group_kind kind;
    struct value_source source;
    bool missing_bucket;
    double interval;
    int64_t fixed_us, offset_us;
    enum time_unit unit; /* Unless `fixed_us`. */
    struct zone zone;
};

enum aggregation_kind {
    AGG_AVG,
    AGG_SUM,
    AGG_MIN,
    AGG_MAX,
    AGG_VALUE_COUNT,
    AGG_CARDINALITY,
    AGG_WEIGHTED_AVG,
    AGG_MEDIAN_DEVIATION,
    AGG_PERCENTILES,
    AGG_STATS,
    AGG_EXTENDED_STATS,
    AGG_BOXPLOT,
    AGG_TOP_METRICS,
    AGG_FILTER,
    AGG_MISSING,
    AGG_TERMS,
    AGG_RARE_TERMS,
    AGG_RANGE,
    AGG_BUCKET_SCRIPT,
    AGG_BUCKET_SELECTOR,
};

/* What is kept of each document: a source's values, or one value if a query matches. */
struct input {
    struct value_source source;
    const struct query *query;
};

/* Siblings, with each bucket script after those that it reads. */
struct aggregations {
    struct aggregation *items;
    size_t count;
};
struct aggregation {
    const char *name;
    enum aggregation_kind kind;
    const struct doc *body;
    size_t input, input_count;
    const struct field *field; /* Of its first input; or NULL. */
    const struct doc *percents, *paths;
    const struct script *script;
    bool descending;
    struct aggregations children;
};

struct pivot {
    bool latest; /* Then input 0 is the sort field, and the whole source follows it. */
    struct group *groups;
    struct input *inputs;
    size_t group_count, input_count;
    struct aggregations aggregations;
};

/* `spec` is the value of `pivot` or of `latest`. NULL on failure (400). */
const struct pivot *pivot_compile(struct arena *arena, const struct doc *spec, bool latest,
                                  const struct schema *schema, struct error *err);
/* One entry of `group_by`, with no mappings. NULL on failure (400). */
const struct group *group_compile(struct arena *arena, const struct doc *spec, struct error *err);
/* The destination's properties, by flat dotted name. */
struct doc *pivot_deduce(const struct pivot *pivot, struct arena *arena);
/* These pass over a NULL value or type, and a name that starts with `_`. In a row, a.b becomes b
 * inside a; among properties, it also makes `a` an object. */
void set_output(struct arena *arena, struct doc *row, const char *name, struct doc *value);
void set_output_type(struct arena *arena, struct doc *out, const char *name, const char *type);
const char *percent_key(struct arena *arena, double percent);
const char *const *
summary_keys(enum aggregation_kind kind); /* Of stats and its like; ends in NULL. */
const char *range_key(struct arena *arena, const struct doc *range, bool generated);
/* The sibling that a buckets_path starts at, with *path moved past its name; or NULL. */
const struct aggregation *path_step(struct aggregations siblings, const char **path);

/* Turns a value into the start of its bucket, in a histogram of either kind. False if it has none.
 */
bool group_bucket(const struct group *group, struct value *key);
/* The document's distinct keys in one group; none if it is left out. */
MUST_USE bool group_keys(const struct group *group, const struct document *document,
                         struct arena *arena, struct values *keys, struct error *err);
MUST_USE bool pivot_add_inputs(const struct pivot *pivot, const struct document *document,
                               struct arena *arena, struct buffer *out, struct error *err);

struct row_style {
    struct schema destination; /* It decides how numbers and dates are written. */
    bool dates_as_epoch_millis;
};
/* `members` are from pivot_add_inputs. Gives a JSON object, or
 * null if a bucket_selector drops the row. */
MUST_USE bool pivot_row(const struct pivot *pivot, const struct row_style *style,
                        const struct value *keys, const struct str *members, size_t count,
                        struct arena *arena, struct str *row, struct error *err);
