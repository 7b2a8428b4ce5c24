/* driver.c: Kafka as a topic driver. */
#include "connector/kafka/handle.h"

static struct kafka_address address_of(const struct topic_target *target) {
    return (struct kafka_address){target->brokers, target->properties};
}

static bool count_partitions(void *self, unsigned *count, struct error *err) {
    struct kafka_handle *handle = self;
    return kafka_partitions(handle->client, handle->topic, count, err) &&
           (*count || topic_missing(handle->topic, err));
}

static void close_topic(void *self) {
    struct kafka_handle *handle = self;
    kafka_stop_reading(handle);
    kafka_stop_writing(handle);
    kafka_close(handle->client);
    free(handle->owner);
    free(handle->tags_topic);
    free(handle);
}

static void *open_topic(const struct topic_target *target, const struct topic_use *use,
                        struct error *err) {
    struct kafka_handle *handle = NEW(struct kafka_handle);
    *handle = (struct kafka_handle){.address = address_of(target),
                                    .topic = target->topic,
                                    .bell = use->bell,
                                    .has_group = use->group != NULL};
    handle->client = kafka_open_reader(handle->address, use->group, err);
    unsigned count;
    if (handle->client && count_partitions(handle, &count, err) &&
        (!use->writes || kafka_start_writing(handle, use, count, err)))
        return handle;
    close_topic(handle);
    return NULL;
}

static bool ends(void *self, int32_t partition, int64_t *low, int64_t *high, struct error *err) {
    struct kafka_handle *handle = self;
    return kafka_watermarks(handle->client, handle->topic, partition, low, high, err);
}

static bool find_time(void *self, int32_t partition, int64_t time_ms, int64_t *offset,
                      struct error *err) {
    struct kafka_handle *handle = self;
    rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new(1);
    rd_kafka_topic_partition_list_add(list, handle->topic, partition)->offset = time_ms;
    rd_kafka_resp_err_t code =
        rd_kafka_offsets_for_times(handle->client->handle, list, KAFKA_TIMEOUT_MS);
    if (!code) code = list->elems[0].err;
    *offset = list->elems[0].offset;
    rd_kafka_topic_partition_list_destroy(list);
    return !code || kafka_fail(handle->client, code, handle->topic, err);
}

static size_t record_bytes_max(void *self) {
    return ((struct kafka_handle *)self)->record_bytes_max;
}

static bool create(const struct topic_target *target, struct topic_layout layout,
                   struct error *err) {
    struct arena arena = {0};
    const char *settings[5] = {0}, **next = settings;
    const char *const names[] = {"retention.ms", "retention.bytes"};
    const int64_t values[] = {layout.retention_ms, layout.retention_bytes};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (!values[i]) continue;
        *next++ = names[i];
        *next++ = doc_new_int(&arena, MAX(values[i], -1))->text;
    }
    bool existed = false;
    struct kafka_client *client = kafka_open_reader(address_of(target), NULL, err);
    bool ok = client &&
              kafka_create_topic(client, target->topic, layout.partitions, settings, &existed, err);
    kafka_close(client);
    arena_release(&arena);
    return ok && (!existed ||
                  error_http(err, 409, NULL, "the topic \"%s\" already exists", target->topic));
}

static bool remove_topic(const struct topic_target *target, struct error *err) {
    struct kafka_handle *handle = open_topic(target, &(struct topic_use){0}, err);
    bool ok = handle && kafka_delete_topic(handle->client, target->topic, err);
    if (handle) close_topic(handle);
    return ok;
}

static bool list(const struct topic_target *target, struct arena *arena, struct doc *names,
                 struct error *err) {
    struct kafka_client *client = kafka_open_reader(address_of(target), NULL, err);
    if (!client) return false;
    const struct rd_kafka_metadata *metadata;
    rd_kafka_resp_err_t code =
        rd_kafka_metadata(client->handle, 1, NULL, &metadata, KAFKA_TIMEOUT_MS);
    for (int i = 0; !code && i < metadata->topic_cnt; i++) {
        struct str name = str_of(metadata->topics[i].topic);
        if (!str_starts(name, STR("__")) && !str_starts(name, STR("_weir.")))
            doc_set_int(arena, names, name.data, metadata->topics[i].partition_cnt);
    }
    if (!code) rd_kafka_metadata_destroy(metadata);
    bool ok = !code || kafka_fail(client, code, "listing topics", err);
    kafka_close(client);
    return ok;
}

const struct topic_driver kafka_driver = {
    .open = open_topic,
    .close = close_topic,
    .partitions = count_partitions,
    .ends = ends,
    .find_time = find_time,
    .peek = kafka_peek,
    .upcoming = kafka_upcoming,
    .fetch = kafka_fetch,
    .show_progress = kafka_show_progress,
    .record_bytes_max = record_bytes_max,
    .read_tag = kafka_read_tag,
    .send_ahead = kafka_send_ahead,
    .write = kafka_write,
    .create = create,
    .remove = remove_topic,
    .list = list,
};
