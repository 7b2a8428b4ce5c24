/* terminal.c: colour, errors with a caret, tables and questions. */
#include "cli/terminal.h"
#include "base/text.h"
#include "front/yaml.h"
#include <sys/ioctl.h>
#include <unistd.h>

enum { WRAP_WIDTH = 96, CELL_WIDTH_MAX = 48, EXCERPT_WIDTH = 120 };

const char *colour(FILE *stream, enum colour which) {
    static const char *const escapes[] = {"\033[0m", "\033[1m", "\033[1;31m", "\033[32m",
                                          "\033[33m"};
    bool refused = str_of(getenv("NO_COLOR")).size || str_is(str_of(getenv("TERM")), "dumb");
    return !refused && isatty(fileno(stream)) ? escapes[which] : "";
}

size_t terminal_width(FILE *stream) {
    struct winsize size;
    if (ioctl(fileno(stream), TIOCGWINSZ, &size) != 0) return 0;
    return size.ws_col ? size.ws_col : 80;
}

static bool starts_character(char byte) {
    return (byte & 0xc0) != 0x80;
}

size_t text_width(struct str text) {
    size_t width = 0;
    for (size_t i = 0; i < text.size; i++) {
        uint8_t byte = (uint8_t)text.data[i];
        /* By first byte: combining accents take none, East Asian scripts and emoji two. */
        bool wide = (byte >= 0xe3 && byte <= 0xed) || byte == 0xf0;
        if (starts_character((char)byte) && byte != 0xcc) width += wide ? 2 : 1;
    }
    return width;
}

/* The offset of character number `count`, or the end. */
static size_t skip_characters(struct str text, size_t count) {
    size_t at = 0;
    while (at < text.size && (!starts_character(text.data[at]) || count-- > 0)) at++;
    return at;
}

void print_and_release(FILE *stream, struct buffer *text) {
    fwrite(buffer_text(text), 1, text->size, stream);
    buffer_release(text);
}

void print_json(const struct doc *doc) {
    struct buffer out = {0};
    doc_write_pretty(&out, doc);
    if (!str_ends(buffer_str(&out), STR("\n"))) buffer_add_char(&out, '\n');
    print_and_release(stdout, &out);
}

void print_line(FILE *stream, const char *format, ...) {
    struct buffer raw = {0}, out = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&raw, format, arguments);
    va_end(arguments);
    add_printable(&out, buffer_str(&raw));
    buffer_add_char(&out, '\n');
    print_and_release(stream, &out);
    buffer_release(&raw);
}

/* Follows an offset inside a value to its line, through quotes and the lines of a block. */
static size_t locate(struct str text, const struct error *err, uint32_t *number) {
    *number = err->line;
    struct str line = definition_line(text, *number);
    size_t at = skip_characters(line, err->column ? err->column - 1 : 0);
    if (!err->within || at == line.size) return at;
    char opening = line.data[at];
    at = opening == '|' || opening == '>' ? line.size : at + (opening == '"' || opening == '\'');
    for (size_t left = err->within - 1 + (at == line.size); left > 0; left--) {
        if (at < line.size) {
            bool doubled =
                line.data[at] == (opening == '"' ? '\\' : '\'') && strchr("\"'", opening);
            at = MIN(line.size, at + 1 + doubled);
            continue;
        }
        struct str next = definition_line(text, *number + 1);
        if (!str_trim(next).size) break;
        line = next;
        ++*number;
        at = (size_t)(str_trim(line).data - line.data);
    }
    return at;
}

/* A line that may hold a secret is not shown. */
static bool may_hold_secret(struct str line) {
    static const char *const patterns[] = {"*://*:*@*", "*password*", "*secret*", "*token*",
                                           "*api_key*"};
    for (size_t i = 0; i < COUNT_OF(patterns); i++)
        if (str_match_stars(str_of(patterns[i]), line)) return true;
    return false;
}

static void add_excerpt(struct buffer *out, struct str line, uint32_t number, size_t at) {
    size_t from = at > EXCERPT_WIDTH ? at - EXCERPT_WIDTH / 2 : 0;
    while (from < at && !starts_character(line.data[from])) from++;
    struct str after = {line.data + at, line.size - at};
    after.size = skip_characters(after, EXCERPT_WIDTH);
    buffer_printf(out, "%5u | ", number);
    size_t start = out->size;
    add_printable(out, (struct str){line.data + from, at - from});
    size_t width = text_width((struct str){out->data + start, out->size - start});
    add_printable(out, after);
    buffer_printf(out, "\n      | %*s%s^%s\n", (int)width, "", colour(stderr, COLOUR_RED),
                  colour(stderr, COLOUR_OFF));
}

void print_failure(const struct error *err, const char *path, struct str text) {
    struct buffer out = {0};
    uint32_t number = 0;
    size_t at = path && err->line ? locate(text, err, &number) : 0, column = 1;
    struct str line = definition_line(text, number);
    for (size_t i = 0; i < at; i++) column += starts_character(line.data[i]);
    add_printable(&out, str_of(path));
    if (number) buffer_printf(&out, ":%u:%zu", number, column);
    buffer_printf(&out, "%s%serror:%s ", path ? ": " : "", colour(stderr, COLOUR_RED),
                  colour(stderr, COLOUR_OFF));
    add_printable(&out, str_of(err->message));
    buffer_add_char(&out, '\n');
    if (line.size && !may_hold_secret(line)) add_excerpt(&out, line, number, at);
    if (*err->hint) {
        buffer_printf(&out, "%shint:%s ", colour(stderr, COLOUR_BOLD), colour(stderr, COLOUR_OFF));
        add_printable(&out, str_of(err->hint));
        buffer_add_char(&out, '\n');
    }
    print_and_release(stderr, &out);
}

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

void add_wrapped(struct buffer *out, const char *text, size_t indent) {
    for (struct str lines = str_of(text), line; str_split(&lines, '\n', &line);) {
        size_t used = indent;
        bool first = true;
        for (struct str word; str_split(&line, ' ', &word); first = false) {
            if (!first && used + 1 + word.size > WRAP_WIDTH) {
                buffer_printf(out, "\n%*s", (int)indent, "");
                used = indent;
            } else if (!first) {
                buffer_add_char(out, ' ');
                used++;
            }
            buffer_add_str(out, word);
            used += word.size;
        }
        if (lines.size) buffer_printf(out, "\n%*s", (int)indent, "");
    }
    buffer_add_char(out, '\n');
}

bool confirm(const char *question, struct error *err) {
    char answer[16] = "";
    if (isatty(STDIN_FILENO)) {
        print_line(stderr, "%s", question);
        fputs("Go on? [y/N] ", stderr);
        if (!fgets(answer, sizeof answer, stdin)) *answer = 0;
    }
    struct str word = str_trim(str_of(answer));
    if (str_equal_fold(word, STR("y")) || str_equal_fold(word, STR("yes"))) return true;
    doc_error(NULL, err, "not confirmed, so nothing was changed");
    return error_hint(err, "--yes skips the question.");
}
