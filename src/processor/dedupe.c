/* dedupe.c: the `dedupe` processor: passes on the first record with each key.
 *
 * Keys gather in memory, and go to the store in key order when that is full or the round ends.
 *   seen     key -> nothing (named `overflow` where it lasts only for the round)
 *   expiry   when it was first seen, key -> nothing (only with a ttl) */
#include "base/hash.h"
#include "processor/holding.h"
#include "processor/reject.h"

struct dedupe_config {
    const struct doc *by;
    const char *scope;
    int64_t ttl;

    bool lasting; /* Keys are kept from batch to batch. */
    struct keys keys;
};

/* Chunks come one at a time. */
struct dedupe {
    const struct dedupe_config *config;
    const struct context *context;
    struct space *seen, *expiry;
    bool any_stored;
    struct map fresh;
    /* A Bloom filter of all the stored keys, if this batch stored them all; else NULL. It spares a
     * first load that outgrows memory from looking up each new key on disk. */
    uint64_t *filter;
    size_t filter_words;
    struct buffer key, value;
    struct arena scratch;
};

static const struct option_spec options[] = {
    {OPTION(struct dedupe_config, by, OPTION_ANY),
     .help = "The key: a list of fields, or a map of name to expression. The default is the whole "
             "record, in any order of fields; a null field is then the same as a missing one."},
    {OPTION(struct dedupe_config, scope, OPTION_TEXT),
     .help = "all (everything read so far; the default) or batch (the default after a window)."},
    {OPTION(struct dedupe_config, ttl, OPTION_DURATION), .min = 1, .max = HOLD_MS_MAX,
     .help = "Forgets a key this long, by the clock, after it was first seen."},
    {0},
};

static bool configure(void *argument, struct setup *setup, struct error *err) {
    struct dedupe_config *config = argument;
    enum scope scope;
    if (!scope_parse(config->scope, setup, &scope, err)) return false;
    config->lasting = scope != SCOPE_BATCH || (config->ttl && !config->scope);
    if (config->ttl && !config->lasting)
        return doc_error(doc_get(setup->body, "ttl"), err, "ttl has no meaning with scope: batch");
    if (setup->shape.keyed && setup->shape.tracked && !setup->shape.windowed) {
        doc_error(setup->body, err,
                  "dedupe cannot read a keyed stream: it would drop updates and deletes");
        return error_hint(err, "Use latest, which keeps one current record for each key.");
    }
    setup->shape.keyed = false;
    setup->ordered = true;
    setup->stateful = config->lasting;
    setup->batch_scoped = !setup->stateful && !setup->shape.windowed;
    setup->shape.tracked |= setup->stateful && !config->ttl;
    return keys_compile(setup->arena, config->by, &config->keys, err);
}

static void release(void *argument) {
    keys_release(&((struct dedupe_config *)argument)->keys);
}

static void needs(const void *argument, struct arena *arena, struct needs *needs) {
    const struct dedupe_config *config = argument;
    needs->all |= !config->keys.count;
    keys_needs(&config->keys, arena, needs);
}

static bool dedupe_open(const void *config, const struct context *context, void **self,
                        UNUSED struct error *err) {
    struct dedupe *dedupe = *self = NEW(struct dedupe);
    *dedupe = (struct dedupe){.config = config, .context = context};
    return true;
}

static void dedupe_close(void *self) {
    struct dedupe *dedupe = self;
    map_release(&dedupe->fresh);
    free(dedupe->filter);
    arena_release(&dedupe->scratch);
    buffer_release(&dedupe->key);
    buffer_release(&dedupe->value);
    free(dedupe);
}

static bool forget_expired(struct dedupe *dedupe, struct error *err) {
    int64_t limit_us = dedupe->context->batch->started_us - dedupe->config->ttl * 1000;
    bool ok = true;
    struct scan scan = scan_start(dedupe->expiry, STR(""), STR(""));
    while (ok && scan_next(&scan, err)) {
        struct cursor entry = cursor_of(scan.key);
        if (cursor_sorted(&entry) > limit_us) break;
        ok = space_delete(dedupe->seen, cursor_rest(&entry), err) &&
             space_delete(dedupe->expiry, scan.key, err);
    }
    return scan_end(&scan) && ok;
}

static bool begin(void *self, struct error *err) {
    struct dedupe *dedupe = self;
    bool empty, lasting = dedupe->config->lasting;
    dedupe->seen = space_child(dedupe->context->state, lasting ? "seen" : "overflow");
    dedupe->expiry = space_child(dedupe->context->state, "expiry");
    if ((dedupe->config->ttl && !forget_expired(dedupe, err)) ||
        !space_is_empty(dedupe->seen, &empty, err))
        return false;
    dedupe->any_stored = !empty;
    return true;
}

static int compare_entries(const void *a, const void *b) {
    return str_compare(((const struct map_entry *)a)->key, ((const struct map_entry *)b)->key);
}

/* A key's word of the filter, and its four bits there. */
static uint64_t *filter_word(const struct dedupe *dedupe, struct str key, uint64_t *bits) {
    uint64_t hash = hash_bytes(key);
    *bits = 0;
    for (int i = 0; i < 4; i++, hash >>= 6) *bits |= (uint64_t)1 << (hash & 63);
    return &dedupe->filter[hash % dedupe->filter_words];
}

static void filter_fresh(struct dedupe *dedupe) {
    if (!dedupe->any_stored) {
        dedupe->filter_words = dedupe->context->memory / 4 / sizeof *dedupe->filter + 1;
        dedupe->filter = xcalloc(dedupe->filter_words, sizeof *dedupe->filter);
    }
    for (size_t i = 0; dedupe->filter && i < dedupe->fresh.count; i++) {
        uint64_t bits, *word = filter_word(dedupe, dedupe->fresh.entries[i].key, &bits);
        *word |= bits;
    }
}

static bool may_be_stored(const struct dedupe *dedupe, struct str key) {
    if (!dedupe->filter) return dedupe->any_stored;
    uint64_t bits, word = *filter_word(dedupe, key, &bits);
    return (word & bits) == bits;
}

static void drop_filter(struct dedupe *dedupe) {
    free(dedupe->filter);
    dedupe->filter = NULL;
}

static bool store_fresh(struct dedupe *dedupe, struct error *err) {
    struct map *fresh = &dedupe->fresh;
    if (!fresh->count) return true;
    qsort(fresh->entries, fresh->count, sizeof *fresh->entries, compare_entries);
    bool ok = true;
    for (size_t i = 0; ok && i < fresh->count; i++)
        ok = space_put(dedupe->seen, fresh->entries[i].key, STR(""), err);
    for (size_t i = 0; ok && dedupe->config->ttl && i < fresh->count; i++) {
        dedupe->key.size = 0;
        buffer_put_sorted(&dedupe->key, dedupe->context->batch->started_us);
        buffer_add_str(&dedupe->key, fresh->entries[i].key);
        ok = space_put(dedupe->expiry, buffer_str(&dedupe->key), STR(""), err);
    }
    map_release(fresh);
    dedupe->any_stored = true;
    return ok;
}

static int compare_columns(const void *a, const void *b) {
    return str_compare(((const struct column *)a)->name, ((const struct column *)b)->name);
}

/* The chunk with nothing but columns, in order of their names. NULL if it is too sparse. */
static struct chunk *by_name(const struct chunk *chunk) {
    struct chunk *whole = chunk_share(chunk);
    if (!chunk_expand_if_dense(whole)) return NULL;
    if (whole->column_count)
        qsort(whole->columns, whole->column_count, sizeof *whole->columns, compare_columns);
    return whole;
}

static void put_record(struct buffer *key, const struct chunk *whole, uint32_t row) {
    for (uint32_t i = 0; i < whole->column_count; i++) {
        if (value_is_null(whole->columns[i].values[row])) continue;
        buffer_put_str(key, whole->columns[i].name);
        value_add_key(key, whole->columns[i].values[row]);
    }
}

/* For a row of a sparse chunk. False if it has too many fields. */
static bool put_lone_record(struct dedupe *dedupe, const struct chunk *chunk, uint32_t row) {
    arena_reset(&dedupe->scratch);
    const struct chunk *whole = by_name(chunk_take_row(chunk, row, &dedupe->scratch));
    if (whole) put_record(&dedupe->key, whole, 0);
    return whole;
}

static bool note_key(struct dedupe *dedupe, bool *seen, struct error *err) {
    struct str key = buffer_str(&dedupe->key);
    *seen = false;
    if (may_be_stored(dedupe, key)) {
        if (!(*seen = map_get(&dedupe->fresh, key)) &&
            !space_get(dedupe->seen, key, &dedupe->value, seen, err))
            return false;
        if (*seen) return true;
    }
    struct map_entry *entry = map_entry(&dedupe->fresh, key);
    *seen = entry->value;
    entry->value = dedupe;
    return true;
}

static bool process(void *self, struct piece *piece, UNUSED unsigned input, struct chunk *chunk,
                    struct error *err) {
    struct dedupe *dedupe = self;
    const struct keys *keys = &dedupe->config->keys;
    struct failures failures = {0};
    const struct value **columns = keys_eval(keys, chunk, &failures);
    const struct chunk *whole = keys->count ? chunk : by_name(chunk);
    uint32_t count, kept = 0, *rows = reject_failures(piece, chunk, &failures, &count);
    for (uint32_t i = 0; i < count; i++) {
        if (chunk_is_deleted(chunk, rows[i])) continue;
        bool seen;
        dedupe->key.size = 0;
        if (keys->count) {
            keys_put(&dedupe->key, columns, keys->count, rows[i]);
        } else if (whole) {
            put_record(&dedupe->key, whole, rows[i]);
        } else if (!put_lone_record(dedupe, chunk, rows[i])) {
            piece_reject(piece, chunk, rows[i], TOO_MANY_FIELDS "; name the key's in `by`");
            continue;
        }
        if (!note_key(dedupe, &seen, err)) return false;
        if (!seen) rows[kept++] = rows[i];
    }
    chunk = chunk_unkeyed(chunk);
    piece_emit(piece, kept == chunk->count ? chunk : chunk_take(chunk, rows, kept));
    size_t held = dedupe->fresh.keys.size + dedupe->fresh.capacity * 2 * sizeof(struct map_entry);
    if (held <= dedupe->context->memory / 2) return true;
    filter_fresh(dedupe);
    return store_fresh(dedupe, err);
}

static bool flush(void *self, struct error *err) {
    struct dedupe *dedupe = self;
    if (dedupe->config->lasting) return true;
    map_release(&dedupe->fresh);
    drop_filter(dedupe);
    bool overflowed = dedupe->any_stored;
    dedupe->any_stored = false;
    return !overflowed || space_clear(dedupe->seen, err);
}

static bool finish(void *self, struct error *err) {
    drop_filter(self);
    return store_fresh(self, err);
}

const struct processor_type processor_dedupe = {
    .stage = {.name = "dedupe",
              .summary = "Passes on only the first record with each key.",
              .example = "dedupe:\n  by: [event_id]\n  ttl: 7d\n",
              .options = options,
              .config_size = sizeof(struct dedupe_config),
              .configure = configure,
              .release = release,
              .needs = needs,
              .open = dedupe_open,
              .close = dedupe_close},
    .process = process,
    .begin = begin,
    .flush = flush,
    .finish = finish,
};
