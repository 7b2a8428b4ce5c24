/* write.c: transactions that hold both records and the tag.
 *
 * The tags of a topic's writers are in a compacted topic of their own. No compare is needed to set
 * one: opening the writer fenced every other, and the tag was read after that. */
#include "base/fault.h"
#include "base/hash.h"
#include "base/text.h"
#include "connector/kafka/handle.h"
#include <inttypes.h>

#define ABORT_MS 2000
#define QUEUE_BYTES_EACH (512 * KIB) /* Of records that the broker has yet to confirm. */
#define QUEUE_BYTES_MIN (2 * MIB)
#define QUEUE_BYTES_MAX (32 * MIB)
#define RECORD_BYTES_DEFAULT 1000000

/* The default serves where the broker will not say. */
static size_t ask_size_limit(struct kafka_client *client, const char *topic) {
    rd_kafka_ConfigResource_t *resource =
        rd_kafka_ConfigResource_new(RD_KAFKA_RESOURCE_TOPIC, topic);
    rd_kafka_queue_t *queue = rd_kafka_queue_new(client->handle);
    rd_kafka_DescribeConfigs(client->handle, &resource, 1, NULL, queue);
    rd_kafka_ConfigResource_destroy(resource);
    rd_kafka_event_t *event = rd_kafka_queue_poll(queue, KAFKA_TIMEOUT_MS);
    size_t count = 0;
    const rd_kafka_ConfigResource_t **found =
        event && !rd_kafka_event_error(event)
            ? rd_kafka_DescribeConfigs_result_resources(event, &count)
            : NULL;
    const rd_kafka_ConfigEntry_t **entries =
        count ? rd_kafka_ConfigResource_configs(found[0], &count) : NULL;
    int64_t limit = RECORD_BYTES_DEFAULT;
    for (size_t i = 0; entries && i < count; i++)
        if (!strcmp(rd_kafka_ConfigEntry_name(entries[i]), "max.message.bytes"))
            str_to_int(str_of(rd_kafka_ConfigEntry_value(entries[i])), &limit);
    if (event) rd_kafka_event_destroy(event);
    rd_kafka_queue_destroy(queue);
    return (size_t)MIN(MAX(limit, 1000), 1000000000);
}

static char *name_tags_topic(const char *topic) {
    if (strlen(topic) <= 200) return xprintf("_weir.tags.v1.%s", topic);
    return xprintf("_weir.tags.v1.%.200s.%016" PRIx64, topic, checksum(str_of(topic), 0));
}

/* librdkafka spins while a batch that has lingered for its time cannot be sent. So batches are
 * sized to fill before the queue does, and the time is long; a commit sends the rest at once. */
static struct kafka_client *open_producer(const struct kafka_handle *handle,
                                          const struct topic_use *use, unsigned partitions,
                                          size_t limit, struct error *err) {
    size_t queue = MIN(MAX(partitions * QUEUE_BYTES_EACH, QUEUE_BYTES_MIN), QUEUE_BYTES_MAX);
    /* A batch leaves room for what a codec adds to bytes that it cannot shrink. */
    size_t batch = MIN(queue / partitions * 7 / 8, limit * 3 / 4);
    struct arena arena = {0};
    const char *const defaults[] = {"message.max.bytes",
                                    arena_printf(&arena, "%zu", limit),
                                    "batch.size",
                                    arena_printf(&arena, "%zu", batch),
                                    "queue.buffering.max.kbytes",
                                    arena_printf(&arena, "%zu", MAX(queue, limit + MIB) / KIB),
                                    "linger.ms",
                                    "50",
                                    "compression.type",
                                    use->compression ? use->compression : "none",
                                    "retry.backoff.ms",
                                    "10",
                                    "enable.idempotence",
                                    "true",
                                    "delivery.report.only.error",
                                    "true",
                                    NULL};
    struct kafka_client *client =
        use->owner ? kafka_open_writer(handle->address,
                                       arena_printf(&arena, "%s.%s", use->owner, handle->topic),
                                       defaults, err)
                   : kafka_open(RD_KAFKA_PRODUCER, handle->address,
                                (struct kafka_settings){.defaults = defaults}, err);
    arena_release(&arena);
    return client;
}

bool kafka_start_writing(struct kafka_handle *handle, const struct topic_use *use,
                         unsigned partitions, struct error *err) {
    static const char *const compacted[] = {"cleanup.policy", "compact", "segment.ms", "600000",
                                            "segment.bytes",  "4194304", NULL};
    size_t limit = ask_size_limit(handle->client, handle->topic);
    handle->record_bytes_max =
        MIN(limit,
            (size_t)doc_int(doc_get(handle->address.properties, "message.max.bytes"), INT32_MAX));
    handle->owner = xstrdup(use->owner);
    handle->tags_topic = name_tags_topic(handle->topic);
    if (use->owner &&
        !kafka_create_topic(handle->client, handle->tags_topic, 1, compacted, NULL, err))
        return false;
    kafka_close(handle->client);
    if (!(handle->client = open_producer(handle, use, partitions, limit, err))) return false;
    handle->client->usual_topic = rd_kafka_topic_new(handle->client->handle, handle->topic, NULL);
    /* Asked now, so that the first write does not wait for metadata. */
    return kafka_partitions(handle->client, handle->topic, &partitions, err) &&
           (!use->owner || kafka_partitions(handle->client, handle->tags_topic, &partitions, err));
}

struct search {
    const char *owner;
    struct tag *tag;
};

static bool note_tag(void *argument, const rd_kafka_message_t *record, struct error *err UNUSED) {
    const struct search *search = argument;
    if (!str_is(kafka_key(record), search->owner)) return true;
    struct cursor cursor = cursor_of(kafka_value(record));
    search->tag->checkpoint = cursor_uint(&cursor);
    search->tag->token = cursor_uint(&cursor);
    search->tag->piece = cursor_uint(&cursor);
    return true;
}

bool kafka_read_tag(void *self, struct tag *tag, struct error *err) {
    const struct kafka_handle *handle = self;
    *tag = (struct tag){0};
    return kafka_read_to_end(handle->address, handle->tags_topic, 0, 0, note_tag,
                             &(struct search){handle->owner, tag}, err);
}

static rd_kafka_headers_t *unpack_headers(struct str packed) {
    struct cursor cursor = cursor_of(packed);
    int64_t count = packed.size ? cursor_int(&cursor) : 0;
    rd_kafka_headers_t *headers = count > 0 ? rd_kafka_headers_new(4) : NULL;
    for (; count > 0 && !cursor.failed; count--) {
        struct str name = cursor_str(&cursor), value = cursor_str(&cursor);
        rd_kafka_header_add(headers, name.data ? name.data : "", (ssize_t)name.size, value.data,
                            (ssize_t)value.size);
    }
    return headers;
}

bool kafka_send_ahead(void *self, struct str records, struct error *err) {
    struct kafka_handle *handle = self;
    if (handle->owner && !handle->in_transaction &&
        !(handle->in_transaction = kafka_begin(handle->client, err)))
        return false;
    for (struct cursor cursor = cursor_of(records); cursor_more(&cursor);) {
        struct topic_record record = topic_record_unpack(&cursor);
        const struct message *message = &record.message;
        if (!kafka_send(handle->client, NULL, message->partition, message->key, record.value,
                        unpack_headers(message->headers), MAX(message->timestamp_ms, 0), err))
            return false;
    }
    return true;
}

bool kafka_write(void *self, struct str records, struct tag expected UNUSED, struct tag next,
                 struct error *err) {
    struct kafka_handle *handle = self;
    if (!kafka_send_ahead(handle, records, err)) return false;
    if (!handle->owner) return kafka_flush(handle->client, err);
    struct buffer tag = {0};
    buffer_put_uint(&tag, next.checkpoint);
    buffer_put_uint(&tag, next.token);
    buffer_put_uint(&tag, next.piece);
    bool ok = kafka_send(handle->client, handle->tags_topic, 0, str_of(handle->owner),
                         buffer_str(&tag), NULL, 0, err);
    buffer_release(&tag);
    if (!ok || !fault_point("kafka.before_commit", err)) return false;
    handle->in_transaction = false;
    return kafka_commit(handle->client, err);
}

/* An open transaction holds up the topic's readers. If this fails, the next writer ends it. */
void kafka_stop_writing(struct kafka_handle *handle) {
    rd_kafka_error_t *error = handle->in_transaction
                                  ? rd_kafka_abort_transaction(handle->client->handle, ABORT_MS)
                                  : NULL;
    if (error) rd_kafka_error_destroy(error);
}
