/* entries.h: the entries of one block, in order of their keys.
 *
 * An entry is its key and its value, each as buffer_put_str writes it. A block is its entries as
 * they are; or, where that saves enough, a null string, their size, and their bytes through LZ4. */
#pragma once
#include "base/buffer.h"

/* Empty when zeroed. */
struct entries {
    struct buffer bytes;
    LIST(size_t) starts; /* Where each begins. */
    bool was_compressed; /* In the block that was read. */
};

static inline size_t entries_count(const struct entries *entries) {
    return entries->starts.count;
}
static inline struct str entries_key(const struct entries *entries, size_t index) {
    struct cursor entry = {entries->bytes.data + entries->starts.items[index],
                           entries->bytes.data + entries->bytes.size, false};
    size_t size = cursor_uint(&entry) / 2; /* Checked when the block was read. */
    return (struct str){entry.at, size};
}
struct str entries_value(const struct entries *entries, size_t index);
struct str entries_between(const struct entries *entries, size_t first, size_t end);

static inline bool entries_end_before(const struct entries *entries, struct str key) {
    return entries->starts.count &&
           str_compare(entries_key(entries, entries->starts.count - 1), key) < 0;
}
/* The first entry whose key is not below `key`. */
size_t entries_seek(const struct entries *entries, struct str key, bool *found);
/* At the index that entries_seek gave. */
void entries_put(struct entries *entries, size_t index, bool replace, struct str key,
                 struct str value);
size_t entries_remove(struct entries *entries, size_t first, size_t end); /* Gives their bytes. */

/* False if the block is damaged. */
MUST_USE bool entries_read(struct entries *entries, struct str block);
/* Takes what entries_between gave. The block lies there, or in `scratch`. */
struct str entries_compress(struct str plain, struct buffer *scratch);
void entries_release(struct entries *entries);
