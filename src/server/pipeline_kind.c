/* pipeline_kind.c: deploying pipeline files. */
#include "server/pipeline_kind.h"
#include "base/io.h"
#include "base/log.h"
#include "front/pipeline.h"
#include "front/yaml.h"
#include <dirent.h>

static struct plan *compile(const struct definition *definition, const char *module_path UNUSED,
                            const struct environment *environment, struct error *err) {
    const struct doc *spec = definition->spec;
    struct arena arena = {0};
    struct doc *root = pipeline_parse(&arena, str_of(doc_text(doc_get(spec, "text"), "")),
                                      doc_get(spec, "parameters"), err);
    const char *mode = doc_text(doc_get(spec, "mode"), NULL);
    if (root && mode) doc_set_text(&arena, root, "mode", mode);
    struct plan *plan =
        root ? pipeline_compile(root, doc_text(doc_get(spec, "name"), "pipeline"),
                                doc_text(doc_get(spec, "folder"), environment->data_dir),
                                environment, err)
             : NULL;
    arena_release(&arena);
    if (plan && definition->name && strcmp(plan->name, definition->name) != 0) {
        error_set(err, ERROR_DEFINITION, "it was deployed as \"%s\", but now names itself \"%s\"",
                  definition->name, plan->name);
        plan_destroy(plan);
        return NULL;
    }
    return plan;
}

const struct kind kind_pipeline = {.name = "pipeline", .compile = compile};

static const char *deploy(struct catalog *catalog, const struct environment *environment,
                          struct definition *definition, bool from_folder, bool *replaced,
                          struct arena *arena, struct error *err) {
    struct plan *plan = compile(definition, NULL, environment, err);
    if (!plan) return NULL;
    definition->name = arena_strdup(arena, plan->name);
    if (from_folder && !plan->local) definition->node = NULL;
    plan_destroy(plan);
    catalog_lock(catalog);
    const struct definition *old = catalog_get(catalog, NULL, definition->name, arena);
    definition->starts = old ? old->starts + 1 : 0;
    *replaced = old != NULL;
    bool ok = (from_folder && old && doc_equal(old->spec, definition->spec)) ||
              catalog_put(catalog, definition, err);
    catalog_unlock(catalog);
    return ok ? definition->name : NULL;
}

const char *pipeline_deploy(struct catalog *catalog, const struct environment *environment,
                            struct doc *spec, const char *node, bool *replaced, struct arena *arena,
                            struct error *err) {
    struct definition definition = {
        .kind = kind_pipeline.name, .spec = spec, .node = node, .enabled = true};
    return deploy(catalog, environment, &definition, false, replaced, arena, err);
}

static int is_pipeline_file(const struct dirent *entry) {
    return entry->d_name[0] != '.' && pipeline_has_ending(entry->d_name);
}

static void deploy_file(struct catalog *catalog, const struct environment *environment,
                        const char *folder, const char *name) {
    struct arena arena = {0};
    struct buffer text = {0};
    struct error err;
    char *path = path_resolve(folder, name);
    struct definition definition = {.kind = kind_pipeline.name,
                                    .spec = doc_new(&arena, DOC_MAP),
                                    .node = catalog_node(catalog),
                                    .enabled = true};
    bool replaced, ok = definition_read(path, &text, &err);
    doc_set(&arena, definition.spec, "text", doc_new_str(&arena, buffer_str(&text)));
    doc_set_text(&arena, definition.spec, "folder", folder);
    doc_set_text(&arena, definition.spec, "name", pipeline_default_name(&arena, path));
    if (!ok || !deploy(catalog, environment, &definition, true, &replaced, &arena, &err)) {
        error_prefix(&err, "%s:%u:%u", path, MAX(err.line, 1), MAX(err.column, 1));
        log_failure(LOG_LEVEL_ERROR, NULL, &err);
    }
    free(path);
    buffer_release(&text);
    arena_release(&arena);
}

bool pipelines_deploy_folder(struct catalog *catalog, const struct environment *environment,
                             const char *folder, struct error *err) {
    struct dirent **entries;
    int count = scandir(folder, &entries, is_pipeline_file, alphasort);
    if (count < 0) return error_system(err, "cannot list \"%s\"", folder);
    for (int i = 0; i < count; i++) {
        deploy_file(catalog, environment, folder, entries[i]->d_name);
        free(entries[i]);
    }
    free(entries);
    return true;
}
