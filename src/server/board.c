/* board.c: what the catalog says and hears on a cluster's board. */
#include "server/board.h"
#include "base/log.h"
#include "base/text.h"
#include "server/catalog_private.h"
#include <inttypes.h>

#define MODULE_PART_BYTES (512 * KIB) /* Half of Kafka's default limit on a message. */

bool board_post_module(struct catalog *catalog, const char *module, struct str bytes,
                       struct error *err) {
    size_t parts = bytes.size / MODULE_PART_BYTES + 1;
    bool ok = true;
    for (size_t i = 0, at = 0; ok && i < parts; i++, at += MODULE_PART_BYTES) {
        char *key = xprintf(BOARD_MODULE "%s/%zu/%zu", module, i, parts);
        ok = cluster_post(catalog->cluster, str_of(key),
                          (struct str){bytes.data + at, MIN(bytes.size - at, MODULE_PART_BYTES)},
                          true, err);
        free(key);
    }
    return ok;
}

static struct buffer *held(struct catalog *catalog, struct str key) {
    struct map_entry *entry = map_entry(&catalog->board, key);
    if (!entry->value) entry->value = NEW(struct buffer);
    return entry->value;
}

/* Parts may come in any order, where two nodes posted one module at once. */
static void assemble_module(struct catalog *catalog, struct str key) {
    struct str module = {0}, number = {0};
    int64_t parts;
    if (!str_split(&key, '/', &module) || !str_split(&key, '/', &number) ||
        !str_to_int(key, &parts) || parts > 4096)
        return;
    struct arena arena = {0};
    struct buffer **found = NULL, whole = {0};
    int64_t count = 0;
    while (count < parts) {
        struct buffer *part =
            held(catalog, str_of(arena_printf(&arena, BOARD_MODULE "%.*s/%" PRId64 "/%" PRId64,
                                              STR_ARG(module), count, parts)));
        if (!part->data) break;
        found = arena_extend(&arena, found, (size_t)count, sizeof(struct buffer *));
        found[count++] = part;
    }
    for (int64_t i = 0; count == parts && i < count; i++) {
        buffer_add_str(&whole, buffer_str(found[i]));
        buffer_release(found[i]);
    }
    struct error err;
    if (count == parts &&
        !module_store(catalog, arena_copy(&arena, module).data, buffer_str(&whole), &err))
        log_failure(LOG_LEVEL_ERROR, NULL, &err);
    buffer_release(&whole);
    arena_release(&arena);
}

static bool take_prefix(struct str *key, struct str prefix) {
    if (!str_starts(*key, prefix)) return false;
    *key = (struct str){key->data + prefix.size, key->size - prefix.size};
    return true;
}

/* A key that this release does not know is left alone, which allows a rolling upgrade. */
void board_heard(void *argument, struct str key, struct str value) {
    struct catalog *catalog = argument;
    struct str rest = key;
    if (take_prefix(&rest, STR(BOARD_DEFINITION))) {
        supervisor_define(catalog->supervisor, rest, value);
    } else if (take_prefix(&rest, STR(BOARD_TRIGGER))) {
        char *name = xstrndup(rest.data, rest.size);
        supervisor_trigger(catalog->supervisor, name);
        free(name);
    } else if (take_prefix(&rest, STR(BOARD_ASK_LOGS))) {
        module_logs_answer(catalog, rest, value);
    } else if (take_prefix(&rest, STR(BOARD_MODULE)) || str_starts(key, STR(BOARD_LOGS)) ||
               str_starts(key, STR(BOARD_STATUS))) {
        pthread_mutex_lock(&catalog->lock);
        struct buffer *kept = held(catalog, key);
        buffer_release(kept);
        if (value.data) buffer_reserve(kept, value.size);
        buffer_add_str(kept, value);
        if (rest.size < key.size) assemble_module(catalog, rest);
        pthread_mutex_unlock(&catalog->lock);
    }
}

const char *board_status_key(uint64_t id, unsigned share, struct arena *arena) {
    return arena_printf(arena, BOARD_STATUS "%" PRIu64 "/%u", id, share);
}

struct doc *board_read(struct catalog *catalog, const char *key, struct arena *arena) {
    struct error ignored; /* The same as no news. */
    pthread_mutex_lock(&catalog->lock);
    const struct buffer *json = map_get(&catalog->board, str_of(key));
    struct doc *status = json ? doc_parse(arena, buffer_str(json), &ignored) : NULL;
    pthread_mutex_unlock(&catalog->lock);
    return doc_is(status, DOC_MAP) ? status : NULL;
}

void board_release(struct catalog *catalog) {
    for (size_t i = 0; i < catalog->board.count; i++) {
        buffer_release(catalog->board.entries[i].value);
        free(catalog->board.entries[i].value);
    }
    map_release(&catalog->board);
}
