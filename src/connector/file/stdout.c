/* stdout.c: the destination that prints records. It has no tag, so a crash may repeat a batch. */
#include "base/fault.h"
#include "connector/file/output.h"
#include <errno.h>
#include <poll.h>
#include <unistd.h>

struct printer {
    const struct output_options *options;
    const struct context *context;
    struct columns columns; /* CSV only, which the engine encodes one chunk at a time. */
    struct buffer printed;  /* The last header. */
};

static bool configure(void *config, struct setup *setup, struct error *err) {
    return output_configure(config, NULL, setup, err);
}

static void needs(const void *config, struct arena *arena, struct needs *wanted) {
    output_needs(config, arena, wanted);
}

static bool open_printer(const void *config, const struct context *context, void **self,
                         struct error *err UNUSED) {
    struct printer *printer = *self = NEW(struct printer);
    printer->options = config;
    printer->context = context;
    return true;
}

static void close_printer(void *self) {
    struct printer *printer = self;
    columns_release(&printer->columns);
    buffer_release(&printer->printed);
    free(printer);
}

static bool encode(void *self, struct piece *piece UNUSED, struct chunk *chunk, struct buffer *out,
                   struct error *err) {
    struct printer *printer = self;
    return output_encode(printer->options, &printer->columns, chunk, out, err);
}

/* Seals the header with the rows: the width to pad them to (0 for none), then its text. */
static bool finish(void *self, struct spool *spool, struct error *err) {
    struct printer *printer = self;
    if (printer->options->format != FORMAT_CSV || !spool_frames(spool)) return true;
    struct buffer sealed = {0};
    buffer_put_uint(&sealed, printer->columns.widened ? printer->columns.names.count : 0);
    output_header(printer->options, &printer->columns, &sealed);
    printer->columns.used = printer->columns.widened = false;
    bool ok = space_put(printer->context->state, STR("header"), buffer_str(&sealed), err);
    buffer_release(&sealed);
    return ok;
}

static bool print(const struct printer *printer, struct str text, struct error *err) {
    while (text.size) {
        ssize_t count = write(STDOUT_FILENO, text.data, text.size);
        if (count >= 0) {
            text = str_from(text, (size_t)count);
        } else if (errno == EAGAIN && !*printer->context->aborted) {
            poll(&(struct pollfd){STDOUT_FILENO, POLLOUT, 0}, 1, 100);
        } else if (errno != EINTR) {
            error_system(err, "cannot write to standard output");
            err->error_class = ERROR_IRRECOVERABLE; /* A retry would print the batch again. */
            return false;
        }
    }
    return true;
}

/* The header is printed once in a run, and again if a later batch brings new fields. */
static bool print_header(struct printer *printer, struct padding *padding, struct error *err) {
    struct buffer sealed = {0};
    bool found, ok = space_get(printer->context->state, STR("header"), &sealed, &found, err);
    if (ok && found) {
        struct cursor cursor = cursor_of(buffer_str(&sealed));
        padding->width = cursor_uint(&cursor);
        struct str header = cursor_rest(&cursor);
        if (!str_equal(header, buffer_str(&printer->printed))) ok = print(printer, header, err);
        buffer_set(&printer->printed, header);
    }
    buffer_release(&sealed);
    return ok;
}

static bool deliver(void *self, const struct delivery *delivery, struct error *err) {
    struct printer *printer = self;
    struct padding padding = {.delimiter = printer->options->style.delimiter};
    struct buffer frame = {0}, padded = {0};
    uint64_t frames = spool_frames(delivery->spool);
    bool ok =
        printer->options->format != FORMAT_CSV || !frames || print_header(printer, &padding, err);
    for (uint64_t i = 0; ok && i < frames; i++) {
        frame.size = padded.size = 0;
        ok = spool_read(delivery->spool, i, &frame, err);
        if (ok && padding.width) padding_add(&padding, buffer_str(&frame), &padded);
        ok = ok && print(printer, buffer_str(padding.width ? &padded : &frame), err);
    }
    buffer_release(&frame);
    buffer_release(&padded);
    return ok && fault_point("stdout.printed", err);
}

const struct destination_type destination_stdout = {
    .stage = {.name = "stdout",
              .summary = "Prints records. Of a keyed stream it prints the rows that changed.",
              .example = "- stdout:\n    format: csv\n",
              .options = output_option_table,
              .config_size = sizeof(struct output_options),
              .configure = configure,
              .needs = needs,
              .open = open_printer,
              .close = close_printer},
    .encode = encode,
    .finish = finish,
    .deliver = deliver,
    .at_least_once = true,
};
