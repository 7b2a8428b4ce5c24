/* encode.c: chunks as JSON Lines, CSV and text. */
#include "format/encode.h"
#include "base/json.h"
#include "base/number.h"
#include "base/text.h"
#include "format/cell.h"
#include "record/row.h"
#include "record/time.h"

#define ONES 0x0101010101010101ULL

/* Inline, as most values are too short to be worth a call. */
static inline char *put_bytes(char *out, const char *from, size_t size) {
    if (size > 32)
        memcpy(out, from, size);
    else if (size >= 16)
        memcpy(out, from, 16), memcpy(out + size - 16, from + size - 16, 16);
    else if (size >= 8)
        memcpy(out, from, 8), memcpy(out + size - 8, from + size - 8, 8);
    else if (size >= 4)
        memcpy(out, from, 4), memcpy(out + size - 4, from + size - 4, 4);
    else if (size)
        out[0] = from[0], out[size / 2] = from[size / 2], out[size - 1] = from[size - 1];
    return out + size;
}

/* Whether any byte is a quote, `other`, or a control character. `text` is in the output buffer. */
static inline bool has_special(const char *text, size_t size, char other) {
    uint64_t found = 0;
    for (size_t at = 0; at < size; at += 8) {
        uint64_t word;
        memcpy(&word, text + at, 8);
        uint64_t below = (word - ONES * 32) | ((word ^ ONES * '"') - ONES) |
                         ((word ^ ONES * (uint8_t)other) - ONES);
        below &= ~word & ONES * 0x80;
        found |= size - at < 8 ? below << (64 - 8 * (size - at)) : below;
    }
    return found;
}

/* Needs room for the value's text and TIME_TEXT_MAX. NULL if it takes value_add_json. */
static inline char *put_json(char *out, struct value value) {
    switch (value.type) {
    case VALUE_TEXT:
        *out++ = '"';
        put_bytes(out, value.text, value.size);
        if (!(value.flags & TEXT_PLAIN) &&
            (value.flags & TEXT_SPELT || has_special(out, value.size, '\\')))
            return NULL;
        out[value.size] = '"';
        return out + value.size + 1;
    case VALUE_INT: return out + format_int(out, value.integer);
    case VALUE_FLOAT: return out + format_double(out, value.real);
    case VALUE_NUMBER: return put_bytes(out, value.text, value.size);
    default: return NULL;
    }
}

struct member {
    const struct value *values;
    struct str key; /* As `,"name":`, in the arena. */
};

/* Each has a comma before it. The buffer's size is kept in a local, as every byte written could
 * otherwise be taken to change it. */
static inline void add_members(struct buffer *out, const struct member *members, size_t count,
                               uint32_t row) {
    char *at = out->data + out->size, *end = out->data + out->capacity;
    for (const struct member *member = members; member < members + count; member++) {
        struct value value = member->values[row];
        struct str key = member->key;
        if (value.type == VALUE_MISSING) continue;
        size_t room = key.size + value.size + TIME_TEXT_MAX;
        if (UNLIKELY((size_t)(end - at) <= room)) {
            out->size = (size_t)(at - out->data);
            at = buffer_reserve(out, room), end = out->data + out->capacity;
        }
        if (LIKELY(key.size <= 32))
            memcpy(at, key.data, 32);
        else
            memcpy(at, key.data, key.size);
        char *after = put_json(at += key.size, value);
        if (UNLIKELY(!after)) {
            out->size = (size_t)(at - out->data);
            value_add_json(out, value);
            after = out->data + out->size, end = out->data + out->capacity;
        }
        at = after;
    }
    out->size = (size_t)(at - out->data);
}

static size_t list_members(const struct chunk *chunk, struct member *members) {
    struct buffer key = {0};
    size_t count = 0;
    for (const struct column *column = chunk->columns;
         column < chunk->columns + chunk->column_count; column++) {
        if (chunk->base && !column->changed) continue;
        key.size = 0;
        buffer_add_char(&key, ',');
        add_json_string(&key, column->name);
        buffer_add_char(&key, ':');
        members[count++] =
            (struct member){column->values, arena_copy(chunk->arena, buffer_str(&key))};
    }
    buffer_release(&key);
    return count;
}

/* Whether the members can simply follow those of the object: it is compact at its ends, on one
 * line, and cannot have any of their names, however spelt. */
static bool can_extend(struct str object, const struct member *members, size_t count) {
    if (!count || count > 8 || object.size < 3 || object.data[1] != '"' ||
        object.data[object.size - 1] != '}')
        return false;
    for (const char *byte = "\\\n\r"; *byte; byte++)
        if (memchr(object.data, *byte, object.size)) return false;
    for (size_t i = 0; i < count; i++)
        if (memmem(object.data, object.size, members[i].key.data + 1, members[i].key.size - 2))
            return false;
    return true;
}

void encode_json(struct buffer *out, const struct chunk *chunk) {
    struct member *members = ARENA_ARRAY(chunk->arena, struct member, chunk->column_count);
    size_t count = list_members(chunk, members);
    buffer_reserve(out, 1);
    for (uint32_t row = 0; row < chunk->count; row++) {
        if (chunk_is_deleted(chunk, row) ||
            (chunk->base && !can_extend(chunk->base[row], members, count))) {
            row_add_json(out, chunk, row);
            buffer_add_char(out, '\n');
            continue;
        }
        size_t start = out->size;
        if (chunk->base) buffer_add(out, chunk->base[row].data, chunk->base[row].size - 1);
        add_members(out, members, count, row);
        if (UNLIKELY(out->size == start)) buffer_add_char(out, '{');
        out->data[start] = '{'; /* In place of the first comma. */
        buffer_add(out, "}\n", 2);
    }
}

/* Text whose accents were composed for comparing leaves as it came. */
static void add_text(struct buffer *out, struct value value) {
    if (!(value.flags & TEXT_COMPOSED)) {
        value_add_text(out, value);
        return;
    }
    struct str quoted = value_spelling(value);
    out->size += json_unescape_into(buffer_reserve(out, quoted.size),
                                    (struct str){quoted.data + 1, quoted.size - 2});
}

void encode_text(struct buffer *out, struct chunk *chunk) {
    const struct source *source = chunk->source;
    bool verbatim = chunk->verbatim && source && source->raw;
    const struct value *lines = NULL;
    if (!verbatim && !chunk->base && chunk->column_count == 1)
        lines = chunk->columns[0].values;
    else if (!verbatim)
        lines = chunk_field(chunk_share(chunk), STR("line"));
    for (uint32_t row = 0; row < chunk->count; row++) {
        bool deleted = chunk_is_deleted(chunk, row);
        if (verbatim && !deleted)
            buffer_add_str(out, source->raw[chunk_source_row(chunk, row)]);
        else if (deleted || lines[row].type == VALUE_MISSING)
            row_add_json(out, chunk, row);
        else
            add_text(out, lines[row]);
        buffer_add_char(out, '\n');
    }
}

/* Spreadsheets pass over leading spaces. A signed number is no formula, in any country. */
static bool is_formula(struct str text) {
    if (text.size && (text.data[0] == '\t' || text.data[0] == '\r')) return true;
    while (text.size && (text.data[0] == ' ' || text.data[0] == '\n')) text.data++, text.size--;
    char first = text.size ? text.data[0] : 0;
    if (first != '+' && first != '-') return first == '=' || first == '@';
    struct str digits = {text.data + 1, text.size - 1};
    return digits.size && !parse_double(text, &(double){0}) &&
           !read_local_number(digits, '.', NULL).valid &&
           !read_local_number(digits, ',', NULL).valid;
}

/* Rewrites what is past `start`, from its end backwards. */
static void protect_cell(struct buffer *out, size_t start, bool guard, bool quote) {
    size_t extra = guard + 2 * (size_t)quote;
    for (size_t i = start; quote && i < out->size; i++) extra += out->data[i] == '"';
    char *from = buffer_reserve(out, extra), *to = from + extra;
    out->size += extra;
    if (quote) *--to = '"';
    while (from > out->data + start)
        if ((*--to = *--from) == '"') *--to = '"';
    if (guard) *--to = '\'';
    if (quote) *--to = '"';
}

static void encode_csv_cell(struct buffer *out, struct csv_style style, struct value value) {
    if (value_is_null(value)) return;
    size_t start = out->size;
    buffer_reserve(out, 1);
    add_text(out, value);
    struct str text = {out->data + start, out->size - start};
    bool guard = style.guard_formulas && (value.type == VALUE_TEXT || value.type == VALUE_BYTES) &&
                 is_formula(text);
    bool quote = !text.size || has_special(text.data, text.size, style.delimiter);
    if (guard || quote) protect_cell(out, start, guard, quote);
}

static void end_row(struct buffer *out, size_t start) {
    if (out->size == start) buffer_add_text(out, "\"\""); /* A blank line would be no row. */
    buffer_add_char(out, '\n');
}

void encode_csv_header(struct buffer *out, struct csv_style style, const struct str *names,
                       size_t count) {
    size_t start = out->size;
    for (size_t i = 0; i < count; i++) {
        if (i) buffer_add_char(out, style.delimiter);
        encode_csv_cell(out, style, value_text(names[i]));
    }
    end_row(out, start);
}

static struct value deleted_cell(const struct chunk *chunk, struct str name, uint32_t row) {
    for (uint32_t i = 0; i < chunk->key_count; i++)
        if (str_equal(chunk->keys[i].name, name)) return chunk->keys[i].values[row];
    return str_is(name, "_deleted") ? value_bool(true) : NULL_VALUE;
}

void encode_csv(struct buffer *out, struct csv_style style, struct chunk *chunk,
                const struct str *names, size_t count) {
    const struct value **columns = ARENA_ARRAY(chunk->arena, const struct value *, count);
    for (size_t i = 0; i < count; i++) {
        bool in_place = i < chunk->column_count && str_equal(chunk->columns[i].name, names[i]);
        columns[i] = in_place ? chunk->columns[i].values : chunk_field(chunk, names[i]);
    }
    for (uint32_t row = 0; row < chunk->count; row++) {
        size_t start = out->size;
        bool deleted = chunk_is_deleted(chunk, row);
        for (size_t i = 0; i < count; i++) {
            if (i) buffer_add_char(out, style.delimiter);
            encode_csv_cell(out, style,
                            deleted ? deleted_cell(chunk, names[i], row) : columns[i][row]);
        }
        end_row(out, start);
    }
}
