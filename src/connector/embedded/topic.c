/* topic.c: embedded topics, as a topic driver. Each is DATA_DIR/topics/NAME/topic.db.
 *
 * Format 1. A partition is a run of segments, each the packed records of part of one write, under
 * the offset that follows its last. Retention drops whole segments, oldest first. The token of the
 * tag that has no owner tells the topic from any other that has had its name. */
#include "base/hash.h"
#include "base/io.h"
#include "connector/topic/driver.h"
#include "store/database.h"
#include <dirent.h>
#include <zstd.h>

#define SEGMENT_BYTES (128 * KIB)
#define RETENTION_DEFAULT_MS (7LL * 24 * 3600 * 1000)
#define PARTITIONS_MAX 1024

static const struct database_kind kind = {
    "topic", 0x57656974, 1,
    "CREATE TABLE partitions(partition INTEGER PRIMARY KEY, low INT, high INT, bytes INT, "
    "retention_ms INT, retention_bytes INT);"
    "CREATE TABLE segments(partition INT, next INT, count INT, latest_ms INT, stored_ms INT, size "
    "INT, checksum INT, compressed INT, records BLOB, PRIMARY KEY (partition, next));"
    "CREATE TABLE tags(owner TEXT PRIMARY KEY, checkpoint INT, token INT, piece INT)"};

enum query {
    COUNT,
    ENDS,
    READ,
    FIND_TIME,
    APPEND,
    ADVANCE,
    EXPIRED,
    TRIM,
    DROP,
    GET_TAG,
    SET_TAG,
    ADD_PARTITION,
    GET_IDENTITY,
    SET_IDENTITY,
    QUERY_COUNT
};
static const char *const sql[QUERY_COUNT] = {
    [COUNT] = "SELECT count(*) FROM partitions",
    [ENDS] = "SELECT low, high FROM partitions WHERE partition = ?1",
    [READ] = "SELECT next - count, size, checksum, compressed, records FROM segments WHERE "
             "partition = ?1 AND next > ?2 ORDER BY next LIMIT 1",
    [FIND_TIME] = "SELECT next - count FROM segments WHERE partition = ?1 AND latest_ms >= ?2 "
                  "ORDER BY next LIMIT 1",
    [APPEND] = "INSERT INTO segments SELECT ?1, high + ?2, ?2, ?3, ?4, ?5, ?6, ?7, ?8 FROM "
               "partitions WHERE partition = ?1",
    [ADVANCE] = "UPDATE partitions SET high = high + ?2, bytes = bytes + ?3 WHERE partition = ?1",
    [EXPIRED] = "SELECT next, size, retention_ms > 0 AND stored_ms < ?2 - retention_ms OR "
                "retention_bytes > 0 AND bytes - size >= retention_bytes FROM segments JOIN "
                "partitions USING (partition) WHERE partition = ?1 ORDER BY next LIMIT 1",
    [TRIM] = "UPDATE partitions SET low = ?2, bytes = bytes - ?3 WHERE partition = ?1",
    [DROP] = "DELETE FROM segments WHERE partition = ?1 AND next = ?2",
    [GET_TAG] = "SELECT checkpoint, token, piece FROM tags WHERE owner = :owner",
    [SET_TAG] = "REPLACE INTO tags(checkpoint, token, piece, owner) VALUES (?1, ?2, ?3, :owner)",
    [ADD_PARTITION] = "INSERT INTO partitions VALUES (?1, 0, 0, 0, ?2, ?3)",
    [GET_IDENTITY] = "SELECT token FROM tags WHERE owner = ''",
    [SET_IDENTITY] = "INSERT INTO tags VALUES ('', 0, ?1, 0)",
};

struct handle {
    char *path, *owner;
    const char *topic;
    sqlite3 *db;
    sqlite3_stmt *queries[QUERY_COUNT];
    bool compresses;
    struct bell *bell;
    struct handle *next_reader;
};

/* Writers of this process take turns, which SQLite's own wait does unfairly, and wake its readers.
 */
static pthread_mutex_t readers_lock = PTHREAD_MUTEX_INITIALIZER, writing[64];
static struct handle *readers;

static pthread_mutex_t *writing_lock(const char *path) {
    return &writing[hash_bytes(str_of(path)) % COUNT_OF(writing)];
}

#define NUMBERS(...)                                                                               \
    (const int64_t[]){__VA_ARGS__}, sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t)

static sqlite3_stmt *prepare(struct handle *handle, enum query which, const int64_t *numbers,
                             size_t count, struct error *err) {
    if (!handle->queries[which])
        handle->queries[which] = database_prepare(handle->db, sql[which], err);
    sqlite3_stmt *query = handle->queries[which];
    for (size_t i = 0; query && i < count; i++) sqlite3_bind_int64(query, (int)i + 1, numbers[i]);
    int owner = query ? sqlite3_bind_parameter_index(query, ":owner") : 0;
    if (owner) sqlite3_bind_text(query, owner, handle->owner, -1, SQLITE_STATIC);
    return query;
}

/* Copies the first row, if there is one, to `row`. */
static bool ask(struct handle *handle, enum query which, const int64_t *numbers, size_t count,
                int64_t *row, struct error *err) {
    sqlite3_stmt *query = prepare(handle, which, numbers, count, err);
    if (!query) return false;
    int code = sqlite3_step(query);
    for (int i = 0; row && code == SQLITE_ROW && i < sqlite3_column_count(query); i++)
        row[i] = sqlite3_column_int64(query, i);
    bool ok = code == SQLITE_ROW || code == SQLITE_DONE || database_error(handle->db, err);
    sqlite3_reset(query);
    return ok;
}

static char *path_of(const struct topic_target *target) {
    return xprintf("%s/topics/%s/topic.db", target->data_dir, target->topic);
}

static void close_topic(void *self) {
    struct handle *handle = self;
    pthread_mutex_lock(&readers_lock);
    struct handle **link = &readers;
    while (*link && *link != handle) link = &(*link)->next_reader;
    if (*link) *link = handle->next_reader;
    pthread_mutex_unlock(&readers_lock);
    for (int i = 0; i < QUERY_COUNT; i++) sqlite3_finalize(handle->queries[i]);
    sqlite3_close_v2(handle->db);
    free(handle->path);
    free(handle->owner);
    free(handle);
}

static bool count_partitions(void *self, unsigned *count, struct error *err) {
    struct handle *handle = self;
    int64_t found = 0;
    int moved = 0; /* SQLite would go on with a file that has lost its name. */
    sqlite3_file_control(handle->db, "main", SQLITE_FCNTL_HAS_MOVED, &moved);
    if (moved && io_exists(handle->path))
        return error_set(err, ERROR_TEMPORARY, "the topic \"%s\" was deleted and made again",
                         handle->topic);
    if (!moved && !ask(handle, COUNT, NULL, 0, &found, err)) return false;
    return (*count = (unsigned)found) || topic_missing(handle->topic, err);
}

static struct handle *connect_to(const struct topic_target *target, bool creates,
                                 struct error *err) {
    struct handle *handle = NEW(struct handle);
    *handle = (struct handle){.path = path_of(target), .topic = target->topic};
    if (creates || io_exists(handle->path) || topic_missing(target->topic, err))
        handle->db = database_open(handle->path, &kind, DATABASE_CREATE, err);
    if (handle->db && database_run(handle->db, "PRAGMA cache_size = -256", err)) return handle;
    close_topic(handle);
    return NULL;
}

static bool has_reader(const char *path) {
    pthread_mutex_lock(&readers_lock);
    const struct handle *reader = readers;
    while (reader && strcmp(reader->path, path) != 0) reader = reader->next_reader;
    pthread_mutex_unlock(&readers_lock);
    return reader != NULL;
}

/* A pipeline's offsets and tags will rest on what it finds here. An open reader has seen to it. */
static bool settle(struct handle *handle, struct error *err) {
    if (has_reader(handle->path)) return true;
    pthread_mutex_lock(writing_lock(handle->path));
    bool ok = database_settle(handle->db, err);
    pthread_mutex_unlock(writing_lock(handle->path));
    return ok;
}

static void *open_topic(const struct topic_target *target, const struct topic_use *use,
                        struct error *err) {
    struct handle *handle = connect_to(target, false, err);
    if (!handle) return NULL;
    if ((use->owner || use->bell) && !settle(handle, err)) {
        close_topic(handle);
        return NULL;
    }
    handle->owner = xstrdup(use->owner);
    handle->compresses = use->compression && strcmp(use->compression, "none") != 0;
    handle->bell = use->bell;
    if (!use->bell) return handle;
    pthread_mutex_lock(&readers_lock);
    handle->next_reader = readers;
    readers = handle;
    pthread_mutex_unlock(&readers_lock);
    return handle;
}

static bool identify(void *self, int64_t *identity, struct error *err) {
    *identity = 0;
    return ask(self, GET_IDENTITY, NULL, 0, identity, err);
}

static bool ends(void *self, int32_t partition, int64_t *low, int64_t *high, struct error *err) {
    int64_t row[2] = {0};
    bool ok = ask(self, ENDS, NUMBERS(partition), row, err);
    *low = row[0];
    *high = row[1];
    return ok;
}

static bool peek(void *self, int32_t partition, int64_t next, bool *ready, int64_t *high,
                 struct error *err) {
    int64_t low;
    bool ok = ends(self, partition, &low, high, err);
    *ready = *high != next;
    return ok;
}

/* The records of the segment that holds or follows `offset`, in the arena; null if there is none.
 */
static bool read_segment(struct handle *handle, int32_t partition, int64_t offset,
                         struct arena *arena, int64_t *first, struct str *records,
                         struct error *err) {
    sqlite3_stmt *query = prepare(handle, READ, NUMBERS(partition, offset), err);
    if (!query) return false;
    int code = sqlite3_step(query);
    bool ok = code == SQLITE_ROW || code == SQLITE_DONE || database_error(handle->db, err);
    *records = (struct str){0};
    if (code == SQLITE_ROW) {
        struct str stored = database_column(query, 4);
        size_t size = (size_t)sqlite3_column_int64(query, 1);
        *first = sqlite3_column_int64(query, 0);
        ok = checksum(stored, size) == (uint64_t)sqlite3_column_int64(query, 2);
        if (ok && sqlite3_column_int(query, 3)) {
            char *plain = arena_alloc(arena, size);
            ok = ZSTD_decompress(plain, size, stored.data, stored.size) == size;
            *records = (struct str){plain, size};
        } else if (ok) {
            *records = arena_copy(arena, stored);
        }
        if (!ok)
            error_set(err, ERROR_IRRECOVERABLE, "\"%s\" is damaged: a segment fails its checksum",
                      handle->path);
    }
    sqlite3_reset(query);
    return ok;
}

static bool fetch_records(void *self, struct fetch *fetch, struct error *err) {
    int64_t offset = 0, low, high;
    if (!ends(self, fetch->partition, &low, &high, err)) return false;
    fetch->out_of_range = fetch->next < low || fetch->next > high;
    while (!fetch->out_of_range && fetch->next < high && fetch->count < fetch->capacity) {
        struct str records;
        if (!read_segment(self, fetch->partition, fetch->next, fetch->arena, &offset, &records,
                          err))
            return false;
        fetch->out_of_range = !records.data || offset > fetch->next;
        for (struct cursor cursor = cursor_of(records);
             !fetch->out_of_range && cursor_more(&cursor) && fetch->count < fetch->capacity;
             offset++) {
            struct topic_record record = topic_record_unpack(&cursor);
            if (offset == fetch->next) fetch_add(fetch, offset, &record);
        }
    }
    return true;
}

static bool find_time(void *self, int32_t partition, int64_t time_ms, int64_t *offset,
                      struct error *err) {
    struct arena arena = {0};
    struct str records = {0};
    *offset = -1;
    bool ok =
        ask(self, FIND_TIME, NUMBERS(partition, time_ms), offset, err) &&
        (*offset < 0 || read_segment(self, partition, *offset, &arena, offset, &records, err));
    for (struct cursor cursor = cursor_of(records);
         cursor_more(&cursor) && topic_record_unpack(&cursor).message.timestamp_ms < time_ms;)
        ++*offset;
    arena_release(&arena);
    return ok;
}

static size_t record_bytes_max(void *self UNUSED) {
    return RECORD_BYTES_MAX;
}

static bool read_tag(void *self, struct tag *tag, struct error *err) {
    int64_t row[3] = {0};
    bool ok = ask(self, GET_TAG, NULL, 0, row, err);
    *tag = (struct tag){(uint64_t)row[0], (uint64_t)row[1], (uint64_t)row[2]};
    return ok;
}

struct segment {
    struct buffer records;
    int64_t count, latest_ms;
};

static bool append(struct handle *handle, int64_t partition, struct segment *segment,
                   struct error *err) {
    struct str stored = buffer_str(&segment->records);
    int64_t size = (int64_t)stored.size, count = segment->count;
    char *packed = handle->compresses ? xmalloc(ZSTD_compressBound(stored.size)) : NULL;
    size_t packed_size =
        packed ? ZSTD_compress(packed, ZSTD_compressBound(stored.size), stored.data, stored.size, 1)
               : SIZE_MAX;
    if (packed_size < stored.size) stored = (struct str){packed, packed_size};
    sqlite3_stmt *query =
        prepare(handle, APPEND,
                NUMBERS(partition, count, segment->latest_ms, clock_wall_ms(), size,
                        (int64_t)checksum(stored, (uint64_t)size), stored.data == packed),
                err);
    if (query) database_bind(query, 8, stored);
    bool ok = query && database_step(query, err) &&
              ask(handle, ADVANCE, NUMBERS(partition, count, size), NULL, err);
    free(packed);
    segment->records.size = 0;
    segment->count = segment->latest_ms = 0;
    return ok;
}

static bool expire(struct handle *handle, int64_t partition, struct error *err) {
    for (;;) {
        int64_t row[3] = {0};
        if (!ask(handle, EXPIRED, NUMBERS(partition, clock_wall_ms()), row, err)) return false;
        if (!row[2]) return true;
        if (!ask(handle, DROP, NUMBERS(partition, row[0]), NULL, err) ||
            !ask(handle, TRIM, NUMBERS(partition, row[0], row[1]), NULL, err))
            return false;
    }
}

static bool append_all(struct handle *handle, struct str records, struct error *err) {
    unsigned partitions;
    if (!count_partitions(handle, &partitions, err)) return false;
    struct segment *segments = xcalloc(partitions, sizeof *segments);
    bool ok = true;
    for (struct cursor cursor = cursor_of(records); ok && cursor_more(&cursor);) {
        struct topic_record record = topic_record_unpack(&cursor);
        uint32_t partition = (uint32_t)record.message.partition % partitions;
        struct segment *segment = &segments[record.message.partition = (int32_t)partition];
        topic_record_pack(&segment->records, &record);
        segment->count++;
        segment->latest_ms = MAX(segment->latest_ms, record.message.timestamp_ms);
        if (segment->records.size >= SEGMENT_BYTES) ok = append(handle, partition, segment, err);
    }
    for (unsigned i = 0; i < partitions; i++) {
        ok = ok && (!segments[i].count || append(handle, i, &segments[i], err)) &&
             expire(handle, i, err);
        buffer_release(&segments[i].records);
    }
    free(segments);
    return ok;
}

static bool move_tag(struct handle *handle, struct tag expected, struct tag next,
                     struct error *err) {
    struct tag found;
    if (!read_tag(handle, &found, err)) return false;
    if (!tag_equal(found, expected))
        return error_set(err, ERROR_TEMPORARY,
                         "another writer has moved the tag in the topic \"%s\"", handle->topic);
    return ask(handle, SET_TAG,
               NUMBERS((int64_t)next.checkpoint, (int64_t)next.token, (int64_t)next.piece), NULL,
               err);
}

static bool begin(struct handle *handle, struct error *err) {
    pthread_mutex_lock(writing_lock(handle->path));
    return database_run(handle->db, "BEGIN IMMEDIATE", err);
}

static bool end(struct handle *handle, bool ok, struct error *err) {
    ok = ok && database_run(handle->db, "COMMIT", err);
    if (!ok) sqlite3_exec(handle->db, "ROLLBACK", NULL, NULL, NULL);
    pthread_mutex_unlock(writing_lock(handle->path));
    return ok;
}

static bool write_records(void *self, struct str records, struct tag expected, struct tag next,
                          struct error *err) {
    struct handle *handle = self;
    if (!end(handle,
             begin(handle, err) && (!handle->owner || move_tag(handle, expected, next, err)) &&
                 append_all(handle, records, err),
             err))
        return false;
    pthread_mutex_lock(&readers_lock);
    for (const struct handle *reader = readers; reader; reader = reader->next_reader)
        if (strcmp(reader->path, handle->path) == 0) bell_ring(reader->bell);
    pthread_mutex_unlock(&readers_lock);
    return true;
}

/* A topic exists once it has partitions, so a crash leaves all of it or none. */
static bool create(const struct topic_target *target, struct topic_layout layout,
                   struct error *err) {
    if (layout.partitions > PARTITIONS_MAX)
        return error_http(err, 400, NULL, "an embedded topic has at most %d partitions",
                          PARTITIONS_MAX);
    char *folder = xprintf("%s/topics/%s", target->data_dir, target->topic);
    struct handle *handle = io_make_folders(folder, err) ? connect_to(target, true, err) : NULL;
    free(folder);
    if (!handle) return false;
    int64_t count = 0;
    bool ok =
        begin(handle, err) && ask(handle, COUNT, NULL, 0, &count, err) &&
        (!count || error_http(err, 409, NULL, "the topic \"%s\" already exists", target->topic));
    for (unsigned i = 0; ok && i < layout.partitions; i++)
        ok = ask(handle, ADD_PARTITION,
                 NUMBERS(i, layout.retention_ms ? layout.retention_ms : RETENTION_DEFAULT_MS,
                         layout.retention_bytes),
                 NULL, err);
    ok = end(handle, ok && ask(handle, SET_IDENTITY, NUMBERS((int64_t)random_u64()), NULL, err),
             err);
    close_topic(handle);
    return ok;
}

static bool remove_topic(const struct topic_target *target, struct error *err) {
    char *path = path_of(target), *folder = path_parent(path);
    bool ok = (io_exists(path) || topic_missing(target->topic, err)) && io_remove(path, err) &&
              io_remove_tree(folder, err) && io_sync_parent(folder, err);
    free(folder);
    free(path);
    return ok;
}

static bool list(const struct topic_target *target, struct arena *arena, struct doc *names,
                 struct error *err) {
    DIR *folder = opendir(arena_printf(arena, "%s/topics", target->data_dir));
    bool ok = true;
    for (const struct dirent *entry; ok && folder && (entry = readdir(folder));) {
        struct topic_target found = *target;
        found.topic = entry->d_name;
        unsigned count;
        if (topic_count_partitions(&found, &count, err))
            doc_set_int(arena, names, found.topic, count);
        else
            ok = err->status == 400 || err->status == 404;
    }
    if (folder) closedir(folder);
    return ok;
}

const struct topic_driver embedded_topic_driver = {
    .open = open_topic,
    .close = close_topic,
    .partitions = count_partitions,
    .identify = identify,
    .ends = ends,
    .find_time = find_time,
    .peek = peek,
    .fetch = fetch_records,
    .record_bytes_max = record_bytes_max,
    .read_tag = read_tag,
    .write = write_records,
    .create = create,
    .remove = remove_topic,
    .list = list,
};
