/* misread.c: spellings of numbers and times that stay text. */
#include "expr/misread.h"
#include "base/log.h"
#include "base/text.h"
#include "record/text_scan.h"
#include "record/time.h"
#include "record/unicode.h"
#include <wchar.h>

#define SHOWN_MAX 40

bool has_digit(struct str text) {
    for (size_t i = 0; i < text.size; i++)
        if (scan_is_digit(text.data[i])) return true;
    return false;
}

bool starts_as_date(struct str text) {
    struct text_scan scan = {text.data, text.data + text.size};
    int number;
    if (!scan_digits(&scan, 1, 2, &number)) return false;
    char mark = scan_peek(&scan);
    return (mark == '/' || mark == '.' || mark == '-') && scan_char(&scan, mark) &&
           scan_digits(&scan, 1, 2, &number) && scan_char(&scan, mark) &&
           scan_digits(&scan, 2, 4, &number);
}

/* What a spreadsheet or a program leaves where it could not compute a number. */
static bool is_failed_number(struct str text) {
    static const char *const words[] = {"NaN",     "Infinity", "-Infinity", "#N/A",  "#DIV/0!",
                                        "#VALUE!", "#REF!",    "#NUM!",     "#NAME?"};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (str_is(text, words[i])) return true;
    return false;
}

/* Digits with the marks of an amount, as in $5, (5), 5%, 1,234 and 5 kg. Other digits are a code.
 */
static bool looks_like_amount(struct str text) {
    bool marked = false;
    for (const char *at = text.data, *end = at + text.size; at < end;) {
        uint32_t character = unicode_next(&at, end);
        if (character - '0' < 10) continue;
        if (character == ' ' && at - text.data > 1 && scan_is_digit(at[-2])) end = at;
        if (!wcschr(L" \u00a0\u202f,.'()+-\u2212%$€£¥", (wchar_t)character)) return false;
        marked = true;
    }
    return marked && has_digit(text) && !time_parse(text, &(int64_t){0});
}

bool looks_like_number(struct str text) {
    return looks_like_amount(text) || is_failed_number(text);
}

/* Most text is settled by its first three bytes. */
static bool is_unread_date(struct str text) {
    return text.size >= 6 && scan_is_digit(text.data[0]) &&
           !(scan_is_digit(text.data[1]) && scan_is_digit(text.data[2])) && starts_as_date(text) &&
           !time_parse(text, &(int64_t){0});
}

static bool is_unread_number(struct str text) {
    size_t digits = 0;
    while (digits < text.size && scan_is_digit(text.data[digits])) digits++;
    if (digits == text.size) return digits > 1 && text.data[0] == '0';
    return value_from_cell(text).type == VALUE_TEXT && looks_like_number(text);
}

static const struct value *find_text(const struct value *values, uint32_t count,
                                     bool (*fits)(struct str)) {
    for (uint32_t row = 0; row < count; row++)
        if (values[row].type == VALUE_TEXT && fits(value_str(values[row]))) return &values[row];
    return NULL;
}

void order_watch_check(struct order_watch *watch, const char *pipeline, const char *label,
                       const struct value *values, uint32_t count) {
    if (atomic_load(&watch->warned)) return;
    unsigned types = 0;
    for (uint32_t row = 0; row < count; row++) types |= 1U << values[row].type;
    if (!(types & 1U << VALUE_TEXT)) return;
    const struct value *date = find_text(values, count, is_unread_date), *found = date;
    if (!found && types & (1U << VALUE_INT | 1U << VALUE_FLOAT | 1U << VALUE_NUMBER))
        found = find_text(values, count, is_unread_number);
    if (!found || atomic_exchange(&watch->warned, true)) return;
    struct str text = value_str(*found);
    if (text.size > SHOWN_MAX)
        for (text.size = SHOWN_MAX; (text.data[text.size] & 0xc0) == 0x80 && text.size;)
            text.size--;
    log_warning(pipeline, "`%s` holds \"%.*s\", which is ordered as text, %s", label, STR_ARG(text),
                date ? "not as a date, since day and month are never guessed; read it with "
                       "strptime and a format such as '%d/%m/%Y'"
                     : "after every number; make it a number with cast, or with the origin's "
                       "`types`");
}
