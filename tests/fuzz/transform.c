/* transform.c: any text as a transform's definition, which then makes a row; and as a date with
 * its math, after a line that gives its format. */
#include "search/transform.h"
#include "base/json.h"
#include "base/text.h"

static const char mappings[] =
    "{\"properties\":{\"n\":{\"type\":\"long\"},\"x\":{\"type\":\"double\"},"
    "\"k\":{\"type\":\"keyword\"},\"t\":{\"type\":\"date\"}}}";
static const char *const sources[] = {
    "{\"n\":[5,1],\"x\":0.5,\"k\":\"a\",\"t\":\"2026-03-01T14:00:00Z\"}",
    "{\"n\":-9223372036854775808,\"x\":[1e308,1e308],\"k\":[\"\",\"b\"],\"t\":253402300799999}",
    "{}",
};

static void make_row(const struct pivot *pivot, struct arena *arena) {
    struct error err;
    struct value *keys = ARENA_ZEROS(arena, struct value, pivot->group_count);
    struct str members[COUNT_OF(sources)], row;
    bool ok = true;
    for (size_t i = 0; ok && i < COUNT_OF(sources); i++) {
        struct document document = {STR("a"), STR("1"), str_of(sources[i])};
        struct values found;
        for (size_t group = 0; ok && group < pivot->group_count; group++) {
            ok = group_keys(&pivot->groups[group], &document, arena, &found, &err);
            if (ok && found.count) keys[group] = found.items[0];
        }
        struct buffer inputs = {0};
        ok = ok && pivot_add_inputs(pivot, &document, arena, &inputs, &err);
        members[i] = arena_copy(arena, buffer_str(&inputs));
        buffer_release(&inputs);
    }
    struct row_style style = {0};
    if (ok && pivot_row(pivot, &style, keys, members, COUNT_OF(members), arena, &row, &err) &&
        row.data && json_check(row, &(size_t){0}))
        abort();
}

static void read_definition(struct str text, struct arena *arena) {
    struct error err;
    const struct doc *body = doc_parse(arena, text, &err);
    const struct doc *definition =
        doc_is(body, DOC_MAP) ? transform_normalize(body, "t", false, arena, &err) : NULL;
    if (!definition) return;
    const struct pivot *pivot =
        transform_function(definition, doc_parse(arena, str_of(mappings), &err), arena, &err);
    if (!pivot) return;
    transform_destination(definition, pivot_deduce(pivot, arena), arena);
    make_row(pivot, arena);
}

static void read_date(struct str text, struct arena *arena) {
    struct str line;
    const char *format = NULL;
    if (memchr(text.data, '\n', text.size) && str_split(&text, '\n', &line))
        format = arena_copy(arena, line).data;
    int64_t time_us;
    if ((!format || date_format_valid(format)) &&
        date_math(text, format, (struct zone){0}, 0, true, &time_us))
        date_format(arena, time_us, format);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct arena arena = {0};
    struct str text = arena_copy(&arena, (struct str){size ? (const char *)data : "", size});
    read_definition(text, &arena);
    read_date(text, &arena);
    arena_release(&arena);
    return 0;
}
