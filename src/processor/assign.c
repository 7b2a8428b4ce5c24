/* assign.c: fields computed from the incoming record. */
#include "processor/assign.h"
#include "processor/reject.h"
#include "processor/stream_key.h"

bool assignments_compile(struct assignments *assignments, struct arena *arena, struct error *err) {
    const struct doc *fields = assignments->fields;
    bool is_map = doc_is(fields, DOC_MAP),
         is_one = assignments->replaces && doc_is(fields, DOC_TEXT);
    size_t count = is_one ? 1 : fields->count;
    if (!count || !(is_map || assignments->replaces))
        return doc_error(fields, err, "expected a map of field to expression%s",
                         assignments->replaces ? ", or a list of fields" : "");
    for (size_t i = 0; i < count; i++) {
        const struct doc *item = is_one ? fields : fields->items[i];
        struct str name = str_of(is_map ? item->key : doc_text(item, NULL));
        if (!name.data)
            return doc_error(item, err, "expected a field's name, but found %s",
                             doc_type_name(item));
        if (is_one && memchr(name.data, ',', name.size))
            return doc_error(item, err, "a list of fields needs brackets: [%s]", name.data);
        struct expr *expr =
            is_map ? expr_compile_doc(arena, item, err) : expr_of_field(arena, name);
        if (!expr) return false;
        ARENA_PUSH(arena, assignments->items, assignments->count,
                   (struct assignment){arena_copy(arena, name), expr});
    }
    return true;
}

void assignments_release(void *config) {
    struct assignments *assignments = config;
    for (size_t i = 0; i < assignments->count; i++) expr_release(assignments->items[i].expr);
}

void assignments_needs(const void *config, struct arena *arena, struct needs *needs) {
    const struct assignments *assignments = config;
    if (assignments->replaces) *needs = (struct needs){0};
    needs->all |= needs->verbatim;
    for (size_t i = 0; i < assignments->count; i++) needs_remove(needs, assignments->items[i].name);
    for (size_t i = 0; i < assignments->count; i++)
        expr_needs(assignments->items[i].expr, arena, needs);
}

/* The name under which a key field leaves, or null if its value is lost. */
static struct str key_name_after(const struct assignments *assignments, struct str key,
                                 bool *overwritten) {
    struct str copy = {0}, source;
    *overwritten = false;
    for (size_t i = 0; i < assignments->count; i++) {
        const struct assignment *item = &assignments->items[i];
        bool copies = expr_is_field(item->expr, &source) && str_equal(source, key);
        if (copies && str_equal(item->name, key)) return key;
        if (copies && !copy.data) copy = item->name;
        *overwritten |= str_equal(item->name, key);
    }
    return assignments->replaces || *overwritten ? copy : key;
}

static bool carry_keys(const struct assignments *assignments, struct chunk *input,
                       struct chunk *output, struct error *err) {
    struct column *keys = output->keys;
    for (uint32_t i = 0; i < output->key_count; i++) {
        bool overwritten;
        struct str name = key_name_after(assignments, keys[i].name, &overwritten);
        if (name.data)
            keys[i].name = name;
        else if (overwritten)
            return stream_key_refuse(keys[i].name, "change", err);
        else if (stream_key_is_field(input, keys[i].name))
            return stream_key_refuse(keys[i].name, "leave out", err);
    }
    return true;
}

/* A field that was asked for is there, as null if the record lacks it. */
static const struct value *without_missing(const struct chunk *chunk, const struct value *values) {
    uint32_t row = 0, count = chunk->count;
    while (row < count && values[row].type != VALUE_MISSING) row++;
    if (row == count) return values;
    struct value *filled = ARENA_ARRAY(chunk->arena, struct value, count);
    for (row = 0; row < count; row++)
        filled[row] = value_is_null(values[row]) ? NULL_VALUE : values[row];
    return filled;
}

bool assignments_process(void *self, struct piece *piece, unsigned input UNUSED,
                         struct chunk *chunk, struct error *err) {
    const struct assignments *assignments = self;
    struct failures failures = {0};
    struct chunk *output = chunk_share(chunk);
    if (chunk->key_count && !carry_keys(assignments, chunk, output, err)) return false;
    if (assignments->replaces) chunk_clear(output);
    for (size_t i = 0; i < assignments->count; i++) {
        const struct assignment *item = &assignments->items[i];
        const struct value *values =
            without_missing(chunk, expr_eval(item->expr, chunk, &failures));
        struct str source;
        const struct column *copied =
            expr_is_field(item->expr, &source) ? chunk_find(chunk, source) : NULL;
        chunk_set(output, item->name, values)->declared = copied ? copied->declared : NULL;
    }
    emit_unfailed(piece, chunk, output, &failures);
    return true;
}
