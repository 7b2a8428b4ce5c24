/* columns.c: reading a header back, and filling out rows that were written under a shorter one. */
#include "connector/file/columns.h"

void columns_add(struct columns *columns, struct str name) {
    struct map_entry *entry = map_entry(&columns->known, name);
    if (entry->value) return;
    entry->value = columns;
    LIST_PUSH(columns->names, entry->key);
    columns->widened |= columns->used;
}

void columns_add_header(struct columns *columns, struct csv_style style, struct str line) {
    if (str_starts(line, STR("\xEF\xBB\xBF"))) line = str_from(line, 3);
    struct buffer cell = {0};
    bool quoted = false;
    for (size_t i = 0; line.size && i <= line.size; i++) {
        if (i == line.size || (!quoted && line.data[i] == style.delimiter)) {
            struct str name = buffer_str(&cell);
            if (style.guard_formulas && name.size > 1 && name.data[0] == '\'' &&
                strchr("=+-@\t\r", name.data[1]))
                name = str_from(name, 1);
            columns_add(columns, name);
            cell.size = 0;
        } else if (line.data[i] != '"') {
            buffer_add_char(&cell, line.data[i]);
        } else {
            if (!quoted && i && line.data[i - 1] == '"') buffer_add_char(&cell, '"');
            quoted = !quoted;
        }
    }
    buffer_release(&cell);
}

void columns_release(struct columns *columns) {
    map_release(&columns->known);
    free(columns->names.items);
    *columns = (struct columns){0};
}

void padding_add(struct padding *padding, struct str text, struct buffer *out) {
    for (size_t i = 0; i < text.size; i++) {
        char c = text.data[i];
        padding->quoted ^= c == '"';
        if (padding->quoted || (c != '\n' && c != '\r')) {
            padding->delimiters += !padding->quoted && c == padding->delimiter;
            padding->in_row = true;
        } else if (padding->in_row) {
            for (uint64_t cells = padding->delimiters + 1; cells < padding->width; cells++)
                buffer_add_char(out, padding->delimiter);
            padding->delimiters = 0;
            padding->in_row = false;
        }
        buffer_add_char(out, c);
    }
}
