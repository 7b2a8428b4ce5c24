/* scan_csv.h: finds the cells of CSV 64 bytes at a time, quoted or not. */
#pragma once
#include "format/scan_bytes.h"

/* What one 64 bytes hand on to the next. */
struct csv_carry {
    uint64_t inside;       /* All ones within quotes. */
    uint64_t after_border; /* The last byte was a delimiter, a line end or a quote. */
    uint64_t after_closer, after_closed_return;
};

struct csv_bits {
    uint64_t delimiters, line_ends; /* Outside quotes, and before any fault. */
    uint64_t quoted_line_ends;
    bool fault;
};

/* A quote opens only at the start of a cell, and closes only at its end or before another. */
INLINE struct csv_bits classify_csv(const char *at, size_t size, char delimiter, char line_end,
                                    struct csv_carry *carry) {
    uint64_t present = low_bits(size), quotes = mask_byte_64(at, '"') & present;
    struct csv_bits bits = {.delimiters = mask_byte_64(at, delimiter) & present,
                            .line_ends = mask_byte_64(at, line_end) & present};
    uint64_t borders = bits.delimiters | bits.line_ends | quotes;
    if (quotes | carry->inside | carry->after_closer | carry->after_closed_return) {
        uint64_t inside = prefix_xor(quotes) ^ carry->inside, closers = quotes & ~inside;
        uint64_t after_closers = (closers << 1 | carry->after_closer) & ~borders;
        uint64_t returns = after_closers & mask_byte_64(at, '\r');
        uint64_t faults = (quotes & inside & ~(borders << 1 | carry->after_border)) |
                          (after_closers & ~returns) |
                          ((returns << 1 | carry->after_closed_return) & ~bits.line_ends);
        uint64_t sound = (faults - 1) & ~faults;
        bits.quoted_line_ends = bits.line_ends & inside;
        bits.delimiters &= ~inside & sound;
        bits.line_ends &= ~inside & sound;
        bits.fault = faults != 0;
        carry->inside = 0 - (inside >> 63);
        carry->after_closer = closers >> 63;
        carry->after_closed_return = returns >> 63;
    }
    carry->after_border = borders >> 63;
    return bits;
}

/* The end of the last whole record. */
static TARGET size_t frame_csv(struct str text, char delimiter, char line_end) {
    struct csv_carry carry = {.after_border = 1};
    size_t end = 0;
    for (size_t at = 0; at < text.size; at += 64) {
        struct csv_bits bits =
            classify_csv(text.data + at, text.size - at, delimiter, line_end, &carry);
        size_t last = at + 64 - (size_t)__builtin_clzll(bits.line_ends | 1);
        end = bits.line_ends ? last : end;
        if (UNLIKELY(bits.fault)) break;
    }
    return end;
}

/* Writes eight at a time, needed or not, so that the count of rounds is easy to predict. */
INLINE void put_marks(uint32_t *out, uint32_t base, uint64_t bits) {
    do {
#pragma GCC unroll 8
        for (int i = 0; i < 8; i++, bits &= bits - 1) *out++ = base + lowest(bits);
    } while (bits);
}

struct indexing {
    size_t at;
    uint32_t marks, rows;
};

INLINE void index_bits(struct csv_index *index, struct indexing *done, uint64_t delimiters,
                       uint64_t ends) {
    uint64_t all = delimiters | ends;
    put_marks(index->marks + done->marks, (uint32_t)done->at, all);
    do {
        index->row_ends[done->rows] =
            done->marks + (uint32_t)__builtin_popcountll(all & (ends - 1) & ~ends);
        done->rows += ends != 0;
    } while ((ends &= ends - 1));
    done->marks += (uint32_t)__builtin_popcountll(all);
    done->at += 64;
}

/* As far as there is only ASCII and no quote. */
OUTLINE struct indexing index_plain_csv(struct str text, char delimiter, char line_end,
                                        struct csv_index *index) {
    struct indexing done = {.marks = 1};
    for (const char *at = text.data; done.at + 64 <= text.size; at += 64) {
#define IS_NOT_PLAIN(i)                                                                            \
    load(at + (i)) | load(at + 32 + (i)) | (load(at + (i)) == '"') | (load(at + 32 + (i)) == '"')
        if (UNLIKELY(MASK(IS_NOT_PLAIN))) break;
        index_bits(index, &done, mask_byte_64(at, delimiter), mask_byte_64(at, line_end));
    }
    return done;
}

static TARGET void index_csv(struct str text, char delimiter, char line_end,
                             struct csv_index *index) {
    text.size = MIN(text.size, INDEX_BYTES);
    index->marks[0] = UINT32_MAX;
    struct indexing done = index_plain_csv(text, delimiter, line_end, index);
    struct csv_carry carry = {.after_border = index->marks[done.marks - 1] + 1 == done.at};
    uint64_t quoted_lines = 0, high = 0;
    for (bool fault = false; done.at < text.size && !fault;) {
        const char *at = text.data + done.at;
        struct csv_bits bits = classify_csv(at, text.size - done.at, delimiter, line_end, &carry);
        high |= mask_not_ascii(at) | mask_not_ascii(at + 32);
        quoted_lines |= bits.quoted_line_ends;
        index_bits(index, &done, bits.delimiters, bits.line_ends);
        fault = bits.fault;
    }
    index->row_count = done.rows;
    index->ascii = !high;
    index->quoted_lines = quoted_lines != 0;
}

/* By the first byte past its sign that is no digit. */
INLINE bool may_be_number(char mark, bool local_forms) {
    return mark == '.' || (mark | 32) == 'e' ||
           (local_forms && (mark == ',' || mark == ' ' || mark == '\''));
}

INLINE struct value read_plain_cell(const char *at, size_t size, const struct csv_column *column) {
    if (column->numbers && ((unsigned)(*at - '0') < 10 || *at == '-')) {
        uint64_t present = (1ULL << MIN(size, 32)) - 1, digits = mask_digit(at) & present;
        if (digits == present && size <= SAFE_DIGITS && (*at != '0' || size == 1))
            return value_int(digits_value(at, size));
        size_t mark = lowest(~digits & ~1ULL);
        if (mark >= MIN(size, 32) || may_be_number(at[mark], column->local_forms)) {
            struct numeral numeral = read_numeral(at, digits);
            return numeral.valid && numeral.size == size ? numeral_value(at, numeral)
                                                         : MISSING_VALUE;
        }
    }
    if (UNLIKELY(*at == ' ') && column->numbers && column->local_forms) return MISSING_VALUE;
    bool null_word =
        size <= 4 && size >= 2 && *at == 'N' && (at[1] == 'A' || at[1] == '/' || at[1] == 'U');
    return LIKELY(!null_word && is_simple_text(at, size)) ? plain_text(at, size) : MISSING_VALUE;
}

enum cell_kind { CELLS_INTEGER, CELLS_DECIMAL, CELLS_WORD, CELLS_DASHED };

/* Whether the cell is of the simplest form of its kind. If not, *out means nothing. */
INLINE bool read_simple_cell(enum cell_kind kind, const char *at, size_t size, struct value *out) {
    if (kind == CELLS_WORD || kind == CELLS_DASHED) {
        *out = plain_text(at, size);
        if (UNLIKELY(size - 1 >= lowest(mask_special(at) | 1ULL << 32))) return false;
        if (kind == CELLS_WORD) return *at > '9' && (*at != 'N' || size > 4);
        size_t digits = lowest(~(uint64_t)mask_digit(at)); /* As a date starts. */
        return digits && digits < size && at[digits] == '-';
    }
    if (kind == CELLS_INTEGER) {
        size_t longest = *at == '0' ? 1 : SAFE_DIGITS;
        if (UNLIKELY(size - 1 >= longest) || UNLIKELY(lowest(~(uint64_t)mask_digit(at)) != size))
            return false;
        *out = value_int(digits_value(at, size));
        return true;
    }
    struct numeral numeral = read_numeral(at, mask_digit(at));
    *out = value_view(VALUE_NUMBER, (struct str){at, size});
    return numeral.valid & numeral.fraction & (numeral.size == size);
}

/* `kind` is a constant in each copy of this loop. */
INLINE uint64_t read_simple_cells(enum cell_kind kind, struct csv_column column,
                                  struct value *out) {
    uint64_t left = 0;
    for (size_t row = 0; row < column.count; row++) {
        struct str cell = csv_column_cell(&column, row);
        if (UNLIKELY(!read_simple_cell(kind, cell.data, cell.size, &out[row]))) left |= 1ULL << row;
    }
    return left;
}

/* Expects the cells to be of the kind of the first. */
OUTLINE uint64_t read_like_cells(const struct csv_column *column, struct value *out) {
    struct str first = csv_column_cell(column, 0);
#define TRY(kind, type, allowed)                                                                   \
    if ((allowed) && column->settled >> (type)&1 &&                                                \
        read_simple_cell(kind, first.data, first.size, out))                                       \
    return read_simple_cells(kind, *column, out)
    TRY(CELLS_INTEGER, VALUE_INT, column->numbers);
    TRY(CELLS_DECIMAL, VALUE_NUMBER, column->numbers);
    TRY(CELLS_WORD, VALUE_TEXT, true);
    TRY(CELLS_DASHED, VALUE_TEXT, true);
    return low_bits(column->count);
}

static TARGET uint64_t read_cells(const struct csv_column *column, struct value *out) {
    uint64_t left = 0;
    EACH_BIT (row, read_like_cells(column, out)) {
        struct str cell = csv_column_cell(column, row);
        if (UNLIKELY(*cell.data == '"') && cell.size) cell.data++, cell.size -= 2;
        out[row] =
            LIKELY(cell.size) ? read_plain_cell(cell.data, cell.size, column) : MISSING_VALUE;
        left |= (uint64_t)(~column->settled >> out[row].type & 1) << row;
    }
    return left;
}
