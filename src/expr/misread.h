/* misread.h: text that was meant as a number or a time, and so would be put in the wrong order. */
#pragma once
#include "record/value.h"
#include <stdatomic.h>

bool has_digit(struct str text);
/* As 01/03/2026 does, whichever of its first two numbers is the day. */
bool starts_as_date(struct str text);
bool looks_like_number(struct str text); /* As $5, 1,5 and #N/A do. */

/* One for each stage that orders values, so that it warns once. Any thread. */
struct order_watch {
    atomic_bool warned;
};
/* Warns of a date that was not read, or of a number that was not read among ones that were.
 * `label` is the expression that gave the values. */
void order_watch_check(struct order_watch *watch, const char *pipeline, const char *label,
                       const struct value *values, uint32_t count);
