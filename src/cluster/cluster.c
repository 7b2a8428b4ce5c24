/* cluster.c: a node's life, and the board. */
#include "base/hash.h"
#include "base/io.h"
#include "base/parallel.h"
#include "base/text.h"
#include "cluster/node.h"
#include <inttypes.h>
#include <unistd.h>

struct cluster *cluster_create(const struct cluster_settings *settings) {
    struct cluster *cluster = NEW(struct cluster);
    *cluster = (struct cluster){
        .settings = *settings,
        .address = {settings->environment->brokers, settings->environment->kafka_properties},
        .posting = PTHREAD_MUTEX_INITIALIZER,
        .lock = PTHREAD_MUTEX_INITIALIZER};
    condition_init(&cluster->heard);
    cluster->prefix = xprintf("_weir.%s." CLUSTER_FORMAT, settings->name);
    cluster->board = xprintf("%s.board", cluster->prefix);
    return cluster;
}

const char *cluster_node(const struct cluster *cluster) {
    return cluster->node;
}

/* Kept in the data folder, as a pinned pipeline's state is. */
static bool name_node(struct cluster *cluster, struct error *err) {
    if ((cluster->node = xstrdup(cluster->settings.node))) return true;
    char *path = path_resolve(cluster->settings.environment->data_dir, "server/node");
    struct buffer name = {0};
    char host[64] = "node";
    gethostname(host, sizeof host - 1);
    if (!io_exists(path)) buffer_printf(&name, "%s-%04x", host, (unsigned)(random_u64() & 0xffff));
    bool ok = name.size ? io_replace_file(path, buffer_str(&name), 0644, err)
                        : io_read_file(path, KIB, &name, err);
    cluster->node = buffer_text(&name);
    free(path);
    return ok;
}

static void *listen_to_board(void *argument) {
    struct cluster *cluster = argument;
    while (!cluster->leaving) {
        rd_kafka_message_t *record = rd_kafka_consumer_poll(cluster->listener->handle, 100);
        if (!record) continue;
        if (!record->err)
            cluster->settings.heard(cluster->settings.argument, kafka_key(record),
                                    kafka_value(record));
        pthread_mutex_lock(&cluster->lock);
        if (!record->err || record->err == RD_KAFKA_RESP_ERR__PARTITION_EOF)
            cluster->heard_to = record->offset + !record->err;
        pthread_cond_broadcast(&cluster->heard);
        pthread_mutex_unlock(&cluster->lock);
        rd_kafka_message_destroy(record);
    }
    return NULL;
}

bool cluster_catch_up(struct cluster *cluster, struct error *err) {
    int64_t low, high;
    if (!kafka_watermarks(cluster->producer, cluster->board, 0, &low, &high, err)) return false;
    pthread_mutex_lock(&cluster->lock);
    for (int waited = 0; cluster->heard_to < high && !waited;) {
        struct timespec end = clock_deadline(KAFKA_TIMEOUT_MS);
        waited = pthread_cond_timedwait(&cluster->heard, &cluster->lock, &end);
    }
    bool caught_up = cluster->heard_to >= high;
    pthread_mutex_unlock(&cluster->lock);
    return caught_up ||
           error_set(err, ERROR_TEMPORARY, "reading the topic \"%s\" timed out", cluster->board);
}

bool cluster_post(struct cluster *cluster, struct str key, struct str value, bool wait,
                  struct error *err) {
    if (!wait) {
        rd_kafka_poll(cluster->producer->handle, 0);
        if (rd_kafka_outq_len(cluster->producer->handle) > 1000)
            return error_set(err, ERROR_TEMPORARY, "Kafka is not taking records");
        return kafka_send(cluster->producer, cluster->board, 0, key, value, NULL, 0, err);
    }
    pthread_mutex_lock(&cluster->posting);
    struct error earlier; /* Of posts that did not wait. */
    (void)!kafka_flush(cluster->producer, &earlier);
    bool ok = kafka_send(cluster->producer, cluster->board, 0, key, value, NULL, 0, err) &&
              kafka_flush(cluster->producer, err);
    pthread_mutex_unlock(&cluster->posting);
    return ok && cluster_catch_up(cluster, err);
}

bool cluster_join(struct cluster *cluster, struct error *err) {
    static const char *const compacted[] = {"cleanup.policy", "compact",  "segment.ms", "3600000",
                                            "segment.bytes",  "67108864", NULL};
    static const char *const producing[] = {
        "enable.idempotence",       "true",  "linger.ms", "0", "compression.type", "lz4",
        "allow.auto.create.topics", "false", NULL};
    const char *name = cluster->settings.name;
    if (!*name ||
        name[strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_")])
        return error_set(err, ERROR_DEFINITION,
                         "a cluster's name is letters, digits, - and _, not \"%s\"", name);
    unsigned partitions;
    cluster->listens =
        name_node(cluster, err) &&
        (cluster->producer = kafka_open(RD_KAFKA_PRODUCER, cluster->address,
                                        (struct kafka_settings){.fixed = producing}, err)) &&
        kafka_create_topic(cluster->producer, cluster->board, 1, compacted, NULL, err) &&
        (cluster->listener = kafka_open_reader(cluster->address, "weir.reader", err)) &&
        kafka_partitions(cluster->listener, cluster->board, &partitions, err) &&
        kafka_assign(cluster->listener, cluster->board, 0, RD_KAFKA_OFFSET_BEGINNING, err);
    if (cluster->listens) cluster->listening = thread_start("board", listen_to_board, cluster);
    return cluster->listens && cluster_catch_up(cluster, err) && group_join(cluster, err);
}

void cluster_leave(struct cluster *cluster) {
    cluster->leaving = true;
    if (cluster->belongs) pthread_join(cluster->belonging, NULL);
    if (cluster->listens) pthread_join(cluster->listening, NULL);
}

static void *close_client(void *client) {
    kafka_close(client);
    return NULL;
}

/* librdkafka 2.0 never finishes destroying a member that was assigned a topic when that was
 * deleted, and before 2.3 it may abort on one that is still awaiting its first assignment. The
 * member has left its group by now, and the process is about to end. */
static void close_member(const struct cluster *cluster) {
    if (cluster->subscribed && !cluster->assigned && rd_kafka_version() < 0x02030000) return;
    pthread_t thread = thread_start("member", close_client, cluster->member);
    struct timespec deadline = {.tv_sec = clock_wall_ms() / 1000 + 2};
    if (pthread_timedjoin_np(thread, NULL, &deadline) != 0) pthread_detach(thread);
}

void cluster_destroy(struct cluster *cluster) {
    if (cluster->producer) rd_kafka_flush(cluster->producer->handle, 1000);
    close_member(cluster);
    kafka_close(cluster->listener);
    kafka_close(cluster->producer);
    pthread_cond_destroy(&cluster->heard);
    free(cluster->offered.items);
    free(cluster->owned.items);
    free(cluster->node);
    free(cluster->prefix);
    free(cluster->board);
    free(cluster);
}

bool cluster_count_partitions(struct cluster *cluster, const char *topic, unsigned *count,
                              struct error *err) {
    return kafka_partitions(cluster->producer, topic, count, err);
}
