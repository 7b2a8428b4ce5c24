/* local.c: loading a pipeline file for a command, and the flags that go with that. */
#include "cli/local.h"
#include "base/io.h"
#include "base/log.h"
#include "cli/terminal.h"
#include "front/elasticsearch.h"
#include "front/pipeline.h"
#include "front/yaml.h"

const struct flag override_flags[] = {
    {.name = "mode", .value = "MODE", .help = "batch or streaming, in place of the file's own."},
    {.name = "param",
     .value = "NAME=VALUE",
     .help = "Set a parameter of the file. May be repeated."},
    {0},
};

const struct flag local_flags[] = {
    {.include = override_flags},
    {.name = "data-dir",
     .value = "DIR",
     .help = "Where state is kept. Default: $WEIR_DATA_DIR, or .weir beside the file."},
    {.name = "elasticsearch",
     .value = "URL",
     .help = "Compute a transform on this Elasticsearch or OpenSearch."},
    {0},
};

const struct flag budget_flags[] = {
    {.name = "threads", .value = "N", .help = "Worker threads. Default: one per core."},
    {.name = "memory", .value = "SIZE", .help = "The memory budget of a pipeline, such as 512MiB."},
    {0},
};

const struct flag log_flags[] = {
    {.name = "log-format", .value = "FORMAT", .help = "text (the default) or json."},
    {.name = "log-level", .value = "LEVEL", .help = "debug, info (the default), warning or error."},
    {0},
};

bool budget_flags_read(const struct invocation *invocation, struct job_options *options,
                       struct error *err) {
    int64_t threads = 0, memory = 0;
    if (!flag_int(invocation, "threads", 1, 256, &threads, err) ||
        !flag_size(invocation, "memory", &memory, err))
        return false;
    options->threads = (unsigned)threads;
    options->memory = (size_t)memory;
    return true;
}

bool log_flags_apply(const struct invocation *invocation, bool timestamps, struct error *err) {
    static const char *const levels[] = {"debug", "info", "warning", "error"};
    const char *format = flag_text(invocation, "log-format", "text");
    const char *level = flag_text(invocation, "log-level", "info");
    bool json = strcmp(format, "json") == 0;
    if (!json && strcmp(format, "text") != 0)
        return doc_error(NULL, err, "--log-format takes text or json, not '%s'", format);
    for (size_t i = 0; i < COUNT_OF(levels); i++) {
        if (strcmp(level, levels[i]) != 0) continue;
        log_configure((enum log_level)i, json, timestamps || json);
        return true;
    }
    return doc_error(NULL, err, "--log-level takes debug, info, warning or error, not '%s'", level);
}

static struct plan *compile(struct invocation *invocation, struct local *local, bool any_mode,
                            struct error *err) {
    struct arena *arena = &invocation->arena;
    const char *folder = cli_folder_of(arena, local->path),
               *data_dir = flag_or_variable(invocation, "data-dir", "WEIR_DATA_DIR",
                                            arena_printf(arena, "%s/.weir", folder));
    struct environment environment = {.data_dir = cli_absolute(arena, data_dir),
                                      .elasticsearch =
                                          flag_text(invocation, "elasticsearch", NULL)};
    const struct doc *parameters = flag_pairs(invocation, "param", err);
    local->root = parameters ? pipeline_parse(arena, local->text, parameters, err) : NULL;
    if (!local->root) return NULL;
    const char *name = pipeline_default_name(arena, local->path);
    if (is_transform_definition(local->root)) {
        if (!flag_given(invocation, "mode"))
            return elasticsearch_compile(local->root, name, 0, &environment, err);
        doc_error(NULL, err,
                  "--mode does not apply to a transform, which is continuous if it has `sync`");
        return NULL;
    }
    if (flag_given(invocation, "mode"))
        doc_set_text(arena, local->root, "mode", flag_text(invocation, "mode", NULL));
    struct plan *plan = pipeline_compile(local->root, name, folder, &environment, err);
    if (plan || !any_mode || flag_given(invocation, "mode")) return plan;
    struct error as_streaming;
    doc_set_text(arena, local->root, "mode", "streaming");
    return pipeline_compile(local->root, name, folder, &environment, &as_streaming);
}

struct str local_read(struct arena *arena, const char *path, struct error *err) {
    struct buffer bytes = {0};
    struct str text = {0};
    if (definition_read(path, &bytes, err))
        text = arena_copy(arena, buffer_str(&bytes));
    else if (io_exists(arena_printf(arena, "%s.yaml", path)))
        error_hint(err, "Did you mean %s.yaml?", path);
    buffer_release(&bytes);
    return text;
}

static bool load(struct invocation *invocation, const char *path, bool any_mode,
                 struct local *local) {
    *local = (struct local){.path = path};
    struct error err = {0};
    local->text = local_read(&invocation->arena, path, &err);
    if (local->text.data) local->plan = compile(invocation, local, any_mode, &err);
    if (!local->plan) print_failure(&err, local->text.data ? path : NULL, local->text);
    return local->plan != NULL;
}

bool local_load(struct invocation *invocation, const char *path, struct local *local) {
    return load(invocation, path, false, local);
}

int local_fail(const struct local *local, const struct error *err) {
    if (err->error_class != ERROR_DEFINITION) return cli_fail(err);
    print_failure(err, local->path, local->text);
    return EXIT_USAGE;
}

static int call_with(struct invocation *invocation, bool any_mode, local_action *action) {
    struct local local;
    if (!load(invocation, invocation->operands[0], any_mode, &local)) return EXIT_USAGE;
    int status = action(invocation, &local);
    plan_destroy(local.plan);
    return status;
}

int local_with(struct invocation *invocation, local_action *action) {
    return call_with(invocation, false, action);
}

int local_with_state(struct invocation *invocation, local_action *action) {
    return call_with(invocation, true, action);
}
