/* latest.c: the `latest` processor: the whole record with the greatest `sort`, for each key. */
#include "expr/misread.h"
#include "processor/grouping.h"

enum { OPERAND_RECORD, OPERAND_SORT, OPERAND_COUNT };

struct latest_config {
    struct grouping_plan plan;
    const struct doc *by, *sort;
    const char *scope;

    struct keys keys, terms;
    size_t window_keys;
    struct order_watch *watch;
};

static const struct option_spec options[] = {
    {OPTION(struct latest_config, by, OPTION_ANY), .required = true,
     .help = "The key: a list of fields, or a map of name to expression."},
    {OPTION(struct latest_config, sort, OPTION_ANY),
     .help = "An expression, or a list of them. The greatest wins, null is least, and a tie goes "
             "to the later record. Without it, the last record wins."},
    {OPTION(struct latest_config, scope, OPTION_TEXT),
     .help = "all (everything read so far; the default) or batch (the default after a window)."},
    {0},
};

static struct chunk *render(const void *argument, struct rendering *rendering) {
    const struct latest_config *config = argument;
    struct row_builder builder = row_builder_start(rendering->arena, rendering->count);
    for (uint32_t row = 0; row < rendering->count; row++) {
        struct value record = accumulated_value(rendering->states[row]);
        if ((rendering->absent[row] = value_is_null(record))) {
            row_builder_next(&builder);
            continue;
        }
        struct cursor packed = cursor_of(value_str(record));
        rendering->absent[row] = !row_builder_unpack(&builder, &packed);
    }
    /* A key that was computed is no field of the record yet. */
    for (size_t i = 0; doc_is(config->by, DOC_MAP) && i < config->by->count; i++) {
        struct str field;
        if (!expr_is_field(config->keys.exprs[i], &field) ||
            !str_equal(field, config->keys.names[i]))
            chunk_set(builder.chunk, config->keys.names[i], rendering->keys[i]);
    }
    return builder.chunk;
}

static bool add_term(struct latest_config *config, struct arena *arena, const struct doc *doc,
                     struct error *err) {
    struct str text = str_of(doc_text(doc, ""));
    struct expr *expr = str_starts(text, STR("@")) && !strchr(text.data, ' ')
                            ? expr_of_field(arena, text)
                            : expr_compile_doc(arena, doc, err);
    if (expr) keys_add(&config->terms, arena, text, expr);
    return expr;
}

static bool configure(void *argument, struct setup *setup, struct error *err) {
    struct latest_config *config = argument;
    enum scope scope;
    if (!scope_parse(config->scope, setup, &scope, err)) return false;
    if (!setup->shape.tracked) scope = SCOPE_BATCH; /* Each batch is everything. */
    if (!grouping_configure(&config->plan, scope, setup, err) ||
        !keys_compile(setup->arena, config->by, &config->keys, err))
        return false;
    if (doc_is(config->sort, DOC_LIST)) {
        DOC_EACH(term, config->sort) {
            if (!add_term(config, setup->arena, term, err)) return false;
        }
    } else if (config->sort && !add_term(config, setup->arena, config->sort, err)) {
        return false;
    }
    config->window_keys = grouping_add_window(&config->plan, &config->keys, setup->arena);
    struct accumulator pick = ACCUMULATOR(ACCUMULATE_PICK, OPERAND_RECORD);
    pick.by = config->terms.count ? OPERAND_SORT : NO_OPERAND;
    pick.greatest = pick.keeps_nulls = true;
    tally_add(&config->plan.tally, setup->arena, pick);
    config->plan.key_names = config->keys.names;
    config->plan.key_count = config->keys.count;
    config->plan.render = render;
    config->watch = ARENA_ZEROS(setup->arena, struct order_watch, 1);
    return true;
}

static void release(void *argument) {
    struct latest_config *config = argument;
    keys_release(&config->keys);
    keys_release(&config->terms);
}

/* Whole records, whatever is needed now: a later edit downstream may ask for any field. */
static void needs(const void *argument, struct arena *arena, struct needs *needs) {
    const struct latest_config *config = argument;
    *needs = (struct needs){.all = true};
    keys_needs(&config->keys, arena, needs);
    keys_needs(&config->terms, arena, needs);
}

static const struct value *join_terms(const struct keys *terms, const struct value **columns,
                                      struct chunk *chunk, struct buffer *scratch) {
    if (terms->count < 2) return terms->count ? columns[0] : NULL;
    struct value *joined = ARENA_ARRAY(chunk->arena, struct value, chunk->count);
    for (uint32_t row = 0; row < chunk->count; row++) {
        scratch->size = 0;
        for (size_t i = 0; i < terms->count; i++)
            value_add_key(scratch, value_comparable(columns[i][row]));
        joined[row] = value_view(VALUE_BYTES, arena_copy(chunk->arena, buffer_str(scratch)));
    }
    return joined;
}

static bool process(void *self, struct piece *piece, unsigned from, struct chunk *chunk,
                    struct error *err) {
    const struct latest_config *config = grouping_config(self);
    struct operand operands[OPERAND_COUNT] = {0};
    struct grouping_input input = {from, .window_keys = config->window_keys, .operands = operands};
    struct buffer scratch = {0};
    input.keys = keys_eval(&config->keys, chunk, &input.failures);
    const struct value **terms = keys_eval(&config->terms, chunk, &input.failures);
    operands[OPERAND_SORT].values = join_terms(&config->terms, terms, chunk, &scratch);
    const struct chunk *plain = chunk_unkeyed(chunk);
    struct value *records = ARENA_ARRAY(chunk->arena, struct value, chunk->count);
    for (uint32_t row = 0; row < chunk->count; row++) {
        scratch.size = 0;
        if (!chunk_is_deleted(chunk, row)) row_pack(&scratch, plain, row);
        records[row] = value_view(VALUE_BYTES, arena_copy(chunk->arena, buffer_str(&scratch)));
    }
    operands[OPERAND_RECORD].values = records;
    buffer_release(&scratch);
    uint32_t count = chunk->count;
    if (!grouping_add(self, piece, chunk, &input, err)) return false;
    const char *pipeline = grouping_context(self)->pipeline;
    bool may_have_text = operands[OPERAND_SORT].has_text || config->terms.count > 1;
    for (size_t i = 0; may_have_text && i < config->terms.count; i++)
        order_watch_check(config->watch, pipeline, config->terms.names[i].data, terms[i], count);
    return true;
}

const struct processor_type processor_latest = {
    .stage = {.name = "latest",
              .summary = "Keeps the newest record for each key, and passes on those that change.",
              .example = "latest:\n  by: [order_id]\n  sort: updated_at\n",
              .options = options,
              .config_size = sizeof(struct latest_config),
              .configure = configure,
              .release = release,
              .needs = needs,
              .open = grouping_open,
              .close = grouping_close},
    .process = process,
    GROUPING_CALLBACKS,
};
