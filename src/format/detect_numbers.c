/* detect_numbers.c: how each column of a table writes its numbers. */
#include "format/cell.h"
#include "format/charset.h"
#include "format/detect.h"
#include "format/split.h"

struct cells cells_of(struct arena *arena, struct str text, const struct dialect *dialect) {
    cell_list list = {0};
    text.size = csv_split(text, dialect, NULL).size;
    struct str utf8 = record_to_utf8(arena, dialect->encoding, text);
    struct cells cells = {.count = utf8.data ? csv_split(utf8, dialect, &list).count : 0};
    cells.count = MIN(cells.count, list.count);
    cells.items = ARENA_ARRAY(arena, struct str, cells.count);
    for (size_t i = 0; i < cells.count; i++) cells.items[i] = csv_unquote(arena, list.items[i]);
    free(list.items);
    return cells;
}

/* Cells of a column that read only with a decimal point, only with a comma, or as no number. */
struct votes {
    size_t point, comma, either, words, spaced, short_spaced;
};

static void vote(struct votes *votes, struct arena *arena, struct str cell, const char *thousands) {
    if (!cell.size || is_null_word(cell)) return;
    bool plus = cell.data[0] == '+';
    cell = respell_short_form(arena, cell);
    struct local_number point = read_local_number(cell, '.', thousands);
    struct local_number comma = read_local_number(cell, ',', thousands);
    /* +44 may be a dialling code, so the column's other cells decide. */
    if (plus && point.valid && comma.valid) return;
    bool address = comma.valid && comma.group == '.' && !comma.fraction && !point.valid;
    if (!point.valid && !comma.valid)
        votes->words++;
    else if (address || (point.valid && comma.valid))
        votes->either++;
    else
        *(point.valid ? &votes->point : &votes->comma) += 1;
    const struct local_number *number = point.valid ? &point : &comma;
    if (number->valid && number->group == ' ') votes->spaced++;
    if (number->valid && (number->fraction || cell.size < 8)) votes->short_spaced++;
}

/* A column's own cells settle its decimal mark; failing that, those of the others if they agree. */
void detect_numbers(struct dialect *dialect, const struct sample *sample, struct str text) {
    struct votes *votes = xcalloc(dialect->column_count, sizeof *votes), all = {0};
    struct arena arena = {0};
    for (size_t broken = 0; text.size && broken < BROKEN_ROWS_MAX; arena_reset(&arena)) {
        struct csv_record record = csv_split(text, dialect, NULL);
        broken += record.ending > CSV_NO_LINE_END;
        if (csv_is_complete(record, sample->open) && record.count <= dialect->column_count &&
            !str_equal((struct str){text.data, record.size}, dialect->header)) {
            struct cells cells = cells_of(&arena, text, dialect);
            for (size_t i = 0; i < cells.count; i++)
                vote(&votes[i], &arena, cells.items[i], sample->options->thousands);
        }
        text = str_from(text, record.next);
    }
    for (uint32_t i = 0; i < dialect->column_count; i++) {
        struct dialect_column *column = &dialect->columns[i];
        size_t numbers = votes[i].point + votes[i].comma + votes[i].either;
        column->words = votes[i].words > numbers;
        column->numbers = numbers && !column->words;
        column->spaced = votes[i].spaced && votes[i].short_spaced;
        if (!column->words) all.point += votes[i].point, all.comma += votes[i].comma;
    }
    for (uint32_t i = 0; i < dialect->column_count; i++) {
        struct votes own = votes[i];
        if (!own.point && !own.comma) own = all;
        char decimal = decimal_of_options(sample->options);
        dialect->columns[i].decimal = decimal                    ? decimal
                                      : !own.point == !own.comma ? 0
                                      : own.point                ? '.'
                                                                 : ',';
    }
    arena_release(&arena);
    free(votes);
}
