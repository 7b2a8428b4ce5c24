/* aggregate.c: the `aggregate` processor: one row for each group, from aggregate functions. */
#include "expr/misread.h"
#include "processor/grouping.h"
#include <math.h>

/* An expression over input records that accumulators read. */
struct source_operand {
    const struct expr *expr;
    int filter; /* It is computed only where this earlier operand is true. */
    bool is_test;
};

struct call {
    const struct aggregate_function *function;
    const char *text;
    struct str column;
    size_t accumulator;
    double fraction;
};

struct aggregate_config {
    struct grouping_plan plan;
    const struct doc *by, *compute;
    const char *scope;

    struct arena *arena;
    struct keys keys, outputs;
    size_t window_keys;
    struct source_operand *operands;
    size_t operand_count;
    struct order_watch *watch;
    struct call *calls;
    size_t call_count;
};

static const struct option_spec options[] = {
    {OPTION(struct aggregate_config, by, OPTION_ANY),
     .help = "What makes a group: a list of fields, or a map of name to expression. Without it "
             "there is one row. After a window, window_start and window_end are added."},
    {OPTION(struct aggregate_config, compute, OPTION_ANY),
     .help = "A map of name to an expression over aggregate functions."},
    {OPTION(struct aggregate_config, scope, OPTION_TEXT),
     .help = "all (everything read so far; the default) or batch (the default after a window)."},
    {0},
};

static int add_operand(struct aggregate_config *config, struct source_operand operand) {
    for (size_t i = 0; i < config->operand_count; i++) {
        const struct source_operand *other = &config->operands[i];
        if (other->filter == operand.filter && other->is_test == operand.is_test &&
            !strcmp(expr_text(other->expr), expr_text(operand.expr)))
            return (int)i;
    }
    size_t count = config->operand_count;
    ARENA_PUSH(config->arena, config->plan.labels, count, expr_text(operand.expr));
    ARENA_PUSH(config->arena, config->operands, config->operand_count, operand);
    return (int)count - 1;
}

static bool check_call(const struct aggregate_call *call, const struct aggregate_function *function,
                       double *fraction, struct error *err) {
    bool counts = function->kind == ACCUMULATE_COUNT;
    if (call->distinct && !counts)
        return error_set(err, ERROR_DEFINITION, "only count takes distinct, not %s", call->name);
    if (call->argument_count < MAX(function->arguments_min, (unsigned)call->distinct) ||
        call->argument_count > function->arguments_max || (call->star && !counts)) {
        error_set(err, ERROR_DEFINITION, "%s has the wrong number of arguments", call->text);
        return error_hint(err, "Write %s.", function->signature);
    }
    struct value constant;
    if (function->takes_fraction &&
        !(expr_is_constant(call->arguments[1], &constant) && value_to_double(constant, fraction) &&
          *fraction >= 0 && *fraction <= 1)) {
        error_set(err, ERROR_DEFINITION, "%s needs a constant fraction from 0 to 1", call->name);
        return error_hint(err, "The 99th percentile is percentile(x, 0.99).");
    }
    return true;
}

static bool add_call(void *self, const struct aggregate_call *call, struct str *column,
                     struct error *err) {
    struct aggregate_config *config = self;
    const struct aggregate_function *function = aggregate_function_find(str_of(call->name));
    struct call added = {function, .text = arena_strdup(config->arena, call->text)};
    if (!check_call(call, function, &added.fraction, err)) return false;

    struct accumulator accumulator = ACCUMULATOR(function->kind, NO_OPERAND);
    accumulator.greatest = function->greatest;
    accumulator.keeps_nulls = function->keeps_nulls;
    if (call->distinct) /* A keyed stream must be able to take a value back. */
        accumulator.kind =
            config->plan.mode == GROUP_KEYED ? ACCUMULATE_DISTINCT : ACCUMULATE_TOTAL;
    if (call->filter)
        accumulator.filter = add_operand(config, (struct source_operand){call->filter, -1, true});
    int *slots[] = {&accumulator.argument, &accumulator.by};
    for (size_t i = 0; i + function->takes_fraction < call->argument_count; i++) {
        int filter = expr_is_field(call->arguments[i], NULL) ? NO_OPERAND : accumulator.filter;
        *slots[i] = add_operand(config, (struct source_operand){call->arguments[i], filter, false});
    }
    added.accumulator = tally_add(&config->plan.tally, config->arena, accumulator);
    *column = added.column = str_of(arena_printf(config->arena, "\1%zu", config->call_count));
    ARENA_PUSH(config->arena, config->calls, config->call_count, added);
    return true;
}

static const char *function_name(size_t index) {
    return aggregate_functions[index].name;
}

static bool is_key(void *self, struct str name) {
    const struct aggregate_config *config = self;
    for (size_t i = 0; i < config->keys.count; i++)
        if (str_equal(config->keys.names[i], name)) return true;
    return false;
}

static struct chunk *render(const void *argument, struct rendering *rendering) {
    const struct aggregate_config *config = argument;
    struct chunk *results = chunk_new(rendering->arena, rendering->count);
    struct chunk *chunk = chunk_new(rendering->arena, rendering->count);
    for (size_t i = 0; i < config->keys.count; i++) {
        chunk_set(results, config->keys.names[i], rendering->keys[i]);
        chunk_set(chunk, config->keys.names[i], rendering->keys[i]);
    }
    for (size_t i = 0; i < config->call_count; i++) {
        const struct call *call = &config->calls[i];
        const struct accumulator *accumulator = &config->plan.tally.items[call->accumulator];
        struct value *values = ARENA_ARRAY(rendering->arena, struct value, rendering->count);
        for (uint32_t row = 0; row < rendering->count; row++) {
            values[row] =
                call->function->result(accumulator, rendering->states[row] + accumulator->offset,
                                       call->fraction, rendering->arena);
            if (LIKELY(values[row].type != VALUE_FLOAT || isfinite(values[row].real))) continue;
            failures_add(&rendering->failures, results, row, "%s overflows", call->text);
            values[row] = NULL_VALUE;
        }
        chunk_add(results, call->column, values);
    }
    for (size_t i = 0; i < config->outputs.count; i++)
        chunk_set(chunk, config->outputs.names[i],
                  expr_eval(config->outputs.exprs[i], results, &rendering->failures));
    return chunk;
}

static bool compile_outputs(struct aggregate_config *config, struct error *err) {
    struct aggregate_hook hook = {config, function_name, add_call, is_key};
    if (config->compute && config->compute->type != DOC_MAP) {
        doc_error(config->compute, err, "compute must be a map of name to expression, not %s",
                  doc_type_name(config->compute));
        return error_hint(err, "For example: compute: {hits: count(*)}");
    }
    DOC_EACH(item, config->compute) {
        struct expr *expr = expr_compile_aggregate(config->arena, item, &hook, err);
        if (!expr) return false;
        keys_add(&config->outputs, config->arena, str_of(item->key), expr);
        /* The window's own fields may be asked for, though they come anyway. */
        bool is_window = config->window_keys && str_starts(str_of(item->key), STR("window_"));
        if (is_key(config, str_of(item->key)) && !is_window)
            return doc_error(item, err, "\"%s\" is in both by and compute", item->key);
    }
    return true;
}

static bool configure(void *argument, struct setup *setup, struct error *err) {
    struct aggregate_config *config = argument;
    enum scope scope;
    config->arena = setup->arena;
    config->watch = ARENA_ZEROS(setup->arena, struct order_watch, 1);
    if (!scope_parse(config->scope, setup, &scope, err) ||
        !grouping_configure(&config->plan, scope, setup, err) ||
        !keys_compile(setup->arena, config->by, &config->keys, err))
        return false;
    config->window_keys = grouping_add_window(&config->plan, &config->keys, setup->arena);
    if (!compile_outputs(config, err)) return false;
    if (!config->keys.count && !config->outputs.count)
        return doc_error(setup->body, err, "aggregate needs by, compute or both");
    config->plan.key_names = config->keys.names;
    config->plan.key_count = config->keys.count;
    config->plan.total_when_empty = true;
    config->plan.render = render;
    return true;
}

static void release(void *argument) {
    struct aggregate_config *config = argument;
    keys_release(&config->keys);
    keys_release(&config->outputs);
}

static void needs(const void *argument, struct arena *arena, struct needs *needs) {
    const struct aggregate_config *config = argument;
    *needs = (struct needs){0};
    keys_needs(&config->keys, arena, needs);
    for (size_t i = 0; i < config->operand_count; i++)
        expr_needs(config->operands[i].expr, arena, needs);
}

static struct operand *eval_operands(const struct aggregate_config *config, struct chunk *chunk,
                                     struct failures *failures) {
    struct operand *operands = ARENA_ZEROS(chunk->arena, struct operand, config->operand_count);
    const bool **tests = ARENA_ARRAY(chunk->arena, const bool *, config->operand_count);
    for (size_t i = 0; i < config->operand_count; i++) {
        const struct source_operand *operand = &config->operands[i];
        if (!operand->is_test) {
            const bool *active = operand->filter < 0 ? NULL : tests[operand->filter];
            operands[i].values = expr_eval_where(operand->expr, chunk, active, failures);
            if (!active) continue;
        } else {
            tests[i] = expr_test(operand->expr, chunk, failures);
        }
        struct value *values = ARENA_ARRAY(chunk->arena, struct value, chunk->count);
        for (uint32_t row = 0; row < chunk->count; row++)
            if (operand->is_test)
                values[row] = value_bool(tests[i][row]);
            else
                values[row] = tests[operand->filter][row] ? operands[i].values[row] : NULL_VALUE;
        operands[i].values = values;
    }
    return operands;
}

static bool process(void *self, struct piece *piece, unsigned from, struct chunk *chunk,
                    struct error *err) {
    const struct aggregate_config *config = grouping_config(self);
    struct grouping_input input = {.input = from, .window_keys = config->window_keys};
    input.keys = keys_eval(&config->keys, chunk, &input.failures);
    const struct operand *operands = input.operands = eval_operands(config, chunk, &input.failures);
    uint32_t count = chunk->count;
    if (!grouping_add(self, piece, chunk, &input, err)) return false;
    const char *pipeline = grouping_context(self)->pipeline;
    for (size_t i = 0; i < config->operand_count; i++)
        if (operands[i].has_text)
            order_watch_check(config->watch, pipeline, config->plan.labels[i], operands[i].values,
                              count);
    return true;
}

const struct processor_type processor_aggregate = {
    .stage = {.name = "aggregate",
              .summary = "Keeps one row for each group, and passes on the rows that change.",
              .example =
                  "aggregate:\n  by:\n    host: host\n    hour: date_trunc('hour', ts)\n"
                  "  compute:\n    hits: count(*)\n    p99_ms: percentile(latency_ms, 0.99)\n",
              .options = options,
              .config_size = sizeof(struct aggregate_config),
              .configure = configure,
              .release = release,
              .needs = needs,
              .open = grouping_open,
              .close = grouping_close},
    .process = process,
    GROUPING_CALLBACKS,
};
