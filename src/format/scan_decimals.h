/* scan_decimals.h: short decimals to doubles, four at a time. One alone is a long chain of steps
 * that each wait for the last, so the bytes are gathered first, and then worked on together. */
#pragma once
#include "format/scanners.h"
#include "format/simd.h"

#ifdef SIMD_AVX2
/* As eight_digits, in each quarter. */
INLINE __m256d digits_to_doubles(__m256i digits) {
    const __m256i magic = _mm256_set1_epi64x(0x4330000000000000); /* 2^52 */
    __m256i pairs = _mm256_maddubs_epi16(digits, _mm256_set1_epi16(10 | 1 << 8));
    __m256i fours = _mm256_madd_epi16(pairs, _mm256_set1_epi32(100 | 1 << 16));
    __m256i whole =
        _mm256_mul_epu32(fours, _mm256_set1_epi64x(10000)) + _mm256_srli_epi64(fours, 32);
    return (__m256d)(whole | magic) - (__m256d)magic;
}

/* Each word is a number's bytes less '0', after zeros. Gives a bit for each that is not simply
 * digits around a point, with or without a minus. */
INLINE uint64_t convert_four(const uint64_t *words, struct value *out) {
    const __m256i one = _mm256_set1_epi64x(1), zero = {0};
    vector bytes = load((const char *)words);
    __m256i point = (__m256i)(bytes == ('.' ^ '0')), minus = (__m256i)(bytes == ('-' ^ '0'));
    __m256i digits = (__m256i)bytes & ~(point | minus), unit = point & _mm256_set1_epi8(1);
    __m256i plain = (__m256i)((unsigned_vector)digits > 9) == zero;
    __m256i before = unit - one;
    digits = _mm256_slli_epi64(digits & before, 8) | (digits & ~before);
    /* A one in the point's place spells the power of ten to divide by. */
    __m256d reals = digits_to_doubles(digits) / digits_to_doubles(unit);
    __m256i signed_reals = (__m256i)reals | _mm256_slli_epi64(minus != zero, 63);
    signed_reals = _mm256_permute4x64_epi64(signed_reals, 0xD8);
    const __m256i head = _mm256_set1_epi64x(VALUE_FLOAT);
    _mm256_storeu_si256((__m256i *)out, _mm256_unpacklo_epi64(head, signed_reals));
    _mm256_storeu_si256((__m256i *)out + 1, _mm256_unpackhi_epi64(head, signed_reals));
    return (uint64_t)_mm256_movemask_pd((__m256d)(~plain | (point == zero)));
}

_Static_assert(offsetof(struct value, real) == 8 && sizeof(struct value) == 16, "as stored above");

static TARGET uint64_t read_decimals(const struct value *values, uint32_t count,
                                     struct value *out) {
    uint64_t words[GROUP_ROWS], left = low_bits(count) & ~low_bits(count & ~3U);
    for (size_t i = 0; i < count; i++) {
        size_t size = values[i].size;
        bool fits = values[i].type == VALUE_NUMBER && size - 3 <= 5;
        words[i] = LIKELY(fits) ? short_number_word(values[i].text, size) : 0;
    }
    for (size_t i = 0; i + 4 <= count; i += 4) left |= convert_four(words + i, out + i) << i;
    return left;
}
#else
static uint64_t read_decimals(const struct value *values UNUSED, uint32_t count,
                              struct value *out UNUSED) {
    return low_bits(count);
}
#endif
