/* store.c: spaces over blocks. Each space keeps one block open, and writes it back when a key
 * outside it is wanted. */
#include "store/store.h"
#include "base/map.h"
#include "store/blocks.h"
#include "store/entries.h"
#include <pthread.h>

#define BLOCK_BYTES 3900 /* Two to a page, if they do not compress. */

struct space {
    struct store *store;
    struct str prefix;    /* Of its blocks' names: its own, and a zero. */
    pthread_mutex_t lock; /* Guards the rest. Taken before the store's. */
    bool open, bounded;
    size_t changes;          /* Bytes of entries, since the open block was last written. */
    struct buffer low, high; /* The open block has keys from `low`, and below `high` if bounded. */
    struct entries entries;
    struct buffer name, block; /* Scratch. */
};

struct store {
    pthread_mutex_t lock; /* Guards both. */
    struct blocks *blocks;
    struct map spaces; /* It only grows. */
};

struct store *store_open(const char *path, enum store_mode mode, struct error *err) {
    struct blocks *blocks = blocks_open(path, mode, err);
    if (!blocks) return NULL;
    struct store *store = NEW(struct store);
    pthread_mutex_init(&store->lock, NULL);
    store->blocks = blocks;
    return store;
}

void store_close(struct store *store) {
    if (!store) return;
    for (size_t i = 0; i < store->spaces.count; i++) {
        struct space *space = store->spaces.entries[i].value;
        buffer_release(&space->low);
        buffer_release(&space->high);
        buffer_release(&space->name);
        buffer_release(&space->block);
        entries_release(&space->entries);
        pthread_mutex_destroy(&space->lock);
        free(space);
    }
    map_release(&store->spaces);
    blocks_close(store->blocks);
    pthread_mutex_destroy(&store->lock);
    free(store);
}

static bool unlock(pthread_mutex_t *lock, bool result) {
    pthread_mutex_unlock(lock);
    return result;
}

static struct blocks *lock_blocks(struct store *store) {
    pthread_mutex_lock(&store->lock);
    return store->blocks;
}

struct space *store_space(struct store *store, const char *name) {
    pthread_mutex_lock(&store->lock);
    struct map_entry *entry = map_entry(&store->spaces, str_of(name));
    if (!entry->value) {
        struct space *made = entry->value = NEW(struct space);
        made->store = store;
        made->prefix = (struct str){entry->key.data, entry->key.size + 1};
        pthread_mutex_init(&made->lock, NULL);
    }
    struct space *space = entry->value;
    pthread_mutex_unlock(&store->lock);
    return space;
}

struct space *space_child(struct space *space, const char *suffix) {
    char *name = xprintf("%s/%s", space->prefix.data, suffix);
    struct space *child = store_space(space->store, name);
    free(name);
    return child;
}

static struct str block_name(struct space *space, struct str key) {
    buffer_set(&space->name, space->prefix);
    buffer_add_str(&space->name, key);
    return buffer_str(&space->name);
}

/* The entries before `end`, under the open block's name. */
static bool write_block(struct space *space, size_t end, struct error *err) {
    struct str name = block_name(space, buffer_str(&space->low));
    struct str block = entries_between(&space->entries, 0, end);
    /* Compressing does not pay for a stray change, unless the block would outgrow its page. */
    if (space->entries.was_compressed || space->changes >= block.size / 4)
        block = entries_compress(block, &space->block);
    return unlock(&space->store->lock, blocks_write(lock_blocks(space->store), name, block, err));
}

static bool write_back(struct space *space, struct error *err) {
    if (space->changes && !write_block(space, entries_count(&space->entries), err)) return false;
    space->changes = 0;
    return true;
}

/* Leaves only the key of a block's name. False if the block is another space's. */
static bool keep_key(const struct space *space, struct buffer *name) {
    bool own = str_starts(buffer_str(name), space->prefix);
    buffer_drop(name, own ? space->prefix.size : name->size);
    return own;
}

static bool open_block(struct space *space, struct str key, struct error *err) {
    if (space->open && str_compare(key, buffer_str(&space->low)) >= 0 &&
        (!space->bounded || str_compare(key, buffer_str(&space->high)) < 0))
        return true;
    if (!write_back(space, err)) return false;
    space->open = false;
    if (!unlock(&space->store->lock,
                blocks_around(lock_blocks(space->store), space->prefix, block_name(space, key),
                              &space->low, &space->block, &space->high, err)))
        return false;
    keep_key(space, &space->low);
    space->bounded = keep_key(space, &space->high);
    space->open = entries_read(&space->entries, buffer_str(&space->block));
    return space->open || error_set(err, ERROR_IRRECOVERABLE,
                                    "the saved state of \"%s\" is damaged", space->prefix.data);
}

/* Writes out the lower part and keeps the upper open. Keys in order fill their blocks whole. */
static bool split(struct space *space, size_t newest, struct error *err) {
    size_t count = entries_count(&space->entries), cut = newest == count - 1 ? newest : count / 2;
    if (!write_block(space, cut, err)) return false;
    buffer_set(&space->low, entries_key(&space->entries, cut));
    entries_remove(&space->entries, 0, cut);
    space->changes = MIN(space->changes, space->entries.bytes.size);
    return true;
}

bool space_get(struct space *space, struct str key, struct buffer *value, bool *found,
               struct error *err) {
    *found = false;
    value->size = 0;
    pthread_mutex_lock(&space->lock);
    if (!open_block(space, key, err)) return unlock(&space->lock, false);
    size_t index = entries_seek(&space->entries, key, found);
    if (*found) buffer_add_str(value, entries_value(&space->entries, index));
    return unlock(&space->lock, true);
}

bool space_put(struct space *space, struct str key, struct str value, struct error *err) {
    struct entries *entries = &space->entries;
    pthread_mutex_lock(&space->lock);
    bool found = false,
         appends = space->open && !space->bounded && entries_end_before(entries, key);
    if (!appends && !open_block(space, key, err)) return unlock(&space->lock, false);
    size_t index = appends ? entries_count(entries) : entries_seek(entries, key, &found);
    entries_put(entries, index, found, key, value);
    space->changes += key.size + value.size + 2;
    bool fits = entries->bytes.size <= BLOCK_BYTES || entries_count(entries) == 1;
    return unlock(&space->lock, fits || split(space, index, err));
}

bool space_delete(struct space *space, struct str key, struct error *err) {
    pthread_mutex_lock(&space->lock);
    if (!open_block(space, key, err)) return unlock(&space->lock, false);
    bool found;
    size_t index = entries_seek(&space->entries, key, &found);
    space->changes += entries_remove(&space->entries, index, index + found);
    return unlock(&space->lock, true);
}

/* The open block's entries from `from` on that have the prefix. Moves `from` to the next block, and
 * tells whether that one can have more. */
static bool find_run(struct space *space, struct str prefix, struct buffer *from, size_t *first,
                     size_t *end) {
    const struct entries *entries = &space->entries;
    bool found;
    *end = *first = entries_seek(entries, buffer_str(from), &found);
    while (*end < entries_count(entries) && str_starts(entries_key(entries, *end), prefix)) ++*end;
    buffer_set(from, buffer_str(&space->high));
    return space->bounded && str_starts(buffer_str(from), prefix);
}

bool space_delete_prefix(struct space *space, struct str prefix, struct error *err) {
    struct buffer from = {0};
    buffer_add_str(&from, prefix);
    bool ok = true;
    pthread_mutex_lock(&space->lock);
    for (bool more = true; more && (ok = open_block(space, buffer_str(&from), err));) {
        size_t first, end;
        more = find_run(space, prefix, &from, &first, &end);
        space->changes += entries_remove(&space->entries, first, end);
    }
    buffer_release(&from);
    return unlock(&space->lock, ok);
}

/* The space of that number, locked; NULL past the last. */
static struct space *lock_space_at(struct store *store, size_t index) {
    pthread_mutex_lock(&store->lock);
    struct space *space = index < store->spaces.count ? store->spaces.entries[index].value : NULL;
    pthread_mutex_unlock(&store->lock);
    if (space) pthread_mutex_lock(&space->lock);
    return space;
}

static bool write_all_back(struct store *store, struct error *err) {
    struct space *space;
    for (size_t i = 0; (space = lock_space_at(store, i)); i++)
        if (!unlock(&space->lock, write_back(space, err))) return false;
    return true;
}

/* Of the spaces whose blocks' names start so. */
static void forget_open_blocks(struct store *store, struct str start) {
    struct space *space;
    for (size_t i = 0; (space = lock_space_at(store, i)); i++) {
        if (str_starts(space->prefix, start)) {
            space->open = false;
            space->changes = 0;
        }
        pthread_mutex_unlock(&space->lock);
    }
}

static bool delete_names(struct space *space, char separator, struct error *err) {
    struct store *store = space->store;
    struct buffer from = {0}, below = {0};
    buffer_printf(&from, "%s", space->prefix.data);
    buffer_add_char(&from, separator);
    buffer_printf(&below, "%s%c", space->prefix.data, separator + 1);
    forget_open_blocks(store, buffer_str(&from));
    bool ok = unlock(&store->lock, blocks_delete_range(lock_blocks(store), buffer_str(&from),
                                                       buffer_str(&below), err));
    buffer_release(&from);
    buffer_release(&below);
    return ok;
}

bool space_clear(struct space *space, struct error *err) {
    return delete_names(space, 0, err) && delete_names(space, '/', err);
}

bool space_is_empty(struct space *space, bool *empty, struct error *err) {
    struct scan scan = scan_start(space, STR(""), STR(""));
    *empty = !scan_next(&scan, err);
    return scan_end(&scan);
}

struct scan scan_start(struct space *space, struct str prefix, struct str from) {
    struct scan scan = {.space = space};
    buffer_add_str(&scan.prefix, prefix);
    buffer_add_str(&scan.from, str_compare(from, prefix) > 0 ? from : prefix);
    return scan;
}

/* `space` is cleared once there is no block left to read. */
bool scan_next(struct scan *scan, struct error *err) {
    while (!cursor_more(&scan->rest)) {
        struct space *space = scan->space;
        if (!space || scan->failed) return false;
        pthread_mutex_lock(&space->lock);
        scan->failed = !open_block(space, buffer_str(&scan->from), err);
        if (scan->failed) return unlock(&space->lock, false);
        size_t first, end;
        if (!find_run(space, buffer_str(&scan->prefix), &scan->from, &first, &end))
            scan->space = NULL;
        buffer_set(&scan->block, entries_between(&space->entries, first, end));
        pthread_mutex_unlock(&space->lock);
        scan->rest = cursor_of(buffer_str(&scan->block));
    }
    scan->key = cursor_str(&scan->rest);
    scan->value = cursor_str(&scan->rest);
    return true;
}

bool scan_end(struct scan *scan) {
    buffer_release(&scan->prefix);
    buffer_release(&scan->from);
    buffer_release(&scan->block);
    *scan = (struct scan){.failed = scan->failed};
    return !scan->failed;
}

static void expect(struct store *store, bool durable) {
    blocks_expect(lock_blocks(store), durable);
    pthread_mutex_unlock(&store->lock);
}

bool store_commit(struct store *store, bool durable, struct error *err) {
    expect(store, durable);
    bool ok =
        write_all_back(store, err) && unlock(&store->lock, blocks_commit(lock_blocks(store), err));
    if (!ok) store_rollback(store);
    expect(store, true);
    return ok;
}

void store_rollback(struct store *store) {
    forget_open_blocks(store, STR("")); /* First, so that a reader cannot write one back. */
    blocks_rollback(lock_blocks(store));
    pthread_mutex_unlock(&store->lock);
    forget_open_blocks(store, STR(""));
}

void store_track_changes(struct store *store) {
    blocks_track(lock_blocks(store));
    pthread_mutex_unlock(&store->lock);
}

bool store_changes(struct store *store, store_block_fn *visit, void *argument, struct error *err) {
    return write_all_back(store, err) &&
           unlock(&store->lock, blocks_changes(lock_blocks(store), visit, argument, err));
}

bool store_apply(struct store *store, struct str name, struct str block, struct error *err) {
    bool ok = write_all_back(store, err) &&
              unlock(&store->lock, blocks_write(lock_blocks(store), name, block, err));
    forget_open_blocks(store, STR(""));
    return ok;
}

bool store_clear(struct store *store, struct error *err) {
    forget_open_blocks(store, STR(""));
    return unlock(&store->lock, blocks_delete_range(lock_blocks(store), STR(""), STR("\xff"), err));
}
