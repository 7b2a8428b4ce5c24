/* expression.c: compiles any text, and evaluates it over values of every type. */
#include "base/json.h"
#include "expr/expr.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const struct str records[] = {
        STR("{\"a\":1,\"b\":\"h\\u00e9 %s\",\"c\":[1,null,\"x\"],\"d\":\"2026-03-01T14:00:00Z\"}"),
        STR("{\"a\":-9223372036854775808,\"b\":\"\",\"c\":{\"a\":[]},\"d\":253402300799999}"),
        STR("{\"a\":1e308,\"b\":9223372036854775807,\"c\":true,\"d\":-0.5}"),
        STR("{}"),
    };
    struct arena arena = {0};
    struct error err = {0};
    struct str text = {(const char *)data, size};
    struct expr *expr = expr_compile(&arena, text, &err);
    if (expr) {
        struct chunk *chunk = chunk_new(&arena, COUNT_OF(records));
        struct failures failures = {0};
        struct buffer out = {0};
        chunk->base = records;
        const struct value *values = expr_eval(expr, chunk, &failures);
        for (uint32_t row = 0; row < chunk->count; row++, out.size = 0) {
            value_add_json(&out, values[row]);
            /* A computed list may be nested more deeply than a record can be. */
            if (out.size < NESTING_MAX && json_check(buffer_str(&out), &(size_t){0})) abort();
        }
        buffer_release(&out);
    }
    expr_release(expr);
    struct order order = {0};
    if (order_compile(&arena, doc_new_str(&arena, text), &order, &err)) order_release(&order);
    arena_release(&arena);
    return 0;
}
