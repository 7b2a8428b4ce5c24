/* base.h: allocation, borrowed strings and small macros that every file uses. */
#pragma once
#include <assert.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define MUST_USE __attribute__((warn_unused_result))
#define PRINTF(format_at, first_at) __attribute__((format(printf, format_at, first_at)))
#define LIKELY(x) __builtin_expect(!!(x), 1)
#define UNLIKELY(x) __builtin_expect(!!(x), 0)
#define UNUSED __attribute__((unused))
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#ifndef MIN
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#endif
#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)

/* These end the process when memory runs out, which loses nothing: a crash never does. */
__attribute__((returns_nonnull)) void *xmalloc(size_t size);
__attribute__((returns_nonnull)) void *xcalloc(size_t count, size_t size);
__attribute__((returns_nonnull)) void *xrealloc(void *memory, size_t size);
char *xstrdup(const char *text); /* NULL gives NULL. */
char *xstrndup(const char *text, size_t size);
PRINTF(1, 2) char *xprintf(const char *format, ...);
#define NEW(type) ((type *)xcalloc(1, sizeof(type)))

/* A growable array on the heap, empty when zeroed. Release it with free(list.items). */
#define LIST(type)                                                                                 \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count, capacity;                                                                    \
    }
void *list_grow(void *items, size_t *capacity, size_t item_size);
#define LIST_PUSH(list, ...)                                                                       \
    do {                                                                                           \
        if ((list).count == (list).capacity)                                                       \
            (list).items = list_grow((list).items, &(list).capacity, sizeof *(list).items);        \
        (list).items[(list).count++] = __VA_ARGS__;                                                \
    } while (0)

/* Borrowed bytes, not terminated. Where null and empty differ, null has no `data`. */
struct str {
    const char *data;
    size_t size;
};
#define STR(literal) ((struct str){"" literal, sizeof(literal) - 1})
#define STR_ARG(s) (int)(s).size, (s).data ? (s).data : "" /* For "%.*s". */

static inline struct str str_of(const char *text) {
    return (struct str){text, text ? strlen(text) : 0};
}
static inline struct str str_from(struct str text, size_t at) {
    return (struct str){text.data + at, text.size - at};
}
static inline bool str_equal(struct str a, struct str b) {
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}
static inline bool str_is(struct str a, const char *text) {
    return str_equal(a, str_of(text));
}
static inline int str_compare(struct str a, struct str b) {
    int order = a.size && b.size ? memcmp(a.data, b.data, MIN(a.size, b.size)) : 0;
    return order ? order : (a.size > b.size) - (a.size < b.size);
}
static inline bool str_starts(struct str text, struct str prefix) {
    return text.size >= prefix.size && str_equal((struct str){text.data, prefix.size}, prefix);
}
static inline bool str_ends(struct str text, struct str suffix) {
    return text.size >= suffix.size &&
           (!suffix.size || !memcmp(text.data + text.size - suffix.size, suffix.data, suffix.size));
}
