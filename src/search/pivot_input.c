/* pivot_input.c: what a pivot takes from each document: keys and inputs. */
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
    /* Elasticsearch takes the terms that a script gives for text. */
    for (size_t i = 0; i < keys->count && group->kind == GROUP_TERMS && group->source.script; i++)
        keys->items[i] = value_text(script_text(arena, keys->items[i]));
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
