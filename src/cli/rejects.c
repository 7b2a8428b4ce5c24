/* rejects.c: `weir rejects`. */
#include "base/text.h"
#include "cli/local.h"
#include "cli/remote.h"
#include "cli/terminal.h"
#include "engine/admin.h"

static bool print_reject(void *argument, struct str line) {
    (void)argument;
    line = str_trim(line);
    return fwrite(line.data, 1, line.size, stdout) == line.size && putchar('\n') != EOF;
}

static int rejects_of_file(struct invocation *invocation, const struct local *local) {
    struct error err = {0};
    uint64_t purged = 0;
    if (flag_given(invocation, "replay"))
        return local_run(invocation, local, &(struct job_options){.replay = true});
    if (!flag_given(invocation, "purge"))
        return admin_rejects(local->plan, 0, print_reject, NULL, &err) ? EXIT_DONE
                                                                       : local_fail(local, &err);
    if (!admin_purge_rejects(local->plan, NULL, &purged, &err)) return local_fail(local, &err);
    print_line(stderr, "%s: rejects deleted: %s", local->plan->name, show_count(purged).text);
    return EXIT_DONE;
}

static int rejects_on_server(struct invocation *invocation) {
    struct error err = {0};
    const char *name = invocation->operands[0];
    bool replay = flag_given(invocation, "replay");
    if (replay || flag_given(invocation, "purge")) {
        const struct doc *status = remote_pipeline(invocation, replay ? "POST" : "DELETE",
                                                   replay ? "/rejects/replay" : "/rejects", &err);
        if (!status) return cli_fail(&err);
        print_line(stderr, "%s: rejects left: %s", name, doc_text(doc_get(status, "rejects"), "0"));
        return EXIT_DONE;
    }
    struct str lines;
    struct http_request request = {
        .path = remote_path(invocation, "/_weir/pipelines/", name, "/rejects?limit=1000000000")};
    if (!remote_send(invocation, &request, &lines, &err)) return cli_fail(&err);
    return !lines.size || print_reject(NULL, lines) ? EXIT_DONE : EXIT_FAILED;
}

static int rejects(struct invocation *invocation) {
    if (flag_given(invocation, "replay") && flag_given(invocation, "purge")) {
        struct error err;
        doc_error(NULL, &err, "give --replay or --purge, not both");
        return cli_fail(&err);
    }
    return cli_is_file(invocation->operands[0]) ? local_with_state(invocation, rejects_of_file)
                                                : rejects_on_server(invocation);
}

static const struct flag flags[] = {
    {.name = "replay", .help = "Send them through the pipeline again. Those that fail are kept."},
    {.name = "purge", .help = "Delete them."},
    {.name = "json", .help = "Print JSON lines, as it does without this."},
    {.include = local_flags},
    {.include = remote_flags},
    {0},
};

const struct command command_rejects = {
    .name = "rejects",
    .operands = "FILE|NAME",
    .summary = "List the records that could not be read, computed or written.",
    .flags = flags,
    .run = rejects,
};
