/* handle.h: an open Kafka topic, as the driver's files share it. */
#pragma once
#include "connector/topic/driver.h"
#include "net/kafka.h"

/* A partition that librdkafka is fetching ahead. */
struct following {
    bool started, at_end;
    int64_t next; /* Of its first record that is not fetched yet. */
};

struct kafka_handle {
    struct kafka_address address;
    const char *topic;
    struct kafka_client *client;

    rd_kafka_topic_t *reading;
    struct bell *bell;
    bool has_group;
    LIST(struct following) following;
    rd_kafka_queue_t *queue;    /* Of all the partitions. */
    rd_kafka_message_t **taken; /* From the queue; those from `head` on are not fetched yet. */
    size_t head, taken_count;
    size_t bytes_since_nudge;
    rd_kafka_topic_partition_list_t *progress; /* Not yet shown; or NULL. */
    int64_t shown_ms;

    char *owner, *tags_topic;
    bool in_transaction;
    size_t record_bytes_max;
};

bool kafka_peek(void *handle, int32_t partition, int64_t next, bool *ready, int64_t *high,
                struct error *err);
int32_t kafka_upcoming(void *handle, bool wait);
bool kafka_fetch(void *handle, struct fetch *fetch, struct error *err);
void kafka_show_progress(void *handle, const int64_t *next, unsigned count);
void kafka_stop_reading(struct kafka_handle *handle);

MUST_USE bool kafka_start_writing(struct kafka_handle *handle, const struct topic_use *use,
                                  unsigned partitions, struct error *err);
void kafka_stop_writing(struct kafka_handle *handle);
bool kafka_send_ahead(void *handle, struct str records, struct error *err);
bool kafka_read_tag(void *handle, struct tag *tag, struct error *err);
bool kafka_write(void *handle, struct str records, struct tag expected, struct tag next,
                 struct error *err);
