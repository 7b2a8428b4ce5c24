/* dialect.c: a reader's options, and the stored form of a dialect. */
#include "base/hash.h"
#include "base/text.h"
#include "format/cell.h"
#include "format/detect.h"
#include "format/encode.h"

#define DIALECT_VERSION 1

const char *const encoding_names[] = {"auto",     "utf-8",        "utf-16",
                                      "utf-16be", "windows-1252", "utf-16le",
                                      "latin-1",  "iso-8859-1",   NULL};

/* The names past those of the enum are other names for two of them. */
enum encoding encoding_of_options(const struct read_options *options) {
    if (options->encoding <= ENCODING_1252) return (enum encoding)options->encoding;
    return options->encoding == ENCODING_1252 + 1 ? ENCODING_UTF16LE : ENCODING_1252;
}

size_t record_size_max(const struct read_options *options) {
    return options->max_record_size ? (size_t)options->max_record_size : RECORD_BYTES_MAX;
}

const char *too_long_reason(struct arena *arena, size_t size_max) {
    return arena_printf(arena, "the record is longer than the limit of %s (`max_record_size`)",
                        show_size(size_max).text);
}

bool parse_delimiter(const char *text, char *delimiter, struct error *err) {
    static const char *const names[][2] = {{"tab", "\t"},      {"\\t", "\t"}, {"comma", ","},
                                           {"semicolon", ";"}, {"pipe", "|"}, {"space", " "}};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (!strcmp(text, names[i][0])) text = names[i][1];
    *delimiter = text[0];
    if (text[0] && !text[1] && !(text[0] & 0x80) && !strchr("\"\r\n", text[0])) return true;
    return error_set(
        err, ERROR_DEFINITION,
        "`delimiter` must be `tab`, or one ASCII character that is no quote or line end");
}

static bool check_type(const struct doc *type, struct error *err) {
    if (type->type == DOC_TEXT && cell_type_of(type->text, &(enum cell_type){0})) return true;
    return doc_error(type, err,
                     "`types` takes text, integer, number, boolean, time or auto: one for all "
                     "columns, or a map of column to type");
}

static bool check_columns(const struct doc *columns, struct error *err) {
    if (columns->type != DOC_LIST || !columns->count || columns->count > COLUMNS_MAX)
        return doc_error(columns, err, "`columns` must be a list of 1 to %d names", COLUMNS_MAX);
    for (size_t i = 0; i < columns->count; i++) {
        const char *name = doc_text(columns->items[i], "");
        if (!*name) return doc_error(columns->items[i], err, "a column needs a name");
        for (size_t earlier = 0; earlier < i; earlier++)
            if (!strcmp(columns->items[earlier]->text, name))
                return doc_error(columns->items[i], err, "`columns` has `%s` twice", name);
    }
    return true;
}

static bool check_marks(const struct read_options *options, struct error *err) {
    const char *decimal = options->decimal, *thousands = options->thousands;
    if (decimal && strcmp(decimal, ".") != 0 && strcmp(decimal, ",") != 0)
        return error_set(err, ERROR_DEFINITION, "`decimal` must be \".\" or \",\"");
    if (!thousands || !*thousands) return true;
    size_t size = strlen(thousands);
    if (utf8_length_at(thousands, thousands + size) != size || strchr("0123456789-eE", *thousands))
        return error_set(err, ERROR_DEFINITION, "`thousands` must be one mark, or \"\" for none");
    if (decimal && !strcmp(decimal, thousands))
        return error_set(err, ERROR_DEFINITION, "`decimal` and `thousands` must differ");
    return true;
}

static const char *first_csv_option(const struct read_options *options) {
    if (options->delimiter) return "delimiter";
    if (options->header) return "header";
    if (options->decimal) return "decimal";
    if (options->thousands) return "thousands";
    if (options->nulls) return "nulls";
    if (options->types) return "types";
    if (options->totals) return "totals";
    return options->columns ? "columns" : NULL;
}

bool read_options_imply_csv(const struct read_options *options) {
    return first_csv_option(options);
}

bool read_options_check(const struct read_options *options, struct error *err) {
    if (options->format != FORMAT_AUTO && options->format != FORMAT_CSV &&
        first_csv_option(options))
        return error_set(err, ERROR_DEFINITION, "`%s` applies only to `format: csv`",
                         first_csv_option(options));
    if (options->delimiter && !parse_delimiter(options->delimiter, &(char){0}, err)) return false;
    if (options->columns && !check_columns(options->columns, err)) return false;
    if (options->types && options->types->type != DOC_MAP && !check_type(options->types, err))
        return false;
    DOC_EACH(type, options->types) {
        if (!check_type(type, err)) return false;
    }
    bool words = !doc_is(options->nulls, DOC_MAP);
    DOC_EACH(word, options->nulls) words &= word->type < DOC_LIST;
    if (!words) return doc_error(options->nulls, err, "`nulls` must be a list of words");
    if (options->skip_lines && doc_int(options->skip_lines, -1) < 0)
        return doc_error(options->skip_lines, err, "`skip_lines` must be a count of lines");
    return check_marks(options, err);
}

char decimal_of_options(const struct read_options *options) {
    if (options->decimal) return options->decimal[0];
    if (!options->thousands) return 0;
    return options->thousands[0] == '.' ? ',' : options->thousands[0] == ',' ? '.' : 0;
}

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
        buffer_put_uint(out, column->words | column->spaced << 1);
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
        column->words = flags & 1, column->spaced = flags & 2;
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
