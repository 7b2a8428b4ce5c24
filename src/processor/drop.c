/* drop.c: removes fields. */
#include "base/json.h"
#include "base/text.h"
#include "processor/stream_key.h"
#include "stage/processor.h"

struct drop {
    struct names fields;
};

static const struct option_spec options[] = {
    {OPTION(struct drop, fields, OPTION_NAMES), .required = true, .bare = true,
     .help = "The fields to remove. `geo.city` also reaches into an object."},
    {0},
};

/* Asks for what it drops, so that a misspelt name gets its warning. */
static void add_needs(const void *config, struct arena *arena, struct needs *needs) {
    const struct drop *drop = config;
    needs->all |= needs->verbatim;
    for (size_t i = 0; i < drop->fields.count; i++)
        if (!strchr(drop->fields.items[i], '.'))
            needs_add(arena, needs, str_of(drop->fields.items[i]));
}

static void add_without(struct buffer *out, struct str object, struct str path) {
    const char *dot = memchr(path.data, '.', path.size);
    struct str head = {path.data, dot ? (size_t)(dot - path.data) : 0};
    buffer_add_char(out, '{');
    size_t start = out->size;
    for (struct json_walk walk = json_walk(object); json_next(&walk);) {
        if (json_key_is(walk.key, path)) continue;
        buffer_printf(out, "%s\"%.*s\":", out->size > start ? "," : "", STR_ARG(walk.key));
        if (dot && *walk.item.data == '{' && json_key_is(walk.key, head))
            add_without(out, walk.item, (struct str){dot + 1, path.size - head.size - 1});
        else
            buffer_add_str(out, walk.item);
    }
    buffer_add_char(out, '}');
}

static void drop_inside(struct chunk *chunk, struct str field, struct str path) {
    const struct value *objects = chunk_field(chunk, field);
    struct value *results = ARENA_ARRAY(chunk->arena, struct value, chunk->count);
    struct buffer text = {0};
    for (uint32_t row = 0; row < chunk->count; row++) {
        results[row] = objects[row];
        if (objects[row].type != VALUE_OBJECT) continue;
        text.size = 0;
        add_without(&text, value_str(objects[row]), path);
        results[row] = value_view(VALUE_OBJECT, arena_copy(chunk->arena, buffer_str(&text)));
    }
    if (text.data) chunk_set(chunk, field, results);
    buffer_release(&text);
}

static bool process(void *self, struct piece *piece, unsigned input UNUSED, struct chunk *chunk,
                    struct error *err) {
    const struct drop *drop = self;
    for (size_t i = 0; i < drop->fields.count; i++) {
        const char *name = drop->fields.items[i], *dot = strchr(name, '.');
        if (stream_key_is_field(chunk, str_of(name)))
            return stream_key_refuse(str_of(name), "drop", err);
        chunk_drop(chunk, str_of(name));
        if (dot) drop_inside(chunk, (struct str){name, (size_t)(dot - name)}, str_of(dot + 1));
    }
    piece_emit(piece, chunk);
    return true;
}

const struct processor_type processor_drop = {
    .stage = {.name = "drop",
              .summary = "Removes fields.",
              .example = "drop: [password, geo.city]",
              .options = options,
              .config_size = sizeof(struct drop),
              .needs = add_needs},
    .process = process,
};
