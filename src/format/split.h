/* split.h: where one record ends, byte by byte. These settle all that the scanners leave open. */
#pragma once
#include "format/dialect.h"

/* Finds the records among JSON values that span lines or share one. The items of a list at the top
 * are records. It starts zeroed at the start of the input or after a record, and can be fed in
 * parts. A broken record ends where an object starts that could not be part of it. */
struct json_splitter {
    uint64_t lists; /* A bit for each of the innermost 64 levels: is it a list? */
    uint64_t depth;
    char last; /* The last byte that was not white space. */
    bool started, in_string, escaped;
    size_t start; /* Once started: where, in the part fed then. */
};
/* True, with the record's end in `text`, if it ends there. */
bool json_split(struct json_splitter *splitter, struct str text, size_t *end);

enum csv_ending {
    CSV_WHOLE,
    CSV_NO_LINE_END, /* The text ends in the record, outside quotes. */
    CSV_IN_QUOTES,   /* The text ends inside quotes. */
    CSV_STRAY_QUOTE, /* Text follows a closing quote. The record is taken to be its first line. */
};
typedef LIST(struct str) cell_list;
struct csv_record {
    enum csv_ending ending;
    size_t size, next; /* Without and with its line end; of the first line, if quotes are wrong. */
    size_t count;      /* Of cells, but for empty ones at the end. */
    size_t width;      /* Of all cells. */
};
/* `open` says that the text may go on. */
static inline bool csv_is_complete(struct csv_record record, bool open) {
    return record.ending == CSV_WHOLE || (record.ending == CSV_NO_LINE_END && !open);
}
/* Reads the record at the front. `cells`, if given, gets the first COLUMNS_MAX + 1, as spelt. */
struct csv_record csv_split(struct str text, const struct dialect *dialect, cell_list *cells);
/* Takes a cell's quotes off. Only one with a quote inside needs the arena. */
struct str csv_unquote(struct arena *arena, struct str cell);

/* The line at the front, without its end; *next is past that. */
struct str first_line(struct str text, char line_end, size_t *next);
