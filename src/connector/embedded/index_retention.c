/* index_retention.c: finding expired documents, and the timer that asks for a checkpoint then. */
#include "connector/embedded/index_retention.h"
#include "stage/processor.h"

struct sweep {
    const struct field *field;
    int64_t cutoff_us;
    struct arena *arena;
    struct expiry *out;
};

static bool check_age(void *argument, const struct stored *stored, struct arena *scratch,
                      struct error *err) {
    const struct sweep *sweep = argument;
    struct expiry *out = sweep->out;
    struct values times;
    if (!field_values(sweep->field, &stored->document, scratch, &times, err)) return false;
    int64_t oldest_us = NEVER;
    for (size_t i = 0; i < times.count; i++)
        if (value_to_time(times.items[i], &times.items[i]))
            oldest_us = MIN(oldest_us, times.items[i].integer);
    out->oldest_us = MIN(out->oldest_us, oldest_us);
    if (oldest_us < sweep->cutoff_us)
        ARENA_PUSH(sweep->arena, out->ids, out->count,
                   arena_copy(sweep->arena, stored->document.id));
    return true;
}

bool find_expired(const struct index_view *view, const char *field_name, int64_t cutoff_us,
                  struct arena *arena, struct expiry *out, struct error *err) {
    *out = (struct expiry){.oldest_us = NEVER};
    struct schema schema = {doc_get(view->meta, "mappings"), NULL};
    struct sweep sweep = {field_find(arena, &schema, field_name, err), cutoff_us, arena, out};
    return !view->index || index_scan(view->index, INT64_MAX, check_age, &sweep, err);
}

struct config {
    const char *index, *field;
    int64_t max_age;
};
struct timer {
    const struct config *config;
    const char *data_dir;
    int64_t sequence, due_us; /* It holds until the index is written again. */
};

static const struct option_spec options[] = {
    {OPTION(struct config, index, OPTION_TEXT), .required = true, .help = "The destination."},
    {OPTION(struct config, field, OPTION_TEXT), .required = true, .help = "Its date field."},
    {OPTION(struct config, max_age, OPTION_DURATION), .required = true,
     .help = "How long a document stays."},
    {0},
};

static bool open_timer(const void *config, const struct context *context, void **self,
                       struct error *err UNUSED) {
    struct timer *timer = *self = NEW(struct timer);
    *timer = (struct timer){config, context->environment->data_dir, 0, NEVER};
    return true;
}

static int64_t due(void *self) {
    struct timer *timer = self;
    struct arena arena = {0};
    struct index_view view;
    struct expiry expiry;
    struct error err;
    int64_t sequence = timer->sequence;
    bool ok = indices_find_target(timer->data_dir, timer->config->index, &arena, &view, &err) &&
              (!view.index || index_last_sequence(view.index, &sequence, &err));
    if (ok && (!view.index || sequence != timer->sequence) &&
        (ok = find_expired(&view, timer->config->field, INT64_MIN, &arena, &expiry, &err))) {
        timer->sequence = sequence;
        timer->due_us = expiry.oldest_us == NEVER
                            ? NEVER
                            : expiry.oldest_us + timer->config->max_age * 1000 + 1;
    }
    arena_release(&arena);
    return ok ? timer->due_us : 0; /* The destination will meet the same failure, and report it. */
}

static bool pass(void *self UNUSED, struct piece *piece, unsigned input UNUSED, struct chunk *chunk,
                 struct error *err UNUSED) {
    piece_emit(piece, chunk);
    return true;
}

const struct processor_type processor_retention_timer = {
    .stage = {.name = "retention_timer",
              .summary = "Asks for a checkpoint when a document of an embedded index expires.",
              .internal = true,
              .options = options,
              .config_size = sizeof(struct config),
              .open = open_timer,
              .close = free},
    .process = pass,
    .due = due,
};
