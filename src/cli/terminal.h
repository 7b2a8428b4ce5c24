/* terminal.h: output for people. Text from users goes through add_printable on its way out. */
#pragma once
#include "base/doc.h"
#include <stdio.h>

enum colour { COLOUR_OFF, COLOUR_BOLD, COLOUR_RED, COLOUR_GREEN, COLOUR_YELLOW };

/* The escape that starts a colour; empty unless `stream` is a terminal and NO_COLOR is unset. */
const char *colour(FILE *stream, enum colour which);
size_t terminal_width(FILE *stream); /* 0 if it is no terminal. */
size_t text_width(struct str text);  /* The columns that printable UTF-8 takes. */
static inline bool starts_character(char byte) {
    return (byte & 0xc0) != 0x80;
}
/* The offset of character number `count`, or the end. */
size_t skip_characters(struct str text, size_t count);

void print_and_release(FILE *stream, struct buffer *text);
void print_json(const struct doc *doc); /* Indented, on standard output. */
PRINTF(2, 3) void print_line(FILE *stream, const char *format, ...); /* Made printable. */
/* With the line and a caret under the place, given the definition's `path` and `text`. */
void print_failure(const struct error *err, const char *path, struct str text);
/* A list of maps as a table on standard output, with a column for each key in the order first
 * seen. Long cells, and on a terminal the columns that do not fit, are cut. */
void print_table(const struct doc *rows, const char *indent);
/* Appends `text` broken into lines, and a newline. The line so far has `indent` columns. */
void add_wrapped(struct buffer *out, const char *text, size_t indent);
/* Asks on the terminal. Without one, or on any answer but yes, fails with a hint at --yes. */
MUST_USE bool confirm(const char *question, struct error *err);
