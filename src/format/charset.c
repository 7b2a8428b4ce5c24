/* charset.c: conversions into UTF-8. */
#include "format/charset.h"
#include "base/text.h"
#include "record/unicode.h"

struct utf8_census utf8_census(struct str text) {
    struct utf8_census census = {0};
    for (size_t at = 0; at < text.size;) {
        size_t length =
            text.data[at] & 0x80 ? utf8_length_at(text.data + at, text.data + text.size) : 1;
        census.valid += length > 1;
        census.invalid += length == 0;
        at += MAX(length, 1);
    }
    return census;
}

/* Windows-1252 differs from the first 256 code points only in these. Zero is unassigned. */
static const uint16_t from_128[32] = u"€\0‚ƒ„…†‡ˆ‰Š‹Œ\0Ž\0\0‘’“”•–—˜™š›œ\0žŸ";

static struct str from_1252(struct arena *arena, struct str text, size_t high_count) {
    char *out = arena_alloc(arena, text.size + 2 * high_count + 1);
    size_t size = 0;
    for (size_t i = 0; i < text.size; i++) {
        uint8_t byte = (uint8_t)text.data[i];
        uint32_t code_point = byte >= 128 && byte < 160 ? from_128[byte - 128] : byte;
        if (byte && !code_point) return (struct str){0};
        size += utf8_put(out + size, code_point);
    }
    out[size] = '\n';
    return (struct str){out, size};
}

struct str record_to_utf8(struct arena *arena, enum encoding encoding, struct str record) {
    if (unicode_is_ascii(record)) return record;
    struct utf8_census census = utf8_census(record);
    if (encoding == ENCODING_1252 || (encoding == ENCODING_AUTO && !census.valid))
        return from_1252(arena, record, census.invalid + 4 * census.valid);
    return census.invalid ? (struct str){0} : record;
}

/* Without a mark, UTF-16 shows by the zero half of each ASCII character. */
enum encoding utf16_encoding_of(struct str head) {
    if (str_starts(head, STR("\xff\xfe"))) return ENCODING_UTF16LE;
    if (str_starts(head, STR("\xfe\xff"))) return ENCODING_UTF16BE;
    size_t zeros[2] = {0}, size = MIN(head.size, 512);
    for (size_t i = 0; i < size; i++) zeros[i % 2] += !head.data[i];
    if (zeros[1] > size / 4 && zeros[0] <= size / 32) return ENCODING_UTF16LE;
    if (zeros[0] > size / 4 && zeros[1] <= size / 32) return ENCODING_UTF16BE;
    return ENCODING_AUTO;
}

static uint32_t unit_at(const char *at, bool big_endian) {
    return (uint32_t)(uint8_t)at[!big_endian] << 8 | (uint8_t)at[big_endian];
}

void add_from_utf16(struct buffer *out, struct str *input, bool big_endian) {
    char *next = buffer_reserve(out, input->size / 2 * 3);
    size_t at = 0;
    for (; at + 2 <= input->size; at += 2) {
        uint32_t unit = unit_at(input->data + at, big_endian);
        if (unit >> 10 == 0x36) {
            if (at + 4 > input->size) break;
            uint32_t low = unit_at(input->data + at + 2, big_endian);
            if (low >> 10 == 0x37) {
                unit = 0x10000 + ((unit & 1023) << 10 | (low & 1023));
                at += 2;
            }
        }
        if (unit < 128)
            *next++ = (char)unit;
        else if (unit >> 11 == 0x1b)
            *next++ = (char)0xff;
        else
            next += utf8_put(next, unit);
    }
    out->size = (size_t)(next - out->data);
    *input = (struct str){input->data + at, input->size - at};
}

/* U+0300 to U+036F, or the two voicing marks of kana. */
static bool has_combining_mark(struct str text) {
    for (size_t i = 0; i + 1 < text.size; i++) {
        uint8_t byte = (uint8_t)text.data[i], next = (uint8_t)text.data[i + 1];
        if (byte == 0xcc || (byte == 0xcd && next < 0xb0)) return true;
        if (byte == 0x82 && (next == 0x99 || next == 0x9a) && i && text.data[i - 1] == '\xe3')
            return true;
    }
    return false;
}

struct value compose_value(struct arena *arena, struct value value) {
    if (value.type != VALUE_TEXT || !has_combining_mark(value_str(value))) return value;
    struct str composed = unicode_compose(arena, value_str(value));
    if (str_equal(composed, value_str(value))) return value;
    struct buffer json = {0};
    value_add_json(&json, value);
    struct str *spelling = arena_alloc(arena, sizeof *spelling + composed.size);
    *spelling = arena_copy(arena, buffer_str(&json));
    buffer_release(&json);
    value =
        value_text((struct str){memcpy(spelling + 1, composed.data, composed.size), composed.size});
    value.flags = TEXT_SPELT | TEXT_COMPOSED;
    return value;
}
