/* date.h: Elasticsearch's date formats, date math and durations. */
#pragma once
#include "base/arena.h"
#include "record/calendar.h"

/* `format` is a mapping's: named formats and Java patterns joined by ||. NULL: the default.
 */
bool date_format_valid(const char *format);
bool date_parse(struct str text, const char *format, struct zone zone, int64_t *time_us);
struct str date_format(struct arena *arena, int64_t time_us, const char *format);
/* A date, now-1d/d, or DATE||+1M. With `round_up`, rounding gives a unit's last millisecond. */
bool date_math(struct str text, const char *format, struct zone zone, int64_t now_us, bool round_up,
               int64_t *time_us);
bool duration_parse(const char *text,
                    int64_t *duration_us); /* 90m; d, h, m, s, ms, micros, nanos. */
