/* entries.c: finding, changing and compressing the entries of a block. */
#include "store/entries.h"
#include <lz4.h>

#define COMPRESSED_MIN 512
#define LZ4_RATIO_MAX 255

static size_t start_of(const struct entries *entries, size_t index) {
    return index < entries->starts.count ? entries->starts.items[index] : entries->bytes.size;
}

struct str entries_between(const struct entries *entries, size_t first, size_t end) {
    size_t start = start_of(entries, first);
    return (struct str){buffer_str(&entries->bytes).data + start, start_of(entries, end) - start};
}

struct str entries_value(const struct entries *entries, size_t index) {
    struct cursor entry = cursor_of(entries_between(entries, index, index + 1));
    cursor_str(&entry);
    return cursor_str(&entry);
}

/* Work in key order mostly lands past the last entry, so that is tried first. */
size_t entries_seek(const struct entries *entries, struct str key, bool *found) {
    size_t low = 0, high = entries->starts.count;
    *found = false;
    for (size_t middle = high - 1; low < high; middle = low + (high - low) / 2) {
        int order = str_compare(entries_key(entries, middle), key);
        if (order == 0) {
            *found = true;
            return middle;
        }
        if (order < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Makes the entries from `first` to `end` into room for one of `size` bytes, or for none. */
static void resize(struct entries *entries, size_t first, size_t end, size_t size) {
    struct buffer *bytes = &entries->bytes;
    size_t start = start_of(entries, first), stop = start_of(entries, end);
    size_t added = size > 0, later = entries->starts.count - end;
    buffer_reserve(bytes, size);
    memmove(bytes->data + start + size, bytes->data + stop, bytes->size - stop);
    bytes->size = bytes->size + size - (stop - start);
    if (added > end - first) LIST_PUSH(entries->starts, 0);
    size_t *starts = entries->starts.items + first;
    memmove(starts + added, starts + (end - first), later * sizeof *starts);
    if (added) starts[0] = start;
    for (size_t i = added; i < added + later; i++) starts[i] = starts[i] + size - (stop - start);
    entries->starts.count = first + added + later;
}

static size_t stored_size(struct str text) {
    size_t size = text.size + 1;
    for (size_t head = 2 * text.size; UNLIKELY(head >= 0x80); head >>= 7) size++;
    return size;
}

/* As buffer_put_str, in place, and never null. */
static inline char *put_text(char *out, struct str text) {
    size_t head = 2 * text.size;
    for (; head >= 0x80; head >>= 7) *out++ = (char)(head | 0x80);
    *out++ = (char)head;
    if (text.size) memcpy(out, text.data, text.size);
    return out + text.size;
}

void entries_put(struct entries *entries, size_t index, bool replace, struct str key,
                 struct str value) {
    struct buffer *bytes = &entries->bytes;
    size_t size = stored_size(key) + stored_size(value);
    if (index == entries->starts.count) {
        buffer_reserve(bytes, size);
        LIST_PUSH(entries->starts, bytes->size);
        bytes->size += size;
    } else {
        resize(entries, index, index + replace, size);
    }
    put_text(put_text(bytes->data + entries->starts.items[index], key), value);
}

size_t entries_remove(struct entries *entries, size_t first, size_t end) {
    size_t size = entries_between(entries, first, end).size;
    if (size) resize(entries, first, end, 0);
    return size;
}

static bool expand(struct buffer *out, struct cursor *block) {
    uint64_t size = cursor_uint(block);
    size_t packed = (size_t)(block->end - block->at);
    if (block->failed || size > LZ4_MAX_INPUT_SIZE || packed > size ||
        size > packed * LZ4_RATIO_MAX)
        return false;
    char *room = buffer_reserve(out, size);
    out->size = size;
    return LZ4_decompress_safe(block->at, room, (int)packed, (int)size) == (int)size;
}

bool entries_read(struct entries *entries, struct str block) {
    entries->bytes.size = entries->starts.count = 0;
    struct cursor cursor = cursor_of(block);
    entries->was_compressed = cursor_int(&cursor) == -1;
    if (!entries->was_compressed)
        buffer_add_str(&entries->bytes, block);
    else if (!expand(&entries->bytes, &cursor))
        return false;
    for (cursor = cursor_of(buffer_str(&entries->bytes)); cursor_more(&cursor);) {
        LIST_PUSH(entries->starts, (size_t)(cursor.at - entries->bytes.data));
        if (!cursor_str(&cursor).data || !cursor_str(&cursor).data) return false;
    }
    return !cursor.failed;
}

struct str entries_compress(struct str plain, struct buffer *scratch) {
    if (plain.size < COMPRESSED_MIN || plain.size > LZ4_MAX_INPUT_SIZE) return plain;
    scratch->size = 0;
    buffer_put_str(scratch, (struct str){0});
    buffer_put_uint(scratch, plain.size);
    size_t worthwhile = plain.size - plain.size / 8;
    int packed = LZ4_compress_default(plain.data, buffer_reserve(scratch, worthwhile),
                                      (int)plain.size, (int)worthwhile);
    scratch->size += (size_t)packed;
    return packed ? buffer_str(scratch) : plain;
}

void entries_release(struct entries *entries) {
    buffer_release(&entries->bytes);
    free(entries->starts.items);
}
