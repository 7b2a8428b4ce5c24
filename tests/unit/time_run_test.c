/* time_run_test.c: a run of times reads each text as time_parse does. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include "record/time_run.h"
#include <cmocka.h>
#include <stdio.h>

static unsigned pick(unsigned below) {
    static uint64_t seed = 1;
    seed = seed * 6364136223846793005ULL + 1442695040888963407ULL;
    return (unsigned)(seed >> 33) % below;
}

static void agrees_with_time_parse_on_neighbouring_spellings(void **state UNUSED) {
    static const char *const starts[] = {"2026-03-01T14:00", "1969-12-31 23:59", "0000-01-01T00:00",
                                         "9999-12-31T23:59", "2024-02-29 11:30"};
    static const char *const fractions[] = {"", ".5", ".123", ",123", ".123456", ".123456789"};
    static const char *const zones[] = {"", "Z", "+00:00", "-0530", " pm", " UTC", "+00:00:30"};
    static const char bytes[] = "01234567890123456789:./-+TZ \xb0";
    struct time_run run = {0};
    unsigned read = 0;
    for (int round = 0; round < 20000; round++) {
        char text[64];
        unsigned size =
            (unsigned)snprintf(text, sizeof text, "%s:07%s%s", starts[pick(COUNT_OF(starts))],
                               fractions[pick(COUNT_OF(fractions))], zones[pick(COUNT_OF(zones))]);
        for (int step = 0; step < 20; step++) {
            unsigned at = pick(4) ? 16 + pick(size - 16) : pick(size);
            char before = text[at];
            text[at] = bytes[pick(sizeof bytes - 1)];
            int64_t expected = 0, got = 0;
            bool valid = time_parse((struct str){text, size}, &expected);
            assert_int_equal(time_run_parse(&run, (struct str){text, size}, &got), valid);
            if (valid && got != expected) fail_msg("%s", text);
            if (!valid) text[at] = before;
            read += valid;
        }
    }
    assert_true(read > 50000);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(agrees_with_time_parse_on_neighbouring_spellings)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
