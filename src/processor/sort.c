/* sort.c: the `sort` and `rank` processors, which order a batch or a window, on disk if need be. */
#include "expr/aggregate.h"
#include "expr/misread.h"
#include "processor/holding.h"
#include "processor/reject.h"
#include "processor/sorter.h"

#define PLACE_SIZE 8 /* A key ends in the record's place, which makes the sort stable. */

enum method { METHOD_RANK, METHOD_DENSE_RANK, METHOD_ROW_NUMBER };

struct sort_config {
    const struct doc *by, *order;
    const char *into; /* NULL for `sort`. */
    int64_t limit;
    int method;

    struct keys partition;
    struct order terms;
};

struct sort {
    const struct sort_config *config;
    const char *pipeline;
    struct order_watch watch;
    struct sorter *sorter;
    struct buffer previous; /* The last key handed out. This and the rest: the feed's lock. */
    int64_t position, rank;
};

struct ranked_rows {
    struct packed_rows *rows;
    struct value ranks[FEED_ROWS];
};

static const struct option_spec sort_options[] = {
    {.name = "by",
     .type = OPTION_ANY,
     .offset = offsetof(struct sort_config, order),
     .required = true,
     .bare = true,
     .help = "As SQL's ORDER BY: `total desc, id`. Nulls come last, and ties keep their order."},
    {OPTION(struct sort_config, limit, OPTION_INT), .min = 1,
     .help = "Passes on only the first so many of each batch or window."},
    {0},
};

static const struct option_spec rank_options[] = {
    {OPTION(struct sort_config, by, OPTION_ANY),
     .help = "Ranks start again for each value of these fields."},
    {OPTION(struct sort_config, order, OPTION_ANY), .required = true,
     .help = "As SQL's ORDER BY: `total desc, id`."},
    {OPTION(struct sort_config, into, OPTION_TEXT), .fallback = "rank",
     .help = "The field that gets the rank, from 1."},
    {OPTION(struct sort_config, limit, OPTION_INT), .min = 1,
     .help = "Passes on only records of this rank or better."},
    {OPTION(struct sort_config, method, OPTION_CHOICE), .fallback = "rank",
     .choices = (const char *const[]){"rank", "dense_rank", "row_number", NULL},
     .help = "How ties count, as in SQL: 1 1 3, 1 1 2, or 1 2 3."},
    {0},
};

static bool configure(void *argument, struct setup *setup, struct error *err) {
    struct sort_config *config = argument;
    if (setup->shape.keyed && setup->shape.tracked && !setup->shape.windowed) {
        doc_error(setup->body, err,
                  "%s cannot read a keyed stream: a batch holds only the rows that changed",
                  config->into ? "rank" : "sort");
        return error_hint(err, "Order the rows when you query the destination; or give this stage "
                               "whole results, from a window, or from an origin with "
                               "track_offsets: false and an aggregate with scope: batch.");
    }
    /* A batch or window that is whole needs no keys: nothing in it is updated later. */
    setup->shape.keyed = false;
    setup->batch_scoped = !setup->shape.windowed;
    return keys_compile(setup->arena, config->by, &config->partition, err) &&
           order_compile(setup->arena, config->order, &config->terms, err);
}

static void release(void *argument) {
    struct sort_config *config = argument;
    keys_release(&config->partition);
    order_release(&config->terms);
}

static void needs(const void *argument, struct arena *arena, struct needs *needs) {
    const struct sort_config *config = argument;
    if (config->into) needs_remove(needs, str_of(config->into));
    needs->all |= needs->verbatim;
    needs->verbatim = false;
    keys_needs(&config->partition, arena, needs);
    order_needs(&config->terms, arena, needs);
}

static bool sort_open(const void *config, const struct context *context, void **self,
                      UNUSED struct error *err) {
    struct sort *sort = *self = NEW(struct sort);
    sort->config = config;
    sort->pipeline = context->pipeline;
    sort->sorter = sorter_create(context, context->memory);
    return true;
}

static void sort_close(void *self) {
    struct sort *sort = self;
    sorter_destroy(sort->sorter);
    buffer_release(&sort->previous);
    free(sort);
}

static void put_term(struct buffer *key, const struct order_term *term, struct value value) {
    if (value.type == VALUE_TEXT && value.flags & TEXT_NULL_WORD) value = NULL_VALUE;
    buffer_add_char(key, value_is_null(value) != term->nulls_first);
    size_t start = key->size;
    value_add_sort_key(key, value);
    for (size_t i = start; term->descending && i < key->size; i++)
        key->data[i] = (char)~key->data[i];
}

static bool process(void *self, struct piece *piece, UNUSED unsigned input, struct chunk *chunk,
                    struct error *err) {
    struct sort *sort = self;
    const struct sort_config *config = sort->config;
    struct failures failures = {0};
    const struct value **partition = keys_eval(&config->partition, chunk, &failures);
    const struct value **terms =
        ARENA_ARRAY(chunk->arena, const struct value *, config->terms.count);
    for (size_t i = 0; i < config->terms.count; i++) {
        const struct expr *expr = config->terms.terms[i].expr;
        terms[i] = expr_eval(expr, chunk, &failures);
        order_watch_check(&sort->watch, sort->pipeline, expr_text(expr), terms[i], chunk->count);
    }
    uint32_t count, *rows = reject_failures(piece, chunk, &failures, &count);
    const struct chunk *plain = chunk_unkeyed(chunk);
    struct buffer key = {0}, value = {0};
    bool ok = true;
    for (uint32_t i = 0; ok && i < count; i++) {
        if (chunk_is_deleted(chunk, rows[i])) continue;
        key.size = value.size = 0;
        keys_put(&key, partition, config->partition.count, rows[i]);
        buffer_put_uint(&value, key.size);
        for (size_t j = 0; j < config->terms.count; j++)
            put_term(&key, &config->terms.terms[j], terms[j][rows[i]]);
        buffer_put_be64(&key, piece->order + rows[i]);
        row_pack(&value, plain, rows[i]);
        ok = sorter_add(sort->sorter, piece->worker, buffer_str(&key), buffer_str(&value), err);
    }
    buffer_release(&key);
    buffer_release(&value);
    return ok;
}

static bool flush(void *self, struct error *err) {
    struct sort *sort = self;
    sort->position = sort->rank = 0;
    sort->previous.size = 0;
    return sorter_sort(sort->sorter, err);
}

static int64_t next_rank(struct sort *sort, struct str key, size_t partition_size) {
    if (!sort->config->into) return ++sort->position;
    key.size -= PLACE_SIZE;
    if (!str_starts(buffer_str(&sort->previous), (struct str){key.data, partition_size}))
        sort->position = sort->rank = 0;
    sort->position++;
    if (sort->config->method == METHOD_ROW_NUMBER || !str_equal(key, buffer_str(&sort->previous)))
        sort->rank = sort->config->method == METHOD_DENSE_RANK ? sort->rank + 1 : sort->position;
    buffer_set(&sort->previous, key);
    return sort->rank;
}

static bool claim(void *self, struct piece *piece, bool *done, struct error *err) {
    struct sort *sort = self;
    struct ranked_rows *ranked = piece->claim = arena_alloc(piece->arena, sizeof *ranked);
    ranked->rows = packed_rows_new(piece->arena);
    for (const struct pair *pair;
         !packed_rows_full(ranked->rows) && (pair = sorter_peek(sort->sorter));) {
        struct cursor value = cursor_of(pair->value);
        int64_t rank = next_rank(sort, pair->key, cursor_uint(&value));
        if (!sort->config->limit || rank <= sort->config->limit) {
            ranked->ranks[ranked->rows->count] = value_int(rank);
            packed_rows_add(ranked->rows, piece->arena, cursor_rest(&value));
        }
        if (!sorter_advance(sort->sorter, err)) return false;
    }
    if ((*done = !ranked->rows->count)) sorter_clear(sort->sorter);
    return true;
}

static bool load(void *self, struct piece *piece, struct error *err) {
    const struct sort *sort = self;
    const struct ranked_rows *ranked = piece->claim;
    struct chunk *chunk = packed_rows_chunk(ranked->rows, piece->arena, err);
    if (!chunk) return false;
    if (sort->config->into) chunk_set(chunk, str_of(sort->config->into), ranked->ranks);
    piece_emit(piece, chunk);
    return true;
}

#define ORDERING_STAGE                                                                             \
    .config_size = sizeof(struct sort_config), .configure = configure, .release = release,         \
    .needs = needs, .open = sort_open, .close = sort_close

const struct processor_type processor_sort = {
    .stage = {.name = "sort",
              .summary = "Orders the records of each batch or window.",
              .example = "sort:\n  by: total desc, id\n",
              .options = sort_options,
              ORDERING_STAGE},
    .process = process,
    .flush = flush,
    .feed = {claim, load},
};

const struct processor_type processor_rank = {
    .stage = {.name = "rank",
              .summary = "Ranks the records of each batch or window, and can keep the best.",
              .example = "rank:\n  by: [city]\n  order: total desc\n  limit: 3\n",
              .options = rank_options,
              ORDERING_STAGE},
    .process = process,
    .flush = flush,
    .feed = {claim, load},
};
