/* module_logs.c: what a module printed, on all nodes. Each keeps its own in files, and puts the
 * newest on the board when another asks. */
#include "base/log.h"
#include "server/board.h"
#include "server/catalog_private.h"
#include "wasm/output.h"

#define SHARED_BYTES_MAX (512 * KIB)
#define ANSWER_MS 3000

static const char *answer_key(const char *name, const char *node, struct arena *arena) {
    return arena_printf(arena, BOARD_LOGS "%s/%s", node, name);
}

void module_logs_answer(struct catalog *catalog, struct str name, struct str question) {
    struct arena arena = {0};
    struct error err;
    const struct doc *asked = doc_parse(&arena, question, &err);
    /* An old question is heard again at each start. */
    if (clock_wall_ms() - doc_int(doc_get(asked, "time_ms"), 0) < 10L * ANSWER_MS) {
        const char *transform = arena_copy(&arena, name).data;
        struct doc *answer = doc_copy(&arena, asked),
                   *events = module_output_read(transform, catalog->settings.environment->data_dir,
                                                doc_int(doc_get(asked, "after_us"), 0), &arena);
        size_t first = events->count;
        for (size_t bytes = 0; first && bytes < SHARED_BYTES_MAX;)
            bytes += strlen(doc_json(&arena, events->items[--first]));
        struct doc *newest = doc_set_list(&arena, answer, "logs");
        while (first < events->count) doc_push(&arena, newest, events->items[first++]);
        if (!cluster_post(catalog->cluster,
                          str_of(answer_key(transform, cluster_node(catalog->cluster), &arena)),
                          str_of(doc_json(&arena, answer)), false, &err))
            log_failure(LOG_LEVEL_WARNING, transform, &err);
    }
    arena_release(&arena);
}

/* A later question's answer serves too, unless it leaves out some of what is wanted. */
static bool answers(const struct doc *answer, const struct doc *question) {
    return doc_int(doc_get(answer, "time_ms"), 0) >= doc_int(doc_get(question, "time_ms"), 0) &&
           doc_int(doc_get(answer, "after_us"), 0) <= doc_int(doc_get(question, "after_us"), 0);
}

static int by_time(const void *a, const void *b) {
    const struct doc *first = *(struct doc *const *)a, *second = *(struct doc *const *)b;
    int64_t first_us = doc_int(doc_get(first, "time_us"), 0),
            second_us = doc_int(doc_get(second, "time_us"), 0);
    return first_us != second_us ? (first_us > second_us) - (first_us < second_us)
                                 : (first > second) - (first < second);
}

struct doc *catalog_logs(struct catalog *catalog, const char *name, int64_t after_us,
                         struct arena *arena, struct error *err) {
    struct doc *events =
        module_output_read(name, catalog->settings.environment->data_dir, after_us, arena);
    if (!catalog->cluster) return events;
    struct doc *question = doc_new(arena, DOC_MAP), *seen = doc_new(arena, DOC_MAP),
               *shares = doc_get(catalog_status(catalog, name, arena, err), "shares");
    doc_set_int(arena, question, "time_ms", clock_wall_ms());
    doc_set_int(arena, question, "after_us", after_us);
    if (!shares ||
        !cluster_post(catalog->cluster, str_of(arena_printf(arena, BOARD_ASK_LOGS "%s", name)),
                      str_of(doc_json(arena, question)), true, err))
        return NULL;
    doc_set(arena, seen, cluster_node(catalog->cluster), NULL);
    int64_t end_ms = clock_steady_ms() + ANSWER_MS;
    DOC_EACH(share, shares) {
        const char *node = doc_text(doc_get(share, "node"), NULL);
        if (!node || doc_get(seen, node)) continue;
        doc_set(arena, seen, node, NULL);
        const struct doc *answer;
        while (!answers(answer = board_read(catalog, answer_key(name, node, arena), arena),
                        question) &&
               clock_steady_ms() < end_ms)
            clock_sleep_ms(20);
        const struct doc *theirs = doc_get(answer, "logs");
        DOC_EACH(event, theirs) {
            if (doc_int(doc_get(event, "time_us"), 0) > after_us) doc_push(arena, events, event);
        }
    }
    if (events->count) qsort(events->items, events->count, sizeof(struct doc *), by_time);
    return events;
}
