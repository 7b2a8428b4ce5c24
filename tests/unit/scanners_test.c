/* scanners_test.c: on random records, some of them damaged, every way of reading agrees. */
#include "../fuzz/reading.h"
#include <setjmp.h>

#include <cmocka.h>

static uint64_t seed;

static size_t below(size_t bound) {
    seed = seed * 6364136223846793005 + 1442695040888963407;
    return (seed >> 33) % bound;
}
#define PICK(array) (array)[below(COUNT_OF(array))]

static void add_digits(struct buffer *out, size_t most) {
    buffer_add_char(out, (char)('1' + below(9)));
    for (size_t left = below(most); left; left--) buffer_add_char(out, (char)('0' + below(10)));
}

static void add_number(struct buffer *out, bool simple) {
    static const char *const rare[] = {"0", "-0", "0.0", "1e5", "-2.5E-3", "-9223372036854775808"};
    if (!simple && !below(4)) {
        buffer_add_text(out, PICK(rare));
        return;
    }
    if (!simple && !below(3)) buffer_add_char(out, '-');
    add_digits(out, below(10) ? 10 : 36);
    if (simple || below(2)) return;
    buffer_add_char(out, '.');
    add_digits(out, below(10) ? 4 : 34);
}

static void add_words(struct buffer *out, const char *const rare[6]) {
    for (size_t left = below(below(4) ? 20 : 150); left; left--)
        if (below(60))
            buffer_add_char(out, (char)('a' + below(26)));
        else
            buffer_add_text(out, rare[below(6)]);
}

static void add_json_value(struct buffer *out, size_t kind, int depth) {
    static const char *const rare[] = {"\\\"", "\\\\",      "\\u00e9",
                                       "東",   "e\xcc\x81", "\\ud83d\\ude00"};
    static const char *const words[] = {"true", "false", "null", "[]", "{ }"};
    if (kind == 7) {
        buffer_printf(out, "%zu", below(300) ? 100 + below(900) : below(2000));
    } else if (kind == 8) {
        buffer_printf(out, "\"%s %030zu\"", below(300) ? "id" : PICK(rare), below(2000));
    } else if (kind < 2) {
        add_number(out, kind);
    } else if (kind < 4) {
        buffer_add_char(out, '"');
        add_words(out, rare);
        buffer_add_char(out, '"');
    } else if (kind == 4 || depth > 3) {
        buffer_add_text(out, PICK(words));
    } else {
        buffer_add_text(out, kind == 5 ? "{\"a\":" : "[");
        add_json_value(out, below(7), depth + 1);
        buffer_add_text(out, kind == 5 ? ", \"x\":" : " ,");
        add_json_value(out, below(7), depth + 1);
        buffer_add_char(out, kind == 5 ? '}' : ']');
    }
}

static void damage(struct buffer *text, size_t from) {
    static const char bytes[] = "\"\"\\,;:{}[]0.e- \t\r\n\x01\x80\xe9";
    for (size_t left = below(2) ? below(40) : 0; left; left--)
        text->data[from + below(text->size - from)] = PICK(bytes);
}

static void check(struct buffer *text, struct read_options options, uint64_t round) {
    if (read_in_every_way(buffer_str(text), &options) <= 0) fail_msg("in round %d", (int)round);
    text->size = 0;
}

static void json_agrees(UNUSED void **state) {
    static const char *const keys[] = {"a",
                                       "b",
                                       "c",
                                       "né",
                                       "n\\u00e9",
                                       "ne\xcc\x81",
                                       "",
                                       "a_name_longer_than_sixteen",
                                       "a_name_longer_than_sixteen_and_than_any_one_vector"};
    struct buffer text = {0};
    for (uint64_t round = 0; round < 120; round++) {
        seed = round;
        size_t names[8], kinds[8], count = 1 + below(8),
                                   oddness = 2 + below(round % 2 ? 100 : 2000);
        for (size_t i = 0; i < count; i++)
            names[i] = below(COUNT_OF(keys)), kinds[i] = below(2) ? below(7) : 7 + below(2);
        for (size_t left = round % 40 ? 300 : 5000; left; left--) {
            for (size_t i = 0; i < count; i++) {
                const char *key = keys[below(oddness * 4) ? names[i] : below(COUNT_OF(keys))];
                buffer_printf(&text, "%s\"%s\":%s", i ? "," : "{", key, round % 3 ? "" : " ");
                add_json_value(&text, below(oddness) ? kinds[i] : below(7), 0);
            }
            buffer_add_text(&text, round % 7 == 3 ? "\n}" : round % 4 ? "}\n" : "}\r\n");
        }
        damage(&text, 0);
        check(&text, (struct read_options){.format = FORMAT_JSON}, round);
    }
    buffer_release(&text);
}

static void add_cell(struct buffer *out, size_t kind, bool quoted) {
    static const char *const in_quotes[] = {"\"\"", ",", ";", "\n", "\r\n", "é"};
    static const char *const bare[] = {" ", "\\", "é", "e\xcc\x81", "1", "-"};
    static const char *const odd[] = {"",      "NA",         "\\N", "007", "1.234", "1 234",
                                      "1'234", "2026-03-01", "-",   "1.",  "1e",    "1\u00a0234"};
    if (quoted) buffer_add_char(out, '"');
    if (kind < 2)
        add_number(out, kind);
    else if (kind == 2)
        add_words(out, quoted ? in_quotes : bare);
    else
        buffer_add_text(out, quoted && !below(4) ? "1,5" : PICK(odd));
    if (quoted) buffer_add_char(out, '"');
}

static void csv_agrees(UNUSED void **state) {
    static const char *const names[] = {"a", "B", "c", "né", "e", "f"};
    struct buffer text = {0};
    for (uint64_t round = 0; round < 120; round++) {
        seed = round;
        const char *delimiter = round % 3 ? "," : ";", *line_end = round % 4 ? "\n" : "\r\n";
        size_t kinds[6], count = 1 + below(6), quoting = below(4);
        for (size_t i = 0; i < count; i++) {
            kinds[i] = below(4);
            buffer_printf(&text, "%s%s", names[i], i + 1 < count ? delimiter : line_end);
        }
        size_t header = text.size;
        for (size_t left = round % 40 ? 400 : 12000; left; left--) {
            for (size_t i = 0; i < count; i++) {
                add_cell(&text, below(30) ? kinds[i] : below(4), below(3) < quoting);
                buffer_add_text(&text, i + 1 < count ? delimiter : line_end);
            }
        }
        damage(&text, header);
        check(&text,
              (struct read_options){
                  .format = FORMAT_CSV, .header = CHOICE_YES, .delimiter = delimiter},
              round);
    }
    buffer_release(&text);
}

static void decimals_agree(void **state UNUSED) {
    struct buffer texts[GROUP_ROWS] = {0};
    for (int round = 0; round < 2000; round++) {
        struct value values[GROUP_ROWS], out[GROUP_ROWS];
        uint32_t count = 1 + (uint32_t)below(GROUP_ROWS);
        for (uint32_t i = 0; i < count; i++) {
            texts[i].size = 0;
            if (below(2))
                add_number(&texts[i], false);
            else
                buffer_printf(&texts[i], "%.*f", 1 + (int)below(5),
                              ((double)below(2000000) - 1e6) / 9973);
            values[i] = value_view(below(20) ? VALUE_NUMBER : VALUE_TEXT, buffer_str(&texts[i]));
        }
        uint64_t left = scanners_best()->read_decimals(values, count, out);
        for (uint32_t i = 0; i < count; i++) {
            if (left >> i & 1) continue;
            double expected = strtod(buffer_text(&texts[i]), NULL);
            assert_true(values[i].type == VALUE_NUMBER && out[i].type == VALUE_FLOAT);
            assert_memory_equal(&out[i].real, &expected, sizeof expected);
        }
    }
    for (size_t i = 0; i < GROUP_ROWS; i++) buffer_release(&texts[i]);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(json_agrees), cmocka_unit_test(csv_agrees),
                                       cmocka_unit_test(decimals_agree)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
