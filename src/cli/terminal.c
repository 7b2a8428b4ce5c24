/* terminal.c: colour, widths, lines and questions. */
#include "cli/terminal.h"
#include "base/text.h"
#include <sys/ioctl.h>
#include <unistd.h>

enum { WRAP_WIDTH = 96 };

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

size_t skip_characters(struct str text, size_t count) {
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
