/* function_list.c: functions on lists and objects, which are JSON text. Positions count from 1. */
#include "base/json.h"
#include "base/map.h"
#include "base/text.h"
#include "expr/node.h"
#include "record/text_scan.h"
#include "record/unicode.h"

#define EACH_ITEM(walk, container)                                                                 \
    for (struct json_walk walk = json_walk(value_str(container)); json_next(&walk);)

int64_t list_length(struct value list) {
    int64_t length = 0;
    EACH_ITEM(walk, list) length++;
    return length;
}

int64_t list_find(struct call *call, struct value list, struct value item) {
    int64_t position = 0;
    EACH_ITEM(walk, list) {
        int order;
        position++;
        if (compare_values(call->arena, value_from_json(call->arena, walk.item), item, &order) &&
            !order)
            return position;
    }
    return 0;
}

static struct value item_at(struct arena *arena, struct value list, int64_t position) {
    if (list.type != VALUE_LIST) return NULL_VALUE;
    if (position < 0) position += list_length(list) + 1;
    EACH_ITEM(walk, list) if (--position == 0) return value_from_json(arena, walk.item);
    return NULL_VALUE;
}

static struct value *items_of(struct call *call, size_t *count) {
    struct value *items = ARENA_ARRAY(call->arena, struct value, list_length(call->args[0]));
    *count = 0;
    EACH_ITEM(walk, call->args[0]) items[(*count)++] = value_from_json(call->arena, walk.item);
    return items;
}

static bool make_list(struct call *call) {
    for (size_t i = 0; i < call->count; i++) list_add(call, call->args[i]);
    return give_list(call);
}

static bool extract(struct call *call) {
    struct value container = call->args[0], key = call->args[1];
    if (container.type == VALUE_OBJECT)
        return give(call, member_of(call->arena, container, value_to_text(call->arena, key)));
    if (key.type != VALUE_INT)
        return container.type == VALUE_LIST ? call_fail_not(call, key, "a position in a list")
                                            : true;
    int64_t position = position_arg(call, 1);
    if (container.type != VALUE_TEXT) return give(call, item_at(call->arena, container, position));
    struct str text = unicode_compose(call->arena, value_str(container));
    if (position < 0) position += (int64_t)text_length(text) + 1;
    return give_text(call, text_slice(text, position - 1, position));
}

static bool slice(struct call *call) {
    struct value whole = call->args[0];
    if (whole.type != VALUE_LIST && whole.type != VALUE_TEXT)
        return call_fail_not(call, whole, "a list or text");
    struct str text =
        whole.type == VALUE_TEXT ? unicode_compose(call->arena, value_str(whole)) : (struct str){0};
    int64_t length = text.data ? (int64_t)text_length(text) : list_length(whole);
    int64_t from = position_arg(call, 1), to = position_arg(call, 2), position = 0;
    if (from < 0) from += length + 1;
    if (to < 0) to += length + 1;
    if (text.data) return give_text(call, text_slice(text, from - 1, to));
    EACH_ITEM(walk, whole) {
        if (++position >= from && position <= to)
            list_add(call, value_from_json(call->arena, walk.item));
    }
    return give_list(call);
}

static bool has_item(struct call *call) {
    return give_bool(call, list_find(call, call->args[0], call->args[1]));
}

static bool position_of(struct call *call) {
    int64_t position = list_find(call, call->args[0], call->args[1]);
    return give(call, position ? value_int(position) : NULL_VALUE);
}

static bool has_items(struct call *call) {
    bool any = call->node->function->variant;
    EACH_ITEM(walk, call->args[1]) {
        struct value item = value_from_json(call->arena, walk.item);
        if (!value_is_null(item) && (list_find(call, call->args[0], item) != 0) == any)
            return give_bool(call, any);
    }
    return give_bool(call, !any);
}

static void add_items(struct call *call, struct value list) {
    if (list.type == VALUE_LIST)
        EACH_ITEM(walk, list) list_add(call, value_from_json(call->arena, walk.item));
}

bool concat_lists(struct call *call) {
    for (size_t i = 0; i < call->count; i++) add_items(call, call->args[i]);
    return give_list(call);
}

static bool append(struct call *call) {
    add_items(call, call->args[0]);
    list_add(call, call->args[1]);
    return give_list(call);
}

static bool flatten(struct call *call) {
    EACH_ITEM(walk, call->args[0]) {
        struct value item = value_from_json(call->arena, walk.item);
        if (item.type == VALUE_LIST || value_is_null(item))
            add_items(call, item);
        else
            list_add(call, item);
    }
    return give_list(call);
}

static int nulls_last(const void *left, const void *right) {
    return order_compare(&(struct order_term){0}, *(const struct value *)left,
                         *(const struct value *)right);
}

/* The variant says whether to sort, or else to reverse. */
static bool arrange(struct call *call) {
    size_t count;
    struct value *items = items_of(call, &count);
    bool sort = call->node->function->variant;
    if (sort) qsort(items, count, sizeof *items, nulls_last);
    for (size_t i = 0; i < count; i++) list_add(call, items[sort ? i : count - 1 - i]);
    return give_list(call);
}

static bool distinct(struct call *call) {
    struct map seen = {0};
    struct buffer key = {0};
    EACH_ITEM(walk, call->args[0]) {
        struct value item = value_from_json(call->arena, walk.item);
        if (value_is_null(item)) continue;
        size_t before = seen.count;
        key.size = 0;
        value_add_key(&key, item);
        map_entry(&seen, buffer_str(&key));
        if (seen.count > before) list_add(call, item);
    }
    map_release(&seen);
    buffer_release(&key);
    return give_list(call);
}

static bool join(struct call *call) {
    size_t added = 0;
    EACH_ITEM(walk, call->args[0]) {
        struct value item = value_from_json(call->arena, walk.item);
        if (value_is_null(item)) continue;
        if (!call_has_room(call, call->args[1].size)) return false;
        if (added++) buffer_add_str(&call->text, text_arg(call, 1));
        add_as_text(call, item);
    }
    return give_built(call, VALUE_TEXT);
}

static bool extreme(struct call *call) {
    EACH_ITEM(walk, call->args[0]) {
        struct value item = value_from_json(call->arena, walk.item);
        if (value_is_null(item)) continue;
        if (value_is_null(call->result) ||
            value_compare(item, call->result) * call->node->function->variant > 0)
            call->result = item;
    }
    return true;
}

/* The variant says whether to take the mean. */
static bool total(struct call *call) {
    __int128 whole = 0;
    double real = 0, count = 0;
    bool exact = true;
    EACH_ITEM(walk, call->args[0]) {
        struct value item = value_from_json(call->arena, walk.item), number;
        if (!value_to_number(item, &number)) return call_fail_not(call, item, "a number");
        if (number.type == VALUE_INT) whole += number.integer;
        if (number.type == VALUE_FLOAT) real += number.real, exact = false;
        count += !value_is_null(number);
    }
    if (count == 0) return true;
    if (call->node->function->variant) return give_float(call, (real + (double)whole) / count);
    if (!exact) return give_float(call, real + (double)whole);
    return whole == (int64_t)whole ? give_int(call, (int64_t)whole)
                                   : call_fail(call, "overflow: the sum does not fit in 64 bits");
}

static bool make_object(struct call *call) {
    buffer_add_char(&call->text, '{');
    for (size_t i = 0; i < call->count; i += 2) {
        if (value_is_null(call->args[i]) || i + 1 == call->count)
            return call_fail(call, "each value needs a key that is not null");
        if (i) buffer_add_char(&call->text, ',');
        add_json_string(&call->text, value_to_text(call->arena, call->args[i]));
        buffer_add_char(&call->text, ':');
        value_add_json(&call->text, call->args[i + 1]);
    }
    buffer_add_char(&call->text, '}');
    return give_built(call, VALUE_OBJECT);
}

static bool read_json(struct call *call, struct value *out) {
    bool ok = parse_json_text(call);
    *out = call->result;
    call->result = NULL_VALUE;
    return ok;
}

static bool keys(struct call *call) {
    struct value object;
    if (!read_json(call, &object)) return false;
    if (object.type == VALUE_OBJECT)
        EACH_ITEM(walk, object) list_add(call, value_text(json_unescape(call->arena, walk.key)));
    return give_list(call);
}

static bool step_into(struct call *call, struct text_scan *path, struct value *value) {
    int index;
    if (scan_char(path, '[')) {
        bool backwards = scan_char(path, '-');
        if (!scan_digits(path, 1, 9, &index) || !scan_char(path, ']')) return false;
        *value = item_at(call->arena, *value, backwards ? -index : index + 1);
        return true;
    }
    if (!scan_char(path, '.')) return false;
    bool quoted = scan_char(path, '"');
    const char *start = path->at;
    while (path->at < path->end && !strchr(quoted ? "\"" : ".[*", *path->at)) path->at++;
    *value = member_of(call->arena, *value, (struct str){start, (size_t)(path->at - start)});
    return path->at > start && (!quoted || scan_char(path, '"'));
}

/* The variant says whether to give text. */
static bool json_extract(struct call *call) {
    struct value value;
    if (!read_json(call, &value)) return false;
    struct str spelt = value_to_text(call->arena, call->args[1]);
    struct text_scan path = {spelt.data, spelt.data + spelt.size};
    if (call->args[1].type == VALUE_INT) {
        value = item_at(call->arena, value, position_arg(call, 1) + (call->args[1].integer >= 0));
    } else if (scan_char(&path, '$')) {
        while (path.at < path.end)
            if (!step_into(call, &path, &value))
                return call_fail_not(call, call->args[1], "a path such as $.a.b[0]");
    } else {
        value = member_of(call->arena, value, spelt);
    }
    if (value_is_null(value)) return true;
    return call->node->function->variant ? give_text(call, value_to_text(call->arena, value))
                                         : give(call, value);
}

static bool to_json(struct call *call) {
    value_add_json(&call->text, call->args[0]);
    return give_built(call, VALUE_TEXT);
}

static bool is_json(struct call *call) {
    size_t fault_at;
    return give_bool(call, !json_check(text_arg(call, 0), &fault_at));
}

const struct function list_functions[] = {
    {FUNCTION("list_value", "|a*", make_list), .sees_null = true, .aliases = "json_array",
     HELP("list_value(value, ...)", "A list. Also [a, b].", "list_value(1, 'a')", "[1,\"a\"]")},
    {FUNCTION("list_extract", "aa", extract),
     .aliases = "array_extract list_element element_at struct_extract",
     HELP("list_extract(list, position)",
          "An item, or null; a negative position counts from the end. Also list[1] and "
          "object['key'].",
          "list_extract([5, 6], -1)", "6")},
    {FUNCTION("list_slice", "aii", slice), .aliases = "array_slice",
     HELP("list_slice(list, first, last)", "Part of a list. Also list[first:last].",
          "list_slice([5, 6, 7], 2, 3)", "[6,7]")},
    {FUNCTION("list_contains", "la", has_item), .aliases = "array_contains list_has array_has",
     HELP("list_contains(list, item)", "Whether it has the item.", "list_contains(['a'], 'a')",
          "true")},
    {FUNCTION("list_position", "la", position_of), .aliases = "array_position list_indexof",
     HELP("list_position(list, item)", "Where the item first is, or null.",
          "list_position([5, 6], 6)", "2")},
    {FUNCTION("list_has_any", "ll", has_items), .variant = true, .aliases = "array_has_any",
     HELP("list_has_any(list, items)", "Whether it has one of the items.",
          "list_has_any([1, 2], [2, 3])", "true")},
    {FUNCTION("list_has_all", "ll", has_items), .aliases = "array_has_all",
     HELP("list_has_all(list, items)", "Whether it has all of the items.",
          "list_has_all([1, 2], [2, 3])", "false")},
    {FUNCTION("list_concat", "l*", concat_lists), .sees_null = true,
     .aliases = "array_concat array_cat list_cat",
     HELP("list_concat(list, ...)", "The lists, end to end.", "list_concat([1], [2])", "[1,2]")},
    {FUNCTION("list_append", "la", append), .sees_null = true, .aliases = "array_append",
     HELP("list_append(list, item)", "With one more item.", "list_append([1], 2)", "[1,2]")},
    {FUNCTION("flatten", "l", flatten),
     HELP("flatten(list)", "A list of lists as one list.", "flatten([[1], [2, 3]])", "[1,2,3]")},
    {FUNCTION("list_sort", "l", arrange), .variant = true, .aliases = "array_sort",
     HELP("list_sort(list)", "In rising order, nulls last.", "list_sort([2, 1])", "[1,2]")},
    {FUNCTION("list_reverse", "l", arrange), .aliases = "array_reverse",
     HELP("list_reverse(list)", "Last first.", "list_reverse([1, 2])", "[2,1]")},
    {FUNCTION("list_distinct", "l", distinct), .aliases = "array_distinct",
     HELP("list_distinct(list)", "Without repeats or nulls.", "list_distinct([2, 1, 2])", "[2,1]")},
    {FUNCTION("array_to_string", "lt", join), .aliases = "list_join array_join",
     HELP("array_to_string(list, separator)", "Its items as one text, skipping nulls.",
          "array_to_string([1, 2], '-')", "\"1-2\"")},
    {FUNCTION("list_min", "l", extreme), .variant = -1, .aliases = "array_min",
     HELP("list_min(list)", "The least item.", "list_min([2, 1])", "1")},
    {FUNCTION("list_max", "l", extreme), .variant = 1, .aliases = "array_max",
     HELP("list_max(list)", "The greatest item.", "list_max([2, 1])", "2")},
    {FUNCTION("list_sum", "l", total),
     HELP("list_sum(list)", "The sum of its items.", "list_sum([2, 1])", "3")},
    {FUNCTION("list_avg", "l", total), .variant = true,
     HELP("list_avg(list)", "The mean of its items.", "list_avg([2, 1])", "1.5")},
    {FUNCTION("json_object", "|a*", make_object), .sees_null = true,
     HELP("json_object(key, value, ...)", "An object. Also {'key': value}.", "json_object('a', 1)",
          "{\"a\":1}")},
    {FUNCTION("json_keys", "a", keys),
     HELP("json_keys(object)", "A list of its keys.", "json_keys({'a': 1})", "[\"a\"]")},
    {FUNCTION("json_extract", "aa", json_extract),
     HELP("json_extract(json, path)",
          "A part of a value, or of JSON in text. Here positions count from 0. Also json -> path.",
          "json_extract('{\"a\": [5]}', '$.a[0]')", "5")},
    {FUNCTION("json_extract_string", "aa", json_extract), .variant = true,
     HELP("json_extract_string(json, path)", "The same, as text. Also json ->> path.",
          "json_extract_string('{\"a\": 5}', 'a')", "\"5\"")},
    {FUNCTION("json", "a", parse_json_text), .aliases = "parse_json from_json",
     HELP("json(text)", "Reads JSON.", "json('[1]')", "[1]")},
    {FUNCTION("to_json", "a", to_json),
     HELP("to_json(value)", "Writes JSON, as text.", "to_json([1])", "\"[1]\"")},
    {FUNCTION("json_valid", "s", is_json),
     HELP("json_valid(text)", "Whether it is JSON.", "json_valid('{')", "false")},
    {0},
};
