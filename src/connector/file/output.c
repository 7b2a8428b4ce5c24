/* output.c: the options and the encoding that the file and stdout destinations share. */
#include "connector/file/output.h"

static const char *const formats[] = {"auto", "json", "csv", "text", NULL};

const struct option_spec output_option_table[] = {
    {OPTION(struct output_options, format, OPTION_CHOICE), .choices = formats, .fallback = "auto",
     .help = "JSON Lines, CSV or lines of text. `auto` goes by a file's ending, else is JSON."},
    {OPTION(struct output_options, delimiter, OPTION_TEXT), .harmless = true,
     .help = "For CSV: one character, or `tab`. By default a comma; a tab in a .tsv file."},
    {OPTION(struct output_options, columns, OPTION_NAMES), .harmless = true,
     .help = "For CSV: write only these fields, in this order. By default every field is written."},
    {OPTION(struct output_options, escape_formulas, OPTION_BOOL), .fallback = "true",
     .harmless = true,
     .help = "For CSV: put a ' before text that a spreadsheet would run as a formula."},
    {0},
};

bool output_configure(struct output_options *options, const char *name, struct setup *setup,
                      struct error *err) {
    if (!options->format && name) options->format = (int)format_of_name(name);
    if (!options->format) options->format = FORMAT_JSON;
    if (options->format != FORMAT_CSV) {
        static const char *const csv_only[] = {"delimiter", "columns", "escape_formulas"};
        for (size_t i = 0; i < COUNT_OF(csv_only); i++)
            if (doc_get(setup->body, csv_only[i]))
                return doc_error(doc_get(setup->body, csv_only[i]), err,
                                 "`%s` is for CSV, and this format is %s", csv_only[i],
                                 formats[options->format]);
        return true;
    }
    setup->ordered = true;
    options->marks_deletes = setup->shape.keyed;
    options->style = (struct csv_style){str_ends(str_of(name), STR(".tsv")) ? '\t' : ',',
                                        options->escape_formulas};
    return !options->delimiter ||
           parse_delimiter(options->delimiter, &options->style.delimiter, err) ||
           doc_place(doc_get(setup->body, "delimiter"), err);
}

void output_needs(const struct output_options *options, struct arena *arena, struct needs *needs) {
    needs->all = !options->columns.count;
    needs->verbatim = options->format == FORMAT_TEXT;
    for (size_t i = 0; i < options->columns.count; i++)
        needs_add(arena, needs, str_of(options->columns.items[i]));
}

static bool is_present(const struct column *column, uint32_t count) {
    for (uint32_t row = 0; row < count; row++)
        if (column->values[row].type != VALUE_MISSING) return true;
    return false;
}

static bool learn_columns(const struct output_options *options, struct columns *columns,
                          struct chunk *chunk, struct error *err) {
    for (size_t i = 0; i < options->columns.count; i++)
        columns_add(columns, str_of(options->columns.items[i]));
    bool fits = options->columns.count || chunk_expand(chunk);
    for (uint32_t i = 0; fits && !options->columns.count && i < chunk->column_count; i++)
        if (is_present(&chunk->columns[i], chunk->count))
            columns_add(columns, chunk->columns[i].name);
    if (options->marks_deletes) {
        for (uint32_t i = 0; chunk->deleted && i < chunk->key_count; i++)
            if (!options->columns.count) columns_add(columns, chunk->keys[i].name);
        columns_add(columns, STR("_deleted"));
    }
    if (fits && columns->names.count <= COLUMNS_MAX) return true;
    error_set(err, ERROR_IRRECOVERABLE, "the records have more than %d different fields",
              COLUMNS_MAX);
    return error_hint(err, "Name the fields to write with `columns`, or write JSON.");
}

bool output_encode(const struct output_options *options, struct columns *columns,
                   struct chunk *chunk, struct buffer *out, struct error *err) {
    if (options->format == FORMAT_JSON) {
        encode_json(out, chunk);
    } else if (options->format == FORMAT_TEXT) {
        encode_text(out, chunk);
    } else {
        if (!learn_columns(options, columns, chunk, err)) return false;
        encode_csv(out, options->style, chunk, columns->names.items, columns->names.count);
        columns->used = true;
    }
    return true;
}

void output_header(const struct output_options *options, const struct columns *columns,
                   struct buffer *out) {
    if (columns->names.count)
        encode_csv_header(out, options->style, columns->names.items, columns->names.count);
}
