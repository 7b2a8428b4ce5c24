/* documents.c: the routes that write and get documents. A write is durable and visible at once. */
#include "base/json.h"
#include "base/number.h"
#include "base/text.h"
#include "server/elastic.h"
#include "store/index_writer.h"

#define WRITE_PARAMETERS "refresh pipeline wait_for_active_shards retry_on_conflict"

static void add_int(struct buffer *out, struct str before, int64_t number) {
    buffer_add_str(out, before);
    out->size += format_int(buffer_reserve(out, NUMBER_TEXT_MAX), number);
}

static void add_address(struct buffer *out, struct str index, struct str id) {
    buffer_add_text(out, "{\"_index\":");
    add_json_string(out, index);
    buffer_add_text(out, ",\"_id\":");
    if (id.data)
        add_json_string(out, id);
    else
        buffer_add_text(out, "null");
}

/* Leaves the object open. Returns the status. */
static int add_result(struct buffer *out, const char *index, const struct write *write) {
    add_address(out, str_of(index), write->id);
    add_int(out, STR(",\"_version\":"), write->version);
    add_int(out, STR(",\"_seq_no\":"), MAX(write->sequence - 1, 0));
    buffer_add_text(out, ",\"_primary_term\":1,\"_shards\":{\"total\":1,\"successful\":1,"
                         "\"failed\":0},\"result\":\"");
    buffer_add_text(out, write->result);
    buffer_add_char(out, '"');
    return !strcmp(write->result, "created")     ? 201
           : !strcmp(write->result, "not_found") ? 404
                                                 : 200;
}

static bool write_one(struct request *request, struct response *response, enum write_kind kind,
                      struct error *err) {
    struct write write = {.kind = kind,
                          .id = str_of(request_part(request, "id")),
                          .body = request->body,
                          .pipeline = request_query(request, "pipeline", NULL)};
    struct index_views views;
    struct index_writer writer;
    if (!embedded_request(request, WRITE_PARAMETERS " op_type", err) ||
        (kind == WRITE_DELETE && !request_indices(request, &views, err)))
        return false;
    bool ok = writer_begin(&writer, request->environment->data_dir, request_part(request, "index"),
                           err) &&
              writer_apply(&writer, &write, err);
    if (ok) response->status = add_result(&response->body, writer.view.name, &write);
    buffer_add_text(&response->body, "}\n");
    return writer_end(&writer, ok, err);
}

bool document_put(struct request *request, struct response *response, struct error *err) {
    const struct doc *kind = doc_get(request->query, "op_type");
    return word_known(kind, "index create", err) &&
           write_one(request, response,
                     word_in(doc_text(kind, NULL), "create") ? WRITE_CREATE : WRITE_INDEX, err);
}
bool document_create(struct request *request, struct response *response, struct error *err) {
    return write_one(request, response, WRITE_CREATE, err);
}
bool document_update(struct request *request, struct response *response, struct error *err) {
    return write_one(request, response, WRITE_UPDATE, err);
}
bool document_delete(struct request *request, struct response *response, struct error *err) {
    return write_one(request, response, WRITE_DELETE, err);
}

static bool find_document(struct request *request, struct stored *stored, struct error *err) {
    struct index_views views;
    if (!embedded_request(request, "refresh realtime", err) ||
        !request_indices(request, &views, err))
        return false;
    if (views.count != 1)
        return argument_error(err, "[%s] must name exactly one index",
                              request_part(request, "index"));
    return index_get(views.items[0].index, str_of(request_part(request, "id")), request->arena,
                     stored, err);
}

bool document_get(struct request *request, struct response *response, struct error *err) {
    struct stored stored = {0};
    struct buffer *out = &response->body;
    if (!find_document(request, &stored, err)) return false;
    if (!stored.document.source.data) {
        response->status = 404;
        add_address(out, str_of(request_part(request, "index")),
                    str_of(request_part(request, "id")));
        buffer_add_text(out, ",\"found\":false}\n");
        return true;
    }
    add_address(out, stored.document.index, stored.document.id);
    add_int(out, STR(",\"_version\":"), stored.version);
    add_int(out, STR(",\"_seq_no\":"), stored.sequence - 1);
    buffer_printf(out, ",\"_primary_term\":1,\"found\":true,\"_source\":%.*s}\n",
                  STR_ARG(stored.document.source));
    return true;
}

bool document_source(struct request *request, struct response *response, struct error *err) {
    struct stored stored = {0};
    if (!find_document(request, &stored, err)) return false;
    buffer_add_str(&response->body, stored.document.source);
    return stored.document.source.data ||
           error_http(err, 404, "resource_not_found_exception", "Document not found [%s]/[%s]",
                      request_part(request, "index"), request_part(request, "id"));
}

static const char *const action_names[] = {"index", "create", "update", "delete"};

struct action {
    struct write write;
    struct str index;
    size_t reply_at, reply_size; /* In `replies`. The size is 0 until it is done. */
};
struct bulk {
    struct request *request;
    LIST(struct action) actions;
    struct buffer replies;
    bool errors;
};

static bool parse_action(struct arena *arena, struct str line, size_t number, struct action *action,
                         struct error *err) {
    size_t fault_at, kind = 0;
    struct json_walk outer = {0};
    bool ok = *line.data == '{' && !json_check(line, &fault_at);
    if (ok) outer = json_walk(line);
    ok = ok && json_next(&outer) && *outer.item.data == '{';
    while (ok && kind < COUNT_OF(action_names) && !str_is(outer.key, action_names[kind])) kind++;
    if (!ok || kind == COUNT_OF(action_names))
        return argument_error(
            err,
            "Malformed action/metadata line [%zu], expected one of [create, delete, index, update]",
            number);
    action->write.kind = (enum write_kind)kind;
    for (struct json_walk walk = json_walk(outer.item); json_next(&walk);) {
        struct str text = value_to_text(arena, value_from_json(arena, walk.item));
        if (!text.data || str_is(walk.key, "retry_on_conflict")) continue;
        if (str_is(walk.key, "_id"))
            action->write.id = text;
        else if (str_is(walk.key, "_index") && !memchr(text.data, 0, text.size))
            action->index = text;
        else if (str_is(walk.key, "pipeline"))
            action->write.pipeline = arena_copy(arena, text).data;
        else
            return argument_error(
                err, "Action/metadata line [%zu] contains an unsupported parameter [%.*s]", number,
                STR_ARG(walk.key));
    }
    return action->index.data || rule_error(err, "index is missing");
}

static bool parse_bulk(struct bulk *bulk, struct error *err) {
    struct request *request = bulk->request;
    struct action blank = {.write = {.pipeline = request_query(request, "pipeline", NULL)},
                           .index = str_of(request_part(request, "index"))};
    size_t number = 0;
    for (struct str rest = request->body, line; str_split(&rest, '\n', &line);) {
        struct action action = blank;
        number++;
        line = str_trim(line);
        if (!line.size) continue;
        if (!parse_action(request->arena, line, number, &action, err)) return false;
        if (action.write.kind != WRITE_DELETE && !str_split(&rest, '\n', &action.write.body))
            return argument_error(err, "the action on line [%zu] has no document", number);
        number += action.write.kind != WRITE_DELETE;
        LIST_PUSH(bulk->actions, action);
    }
    return bulk->actions.count || rule_error(err, "no requests added");
}

static void add_reply(struct bulk *bulk, struct action *action, const char *index,
                      const struct error *failure) {
    struct buffer *out = &bulk->replies;
    action->reply_at = out->size;
    buffer_add_text(out, "{\"");
    buffer_add_text(out, action_names[action->write.kind]);
    buffer_add_text(out, "\":");
    if (failure) {
        add_address(out, action->index, action->write.id);
        buffer_printf(out, ",\"error\":{\"type\":\"%s\",\"reason\":",
                      failure->type ? failure->type : "exception");
        add_json_string(out, str_of(failure->message));
        buffer_add_char(out, '}');
        bulk->errors = true;
    }
    add_int(out, STR(",\"status\":"),
            !failure        ? add_result(out, index, &action->write)
            : failure->type ? failure->status
                            : 400);
    buffer_add_text(out, "}}");
    action->reply_size = out->size - action->reply_at;
}

/* Every action on the index of action `first`, in one transaction. */
static bool run_index(struct bulk *bulk, size_t first, struct error *err) {
    struct str name = bulk->actions.items[first].index;
    struct index_writer writer;
    bool open = writer_begin(&writer, bulk->request->environment->data_dir,
                             arena_copy(bulk->request->arena, name).data, err),
         ok = open || err->type;
    for (size_t i = first; ok && i < bulk->actions.count; i++) {
        struct action *action = &bulk->actions.items[i];
        if (!str_equal(action->index, name)) continue;
        add_reply(bulk, action, writer.view.name,
                  open && writer_apply(&writer, &action->write, err) ? NULL : err);
        ok = !writer.broken;
    }
    return writer_end(&writer, ok && open, err) || (ok && !open);
}

bool documents_bulk(struct request *request, struct response *response, struct error *err) {
    int64_t started_ms = clock_steady_ms();
    struct bulk bulk = {.request = request};
    bool ok = embedded_request(request, WRITE_PARAMETERS, err) && parse_bulk(&bulk, err);
    for (size_t i = 0; ok && i < bulk.actions.count; i++)
        ok = bulk.actions.items[i].reply_size || run_index(&bulk, i, err);
    struct buffer *out = &response->body;
    add_int(out, STR("{\"took\":"), clock_steady_ms() - started_ms);
    buffer_printf(out, ",\"errors\":%s,\"items\":[", bulk.errors ? "true" : "false");
    for (size_t i = 0; ok && i < bulk.actions.count; i++) {
        if (i) buffer_add_char(out, ',');
        buffer_add(out, bulk.replies.data + bulk.actions.items[i].reply_at,
                   bulk.actions.items[i].reply_size);
    }
    buffer_add_text(out, "]}\n");
    free(bulk.actions.items);
    buffer_release(&bulk.replies);
    return ok;
}
