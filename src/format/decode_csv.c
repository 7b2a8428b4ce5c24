/* decode_csv.c: CSV records. Regular ones are indexed a stretch at a time and read column by
 * column; the splitter takes any other, one by one. */
#include "base/text.h"
#include "format/charset.h"
#include "format/decoder.h"
#include "format/detect.h"
#include "format/total_row.h"

/* The good rows so far. */
struct table {
    struct rows *rows;
    const struct dialect *dialect;
    const struct csv_plan *plan;
    struct value **columns;
    uint32_t *source_rows;
    uint32_t count;
};

static struct table table_new(struct rows *rows, const struct dialect *dialect, size_t capacity) {
    csv_plan_make(rows->decoder, dialect);
    struct table table = {.rows = rows, .dialect = dialect, .plan = &rows->decoder->plan};
    table.columns = ARENA_ARRAY(rows->arena, struct value *, table.plan->count);
    for (uint32_t i = 0; i < table.plan->count; i++)
        table.columns[i] = ARENA_ARRAY(rows->arena, struct value, capacity);
    table.source_rows = ARENA_ARRAY(rows->arena, uint32_t, capacity);
    return table;
}

static struct chunk *table_chunk(const struct table *table) {
    struct arena *arena = table->rows->arena;
    struct chunk *chunk = chunk_new(arena, table->count);
    for (uint32_t i = 0; i < table->plan->count; i++)
        chunk_add(chunk, arena_copy(arena, table->plan->rules[i].column.name), table->columns[i]);
    if (table->count < table->rows->count) chunk->source_rows = table->source_rows;
    return chunk;
}

static void set_cell(struct table *table, uint32_t column, uint32_t row, struct str cell) {
    struct arena *arena = table->rows->arena;
    const char *reason = read_cell(&table->plan->rules[column], arena, csv_unquote(arena, cell),
                                   &table->columns[column][row]);
    if (reason) rows_reject(table->rows, table->source_rows[row], reason);
}

static const char *record_fault(const struct table *table, struct csv_record record) {
    uint32_t columns = table->dialect->column_count;
    if (record.ending == CSV_IN_QUOTES) return UNCLOSED_QUOTE;
    if (record.ending == CSV_STRAY_QUOTE)
        return "a quoted cell does not end at its closing quote; a quote inside one is written "
               "twice";
    if (record.count > columns || record.width < columns)
        return arena_printf(table->rows->arena, "the row has %zu cell%s where the header has %u",
                            record.width, record.width == 1 ? "" : "s", columns);
    return table->plan->fault ? arena_strdup(table->rows->arena, table->plan->fault) : NULL;
}

/* `record` describes `text`, whose cells are in the decoder's list. */
static void add_record(struct table *table, uint32_t row, struct str text,
                       struct csv_record record) {
    struct rows *rows = table->rows;
    cell_list *cells = &rows->decoder->cells;
    if (!rows_check_size(rows, row, text.size)) return;
    const char *fault = record_fault(table, record);
    struct str utf8 = record_to_utf8(rows->arena, table->dialect->encoding, text);
    if (fault || !utf8.data) {
        rows_reject(rows, row, fault ? fault : NOT_UTF8);
        return;
    }
    if (utf8.data != text.data) csv_split(utf8, table->dialect, cells);
    table->source_rows[table->count] = row;
    for (uint32_t i = 0; i < table->plan->count; i++)
        set_cell(table, i, table->count, cells->items[table->plan->rules[i].index]);
    table->count++;
}

static bool is_header(const struct dialect *dialect, struct str text) {
    return dialect->header.size && str_equal(without_mark(text), dialect->header);
}

/* Takes the record at `at`, whatever it is like, and gives the offset of the next. */
static size_t take_record(struct table *table, const struct block *block, size_t at) {
    struct rows *rows = table->rows;
    struct str rest = str_from(block->bytes, at);
    struct csv_record record = csv_split(rest, table->dialect, &rows->decoder->cells);
    struct str text = {rest.data, record.size};
    /* Writers quote the empty cell of a lone column just to tell it from an empty line. */
    bool empty = record.ending <= CSV_NO_LINE_END && !record.count &&
                 !(table->dialect->column_count == 1 && str_is(text, "\"\""));
    int totals = rows->decoder->options->totals;
    bool total = !empty && totals != TOTALS_KEEP && is_total_row(table->dialect, text);
    if (!empty && !is_header(table->dialect, text) && !(total && totals == TOTALS_SKIP)) {
        rows_add(rows, text, block->offset + at, rows->line_ends);
        if (total)
            rows_reject(rows, rows->count - 1, TOTAL_ROW);
        else
            add_record(table, rows->count - 1, text, record);
    }
    rows->line_ends += rows->decoder->scanners->count((struct str){rest.data, record.next},
                                                      table->dialect->line_end);
    return at + record.next;
}

/* Regular records that wait to be read. The fields are as in struct csv_column. */
struct group {
    const char *text;
    const uint32_t *marks[GROUP_ROWS];
    uint32_t count;
    uint64_t returns; /* For the last column. */
};

static unsigned settled_types(const struct cell_rule *rule) {
    bool text = rule->type == CELL_TEXT || (rule->type == CELL_AUTO && !reads_short_forms(rule));
    unsigned settled = text ? 1U << VALUE_TEXT : 0;
    if (rule->type <= CELL_NUMBER) settled |= 1U << VALUE_INT;
    if (rule->type <= CELL_NUMBER && rule->type != CELL_INTEGER && !rule->doubts_dots)
        settled |= 1U << VALUE_NUMBER;
    return rule->options->nulls ? 0 : settled;
}

static void read_group(struct table *table, struct group *group) {
    for (uint32_t i = 0; group->count && i < table->plan->count; i++) {
        const struct cell_rule *rule = &table->plan->rules[i];
        struct csv_column column = {
            .text = group->text,
            .marks = group->marks,
            .count = group->count,
            .index = rule->index,
            .returns = rule->index + 1 == table->dialect->column_count ? group->returns : 0,
            .numbers = rule->type != CELL_TEXT,
            .local_forms = rule->local_forms,
            .settled = settled_types(rule)};
        uint64_t left =
            table->rows->decoder->scanners->read_cells(&column, table->columns[i] + table->count);
        for (; left; left &= left - 1) {
            uint32_t row = (uint32_t)__builtin_ctzll(left);
            set_cell(table, i, table->count + row, csv_column_cell(&column, row));
        }
    }
    table->count += group->count;
    group->returns = group->count = 0;
}

/* `marks` are the `width` that end its cells. */
static bool is_regular(const struct table *table, struct str text, const uint32_t *marks,
                       uint32_t width, bool has_return) {
    const struct dialect *dialect = table->dialect;
    uint32_t columns = dialect->column_count;
    if (UNLIKELY(width != columns) &&
        (width < columns || marks[width - 1] - marks[columns - 1] != width - columns + has_return))
        return false;
    if (UNLIKELY(!text.size || text.size > table->rows->decoder->size_max)) return false;
    char first = text.data[0];
    if (UNLIKELY(first == dialect->delimiter || first == ' ' ||
                 (first == '"' && text.data[1] == '"')) &&
        !csv_split(text, dialect, NULL).count)
        return false;
    if (is_total_row(dialect, text)) return false;
    return LIKELY(text.size - dialect->header.size > 3) || !is_header(dialect, text);
}

static bool needs_converting(const struct table *table, struct str text) {
    if (table->dialect->encoding != ENCODING_1252)
        return !table->rows->decoder->scanners->utf8_valid(text);
    struct utf8_census census = utf8_census(text);
    return census.valid || census.invalid;
}

/* Takes the records that one index covers, and gives the offset of the next. */
static size_t take_stretch(struct table *table, const struct block *block, size_t at) {
    struct rows *rows = table->rows;
    const struct dialect *dialect = table->dialect;
    const struct scanners *scanners = rows->decoder->scanners;
    struct csv_index *index = rows->decoder->index;
    struct group group = {.text = block->bytes.data + at};
    scanners->index_csv(str_from(block->bytes, at), dialect->delimiter, dialect->line_end, index);
    uint32_t start = 0, first_mark = 1;
    for (uint32_t i = 0; i < index->row_count; i++) {
        uint32_t last_mark = index->row_ends[i], end = index->marks[last_mark];
        bool has_return = end > start && group.text[end - 1] == '\r';
        struct str text = {group.text + start, end - start - has_return};
        const uint32_t *marks = index->marks + first_mark;
        uint32_t width = last_mark + 1 - first_mark;
        if (LIKELY(is_regular(table, text, marks, width, has_return) &&
                   (index->ascii || !needs_converting(table, text)))) {
            table->source_rows[table->count + group.count] = rows->count;
            if (has_return && width == dialect->column_count) group.returns |= 1ULL << group.count;
            group.marks[group.count++] = marks - 1;
            rows_add(rows, text, block->offset + at + start, rows->line_ends++);
            if (index->quoted_lines) rows->line_ends += scanners->count(text, dialect->line_end);
            if (group.count == GROUP_ROWS) read_group(table, &group);
        } else {
            read_group(table, &group);
            size_t next = take_record(table, block, at + start);
            if (next != at + end + 1) return next;
        }
        start = end + 1;
        first_mark = last_mark + 1;
    }
    read_group(table, &group);
    return start ? at + start : take_record(table, block, at);
}

struct chunk *decode_csv_block(struct rows *rows, const struct dialect *dialect,
                               const struct block *block) {
    struct decoder *decoder = rows->decoder;
    size_t size = block->bytes.size;
    if (!decoder->index) decoder->index = xmalloc(sizeof *decoder->index);
    rows_reserve(rows, decoder->scanners->count(block->bytes, dialect->line_end) + 1);
    struct table table =
        table_new(rows, dialect, MIN(rows->capacity, size / dialect->column_count + 1));
    bool indexed = !dialect->padded && !table.plan->fault;
    for (size_t at = 0; at < size;)
        at = indexed ? take_stretch(&table, block, at) : take_record(&table, block, at);
    return table_chunk(&table);
}

struct chunk *decode_csv_values(struct rows *rows, const struct str *values) {
    struct decoder *decoder = rows->decoder;
    if (!decoder->message_dialect) decoder->message_dialect = dialect_of_options(decoder->options);
    const struct dialect *dialect = decoder->message_dialect;
    struct table table = table_new(rows, dialect, rows->count);
    for (uint32_t row = 0; row < rows->count; row++) {
        if (!values[row].data) {
            for (uint32_t i = 0; i < table.plan->count; i++)
                table.columns[i][table.count] = MISSING_VALUE;
            table.source_rows[table.count++] = row;
            continue;
        }
        struct csv_record record = csv_split(values[row], dialect, &decoder->cells);
        if (!dialect->column_count)
            rows_reject(rows, row, "a CSV message has no header; name its cells with `columns`");
        else if (record.ending == CSV_WHOLE && record.next < values[row].size)
            rows_reject(rows, row, "the message holds more than one CSV row");
        else
            add_record(&table, row, (struct str){values[row].data, record.size}, record);
    }
    return table_chunk(&table);
}
