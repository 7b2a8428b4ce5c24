/* manual_schema.c: a JSON Schema of pipeline files, for editors. */
#include "cli/manual.h"
#include "front/pipeline.h"

static struct doc *literal(struct arena *arena, const char *json) {
    struct error err;
    struct doc *doc = doc_parse(arena, str_of(json), &err);
    assert(doc);
    return doc;
}

/* ${name} stands for a value of any type. */
#define PARAMETER "{\"type\": \"string\", \"pattern\": \"\\\\$\\\\{\"}"
#define SCALAR "\"string\", \"number\", \"boolean\""

static struct doc *option_schema(struct arena *arena, const struct option_spec *row) {
    static const char *const shapes[] = {
        [OPTION_TEXT] = "{\"type\": [" SCALAR "]}",
        [OPTION_PATH] = "{\"type\": \"string\"}",
        [OPTION_BOOL] = "{\"anyOf\": [{\"type\": \"boolean\"}, " PARAMETER "]}",
        [OPTION_INT] = "{\"anyOf\": [{\"type\": \"integer\"}, " PARAMETER "]}",
        [OPTION_SIZE] = "{\"type\": [\"string\", \"integer\"]}",
        [OPTION_DURATION] = "{\"type\": [\"string\", \"integer\"]}",
        [OPTION_CHOICE] = "{\"anyOf\": [{\"enum\": []}, " PARAMETER "]}",
        [OPTION_NAMES] = "{\"type\": [\"array\", " SCALAR "]}",
        [OPTION_TEXT_MAP] = "{\"anyOf\": [{\"type\": \"object\"}, " PARAMETER "]}",
        [OPTION_EXPRESSION] = "{\"type\": [" SCALAR "]}",
        [OPTION_ANY] = "{}",
    };
    struct doc *schema = literal(arena, shapes[row->type]);
    for (size_t i = 0; row->type == OPTION_CHOICE && row->choices[i]; i++) {
        struct doc *choice = doc_new_text(arena, row->choices[i]);
        if (doc_bool(choice, true) == doc_bool(choice, false)) choice->type = DOC_BOOL;
        doc_push(arena, doc_get(doc_get(schema, "anyOf")->items[0], "enum"), choice);
    }
    if (row->help) doc_set_text(arena, schema, "description", row->help);
    return schema;
}

static struct doc *table_schema(struct arena *arena, const struct option_spec *table) {
    struct doc *schema = literal(arena, "{\"type\": [\"object\", \"null\"], \"properties\": {},"
                                        "\"required\": [], \"additionalProperties\": false}");
    struct doc *bare = NULL;
    for (struct option_walk walk = option_walk(table); option_next(&walk);) {
        const struct option_spec *row = walk.row;
        doc_set(arena, doc_get(schema, "properties"), row->name, option_schema(arena, row));
        if (row->required)
            doc_push(arena, doc_get(schema, "required"), doc_new_text(arena, row->name));
        if (row->bare) bare = option_schema(arena, row);
    }
    if (!bare) return schema;
    struct doc *either = doc_new(arena, DOC_MAP), *forms = doc_set_list(arena, either, "anyOf");
    doc_push(arena, forms, bare);
    doc_push(arena, forms, schema);
    return either;
}

static struct doc *stage_schema(struct arena *arena, enum role role) {
    struct doc *schema = literal(
        arena,
        "{\"type\": [\"object\", \"string\"], \"additionalProperties\": false, \"properties\": {"
        "\"id\": {\"type\": \"string\", \"description\": \"A name that `from` can use.\"},"
        "\"from\": {\"type\": [\"string\", \"array\"], \"description\": \"What it reads.\"}}}");
    struct doc *properties = doc_get(schema, "properties");
    if (role == ROLE_ORIGIN) doc_remove(properties, "from");
    for (const struct stage_type *const *type = registry_list(role); *type; type++) {
        if ((*type)->internal) continue;
        const struct option_spec of_origin[] = {
            {.include = origin_common_options}, {.include = (*type)->options}, {0}};
        struct doc *stage = table_schema(arena, role == ROLE_ORIGIN ? of_origin : (*type)->options);
        doc_set_text(arena, stage, "description", (*type)->summary);
        doc_set(arena, properties, (*type)->name, stage);
    }
    return schema;
}

static void set_list_of(struct arena *arena, struct doc *schema, const char *key,
                        struct doc *item) {
    struct doc *list = doc_get(doc_get(schema, "properties"), key);
    doc_set_text(arena, list, "type", "array");
    doc_set(arena, list, "items", item);
}

struct doc *manual_schema(struct arena *arena) {
    struct doc *schema = table_schema(arena, pipeline_options);
    doc_set_text(arena, schema, "$schema", "http://json-schema.org/draft-07/schema#");
    doc_set_text(arena, schema, "title", "Weir pipeline");
    doc_set_text(arena, schema, "type", "object");
    set_list_of(arena, schema, "origins", stage_schema(arena, ROLE_ORIGIN));
    set_list_of(arena, schema, "processors", stage_schema(arena, ROLE_PROCESSOR));
    set_list_of(arena, schema, "destinations", stage_schema(arena, ROLE_DESTINATION));
    set_list_of(arena, schema, "tests", table_schema(arena, pipeline_test_options));
    return schema;
}
