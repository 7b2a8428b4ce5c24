/* read_options.c: checks what the user said about an input, and what follows from it. */
#include "base/text.h"
#include "format/cell.h"
#include "format/detect.h"
#include "format/encode.h"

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
