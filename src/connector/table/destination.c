/* destination.c: the table destination's options, and the delivery of a spool. */
#include "connector/table/destination.h"
#include "base/fault.h"
#include "connector/table/books.h"
#include "connector/table/evolve.h"

const struct option_spec table_destination_options[] = {
    {OPTION(struct table_destination_config, table, OPTION_TEXT), .required = true,
     .help = "The table, which is created if it is missing. `{table}` stands for the origin's."},
    {OPTION(struct table_destination_config, key, OPTION_NAMES),
     .help = "Fields by which a record replaces an earlier row. A keyed stream has its own key."},
    {0},
};

bool table_destination_configure(struct table_destination_config *config,
                                 const struct sql_driver *driver, struct setup *setup,
                                 struct error *err) {
    if (!sql_configure(&config->sql, driver, setup, err)) return false;
    const struct doc *place = doc_get(setup->body, "table");
    config->name = table_name_parse(&config->sql, setup->arena, config->table);
    if (config->name.schema && strstr(config->name.schema, TABLE_PLACEHOLDER))
        return doc_error(place, err, TABLE_PLACEHOLDER " cannot be part of a schema's name");
    const char *fault = driver->name_fault(str_of(config->name.name), false);
    if (str_starts(str_of(config->name.name), STR("_weir_"))) fault = "is kept for Weir's own use";
    if (fault) return doc_error(place, err, "the table's name %s", fault);
    config->per_table = setup->per_table = strstr(config->table, TABLE_PLACEHOLDER) != NULL;
    config->mixes_tables =
        setup->input_count > 1 || (setup->shape.many_tables && !config->per_table);
    setup->ordered = setup->shape.keyed && config->key.count;
    setup->target = table_target(&config->sql, config->name, setup->arena);
    return true;
}

bool table_destination_open(const void *config, const struct context *context, void **self,
                            struct error *err UNUSED) {
    struct table_destination *destination = *self = NEW(struct table_destination);
    destination->config = config;
    destination->context = context;
    destination->scratch = xcalloc(context->workers, sizeof(struct buffer));
    pthread_mutex_init(&destination->lock, NULL);
    return true;
}

void table_destination_close(void *self) {
    struct table_destination *destination = self;
    sql_close(destination->sql);
    for (unsigned i = 0; i < destination->context->workers; i++)
        buffer_release(&destination->scratch[i]);
    free(destination->scratch);
    arena_release(&destination->arena);
    arena_release(&destination->target_arena);
    pthread_mutex_destroy(&destination->lock);
    free(destination);
}

static bool connect_once(struct table_destination *destination, struct error *err) {
    if (!destination->sql)
        destination->sql =
            sql_open(&destination->config->sql, destination->context->aborted, true, err);
    return destination->sql != NULL;
}

static bool name_table(const struct table_destination_config *config, const char *source,
                       struct arena *arena, struct table *table, struct error *err) {
    *table = (struct table){.name = config->name};
    if (!config->per_table) return true;
    if (!source)
        return error_set(err, ERROR_DEFINITION,
                         TABLE_PLACEHOLDER " needs an origin that reads tables");
    table->name.name = fill_table_name(arena, config->name.name, source);
    const char *fault = config->sql.driver->name_fault(str_of(table->name.name), false);
    return !fault ||
           error_set(err, ERROR_IRRECOVERABLE, "the table name \"%s\" %s", table->name.name, fault);
}

static struct str target_key(struct table_destination *destination) {
    const struct table_name *name = &destination->target.name;
    return str_of(arena_printf(&destination->target_arena, "%s#%s.%s",
                               destination->config->sql.shown, name->schema ? name->schema : "",
                               name->name));
}

/* A keyed stream gives only what changed, which could not fill a new table. */
static bool check_still_there(struct table_destination *destination, struct error *err) {
    struct buffer mark = {0};
    bool ok = space_get(space_child(destination->context->state, "filled"), target_key(destination),
                        &mark, &destination->filled, err);
    buffer_release(&mark);
    if (!ok || !destination->filled || destination->target.exists) return ok;
    error_set(err, ERROR_IRRECOVERABLE,
              "the table \"%s\", which held this pipeline's rows, is gone",
              destination->target.name.name);
    return error_hint(err, "Restore it, or fill it again from the start with `weir reset`.");
}

bool table_destination_note_filled(struct table_destination *destination, struct error *err) {
    pthread_mutex_lock(&destination->lock);
    bool ok = destination->filled || space_put(space_child(destination->context->state, "filled"),
                                               target_key(destination), STR("1"), err);
    destination->filled = true;
    pthread_mutex_unlock(&destination->lock);
    return ok;
}

static bool describe_target(struct table_destination *destination, struct error *err) {
    const struct context *context = destination->context;
    struct arena *arena = &destination->target_arena;
    bool no_aliases = true;
    arena_reset(arena);
    if (!name_table(destination->config, context->batch->table, arena, &destination->target, err) ||
        !connect_once(destination, err) ||
        !books_describe(destination, arena, &destination->target, err) ||
        !check_still_there(destination, err) || !space_is_empty(context->state, &no_aliases, err))
        return false;
    atomic_store(&destination->has_aliases, !no_aliases);
    destination->described_token = context->batch->token;
    return true;
}

const struct table *table_destination_target(struct table_destination *destination,
                                             struct error *err) {
    pthread_mutex_lock(&destination->lock);
    if (!destination->described ||
        destination->described_token != destination->context->batch->token)
        destination->described = describe_target(destination, err);
    bool ok = destination->described;
    pthread_mutex_unlock(&destination->lock);
    return ok ? &destination->target : NULL;
}

bool table_read_tag(void *self, struct tag *tag, struct error *err) {
    struct table_destination *destination = self;
    *tag = (struct tag){0};
    arena_reset(&destination->arena);
    if (!connect_once(destination, err) || !books_look(destination, err)) return false;
    if (!destination->has_books) return true;
    struct sql *sql = destination->sql;
    if (sql->driver->fence && !destination->context->preview &&
        !sql->driver->fence(sql, books_lock(destination), err))
        return false;
    return books_read_tag(destination, tag, err);
}

static struct layout make_layout(struct table_destination *destination, const struct table *table,
                                 const struct block *block) {
    struct arena *arena = &destination->arena;
    const struct sql_driver *driver = destination->sql->driver;
    struct layout layout = {.table = table, .key = block_key(block, arena)};
    /* A row of the table that this one is a copy of is the same row, read again. */
    layout.replaces =
        block->keyed || (block->key_source && same_text(block->key_source, table->key_source));
    bool *present = ARENA_ZEROS(arena, bool, table->column_count);
    for (size_t i = 0; i < block->column_count; i++) {
        const char *name = block->columns[i].name;
        ARENA_PUSH(arena, layout.columns.items, layout.columns.count, name);
        const struct table_column *column = table_find(driver, table, str_of(name));
        if (column) present[column - table->columns] = true;
    }
    for (size_t i = 0; i < table->column_count; i++)
        if (!present[i] && table->columns[i].made)
            ARENA_PUSH(arena, layout.absent.items, layout.absent.count, table->columns[i].name);
    return layout;
}

static bool write_blocks(struct table_destination *destination, const char *source,
                         struct str frames, struct error *err) {
    struct arena *arena = &destination->arena;
    struct sql *sql = destination->sql;
    struct block *blocks = NULL, block;
    size_t count = 0;
    for (struct cursor cursor = cursor_of(frames); cursor_more(&cursor);) {
        if (!block_read(&cursor, arena, &block, err)) return false;
        ARENA_PUSH(arena, blocks, count, block);
    }
    if (!count) return true;
    struct table table, shaped;
    if (!name_table(destination->config, source, arena, &table, err)) return false;
    shaped = table;
    bool ok = books_describe(destination, arena, &table, err) &&
              table_evolve(destination, &table, blocks, count, err) &&
              books_describe(destination, arena, &shaped, err);
    for (size_t first = 0, end = 0; ok && first < count; first = end) {
        while (end < count && block_same_columns(&blocks[first], &blocks[end])) end++;
        struct layout layout = make_layout(destination, &shaped, &blocks[first]);
        ok = sql->driver->write(sql, &layout, blocks + first, end - first, err);
    }
    return ok || error_prefix(err, "writing to the table \"%s\"", table.name.name);
}

/* Applies the next piece, and moves *tag past it. */
static bool deliver_piece(struct table_destination *destination, const struct delivery *delivery,
                          struct tag *tag, uint64_t *frame, struct buffer *frames,
                          struct error *err) {
    struct sql *sql = destination->sql;
    uint64_t frame_count = spool_frames(delivery->spool);
    bool clear = delivery->clear && *frame == 0;
    arena_reset(&destination->arena);
    frames->size = 0;
    while (*frame < frame_count && (!frames->size || frames->size < delivery->piece_bytes))
        if (!spool_read(delivery->spool, (*frame)++, frames, err)) return false;
    struct tag from = *tag;
    *tag = delivery->tag;
    tag->piece = *frame < frame_count ? *frame : PIECE_DONE;
    return sql->driver->begin_write(sql, books_lock(destination), err) &&
           books_move_tag(destination, from, *tag, err) &&
           (!clear || books_clear_tables(destination, err)) &&
           write_blocks(destination, delivery->table, buffer_str(frames), err) &&
           fault_point("table.before_commit", err) && sql_run(sql, err, "COMMIT") &&
           fault_point("table.after_commit", err);
}

bool table_deliver(void *self, const struct delivery *delivery, struct error *err) {
    struct table_destination *destination = self;
    struct buffer frames = {0};
    struct tag tag = delivery->expected;
    uint64_t frame = delivery->tag.piece;
    destination->described = false;
    bool ok = connect_once(destination, err) && books_create(destination, err);
    do ok = ok && deliver_piece(destination, delivery, &tag, &frame, &frames, err);
    while (ok && tag.piece != PIECE_DONE);
    buffer_release(&frames);
    if (!ok) { /* Ends the transaction, whatever state it is in. */
        sql_close(destination->sql);
        destination->sql = NULL;
    }
    return ok;
}
