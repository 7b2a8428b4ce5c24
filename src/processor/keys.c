/* keys.c: compiling and evaluating a `by` or an `on`. */
#include "processor/keys.h"

void keys_add(struct keys *keys, struct arena *arena, struct str name, struct expr *expr) {
    size_t count = keys->count;
    ARENA_PUSH(arena, keys->names, count, name);
    ARENA_PUSH(arena, keys->exprs, keys->count, expr);
}

static bool add_field(struct keys *keys, struct arena *arena, const struct doc *doc,
                      struct error *err) {
    struct str name = str_of(doc_text(doc, ""));
    if (!name.size) {
        doc_error(doc, err, "expected the name of a field, not %s",
                  doc_is(doc, DOC_TEXT) ? "empty text" : doc_type_name(doc));
        return error_hint(err, "To use an expression, write a map of name to expression.");
    }
    for (size_t i = 0; i < keys->count; i++)
        if (str_equal(keys->names[i], name))
            return doc_error(doc, err, "the field \"%s\" is named twice", name.data);
    if (strchr(name.data, '(') && name.data[name.size - 1] == ')' && !doc->style && doc->line &&
        !strchr(name.data, ' ')) {
        doc_error(doc, err, "\"%s\" looks like an expression, not a field", name.data);
        return error_hint(err, "Write a map of name to expression, or quote the field's name.");
    }
    keys_add(keys, arena, name, expr_of_field(arena, name));
    return true;
}

bool keys_compile(struct arena *arena, const struct doc *doc, struct keys *keys,
                  struct error *err) {
    if (!doc || doc->type == DOC_NULL) return true;
    if (doc->type != DOC_LIST && doc->type != DOC_MAP) return add_field(keys, arena, doc, err);
    DOC_EACH(item, doc) {
        if (doc->type == DOC_LIST) {
            if (!add_field(keys, arena, item, err)) return false;
            continue;
        }
        struct expr *expr = expr_compile_doc(arena, item, err);
        if (!expr) return false;
        keys_add(keys, arena, str_of(item->key), expr);
    }
    return true;
}

void keys_release(struct keys *keys) {
    for (size_t i = 0; i < keys->count; i++) expr_release(keys->exprs[i]);
}

void keys_needs(const struct keys *keys, struct arena *arena, struct needs *needs) {
    for (size_t i = 0; i < keys->count; i++) expr_needs(keys->exprs[i], arena, needs);
}

const struct value **keys_eval(const struct keys *keys, struct chunk *chunk,
                               struct failures *failures) {
    const struct value **columns = ARENA_ARRAY(chunk->arena, const struct value *, keys->count);
    for (size_t i = 0; i < keys->count; i++)
        columns[i] = expr_eval(keys->exprs[i], chunk, failures);
    return columns;
}

void keys_put(struct buffer *out, const struct value *const *columns, size_t count, uint32_t row) {
    for (size_t i = 0; i < count; i++) value_add_key(out, columns[i][row]);
}
