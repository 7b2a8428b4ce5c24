/* indices.c: indices by name, alias and wildcard, and their settings. */
#include "base/hash.h"
#include "base/text.h"
#include "search/mapping.h"
#include "store/index.h"
#include <dirent.h>
#include <errno.h>
#include <inttypes.h>

#define NAME_BYTES_MAX 150 /* As a file's name, escapes included. */

bool index_name_check(const char *name, struct error *err) {
    struct arena arena = {0};
    struct buffer file = {0};
    add_file_name(&file, str_of(name));
    const char *fault = index_name_fault(&arena, name);
    if (!fault && file.size > NAME_BYTES_MAX) fault = "index name is too long";
    bool ok = !fault || error_http(err, 400, "invalid_index_name_exception",
                                   "Invalid index name [%s], %s", name, fault);
    buffer_release(&file);
    arena_release(&arena);
    return ok;
}

static bool look_up(const char *data_dir, const char *name, struct arena *arena,
                    struct index_view *view, struct error *err) {
    *view = (struct index_view){.name = name};
    if (!index_open(data_dir, name, false, &view->index, err) ||
        (view->index && !index_meta(view->index, arena, &view->meta, err)))
        return false;
    if (!view->meta) view->index = NULL;
    return true;
}

/* NULL for a file that is no index. */
static const char *name_of_file(struct arena *arena, struct str file) {
    if (!str_ends(file, STR(".db"))) return NULL;
    char *name = arena_zero(arena, file.size), *out = name;
    for (size_t i = 0; i + 3 < file.size; i++) {
        bool escape = file.data[i] == '%';
        *out++ = (char)(escape ? strtol((char[]){file.data[i + 1], file.data[i + 2], 0}, NULL, 16)
                               : file.data[i]);
        i += escape ? 2 : 0;
    }
    return name;
}

static int by_name(const void *a, const void *b) {
    return strcmp(((const struct index_view *)a)->name, ((const struct index_view *)b)->name);
}

static bool list_all(const char *data_dir, struct arena *arena, struct index_views *out,
                     struct error *err) {
    const char *path = arena_printf(arena, "%s/indices", data_dir);
    DIR *folder = opendir(path);
    if (!folder) return errno == ENOENT || error_system(err, "cannot list %s", path);
    bool ok = true;
    for (struct dirent *entry; ok && (entry = readdir(folder));) {
        const char *name = name_of_file(arena, str_of(entry->d_name));
        struct index_view view = {0};
        ok = !name || look_up(data_dir, name, arena, &view, err);
        if (ok && view.index) ARENA_PUSH(arena, out->items, out->count, view);
    }
    closedir(folder);
    if (out->count) qsort(out->items, out->count, sizeof *out->items, by_name);
    return ok;
}

bool indices_resolve(const char *data_dir, const char *expression, bool strict, struct arena *arena,
                     struct index_views *out, struct error *err) {
    *out = (struct index_views){0};
    struct index_views all = {0};
    struct index_view view = {0};
    if (!strpbrk(expression, "*,") && !look_up(data_dir, expression, arena, &view, err))
        return false;
    if (view.index)
        ARENA_PUSH(arena, all.items, all.count, view);
    else if (!list_all(data_dir, arena, &all, err))
        return false;
    for (size_t i = 0; i < all.count; i++)
        if (expression_covers(expression, all.items[i].name, doc_get(all.items[i].meta, "aliases")))
            ARENA_PUSH(arena, out->items, out->count, all.items[i]);
    for (struct str rest = str_of(expression), part; strict && str_split(&rest, ',', &part);) {
        const char *name = arena_copy(arena, str_trim(part)).data;
        bool found = strchr(name, '*') || *name == '-' || !strcmp(name, "_all");
        for (size_t i = 0; i < all.count && !found; i++)
            found =
                expression_covers(name, all.items[i].name, doc_get(all.items[i].meta, "aliases"));
        if (found) continue;
        error_http(err, 404, "index_not_found_exception", "no such index [%s]", name);
        err->error_class = ERROR_IRRECOVERABLE;
        return false;
    }
    return true;
}

struct doc *indices_mappings(struct index_views views, struct arena *arena) {
    if (views.count == 1) return doc_get(views.items[0].meta, "mappings");
    struct doc *mappings = doc_new(arena, DOC_MAP);
    for (size_t i = 0; i < views.count; i++)
        mapping_union(arena, mappings, doc_get(views.items[i].meta, "mappings"));
    return mappings;
}

bool indices_find_target(const char *data_dir, const char *name, struct arena *arena,
                         struct index_view *out, struct error *err) {
    struct index_views views;
    *out = (struct index_view){.name = name};
    if (!index_name_check(name, err) || !indices_resolve(data_dir, name, false, arena, &views, err))
        return false;
    for (size_t i = 0; i < views.count; i++)
        if (doc_bool(
                doc_get(doc_get(doc_get(views.items[i].meta, "aliases"), name), "is_write_index"),
                views.count == 1))
            *out = views.items[i];
    return out->index || !views.count ||
           argument_error(err, "no write index is defined for alias [%s]", name);
}

/* Settings are kept flat, as text, without the `index.` prefix. */
static bool merge_settings(struct arena *arena, struct doc *settings, const char *prefix,
                           const struct doc *given, struct error *err) {
    if (!doc_is(given, DOC_MAP)) return parse_error(err, "[settings] must be an object");
    DOC_EACH(item, given) {
        const char *name = arena_printf(arena, "%s%s", prefix, item->key);
        if (str_starts(str_of(name), STR("index."))) name += strlen("index.");
        if (item->type == DOC_MAP) {
            if (!merge_settings(arena, settings, arena_printf(arena, "%s.", name), item, err))
                return false;
        } else if (!word_in(name,
                            "default_pipeline final_pipeline number_of_shards number_of_replicas "
                            "auto_expand_replicas refresh_interval codec")) {
            return argument_error(err, "setting [index.%s] is not supported", name);
        } else if (doc_text(item, NULL)) {
            doc_set_text(arena, settings, name, item->text);
        } else {
            doc_remove(settings, name);
        }
    }
    return true;
}

static bool merge_meta(struct arena *arena, struct doc *meta, const struct doc *body,
                       struct error *err) {
    if (!body) return true;
    if (!keys_known(body, "index", "mappings settings aliases", err)) return false;
    const struct doc *mappings = doc_get(body, "mappings"), *settings = doc_get(body, "settings"),
                     *aliases = doc_get(body, "aliases");
    if (aliases && aliases->type != DOC_MAP) return parse_error(err, "[aliases] must be an object");
    DOC_EACH(alias, aliases) {
        doc_remove(doc_get(meta, "aliases"), alias->key);
        if (alias->type == DOC_NULL) continue;
        if (!index_name_check(alias->key, err) ||
            !keys_known(alias, "alias", "is_write_index", err))
            return false;
        doc_set(arena, doc_get(meta, "aliases"), alias->key, doc_copy(arena, alias));
    }
    return (!mappings || mapping_merge(arena, doc_get(meta, "mappings"), mappings, err)) &&
           (!settings || merge_settings(arena, doc_get(meta, "settings"), "", settings, err));
}

bool index_create(const char *data_dir, const char *name, const struct doc *body, bool *created,
                  struct arena *arena, struct error *err) {
    struct doc *meta =
                   doc_parse(arena, STR("{\"aliases\":{},\"mappings\":{},\"settings\":{}}"), err),
               *existing = NULL;
    struct index_views taken;
    struct index *index;
    if (!index_name_check(name, err) || !merge_meta(arena, meta, body, err) ||
        !indices_resolve(data_dir, name, false, arena, &taken, err))
        return false;
    if (!taken.count) {
        doc_set_text(arena, doc_get(meta, "settings"), "uuid",
                     arena_printf(arena, "%016" PRIx64, random_u64()));
        if (!index_open(data_dir, name, true, &index, err) || !index_begin(index, err))
            return false;
        if (!index_end(index,
                       index_meta(index, arena, &existing, err) &&
                           (existing || index_set_meta(index, meta, arena, err)),
                       err))
            return false;
    }
    bool made = !taken.count && !existing;
    if (created) *created = made;
    return created || made ||
           error_http(err, 400, "resource_already_exists_exception", "index [%s] already exists",
                      name);
}

bool index_amend(struct index *index, const struct doc *body, struct arena *arena,
                 struct error *err) {
    struct doc *meta;
    if (!index_begin(index, err)) return false;
    return index_end(index,
                     index_meta(index, arena, &meta, err) &&
                         (!meta || (merge_meta(arena, meta, body, err) &&
                                    index_set_meta(index, meta, arena, err))),
                     err);
}

bool index_set_alias(const char *data_dir, struct index *index, const char *alias,
                     const struct doc *options, struct arena *arena, struct error *err) {
    struct index_view namesake;
    if (!look_up(data_dir, alias, arena, &namesake, err)) return false;
    if (options && namesake.index)
        return error_http(
            err, 400, "invalid_alias_name_exception",
            "Invalid alias name [%s]: an index exists with the same name as the alias", alias);
    struct doc *body = doc_new(arena, DOC_MAP);
    doc_set(arena, doc_set_map(arena, body, "aliases"), alias,
            options ? doc_copy(arena, options) : NULL);
    return index_amend(index, body, arena, err);
}
