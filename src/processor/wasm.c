/* wasm.c: the `wasm` processor. Chunks reach one instance in input order, so a module's globals
 * behave as they do in Redpanda; or, with `parallel`, the instance of whichever worker has them. */
#include "base/io.h"
#include "base/log.h"
#include "base/text.h"
#include "record/row.h"
#include "stage/formats.h"
#include "stage/processor.h"
#include "wasm/host.h"
#include "wasm/output.h"

#define REST_AFTER_MS 600000

struct config {
    const char *module, *input, *schema_registry;
    const struct doc *env;
    struct names outputs;
    int64_t memory, timeout;
    int format;
    bool parallel, keep_logs;
    struct buffer bytes;
    struct names variables;
};

/* An instance and what goes with it. One thread at a time. */
struct lane {
    struct wasm_settings settings;
    struct wasm_host *host; /* NULL until it is first needed. */
    struct module_output *output;
    struct decoder *decoder;
    int64_t used_ms;
};

struct runner {
    const struct config *config;
    const struct context *context;
    char *cache_folder;
    struct lane *lanes;
    unsigned lane_count;
};

static bool check_outputs(struct config *config, struct setup *setup, struct error *err) {
    static const char *only[] = {"output"};
    const struct doc *place = doc_get(setup->body, "outputs");
    if (!config->outputs.count) config->outputs = (struct names){only, 1};
    if (config->outputs.count > WASM_OUTPUTS_MAX)
        return doc_error(place, err, "a module has at most %d outputs", WASM_OUTPUTS_MAX);
    for (size_t i = 0; i < config->outputs.count; i++)
        for (size_t j = 0; j < i; j++)
            if (!strcmp(config->outputs.items[i], config->outputs.items[j]))
                return doc_error(place, err, "output \"%s\" is named twice",
                                 config->outputs.items[i]);
    return true;
}

static void list_variables(struct config *config, struct arena *arena) {
    struct names *list = &config->variables;
    DOC_EACH(item, config->env)
    ARENA_PUSH(arena, list->items, list->count,
               arena_printf(arena, "%s=%s", item->key, item->text));
    ARENA_PUSH(arena, list->items, list->count,
               arena_printf(arena, "REDPANDA_INPUT_TOPIC=%s", config->input));
    for (size_t i = 0; i < config->outputs.count; i++)
        ARENA_PUSH(
            arena, list->items, list->count,
            arena_printf(arena, "REDPANDA_OUTPUT_TOPIC_%zu=%s", i, config->outputs.items[i]));
}

static bool configure(void *argument, struct setup *setup, struct error *err) {
    struct config *config = argument;
    if (setup->shape.keyed) {
        doc_error(setup->body, err,
                  "wasm cannot read a keyed stream: a module has no way to take back what it wrote "
                  "for a key");
        return error_hint(err, "Write the stream to a topic, and run the module on that.");
    }
    if (config->format == FORMAT_CSV)
        return doc_error(doc_get(setup->body, "format"), err,
                         "wasm reads its output as json, text or bytes, not csv");
    if (!check_outputs(config, setup, err) || !wasm_check_variables(config->env, err)) return false;
    if (!io_read_file(config->module, WASM_MODULE_BYTES_MAX, &config->bytes, err) ||
        !wasm_check_module(buffer_str(&config->bytes), err)) {
        err->error_class = ERROR_DEFINITION;
        err->status = 0;
        return doc_place(doc_get(setup->body, "module"), err);
    }
    list_variables(config, setup->arena);
    setup->outputs = config->outputs;
    setup->ordered = !config->parallel;
    setup->expands = true;
    return true;
}

static void release(void *config) {
    buffer_release(&((struct config *)config)->bytes);
}

static void name_needs(const void *config UNUSED, struct arena *arena UNUSED, struct needs *needs) {
    *needs = (struct needs){.verbatim = true};
}

static bool open_lane(const struct runner *runner, struct lane *lane, struct error *err) {
    const struct config *config = runner->config;
    const struct context *context = runner->context;
    const struct environment *environment = context->environment;
    lane->used_ms = clock_steady_ms();
    lane->settings = (struct wasm_settings){
        .name = context->pipeline,
        .module = buffer_str(&config->bytes),
        .variables = config->variables,
        .outputs = config->outputs,
        .memory_bytes = config->memory,
        .timeout_ms = config->timeout,
        .cache_folder = runner->cache_folder,
        .schema_registry =
            config->schema_registry ? config->schema_registry : environment->schema_registry,
        .aborted = context->aborted,
        .log = module_output_add,
        .argument = lane->output,
    };
    lane->host = wasm_host_open(&lane->settings, err);
    module_output_flush(lane->output);
    return lane->host != NULL;
}

static bool open_runner(const void *argument, const struct context *context, void **self,
                        struct error *err) {
    const struct config *config = argument;
    const char *data_dir = context->preview ? NULL : context->environment->data_dir;
    struct runner *runner = *self = NEW(struct runner);
    *runner = (struct runner){.config = config,
                              .context = context,
                              .cache_folder = data_dir ? xprintf("%s/cache", data_dir) : NULL,
                              .lane_count = config->parallel ? context->workers : 1};
    runner->lanes = xcalloc(runner->lane_count, sizeof *runner->lanes);
    for (struct lane *lane = runner->lanes; lane < runner->lanes + runner->lane_count; lane++) {
        lane->decoder = decoder_new(NULL, context->needs);
        lane->output = module_output_open(context->pipeline, config->keep_logs ? data_dir : NULL);
    }
    return open_lane(runner, runner->lanes, err);
}

static void close_runner(void *self) {
    struct runner *runner = self;
    for (struct lane *lane = runner->lanes; lane < runner->lanes + runner->lane_count; lane++) {
        wasm_host_close(lane->host);
        module_output_close(lane->output);
        decoder_free(lane->decoder);
    }
    free(runner->lanes);
    free(runner->cache_folder);
    free(runner);
}

static struct wasm_record *records_of(const struct runner *runner, const struct chunk *chunk) {
    struct wasm_record *records = ARENA_ARRAY(chunk->arena, struct wasm_record, chunk->count);
    const struct source *source = chunk->source;
    struct message plain = {.timestamp_ms = runner->context->batch->started_us / 1000,
                            .partition = -1};
    struct buffer scratch = {0};
    for (uint32_t row = 0; row < chunk->count; row++) {
        uint32_t at = chunk_source_row(chunk, row);
        struct str value = row_bytes(chunk, row, &scratch);
        if (value.data == scratch.data) value = arena_copy(chunk->arena, value);
        records[row] =
            (struct wasm_record){source && source->messages ? source->messages[at] : plain, value,
                                 source && source->offsets ? source->offsets[at] : row};
    }
    buffer_release(&scratch);
    return records;
}

static enum format format_of(const struct runner *runner, const struct chunk *input) {
    if (runner->config->format != FORMAT_AUTO || !input->source || !input->verbatim)
        return (enum format)runner->config->format;
    return input->source->raw_form == RAW_TEXT    ? FORMAT_TEXT
           : input->source->raw_form == RAW_BYTES ? FORMAT_BYTES
                                                  : FORMAT_JSON;
}

static void emit_output(const struct runner *runner, struct decoder *decoder, struct piece *piece,
                        const struct chunk *input, const struct wasm_batch *batch,
                        unsigned output) {
    uint32_t total = 0, count = 0;
    for (size_t i = 0; i < batch->written.count; i++)
        total += batch->written.items[i].output == output;
    if (!total) return;
    struct str *values = ARENA_ARRAY(piece->arena, struct str, total);
    struct message *messages = ARENA_ARRAY(piece->arena, struct message, total);
    int64_t *offsets = ARENA_ARRAY(piece->arena, int64_t, total);
    uint32_t *rows = ARENA_ARRAY(piece->arena, uint32_t, total);
    for (size_t i = 0; i < batch->written.count; i++) {
        const struct wasm_written *written = &batch->written.items[i];
        if (written->output != output) continue;
        const struct wasm_record *cause = &batch->records[written->row];
        messages[count] = (struct message){written->key, written->headers,
                                           cause->message.timestamp_ms, cause->message.partition};
        offsets[count] = cause->offset;
        rows[count] = written->row;
        values[count++] = written->value;
    }
    struct source *source = ARENA_NEW(piece->arena, struct source);
    *source = (struct source){.raw = values,
                              .offsets = offsets,
                              .messages = messages,
                              .ingested_us = runner->context->batch->started_us};
    if (input->source) {
        source->file = input->source->file;
        source->table = input->source->table;
        source->topic = input->source->topic;
    }
    struct decoded decoded;
    decode_values(decoder, format_of(runner, input), count, piece->arena, source, &decoded);
    for (uint32_t i = 0; i < decoded.bad_count; i++)
        piece_reject(piece, input, rows[decoded.bad[i].row],
                     "the module wrote a value that cannot be read: %s", decoded.bad[i].reason);
    piece_emit_to(piece, output, decoded.chunk);
}

static bool process(void *self, struct piece *piece, unsigned input UNUSED, struct chunk *chunk,
                    struct error *err) {
    const struct runner *runner = self;
    struct lane *lane = &runner->lanes[piece->worker % runner->lane_count];
    if (!lane->host && !open_lane(runner, lane, err)) return false;
    struct wasm_batch batch = {
        .arena = piece->arena, .records = records_of(runner, chunk), .count = chunk->count};
    bool ok = wasm_host_run(lane->host, &batch, err);
    module_output_flush(lane->output);
    lane->used_ms = clock_steady_ms();
    for (size_t i = 0; ok && i < batch.failures.count; i++)
        piece_reject(piece, chunk, batch.failures.items[i].row, "the module failed: %s",
                     batch.failures.items[i].reason);
    for (unsigned i = 0; ok && i < runner->config->outputs.count; i++)
        emit_output(runner, lane->decoder, piece, chunk, &batch, i);
    free(batch.written.items);
    free(batch.failures.items);
    return ok;
}

static void idle(void *self) {
    const struct runner *runner = self;
    for (const struct lane *lane = runner->lanes; lane < runner->lanes + runner->lane_count; lane++)
        if (lane->host && clock_steady_ms() - lane->used_ms > REST_AFTER_MS)
            wasm_host_rest(lane->host);
}

static const struct option_spec options[] = {
    {OPTION(struct config, module, OPTION_PATH), .required = true, .bare = true, .harmless = true,
     .help = "A module built for Redpanda's transform ABI."},
    {OPTION(struct config, env, OPTION_TEXT_MAP), .secret = true, .harmless = true,
     .help = "Its environment variables."},
    {OPTION(struct config, outputs, OPTION_NAMES),
     .help =
         "Up to eight names that it may write to. Read the second and later as `from: ID.NAME`."},
    {OPTION(struct config, input, OPTION_TEXT), .fallback = "input", .harmless = true,
     .help = "What it sees as REDPANDA_INPUT_TOPIC."},
    {OPTION(struct config, memory, OPTION_SIZE), .fallback = "128MiB", .min = 64 * KIB,
     .max = 4096 * MIB, .harmless = true, .help = "The limit of its memory."},
    {OPTION(struct config, timeout, OPTION_DURATION), .fallback = "3s", .min = 1, .harmless = true,
     .help = "The processor time that it may take to start, and for each record."},
    {OPTION(struct config, parallel, OPTION_BOOL), .harmless = true,
     .help = "Give each worker an instance of its own, for a module that keeps nothing from one "
             "record to the next. The output keeps its order."},
    {OPTION(struct config, format, OPTION_CHOICE), .choices = format_names,
     .help = "How later stages read the values that it writes. By default as its input was read: "
             "text, bytes, or else JSON."},
    {OPTION(struct config, schema_registry, OPTION_TEXT), .secret = true, .harmless = true,
     .help = "The URL of a schema registry. By default the server's."},
    {OPTION(struct config, keep_logs, OPTION_BOOL), .harmless = true,
     .help = "Keep what it prints under logs/ in the data folder, rather than log it."},
    {0},
};

const struct processor_type processor_wasm = {
    .stage = {.name = "wasm",
              .summary = "Passes each record through a WebAssembly transform.",
              .example = "wasm:\n  module: redact.wasm\n  env: {FIELD: email}\n",
              .options = options,
              .config_size = sizeof(struct config),
              .configure = configure,
              .release = release,
              .needs = name_needs,
              .open = open_runner,
              .close = close_runner},
    .process = process,
    .idle = idle,
};
