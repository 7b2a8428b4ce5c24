/* cluster.c: requests, and the cluster's failures as Weir's classes. */
#include "connector/elasticsearch/cluster.h"
#include "base/text.h"
#include "search/check.h"

const struct option_spec cluster_options[] = {
    {OPTION(struct cluster_config, url, OPTION_TEXT), .secret = true, .harmless = true,
     .help = "The cluster's address. Default: the server's --elasticsearch."},
    {OPTION(struct cluster_config, user, OPTION_TEXT), .harmless = true,
     .help = "For Basic authentication."},
    {OPTION(struct cluster_config, password, OPTION_TEXT), .secret = true, .harmless = true,
     .help = "For Basic authentication."},
    {OPTION(struct cluster_config, api_key, OPTION_TEXT), .secret = true, .harmless = true,
     .help = "An API key, in its encoded form."},
    {OPTION(struct cluster_config, ca_file, OPTION_PATH), .harmless = true,
     .help = "The authority that signed the cluster's certificate."},
    {OPTION(struct cluster_config, insecure, OPTION_BOOL), .harmless = true,
     .help = "Do not check the cluster's certificate."},
    {OPTION(struct cluster_config, timeout, OPTION_DURATION), .fallback = "2m", .min = 1,
     .harmless = true, .help = "How long one request may take."},
    {0},
};

bool cluster_configure(struct cluster_config *config, struct setup *setup, struct error *err) {
    const struct environment *environment = setup->environment;
    if (!config->url && environment->elasticsearch_options &&
        !options_parse(cluster_options, environment->elasticsearch_options, "the cluster",
                       setup->folder, setup->arena, config, err))
        return false;
    if (!config->url) config->url = environment->elasticsearch;
    struct str url = str_of(config->url);
    if (!str_starts(url, STR("http://")) && !str_starts(url, STR("https://")))
        return doc_error(setup->body, err, "`url` must be given, as http://HOST:PORT or https://");
    struct buffer shown = {0};
    add_without_password(&shown, config->url);
    config->shown = arena_copy(setup->arena, buffer_str(&shown)).data;
    buffer_release(&shown);
    return true;
}

bool cluster_open(struct cluster *cluster, const struct cluster_config *config,
                  const struct context *context, struct error *err) {
    cluster->client = http_client_open(&(struct http_options){.url = config->url,
                                                              .user = config->user,
                                                              .password = config->password,
                                                              .api_key = config->api_key,
                                                              .ca_file = config->ca_file,
                                                              .insecure = config->insecure,
                                                              .timeout_ms = config->timeout,
                                                              .aborted = context->aborted},
                                       err);
    return cluster->client != NULL;
}

void cluster_close(struct cluster *cluster) {
    http_client_close(cluster->client);
    buffer_release(&cluster->response.body);
}

static bool has_cause(const struct doc *cause, const char *type) {
    if (str_is(str_of(doc_text(doc_get(cause, "type"), "")), type)) return true;
    DOC_EACH(inner, cause) {
        if (inner->count && has_cause(inner, type)) return true;
    }
    return false;
}

/* A script's own failure says only "compile error" or "runtime error". NULL if there is none. */
static const char *script_reason(const struct doc *cause) {
    const char *reason = word_in(doc_text(doc_get(cause, "type"), NULL), "script_exception")
                             ? doc_text(doc_path(cause, "caused_by.reason"), NULL)
                             : NULL;
    DOC_EACH(inner, cause) {
        if (!reason) reason = script_reason(inner);
    }
    return reason;
}

bool cluster_error(int status, const struct doc *cause, struct error *err) {
    bool lasting = (status >= 400 && status <= 406) || status == 410 || status == 501;
    enum error_class error_class = lasting ? ERROR_IRRECOVERABLE : ERROR_TEMPORARY;
    if (has_cause(cause, "script_exception")) error_class = ERROR_IRRECOVERABLE;
    if (has_cause(cause, "task_cancelled_exception") ||
        has_cause(cause, "search_context_missing_exception") ||
        has_cause(cause, "cluster_block_exception"))
        error_class = ERROR_TEMPORARY;
    if (status == 413 || has_cause(cause, "circuit_breaking_exception") ||
        has_cause(cause, "too_many_buckets_exception"))
        error_class = ERROR_ADJUST;
    const char *detail = script_reason(cause);
    const struct doc *roots = doc_get(cause, "root_cause");
    if (roots && roots->count)
        cause = roots->items[0];
    else if (doc_get(cause, "caused_by") && roots)
        cause = doc_get(cause, "caused_by");
    error_set(err, error_class, "the cluster answered %d: %s: %s%s%s", status,
              doc_text(doc_get(cause, "type"), "error"),
              doc_text(doc_get(cause, "reason"), doc_text(cause, "no reason given")),
              detail ? ": " : "", detail ? detail : "");
    err->status = status;
    return false;
}

static bool check_whole(const struct doc *answer, struct error *err) {
    if (doc_bool(doc_get(answer, "timed_out"), false))
        return error_set(err, ERROR_TEMPORARY, "the cluster timed out, and gave a partial result");
    int64_t failed = doc_int(doc_path(answer, "_shards.failed"), 0);
    if (!failed) return true;
    const struct doc *failures = doc_path(answer, "_shards.failures");
    cluster_error(200, failures && failures->count ? doc_get(failures->items[0], "reason") : NULL,
                  err);
    return error_prefix(err, "a partial result, as %lld shards failed", (long long)failed);
}

struct doc *cluster_call(struct cluster *cluster, struct arena *arena, const char *method,
                         const char *path, struct str body, struct error *err) {
    struct http_response *response = &cluster->response;
    struct http_request request = {.method = method, .path = path, .body = body};
    if (str_ends(body, STR("\n"))) request.content_type = "application/x-ndjson";
    if (!http_send(cluster->client, &request, response, err)) return NULL;
    struct doc *answer = doc_parse(arena, buffer_str(&response->body), err);
    if (response->status / 100 != 2) {
        cluster_error(response->status, doc_get(answer, "error"), err);
        return NULL;
    }
    if (!answer)
        error_set(err, ERROR_TEMPORARY, "%s did not answer in JSON",
                  http_client_url(cluster->client));
    return answer && check_whole(answer, err) ? answer : NULL;
}

const char *cluster_path(struct arena *arena, const char *index, const char *rest) {
    struct buffer path = {0};
    buffer_add_char(&path, '/');
    add_percent_encoded(&path, str_of(index));
    buffer_add_text(&path, rest);
    const char *copy = arena_copy(arena, buffer_str(&path)).data;
    buffer_release(&path);
    return copy;
}

struct doc *cluster_search(struct cluster *cluster, struct arena *arena, const char *index,
                           int64_t shard, const struct doc *body, struct error *err) {
    const char *rest = "/_search?allow_partial_search_results=false";
    if (shard >= 0)
        rest = arena_printf(arena, "%s&preference=_shards:%lld", rest, (long long)shard);
    struct doc *answer = cluster_call(cluster, arena, "POST", cluster_path(arena, index, rest),
                                      str_of(doc_json(arena, body)), err);
    if (doc_int(doc_path(answer, "_shards.successful"), 0) ==
        doc_int(doc_path(answer, "_shards.total"), 0))
        return answer;
    error_set(err, ERROR_TEMPORARY, "a partial result: some shards of %s did not answer", index);
    return NULL;
}

struct doc *cluster_ensure_index(struct cluster *cluster, struct arena *arena, const char *index,
                                 const struct doc *body, struct error *err) {
    const char *settings = cluster_path(arena, index, "/_settings/index.uuid");
    struct doc *found = cluster_call(cluster, arena, "GET", settings, STR(""), err);
    if (found || err->status != 404) return found;
    if (!cluster_call(cluster, arena, "PUT", cluster_path(arena, index, ""),
                      str_of(doc_json(arena, body)), err) &&
        !strstr(err->message, "resource_already_exists_exception"))
        return NULL;
    found = cluster_call(cluster, arena, "GET", settings, STR(""), err);
    if (!found && err->status == 404) err->error_class = ERROR_TEMPORARY; /* Deleted just now. */
    return found;
}

struct doc *cluster_maker(struct arena *arena, const char *pipeline, const char *destination) {
    return cluster_json(arena, "{'pipeline':%S,'destination':%S}", pipeline, destination);
}

bool cluster_follow_index(struct space *state, struct str key, const struct doc *indices,
                          bool *lost, struct error *err) {
    struct buffer before = {0}, now = {0};
    bool ok = space_get(state, key, &before, lost, err);
    DOC_EACH(index, indices) {
        const char *uuid = doc_text(doc_path(index, "settings.index.uuid"), index->key);
        buffer_printf(&now, "%s ", uuid);
        *lost &= !word_in(uuid, buffer_text(&before));
    }
    ok = ok && (str_equal(buffer_str(&before), buffer_str(&now)) ||
                space_put(state, key, buffer_str(&now), err));
    buffer_release(&before);
    buffer_release(&now);
    return ok;
}

struct doc *cluster_json(struct arena *arena, const char *format, ...) {
    struct buffer json = {0};
    va_list arguments;
    va_start(arguments, format);
    for (const char *at = format; *at; at++) {
        if (*at != '%')
            buffer_add_char(&json, *at == '\'' ? '"' : *at);
        else if (*++at == 'D')
            doc_write(&json, va_arg(arguments, const struct doc *));
        else if (*at == 'S')
            add_json_string(&json, str_of(va_arg(arguments, const char *)));
        else
            buffer_printf(&json, "%lld", (long long)va_arg(arguments, int64_t));
    }
    va_end(arguments);
    struct doc *doc = doc_parse(arena, buffer_str(&json), &(struct error){0});
    buffer_release(&json);
    /* Only a tree that is nested too deeply fails to parse; the cluster will refuse the null. */
    return doc ? doc : doc_new(arena, DOC_NULL);
}
