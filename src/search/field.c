/* field.c: finding a field in the mappings, and its values in a document. */
#include "search/field.h"
#include "base/json.h"
#include "base/number.h"
#include "base/text.h"
#include "search/script.h"
#include <arpa/inet.h>
#include <math.h>

enum field_kind field_kind_of(const char *type) {
    static const char *const types[] = {
        [FIELD_KEYWORD] = "keyword constant_keyword wildcard version",
        [FIELD_TEXT] = "text match_only_text",
        [FIELD_IP] = "ip",
        [FIELD_INTEGER] = "long integer short byte",
        [FIELD_FLOAT] = "double float half_float scaled_float",
        [FIELD_DATE] = "date date_nanos",
        [FIELD_BOOLEAN] = "boolean",
        [FIELD_OBJECT] = "object",
        [FIELD_OTHER] = "flattened nested geo_point geo_shape binary unsigned_long dense_vector "
                        "histogram alias"};
    for (size_t kind = FIELD_KEYWORD; kind < COUNT_OF(types); kind++)
        if (word_in(type, types[kind])) return (enum field_kind)kind;
    return FIELD_UNMAPPED;
}

/* Sets *suffix to the length of the part of the name that is not in the source. */
static const struct doc *find_mapping(const struct doc *parent, struct str name, size_t *suffix) {
    DOC_EACH(item, doc_get(parent, "properties")) {
        struct str key = str_of(item->key);
        if (str_equal(key, name)) return item;
        if (!str_starts(name, key) || name.data[key.size] != '.') continue;
        struct str rest = {name.data + key.size + 1, name.size - key.size - 1};
        const struct doc *found = doc_get(doc_get(item, "fields"), rest.data);
        if (found) *suffix = rest.size + 1;
        if (found || (found = find_mapping(item, rest, suffix))) return found;
        if (str_is(str_of(doc_text(doc_get(item, "type"), "")), "flattened")) return item;
    }
    return NULL;
}

static void take_mapping(struct field *field, const struct doc *mapping) {
    field->type = doc_text(doc_get(mapping, "type"), "object");
    if (!strcmp(field->type, "flattened") && !str_ends(field->path, str_of(mapping->key)))
        field->type = "keyword";
    field->kind = field_kind_of(field->type);
    field->format = doc_text(doc_get(mapping, "format"), NULL);
    field->ignore_above = doc_int(doc_get(mapping, "ignore_above"), 0);
    field->single = word_in(field->type, "float half_float");
    field->constant = doc_get(mapping, "value");
    field->null_value = doc_get(mapping, "null_value");
}

static bool take_runtime(struct arena *arena, const struct schema *schema,
                         const struct doc *runtime, struct field *field, struct error *err) {
    if (!keys_known(runtime, field->name, "type script format", err)) return false;
    take_mapping(field, runtime);
    if (!word_in(field->type, "keyword long double date boolean ip"))
        return error_http(err, 400, "mapper_parsing_exception",
                          "No handler for type [%s] declared on runtime field [%s]", field->type,
                          field->name);
    if (!doc_get(runtime, "script")) return true;
    /* Its script sees the runtime fields that come before it, which rules out a cycle. */
    struct doc *earlier = ARENA_NEW(arena, struct doc);
    *earlier = *schema->runtime;
    while (earlier->items[--earlier->count] != runtime) {
    }
    struct schema *inner = ARENA_NEW(arena, struct schema);
    *inner = (struct schema){schema->mappings, earlier};
    field->script = script_compile(arena, doc_get(runtime, "script"), inner, NULL, err);
    return field->script;
}

const struct field *field_find(struct arena *arena, const struct schema *schema, const char *name,
                               struct error *err) {
    struct field *field = ARENA_NEW(arena, struct field);
    field->name = name = arena_strdup(arena, name);
    field->path = str_of(name);
    const struct doc *runtime = doc_get(schema->runtime, name);
    if (runtime) return take_runtime(arena, schema, runtime, field, err) ? field : NULL;
    if (word_in(name, "_id _index")) {
        field->kind = FIELD_KEYWORD;
        field->type = "keyword";
    } else if (!schema->mappings) {
        field->kind = FIELD_LOOSE;
        if (str_ends(field->path, STR(".keyword"))) field->path.size -= strlen(".keyword");
    } else {
        size_t suffix = 0;
        const struct doc *mapping = find_mapping(schema->mappings, field->path, &suffix);
        if (doc_text(doc_get(mapping, "path"), NULL)) {
            field->path = str_of(doc_get(mapping, "path")->text);
            mapping = find_mapping(schema->mappings, field->path, &suffix);
        }
        field->path.size -= suffix;
        if (mapping) take_mapping(field, mapping);
    }
    return field;
}

static bool to_double(struct value value, double *out) {
    return (value_to_double(value, out) ||
            (value.type == VALUE_TEXT && parse_double(str_trim(value_str(value)), out))) &&
           isfinite(*out);
}

static bool to_integer(struct value value, int64_t *out) {
    double real;
    if (value.type == VALUE_INT) *out = value.integer;
    if (value.type == VALUE_INT || (value.type == VALUE_TEXT && str_to_int(value_str(value), out)))
        return true;
    if (!to_double(value, &real) || fabs(real) >= 0x1p63) return false;
    *out = (int64_t)real;
    return true;
}

static bool to_address(struct str text, struct arena *arena, struct value *out) {
    const char *spelt = arena_copy(arena, text).data;
    char address[16], *shown = arena_alloc(arena, INET6_ADDRSTRLEN);
    int family = strchr(spelt, ':') ? AF_INET6 : AF_INET;
    if (inet_pton(family, spelt, address) != 1) return false;
    *out = value_text(str_of(inet_ntop(family, address, shown, INET6_ADDRSTRLEN)));
    return true;
}

bool field_convert(const struct field *field, struct value value, struct arena *arena,
                   struct value *out) {
    *out = value;
    if (field->kind == FIELD_OTHER) return true;
    if (value.type >= VALUE_LIST || field->kind == FIELD_OBJECT)
        return field->kind == FIELD_OBJECT && value.type == VALUE_OBJECT;
    int64_t integer = value.integer;
    double real;
    switch (field->kind) {
    case FIELD_KEYWORD:
    case FIELD_TEXT:
        if (value.type != VALUE_TEXT) *out = value_text(value_to_text(arena, value));
        return true;
    case FIELD_IP: return to_address(value_to_text(arena, value), arena, out);
    case FIELD_INTEGER:
        if (!to_integer(value, &integer)) return false;
        *out = value_int(integer);
        return true;
    case FIELD_FLOAT:
        if (!to_double(value, &real)) return false;
        *out = value_float(field->single ? (double)(float)real : real);
        return isfinite(out->real);
    case FIELD_DATE:
        if (value.type != VALUE_TIME &&
            !date_parse(value_to_text(arena, value), field->format, (struct zone){0}, &integer))
            return false;
        *out = value_time(floor_to(integer, 1000));
        return true;
    case FIELD_BOOLEAN:
        if (value.type != VALUE_TEXT) return value.type == VALUE_BOOL;
        *out = value_bool(str_is(value_str(value), "true"));
        return out->integer || !value.size || str_is(value_str(value), "false");
    default: return value.type != VALUE_NUMBER || value_to_number(value, out);
    }
}

static bool is_too_long(const struct field *field, struct value value) {
    if (!field->ignore_above || value.type != VALUE_TEXT || value.size <= field->ignore_above)
        return false;
    int64_t characters = 0;
    for (uint32_t i = 0; i < value.size; i++) characters += (value.text[i] & 0xC0) != 0x80;
    return characters > field->ignore_above;
}

static void keep(const struct field *field, struct value value, struct arena *arena,
                 struct values *out) {
    if (value_is_null(value)) value = value_of_doc(arena, field->null_value);
    if (!value_is_null(value) && field_convert(field, value, arena, &value) &&
        !is_too_long(field, value))
        ARENA_PUSH(arena, out->items, out->count, value);
}

/* A dot in the path may be a step down, or part of a key. */
static void collect(const struct field *field, struct str json, struct str path,
                    struct arena *arena, struct values *out) {
    if (*json.data != '[' && !path.size) {
        keep(field, value_from_json(arena, json), arena, out);
        return;
    }
    if (*json.data != '[' && *json.data != '{') return;
    for (struct json_walk walk = json_walk(json); json_next(&walk);) {
        if (!walk.is_object) {
            collect(field, walk.item, path, arena, out);
            continue;
        }
        struct str key = json_unescape(arena, walk.key);
        if (!str_starts(path, key)) continue;
        if (key.size == path.size) {
            collect(field, walk.item, (struct str){0}, arena, out);
            return;
        }
        if (path.data[key.size] == '.')
            collect(field, walk.item,
                    (struct str){path.data + key.size + 1, path.size - key.size - 1}, arena, out);
    }
}

bool field_values(const struct field *field, const struct document *document, struct arena *arena,
                  struct values *out, struct error *err) {
    *out = (struct values){0};
    if (field->script) {
        struct values emitted = {0};
        if (!script_run(field->script, document, NULL, arena, &emitted, err)) return false;
        for (size_t i = 0; i < emitted.count; i++) keep(field, emitted.items[i], arena, out);
        return out->count == emitted.count ||
               argument_error(err, "the script of runtime field [%s] gave a value that is no [%s]",
                              field->name, field->type);
    }
    if (field->constant)
        keep(field, value_of_doc(arena, field->constant), arena, out);
    else if (str_equal(field->path, STR("_id")))
        keep(field, value_text(document->id), arena, out);
    else if (str_equal(field->path, STR("_index")))
        keep(field, value_text(document->index), arena, out);
    else if (field->kind != FIELD_UNMAPPED)
        collect(field, document->source, field->path, arena, out);
    return true;
}

struct value value_of_doc(struct arena *arena, const struct doc *doc) {
    if (doc_is(doc, DOC_TEXT)) return value_text((struct str){doc->text, doc->size});
    return doc ? value_from_json(arena, str_of(doc_json(arena, doc))) : NULL_VALUE;
}

struct doc *doc_of_value(struct arena *arena, struct value value) {
    if (value.type == VALUE_TEXT) return doc_new_str(arena, value_str(value));
    struct buffer json = {0};
    struct error ignored;
    value_add_json(&json, value);
    struct doc *doc = doc_parse(arena, arena_copy(arena, buffer_str(&json)), &ignored);
    buffer_release(&json);
    return doc ? doc : doc_new(arena, DOC_NULL);
}

int typed_compare(struct value a, struct value b) {
    if (a.type == VALUE_TEXT && b.type == VALUE_TEXT)
        return str_compare(value_str(a), value_str(b));
    return value_compare(a, b);
}

static int compare_values(const void *a, const void *b) {
    return typed_compare(*(const struct value *)a, *(const struct value *)b);
}

void sort_values(struct values *values, bool distinct) {
    if (values->count < 2) return;
    qsort(values->items, values->count, sizeof *values->items, compare_values);
    size_t kept = 1;
    for (size_t i = 1; i < values->count; i++)
        if (!distinct || typed_compare(values->items[kept - 1], values->items[i]))
            values->items[kept++] = values->items[i];
    values->count = kept;
}
