/* text_scan.c: digits, words and offsets at the front of text. */
#include "record/text_scan.h"
#include "base/text.h"

bool scan_digits(struct text_scan *scan, int fewest, int most, int *number) {
    int count = 0, total = 0;
    for (; count < most && scan->at + count < scan->end && scan_is_digit(scan->at[count]); count++)
        total = total * 10 + (scan->at[count] - '0');
    if (count < fewest) return false;
    scan->at += count;
    *number = total;
    return true;
}

bool scan_fraction(struct text_scan *scan, int *micro) {
    const char *start = scan->at;
    if (!scan_digits(scan, 1, 6, micro)) return false;
    for (ptrdiff_t count = scan->at - start; count < 6; count++) *micro *= 10;
    while (scan_is_digit(scan_peek(scan))) scan->at++;
    return true;
}

bool scan_word(struct text_scan *scan, struct str word) {
    if ((size_t)(scan->end - scan->at) < word.size ||
        !str_equal_fold((struct str){scan->at, word.size}, word))
        return false;
    scan->at += word.size;
    return true;
}

bool scan_name(struct text_scan *scan, const char *const *names, int count, int *number) {
    if (scan->end - scan->at < 3) return false;
    for (int i = 0; i < count; i++) {
        if ((scan->at[0] & ~0x20) != names[i][0] || (scan->at[1] | 0x20) != names[i][1] ||
            (scan->at[2] | 0x20) != names[i][2])
            continue;
        if (!scan_word(scan, str_of(names[i]))) scan->at += 3;
        *number = i + 1;
        return true;
    }
    return false;
}

bool scan_offset(struct text_scan *scan, int32_t *offset_s) {
    struct text_scan rest = *scan;
    bool named = scan_char(&rest, 'Z') || scan_char(&rest, 'z') || scan_word(&rest, STR("UTC")) ||
                 scan_word(&rest, STR("GMT"));
    int sign = scan_char(&rest, '-') ? -1 : scan_char(&rest, '+');
    int hours = 0, minutes = 0, seconds = 0;
    if (!sign && !named) return false;
    if (sign) {
        if (!scan_digits(&rest, 1, 2, &hours)) return false;
        if (scan_char(&rest, ':') || scan_is_digit(scan_peek(&rest))) {
            if (!scan_digits(&rest, 2, 2, &minutes)) return false;
            if (scan_char(&rest, ':') && !scan_digits(&rest, 2, 2, &seconds)) return false;
        }
        if (hours > 23 || minutes > 59 || seconds > 59) return false;
    }
    *offset_s = sign * (hours * 3600 + minutes * 60 + seconds);
    *scan = rest;
    return true;
}
