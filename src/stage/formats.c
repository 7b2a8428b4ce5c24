/* formats.c: the options that readers share. */
#include "stage/formats.h"

const char *const format_names[] = {"auto", "json", "csv", "text", "bytes", NULL};
static const char *const choices[] = {"auto", "true", "false", NULL};
static const char *const totals[] = {"reject", "skip", "keep", NULL};

#define READ(field, option_type) OPTION(struct read_options, field, option_type)
const struct option_spec read_option_table[] = {
    {READ(format, OPTION_CHOICE), .choices = format_names,
     .help = "By default the name's ending and the content decide. Text gives the field `line`; "
             "`bytes` is for topics."},
    {READ(encoding, OPTION_CHOICE), .choices = encoding_names,
     .help = "By default UTF-8 or UTF-16, and for CSV and text Windows-1252 where it is neither."},
    {READ(delimiter, OPTION_TEXT), .help = "CSV: the character between cells, or `tab`. Comma, "
                                           "semicolon, tab and pipe are detected."},
    {READ(header, OPTION_CHOICE), .choices = choices,
     .help =
         "CSV: whether the first row names the columns. Without one they are `column1` and so on."},
    {READ(columns, OPTION_ANY), .help = "CSV: a list of names, in place of the header's."},
    {READ(skip_lines, OPTION_ANY), .help = "Lines to pass over at the top. By default, the title "
                                           "rows above a CSV header, and a row of units below it."},
    {READ(totals, OPTION_CHOICE), .choices = totals,
     .help = "CSV: what becomes of a row with a label such as Total, and else only numbers. By "
             "default it is a reject."},
    {READ(decimal, OPTION_TEXT),
     .help = "CSV: the decimal mark, \".\" or \",\". By default detected."},
    {READ(thousands, OPTION_TEXT),
     .help = "CSV: the mark between groups of digits, or \"\" for none. By default detected."},
    {READ(nulls, OPTION_ANY),
     .help =
         "CSV: a list of words that mean null, as an empty cell does. By default NA, N/A, NULL "
         "and \\N, and those only where a number or a time is needed. With `[]`, nothing is null."},
    {READ(types, OPTION_ANY),
     .help =
         "CSV: a map of column to text, integer, number, boolean or time; or one type for all."},
    {READ(normalize, OPTION_CHOICE), .choices = choices,
     .help =
         "With false, an accented letter differs from that letter followed by a combining accent."},
    {READ(max_record_size, OPTION_SIZE), .fallback = "16MiB", .min = 64, .max = 1024 * MIB,
     .harmless = true, .help = "A longer record is a reject."},
    {0},
};

void piece_emit_decoded(struct piece *piece, const struct decoded *decoded) {
    for (uint32_t i = 0; i < decoded->bad_count; i++)
        piece_reject_raw(piece, decoded->chunk->source, decoded->bad[i].row, "%s",
                         decoded->bad[i].reason);
    piece_emit(piece, decoded->chunk);
}
