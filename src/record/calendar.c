/* calendar.c: the Gregorian calendar, and truncating and adding in a zone. */
#include "record/calendar.h"
#include "base/text.h"

#define DAYS_IN_400_YEARS 146097
/* Days from 0000-03-01. Years that start in March end in the leap day. */
#define EPOCH_FROM_MARCH_0 719468

const char *const month_names[12] = {"January",   "February", "March",    "April",
                                     "May",       "June",     "July",     "August",
                                     "September", "October",  "November", "December"};
const char *const weekday_names[7] = {"Monday", "Tuesday",  "Wednesday", "Thursday",
                                      "Friday", "Saturday", "Sunday"};

int64_t days_from_civil(int year, int month, int day) {
    /* One cycle is added so that year 0 needs no signed division. */
    uint32_t years = (uint32_t)(year + 400 - (month <= 2));
    uint32_t months = (uint32_t)(month <= 2 ? month + 9 : month - 3);
    uint32_t days = years * 365 + years / 4 - years / 100 + years / 400 + (153 * months + 2) / 5;
    return (int64_t)days + day - 1 - DAYS_IN_400_YEARS - EPOCH_FROM_MARCH_0;
}

int days_in_month(int year, int month) {
    if (month != 2) return 30 + ((month + (month >> 3)) & 1);
    return 28 + (year % 4 == 0 && (year % 100 != 0 || year % 400 == 0));
}

bool civil_valid(const struct civil *civil) {
    return (unsigned)civil->year <= 9999 && civil->month >= 1 && civil->month <= 12 &&
           civil->day >= 1 && civil->day <= days_in_month(civil->year, civil->month) &&
           (unsigned)civil->hour < 24 && (unsigned)civil->minute < 60 &&
           (unsigned)civil->second <= 60 && (unsigned)civil->micro < SECOND_US;
}

int64_t civil_to_time(const struct civil *civil) {
    return days_from_civil(civil->year, civil->month, civil->day) * DAY_US + civil->hour * HOUR_US +
           civil->minute * MINUTE_US + civil->second * SECOND_US + civil->micro;
}

struct civil civil_from_time(int64_t time_us) {
    int64_t days = floor_divide(time_us, DAY_US) + EPOCH_FROM_MARCH_0;
    int64_t of_day = time_us % DAY_US + (time_us % DAY_US < 0 ? DAY_US : 0);
    int64_t cycle = floor_divide(days, DAYS_IN_400_YEARS);
    uint32_t day = (uint32_t)(days - cycle * DAYS_IN_400_YEARS);
    uint32_t year = (day - day / 1460 + day / 36524 - day / 146096) / 365;
    day -= year * 365 + year / 4 - year / 100;
    uint32_t month = (5 * day + 2) / 153, seconds = (uint32_t)(of_day / SECOND_US);
    return (struct civil){.year = (int)(cycle * 400 + year + (month >= 10)),
                          .month = (int)(month < 10 ? month + 3 : month - 9),
                          .day = (int)(day - (153 * month + 2) / 5 + 1),
                          .hour = (int)(seconds / 3600),
                          .minute = (int)(seconds / 60 % 60),
                          .second = (int)(seconds % 60),
                          .micro = (int)(of_day % SECOND_US)};
}

int time_weekday(int64_t time_us) {
    int64_t days = floor_divide(time_us, DAY_US) + 3; /* The epoch was a Thursday. */
    return (int)(days - floor_to(days, 7)) + 1;
}

int time_iso_week(int64_t time_us, int *iso_year) {
    int64_t thursday = floor_divide(time_us, DAY_US) + 4 - time_weekday(time_us);
    *iso_year = civil_from_time(thursday * DAY_US).year;
    return (int)((thursday - days_from_civil(*iso_year, 1, 1)) / 7) + 1;
}

static const struct {
    const char *names;
    int64_t length_us;
    int months;
} units[] = {
    [UNIT_MICROSECOND] = {"microsecond microseconds us usec usecs", 1, 0},
    [UNIT_MILLISECOND] = {"millisecond milliseconds ms msec msecs", 1000, 0},
    [UNIT_SECOND] = {"second seconds s sec secs", SECOND_US, 0},
    [UNIT_MINUTE] = {"minute minutes m min mins", MINUTE_US, 0},
    [UNIT_HOUR] = {"hour hours h hr hrs", HOUR_US, 0},
    [UNIT_DAY] = {"day days d", DAY_US, 0},
    [UNIT_WEEK] = {"week weeks w", 7 * DAY_US, 0},
    [UNIT_MONTH] = {"month months mon mons", 0, 1},
    [UNIT_QUARTER] = {"quarter quarters", 0, 3},
    [UNIT_YEAR] = {"year years y yr yrs", 0, 12},
    [UNIT_DECADE] = {"decade decades", 0, 120},
    [UNIT_CENTURY] = {"century centuries", 0, 1200},
};

bool time_unit_find(struct str name, enum time_unit *out) {
    for (size_t unit = 0; unit < COUNT_OF(units); unit++) {
        struct str rest = str_of(units[unit].names), candidate;
        while (str_split(&rest, ' ', &candidate)) {
            if (!str_equal_fold(candidate, name)) continue;
            *out = (enum time_unit)unit;
            return true;
        }
    }
    return false;
}

int64_t time_unit_us(enum time_unit unit) {
    return units[unit].length_us;
}

int time_unit_months(enum time_unit unit) {
    return units[unit].months;
}

static int64_t truncate_reading(int64_t local_us, enum time_unit unit) {
    switch (unit) { /* Constant divisors compile to multiplications. */
    case UNIT_MICROSECOND: return local_us;
    case UNIT_MILLISECOND: return floor_to(local_us, 1000);
    case UNIT_SECOND: return floor_to(local_us, SECOND_US);
    case UNIT_MINUTE: return floor_to(local_us, MINUTE_US);
    case UNIT_HOUR: return floor_to(local_us, HOUR_US);
    case UNIT_DAY: return floor_to(local_us, DAY_US);
    case UNIT_WEEK: return floor_to(local_us + 3 * DAY_US, 7 * DAY_US) - 3 * DAY_US;
    default: break;
    }
    struct civil civil = civil_from_time(local_us);
    int64_t months = floor_to(civil.year * 12 + civil.month - 1, units[unit].months);
    int year = (int)floor_divide(months, 12);
    return days_from_civil(year, (int)(months - year * 12) + 1, 1) * DAY_US;
}

int64_t time_truncate(int64_t time_us, enum time_unit unit, struct zone zone) {
    if (LIKELY(!zone.rules)) {
        int64_t offset_us = zone.offset_s * SECOND_US;
        return truncate_reading(time_us + offset_us, unit) - offset_us;
    }
    int64_t start = truncate_reading(time_us + zone_offset_us(zone, time_us), unit);
    return zone_bucket_start(zone, start, time_us, unit < UNIT_DAY);
}

int64_t time_truncate_fixed(int64_t time_us, int64_t length_us, struct zone zone) {
    int64_t start = floor_to(time_us + zone_offset_us(zone, time_us), length_us);
    return zone_bucket_start(zone, start, time_us, length_us < DAY_US);
}

bool time_add(int64_t time_us, int64_t amount, enum time_unit unit, struct zone zone,
              int64_t *out) {
    int64_t step = units[unit].months ? units[unit].months : units[unit].length_us;
    int64_t reach = units[unit].months ? 12 * 10000 : TIME_MAX_US - TIME_MIN_US;
    if (__builtin_mul_overflow(amount, step, &amount) || amount > reach || amount < -reach)
        return false;
    if (unit < UNIT_DAY || amount == 0) return time_in_range(*out = time_us + amount);
    int64_t local_us = time_us + zone_offset_us(zone, time_us);
    if (units[unit].months) {
        struct civil civil = civil_from_time(local_us);
        int64_t months = civil.year * 12 + civil.month - 1 + amount;
        if (months < 0) return false;
        civil.year = (int)(months / 12);
        civil.month = (int)(months % 12) + 1;
        civil.day = MIN(civil.day, days_in_month(civil.year, civil.month));
        local_us = civil_to_time(&civil);
    } else {
        local_us += amount;
    }
    return time_in_range(*out = zone_to_instant(zone, local_us));
}
