/* serve.c: `weir serve`. */
#include "base/io.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/local.h"
#include "server/catalog.h"
#include "server/listener.h"
#include "server/pipeline_kind.h"
#include "server/router.h"
#include <signal.h>
#include <unistd.h>

static bool read_token(struct invocation *invocation, const char **token, struct error *err) {
    const char *path = flag_text(invocation, "token-file", NULL);
    *token = flag_token(invocation);
    if (!path) return true;
    struct buffer text = {0};
    bool ok = io_read_file(path, 4 * KIB, &text, err);
    *token = arena_copy(&invocation->arena, str_trim(buffer_str(&text))).data;
    buffer_release(&text);
    return ok && (**token || doc_error(NULL, err, "\"%s\" holds no token", path));
}

static bool read_listener(struct invocation *invocation, struct listener_settings *settings,
                          struct error *err) {
    int64_t body_bytes = REQUEST_BYTES_DEFAULT;
    settings->address = flag_text(invocation, "listen", "127.0.0.1:9644");
    settings->certificate_file = flag_text(invocation, "tls-cert", NULL);
    settings->key_file = flag_text(invocation, "tls-key", NULL);
    if (!settings->certificate_file != !settings->key_file)
        return doc_error(NULL, err, "--tls-cert and --tls-key go together");
    if (!flag_size(invocation, "max-body", &body_bytes, err)) return false;
    settings->body_bytes_max = MIN((size_t)body_bytes, 2047 * MIB);
    struct names *hosts = &settings->guard.hosts;
    const struct doc *allowed = doc_get(invocation->flags, "allow-host");
    DOC_EACH(host, allowed) ARENA_PUSH(&invocation->arena, hosts->items, hosts->count, host->text);
    ARENA_PUSH(&invocation->arena, hosts->items, hosts->count,
               arena_copy(&invocation->arena,
                          (struct str){settings->address, strcspn(settings->address, ":")})
                   .data);
    return read_token(invocation, &settings->guard.token, err);
}

static bool read_environment(struct invocation *invocation, struct environment *environment,
                             struct error *err) {
    environment->data_dir = cli_absolute(
        &invocation->arena, flag_or_variable(invocation, "data-dir", "WEIR_DATA_DIR", ".weir"));
    environment->brokers = flag_text(invocation, "brokers", NULL);
    environment->schema_registry = flag_text(invocation, "schema-registry", NULL);
    environment->elasticsearch = flag_text(invocation, "elasticsearch", NULL);
    if (flag_given(invocation, "elasticsearch-option") && !environment->elasticsearch)
        return doc_error(NULL, err, "--elasticsearch-option needs --elasticsearch");
    if (!(environment->elasticsearch_options = flag_pairs(invocation, "elasticsearch-option", err)))
        return false;
    static const char *const for_clusters[] = {"kafka-property", "cluster", "node"};
    for (size_t i = 0; !environment->brokers && i < COUNT_OF(for_clusters); i++)
        if (flag_given(invocation, for_clusters[i]))
            return doc_error(NULL, err, "--%s needs --brokers", for_clusters[i]);
    return (environment->kafka_properties = flag_pairs(invocation, "kafka-property", err)) != NULL;
}

static void stop_at_once(int number UNUSED) {
    _exit(EXIT_FAILED);
}

static void wait_for_signal(const sigset_t *signals) {
    int number;
    sigwait(signals, &number);
    log_info(NULL, "stopping after the batches in hand; signal again to stop at once");
    (void)signal(SIGINT, stop_at_once);
    (void)signal(SIGTERM, stop_at_once);
    pthread_sigmask(SIG_UNBLOCK, signals, NULL);
}

static int serve(struct invocation *invocation) {
    struct error err = {0};
    struct environment environment = {0};
    struct listener_settings listening = {.environment = &environment};
    struct catalog_settings settings = {.environment = &environment,
                                        .cluster = flag_text(invocation, "cluster", "default"),
                                        .node = flag_text(invocation, "node", NULL)};
    if (!log_flags_apply(invocation, true, &err) ||
        !budget_flags_read(invocation, &settings.job, &err) ||
        !read_environment(invocation, &environment, &err) ||
        !read_listener(invocation, &listening, &err))
        return cli_fail(&err);
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);

    const char *folder = flag_text(invocation, "pipelines", NULL);
    if (folder) folder = cli_absolute(&invocation->arena, folder);
    struct listener *listener = listener_open(&listening, &err);
    struct catalog *catalog = listener ? catalog_open(&settings, &err) : NULL;
    bool ok = catalog &&
              (!folder || pipelines_deploy_folder(catalog, &environment, folder, &err)) &&
              listener_start(listener, catalog, &err);
    if (ok) {
        log_info(NULL, "listening on %s, with data in %s", listener_url(listener),
                 environment.data_dir);
        wait_for_signal(&signals);
    }
    listener_close(listener);
    catalog_close(catalog);
    for (const struct api *const *api = all_apis; *api; api++)
        if ((*api)->shut_down) (*api)->shut_down();
    return ok ? EXIT_DONE : cli_fail(&err);
}

static const struct flag flags[] = {
    {.name = "listen",
     .value = "HOST:PORT",
     .help = "Default: 127.0.0.1:9644. Any address but loopback needs a token."},
    {.name = "data-dir",
     .value = "DIR",
     .help = "Where definitions and state are kept. Default: $WEIR_DATA_DIR, or .weir."},
    {.name = "pipelines",
     .value = "DIR",
     .help = "Deploy this folder's new and changed pipeline files at start."},
    {.name = "token-file",
     .value = "FILE",
     .help = "Holds the token that requests must carry. Default: $WEIR_TOKEN."},
    {.name = "tls-cert", .value = "FILE", .help = "Serve HTTPS with this PEM certificate."},
    {.name = "tls-key", .value = "FILE", .help = "The certificate's key."},
    {.name = "allow-host",
     .value = "NAME",
     .help = "A host name that clients use for this server. May be repeated."},
    {.name = "max-body", .value = "SIZE", .help = "The largest request. Default: 100MiB."},
    {.name = "brokers",
     .value = "LIST",
     .help = "Use this Kafka for topics, and form a cluster through it."},
    {.name = "kafka-property",
     .value = "NAME=VALUE",
     .help = "A librdkafka setting, as for TLS or SASL. May be repeated."},
    {.name = "cluster",
     .value = "NAME",
     .help = "Keeps clusters on one Kafka apart. Default: default."},
    {.name = "node",
     .value = "NAME",
     .help = "This node's name. Default: one made at the first start, and kept."},
    {.name = "elasticsearch",
     .value = "URL",
     .help = "Use this Elasticsearch or OpenSearch for indices."},
    {.name = "elasticsearch-option",
     .value = "NAME=VALUE",
     .help = "user, password, api_key, ca_file, insecure or timeout. May be repeated."},
    {.name = "schema-registry",
     .value = "URL",
     .help = "The schema registry that Wasm modules may use."},
    {.include = budget_flags},
    {.include = log_flags},
    {0},
};

const struct command command_serve = {
    .name = "serve",
    .summary = "Run deployed pipelines, with an HTTP API.",
    .details = "What is deployed runs again after a restart. SIGINT or SIGTERM stops it "
               "gracefully; a second signal stops it at once.",
    .flags = flags,
    .run = serve,
};
