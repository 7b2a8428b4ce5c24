/* scatter.c: fields found record by record, into columns. */
#include "processor/scatter.h"
#include "record/row.h"

void scatter_overflow(struct scatter *scatter) {
    if (scatter->chunk->count > 1)
        scatter->crowded = true;
    else
        failures_add(scatter->failures, scatter->chunk, 0, TOO_MANY_FIELDS);
}

struct value scatter_put(struct scatter *scatter, uint32_t row, struct str name,
                         struct value value) {
    struct value *values = map_get(&scatter->columns, name);
    if (!values && scatter->columns.count >= chunk_columns_max(scatter->chunk)) {
        scatter_overflow(scatter);
        return MISSING_VALUE;
    }
    if (!values)
        map_entry(&scatter->columns, name)->value = values =
            ARENA_ZEROS(scatter->chunk->arena, struct value, scatter->chunk->count);
    struct value before = values[row];
    values[row] = value;
    return before;
}

static void keep_old_values(struct chunk *output, struct str name, struct value *values) {
    const struct value *old = NULL;
    for (uint32_t row = 0; row < output->count; row++) {
        if (values[row].type != VALUE_MISSING) continue;
        if (!old) old = chunk_field(output, name);
        values[row] = old[row];
    }
}

void scatter_finish(struct scatter *scatter, struct chunk *output) {
    struct map old_names = {0};
    for (uint32_t i = 0; i < output->column_count; i++)
        map_entry(&old_names, output->columns[i].name)->value = output;
    for (size_t i = 0; !scatter->crowded && i < scatter->columns.count; i++) {
        struct str name = arena_copy(output->arena, scatter->columns.entries[i].key);
        struct value *values = scatter->columns.entries[i].value;
        uint32_t before = output->column_count;
        bool is_column = map_get(&old_names, name);
        if (output->base || is_column) keep_old_values(output, name, values);
        if (is_column || output->column_count > before)
            chunk_set(output, name, values);
        else
            chunk_add(output, name, values)->changed = true;
        output->verbatim = false;
    }
    map_release(&old_names);
    map_release(&scatter->columns);
}

/* JSON would lose the type of these. */
static bool is_typed(const struct chunk *chunk, const struct column *column) {
    for (uint32_t row = 0; row < chunk->count; row++)
        if (column->values[row].type == VALUE_TIME || column->values[row].type == VALUE_BYTES)
            return true;
    return column->declared;
}

static struct chunk *run_by_row(struct chunk *chunk, struct failures *failures,
                                scatter_function *function, void *self) {
    struct chunk *output = chunk_share(chunk);
    struct str *base = ARENA_ARRAY(chunk->arena, struct str, chunk->count);
    chunk_clear(output);
    output->base = base;
    for (uint32_t i = 0; i < chunk->column_count; i++)
        if (is_typed(chunk, &chunk->columns[i]))
            chunk_set(output, chunk->columns[i].name,
                      ARENA_ZEROS(chunk->arena, struct value, chunk->count))
                ->declared = chunk->columns[i].declared;
    struct arena scratch = {0};
    struct buffer json = {0};
    for (uint32_t row = 0; row < chunk->count; row++, json.size = 0, arena_reset(&scratch)) {
        base[row] = STR("{}");
        if (chunk_is_deleted(chunk, row)) continue;
        struct failures failure = {0};
        struct scatter scatter = {.chunk = chunk_take_row(chunk, row, &scratch),
                                  .failures = &failure};
        struct chunk *one = function(self, &scatter);
        if (failure.count) {
            failures_add(failures, chunk, row, "%s", failure.reasons[0]);
            continue;
        }
        row_add_json(&json, one, 0);
        base[row] = arena_copy(chunk->arena, buffer_str(&json));
        for (uint32_t i = 0; i < output->column_count; i++)
            ((struct value *)output->columns[i].values)[row] =
                value_copy(chunk->arena, chunk_field(one, output->columns[i].name)[0]);
    }
    buffer_release(&json);
    arena_release(&scratch);
    return output;
}

struct chunk *scatter_run(struct chunk *chunk, struct failures *failures,
                          scatter_function *function, void *self) {
    struct scatter scatter = {.chunk = chunk, .failures = failures};
    struct chunk *output = function(self, &scatter);
    if (!scatter.crowded) return output;
    *failures = (struct failures){0};
    return run_by_row(chunk, failures, function, self);
}
