/* transform_cluster.c: what the _transform routes ask of a cluster given by --elasticsearch. */
#include "connector/elasticsearch/summary.h"
#include "search/transform.h"
#include "server/elastic.h"

#define TRIAL_GROUPS 50

/* Close it even after a failure. */
static bool open_cluster(const struct request *request, struct cluster *cluster,
                         struct error *err) {
    struct setup setup = {.arena = request->arena, .environment = request->environment};
    struct cluster_config config = {0};
    *cluster = (struct cluster){0};
    return options_parse(cluster_options, doc_new(request->arena, DOC_MAP), "the cluster", NULL,
                         request->arena, &config, err) &&
           cluster_configure(&config, &setup, err) &&
           cluster_open(cluster, &config, &(struct context){0}, err);
}

static struct doc *close_cluster(struct cluster *cluster, struct doc *answer, struct error *err) {
    cluster_close(cluster);
    if (!answer && err->status == 401) err->status = 502; /* It is not the caller's login. */
    return answer;
}

/* NULL on failure, with the cluster's status in `err`. */
static struct doc *ask(const struct request *request, const char *method, const char *path,
                       struct error *err) {
    struct cluster cluster;
    struct doc *answer =
        open_cluster(request, &cluster, err)
            ? cluster_call(&cluster, request->arena, method, path, (struct str){0}, err)
            : NULL;
    return close_cluster(&cluster, answer, err);
}

/* Only the cluster can judge the query, the aggregations and their scripts. */
static bool try_search(const struct request *request, const struct doc *definition,
                       struct error *err) {
    struct arena *arena = request->arena;
    struct summary summary = summary_of(definition, arena);
    const struct doc *search =
        summary_search(&summary, cluster_json(arena, "[%D]", doc_path(definition, "source.query")),
                       NULL, TRIAL_GROUPS, false, arena);
    struct cluster cluster;
    struct doc *answer =
        open_cluster(request, &cluster, err)
            ? cluster_search(&cluster, arena, transform_source(definition, arena), -1, search, err)
            : NULL;
    /* A failure that a retry or a smaller page can mend says nothing of the definition. */
    return close_cluster(&cluster, answer, err) || err->error_class != ERROR_IRRECOVERABLE ||
           validation_error(err, "%s", arena_strdup(arena, err->message));
}

bool cluster_validate(const struct request *request, const struct doc *definition,
                      struct error *err) {
    struct arena *arena = request->arena;
    const char *source = transform_source(definition, arena),
               *dest = doc_text(doc_path(definition, "dest.index"), "");
    const char *pipeline = doc_text(doc_path(definition, "dest.pipeline"), NULL);
    const struct doc *found =
        ask(request, "GET", cluster_path(arena, source, "/_settings/index.uuid"), err);
    if (expression_covers(source, dest, NULL) || doc_get(found, dest))
        return validation_error(err, "Destination index [%s] is included in source expression [%s]",
                                dest, source);
    if (!found) return err->status == 404 && validation_error(err, "no such index [%s]", source);
    if (pipeline &&
        !ask(request, "GET",
             arena_printf(arena, "/_ingest/pipeline%s", cluster_path(arena, pipeline, "")), err))
        return err->status == 404 &&
               validation_error(err, "Pipeline with id [%s] could not be found", pipeline);
    return try_search(request, definition, err);
}

struct doc *cluster_deduce(const struct request *request, const struct doc *definition,
                           struct error *err) {
    struct arena *arena = request->arena;
    struct summary summary = summary_of(definition, arena);
    struct cluster cluster;
    struct doc *types = open_cluster(request, &cluster, err)
                            ? summary_field_types(&summary, &cluster,
                                                  transform_source(definition, arena), arena, err)
                            : NULL;
    return close_cluster(&cluster, types, err) ? summary_mappings(&summary, types, arena) : NULL;
}

bool cluster_delete_destination(const struct request *request, const char *name, bool only_if_made,
                                struct error *err) {
    const struct doc *found =
        ask(request, "GET", cluster_path(request->arena, name, "/_mapping"), err);
    if (!found) return err->status == 404;
    const char *maker = doc_text(doc_path(doc_get(found, name), "mappings._meta.created_by"), NULL);
    /* The cluster itself refuses to delete through an alias. */
    return (only_if_made && !word_in(maker, "transform")) ||
           ask(request, "DELETE", cluster_path(request->arena, name, ""), err);
}
