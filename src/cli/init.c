/* init.c: `weir init`, which writes a first pipeline from the fields of a sample of the data. */
#include "base/io.h"
#include "base/text.h"
#include "cli/cli.h"
#include "cli/sample.h"
#include "cli/survey.h"
#include "cli/terminal.h"
#include "front/pipeline.h"
#include <sys/stat.h>

enum { SAMPLE_RECORDS = 1000, MEASURES_MAX = 2 };

/* A YAML scalar, in quotes unless it is plainly safe. Keys are not searched for parameters. */
static const char *scalar(struct arena *arena, const char *text, bool is_key) {
    static const char safe[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_./"
                               "0123456789-*()', ";
    size_t size = strlen(text);
    if (size && strspn(text, safe) == size && memchr(safe, *text, strcspn(safe, "0")) &&
        text[size - 1] != ' ')
        return text;
    struct buffer out = {0};
    for (const char *at = text; *at; at++) {
        if (!is_key && at[0] == '$' && at[1] == '{') buffer_add_char(&out, '$');
        buffer_add_char(&out, *at);
    }
    const char *quoted = doc_json(arena, doc_new_str(arena, buffer_str(&out)));
    buffer_release(&out);
    return quoted;
}

/* YAML ends a comment at more characters than a terminal ends a line at. */
static const char *for_comment(struct arena *arena, const char *text, size_t size_max) {
    struct buffer out = {0};
    add_printable(&out, str_of(text));
    char *safe = arena_strdup(arena, buffer_text(&out));
    buffer_release(&out);
    static const char *const breaks[] = {"\xe2\x80\xa8", "\xe2\x80\xa9", "\xef\xbf"};
    size_t size = MIN(strlen(safe), size_max);
    while ((safe[size] & 0xc0) == 0x80) size--;
    safe[size] = 0;
    for (size_t i = 0; i < COUNT_OF(breaks); i++) {
        char *found = strstr(safe, breaks[i]);
        if (found) *found = 0;
    }
    return safe;
}

static void add_entry(struct buffer *out, struct arena *arena, struct doc *taken, const char *name,
                      const char *expression) {
    while (!*name || doc_get(taken, name)) name = arena_printf(arena, "%s_", name);
    doc_set(arena, taken, name, NULL);
    buffer_printf(out, "        %s: %s\n", scalar(arena, name, true),
                  scalar(arena, expression, false));
}

static void add_aggregate(struct buffer *out, const struct survey *survey) {
    struct arena *arena = survey->arena;
    struct doc *taken = doc_new(arena, DOC_MAP);
    const struct field *group = survey_group(survey), *time = NULL;
    for (size_t i = survey->field_count; i-- > 0;)
        if (field_kind(&survey->fields[i]) == KIND_TIME) time = &survey->fields[i];
    buffer_add_text(out, "  # One row for each group, kept current as data arrives.\n"
                         "  - aggregate:\n");
    if (group || time) buffer_add_text(out, "      by:\n");
    if (group) add_entry(out, arena, taken, group->name, group->expression);
    if (time)
        add_entry(out, arena, taken, "day",
                  arena_printf(arena, "date_trunc('day', %s)", time->expression));
    buffer_add_text(out, "      compute:\n");
    add_entry(out, arena, taken, "records", "count(*)");
    for (size_t i = 0, measures = 0; i < survey->field_count && measures < MEASURES_MAX; i++) {
        const struct field *field = &survey->fields[i];
        if (field_kind(field) != KIND_NUMBER || field_is_label(field)) continue;
        const char *function = measures++ ? "avg" : "sum";
        add_entry(out, arena, taken, arena_printf(arena, "%s_%s", function, field->name),
                  arena_printf(arena, "%s(%s)", function, field->expression));
    }
}

static void add_reading(struct buffer *out, const struct survey *survey) {
    buffer_printf(out,
                  "origins:\n"
                  "  - file:\n"
                  "      path: %s # A pattern such as logs/*.csv works too.\n"
                  "processors:\n",
                  scalar(survey->arena, survey->path, false));
    if (survey->parse) buffer_printf(out, "  - parse:\n      format: %s\n", survey->parse);
}

static void add_pipeline(struct buffer *out, const struct survey *survey, const char *name) {
    static const char *const kinds[] = {"number", "time", "text", "other"};
    struct arena *arena = survey->arena;
    buffer_printf(out, "# The fields of the first %s records:\n", show_count(survey->records).text);
    for (size_t i = 0; i < survey->field_count; i++) {
        const struct field *field = &survey->fields[i];
        buffer_printf(out, "#   %-24s %-7s %s\n", for_comment(arena, field->expression, 100),
                      kinds[field_kind(field)], for_comment(arena, field->example, 40));
    }
    buffer_add_text(out,
                    "\nmode: batch # Read what is new and exit. With streaming, keep watching.\n");
    add_reading(out, survey);
    const char *condition = arena_printf(
        arena, "%s is not null", survey->field_count ? survey->fields[0].expression : "name");
    buffer_printf(
        out,
        "  # Expressions are SQL; `weir help stages` and `weir help functions` list more.\n"
        "  # - filter: %s\n",
        for_comment(arena, scalar(arena, condition, false), 200));
    add_aggregate(out, survey);
    buffer_printf(out,
                  "destinations:\n"
                  "  - file:\n"
                  "      path: %s\n"
                  "  # - sqlite: {path: out/summary.db, table: summary}\n",
                  scalar(arena, arena_printf(arena, "out/%s-summary.csv", name), false));
}

/* The first records, as the pipeline's own origin and parser give them. NULL on failure. */
static const struct doc *read_sample(const struct survey *survey, const char *folder,
                                     struct error *err) {
    struct buffer text = {0};
    add_reading(&text, survey);
    buffer_add_text(&text, "destinations: [stdout]\n");
    const struct doc *root = pipeline_parse(survey->arena, buffer_str(&text), NULL, err);
    buffer_release(&text);
    struct environment environment = {.data_dir = arena_printf(survey->arena, "%s/.weir", folder)};
    struct plan *plan = root ? pipeline_compile(root, "init", folder, &environment, err) : NULL;
    if (!plan) return NULL;
    struct sampling sampling = {.limit = SAMPLE_RECORDS, .keep = SAMPLE_RECORDS};
    const struct stage_sample *samples = sample_run(plan, sampling, survey->arena, err);
    const struct doc *records = samples ? samples[plan->stage_count - 1].records : NULL;
    plan_destroy(plan);
    return records;
}

static bool take_survey(struct survey *survey, const char *folder, struct error *err) {
    static const char *const line_formats[] = {"combined", "json", "syslog"};
    const struct doc *records = read_sample(survey, folder, err);
    if (!records) return false;
    if (!records->count) return doc_error(NULL, err, "found no record in %s", survey->path);
    bool is_text = records->items[0]->count == 1 && doc_get(records->items[0], "line");
    for (size_t i = 0; is_text && !survey->parse && i < COUNT_OF(line_formats); i++) {
        survey->parse = line_formats[i];
        const struct doc *parsed = read_sample(survey, folder, err);
        if (parsed && parsed->count * 2 > records->count)
            records = parsed;
        else
            survey->parse = NULL;
    }
    DOC_EACH(record, records) survey_add(survey, record);
    return true;
}

/* orders.csv.gz gives "orders"; a pattern, the name of its folder. */
static const char *name_after(struct arena *arena, const char *data) {
    char *name = arena_strdup(arena, cli_absolute(arena, data));
    while (strpbrk(path_name(name), "*?[") || !*path_name(name)) {
        char *slash = strrchr(name, '/');
        if (!slash) break;
        *slash = 0;
    }
    const char *last = path_name(name);
    struct str stem = str_trim((struct str){last, strcspn(last, ".${}")});
    return stem.size ? arena_copy(arena, stem).data : "pipeline";
}

static bool save(const struct invocation *invocation, const char *output, struct str text,
                 struct error *err) {
    if (!flag_given(invocation, "force") && io_exists(output)) {
        doc_error(NULL, err, "%s exists", output);
        return error_hint(err, "Choose another name with --output, or replace it with --force.");
    }
    if (!io_replace_file(output, text, 0644, err)) return false;
    print_line(stderr, "wrote %s; next, `weir preview %s` and `weir run %s`", output, output,
               output);
    return true;
}

static int init(struct invocation *invocation) {
    struct arena *arena = &invocation->arena;
    const char *data = invocation->operands[0];
    struct stat about;
    if (stat(data, &about) == 0 && S_ISDIR(about.st_mode))
        data = arena_printf(arena, "%s%s*", data, str_ends(str_of(data), STR("/")) ? "" : "/");
    const char *name = name_after(arena, data);
    const char *output = flag_text(invocation, "output", arena_printf(arena, "%s.yaml", name));
    /* Relative paths start at the pipeline file, which may not be here. */
    struct survey survey = {.arena = arena,
                            .path = strchr(output, '/') ? cli_absolute(arena, data) : data};
    struct error err = {0};
    struct buffer text = {0};
    bool ok = take_survey(&survey, cli_absolute(arena, "."), &err);
    if (ok) add_pipeline(&text, &survey, name);
    if (ok && strcmp(output, "-") == 0)
        print_and_release(stdout, &text);
    else if (ok)
        ok = save(invocation, output, buffer_str(&text), &err);
    buffer_release(&text);
    return ok ? EXIT_DONE : cli_fail(&err);
}

static const struct flag flags[] = {
    {.name = "output",
     .letter = 'o',
     .value = "FILE",
     .help = "Where to write it; - for standard output. Default: after the data, as NAME.yaml."},
    {.name = "force", .help = "Replace the file if it exists."},
    {0},
};

const struct command command_init = {
    .name = "init",
    .operands = "DATA_FILE",
    .hint_for_more = "For several files, give their folder, or a pattern in quotes: 'logs/*.csv'.",
    .summary = "Write a working pipeline for a data file, folder or quoted pattern.",
    .flags = flags,
    .run = init,
};
