/* node.h: what the files of the cluster share. */
#pragma once
#include "cluster/cluster.h"
#include "net/kafka.h"

/* In the name of every internal topic, so that a later format can live beside this one. */
#define CLUSTER_FORMAT "v1"

struct owned {
    uint64_t id;
    unsigned share;
};

struct cluster {
    struct cluster_settings settings;
    struct kafka_address address;
    char *node, *prefix, *board; /* `prefix` starts the names of its topics and of its group. */
    struct kafka_client *producer, *listener, *member;
    pthread_t listening, belonging;
    bool listens, belongs;
    bool subscribed, assigned; /* Ever. The thread `belonging` has them until it is joined. */
    atomic_bool leaving;
    pthread_mutex_t posting; /* One post that waits at a time. */

    pthread_mutex_t lock; /* Guards the rest. */
    pthread_cond_t heard;
    int64_t heard_to; /* The board's next offset. */
    LIST(uint64_t) offered;
    bool offer_changed;
    LIST(struct owned) owned;
};

char *changelog_topic(const struct cluster *cluster, uint64_t id); /* The caller frees it. */
MUST_USE bool group_join(struct cluster *cluster, struct error *err);
