/* pivot_input.c: what a pivot takes from each document, and the _id that its keys give. */
#include "base/text.h"
#include "search/pivot.h"
#include <math.h>

static bool source_values(const struct value_source *source, const struct document *document,
                          struct arena *arena, struct values *out, struct error *err) {
    *out = (struct values){0};
    if (!(source->script ? script_run(source->script, document, NULL, arena, out, err)
                         : field_values(source->field, document, arena, out, err)))
        return false;
    if (!out->count && !value_is_null(source->missing))
        ARENA_PUSH(arena, out->items, out->count, source->missing);
    sort_values(out, source->field && source->field->kind == FIELD_KEYWORD);
    return true;
}

bool group_bucket(const struct group *group, struct value *key) {
    if (group->kind == GROUP_HISTOGRAM) {
        double number = (double)key->integer / 1000;
        if (key->type != VALUE_TIME && !value_to_double(*key, &number)) return false;
        *key = value_float(floor(number / group->interval) * group->interval + 0.0);
        return isfinite(key->real);
    }
    if (!value_to_time(*key, key) || key->type != VALUE_TIME ||
        !time_in_range(key->integer - group->offset_us))
        return false;
    int64_t time_us = key->integer - group->offset_us;
    key->integer = group->offset_us +
                   (group->fixed_us ? time_truncate_fixed(time_us, group->fixed_us, group->zone)
                                    : time_truncate(time_us, group->unit, group->zone));
    return time_in_range(key->integer);
}

bool group_keys(const struct group *group, const struct document *document, struct arena *arena,
                struct values *keys, struct error *err) {
    if (!source_values(&group->source, document, arena, keys, err)) return false;
    for (size_t i = 0; i < keys->count && group->kind != GROUP_TERMS; i++)
        if (!group_bucket(group, &keys->items[i]))
            return argument_error(err, "group [%s] met a value that is no %s", group->name,
                                  group->kind == GROUP_HISTOGRAM ? "number" : "date");
    sort_values(keys, true);
    if (!keys->count && group->missing_bucket)
        ARENA_PUSH(arena, keys->items, keys->count, NULL_VALUE);
    return true;
}

/* Without mappings, text may spell a number or a date. */
static bool to_measure(struct value *value) {
    struct value given = *value;
    return (value_to_number(given, value) || value_to_time(given, value)) && !value_is_null(*value);
}

bool pivot_add_inputs(const struct pivot *pivot, const struct document *document,
                      struct arena *arena, struct buffer *out, struct error *err) {
    for (const struct input *input = pivot->inputs;
         input && input < pivot->inputs + pivot->input_count; input++) {
        struct value truth = value_bool(true);
        struct values values = {&truth, 0};
        bool matched = false;
        if (!(input->query ? query_match(input->query, document, arena, &matched, err)
                           : source_values(&input->source, document, arena, &values, err)))
            return false;
        values.count += matched;
        buffer_put_uint(out, values.count);
        for (size_t i = 0; i < values.count; i++) {
            if (input->source.numeric && values.items[i].type > VALUE_TIME &&
                !to_measure(&values.items[i]))
                return argument_error(err, "an aggregation over [%s] met a value that is no number",
                                      input->source.field ? input->source.field->name : "a script");
            value_pack(out, values.items[i]);
        }
    }
    if (pivot->latest) buffer_add_str(out, document->source);
    return true;
}

static uint64_t rotate(uint64_t word, int bits) {
    return word << bits | word >> (64 - bits);
}

static uint64_t avalanche(uint64_t word) {
    word = (word ^ word >> 33) * 0xff51afd7ed558ccdULL;
    word = (word ^ word >> 33) * 0xc4ceb9fe1a85ec53ULL;
    return word ^ word >> 33;
}

/* MurmurHash3, x64, 128 bits. */
static void add_murmur(struct buffer *out, struct str bytes, uint64_t seed) {
    const uint64_t c1 = 0x87c37b91114253d5ULL, c2 = 0x4cf5ad432745937fULL;
    uint64_t h1 = seed, h2 = seed;
    for (size_t at = 0; at < bytes.size; at += 16) {
        uint64_t words[2] = {0};
        size_t size = MIN(bytes.size - at, 16);
        for (size_t i = 0; i < size; i++)
            words[i / 8] |= (uint64_t)(uint8_t)bytes.data[at + i] << (i % 8 * 8);
        h1 ^= rotate(words[0] * c1, 31) * c2;
        if (size == 16) h1 = (rotate(h1, 27) + h2) * 5 + 0x52dce729;
        h2 ^= rotate(words[1] * c2, 33) * c1;
        if (size == 16) h2 = (rotate(h2, 31) + h1) * 5 + 0x38495ab5;
    }
    h1 = (h1 ^ bytes.size) + (h2 ^ bytes.size);
    h2 = avalanche((h2 ^ bytes.size) + h1);
    h1 = avalanche(h1) + h2;
    buffer_put_be64(out, h1);
    buffer_put_be64(out, h2 + h1);
}

static void add_id_part(struct buffer *out, struct value key) {
    if (value_is_null(key))
        buffer_add_text(out, "__NULL_VALUE__");
    else if (key.type == VALUE_BOOL)
        buffer_add_char(out, (char)key.integer);
    else if (key.type == VALUE_TIME)
        buffer_put_be64(out, (uint64_t)floor_divide(key.integer, 1000));
    else if (!value_has_text(key))
        buffer_put_be64(out, (uint64_t)key.integer); /* A float's bits too. */
    else
        buffer_add_str(out, key.size ? value_str(key) : STR("__EMPTY_VALUE__"));
}

/* As UTF-16 would order them: there, characters past U+FFFF come before U+E000. */
static bool name_before(struct str a, struct str b) {
    for (size_t i = 0; i < MIN(a.size, b.size); i++) {
        unsigned x = (uint8_t)a.data[i], y = (uint8_t)b.data[i];
        if (x != y)
            return (x == 0xEE || x == 0xEF ? x + 16 : x) < (y == 0xEE || y == 0xEF ? y + 16 : y);
    }
    return a.size < b.size;
}

void add_row_id(struct buffer *out, const struct str *names, const struct value *keys,
                size_t count) {
    struct buffer joined = {0}, id = {0};
    for (size_t done = 0, last = 0; done < count; done++) {
        size_t next = count;
        for (size_t i = 0; i < count; i++)
            if ((!done || name_before(names[last], names[i])) &&
                (next == count || name_before(names[i], names[next])))
                next = i;
        if (next == count) break;
        size_t start = joined.size;
        add_id_part(&joined, keys[last = next]);
        buffer_add_char(&joined, '$');
        if (done < 6) buffer_add_char(&id, joined.data[start]);
    }
    add_murmur(&id, buffer_str(&joined), 19);
    while (id.size < 24) buffer_add_char(&id, 0);
    add_base64(out, buffer_str(&id), true);
    buffer_release(&joined);
    buffer_release(&id);
}
