/* flatten.c: turns nested objects into top-level fields. */
#include "base/json.h"
#include "processor/reject.h"
#include "processor/scatter.h"
#include "stage/processor.h"

struct flatten {
    const char *separator;
};

static const struct option_spec options[] = {
    {OPTION(struct flatten, separator, OPTION_TEXT), .bare = true, .fallback = ".",
     .help = "What joins the names of an object and its field."},
    {0},
};

/* Lists and empty objects stay whole, so that nothing is lost. */
static void add_leaves(const struct flatten *flatten, struct scatter *scatter, uint32_t row,
                       struct buffer *name, struct value value) {
    struct arena *arena = scatter->chunk->arena;
    size_t size = name->size;
    bool leaf = true;
    if (value.type == VALUE_OBJECT) {
        for (struct json_walk walk = json_walk(value_str(value)); json_next(&walk); leaf = false) {
            buffer_add_text(name, flatten->separator);
            buffer_add_str(name, json_unescape(arena, walk.key));
            add_leaves(flatten, scatter, row, name, value_from_json(arena, walk.item));
            name->size = size;
        }
    }
    if (leaf && scatter_put(scatter, row, buffer_str(name), value).type != VALUE_MISSING)
        failures_add(scatter->failures, scatter->chunk, row, "two fields would be named \"%s\"",
                     buffer_text(name));
}

static struct chunk *flatten_chunk(void *self, struct scatter *scatter) {
    struct chunk *wide = chunk_share(scatter->chunk), *output = chunk_share(scatter->chunk);
    if (!chunk_expand_if_dense(wide)) {
        scatter_overflow(scatter);
        return output;
    }
    struct buffer name = {0};
    for (uint32_t row = 0; row < wide->count; row++) {
        for (uint32_t i = 0; i < wide->column_count; i++) {
            if (wide->columns[i].values[row].type == VALUE_MISSING) continue;
            name.size = 0;
            buffer_add_str(&name, wide->columns[i].name);
            add_leaves(self, scatter, row, &name, wide->columns[i].values[row]);
        }
    }
    buffer_release(&name);
    chunk_clear(output);
    scatter_finish(scatter, output);
    for (uint32_t i = 0; i < wide->column_count; i++) {
        struct column *kept =
            wide->columns[i].declared ? chunk_find(output, wide->columns[i].name) : NULL;
        if (kept) kept->declared = wide->columns[i].declared;
    }
    return output;
}

static bool process(void *self, struct piece *piece, unsigned input UNUSED, struct chunk *chunk,
                    struct error *err UNUSED) {
    struct failures failures = {0};
    struct chunk *output = scatter_run(chunk, &failures, flatten_chunk, self);
    emit_unfailed(piece, chunk, output, &failures);
    return true;
}

const struct processor_type processor_flatten = {
    .stage = {.name = "flatten",
              .summary = "Turns nested objects into top-level fields. Lists stay whole.",
              .example = "flatten: _",
              .options = options,
              .config_size = sizeof(struct flatten)},
    .process = process,
};
