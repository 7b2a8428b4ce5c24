/* route.c: finding a request's route, and the helpers that handlers share. */
#include "base/text.h"
#include "server/router.h"
#include <inttypes.h>

#define API(name) extern const struct api api_##name;
#include "server/apis.def"
#undef API
#define API(name) &api_##name,
const struct api *const all_apis[] = {
#include "server/apis.def"
    NULL};

bool request_flag(const struct request *request, const char *name, bool fallback) {
    const char *text = request_query(request, name, NULL);
    return text ? strcmp(text, "false") != 0 : fallback;
}

bool request_int(const struct request *request, const char *name, int64_t least, int64_t most,
                 int64_t *number, struct error *err) {
    const char *text = request_query(request, name, NULL);
    if (!text || (str_to_int(str_of(text), number) && *number >= least && *number <= most))
        return true;
    return error_http(err, 400, NULL, "\"%s\" must be a whole number from %" PRId64 " to %" PRId64,
                      name, least, most);
}

struct doc *request_json(struct request *request, struct error *err) {
    if (!str_trim(request->body).size) return doc_new(request->arena, DOC_MAP);
    struct doc *body = doc_parse(request->arena, request->body, err);
    if (doc_is(body, DOC_MAP)) return body;
    error_http(err, 400, "x_content_parse_exception", "%s",
               body ? "the body must be a JSON object" : err->message);
    return NULL;
}

bool respond_json(struct response *response, const struct doc *doc) {
    doc_write(&response->body, doc);
    buffer_add_char(&response->body, '\n');
    return true;
}

void write_plain_error(const struct request *request, const struct error *err,
                       struct response *response) {
    struct arena *arena = request->arena;
    struct doc *body = doc_new(arena, DOC_MAP);
    doc_set_text(arena, body, "message", err->message);
    doc_set_int(arena, body, "code", response->status);
    if (*err->hint) doc_set_text(arena, body, "hint", err->hint);
    if (err->line) doc_set_int(arena, body, "line", err->line);
    if (err->line) doc_set_int(arena, body, "column", err->column);
    respond_json(response, body);
}

static int hex_digit(char c) {
    const char *digits = "0123456789abcdef",
               *found = c ? strchr(digits, c >= 'A' && c <= 'F' ? c + 32 : c) : NULL;
    return found ? (int)(found - digits) : -1;
}

/* %00 stays as it is spelt, so that no name is cut short. */
struct str percent_decode(struct arena *arena, struct str text) {
    char *out = arena_alloc(arena, text.size + 1);
    size_t size = 0;
    for (size_t i = 0; i < text.size; i++) {
        int high = text.data[i] == '%' && i + 2 < text.size ? hex_digit(text.data[i + 1]) : -1,
            low = high < 0 ? -1 : hex_digit(text.data[i + 2]);
        bool escape = low >= 0 && high + low > 0;
        out[size++] = (char)(escape ? high * 16 + low : text.data[i]);
        i += escape ? 2 : 0;
    }
    out[size] = 0;
    return (struct str){out, size};
}

static struct str without_slashes(const char *path) {
    struct str rest = str_of(path + (*path == '/'));
    if (str_ends(rest, STR("/"))) rest.size--;
    return rest.size ? rest : (struct str){0};
}

/* A bit for each literal part, the first highest, and 1 more; 0 if the path does not match. */
static uint64_t match(const char *pattern, struct request *request, bool capture) {
    struct str wanted = without_slashes(pattern), given = without_slashes(request->path), part,
               segment;
    uint64_t score = 1;
    for (unsigned bit = 60; str_split(&wanted, '/', &part); bit--) {
        if (!str_split(&given, '/', &segment) || !segment.size) return 0;
        if (part.data[0] != '{' && !str_equal(part, segment)) return 0;
        if (part.data[0] != '{') score |= 1ULL << bit;
        if (part.data[0] == '{' && capture)
            doc_set(request->arena, request->parts,
                    arena_copy(request->arena, (struct str){part.data + 1, part.size - 2}).data,
                    doc_new_str(request->arena, percent_decode(request->arena, segment)));
    }
    return given.data ? 0 : score;
}

/* 2 for its own method, 1 for a GET that can answer a HEAD. */
static unsigned method_fit(const struct route *route, const char *method) {
    unsigned fit = 0;
    for (struct str rest = str_of(route->methods), name; str_split(&rest, ' ', &name);)
        fit = str_is(name, method)
                  ? 2
                  : MAX(fit, (unsigned)(str_is(name, "GET") && !strcmp(method, "HEAD")));
    return fit;
}

struct routing route_find(struct request *request) {
    struct routing found = {0};
    uint64_t best = 0;
    for (const struct api *const *api = all_apis; *api; api++) {
        for (const struct route *route = (*api)->routes; route->pattern; route++) {
            uint64_t score = match(route->pattern, request, false);
            unsigned fit = method_fit(route, request->method);
            if (!score || score * 4 + fit <= best) continue;
            best = score * 4 + fit;
            found = (struct routing){*api, fit ? route : NULL};
        }
    }
    if (found.route) match(found.route->pattern, request, true);
    return found;
}

void route_fail(const struct api *api, const struct request *request, const struct error *err,
                struct response *response) {
    bool is_http = err->status >= 400 && err->status < 600;
    response->status = is_http                                ? err->status
                       : err->error_class == ERROR_DEFINITION ? 400
                       : err->error_class == ERROR_TEMPORARY  ? 503
                                                              : 500;
    response->content_type = "application/json";
    response->body.size = 0;
    (api ? api->write_error : write_plain_error)(request, err, response);
}
