/* reader.c: reading a range, and telling new and changed rows from those that were seen. */
#include "connector/table/reader.h"
#include "base/hash.h"
#include "record/row.h"

/* What a reject needs to name its row. */
struct row_place {
    struct value **columns;
    const struct names *key;
    const size_t *key_columns;
};

static void select_column(struct reader *reader, struct arena *arena, struct table_column column) {
    ARENA_PUSH(arena, reader->columns, reader->column_count, column);
}

static void choose_columns(struct reader *reader, struct arena *arena) {
    const struct range *range = reader->range;
    const struct table *table = &range->table;
    const struct needs *needs = reader->context->needs;
    for (size_t i = 0; i < table->column_count; i++) {
        const char *name = table->columns[i].name;
        if (needs->all || needs->verbatim || needs_has(needs, str_of(name)) || i == 0 ||
            names_have(&range->key, name))
            select_column(reader, arena, table->columns[i]);
    }
    reader->field_count = reader->column_count;
    reader->key_columns = ARENA_ARRAY(arena, size_t, range->key.count);
    for (size_t i = 0; i < range->key.count; i++) {
        size_t at = 0;
        while (at < reader->column_count &&
               strcmp(reader->columns[at].name, range->key.items[i]) != 0)
            at++;
        if (at == reader->column_count) /* The rowid, which is a key but no field. */
            select_column(reader, arena,
                          (struct table_column){.name = range->key.items[i], .kind = KIND_INT});
        reader->key_columns[i] = at;
    }
    if (!table->primary_key.count) return;
    reader->primary_key = ARENA_ZEROS(arena, const char *, table->primary_key.count + 1);
    memcpy(reader->primary_key, table->primary_key.items,
           table->primary_key.count * sizeof(const char *));
}

static bool start(struct reader *reader, struct arena *arena, struct error *err) {
    const struct range *range = reader->range;
    struct sql *sql = reader->sql;
    choose_columns(reader, arena);
    reader->compares = reader->seen &&
                       (range->keeps_rows || range->saved.remembers || reader->limit != UINT64_MAX);
    struct statement select = {.sql = sql};
    for (size_t i = 0; i < reader->column_count; i++) {
        statement_add(&select, i ? ", " : "SELECT ");
        sql->driver->add_selected(&select, &reader->columns[i]);
    }
    if (reader->compares) {
        statement_add(&select, ", ");
        range_add_kept(range, &select);
        select_column(reader, arena, (struct table_column){.name = "", .kind = KIND_INT});
    }
    statement_add(&select, " FROM %T AS t", &range->table.name);
    range_add_rows(range, &select);
    bool ok =
        sql_run(sql, err, "%s", sql->driver->begin_read) && sql->driver->read_start(&select, err);
    statement_release(&select);
    reader->step = READER_ROWS;
    /* With nothing on record and no limit, nothing that is not wanted will be. */
    if (!ok || !reader->compares || (!range->saved.remembers && reader->limit == UINT64_MAX))
        return ok;
    reader->marks = store_open(NULL, STORE_TEMPORARY, err);
    if (reader->marks) reader->marked = store_space(reader->marks, "marks");
    return reader->marks != NULL;
}

static void describe_row(const struct source *source, uint32_t row, struct buffer *out) {
    const struct row_place *place = source->owner;
    buffer_add_text(out, source->table);
    for (size_t i = 0; i < place->key->count; i++) {
        buffer_printf(out, "%s%s=", i ? "," : ":", place->key->items[i]);
        value_add_text(out, place->columns[place->key_columns[i]][row]);
    }
}

static struct chunk *make_chunk(const struct reader *reader, struct arena *arena,
                                const struct page *page) {
    const struct range *range = reader->range;
    struct chunk *chunk = chunk_new(arena, page->count);
    for (size_t i = 0; i < reader->field_count; i++)
        chunk_add(chunk, str_of(reader->columns[i].name), page->columns[i])->declared =
            reader->columns[i].declared;
    for (size_t i = 0; reader->keyed && i < range->key.count; i++) {
        size_t at = reader->key_columns[i];
        chunk_add_key(chunk, str_of(reader->columns[at].name), page->columns[at]);
        chunk->keys[i].declared = reader->columns[at].declared;
    }
    struct row_place *place = ARENA_NEW(arena, struct row_place);
    *place = (struct row_place){page->columns, &range->key, reader->key_columns};
    struct source *source = ARENA_NEW(arena, struct source);
    *source = (struct source){.file = reader->sql->config->shown,
                              .table = range->table.name.name,
                              .primary_key = reader->primary_key,
                              .ingested_us = reader->context->batch->started_us,
                              .describe = describe_row,
                              .owner = place};
    chunk->source = source;
    return chunk;
}

static void decode(const struct reader *reader, struct arena *arena, struct page *page) {
    const struct sql_driver *driver = reader->sql->driver;
    if (driver->decode) driver->decode(reader->columns, reader->column_count, arena, page);
}

/* Fills reader->key and reader->entry. */
static void digest_row(struct reader *reader, const struct page *page, uint32_t row) {
    struct buffer *entry = &reader->entry;
    reader->key.size = entry->size = 0;
    for (size_t i = 0; !reader->range->inserts_only && i < reader->field_count; i++)
        value_pack(entry, page->columns[i][row]);
    uint64_t sum = checksum(buffer_str(entry), 0);
    entry->size = 0;
    buffer_put_be64(entry, sum);
    for (size_t i = 0; i < reader->range->key.count; i++) {
        struct value value = page->columns[reader->key_columns[i]][row];
        value_add_key(&reader->key, value);
        if (reader->range->entry->compares) value_pack(entry, value);
    }
}

static bool compare_row(struct reader *reader, const struct page *page, uint32_t row, bool *is_new,
                        struct error *err) {
    bool found = false, kept = page->columns[reader->column_count - 1][row].integer;
    *is_new = true;
    if (!kept && !reader->marked) return true;
    digest_row(reader, page, row);
    struct str key = buffer_str(&reader->key), entry = buffer_str(&reader->entry);
    if (reader->range->saved.remembers &&
        !space_get(reader->seen, key, &reader->stored, &found, err))
        return false;
    *is_new = !found || !str_equal(entry, buffer_str(&reader->stored));
    reader->cut = *is_new && reader->emitted == reader->limit;
    if (reader->cut) return true;
    reader->remembers |= kept;
    if (kept && reader->marked && !space_put(reader->marked, key, STR("1"), err)) return false;
    /* If the limit cuts the range short, the next batch reads it again. */
    bool must_record = *is_new && (kept || reader->limit != UINT64_MAX);
    return !must_record || space_put(reader->seen, key, entry, err);
}

/* Leaves in the page only the rows to pass on. */
static bool compare_page(struct reader *reader, struct page *page, struct error *err) {
    uint32_t count = 0;
    for (uint32_t row = 0; row < page->count; row++) {
        bool is_new;
        if (!compare_row(reader, page, row, &is_new, err)) return false;
        if (reader->cut) break;
        if (!is_new) continue;
        for (size_t i = 0; count != row && i < reader->column_count; i++)
            page->columns[i][count] = page->columns[i][row];
        count++;
        reader->emitted++;
    }
    page->count = count;
    return true;
}

static bool claim_rows(struct reader *reader, struct piece *piece, struct error *err) {
    struct sql *sql = reader->sql;
    struct page *page = ARENA_NEW(piece->arena, struct page);
    if (!sql->driver->read_page(sql, reader->columns, reader->column_count, piece->arena, page,
                                err))
        return false;
    bool ended = !page->count;
    if (reader->compares) {
        decode(reader, piece->arena, page);
        if (!compare_page(reader, page, err)) return false;
    } else {
        reader->cut = page->count > reader->limit - reader->emitted;
        if (reader->cut) page->count = (uint32_t)(reader->limit - reader->emitted);
        reader->emitted += page->count;
    }
    piece->claim = page->count ? page : NULL;
    piece->bytes = page->size;
    if (!ended && !reader->cut) return true;
    reader->step = reader->marked && !reader->cut ? READER_SWEEP : READER_DONE;
    if (reader->step == READER_SWEEP) reader->sweep = scan_start(reader->seen, STR(""), STR(""));
    return sql->driver->read_end(sql, err);
}

static void add_delete(const struct reader *reader, struct row_builder *builder) {
    struct arena *arena = builder->chunk->arena;
    struct cursor cursor = cursor_of(arena_copy(arena, reader->sweep.value));
    cursor_be64(&cursor);
    row_builder_next(builder);
    row_builder_delete(builder);
    for (size_t i = 0; i < reader->range->key.count; i++) {
        size_t at = reader->key_columns[i];
        struct str name = str_of(reader->columns[at].name);
        struct value value = value_unpack(&cursor, arena);
        row_builder_set_key(builder, name, value);
        builder->chunk->keys[i].declared = reader->columns[at].declared;
        if (at < reader->field_count)
            row_builder_set(builder, name, value)->declared = reader->columns[at].declared;
    }
}

/* Forgets the rows that were not marked. Where every row was compared, those are deletes. */
static bool claim_sweep(struct reader *reader, struct piece *piece, struct error *err) {
    struct row_builder builder = row_builder_start(piece->arena, CHUNK_ROWS);
    bool deletes = reader->range->entry->compares, found, more = true;
    while (builder.chunk->count < CHUNK_ROWS && (more = scan_next(&reader->sweep, err))) {
        if (!space_get(reader->marked, reader->sweep.key, &reader->stored, &found, err))
            return false;
        if (found) continue;
        reader->cut = deletes && reader->emitted == reader->limit;
        if (reader->cut) break;
        if (deletes) add_delete(reader, &builder);
        reader->emitted += deletes;
        if (!space_delete(reader->seen, reader->sweep.key, err)) return false;
    }
    piece_emit(piece, builder.chunk);
    if (more && !reader->cut) return true;
    reader->step = READER_DONE;
    return scan_end(&reader->sweep);
}

bool reader_claim(struct reader *reader, struct arena *arena, struct piece *piece, bool *done,
                  struct error *err) {
    piece->claim = NULL;
    *done = reader->step == READER_DONE;
    if (*done) return true;
    if (reader->step == READER_NEW && !start(reader, arena, err)) return false;
    return reader->step == READER_ROWS ? claim_rows(reader, piece, err)
                                       : claim_sweep(reader, piece, err);
}

void reader_load(const struct reader *reader, struct piece *piece) {
    struct page *page = piece->claim;
    if (!page) return;
    if (!reader->compares) decode(reader, piece->arena, page);
    piece_emit(piece, make_chunk(reader, piece->arena, page));
}

void reader_release(struct reader *reader) {
    if (reader->step == READER_SWEEP) scan_end(&reader->sweep);
    store_close(reader->marks);
    buffer_release(&reader->key);
    buffer_release(&reader->entry);
    buffer_release(&reader->stored);
    *reader = (struct reader){0};
}
