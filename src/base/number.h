/* number.h: numbers to and from text, whatever the locale. */
#pragma once
#include "base/base.h"

#define NUMBER_TEXT_MAX 32

/* Each writes at most NUMBER_TEXT_MAX bytes, unterminated, and returns the length. */
size_t format_int(char *out, int64_t number);
/* The shortest text that reads back the same; a whole number keeps `.0`. Must be finite. */
size_t format_double(char *out, double number);

/* The number that eight bytes from 0 to 9 spell, the first digit in the lowest byte. */
static inline uint64_t eight_digits(uint64_t word) {
    word = (word * (1 + (10 << 8)) >> 8) & 0x00ff00ff00ff00ff;
    word = (word * (1 + (100 << 16)) >> 16) & 0x0000ffff0000ffff;
    return word * (1 + (10000ULL << 32)) >> 32;
}
static inline uint64_t bytes_above_nine(uint64_t word) { /* The top bit of each. */
    return (word | (word + 0x7676767676767676)) & 0x8080808080808080;
}

extern const double exact_powers_of_ten[];
bool parse_any_double(struct str text, double *out);

/* 3 to 8 bytes, each less '0', at the top of a word. It reads no others. */
static inline uint64_t short_number_word(const char *at, size_t size) {
    uint32_t head, tail;
    if (size == 3)
        return (uint64_t)(((uint8_t)at[0] | (uint8_t)at[1] << 8 | (uint8_t)at[2] << 16) ^ 0x303030)
               << 40;
    memcpy(&head, at, 4);
    memcpy(&tail, at + size - 4, 4);
    return (uint64_t)(tail ^ 0x30303030) << 32 | (uint64_t)(head ^ 0x30303030) << (64 - 8 * size);
}

/* 3 to 8 bytes, all digits but for one point, with no branch on where that is. */
static inline bool parse_short_decimal(const char *at, size_t size, double *out) {
    uint64_t word = short_number_word(at, size);
    uint64_t others = bytes_above_nine(word), unit = others >> 7;
    if (!others || others & (others - 1) || (word & unit * 0xff) != unit * ('.' ^ '0'))
        return false;
    word = (word & (unit - 1)) << 8 | (word & -(others << 1));
    *out =
        (double)(int64_t)eight_digits(word) / exact_powers_of_ten[7 - __builtin_ctzll(others) / 8];
    return true;
}

/* All of `text` as a decimal number with optional sign, point and exponent; correctly rounded. */
static inline bool parse_double(struct str text, double *out) {
    static const double signs[] = {1, -1};
    size_t negative = text.size && text.data[0] == '-', size = text.size - negative;
    double number;
    if (size - 3 > 5 || !parse_short_decimal(text.data + negative, size, &number))
        return parse_any_double(text, out);
    *out = number * signs[negative];
    return true;
}
