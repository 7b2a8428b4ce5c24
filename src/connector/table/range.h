/* range.h: which rows of a table a batch looks at.
 *
 * Everything below the floor is done with. From the floor (less `lookback`) up, rows are read again
 * in each batch and compared with what was seen of them, so none is skipped for sharing an offset
 * or for coming late. The floor follows the top, but only once the transactions that were open when
 * that top was visible have ended. */
#pragma once
#include "connector/table/origin.h"

/* A table's saved place. An offset is null where there is none yet. */
struct place {
    const char *column;
    struct value floor;
    struct value start;          /* The floor less `lookback`: rows from here up are on record. */
    struct value reach;          /* The top of the last range that was read whole. */
    struct value pending;        /* The floor to be, once `pending_writers` have ended. */
    const char *pending_writers; /* As in struct writers. */
    uint64_t last_row; /* A checksum of the row at the reach, where ids are reused; or 0. */
    bool remembers;    /* Some rows are on record as seen. */
};

struct range {
    const struct table_entry *entry;
    struct table table;
    const struct table_column *offset; /* NULL to read every row. */
    struct names key;
    bool inserts_only; /* The offset is the unique key, so a row at the floor is done with too. */

    struct place saved, next; /* `next` holds once the range has been read whole. */
    struct value top;
    bool capped;  /* There are rows above the top. */
    bool is_idle; /* Known to hold nothing new. */
    bool keeps_rows;
    bool rewound;  /* The last rows were deleted, and `saved` was moved back below them. */
    bool doubtful; /* The row at the reach is not the one that was read. */
};

/* Finds the offset and key of a described table. */
MUST_USE bool range_identify(struct range *range, bool tracked, struct arena *arena,
                             struct error *err);
/* Fills in the rest, from `saved`. Call it before the snapshot is opened. */
MUST_USE bool range_choose(struct range *range, struct sql *sql, uint64_t limit,
                           struct arena *arena, struct error *err);
/* The rows above a place's reach, up to LAG_ROWS_MAX; -1 where only reading them all would tell. */
#define LAG_ROWS_MAX 1000000
MUST_USE bool place_count_unread(const struct place *place, struct sql *sql,
                                 const struct table_name *table, struct arena *arena,
                                 int64_t *count, struct error *err);
/* An expression that is true for the rows to remember. */
void range_add_kept(const struct range *range, struct statement *select);
void range_add_rows(const struct range *range, struct statement *select); /* WHERE, ORDER BY. */

void place_pack(struct buffer *out, const struct place *place);
MUST_USE bool place_unpack(struct str bytes, struct arena *arena, struct place *place,
                           struct error *err);
