/* function_time.c: functions on times. Without a zone argument they work in UTC. */
#include "base/clock.h"
#include "base/number.h"
#include "base/text.h"
#include "expr/node.h"
#include "record/text_scan.h"
#include "record/time_run.h"
#include <math.h>

static bool add_to_interval(struct interval *interval, double amount, enum time_unit unit) {
    double months = amount * time_unit_months(unit), micros = amount * (double)time_unit_us(unit);
    if (!(fabs(months) <= 1e6 && fabs(micros) <= 1e18) || months != trunc(months)) return false;
    double days = unit >= UNIT_DAY ? trunc(micros / (double)DAY_US) : 0;
    interval->months += (int64_t)months;
    interval->days += (int64_t)days;
    interval->micros += llround(micros - days * (double)DAY_US);
    return llabs(interval->micros) <= INT64_C(1000000000000000000) &&
           llabs(interval->days) <= 20000000;
}

bool interval_parse(struct str text, struct interval *out) {
    struct text_scan scan = {text.data, text.data + text.size};
    *out = (struct interval){0};
    scan_spaces(&scan);
    do {
        const char *start = scan.at;
        while (scan_peek(&scan) && strchr("+-.0123456789", *scan.at)) scan.at++;
        struct str number = {start, (size_t)(scan.at - start)};
        scan_spaces(&scan);
        for (start = scan.at; scan_is_letter(scan_peek(&scan));) scan.at++;
        double amount;
        enum time_unit unit;
        if (!parse_double(number, &amount) ||
            !time_unit_find((struct str){start, (size_t)(scan.at - start)}, &unit) ||
            !add_to_interval(out, amount, unit))
            return false;
        scan_spaces(&scan);
    } while (scan.at < scan.end);
    return true;
}

bool time_shift(struct call *call) {
    int64_t time_us = call->args[0].integer, sign = call->node->function->variant;
    bool fits = time_add(time_us, sign * call->interval.months, UNIT_MONTH, call->zone, &time_us) &&
                time_add(time_us, sign * call->interval.days, UNIT_DAY, call->zone, &time_us);
    return give_time(call, fits ? time_us + sign * call->interval.micros : INT64_MAX);
}

static bool truncate_time(struct call *call) {
    return give_time(call, time_truncate(call->args[1].integer,
                                         (enum time_unit)call->args[0].integer, call->zone));
}

/* False for null, and for what takes a closer look. */
static inline bool read_time(struct time_run *run, struct value value, int64_t *time_us) {
    if (value.type == VALUE_TEXT) return time_run_parse(run, value_str(value), time_us);
    if (value.type != VALUE_TIME && value.type != VALUE_INT) return false;
    struct value time;
    if (!value_to_time(value, &time)) return false;
    *time_us = time.integer;
    return true;
}

static struct vector eval_truncate(const struct expr *node, const struct scope *scope) {
    struct vector args[3];
    for (size_t i = 0; i < node->count; i++) args[i] = node_eval(node->args[i], scope);
    struct value *results = scope_results(scope);
    struct call call = call_start(node, scope->chunk->arena);
    bool fixed = !node->always_null && node->args[0]->kind == NODE_CONSTANT &&
                 (node->count < 3 || node->args[2]->kind == NODE_CONSTANT);
    enum time_unit unit = (enum time_unit)call.args[0].integer;
    /* Neighbours mostly share a bucket. Under a named zone its end is not known. */
    uint64_t length_us = fixed && !call.zone.rules ? (uint64_t)time_unit_us(unit) : 0, known_us = 0;
    int64_t start_us = 0, time_us;
    struct time_run run = {0};
    bool covers_run = false; /* All of its minute is in the bucket. */
    const struct vector texts = args[1];
    for (uint32_t row = 0, count = scope->chunk->count; row < count; row++) {
        struct value text = vector_at(texts, row);
        if (LIKELY(covers_run && text.type == VALUE_TEXT && time_run_has(&run, value_str(text)))) {
            results[row] = value_time(start_us);
            continue;
        }
        if (fixed && read_time(&run, text, &time_us)) {
            if ((uint64_t)(time_us - start_us) >= known_us)
                start_us = time_truncate(time_us, unit, call.zone);
            known_us = length_us;
            covers_run = start_us >= TIME_MIN_US && run.minute_us >= start_us &&
                         run.minute_us - start_us + MINUTE_US <= (int64_t)length_us;
            results[row] = value_time(start_us);
            if (LIKELY(start_us >= TIME_MIN_US)) continue;
        }
        results[row] = call_row(&call, scope, args, row);
    }
    call_finish(&call);
    return vector_of(results);
}

/* Buckets count from Monday 2000-01-03, and those of months from January 2000. */
static bool bucket(struct call *call) {
    struct interval width = call->interval;
    int64_t time_us = call->args[1].integer,
            local_us = time_us + zone_offset_us(call->zone, time_us);
    int64_t length_us = width.days * DAY_US + width.micros,
            origin_us = days_from_civil(2000, 1, 3) * DAY_US, start_us;
    if (width.months ? width.months < 0 || length_us : length_us <= 0)
        return call_fail(call,
                         "a bucket must be longer than nothing, and either whole months or none");
    if (width.months) {
        struct civil civil = civil_from_time(local_us);
        int64_t months =
            floor_to((civil.year - 2000) * 12 + civil.month - 1, width.months) + 2000 * 12;
        if (months < 0) return give_time(call, INT64_MIN);
        start_us = days_from_civil((int)(months / 12), (int)(months % 12) + 1, 1) * DAY_US;
    } else {
        start_us = floor_to(local_us - origin_us, length_us) + origin_us;
    }
    return give_time(
        call, zone_bucket_start(call->zone, start_us, time_us, !width.months && !width.days));
}

static bool difference(struct call *call) {
    enum time_unit unit = (enum time_unit)call->args[0].integer;
    int64_t counts[2];
    for (size_t i = 0; i < 2; i++) {
        int64_t time_us = call->args[i + 1].integer;
        if (unit >= UNIT_DAY) time_us += zone_offset_us(call->zone, time_us);
        struct civil civil = civil_from_time(time_us);
        counts[i] = time_unit_months(unit)
                        ? floor_divide(civil.year * 12 + civil.month - 1, time_unit_months(unit))
                        : floor_divide(time_us, MIN(time_unit_us(unit), DAY_US));
    }
    return give_int(call, (counts[1] - counts[0]) / (unit == UNIT_WEEK ? 7 : 1));
}

static bool elapsed(struct call *call) {
    enum time_unit unit = (enum time_unit)call->args[0].integer;
    int64_t from_us = call->args[1].integer, to_us = call->args[2].integer, reached_us;
    if (!time_unit_months(unit)) return give_int(call, (to_us - from_us) / time_unit_us(unit));
    struct civil early = civil_from_time(MIN(from_us, to_us)),
                 late = civil_from_time(MAX(from_us, to_us));
    int64_t months = (late.year - early.year) * 12 + late.month - early.month;
    if (time_add(MIN(from_us, to_us), months, UNIT_MONTH, (struct zone){0}, &reached_us))
        months -= reached_us > MAX(from_us, to_us);
    return give_int(call, (from_us > to_us ? -months : months) / time_unit_months(unit));
}

/* The parts that are not units are numbered after them. */
enum part { PART_DOW = UNIT_CENTURY + 1, PART_ISODOW, PART_DOY, PART_ISOYEAR, PART_EPOCH };

static bool part_find(struct str name, int *part) {
    static const struct {
        const char *name;
        int part;
    } others[] = {{"dow", PART_DOW},         {"dayofweek", PART_DOW}, {"weekday", PART_DOW},
                  {"isodow", PART_ISODOW},   {"doy", PART_DOY},       {"dayofyear", PART_DOY},
                  {"isoyear", PART_ISOYEAR}, {"epoch", PART_EPOCH}};
    enum time_unit unit;
    *part = time_unit_find(name, &unit) ? (int)unit : -1;
    for (size_t i = 0; *part < 0 && i < COUNT_OF(others); i++)
        if (str_equal_fold(name, str_of(others[i].name))) *part = others[i].part;
    return *part >= 0;
}

static bool give_part(struct call *call, int part, int64_t time_us) {
    int64_t local_us = time_us + zone_offset_us(call->zone, time_us);
    struct civil civil = civil_from_time(local_us);
    int iso_year;
    switch (part) {
    case UNIT_MICROSECOND: return give_int(call, civil.second * SECOND_US + civil.micro);
    case UNIT_MILLISECOND: return give_int(call, civil.second * 1000 + civil.micro / 1000);
    case UNIT_SECOND: return give_int(call, civil.second);
    case UNIT_MINUTE: return give_int(call, civil.minute);
    case UNIT_HOUR: return give_int(call, civil.hour);
    case UNIT_DAY: return give_int(call, civil.day);
    case UNIT_WEEK: return give_int(call, time_iso_week(local_us, &iso_year));
    case UNIT_MONTH: return give_int(call, civil.month);
    case UNIT_QUARTER: return give_int(call, (civil.month + 2) / 3);
    case UNIT_YEAR: return give_int(call, civil.year);
    case UNIT_DECADE: return give_int(call, civil.year / 10);
    case UNIT_CENTURY: return give_int(call, (civil.year + 99) / 100);
    case PART_DOW: return give_int(call, time_weekday(local_us) % 7);
    case PART_ISODOW: return give_int(call, time_weekday(local_us));
    case PART_DOY:
        return give_int(call,
                        floor_divide(local_us, DAY_US) - days_from_civil(civil.year, 1, 1) + 1);
    case PART_ISOYEAR: time_iso_week(local_us, &iso_year); return give_int(call, iso_year);
    default: return give_float(call, (double)time_us / 1e6);
    }
}

static bool fixed_part(struct call *call) {
    return give_part(call, call->node->function->variant, call->args[0].integer);
}

#define PARTS "a part of a time, such as year, month, day, hour, dow or epoch"

static bool prepare_part(struct expr *node, struct arena *arena, struct error *err) {
    if (node->start.args[0].type != VALUE_TEXT) return true;
    int *part = ARENA_NEW(arena, int);
    node->prepared = part;
    return part_find(text_arg(&node->start, 0), part) ||
           node_error(node->args[0], err, "%.*s is not " PARTS, STR_ARG(node->args[0]->source));
}

static bool named_part(struct call *call) {
    int part = call->node->prepared ? *(const int *)call->node->prepared : -1;
    if (part < 0 && !part_find(text_arg(call, 0), &part))
        return call_fail_not(call, call->args[0], PARTS);
    return give_part(call, part, call->args[1].integer);
}

static bool give_formatted(struct call *call, struct str pattern) {
    time_pattern_format(&call->text, call->args[0].integer, pattern, call->zone);
    return give_built(call, VALUE_TEXT);
}

static bool format_fixed(struct call *call) {
    char pattern[] = {'%', (char)call->node->function->variant};
    return give_formatted(call, (struct str){pattern, sizeof pattern});
}

/* The variant says whether the pattern is for parsing. */
static bool check_pattern(struct call *call) {
    struct str pattern = text_arg(call, 1);
    ptrdiff_t fault = time_pattern_check(pattern, call->node->function->variant);
    if (fault >= 0)
        return call_fail(
            call, "the format has an unknown directive at %s",
            describe_value(call->arena, value_text((struct str){pattern.data + fault,
                                                                pattern.size - (size_t)fault})));
    return memchr(pattern.data, '%', pattern.size) ||
           call_fail_not(call, call->args[1],
                         "a format with % directives, such as '%Y-%m-%d %H:%M:%S'");
}

static bool prepare_pattern(struct expr *node, struct arena *arena UNUSED, struct error *err) {
    return node->start.args[1].type != VALUE_TEXT || check_pattern(&node->start) ||
           node_error(node->args[1], err, "%s", node->start.failure);
}

static bool pattern_is_sound(struct call *call) {
    return call->node->args[1]->kind == NODE_CONSTANT || check_pattern(call);
}

static bool format(struct call *call) {
    return pattern_is_sound(call) && give_formatted(call, text_arg(call, 1));
}

static bool parse(struct call *call) {
    int64_t time_us;
    if (call->args[0].flags & TEXT_NULL_WORD) return true;
    if (!pattern_is_sound(call)) return false;
    if (time_pattern_parse(text_arg(call, 0), text_arg(call, 1), call->zone, &time_us))
        return give_time(call, time_us);
    return call_fail(call, "%s is not a time of the form %s",
                     describe_value(call->arena, call->args[0]),
                     describe_value(call->arena, call->args[1]));
}

static bool try_parse(struct call *call) {
    return parse(call) || give(call, NULL_VALUE);
}

static bool now(struct call *call) {
    return give_time(call, floor_to(clock_wall_us(), 1000));
}

static bool today(struct call *call) {
    time_pattern_format(&call->text, clock_wall_us(), STR("%F"), call->zone);
    return give_built(call, VALUE_TEXT);
}

static bool from_epoch_seconds(struct call *call) {
    struct value seconds;
    if (!value_to_number(call->args[0], &seconds))
        return value_to_time(call->args[0], &call->result) ||
               call_fail_not(call, call->args[0], "a number of seconds, or a time");
    if (value_is_null(seconds)) return true;
    if (seconds.type == VALUE_INT)
        return give_time(call, llabs(seconds.integer / 2) < INT64_C(1) << 40
                                   ? seconds.integer * SECOND_US
                                   : INT64_MAX);
    return give_time(call, fabs(seconds.real) < 1e12 ? llround(seconds.real * 1e6) : INT64_MAX);
}

static bool epoch_ms(struct call *call) {
    struct value number, time;
    if (!value_to_time(call->args[0], &time)) return call_fail_not(call, call->args[0], "a time");
    return value_to_number(call->args[0], &number)
               ? give(call, time)
               : give_int(call, floor_divide(time.integer, 1000));
}

static bool epoch_us(struct call *call) {
    return give_int(call, call->args[0].integer);
}

static bool make(struct call *call) {
    if (call->count == 1) return give_time(call, call->args[0].integer);
    int parts[5] = {0};
    for (size_t i = 0; i < MIN(call->count, COUNT_OF(parts)); i++)
        parts[i] = (int)MAX(-1, MIN(call->args[i].integer, 10000));
    double seconds = call->count > 5 ? call->args[5].real : 0;
    struct civil civil = {parts[0], parts[1], parts[2], parts[3], parts[4], 0, 0};
    if (!civil_valid(&civil) || seconds < 0 || seconds > 60)
        return call_fail(call, "there is no such date or time");
    return give_time(call,
                     zone_to_instant(call->zone, civil_to_time(&civil) + llround(seconds * 1e6)));
}

static bool give_date(struct call *call, int64_t time_us) {
    time_pattern_format(&call->text, time_us, STR("%F"), (struct zone){0});
    return give_built(call, VALUE_TEXT);
}

static bool make_date(struct call *call) {
    return make(call) && give_date(call, call->result.integer);
}

static bool last_day(struct call *call) {
    struct civil civil = civil_from_time(call->args[0].integer);
    return give_date(
        call,
        days_from_civil(civil.year, civil.month, days_in_month(civil.year, civil.month)) * DAY_US);
}

static bool local_reading(struct call *call) {
    return give_time(call,
                     call->args[1].integer + zone_offset_us(call->zone, call->args[1].integer));
}

static bool from_local(struct call *call) {
    int64_t time_us;
    if (call->args[0].flags & TEXT_NULL_WORD) return true;
    if (call->args[0].type == VALUE_TIME && time_in_range(call->args[0].integer))
        return give_time(call, zone_to_instant(call->zone, call->args[0].integer));
    if (call->args[0].type == VALUE_TEXT && time_parse_in(text_arg(call, 0), call->zone, &time_us))
        return give_time(call, time_us);
    return call_fail_not(call, call->args[0], A_TIME);
}

#define SAMPLE "'2026-03-01T14:05:09.250Z'"
#define PART(name, part, help, result)                                                             \
    FUNCTION(name, "T|z", fixed_part),                                                             \
        .variant = (part), HELP(name "(time[, zone])", help, name "(" SAMPLE ")", result)

const struct function time_functions[] = {
    {FUNCTION("date_trunc", "uT|z", truncate_time), .column = eval_truncate, .aliases = "datetrunc",
     HELP("date_trunc(unit, time[, zone])",
          "The start of its second, minute, hour, day, week (Monday), month, quarter or year.",
          "date_trunc('day', " SAMPLE ", 'Europe/Berlin')", "\"2026-02-28T23:00:00.000Z\"")},
    {FUNCTION("time_bucket", "vT|z", bucket), .aliases = "date_bin",
     HELP("time_bucket(interval, time[, zone])", "The start of its bucket of that width.",
          "time_bucket(interval 15 minutes, " SAMPLE ")", "\"2026-03-01T14:00:00.000Z\"")},
    {FUNCTION("date_add", "Tv|z", time_shift), .variant = 1,
     HELP("date_add(time, interval[, zone])",
          "A later time; days and months follow the zone's calendar. Also time + interval.",
          "date_add('2026-01-31', interval 1 month)", "\"2026-02-28T00:00:00.000Z\"")},
    {FUNCTION("date_diff", "uTT|z", difference), .aliases = "datediff",
     HELP("date_diff(unit, start, end[, zone])", "How many boundaries of the unit lie between.",
          "date_diff('day', '2026-02-28 23:00', '2026-03-01 01:00')", "1")},
    {FUNCTION("date_sub", "uTT", elapsed), .aliases = "datesub",
     HELP("date_sub(unit, start, end)", "How many whole units lie between.",
          "date_sub('day', '2026-02-28 23:00', '2026-03-01 01:00')", "0")},
    {FUNCTION("date_part", "tT|z", named_part), .prepare = prepare_part,
     .aliases = "datepart extract",
     HELP("date_part(part, time[, zone])",
          "One of the parts below, by name. Also extract(part from time).",
          "date_part('hour', " SAMPLE ", 'Asia/Tokyo')", "23")},
    {PART("year", UNIT_YEAR, "The year.", "2026")},
    {PART("quarter", UNIT_QUARTER, "1 to 4.", "1")},
    {PART("month", UNIT_MONTH, "1 to 12.", "3")},
    {PART("week", UNIT_WEEK, "The ISO week.", "9"), .aliases = "weekofyear"},
    {PART("isoyear", PART_ISOYEAR, "The year of the ISO week.", "2026")},
    {PART("day", UNIT_DAY, "The day of the month.", "1"), .aliases = "dayofmonth"},
    {PART("dayofweek", PART_DOW, "0 for Sunday to 6.", "0"), .aliases = "weekday"},
    {PART("isodow", PART_ISODOW, "1 for Monday to 7.", "7")},
    {PART("dayofyear", PART_DOY, "1 to 366.", "60")},
    {PART("hour", UNIT_HOUR, "0 to 23.", "14")},
    {PART("minute", UNIT_MINUTE, "0 to 59.", "5")},
    {PART("second", UNIT_SECOND, "0 to 59.", "9")},
    {PART("millisecond", UNIT_MILLISECOND, "Milliseconds within the minute.", "9250")},
    {FUNCTION("dayname", "T|z", format_fixed), .variant = 'A',
     HELP("dayname(time[, zone])", "The weekday, in English.", "dayname('2026-03-01')",
          "\"Sunday\"")},
    {FUNCTION("monthname", "T|z", format_fixed), .variant = 'B',
     HELP("monthname(time[, zone])", "The month, in English.", "monthname('2026-03-01')",
          "\"March\"")},
    {FUNCTION("date", "T|z", format_fixed), .variant = 'F',
     HELP("date(time[, zone])", "Its date, as text.", "date(" SAMPLE ")", "\"2026-03-01\"")},
    {FUNCTION("last_day", "T", last_day), HELP("last_day(time)", "The last date of its month.",
                                               "last_day('2028-02-10')", "\"2028-02-29\"")},
    {FUNCTION("strftime", "Tt|z", format), .prepare = prepare_pattern,
     HELP("strftime(time, format[, zone])", "The time as text, by % directives.",
          "strftime(" SAMPLE ", '%d.%m.%Y %H:%M')", "\"01.03.2026 14:05\"")},
    {FUNCTION("strptime", "st|z", parse), .prepare = prepare_pattern, .variant = true,
     HELP("strptime(text, format[, zone])",
          "Reads a time by % directives, in the zone unless the text has its own.",
          "strptime('1/3/2026 9:00', '%d/%m/%Y %H:%M', 'Europe/Berlin')",
          "\"2026-03-01T08:00:00.000Z\"")},
    {FUNCTION("try_strptime", "st|z", try_parse), .prepare = prepare_pattern, .variant = true,
     HELP("try_strptime(text, format[, zone])", "As strptime, but null for text that does not fit.",
          "try_strptime('soon', '%Y')", "null")},
    {FUNCTION("epoch", "T", fixed_part), .variant = PART_EPOCH,
     HELP("epoch(time)", "Seconds since 1970.", "epoch('1970-01-01 00:01')", "60.0")},
    {FUNCTION("epoch_ms", "a", epoch_ms),
     HELP("epoch_ms(time or number)",
          "A time as milliseconds since 1970, or such a number as a time.",
          "epoch_ms('1970-01-01 00:01')", "60000")},
    {FUNCTION("epoch_us", "T", epoch_us), HELP("epoch_us(time)", "Microseconds since 1970.",
                                               "epoch_us('1970-01-01 00:00:01')", "1000000")},
    {FUNCTION("to_timestamp", "a", from_epoch_seconds), .aliases = "from_unixtime",
     HELP("to_timestamp(seconds)", "Seconds since 1970 as a time.", "to_timestamp(1.5)",
          "\"1970-01-01T00:00:01.500Z\"")},
    {FUNCTION("make_timestamp", "i|iiiidz", make), .aliases = "make_timestamptz",
     HELP("make_timestamp(year, month, day, hour, minute, seconds[, zone])",
          "A time from its parts; or, given one number, from microseconds since 1970.",
          "make_timestamp(2026, 3, 1, 14, 0, 0)", "\"2026-03-01T14:00:00.000Z\"")},
    {FUNCTION("make_date", "iii", make_date),
     HELP("make_date(year, month, day)", "A date, as text.", "make_date(2026, 3, 1)",
          "\"2026-03-01\"")},
    {FUNCTION("timezone", "zT", local_reading),
     HELP("timezone(zone, time)",
          "What the zone's clocks read then, written as if it were UTC. Also time at time zone "
          "zone.",
          "timezone('Asia/Tokyo', '2026-03-01T00:00:00Z')", "\"2026-03-01T09:00:00.000Z\"")},
    {FUNCTION("to_utc", "az", from_local),
     HELP("to_utc(text, zone)", "Reads a time that names no zone as being in this one.",
          "to_utc('2026-03-01 09:00', 'Asia/Tokyo')", "\"2026-03-01T00:00:00.000Z\"")},
    {FUNCTION("now", "", now), .varies = true, .aliases = "current_timestamp",
     HELP("now()", "The time of day.", "now() > '2020-01-01'", "true")},
    {FUNCTION("today", "|z", today), .varies = true, .aliases = "current_date",
     HELP("today([zone])", "Today's date, as text.", "today() > '2020-01-01'", "true")},
    {0},
};
