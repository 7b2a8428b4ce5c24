/* transform_cat.c: _cat/transforms: the stats as a table. */
#include "base/text.h"
#include "search/transform.h"
#include "server/elastic.h"

/* A column's names, and its place in the stats, which hold the definition as `config`. */
static const char *const columns[][2] = {
    {"id", "id"},
    {"state s", "state"},
    {"checkpoint c", "checkpointing.last.checkpoint"},
    {"documents_processed docp", "stats.documents_processed"},
    {"checkpoint_progress cp", "checkpointing.next.checkpoint_progress.percent_complete"},
    {"last_search_time lst", "checkpointing.last_search_time"},
    {"changes_last_detection_time cldt", "checkpointing.changes_last_detected_at"},
    {"create_time ct", "config.create_time"},
    {"version v", "config.version"},
    {"source_index si", "source_index"},
    {"dest_index di", "config.dest.index"},
    {"pipeline p", "config.dest.pipeline"},
    {"description d", "config.description"},
    {"transform_type tt", "type"},
    {"frequency f", "config.frequency"},
    {"max_page_search_size mpsz", "config.settings.max_page_search_size"},
    {"docs_per_second dps", "config.settings.docs_per_second"},
    {"reason r", "reason"},
    {"search_total st", "stats.search_total"},
    {"search_failure sf", "stats.search_failures"},
    {"search_time stime", "stats.search_time_in_ms"},
    {"index_total it", "stats.index_total"},
    {"index_failure if", "stats.index_failures"},
    {"index_time itime", "stats.index_time_in_ms"},
    {"documents_indexed doci", "stats.documents_indexed"},
    {"delete_time dtime", "stats.delete_time_in_ms"},
    {"documents_deleted docd", "stats.documents_deleted"},
    {"trigger_count tc", "stats.trigger_count"},
    {"pages_processed pp", "stats.pages_processed"},
    {"processing_time pt", "stats.processing_time_in_ms"},
    {"checkpoint_duration_time_exp_avg cdtea", "stats.exponential_avg_checkpoint_duration_ms"},
    {"indexed_documents_exp_avg idea", "stats.exponential_avg_documents_indexed"},
    {"processed_documents_exp_avg pdea", "stats.exponential_avg_documents_processed"},
};
#define DEFAULT_COLUMNS                                                                            \
    "id,state,checkpoint,documents_processed,checkpoint_progress,last_search_time,changes_last_"   \
    "detection_time"

static const char *column_path(struct arena *arena, struct str name) {
    for (size_t i = 0; i < COUNT_OF(columns); i++)
        if (word_in(arena_copy(arena, name).data, columns[i][0])) return columns[i][1];
    return NULL;
}

/* `unit_us` is that of durations, which are then bare numbers; or 0. */
static const char *cell(struct arena *arena, const struct doc *entry, const char *path,
                        int64_t unit_us) {
    const struct doc *value = doc_path(entry, path);
    if (!value) return NULL;
    if (strstr(path, "exponential")) return arena_printf(arena, "%.2f", doc_double(value, 0));
    if (str_ends(str_of(path), STR("_time")) || str_ends(str_of(path), STR("_at")))
        return arena_copy(arena, date_format(arena, doc_int(value, 0) * 1000, NULL)).data;
    if (!strstr(path, "_in_ms")) return value->text;
    return unit_us ? doc_new_int(arena, doc_int(value, 0) * 1000 / unit_us)->text
                   : arena_printf(arena, "%sms", value->text);
}

static int compare_entries(const void *a, const void *b, void *argument) {
    struct request *request = argument;
    for (struct str rest = str_of(request_query(request, "s", "id")), part, name;
         str_split(&rest, ',', &part) && str_split(&part, ':', &name);) {
        const char *path = column_path(request->arena, name);
        int order =
            typed_compare(value_of_doc(request->arena, doc_path(*(struct doc *const *)a, path)),
                          value_of_doc(request->arena, doc_path(*(struct doc *const *)b, path)));
        if (order) return str_is(part, "desc") ? -order : order;
    }
    return 0;
}

static void write_table(struct buffer *out, const struct doc *header, const struct doc *rows,
                        bool titled, struct arena *arena) {
    size_t *widths = ARENA_ZEROS(arena, size_t, header->count);
    for (size_t i = 0; i < header->count; i++) {
        if (titled) widths[i] = header->items[i]->size;
        DOC_EACH(row, rows) {
            widths[i] = MAX(widths[i], strlen(doc_text(doc_get(row, header->items[i]->key), "")));
        }
    }
    for (size_t line = !titled; line <= rows->count; line++) {
        for (size_t i = 0; i < header->count; i++) {
            const char *text =
                doc_text(doc_get(line ? rows->items[line - 1] : header, header->items[i]->key), "");
            add_printable(out, str_of(text));
            if (i + 1 < header->count)
                buffer_printf(out, "%*s", (int)(widths[i] - strlen(text) + 1), "");
        }
        buffer_add_char(out, '\n');
    }
}

static bool check_column(struct arena *arena, struct str name, struct error *err) {
    return column_path(arena, name) || argument_error(err, "unknown column [%.*s]", STR_ARG(name));
}

static bool check_parameters(struct request *request, int64_t *unit_us, struct error *err) {
    const char *format = request_query(request, "format", "text"),
               *unit = request_query(request, "time", NULL);
    if (!word_in(format, "json text txt"))
        return argument_error(err, "format [%s] is not supported", format);
    if (unit && !(word_in(unit, "d h m s ms micros") &&
                  duration_parse(arena_printf(request->arena, "1%s", unit), unit_us)))
        return argument_error(err, "time unit [%s] is not supported", unit);
    for (struct str rest = str_of(request_query(request, "s", "id")), part, name = STR("");
         str_split(&rest, ',', &part);) {
        str_split(&part, ':', &name);
        if (!check_column(request->arena, name, err)) return false;
    }
    return true;
}

bool transforms_cat(struct request *request, struct response *response, struct error *err) {
    struct arena *arena = request->arena;
    struct transforms page = {0};
    int64_t unit_us = 0;
    if (!transforms_page(request, "v h s format time", true, &page, err) ||
        !check_parameters(request, &unit_us, err))
        return false;
    struct doc *header = doc_new(arena, DOC_MAP), *rows = doc_new(arena, DOC_LIST),
               **entries = ARENA_ARRAY(arena, struct doc *, page.count);
    for (struct str rest = str_of(request_query(request, "h", DEFAULT_COLUMNS)), name;
         str_split(&rest, ',', &name);) {
        if (!check_column(arena, name, err)) return false;
        doc_set(arena, header, arena_copy(arena, name).data, doc_new_str(arena, name));
    }
    for (size_t i = 0; i < page.count; i++) {
        entries[i] = transform_stats(request, page.items[i], err);
        if (!entries[i]) return false;
        const struct doc *config =
            doc_set(arena, entries[i], "config", transform_describe(page.items[i], true, arena));
        doc_set_text(arena, entries[i], "source_index", transform_source(config, arena));
        doc_set_text(arena, entries[i], "type", doc_get(config, "sync") ? "continuous" : "batch");
    }
    qsort_r(entries, page.count, sizeof(struct doc *), compare_entries, request);
    for (size_t i = 0; i < page.count; i++) {
        struct doc *row = doc_push(arena, rows, doc_new(arena, DOC_MAP));
        DOC_EACH(column, header) {
            doc_set_text(arena, row, column->key,
                         cell(arena, entries[i], column_path(arena, str_of(column->key)), unit_us));
        }
    }
    if (!strcmp(request_query(request, "format", ""), "json")) return respond_json(response, rows);
    response->content_type = "text/plain; charset=UTF-8";
    write_table(&response->body, header, rows, request_flag(request, "v", false), arena);
    return true;
}
