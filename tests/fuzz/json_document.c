/* json_document.c: the checker and the tree parser agree, and a tree reads back as it was written.
 */
#include "base/doc.h"
#include "base/json.h"

static void walk_all(struct arena *arena, struct str json) {
    if (json.data[0] == '"') json_unescape(arena, (struct str){json.data + 1, json.size - 2});
    if (json.data[0] != '{' && json.data[0] != '[') return;
    for (struct json_walk walk = json_walk(json); json_next(&walk);) {
        if (json_check(walk.item, &(size_t){0})) abort();
        if (walk.is_object && !json_find(json, json_unescape(arena, walk.key)).data) abort();
        walk_all(arena, walk.item);
    }
}

static void check_written(struct arena *arena, const struct doc *doc, struct buffer *written) {
    struct error err;
    const struct doc *again = doc_parse(arena, buffer_str(written), &err);
    if (!again || strcmp(doc_json(arena, again), doc_json(arena, doc)) != 0) abort();
    buffer_release(written);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct str text = {(const char *)data, size};
    struct arena arena = {0};
    struct error err = {0};
    bool valid = !json_check(text, &(size_t){0});
    const struct doc *doc = doc_parse(&arena, text, &err);
    if (doc ? !valid : !err.message[0]) abort();
    struct buffer out = {0};
    if (valid) {
        json_add_compact(&out, text);
        walk_all(&arena, buffer_str(&out));
        buffer_release(&out);
    }
    if (doc) {
        doc_write(&out, doc);
        check_written(&arena, doc, &out);
        doc_write_pretty(&out, doc_copy(&arena, doc));
        check_written(&arena, doc, &out);
    }
    arena_release(&arena);
    return 0;
}
