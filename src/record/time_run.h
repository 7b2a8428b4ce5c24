/* time_run.h: reads a column of times. Most are in the same minute as the one before and are spelt
 * the same way, which leaves only their seconds to read. */
#pragma once
#include "base/number.h"
#include "record/calendar.h"

typedef uint8_t sixteen_bytes __attribute__((vector_size(16)));

/* Empty when zeroed. */
struct time_run {
    sixteen_bytes head;          /* Up to the minute. */
    sixteen_bytes least, spread; /* What each of the last 16 bytes may be. */
    size_t size;
    size_t fraction_end;
    uint64_t fraction_mask, fraction_unit_us;
    int64_t minute_us;
};

/* As time_parse. Starts a new run, if the text can be one's first. */
bool time_run_start(struct time_run *run, struct str text, int64_t *time_us);

static inline bool all_zero(sixteen_bytes bytes) {
    uint64_t halves[2];
    memcpy(halves, &bytes, sizeof halves);
    return !(halves[0] | halves[1]);
}

/* Not zero where the ending differs from the run's. The text has the run's size. */
static inline sixteen_bytes time_run_misfits(const struct time_run *run, struct str text) {
    sixteen_bytes ending;
    memcpy(&ending, text.data + text.size - sizeof ending, sizeof ending);
    return (sixteen_bytes)(ending - run->least > run->spread);
}

/* From the start of its minute. */
static inline int64_t time_run_seconds_us(const struct time_run *run, const char *text) {
    uint64_t fraction;
    memcpy(&fraction, text + run->fraction_end - 8, 8);
    return (text[17] * 10 + text[18] - '0' * 11) * SECOND_US +
           (int64_t)(eight_digits(fraction & run->fraction_mask) * run->fraction_unit_us);
}

/* Whether the text is a time in the run's minute. */
static inline bool time_run_has(const struct time_run *run, struct str text) {
    if (UNLIKELY(text.size != run->size || !text.size)) return false;
    sixteen_bytes head;
    memcpy(&head, text.data, sizeof head);
    return all_zero((head ^ run->head) | time_run_misfits(run, text));
}

/* As time_parse. */
static inline bool time_run_parse(struct time_run *run, struct str text, int64_t *time_us) {
    if (LIKELY(time_run_has(run, text))) {
        *time_us = run->minute_us + time_run_seconds_us(run, text.data);
        return true;
    }
    int64_t first_us; /* Only this needs an address, so the caller's can stay in a register. */
    if (!time_run_start(run, text, &first_us)) return false;
    *time_us = first_us;
    return true;
}
