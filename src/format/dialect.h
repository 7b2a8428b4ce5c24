/* dialect.h: how one input is to be read: what the user said, and what its first bytes showed. */
#pragma once
#include "base/doc.h"
#include "record/chunk.h"

enum format { FORMAT_AUTO, FORMAT_JSON, FORMAT_CSV, FORMAT_TEXT, FORMAT_BYTES };
enum encoding { ENCODING_AUTO, ENCODING_UTF8, ENCODING_UTF16LE, ENCODING_UTF16BE, ENCODING_1252 };
enum choice { CHOICE_AUTO, CHOICE_YES, CHOICE_NO };
enum totals { TOTALS_REJECT, TOTALS_SKIP, TOTALS_KEEP };
enum cell_type { CELL_AUTO, CELL_TEXT, CELL_INTEGER, CELL_NUMBER, CELL_BOOLEAN, CELL_TIME };

extern const char *const encoding_names[]; /* Ends in NULL. */

/* Filled from `read_option_table` in stage/formats.h. All zero detects everything. */
struct read_options {
    int format, encoding, header; /* An enum format, an index of encoding_names, an enum choice. */
    int normalize, totals;        /* An enum choice, an enum totals. */
    const char *delimiter, *decimal, *thousands;
    const struct doc *nulls, *types, *columns, *skip_lines;
    int64_t max_record_size;
};
/* Refuses values that the table's types let through. Call it from `configure`. */
MUST_USE bool read_options_check(const struct read_options *options, struct error *err);
enum encoding encoding_of_options(const struct read_options *options);
size_t record_size_max(const struct read_options *options);
/* By the name's ending, under any .gz or .zst; FORMAT_AUTO if that says nothing. */
enum format format_of_name(const char *name);

struct dialect_column {
    struct str name;
    char decimal; /* '.' or ','; 0 if nothing has shown which. */
    bool words;   /* It held text that is no number in any country. */
    bool numbers; /* It held numbers, and no more words than those. */
    bool spaced;  /* Its numbers group digits with plain spaces. */
};

/* Read-only once made, so workers share it. One allocation: release it with free. */
struct dialect {
    enum format format;
    enum encoding encoding; /* AUTO: UTF-8, or Windows-1252 for a record that cannot be UTF-8. */
    bool compressed;
    bool spans_lines; /* JSON: an array, or values that are pretty-printed or run together. */
    char line_end;    /* '\n', which covers CRLF, or '\r'. */
    char delimiter;
    bool padded;          /* Spaces around its cells are layout, as in `1, 2, 3`. */
    uint64_t start;       /* The offset of the first record: past the mark, titles and header. */
    uint64_t start_lines; /* Line ends before `start`. */
    uint64_t id;          /* Equal for equal dialects. */
    struct str header;    /* As spelt, to know it when it comes again; or empty. */
    uint32_t column_count;
    struct dialect_column *columns;
};

/* True if offsets count the file's own bytes. Otherwise they count the text that it unpacks to. */
static inline bool dialect_is_plain(const struct dialect *dialect) {
    return !dialect->compressed && dialect->encoding != ENCODING_UTF16LE &&
           dialect->encoding != ENCODING_UTF16BE;
}
void dialect_pack(struct buffer *out, const struct dialect *dialect);
struct dialect *dialect_unpack(struct str packed); /* Copies. NULL if damaged or too new. */
