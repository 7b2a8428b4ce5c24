/* simd.h: tests of 32 bytes at once, each giving a bit for each byte. The scanners are written on
 * these alone, and are compiled twice: with SIMD_AVX2 defined, and without. */
#pragma once
#include "base/number.h"

#ifdef SIMD_AVX2
#include <immintrin.h>
#define TARGET __attribute__((target("avx2,bmi,bmi2,popcnt,pclmul")))
typedef signed char vector __attribute__((vector_size(32)));
#else
#define TARGET
typedef signed char vector __attribute__((vector_size(16)));
#endif
typedef unsigned char unsigned_vector __attribute__((vector_size(sizeof(vector))));
#define INLINE static inline __attribute__((always_inline)) TARGET
#define OUTLINE static __attribute__((noinline)) TARGET

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the scanners read words low byte first");

/* Keeps a vector in a register. Left to itself, gcc loads the same bytes for each test, builds
 * constants anew inside loops, and compares with them in two steps. */
INLINE vector held(vector bytes) {
#ifdef SIMD_AVX2
    __asm__("" : "+x"(bytes));
#endif
    return bytes;
}

INLINE vector load(const char *at) {
    vector bytes;
    memcpy(&bytes, at, sizeof bytes);
    return held(bytes);
}

INLINE vector constant(signed char byte) {
    return held((vector){0} + byte);
}

INLINE uint64_t load_word(const char *at) {
    uint64_t word;
    memcpy(&word, at, sizeof word);
    return word;
}

#ifdef SIMD_AVX2
#define MASK(test) ((uint32_t)_mm256_movemask_epi8((__m256i)(test(0))))

/* Each bit becomes the parity of those up to it: between an opening and a closing quote, set. */
INLINE uint64_t prefix_xor(uint64_t bits) {
    __m128i product = _mm_clmulepi64_si128(_mm_cvtsi64_si128((int64_t)bits), _mm_set1_epi8(-1), 0);
    return (uint64_t)_mm_cvtsi128_si64(product);
}

INLINE size_t lowest(uint64_t bits) { /* 64 if there is none. */
    /* For the intrinsic, gcc clears the register first, which only old processors gain from. */
    __asm__("tzcnt %1, %0" : "=r"(bits) : "r"(bits) : "cc");
    if (bits > 64) __builtin_unreachable();
    return bits;
}
#else
INLINE uint32_t top_bits(vector bytes) {
    uint64_t halves[2];
    memcpy(halves, &bytes, sizeof halves);
    for (int i = 0; i < 2; i++)
        halves[i] = (halves[i] & 0x8080808080808080) * 0x0002040810204081 >> 56;
    return (uint32_t)(halves[0] | halves[1] << 8);
}
#define MASK(test) (top_bits((vector)(test(0))) | top_bits((vector)(test(16))) << 16)

INLINE uint64_t prefix_xor(uint64_t bits) {
    for (int shift = 1; shift < 64; shift *= 2) bits ^= bits << shift;
    return bits;
}

INLINE size_t lowest(uint64_t bits) {
    return bits ? (size_t)__builtin_ctzll(bits) : 64;
}
#endif

INLINE uint32_t mask_byte(const char *at, char byte) {
#define IS_BYTE(i) load(at + (i)) == (signed char)byte
    return MASK(IS_BYTE);
}

INLINE uint64_t mask_byte_64(const char *at, char byte) {
    return mask_byte(at, byte) | (uint64_t)mask_byte(at + 32, byte) << 32;
}

INLINE uint32_t mask_same(const char *at, const char *other) {
#define IS_SAME(i) load(at + (i)) == load(other + (i))
    return MASK(IS_SAME);
}

INLINE uint32_t mask_not_ascii(const char *at) {
#define IS_HIGH(i) load(at + (i))
    return MASK(IS_HIGH);
}

/* The addition moves the ten digits to the top of the signed range. */
INLINE uint32_t mask_digit(const char *at) {
#define IS_DIGIT(i)                                                                                \
    (vector)((unsigned_vector)load(at + (i)) + (unsigned_vector)constant(127 - '9')) > constant(117)
    return MASK(IS_DIGIT);
}

/* Quotes, backslashes, control characters and all that is not ASCII. Flipping one bit puts the
 * quote next to the control characters, and the bytes from 128 up are negative. */
INLINE uint32_t mask_special(const char *at) {
#define IS_SPECIAL(i)                                                                              \
    ((load(at + (i)) ^ constant(2)) < constant(33)) | (load(at + (i)) == constant('\\'))
    return MASK(IS_SPECIAL);
}

INLINE uint64_t mask_special_64(const char *at) {
    return mask_special(at) | (uint64_t)mask_special(at + 32) << 32;
}

INLINE uint64_t low_bits(size_t count) {
    return count < 64 ? (1ULL << count) - 1 : ~0ULL;
}

/* Runs over the numbers of the bits that are set. */
#define EACH_BIT(bit, bits)                                                                        \
    for (uint64_t bit##s_left = (bits), bit; bit = lowest(bit##s_left), bit##s_left;               \
         bit##s_left &= bit##s_left - 1)

INLINE uint64_t digits_value_8(const char *at, size_t count) {
    return eight_digits((load_word(at) & 0x0f0f0f0f0f0f0f0f) << (64 - 8 * count));
}

#define SAFE_DIGITS 18 /* So many always fit a signed 64-bit integer. */

/* Of 1 to SAFE_DIGITS digits. */
INLINE int64_t digits_value(const char *at, size_t count) {
    if (LIKELY(count <= 8)) return (int64_t)digits_value_8(at, count);
    size_t head = (count - 1) % 8 + 1;
    uint64_t number = digits_value_8(at, head);
    for (; head < count; head += 8) number = number * 100000000 + digits_value_8(at + head, 8);
    return (int64_t)number;
}

/* The front of a JSON number, up to any exponent. */
struct numeral {
    size_t size, digits; /* `digits` are those before the point. */
    bool negative, fraction;
    bool valid; /* Well formed, and seen to its end. */
};

/* `digits` marks the digits among the 32 bytes at `at`. There is no branch to mispredict. */
INLINE struct numeral read_numeral(const char *at, uint64_t digits) {
    size_t sign = *at == '-';
    uint64_t stops = ~digits & ~(uint64_t)sign;
    size_t point = lowest(stops), fraction = at[point] == '.';
    size_t size = lowest(stops & (stops - fraction));
    bool leading_zero = (at[sign] == '0') & (point > sign + 1);
    bool valid = (point > sign) & !leading_zero & (size != point + 1) & (size < 32);
    return (struct numeral){size, point - sign, sign, fraction, valid};
}
