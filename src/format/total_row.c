/* total_row.c: a total is known by its own cells, so that it is found wherever a batch ends. */
#include "format/total_row.h"
#include "base/text.h"
#include "format/cell.h"
#include "format/split.h"

/* With a capital, as people write it: `total` is more likely a value in a program's export. */
static bool is_label(struct str cell) {
    static const char *const labels[] = {"Total",  "Totals",      "Grand total",   "Subtotal",
                                         "Totale", "Totaal",      "Totalt",        "Summe",
                                         "Gesamt", "Gesamtsumme", "Gesamtergebnis"};
    if (str_ends(cell, STR(":"))) cell.size--;
    for (size_t i = 0; i < COUNT_OF(labels); i++)
        if (str_equal_fold(cell, str_of(labels[i]))) return cell.data[0] == labels[i][0];
    return false;
}

/* A report adds up shares and money too. */
static bool is_figure(struct str cell) {
    static const char *const signs[] = {"%", "$", "€", "£", "¥"};
    for (size_t i = 0; i < COUNT_OF(signs); i++) {
        struct str sign = str_of(signs[i]);
        if (str_starts(cell, sign)) return is_local_number(str_from(cell, sign.size));
        if (str_ends(cell, sign))
            return is_local_number((struct str){cell.data, cell.size - sign.size});
    }
    return is_local_number(cell);
}

/* Rows that start with an empty cell are common, and this spares nearly all of them a split. */
static bool may_have_label(const struct dialect *dialect, struct str row) {
    for (size_t at = 0; at < row.size; at++) {
        char c = row.data[at];
        if (c != dialect->delimiter && c != ' ' && c != '"')
            return c == 'T' || c == 'G' || c == 'S';
    }
    return false;
}

bool row_has_total_cells(const struct dialect *dialect, struct str row) {
    if (!may_have_label(dialect, row)) return false;
    cell_list cells = {0};
    csv_split(row, dialect, &cells);
    size_t filled = 0;
    bool fits = true;
    for (size_t i = 0; fits && i < cells.count; i++) {
        struct str cell = cells.items[i];
        if (cell.size >= 2 && cell.data[0] == '"')
            cell = (struct str){cell.data + 1, cell.size - 2};
        cell = str_trim(cell);
        if (!cell.size || (filled && str_is(cell, "-"))) continue;
        fits = filled++ ? is_figure(cell) : is_label(cell);
    }
    free(cells.items);
    return fits && filled > 1;
}
