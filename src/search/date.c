/* date.c: Elasticsearch's date formats, date math and durations. */
#include "search/date.h"
#include "base/number.h"
#include "base/text.h"
#include <inttypes.h>
#include <math.h>

#define DEFAULT_FORMAT "strict_date_optional_time||epoch_millis"
#define PATTERN_MAX 128

static struct str next_format(const char **rest) {
    const char *start = *rest, *end = strstr(start, "||");
    *rest = end ? end + 2 : NULL;
    struct str format = {start, end ? (size_t)(end - start) : strlen(start)};
    return str_starts(format, STR("strict_")) ? (struct str){start + 7, format.size - 7} : format;
}

static bool is_iso(struct str format) {
    return str_starts(format, STR("date_optional_time")) || str_is(format, "date_time") ||
           str_is(format, "iso8601") || str_is(format, "ISO8601");
}

static const char *directive(struct str letters) {
    static const char *const pairs[][2] = {
        {"yyyy", "%Y"}, {"uuuu", "%Y"}, {"yy", "%y"},   {"MMMM", "%B"}, {"MMM", "%b"},
        {"MM", "%m"},   {"dd", "%d"},   {"EEEE", "%A"}, {"EEE", "%a"},  {"HH", "%H"},
        {"hh", "%I"},   {"mm", "%M"},   {"ss", "%S"},   {"SSS", "%g"},  {"SSSSSS", "%f"},
        {"a", "%p"},    {"Z", "%z"},    {"X", "%z"},    {"XX", "%z"},   {"XXX", "%z"}};
    for (size_t i = 0; i < COUNT_OF(pairs); i++)
        if (str_is(letters, pairs[i][0])) return pairs[i][1];
    return NULL;
}

/* A named format or a Java pattern, in % directives. Null if it has no such form. */
static struct str to_pattern(struct str format, char out[PATTERN_MAX]) {
    static const char *const named[][2] = {{"date", "%Y-%m-%d"},
                                           {"year_month_day", "%Y-%m-%d"},
                                           {"year_month", "%Y-%m"},
                                           {"year", "%Y"},
                                           {"basic_date", "%Y%m%d"},
                                           {"date_hour_minute", "%Y-%m-%dT%H:%M"},
                                           {"date_hour_minute_second", "%Y-%m-%dT%H:%M:%S"},
                                           {"date_time_no_millis", "%Y-%m-%dT%H:%M:%S%z"}};
    for (size_t i = 0; i < COUNT_OF(named); i++)
        if (str_is(format, named[i][0])) return str_of(named[i][1]);
    size_t size = 0;
    bool quoted = false;
    for (size_t at = 0, run; at < format.size; at += run) {
        char c = format.data[at];
        run = 1;
        if (size + 2 > PATTERN_MAX || c == '%' || c == '[') return (struct str){0};
        if (c == '\'') {
            quoted = !quoted;
        } else if (quoted || (c | 0x20) < 'a' || (c | 0x20) > 'z') {
            out[size++] = c;
        } else {
            while (at + run < format.size && format.data[at + run] == c) run++;
            const char *found = directive((struct str){format.data + at, run});
            if (!found) return (struct str){0};
            out[size++] = found[0];
            out[size++] = found[1];
        }
    }
    return (struct str){size ? out : NULL, size};
}

static int64_t epoch_unit_us(struct str format) {
    return str_is(format, "epoch_millis") ? 1000 : str_is(format, "epoch_second") ? SECOND_US : 0;
}

bool date_format_valid(const char *format) {
    char room[PATTERN_MAX];
    for (const char *rest = format; rest;) {
        struct str one = next_format(&rest);
        if (is_iso(one) || epoch_unit_us(one)) continue;
        struct str pattern = to_pattern(one, room);
        if (!pattern.data || time_pattern_check(pattern, true) >= 0) return false;
    }
    return true;
}

static bool parse_one(struct str text, struct str format, struct zone zone, int64_t *time_us) {
    if (is_iso(format)) {
        if (text.size == 4) return time_pattern_parse(text, STR("%Y"), zone, time_us);
        if (text.size < 7 || text.data[4] != '-') return false;
        if (text.size == 7) return time_pattern_parse(text, STR("%Y-%m"), zone, time_us);
        return (text.size <= 10 || text.data[10] == 'T') && time_parse_in(text, zone, time_us);
    }
    int64_t unit_us = epoch_unit_us(format);
    if (unit_us) {
        double count;
        if (!parse_double(text, &count) || !(fabs(count * (double)unit_us) < 0x1p62)) return false;
        *time_us = (int64_t)floor(count * (double)unit_us / 1000 + 1e-3) * 1000;
        return time_in_range(*time_us);
    }
    char room[PATTERN_MAX];
    struct str pattern = to_pattern(format, room);
    return pattern.data && time_pattern_parse(text, pattern, zone, time_us);
}

bool date_parse(struct str text, const char *format, struct zone zone, int64_t *time_us) {
    for (const char *rest = format ? format : DEFAULT_FORMAT; rest;)
        if (parse_one(text, next_format(&rest), zone, time_us)) return true;
    return false;
}

struct str date_format(struct arena *arena, int64_t time_us, const char *format) {
    const char *rest = format ? format : DEFAULT_FORMAT;
    struct str first = next_format(&rest);
    int64_t unit_us = epoch_unit_us(first);
    if (unit_us) return str_of(arena_printf(arena, "%" PRId64, floor_divide(time_us, unit_us)));
    char room[PATTERN_MAX];
    struct str pattern = is_iso(first) ? (struct str){0} : to_pattern(first, room);
    if (!pattern.data) return value_to_text(arena, value_time(time_us));
    struct buffer text = {0};
    time_pattern_format(&text, time_us, pattern, (struct zone){0});
    struct str kept = arena_copy(arena, buffer_str(&text));
    buffer_release(&text);
    return kept;
}

static bool apply_math(struct str math, struct zone zone, bool round_up, int64_t *time_us) {
    static const char letters[] = "yMwdhHms";
    static const enum time_unit units[] = {UNIT_YEAR, UNIT_MONTH, UNIT_WEEK,   UNIT_DAY,
                                           UNIT_HOUR, UNIT_HOUR,  UNIT_MINUTE, UNIT_SECOND};
    for (const char *at = math.data, *end = at + math.size; at < end; at++) {
        char sign = *at++;
        const char *digits = at;
        while (at < end && *at >= '0' && *at <= '9') at++;
        int64_t amount = 1;
        const char *letter = at < end && *at ? strchr(letters, *at) : NULL;
        if (!letter || at - digits > 9 ||
            (at > digits && !str_to_int((struct str){digits, (size_t)(at - digits)}, &amount)))
            return false;
        enum time_unit unit = units[letter - letters];
        if (sign == '/') {
            *time_us = time_truncate(*time_us, unit, zone);
            if (round_up && !time_add(*time_us, 1, unit, zone, time_us)) return false;
            if (round_up) *time_us -= 1000;
        } else if ((sign != '+' && sign != '-') ||
                   !time_add(*time_us, sign == '-' ? -amount : amount, unit, zone, time_us)) {
            return false;
        }
    }
    return true;
}

bool date_math(struct str text, const char *format, struct zone zone, int64_t now_us, bool round_up,
               int64_t *time_us) {
    *time_us = floor_to(now_us, 1000);
    if (str_starts(text, STR("now")))
        return apply_math((struct str){text.data + 3, text.size - 3}, zone, round_up, time_us);
    const char *bars = memmem(text.data, text.size, "||", 2);
    size_t size = bars ? (size_t)(bars - text.data) : text.size;
    if (!date_parse((struct str){text.data, size}, format, zone, time_us)) return false;
    if (bars)
        return apply_math((struct str){bars + 2, text.size - size - 2}, zone, round_up, time_us);
    /* The parts that an upper bound leaves out are at their greatest. */
    const char *unit = size < 10 || text.data[4] != '-' ? ""
                       : size == 10                     ? "/d"
                       : size == 16                     ? "/m"
                       : memchr(text.data, '.', size)   ? ""
                                                        : "/s";
    return !round_up || apply_math(str_of(unit), zone, true, time_us);
}

bool duration_parse(const char *text, int64_t *duration_us) {
    static const struct {
        const char *name;
        int64_t us;
    } units[] = {{"d", DAY_US}, {"h", HOUR_US}, {"m", MINUTE_US}, {"s", SECOND_US},
                 {"ms", 1000},  {"micros", 1},  {"nanos", 0}};
    size_t digits = strspn(text, "0123456789");
    int64_t count;
    if (!str_to_int((struct str){text, digits}, &count)) return false;
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        if (strcmp(text + digits, units[i].name) != 0) continue;
        *duration_us = count / 1000;
        return (!units[i].us || !__builtin_mul_overflow(count, units[i].us, duration_us)) &&
               *duration_us <= TIME_MAX_US;
    }
    return false;
}
