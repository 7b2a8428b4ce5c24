/* zone.c: time zones. A named zone's changes are read from ICU once, into a table. */
#include "base/map.h"
#include "base/text.h"
#include "record/text_scan.h"
#include <pthread.h>
#include <strings.h>
#include <unicode/ucal.h>

#define ZONE_NAME_MAX 64
/* Rules repeat with the calendar, so a table that ends a whole cycle after 2100 serves for ever. */
#define CYCLE_US (146097 * DAY_US)
#define TABLE_END_US (47482 * DAY_US + CYCLE_US)

struct zone_period {
    int64_t start_us, offset_us;
};
struct zone_rules {
    LIST(struct zone_period) periods;
};

static pthread_mutex_t known_lock = PTHREAD_MUTEX_INITIALIZER;
static struct map known; /* Lower-case name to struct zone_rules. Under known_lock. */

static struct zone_rules *read_rules(const char *name) {
    UChar wide[ZONE_NAME_MAX];
    int32_t length = 0;
    for (; name[length]; length++) wide[length] = (UChar)name[length];
    UErrorCode status = U_ZERO_ERROR;
    UCalendar *calendar = ucal_open(wide, length, "", UCAL_GREGORIAN, &status);
    if (U_FAILURE(status)) return NULL;
    struct zone_rules *rules = NEW(struct zone_rules);
    UDate at_ms = (UDate)(days_from_civil(1700, 1, 1) * (DAY_US / 1000));
    do {
        ucal_setMillis(calendar, at_ms, &status);
        int64_t offset_ms = ucal_get(calendar, UCAL_ZONE_OFFSET, &status) +
                            ucal_get(calendar, UCAL_DST_OFFSET, &status);
        LIST_PUSH(rules->periods, (struct zone_period){(int64_t)at_ms * 1000, offset_ms * 1000});
    } while (ucal_getTimeZoneTransitionDate(calendar, UCAL_TZ_TRANSITION_NEXT, &at_ms, &status) &&
             at_ms * 1000 < (UDate)TABLE_END_US);
    ucal_close(calendar);
    return rules;
}

/* ICU wants a name in its own letter case, and takes one that it does not know for UTC. */
static struct zone_rules *load_rules(const char *name) {
    UErrorCode status = U_ZERO_ERROR;
    UEnumeration *names = ucal_openTimeZones(&status);
    if (U_FAILURE(status)) return NULL;
    const char *candidate;
    while ((candidate = uenum_next(names, NULL, &status)) && strcasecmp(candidate, name) != 0) {
    }
    struct zone_rules *rules = candidate ? read_rules(candidate) : NULL;
    uenum_close(names);
    return rules;
}

bool zone_find(struct str name, struct zone *out) {
    *out = (struct zone){0};
    if (!name.size || name.size >= ZONE_NAME_MAX) return false;
    struct text_scan scan = {name.data, name.data + name.size};
    if (scan_offset(&scan, &out->offset_s) && scan.at == scan.end) return true;
    out->offset_s = 0;
    if (str_equal_fold(name, STR("Etc/UTC"))) return true;
    char lower[ZONE_NAME_MAX] = {0};
    for (size_t i = 0; i < name.size; i++) {
        if (!name.data[i]) return false;
        lower[i] = scan_is_letter(name.data[i]) ? name.data[i] | 0x20 : name.data[i];
    }
    pthread_mutex_lock(&known_lock);
    struct zone_rules *rules = map_get(&known, str_of(lower));
    if (!rules && (rules = load_rules(lower))) map_entry(&known, str_of(lower))->value = rules;
    pthread_mutex_unlock(&known_lock);
    out->rules = rules;
    return rules != NULL;
}

static struct zone_period period_at(const struct zone_rules *rules, int64_t time_us) {
    int64_t shift =
        time_us < TABLE_END_US ? 0 : floor_to(time_us - TABLE_END_US, CYCLE_US) + CYCLE_US;
    size_t low = 0, high = rules->periods.count;
    while (high - low > 1) {
        size_t middle = (low + high) / 2;
        if (rules->periods.items[middle].start_us <= time_us - shift)
            low = middle;
        else
            high = middle;
    }
    struct zone_period period = rules->periods.items[low];
    period.start_us += shift;
    return period;
}

int64_t zone_offset_us(struct zone zone, int64_t time_us) {
    return zone.rules ? period_at(zone.rules, time_us).offset_us : zone.offset_s * SECOND_US;
}

int64_t zone_to_instant(struct zone zone, int64_t local_us) {
    if (!zone.rules) return local_us - zone.offset_s * SECOND_US;
    int64_t before = zone_offset_us(zone, local_us - DAY_US);
    if (zone_offset_us(zone, local_us - before) == before) return local_us - before;
    int64_t after = zone_offset_us(zone, local_us + DAY_US);
    return local_us - (zone_offset_us(zone, local_us - after) == after ? after : before);
}

int64_t zone_bucket_start(struct zone zone, int64_t local_us, int64_t time_us, bool restart) {
    if (!zone.rules) return zone_to_instant(zone, local_us);
    int64_t offset_us = zone_offset_us(zone, time_us);
    if (restart && zone_offset_us(zone, local_us - offset_us) == offset_us)
        return local_us - offset_us;
    int64_t start_us = zone_to_instant(zone, local_us);
    struct zone_period period = period_at(zone.rules, start_us);
    /* Where the clocks skipped the bucket's first reading, it starts at the jump. */
    return start_us + period.offset_us == local_us ? start_us : period.start_us;
}
