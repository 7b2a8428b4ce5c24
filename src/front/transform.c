/* transform.c: topic, module, topics. */
#include "front/transform.h"
#include "base/text.h"
#include "wasm/host.h"

#define NAME_BYTES_MAX 128

struct request {
    const char *name, *input_topic;
    struct names output_topics;
    const struct doc *environment, *offset;
    int compression, on_error;
    int64_t memory, timeout;
};

static const struct option_spec request_options[] = {
    {OPTION(struct request, name, OPTION_TEXT), .required = true},
    {OPTION(struct request, input_topic, OPTION_TEXT), .required = true},
    {OPTION(struct request, output_topics, OPTION_NAMES), .required = true},
    {OPTION(struct request, environment, OPTION_ANY)},
    {OPTION(struct request, offset, OPTION_ANY)},
    {OPTION(struct request, compression, OPTION_CHOICE),
     .choices = (const char *const[]){"none", "gzip", "snappy", "lz4", "zstd", NULL}},
    {OPTION(struct request, on_error, OPTION_CHOICE),
     .choices = (const char *const[]){"reject", "retry", NULL}},
    {OPTION(struct request, memory, OPTION_SIZE)},
    {OPTION(struct request, timeout, OPTION_DURATION)},
    {0},
};

/* The key of `start` for an `offset`; NULL if its format is unknown. */
static const char *start_key(const struct doc *offset) {
    const char *format = doc_text(doc_get(offset, "format"), "");
    if (!strcmp(format, "timestamp")) return "time";
    return !strcmp(format, "from_start") || !strcmp(format, "from_end") ? format : NULL;
}

static bool is_name(const char *name) {
    for (const char *at = name; *at; at++)
        if ((uint8_t)*at < ' ' || *at == 0x7f) return false;
    return *name && strlen(name) <= NAME_BYTES_MAX && utf8_valid(str_of(name));
}

static bool is_given(const struct doc *doc) {
    return doc && doc->type != DOC_NULL;
}

bool transform_check(const struct doc *body, struct arena *arena, struct error *err) {
    struct request request = {0};
    if (!options_parse(request_options, body, "a transform", "/", arena, &request, err))
        return false;
    if (!is_name(request.name))
        return error_set(err, ERROR_DEFINITION,
                         "a transform's name has 1 to %d bytes of printable text", NAME_BYTES_MAX);
    if (!doc_is(doc_get(body, "output_topics"), DOC_LIST) || !request.output_topics.count ||
        request.output_topics.count > WASM_OUTPUTS_MAX)
        return error_set(err, ERROR_DEFINITION, "\"output_topics\" is a list of 1 to %d topics",
                         WASM_OUTPUTS_MAX);
    if (is_given(request.offset) &&
        (!start_key(request.offset) || doc_int(doc_get(request.offset, "value"), -1) < 0))
        return error_set(
            err, ERROR_DEFINITION,
            "\"offset\" has a format (timestamp, from_start or from_end) and a value of 0 or more");
    bool ok = !is_given(request.environment) || request.environment->type == DOC_LIST;
    DOC_EACH(item, request.environment) {
        ok = ok && doc_is(doc_get(item, "key"), DOC_TEXT) &&
             doc_is(doc_get(item, "value"), DOC_TEXT);
    }
    return ok ||
           error_set(err, ERROR_DEFINITION, "\"environment\" is a list of {key, value}, both text");
}

static void copy_option(struct arena *arena, struct doc *body, const char *key,
                        const struct doc *value) {
    if (is_given(value)) doc_set(arena, body, key, doc_copy(arena, value));
}

static bool add_stage(struct plan *plan, enum role role, const char *kind, const char *id,
                      const char *from, const struct doc *body, struct error *err) {
    return plan_add(plan, role, kind, doc_new_text(&plan->arena, id),
                    from ? doc_new_text(&plan->arena, from) : NULL, body, body, err);
}

static bool add_origin(struct plan *plan, const struct doc *request, struct error *err) {
    struct arena *arena = &plan->arena;
    struct doc *body = doc_new(arena, DOC_MAP);
    const struct doc *offset = doc_get(request, "offset");
    copy_option(arena, body, "topic", doc_get(request, "input_topic"));
    doc_set_text(arena, body, "format", "bytes");
    if (is_given(offset))
        copy_option(arena, doc_set_map(arena, body, "start"), start_key(offset),
                    doc_get(offset, "value"));
    else
        doc_set_text(arena, body, "start", "latest");
    return add_stage(plan, ROLE_ORIGIN, "topic", "input", NULL, body, err);
}

static bool add_module(struct plan *plan, const struct doc *request, const char *path,
                       struct error *err) {
    struct arena *arena = &plan->arena;
    struct doc *body = doc_new(arena, DOC_MAP), *env = doc_set_map(arena, body, "env");
    doc_set_text(arena, body, "module", path);
    doc_set_text(arena, body, "format", "bytes");
    doc_set_bool(arena, body, "keep_logs", true);
    copy_option(arena, body, "input", doc_get(request, "input_topic"));
    copy_option(arena, body, "outputs", doc_get(request, "output_topics"));
    copy_option(arena, body, "memory", doc_get(request, "memory"));
    copy_option(arena, body, "timeout", doc_get(request, "timeout"));
    DOC_EACH(item, doc_get(request, "environment")) {
        copy_option(arena, env, doc_text(doc_get(item, "key"), ""), doc_get(item, "value"));
    }
    return add_stage(plan, ROLE_PROCESSOR, "wasm", "module", NULL, body, err);
}

static bool add_destinations(struct plan *plan, const struct doc *request, struct error *err) {
    struct arena *arena = &plan->arena;
    unsigned index = 0;
    DOC_EACH(topic, doc_get(request, "output_topics")) {
        struct doc *body = doc_new(arena, DOC_MAP);
        copy_option(arena, body, "topic", topic);
        copy_option(arena, body, "compression", doc_get(request, "compression"));
        doc_set_text(arena, body, "partitioner", "input");
        if (!add_stage(plan, ROLE_DESTINATION, "topic", arena_printf(arena, "output%u", index++),
                       arena_printf(arena, "module.%s", topic->text), body, err))
            return false;
    }
    return true;
}

struct plan *transform_compile(const struct doc *request, const char *module_path,
                               const struct environment *environment, struct error *err) {
    struct plan *plan =
        plan_create(doc_text(doc_get(request, "name"), ""), environment->data_dir, environment);
    plan->kind = "transform";
    plan->streaming = plan->allow_all_rejected = plan->allow_edits = plan->adopts_tags = true;
    plan->interval_ms = 0;
    plan->idle_ms = 1000;
    plan->retries = -1;
    plan->retry_delay_max_ms = 30000;
    if (!strcmp(doc_text(doc_get(request, "on_error"), ""), "retry"))
        plan->on_reject = ON_REJECT_RETRY;
    if (add_origin(plan, request, err) && add_module(plan, request, module_path, err) &&
        add_destinations(plan, request, err) && plan_finish(plan, err))
        return plan;
    plan_destroy(plan);
    return NULL;
}
