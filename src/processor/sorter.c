/* sorter.c: a radix sort for each lane, runs in a nameless scratch file, and a merge by heap. */
#include "processor/sorter.h"
#include "base/hash.h"
#include "base/io.h"
#include "base/parallel.h"
#include <endian.h>
#include <fcntl.h>

#define RUN_BUFFER (32 * KIB)
#define LANE_MEMORY_MIN (128 * KIB)
#define PREFETCHED ((size_t)32)
#define INSERTION_MAX 24
#define RADIX_DEPTH_MAX 64 /* Bounds the recursion; longer ties go to qsort. */

/* The same in memory and in a run. */
struct record {
    uint32_t key_size, value_size;
    char bytes[];
};

struct entry {
    uint64_t word; /* Eight bytes of the key, from the depth being sorted. */
    const struct record *record;
};

struct run {
    int fd;
    uint64_t at, end;
};

struct lane {
    struct slab records;
    size_t count;
    struct entry *entries; /* Once sorted. */
    int fd;
    uint64_t file_size, total;
    LIST(struct run) runs;
} __attribute__((aligned(64)));

/* One sorted sequence being merged: a lane's entries, or a run. */
struct stream {
    struct pair pair;
    const struct entry *next, *end;
    struct run run;
    struct buffer buffer;
    size_t used;
};

struct merge {
    struct stream *streams, **heap;
    size_t count, live;
};

struct sorter {
    const struct context *context;
    size_t lane_memory;
    struct lane *lanes;
    struct merge merge;
};

static size_t record_size(size_t key_size, size_t value_size) {
    return (sizeof(struct record) + key_size + value_size + 7) & ~(size_t)7;
}

static struct pair record_pair(const struct record *record) {
    return (struct pair){{record->bytes, record->key_size},
                         {record->bytes + record->key_size, record->value_size}};
}

static inline uint64_t word_at(struct str key, size_t depth) {
    if (depth >= key.size) return 0;
    uint64_t word;
    memcpy(&word, key.data + depth, sizeof word); /* Every key has padding behind it. */
    word = be64toh(word);
    return key.size - depth >= 8 ? word : word & ~(UINT64_MAX >> (8 * (key.size - depth)));
}

static inline int compare_keys(struct str a, struct str b) {
    for (size_t depth = 0; depth < 16; depth += 8) {
        uint64_t left = word_at(a, depth), right = word_at(b, depth);
        if (left != right) return left < right ? -1 : 1;
    }
    return str_compare(a, b);
}

static inline int compare_entries(const void *a, const void *b) {
    const struct entry *left = a, *right = b;
    if (left->word != right->word) return left->word < right->word ? -1 : 1;
    return compare_keys(record_pair(left->record).key, record_pair(right->record).key);
}

static void insertion_sort(struct entry *entries, size_t count) {
    for (size_t i = 1; i < count; i++) {
        struct entry entry = entries[i];
        size_t at = i;
        for (; at && compare_entries(&entry, &entries[at - 1]) < 0; at--)
            entries[at] = entries[at - 1];
        entries[at] = entry;
    }
}

static void load_words(struct entry *entries, size_t count, size_t depth) {
    for (size_t i = 0; i < count; i++) {
        if (i + 8 < count) __builtin_prefetch(entries[i + 8].record);
        entries[i].word = word_at(record_pair(entries[i].record).key, depth);
    }
}

/* Splits on the highest eight bits in which the words differ. */
static void radix_sort(struct entry *entries, struct entry *spare, size_t count, size_t depth) {
    uint64_t differing = 0;
    while (count > INSERTION_MAX && depth <= RADIX_DEPTH_MAX) {
        for (size_t i = 1; i < count; i++) differing |= entries[i].word ^ entries[0].word;
        if (differing) break;
        load_words(entries, count, depth += 8);
    }
    if (!differing) {
        if (count > INSERTION_MAX)
            qsort(entries, count, sizeof *entries, compare_entries);
        else
            insertion_sort(entries, count);
        return;
    }
    int shift = MAX(0, 56 - __builtin_clzll(differing));
    uint32_t ends[256] = {0}, start = 0;
    for (size_t i = 0; i < count; i++) ends[entries[i].word >> shift & 255]++;
    for (size_t digit = 0; digit < 256; digit++) {
        uint32_t size = ends[digit];
        ends[digit] = start;
        start += size;
    }
    for (size_t i = 0; i < count; i++) spare[ends[entries[i].word >> shift & 255]++] = entries[i];
    memcpy(entries, spare, count * sizeof *entries);
    start = 0;
    for (size_t digit = 0; digit < 256; start = ends[digit++])
        if (ends[digit] - start > 1) radix_sort(entries + start, spare, ends[digit] - start, depth);
}

/* How many bytes all of the lane's keys start with. */
static size_t list_entries(struct lane *lane) {
    struct str shared = record_pair((const struct record *)lane->records.blocks.items[0].data).key;
    struct entry *entry = lane->entries = pages_alloc(lane->count * sizeof *entry);
    for (size_t i = 0; i < lane->records.blocks.count; i++) {
        const struct slab_block *block = &lane->records.blocks.items[i];
        for (size_t at = 0; at < block->used; entry++) {
            entry->record = (const struct record *)(block->data + at);
            at += record_size(entry->record->key_size, entry->record->value_size);
            size_t same = 0, most = MIN(shared.size, entry->record->key_size);
            while (same < most && shared.data[same] == entry->record->bytes[same]) same++;
            shared.size = same;
        }
    }
    return shared.size;
}

static void lane_sort(struct lane *lane) {
    if (!lane->count) return;
    size_t depth = list_entries(lane);
    struct entry *spare = pages_alloc(lane->count * sizeof *spare);
    load_words(lane->entries, lane->count, depth);
    radix_sort(lane->entries, spare, lane->count, depth);
    pages_free(spare, lane->count * sizeof *spare);
}

static void lane_empty(struct lane *lane) {
    pages_free(lane->entries, lane->count * sizeof *lane->entries);
    slab_release(&lane->records);
    lane->entries = NULL;
    lane->count = 0;
}

static bool stream_fill(struct stream *stream, size_t wanted, struct error *err) {
    if (stream->buffer.size - stream->used >= wanted) return true;
    if (stream->used) buffer_drop(&stream->buffer, stream->used);
    stream->used = 0;
    size_t size = MAX(wanted, RUN_BUFFER - 1) - stream->buffer.size, got;
    size = MIN(size, stream->run.end - stream->run.at);
    if (!io_read_at(stream->run.fd, "a scratch file", buffer_reserve(&stream->buffer, size), size,
                    stream->run.at, &got, err))
        return false;
    stream->run.at += got;
    stream->buffer.size += got;
    return stream->buffer.size >= wanted ||
           error_set(err, ERROR_TEMPORARY, "a scratch file was cut short");
}

/* Leaves a null key at the end. */
static bool stream_next(struct stream *stream, struct error *err) {
    stream->pair.key.data = NULL;
    if (stream->next != stream->end) {
        /* In bursts, since a prefetch far from the others waits alone for its page's address. */
        size_t left = (size_t)(stream->end - stream->next);
        for (size_t i = PREFETCHED; left % PREFETCHED == 0 && i < MIN(left, 2 * PREFETCHED); i++) {
            __builtin_prefetch(stream->next[i].record);
            __builtin_prefetch(stream->next[i].record->bytes + 56);
        }
        stream->pair = record_pair(stream->next++->record);
        return true;
    }
    if (stream->used == stream->buffer.size && stream->run.at == stream->run.end) return true;
    if (!stream_fill(stream, sizeof(struct record), err)) return false;
    const struct record *head = (const struct record *)(stream->buffer.data + stream->used);
    size_t size = record_size(head->key_size, head->value_size);
    if (!stream_fill(stream, size, err)) return false;
    stream->pair = record_pair((const struct record *)(stream->buffer.data + stream->used));
    stream->used += size;
    return true;
}

static void sift_down(struct merge *merge, size_t at) {
    struct stream **heap = merge->heap, *stream = heap[at];
    for (size_t child; (child = 2 * at + 1) < merge->live; at = child) {
        child += child + 1 < merge->live &&
                 compare_keys(heap[child + 1]->pair.key, heap[child]->pair.key) < 0;
        if (compare_keys(heap[child]->pair.key, stream->pair.key) >= 0) break;
        heap[at] = heap[child];
    }
    heap[at] = stream;
}

static bool merge_start(struct merge *merge, const struct run *runs, size_t run_count,
                        const struct lane *lanes, size_t lane_count, struct error *err) {
    *merge = (struct merge){.count = run_count + lane_count};
    merge->streams = xcalloc(merge->count, sizeof *merge->streams);
    merge->heap = xcalloc(merge->count, sizeof *merge->heap);
    for (size_t i = 0; i < merge->count; i++) {
        struct stream *stream = &merge->streams[i];
        if (i >= lane_count)
            stream->run = runs[i - lane_count];
        else if ((stream->next = lanes[i].entries))
            stream->end = stream->next + lanes[i].count;
        if (!stream_next(stream, err)) return false;
        if (stream->pair.key.data) merge->heap[merge->live++] = stream;
    }
    for (size_t i = merge->live; i--;) sift_down(merge, i);
    return true;
}

static bool merge_advance(struct merge *merge, struct error *err) {
    if (!stream_next(merge->heap[0], err)) return false;
    if (!merge->heap[0]->pair.key.data) merge->heap[0] = merge->heap[--merge->live];
    if (merge->live > 1) sift_down(merge, 0);
    return true;
}

static void merge_release(struct merge *merge) {
    for (size_t i = 0; i < merge->count; i++) buffer_release(&merge->streams[i].buffer);
    free(merge->streams);
    free(merge->heap);
    *merge = (struct merge){0};
}

/* The name is removed at once, so that a crash leaves nothing behind. */
static bool open_scratch(const struct sorter *sorter, struct lane *lane, struct error *err) {
    const char *folder = sorter->context->folder;
    char *path = xprintf("%s/spill-%016llx", folder, (unsigned long long)random_u64());
    bool ok = io_make_folders(folder, err) &&
              (lane->fd = io_open(path, O_RDWR | O_CREAT | O_EXCL, err)) >= 0 &&
              io_remove(path, err);
    free(path);
    return ok;
}

/* Writes all of a merge as one more run of `lane`, and releases the merge. */
static bool write_run(const struct sorter *sorter, struct lane *lane, struct merge *merge,
                      struct error *err) {
    bool ok = lane->fd >= 0 || open_scratch(sorter, lane, err);
    struct run run = {lane->fd, lane->file_size, 0};
    struct buffer out = {0};
    while (ok && merge->live) {
        const struct pair *pair = &merge->heap[0]->pair;
        buffer_add(&out, pair->key.data - sizeof(struct record),
                   record_size(pair->key.size, pair->value.size));
        ok = merge_advance(merge, err);
        if (!ok || (merge->live && out.size < 2 * RUN_BUFFER)) continue;
        ok = io_write_at(lane->fd, "a scratch file", buffer_str(&out), lane->file_size, err);
        lane->file_size += out.size;
        out.size = 0;
    }
    run.end = lane->file_size;
    LIST_PUSH(lane->runs, run);
    buffer_release(&out);
    merge_release(merge);
    return ok;
}

static bool lane_spill(const struct sorter *sorter, struct lane *lane, struct error *err) {
    struct merge merge;
    lane_sort(lane);
    bool ok = merge_start(&merge, NULL, 0, lane, 1, err) && write_run(sorter, lane, &merge, err);
    merge_release(&merge);
    lane_empty(lane);
    return ok;
}

struct sorter *sorter_create(const struct context *context, size_t memory) {
    struct sorter *sorter = NEW(struct sorter);
    sorter->context = context;
    sorter->lane_memory = MIN(MAX(memory / context->workers, LANE_MEMORY_MIN), 4096 * MIB);
    sorter->lanes = lanes_alloc(context->workers, sizeof(struct lane));
    for (unsigned i = 0; i < context->workers; i++) sorter->lanes[i].fd = -1;
    return sorter;
}

void sorter_clear(struct sorter *sorter) {
    merge_release(&sorter->merge);
    for (unsigned i = 0; i < sorter->context->workers; i++) {
        struct lane *lane = &sorter->lanes[i];
        lane_empty(lane);
        io_close(lane->fd);
        free(lane->runs.items);
        *lane = (struct lane){.fd = -1};
    }
}

void sorter_destroy(struct sorter *sorter) {
    if (!sorter) return;
    sorter_clear(sorter);
    free(sorter->lanes);
    free(sorter);
}

bool sorter_add(struct sorter *sorter, unsigned worker, struct str key, struct str value,
                struct error *err) {
    if (key.size + value.size > INT32_MAX)
        return error_set(err, ERROR_IRRECOVERABLE, "one record or group is larger than 2 GiB");
    struct lane *lane = &sorter->lanes[worker];
    struct record *record = slab_alloc(&lane->records, record_size(key.size, value.size));
    record->key_size = (uint32_t)key.size;
    record->value_size = (uint32_t)value.size;
    if (key.size) memcpy(record->bytes, key.data, key.size);
    if (value.size) memcpy(record->bytes + key.size, value.data, value.size);
    lane->total++;
    size_t held = lane->records.size + ++lane->count * 2 * sizeof(struct entry);
    return held <= sorter->lane_memory || lane_spill(sorter, lane, err);
}

struct slab *sorter_slab(struct sorter *sorter, unsigned worker) {
    return &sorter->lanes[worker].records;
}

uint64_t sorter_count(const struct sorter *sorter) {
    uint64_t count = 0;
    for (unsigned i = 0; i < sorter->context->workers; i++) count += sorter->lanes[i].total;
    return count;
}

/* A lane that has spilled ends up with few enough runs for their buffers to fit its memory. */
static bool finish_lane(void *argument, unsigned worker, struct error *err) {
    const struct sorter *sorter = argument;
    struct lane *lane = &sorter->lanes[worker];
    if (!lane->runs.count)
        lane_sort(lane);
    else if (lane->count && !lane_spill(sorter, lane, err))
        return false;
    size_t most = MAX(8, sorter->lane_memory / (2 * RUN_BUFFER));
    while (lane->runs.count > most) {
        struct merge merge;
        size_t taken = MIN(most, lane->runs.count - most + 1);
        bool ok = merge_start(&merge, lane->runs.items, taken, NULL, 0, err) &&
                  write_run(sorter, lane, &merge, err);
        merge_release(&merge);
        if (!ok) return false;
        lane->runs.count -= taken;
        memmove(lane->runs.items, lane->runs.items + taken, lane->runs.count * sizeof(struct run));
    }
    return true;
}

bool sorter_sort(struct sorter *sorter, struct error *err) {
    unsigned workers = sorter->context->workers;
    if (!for_each_worker(workers, sorter_count(sorter), finish_lane, sorter, err)) return false;
    LIST(struct run) runs = {0};
    for (unsigned i = 0; i < workers; i++)
        for (size_t j = 0; j < sorter->lanes[i].runs.count; j++)
            LIST_PUSH(runs, sorter->lanes[i].runs.items[j]);
    bool ok = merge_start(&sorter->merge, runs.items, runs.count, sorter->lanes, workers, err);
    free(runs.items);
    return ok;
}

const struct pair *sorter_peek(const struct sorter *sorter) {
    return sorter->merge.live ? &sorter->merge.heap[0]->pair : NULL;
}

bool sorter_advance(struct sorter *sorter, struct error *err) {
    return merge_advance(&sorter->merge, err);
}

struct spread_task {
    bool (*task)(void *argument, unsigned worker, struct error *err);
    void *argument;
    struct error *errors; /* One for each worker; without a class unless it failed. */
};

static void run_task(void *argument, unsigned worker) {
    struct spread_task *spread = argument;
    if (spread->task(spread->argument, worker, &spread->errors[worker]))
        spread->errors[worker].error_class = ERROR_NONE;
}

bool for_each_worker(unsigned workers, uint64_t items,
                     bool (*task)(void *argument, unsigned worker, struct error *err),
                     void *argument, struct error *err) {
    bool ok = true;
    if (items < PARALLEL_ITEMS_MIN) {
        for (unsigned i = 0; ok && i < workers; i++) ok = task(argument, i, err);
        return ok;
    }
    struct spread_task spread = {task, argument, xcalloc(workers, sizeof(struct error))};
    parallel_run(workers, run_task, &spread);
    for (unsigned i = 0; ok && i < workers; i++)
        if (!(ok = !spread.errors[i].error_class)) *err = spread.errors[i];
    free(spread.errors);
    return ok;
}
