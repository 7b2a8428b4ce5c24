/* buffer.h: growable bytes, and a cursor that reads back what the put functions wrote. */
#pragma once
#include "base/arena.h"
#include <stdarg.h>

/* Empty when zeroed. READ_PADDING bytes past `capacity` can be read and written. */
struct buffer {
    char *data;
    size_t size, capacity;
};

void buffer_grow(struct buffer *buffer, size_t extra);
/* Room for `extra` more bytes, at the address returned. The caller adds to `size`. */
static inline char *buffer_reserve(struct buffer *buffer, size_t extra) {
    if (UNLIKELY(buffer->capacity - buffer->size <= extra)) buffer_grow(buffer, extra);
    return buffer->data + buffer->size;
}
static inline void buffer_add(struct buffer *buffer, const void *data, size_t size) {
    if (size) memcpy(buffer_reserve(buffer, size), data, size);
    buffer->size += size;
}
static inline void buffer_add_char(struct buffer *buffer, char c) {
    *buffer_reserve(buffer, 1) = c;
    buffer->size++;
}
static inline void buffer_add_str(struct buffer *buffer, struct str text) {
    buffer_add(buffer, text.data, text.size);
}
static inline void buffer_add_text(struct buffer *buffer, const char *text) {
    buffer_add(buffer, text, strlen(text));
}
static inline void buffer_set(struct buffer *buffer, struct str bytes) {
    buffer->size = 0;
    buffer_add_str(buffer, bytes);
}
static inline struct str buffer_str(const struct buffer *buffer) {
    return (struct str){buffer->data ? buffer->data : "", buffer->size};
}
PRINTF(2, 3) void buffer_printf(struct buffer *buffer, const char *format, ...);
PRINTF(2, 0) void buffer_vprintf(struct buffer *buffer, const char *format, va_list arguments);
char *buffer_text(struct buffer *buffer); /* Terminates the contents; still the buffer's. */
void buffer_drop(struct buffer *buffer, size_t size); /* Removes that many from the front. */
void buffer_release(struct buffer *buffer);

static inline void buffer_put_uint(struct buffer *buffer, uint64_t number) { /* LEB128. */
    char *out = buffer_reserve(buffer, 10);
    for (; number >= 0x80; number >>= 7) *out++ = (char)(number | 0x80);
    *out++ = (char)number;
    buffer->size = (size_t)(out - buffer->data);
}
static inline void buffer_put_int(struct buffer *buffer, int64_t number) { /* Zigzag LEB128. */
    buffer_put_uint(buffer, ((uint64_t)number << 1) ^ (uint64_t)(number >> 63));
}
/* Kafka's `bytes`: a zigzag length, -1 for null, then the data. */
static inline void buffer_put_str(struct buffer *buffer, struct str text) {
    buffer_put_int(buffer, text.data ? (int64_t)text.size : -1);
    buffer_add_str(buffer, text);
}
void buffer_put_double(struct buffer *buffer, double number);
void buffer_put_be64(struct buffer *buffer, uint64_t number); /* Sorts as the number does. */

/* Reading past the end sets `failed` and gives zeros, so one check at the end is enough. */
struct cursor {
    const char *at, *end;
    bool failed;
};
static inline struct cursor cursor_of(struct str bytes) {
    const char *start = bytes.data ? bytes.data : "";
    return (struct cursor){start, start + bytes.size, false};
}
static inline bool cursor_more(const struct cursor *cursor) {
    return !cursor->failed && cursor->at < cursor->end;
}
static inline struct str cursor_rest(const struct cursor *cursor) {
    return (struct str){cursor->at, (size_t)(cursor->end - cursor->at)};
}
uint64_t cursor_long_uint(struct cursor *cursor);
static inline uint64_t cursor_uint(struct cursor *cursor) {
    if (LIKELY(cursor->at < cursor->end && !(*cursor->at & 0x80))) return (uint8_t)*cursor->at++;
    return cursor_long_uint(cursor);
}
static inline int64_t cursor_int(struct cursor *cursor) {
    uint64_t number = cursor_uint(cursor);
    return (int64_t)((number >> 1) ^ (0 - (number & 1)));
}
static inline struct str cursor_take(struct cursor *cursor, size_t size) {
    if (size > (size_t)(cursor->end - cursor->at)) {
        cursor->failed = true;
        return STR("");
    }
    cursor->at += size;
    return (struct str){cursor->at - size, size};
}
static inline struct str cursor_str(struct cursor *cursor) {
    int64_t size = cursor_int(cursor);
    return size == -1 ? (struct str){0} : cursor_take(cursor, (size_t)size);
}
double cursor_double(struct cursor *cursor);
uint64_t cursor_be64(struct cursor *cursor);
