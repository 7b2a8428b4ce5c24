/* group.c: ownership. The nodes form a consumer group on the changelog topics, and read nothing
 * through it: being given a partition is owning that share. Safety does not rest on this, but on
 * the fencing of transactions and on tags. */
#include "base/log.h"
#include "base/parallel.h"
#include "cluster/node.h"

#define HAND_OVER_MS 30000

static struct owned owned_of(const rd_kafka_topic_partition_t *partition) {
    return (struct owned){strtoull(strrchr(partition->topic, '.') + 1, NULL, 16),
                          (unsigned)partition->partition};
}

static size_t find_owned(const struct cluster *cluster, struct owned wanted) {
    size_t i = 0;
    while (i < cluster->owned.count && (cluster->owned.items[i].id != wanted.id ||
                                        cluster->owned.items[i].share != wanted.share))
        i++;
    return i;
}

bool cluster_owns(struct cluster *cluster, uint64_t id, unsigned share) {
    pthread_mutex_lock(&cluster->lock);
    bool owns = find_owned(cluster, (struct owned){id, share}) < cluster->owned.count;
    pthread_mutex_unlock(&cluster->lock);
    return owns;
}

void cluster_offer(struct cluster *cluster, const uint64_t *ids, size_t count) {
    pthread_mutex_lock(&cluster->lock);
    if (count != cluster->offered.count ||
        (count && memcmp(ids, cluster->offered.items, count * sizeof *ids) != 0)) {
        cluster->offered.count = 0;
        for (size_t i = 0; i < count; i++) LIST_PUSH(cluster->offered, ids[i]);
        cluster->offer_changed = true;
    }
    pthread_mutex_unlock(&cluster->lock);
}

static void await_hand_over(struct cluster *cluster, const rd_kafka_topic_partition_list_t *list) {
    int64_t end_ms = clock_steady_ms() + HAND_OVER_MS;
    for (int i = 0; i < list->cnt; i++) {
        struct owned owned = owned_of(&list->elems[i]);
        while (cluster->settings.is_running(cluster->settings.argument, owned.id, owned.share) &&
               clock_steady_ms() < end_ms)
            clock_sleep_ms(5);
    }
}

static void rebalance(rd_kafka_t *handle, rd_kafka_resp_err_t change,
                      rd_kafka_topic_partition_list_t *list, void *client) {
    struct cluster *cluster = ((struct kafka_client *)client)->owner;
    bool gains = change == RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS;
    cluster->assigned |= gains;
    pthread_mutex_lock(&cluster->lock);
    for (int i = 0; i < list->cnt; i++) {
        struct owned owned = owned_of(&list->elems[i]);
        size_t at = find_owned(cluster, owned);
        if (gains && at == cluster->owned.count) LIST_PUSH(cluster->owned, owned);
        if (!gains && at < cluster->owned.count)
            cluster->owned.items[at] = cluster->owned.items[--cluster->owned.count];
        list->elems[i].offset = RD_KAFKA_OFFSET_END;
    }
    pthread_mutex_unlock(&cluster->lock);
    if (!cluster->leaving) cluster->settings.ownership_changed(cluster->settings.argument);
    if (!gains && !cluster->leaving && !rd_kafka_assignment_lost(handle))
        await_hand_over(cluster, list);
    rd_kafka_error_t *error = gains ? rd_kafka_incremental_assign(handle, list)
                                    : rd_kafka_incremental_unassign(handle, list);
    if (error) rd_kafka_error_destroy(error);
    if (gains) rd_kafka_pause_partitions(handle, list);
}

static void subscribe(struct cluster *cluster) {
    pthread_mutex_lock(&cluster->lock);
    rd_kafka_topic_partition_list_t *topics =
        cluster->offer_changed ? rd_kafka_topic_partition_list_new(1) : NULL;
    for (size_t i = 0; topics && i < cluster->offered.count; i++) {
        char *topic = changelog_topic(cluster, cluster->offered.items[i]);
        rd_kafka_topic_partition_list_add(topics, topic, RD_KAFKA_PARTITION_UA);
        free(topic);
    }
    cluster->offer_changed = false;
    pthread_mutex_unlock(&cluster->lock);
    if (!topics) return;
    cluster->subscribed |= topics->cnt > 0;
    rd_kafka_resp_err_t code = topics->cnt ? rd_kafka_subscribe(cluster->member->handle, topics)
                                           : rd_kafka_unsubscribe(cluster->member->handle);
    if (code) log_warning(NULL, "joining the cluster's group: %s", rd_kafka_err2str(code));
    rd_kafka_topic_partition_list_destroy(topics);
}

static void *belong(void *argument) {
    struct cluster *cluster = argument;
    while (!cluster->leaving) {
        subscribe(cluster);
        rd_kafka_message_t *record = rd_kafka_consumer_poll(cluster->member->handle, 50);
        if (record && record->err == RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED)
            log_warning(NULL, "joining the cluster's group: %s", rd_kafka_message_errstr(record));
        if (record) rd_kafka_message_destroy(record);
    }
    rd_kafka_consumer_close(cluster->member->handle);
    return NULL;
}

bool group_join(struct cluster *cluster, struct error *err) {
    static const char *const defaults[] = {"session.timeout.ms",
                                           "6000",
                                           "heartbeat.interval.ms",
                                           "300",
                                           "max.poll.interval.ms",
                                           "60000",
                                           "topic.metadata.refresh.interval.ms",
                                           "5000",
                                           NULL};
    const char *const fixed[] = {"group.id",
                                 cluster->prefix,
                                 "partition.assignment.strategy",
                                 "cooperative-sticky",
                                 "enable.auto.commit",
                                 "false",
                                 NULL};
    cluster->member = kafka_open(RD_KAFKA_CONSUMER, cluster->address,
                                 (struct kafka_settings){defaults, fixed, rebalance, cluster}, err);
    cluster->belongs = cluster->member != NULL;
    if (cluster->belongs) cluster->belonging = thread_start("group", belong, cluster);
    return cluster->belongs;
}
