/* read.c: fetching partitions. Weir keeps the offsets, so it joins no group to do so.
 *
 * All partitions share one queue. That bounds what is read ahead whatever their number, and no
 * partition with a backlog is left out of a request that then waits for the idle ones. */
#include "connector/kafka/handle.h"

#define SHOW_EVERY_MS 1000
#define EXPECTED_MS 20 /* The wait for records that are known to exist. */
#define NUDGE_EVERY_BYTES MIB

static void ring(rd_kafka_t *client UNUSED, void *bell) {
    bell_ring(bell);
}

/* librdkafka itself drops what is still in the queue. */
static void unfollow(struct kafka_handle *handle, int32_t partition) {
    struct following *following = &handle->following.items[partition];
    if (!following->started) return;
    following->started = false;
    rd_kafka_consume_stop(handle->reading, partition);
    size_t kept = handle->head;
    for (size_t i = handle->head; i < handle->taken_count; i++) {
        if (handle->taken[i]->partition == partition)
            rd_kafka_message_destroy(handle->taken[i]);
        else
            handle->taken[kept++] = handle->taken[i];
    }
    handle->taken_count = kept;
}

static void start_reading(struct kafka_handle *handle) {
    handle->reading = rd_kafka_topic_new(handle->client->handle, handle->topic, NULL);
    handle->queue = rd_kafka_queue_new(handle->client->handle);
    handle->taken = xcalloc(CHUNK_ROWS, sizeof(rd_kafka_message_t *));
    if (handle->bell) rd_kafka_queue_cb_event_enable(handle->queue, ring, handle->bell);
}

static bool follow(struct kafka_handle *handle, int32_t partition, int64_t next,
                   struct error *err) {
    if (!handle->reading) start_reading(handle);
    while (handle->following.count <= (size_t)partition)
        LIST_PUSH(handle->following, (struct following){0});
    struct following *following = &handle->following.items[partition];
    if (following->started && following->next == next) return true;
    unfollow(handle, partition);
    *following = (struct following){
        .started = !rd_kafka_consume_start_queue(handle->reading, partition, next, handle->queue),
        .next = next};
    return following->started ||
           kafka_fail(handle->client, rd_kafka_last_error(), handle->topic, err);
}

/* As of the last answer to a fetch; or -1. */
static int64_t known_end(const struct kafka_handle *handle, int32_t partition) {
    int64_t low, high;
    return rd_kafka_get_watermark_offsets(handle->client->handle, handle->topic, partition, &low,
                                          &high)
               ? -1
               : high;
}

static bool is_behind(const struct kafka_handle *handle, int32_t partition) {
    const struct following *following = &handle->following.items[partition];
    return following->started && !following->at_end &&
           following->next < known_end(handle, partition);
}

/* Whether any partition is behind. Once the queue has been full, librdkafka before 2.2 fetches
 * nothing for up to a second, unless a request wakes it. This one's answer is not awaited. */
static bool nudge(struct kafka_handle *handle) {
    rd_kafka_topic_partition_list_t *behind = rd_kafka_topic_partition_list_new(0);
    for (int32_t i = 0; i < (int32_t)handle->following.count; i++)
        if (is_behind(handle, i))
            rd_kafka_topic_partition_list_add(behind, handle->topic, i)->offset =
                RD_KAFKA_OFFSET_END;
    bool any = behind->cnt > 0;
    if (any && !kafka_has_queue_backoff())
        rd_kafka_offsets_for_times(handle->client->handle, behind, 0);
    rd_kafka_topic_partition_list_destroy(behind);
    handle->bytes_since_nudge = 0;
    return any;
}

/* The next message, without waiting; or NULL. */
static rd_kafka_message_t *head_of(struct kafka_handle *handle) {
    if (handle->head == handle->taken_count) {
        ssize_t count = rd_kafka_consume_batch_queue(handle->queue, 0, handle->taken, CHUNK_ROWS);
        handle->head = 0;
        handle->taken_count = (size_t)MAX(count, 0);
    }
    return handle->head < handle->taken_count ? handle->taken[handle->head] : NULL;
}

int32_t kafka_upcoming(void *self, bool wait) {
    struct kafka_handle *handle = self;
    if (!head_of(handle) && (nudge(handle) || wait))
        handle->taken_count =
            (handle->taken[0] = rd_kafka_consume_queue(handle->queue, EXPECTED_MS)) != NULL;
    return handle->head < handle->taken_count ? handle->taken[handle->head]->partition : -1;
}

static void send_progress(struct kafka_handle *handle, bool last) {
    if (!handle->progress || (!last && clock_steady_ms() - handle->shown_ms < SHOW_EVERY_MS))
        return;
    /* Only lag tools read these offsets, so a failure is of no account, and the wait is short. */
    rd_kafka_queue_t *answers = rd_kafka_queue_new(handle->client->handle);
    rd_kafka_commit_queue(handle->client->handle, handle->progress, answers, NULL, NULL);
    rd_kafka_event_t *answer = last ? rd_kafka_queue_poll(answers, 2000) : NULL;
    if (answer) rd_kafka_event_destroy(answer);
    rd_kafka_queue_destroy(answers);
    rd_kafka_topic_partition_list_destroy(handle->progress);
    handle->progress = NULL;
    handle->shown_ms = clock_steady_ms();
}

void kafka_show_progress(void *self, const int64_t *next, unsigned count) {
    struct kafka_handle *handle = self;
    if (!handle->has_group) return;
    if (handle->progress) rd_kafka_topic_partition_list_destroy(handle->progress);
    handle->progress = rd_kafka_topic_partition_list_new((int)count);
    for (unsigned i = 0; i < count; i++)
        if (next[i] >= 0)
            rd_kafka_topic_partition_list_add(handle->progress, handle->topic, (int32_t)i)->offset =
                next[i];
}

void kafka_stop_reading(struct kafka_handle *handle) {
    send_progress(handle, true);
    if (!handle->reading) return;
    rd_kafka_queue_cb_event_enable(handle->queue, NULL, NULL);
    for (size_t i = 0; i < handle->following.count; i++) unfollow(handle, (int32_t)i);
    rd_kafka_queue_destroy(handle->queue);
    rd_kafka_topic_destroy(handle->reading);
    free(handle->taken);
    free(handle->following.items);
}

bool kafka_peek(void *self, int32_t partition, int64_t next, bool *ready, int64_t *high,
                struct error *err) {
    struct kafka_handle *handle = self;
    if (!follow(handle, partition, next, err)) return false;
    rd_kafka_poll(handle->client->handle, 0);
    send_progress(handle, false);
    const rd_kafka_message_t *head = head_of(handle);
    *high = known_end(handle, partition);
    *ready =
        (head && (head->partition == partition || next < *high)) || is_behind(handle, partition);
    return true;
}

static struct str pack_headers(rd_kafka_message_t *message, struct arena *arena) {
    rd_kafka_headers_t *headers;
    if (rd_kafka_message_headers(message, &headers)) return (struct str){0};
    struct buffer packed = {0};
    buffer_put_int(&packed, (int64_t)rd_kafka_header_cnt(headers));
    const char *name;
    const void *value;
    for (size_t i = 0, size; !rd_kafka_header_get_all(headers, i, &name, &value, &size); i++) {
        buffer_put_str(&packed, str_of(name));
        buffer_put_str(&packed, (struct str){value, size});
    }
    struct str kept = arena_copy(arena, buffer_str(&packed));
    buffer_release(&packed);
    return kept;
}

static bool take(struct kafka_handle *handle, rd_kafka_message_t *message, struct fetch *fetch,
                 struct error *err) {
    struct arena *arena = fetch->arena;
    handle->following.items[fetch->partition].at_end =
        message->err == RD_KAFKA_RESP_ERR__PARTITION_EOF;
    switch (message->err) {
    case RD_KAFKA_RESP_ERR_NO_ERROR:
        fetch_add(fetch, message->offset,
                  &(struct topic_record){
                      {arena_copy(arena, kafka_key(message)), pack_headers(message, arena),
                       rd_kafka_message_timestamp(message, NULL), fetch->partition},
                      arena_copy(arena, kafka_value(message))});
        return true;
    case RD_KAFKA_RESP_ERR__PARTITION_EOF:
        fetch->next = MAX(fetch->next, message->offset);
        return true;
    case RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET:
    case RD_KAFKA_RESP_ERR_OFFSET_OUT_OF_RANGE: fetch->out_of_range = true; return true;
    default: return kafka_fail(handle->client, message->err, handle->topic, err);
    }
}

bool kafka_fetch(void *self, struct fetch *fetch, struct error *err) {
    struct kafka_handle *handle = self;
    if (!follow(handle, fetch->partition, fetch->next, err)) return false;
    bool ok = true;
    if (fetch->wait) kafka_upcoming(handle, true);
    for (rd_kafka_message_t *message;
         ok && fetch->count < fetch->capacity && (message = head_of(handle)) &&
         message->partition == fetch->partition;
         handle->head++) {
        ok = take(handle, message, fetch, err);
        rd_kafka_message_destroy(message);
    }
    handle->following.items[fetch->partition].next = fetch->out_of_range ? -1 : fetch->next;
    handle->bytes_since_nudge += fetch->bytes;
    if (handle->bytes_since_nudge >= NUDGE_EVERY_BYTES) nudge(handle);
    return ok;
}
