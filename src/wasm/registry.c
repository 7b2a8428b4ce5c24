/* registry.c: the import module `redpanda_schema_registry`, on a registry's HTTP API. */
#include "base/text.h"
#include "wasm/guest.h"

#define LATEST_FRESH_MS 5000
#define CACHED_MAX 4096

enum { NO_REGISTRY = -1, REFUSED = -2 };

static const char *const schema_types[] = {"AVRO", "PROTOBUF", "JSON"};

struct cached_schema {
    struct buffer encoded;
    int64_t fetched_ms;
};

static void forget_schemas(struct wasm_host *host) {
    for (size_t i = 0; i < host->schemas.count; i++) {
        struct cached_schema *cached = host->schemas.entries[i].value;
        buffer_release(&cached->encoded);
        free(cached);
    }
    map_release(&host->schemas);
}

void registry_release(struct wasm_host *host) {
    forget_schemas(host);
    http_client_close(host->registry);
}

/* NULL if the registry says no. One that cannot answer fails the checkpoint, not the record. */
static struct doc *ask(struct wasm_host *host, const struct http_request *request,
                       struct arena *arena) {
    struct error err;
    struct http_response response = {0};
    struct http_options options = {.url = host->settings->schema_registry,
                                   .aborted = host->settings->aborted};
    if (!host->registry) host->registry = http_client_open(&options, &err);
    bool ok = host->registry && http_send(host->registry, request, &response, &err);
    int status = response.status;
    if (ok && (status >= 500 || status == 429 || status == 401 || status == 403))
        ok = error_set(&err, status == 401 || status == 403 ? ERROR_IRRECOVERABLE : ERROR_TEMPORARY,
                       "it answered with status %d", status);
    struct doc *answer = ok && status / 100 == 2
                             ? doc_parse(arena, arena_copy(arena, buffer_str(&response.body)), &err)
                             : NULL;
    buffer_release(&response.body);
    if (ok) return answer;
    error_prefix(&err, "schema registry");
    host->outside = err;
    guest_fail(host, "the schema registry failed");
    return NULL;
}

static void put_definition(struct buffer *out, const struct doc *answer) {
    int64_t type = 0;
    for (size_t i = 0; i < COUNT_OF(schema_types); i++)
        if (!strcmp(doc_text(doc_get(answer, "schemaType"), ""), schema_types[i]))
            type = (int64_t)i;
    buffer_put_int(out, type);
    buffer_put_str(out, str_of(doc_text(doc_get(answer, "schema"), "")));
    const struct doc *references = doc_get(answer, "references");
    buffer_put_int(out, references ? (int64_t)references->count : 0);
    DOC_EACH(reference, references) {
        buffer_put_str(out, str_of(doc_text(doc_get(reference, "name"), "")));
        buffer_put_str(out, str_of(doc_text(doc_get(reference, "subject"), "")));
        buffer_put_int(out, doc_int(doc_get(reference, "version"), 0));
    }
}

static const struct buffer *look_up(struct wasm_host *host, const char *path, bool is_subject,
                                    bool may_refresh) {
    struct cached_schema *cached = map_get(&host->schemas, str_of(path));
    if (cached && (!may_refresh || clock_steady_ms() - cached->fetched_ms < LATEST_FRESH_MS))
        return &cached->encoded;
    struct arena arena = {0};
    const struct doc *answer = ask(host, &(struct http_request){.path = path}, &arena);
    if (answer) {
        if (!cached && host->schemas.count >= CACHED_MAX) forget_schemas(host);
        if (!cached)
            map_entry(&host->schemas, str_of(path))->value = cached = NEW(struct cached_schema);
        cached->fetched_ms = clock_steady_ms();
        cached->encoded.size = 0;
        if (is_subject) {
            buffer_put_int(&cached->encoded, doc_int(doc_get(answer, "id"), 0));
            buffer_put_int(&cached->encoded, doc_int(doc_get(answer, "version"), 0));
        }
        put_definition(&cached->encoded, answer);
    }
    arena_release(&arena);
    return answer ? &cached->encoded : NULL;
}

static bool add_subject_path(struct wasm_host *host, const union wasmtime_raw *arguments,
                             struct buffer *path) {
    struct str subject = {guest_bytes(host, arguments[0].u32, arguments[1].u32), arguments[1].u32};
    if (!subject.data || !subject.size || str_is(subject, ".") || str_is(subject, ".."))
        return false;
    buffer_add_text(path, "/subjects/");
    add_percent_encoded(path, subject);
    buffer_add_text(path, "/versions");
    return true;
}

/* Only the call that asks for the size refreshes, so the fetch after it gets what was measured. */
static int32_t get(struct wasm_host *host, const union wasmtime_raw *arguments, bool is_subject,
                   bool only_size) {
    if (!host->settings->schema_registry) return NO_REGISTRY;
    struct buffer path = {0};
    bool is_latest = is_subject && arguments[2].i32 == -1,
         ok = !is_subject || add_subject_path(host, arguments, &path);
    if (!is_subject)
        buffer_printf(&path, "/schemas/ids/%d", arguments[0].i32);
    else if (is_latest)
        buffer_add_text(&path, "/latest");
    else
        buffer_printf(&path, "/%d", arguments[2].i32);
    const struct buffer *found =
        ok ? look_up(host, buffer_text(&path), is_subject, is_latest && only_size) : NULL;
    buffer_release(&path);
    if (!found) return REFUSED;
    const union wasmtime_raw *target = arguments + (is_subject ? 3 : 1);
    if (only_size) {
        guest_store(host, target[0].u32, (int64_t)found->size, 4);
        return 0;
    }
    char *out = guest_bytes(host, target[0].u32, target[1].u32);
    if (!out || found->size > target[1].u32) return REFUSED;
    memcpy(out, found->data, found->size);
    return (int32_t)found->size;
}

static int32_t definition_size(struct wasm_host *host, const union wasmtime_raw *arguments) {
    return get(host, arguments, false, true);
}

static int32_t definition_get(struct wasm_host *host, const union wasmtime_raw *arguments) {
    return get(host, arguments, false, false);
}

static int32_t subject_size(struct wasm_host *host, const union wasmtime_raw *arguments) {
    return get(host, arguments, true, true);
}

static int32_t subject_get(struct wasm_host *host, const union wasmtime_raw *arguments) {
    return get(host, arguments, true, false);
}

static struct doc *parse_definition(struct str bytes, struct arena *arena) {
    struct cursor cursor = cursor_of(bytes);
    int64_t type = cursor_int(&cursor);
    if (type < 0 || type >= (int64_t)COUNT_OF(schema_types)) return NULL;
    struct doc *body = doc_new(arena, DOC_MAP),
               *references = doc_set_list(arena, body, "references");
    doc_set_text(arena, body, "schemaType", schema_types[type]);
    doc_set(arena, body, "schema", doc_new_str(arena, cursor_str(&cursor)));
    int64_t count = cursor_int(&cursor);
    if (count > CACHED_MAX) return NULL;
    for (; count > 0 && !cursor.failed; count--) {
        struct doc *reference = doc_push(arena, references, doc_new(arena, DOC_MAP));
        doc_set(arena, reference, "name", doc_new_str(arena, cursor_str(&cursor)));
        doc_set(arena, reference, "subject", doc_new_str(arena, cursor_str(&cursor)));
        doc_set_int(arena, reference, "version", cursor_int(&cursor));
    }
    return cursor.failed ? NULL : body;
}

static int32_t subject_create(struct wasm_host *host, const union wasmtime_raw *arguments) {
    if (!host->settings->schema_registry) return NO_REGISTRY;
    struct arena arena = {0};
    struct buffer path = {0};
    struct str bytes = {guest_bytes(host, arguments[2].u32, arguments[3].u32), arguments[3].u32};
    const struct doc *body = bytes.data && add_subject_path(host, arguments, &path)
                                 ? parse_definition(bytes, &arena)
                                 : NULL;
    int64_t id = -1;
    if (body) {
        struct http_request request = {.method = "POST",
                                       .path = buffer_text(&path),
                                       .body = str_of(doc_json(&arena, body)),
                                       .content_type = "application/vnd.schemaregistry.v1+json"};
        id = doc_int(doc_get(ask(host, &request, &arena), "id"), -1);
    }
    buffer_release(&path);
    arena_release(&arena);
    if (id < 0) return REFUSED;
    forget_schemas(host);
    guest_store(host, arguments[4].u32, id, 4);
    return 0;
}

static const struct import imports[] = {
    {"check_abi_version_0", ":", import_nothing},
    {"get_schema_definition_len", "ii:i", definition_size},
    {"get_schema_definition", "iii:i", definition_get},
    {"get_subject_schema_len", "iiii:i", subject_size},
    {"get_subject_schema", "iiiii:i", subject_get},
    {"create_subject_schema", "iiiii:i", subject_create},
    /* As the Rust SDK named them before 1.0.2. */
    {"get_schema_subject_len", "iiii:i", subject_size},
    {"get_schema_subject", "iiiii:i", subject_get},
    {0},
};
const struct import_module registry_module = {"redpanda_schema_registry", imports};
