/* kafka.h: librdkafka clients with Weir's errors and deadlines. */
#pragma once
#include "base/doc.h"
#include <librdkafka/rdkafka.h>
#include <pthread.h>

#define KAFKA_TIMEOUT_MS 15000

struct kafka_address {
    const char *brokers;
    const struct doc *properties; /* The user's; or NULL. */
};

struct kafka_client {
    rd_kafka_t *handle;
    /* Optional: what kafka_send means by NULL. It spares a look-up. */
    rd_kafka_topic_t *usual_topic;
    pthread_mutex_t lock; /* Guards the rest, which callbacks write. */
    rd_kafka_resp_err_t delivery_error;
    char last_reason[256];
    int64_t last_offset; /* The greatest that a delivery has reported. */
    void *owner;
};

/* Settings are pairs of name and value, ending in NULL. The user's properties override `defaults`,
 * and may not name one of `fixed`. */
struct kafka_settings {
    const char *const *defaults, *const *fixed;
    void (*rebalance)(rd_kafka_t *, rd_kafka_resp_err_t, rd_kafka_topic_partition_list_t *,
                      void *client);
    void *owner;
};

/* Whether a reader whose queue was full looks again by itself, within milliseconds. */
static inline bool kafka_has_queue_backoff(void) {
    return rd_kafka_version() >= 0x02020000;
}

MUST_USE bool kafka_check_properties(const struct doc *properties, struct error *err);
struct kafka_client *kafka_open(rd_kafka_type_t type, struct kafka_address address,
                                struct kafka_settings settings, struct error *err);
/* A consumer that reads committed records from the partitions that it is given. */
struct kafka_client *kafka_open_reader(struct kafka_address address, const char *group,
                                       struct error *err);
/* A transactional producer. Opening it fences the last one of that id, and settles its work. */
struct kafka_client *kafka_open_writer(struct kafka_address address, const char *id,
                                       const char *const *defaults, struct error *err);
void kafka_close(struct kafka_client *client); /* Accepts NULL. */

/* Both return false. The second takes the object, and returns true if it is NULL. */
bool kafka_fail(struct kafka_client *client, rd_kafka_resp_err_t code, const char *doing,
                struct error *err);
bool kafka_check(struct kafka_client *client, rd_kafka_error_t *error, const char *doing,
                 struct error *err);

/* 0 partitions: there is no such topic. */
MUST_USE bool kafka_partitions(struct kafka_client *client, const char *topic, unsigned *count,
                               struct error *err);
MUST_USE bool kafka_watermarks(struct kafka_client *client, const char *topic, int32_t partition,
                               int64_t *low, int64_t *high, struct error *err);
/* With up to three replicas, and waits until it can be used. *existed may be NULL. */
MUST_USE bool kafka_create_topic(struct kafka_client *client, const char *topic,
                                 unsigned partitions, const char *const *settings, bool *existed,
                                 struct error *err);
MUST_USE bool kafka_delete_topic(struct kafka_client *client, const char *topic, struct error *err);

/* Copies the record, waiting for room in the queue. `headers` may be NULL, and is consumed. */
MUST_USE bool kafka_send(struct kafka_client *client, const char *topic, int32_t partition,
                         struct str key, struct str value, rd_kafka_headers_t *headers,
                         int64_t timestamp_ms, struct error *err);
/* Waits until all is stored. */
MUST_USE bool kafka_flush(struct kafka_client *client, struct error *err);
MUST_USE bool kafka_begin(struct kafka_client *client, struct error *err);
MUST_USE bool kafka_commit(struct kafka_client *client, struct error *err);

typedef bool kafka_record_fn(void *argument, const rd_kafka_message_t *record, struct error *err);
MUST_USE bool kafka_assign(struct kafka_client *reader, const char *topic, int32_t partition,
                           int64_t offset, struct error *err);
/* Visits a partition from `offset` to the end that it has now, waiting out open transactions. */
MUST_USE bool kafka_read_to_end(struct kafka_address address, const char *topic, int32_t partition,
                                int64_t offset, kafka_record_fn *visit, void *argument,
                                struct error *err);

static inline struct str kafka_key(const rd_kafka_message_t *record) {
    return (struct str){record->key, record->key_len};
}
static inline struct str kafka_value(const rd_kafka_message_t *record) {
    return (struct str){record->payload, record->len};
}
