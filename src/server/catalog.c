/* catalog.c: storing and changing definitions. */
#include "base/hash.h"
#include "base/io.h"
#include "base/log.h"
#include "base/text.h"
#include "engine/admin.h"
#include "server/board.h"
#include "server/catalog_private.h"
#include "wasm/output.h"
#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>

void catalog_lock(struct catalog *catalog) {
    pthread_mutex_lock(&catalog->changing);
}

void catalog_unlock(struct catalog *catalog) {
    pthread_mutex_unlock(&catalog->changing);
}

const char *catalog_node(const struct catalog *catalog) {
    return catalog->cluster ? cluster_node(catalog->cluster) : NULL;
}

bool catalog_catch_up(struct catalog *catalog, struct error *err) {
    return !catalog->cluster || cluster_catch_up(catalog->cluster, err);
}

struct definition *catalog_get(struct catalog *catalog, const char *kind, const char *name,
                               struct arena *arena) {
    struct definition *definition = supervisor_get(catalog->supervisor, name, arena);
    return definition && (!kind || strcmp(definition->kind, kind) == 0) ? definition : NULL;
}

struct definition *catalog_need(struct catalog *catalog, const char *name, struct arena *arena,
                                struct error *err) {
    struct definition *definition = catalog_get(catalog, NULL, name, arena);
    if (definition) return definition;
    struct nearest nearest = {.wanted = name};
    for (struct definition **other = catalog_list(catalog, NULL, arena); *other; other++)
        nearest_offer(&nearest, (*other)->name);
    error_http(err, 404, NULL, "the server has no pipeline named \"%s\"", name);
    if (nearest.best) error_hint(err, "Did you mean \"%s\"?", nearest.best);
    return NULL;
}

static int by_name(const void *a, const void *b) {
    return strcmp((*(struct definition *const *)a)->name, (*(struct definition *const *)b)->name);
}

struct definition **catalog_list(struct catalog *catalog, const char *kind, struct arena *arena) {
    struct definition **list = supervisor_list(catalog->supervisor, arena);
    size_t count = 0;
    for (size_t i = 0; list[i]; i++)
        if (!kind || strcmp(list[i]->kind, kind) == 0) list[count++] = list[i];
    list[count] = NULL;
    qsort(list, count, sizeof(struct definition *), by_name);
    return list;
}

struct plan *catalog_compile(struct catalog *catalog, const struct definition *definition,
                             struct error *err) {
    return definition_compile(definition, catalog->settings.environment, err);
}

bool module_store(const struct catalog *catalog, const char *module, struct str bytes,
                  struct error *err) {
    static pthread_mutex_t writing = PTHREAD_MUTEX_INITIALIZER;
    char *path = module_path(catalog->settings.environment->data_dir, module),
         *folder = path_parent(path);
    pthread_mutex_lock(&writing);
    bool ok = io_exists(path) ||
              (io_make_folders(folder, err) && io_replace_file(path, bytes, 0644, err));
    pthread_mutex_unlock(&writing);
    free(folder);
    free(path);
    return ok;
}

const char *catalog_add_module(struct catalog *catalog, struct str bytes, struct arena *arena,
                               struct error *err) {
    const char *module = arena_printf(arena, "%016" PRIx64 "%016" PRIx64 ".wasm",
                                      checksum(bytes, 0), checksum(bytes, 1));
    bool ok = module_store(catalog, module, bytes, err) &&
              (!catalog->cluster || board_post_module(catalog, module, bytes, err));
    return ok ? module : NULL;
}

/* Makes a definition, or with null its absence, durable and known to the supervisor. */
static bool publish(struct catalog *catalog, const char *name, struct str packed,
                    struct error *err) {
    if (catalog->cluster) {
        char *key = xprintf(BOARD_DEFINITION "%s", name);
        bool ok = cluster_post(catalog->cluster, str_of(key), packed, true, err);
        free(key);
        return ok;
    }
    struct space *space = store_space(catalog->store, "definitions");
    if (!(packed.data ? space_put(space, str_of(name), packed, err)
                      : space_delete(space, str_of(name), err)) ||
        !store_commit(catalog->store, true, err)) {
        store_rollback(catalog->store);
        return false;
    }
    supervisor_define(catalog->supervisor, str_of(name), packed);
    return true;
}

/* A reset alone would not do here: the old definition would go on, and build its state again. */
static bool check_edits(const struct plan *plan, struct error *err) {
    if (admin_check_edits(plan, err)) return true;
    if (err->error_class != ERROR_DEFINITION) return false;
    return error_hint(err,
                      "Undo the edit; or give it a new name; or, to read everything again, run "
                      "`weir stop %s` and `weir reset %s`, then deploy it.",
                      plan->name, plan->name);
}

/* Of two nodes that put one name at once, the later on the board wins whole, on every node. */
static bool check_and_place(struct catalog *catalog, struct definition *next,
                            const struct definition *old, struct error *err) {
    if (old && strcmp(old->kind, next->kind) != 0)
        return error_http(err, 409, "resource_already_exists_exception",
                          "the name \"%s\" is taken by a definition of the kind \"%s\"", old->name,
                          old->kind);
    if (next->node && !catalog->cluster)
        return error_http(err, 400, NULL,
                          "only a server with --brokers has nodes to pin a pipeline to");
    if (old && !str_equal(str_of(old->node), str_of(next->node))) {
        error_http(err, 409, NULL, "\"%s\" cannot change its pin, as its state would stay behind",
                   old->name);
        return error_hint(err, "Delete it and deploy it again.");
    }
    next->id = old ? old->id : random_u64() >> 1;
    next->shares = old ? old->shares : 0;
    next->starts = MAX(next->starts, old ? old->starts : 0);
    struct plan *plan = next->enabled ? catalog_compile(catalog, next, err) : NULL;
    bool ok = plan || !next->enabled;
    if (plan && plan->ephemeral)
        ok = error_http(err, 400, NULL, "a server cannot run a pipeline that reads standard input");
    /* A refused edit leaves the running definition alone. In a cluster, its owner refuses it. */
    if (ok && plan && old && !catalog->cluster && !doc_equal(old->spec, next->spec))
        ok = check_edits(plan, err);
    ok = ok && (!catalog->cluster || placement_choose(catalog, plan, next, err));
    plan_destroy(plan);
    return ok;
}

bool catalog_put(struct catalog *catalog, const struct definition *definition, struct error *err) {
    struct arena arena = {0};
    struct definition next = *definition;
    catalog_lock(catalog);
    bool ok = catalog_catch_up(catalog, err) &&
              check_and_place(catalog, &next, catalog_get(catalog, NULL, next.name, &arena), err) &&
              publish(catalog, next.name, str_of(definition_pack(&next, &arena)), err);
    catalog_unlock(catalog);
    arena_release(&arena);
    return ok;
}

static bool has_checkpoints(const struct plan *plan) {
    struct arena arena = {0};
    struct error unreadable;
    bool has = doc_int(doc_get(admin_status(plan, 0, &arena, &unreadable), "checkpoint"), 0) > 0;
    arena_release(&arena);
    return has;
}

/* A pipeline's state is reset rather than removed: its next namesake must clear the keyed
 * destinations that it made, and take over their tags. */
static bool forget_state(struct catalog *catalog, const struct definition *definition,
                         struct error *err) {
    struct plan *plan = catalog->cluster ? NULL : catalog_compile(catalog, definition, err);
    bool was_reset =
        plan && !plan->adopts_tags && has_checkpoints(plan) && admin_reset(plan, NULL, err);
    plan_destroy(plan);
    if (was_reset) return true;
    plan = plan_create(definition->name, "/", catalog->settings.environment);
    char *folder = admin_folder(plan, 0);
    bool ok = io_remove_tree(folder, err);
    free(folder);
    plan_destroy(plan);
    return ok;
}

void catalog_drop_module(struct catalog *catalog, const char *module) {
    struct arena arena = {0};
    catalog_lock(catalog);
    bool used = catalog->cluster != NULL;
    for (struct definition **each = catalog_list(catalog, NULL, &arena); *each; each++)
        used |= str_is(str_of((*each)->module), module);
    char *path = module_path(catalog->settings.environment->data_dir, module);
    struct error ignored; /* It only takes room. */
    if (!used) (void)!io_remove(path, &ignored);
    free(path);
    catalog_unlock(catalog);
    arena_release(&arena);
}

bool catalog_delete(struct catalog *catalog, const char *name, struct error *err) {
    struct arena arena = {0};
    catalog_lock(catalog);
    bool ok = catalog_catch_up(catalog, err);
    const struct definition *definition = ok ? catalog_get(catalog, NULL, name, &arena) : NULL;
    if (definition && (ok = publish(catalog, name, (struct str){0}, err))) {
        supervisor_await(catalog->supervisor, name, STOP_WAIT_MS);
        ok = forget_state(catalog, definition, err);
        if (catalog->cluster) placement_forget(catalog, definition);
        if (definition->module) {
            catalog_drop_module(catalog, definition->module);
            module_output_remove(name, catalog->settings.environment->data_dir);
        }
    }
    catalog_unlock(catalog);
    arena_release(&arena);
    return ok;
}

void catalog_trigger(struct catalog *catalog, const char *name) {
    supervisor_trigger(catalog->supervisor, name);
    if (!catalog->cluster) return;
    char *key = xprintf(BOARD_TRIGGER "%s", name);
    struct error err;
    if (!cluster_post(catalog->cluster, str_of(key), (struct str){0}, false, &err))
        log_failure(LOG_LEVEL_WARNING, name, &err);
    free(key);
}

/* A request may hold the lock while it waits for the supervisor, which therefore never blocks. */
static bool disable_finished(void *argument, const char *name, uint64_t revision) {
    struct catalog *catalog = argument;
    if (pthread_mutex_trylock(&catalog->changing) != 0) return false;
    struct arena arena = {0};
    struct error err;
    struct definition *definition = catalog_get(catalog, NULL, name, &arena);
    if (definition && definition->enabled && definition_revision(definition) == revision) {
        definition->enabled = false;
        if (!catalog_put(catalog, definition, &err)) log_failure(LOG_LEVEL_WARNING, name, &err);
    }
    catalog_unlock(catalog);
    arena_release(&arena);
    return true;
}

static bool load_definitions(struct catalog *catalog, const char *folder, struct error *err) {
    char *path = path_resolve(folder, "catalog.db");
    catalog->store = store_open(path, STORE_WRITE, err);
    free(path);
    if (!catalog->store) return false;
    struct scan scan = scan_start(store_space(catalog->store, "definitions"), STR(""), STR(""));
    while (scan_next(&scan, err)) supervisor_define(catalog->supervisor, scan.key, scan.value);
    return scan_end(&scan);
}

static bool lock_folder(struct catalog *catalog, const char *folder, struct error *err) {
    if (!io_make_folders(folder, err)) return false;
    /* Definitions can hold passwords. */
    if (chmod(folder, 0700) != 0) return error_system(err, "cannot protect \"%s\"", folder);
    char *path = path_resolve(folder, "lock");
    catalog->lock_file = io_lock(path, err);
    free(path);
    if (catalog->lock_file < 0 && err->status == EWOULDBLOCK)
        error_set(err, ERROR_IRRECOVERABLE, "another server is using \"%s\"",
                  catalog->settings.environment->data_dir);
    return catalog->lock_file >= 0;
}

static void ownership_changed(void *catalog) {
    supervisor_wake(((struct catalog *)catalog)->supervisor);
}

static bool is_running(void *catalog, uint64_t id, unsigned share) {
    return supervisor_is_running(((struct catalog *)catalog)->supervisor, id, share);
}

struct catalog *catalog_open(const struct catalog_settings *settings, struct error *err) {
    struct catalog *catalog = NEW(struct catalog);
    *catalog = (struct catalog){.settings = *settings,
                                .lock_file = -1,
                                .changing = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP,
                                .lock = PTHREAD_MUTEX_INITIALIZER};
    const struct environment *environment = settings->environment;
    if (environment->brokers)
        catalog->cluster = cluster_create(
            &(struct cluster_settings){environment, settings->cluster, settings->node, board_heard,
                                       ownership_changed, is_running, catalog});
    catalog->supervisor = supervisor_create(&(struct supervisor_settings){
        environment, settings->job, catalog->cluster, disable_finished, catalog});
    char *folder = path_resolve(environment->data_dir, "server");
    catalog->started = lock_folder(catalog, folder, err) &&
                       (catalog->cluster ? cluster_join(catalog->cluster, err)
                                         : load_definitions(catalog, folder, err));
    free(folder);
    if (!catalog->started) {
        catalog_close(catalog);
        return NULL;
    }
    supervisor_start(catalog->supervisor);
    return catalog;
}

void catalog_close(struct catalog *catalog) {
    if (!catalog) return;
    if (catalog->started) supervisor_stop(catalog->supervisor);
    if (catalog->cluster) cluster_leave(catalog->cluster);
    supervisor_destroy(catalog->supervisor);
    if (catalog->cluster) cluster_destroy(catalog->cluster);
    board_release(catalog);
    store_close(catalog->store);
    io_close(catalog->lock_file);
    free(catalog);
}
