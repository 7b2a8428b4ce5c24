/* time_pattern.c: times read and written by % directives. */
#include "record/text_scan.h"
#include <inttypes.h>

static const char readable[] = "aAbBhdeHIjmMSfgnpyYzZsFTDR%";
static const char only_written[] = "uwGVUWc";

/* Takes a directive off the front of a pattern, after its `%`. `%-d` is `%d` without padding. */
static char next_directive(struct text_scan *pattern, bool *padded) {
    *padded = !scan_char(pattern, '-');
    return pattern->at < pattern->end ? *pattern->at++ : 0;
}

static const char *shorthand(char directive) {
    switch (directive) {
    case 'F': return "%Y-%m-%d";
    case 'T': return "%H:%M:%S";
    case 'D': return "%m/%d/%y";
    case 'R': return "%H:%M";
    case 'c': return "%Y-%m-%d %H:%M:%S";
    default: return NULL;
    }
}

ptrdiff_t time_pattern_check(struct str text, bool for_parsing) {
    for (struct text_scan pattern = {text.data, text.data + text.size}; pattern.at < pattern.end;) {
        const char *start = pattern.at;
        if (*pattern.at++ != '%') continue;
        bool padded;
        char directive = next_directive(&pattern, &padded);
        if (!directive ||
            !(strchr(readable, directive) || (!for_parsing && strchr(only_written, directive))))
            return start - text.data;
    }
    return -1;
}

struct reading {
    struct civil civil;
    struct zone zone;
    int day_of_year;
    bool twelve_hours, afternoon;
};

static bool read_zone_name(struct text_scan *text, struct zone *zone) {
    const char *start = text->at;
    for (char c;
         (c = scan_peek(text)) && (scan_is_letter(c) || scan_is_digit(c) || strchr("/_+-:", c));)
        text->at++;
    return zone_find((struct str){start, (size_t)(text->at - start)}, zone);
}

static bool read_epoch_seconds(struct text_scan *text, struct reading *reading) {
    int64_t sign = scan_char(text, '-') ? -1 : 1, seconds = 0;
    int digit, count = 0;
    for (; count < 12 && scan_digits(text, 1, 1, &digit); count++) seconds = seconds * 10 + digit;
    reading->civil = civil_from_time(sign * seconds * SECOND_US);
    reading->zone = (struct zone){0};
    return count > 0;
}

static bool read_directive(struct text_scan *text, char directive, struct reading *reading) {
    struct civil *civil = &reading->civil;
    int weekday;
    switch (directive) {
    case 'a':
    case 'A': return scan_name(text, weekday_names, 7, &weekday);
    case 'b':
    case 'h':
    case 'B': return scan_name(text, month_names, 12, &civil->month);
    case 'e': scan_spaces(text); return scan_digits(text, 1, 2, &civil->day);
    case 'd': return scan_digits(text, 1, 2, &civil->day);
    case 'H': return scan_digits(text, 1, 2, &civil->hour);
    case 'I':
        reading->twelve_hours = true;
        return scan_digits(text, 1, 2, &civil->hour) && civil->hour >= 1 && civil->hour <= 12;
    case 'j': return scan_digits(text, 1, 3, &reading->day_of_year) && reading->day_of_year > 0;
    case 'm': return scan_digits(text, 1, 2, &civil->month);
    case 'M': return scan_digits(text, 1, 2, &civil->minute);
    case 'S': return scan_digits(text, 1, 2, &civil->second);
    case 'f':
    case 'g':
    case 'n': return scan_fraction(text, &civil->micro);
    case 'p':
        reading->twelve_hours = true;
        return (reading->afternoon = scan_word(text, STR("pm"))) || scan_word(text, STR("am"));
    case 'y':
        if (!scan_digits(text, 2, 2, &civil->year)) return false;
        civil->year += civil->year < 69 ? 2000 : 1900;
        return true;
    case 'Y': return scan_digits(text, 4, 4, &civil->year); /* So that "26" is never year 26. */
    case 'z': reading->zone.rules = NULL; return scan_offset(text, &reading->zone.offset_s);
    case 'Z': return read_zone_name(text, &reading->zone);
    case 's': return read_epoch_seconds(text, reading);
    case '%': return scan_char(text, '%');
    default: return false;
    }
}

static bool read_pattern(struct text_scan *text, struct str spelt, struct reading *reading) {
    for (struct text_scan pattern = {spelt.data, spelt.data + spelt.size};
         pattern.at < pattern.end;) {
        bool matched, padded;
        if (scan_spaces(&pattern)) {
            matched = scan_spaces(text);
        } else if (scan_char(&pattern, '%')) {
            char directive = next_directive(&pattern, &padded);
            matched = shorthand(directive)
                          ? read_pattern(text, str_of(shorthand(directive)), reading)
                          : read_directive(text, directive, reading);
        } else {
            matched = scan_char(text, *pattern.at++);
        }
        if (!matched) return false;
    }
    return true;
}

bool time_pattern_parse(struct str spelt, struct str pattern, struct zone zone, int64_t *time_us) {
    struct text_scan text = {spelt.data, spelt.data + spelt.size};
    struct reading reading = {.civil = {.year = 1900, .month = 1, .day = 1}, .zone = zone};
    struct civil *civil = &reading.civil;
    if (scan_peek(&(struct text_scan){pattern.data, pattern.data + pattern.size}) != ' ')
        scan_spaces(&text);
    if (!read_pattern(&text, pattern, &reading)) return false;
    scan_spaces(&text);
    if (reading.twelve_hours) {
        if (civil->hour > 12) return false;
        civil->hour = civil->hour % 12 + (reading.afternoon ? 12 : 0);
    }
    if (reading.day_of_year) {
        civil->day = reading.day_of_year;
        for (civil->month = 1;
             civil->month < 12 && civil->day > days_in_month(civil->year, civil->month);
             civil->month++)
            civil->day -= days_in_month(civil->year, civil->month);
    }
    if (text.at != text.end || !civil_valid(civil)) return false;
    *time_us = zone_to_instant(reading.zone, civil_to_time(civil));
    return time_in_range(*time_us);
}

static void add_number(struct buffer *out, int number, int width) {
    char digits[16];
    int at = sizeof digits;
    if (number < 0) buffer_add_char(out, '-');
    for (number = abs(number); number || width > 0; number /= 10, width--)
        digits[--at] = (char)('0' + number % 10);
    buffer_add(out, digits + at, sizeof digits - (size_t)at);
}

static void add_offset(struct buffer *out, int64_t offset_us) {
    int minutes = (int)(llabs(offset_us) / MINUTE_US);
    buffer_add_char(out, offset_us < 0 ? '-' : '+');
    add_number(out, minutes / 60 * 100 + minutes % 60, 4);
}

static void write_directive(struct buffer *out, char directive, bool padded, int64_t local_us,
                            int64_t offset_us) {
    struct civil civil = civil_from_time(local_us);
    int two = padded ? 2 : 1, weekday = time_weekday(local_us), iso_year;
    int day_of_year = (int)(floor_divide(local_us, DAY_US) - days_from_civil(civil.year, 1, 1));
    switch (directive) {
    case 'a': buffer_add(out, weekday_names[weekday - 1], 3); break;
    case 'A': buffer_add_text(out, weekday_names[weekday - 1]); break;
    case 'h':
    case 'b': buffer_add(out, month_names[civil.month - 1], 3); break;
    case 'B': buffer_add_text(out, month_names[civil.month - 1]); break;
    case 'd': add_number(out, civil.day, two); break;
    case 'e': buffer_printf(out, "%*d", two, civil.day); break;
    case 'H': add_number(out, civil.hour, two); break;
    case 'I': add_number(out, (civil.hour + 11) % 12 + 1, two); break;
    case 'j': add_number(out, day_of_year + 1, padded ? 3 : 1); break;
    case 'm': add_number(out, civil.month, two); break;
    case 'M': add_number(out, civil.minute, two); break;
    case 'S': add_number(out, civil.second, two); break;
    case 'f': add_number(out, civil.micro, 6); break;
    case 'g': add_number(out, civil.micro / 1000, 3); break;
    case 'n': add_number(out, civil.micro * 1000, 9); break;
    case 'p': buffer_add_text(out, civil.hour < 12 ? "AM" : "PM"); break;
    case 'y': add_number(out, civil.year % 100, two); break;
    case 'Y': add_number(out, civil.year, 4); break;
    case 'u': add_number(out, weekday, 1); break;
    case 'w': add_number(out, weekday % 7, 1); break;
    case 'U': add_number(out, (day_of_year + 7 - weekday % 7) / 7, two); break;
    case 'W': add_number(out, (day_of_year + 8 - weekday) / 7, two); break;
    case 'V': add_number(out, time_iso_week(local_us, &iso_year), two); break;
    case 'G':
        time_iso_week(local_us, &iso_year);
        add_number(out, iso_year, 4);
        break;
    case 's': buffer_printf(out, "%" PRId64, floor_divide(local_us - offset_us, SECOND_US)); break;
    case 'Z':
        buffer_add_text(out, "UTC");
        if (offset_us) add_offset(out, offset_us);
        break;
    case 'z': add_offset(out, offset_us); break;
    default: buffer_add_char(out, '%');
    }
}

void time_pattern_format(struct buffer *out, int64_t time_us, struct str spelt, struct zone zone) {
    int64_t offset_us = zone_offset_us(zone, time_us);
    for (struct text_scan pattern = {spelt.data, spelt.data + spelt.size};
         pattern.at < pattern.end;) {
        if (!scan_char(&pattern, '%')) {
            buffer_add_char(out, *pattern.at++);
            continue;
        }
        bool padded;
        char directive = next_directive(&pattern, &padded);
        if (shorthand(directive))
            time_pattern_format(out, time_us, str_of(shorthand(directive)), zone);
        else
            write_directive(out, directive, padded, time_us + offset_us, offset_us);
    }
}
