/* kafka.c: making clients, sending, and reading a partition to its end. */
#include "net/kafka.h"
#include "base/clock.h"
#include "base/log.h"
#include <malloc.h>

#define SCRAM_MENDED 0x02060100

static const char *const reader_fixed[] = {"enable.auto.commit",
                                           "false",
                                           "enable.auto.offset.store",
                                           "false",
                                           "enable.partition.eof",
                                           "true",
                                           "auto.offset.reset",
                                           "error",
                                           "isolation.level",
                                           "read_committed",
                                           "allow.auto.create.topics",
                                           "false",
                                           NULL};

static bool is_listed(const char *const *pairs, const char *name) {
    for (; pairs && *pairs; pairs += 2)
        if (strcmp(*pairs, name) == 0) return true;
    return false;
}

static bool set_properties(rd_kafka_conf_t *conf, const struct doc *properties, struct error *err) {
    static const char *const writer_fixed[] = {
        "transactional.id", "", "enable.idempotence", "", "acks", "", NULL};
    char reason[256];
    DOC_EACH(item, properties) {
        if (is_listed(reader_fixed, item->key) || is_listed(writer_fixed, item->key))
            return doc_error(
                item, err,
                "the Kafka property \"%s\" cannot be set: exactly-once delivery depends on it",
                item->key);
        if (rd_kafka_conf_set(conf, item->key, doc_text(item, ""), reason, sizeof reason) !=
            RD_KAFKA_CONF_OK)
            return doc_error(item, err, "%s", reason);
    }
    return true;
}

bool kafka_check_properties(const struct doc *properties, struct error *err) {
    if (!properties || !properties->count) return true;
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    bool ok = set_properties(conf, properties, err);
    rd_kafka_conf_destroy(conf);
    return ok;
}

static bool set_pairs(rd_kafka_conf_t *conf, const char *const *pairs, struct error *err) {
    char reason[256];
    for (; pairs && *pairs; pairs += 2)
        if (rd_kafka_conf_set(conf, pairs[0], pairs[1], reason, sizeof reason) != RD_KAFKA_CONF_OK)
            return doc_error(NULL, err, "%s", reason);
    return true;
}

/* A call that times out does not say why. The log does, as with a wrong password. */
static void on_log(const rd_kafka_t *handle, int level, const char *facility, const char *text) {
    struct kafka_client *client = rd_kafka_opaque(handle);
    log_debug(NULL, "kafka: %s", text);
    if (level > 3 || strcmp(facility, "FAIL") != 0) return;
    const char *after_thread = strstr(text, "]: ");
    pthread_mutex_lock(&client->lock);
    (void)snprintf(client->last_reason, sizeof client->last_reason, "%s",
                   after_thread ? after_thread + strlen("]: ") : text);
    pthread_mutex_unlock(&client->lock);
}

static void on_delivery(rd_kafka_t *handle UNUSED, const rd_kafka_message_t *record,
                        void *argument) {
    struct kafka_client *client = argument;
    pthread_mutex_lock(&client->lock);
    if (!client->delivery_error) client->delivery_error = record->err;
    if (!record->err) client->last_offset = MAX(client->last_offset, record->offset);
    pthread_mutex_unlock(&client->lock);
}

/* librdkafka allocates for each record. Without slack, the heap shrinks and grows all the time. */
static void keep_heap_slack(void) {
    mallopt(M_TRIM_THRESHOLD, 32 * MIB);
    mallopt(M_TOP_PAD, 16 * MIB);
    mallopt(M_MMAP_THRESHOLD, 8 * MIB);
}

struct kafka_client *kafka_open(rd_kafka_type_t type, struct kafka_address address,
                                struct kafka_settings settings, struct error *err) {
    const char *const common[] = {"bootstrap.servers",
                                  address.brokers,
                                  "client.id",
                                  "weir",
                                  "socket.nagle.disable",
                                  "true",
                                  "reconnect.backoff.max.ms",
                                  "1000",
                                  NULL};
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, keep_heap_slack);
    struct kafka_client *client = NEW(struct kafka_client);
    *client = (struct kafka_client){
        .lock = PTHREAD_MUTEX_INITIALIZER, .last_offset = -1, .owner = settings.owner};
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    rd_kafka_conf_set_opaque(conf, client);
    rd_kafka_conf_set_log_cb(conf, on_log);
    if (type == RD_KAFKA_PRODUCER) rd_kafka_conf_set_dr_msg_cb(conf, on_delivery);
    if (settings.rebalance) rd_kafka_conf_set_rebalance_cb(conf, settings.rebalance);
    char reason[256];
    if (set_pairs(conf, common, err) && set_pairs(conf, settings.defaults, err) &&
        set_properties(conf, address.properties, err) && set_pairs(conf, settings.fixed, err) &&
        !(client->handle = rd_kafka_new(type, conf, reason, sizeof reason)))
        error_set(err, ERROR_IRRECOVERABLE, "cannot set up a Kafka client: %s", reason);
    if (client->handle) return client;
    rd_kafka_conf_destroy(conf);
    free(client);
    return NULL;
}

struct kafka_client *kafka_open_reader(struct kafka_address address, const char *group,
                                       struct error *err) {
    /* A record in the queue takes some 350 bytes beyond its own, so their count is bounded too. */
    const char *defaults[13] = {
        "fetch.wait.max.ms",          "100",  "fetch.error.backoff.ms", "50",
        "queued.max.messages.kbytes", "2048", "queued.min.messages",    "4096"};
    const char **more = defaults + 8;
    if (group) *more++ = "group.id", *more++ = group;
    if (kafka_has_queue_backoff()) *more++ = "fetch.queue.backoff.ms", *more++ = "2";
    return kafka_open(RD_KAFKA_CONSUMER, address,
                      (struct kafka_settings){.defaults = defaults, .fixed = reader_fixed}, err);
}

struct kafka_client *kafka_open_writer(struct kafka_address address, const char *id,
                                       const char *const *defaults, struct error *err) {
    const char *const fixed[] = {"transactional.id", id, NULL};
    struct kafka_client *client =
        kafka_open(RD_KAFKA_PRODUCER, address,
                   (struct kafka_settings){.defaults = defaults, .fixed = fixed}, err);
    if (!client) return NULL;
    /* With a connection made first, the search for the coordinator need not wait for its timer. */
    const struct rd_kafka_metadata *metadata;
    rd_kafka_resp_err_t code =
        rd_kafka_metadata(client->handle, 0, NULL, &metadata, KAFKA_TIMEOUT_MS);
    if (!code) rd_kafka_metadata_destroy(metadata);
    if (code ? kafka_fail(client, code, "reaching Kafka", err)
             : kafka_check(client, rd_kafka_init_transactions(client->handle, 2 * KAFKA_TIMEOUT_MS),
                           "starting transactions", err))
        return client;
    kafka_close(client);
    return NULL;
}

void kafka_close(struct kafka_client *client) {
    if (!client) return;
    if (client->usual_topic) rd_kafka_topic_destroy(client->usual_topic);
    rd_kafka_destroy(client->handle);
    free(client);
}

static enum error_class class_of(rd_kafka_resp_err_t code) {
    switch (code) {
    case RD_KAFKA_RESP_ERR__AUTHENTICATION:
    case RD_KAFKA_RESP_ERR_SASL_AUTHENTICATION_FAILED:
    case RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_TRANSACTIONAL_ID_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION:
    case RD_KAFKA_RESP_ERR_POLICY_VIOLATION:
    case RD_KAFKA_RESP_ERR_INVALID_RECORD:
    case RD_KAFKA_RESP_ERR_INVALID_CONFIG:
    case RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE: return ERROR_IRRECOVERABLE;
    default: return ERROR_TEMPORARY;
    }
}

bool kafka_fail(struct kafka_client *client, rd_kafka_resp_err_t code, const char *doing,
                struct error *err) {
    pthread_mutex_lock(&client->lock);
    bool denied = strstr(client->last_reason, "SASL authentication error") ||
                  strstr(client->last_reason, "certificate verify failed");
    error_set(err, denied ? ERROR_IRRECOVERABLE : class_of(code), "%s: %s%s%s", doing,
              rd_kafka_err2str(code), *client->last_reason ? "; " : "", client->last_reason);
    if (denied && strstr(client->last_reason, "SCRAM") && rd_kafka_version() < SCRAM_MENDED)
        error_hint(err,
                   "Kafka 4 refuses even the right SCRAM password from librdkafka before 2.6.1, "
                   "and this is %s.",
                   rd_kafka_version_str());
    *client->last_reason = 0;
    pthread_mutex_unlock(&client->lock);
    return false;
}

bool kafka_check(struct kafka_client *client, rd_kafka_error_t *error, const char *doing,
                 struct error *err) {
    if (!error) return true;
    pthread_mutex_lock(&client->lock);
    rd_kafka_resp_err_t code =
        client->delivery_error ? client->delivery_error : rd_kafka_error_code(error);
    pthread_mutex_unlock(&client->lock);
    rd_kafka_error_destroy(error);
    return kafka_fail(client, code, doing, err);
}

bool kafka_send(struct kafka_client *client, const char *topic, int32_t partition, struct str key,
                struct str value, rd_kafka_headers_t *headers, int64_t timestamp_ms,
                struct error *err) {
    rd_kafka_vu_t parts[] = {
        topic ? (rd_kafka_vu_t){RD_KAFKA_VTYPE_TOPIC, {.cstr = topic}}
              : (rd_kafka_vu_t){RD_KAFKA_VTYPE_RKT, {.rkt = client->usual_topic}},
        {RD_KAFKA_VTYPE_PARTITION, {.i32 = partition}},
        {RD_KAFKA_VTYPE_MSGFLAGS, {.i = RD_KAFKA_MSG_F_COPY}},
        {RD_KAFKA_VTYPE_KEY, {.mem = {(void *)key.data, key.size}}},
        {RD_KAFKA_VTYPE_VALUE, {.mem = {(void *)value.data, value.size}}},
        {RD_KAFKA_VTYPE_TIMESTAMP, {.i64 = timestamp_ms}},
        {RD_KAFKA_VTYPE_HEADERS, {.headers = headers}},
    };
    rd_kafka_error_t *error;
    /* Messages time out, so a full queue does not stay full. */
    while ((error = rd_kafka_produceva(client->handle, parts, COUNT_OF(parts) - !headers)) &&
           rd_kafka_error_code(error) == RD_KAFKA_RESP_ERR__QUEUE_FULL) {
        rd_kafka_error_destroy(error);
        rd_kafka_poll(client->handle, 1);
    }
    if (error && headers) rd_kafka_headers_destroy(headers);
    return kafka_check(client, error, "writing to Kafka", err);
}

bool kafka_flush(struct kafka_client *client, struct error *err) {
    rd_kafka_resp_err_t code = rd_kafka_flush(client->handle, KAFKA_TIMEOUT_MS);
    pthread_mutex_lock(&client->lock);
    if (!code) code = client->delivery_error;
    client->delivery_error = 0;
    pthread_mutex_unlock(&client->lock);
    return !code || kafka_fail(client, code, "writing to Kafka", err);
}

bool kafka_begin(struct kafka_client *client, struct error *err) {
    return kafka_check(client, rd_kafka_begin_transaction(client->handle),
                       "beginning a transaction", err);
}

bool kafka_commit(struct kafka_client *client, struct error *err) {
    return kafka_check(client, rd_kafka_commit_transaction(client->handle, 2 * KAFKA_TIMEOUT_MS),
                       "committing a transaction", err);
}

bool kafka_assign(struct kafka_client *reader, const char *topic, int32_t partition, int64_t offset,
                  struct error *err) {
    rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new(1);
    rd_kafka_topic_partition_list_add(list, topic, partition)->offset = offset;
    bool ok = kafka_check(reader, rd_kafka_incremental_assign(reader->handle, list),
                          "reading from Kafka", err);
    rd_kafka_topic_partition_list_destroy(list);
    return ok;
}

/* Where the log ends, open transactions included. Only a client that reads uncommitted is told. */
static bool find_ends(struct kafka_address address, const char *topic, int32_t partition,
                      int64_t *low, int64_t *high, struct error *err) {
    static const char *const fixed[] = {"isolation.level", "read_uncommitted", NULL};
    struct kafka_client *client =
        kafka_open(RD_KAFKA_CONSUMER, address, (struct kafka_settings){.fixed = fixed}, err);
    bool ok = client && kafka_watermarks(client, topic, partition, low, high, err);
    kafka_close(client);
    return ok;
}

bool kafka_read_to_end(struct kafka_address address, const char *topic, int32_t partition,
                       int64_t offset, kafka_record_fn *visit, void *argument, struct error *err) {
    int64_t low, high;
    if (!find_ends(address, topic, partition, &low, &high, err)) return false;
    offset = MAX(offset, low);
    if (offset >= high) return true;
    struct kafka_client *reader = kafka_open_reader(address, "weir.reader", err);
    unsigned partitions;
    bool ok = reader && kafka_partitions(reader, topic, &partitions, err) &&
              kafka_assign(reader, topic, partition, offset, err);
    for (int64_t heard_ms = clock_steady_ms(); ok && offset < high;) {
        rd_kafka_message_t *record = rd_kafka_consumer_poll(reader->handle, 100);
        if (record && (!record->err || record->err == RD_KAFKA_RESP_ERR__PARTITION_EOF)) {
            offset = record->offset + !record->err;
            ok = record->err || visit(argument, record, err);
            heard_ms = clock_steady_ms();
        } else if (record && class_of(record->err) == ERROR_IRRECOVERABLE) {
            ok = kafka_fail(reader, record->err, topic, err);
        } else if (clock_steady_ms() - heard_ms > 2L * KAFKA_TIMEOUT_MS) {
            ok = kafka_fail(reader, RD_KAFKA_RESP_ERR__TIMED_OUT, topic, err);
        }
        if (record) rd_kafka_message_destroy(record);
    }
    kafka_close(reader);
    return ok;
}
