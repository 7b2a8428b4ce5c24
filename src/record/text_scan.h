/* text_scan.h: the pieces that times, formats and paths are made of. Each moves on only if it
 * matches. */
#pragma once
#include "record/calendar.h"

struct text_scan {
    const char *at, *end;
};

static inline bool scan_is_digit(char c) {
    return (uint8_t)(c - '0') < 10;
}
static inline bool scan_is_letter(char c) {
    return (uint8_t)((c | 0x20) - 'a') < 26;
}
static inline char scan_peek(const struct text_scan *scan) {
    return scan->at < scan->end ? *scan->at : 0;
}
static inline bool scan_char(struct text_scan *scan, char wanted) {
    if (scan->at == scan->end || *scan->at != wanted) return false;
    scan->at++;
    return true;
}
bool scan_word(struct text_scan *scan, struct str word); /* Letter case aside. */
/* With the no-break spaces that browsers, Java and spreadsheets put before AM and PM. */
static inline bool scan_spaces(struct text_scan *scan) {
    const char *start = scan->at;
    while (scan_char(scan, ' ') || scan_char(scan, '\t') ||
           (scan_peek(scan) & 0x80 &&
            (scan_word(scan, STR("\u00a0")) || scan_word(scan, STR("\u202f"))))) {
    }
    return scan->at > start;
}
bool scan_digits(struct text_scan *scan, int fewest, int most, int *number);
bool scan_fraction(struct text_scan *scan, int *micro); /* Digits past the sixth are dropped. */
/* One of `names`, whole or by its first three letters. Gives its number from 1. */
bool scan_name(struct text_scan *scan, const char *const *names, int count, int *number);
bool scan_offset(struct text_scan *scan, int32_t *offset_s); /* Z, UTC, +01, GMT-05:30... */
