/* table.c: records as a table for people. */
#include "base/text.h"
#include "cli/terminal.h"

enum { CELL_WIDTH_MAX = 48 };

static struct str cell_text(struct arena *arena, const struct doc *cell) {
    struct buffer out = {0};
    if (doc_is(cell, DOC_TEXT) || doc_is(cell, DOC_NUMBER))
        add_printable(&out, (struct str){cell->text, cell->size});
    else if (cell)
        add_printable(&out, str_of(doc_json(arena, cell)));
    if (text_width(buffer_str(&out)) > CELL_WIDTH_MAX) {
        out.size = skip_characters(buffer_str(&out), CELL_WIDTH_MAX - 1);
        buffer_add_text(&out, "…");
    }
    struct str text = arena_copy(arena, buffer_str(&out));
    buffer_release(&out);
    return text;
}

static void add_cells(struct buffer *out, struct arena *arena, const struct doc *columns,
                      const size_t *widths, size_t count, const struct doc *row) {
    for (size_t i = 0; i < count; i++) {
        const struct doc *cell = doc_get(row, columns->items[i]->key);
        struct str text = cell_text(arena, cell);
        int gap = (int)(widths[i] - text_width(text));
        int before = doc_is(cell, DOC_NUMBER) ? gap : 0;
        buffer_printf(out, "%*s%s%*s  ", before, "", text.data, gap - before, "");
    }
    while (out->size && out->data[out->size - 1] == ' ') out->size--;
}

void print_table(const struct doc *rows, const char *indent) {
    struct arena arena = {0};
    struct doc *columns = doc_new(&arena, DOC_MAP);
    DOC_EACH(row, rows) {
        DOC_EACH(cell, row) doc_set_text(&arena, columns, cell->key, cell->key);
    }
    size_t *widths = ARENA_ARRAY(&arena, size_t, columns->count);
    size_t room = terminal_width(stdout), used = strlen(indent), count = 0;
    DOC_EACH(column, columns) {
        size_t width = text_width(cell_text(&arena, column));
        DOC_EACH(row, rows) {
            size_t cell_width = text_width(cell_text(&arena, doc_get(row, column->key)));
            width = MAX(width, cell_width);
        }
        used += width + 2;
        if (room && count && used > room + 2) break;
        widths[count++] = width;
    }
    struct buffer out = {0};
    if (count) {
        buffer_printf(&out, "%s%s", indent, colour(stdout, COLOUR_BOLD));
        add_cells(&out, &arena, columns, widths, count, columns);
        buffer_printf(&out, "%s\n", colour(stdout, COLOUR_OFF));
        DOC_EACH(row, rows) {
            buffer_add_text(&out, indent);
            add_cells(&out, &arena, columns, widths, count, row);
            buffer_add_char(&out, '\n');
        }
    }
    if (count < columns->count)
        buffer_printf(&out, "%s(%zu more columns do not fit)\n", indent, columns->count - count);
    print_and_release(stdout, &out);
    arena_release(&arena);
}
