/* search.c: _search and _count, by reading every document of the indices. */
#include "base/text.h"
#include "search/query.h"
#include "server/elastic.h"

#define WINDOW_MAX 10000
#define SHARDS "\"_shards\":{\"total\":1,\"successful\":1,\"skipped\":0,\"failed\":0}"

struct sort {
    const struct field *field; /* NULL for write order. */
    bool descending;
};
struct hit {
    struct index *index;
    struct str id;
    size_t arrival;
    struct value *keys;
};
struct search {
    struct arena *arena;
    struct schema schema;
    struct index *index; /* The one in hand, and the query as compiled for it. */
    const struct query *query;
    struct sort *sorts;
    struct hit *hits, after;
    size_t sort_count, hit_count, total, window;
};

static bool add_sort(struct search *search, const char *name, const char *order,
                     struct error *err) {
    struct sort sort = {.descending = word_in(order, "desc DESC")};
    if (!sort.descending && !word_in(order, "asc ASC"))
        return argument_error(err, "the order of [%s] must be asc or desc", name);
    if (!word_in(name, "_doc _score")) {
        sort.field = field_find(search->arena, &search->schema, name, err);
        if (!sort.field) return false;
        if (sort.field->kind == FIELD_TEXT || sort.field->kind >= FIELD_OBJECT)
            return argument_error(err, "cannot sort on [%s], of type [%s]; use a keyword field",
                                  name, sort.field->type);
    }
    ARENA_PUSH(search->arena, search->sorts, search->sort_count, sort);
    return true;
}

/* `field`, `field:desc,other`, {field: order}, {field: {order}}, or a list of those. */
static bool add_sorts(struct search *search, const struct doc *spec, struct error *err) {
    for (struct str rest = str_of(doc_text(spec, NULL)), part, name; str_split(&rest, ',', &part);)
        if (!str_split(&part, ':', &name) ||
            !add_sort(search, arena_copy(search->arena, name).data,
                      part.data ? arena_copy(search->arena, part).data : "asc", err))
            return false;
    DOC_EACH(item, spec) {
        if (spec->type == DOC_MAP && item->type == DOC_MAP &&
            !keys_known(item, "field_sort", "order unmapped_type", err))
            return false;
        if (!(spec->type == DOC_LIST
                  ? add_sorts(search, item, err)
                  : add_sort(search, item->key,
                             doc_text(doc_get(item, "order"), doc_text(item, "asc")), err)))
            return false;
    }
    return true;
}

static int compare_hits(const void *a, const void *b, void *argument) {
    const struct search *search = argument;
    const struct hit *x = a, *y = b;
    for (size_t i = 0; i < search->sort_count; i++) {
        int order = value_is_null(x->keys[i]) - value_is_null(y->keys[i]);
        if (!order)
            order = typed_compare(x->keys[i], y->keys[i]) * (search->sorts[i].descending ? -1 : 1);
        if (order) return order;
    }
    return (x->arrival > y->arrival) - (x->arrival < y->arrival);
}

static bool add_hit(struct search *search, const struct document *document, struct arena *page,
                    struct error *err) {
    if (!search->window || (!search->sort_count && search->hit_count >= search->window))
        return true;
    struct hit hit = {search->index, arena_copy(search->arena, document->id), search->total,
                      ARENA_ARRAY(search->arena, struct value, search->sort_count)};
    for (size_t i = 0; i < search->sort_count; i++) {
        struct value key = value_int((int64_t)search->total);
        struct values values = {&key, 1};
        if (search->sorts[i].field &&
            !field_values(search->sorts[i].field, document, page, &values, err))
            return false;
        sort_values(&values, false);
        key = values.count ? values.items[search->sorts[i].descending ? values.count - 1 : 0]
                           : NULL_VALUE;
        hit.keys[i] = key.type == VALUE_TIME ? value_int(floor_divide(key.integer, 1000))
                                             : value_copy(search->arena, key);
    }
    if (!search->after.keys || compare_hits(&hit, &search->after, search) > 0)
        ARENA_PUSH(search->arena, search->hits, search->hit_count, hit);
    return true;
}

static bool match(void *argument, const struct stored *stored, struct arena *scratch,
                  struct error *err) {
    struct search *search = argument;
    bool matched;
    if (!query_match(search->query, &stored->document, scratch, &matched, err) ||
        (matched && !add_hit(search, &stored->document, scratch, err)))
        return false;
    search->total += matched;
    return true;
}

static bool scan_index(struct search *search, const struct index_view *view, const struct doc *spec,
                       struct error *err) {
    struct schema schema = {doc_get(view->meta, "mappings"), search->schema.runtime};
    search->index = view->index;
    search->query = query_compile(search->arena, spec, &schema, clock_wall_us(), err);
    /* With the index to itself, a search sees each document once, and each transaction whole. */
    return search->query && index_begin(view->index, err) &&
           index_end(view->index, index_scan(view->index, INT64_MAX, match, search, err), err);
}

static bool run_search(struct request *request, const struct doc *body, struct search *search,
                       struct error *err) {
    struct index_views views;
    if (!request_indices(request, &views, err)) return false;
    search->schema =
        (struct schema){indices_mappings(views, request->arena), doc_get(body, "runtime_mappings")};
    if (!add_sorts(search, doc_get(body, "sort"), err) ||
        !add_sorts(search, doc_get(request->query, "sort"), err))
        return false;
    const struct doc *after = doc_get(body, "search_after");
    if (after && (!after->count || after->count != search->sort_count))
        return argument_error(err, "[search_after] needs one value for each field of [sort]");
    if (after)
        search->after = (struct hit){
            .arrival = SIZE_MAX, .keys = ARENA_ARRAY(search->arena, struct value, after->count)};
    for (size_t i = 0; after && i < after->count; i++)
        search->after.keys[i] = value_of_doc(search->arena, after->items[i]);
    for (size_t i = 0; i < views.count; i++)
        if (!scan_index(search, &views.items[i], doc_get(body, "query"), err)) return false;
    if (search->hit_count)
        qsort_r(search->hits, search->hit_count, sizeof *search->hits, compare_hits, search);
    return true;
}

static void write_hit(struct buffer *out, const struct search *search, const struct hit *hit,
                      const struct document *document, bool with_source) {
    buffer_add_text(out, "{\"_index\":");
    add_json_string(out, document->index);
    buffer_add_text(out, ",\"_id\":");
    add_json_string(out, document->id);
    buffer_printf(out, ",\"_score\":%s", search->sort_count ? "null" : "1.0");
    if (with_source) buffer_printf(out, ",\"_source\":%.*s", STR_ARG(document->source));
    for (size_t i = 0; i < search->sort_count; i++) {
        buffer_add_text(out, i ? "," : ",\"sort\":[");
        value_add_json(out, hit->keys[i]);
    }
    buffer_add_text(out, search->sort_count ? "]}" : "}");
}

static const struct doc *setting(const struct request *request, const struct doc *body,
                                 const char *name) {
    return doc_get(doc_get(request->query, name) ? request->query : body, name);
}

bool documents_search(struct request *request, struct response *response, struct error *err) {
    int64_t started_ms = clock_steady_ms();
    const struct doc *body = request_json(request, err);
    if (!body || !embedded_request(
                     request, "from size sort _source track_total_hits ignore_unavailable", err))
        return false;
    DOC_EACH(item, body) {
        if (!word_in(item->key,
                     "query sort from size search_after _source track_total_hits runtime_mappings"))
            return argument_error(err, "[%s] is not supported in a search of embedded indices",
                                  item->key);
    }
    const struct doc *source = setting(request, body, "_source");
    if (source && !word_in(doc_text(source, NULL), "true false"))
        return argument_error(err, "[_source] supports only true and false");
    int64_t from = doc_int(setting(request, body, "from"), 0),
            size = doc_int(setting(request, body, "size"), 10);
    if (from < 0 || size < 0 || from > WINDOW_MAX - size)
        return argument_error(
            err, "Result window is too large, from + size must be less than or equal to: [%d]",
            WINDOW_MAX);
    struct search search = {.arena = request->arena, .window = (size_t)(from + size)};
    if (!run_search(request, body, &search, err)) return false;
    struct buffer *out = &response->body;
    buffer_printf(
        out,
        "{\"took\":%lld,\"timed_out\":false," SHARDS
        ",\"hits\":{\"total\":{\"value\":%zu,\"relation\":\"eq\"},\"max_score\":null,\"hits\":[",
        (long long)(clock_steady_ms() - started_ms), search.total);
    for (size_t i = (size_t)from, written = 0; i < MIN(search.hit_count, search.window); i++) {
        struct stored stored;
        if (!index_get(search.hits[i].index, search.hits[i].id, request->arena, &stored, err))
            return false;
        if (!stored.document.source.data) continue; /* Deleted just now. */
        if (written++) buffer_add_char(out, ',');
        write_hit(out, &search, &search.hits[i], &stored.document, doc_bool(source, true));
    }
    buffer_add_text(out, "]}}\n");
    return true;
}

bool documents_count(struct request *request, struct response *response, struct error *err) {
    const struct doc *body = request_json(request, err);
    struct search search = {.arena = request->arena};
    if (!body || !embedded_request(request, "ignore_unavailable", err) ||
        !keys_known(body, "count", "query", err) || !run_search(request, body, &search, err))
        return false;
    buffer_printf(&response->body, "{\"count\":%zu," SHARDS "}\n", search.total);
    return true;
}
