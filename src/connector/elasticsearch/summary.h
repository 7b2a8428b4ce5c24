/* summary.h: a transform's pivot or latest as a composite aggregation, and its buckets as rows. */
#pragma once
#include "connector/elasticsearch/cluster.h"

/* Read-only. The definition has been checked by the front end; the cluster checks the rest. */
struct summary {
    const struct doc *definition;
    const struct doc *groups; /* By output name: {KIND: {field...}}. */
    const struct doc *aggregations;
    bool is_latest, dates_as_numbers;
};

struct summary summary_of(const struct doc *definition, struct arena *arena);
/* A map of each field that the summary names to its type in the source. NULL on failure. */
struct doc *summary_field_types(const struct summary *summary, struct cluster *cluster,
                                const char *index, struct arena *arena, struct error *err);
/* The destination's `properties`, by flat dotted name. */
struct doc *summary_mappings(const struct summary *summary, const struct doc *types,
                             struct arena *arena);

/* A search for one page of groups, as `aggregations.groups`. `after` may be NULL. */
struct doc *summary_search(const struct summary *summary, const struct doc *filter,
                           const struct doc *after, int64_t size, bool keys_only,
                           struct arena *arena);
/* Adds clauses that leave out documents which belong to none of these buckets. */
void summary_narrow(const struct summary *summary, const struct doc *types,
                    const struct doc *buckets, struct doc *filter, struct arena *arena);

struct str summary_id(const struct summary *summary, const struct doc *bucket, struct arena *arena);
/* As JSON. */
struct str summary_row(const struct summary *summary, const struct doc *types,
                       const struct doc *bucket, struct arena *arena);
