/* scanners.h: the inner loops of decoding, in a version for each instruction set.
 *
 * They accept the usual and give up on the rest, which the portable checker or splitter then
 * judges: a scanner never calls anything bad. All text needs READ_PADDING after it, and a JSON
 * record also a control character (its line end) at or after its last byte. */
#pragma once
#include "base/map.h"
#include "record/chunk.h"

#define GROUP_ROWS 64 /* Records that are matched side by side; they stay in the first cache. */

/* Finds a key's column with one probe. */
struct key_slot {
    char name[32]; /* Its start. */
    uint32_t size; /* UINT32_MAX in a free slot. */
    uint16_t column;
    bool crowded; /* Several keys: ask the map. */
};
#define KEY_SLOTS 256
struct key_table {
    struct key_slot slots[KEY_SLOTS];
    bool likely[256]; /* By key_outline: false for most keys that are not needed. */
    uint64_t multiplier;
    uint32_t count;     /* Of columns. It is also the column of a key that is not needed. */
    struct map columns; /* To 1 + the column. */
};
void key_table_fill(struct key_table *table, const struct needs *needs);
uint32_t key_table_find(const struct key_table *table, struct str name);
/* Reads one byte even of an empty name: in a record, its closing quote. */
static inline uint8_t key_outline(struct str name) {
    return (uint8_t)((size_t)name.data[0] * 9 + name.size);
}
/* By its size and the bytes at both ends. Reads at least 8 bytes. */
static inline size_t key_slot_of(uint64_t multiplier, const char *name, size_t size) {
    static const uint64_t keep[] = {0,          0xff,         0xffff,         0xffffff,
                                    0xffffffff, 0xffffffffff, 0xffffffffffff, 0xffffffffffffff,
                                    ~0ULL};
    uint64_t head, tail;
    size_t word = MIN(size, 8);
    memcpy(&head, name, 8);
    memcpy(&tail, name + size - word, 8);
    return (((head + 2 * tail) & keep[word]) + size) * multiplier >> 56;
}

/* What each of up to 32 bytes may be: it fits unless it is `barred`, or (byte ^ flip) + shift is
 * above `bound`, as signed bytes. That can say one byte, any digit, or any byte of plain text. */
#define PATTERN_BYTES 32
struct pattern {
    char flip[PATTERN_BYTES], shift[PATTERN_BYTES], bound[PATTERN_BYTES], barred[PATTERN_BYTES];
};

/* A record's layout: a pattern, a value, a pattern, a value, and so on. */
enum step_kind {
    STEP_PATTERN, /* With no value. */
    STEP_TEXT,    /* Its pattern ends with the opening quote. */
    STEP_LONG_TEXT,
    STEP_INTEGER,
    STEP_DECIMAL,
    STEP_BOOLEAN,
    STEP_ANY,
    /* Notes a value of `size` bytes, `ahead` bytes on, which the patterns that follow check. */
    STEP_FIXED_TEXT,
    STEP_FIXED_INTEGER,
};
struct step {
    struct pattern pattern;
    uint32_t size, ahead, column;
    enum step_kind kind;
    char follower; /* The byte after its value. */
};
#define STEPS_MAX 512
struct layout {
    struct step steps[STEPS_MAX];
    uint32_t count; /* 0 if none is known. */
};
/* From checked objects, on one line each and of one layout. Given several, it takes plain text and
 * integers that have one size in all of them into the patterns, which saves steps. */
void layout_learn(struct layout *layout, const struct key_table *keys, const struct str *records,
                  size_t count);

/* Where a scanner puts what it finds. */
struct json_target {
    const struct key_table *keys;
    struct value **columns; /* They start out missing. */
    struct str *found;      /* Zeroed scratch: GROUP_ROWS for each column. */
    struct arena *arena;
    bool compose;
};
/* value_from_json, with accents composed if the target says so. */
struct value json_target_value(const struct json_target *target, struct str json);

/* The delimiters and line ends outside quotes, in a stretch of CSV that starts with a record. */
#define INDEX_BYTES (16 * KIB)
struct csv_index {
    uint32_t marks[INDEX_BYTES + 80];   /* The first is -1, so that each cell follows a mark. */
    uint32_t row_ends[INDEX_BYTES + 1]; /* For each whole record, its last mark. */
    uint32_t row_count;
    bool ascii;
    bool quoted_lines; /* A line ends inside quotes. */
};

/* One column of up to GROUP_ROWS regular records. */
struct csv_column {
    const char *text;             /* What the marks count from. */
    const uint32_t *const *marks; /* For each record: the one before it, and so on. */
    uint32_t count, index;
    uint64_t returns; /* The records whose cell has the line end's carriage return after it. */
    bool numbers;     /* A JSON number is one. */
    bool local_forms; /* What starts like a number but is none needs a closer look. */
    unsigned settled; /* A bit for each type of value that a scanner may have the last word on. */
};
static inline struct str csv_column_cell(const struct csv_column *column, size_t row) {
    const uint32_t *marks = column->marks[row] + column->index;
    uint32_t start = marks[0] + 1;
    return (struct str){column->text + start, marks[1] - start - (column->returns >> row & 1)};
}

struct scanners {
    /* Writes the offset of each `byte`, and gives their count. `out` holds size + 8. */
    size_t (*find_all)(struct str text, char byte, uint32_t *out);
    size_t (*count)(struct str text, char byte);
    bool (*utf8_valid)(struct str text);

    /* Each takes records[first..first + count), at most GROUP_ROWS, and gives a bit for each one
     * that it did not accept; those may have left values behind. */
    uint64_t (*match_layout)(struct layout *layout, const struct json_target *target,
                             const struct str *records, uint32_t first, uint32_t count);
    /* Only the records whose bit is set in `rows`. It sets every column. */
    uint64_t (*scan_objects)(const struct json_target *target, const struct str *records,
                             uint32_t first, uint64_t rows);

    /* Both stop before a record whose quotes are not by the book. */
    void (*index_csv)(struct str text, char delimiter, char line_end, struct csv_index *index);
    size_t (*frame_csv)(struct str text, char delimiter, char line_end);
    /* Gives a bit for each cell whose value is not plain to see. */
    uint64_t (*read_cells)(const struct csv_column *column, struct value *out);

    /* Turns up to GROUP_ROWS values into VALUE_FLOAT, and gives a bit for each that it did not. */
    uint64_t (*read_decimals)(const struct value *values, uint32_t count, struct value *out);
};

extern const struct scanners scanners_portable;
const struct scanners *scanners_avx2(void); /* NULL where the processor lacks it. */
/* The best for this processor, unless WEIR_SIMD is `portable`. */
const struct scanners *scanners_best(void);
