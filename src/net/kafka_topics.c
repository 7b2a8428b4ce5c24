/* kafka_topics.c: looking at, creating and deleting topics. Declared in kafka.h. */
#include "base/clock.h"
#include "net/kafka.h"

#define REPLICAS_MAX 3

struct layout {
    unsigned brokers, partitions;
    bool led; /* Each partition has a leader. */
};

static bool is_usable(struct layout layout) {
    return layout.partitions && layout.led;
}

static bool describe(struct kafka_client *client, const char *topic, struct layout *layout,
                     struct error *err) {
    rd_kafka_topic_t *handle = rd_kafka_topic_new(client->handle, topic, NULL);
    if (!handle)
        return error_set(err, ERROR_IRRECOVERABLE, "\"%s\" cannot be a topic's name", topic);
    const struct rd_kafka_metadata *metadata;
    rd_kafka_resp_err_t code =
        rd_kafka_metadata(client->handle, 0, handle, &metadata, KAFKA_TIMEOUT_MS);
    rd_kafka_topic_destroy(handle);
    if (code) return kafka_fail(client, code, "reaching Kafka", err);
    const rd_kafka_metadata_topic_t *found = metadata->topic_cnt ? metadata->topics : NULL;
    *layout = (struct layout){(unsigned)metadata->broker_cnt,
                              found ? (unsigned)found->partition_cnt : 0, true};
    for (unsigned i = 0; i < layout->partitions; i++)
        layout->led &= found->partitions[i].leader >= 0;
    code = found ? found->err : 0;
    rd_kafka_metadata_destroy(metadata);
    return !code || code == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART ||
           code == RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE || kafka_fail(client, code, topic, err);
}

bool kafka_partitions(struct kafka_client *client, const char *topic, unsigned *count,
                      struct error *err) {
    struct layout layout = {0};
    bool ok = describe(client, topic, &layout, err);
    *count = layout.partitions;
    return ok;
}

/* A new partition is in the metadata a moment before its leader serves it. */
bool kafka_watermarks(struct kafka_client *client, const char *topic, int32_t partition,
                      int64_t *low, int64_t *high, struct error *err) {
    for (int64_t end_ms = clock_steady_ms() + KAFKA_TIMEOUT_MS;; clock_sleep_ms(20)) {
        rd_kafka_resp_err_t code = rd_kafka_query_watermark_offsets(
            client->handle, topic, partition, low, high, KAFKA_TIMEOUT_MS);
        if (!code) return true;
        if (clock_steady_ms() > end_ms || code == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED)
            return kafka_fail(client, code, topic, err);
    }
}

/* Takes the queue of a request about one topic. */
static rd_kafka_resp_err_t await_answer(rd_kafka_queue_t *queue) {
    rd_kafka_event_t *event = rd_kafka_queue_poll(queue, 2 * KAFKA_TIMEOUT_MS);
    rd_kafka_resp_err_t code = event ? rd_kafka_event_error(event) : RD_KAFKA_RESP_ERR__TIMED_OUT;
    if (!code) {
        size_t count;
        const rd_kafka_topic_result_t **results =
            rd_kafka_event_type(event) == RD_KAFKA_EVENT_CREATETOPICS_RESULT
                ? rd_kafka_CreateTopics_result_topics(event, &count)
                : rd_kafka_DeleteTopics_result_topics(event, &count);
        if (count) code = rd_kafka_topic_result_error(results[0]);
    }
    if (event) rd_kafka_event_destroy(event);
    rd_kafka_queue_destroy(queue);
    return code;
}

bool kafka_create_topic(struct kafka_client *client, const char *topic, unsigned partitions,
                        const char *const *settings, bool *existed, struct error *err) {
    struct layout layout;
    if (!describe(client, topic, &layout, err)) return false;
    rd_kafka_resp_err_t code = RD_KAFKA_RESP_ERR_TOPIC_ALREADY_EXISTS;
    if (!layout.partitions) {
        char reason[256];
        int replicas = (int)MIN(layout.brokers, REPLICAS_MAX);
        rd_kafka_NewTopic_t *wanted =
            rd_kafka_NewTopic_new(topic, (int)partitions, replicas, reason, sizeof reason);
        if (!wanted) return error_set(err, ERROR_IRRECOVERABLE, "%s", reason);
        for (; settings && *settings; settings += 2)
            rd_kafka_NewTopic_set_config(wanted, settings[0], settings[1]);
        if (replicas == REPLICAS_MAX)
            rd_kafka_NewTopic_set_config(wanted, "min.insync.replicas", "2");
        rd_kafka_queue_t *queue = rd_kafka_queue_new(client->handle);
        rd_kafka_CreateTopics(client->handle, &wanted, 1, NULL, queue);
        rd_kafka_NewTopic_destroy(wanted);
        code = await_answer(queue);
    }
    if (existed) *existed = code == RD_KAFKA_RESP_ERR_TOPIC_ALREADY_EXISTS;
    if (code && code != RD_KAFKA_RESP_ERR_TOPIC_ALREADY_EXISTS)
        return kafka_fail(client, code, "creating a topic", err) || error_prefix(err, "%s", topic);
    for (int64_t end_ms = clock_steady_ms() + KAFKA_TIMEOUT_MS; !is_usable(layout);) {
        if (clock_steady_ms() > end_ms)
            return kafka_fail(client, RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE, topic, err);
        if (!describe(client, topic, &layout, err)) return false;
        if (!is_usable(layout)) clock_sleep_ms(10);
    }
    return true;
}

bool kafka_delete_topic(struct kafka_client *client, const char *topic, struct error *err) {
    rd_kafka_DeleteTopic_t *unwanted = rd_kafka_DeleteTopic_new(topic);
    rd_kafka_queue_t *queue = rd_kafka_queue_new(client->handle);
    rd_kafka_DeleteTopics(client->handle, &unwanted, 1, NULL, queue);
    rd_kafka_DeleteTopic_destroy(unwanted);
    rd_kafka_resp_err_t code = await_answer(queue);
    return !code || kafka_fail(client, code, topic, err);
}
