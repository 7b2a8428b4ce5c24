/* transform_list.c: choosing Elasticsearch transforms by id, and the route that lists them. */
#include "base/text.h"
#include "search/transform.h"
#include "server/elastic.h"

bool transform_missing(const char *id, struct error *err) {
    return error_http(err, 404, "resource_not_found_exception",
                      "Transform with id [%s] could not be found", id);
}

bool transforms_select(struct request *request, bool must_exist, struct transforms *out,
                       struct error *err) {
    const char *ids = doc_text(doc_get(request->parts, "id"), "*");
    *out = (struct transforms){catalog_list(request->catalog, TRANSFORM_KIND, request->arena), 0};
    for (struct definition **each = out->items; *each; each++)
        if (expression_covers(ids, (*each)->name, NULL)) out->items[out->count++] = *each;
    for (struct str rest = str_of(ids), part; str_split(&rest, ',', &part);) {
        const char *id = arena_copy(request->arena, part).data;
        bool found = strchr(id, '*') || !strcmp(id, "_all")
                         ? request_flag(request, "allow_no_match", true)
                         : !must_exist;
        for (size_t i = 0; i < out->count && !found; i++)
            found = expression_covers(id, out->items[i]->name, NULL);
        if (!found) return transform_missing(id, err);
    }
    return true;
}

struct doc *transforms_page(struct request *request, const char *parameters, bool must_exist,
                            struct transforms *page, struct error *err) {
    int64_t from = doc_int(doc_get(request->query, "from"), 0),
            size = doc_int(doc_get(request->query, "size"), 100);
    if (size > 1000)
        return rule_error(err, "Param [size] has a max acceptable value of [1000]"), NULL;
    if (from < 0 || size < 0)
        return argument_error(err, "[from] and [size] cannot be negative"), NULL;
    if (!parameters_known(request,
                          arena_printf(request->arena, "from size allow_no_match %s", parameters),
                          err) ||
        !transforms_select(request, must_exist, page, err))
        return NULL;
    struct doc *body = doc_new(request->arena, DOC_MAP);
    doc_set_int(request->arena, body, "count", (int64_t)page->count);
    doc_set_list(request->arena, body, "transforms");
    size_t skipped = MIN((size_t)from, page->count);
    *page = (struct transforms){page->items + skipped, MIN(page->count - skipped, (size_t)size)};
    return body;
}

struct doc *transform_describe(const struct definition *definition, bool generated,
                               struct arena *arena) {
    struct doc *body = doc_copy(arena, doc_get(definition->spec, "definition"));
    body->key = NULL;
    const struct doc *everything = doc_path(body, "source.query.match_all");
    if (!generated && everything && !everything->count)
        doc_remove(doc_get(body, "source"), "query");
    if (!generated) return body;
    doc_set_text(arena, body, "version", TRANSFORM_VERSION);
    doc_set_int(arena, body, "create_time", doc_int(doc_get(definition->notes, "create_time"), 0));
    return body;
}

bool transforms_get(struct request *request, struct response *response, struct error *err) {
    struct transforms page = {0};
    struct doc *body = transforms_page(request, "exclude_generated", true, &page, err);
    for (size_t i = 0; body && i < page.count; i++)
        doc_push(request->arena, doc_get(body, "transforms"),
                 transform_describe(page.items[i],
                                    !request_flag(request, "exclude_generated", false),
                                    request->arena));
    return body && respond_json(response, body);
}
