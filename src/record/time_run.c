/* time_run.c: learning how a run of times is spelt. */
#include "record/time_run.h"
#include "record/text_scan.h"

#define MINUTE_END 16 /* 2026-03-01T14:00 */
#define SECOND_END 19

static bool has_seconds(struct str text) {
    const char *at = text.data;
    return text.size >= SECOND_END && text.size <= MINUTE_END + sizeof(sixteen_bytes) &&
           at[4] == '-' && at[7] == '-' && at[13] == ':' && at[16] == ':' &&
           scan_is_digit(at[17]) && at[17] < '6' && scan_is_digit(at[18]);
}

static void learn_ending(struct time_run *run, struct str text) {
    size_t digits_end = SECOND_END + 1, first = text.size - sizeof(sixteen_bytes);
    if (text.size > SECOND_END && (text.data[SECOND_END] == '.' || text.data[SECOND_END] == ','))
        while (digits_end < text.size && scan_is_digit(text.data[digits_end])) digits_end++;
    for (size_t i = first; i < text.size; i++) {
        bool is_digit = i > MINUTE_END && i != SECOND_END && i < digits_end;
        run->least[i - first] = i < MINUTE_END ? 0 : is_digit ? '0' : (uint8_t)text.data[i];
        run->spread[i - first] = i < MINUTE_END ? 255 : !is_digit ? 0 : i == 17 ? 5 : 9;
    }
    size_t decimals = MIN(digits_end - SECOND_END - 1, 6);
    run->size = text.size;
    run->fraction_end = SECOND_END + (decimals ? 1 + decimals : 0);
    run->fraction_mask = decimals ? 0x0f0f0f0f0f0f0f0fULL << (64 - 8 * decimals) : 0;
    run->fraction_unit_us = (const uint64_t[]){0, 100000, 10000, 1000, 100, 10, 1}[decimals];
}

bool time_run_start(struct time_run *run, struct str text, int64_t *time_us) {
    if (!time_parse(text, time_us)) return false;
    if (!has_seconds(text) || !time_in_range(*time_us - MINUTE_US) ||
        !time_in_range(*time_us + MINUTE_US))
        return true;
    if (text.size != run->size || !all_zero(time_run_misfits(run, text))) learn_ending(run, text);
    memcpy(&run->head, text.data, sizeof run->head);
    run->minute_us = *time_us - time_run_seconds_us(run, text.data);
    return true;
}
