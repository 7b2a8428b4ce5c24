/* scan_bytes.h: the scanners that know no format. */
#pragma once
#include "base/text.h"
#include "format/scanners.h"
#include "format/simd.h"

/* The first is written whether or not it is there, which saves a branch. */
INLINE uint32_t *put_offsets(uint32_t *out, size_t at, uint64_t bits) {
    *out = (uint32_t)(at + lowest(bits));
    out += bits != 0;
    while (UNLIKELY(bits &= bits - 1)) *out++ = (uint32_t)(at + lowest(bits));
    return out;
}

static TARGET size_t find_all(struct str text, char byte, uint32_t *out) {
    uint32_t *next = out;
    size_t at = 0;
#pragma GCC unroll 4
    for (; at + 64 <= text.size; at += 64)
        next = put_offsets(next, at, mask_byte_64(text.data + at, byte));
    uint64_t rest = mask_byte_64(text.data + at, byte) & low_bits(text.size - at);
    return (size_t)(put_offsets(next, at, rest) - out);
}

static TARGET size_t count_bytes(struct str text, char byte) {
    size_t count = 0, at = 0;
    for (; at + 64 <= text.size; at += 64)
        count += (size_t)__builtin_popcountll(mask_byte_64(text.data + at, byte));
    for (; at < text.size; at++) count += text.data[at] == byte;
    return count;
}

static TARGET bool check_utf8(struct str text) {
    for (const char *at = text.data, *end = at + text.size; at < end;) {
        uint32_t high = mask_not_ascii(at);
        if (LIKELY(!high)) {
            at += 32;
            continue;
        }
        at += lowest(high);
        while (at < end && *at & 0x80) {
            size_t length = utf8_length_at(at, end);
            if (!length) return false;
            at += length;
        }
    }
    return true;
}

/* Of a valid numeral that is the whole number. */
INLINE struct value numeral_value(const char *at, struct numeral numeral) {
    struct str text = {at, numeral.size};
    if (numeral.fraction) return value_view(VALUE_NUMBER, text);
    if (UNLIKELY(numeral.digits > SAFE_DIGITS)) return value_from_cell(text);
    int64_t number = digits_value(at + numeral.negative, numeral.digits);
    if (UNLIKELY(numeral.negative & (number == 0))) return value_view(VALUE_NUMBER, text);
    return value_int(numeral.negative ? -number : number);
}

INLINE struct value plain_text(const char *at, size_t size) {
    return (struct value){VALUE_TEXT, TEXT_PLAIN, (uint32_t)size, {.text = at}};
}

INLINE bool is_simple_text(const char *at, size_t size) {
    for (; UNLIKELY(size > 32); at += 32, size -= 32)
        if (mask_special(at)) return false;
    return !(mask_special(at) & ((1ULL << size) - 1));
}
