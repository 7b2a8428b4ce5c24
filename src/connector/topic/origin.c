/* origin.c: the `kafka` and `topic` origins. The state is each partition's next offset. */
#include "stage/origin.h"
#include "base/text.h"
#include "connector/topic/place.h"
#include "record/time.h"
#include "stage/formats.h"
#include <inttypes.h>

#define STREAMING_BATCH_BYTES (32 * MIB)
#define LAYOUT_EVERY_MS 2000
#define SILENCE_MS 30000

enum start { START_FROM_START, START_FROM_END, START_TIME };

struct config {
    struct topic_place place;
    const struct doc *start;
    const char *group;
    int format;
    enum start start_kind;
    int64_t start_value;
};

struct partition {
    int64_t next; /* -1 for another share's. */
    int64_t high; /* As last seen; in a batch that catches up, where it ends. */
    bool ready;
};

/* Only `claim` touches this while a batch runs, but for each worker's decoder. */
struct origin {
    const struct config *config;
    const struct context *context;
    const struct topic_driver *driver;
    void *handle;
    struct decoder **decoders;
    LIST(struct partition) partitions;
    int64_t layout_ms;
    size_t turn;
    uint64_t records_left, bytes_left;
    int64_t deadline_ms, silent_ms; /* The second: waited since a ready partition gave anything. */
    uint32_t capacity; /* Follows the records' size, so that a piece is about PIECE_BYTES. */
    bool tracked, catches_up;
};

static bool read_start(struct config *config, struct error *err) {
    const struct doc *start = config->start,
                     *item = doc_is(start, DOC_MAP) && start->count == 1 ? start->items[0] : NULL;
    const char *word = start ? doc_text(start, "") : "earliest", *key = item ? item->key : "";
    config->start_kind = !strcmp(key, "time")                                  ? START_TIME
                         : !strcmp(key, "from_end") || !strcmp(word, "latest") ? START_FROM_END
                                                                               : START_FROM_START;
    if (!strcmp(word, "earliest") || !strcmp(word, "latest")) return true;
    config->start_value = doc_int(item, -1);
    int64_t time_us;
    if (config->start_kind == START_TIME && config->start_value < 0 &&
        time_parse(str_of(doc_text(item, "")), &time_us))
        config->start_value = time_us / 1000;
    if (config->start_value >= 0 &&
        (config->start_kind != START_FROM_START || !strcmp(key, "from_start")))
        return true;
    return doc_error(
        start, err,
        "\"start\" takes earliest, latest, {time: T}, {from_start: N} or {from_end: N}");
}

static bool configure(struct config *config, bool is_kafka, struct setup *setup,
                      struct error *err) {
    if (config->format == FORMAT_CSV)
        return doc_error(doc_get(setup->body, "format"), err,
                         "a topic's format is json, text or bytes");
    setup->fixes_start = true;
    return read_start(config, err) && topic_place_configure(&config->place, is_kafka, setup, err);
}

static bool configure_topic(void *config, struct setup *setup, struct error *err) {
    return configure(config, false, setup, err);
}

static bool configure_kafka(void *config, struct setup *setup, struct error *err) {
    return configure(config, true, setup, err);
}

static bool save(struct origin *origin, struct error *err) {
    struct buffer bytes = {0};
    for (size_t i = 0; i < origin->partitions.count; i++)
        buffer_put_int(&bytes, origin->partitions.items[i].next);
    bool ok = space_put(origin->context->state, str_of(origin->config->place.topic),
                        buffer_str(&bytes), err);
    buffer_release(&bytes);
    return ok;
}

static bool load_offsets(struct origin *origin, struct space *state, struct error *err) {
    struct buffer bytes = {0};
    bool found, ok = space_get(state, str_of(origin->config->place.topic), &bytes, &found, err);
    for (struct cursor cursor = cursor_of(buffer_str(&bytes)); cursor_more(&cursor);)
        LIST_PUSH(origin->partitions, (struct partition){.next = cursor_int(&cursor), .high = -1});
    buffer_release(&bytes);
    return ok;
}

static bool find_start(struct origin *origin, int32_t partition, int64_t *next, struct error *err) {
    const struct config *config = origin->config;
    int64_t low, high;
    if (!origin->driver->ends(origin->handle, partition, &low, &high, err)) return false;
    int64_t steps = MIN(config->start_value, high - low);
    *next = config->start_kind == START_FROM_END ? high - steps : low + steps;
    if (config->start_kind != START_TIME) return true;
    if (!origin->driver->find_time(origin->handle, partition, config->start_value, next, err))
        return false;
    if (*next < 0) *next = high;
    return true;
}

/* `start` is for the partitions that were there at first. All of a later one is new. */
static bool follow_layout(struct origin *origin, struct error *err) {
    unsigned count;
    bool first = !origin->partitions.count;
    if (!origin->driver->partitions(origin->handle, &count, err)) return false;
    origin->layout_ms = clock_steady_ms();
    for (size_t i = origin->partitions.count; i < count; i++) {
        bool ours = i % origin->context->shares == origin->context->share;
        LIST_PUSH(origin->partitions, (struct partition){.next = ours ? 0 : -1, .high = -1});
        if (first && ours &&
            !find_start(origin, (int32_t)i, &origin->partitions.items[i].next, err))
            return false;
    }
    return !first || save(origin, err);
}

/* Offsets mean nothing in another topic of the same name, even where it is long enough. */
static bool check_identity(struct origin *origin, struct error *err) {
    if (!origin->driver->identify) return true;
    const char *topic = origin->config->place.topic;
    struct space *identities = space_child(origin->context->state, "identities");
    struct buffer saved = {0}, now = {0};
    int64_t identity = 0;
    bool found = false, ok = origin->driver->identify(origin->handle, &identity, err) &&
                             space_get(identities, str_of(topic), &saved, &found, err);
    buffer_put_int(&now, identity);
    if (ok && !found) ok = space_put(identities, str_of(topic), buffer_str(&now), err);
    if (ok && found && !str_equal(buffer_str(&saved), buffer_str(&now)))
        ok = error_set(err, ERROR_IRRECOVERABLE,
                       "the topic \"%s\" was made anew since its offsets were saved", topic) ||
             error_hint(err, "`weir reset` starts again.");
    buffer_release(&saved);
    buffer_release(&now);
    return ok;
}

static bool open_origin(const void *settings, const struct context *context, void **self,
                        struct error *err) {
    const struct config *config = settings;
    struct origin *origin = *self = NEW(struct origin);
    *origin = (struct origin){.config = config,
                              .context = context,
                              .driver = config->place.target.driver,
                              .capacity = 256};
    origin->decoders = xcalloc(context->workers, sizeof(struct decoder *));
    char *group = config->group ? xstrdup(config->group) : xprintf("weir.%s", context->pipeline);
    origin->handle = origin->driver->open(
        &config->place.target,
        &(struct topic_use){.group = context->preview ? NULL : group, .bell = context->bell}, err);
    free(group);
    return origin->handle && check_identity(origin, err) &&
           load_offsets(origin, context->state, err) && follow_layout(origin, err);
}

static void close_origin(void *self) {
    struct origin *origin = self;
    if (origin->handle) origin->driver->close(origin->handle);
    for (unsigned i = 0; i < origin->context->workers; i++) decoder_free(origin->decoders[i]);
    free(origin->decoders);
    free(origin->partitions.items);
    free(origin);
}

static bool poll_partition(struct origin *origin, int32_t number, bool resumed, struct error *err) {
    struct partition *partition = &origin->partitions.items[number];
    int64_t low, high;
    if (partition->next < 0) return true;
    if (!origin->tracked && !find_start(origin, number, &partition->next, err)) return false;
    if (origin->catches_up && (!resumed || partition->high < 0) &&
        !origin->driver->ends(origin->handle, number, &low, &partition->high, err))
        return false;
    if (origin->catches_up) {
        partition->ready =
            resumed ? partition->next < partition->high : partition->next != partition->high;
        return true;
    }
    if (!origin->driver->peek(origin->handle, number, partition->next, &partition->ready, &high,
                              err))
        return false;
    if (high >= 0) partition->high = high;
    return true;
}

/* A driver that reads ahead does so once it has been asked. */
static bool start_fetching(struct origin *origin, int32_t number, struct error *err) {
    return origin->driver->peek(origin->handle, number, origin->partitions.items[number].next,
                                &(bool){false}, &(int64_t){0}, err);
}

static bool poll_origin(void *self, struct poll *poll, struct error *err) {
    struct origin *origin = self;
    origin->tracked = poll->tracked;
    origin->catches_up = origin->context->batch->last || !poll->tracked;
    origin->records_left = poll->limit;
    origin->deadline_ms = poll->deadline_ms;
    origin->silent_ms = 0;
    origin->bytes_left =
        origin->context->streaming && poll->tracked ? STREAMING_BATCH_BYTES : UINT64_MAX;
    if (clock_steady_ms() - origin->layout_ms >= LAYOUT_EVERY_MS && !follow_layout(origin, err))
        return false;
    for (size_t i = 0; i < origin->partitions.count; i++) {
        if (!poll_partition(origin, (int32_t)i, poll->resumed, err)) return false;
        poll->fresh |= origin->partitions.items[i].ready;
    }
    /* Only now, since a question about an end would wait behind a fetch. */
    for (size_t i = 0; origin->catches_up && i < origin->partitions.count; i++)
        if (origin->partitions.items[i].ready && !start_fetching(origin, (int32_t)i, err))
            return false;
    poll->fresh |= !poll->tracked;
    return true;
}

static bool skip_lost(struct origin *origin, struct piece *piece, struct fetch *fetch,
                      struct error *err) {
    const char *topic = origin->config->place.topic;
    int64_t low, high;
    if (!origin->driver->ends(origin->handle, fetch->partition, &low, &high, err)) return false;
    if (fetch->next > high) {
        error_set(err, ERROR_IRRECOVERABLE,
                  "%s[%d] ends at offset %" PRId64 ", before the saved offset %" PRId64
                  ": the topic was made anew, or lost records",
                  topic, fetch->partition, high, fetch->next);
        return error_hint(err, "`weir reset` starts again.");
    }
    if (fetch->next >= low)
        return error_set(err, ERROR_TEMPORARY, "%s[%d] refused the offset %" PRId64, topic,
                         fetch->partition, fetch->next);
    piece_report_loss(
        piece, arena_printf(piece->arena, "%s[%d]@%" PRId64, topic, fetch->partition, fetch->next),
        "offsets %" PRId64 " to %" PRId64 " were deleted before they were read", fetch->next,
        low - 1);
    fetch->next = low;
    return true;
}

static bool fetch_from(struct origin *origin, struct piece *piece, int32_t number,
                       struct fetch *fetch, struct error *err) {
    struct partition *partition = &origin->partitions.items[number];
    *fetch = fetch_start(piece->arena, number, partition->next,
                         (uint32_t)MIN(origin->capacity, origin->records_left));
    if (!origin->driver->fetch(origin->handle, fetch, err) ||
        (fetch->out_of_range && !skip_lost(origin, piece, fetch, err)))
        return false;
    if (partition->ready && fetch->next != partition->next) origin->silent_ms = 0;
    partition->next = fetch->next;
    /* A batch stops at the end that its poll saw, or a steady stream would never let it end. */
    partition->ready = partition->next < partition->high && (origin->catches_up || fetch->count);
    return !fetch->out_of_range || start_fetching(origin, number, err);
}

/* Partitions take turns, so that none starves. -1 once none is ready. */
static int32_t next_ready(struct origin *origin) {
    for (size_t i = 0; i < origin->partitions.count; i++) {
        size_t number = origin->turn++ % origin->partitions.count;
        if (origin->partitions.items[number].ready) return (int32_t)number;
    }
    return -1;
}

/* The partition to fetch from, or -1 at the end of the batch. */
static bool choose(struct origin *origin, int32_t *number, struct error *err) {
    int32_t ready = *number = next_ready(origin);
    if (ready < 0 || !origin->driver->upcoming) return true;
    do {
        if (*origin->context->aborted || origin->silent_ms > SILENCE_MS)
            return error_set(err, ERROR_TEMPORARY, "reading %s[%d] timed out",
                             origin->config->place.topic, ready);
        int64_t started_ms = clock_steady_ms();
        *number = origin->driver->upcoming(origin->handle, origin->catches_up);
        origin->silent_ms += clock_steady_ms() - started_ms;
    } while (*number < 0 && origin->catches_up);
    for (size_t i = 0; *number < 0 && i < origin->partitions.count; i++)
        origin->partitions.items[i].ready = false;
    return true;
}

static bool claim(void *self, struct piece *piece, bool *done, struct error *err) {
    struct origin *origin = self;
    struct fetch *fetch = piece->claim = ARENA_NEW(piece->arena, struct fetch);
    for (int32_t number = 0;
         number >= 0 && !fetch->count && origin->records_left && origin->bytes_left;)
        if (!choose(origin, &number, err) ||
            (number >= 0 && !fetch_from(origin, piece, number, fetch, err)))
            return false;
    *done = !fetch->count;
    origin->records_left -= fetch->count;
    origin->bytes_left -= MIN(origin->bytes_left, fetch->bytes + 16 * (size_t)fetch->count);
    if (fetch->count && clock_steady_ms() >= origin->deadline_ms) origin->bytes_left = 0;
    if (fetch->count)
        origin->capacity =
            (uint32_t)MIN(PIECE_BYTES * fetch->count / (fetch->bytes + 1) + 1, CHUNK_ROWS);
    piece->bytes = fetch->bytes;
    return true;
}

static void emit(struct decoder *decoder, const struct config *config, struct piece *piece,
                 struct source *source, uint32_t count) {
    struct decoded decoded;
    decode_values(decoder, (enum format)config->format, count, piece->arena, source, &decoded);
    piece_emit_decoded(piece, &decoded);
}

static bool load(void *self, struct piece *piece, struct error *err UNUSED) {
    const struct origin *origin = self;
    const struct fetch *fetch = piece->claim;
    struct decoder **decoder = &origin->decoders[piece->worker];
    if (!*decoder) *decoder = decoder_new(NULL, origin->context->needs);
    struct source *source = ARENA_NEW(piece->arena, struct source);
    *source = (struct source){.topic = origin->config->place.topic,
                              .ingested_us = origin->context->batch->started_us,
                              .raw = fetch->values,
                              .offsets = fetch->offsets,
                              .messages = fetch->messages};
    emit(*decoder, origin->config, piece, source, fetch->count);
    return true;
}

static void show_progress(void *self) {
    const struct origin *origin = self;
    if (!origin->driver->show_progress || !origin->tracked) return;
    int64_t *next = xcalloc(origin->partitions.count, sizeof *next);
    for (size_t i = 0; i < origin->partitions.count; i++)
        next[i] = origin->partitions.items[i].next;
    origin->driver->show_progress(origin->handle, next, (unsigned)origin->partitions.count);
    free(next);
}

static bool finish(void *self, struct outcome *outcome, struct error *err) {
    struct origin *origin = self;
    for (size_t i = 0; i < origin->partitions.count; i++)
        outcome->more |= origin->partitions.items[i].ready;
    /* Only the markers of transactions were passed, which needs no checkpoint. */
    if (origin->bytes_left == STREAMING_BATCH_BYTES) show_progress(origin);
    return !origin->tracked || save(origin, err);
}

static bool status(const void *settings, void *self, struct space *state, struct arena *arena,
                   struct doc *out, struct error *err) {
    const struct config *config = settings;
    struct origin saved = {.config = config, .driver = config->place.target.driver},
                  *origin = self ? self : &saved;
    bool ok = self || load_offsets(&saved, state, err), known = true;
    if (ok && !self && !config->place.target.brokers)
        saved.handle =
            saved.driver->open(&config->place.target, &(struct topic_use){0}, &(struct error){0});
    struct doc *offsets = doc_set_map(arena, out, "offset"),
               *lags = doc_set_map(arena, out, "lags");
    int64_t total = 0;
    for (size_t i = 0; ok && i < origin->partitions.count; i++) {
        int64_t next = origin->partitions.items[i].next, high = origin->partitions.items[i].high,
                low;
        if (next < 0) continue;
        if (saved.handle) ok = saved.driver->ends(saved.handle, (int32_t)i, &low, &high, err);
        const char *key = arena_printf(arena, "%zu", i);
        doc_set_int(arena, offsets, key, next);
        doc_set(arena, lags, key, high < 0 ? NULL : doc_new_int(arena, MAX(high - next, 0)));
        known &= high >= 0;
        total += MAX(high - next, 0);
    }
    doc_set_text(arena, out, "topic", config->place.topic);
    if (known && origin->partitions.count) doc_set_int(arena, out, "lag", total);
    if (saved.handle) saved.driver->close(saved.handle);
    free(saved.partitions.items);
    return ok;
}

static bool reread(const void *config, struct space *state UNUSED, struct piece *piece,
                   const struct source *source, struct error *err UNUSED) {
    static const struct needs whole = {.all = true, .verbatim = true};
    struct source *copy = ARENA_NEW(piece->arena, struct source);
    *copy = *source;
    struct decoder *decoder = decoder_new(NULL, &whole);
    emit(decoder, config, piece, copy, 1);
    decoder_free(decoder);
    return true;
}

static const struct option_spec reading_options[] = {
    {OPTION(struct config, start, OPTION_ANY), .harmless = true,
     .help = "Where a new pipeline starts: earliest (the default), latest, {time: T}, {from_start: "
             "N} or {from_end: N}."},
    {OPTION(struct config, format, OPTION_CHOICE), .choices = format_names, .fallback = "json",
     .help = "Of the values: json, text (the field `line`) or bytes (the field `value`)."},
    {0},
};

#define TOPIC_ORIGIN_CALLS                                                                         \
    .poll = poll_origin, .feed = {claim, load, NULL}, .finish = finish,                            \
    .completed = show_progress, .status = status, .reread = reread

const struct origin_type origin_topic = {
    .stage = {.name = "topic",
              .summary =
                  "Reads an embedded topic, or with a server's --brokers, a topic of that Kafka.",
              .example = "topic:\n  topic: clicks\n  start: latest\n",
              .options = (const struct option_spec[]){{.include = topic_place_options},
                                                      {.include = reading_options},
                                                      {0}},
              .config_size = sizeof(struct config),
              .configure = configure_topic,
              .open = open_origin,
              .close = close_origin},
    TOPIC_ORIGIN_CALLS,
};

const struct origin_type origin_kafka = {
    .stage = {.name = "kafka",
              .summary = "Reads the committed records of a Kafka topic.",
              .example = "kafka:\n  brokers: localhost:9092\n  topic: clicks\n",
              .options =
                  (const struct option_spec[]){{.include = kafka_place_options},
                                               {.include = reading_options},
                                               {OPTION(struct config, group, OPTION_TEXT),
                                                .harmless = true,
                                                .help = "The consumer group in which lag tools see "
                                                        "its progress. Default: weir.PIPELINE."},
                                               {0}},
              .config_size = sizeof(struct config),
              .configure = configure_kafka,
              .open = open_origin,
              .close = close_origin},
    TOPIC_ORIGIN_CALLS,
};
