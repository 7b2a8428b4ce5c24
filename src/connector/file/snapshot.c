/* snapshot.c: applies a stream's changes to the stored rows, and writes them all out. A row is
 * stored as its line of output; for CSV, as JSON, since the columns may grow. */
#include "connector/file/snapshot.h"
#include "base/hash.h"
#include "base/text.h"
#include "record/row.h"
#include <inttypes.h>
#include <stdio.h>

#define PENDING_BYTES_MAX (8 * MIB)

/* A key and then a line, in `pending`. No line is a delete. */
struct change {
    size_t at;
    uint32_t key_size, line_size;
};

static struct space *rows_of(const struct snapshot *snapshot) {
    char name[32] = "rows";
    if (snapshot->per_table)
        (void)snprintf(name, sizeof name, "rows-%" PRIx64,
                       checksum(str_of(snapshot->context->batch->table), 0));
    return space_child(snapshot->context->state, name);
}

static int compare_changes(const void *left, const void *right, void *pending) {
    const struct change *a = left, *b = right;
    int order = str_compare((struct str){(char *)pending + a->at, a->key_size},
                            (struct str){(char *)pending + b->at, b->key_size});
    return order ? order : (a->at > b->at) - (a->at < b->at);
}

static bool store_row(struct space *rows, struct str key, struct str line, struct error *err) {
    return line.size ? space_put(rows, key, line, err) : space_delete(rows, key, err);
}

static bool flush(struct snapshot *snapshot, struct space *rows, struct error *err) {
    if (snapshot->changes.count)
        qsort_r(snapshot->changes.items, snapshot->changes.count, sizeof(struct change),
                compare_changes, snapshot->pending.data);
    for (size_t i = 0; i < snapshot->changes.count; i++) {
        struct change change = snapshot->changes.items[i];
        struct str key = {snapshot->pending.data + change.at, change.key_size};
        if (!store_row(rows, key, (struct str){key.data + key.size, change.line_size}, err))
            return false;
    }
    snapshot->pending.size = snapshot->changes.count = 0;
    return true;
}

static bool begin_batch(struct snapshot *snapshot, struct space *rows, struct error *err) {
    if (snapshot->changed) return true;
    snapshot->changed = true;
    snapshot->unsorted = false;
    snapshot->added = snapshot->last_key.size = 0;
    return (snapshot->accumulates || space_clear(rows, err)) &&
           space_is_empty(rows, &snapshot->direct, err);
}

static bool apply_row(struct snapshot *snapshot, struct space *rows, const struct chunk *chunk,
                      uint32_t row, struct str line, struct error *err) {
    struct buffer *pending = &snapshot->pending;
    size_t at = pending->size;
    buffer_add_char(pending, 'k'); /* The one row of a total has no key, and still needs one. */
    if (snapshot->keyed) {
        row_add_key(pending, chunk, row);
    } else {
        buffer_put_be64(pending, snapshot->context->batch->checkpoint);
        buffer_put_be64(pending, snapshot->added++);
    }
    struct str key = {pending->data + at, pending->size - at};
    if (chunk_is_deleted(chunk, row)) line.size = 0;
    snapshot->unsorted =
        snapshot->unsorted || str_compare(key, buffer_str(&snapshot->last_key)) <= 0;
    snapshot->direct &= line.size && !snapshot->unsorted;
    if (snapshot->unsorted) {
        LIST_PUSH(snapshot->changes, (struct change){at, (uint32_t)key.size, (uint32_t)line.size});
        buffer_add_str(pending, line);
        return true;
    }
    struct buffer free_buffer = snapshot->last_key;
    snapshot->last_key = *pending;
    *pending = free_buffer;
    pending->size = 0;
    return store_row(rows, key, line, err);
}

/* Leaves the chunk's lines in snapshot->lines. */
static bool apply_rows(struct snapshot *snapshot, struct space *rows, struct chunk *chunk,
                       struct error *err) {
    struct buffer *lines = &snapshot->lines;
    bool text = snapshot->options->format == FORMAT_TEXT;
    lines->size = 0;
    if (!text) encode_json(lines, chunk);
    size_t at = 0;
    for (uint32_t row = 0; row < chunk->count; row++) {
        if (text) encode_text(lines, chunk_take(chunk, &row, 1));
        struct str line = str_from(buffer_str(lines), at);
        if (!text) line.size = (size_t)((char *)memchr(line.data, '\n', line.size) + 1 - line.data);
        if (!apply_row(snapshot, rows, chunk, row, line, err)) return false;
        at += line.size;
    }
    return true;
}

/* Appends the `count` rows in snapshot->lines as the file will have them. */
static bool encode_lines(struct snapshot *snapshot, struct columns *columns, uint32_t count,
                         struct buffer *out, struct error *err) {
    struct str lines = buffer_str(&snapshot->lines);
    snapshot->lines.size = 0;
    if (snapshot->options->format != FORMAT_CSV || !count) {
        buffer_add_str(out, lines);
        return true;
    }
    struct arena arena = {0};
    struct chunk *chunk = chunk_new(&arena, count);
    struct str *base = ARENA_ARRAY(&arena, struct str, count);
    for (uint32_t row = 0; row < count; row++) str_split(&lines, '\n', &base[row]);
    chunk->base = base;
    bool ok = output_encode(snapshot->options, columns, chunk, out, err);
    arena_release(&arena);
    return ok;
}

bool snapshot_apply(struct snapshot *snapshot, struct columns *columns, struct chunk *chunk,
                    struct buffer *out, struct error *err) {
    struct space *rows = rows_of(snapshot);
    if (!begin_batch(snapshot, rows, err) || !apply_rows(snapshot, rows, chunk, err)) return false;
    if (snapshot->direct) return encode_lines(snapshot, columns, chunk->count, out, err);
    size_t held = snapshot->pending.size + snapshot->changes.count * sizeof(struct change);
    return held < MIN(snapshot->context->memory / 2, PENDING_BYTES_MAX) ||
           flush(snapshot, rows, err);
}

static bool add_frame(struct snapshot *snapshot, struct columns *columns, uint32_t count,
                      struct spool *spool, struct error *err) {
    snapshot->encoded.size = 0;
    return encode_lines(snapshot, columns, count, &snapshot->encoded, err) &&
           spool_add(spool, buffer_str(&snapshot->encoded), err);
}

bool snapshot_write(struct snapshot *snapshot, struct columns *columns, struct spool *spool,
                    struct error *err) {
    struct space *rows = rows_of(snapshot);
    if (!begin_batch(snapshot, rows, err) || !flush(snapshot, rows, err)) return false;
    snapshot->changed = false;
    if (snapshot->direct && spool_frames(spool)) return true;
    spool_clear(spool);
    columns_release(columns);
    snapshot->lines.size = 0;
    struct scan scan = scan_start(rows, STR(""), STR(""));
    uint32_t count = 0;
    bool ok = true;
    while (ok && scan_next(&scan, err)) {
        if (snapshot->lines.size >= PIECE_BYTES) {
            ok = add_frame(snapshot, columns, count, spool, err);
            count = 0;
        }
        buffer_add_str(&snapshot->lines, scan.value);
        count++;
    }
    return scan_end(&scan) && ok && add_frame(snapshot, columns, count, spool, err);
}

bool snapshot_is_empty(const struct snapshot *snapshot, bool *empty, struct error *err) {
    return space_is_empty(rows_of(snapshot), empty, err);
}

void snapshot_release(struct snapshot *snapshot) {
    buffer_release(&snapshot->pending);
    buffer_release(&snapshot->last_key);
    buffer_release(&snapshot->lines);
    buffer_release(&snapshot->encoded);
    free(snapshot->changes.items);
}
