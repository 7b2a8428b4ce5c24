/* destination.c: the `file` destination. It encodes into the spool, seals what it means to do with
 * it, publishes it, and moves its tag. */
#include "base/fault.h"
#include "base/io.h"
#include "base/log.h"
#include "base/text.h"
#include "connector/file/publish.h"
#include "connector/file/snapshot.h"
#include "connector/file/tag_file.h"
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>

enum mode { MODE_AUTO, MODE_APPEND, MODE_SNAPSHOT };

struct file_config {
    const char *path;
    int mode;
    struct output_options output;
    struct shape shape;
};

static const struct option_spec options[] = {
    {OPTION(struct file_config, path, OPTION_PATH), .required = true, .bare = true,
     .harmless = true,
     .help = "The file to write. With `{checkpoint}`, each checkpoint writes a file of its own; "
             "with `{table}`, each table does."},
    {OPTION(struct file_config, mode, OPTION_CHOICE), .fallback = "auto",
     .choices = (const char *const[]){"auto", "append", "snapshot", NULL},
     .help = "`append` adds each batch to the file. `snapshot` replaces the file with the whole "
             "current result. `auto` is a snapshot of a keyed stream, and otherwise appends."},
    {.include = output_option_table, .offset = offsetof(struct file_config, output)},
    {0},
};

/* While chunks are encoded, all that changes is `columns` and `snapshot`, and only where the engine
 * brings chunks one at a time. */
struct writer {
    const struct file_config *config;
    const struct context *context;
    struct tag_file tag;
    struct columns columns;
    struct snapshot snapshot;
    bool missing; /* The snapshot file had gone when this opened, and is not yet written again. */
};

static bool check_path(const struct file_config *config, const struct setup *setup,
                       struct error *err) {
    static const char *const unwritten[] = {".gz",   ".zst",  ".zip", ".bz2", ".xz",    ".parquet",
                                            ".avro", ".xlsx", ".orc", ".db",  ".sqlite"};
    const struct doc *place = doc_get(setup->body, "path");
    if (!place) place = setup->body;
    for (size_t i = 0; i < COUNT_OF(unwritten); i++)
        if (str_ends(str_of(config->path), str_of(unwritten[i]))) {
            doc_error(place, err, "the file destination does not write %s files", unwritten[i]);
            return error_hint(err, "It writes JSON Lines, CSV and text, uncompressed.");
        }
    if (str_starts(str_of(config->path), STR("/dev/")) &&
        !str_starts(str_of(config->path), STR("/dev/shm/"))) {
        doc_error(place, err, "%s is not a regular file", config->path);
        return error_hint(err, "To print records, use the stdout destination.");
    }
    for (const char *at = doc_text(place, ""); (at = strchr(at, '{')); at++)
        if (!str_starts(str_of(at), STR("{table}")) && !str_starts(str_of(at), STR("{checkpoint}")))
            return doc_error(place, err, "a path may hold {checkpoint} and {table}, but not %.*s",
                             (int)strcspn(at, "}") + 1, at);
    return true;
}

static bool configure(void *opaque, struct setup *setup, struct error *err) {
    struct file_config *config = opaque;
    if (!check_path(config, setup, err) ||
        !output_configure(&config->output, config->path, setup, err))
        return false;
    config->shape = setup->shape;
    if (!config->mode) config->mode = setup->shape.keyed ? MODE_SNAPSHOT : MODE_APPEND;
    if (config->mode == MODE_SNAPSHOT) {
        config->output.marks_deletes = false;
        setup->ordered = true;
        setup->stateful = setup->shape.tracked;
    }
    setup->local = true;
    setup->per_table = strstr(config->path, "{table}") != NULL;
    setup->target = arena_printf(setup->arena, "file:%s", config->path);
    return true;
}

static void needs(const void *config, struct arena *arena, struct needs *wanted) {
    output_needs(&((const struct file_config *)config)->output, arena, wanted);
}

static bool open_writer(const void *opaque, const struct context *context, void **self,
                        struct error *err) {
    const struct file_config *config = opaque;
    struct writer *writer = *self = NEW(struct writer);
    writer->config = config;
    writer->context = context;
    writer->snapshot = (struct snapshot){.options = &config->output,
                                         .context = context,
                                         .keyed = config->shape.keyed,
                                         .per_table = strstr(config->path, "{table}") != NULL,
                                         .accumulates = config->shape.tracked};
    tag_file_init(&writer->tag, config->path, context->pipeline, context->id);
    if (config->mode != MODE_SNAPSHOT || writer->snapshot.per_table ||
        strstr(config->path, "{checkpoint}") || io_exists(config->path))
        return true;
    bool empty;
    if (!snapshot_is_empty(&writer->snapshot, &empty, err)) return false;
    writer->missing = !empty && writer->snapshot.accumulates;
    return true;
}

static bool is_due(void *self) {
    return ((const struct writer *)self)->missing;
}

static void close_writer(void *self) {
    struct writer *writer = self;
    tag_file_release(&writer->tag);
    columns_release(&writer->columns);
    snapshot_release(&writer->snapshot);
    free(writer);
}

/* The caller frees it. */
static char *fill_path(const char *pattern, uint64_t checkpoint, const char *table) {
    struct buffer path = {0};
    for (const char *at = pattern; *at;) {
        if (str_starts(str_of(at), STR("{checkpoint}"))) {
            buffer_printf(&path, "%" PRIu64, checkpoint);
            at += strlen("{checkpoint}");
        } else if (str_starts(str_of(at), STR("{table}"))) {
            add_file_name(&path, str_of(table));
            at += strlen("{table}");
        } else {
            buffer_add_char(&path, *at++);
        }
    }
    return buffer_text(&path);
}

static char *batch_path(const struct writer *writer) {
    const struct batch *batch = writer->context->batch;
    return fill_path(writer->config->path, batch->checkpoint, batch->table);
}

/* Adds the columns of the CSV file at `path`, if there is one. *length includes the line end. */
static bool read_header(const struct writer *writer, const char *path, struct columns *columns,
                        uint64_t *length, struct error *err) {
    *length = 0;
    int fd = io_open(path, O_RDONLY | O_NONBLOCK, err);
    if (fd < 0) return err->status == ENOENT;
    struct buffer text = {0};
    size_t end = 0, got = 1;
    bool ok = true;
    for (bool quoted = false; ok && got && end == text.size && end < RECORD_BYTES_MAX;) {
        ok = io_read_at(fd, path, buffer_reserve(&text, 8 * KIB), 8 * KIB, text.size, &got, err);
        for (text.size += got; end < text.size && (quoted || text.data[end] != '\n'); end++)
            quoted ^= text.data[end] == '"';
    }
    *length = MIN(end + 1, text.size);
    if (end && text.data[end - 1] == '\r') end--;
    if (ok) columns_add_header(columns, writer->config->output.style, (struct str){text.data, end});
    buffer_release(&text);
    io_close(fd);
    return ok;
}

static bool encode(void *self, struct piece *piece UNUSED, struct chunk *chunk, struct buffer *out,
                   struct error *err) {
    struct writer *writer = self;
    const struct output_options *output = &writer->config->output;
    if (writer->config->mode == MODE_SNAPSHOT)
        return snapshot_apply(&writer->snapshot, &writer->columns, chunk, out, err);
    if (output->format == FORMAT_CSV && !writer->columns.used && !output->columns.count) {
        char *path = batch_path(writer);
        uint64_t length;
        bool ok = read_header(writer, path, &writer->columns, &length, err);
        free(path);
        if (!ok) return false;
    }
    return output_encode(output, &writer->columns, chunk, out, err);
}

/* Rows can be added under the file's header if it is the start of ours. */
static bool fit_header(struct writer *writer, const char *path, struct intent *intent,
                       struct error *err) {
    struct columns theirs = {0};
    const struct columns *ours = &writer->columns;
    uint64_t length;
    bool ok = read_header(writer, path, &theirs, &length, err);
    for (size_t i = 0; ok && i < theirs.names.count; i++) {
        if (i < ours->names.count && str_equal(theirs.names.items[i], ours->names.items[i]))
            continue;
        /* Unless the columns are given, they were the file's own a moment ago. */
        error_set(err, writer->config->output.columns.count ? ERROR_IRRECOVERABLE : ERROR_TEMPORARY,
                  "column %zu of %s is \"%.*s\", which is not what would be written there", i + 1,
                  path, STR_ARG(theirs.names.items[i]));
        ok = error_hint(err, "Make `columns` agree with the file, or move the file away.");
    }
    if (theirs.names.count < ours->names.count) {
        intent->header_length = length;
        intent->width = ours->names.count;
    }
    columns_release(&theirs);
    return ok;
}

static bool seal_intent(struct writer *writer, const char *path, struct error *err) {
    const struct output_options *output = &writer->config->output;
    struct intent intent = {.replace = writer->config->mode == MODE_SNAPSHOT,
                            .delimiter = output->style.delimiter,
                            .width = writer->columns.widened ? writer->columns.names.count : 0};
    bool ok = tag_file_read(&writer->tag, true, err) && intent_measure(&intent, path, err);
    if (ok && output->format == FORMAT_CSV) {
        uint64_t length;
        if (intent.length)
            ok = fit_header(writer, path, &intent, err);
        else if (!writer->columns.used) /* An emptied snapshot keeps its header. */
            ok = read_header(writer, path, &writer->columns, &length, err);
    }
    struct buffer header = {0}, packed = {0};
    output_header(output, &writer->columns, &header);
    intent.header = buffer_str(&header);
    intent_pack(&packed, &intent);
    ok = ok && space_put(writer->context->state, STR("intent"), buffer_str(&packed), err);
    buffer_release(&header);
    buffer_release(&packed);
    return ok;
}

static bool snapshot_is_due(const struct writer *writer, const char *path) {
    const struct batch *batch = writer->context->batch;
    if (writer->snapshot.changed) return true;
    if (writer->snapshot.per_table && !batch->table) return false;
    return !writer->snapshot.accumulates || batch->after_reset ||
           (!strstr(writer->config->path, "{checkpoint}") && !io_exists(path));
}

static bool finish(void *self, struct spool *spool, struct error *err) {
    struct writer *writer = self;
    char *path = batch_path(writer);
    if (writer->missing)
        log_warning(writer->context->pipeline, "%s was missing, so it is written again", path);
    writer->missing = false;
    bool ok = true;
    if (writer->config->mode == MODE_SNAPSHOT && snapshot_is_due(writer, path))
        ok = snapshot_write(&writer->snapshot, &writer->columns, spool, err);
    if (ok && spool_frames(spool)) {
        if (writer->snapshot.per_table && !writer->context->batch->table)
            ok = error_set(err, ERROR_DEFINITION,
                           "the path holds {table}, but these records come from no table");
        ok = ok && seal_intent(writer, path, err);
    }
    columns_release(&writer->columns);
    free(path);
    return ok;
}

static bool read_tag(void *self, struct tag *tag, struct error *err) {
    struct writer *writer = self;
    bool ok = tag_file_read(&writer->tag, false, err);
    *tag = writer->tag.tag;
    return ok;
}

static bool publish_sealed(const struct writer *writer, const struct delivery *delivery,
                           struct error *err) {
    char *path = fill_path(writer->config->path, delivery->tag.checkpoint, delivery->table);
    struct buffer packed = {0};
    struct intent intent;
    bool found, ok = space_get(writer->context->state, STR("intent"), &packed, &found, err) &&
                     intent_unpack(buffer_str(&packed), &intent, err) &&
                     publish(path, &intent, delivery->spool, err);
    buffer_release(&packed);
    free(path);
    return ok;
}

static bool deliver(void *self, const struct delivery *delivery, struct error *err) {
    struct writer *writer = self;
    if (!tag_file_read(&writer->tag, true, err)) return false;
    if (!tag_equal(writer->tag.tag, delivery->expected))
        return error_set(err, ERROR_TEMPORARY, "another writer moved the tag in %s",
                         writer->tag.path);
    struct tag done = {delivery->tag.checkpoint, delivery->tag.token, PIECE_DONE};
    return (!spool_frames(delivery->spool) || publish_sealed(writer, delivery, err)) &&
           fault_point("file.published", err) && tag_file_write(&writer->tag, done, err) &&
           fault_point("file.tagged", err);
}

const struct destination_type destination_file = {
    .stage = {.name = "file",
              .summary = "Writes JSON Lines, CSV or text: appended, a file for each checkpoint, or "
                         "a snapshot of the current result.",
              .example = "- file:\n    path: out/totals.csv\n",
              .options = options,
              .config_size = sizeof(struct file_config),
              .configure = configure,
              .needs = needs,
              .open = open_writer,
              .close = close_writer},
    .encode = encode,
    .is_due = is_due,
    .finish = finish,
    .read_tag = read_tag,
    .deliver = deliver,
};
