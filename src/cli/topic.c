/* topic.c: `weir topic`. */
#include "base/clock.h"
#include "base/text.h"
#include "cli/remote.h"
#include "cli/terminal.h"
#include "record/chunk.h"
#include <inttypes.h>
#include <unistd.h>

#define FOLLOW_EVERY_MS 200

static const char *topic_path(struct invocation *invocation, const char *topic, const char *rest) {
    return remote_path(invocation, "/_weir/topics/", topic, rest);
}

static int call_for_each(struct invocation *invocation, const char *method, const char *query,
                         const char *done) {
    struct error err = {0};
    for (size_t i = 0; i < invocation->operand_count; i++) {
        if (!remote_call(invocation, method, topic_path(invocation, invocation->operands[i], query),
                         NULL, &err))
            return cli_fail(&err);
        print_line(stderr, "%s: %s", invocation->operands[i], done);
    }
    return EXIT_DONE;
}

static int create(struct invocation *invocation) {
    struct error err = {0};
    int64_t partitions = 1, bytes = 0, age_ms = -1;
    const char *age = flag_text(invocation, "retention", NULL);
    if (!flag_int(invocation, "partitions", 1, 100000, &partitions, &err) ||
        !flag_size(invocation, "retention-size", &bytes, &err))
        return cli_fail(&err);
    if (age && strcmp(age, "forever") != 0 && (!parse_duration(str_of(age), &age_ms) || !age_ms)) {
        doc_error(NULL, &err, "--retention takes a duration such as 12h, or forever; not '%s'",
                  age);
        return cli_fail(&err);
    }
    return call_for_each(invocation, "PUT",
                         arena_printf(&invocation->arena,
                                      "?partitions=%" PRId64 "&retention_ms=%" PRId64
                                      "&retention_bytes=%" PRId64,
                                      partitions, age ? age_ms : 0, bytes),
                         "created");
}

static int delete (struct invocation *invocation) {
    return call_for_each(invocation, "DELETE", "", "deleted");
}

static int list(struct invocation *invocation) {
    struct error err = {0};
    const struct doc *topics = remote_call(invocation, "GET", "/_weir/topics", NULL, &err);
    if (!topics) return cli_fail(&err);
    if (flag_given(invocation, "json"))
        print_json(topics);
    else
        print_table(topics, "");
    return EXIT_DONE;
}

/* The first answer names a partition, which the rest then follow, so that all keep their order. */
static bool send_lines(struct invocation *invocation, struct str lines, int64_t *partition,
                       uint64_t *count, struct error *err) {
    struct invocation round = cli_round(invocation);
    const char *path = topic_path(&round, invocation->operands[0], "/records?"),
               *key = flag_text(invocation, "key", NULL);
    if (key) path = remote_path(&round, arena_printf(&round.arena, "%skey=", path), key, "&");
    if (*partition >= 0)
        path = arena_printf(&round.arena, "%spartition=%" PRId64, path, *partition);
    struct str body;
    const struct doc *answer = remote_send(&round,
                                           &(struct http_request){.method = "POST",
                                                                  .path = path,
                                                                  .body = lines,
                                                                  .content_type = "text/plain"},
                                           &body, err)
                                   ? doc_parse(&round.arena, body, err)
                                   : NULL;
    *partition = doc_int(doc_get(answer, "partition"), -1);
    *count += (uint64_t)doc_int(doc_get(answer, "records"), 0);
    arena_release(&round.arena);
    return answer != NULL;
}

static int produce(struct invocation *invocation) {
    struct error err = {0};
    struct buffer input = {0};
    int64_t partition = -1;
    uint64_t count = 0;
    bool ok = flag_int(invocation, "partition", 0, INT32_MAX, &partition, &err);
    for (ssize_t got = 1; ok && got;) {
        got = read(STDIN_FILENO, buffer_reserve(&input, 4 * MIB), 4 * MIB);
        if (got < 0) ok = error_system(&err, "cannot read standard input");
        input.size += (size_t)MAX(got, 0);
        const char *last = memrchr(input.data, '\n', input.size);
        size_t whole = !got ? input.size : last ? (size_t)(last - input.data) + 1 : 0;
        if (input.size - whole > RECORD_BYTES_MAX)
            ok = error_set(&err, ERROR_IRRECOVERABLE, "a line is longer than %s",
                           show_size(RECORD_BYTES_MAX).text);
        if (ok && (whole || (!got && !count)))
            ok = send_lines(invocation, (struct str){input.data, whole}, &partition, &count, &err);
        buffer_drop(&input, whole);
    }
    buffer_release(&input);
    if (ok || count)
        print_line(stderr, "%s: records stored: %s", invocation->operands[0],
                   show_count(count).text);
    return ok ? EXIT_DONE : cli_fail(&err);
}

static void print_records(const struct doc *records, bool as_json) {
    struct buffer out = {0}, bytes = {0};
    bool on_terminal = terminal_width(stdout) > 0;
    DOC_EACH(record, records) {
        const struct doc *text = doc_get(record, "value");
        bytes.size = 0;
        if (as_json)
            doc_write(&bytes, record);
        else if (text)
            buffer_add(&bytes, text->text, text->size);
        else
            add_from_base64(&bytes, str_of(doc_text(doc_get(record, "value_base64"), "")));
        (on_terminal ? add_printable : buffer_add_str)(&out, buffer_str(&bytes));
        buffer_add_char(&out, '\n');
    }
    buffer_release(&bytes);
    print_and_release(stdout, &out);
    (void)fflush(stdout);
}

static bool print_partition(struct invocation *invocation, size_t partition, int64_t *next,
                            int64_t end, int64_t *left, struct error *err) {
    for (bool ok = true; *next < end && *left;) {
        struct invocation round = cli_round(invocation);
        const char *query =
            arena_printf(&round.arena, "/records?partition=%zu&offset=%" PRId64, partition, *next);
        const struct doc *page = remote_call(
            &round, "GET", topic_path(&round, invocation->operands[0], query), NULL, err);
        struct doc *records = doc_get(page, "records");
        if ((ok = records != NULL)) {
            records->count = MIN(records->count, (size_t)*left);
            *left -= (int64_t)records->count;
            *next = doc_int(doc_get(page, "next"), end);
            print_records(records, flag_given(invocation, "json"));
        }
        arena_release(&round.arena);
        if (!ok) return false;
    }
    return true;
}

static int consume(struct invocation *invocation) {
    struct error err = {0};
    LIST(int64_t) next = {0};
    int64_t left = INT64_MAX;
    bool ok = flag_int(invocation, "num", 1, INT64_MAX, &left, &err);
    while (ok) {
        struct invocation round = cli_round(invocation);
        const struct doc *ends = doc_get(
            remote_call(&round, "GET", topic_path(&round, invocation->operands[0], ""), NULL, &err),
            "partitions");
        ok = ends != NULL;
        for (size_t i = 0; ok && i < ends->count; i++) {
            if (i == next.count) LIST_PUSH(next, 0);
            ok = print_partition(invocation, i, &next.items[i],
                                 doc_int(doc_get(ends->items[i], "end"), 0), &left, &err);
        }
        arena_release(&round.arena);
        if (!left || !flag_given(invocation, "follow") || ferror(stdout)) break;
        clock_sleep_ms(FOLLOW_EVERY_MS);
    }
    free(next.items);
    return ok ? EXIT_DONE : cli_fail(&err);
}

const struct command command_topic = {
    .name = "topic",
    .summary = "Create, write and read the server's topics.",
    .flags = remote_flags,
    .subcommands =
        (const struct command *const[]){
            &(const struct command){
                .name = "create",
                .operands = "NAME...",
                .summary = "Create topics.",
                .run = create,
                .flags =
                    (const struct flag[]){
                        {.name = "partitions", .letter = 'p', .value = "N", .help = "Default: 1."},
                        {.name = "retention",
                         .value = "AGE",
                         .help = "Drop records older than this, or `forever`. Default: 7d, or the "
                                 "broker's."},
                        {.name = "retention-size",
                         .value = "SIZE",
                         .help = "Drop a partition's oldest records beyond this."},
                        {0}}},
            &(const struct command){
                .name = "produce",
                .operands = "NAME",
                .summary = "Store each line of standard input as a record.",
                .run = produce,
                .flags = (const struct flag[]){{.name = "key",
                                                .letter = 'k',
                                                .value = "KEY",
                                                .help = "The key of every record."},
                                               {.name = "partition",
                                                .letter = 'p',
                                                .value = "N",
                                                .help = "Default: the key's, or any one."},
                                               {0}}},
            &(const struct command){
                .name = "consume",
                .operands = "NAME",
                .summary = "Print each value on a line, from the start.",
                .run = consume,
                .flags =
                    (const struct flag[]){
                        {.name = "follow", .letter = 'f', .help = "Wait for more at the end."},
                        {.name = "num",
                         .letter = 'n',
                         .value = "N",
                         .help = "Stop after N records."},
                        {.name = "json",
                         .help = "Print partition, offset, timestamp, key and value as JSON."},
                        {0}}},
            &(const struct command){
                .name = "list",
                .summary = "List the topics.",
                .run = list,
                .flags = (const struct flag[]){{.name = "json", .help = "Print JSON."}, {0}}},
            &(const struct command){.name = "delete",
                                    .operands = "NAME...",
                                    .summary = "Delete topics that no pipeline uses.",
                                    .run = delete},
            NULL},
};
