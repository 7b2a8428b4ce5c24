/* utf8.c: checking and writing UTF-8. Declared in text.h. */
#include "base/text.h"

size_t utf8_length_at(const char *at, const char *end) {
    const uint8_t *bytes = (const uint8_t *)at;
    uint8_t first = bytes[0];
    if (first < 0x80) return 1;
    size_t length = first < 0xe0 ? 2 : first < 0xf0 ? 3 : 4;
    if (first < 0xc2 || first > 0xf4 || (size_t)(end - at) < length) return 0;
    /* The second byte's range rules out long forms, surrogates and what is past U+10FFFF. */
    uint8_t least = first == 0xe0 ? 0xa0 : first == 0xf0 ? 0x90 : 0x80;
    uint8_t most = first == 0xed ? 0x9f : first == 0xf4 ? 0x8f : 0xbf;
    if (bytes[1] < least || bytes[1] > most) return 0;
    for (size_t i = 2; i < length; i++)
        if ((bytes[i] & 0xc0) != 0x80) return 0;
    return length;
}

bool utf8_valid(struct str text) {
    for (size_t at = 0, length; at < text.size; at += length) {
        uint64_t word = ~0ULL;
        if (text.size - at >= sizeof word) memcpy(&word, text.data + at, sizeof word);
        length = word & 0x8080808080808080 ? utf8_length_at(text.data + at, text.data + text.size)
                                           : sizeof word;
        if (!length) return false;
    }
    return true;
}

size_t utf8_put(char *out, uint32_t code_point) {
    static const uint8_t leads[] = {0, 0, 0xc0, 0xe0, 0xf0};
    size_t length = 1 + (code_point >= 0x80) + (code_point >= 0x800) + (code_point >= 0x10000);
    for (size_t i = length - 1; i > 0; i--, code_point >>= 6)
        out[i] = (char)(0x80 | (code_point & 0x3f));
    out[0] = (char)(leads[length] | code_point);
    return length;
}
