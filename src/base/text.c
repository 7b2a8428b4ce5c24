/* text.c: reading and showing what people type. The rest of text.h is in escape.c and utf8.c. */
#include "base/text.h"
#include "base/number.h"
#include <inttypes.h>
#include <stdio.h>

static bool is_space(char c) {
    return c == ' ' || (c >= '\t' && c <= '\r');
}

static int fold(char c) {
    return c >= 'A' && c <= 'Z' ? c + 32 : c;
}

struct str str_trim(struct str text) {
    while (text.size && is_space(text.data[0])) text = str_from(text, 1);
    while (text.size && is_space(text.data[text.size - 1])) text.size--;
    return text;
}

bool str_equal_fold(struct str a, struct str b) {
    if (a.size != b.size) return false;
    for (size_t i = 0; i < a.size; i++)
        if (fold(a.data[i]) != fold(b.data[i])) return false;
    return true;
}

bool str_split(struct str *rest, char separator, struct str *part) {
    if (!rest->data) return false;
    const char *end = memchr(rest->data, separator, rest->size);
    *part = (struct str){rest->data, end ? (size_t)(end - rest->data) : rest->size};
    *rest = end ? (struct str){end + 1, rest->size - part->size - 1} : (struct str){0};
    return true;
}

bool str_to_int(struct str text, int64_t *out) {
    bool negative = text.size && text.data[0] == '-';
    size_t at = negative || (text.size && text.data[0] == '+');
    if (at == text.size) return false;
    int64_t number = 0; /* Negative, which has the wider range. */
    for (; at < text.size; at++) {
        int digit = text.data[at] - '0';
        if (digit < 0 || digit > 9 || __builtin_mul_overflow(number, 10, &number) ||
            __builtin_sub_overflow(number, digit, &number))
            return false;
    }
    if (!negative && number == INT64_MIN) return false;
    *out = negative ? number : -number;
    return true;
}

bool str_match_stars(struct str pattern, struct str text) {
    size_t p = 0, t = 0, after_star = 0, retry = 0;
    while (t < text.size) {
        if (p < pattern.size && pattern.data[p] == '*') {
            after_star = ++p;
            retry = t;
        } else if (p < pattern.size && pattern.data[p] == text.data[t]) {
            p++;
            t++;
        } else if (after_star) {
            p = after_star;
            t = ++retry;
        } else {
            return false;
        }
    }
    while (p < pattern.size && pattern.data[p] == '*') p++;
    return p == pattern.size;
}

struct unit {
    const char *names;
    double scale;
};

/* Takes a number and its unit off the front of *text. */
static bool take_amount(struct str *text, const struct unit *units, double *amount) {
    size_t digits = 0;
    while (digits < text->size && text->data[digits] && strchr("0123456789.", text->data[digits]))
        digits++;
    size_t end = digits;
    while (end < text->size && (text->data[end] < '0' || text->data[end] > '9')) end++;
    if (!digits || !parse_double((struct str){text->data, digits}, amount)) return false;
    struct str wanted = str_trim((struct str){text->data + digits, end - digits});
    *text = str_from(*text, end);
    for (; units->names; units++) {
        for (struct str rest = str_of(units->names), name; str_split(&rest, ',', &name);) {
            if (!str_equal_fold(name, wanted)) continue;
            *amount *= units->scale;
            return *amount < 0x1p62;
        }
    }
    return false;
}

bool parse_size(struct str text, int64_t *bytes) {
    static const struct unit units[] = {{",b", 1},
                                        {"k,ki,kib", 0x1p10},
                                        {"m,mi,mib", 0x1p20},
                                        {"g,gi,gib", 0x1p30},
                                        {"t,ti,tib", 0x1p40},
                                        {"kb", 1e3},
                                        {"mb", 1e6},
                                        {"gb", 1e9},
                                        {"tb", 1e12},
                                        {0}};
    double amount;
    text = str_trim(text);
    if (!take_amount(&text, units, &amount) || text.size) return false;
    *bytes = (int64_t)amount;
    return true;
}

bool parse_duration(struct str text, int64_t *duration_ms) {
    static const struct unit units[] = {{"ms", 1},
                                        {"s,sec,second,seconds", 1e3},
                                        {"m,min,minute,minutes", 60e3},
                                        {"h,hour,hours", 3600e3},
                                        {"d,day,days", 86400e3},
                                        {"w,week,weeks", 604800e3},
                                        {0}};
    double total = 0, amount;
    text = str_trim(text);
    if (!text.size) return false;
    if (str_is(text, "0")) text.size = 0;
    while (text.size) {
        if (!take_amount(&text, units, &amount)) return false;
        total += amount;
    }
    if (total > 0x1p50) return false; /* So that it fits in microseconds too. */
    *duration_ms = (int64_t)(total + 0.5);
    return true;
}

struct short_text show_count(uint64_t count) {
    char digits[24];
    int length = snprintf(digits, sizeof digits, "%" PRIu64, count), used = 0;
    struct short_text shown = {0};
    for (int i = 0; i < length; i++) {
        if (i && (length - i) % 3 == 0) shown.text[used++] = ',';
        shown.text[used++] = digits[i];
    }
    return shown;
}

struct short_text show_size(uint64_t bytes) {
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    double amount = (double)bytes;
    size_t unit = 0;
    for (; amount >= 1024; unit++) amount /= 1024;
    struct short_text shown;
    bool whole = amount == (double)(int)amount;
    (void)snprintf(shown.text, sizeof shown.text, "%.*f %s", !whole, amount, units[unit]);
    return shown;
}

struct short_text show_duration(int64_t duration_ms) {
    struct short_text shown;
    long ms = duration_ms, minutes = ms / 60000;
    if (ms < 1000)
        (void)snprintf(shown.text, sizeof shown.text, "%ld ms", ms);
    else if (minutes < 1)
        (void)snprintf(shown.text, sizeof shown.text, "%ld.%ld s", ms / 1000, ms % 1000 / 100);
    else if (minutes < 60)
        (void)snprintf(shown.text, sizeof shown.text, "%ld min %ld s", minutes, ms / 1000 % 60);
    else
        (void)snprintf(shown.text, sizeof shown.text, "%ld h %ld min", minutes / 60, minutes % 60);
    return shown;
}

#define SUGGESTED_MAX 64

/* Edits, a swap of neighbours being one, with letter case aside. */
static size_t edit_distance(struct str a, struct str b) {
    uint8_t cost[SUGGESTED_MAX + 1][SUGGESTED_MAX + 1];
    for (size_t i = 0; i <= a.size; i++) {
        for (size_t j = 0; j <= b.size; j++) {
            int least = (int)(i + j);
            if (i && j) {
                least = cost[i - 1][j - 1] + (fold(a.data[i - 1]) != fold(b.data[j - 1]));
                least = MIN(least, MIN(cost[i - 1][j], cost[i][j - 1]) + 1);
            }
            if (i > 1 && j > 1 && a.data[i - 1] == b.data[j - 2] && a.data[i - 2] == b.data[j - 1])
                least = MIN(least, cost[i - 2][j - 2] + 1);
            cost[i][j] = (uint8_t)least;
        }
    }
    return cost[a.size][b.size];
}

void nearest_offer(struct nearest *nearest, const char *candidate) {
    struct str wanted = str_of(nearest->wanted), offered = str_of(candidate);
    if (wanted.size > SUGGESTED_MAX || offered.size > SUGGESTED_MAX) return;
    size_t distance = edit_distance(wanted, offered);
    bool close = distance <= (MAX(wanted.size, offered.size) + 1) / 3 ||
                 (MIN(wanted.size, offered.size) >= 3 &&
                  (strstr(candidate, nearest->wanted) || strstr(nearest->wanted, candidate)));
    if (!close || (nearest->best && distance >= nearest->distance)) return;
    nearest->best = candidate;
    nearest->distance = distance;
}
