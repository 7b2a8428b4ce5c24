/* yaml.c: libyaml's events into a tree, with limits, and hints for YAML's usual traps. */
#include "front/yaml.h"
#include "base/io.h"
#include "base/json.h"
#include "base/map.h"
#include "base/text.h"
#include "format/charset.h"
#include <yaml.h>

#define MAP_KEYS_MAX 20000 /* Readers look a key up by going through them all. */
#define ANCHORS_MAX 1000

/* Gives the name of the encoding that the text seemed to have, if it is not valid in that. */
static const char *recode(struct buffer *text) {
    struct str bytes = buffer_str(text);
    enum encoding wide = utf16_encoding_of(bytes);
    if (!wide && utf8_valid(bytes)) return NULL;
    struct buffer utf8 = {0};
    struct arena arena = {0};
    bool ok;
    if (wide) {
        add_from_utf16(&utf8, &bytes, wide == ENCODING_UTF16BE);
        ok = !bytes.size && utf8_valid(buffer_str(&utf8));
    } else {
        buffer_add_str(&utf8, record_to_utf8(&arena, ENCODING_1252, bytes));
        ok = utf8.size;
    }
    arena_release(&arena);
    buffer_release(text);
    *text = utf8;
    return ok ? NULL : wide ? "UTF-16" : "Windows-1252";
}

bool definition_read(const char *path, struct buffer *text, struct error *err) {
    if (!io_read_file(path, DEFINITION_SIZE_MAX, text, err)) {
        err->error_class = ERROR_DEFINITION;
        return false;
    }
    const char *encoding = recode(text);
    if (encoding) return doc_error(NULL, err, "%s is not text in UTF-8 or %s", path, encoding);
    if (str_starts(buffer_str(text), BYTE_ORDER_MARK)) buffer_drop(text, BYTE_ORDER_MARK.size);
    return true;
}

struct str definition_line(struct str text, uint32_t number) {
    for (size_t start = 0, end; number && start <= text.size; start = end + 1) {
        for (end = start; end < text.size && text.data[end] != '\n' && text.data[end] != '\r';)
            end++;
        if (--number == 0) return (struct str){text.data + start, end - start};
        if (end + 1 < text.size && text.data[end] == '\r' && text.data[end + 1] == '\n') end++;
    }
    return (struct str){0};
}

enum doc_type yaml_plain_type(struct str text) {
    if (!text.size || str_is(text, "~") || str_equal_fold(text, STR("null"))) return DOC_NULL;
    if (str_equal_fold(text, STR("true")) || str_equal_fold(text, STR("false"))) return DOC_BOOL;
    return json_number_length(text) == text.size ? DOC_NUMBER : DOC_TEXT;
}

struct anchor {
    const char *name;
    const struct doc *doc;
};

struct loader {
    yaml_parser_t parser;
    yaml_event_t event; /* The one in hand. */
    struct str text;
    struct arena *arena;
    struct error *err;
    LIST(struct anchor) anchors;
    size_t aliased;
};

static bool contains(struct str text, const char *part) {
    return text.size && memmem(text.data, text.size, part, strlen(part));
}

static const char *syntax_hint(struct str text, uint32_t number, const char *problem) {
    struct str line = definition_line(text, number);
    if (contains(line, "\t")) return "YAML is indented with spaces, never tabs.";
    if (contains(line, "\u00a0") || contains(text, ":\u00a0"))
        return "There is a no-break space, as in text pasted from a page. Type a plain one.";
    if (str_starts(line, STR("```"))) return "Take out the ``` lines around the text.";
    if (contains(line, "{table}") || contains(line, "{checkpoint}") || contains(line, "${"))
        return "Put quotes around a value that starts with {, or that holds { inside [ ] or { }.";
    if (contains(line, ": '") || contains(line, ": \""))
        return "YAML takes a quote at the start of a value as its own. Put the whole expression in "
               "quotes of the other kind, as in \"'a' || b\". Inside \" \", write \\ as \\\\.";
    if (contains(line, ": *")) return "Put quotes around a value that starts with *.";
    if (strstr(problem, "mapping values"))
        return "Put quotes around a value that holds ': ', and check the indentation.";
    return "Check the indentation, and that each bracket and quote is closed.";
}

static bool place(struct error *err, yaml_mark_t mark) {
    err->line = (uint32_t)mark.line + 1;
    err->column = (uint32_t)mark.column + 1;
    return false;
}

static bool refuse(struct loader *loader, const char *message) {
    doc_error(NULL, loader->err, "%s", message);
    return place(loader->err, loader->event.start_mark);
}

static bool advance(struct loader *loader) {
    yaml_parser_t *parser = &loader->parser;
    yaml_event_delete(&loader->event);
    if (yaml_parser_parse(parser, &loader->event)) return true;
    const char *problem = parser->problem ? parser->problem : "out of memory";
    doc_error(NULL, loader->err, "not valid YAML: %s", problem);
    if (parser->error == YAML_READER_ERROR)
        return error_hint(loader->err, "See byte %zu.", parser->problem_offset + 1);
    place(loader->err, parser->problem_mark);
    return error_hint(loader->err, "%s", syntax_hint(loader->text, loader->err->line, problem));
}

static struct doc *load_scalar(struct loader *loader) {
    static const char styles[] = {[YAML_SINGLE_QUOTED_SCALAR_STYLE] = '\'',
                                  [YAML_DOUBLE_QUOTED_SCALAR_STYLE] = '"',
                                  [YAML_LITERAL_SCALAR_STYLE] = '|',
                                  [YAML_FOLDED_SCALAR_STYLE] = '>'};
    const yaml_event_t *event = &loader->event;
    struct str text = {(const char *)event->data.scalar.value, event->data.scalar.length};
    const char *tag = (const char *)event->data.scalar.tag;
    if (tag && strcmp(tag, YAML_STR_TAG) != 0) {
        refuse(loader, "YAML reads a leading ! as a tag, and only !!str is supported");
        error_hint(loader->err, "Put quotes around the value. In an expression, write NOT for !.");
        return NULL;
    }
    char style = styles[event->data.scalar.style];
    enum doc_type type = style || tag ? DOC_TEXT : yaml_plain_type(text);
    if (type == DOC_BOOL) text = text.size == 4 ? STR("true") : STR("false");
    struct doc *doc = doc_new_scalar(loader->arena, type, text);
    doc->style = style;
    return doc;
}

/* What a copy would cost, or more than the limit if it would nest too deeply. */
static size_t weigh(const struct doc *doc, unsigned depth) {
    size_t weight = depth > YAML_DEPTH_MAX ? YAML_ALIASED_MAX + 1 : 16 + doc->size;
    DOC_EACH(item, doc) weight += weigh(item, depth + 1) + str_of(item->key).size;
    return weight;
}

static struct doc *load_alias(struct loader *loader, unsigned depth) {
    for (size_t i = loader->anchors.count; i-- > 0;) {
        const struct anchor *anchor = &loader->anchors.items[i];
        if (strcmp(anchor->name, (const char *)loader->event.data.alias.anchor) != 0) continue;
        loader->aliased += weigh(anchor->doc, depth);
        if (loader->aliased <= YAML_ALIASED_MAX) return doc_copy(loader->arena, anchor->doc);
        refuse(loader, "the aliases expand to more than the limit of 4 MiB or 100 levels");
        return NULL;
    }
    refuse(loader, "this alias has no anchor before it");
    error_hint(loader->err, "Put quotes around a value that starts with *.");
    return NULL;
}

/* Inside [ ] or { } a comma ends a value, even in the middle of a call. */
static bool check_not_cut(const struct doc *item, struct error *err) {
    int open = 0;
    bool quoted = false;
    for (size_t i = 0; item->type == DOC_TEXT && !item->style && i < item->size; i++) {
        quoted ^= item->text[i] == '\'';
        if (!quoted) open += (item->text[i] == '(') - (item->text[i] == ')');
    }
    if (open <= 0) return true;
    doc_error(item, err, "this value ends before its parenthesis is closed");
    return error_hint(err, "Inside [ ] or { } a comma ends a value. Put quotes around it.");
}

static bool check_flow_map(const struct doc *map, struct error *err) {
    DOC_EACH(item, map) {
        if (item->type != DOC_NULL || item->size) continue;
        bool placeholder = !strcmp(item->key, "table") || !strcmp(item->key, "checkpoint");
        if (map->count == 1 && !placeholder) continue;
        if (map->count == 1) {
            doc_error(map, err, "YAML reads {%s} as a map", item->key);
            return error_hint(err, "Put quotes around it: \"{%s}\".", item->key);
        }
        doc_error(item, err, "'%s' has no value", item->key);
        return error_hint(err, "Inside { } a comma ends a value. Put quotes around one that holds "
                               "a comma, and a space after each colon.");
    }
    return true;
}

static struct doc *load_node(struct loader *loader, unsigned depth);

static bool add_key(struct map *keys, struct doc *key, struct error *err) {
    if (key->type >= DOC_LIST || strlen(key->text) != key->size)
        return doc_error(key, err, "a key must be plain text");
    if (!key->style && str_starts(str_of(key->text), STR("\u00a0")))
        return doc_error(key, err, "this line is indented with no-break spaces; type them again");
    struct map_entry *entry = map_entry(keys, str_of(key->text));
    const struct doc *earlier = entry->value;
    if (earlier)
        return doc_error(key, err, "the key '%s' is already given on line %u", key->text,
                         earlier->line);
    entry->value = key;
    return keys->count <= MAP_KEYS_MAX ||
           doc_error(key, err, "a map has more than the limit of %d keys", MAP_KEYS_MAX);
}

static struct doc *load_entry(struct loader *loader, struct map *keys, unsigned depth) {
    struct doc *key = load_node(loader, depth);
    if (!key || !add_key(keys, key, loader->err) || !advance(loader)) return NULL;
    struct doc *item = load_node(loader, depth);
    if (!item) return NULL;
    item->key = key->text;
    item->key_line = key->line;
    item->key_column = key->column;
    if (item->type == DOC_NULL && !item->size) {
        item->line = key->line;
        item->column = key->column;
    }
    return item;
}

static bool load_items(struct loader *loader, struct doc *parent, struct map *keys, bool flow,
                       unsigned depth) {
    bool is_map = parent->type == DOC_MAP;
    while (advance(loader)) {
        if (loader->event.type == (is_map ? YAML_MAPPING_END_EVENT : YAML_SEQUENCE_END_EVENT))
            return !(flow && is_map) || check_flow_map(parent, loader->err);
        struct doc *item = is_map ? load_entry(loader, keys, depth) : load_node(loader, depth);
        if (!item || (flow && !check_not_cut(item, loader->err))) return false;
        if (!is_map) item->key = NULL;
        doc_push(loader->arena, parent, item);
    }
    return false;
}

/* From the event in hand to the node's last one. */
static struct doc *load_node(struct loader *loader, unsigned depth) {
    const yaml_event_t *event = &loader->event;
    if (event->type == YAML_ALIAS_EVENT) return load_alias(loader, depth);
    bool is_scalar = event->type == YAML_SCALAR_EVENT;
    bool is_map = event->type == YAML_MAPPING_START_EVENT;
    const yaml_char_t *name = is_scalar ? event->data.scalar.anchor
                              : is_map  ? event->data.mapping_start.anchor
                                        : event->data.sequence_start.anchor;
    if (depth > YAML_DEPTH_MAX || (name && loader->anchors.count >= ANCHORS_MAX)) {
        refuse(loader, depth > YAML_DEPTH_MAX ? "nested deeper than the limit of 100 levels"
                                              : "more anchors than the limit of 1,000");
        return NULL;
    }
    const char *anchor = arena_strdup(loader->arena, (const char *)name);
    struct doc *doc =
        is_scalar ? load_scalar(loader) : doc_new(loader->arena, is_map ? DOC_MAP : DOC_LIST);
    if (!doc) return NULL;
    doc->line = (uint32_t)event->start_mark.line + 1;
    doc->column = (uint32_t)event->start_mark.column + 1;
    if (!is_scalar) {
        bool flow = is_map ? event->data.mapping_start.style == YAML_FLOW_MAPPING_STYLE
                           : event->data.sequence_start.style == YAML_FLOW_SEQUENCE_STYLE;
        struct map keys = {0};
        bool ok = load_items(loader, doc, &keys, flow, depth + 1);
        map_release(&keys);
        if (!ok) return NULL;
    }
    if (anchor) LIST_PUSH(loader->anchors, (struct anchor){anchor, doc});
    return doc;
}

static bool advance_twice(struct loader *loader) {
    return advance(loader) ? advance(loader) : false;
}

static struct doc *load_stream(struct loader *loader) {
    if (!advance_twice(loader)) return NULL;
    if (loader->event.type == YAML_STREAM_END_EVENT) return doc_new(loader->arena, DOC_NULL);
    struct doc *root = advance(loader) ? load_node(loader, 0) : NULL;
    if (!root || !advance_twice(loader)) return NULL;
    if (loader->event.type == YAML_STREAM_END_EVENT) return root;
    refuse(loader, "a second document starts here, and a file holds only one");
    return NULL;
}

struct doc *yaml_load(struct arena *arena, struct str text, struct error *err) {
    if (text.size > DEFINITION_SIZE_MAX) {
        doc_error(NULL, err, "the definition is longer than the limit of 4 MiB");
        return NULL;
    }
    if (!text.data) text = STR("");
    struct loader loader = {.text = text, .arena = arena, .err = err};
    yaml_parser_initialize(&loader.parser);
    yaml_parser_set_input_string(&loader.parser, (const unsigned char *)text.data, text.size);
    struct doc *root = load_stream(&loader);
    /* libyaml refuses some JSON, such as a pair of escaped surrogates. */
    struct error as_json;
    if (loader.parser.error && str_starts(str_trim(text), STR("{")))
        root = doc_parse(arena, text, &as_json);
    yaml_event_delete(&loader.event);
    yaml_parser_delete(&loader.parser);
    free(loader.anchors.items);
    return root;
}
