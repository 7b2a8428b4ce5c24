/* script_tree.h: a compiled script, and what its parser, evaluator and methods share. */
#pragma once
#include "search/script.h"

enum step_kind {
    STEP_CONSTANT, /* `value` */
    STEP_LOCAL,    /* `slot` */
    STEP_VARIABLE, /* `slot`, among the buckets_path's */
    STEP_DOC,      /* `field` */
    STEP_SOURCE,
    STEP_LIST,
    STEP_INDEX, /* a[b], or a.b */
    STEP_METHOD,
    STEP_OPERATOR, /* `sign` */
    STEP_CAST,     /* `sign` is a type's letter */
    STEP_INSTANCE, /* The same. */
    STEP_CHOICE,   /* `if` and ?: */
    STEP_EMIT,
    STEP_ASSIGN, /* `slot` */
    STEP_BLOCK,
    STEP_EACH, /* `slot` */
    STEP_RETURN,
};

#define SIGN(a, b) ((a) << 8 | (b))

struct step {
    enum step_kind kind;
    int sign;
    size_t slot;
    unsigned depth;
    bool null_safe;
    struct value value;
    const struct field *field;
    const struct method *method;
    struct step **parts;
    size_t count;
};

struct script {
    const struct step *body;
    size_t local_count;
};

/* Inside a script, a float need not be finite, and a list is an array of values. */
static inline struct value script_list(const struct value *items, size_t count) {
    return (struct value){.type = VALUE_LIST, .size = (uint32_t)count, .text = (const char *)items};
}
static inline const struct value *script_items(struct value list) {
    return (const struct value *)(const void *)list.text;
}
static inline bool script_is_number(struct value value) {
    return value.type == VALUE_INT || value.type == VALUE_FLOAT;
}
static inline double script_double(struct value number) {
    return number.type == VALUE_INT ? (double)number.integer : number.real;
}
struct value script_value(struct arena *arena, struct str json);
bool script_equal(struct value a, struct value b);
int64_t script_long(struct value number); /* As Java's cast. */
#define script_fail(err, ...) error_http(err, 400, "script_exception", __VA_ARGS__)

struct method {
    const char *name;    /* "Math.max" for a static one. */
    size_t fewest, most; /* Arguments, the receiver among them. */
    /* Returns why it cannot, or NULL. */
    const char *(*run)(int variant, const struct value *args, size_t count, struct arena *arena,
                       struct value *out);
    int variant;
};
const struct method *method_find(const char *name);
