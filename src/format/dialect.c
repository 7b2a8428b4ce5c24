/* dialect.c: the stored form of a dialect, which is also how one is copied. */
#include "base/hash.h"
#include "format/detect.h"
#include "format/encode.h"

#define DIALECT_VERSION 1

void dialect_pack(struct buffer *out, const struct dialect *dialect) {
    const uint64_t numbers[] = {DIALECT_VERSION,
                                dialect->format,
                                dialect->encoding,
                                dialect->compressed | dialect->spans_lines << 1 |
                                    dialect->padded << 2,
                                (uint8_t)dialect->line_end,
                                (uint8_t)dialect->delimiter,
                                dialect->start,
                                dialect->start_lines,
                                dialect->column_count};
    for (size_t i = 0; i < COUNT_OF(numbers); i++) buffer_put_uint(out, numbers[i]);
    buffer_put_str(out, dialect->header);
    for (uint32_t i = 0; i < dialect->column_count; i++) {
        const struct dialect_column *column = &dialect->columns[i];
        buffer_put_str(out, column->name);
        buffer_put_uint(out, (uint8_t)column->decimal);
        buffer_put_uint(out, column->words | column->spaced << 1 | column->numbers << 2);
    }
}

/* Checks only what memory safety needs here. */
static struct dialect *unpack(struct str packed) {
    struct cursor cursor = cursor_of(packed);
    if (cursor_uint(&cursor) != DIALECT_VERSION) return NULL;
    struct dialect head = {.id = checksum(packed, 0)};
    head.format = (enum format)cursor_uint(&cursor);
    head.encoding = (enum encoding)cursor_uint(&cursor);
    uint64_t flags = cursor_uint(&cursor);
    head.compressed = flags & 1, head.spans_lines = flags & 2, head.padded = flags & 4;
    head.line_end = (char)cursor_uint(&cursor);
    head.delimiter = (char)cursor_uint(&cursor);
    head.start = cursor_uint(&cursor);
    head.start_lines = cursor_uint(&cursor);
    head.column_count = (uint32_t)cursor_uint(&cursor);
    if (cursor.failed || head.column_count > COLUMNS_MAX) return NULL;

    size_t rest = (size_t)(cursor.end - cursor.at);
    struct dialect *dialect =
        xcalloc(1, sizeof head + head.column_count * sizeof *head.columns + rest + READ_PADDING);
    *dialect = head;
    dialect->columns = (struct dialect_column *)(dialect + 1);
    cursor = cursor_of(
        (struct str){memcpy(dialect->columns + head.column_count, cursor.at, rest), rest});
    dialect->header = cursor_str(&cursor);
    for (uint32_t i = 0; i < head.column_count; i++) {
        struct dialect_column *column = &dialect->columns[i];
        column->name = cursor_str(&cursor);
        column->decimal = (char)cursor_uint(&cursor);
        flags = cursor_uint(&cursor);
        column->words = flags & 1, column->spaced = flags & 2, column->numbers = flags & 4;
        cursor.failed |= !column->name.size;
    }
    if (!cursor.failed) return dialect;
    free(dialect);
    return NULL;
}

struct dialect *dialect_unpack(struct str packed) {
    struct dialect *dialect = unpack(packed);
    if (!dialect) return NULL;
    bool table =
        dialect->column_count && dialect->delimiter > 0 && !strchr("\"\r\n", dialect->delimiter);
    if ((dialect->line_end == '\n' || dialect->line_end == '\r') &&
        dialect->encoding <= ENCODING_1252 &&
        (dialect->format == FORMAT_CSV
             ? table
             : dialect->format == FORMAT_JSON || dialect->format == FORMAT_TEXT))
        return dialect;
    free(dialect);
    return NULL;
}

struct dialect *dialect_copy(const struct dialect *dialect) {
    struct buffer packed = {0};
    dialect_pack(&packed, dialect);
    struct dialect *copy = unpack(buffer_str(&packed));
    buffer_release(&packed);
    return copy;
}

struct dialect *dialect_of_options(const struct read_options *options) {
    struct dialect dialect = {.format = FORMAT_CSV, .line_end = '\n', .delimiter = ','};
    dialect.encoding =
        encoding_of_options(options) == ENCODING_1252 ? ENCODING_1252 : ENCODING_UTF8;
    struct error err;
    if (options->delimiter && !parse_delimiter(options->delimiter, &dialect.delimiter, &err))
        dialect.delimiter = ',';
    dialect.columns =
        xcalloc(options->columns ? options->columns->count : 1, sizeof *dialect.columns);
    DOC_EACH(name, options->columns) {
        dialect.columns[dialect.column_count++] = (struct dialect_column){
            .name = str_of(name->text), .decimal = decimal_of_options(options)};
    }
    struct dialect *copy = dialect_copy(&dialect);
    free(dialect.columns);
    return copy;
}
