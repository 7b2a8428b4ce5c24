/* listing.h: the tables that an origin's names and patterns stand for. */
#pragma once
#include "connector/table/origin.h"

struct listed {
    const struct table_entry *entry;
    struct table_name name;
};

/* Empty when zeroed. Release its arena. */
struct listing {
    struct arena arena;
    struct listed *tables;
    size_t count;
};

/* Replaces the contents with the tables as they are now. */
MUST_USE bool listing_make(struct listing *listing, const struct table_origin_config *config,
                           struct sql *sql, struct error *err);
