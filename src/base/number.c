/* number.c: parsing after Clinger and Eisel-Lemire; shortest printing after Giulietti's Schubfach.
 * Both multiply by the leading 128 bits of a power of ten, from a table made on first use. */
#include "base/number.h"
#include <math.h>
#include <pthread.h>
#include <stdatomic.h>

typedef unsigned __int128 uint128;

enum { POWER_MIN = -343, POWER_MAX = 324, POWER_EXACT_MAX = 55, LIMBS = 18 };

static uint128 powers[POWER_MAX - POWER_MIN + 1]; /* Rounded down, with the top bit set. */
static pthread_once_t powers_once = PTHREAD_ONCE_INIT;
static atomic_bool powers_ready;

static uint128 leading_bits(const uint64_t *limbs) {
    int top = LIMBS - 1;
    while (!limbs[top]) top--;
    int shift = __builtin_clzll(limbs[top]);
    uint128 bits = ((uint128)limbs[top] << 64 | limbs[top - 1]) << shift;
    return shift ? bits | limbs[top - 2] >> (64 - shift) : bits;
}

/* Powers of five have the same leading bits as those of ten. */
static void make_powers(void) {
    uint64_t rising[LIMBS] = {[2] = 1}, falling[LIMBS] = {[LIMBS - 1] = 1ULL << 63};
    for (int power = 0; power <= POWER_MAX; power++) {
        powers[power - POWER_MIN] = leading_bits(rising);
        uint128 carry = 0;
        for (int i = 0; i < LIMBS; i++, carry >>= 64)
            rising[i] = (uint64_t)(carry += (uint128)rising[i] * 5);
    }
    for (int power = -1; power >= POWER_MIN; power--) {
        uint128 rest = 0;
        for (int i = LIMBS - 1; i >= 0; i--) {
            rest = rest << 64 | falling[i];
            falling[i] = (uint64_t)(rest / 5);
            rest -= (uint128)falling[i] * 5;
        }
        powers[power - POWER_MIN] = leading_bits(falling);
    }
    atomic_store_explicit(&powers_ready, true, memory_order_release);
}

static inline uint128 power_of_ten(int power) {
    if (UNLIKELY(!atomic_load_explicit(&powers_ready, memory_order_acquire)))
        pthread_once(&powers_once, make_powers);
    return powers[power - POWER_MIN];
}

static inline int floor_log2_of_ten_to(int power) {
    return (power * 1741647) >> 19;
}

/* The top 128 bits of the 192-bit product. */
static inline uint128 multiply_high(uint128 wide, uint64_t factor) {
    return (wide >> 64) * factor + (((uint128)(uint64_t)wide * factor) >> 64);
}

/* Eight digits, the first in the lowest byte, each as a number from 0 to 9. */
static inline uint64_t spread_digits(uint32_t number) {
    uint64_t fours = number / 10000 | (uint64_t)(number % 10000) << 32;
    uint64_t high = (fours * 10486 >> 20) & 0x0000007f0000007f;
    uint64_t twos = high | (fours - high * 100) << 16;
    high = (twos * 103 >> 10) & 0x000f000f000f000f;
    return high | (twos - high * 10) << 8;
}

static inline void put_digits(char *out, uint64_t spread) {
    spread |= 0x3030303030303030;
    memcpy(out, &spread, 8);
}

static inline size_t put_short(char *out, uint32_t number) {
    uint64_t spread = spread_digits(number);
    size_t zeros = (size_t)__builtin_ctzll(spread | 1ULL << 56) / 8;
    put_digits(out, spread >> zeros * 8);
    return 8 - zeros;
}

/* May write 8 bytes, however short the number. */
static inline size_t put_unsigned(char *out, uint64_t number) {
    if (number < 100000000) return put_short(out, (uint32_t)number);
    uint64_t high = number / 100000000;
    size_t size = put_short(out, (uint32_t)(high < 100000000 ? high : high / 100000000));
    if (high >= 100000000) {
        put_digits(out + size, spread_digits((uint32_t)(high % 100000000)));
        size += 8;
    }
    put_digits(out + size, spread_digits((uint32_t)(number % 100000000)));
    return size + 8;
}

size_t format_int(char *out, int64_t number) {
    size_t sign = number < 0;
    *out = '-';
    return sign + put_unsigned(out + sign, sign ? 0 - (uint64_t)number : (uint64_t)number);
}

static inline uint64_t scale_to_odd(uint128 power, uint64_t factor) {
    uint128 product = multiply_high(power, factor);
    return (uint64_t)(product >> 64) | ((uint64_t)product > 1);
}

/* Of the decimals that round to this double, the shortest, then the nearest. It may end in zeros.
 */
static inline uint64_t shortest_digits(uint64_t fraction, int biased, int *exponent) {
    uint64_t whole = biased ? fraction | 1ULL << 52 : fraction, odd = whole & 1;
    int binary = MAX(biased, 1) - 1075;
    bool lopsided = fraction == 0 && biased > 1;
    int decimal = (binary * 1262611 - (lopsided ? 524031 : 0)) >> 22;
    int shift = binary + floor_log2_of_ten_to(-decimal) + 1;
    uint128 power = power_of_ten(-decimal) + (decimal > 0 || decimal < -POWER_EXACT_MAX);
    uint64_t lower = scale_to_odd(power, (4 * whole - 2 + lopsided) << shift) + odd;
    uint64_t middle = scale_to_odd(power, 4 * whole << shift);
    uint64_t upper = scale_to_odd(power, (4 * whole + 2) << shift) - odd;

    uint64_t digits = middle / 4, fewer = digits / 10;
    bool down = lower <= 40 * fewer, up = 40 * fewer + 40 <= upper;
    if (digits >= 10 && down != up) {
        *exponent = decimal + 1;
        return fewer + up;
    }
    *exponent = decimal;
    down = lower <= 4 * digits;
    up = 4 * digits + 4 <= upper;
    if (down == up) up = middle + (digits & 1) > 4 * digits + 2;
    return digits + up;
}

/* The same, quicker, where 15 digits are enough: no two such decimals give one double. Else 0. */
static inline uint64_t few_digits(double magnitude, int biased, int *exponent) {
    int power = 13 - ((biased - 1023) * 1262611 >> 22);
    if (power < 0 || power > 22) return 0;
    int64_t digits = (int64_t)(magnitude * exact_powers_of_ten[power] + 0.5);
    *exponent = -power - 2;
    return (double)digits / exact_powers_of_ten[power] == magnitude ? (uint64_t)digits * 100 : 0;
}

/* Seventeen digits, held in registers: reading back bytes that were just written is slow. */
struct digits {
    char first;
    uint128 rest;     /* As text, the second digit in the lowest byte. */
    int count, point; /* Without the zeros at the end; and those before the point. */
};

static inline struct digits spell(uint64_t number, int exponent) {
    const uint64_t least = 10000000000000000, zeros = 0x3030303030303030;
    int point = 17 + exponent;
    for (; UNLIKELY(number < least / 100); point--) number *= 10;
    int lacking = (number < least) + (number < least / 10);
    number *= (const uint64_t[]){1, 10, 100}[lacking];
    uint32_t high = (uint32_t)(number / 100000000);
    uint64_t middle = spread_digits(high % 100000000),
             low = spread_digits((uint32_t)(number % 100000000));
    int ending = low ? __builtin_clzll(low) / 8 : middle ? 8 + __builtin_clzll(middle) / 8 : 16;
    return (struct digits){(char)('0' + high / 100000000),
                           (uint128)(low | zeros) << 64 | (middle | zeros), 17 - ending,
                           point - lacking};
}

size_t format_double(char *out, double number) {
    uint64_t bits;
    memcpy(&bits, &number, 8);
    char *at = out;
    *at = '-';
    at += bits >> 63;
    if (bits << 1 == 0) {
        memcpy(at, "0.0", 4);
        return (size_t)(at + 3 - out);
    }
    int exponent, biased = (int)(bits >> 52 & 2047);
    uint64_t shortest = few_digits(fabs(number), biased, &exponent);
    if (!shortest) shortest = shortest_digits(bits & ((1ULL << 52) - 1), biased, &exponent);
    struct digits digits = spell(shortest, exponent);
    int point = digits.point;
    if (point <= 0 && point > -5) {
        memcpy(at, "0.00000", 8);
        at += 2 - point;
        *at = digits.first;
        memcpy(at + 1, &digits.rest, 16);
        return (size_t)(at + digits.count - out);
    }
    bool plain = point > 0 && point <= 16;
    int before = plain ? point : 1;
    uint128 after = digits.rest >> 8 * (before - 1);
    *at = digits.first;
    memcpy(at + 1, &digits.rest, 16);
    at[before] = '.';
    if (before <= 14)
        memcpy(at + before + 1, &after, 16);
    else
        memcpy(at + before + 1, &after, 4);
    if (plain) return (size_t)(at + 1 + MAX(digits.count, point + 1) - out);
    at += digits.count + (digits.count > 1);
    *at++ = 'e';
    *at++ = point > 0 ? '+' : '-';
    return (size_t)(at - out) + put_short(at, (uint32_t)abs(point - 1));
}

/* False where 128 bits cannot settle the rounding, or the result is not a normal number. */
static bool scale_exactly(uint64_t digits, int64_t power, double *out) {
    if (power < POWER_MIN || power > POWER_MAX) return false;
    int zeros = __builtin_clzll(digits);
    uint128 product = multiply_high(power_of_ten((int)power), digits << zeros);
    int top = (int)(product >> 127), dropped = 74 + top;
    uint128 half = (uint128)1 << (dropped - 1), rest = product & (2 * half - 1);
    int biased = floor_log2_of_ten_to((int)power) + 63 - zeros + top + 1023;
    if ((rest + 2 >= half && rest <= half) || biased < 1 || biased > 2045) return false;
    uint64_t bits = ((uint64_t)(biased - 1) << 52) + (uint64_t)(product >> dropped) + (rest > half);
    memcpy(out, &bits, 8);
    return true;
}

/* strtod gets the digits without their point, which is the one thing that a locale changes. */
static __attribute__((noinline)) double parse_slowly(const char *at, const char *end,
                                                     int64_t power) {
    enum { DIGITS_MAX = 800 }; /* More than can matter, but for whether any further one is set. */
    char text[DIGITS_MAX + NUMBER_TEXT_MAX + 4];
    size_t size = 0;
    for (; at < end; at++) {
        if (*at == '.' || (size == 0 && *at == '0')) continue;
        if (size < DIGITS_MAX) {
            text[size++] = *at;
            continue;
        }
        power++;
        if (*at != '0') text[DIGITS_MAX - 1] = '1';
    }
    if (size == 0) return 0;
    text[size++] = 'e';
    text[size + format_int(text + size, power)] = '\0';
    return strtod(text, NULL);
}

/* Up to eight at a time. The eight bytes before `end` can be read. */
static inline const char *add_digits(const char *at, const char *end, uint64_t *digits) {
    static const uint32_t scales[] = {1,      10,      100,      1000,     10000,
                                      100000, 1000000, 10000000, 100000000};
    for (size_t count = 8; count == 8 && at < end; at += count) {
        const char *from = MIN(at, end - 8);
        uint64_t word;
        memcpy(&word, from, 8);
        word = (word >> 8 * (at - from)) ^ 0x3030303030303030;
        uint64_t others = bytes_above_nine(word);
        count = (size_t)__builtin_ctzll(others >> 7 | 1ULL << 63) / 8 + !others;
        *digits =
            *digits * scales[count] + eight_digits(word << (32 - 4 * count) << (32 - 4 * count));
    }
    return at;
}

static bool parse_exponent(const char *at, const char *end, int64_t *power) {
    if ((*at++ | 0x20) != 'e' || at == end) return false;
    bool negative = *at == '-';
    if ((negative || *at == '+') && ++at == end) return false;
    int64_t exponent = 0;
    for (; at < end; at++) {
        if ((unsigned)(*at - '0') > 9) return false;
        if (exponent < INT32_MAX) exponent = exponent * 10 + (*at - '0');
    }
    *power += negative ? -exponent : exponent;
    return true;
}

const double exact_powers_of_ten[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                      1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                      1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};

bool parse_any_double(struct str text, double *out) {
    char padded[8] = {0};
    if (!text.size) return false;
    if (text.size < 8) text.data = memcpy(padded + 8 - text.size, text.data, text.size);
    bool negative = text.data[0] == '-';
    const char *first = text.data + (negative || text.data[0] == '+'), *end = text.data + text.size;
    uint64_t digits = 0;
    const char *at = add_digits(first, end, &digits);
    int64_t count = at - first, power = 0;
    if (at < end && *at == '.') {
        const char *fraction = at + 1;
        at = add_digits(fraction, end, &digits);
        power = fraction - at;
        count -= power;
    }
    if (!count || (at < end && !parse_exponent(at, end, &power))) return false;

    double number;
    if (count <= 15 && power >= -22 && power <= 22)
        number = power < 0 ? (double)digits / exact_powers_of_ten[-power]
                           : (double)digits * exact_powers_of_ten[power];
    else if (count > 19 || !digits || !scale_exactly(digits, power, &number))
        number = parse_slowly(first, at, power);
    *out = negative ? -number : number;
    return isfinite(number);
}
