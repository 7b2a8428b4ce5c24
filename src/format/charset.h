/* charset.h: text that is not UTF-8, and accents that are written apart from their letters. */
#pragma once
#include "format/dialect.h"

#define BYTE_ORDER_MARK STR("\xef\xbb\xbf")
#define NOT_UTF8 "the record is not valid UTF-8; for Windows text, set `encoding: windows-1252`"

static inline struct str without_mark(struct str text) {
    return str_starts(text, BYTE_ORDER_MARK) ? (struct str){text.data + 3, text.size - 3} : text;
}

/* How many of the characters beyond ASCII are UTF-8, and how many bytes cannot be. */
struct utf8_census {
    size_t valid, invalid;
};
struct utf8_census utf8_census(struct str text);

/* The record in UTF-8: itself, or a copy with a line end after it. Null if it is not valid. */
struct str record_to_utf8(struct arena *arena, enum encoding encoding, struct str record);

enum encoding utf16_encoding_of(struct str head); /* ENCODING_AUTO if it is not UTF-16. */
/* Converts the whole characters of *input, and leaves the rest there. Half a surrogate pair becomes
 * a byte that is not UTF-8, so that its record is rejected. */
void add_from_utf16(struct buffer *out, struct str *input, bool big_endian);

/* Text with its combining accents composed. Its spelling is kept for output. */
struct value compose_value(struct arena *arena, struct value value);
