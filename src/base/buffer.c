/* buffer.c: growable bytes and the cursor. */
#include "base/buffer.h"
#include <endian.h>
#include <stdio.h>

void buffer_grow(struct buffer *buffer, size_t extra) {
    buffer->capacity = MAX(buffer->size + extra + 1, MAX(buffer->capacity * 2, 64));
    buffer->data = xrealloc(buffer->data, buffer->capacity + READ_PADDING);
}

void buffer_vprintf(struct buffer *buffer, const char *format, va_list arguments) {
    va_list again;
    va_copy(again, arguments);
    char *out = buffer_reserve(buffer, 1);
    size_t room = buffer->capacity - buffer->size;
    int length = vsnprintf(out, room, format, arguments);
    size_t size = (size_t)MAX(length, 0);
    if (size >= room) (void)vsnprintf(buffer_reserve(buffer, size), size + 1, format, again);
    va_end(again);
    buffer->size += size;
}

void buffer_printf(struct buffer *buffer, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(buffer, format, arguments);
    va_end(arguments);
}

char *buffer_text(struct buffer *buffer) {
    *buffer_reserve(buffer, 0) = 0;
    return buffer->data;
}

void buffer_drop(struct buffer *buffer, size_t size) {
    assert(size <= buffer->size);
    buffer->size -= size;
    if (size) memmove(buffer->data, buffer->data + size, buffer->size);
}

void buffer_release(struct buffer *buffer) {
    free(buffer->data);
    *buffer = (struct buffer){0};
}

void buffer_put_be64(struct buffer *buffer, uint64_t number) {
    number = htobe64(number);
    buffer_add(buffer, &number, sizeof number);
}

void buffer_put_double(struct buffer *buffer, double number) {
    uint64_t bits;
    memcpy(&bits, &number, sizeof bits);
    buffer_put_be64(buffer, bits);
}

uint64_t cursor_long_uint(struct cursor *cursor) {
    uint64_t number = 0;
    for (unsigned shift = 0; shift < 64 && cursor->at < cursor->end; shift += 7) {
        uint8_t byte = (uint8_t)*cursor->at++;
        number |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80) return number;
    }
    cursor->failed = true;
    return 0;
}

uint64_t cursor_be64(struct cursor *cursor) {
    uint64_t number = 0;
    struct str bytes = cursor_take(cursor, sizeof number);
    memcpy(&number, bytes.data, bytes.size);
    return be64toh(number);
}

double cursor_double(struct cursor *cursor) {
    uint64_t bits = cursor_be64(cursor);
    double number;
    memcpy(&number, &bits, sizeof number);
    return number;
}
