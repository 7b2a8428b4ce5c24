/* pipeline.c: the top level of a pipeline file, and its lists of stages. */
#include "front/pipeline.h"
#include "base/io.h"
#include "base/text.h"
#include "front/parameters.h"
#include "front/yaml.h"

struct settings {
    const char *name, *description;
    int mode, on_reject;
    int64_t interval, retries, retry_delay;
    const struct doc *parameters, *origins, *processors, *destinations, *tests;
};

static const char *const modes[] = {"batch", "streaming", NULL};
static const char *const reject_policies[] = {
    [ON_REJECT_KEEP] = "keep", [ON_REJECT_STOP] = "stop", NULL};

const struct option_spec pipeline_options[] = {
    {OPTION(struct settings, name, OPTION_TEXT),
     .help = "Names the saved state. By default, the file's name without its ending."},
    {OPTION(struct settings, description, OPTION_TEXT), .help = "A note for readers."},
    {OPTION(struct settings, mode, OPTION_CHOICE), .choices = modes, .fallback = "batch",
     .help = "Run one batch and exit, or batch after batch until stopped."},
    {OPTION(struct settings, interval, OPTION_DURATION), .fallback = "1s",
     .help = "The wait between streaming batches."},
    {OPTION(struct settings, parameters, OPTION_ANY),
     .help = "A map of names to values, used as ${name} and overridden by --param."},
    {OPTION(struct settings, origins, OPTION_ANY), .required = true,
     .help = "A list of the stages that read."},
    {OPTION(struct settings, processors, OPTION_ANY),
     .help = "A list of the stages that transform. Each reads the one before it, or its `from`."},
    {OPTION(struct settings, destinations, OPTION_ANY), .required = true,
     .help = "A list of the stages that write. Each reads the last processor, or its `from`."},
    {OPTION(struct settings, on_reject, OPTION_CHOICE), .choices = reject_policies,
     .fallback = "keep",
     .help = "Whether a bad record is stored and the run goes on, or fails the checkpoint."},
    {OPTION(struct settings, retries, OPTION_INT), .fallback = "10", .min = -1,
     .help = "Temporary failures in a row after which the pipeline fails; -1 never gives up."},
    {OPTION(struct settings, retry_delay, OPTION_DURATION), .fallback = "1s",
     .help = "The wait before the first retry. It doubles each time, up to a minute."},
    {OPTION(struct settings, tests, OPTION_ANY), .help = "A list of examples for `weir test`."},
    {0},
};

bool pipeline_has_ending(const char *path) {
    struct str text = str_of(path);
    return str_ends(text, STR(".yaml")) || str_ends(text, STR(".yml")) ||
           str_ends(text, STR(".json"));
}

const char *pipeline_default_name(struct arena *arena, const char *path) {
    char *name = arena_strdup(arena, path_name(path)), *ending = strrchr(name, '.');
    if (ending && ending > name) *ending = 0;
    return name;
}

struct doc *pipeline_parse(struct arena *arena, struct str text, const struct doc *parameters,
                           struct error *err) {
    struct doc *root = yaml_load(arena, text, err);
    if (root && root->type != DOC_MAP) {
        doc_error(root, err,
                  "a pipeline is a map with origins and destinations; this file holds %s",
                  doc_type_name(root));
        error_hint(err, "`weir init DATA_FILE` writes one to start from.");
        return NULL;
    }
    return root && parameters_apply(arena, root, parameters, err) ? root : NULL;
}

static bool is_link(const struct doc *item) {
    return strcmp(item->key, "id") == 0 || strcmp(item->key, "from") == 0;
}

/* The one key of a stage that is neither `id` nor `from`. */
static const struct doc *find_kind(enum role role, const struct doc *stage, struct error *err) {
    const struct doc *kind = NULL;
    DOC_EACH(item, stage) {
        if (is_link(item)) continue;
        if (!kind || (!registry_find(role, kind->key) && registry_find(role, item->key)))
            kind = item;
    }
    if (!kind) doc_error(stage, err, "this %s does not say what kind it is", role_name(role));
    DOC_EACH(item, stage) {
        if (is_link(item) || item == kind || !registry_find(role, kind->key)) continue;
        struct nearest nearest = {.wanted = item->key};
        nearest_offer(&nearest, "id");
        nearest_offer(&nearest, "from");
        option_unknown(item, "a stage", nearest.best, err);
        if (registry_find(role, item->key))
            error_hint(err, "Each stage is its own item: start this line with '- '.");
        else if (!nearest.best)
            error_hint(err, "If it is an option of '%s', indent it further.", kind->key);
        return NULL;
    }
    return kind;
}

static bool add_stage(struct plan *plan, enum role role, const struct doc *stage,
                      struct error *err) {
    if (doc_is(stage, DOC_TEXT)) /* `- stdout` */
        return plan_add(plan, role, stage->text, NULL, NULL, NULL, stage, err);
    if (!doc_is(stage, DOC_MAP))
        return doc_error(stage, err, "a stage is a map such as `file: {path: ...}`, not %s",
                         doc_type_name(stage));
    const struct doc *body = find_kind(role, stage, err);
    if (!body) return false;
    struct doc *place = doc_new_text(&plan->arena, body->key);
    place->line = body->key_line;
    place->column = body->key_column;
    return plan_add(plan, role, body->key, doc_get(stage, "id"), doc_get(stage, "from"), body,
                    place, err);
}

static bool add_stages(struct plan *plan, enum role role, const struct doc *list,
                       struct error *err) {
    if (list && list->type != DOC_LIST) {
        doc_error(list, err, "'%s' must be a list, not %s", list->key, doc_type_name(list));
        return error_hint(err, "Start each stage with '- '.");
    }
    if (list && !list->count && role != ROLE_PROCESSOR)
        return doc_error(list, err, "a pipeline needs at least one %s", role_name(role));
    DOC_EACH(stage, list) {
        if (!add_stage(plan, role, stage, err)) return false;
    }
    return true;
}

static bool check_tests(struct plan *plan, const struct doc *tests, struct error *err) {
    if (tests && tests->type != DOC_LIST) return doc_error(tests, err, "'tests' must be a list");
    DOC_EACH(item, tests) {
        struct pipeline_test test;
        if (!pipeline_test_parse(plan, item, &plan->arena, &test, err)) return false;
    }
    return true;
}

struct plan *pipeline_compile(const struct doc *tree, const char *name, const char *folder,
                              const struct environment *environment, struct error *err) {
    struct plan *plan = plan_create(doc_text(doc_get(tree, "name"), name), folder, environment);
    const struct doc *root = doc_copy(&plan->arena, tree);
    struct settings settings = {0};
    bool ok =
        options_parse(pipeline_options, root, "a pipeline", folder, &plan->arena, &settings, err);
    if (ok && !*plan->name) ok = doc_error(doc_get(root, "name"), err, "the name is empty");
    plan->streaming = settings.mode != 0;
    plan->interval_ms = settings.interval;
    plan->on_reject = (enum on_reject)settings.on_reject;
    plan->retries = settings.retries;
    plan->retry_delay_ms = settings.retry_delay;
    if (ok && add_stages(plan, ROLE_ORIGIN, settings.origins, err) &&
        add_stages(plan, ROLE_PROCESSOR, settings.processors, err) &&
        add_stages(plan, ROLE_DESTINATION, settings.destinations, err) && plan_finish(plan, err) &&
        check_tests(plan, settings.tests, err))
        return plan;
    plan_destroy(plan);
    return NULL;
}
