/* deploy.c: `weir deploy`, and `start`, `stop` and `delete` for what it deployed. */
#include "cli/local.h"
#include "cli/remote.h"
#include "cli/terminal.h"
#include "front/pipeline.h"

/* Says how a pipeline stands after a request, and fails if it did. */
static int report(const struct doc *status, const char *done, const struct error *err) {
    if (!status) return cli_fail(err);
    const char *name = doc_text(doc_get(status, "name"), ""),
               *state = doc_text(doc_get(status, "state"), "");
    bool ended = !strcmp(state, "failed") || !strcmp(state, "finished");
    print_line(stderr, "%s: %s; it %s %s", name, done, ended ? "has" : "is", state);
    if (!doc_is(doc_get(status, "last_error"), DOC_MAP) ||
        (strcmp(state, "failed") != 0 && strcmp(state, "retrying") != 0))
        return EXIT_DONE;
    struct error failure;
    bool definition = !strcmp(doc_text(doc_path(status, "last_error.class"), ""), "definition");
    error_set(&failure, definition ? ERROR_DEFINITION : ERROR_IRRECOVERABLE, "%s",
              doc_text(doc_path(status, "last_error.message"), ""));
    error_hint(&failure, "%s", doc_text(doc_path(status, "last_error.hint"), ""));
    int exit_status = cli_fail(&failure);
    return strcmp(state, "failed") == 0 ? exit_status : EXIT_DONE;
}

static int deploy(struct invocation *invocation) {
    struct arena *arena = &invocation->arena;
    struct error err = {0};
    const char *path = invocation->operands[0];
    struct doc *parameters = flag_pairs(invocation, "param", &err);
    struct str text = parameters ? local_read(arena, path, &err) : (struct str){0};
    if (!text.data) return cli_fail(&err);
    struct doc *body = doc_new(arena, DOC_MAP);
    doc_set(arena, body, "text", doc_new_str(arena, text));
    doc_set_text(arena, body, "folder", cli_folder_of(arena, path));
    doc_set_text(arena, body, "name", pipeline_default_name(arena, path));
    if (parameters->count) doc_set(arena, body, "parameters", parameters);
    if (flag_given(invocation, "mode"))
        doc_set_text(arena, body, "mode", flag_text(invocation, "mode", NULL));
    if (flag_given(invocation, "node"))
        doc_set_text(arena, body, "node", flag_text(invocation, "node", NULL));
    const struct doc *status = remote_call(invocation, "POST", "/_weir/pipelines", body, &err);
    if (status || !err.line) return report(status, "deployed", &err);
    print_failure(&err, path, text);
    return EXIT_USAGE;
}

const struct command command_deploy = {
    .name = "deploy",
    .operands = "FILE",
    .summary = "Run a pipeline on the server, replacing one of the same name.",
    .details = "Relative paths start at the file, so the server must see that folder. ${env:NAME} "
               "is read in the server's environment.",
    .flags =
        (const struct flag[]){
            {.include = override_flags},
            {.name = "node", .value = "NAME", .help = "In a cluster, keep it on this node."},
            {.include = remote_flags},
            {0},
        },
    .run = deploy,
};

static int start(struct invocation *invocation) {
    struct error err = {0};
    return report(remote_pipeline(invocation, "POST", "/start", &err), "started", &err);
}

const struct command command_start = {
    .name = "start",
    .operands = "NAME",
    .summary = "Start a stopped, finished or failed pipeline on the server.",
    .flags = remote_flags,
    .run = start};

static int stop(struct invocation *invocation) {
    struct error err = {0};
    const char *action = flag_given(invocation, "force") ? "/stop?force" : "/stop";
    return report(remote_pipeline(invocation, "POST", action, &err), "asked to stop", &err);
}

const struct command command_stop = {
    .name = "stop",
    .operands = "NAME",
    .summary = "Stop a pipeline on the server, after the batch in hand.",
    .flags =
        (const struct flag[]){
            {.name = "force", .help = "Discard the batch in hand. The next start repeats it."},
            {.include = remote_flags},
            {0},
        },
    .run = stop,
};

static int delete (struct invocation *invocation) {
    struct error err = {0};
    if (!remote_pipeline(invocation, "DELETE", "", &err)) return cli_fail(&err);
    print_line(stderr, "%s: deleted", invocation->operands[0]);
    return EXIT_DONE;
}

const struct command command_delete = {
    .name = "delete",
    .operands = "NAME",
    .summary = "Remove a pipeline and its state from the server. What it wrote stays.",
    .flags = remote_flags,
    .run = delete};
