/* driver.h: what Kafka and the embedded topics both offer. A handle serves one thread at a time. */
#pragma once
#include "stage/destination.h"

struct topic_target {
    const struct topic_driver *driver;
    const char *topic;
    const char *data_dir;         /* Embedded. */
    const char *brokers;          /* Kafka. */
    const struct doc *properties; /* Kafka; or NULL. */
};

struct topic_record {
    struct message message;
    struct str value; /* Null for a tombstone. */
};
/* The form of spools and of embedded topics. What is unpacked borrows from the cursor. */
void topic_record_pack(struct buffer *out, const struct topic_record *record);
struct topic_record topic_record_unpack(struct cursor *cursor);

/* Records of one partition, in order. */
struct fetch {
    struct arena *arena;
    int32_t partition;
    int64_t next;      /* Where to read; then, where to go on. */
    uint32_t capacity; /* Of the arrays, which fetch_start makes. */
    bool wait;         /* A moment, for records that are known to exist. */

    uint32_t count;
    size_t bytes;
    struct str *values;
    struct message *messages;
    int64_t *offsets;
    bool out_of_range;
};
struct fetch fetch_start(struct arena *arena, int32_t partition, int64_t next, uint32_t capacity);
void fetch_add(struct fetch *fetch, int64_t offset,
               const struct topic_record *record); /* Borrows. */

struct topic_use {
    const char *group; /* A reader's: shows its progress to lag tools. Or NULL. */
    struct bell *bell; /* A reader's: rung when records come. Or NULL. */
    bool writes;
    const char *owner;       /* A writer's: whose tag it keeps. NULL for none. */
    const char *compression; /* Or NULL. */
};

struct topic_layout {
    unsigned partitions;
    int64_t retention_ms, retention_bytes; /* 0 for the default; below that, for ever. */
};

struct topic_driver {
    /* A topic that does not exist is irrecoverable, with status 404. */
    void *(*open)(const struct topic_target *target, const struct topic_use *use,
                  struct error *err);
    void (*close)(void *handle);
    bool (*partitions)(void *handle, unsigned *count, struct error *err);
    /* Optional. A number that differs for a topic that was deleted and made again. */
    bool (*identify)(void *handle, int64_t *identity, struct error *err);
    bool (*ends)(void *handle, int32_t partition, int64_t *low, int64_t *high, struct error *err);
    /* The first offset whose time is not before `time_ms`; -1 if there is none. */
    bool (*find_time)(void *handle, int32_t partition, int64_t time_ms, int64_t *offset,
                      struct error *err);
    /* Without waiting: whether a fetch may find something, and the end as last seen (or -1). */
    bool (*peek)(void *handle, int32_t partition, int64_t next, bool *ready, int64_t *high,
                 struct error *err);
    /* Optional, where the partitions that were peeked at arrive as one stream, and can only be
     * fetched in that order: whose turn it is, or -1 if nothing has come. */
    int32_t (*upcoming)(void *handle, bool wait);
    bool (*fetch)(void *handle, struct fetch *fetch, struct error *err);
    /* Optional. Skips -1. */
    void (*show_progress)(void *handle, const int64_t *next, unsigned count);

    size_t (*record_bytes_max)(void *handle);
    bool (*read_tag)(void *handle, struct tag *tag, struct error *err);
    /* Optional. Sends packed records that become visible with the next `write`, or never. */
    bool (*send_ahead)(void *handle, struct str records, struct error *err);
    /* Appends packed records durably, and in the same step moves the owner's tag, if it has one. */
    bool (*write)(void *handle, struct str records, struct tag expected, struct tag next,
                  struct error *err);

    /* A name that is taken has status 409, and one that is not there 404. */
    bool (*create)(const struct topic_target *target, struct topic_layout layout,
                   struct error *err);
    bool (*remove)(const struct topic_target *target, struct error *err);
    /* Sets each topic's count of partitions in the map. */
    bool (*list)(const struct topic_target *target, struct arena *arena, struct doc *names,
                 struct error *err);
};

extern const struct topic_driver kafka_driver, embedded_topic_driver;

/* The server's topic of that name: in its Kafka if it has one, else embedded. */
struct topic_target topic_of(const struct environment *environment, const char *topic);
MUST_USE bool topic_check_name(const char *topic, struct error *err);
bool topic_missing(const char *topic, struct error *err); /* Returns false. */
/* Fails, with status 404, if there is no such topic. */
MUST_USE bool topic_count_partitions(const struct topic_target *target, unsigned *count,
                                     struct error *err);
int32_t topic_partition_of_key(struct str key, unsigned partitions); /* As Kafka's Java client. */
