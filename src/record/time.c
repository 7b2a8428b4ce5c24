/* time.c: reading the usual spellings of a time, and writing ours. */
#include "base/log.h"
#include "base/text.h"
#include "record/text_scan.h"
#include <math.h>
#include <stdatomic.h>
#include <stdio.h>

#define SPELLING_MAX 96

static inline uint64_t load_word(const char *at) {
    uint64_t word;
    memcpy(&word, at, 8);
#if __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
    word = __builtin_bswap64(word);
#endif
    return word;
}

/* The last day that this thread read, as most times share theirs with the one before. */
static _Thread_local struct {
    uint64_t digits;
    int64_t start_s;
} known_day = {.digits = UINT64_MAX};

/* `digits` are those of YYYY-MM-, with the day's two in place of the dashes. */
static __attribute__((noinline)) bool learn_day(uint64_t digits) {
    uint64_t pairs = digits * 10 + (digits >> 8);
    int year = (uint8_t)pairs * 100 + (uint8_t)(pairs >> 16);
    int month = (uint8_t)(pairs >> 40), day = (uint8_t)(digits >> 32) * 10 + (int)(digits >> 56);
    if (month < 1 || month > 12 || day < 1 || day > days_in_month(year, month)) return false;
    known_day.digits = digits;
    known_day.start_s = days_from_civil(year, month, day) * 86400;
    return true;
}

/* 2026-03-01T14:00:00.123Z, eight bytes at a time. The T may be a space, and the milliseconds and
 * the Z may be left out. */
static inline bool parse_common(struct str text, int64_t *time_us) {
    if (text.size < 19) return false;
    size_t size = text.size - (text.data[text.size - 1] == 'Z');
    if (size != 19 && size != 23) return false;
    /* With the shape taken away, a digit is 0 to 9 and a separator is 0. */
    uint64_t date = load_word(text.data) ^ load_word("0000-00-");
    uint64_t clock =
        load_word(text.data + 8) ^ load_word(text.data[10] == ' ' ? "00 00:00" : "00T00:00");
    uint64_t tail = size == 23 ? (load_word(text.data + 15) ^ load_word("0:00.000")) >> 8
                               : (load_word(text.data + 11) ^ load_word("00:00:00")) >> 40;
    uint64_t all = date | clock | tail, six = 0x0606060606060606;
    if (((all | (date + six) | (clock + six) | (tail + six)) & 0xF0F0F0F0F0F0F0F0) |
        (date & 0xFF0000FF00000000) | (clock & 0x0000FF0000FF0000) | (tail & 0xFF000000FF0000FF))
        return false;
    uint64_t day = date | (clock & 0xFF) << 32 | (clock & 0xFF00) << 48;
    if (UNLIKELY(day != known_day.digits) && !learn_day(day)) return false;
    /* Each byte becomes the two-digit number that starts at it. */
    uint64_t last_digit = tail >> 48;

    clock = clock * 10 + (clock >> 8);
    tail = tail * 10 + (tail >> 8);
    int hour = (uint8_t)(clock >> 24), minute = (uint8_t)(clock >> 48);
    int second = (uint8_t)(tail >> 8), milli = (uint8_t)(tail >> 32) * 10 + (int)last_digit;
    if (hour > 23 || minute > 59 || second > 59) return false;
    int64_t seconds = known_day.start_s + (hour * 3600 + minute * 60 + second);
    *time_us = seconds * SECOND_US + milli * 1000;
    return true;
}

static bool scan_month(struct text_scan *scan, int *month) {
    if (!scan_name(scan, month_names, 12, month)) return false;
    if (*month == 9) scan_char(scan, 't');
    return true;
}

static bool scan_gap(struct text_scan *scan) {
    bool marked = scan_char(scan, '-') || scan_char(scan, '/') || scan_char(scan, '.') ||
                  scan_char(scan, ',');
    return scan_spaces(scan) || marked;
}

static bool scan_day(struct text_scan *scan, int *day) {
    if (!scan_digits(scan, 1, 2, day)) return false;
    static const char *const endings[] = {"st", "nd", "rd", "th"};
    for (size_t i = 0; i < COUNT_OF(endings) && !scan_word(scan, str_of(endings[i])); i++) {
    }
    return true;
}

static bool scan_year_first(struct text_scan *scan, struct civil *civil) {
    char mark = scan_peek(scan);
    if (scan_is_digit(mark)) /* Without the T, eight digits are just a number. */
        return scan_digits(scan, 2, 2, &civil->month) && scan_digits(scan, 2, 2, &civil->day) &&
               scan_peek(scan) == 'T';
    if (scan_word(scan, STR("年")))
        return scan_digits(scan, 1, 2, &civil->month) && scan_word(scan, STR("月")) &&
               scan_digits(scan, 1, 2, &civil->day) && scan_word(scan, STR("日"));
    return (mark == '-' || mark == '/' || mark == '.') && scan_char(scan, mark) &&
           (scan_digits(scan, 1, 2, &civil->month) || scan_month(scan, &civil->month)) &&
           scan_char(scan, mark) && scan_digits(scan, 1, 2, &civil->day);
}

static bool scan_day_and_month(struct text_scan *scan, struct civil *civil) {
    int weekday;
    if (scan_name(scan, weekday_names, 7, &weekday) && !scan_gap(scan)) return false;
    return scan_day(scan, &civil->day)
               ? scan_gap(scan) && scan_month(scan, &civil->month)
               : scan_month(scan, &civil->month) && scan_gap(scan) && scan_day(scan, &civil->day);
}

static bool scan_half_of_day(struct text_scan *scan, struct civil *civil) {
    if (!scan_is_letter(scan_peek(scan))) return true;
    bool afternoon = scan_word(scan, STR("pm")) || scan_word(scan, STR("p.m."));
    if (!afternoon && !scan_word(scan, STR("am")) && !scan_word(scan, STR("a.m."))) return true;
    if (civil->hour < 1 || civil->hour > 12) return false;
    civil->hour = civil->hour % 12 + (afternoon ? 12 : 0);
    scan_spaces(scan);
    return true;
}

/* After an offset, Go, JavaScript and Java each add the zone's name, which says nothing more. */
static void scan_zone_remark(struct text_scan *scan) {
    char close = scan_char(scan, '(') ? ')' : scan_char(scan, '[') ? ']' : 0;
    const char *found = close ? memchr(scan->at, close, (size_t)(scan->end - scan->at)) : NULL;
    if (close) {
        scan->at = found ? found + 1 : scan->at - 1;
        return;
    }
    struct text_scan name = *scan;
    while (scan_peek(&name) >= 'A' && scan_peek(&name) <= 'Z') name.at++;
    if (name.at - scan->at >= 3 && name.at - scan->at <= 5) *scan = name;
}

/* With its zone, if it has one, and the spaces after it. */
static bool scan_clock(struct text_scan *scan, struct civil *civil, struct zone *zone) {
    if (!scan_digits(scan, 1, 2, &civil->hour)) return false;
    bool colons = scan_char(scan, ':');
    if (!scan_digits(scan, 2, 2, &civil->minute)) return false;
    if (colons ? scan_char(scan, ':') : scan_is_digit(scan_peek(scan))) {
        if (!scan_digits(scan, 2, 2, &civil->second)) return false;
        if ((scan_char(scan, '.') || scan_char(scan, ',')) && !scan_fraction(scan, &civil->micro))
            return false;
    }
    scan_spaces(scan);
    if (!scan_half_of_day(scan, civil)) return false;
    if (scan->at == scan->end || !scan_offset(scan, &zone->offset_s)) return true;
    zone->rules = NULL;
    bool numeric = scan_is_digit(scan->at[-1]);
    scan_spaces(scan);
    if (numeric || scan_peek(scan) == '[') scan_zone_remark(scan);
    scan_spaces(scan);
    return true;
}

static bool scan_any_clock(struct text_scan *scan, struct civil *civil, struct zone *zone) {
    bool joined = scan_char(scan, 'T') || scan_char(scan, 't') || scan_char(scan, ':') ||
                  scan_char(scan, ',');
    bool spaced = scan_spaces(scan);
    if (spaced && scan_word(scan, STR("at"))) joined = true, scan_spaces(scan);
    return joined || (spaced && scan->at < scan->end) ? scan_clock(scan, civil, zone) : true;
}

/* The year comes first, or the month is a word: no other order is certain. */
static bool scan_time(struct text_scan *scan, struct civil *civil, struct zone *zone) {
    if (scan_digits(scan, 4, 4, &civil->year))
        return scan_year_first(scan, civil) && scan_any_clock(scan, civil, zone);
    if (!scan_day_and_month(scan, civil) || !scan_gap(scan)) return false;
    if (scan_digits(scan, 4, 4, &civil->year)) return scan_any_clock(scan, civil, zone);
    /* C's ctime and the `date` command put the year last. */
    return scan_clock(scan, civil, zone) && scan_digits(scan, 4, 4, &civil->year);
}

static __attribute__((noinline)) bool parse_any(struct str text, struct zone zone,
                                                int64_t *time_us) {
    if (text.size < 8 || text.size > SPELLING_MAX) return false;
    struct text_scan scan = {text.data, text.data + text.size};
    struct civil civil = {0};
    scan_spaces(&scan);
    if (!scan_time(&scan, &civil, &zone)) return false;
    if (scan.at != scan.end || !civil_valid(&civil)) return false;
    int64_t instant = zone_to_instant(zone, civil_to_time(&civil));
    if (!time_in_range(instant)) return false;
    *time_us = instant;
    return true;
}

bool time_parse(struct str text, int64_t *time_us) {
    return parse_common(text, time_us) || parse_any(text, (struct zone){0}, time_us);
}

bool time_parse_in(struct str text, struct zone zone, int64_t *time_us) {
    return parse_any(text, zone, time_us);
}

static inline void put_pair(char *out, unsigned number) {
    out[0] = (char)('0' + number / 10);
    out[1] = (char)('0' + number % 10);
}

size_t time_format(char *out, int64_t time_us) {
    struct civil civil = civil_from_time(time_us);
    char *at = out;
    if (LIKELY((unsigned)civil.year <= 9999)) {
        put_pair(at, (unsigned)civil.year / 100);
        put_pair(at + 2, (unsigned)civil.year % 100);
        at += 4;
    } else {
        at += snprintf(at, 12, "%+07d", civil.year);
    }
    memcpy(at, "-00-00T00:00:00.", 16);
    put_pair(at + 1, (unsigned)civil.month);
    put_pair(at + 4, (unsigned)civil.day);
    put_pair(at + 7, (unsigned)civil.hour);
    put_pair(at + 10, (unsigned)civil.minute);
    put_pair(at + 13, (unsigned)civil.second);
    put_pair(at + 16, (unsigned)civil.micro / 10000);
    put_pair(at + 18, (unsigned)civil.micro / 100 % 100);
    put_pair(at + 20, (unsigned)civil.micro % 100);
    at += civil.micro % 1000 ? 22 : 19;
    *at++ = 'Z';
    return (size_t)(at - out);
}

/* Three other ways to write a time as a number would each land, unnoticed, in early 1970. */
static void warn_if_not_milliseconds(double number) {
    static const struct {
        double least, most;
        const char *advice;
    } kinds[] = {
        {30000, 60000,
         "If it is a spreadsheet's day number, use to_timestamp((x - 25569) * 86400)"},
        {19500101, 20991231, "If it is a date, use strptime(x, '%Y%m%d')"},
        {1e9, 4e9, "If it counts seconds, use to_timestamp(x)"},
    };
    static atomic_bool warned[COUNT_OF(kinds)];
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (number >= kinds[i].least && number <= kinds[i].most && !warned[i] &&
            !atomic_exchange(&warned[i], true))
            log_warning(NULL, "%.15g was read as a time in milliseconds, which is in 1970. %s",
                        number, kinds[i].advice);
}

static bool time_from_epoch_ms(struct value value, struct value *out) {
    struct value number;
    if (!value_to_number(value, &number)) return false;
    if (value_is_null(number)) {
        *out = NULL_VALUE;
        return true;
    }
    double ms = number.type == VALUE_INT ? (double)number.integer : number.real;
    if (ms < (double)(TIME_MIN_US / 1000) || ms > (double)(TIME_MAX_US / 1000)) return false;
    if (UNLIKELY(ms < 1e10)) warn_if_not_milliseconds(ms);
    *out = value_time(number.type == VALUE_INT ? number.integer * 1000 : llround(ms * 1000));
    return true;
}

bool value_to_time(struct value value, struct value *out) {
    int64_t time_us;
    if (value.type == VALUE_TEXT && time_parse(value_str(value), &time_us)) {
        *out = value_time(time_us);
        return true;
    }
    if (value.type != VALUE_TIME) return value.type != VALUE_BOOL && time_from_epoch_ms(value, out);
    *out = value;
    return true;
}
