/* api_topics.c: the routes behind `weir topic`. */
#include "base/hash.h"
#include "base/text.h"
#include "connector/topic/driver.h"
#include "server/catalog.h"
#include "server/route.h"

static bool target_of(const struct request *request, struct topic_target *target,
                      struct error *err) {
    *target = topic_of(request->environment, request_part(request, "topic"));
    return topic_check_name(target->topic, err);
}

static int by_key(const void *a, const void *b) {
    return strcmp((*(struct doc *const *)a)->key, (*(struct doc *const *)b)->key);
}

static bool list(struct request *request, struct response *response, struct error *err) {
    struct arena *arena = request->arena;
    struct topic_target target = topic_of(request->environment, "");
    struct doc *names = doc_new(arena, DOC_MAP), *topics = doc_new(arena, DOC_LIST);
    if (!target.driver->list(&target, arena, names, err)) return false;
    if (names->count) qsort(names->items, names->count, sizeof(struct doc *), by_key);
    DOC_EACH(count, names) {
        struct doc *topic = doc_push(arena, topics, doc_new(arena, DOC_MAP));
        doc_set_text(arena, topic, "name", count->key);
        doc_set(arena, topic, "partitions", doc_copy(arena, count));
    }
    return respond_json(response, topics);
}

static bool create(struct request *request, struct response *response, struct error *err) {
    struct topic_target target;
    struct topic_layout layout = {0};
    int64_t partitions = 1;
    if (!target_of(request, &target, err) ||
        !request_int(request, "partitions", 1, 100000, &partitions, err) ||
        !request_int(request, "retention_ms", -1, INT64_MAX, &layout.retention_ms, err) ||
        !request_int(request, "retention_bytes", -1, INT64_MAX, &layout.retention_bytes, err))
        return false;
    layout.partitions = (unsigned)partitions;
    return target.driver->create(&target, layout, err) &&
           respond_json(response, doc_new(request->arena, DOC_MAP));
}

static bool check_unused(struct request *request, const char *topic, struct error *err) {
    const char *target = arena_printf(request->arena, "topic:%s", topic);
    for (struct definition **user = catalog_list(request->catalog, NULL, request->arena); *user;
         user++) {
        struct plan *plan = catalog_compile(request->catalog, *user, err);
        bool uses = false;
        for (size_t i = 0; plan && i < plan->stage_count; i++)
            uses |= str_is(str_of(plan->stages[i].setup.target), target);
        plan_destroy(plan);
        if (uses)
            return error_http(err, 409, NULL,
                              "the topic \"%s\" is in use by \"%s\": delete that first", topic,
                              (*user)->name);
    }
    return true;
}

static bool delete (struct request *request, struct response *response, struct error *err) {
    struct topic_target target;
    catalog_lock(request->catalog);
    bool ok = target_of(request, &target, err) && check_unused(request, target.topic, err) &&
              target.driver->remove(&target, err);
    catalog_unlock(request->catalog);
    return ok && respond_json(response, doc_new(request->arena, DOC_MAP));
}

typedef bool topic_action(struct request *request, const struct topic_driver *driver, void *handle,
                          unsigned partitions, struct doc *answer, struct error *err);

static bool with_topic(struct request *request, bool writes, topic_action *act,
                       struct response *response, struct error *err) {
    struct topic_target target;
    struct doc *answer = doc_new(request->arena, DOC_MAP);
    unsigned partitions;
    void *handle = target_of(request, &target, err)
                       ? target.driver->open(&target, &(struct topic_use){.writes = writes}, err)
                       : NULL;
    bool ok = handle && target.driver->partitions(handle, &partitions, err) &&
              act(request, target.driver, handle, partitions, answer, err);
    if (handle) target.driver->close(handle);
    return ok && respond_json(response, answer);
}

static bool describe_ends(struct request *request, const struct topic_driver *driver, void *handle,
                          unsigned partitions, struct doc *answer, struct error *err) {
    struct doc *ends = doc_set_list(request->arena, answer, "partitions");
    for (unsigned i = 0; i < partitions; i++) {
        int64_t low, high;
        if (!driver->ends(handle, (int32_t)i, &low, &high, err)) return false;
        struct doc *entry = doc_push(request->arena, ends, doc_new(request->arena, DOC_MAP));
        doc_set_int(request->arena, entry, "start", low);
        doc_set_int(request->arena, entry, "end", high);
    }
    return true;
}

/* Lines with no key go to one partition, and so keep their order. */
static bool write_lines(struct request *request, const struct topic_driver *driver, void *handle,
                        unsigned partitions, struct doc *answer, struct error *err) {
    struct topic_record record = {.message = {.key = str_of(request_query(request, "key", NULL)),
                                              .timestamp_ms = clock_wall_ms()}};
    int64_t partition = record.message.key.data
                            ? topic_partition_of_key(record.message.key, partitions)
                            : (int64_t)(random_u64() % partitions),
            count = 0;
    bool ok = request_int(request, "partition", 0, partitions - 1, &partition, err);
    record.message.partition = (int32_t)partition;
    struct buffer records = {0};
    for (struct str rest = request->body; ok && rest.size && str_split(&rest, '\n', &record.value);
         count++) {
        record.value.size -= str_ends(record.value, STR("\r"));
        if (record.value.size > driver->record_bytes_max(handle))
            ok = error_http(err, 413, NULL, "a line of %zu bytes is over the topic's limit of %zu",
                            record.value.size, driver->record_bytes_max(handle));
        topic_record_pack(&records, &record);
    }
    ok = ok && driver->write(handle, buffer_str(&records), (struct tag){0}, (struct tag){0}, err);
    buffer_release(&records);
    doc_set_int(request->arena, answer, "partition", partition);
    doc_set_int(request->arena, answer, "records", count);
    return ok;
}

static void set_bytes(struct arena *arena, struct doc *record, const char *name, struct str bytes) {
    bool is_text = utf8_valid(bytes);
    doc_set(
        arena, record, is_text ? name : arena_printf(arena, "%s_base64", name),
        doc_new_str(arena, is_text ? bytes : value_to_text(arena, value_view(VALUE_BYTES, bytes))));
}

static bool read_page(struct request *request, const struct topic_driver *driver, void *handle,
                      unsigned partitions, struct doc *answer, struct error *err) {
    struct arena *arena = request->arena;
    int64_t partition = 0, offset = 0, low, high;
    if (!request_int(request, "partition", 0, partitions - 1, &partition, err) ||
        !request_int(request, "offset", 0, INT64_MAX, &offset, err) ||
        !driver->ends(handle, (int32_t)partition, &low, &high, err))
        return false;
    struct doc *records = doc_set_list(arena, answer, "records");
    offset = MAX(offset, low);
    for (int64_t end_ms = clock_steady_ms() + 5000;
         offset < high && arena->size < 16 * MIB && clock_steady_ms() < end_ms;) {
        struct fetch fetch = fetch_start(arena, (int32_t)partition, offset, 256);
        fetch.wait = true;
        if (!driver->fetch(handle, &fetch, err)) return false;
        if (fetch.out_of_range) break;
        for (uint32_t i = 0; i < fetch.count; i++) {
            struct doc *record = doc_push(arena, records, doc_new(arena, DOC_MAP));
            doc_set_int(arena, record, "partition", partition);
            doc_set_int(arena, record, "offset", fetch.offsets[i]);
            doc_set_int(arena, record, "timestamp", fetch.messages[i].timestamp_ms);
            set_bytes(arena, record, "key", fetch.messages[i].key);
            set_bytes(arena, record, "value", fetch.values[i]);
        }
        offset = fetch.next;
    }
    doc_set_int(arena, answer, "next", offset);
    return true;
}

static bool show(struct request *request, struct response *response, struct error *err) {
    return with_topic(request, false, describe_ends, response, err);
}

static bool produce(struct request *request, struct response *response, struct error *err) {
    return with_topic(request, true, write_lines, response, err);
}

static bool consume(struct request *request, struct response *response, struct error *err) {
    return with_topic(request, false, read_page, response, err);
}

static const struct route routes[] = {
    {"GET", "/_weir/topics", list, false},
    {"GET", "/_weir/topics/{topic}", show, false},
    {"PUT", "/_weir/topics/{topic}", create, false},
    {"DELETE", "/_weir/topics/{topic}", delete, false},
    {"GET", "/_weir/topics/{topic}/records", consume, false},
    {"POST", "/_weir/topics/{topic}/records", produce, false},
    {0},
};

const struct api api_topics = {.routes = routes, .write_error = write_plain_error};
