/* regex.c: PCRE2 patterns.
 *
 * PCRE2's own limit starts afresh at each position, and leaves out the characters that a repeat
 * runs over. That serves for short text. Long text, and short text that meets that limit, goes to
 * a metered copy of the pattern, which reports every step. */
#include "expr/regex.h"
#include <pcre2.h>

#define SHORT_TEXT_BYTES 1024
#define SHORT_TEXT_TRIES 1000000 /* Shared out among the positions. */
#define WORK_BASE 20000000
#define WORK_PER_BYTE 200
#define WORK_PER_PATTERN_BYTE                                                                      \
    4                   /* More for each byte of text, as a list of words is tried at each. */
#define WORK_PER_STEP 8 /* A step takes about as long as a repeat over so many bytes. */
#define HEAP_KIB (32 * 1024)

struct regex {
    pcre2_code *code;
    uint32_t options;
    size_t size;
    char pattern[];
};

static pcre2_code *compile(const struct regex *regex, uint32_t options, int *status,
                           size_t *offset) {
    pcre2_code *code = pcre2_compile((PCRE2_SPTR)regex->pattern, regex->size,
                                     regex->options | options, status, offset, NULL);
    if (code)
        pcre2_jit_compile(code, PCRE2_JIT_COMPLETE); /* Where it cannot, the interpreter serves. */
    return code;
}

struct regex *regex_compile(struct str pattern, unsigned flags, struct error *err) {
    uint32_t options = PCRE2_UTF | (flags & REGEX_ANY_CASE ? PCRE2_CASELESS : 0) |
                       (flags & REGEX_WHOLE ? PCRE2_ANCHORED | PCRE2_ENDANCHORED : 0);
    if (flags & REGEX_LITERAL)
        options |= PCRE2_LITERAL;
    else
        options |= PCRE2_NEVER_BACKSLASH_C | PCRE2_DOLLAR_ENDONLY |
                   (flags & REGEX_DOT_ALL ? PCRE2_DOTALL : 0) |
                   (flags & REGEX_LINES ? PCRE2_MULTILINE : 0);
    struct regex *regex = xcalloc(1, sizeof *regex + pattern.size);
    regex->options = options;
    regex->size = pattern.size;
    if (pattern.size) memcpy(regex->pattern, pattern.data, pattern.size);
    int status;
    size_t offset;
    if ((regex->code = compile(regex, 0, &status, &offset))) return regex;
    free(regex);
    PCRE2_UCHAR reason[160];
    pcre2_get_error_message(status, reason, sizeof reason);
    error_set(err, ERROR_DEFINITION, "bad regular expression: %s", (char *)reason);
    err->within = (uint32_t)offset + 1;
    return NULL;
}

void regex_free(struct regex *regex) {
    if (regex) pcre2_code_free(regex->code);
    free(regex);
}

uint32_t regex_group_count(const struct regex *regex) {
    uint32_t count = 0;
    pcre2_pattern_info(regex->code, PCRE2_INFO_CAPTURECOUNT, &count);
    return count;
}

struct str regex_group_name(const struct regex *regex, uint32_t group) {
    uint32_t count = 0, entry_size = 0;
    const uint8_t *entry = NULL;
    pcre2_pattern_info(regex->code, PCRE2_INFO_NAMECOUNT, &count);
    pcre2_pattern_info(regex->code, PCRE2_INFO_NAMEENTRYSIZE, &entry_size);
    pcre2_pattern_info(regex->code, PCRE2_INFO_NAMETABLE, &entry);
    for (; count > 0; count--, entry += entry_size)
        if ((uint32_t)(entry[0] << 8 | entry[1]) == group) return str_of((const char *)entry + 2);
    return (struct str){0};
}

static int count_step(pcre2_callout_block *step, void *argument) {
    struct matcher *matcher = argument;
    size_t position = step->current_position;
    matcher->work_left -= WORK_PER_STEP + (int64_t)(position - MIN(position, matcher->position));
    matcher->position = position;
    return matcher->work_left < 0 ? PCRE2_ERROR_CALLOUT : 0;
}

static int match(struct matcher *matcher, pcre2_code *code, size_t offset, uint32_t options) {
    PCRE2_SPTR text = (PCRE2_SPTR)matcher->text.data;
    size_t size = matcher->text.size;
    int status = pcre2_match(code, text, size, offset, options, matcher->data, matcher->context);
    if (status != PCRE2_ERROR_JIT_STACKLIMIT) return status;
    return pcre2_match(code, text, size, offset, options | PCRE2_NO_JIT, matcher->data,
                       matcher->context);
}

static int match_metered(struct matcher *matcher, size_t offset, uint32_t options) {
    if (!matcher->metered && !matcher->too_large) {
        matcher->metered = compile(matcher->regex, PCRE2_AUTO_CALLOUT, &(int){0}, &(size_t){0});
        matcher->too_large = !matcher->metered;
    }
    pcre2_set_callout(matcher->context, count_step, matcher);
    uint64_t tries = (uint64_t)MAX(matcher->work_left, 0) / WORK_PER_STEP;
    if (matcher->too_large) tries /= matcher->text.size + 1;
    pcre2_set_match_limit(matcher->context, (uint32_t)MIN(tries, UINT32_MAX));
    return match(matcher, matcher->metered ? matcher->metered : matcher->regex->code, offset,
                 options);
}

static bool find_from(struct matcher *matcher, size_t offset, uint32_t options) {
    int status = matcher->is_metered ? PCRE2_ERROR_MATCHLIMIT
                                     : match(matcher, matcher->regex->code, offset, options);
    if (status == PCRE2_ERROR_MATCHLIMIT) {
        matcher->is_metered = true;
        status = match_metered(matcher, offset, options);
    }
    if (status <= PCRE2_ERROR_UTF8_ERR1 && status >= PCRE2_ERROR_UTF8_ERR21)
        matcher->failure = "the text is not UTF-8";
    else if (status < 0 && status != PCRE2_ERROR_NOMATCH)
        matcher->failure = "the regular expression is past its work limit on this text";
    return status >= 0;
}

bool regex_find(struct matcher *matcher, struct str text) {
    matcher->failure = NULL;
    matcher->text = text.data ? text : STR("");
    if (!matcher->data)
        matcher->data = pcre2_match_data_create_from_pattern(matcher->regex->code, NULL);
    if (!matcher->context) matcher->context = pcre2_match_context_create(NULL);
    if (!matcher->data || !matcher->context) {
        matcher->failure = "no memory to match a regular expression";
        return false;
    }
    pcre2_set_heap_limit(matcher->context, HEAP_KIB);
    pcre2_set_match_limit(matcher->context, SHORT_TEXT_TRIES / ((uint32_t)text.size + 1));
    matcher->is_metered = text.size > SHORT_TEXT_BYTES;
    matcher->work_left =
        WORK_BASE +
        (int64_t)((WORK_PER_BYTE + WORK_PER_PATTERN_BYTE * matcher->regex->size) * text.size);
    matcher->position = 0;
    return find_from(matcher, 0, 0);
}

bool regex_find_next(struct matcher *matcher) {
    size_t end = pcre2_get_ovector_pointer(matcher->data)[1];
    return find_from(matcher, end, PCRE2_NO_UTF_CHECK | PCRE2_NOTEMPTY_ATSTART);
}

struct str regex_group(const struct matcher *matcher, uint32_t group) {
    if (group >= pcre2_get_ovector_count(matcher->data)) return (struct str){0};
    const size_t *bounds = pcre2_get_ovector_pointer(matcher->data) + 2 * (size_t)group;
    if (bounds[0] == PCRE2_UNSET || bounds[0] > bounds[1]) return (struct str){0};
    return (struct str){matcher->text.data + bounds[0], bounds[1] - bounds[0]};
}

void matcher_release(struct matcher *matcher) {
    pcre2_code_free(matcher->metered);
    pcre2_match_data_free(matcher->data);
    pcre2_match_context_free(matcher->context);
    *matcher = (struct matcher){0};
}
