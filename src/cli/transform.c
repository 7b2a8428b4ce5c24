/* transform.c: `weir transform`, with the flags of `rpk transform`. */
#include "cli/transform.h"
#include "base/clock.h"
#include "base/io.h"
#include "base/text.h"
#include "cli/remote.h"
#include "cli/terminal.h"
#include "record/time.h"
#include "wasm/host.h"

#define ROUTE "/v1/transform/"
#define DEPLOY_TIMEOUT_MS 180000
#define FOLLOW_EVERY_MS 500

static const char *setting(struct invocation *invocation, const struct doc *project,
                           const char *name, const char *fallback) {
    const char *text = flag_text(invocation, name, doc_text(doc_get(project, name), ""));
    return *text ? text : fallback;
}

static void add_outputs(struct invocation *invocation, const struct doc *project,
                        struct doc *list) {
    struct arena *arena = &invocation->arena;
    DOC_EACH(item, doc_get(invocation->flags, "output-topic")) {
        for (struct str rest = str_of(item->text), part; str_split(&rest, ',', &part);)
            doc_push(arena, list, doc_new_str(arena, part));
    }
    if (list->count) return;
    DOC_EACH(item, doc_get(project, "output-topics")) {
        doc_push(arena, list, doc_new_text(arena, doc_text(item, "")));
    }
    const char *single = doc_text(doc_get(project, "output-topic"), "");
    if (!list->count && *single) doc_push(arena, list, doc_new_text(arena, single));
}

static bool add_variables(struct invocation *invocation, const struct doc *project,
                          struct doc *list, struct error *err) {
    struct arena *arena = &invocation->arena;
    struct doc *variables = flag_pairs(invocation, "var", err);
    if (!variables) return false;
    const struct doc *saved = doc_get(project, "env");
    if (saved && saved->type != DOC_MAP && saved->type != DOC_NULL)
        return error_set(err, ERROR_DEFINITION, "transform.yaml: \"env\" is a map");
    DOC_EACH(item, saved) {
        if (!doc_get(variables, item->key))
            doc_set_text(arena, variables, item->key, doc_text(item, ""));
    }
    DOC_EACH(item, variables) {
        struct doc *entry = doc_push(arena, list, doc_new(arena, DOC_MAP));
        doc_set_text(arena, entry, "key", item->key);
        doc_set_text(arena, entry, "value", doc_text(item, ""));
    }
    return true;
}

static bool add_offset(struct arena *arena, const char *text, struct doc *request,
                       struct error *err) {
    if (!text) return true;
    const char *format = *text == '@'   ? "timestamp"
                         : *text == '+' ? "from_start"
                         : *text == '-' ? "from_end"
                                        : NULL;
    int64_t value;
    if (!format || !str_to_int(str_of(text + 1), &value) || value < 0)
        return error_set(
            err, ERROR_DEFINITION,
            "--from-offset takes @MILLISECONDS, +N (from the start) or -N (from the end)");
    struct doc *offset = doc_set_map(arena, request, "offset");
    doc_set_text(arena, offset, "format", format);
    doc_set_int(arena, offset, "value", value);
    return true;
}

static struct doc *deploy_request(struct invocation *invocation, struct error *err) {
    static const char *const texts[][2] = {
        {"name", "name"},         {"input-topic", "input_topic"}, {"compression", "compression"},
        {"on-error", "on_error"}, {"memory", "memory"},           {"timeout", "timeout"}};
    struct arena *arena = &invocation->arena;
    const struct doc *project = transform_project_read(arena, err);
    if (!project) return NULL;
    struct doc *request = doc_new(arena, DOC_MAP),
               *outputs = doc_set_list(arena, request, "output_topics");
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        const char *text = setting(invocation, project, texts[i][0], NULL);
        if (text) doc_set_text(arena, request, texts[i][1], text);
    }
    add_outputs(invocation, project, outputs);
    const char *lacks = !doc_get(request, "name")          ? "name"
                        : !doc_get(request, "input_topic") ? "input-topic"
                        : !outputs->count                  ? "output-topic"
                                                           : NULL;
    bool ok =
        !lacks || error_set(err, ERROR_DEFINITION, "give --%s, or set it in transform.yaml", lacks);
    ok = ok &&
         add_variables(invocation, project, doc_set_list(arena, request, "environment"), err) &&
         add_offset(arena, setting(invocation, project, "from-offset", NULL), request, err);
    return ok ? request : NULL;
}

static int deploy(struct invocation *invocation) {
    struct error err;
    const struct doc *request = deploy_request(invocation, &err);
    if (!request) return cli_fail(&err);
    const char *name = doc_text(doc_get(request, "name"), ""),
               *file =
                   flag_text(invocation, "file", arena_printf(&invocation->arena, "%s.wasm", name));
    struct buffer body = {0};
    doc_write(&body, request);
    bool ok = io_read_file(file, WASM_MODULE_BYTES_MAX, &body, &err) ||
              error_hint(&err, "Run `weir transform build`, or give a local file with --file.");
    ok = ok && remote_send(invocation,
                           &(struct http_request){.method = "POST",
                                                  .path = ROUTE "deploy",
                                                  .body = buffer_str(&body),
                                                  .timeout_ms = DEPLOY_TIMEOUT_MS},
                           NULL, &err);
    buffer_release(&body);
    if (!ok) return cli_fail(&err);
    print_line(stderr, "Transform \"%s\" is deployed.", name);
    return EXIT_DONE;
}

static void add_rows(struct arena *arena, const struct doc *transform, bool is_detailed,
                     struct doc *rows) {
    const char *name = doc_text(doc_get(transform, "name"), ""), *outputs = "";
    int64_t running = 0, total = 0, lag = 0;
    DOC_EACH(partition, doc_get(transform, "status")) {
        total++;
        running += !strcmp(doc_text(doc_get(partition, "status"), ""), "running");
        lag += doc_int(doc_get(partition, "lag"), 0);
        if (!is_detailed) continue;
        struct doc *row = doc_push(arena, rows, doc_new(arena, DOC_MAP));
        doc_set_text(arena, row, "name", name);
        DOC_EACH(field, partition) doc_set(arena, row, field->key, doc_copy(arena, field));
    }
    if (is_detailed) return;
    DOC_EACH(topic, doc_get(transform, "output_topics")) {
        outputs = arena_printf(arena, "%s%s%s", outputs, *outputs ? ", " : "", doc_text(topic, ""));
    }
    struct doc *row = doc_push(arena, rows, doc_new(arena, DOC_MAP));
    doc_set_text(arena, row, "name", name);
    doc_set_text(arena, row, "input", doc_text(doc_get(transform, "input_topic"), ""));
    doc_set_text(arena, row, "outputs", outputs);
    doc_set_text(arena, row, "running",
                 arena_printf(arena, "%lld / %lld", (long long)running, (long long)total));
    doc_set_int(arena, row, "lag", lag);
}

/* 't', 'w' or 'j'; 0 on failure. */
static char format_of(struct invocation *invocation, struct error *err) {
    const char *format =
        flag_given(invocation, "json") ? "json" : flag_text(invocation, "format", "text");
    if (!strcmp(format, "text") || !strcmp(format, "wide") || !strcmp(format, "json"))
        return *format;
    error_set(err, ERROR_DEFINITION, "--format takes text, wide or json");
    return 0;
}

static int list(struct invocation *invocation) {
    struct error err;
    char format = format_of(invocation, &err);
    const struct doc *all = format ? remote_call(invocation, "GET", ROUTE, NULL, &err) : NULL;
    if (!all) return cli_fail(&err);
    struct doc *rows = doc_new(&invocation->arena, DOC_LIST);
    DOC_EACH(transform, all) {
        add_rows(&invocation->arena, transform, format == 'w' || flag_given(invocation, "detailed"),
                 rows);
    }
    if (format == 'j')
        print_json(all);
    else if (rows->count)
        print_table(rows, "");
    else
        print_line(stderr, "There are no transforms.");
    return EXIT_DONE;
}

static int change(struct invocation *invocation, const char *method, const char *suffix,
                  const struct doc *body, const char *outcome) {
    struct error err;
    if (!remote_call(invocation, method,
                     remote_path(invocation, ROUTE, invocation->operands[0], suffix), body, &err))
        return cli_fail(&err);
    print_line(stderr, "Transform \"%s\" is %s.", invocation->operands[0], outcome);
    return EXIT_DONE;
}

static int set_paused(struct invocation *invocation) {
    bool is_paused = !strcmp(invocation->command->name, "pause");
    struct doc *body = doc_new(&invocation->arena, DOC_MAP);
    doc_set_bool(&invocation->arena, body, "is_paused", is_paused);
    return change(invocation, "PUT", "/meta", body, is_paused ? "paused" : "resumed");
}

static int remove_transform(struct invocation *invocation) {
    struct error err;
    if (!flag_given(invocation, "no-confirm") && !flag_given(invocation, "yes") &&
        !confirm("Delete the transform, with its offsets and rejects?", &err))
        return cli_fail(&err);
    return change(invocation, "DELETE", "", NULL, "deleted");
}

static bool flag_time(struct invocation *invocation, const char *name, int64_t *time_us,
                      struct error *err) {
    const char *text = flag_text(invocation, name, NULL);
    if (!text) return true;
    struct str spelt = str_of(text);
    int64_t number = 0;
    if (!strcmp(text, "now"))
        *time_us = clock_wall_us();
    else if ((*text == '-' || *text == '+') && parse_duration(str_of(text + 1), &number) &&
             number < INT64_MAX / 2000)
        *time_us = clock_wall_us() + (*text == '-' ? -number : number) * 1000;
    else if ((spelt.size == 10 || spelt.size == 13) && str_to_int(spelt, &number))
        *time_us = number * (spelt.size == 10 ? 1000000 : 1000);
    else if (!time_parse(spelt, time_us))
        return error_set(
            err, ERROR_DEFINITION,
            "--%s takes now, a date, a time, epoch seconds or milliseconds, or a span such as -5m",
            name);
    return true;
}

static void print_event(struct arena *arena, const struct doc *event, char format) {
    const char *message = doc_text(doc_get(event, "message"), "");
    char time[TIME_TEXT_MAX];
    int size = (int)time_format(time, doc_int(doc_get(event, "time_us"), 0) / 1000 * 1000);
    if (format == 'j')
        puts(doc_json(arena, event));
    else if (format == 'w')
        print_line(stdout, "%.*s %s %s", size, time, doc_text(doc_get(event, "level"), ""),
                   message);
    else
        print_line(stdout, "%s", message);
}

static int logs(struct invocation *invocation) {
    struct error err;
    int64_t head = INT64_MAX, tail = INT64_MAX, after_us = 0, until_us = INT64_MAX;
    char format = format_of(invocation, &err);
    if (!format || !flag_int(invocation, "head", 0, INT64_MAX, &head, &err) ||
        !flag_int(invocation, "tail", 0, INT64_MAX, &tail, &err) ||
        !flag_time(invocation, "since", &after_us, &err) ||
        !flag_time(invocation, "until", &until_us, &err))
        return cli_fail(&err);
    for (;; tail = INT64_MAX) {
        struct invocation round = cli_round(invocation);
        const char *suffix = arena_printf(&round.arena, "/logs?from=%lld", (long long)after_us);
        const char *path = remote_path(&round, "/_weir/pipelines/", round.operands[0], suffix);
        const struct doc *answer = remote_call(&round, "GET", path, NULL, &err),
                         *events = doc_get(answer, "logs");
        int64_t count = 0;
        DOC_EACH(event, events) count += doc_int(doc_get(event, "time_us"), 0) <= until_us;
        for (int64_t i = 0; i < count && head > 0; i++) {
            after_us = doc_int(doc_get(events->items[i], "time_us"), after_us);
            if (count - i > tail) continue;
            print_event(&round.arena, events->items[i], format);
            head--;
        }
        arena_release(&round.arena);
        if (!answer) return cli_fail(&err);
        if (fflush(stdout) != 0 || !flag_given(invocation, "follow") || !head ||
            clock_wall_us() > until_us)
            return EXIT_DONE;
        clock_sleep_ms(FOLLOW_EVERY_MS);
    }
}

static const struct flag deploy_flags[] = {
    {.name = "file", .value = "PATH", .help = "The module; by default NAME.wasm."},
    {.name = "name", .value = "NAME", .help = "The transform's name."},
    {.name = "input-topic", .value = "TOPIC", .help = "The topic to read.", .letter = 'i'},
    {.name = "output-topic",
     .value = "TOPIC",
     .help = "A topic to write; up to eight.",
     .letter = 'o'},
    {.name = "var", .value = "KEY=VALUE", .help = "An environment variable."},
    {.name = "compression", .value = "CODEC", .help = "none, gzip, snappy, lz4 or zstd."},
    {.name = "from-offset",
     .value = "WHERE",
     .help = "Start at @MILLISECONDS, +N from the start or -N from the end."},
    {.name = "on-error",
     .value = "ACTION",
     .help = "For a record that fails: reject (the default), or retry for ever."},
    {.name = "memory", .value = "SIZE", .help = "The module's memory limit; by default 128MiB."},
    {.name = "timeout",
     .value = "DURATION",
     .help = "Processor time for each record; by default 3s."},
    {.include = remote_flags},
    {0},
};
static const struct flag format_flags[] = {
    {.name = "format", .value = "FORMAT", .help = "text, wide or json."},
    {.name = "json", .help = "As --format json."},
    {.include = remote_flags},
    {0},
};
static const struct flag list_flags[] = {
    {.name = "detailed", .help = "A row for each partition.", .letter = 'd'},
    {.include = format_flags},
    {0}};
static const struct flag logs_flags[] = {
    {.name = "follow", .help = "Wait for more.", .letter = 'f'},
    {.name = "head", .value = "N", .help = "Only the first lines."},
    {.name = "tail", .value = "N", .help = "Only the last lines."},
    {.name = "since", .value = "TIME", .help = "A time, a date, `now`, or a span such as -5m."},
    {.name = "until", .value = "TIME", .help = "As for --since."},
    {.include = format_flags},
    {0},
};
static const struct flag delete_flags[] = {{.name = "no-confirm", .help = "Do not ask."},
                                           {.name = "yes", .help = "The same."},
                                           {.include = remote_flags},
                                           {0}};

static const struct command *const subcommands[] = {
    &command_transform_init,
    &command_transform_build,
    &(const struct command){
        .name = "deploy",
        .summary = "Deploy a module, or replace one and keep its offsets.",
        .details = "Flags override transform.yaml. A new transform starts at the latest offset.",
        .flags = deploy_flags,
        .run = deploy},
    &(const struct command){
        .name = "list", .summary = "List the transforms.", .flags = list_flags, .run = list},
    &(const struct command){.name = "logs",
                            .operands = "NAME",
                            .summary = "Show what a module printed.",
                            .flags = logs_flags,
                            .run = logs},
    &(const struct command){.name = "pause",
                            .operands = "NAME",
                            .summary = "Stop a transform, keeping its offsets.",
                            .flags = remote_flags,
                            .run = set_paused},
    &(const struct command){.name = "resume",
                            .operands = "NAME",
                            .summary = "Let a paused transform go on.",
                            .flags = remote_flags,
                            .run = set_paused},
    &(const struct command){.name = "delete",
                            .operands = "NAME",
                            .summary = "Delete a transform.",
                            .flags = delete_flags,
                            .run = remove_transform},
    NULL,
};

const struct command command_transform = {
    .name = "transform", .summary = "Build and run Wasm transforms.", .subcommands = subcommands};
