/* row_id.c: the _id that Elasticsearch gives a transform's row. */
#include "search/row_id.h"
#include "base/text.h"
#include "record/calendar.h"

static uint64_t rotate(uint64_t word, int bits) {
    return word << bits | word >> (64 - bits);
}

static uint64_t avalanche(uint64_t word) {
    word = (word ^ word >> 33) * 0xff51afd7ed558ccdULL;
    word = (word ^ word >> 33) * 0xc4ceb9fe1a85ec53ULL;
    return word ^ word >> 33;
}

/* MurmurHash3, x64, 128 bits. */
static void add_murmur(struct buffer *out, struct str bytes, uint64_t seed) {
    const uint64_t c1 = 0x87c37b91114253d5ULL, c2 = 0x4cf5ad432745937fULL;
    uint64_t h1 = seed, h2 = seed;
    for (size_t at = 0; at < bytes.size; at += 16) {
        uint64_t words[2] = {0};
        size_t size = MIN(bytes.size - at, 16);
        for (size_t i = 0; i < size; i++)
            words[i / 8] |= (uint64_t)(uint8_t)bytes.data[at + i] << (i % 8 * 8);
        h1 ^= rotate(words[0] * c1, 31) * c2;
        if (size == 16) h1 = (rotate(h1, 27) + h2) * 5 + 0x52dce729;
        h2 ^= rotate(words[1] * c2, 33) * c1;
        if (size == 16) h2 = (rotate(h2, 31) + h1) * 5 + 0x38495ab5;
    }
    h1 = (h1 ^ bytes.size) + (h2 ^ bytes.size);
    h2 = avalanche((h2 ^ bytes.size) + h1);
    h1 = avalanche(h1) + h2;
    buffer_put_be64(out, h1);
    buffer_put_be64(out, h2 + h1);
}

static void add_id_part(struct buffer *out, struct value key) {
    if (value_is_null(key))
        buffer_add_text(out, "__NULL_VALUE__");
    else if (key.type == VALUE_BOOL)
        buffer_add_char(out, (char)key.integer);
    else if (key.type == VALUE_TIME)
        buffer_put_be64(out, (uint64_t)floor_divide(key.integer, 1000));
    else if (!value_has_text(key))
        buffer_put_be64(out, (uint64_t)key.integer); /* A float's bits too. */
    else
        buffer_add_str(out, key.size ? value_str(key) : STR("__EMPTY_VALUE__"));
}

/* As UTF-16 would order them: there, characters past U+FFFF come before U+E000. */
static bool name_before(struct str a, struct str b) {
    for (size_t i = 0; i < MIN(a.size, b.size); i++) {
        unsigned x = (uint8_t)a.data[i], y = (uint8_t)b.data[i];
        if (x != y)
            return (x == 0xEE || x == 0xEF ? x + 16 : x) < (y == 0xEE || y == 0xEF ? y + 16 : y);
    }
    return a.size < b.size;
}

void add_row_id(struct buffer *out, const struct str *names, const struct value *keys,
                size_t count) {
    struct buffer joined = {0}, id = {0};
    for (size_t done = 0, last = 0; done < count; done++) {
        size_t next = count;
        for (size_t i = 0; i < count; i++)
            if ((!done || name_before(names[last], names[i])) &&
                (next == count || name_before(names[i], names[next])))
                next = i;
        if (next == count) break;
        size_t start = joined.size;
        add_id_part(&joined, keys[last = next]);
        buffer_add_char(&joined, '$');
        if (done < 6) buffer_add_char(&id, joined.data[start]);
    }
    add_murmur(&id, buffer_str(&joined), 19);
    while (id.size < 24) buffer_add_char(&id, 0);
    add_base64(out, buffer_str(&id), true);
    buffer_release(&joined);
    buffer_release(&id);
}
