/* token.c: cutting an expression into tokens. */
#include "expr/token.h"
#include "base/text.h"
#include "record/text_scan.h"

static const char *const long_signs[] = {"->>", "::", "<=", ">=", "<>", "!=", "==", "||",
                                         "//",  "**", "<<", ">>", "->", "!~", "&&"};

static bool is_word_part(char c) {
    return scan_is_digit(c) || scan_is_letter(c) || c == '_' || c == '@' || c == '$' || c & 0x80;
}

static bool fail_at(struct error *err, size_t offset, const char *message) {
    error_set(err, ERROR_DEFINITION, "%s", message);
    err->within = (uint32_t)offset + 1;
    return false;
}

static size_t blank_length(const char *at) {
    if (*at && strchr(" \t\r\n", *at)) return 1;
    if (!strncmp(at, "\xC2\xA0", 2)) return 2; /* A no-break space, as pasted from a page. */
    if (!strncmp(at, "--", 2)) return strcspn(at, "\n");
    const char *close = strncmp(at, "/*", 2) ? NULL : strstr(at + 2, "*/");
    return close ? (size_t)(close + 2 - at) : 0;
}

static const char *number_end(const char *at) {
    while (scan_is_digit(*at) || (*at == '_' && scan_is_digit(at[1]))) at++;
    if (*at == '.')
        for (at++; scan_is_digit(*at);) at++;
    if ((*at | 0x20) == 'e' && scan_is_digit(at[1 + (at[1] == '+' || at[1] == '-')]))
        for (at += 2; scan_is_digit(*at);) at++;
    return at;
}

/* A doubled quote stands for one. Returns the end, or NULL if it is never closed. */
static const char *read_quoted(struct arena *arena, const char *start, struct str *text) {
    const char *close = start + 1;
    while ((close = strchr(close, *start)) && close[1] == *start) close += 2;
    if (!close) return NULL;
    char *out = arena_zero(arena, (size_t)(close - start));
    *text = (struct str){out, 0};
    for (const char *at = start + 1; at < close; at += 1 + (*at == *start)) out[text->size++] = *at;
    return close + 1;
}

static bool is_curly_quote(const char *at) {
    return !strncmp(at, "\xE2\x80", 2) && at[2] && strchr("\x98\x99\x9C\x9D", at[2]);
}

static bool read_token(struct arena *arena, const char *source, struct token *token,
                       struct error *err) {
    const char *start = source + token->start, *end = start;
    if (*start == '\'' || *start == '"' || *start == '`') {
        token->kind = *start == '\'' ? TOKEN_TEXT : TOKEN_QUOTED_NAME;
        if (!(end = read_quoted(arena, start, &token->text)))
            return fail_at(err, token->start, "this quote is never closed");
    } else if (scan_is_digit(*start) || (*start == '.' && scan_is_digit(start[1]))) {
        token->kind = TOKEN_NUMBER;
        end = number_end(start);
        if (is_word_part(*end) && !blank_length(end)) {
            fail_at(err, token->start, "this is neither a number nor a name");
            return error_hint(
                err,
                "Put a name that starts with a digit in double quotes, and text in single quotes.");
        }
    } else if (!strncmp(start, "/*", 2)) {
        return fail_at(err, token->start, "this comment is never closed");
    } else if (is_curly_quote(start)) {
        fail_at(err, token->start, "a curly quote");
        return error_hint(err, "Use straight quotes: 'text' or \"field name\".");
    } else if (is_word_part(*start)) {
        token->kind = TOKEN_WORD;
        while (is_word_part(*end) && !blank_length(end)) end++;
    } else {
        token->kind = TOKEN_SIGN;
        end++;
        for (size_t i = 0; i < COUNT_OF(long_signs) && end == start + 1; i++)
            if (!strncmp(start, long_signs[i], strlen(long_signs[i])))
                end = start + strlen(long_signs[i]);
    }
    if (!token->text.data) token->text = (struct str){start, (size_t)(end - start)};
    token->end = (uint32_t)(end - source);
    return true;
}

struct token *tokenize(struct arena *arena, struct str source, struct error *err) {
    if (!utf8_valid(source) || memchr(source.data, 0, source.size)) {
        fail_at(err, 0, "an expression must be UTF-8 text");
        return NULL;
    }
    LIST(struct token) tokens = {0};
    for (size_t at = 0;; at = tokens.items[tokens.count - 1].end) {
        for (size_t blank; (blank = blank_length(source.data + at));) at += blank;
        struct token token = {.start = (uint32_t)at, .end = (uint32_t)at};
        if (at < source.size && !read_token(arena, source.data, &token, err)) {
            free(tokens.items);
            return NULL;
        }
        LIST_PUSH(tokens, token);
        if (token.kind == TOKEN_END) return tokens.items;
    }
}
