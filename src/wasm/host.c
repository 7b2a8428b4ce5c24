/* host.c: an instance's life: its thread, its turns, its time limit and its replacement. */
#include "wasm/guest.h"
#include <signal.h>
#include <stdio.h>

#define WATCH_EVERY_MS 20
#define THREAD_STACK_BYTES (4 * MIB)
#define SIGNAL_STACK_BYTES (512 * KIB)
#define TABLE_ELEMENTS_MAX 1000000

struct binding {
    struct wasm_host *host;
    import_fn *call;
    bool has_result;
};

const struct import_module *const import_modules[] = {&transform_module, &wasi_module,
                                                      &registry_module, NULL};

int32_t import_nothing(struct wasm_host *host UNUSED, const union wasmtime_raw *arguments UNUSED) {
    return 0;
}

int32_t guest_fail(struct wasm_host *host, const char *format, ...) {
    if (host->fault[0]) return 0;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(host->fault, sizeof host->fault, format, arguments);
    va_end(arguments);
    return 0;
}

char *guest_grown_bytes(struct wasm_host *host, uint32_t address, uint64_t size) {
    host->memory_size = wasmtime_memory_data_size(host->context, &host->memory_handle.of);
    if (address + size <= host->memory_size) return host->memory + address;
    guest_fail(host, "it passed a pointer outside its memory");
    return NULL;
}

static struct wasm_trap *dispatch(void *data, struct wasmtime_caller *caller,
                                  union wasmtime_raw *values, size_t count UNUSED) {
    const struct binding *binding = data;
    struct wasm_host *host = binding->host;
    if (UNLIKELY(!host->memory)) {
        if (!wasmtime_caller_export_get(caller, "memory", strlen("memory"), &host->memory_handle)) {
            guest_fail(host, "it called the host from outside its instance");
            return wasmtime_trap_new(host->fault, strlen(host->fault));
        }
        host->memory = wasmtime_memory_data(host->context, &host->memory_handle.of);
    }
    int32_t result = binding->call(host, values);
    if (UNLIKELY(host->fault[0])) return wasmtime_trap_new("stopped", strlen("stopped"));
    if (binding->has_result) values[0].i32 = result;
    return NULL;
}

static struct wasm_valtypes value_types(const char *letters, size_t count) {
    struct wasm_valtype *types[16];
    for (size_t i = 0; i < count; i++)
        types[i] = wasm_valtype_new(letters[i] == 'I' ? WASM_I64 : WASM_I32);
    struct wasm_valtypes list;
    wasm_valtype_vec_new(&list, count, types);
    return list;
}

static void define_imports(struct wasm_host *host) {
    size_t count = 0;
    for (const struct import_module *const *module = import_modules; *module; module++)
        for (const struct import *import = (*module)->imports; import->name; import++) count++;
    struct binding *binding = host->bindings = xcalloc(count, sizeof *binding);
    host->linker = wasmtime_linker_new(host->engine);
    for (const struct import_module *const *module = import_modules; *module; module++)
        for (const struct import *import = (*module)->imports; import->name; import++, binding++) {
            size_t colon = strcspn(import->type, ":");
            const char *result = import->type + colon + 1;
            struct wasm_valtypes parameters = value_types(import->type, colon),
                                 results = value_types(result, strlen(result));
            struct wasm_functype *type = wasm_functype_new(&parameters, &results);
            *binding = (struct binding){host, import->call, *result != '\0'};
            if (wasmtime_linker_define_func_unchecked(
                    host->linker, (*module)->name, strlen((*module)->name), import->name,
                    strlen(import->name), type, dispatch, binding, NULL))
                abort(); /* A name is in a table twice. */
            wasm_functype_delete(type);
        }
}

static void pass_turn(struct wasm_host *host, enum turn turn) {
    pthread_mutex_lock(&host->lock);
    host->turn = turn;
    pthread_cond_broadcast(&host->changed);
    pthread_mutex_unlock(&host->lock);
}

void guest_await_batch(struct wasm_host *host) {
    pass_turn(host, TURN_HOST);
    pthread_mutex_lock(&host->lock);
    while (host->turn != TURN_GUEST) pthread_cond_wait(&host->changed, &host->lock);
    pthread_mutex_unlock(&host->lock);
}

static void run_instance(struct wasm_host *host) {
    struct wasmtime_store *store = wasmtime_store_new(host->engine, NULL, NULL);
    host->context = wasmtime_store_context(store);
    wasmtime_store_limiter(store, host->settings->memory_bytes, TABLE_ELEMENTS_MAX, 1, 4, 1);
    wasmtime_context_set_epoch_deadline(host->context, 1);
    struct wasmtime_handle instance;
    struct wasmtime_extern start;
    struct wasm_trap *trap = NULL;
    struct wasmtime_error *error =
        wasmtime_linker_instantiate(host->linker, host->context, host->module, &instance, &trap);
    if (!error && !trap &&
        wasmtime_instance_export_get(host->context, &instance, "_start", strlen("_start"), &start))
        error = wasmtime_func_call(host->context, &start.of, NULL, 0, NULL, 0, &trap);
    char cause[256] = "it returned from _start";
    if (error || trap) describe_failure(error, trap, cause, sizeof cause);
    if (atomic_load(&host->interrupted))
        guest_fail(host, "it ran past its time limit of %lld ms",
                   (long long)host->settings->timeout_ms);
    guest_fail(host, "%s", cause);
    wasmtime_store_delete(store);
}

/* Given a large signal stack, Wasmtime adds none of its own, which a sanitizer would free again. */
static void *run_thread(void *argument) {
    struct wasm_host *host = argument;
    stack_t ours = {.ss_sp = xmalloc(SIGNAL_STACK_BYTES), .ss_size = SIGNAL_STACK_BYTES}, before;
    sigset_t traps;
    sigemptyset(&traps);
    const int signals[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE};
    for (size_t i = 0; i < COUNT_OF(signals); i++) sigaddset(&traps, signals[i]);
    pthread_sigmask(SIG_UNBLOCK, &traps, NULL);
    sigaltstack(&ours, &before);
    run_instance(host);
    sigaltstack(&before, NULL);
    free(ours.ss_sp);
    pass_turn(host, TURN_ENDED);
    return NULL;
}

static int64_t guest_cpu_ms(struct wasm_host *host) {
    clockid_t clock;
    struct timespec time = {0};
    if (pthread_getcpuclockid(host->thread, &clock) == 0) clock_gettime(clock, &time);
    return time.tv_sec * 1000 + time.tv_nsec / 1000000;
}

/* Waits for the turn; false if the instance ended. The limit is on processor time, so that a busy
 * machine fails no record. */
static bool await_guest(struct wasm_host *host) {
    int64_t seen = -1;
    int64_t since_ms = 0;
    pthread_mutex_lock(&host->lock);
    while (host->turn == TURN_GUEST) {
        struct timespec deadline = clock_deadline(WATCH_EVERY_MS);
        pthread_cond_timedwait(&host->changed, &host->lock, &deadline);
        if (host->turn != TURN_GUEST) break;
        uint32_t progress = atomic_load_explicit(&host->progress, memory_order_relaxed);
        int64_t now_ms = guest_cpu_ms(host);
        if (progress != seen) since_ms = now_ms;
        seen = progress;
        if (now_ms - since_ms < host->settings->timeout_ms && !atomic_load(host->settings->aborted))
            continue;
        atomic_store(&host->interrupted, true);
        wasmtime_engine_increment_epoch(host->engine);
    }
    bool is_alive = host->turn == TURN_HOST;
    pthread_mutex_unlock(&host->lock);
    if (!is_alive) {
        pthread_join(host->thread, NULL);
        host->has_thread = false;
    }
    return is_alive;
}

static const char *reason_of(const struct wasm_host *host, struct arena *arena) {
    const char *words = host->last_words + strspn(host->last_words, " \n");
    return arena_printf(arena, "%s%s%.*s", host->fault, *words ? ", after it said: " : "",
                        (int)strcspn(words, "\n"), words);
}

static bool failed_outside(const struct wasm_host *host, struct error *err) {
    if (host->outside.error_class)
        *err = host->outside;
    else if (atomic_load(host->settings->aborted))
        error_set(err, ERROR_TEMPORARY, "the module was stopped");
    else
        return false;
    return true;
}

static bool fail_whole(const struct wasm_host *host, const char *when, struct error *err) {
    if (failed_outside(host, err)) return false;
    struct arena arena = {0};
    error_set(err, ERROR_IRRECOVERABLE, "the module failed %s: %s", when, reason_of(host, &arena));
    arena_release(&arena);
    return false;
}

static bool start_instance(struct wasm_host *host, struct error *err) {
    host->memory = NULL;
    host->memory_size = 0;
    host->fault[0] = host->last_words[0] = '\0';
    host->outside.error_class = ERROR_NONE;
    host->in_batch = false;
    host->record_time_ms = host->ticks = 0;
    host->turn = TURN_GUEST;
    atomic_store(&host->interrupted, false);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, THREAD_STACK_BYTES);
    host->has_thread = pthread_create(&host->thread, &attributes, run_thread, host) == 0;
    pthread_attr_destroy(&attributes);
    if (!host->has_thread)
        return error_set(err, ERROR_TEMPORARY, "cannot start a thread for the module");
    return await_guest(host) || fail_whole(host, "as it started", err);
}

void wasm_host_rest(struct wasm_host *host) {
    if (!host->has_thread) return;
    host->batch = NULL;
    pass_turn(host, TURN_GUEST);
    pthread_join(host->thread, NULL);
    host->has_thread = false;
}

bool wasm_host_run(struct wasm_host *host, struct wasm_batch *batch, struct error *err) {
    for (uint32_t row = 0; row < batch->count; row = host->next_row) {
        /* An interrupt that came just too late must not hit the next record. */
        if (atomic_load(&host->interrupted)) wasm_host_rest(host);
        if (!host->has_thread && !start_instance(host, err)) return false;
        host->batch = batch;
        host->next_row = host->end_row = row;
        host->has_read = false;
        atomic_store(&host->progress, row);
        pass_turn(host, TURN_GUEST);
        if (await_guest(host)) return true;
        if (failed_outside(host, err)) return false;
        if (!host->has_read) return fail_whole(host, "before it read a record", err);
        batch->written.count = host->written_before;
        LIST_PUSH(batch->failures,
                  (struct wasm_failure){host->next_row - 1, reason_of(host, batch->arena)});
    }
    return true;
}

struct wasm_host *wasm_host_open(const struct wasm_settings *settings, struct error *err) {
    struct wasm_host *host = NEW(struct wasm_host);
    host->settings = settings;
    pthread_mutex_init(&host->lock, NULL);
    condition_init(&host->changed);
    host->engine = engine_create();
    define_imports(host);
    host->module = module_compile(host->engine, settings, err);
    if (host->module && start_instance(host, err)) return host;
    wasm_host_close(host);
    return NULL;
}

void wasm_host_close(struct wasm_host *host) {
    if (!host) return;
    wasm_host_rest(host);
    registry_release(host);
    if (host->module) wasmtime_module_delete(host->module);
    wasmtime_linker_delete(host->linker);
    wasm_engine_delete(host->engine);
    pthread_cond_destroy(&host->changed);
    pthread_mutex_destroy(&host->lock);
    free(host->bindings);
    free(host);
}
