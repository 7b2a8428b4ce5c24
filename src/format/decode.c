/* decode.c: the decoder, its rows and rejects, and the formats that have one field. */
#include "base/text.h"
#include "format/charset.h"
#include "format/decoder.h"
#include "format/detect.h"

struct decoder *decoder_new(const struct read_options *options, const struct needs *needs) {
    static const struct read_options defaults;
    struct decoder *decoder = NEW(struct decoder);
    decoder->options = options ? options : &defaults;
    decoder->needs = needs;
    decoder->scanners = scanners_best();
    decoder->size_max = record_size_max(decoder->options);
    decoder->found = xcalloc(needs->count * GROUP_ROWS + 1, sizeof *decoder->found);
    key_table_fill(&decoder->keys, needs);
    return decoder;
}

void decoder_free(struct decoder *decoder) {
    if (!decoder) return;
    buffer_release(&decoder->scratch);
    map_release(&decoder->keys.columns);
    arena_release(&decoder->plan.arena);
    free(decoder->found);
    free(decoder->index);
    free(decoder->cells.items);
    free(decoder->message_dialect);
    free(decoder);
}

void rows_reserve(struct rows *rows, size_t capacity) {
    rows->raw = ARENA_ARRAY(rows->arena, struct str, capacity);
    rows->offsets = ARENA_ARRAY(rows->arena, int64_t, capacity);
    rows->lines = ARENA_ARRAY(rows->arena, uint32_t, capacity);
    rows->capacity = (uint32_t)capacity;
    rows->count = 0;
    rows->reasons = NULL;
}

void rows_reject(struct rows *rows, uint32_t row, const char *reason) {
    if (!rows->reasons) rows->reasons = ARENA_ZEROS(rows->arena, const char *, rows->capacity);
    if (!rows->reasons[row]) rows->reasons[row] = reason;
}

bool rows_check_size(struct rows *rows, uint32_t row, size_t size) {
    if (LIKELY(size <= rows->decoder->size_max)) return true;
    rows_reject(rows, row, too_long_reason(rows->arena, rows->decoder->size_max));
    return false;
}

void rows_from_lines(struct rows *rows, const struct block *block, char line_end) {
    struct decoder *decoder = rows->decoder;
    struct str text = block->bytes;
    /* Only the part that is written to is ever backed by memory. */
    uint32_t *ends = (uint32_t *)buffer_reserve(&decoder->scratch, (text.size + 8) * sizeof *ends);
    size_t count = decoder->scanners->find_all(text, line_end, ends), start = 0;
    rows_reserve(rows, count + 1);
    for (size_t i = 0; i < count; i++) {
        size_t size = ends[i] - start;
        size -= size && text.data[ends[i] - 1] == '\r';
        rows->raw[i] = (struct str){text.data + start, size};
        rows->offsets[i] = (int64_t)(block->offset + start);
        rows->lines[i] = (uint32_t)i;
        start = ends[i] + 1;
    }
    rows->line_ends = rows->count = (uint32_t)count;
    if (start == text.size) return;
    struct str last = first_line(str_from(text, start), line_end, &(size_t){0});
    rows_add(rows, arena_copy(rows->arena, last), block->offset + start, count);
}

static bool needs_fields(const struct decoder *decoder) {
    return decoder->needs->all || decoder->needs->count;
}

static struct chunk *decode_text_block(struct rows *rows, const struct dialect *dialect,
                                       const struct block *block) {
    const struct decoder *decoder = rows->decoder;
    rows_from_lines(rows, block, dialect->line_end);
    if (block->after_open_line && rows->count && !rows->raw[0].size) {
        rows->raw++, rows->offsets++, rows->lines++; /* It only ends a line that has been read. */
        rows->count--;
    }
    struct value *values = ARENA_ZEROS(rows->arena, struct value, rows->count);
    bool utf8 = dialect->encoding != ENCODING_1252 && decoder->scanners->utf8_valid(block->bytes);
    for (uint32_t row = 0; row < rows->count; row++) {
        struct str line = rows->raw[row];
        if (!rows_check_size(rows, row, line.size)) continue;
        if (!utf8) line = record_to_utf8(rows->arena, dialect->encoding, line);
        if (line.data)
            values[row] = value_text(rows->raw[row] = line);
        else
            rows_reject(rows, row, NOT_UTF8);
    }
    struct chunk *chunk = chunk_new(rows->arena, rows->count);
    chunk_add(chunk, STR("line"), values);
    return chunk;
}

static struct chunk *decode_whole_values(struct rows *rows, const struct str *raw, bool text) {
    struct value *values = ARENA_ZEROS(rows->arena, struct value, rows->count);
    for (uint32_t row = 0; row < rows->count; row++) {
        if (!raw[row].data || !rows_check_size(rows, row, raw[row].size)) continue;
        if (text && !rows->decoder->scanners->utf8_valid(raw[row]))
            rows_reject(rows, row, "the value is not valid UTF-8; `format: bytes` takes any value");
        else
            values[row] = value_view(text ? VALUE_TEXT : VALUE_BYTES, raw[row]);
    }
    struct chunk *chunk = chunk_new(rows->arena, rows->count);
    chunk_add(chunk, text ? STR("line") : STR("value"), values);
    return chunk;
}

/* Lists the bad rows, and leaves them out of the chunk. */
static void finish(struct rows *rows, struct chunk *chunk, struct source *source,
                   struct decoded *out) {
    chunk->source = source;
    chunk->verbatim = true;
    *out = (struct decoded){
        .chunk = chunk, .records = rows->count, .lines = rows->lines, .line_ends = rows->line_ends};
    if (!rows->reasons) return;
    out->bad = ARENA_ARRAY(rows->arena, struct bad_record, rows->count);
    for (uint32_t row = 0; row < rows->count; row++)
        if (rows->reasons[row])
            out->bad[out->bad_count++] = (struct bad_record){row, rows->reasons[row]};
    uint32_t *good = ARENA_ARRAY(rows->arena, uint32_t, chunk->count), count = 0;
    for (uint32_t row = 0; row < chunk->count; row++)
        if (!rows->reasons[chunk_source_row(chunk, row)]) good[count++] = row;
    if (count < chunk->count) out->chunk = chunk_take(chunk, good, count);
}

static enum raw_form raw_form_of(enum format format) {
    switch (format) {
    case FORMAT_CSV: return RAW_CSV;
    case FORMAT_TEXT: return RAW_TEXT;
    case FORMAT_BYTES: return RAW_BYTES;
    default: return RAW_JSON;
    }
}

static struct chunk *decode_fault(struct rows *rows, const struct block *block) {
    rows_reserve(rows, 1);
    rows_add(rows, block->bytes, block->offset, 0);
    rows_reject(rows, 0, block->fault);
    rows->line_ends = block->fault_lines;
    return chunk_new(rows->arena, 0);
}

/* For the warning about a missing field, which suggests the nearest name. */
static void list_header(struct arena *arena, const struct dialect *dialect, struct source *source) {
    struct str *names = ARENA_ARRAY(arena, struct str, dialect->column_count);
    for (uint32_t i = 0; i < dialect->column_count; i++)
        names[i] = arena_copy(arena, dialect->columns[i].name);
    source->header = names;
    source->header_count = dialect->column_count;
}

void decode_block(struct decoder *decoder, const struct dialect *dialect, const struct block *block,
                  struct arena *arena, struct source *source, struct decoded *out) {
    struct rows rows = {.decoder = decoder, .arena = arena};
    /* A reject may ask for `encoding`, so that option also holds for a file that is known. */
    struct dialect chosen = *dialect;
    enum encoding encoding = encoding_of_options(decoder->options);
    if (encoding == ENCODING_1252 && dialect->encoding <= ENCODING_UTF8) chosen.encoding = encoding;
    dialect = &chosen;
    struct block whole = *block;
    if (!whole.bytes.size) whole.bytes.data = arena_alloc(arena, 1);
    struct chunk *chunk;
    if (block->fault)
        chunk = decode_fault(&rows, &whole);
    else if (dialect->format == FORMAT_JSON)
        chunk = decode_json_block(&rows, dialect, &whole);
    else if (dialect->format == FORMAT_CSV)
        chunk = decode_csv_block(&rows, dialect, &whole);
    else
        chunk = decode_text_block(&rows, dialect, &whole);
    source->raw_form = raw_form_of(dialect->format);
    if (dialect->format == FORMAT_CSV && decoder->plan.lacking) list_header(arena, dialect, source);
    source->raw = rows.raw;
    source->offsets = rows.offsets;
    finish(&rows, chunk, source, out);
}

void decode_values(struct decoder *decoder, enum format format, uint32_t count, struct arena *arena,
                   struct source *source, struct decoded *out) {
    struct rows rows = {.decoder = decoder, .arena = arena, .count = count, .capacity = count};
    source->raw_form = raw_form_of(format);
    struct chunk *chunk;
    if (!needs_fields(decoder) && !(format == FORMAT_CSV && decoder->needs->verbatim))
        chunk = chunk_new(arena, count);
    else if (source->raw_form == RAW_JSON)
        chunk = decode_json_values(&rows, source->raw);
    else if (format == FORMAT_CSV)
        chunk = decode_csv_values(&rows, source->raw);
    else
        chunk = decode_whole_values(&rows, source->raw, format == FORMAT_TEXT);
    finish(&rows, chunk, source, out);
}
