/* definition.c: definitions as JSON, as the catalog's file and a cluster's board hold them. */
#include "server/definition.h"
#include "base/hash.h"
#include "base/text.h"

#define DEFINITION_FORMAT 1

#define KIND(name) extern const struct kind kind_##name;
#include "server/kinds.def"
#undef KIND
#define KIND(name) &kind_##name,
static const struct kind *const kinds[] = {
#include "server/kinds.def"
};

static const struct kind *kind_find(const char *name, struct error *err) {
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (strcmp(kinds[i]->name, name) == 0) return kinds[i];
    error_set(err, ERROR_IRRECOVERABLE, "this release has no definitions of the kind \"%s\"", name);
    return NULL;
}

const char *definition_pack(const struct definition *definition, struct arena *arena) {
    struct doc *doc = doc_new(arena, DOC_MAP);
    doc_set_int(arena, doc, "format", DEFINITION_FORMAT);
    doc_set_text(arena, doc, "name", definition->name);
    doc_set_text(arena, doc, "kind", definition->kind);
    doc_set(arena, doc, "spec", doc_copy(arena, definition->spec));
    if (definition->notes) doc_set(arena, doc, "notes", doc_copy(arena, definition->notes));
    doc_set_text(arena, doc, "module", definition->module);
    doc_set_text(arena, doc, "node", definition->node);
    doc_set_bool(arena, doc, "enabled", definition->enabled);
    doc_set_int(arena, doc, "stop", definition->stop);
    doc_set_int(arena, doc, "id", (int64_t)definition->id);
    doc_set_int(arena, doc, "starts", (int64_t)definition->starts);
    doc_set_int(arena, doc, "shares", definition->shares);
    return doc_json(arena, doc);
}

struct definition *definition_unpack(struct str json, struct arena *arena, struct error *err) {
    const struct doc *doc = doc_parse(arena, json, err);
    if (!doc) return NULL;
    struct definition *definition = ARENA_NEW(arena, struct definition);
    *definition = (struct definition){
        .name = doc_text(doc_get(doc, "name"), ""),
        .kind = doc_text(doc_get(doc, "kind"), ""),
        .spec = doc_get(doc, "spec"),
        .notes = doc_get(doc, "notes"),
        .module = doc_text(doc_get(doc, "module"), NULL),
        .node = doc_text(doc_get(doc, "node"), NULL),
        .enabled = doc_bool(doc_get(doc, "enabled"), false),
        .stop = (enum job_stop)doc_int(doc_get(doc, "stop"), 0),
        .id = (uint64_t)doc_int(doc_get(doc, "id"), 0),
        .starts = (uint64_t)doc_int(doc_get(doc, "starts"), 0),
        .shares = (unsigned)MIN(MAX(doc_int(doc_get(doc, "shares"), 1), 1), SHARES_MAX),
    };
    if (doc_int(doc_get(doc, "format"), 0) <= DEFINITION_FORMAT) return definition;
    error_set(err, ERROR_IRRECOVERABLE,
              "the definition of \"%s\" is in a format newer than this program's (%d)",
              definition->name, DEFINITION_FORMAT);
    error_hint(err, "Run the release of Weir that wrote it, or a later one.");
    return NULL;
}

uint64_t definition_revision(const struct definition *definition) {
    struct buffer text = {0};
    doc_write(&text, definition->spec);
    buffer_add_str(&text, str_of(definition->module));
    buffer_put_uint(&text, definition->starts);
    uint64_t revision = checksum(buffer_str(&text), definition->id) >> 1;
    buffer_release(&text);
    return revision;
}

char *module_path(const char *data_dir, const char *module) {
    struct buffer path = {0};
    buffer_printf(&path, "%s/server/modules/", data_dir);
    add_file_name(&path, str_of(module));
    return buffer_text(&path);
}

struct plan *definition_compile(const struct definition *definition,
                                const struct environment *environment, struct error *err) {
    const struct kind *kind = kind_find(definition->kind, err);
    char *path = definition->module ? module_path(environment->data_dir, definition->module) : NULL;
    struct plan *plan = kind ? kind->compile(definition, path, environment, err) : NULL;
    free(path);
    return plan;
}
