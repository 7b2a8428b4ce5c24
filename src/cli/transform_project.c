/* transform_project.c: `weir transform init` and `build`. */
#include "base/embedded.h"
#include "base/io.h"
#include "base/text.h"
#include "cli/terminal.h"
#include "cli/transform.h"
#include "front/yaml.h"
#include <errno.h>
#include <glob.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#define PROJECT_FILE "transform.yaml"

static const char go_module[] =
    "module transform\n\ngo 1.21\n\nrequire "
    "github.com/redpanda-data/redpanda/src/transform-sdk/go/transform v1.1.0\n";

/* rpk's keys, and then ours. */
static bool check_keys(const struct doc *project, struct error *err) {
    static const char *const keys[] = {"name",         "description",   "language", "input-topic",
                                       "output-topic", "output-topics", "env",      "compression",
                                       "from-offset",  "on-error",      "memory",   "timeout"};
    if (project->type != DOC_MAP) return doc_error(project, err, "it is not a map");
    DOC_EACH(item, project) {
        struct nearest nearest = {.wanted = item->key};
        size_t i = 0;
        for (; i < COUNT_OF(keys) && strcmp(keys[i], item->key) != 0; i++)
            nearest_offer(&nearest, keys[i]);
        if (i == COUNT_OF(keys)) {
            doc_error(item, err, "unknown key '%s'", item->key);
            err->line = item->key_line;
            return nearest.best && error_hint(err, "Did you mean '%s'?", nearest.best);
        }
        if (!strcmp(item->key, "output-topics")) {
            if (item->type != DOC_LIST && item->type != DOC_NULL)
                return doc_error(item, err, "'output-topics' is a list, such as [out]");
        } else if (item->type >= DOC_LIST && strcmp(item->key, "env") != 0) {
            return doc_error(item, err, "'%s' takes one value", item->key);
        }
    }
    return true;
}

struct doc *transform_project_read(struct arena *arena, struct error *err) {
    if (!io_exists(PROJECT_FILE)) return doc_new(arena, DOC_MAP);
    struct buffer text = {0};
    struct doc *project = definition_read(PROJECT_FILE, &text, err)
                              ? yaml_load(arena, arena_copy(arena, buffer_str(&text)), err)
                              : NULL;
    buffer_release(&text);
    if (project && check_keys(project, err)) return project;
    if (err->line)
        error_prefix(err, PROJECT_FILE ":%u", err->line);
    else
        error_prefix(err, PROJECT_FILE);
    return NULL;
}

static int unknown_language(const char *language) {
    struct error err;
    error_set(&err, ERROR_DEFINITION, "Weir sets up and builds projects in c and go, not \"%s\"",
              language);
    error_hint(&err,
               "Build the module with its own tools or with rpk, then `weir transform deploy`.");
    return cli_fail(&err);
}

static int init(struct invocation *invocation) {
    struct arena *arena = &invocation->arena;
    const char *language = flag_text(invocation, "language", "c");
    bool is_c = !strcmp(language, "c");
    if (!is_c && strcmp(language, "go") != 0) return unknown_language(language);
    const char *folder =
        cli_absolute(arena, invocation->operand_count ? invocation->operands[0] : ".");
    const char *name =
        doc_json(arena, doc_new_text(arena, flag_text(invocation, "name", path_name(folder))));
    const char *files[][2] = {
        {PROJECT_FILE,
         arena_printf(arena, "name: %s\nlanguage: %s\ninput-topic: \"\"\noutput-topics: []\n", name,
                      language)},
        {is_c ? "transform.c" : "transform.go",
         embedded_file_find(is_c ? "sdk/template.c" : "sdk/template.go")->data},
        {is_c ? "weir_transform.h" : "go.mod",
         is_c ? embedded_file_find("sdk/weir_transform.h")->data : go_module},
    };
    struct error err;
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        files[i][0] = arena_printf(arena, "%s/%s", folder, files[i][0]);
        if (!io_exists(files[i][0])) continue;
        error_set(&err, ERROR_DEFINITION, "\"%s\" exists already", files[i][0]);
        return cli_fail(&err);
    }
    if (!io_make_folders(folder, &err)) return cli_fail(&err);
    for (size_t i = 0; i < COUNT_OF(files); i++)
        if (!io_replace_file(files[i][0], str_of(files[i][1]), 0644, &err)) return cli_fail(&err);
    print_line(stderr, "Made a project in %s. Next, there: weir transform build", folder);
    return EXIT_DONE;
}

static bool run_tool(const char **words, struct error *err) {
    pid_t child;
    int status, failure = posix_spawnp(&child, words[0], NULL, NULL, (char *const *)words, environ);
    if (failure) {
        errno = failure;
        return error_system(err, "cannot run %s", words[0]);
    }
    while (waitpid(child, &status, 0) < 0)
        if (errno != EINTR) return error_system(err, "cannot wait for %s", words[0]);
    return status == 0 ||
           error_set(err, ERROR_IRRECOVERABLE, "%s could not build the module", words[0]);
}

static int build(struct invocation *invocation) {
    struct arena *arena = &invocation->arena;
    struct error err;
    const struct doc *project = transform_project_read(arena, &err);
    if (!project) return cli_fail(&err);
    const char *name = doc_text(doc_get(project, "name"), ""),
               *language = doc_text(doc_get(project, "language"), "");
    if (!*name || strchr(name, '/')) {
        error_set(&err, ERROR_DEFINITION,
                  "this folder has no " PROJECT_FILE " with a name that can be a file's");
        error_hint(&err, "`weir transform init` starts a project.");
        return cli_fail(&err);
    }
    bool is_c = !strcmp(language, "c");
    if (!is_c && strcmp(language, "go") != 0) return unknown_language(language);
    const char *output = arena_printf(arena, "./%s.wasm", name);
    const char *clang[] = {"clang",     "--target=wasm32-wasi", "-O2", "-mbulk-memory",
                           "-msimd128", "-Wl,--strip-debug",    "-o",  output,
                           NULL};
    const char *go[] = {"env",      "GOOS=wasip1",     "GOARCH=wasm", "go",   "build",
                        "-mod=mod", "-buildvcs=false", "-o",          output, NULL};
    LIST(const char *) words = {0};
    for (const char **word = is_c ? clang : go; *word; word++) LIST_PUSH(words, *word);
    glob_t sources = {0};
    if (is_c && glob("./*.c", 0, NULL, &sources) == 0)
        for (size_t i = 0; i < sources.gl_pathc; i++) LIST_PUSH(words, sources.gl_pathv[i]);
    for (size_t i = 0; i < invocation->operand_count; i++)
        LIST_PUSH(words, invocation->operands[i]);
    LIST_PUSH(words, NULL);
    bool ok = run_tool(words.items, &err);
    globfree(&sources);
    free(words.items);
    if (!ok) {
        error_hint(
            &err, is_c
                      ? "C needs, as Debian names them: clang lld wasi-libc libclang-rt-dev-wasm32."
                      : "Go needs version 1.21 or later.");
        return cli_fail(&err);
    }
    print_line(stderr, "Built %s. Next: weir transform deploy -i INPUT -o OUTPUT", output + 2);
    return EXIT_DONE;
}

const struct command command_transform_init = {
    .name = "init",
    .operands = "[DIR]",
    .summary = "Start a project for a transform.",
    .flags =
        (const struct flag[]){
            {.name = "language", .value = "NAME", .help = "c (the default) or go.", .letter = 'l'},
            {.name = "name", .value = "NAME", .help = "By default the folder's."},
            {0}},
    .run = init,
};

const struct command command_transform_build = {
    .name = "build",
    .operands = "[ARGUMENT...]",
    .summary = "Compile the project in this folder to NAME.wasm.",
    .details = "Arguments after -- go to the compiler.",
    .run = build,
};
