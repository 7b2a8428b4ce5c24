/* list.c: `weir list`, and `weir top`, which repeats it with rates. */
#include "base/clock.h"
#include "base/text.h"
#include "cli/remote.h"
#include "cli/terminal.h"

#define REFRESH_MS 1000

static void add_nodes(struct arena *arena, struct doc *row, const struct doc *status) {
    struct doc *seen = doc_new(arena, DOC_MAP), *shares = doc_get(status, "shares");
    const char *nodes = NULL;
    DOC_EACH(share, shares) {
        const char *node = doc_text(doc_get(share, "node"), NULL);
        if (!node || doc_get(seen, node)) continue;
        doc_set(arena, seen, node, NULL);
        nodes = nodes ? arena_printf(arena, "%s,%s", nodes, node) : node;
    }
    if (nodes) doc_set_text(arena, row, "nodes", nodes);
}

static void set_count(struct arena *arena, struct doc *row, const char *key, const char *text) {
    doc_set(arena, row, key, doc_new_scalar(arena, DOC_NUMBER, str_of(text)));
}

/* In bytes where every origin that has a lag counts so, and otherwise in records. */
static struct short_text show_lag(const struct doc *status) {
    int64_t lag = doc_int(doc_get(status, "lag"), -1);
    if (lag < 0) return (struct short_text){"-"};
    DOC_EACH(origin, doc_get(status, "origins")) {
        if (doc_is(doc_get(origin, "lag"), DOC_NUMBER) &&
            strcmp(doc_text(doc_get(origin, "lag_unit"), ""), "bytes") != 0)
            return show_count((uint64_t)lag);
    }
    return show_size((uint64_t)lag);
}

/* `before` maps names to the records read `elapsed_ms` ago; NULL for no rates. */
static void print_pipelines(struct arena *arena, const struct doc *pipelines,
                            const struct doc *before, int64_t elapsed_ms) {
    static const char *const words[] = {"name", "kind", "state"};
    static const char *const counts[] = {"checkpoint", "records_in", "records_out", "rejects"};
    struct doc *rows = doc_new(arena, DOC_LIST);
    DOC_EACH(status, pipelines) {
        struct doc *row = doc_push(arena, rows, doc_new(arena, DOC_MAP));
        for (size_t i = 0; i < COUNT_OF(words); i++)
            doc_set_text(arena, row, words[i], doc_text(doc_get(status, words[i]), "-"));
        for (size_t i = 0; i < COUNT_OF(counts); i++)
            set_count(arena, row, counts[i],
                      show_count((uint64_t)doc_int(doc_get(status, counts[i]), 0)).text);
        set_count(arena, row, "lag", show_lag(status).text);
        int64_t now = doc_int(doc_get(status, "records_in"), 0),
                then = doc_int(doc_get(before, doc_text(doc_get(status, "name"), "")), now);
        if (before)
            set_count(arena, row, "in/s",
                      show_count((uint64_t)(MAX(now - then, 0) * 1000 / MAX(elapsed_ms, 1))).text);
        add_nodes(arena, row, status);
    }
    if (rows->count)
        print_table(rows, "");
    else
        print_line(stderr, "nothing is deployed; see `weir deploy`");
}

static int list(struct invocation *invocation) {
    struct error err = {0};
    const struct doc *body = remote_call(invocation, "GET", "/_weir/pipelines", NULL, &err);
    if (!body) return cli_fail(&err);
    if (flag_given(invocation, "json"))
        print_json(doc_get(body, "pipelines"));
    else
        print_pipelines(&invocation->arena, doc_get(body, "pipelines"), NULL, 0);
    return EXIT_DONE;
}

const struct command command_list = {
    .name = "list",
    .summary = "List the server's pipelines, of all kinds.",
    .flags = (const struct flag[]){{.name = "json", .help = "Print their statuses as JSON."},
                                   {.include = remote_flags},
                                   {0}},
    .run = list,
};

static int top(struct invocation *invocation) {
    struct error err = {0};
    int64_t count = terminal_width(stdout) ? INT64_MAX : 1, then_ms = 0;
    if (!flag_int(invocation, "count", 1, INT64_MAX, &count, &err)) return cli_fail(&err);
    struct doc *before = doc_new(&invocation->arena, DOC_MAP);
    struct arena last = {0};
    /* The first look only gives the rates their starting point. */
    for (int64_t shown = -1; shown < count && !err.error_class; shown++) {
        if (shown >= 0) clock_sleep_ms(REFRESH_MS);
        struct invocation round = cli_round(invocation);
        const struct doc *pipelines =
            doc_get(remote_call(&round, "GET", "/_weir/pipelines", NULL, &err), "pipelines");
        int64_t now_ms = clock_steady_ms();
        if (pipelines && shown >= 0) {
            if (terminal_width(stdout)) (void)fputs("\033[H\033[2J", stdout);
            print_pipelines(&round.arena, pipelines, before, now_ms - then_ms);
            (void)fflush(stdout);
        }
        before = doc_new(&round.arena, DOC_MAP);
        DOC_EACH(status, pipelines) {
            doc_set(&round.arena, before, doc_text(doc_get(status, "name"), ""),
                    doc_copy(&round.arena, doc_get(status, "records_in")));
        }
        then_ms = now_ms;
        arena_release(&last);
        last = round.arena;
    }
    arena_release(&last);
    return err.error_class ? cli_fail(&err) : EXIT_DONE;
}

const struct command command_top = {
    .name = "top",
    .summary = "Watch the server's pipelines and their rates.",
    .flags =
        (const struct flag[]){
            {.name = "count",
             .value = "N",
             .help = "Stop after N screens. Default: never on a terminal, else 1."},
            {.include = remote_flags},
            {0}},
    .run = top,
};
