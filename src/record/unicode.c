/* unicode.c: letter case and normal forms, through ICU where text is not plain. */
#include "record/unicode.h"
#include "base/text.h"
#include <unicode/uchar.h>
#include <unicode/unorm2.h>
#include <unicode/ustring.h>

#define MARKS_MAX ((size_t)256)
#define EACH_BYTE(byte) (UINT64_C(0x0101010101010101) * (byte))

/* The first and the last four of 4 to 8 bytes. */
static inline uint64_t two_halves(const char *text, size_t size) {
    uint32_t head, tail;
    memcpy(&head, text, 4);
    memcpy(&tail, text + size - 4, 4);
    return head | (uint64_t)tail << 32;
}

bool unicode_is_ascii(struct str text) {
    uint64_t seen = 0, word;
    size_t at = 0;
    for (; at + 8 <= text.size; at += 8) {
        memcpy(&word, text.data + at, 8);
        seen |= word;
    }
    if (text.size - at >= 4)
        seen |= two_halves(text.data + at, text.size - at);
    else
        for (; at < text.size; at++) seen |= (uint8_t)text.data[at];
    return !(seen & EACH_BYTE(0x80));
}

uint32_t unicode_next(const char **at, const char *end) {
    const uint8_t *bytes = (const uint8_t *)*at;
    size_t length = bytes[0] < 0x80 ? 1 : utf8_length_at(*at, end);
    *at += length ? length : 1;
    if (length <= 1) return length ? bytes[0] : 0xFFFD;
    uint32_t code_point = bytes[0] & (0xFFu >> (length + 1));
    for (size_t i = 1; i < length; i++) code_point = code_point << 6 | (bytes[i] & 0x3F);
    return code_point;
}

bool unicode_is_alphanumeric(uint32_t code_point) {
    if (code_point < 0x80) return (code_point | 0x20) - 'a' < 26 || code_point - '0' < 10;
    return U_GET_GC_MASK((UChar32)code_point) & (U_GC_L_MASK | U_GC_N_MASK | U_GC_M_MASK);
}

/* Putting a letter's marks in order takes quadratic time, and no script has nearly so many. */
static bool has_endless_marks(struct str text) {
    if (text.size <= 2 * MARKS_MAX) return false;
    size_t run = 0;
    for (const char *at = text.data, *end = at + text.size; at < end && run <= MARKS_MAX;) {
        uint32_t character = unicode_next(&at, end);
        run = character >= 0x300 && U_GET_GC_MASK((UChar32)character) & U_GC_M_MASK ? run + 1 : 0;
    }
    return run > MARKS_MAX;
}

static struct str normalize(struct arena *arena, struct str text, bool compose) {
    if (text.size > INT32_MAX / 16 || !utf8_valid(text) || has_endless_marks(text)) return text;
    UErrorCode status = U_ZERO_ERROR;
    const UNormalizer2 *form =
        compose ? unorm2_getNFCInstance(&status) : unorm2_getNFDInstance(&status);
    int32_t capacity = (int32_t)text.size + 1, length = 0;
    /* No character decomposes into more than four times as many units. */
    UChar *wide = xmalloc(sizeof(UChar) * (size_t)capacity * 5), *normal = wide + capacity;
    u_strFromUTF8(wide, capacity, &length, text.data, (int32_t)text.size, &status);
    if (U_SUCCESS(status) && !unorm2_isNormalized(form, wide, length, &status)) {
        length = unorm2_normalize(form, wide, length, normal, capacity * 4, &status);
        int32_t size = 0;
        char *out = arena_alloc(arena, (size_t)length * 3 + 1);
        u_strToUTF8(out, length * 3 + 1, &size, normal, length, &status);
        if (U_SUCCESS(status)) text = (struct str){out, (size_t)size};
    }
    free(wide);
    return text;
}

struct str unicode_compose(struct arena *arena, struct str text) {
    if (unicode_is_ascii(text)) return text;
    /* Everything below U+0300, basic Cyrillic, and U+4000 to U+9FFF (Han) is composed already. */
    for (size_t i = 0; i < text.size; i++) {
        uint8_t lead = (uint8_t)text.data[i];
        if (lead >= 0xCC && lead != 0xD0 && lead != 0xD1 && (lead < 0xE4 || lead > 0xE9))
            return normalize(arena, text, true);
    }
    return text;
}

struct str unicode_decompose(struct arena *arena, struct str text) {
    return unicode_is_ascii(text) ? text : normalize(arena, text, false);
}

struct str unicode_other_form(struct arena *arena, struct str text) {
    struct str other = unicode_compose(arena, text);
    if (str_equal(other, text)) other = unicode_decompose(arena, text);
    return str_equal(other, text) ? (struct str){0} : other;
}

struct str unicode_strip_accents(struct arena *arena, struct str text) {
    if (unicode_is_ascii(text)) return text;
    text = normalize(arena, text, false);
    char *out = arena_alloc(arena, text.size);
    size_t size = 0;
    for (const char *at = text.data, *end = at + text.size; at < end;) {
        const char *start = at;
        if (u_charType((UChar32)unicode_next(&at, end)) == U_NON_SPACING_MARK) continue;
        memcpy(out + size, start, (size_t)(at - start));
        size += (size_t)(at - start);
    }
    return unicode_compose(arena, (struct str){out, size});
}

static struct str change_case_fully(struct arena *arena, struct str text, bool upper) {
    char *out = arena_alloc(arena, text.size * 3);
    size_t size = 0;
    for (const char *at = text.data, *end = at + text.size; at < end;) {
        UChar32 character = (UChar32)unicode_next(&at, end);
        size +=
            utf8_put(out + size, (uint32_t)(upper ? u_toupper(character) : u_tolower(character)));
    }
    return (struct str){out, size};
}

/* Flips the case of the ASCII letters from `first` to `first + 25`, eight bytes at once. */
static inline uint64_t flip_letters(uint64_t word, uint8_t first) {
    uint64_t low = word & EACH_BYTE(0x7F);
    uint64_t inside = (low + EACH_BYTE(0x80 - first)) & ~(low + EACH_BYTE(0x80 - first - 26));
    return word ^ (inside & EACH_BYTE(0x80)) >> 2;
}

static inline struct str change_case(struct arena *arena, struct str text, bool upper) {
    char *out = arena_alloc(arena, text.size);
    uint8_t first = upper ? 'a' : 'A';
    uint64_t seen = 0, word;
    if (text.size >= 8) {
        for (size_t at = 0; at < text.size; at += 8) {
            size_t from = MIN(at, text.size - 8);
            memcpy(&word, text.data + from, 8);
            seen |= word;
            word = flip_letters(word, first);
            memcpy(out + from, &word, 8);
        }
    } else if (text.size >= 4) {
        word = flip_letters(seen = two_halves(text.data, text.size), first);
        memcpy(out, &(uint32_t){(uint32_t)word}, 4);
        memcpy(out + text.size - 4, &(uint32_t){(uint32_t)(word >> 32)}, 4);
    } else {
        for (size_t at = 0; at < text.size; at++) {
            uint8_t byte = (uint8_t)text.data[at];
            seen |= byte;
            out[at] = (char)(byte ^ ((uint8_t)(byte - first) < 26) << 5);
        }
    }
    if (UNLIKELY(seen & EACH_BYTE(0x80))) return change_case_fully(arena, text, upper);
    return (struct str){out, text.size};
}

struct str unicode_upper(struct arena *arena, struct str text) {
    return change_case(arena, text, true);
}

struct str unicode_lower(struct arena *arena, struct str text) {
    return change_case(arena, text, false);
}
