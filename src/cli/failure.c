/* failure.c: an error for people, with a caret under its place in a definition. */
#include "base/text.h"
#include "cli/terminal.h"
#include "front/yaml.h"

enum { EXCERPT_WIDTH = 120 };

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
