/* destination.c: the `kafka` and `topic` destinations. The spool holds packed records, each with
 * its partition already chosen. */
#include "base/fault.h"
#include "base/text.h"
#include "connector/topic/place.h"
#include "record/row.h"

#define AHEAD_MS 10000            /* Well within a transaction's time-out. */
#define RECORD_OVERHEAD_BYTES 128 /* A Kafka batch's header, and a record's own. */

enum { BY_KEY, BY_INPUT };
static const char *const partitioners[] = {"key", "input", NULL};
static const char *const codecs[] = {"none", "gzip", "snappy", "lz4", "zstd", NULL};

struct config {
    struct topic_place place;
    struct names key;
    int partitioner, compression;
};

struct destination {
    const struct config *config;
    const struct context *context;
    const struct topic_driver *driver;
    void *handle;
    unsigned partitions;
    size_t record_bytes_max;
    /* Of the batch in hand. For whoever retires a piece, and then the pipeline's thread. */
    uint64_t frames_spooled, frames_ahead;
    int64_t ahead_since_ms;
    struct error ahead_error;
};

static bool configure_topic(void *config, struct setup *setup, struct error *err) {
    setup->holds_result =
        setup->shape.keyed && setup->shape.tracked && !setup->environment->brokers;
    return topic_place_configure(config, false, setup, err);
}

static bool configure_kafka(void *config, struct setup *setup, struct error *err) {
    return topic_place_configure(config, true, setup, err);
}

static void needs(const void *settings, struct arena *arena, struct needs *needs) {
    const struct config *config = settings;
    needs->verbatim = true;
    for (size_t i = 0; i < config->key.count; i++)
        needs_add(arena, needs, str_of(config->key.items[i]));
}

static bool open_destination(const void *settings, const struct context *context, void **self,
                             struct error *err) {
    const struct config *config = settings;
    const struct topic_target *target = &config->place.target;
    struct destination *destination = *self = NEW(struct destination);
    *destination =
        (struct destination){.config = config, .context = context, .driver = target->driver};
    /* With no server there is no other way to make an embedded topic. */
    if (!target->brokers &&
        !target->driver->create(target, (struct topic_layout){.partitions = 1}, err) &&
        err->status != 409)
        return false;
    char *owner = xprintf("weir.%s.%s.%u", context->pipeline, context->id, context->share);
    destination->handle = target->driver->open(
        target,
        &(struct topic_use){
            .writes = true, .owner = owner, .compression = codecs[config->compression]},
        err);
    free(owner);
    if (!destination->handle) return false;
    destination->record_bytes_max = target->driver->record_bytes_max(destination->handle);
    return target->driver->partitions(destination->handle, &destination->partitions, err);
}

static void close_destination(void *self) {
    struct destination *destination = self;
    if (destination->handle) destination->driver->close(destination->handle);
    free(destination);
}

/* One field is its text; several are a JSON list. */
static struct str make_key(const struct column *columns, size_t count, uint32_t row, bool keyed,
                           struct buffer *out) {
    out->size = 0;
    struct value first = columns[0].values[row];
    if (count == 1 && first.type == VALUE_BYTES) return value_str(first);
    if (count == 1 && value_is_null(first)) return keyed ? STR("null") : (struct str){0};
    if (count == 1) value_add_text(out, first);
    for (size_t i = 0; count > 1 && i < count; i++) {
        buffer_add_char(out, i ? ',' : '[');
        value_add_json(out, columns[i].values[row]);
    }
    if (count > 1) buffer_add_char(out, ']');
    return buffer_str(out);
}

/* A delete has only its key columns, so a field that is one of them is taken from there. */
static const struct column *key_columns(const struct config *config, struct chunk *chunk,
                                        size_t *count) {
    *count = config->key.count ? config->key.count : chunk->key_count;
    if (!config->key.count) return chunk->keys;
    struct column *columns = ARENA_ZEROS(chunk->arena, struct column, *count);
    for (size_t i = 0; i < *count; i++) {
        columns[i].values = chunk_field(chunk, str_of(config->key.items[i]));
        for (uint32_t j = 0; j < chunk->key_count; j++)
            if (str_is(chunk->keys[j].name, config->key.items[i])) columns[i] = chunk->keys[j];
    }
    return columns;
}

static bool encode(void *self, struct piece *piece, struct chunk *chunk, struct buffer *out,
                   struct error *err UNUSED) {
    const struct destination *destination = self;
    const struct batch *batch = destination->context->batch;
    const struct message *messages = chunk->source ? chunk->source->messages : NULL;
    size_t key_count;
    const struct column *keys = key_columns(destination->config, chunk, &key_count);
    /* Records with no key and no partition of their own stay together, and so in order. */
    const struct message plain = {.timestamp_ms = batch->started_us / 1000,
                                  .partition =
                                      (int32_t)(batch->checkpoint % destination->partitions)};
    struct buffer key = {0}, value = {0};
    for (uint32_t row = 0; row < chunk->count; row++) {
        struct topic_record record = {messages ? messages[chunk_source_row(chunk, row)] : plain,
                                      row_bytes(chunk, row, &value)};
        struct message *message = &record.message;
        if (key_count) message->key = make_key(keys, key_count, row, chunk->key_count > 0, &key);
        bool hashed =
            message->key.data && (destination->config->partitioner == BY_KEY || !messages);
        message->partition =
            hashed ? topic_partition_of_key(message->key, destination->partitions)
                   : (int32_t)((uint32_t)message->partition % destination->partitions);
        size_t size = message->key.size + record.value.size + message->headers.size;
        if (size + RECORD_OVERHEAD_BYTES > destination->record_bytes_max)
            piece_reject(
                piece, chunk, row,
                "a record of %zu bytes is too large for the topic \"%s\", whose limit is %zu", size,
                destination->config->place.topic, destination->record_bytes_max);
        else
            topic_record_pack(out, &record);
    }
    buffer_release(&key);
    buffer_release(&value);
    return true;
}

static bool read_tag(void *self, struct tag *tag, struct error *err) {
    const struct destination *destination = self;
    return destination->driver->read_tag(destination->handle, tag, err);
}

/* Sending while the batch runs overlaps writing with reading. A failure waits for the seal, so
 * that a batch that outlasts its transaction is spooled, and a later try delivers it. */
static bool send_ahead(void *self, struct str frame) {
    struct destination *destination = self;
    if (!destination->frames_spooled) destination->ahead_since_ms = clock_steady_ms();
    bool sent =
        destination->frames_spooled++ == destination->frames_ahead &&
        clock_steady_ms() - destination->ahead_since_ms < AHEAD_MS &&
        destination->driver->send_ahead(destination->handle, frame, &destination->ahead_error);
    destination->frames_ahead += sent;
    return sent;
}

static bool deliver(void *self, const struct delivery *delivery, struct error *err) {
    struct destination *destination = self;
    if (destination->ahead_error.error_class) {
        *err = destination->ahead_error;
        return false;
    }
    struct tag expected = delivery->expected, next = delivery->tag;
    next.piece += destination->frames_ahead;
    destination->frames_spooled = destination->frames_ahead = 0;
    struct buffer records = {0};
    bool ok = true;
    for (uint64_t frames = spool_frames(delivery->spool); ok && next.piece != PIECE_DONE;
         expected = next) {
        records.size = 0;
        while (ok && next.piece < frames && records.size < delivery->piece_bytes)
            ok = spool_read(delivery->spool, next.piece++, &records, err);
        if (next.piece == frames) next.piece = PIECE_DONE;
        ok = ok &&
             destination->driver->write(destination->handle, buffer_str(&records), expected, next,
                                        err) &&
             fault_point("topic.after_piece", err);
    }
    buffer_release(&records);
    return ok;
}

static const struct option_spec writing_options[] = {
    {OPTION(struct config, key, OPTION_NAMES),
     .help = "The fields of the message's key. Default: a keyed stream's key, or the key that it "
             "was read with."},
    {OPTION(struct config, partitioner, OPTION_CHOICE), .choices = partitioners, .fallback = "key",
     .help = "`key` hashes the key as Kafka's Java client does. `input` keeps the partition that a "
             "record was read from, modulo the count."},
    {OPTION(struct config, compression, OPTION_CHOICE), .choices = codecs, .fallback = "none",
     .harmless = true, .help = "The codec on Kafka. An embedded topic uses zstd for any but none."},
    {0},
};

#define TOPIC_DESTINATION_CALLS                                                                    \
    .encode = encode, .send_ahead = send_ahead, .read_tag = read_tag, .deliver = deliver

const struct destination_type destination_topic = {
    .stage =
        {.name = "topic",
         .summary =
             "Writes to an embedded topic, or with a server's --brokers, a topic of that Kafka.",
         .example = "topic:\n  topic: totals\n",
         .options = (const struct option_spec[]){{.include = topic_place_options},
                                                 {.include = writing_options},
                                                 {0}},
         .config_size = sizeof(struct config),
         .configure = configure_topic,
         .needs = needs,
         .open = open_destination,
         .close = close_destination},
    TOPIC_DESTINATION_CALLS,
};

const struct destination_type destination_kafka = {
    .stage = {.name = "kafka",
              .summary = "Writes to a Kafka topic, in transactions. A delete is a tombstone.",
              .example = "kafka:\n  brokers: localhost:9092\n  topic: totals\n  key: host\n",
              .options = (const struct option_spec[]){{.include = kafka_place_options},
                                                      {.include = writing_options},
                                                      {0}},
              .config_size = sizeof(struct config),
              .configure = configure_kafka,
              .needs = needs,
              .open = open_destination,
              .close = close_destination},
    TOPIC_DESTINATION_CALLS,
};
