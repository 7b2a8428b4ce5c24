/* abi.c: the import module `redpanda_transform`, versions 1 and 2. */
#include "wasm/guest.h"

#define RECORD_OUTPUT_BYTES_MAX (256 * MIB)

enum { NO_BATCH = -1, BAD_BUFFER = -2, BAD_TOPIC = -3 };

static size_t varint_size(int64_t number) {
    size_t size = 1;
    for (uint64_t rest = ((uint64_t)number << 1) ^ (uint64_t)(number >> 63); rest >= 0x80;
         rest >>= 7)
        size++;
    return size;
}

static char *put_bytes(char *out, struct str bytes) {
    uint64_t length = bytes.data ? (uint64_t)bytes.size << 1 : 1;
    for (; length >= 0x80; length >>= 7) *out++ = (char)(length | 0x80);
    *out++ = (char)length;
    return bytes.data ? mempcpy(out, bytes.data, bytes.size) : out;
}

static size_t payload_size(const struct wasm_record *record) {
    size_t key = record->message.key.size, value = record->value.size;
    return varint_size((int64_t)key) + key + varint_size((int64_t)value) + value +
           MAX(record->message.headers.size, 1);
}

static inline struct str take_bytes(struct cursor *cursor) {
    int64_t length = cursor_int(cursor);
    if (length < -1) cursor->failed = true;
    return length < 0 ? (struct str){0} : cursor_take(cursor, (size_t)length);
}

bool wasm_payload_parse(struct str payload, struct wasm_written *out) {
    struct cursor cursor = cursor_of(payload);
    out->key = take_bytes(&cursor);
    out->value = take_bytes(&cursor);
    struct str headers = cursor_rest(&cursor);
    int64_t count = cursor_int(&cursor);
    for (int64_t i = 0; i < count && !cursor.failed; i++) {
        take_bytes(&cursor);
        take_bytes(&cursor);
    }
    out->headers = count > 0 ? headers : (struct str){0};
    return count >= 0 && !cursor.failed && cursor.at == cursor.end;
}

/* The guest's batch is a run of records from one partition. */
static int32_t read_batch_header(struct wasm_host *host, const union wasmtime_raw *arguments) {
    static const uint8_t widths[] = {8, 4, 4, 2, 4, 8, 8, 8, 2, 4};
    for (size_t i = 0; i < COUNT_OF(widths); i++)
        if (!guest_bytes(host, arguments[i].u32, widths[i])) return 0;
    host->next_row = host->end_row;
    if (!host->in_batch || host->next_row == host->batch->count) guest_await_batch(host);
    if (!host->batch) return guest_fail(host, "it was stopped");
    const struct wasm_record *first = &host->batch->records[host->next_row], *last = first;
    size_t largest = 0;
    int64_t latest_ms = first->message.timestamp_ms;
    for (; host->end_row < host->batch->count &&
           host->batch->records[host->end_row].message.partition == first->message.partition;
         host->end_row++) {
        last = &host->batch->records[host->end_row];
        largest = MAX(largest, payload_size(last));
        latest_ms = MAX(latest_ms, last->message.timestamp_ms);
    }
    host->in_batch = true;
    host->has_read = false;
    host->record_time_ms = first->message.timestamp_ms;
    const int64_t fields[] = {first->offset,
                              host->end_row - host->next_row,
                              0,
                              0,
                              last->offset - first->offset,
                              first->message.timestamp_ms,
                              latest_ms,
                              -1,
                              -1,
                              -1};
    for (size_t i = 0; i < COUNT_OF(widths); i++)
        guest_store(host, arguments[i].u32, fields[i], widths[i]);
    return (int32_t)largest;
}

static int32_t read_next_record(struct wasm_host *host, const union wasmtime_raw *arguments) {
    char *out = guest_bytes(host, arguments[3].u32, arguments[4].u32);
    if (!out || !host->in_batch || host->next_row == host->end_row) return NO_BATCH;
    const struct wasm_record *record = &host->batch->records[host->next_row];
    size_t size = payload_size(record);
    if (size > arguments[4].u32) return BAD_BUFFER;
    host->next_row++;
    host->has_read = true;
    host->written_before = host->batch->written.count;
    host->bytes_written = 0;
    host->last_words[0] = '\0';
    host->record_time_ms = record->message.timestamp_ms;
    atomic_store_explicit(&host->progress, host->next_row, memory_order_relaxed);
    guest_store(host, arguments[0].u32, 0, 1);
    guest_store(host, arguments[1].u32, record->message.timestamp_ms, 8);
    guest_store(host, arguments[2].u32, record->offset, 8);
    out = put_bytes(put_bytes(out, record->message.key), record->value);
    if (record->message.headers.size)
        memcpy(out, record->message.headers.data, record->message.headers.size);
    else
        *out = 0;
    return (int32_t)size;
}

static void keep(struct arena *arena, struct str *bytes) {
    if (bytes->data) bytes->data = arena_copy(arena, *bytes).data;
}

static int32_t write_to(struct wasm_host *host, struct str payload, uint32_t output) {
    struct wasm_batch *batch = host->batch;
    host->bytes_written += payload.size + sizeof(struct wasm_written);
    if (host->bytes_written > RECORD_OUTPUT_BYTES_MAX)
        return guest_fail(host, "it wrote more than 256 MiB for one record");
    /* Filled in where it stays: reading back what was stored just now would wait for the copy. */
    LIST_PUSH(batch->written,
              (struct wasm_written){.row = host->next_row - host->has_read, .output = output});
    struct wasm_written *written = &batch->written.items[batch->written.count - 1];
    if (!wasm_payload_parse(payload, written)) {
        batch->written.count--;
        return BAD_BUFFER;
    }
    keep(batch->arena, &written->key);
    keep(batch->arena, &written->value);
    keep(batch->arena, &written->headers);
    return (int32_t)payload.size;
}

static int32_t write_record(struct wasm_host *host, const union wasmtime_raw *arguments) {
    struct str payload = {guest_bytes(host, arguments[0].u32, arguments[1].u32), arguments[1].u32};
    return payload.data && host->in_batch ? write_to(host, payload, 0) : NO_BATCH;
}

static int32_t write_record_with_options(struct wasm_host *host,
                                         const union wasmtime_raw *arguments) {
    struct str payload = {guest_bytes(host, arguments[0].u32, arguments[1].u32), arguments[1].u32};
    struct str options = {guest_bytes(host, arguments[2].u32, arguments[3].u32), arguments[3].u32};
    if (!payload.data || !options.data || !host->in_batch) return NO_BATCH;
    if (!options.size) return write_to(host, payload, 0);
    if (options.data[0] != 1) return BAD_BUFFER;
    struct cursor cursor = cursor_of(str_from(options, 1));
    struct str topic = take_bytes(&cursor);
    if (cursor.failed || !topic.data)
        return guest_fail(host, "it gave an output's name with a wrong length");
    if (cursor_more(&cursor)) return BAD_BUFFER;
    for (uint32_t i = 0; i < host->settings->outputs.count; i++)
        if (str_is(topic, host->settings->outputs.items[i])) return write_to(host, payload, i);
    return BAD_TOPIC;
}

static const struct import imports[] = {
    {"check_abi_version_1", ":", import_nothing},
    {"check_abi_version_2", ":", import_nothing},
    {"read_batch_header", "iiiiiiiiii:i", read_batch_header},
    {"read_next_record", "iiiii:i", read_next_record},
    {"write_record", "ii:i", write_record},
    {"write_record_with_options", "iiii:i", write_record_with_options},
    {0},
};
const struct import_module transform_module = {"redpanda_transform", imports};
