/* origin.c: the `file` origin. A poll surveys the files and queues those with something new; the
 * feed visits them in turn; `finish` saves the entries that changed. */
#include "stage/origin.h"
#include "base/hash.h"
#include "base/io.h"
#include "base/log.h"
#include "base/text.h"
#include "connector/file/glob.h"
#include "connector/file/reading.h"
#include "connector/file/survey.h"
#include <errno.h>
#include <fcntl.h>

#define STATUS_FILES_MAX 1000

struct file_config {
    const char *path;
    struct read_options read;
    struct whereabouts where;
};

static const struct option_spec options[] = {
    {OPTION(struct file_config, path, OPTION_PATH), .required = true, .bare = true,
     .harmless = true,
     .help =
         "A file, a folder, or a pattern with `*`, `?` and `[a-z]`; `**` descends into folders."},
    {.include = read_option_table, .offset = offsetof(struct file_config, read)},
    {0},
};

/* A file that is open in this batch. */
struct visit {
    struct reading reading;
    struct known_file *file;
    uint64_t size;           /* Nothing past this is read. */
    struct fingerprint head; /* As it began when it was opened. */
    uint64_t offset;
    bool left; /* No more is claimed from it. */
    struct visit *next;
};

/* While the feed runs, all but `decoders` is under the feed's lock. */
struct tailer {
    const struct file_config *config;
    const struct context *context;
    struct whereabouts where;
    struct decoders decoders;
    struct roster roster;
    struct survey survey;
    LIST(struct known_file *) queue;
    size_t next;
    uint64_t queued_bytes;
    struct visit *visits; /* Newest first. Only the first may not have been left. */
    uint64_t limit, listing_hash;
    enum tail tail;
    bool tracked, moved, surveyed, warned;
};

static bool configure(void *opaque, struct setup *setup, struct error *err) {
    struct file_config *config = opaque;
    config->where = (struct whereabouts){.pattern = config->path,
                                         .folder = setup->folder,
                                         .data_dir = setup->environment->data_dir,
                                         .written = setup->written};
    setup->local = true;
    setup->target = arena_printf(setup->arena, "file:%s", config->path);
    return read_options_check(&config->read, err) || doc_place(setup->body, err);
}

static bool open_tailer(const void *opaque, const struct context *context, void **self,
                        struct error *err) {
    const struct file_config *config = opaque;
    struct tailer *tailer = *self = NEW(struct tailer);
    tailer->config = config;
    tailer->context = context;
    tailer->where = config->where;
    tailer->where.pipeline = context->pipeline;
    tailer->decoders = decoders_make(&config->read, context);
    return roster_load(&tailer->roster, context->state, err);
}

static void end_visit(struct tailer *tailer, struct visit *visit) {
    struct visit **link = &tailer->visits;
    while (*link != visit) link = &(*link)->next;
    *link = visit->next;
    reader_free(visit->reading.reader);
    free(visit->reading.dialect);
    io_close(visit->reading.fd);
    free(visit);
}

static void close_tailer(void *self) {
    struct tailer *tailer = self;
    while (tailer->visits) end_visit(tailer, tailer->visits);
    decoders_release(&tailer->decoders);
    roster_release(&tailer->roster);
    survey_release(&tailer->survey);
    free(tailer->queue.items);
    free(tailer);
}

static bool check_matches(struct tailer *tailer, struct error *err) {
    const char *path = tailer->config->path;
    if (tailer->survey.matches || tailer->roster.files.count) return true;
    bool awaited = !tailer->context->batch->last;
    if (!glob_has_wildcard(path) && !io_exists(path) && !(awaited && tailer->tracked)) {
        error_set(err, awaited ? ERROR_TEMPORARY : ERROR_IRRECOVERABLE, "there is no file %s",
                  path);
        return error_hint(err, "A relative path starts at the pipeline file's folder.");
    }
    if (!tailer->warned) log_warning(tailer->context->pipeline, "no file matches %s yet", path);
    tailer->warned = true;
    return true;
}

static bool fill_queue(struct tailer *tailer, bool *changed, struct error *err) {
    if (!tailer->tracked) roster_release(&tailer->roster);
    survey_release(&tailer->survey);
    tailer->queue.count = tailer->next = tailer->queued_bytes = 0;
    if (!survey_files(&tailer->where, &tailer->roster, &tailer->survey, err)) return false;
    tailer->surveyed = true;
    uint64_t hash = 1;
    for (size_t i = 0; i < tailer->roster.files.count; i++) {
        struct known_file *file = tailer->roster.files.items[i];
        if (!file->due) continue;
        LIST_PUSH(tailer->queue, file);
        tailer->queued_bytes += file->unread;
        hash = checksum((struct str){(const char *)&file->stamp, sizeof file->stamp}, hash);
    }
    *changed = hash != tailer->listing_hash;
    tailer->listing_hash = hash;
    return check_matches(tailer, err);
}

static bool poll_files(void *self, struct poll *poll, struct error *err) {
    struct tailer *tailer = self;
    tailer->limit = poll->limit;
    tailer->tracked = poll->tracked;
    tailer->tail = tailer->context->batch->last || !poll->tracked ? TAIL_IF_WHOLE : TAIL_WAIT;
    /* Files that are queued come first, so that small batches do not each list the folders. */
    bool queued = poll->tracked && tailer->next < tailer->queue.count, changed = false;
    if (!queued && !fill_queue(tailer, &changed, err)) return false;
    tailer->moved = tailer->survey.moved || tailer->survey.losses.count;
    poll->fresh = poll->tracked ? tailer->moved || tailer->next < tailer->queue.count : changed;
    if (poll->limit == UINT64_MAX && !queued) poll->total_bytes = tailer->queued_bytes;
    return true;
}

static bool read_visited(void *self, uint64_t offset, char *out, size_t size, size_t *got,
                         struct error *err) {
    const struct visit *visit = self;
    size = MIN(size, visit->size - MIN(offset, visit->size));
    return io_read_at(visit->reading.fd, visit->reading.name, out, size, offset, got, err);
}

static bool still_holds(const struct visit *visit, struct fingerprint print, bool *same,
                        struct error *err) {
    struct fingerprint now;
    if (!fingerprint_take(visit->reading.fd, visit->reading.name, print.length, &now, same, err))
        return false;
    *same = *same && (!print.length || (now.head == print.head && now.tail == print.tail));
    return true;
}

/* *same is false if the file was rotated since the survey, which the next one will sort out. */
static bool open_visit(struct tailer *tailer, struct visit *visit, bool *same, struct error *err) {
    const struct known_file *file = visit->file;
    char *path = path_resolve(tailer->where.folder, file->name);
    int fd = visit->reading.fd = io_open(path, O_RDONLY, err);
    free(path);
    struct stamp stamp;
    *same = fd >= 0 && stamp_take(fd, "", &stamp) && stamp_same_file(&stamp, &file->stamp);
    if (!*same) return fd >= 0 || err->status == ENOENT;
    visit->size = file->stamp.size;
    if (!fingerprint_take(fd, file->name, MIN(visit->size, PRINT_BYTES), &visit->head, same, err))
        return false;
    return !*same || stamp_unchanged(&stamp, &file->stamp) ||
           still_holds(visit, file->print, same, err);
}

static bool start_reader(struct tailer *tailer, struct visit *visit, struct error *err) {
    const struct known_file *file = visit->file;
    struct reading *reading = &visit->reading;
    reading->reader = reader_new(&tailer->config->read, file->name, true, read_visited, visit);
    if (!file->offset) {
        if (!reader_detect(reading->reader, tailer->tail, &reading->dialect, err)) return false;
        if (reading->dialect) reading->lines = reading->dialect->start_lines;
        return true;
    }
    if (!(reading->dialect = dialect_unpack(buffer_str(&file->dialect))))
        return error_set(err, ERROR_IRRECOVERABLE,
                         "the saved format of %s is damaged, or from a newer release", file->name);
    reading->dialect->compressed = file->compressed;
    reading->lines = file->lines;
    reader_resume(reading->reader, reading->dialect, file->offset);
    return true;
}

/* Notes how far the visit came. `stopped` is at the limit, rather than at the end of the file. */
static bool leave(struct tailer *tailer, struct visit *visit, bool stopped, struct error *err) {
    struct known_file *file = visit->file;
    const struct dialect *dialect = visit->reading.dialect;
    bool plain = !dialect || dialect_is_plain(dialect), whole = true, same = true;
    bool waiting = !stopped && reader_is_waiting(visit->reading.reader);
    if (waiting && tailer->tail != TAIL_WAIT)
        log_warning(tailer->context->pipeline,
                    "%s ends in the middle of a record, which waits for the rest", file->name);
    uint64_t covered = plain ? visit->offset : visit->size;
    if (visit->offset && (visit->offset != file->offset || covered != file->print.length)) {
        tailer->moved = true;
        if (covered == visit->head.length)
            file->print = visit->head;
        else if (!fingerprint_take(visit->reading.fd, file->name, covered, &file->print, &whole,
                                   err) ||
                 !still_holds(visit, visit->head, &same, err))
            return false;
        if (!whole || !same)
            return error_set(err, ERROR_TEMPORARY, "%s was truncated while it was read",
                             file->name);
        if (!file->offset) {
            file->dialect.size = 0;
            dialect_pack(&file->dialect, dialect);
            file->compressed = dialect->compressed;
        }
        file->offset = visit->offset;
    }
    /* How much of a compressed file is left is not known, only that some is. */
    file->unread = !stopped && !waiting ? 0 : plain ? visit->size - visit->offset : visit->size;
    file->due = stopped && file->unread;
    /* What an earlier batch saved as unread has turned out to be nothing. */
    tailer->moved |= !file->unread && !file->dirty;
    roster_touch(&tailer->roster, file);
    tailer->next += !file->due;
    visit->left = true;
    if (visit->reading.pieces) return true;
    file->lines = visit->reading.lines;
    end_visit(tailer, visit);
    return true;
}

static bool start_visit(struct tailer *tailer, struct error *err) {
    struct known_file *file = tailer->queue.items[tailer->next];
    struct visit *visit = NEW(struct visit);
    *visit = (struct visit){.reading = {.name = file->name},
                            .file = file,
                            .offset = file->offset,
                            .next = tailer->visits};
    tailer->visits = visit;
    bool same;
    if (!open_visit(tailer, visit, &same, err)) return false;
    if (same)
        return start_reader(tailer, visit, err) &&
               (visit->reading.dialect || leave(tailer, visit, false, err));
    if (!tailer->tracked)
        return error_set(err, ERROR_TEMPORARY, "%s was replaced while it was read", file->name);
    tailer->next++;
    tailer->surveyed = false;
    end_visit(tailer, visit);
    return true;
}

static void report_losses(struct tailer *tailer, struct piece *piece) {
    for (size_t i = 0; i < tailer->survey.losses.count; i++) {
        struct loss loss = tailer->survey.losses.items[i];
        piece_report_loss(piece, loss.name, "%s was deleted or truncated with up to %s unread",
                          loss.name, show_size(loss.bytes).text);
    }
    survey_release(&tailer->survey);
}

static bool claim(void *self, struct piece *piece, bool *done, struct error *err) {
    struct tailer *tailer = self;
    report_losses(tailer, piece);
    while (!(*done = !tailer->limit || tailer->next == tailer->queue.count)) {
        struct visit *visit = tailer->visits;
        if (!visit || visit->left) {
            if (!start_visit(tailer, err)) return false;
            continue;
        }
        struct block block;
        if (!reading_claim(&visit->reading, piece, tailer->limit, tailer->tail, &block, err))
            return false;
        if (block.end == block.offset) {
            if (!leave(tailer, visit, false, err)) return false;
            continue;
        }
        visit->offset = block.end;
        if (tailer->limit != UINT64_MAX) tailer->limit -= block.records;
        return tailer->limit || leave(tailer, visit, true, err);
    }
    return true;
}

static bool load(void *self, struct piece *piece, struct error *err) {
    return reading_load(&((struct tailer *)self)->decoders, piece, err);
}

static void settle(void *self, struct piece *piece) {
    struct visit *visit = (struct visit *)reading_settle(piece);
    if (!visit || !visit->left || visit->reading.pieces) return;
    visit->file->lines = visit->reading.lines;
    end_visit(self, visit);
}

static bool finish(void *self, struct outcome *outcome, struct error *err) {
    struct tailer *tailer = self;
    if (!tailer->tracked) return true;
    bool queued = tailer->next < tailer->queue.count;
    /* A file that moved under the batch is found again by the next survey. */
    *outcome = (struct outcome){tailer->moved, queued || !tailer->surveyed};
    return !tailer->moved || roster_save(&tailer->roster, tailer->context->state, !queued, err);
}

/* Lists the files that are behind first, and then the newest. */
static void describe_roster(const struct roster *roster, struct arena *arena, struct doc *out) {
    struct doc *offsets = doc_set_map(arena, out, "offset");
    uint64_t lag = 0, count = 0;
    for (size_t i = 0; i < roster->files.count; i++) {
        lag += roster->files.items[i]->unread;
        count += !roster->files.items[i]->gone_ms;
    }
    for (int behind = 1; behind >= 0; behind--)
        for (size_t i = roster->files.count; i-- && offsets->count < STATUS_FILES_MAX;) {
            const struct known_file *file = roster->files.items[i];
            if (file->gone_ms || (file->unread > 0) != behind) continue;
            struct doc *offset = doc_new_int(arena, (int64_t)file->offset);
            offset->key = arena_strdup(arena, file->name);
            doc_push(arena, offsets, offset);
        }
    doc_set_int(arena, out, "lag", (int64_t)lag);
    doc_set_text(arena, out, "lag_unit", "bytes");
    doc_set_int(arena, out, "files", (int64_t)count);
}

static bool status(const void *config, void *self, struct space *state, struct arena *arena,
                   struct doc *out, struct error *err) {
    if (self) {
        describe_roster(&((struct tailer *)self)->roster, arena, out);
        return true;
    }
    struct roster roster = {0};
    struct survey survey = {0};
    struct error ignored;
    bool ok = roster_load(&roster, state, err);
    bool seen = ok && survey_files(&((const struct file_config *)config)->where, &roster, &survey,
                                   &ignored);
    if (ok) describe_roster(&roster, arena, out);
    if (!seen) doc_set(arena, out, "lag", doc_new(arena, DOC_NULL));
    survey_release(&survey);
    roster_release(&roster);
    return ok;
}

/* That of the newest file of this name, or of what it has been rotated to. */
static bool find_dialect(struct space *state, const char *name, struct dialect **dialect,
                         struct error *err) {
    struct roster roster = {0};
    bool ok = roster_load(&roster, state, err);
    const struct known_file *best = NULL;
    for (size_t i = 0; ok && name && i < roster.files.count; i++) {
        const struct known_file *file = roster.files.items[i];
        if (file->dialect.size && str_starts(str_of(file->name), str_of(name)) &&
            (!best || strlen(file->name) <= strlen(best->name)))
            best = file;
    }
    *dialect = best ? dialect_unpack(buffer_str(&best->dialect)) : NULL;
    roster_release(&roster);
    return ok;
}

static bool reread(const void *opaque, struct space *state, struct piece *piece,
                   const struct source *rejected, struct error *err) {
    static const struct needs whole = {.all = true, .verbatim = true};
    const struct file_config *config = opaque;
    struct dialect *dialect = NULL;
    if (rejected->raw_form == RAW_CSV && !find_dialect(state, rejected->file, &dialect, err))
        return false;
    if (rejected->raw_form == RAW_CSV && !dialect) {
        piece_reject_raw(piece, rejected, 0, "the header of its file is no longer known");
        return true;
    }
    struct source *source = ARENA_NEW(piece->arena, struct source);
    *source = *rejected;
    struct decoder *decoder = decoder_new(&config->read, &whole);
    struct decoded decoded;
    if (dialect) {
        struct block block = {.bytes = arena_copy(piece->arena, rejected->raw[0]),
                              .offset = (uint64_t)rejected->offsets[0]};
        block.end = block.offset + block.bytes.size;
        decode_block(decoder, dialect, &block, piece->arena, source, &decoded);
        /* The chunk outlives the dialect and the decoder, which its names point into. */
        for (uint32_t i = 0; i < decoded.chunk->column_count; i++)
            decoded.chunk->columns[i].name =
                arena_copy(piece->arena, decoded.chunk->columns[i].name);
        source->header = NULL;
        source->header_count = 0;
    } else {
        decode_values(decoder, rejected->raw_form == RAW_TEXT ? FORMAT_TEXT : FORMAT_JSON, 1,
                      piece->arena, source, &decoded);
    }
    piece_emit_decoded(piece, &decoded);
    decoder_free(decoder);
    free(dialect);
    return true;
}

const struct origin_type origin_file = {
    .stage = {.name = "file",
              .summary = "Reads what is new in JSON, CSV or text files, plain or compressed.",
              .example = "- file:\n    path: logs/**/*.ndjson\n",
              .options = options,
              .config_size = sizeof(struct file_config),
              .configure = configure,
              .open = open_tailer,
              .close = close_tailer},
    .poll = poll_files,
    .feed = {claim, load, settle},
    .finish = finish,
    .status = status,
    .reread = reread,
};
