/* stored.c: the stored forms, from any bytes. The first byte, a digit in the seeds, picks one. */
#include "base/hash.h"
#include "connector/file/roster.h"
#include "connector/file/tag_file.h"
#include "connector/table/range.h"
#include "engine/rejects.h"
#include "expr/aggregate.h"
#include "format/dialect.h"
#include "record/row.h"
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

struct trial {
    struct str bytes;
    struct arena arena;
    struct buffer out;
    struct error err;
};

static void read_rows(struct trial *trial) {
    struct row_builder builder = row_builder_start(&trial->arena, 4);
    struct cursor cursor = cursor_of(trial->bytes);
    for (uint32_t row = 0; row < 4 && row_builder_unpack(&builder, &cursor); row++)
        row_add_json(&trial->out, builder.chunk, row);
}

static void read_reject(struct trial *trial) {
    struct reject reject;
    if (reject_unpack(trial->bytes, &reject, &trial->err)) reject_add_json(&trial->out, &reject);
}

static void read_spool(struct trial *trial) {
    struct spool *spool = spool_open("", trial->bytes, &trial->err);
    for (uint64_t i = 0; spool && i < spool_frames(spool); i++)
        if (!spool_read(spool, i, &trial->out, &trial->err)) break;
    spool_close(spool);
}

static void read_block(struct trial *trial) {
    struct store *store = store_open(NULL, STORE_TEMPORARY, &trial->err);
    if (store_apply(store, STR("s\0"), trial->bytes, &trial->err) &&
        space_put(store_space(store, "s"), STR("k"), trial->bytes, &trial->err)) {
        struct scan scan = scan_start(store_space(store, "s"), STR(""), STR(""));
        while (scan_next(&scan, &trial->err)) buffer_add_str(&trial->out, scan.value);
        scan_end(&scan);
    }
    store_close(store);
}

/* The first line gets its checksum, so that the fields behind it are reached. */
static void read_tag_file(struct trial *trial) {
    struct cursor cursor = cursor_of(trial->bytes);
    while (cursor_more(&cursor) && *cursor.at != '\n') cursor.at++;
    struct str line = {trial->bytes.data, (size_t)(cursor.at - trial->bytes.data)};
    FILE *stream = tmpfile();
    if (!stream) abort();
    fprintf(stream, "%" PRIu64 " ", checksum(line, 0) >> 1);
    fwrite(trial->bytes.data, 1, trial->bytes.size, stream);
    fflush(stream);
    struct tag_file file;
    tag_file_init(&file, "out", "pipeline", "file");
    free(file.path);
    file.path = xprintf("/proc/self/fd/%d", fileno(stream));
    if (!tag_file_read(&file, false, &trial->err) && !trial->err.message[0]) abort();
    tag_file_release(&file);
    fclose(stream);
}

static void read_file_offset(struct trial *trial) {
    struct store *store = store_open(NULL, STORE_TEMPORARY, &trial->err);
    struct space *space = store_space(store, "s");
    struct roster roster = {0};
    if (space_put(space, STR("12345678"), trial->bytes, &trial->err) &&
        roster_load(&roster, space, &trial->err))
        free(dialect_unpack(buffer_str(&roster.files.items[0]->dialect)));
    roster_release(&roster);
    store_close(store);
}

static void read_table_offset(struct trial *trial) {
    struct place place;
    if (place_unpack(trial->bytes, &trial->arena, &place, &trial->err))
        place_pack(&trial->out, &place);
}

/* The second byte picks a function. Its state is merged with itself, and packed again. */
static void read_aggregate(struct trial *trial) {
    struct cursor cursor = cursor_of(trial->bytes);
    const struct aggregate_function *function = aggregate_functions;
    for (uint64_t left = cursor_uint(&cursor); left && function[1].name; left--) function++;
    struct tally tally = {0};
    struct accumulator accumulator = ACCUMULATOR(function->kind, 0);
    accumulator.greatest = function->greatest;
    if (function->kind == ACCUMULATE_COUNT) accumulator.kind = ACCUMULATE_DISTINCT;
    tally_add(&tally, &trial->arena, accumulator);
    char *state = arena_zero(&trial->arena, tally.state_size);
    for (uint64_t order = 0; order < 2; order++) {
        struct cursor packed = cursor;
        tally_merge(&tally, state, &packed, order, &trial->arena);
        if (packed.failed) return;
    }
    tally_pack(&tally, state, true, &trial->out);
    function->result(&tally.items[0], state, 0.9, &trial->arena);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static void (*const forms[])(struct trial *) = {
        read_rows,     read_reject,      read_spool,        read_block,
        read_tag_file, read_file_offset, read_table_offset, read_aggregate};
    if (!size) return 0;
    struct trial trial = {.bytes = {(const char *)data + 1, size - 1}};
    forms[data[0] % COUNT_OF(forms)](&trial);
    buffer_release(&trial.out);
    arena_release(&trial.arena);
    return 0;
}
