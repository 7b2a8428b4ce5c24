/* order.c: how values compare, and their form as keys. Declared in value.h. */
#include "base/json.h"
#include "base/number.h"
#include "base/text.h"
#include "record/time.h"
#include <math.h>

/* The first byte of a key. The gaps leave room. */
enum rank {
    RANK_NULL = 1,
    RANK_BOOL = 2,
    RANK_BELOW = 4,
    RANK_NUMBER = 5,
    RANK_ABOVE = 6,
    RANK_TIME = 8,
    RANK_TEXT = 10,
    RANK_BYTES,
    RANK_LIST,
    RANK_OBJECT
};

static enum rank rank_of(struct value value) {
    static const uint8_t ranks[] = {RANK_NULL,   RANK_NULL, RANK_BOOL,   RANK_NUMBER,
                                    RANK_NUMBER, RANK_TIME, RANK_NUMBER, RANK_TEXT,
                                    RANK_BYTES,  RANK_LIST, RANK_OBJECT};
    return ranks[value.type];
}

static bool starts_like_number(struct value text) {
    return text.size && ((text.text[0] >= '0' && text.text[0] <= '9') || text.text[0] == '-');
}

static bool spells_integer(struct str text) {
    size_t at = text.data[0] == '-';
    if (at == text.size || (text.data[at] == '0' && text.size > 1)) return false;
    for (; at < text.size; at++)
        if (text.data[at] < '0' || text.data[at] > '9') return false;
    return true;
}

/* Text that spells an integer becomes one, and a decimal a double. An integer past 64 bits stays
 * spelt, so that two of them never become one. */
static inline struct value settle(struct value value) {
    if (value.type == VALUE_TEXT && starts_like_number(value) && spells_integer(value_str(value)))
        return value_from_cell(value_str(value));
    double real;
    if (value.type == VALUE_NUMBER && value.size && !spells_integer(value_str(value)) &&
        parse_double(value_str(value), &real))
        return value_float(real);
    return value;
}

/* Exact for both 64-bit integers and doubles where it has 64 bits of precision or more. */
static long double widen(struct value number) {
    double real = 0;
    if (number.type == VALUE_INT) return (long double)number.integer;
    if (number.type == VALUE_FLOAT) return number.real;
    parse_double(value_str(number), &real);
    return real + copysignl(1, real); /* Past any 64-bit integer that it may have rounded to. */
}

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

static int compare_numbers(struct value a, struct value b) {
    bool both_long = a.type == VALUE_NUMBER && b.type == VALUE_NUMBER;
    if (!both_long || (a.text[0] == '-') != (b.text[0] == '-')) return ORDER(widen(a), widen(b));
    int order = a.size != b.size ? ORDER(a.size, b.size) : str_compare(value_str(a), value_str(b));
    return a.text[0] == '-' ? -order : order;
}

static struct value as_time(struct value value) {
    int64_t time_us;
    return value.type == VALUE_TEXT && time_parse(value_str(value), &time_us) ? value_time(time_us)
                                                                              : value;
}

static int compare_containers(struct value a, struct value b) {
    struct json_walk left = json_walk(value_str(a)), right = json_walk(value_str(b));
    struct arena arena = {0};
    int order = 0;
    while (!order) {
        bool has_left = json_next(&left), has_right = json_next(&right);
        order = has_left - has_right;
        if (!has_left || !has_right) break;
        order = str_compare(left.key, right.key);
        if (!order)
            order = value_compare(value_from_json(&arena, left.item),
                                  value_from_json(&arena, right.item));
    }
    arena_release(&arena);
    return order;
}

int value_compare(struct value a, struct value b) {
    if (a.type == VALUE_INT && b.type == VALUE_INT) return ORDER(a.integer, b.integer);
    a = as_time(settle(a));
    b = as_time(settle(b));
    if (rank_of(a) != rank_of(b)) return ORDER(rank_of(a), rank_of(b));
    switch (rank_of(a)) {
    case RANK_NULL: return 0;
    case RANK_BOOL:
    case RANK_TIME: return ORDER(a.integer, b.integer);
    case RANK_NUMBER: return compare_numbers(a, b);
    case RANK_LIST:
    case RANK_OBJECT: return compare_containers(a, b);
    default: return str_compare(value_str(a), value_str(b));
    }
}

#define SIGN_BIT (1ULL << 63)

static void add_word(struct buffer *out, enum rank rank, uint64_t word) {
    char *at = buffer_reserve(out, 9);
    at[0] = (char)rank;
    word = __builtin_bswap64(word);
    memcpy(at + 1, &word, sizeof word);
    out->size += 9;
}

static uint64_t sortable_bits(double real) {
    uint64_t bits;
    memcpy(&bits, &real, sizeof bits);
    return bits & SIGN_BIT ? ~bits : bits | SIGN_BIT;
}

/* A zero ends the bytes, so zeros and ones within them become 1 1 and 1 2. */
static void add_terminated(struct buffer *out, enum rank rank, struct str bytes) {
    char *at = buffer_reserve(out, 2 * bytes.size + 2);
    *at++ = (char)rank;
    size_t i = 0;
    for (uint64_t word; i + 8 <= bytes.size; i += 8, at += 8) {
        memcpy(&word, bytes.data + i, 8);
        if ((word - 0x0202020202020202) & ~word & 0x8080808080808080) break;
        memcpy(at, &word, 8);
    }
    for (; i < bytes.size; i++) {
        char byte = bytes.data[i];
        if (UNLIKELY((uint8_t)byte <= 1)) {
            *at++ = 1;
            byte++;
        }
        *at++ = byte;
    }
    *at++ = 0;
    out->size = (size_t)(at - out->data);
}

/* The floor, then 0 for a whole number, or 1 and the number itself. Numbers outside 64-bit
 * integers are their double, then the digits of an exact integer. */
static void add_number(struct buffer *out, struct value number) {
    if (number.type == VALUE_INT) {
        add_word(out, RANK_NUMBER, (uint64_t)number.integer ^ SIGN_BIT);
        buffer_add_char(out, 0);
        return;
    }
    double real = (double)widen(number);
    if (number.type == VALUE_NUMBER || real < -0x1p63 || real >= 0x1p63) {
        add_word(out, real < 0 ? RANK_BELOW : RANK_ABOVE, sortable_bits(real));
        add_terminated(out, RANK_TEXT, number.type == VALUE_NUMBER ? value_str(number) : STR(""));
        return;
    }
    add_word(out, RANK_NUMBER, (uint64_t)(int64_t)floor(real) ^ SIGN_BIT);
    if (real == floor(real))
        buffer_add_char(out, 0);
    else
        add_word(out, RANK_NULL, sortable_bits(real));
}

static void add_container(struct buffer *out, struct value container) {
    struct arena arena = {0};
    buffer_add_char(out, (char)rank_of(container));
    for (struct json_walk walk = json_walk(value_str(container)); json_next(&walk);) {
        if (walk.is_object) add_terminated(out, RANK_TEXT, json_unescape(&arena, walk.key));
        value_add_key(out, value_from_json(&arena, walk.item));
    }
    buffer_add_char(out, 0);
    arena_release(&arena);
}

void value_add_key(struct buffer *out, struct value value) {
    value = settle(value);
    enum rank rank = rank_of(value);
    switch (rank) {
    case RANK_NULL: buffer_add_char(out, RANK_NULL); break;
    case RANK_BOOL: buffer_add_char(out, (char)(RANK_BOOL + value.integer)); break;
    case RANK_NUMBER: add_number(out, value); break;
    case RANK_TIME: add_word(out, rank, (uint64_t)value.integer ^ SIGN_BIT); break;
    case RANK_LIST:
    case RANK_OBJECT: add_container(out, value); break;
    default: add_terminated(out, rank, value_str(value));
    }
}
