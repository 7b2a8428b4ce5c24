/* rename.c: gives fields new names, all at once, so that two can swap. */
#include "processor/stream_key.h"
#include "stage/processor.h"

struct rename {
    const struct doc *fields;
};

static const struct option_spec options[] = {
    {OPTION(struct rename, fields, OPTION_TEXT_MAP), .required = true, .bare = true,
     .help = "A map of old name to new. A field that has the new name already is replaced."},
    {0},
};

static bool configure(void *config, struct setup *setup UNUSED, struct error *err) {
    const struct doc *fields = ((struct rename *)config)->fields;
    for (size_t i = 0; i < fields->count; i++) {
        const struct doc *item = fields->items[i];
        if (!*doc_text(item, "")) return doc_error(item, err, "\"%s\" needs a new name", item->key);
        for (size_t j = 0; j < i; j++)
            if (!strcmp(fields->items[j]->text, item->text))
                return doc_error(item, err, "two fields would be named \"%s\"", item->text);
    }
    return true;
}

static void add_needs(const void *config, struct arena *arena, struct needs *needs) {
    needs->all |= needs->verbatim;
    DOC_EACH(item, ((const struct rename *)config)->fields)
    needs_add(arena, needs, str_of(item->key));
}

static bool rename_keys(const struct doc *fields, struct chunk *chunk, struct error *err) {
    DOC_EACH(item, fields)
    if (stream_key_has(chunk, str_of(item->text)) && !doc_get(fields, item->text))
        return stream_key_refuse(str_of(item->text), "replace", err);
    struct column *keys = chunk->keys;
    for (uint32_t i = 0; i < chunk->key_count; i++) {
        struct str old = keys[i].name;
        DOC_EACH(item, fields) if (str_is(old, item->key)) keys[i].name = str_of(item->text);
    }
    return true;
}

/* A record that lacks the old field keeps what it has under the new name. */
static const struct value *overlay(const struct chunk *chunk, const struct value *moved,
                                   const struct value *there) {
    struct value *merged = ARENA_ARRAY(chunk->arena, struct value, chunk->count);
    for (uint32_t row = 0; row < chunk->count; row++)
        merged[row] = moved[row].type == VALUE_MISSING ? there[row] : moved[row];
    return merged;
}

static bool process(void *self, struct piece *piece, unsigned input UNUSED, struct chunk *chunk,
                    struct error *err) {
    const struct doc *fields = ((const struct rename *)self)->fields;
    if (chunk->key_count && !rename_keys(fields, chunk, err)) return false;
    struct chunk *before = chunk_share(chunk);
    DOC_EACH(item, fields) if (chunk->base) chunk_drop(chunk, str_of(item->key));
    DOC_EACH(item, fields)
    if (!chunk->base && !doc_get(fields, item->text)) chunk_drop(chunk, str_of(item->text));
    DOC_EACH(item, fields) {
        struct str name = str_of(item->text);
        const struct value *values = chunk_field(before, str_of(item->key));
        if (!doc_get(fields, item->text))
            values = overlay(chunk, values, chunk_field(before, name));
        const struct column *old = chunk_find(before, str_of(item->key));
        struct column *column = chunk->base ? chunk_set(chunk, name, values)
                                : old       ? &chunk->columns[0]
                                            : chunk_add(chunk, name, values);
        /* Without a base, a column keeps its place. Names may be swapped, so find it by its values.
         */
        while (!chunk->base && old &&
               (column->values != old->values || column->name.data != old->name.data))
            column++;
        *column = (struct column){name, values, true, old ? old->declared : NULL};
    }
    chunk->verbatim = false;
    piece_emit(piece, chunk);
    return true;
}

const struct processor_type processor_rename = {
    .stage = {.name = "rename",
              .summary = "Gives top-level fields new names.",
              .example = "rename:\n  Customer ID: customer",
              .options = options,
              .config_size = sizeof(struct rename),
              .configure = configure,
              .needs = add_needs},
    .process = process,
};
