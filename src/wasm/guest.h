/* guest.h: the inside of a host, shared by the files that implement its imports. */
#pragma once
#include "base/clock.h"
#include "base/map.h"
#include "net/http.h"
#include "wasm/host.h"
#include "wasm/wasmtime.h"

enum turn { TURN_GUEST, TURN_HOST, TURN_ENDED };

/* A guest never returns from _start, so it has a thread, and the two take turns a batch at a time.
 * `lock` guards `turn`. Whoever has the turn owns every other field that is not atomic. */
struct wasm_host {
    const struct wasm_settings *settings;
    struct wasm_engine *engine; /* Its own, so that an interrupt hits no other module. */
    struct wasmtime_module *module;
    struct wasmtime_linker *linker;
    struct binding *bindings;

    pthread_t thread;
    bool has_thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    enum turn turn;
    _Atomic uint32_t progress; /* Changes with each record read. */
    atomic_bool interrupted;

    struct wasmtime_context *context;
    struct wasmtime_extern memory_handle;
    char *memory; /* Never moves: Wasmtime reserves all 4 GiB. */
    size_t memory_size;
    char fault[320];      /* Why the instance ends; empty while all is well. */
    char last_words[200]; /* The start of what it wrote to standard error for this record. */
    struct error outside; /* A failure that is not the module's, such as the registry's. */

    struct wasm_batch *batch; /* NULL asks the guest to end. */
    uint32_t next_row, end_row;
    bool in_batch, has_read;
    size_t written_before, bytes_written; /* For the current record. */
    int64_t record_time_ms, ticks;

    struct http_client *registry;
    struct map schemas; /* Path to struct cached_schema. */
};

/* Returns the call's result. To trap, it calls guest_fail. */
typedef int32_t import_fn(struct wasm_host *host, const union wasmtime_raw *arguments);
import_fn import_nothing; /* Returns 0. */
struct import {
    const char *name;
    const char *type; /* "iI:i": parameters, then results; i is i32 and I is i64. */
    import_fn *call;
};
struct import_module {
    const char *name;
    const struct import *imports; /* Ends with a row of zeros. */
};
extern const struct import_module transform_module, wasi_module, registry_module;
extern const struct import_module *const import_modules[]; /* Ends in NULL. */

PRINTF(2, 3) int32_t guest_fail(struct wasm_host *host, const char *format, ...);
char *guest_grown_bytes(struct wasm_host *host, uint32_t address, uint64_t size);
/* A range of the guest's memory. NULL, with the guest failed, if it lies outside. */
static inline char *guest_bytes(struct wasm_host *host, uint32_t address, uint64_t size) {
    if (LIKELY(address + size <= host->memory_size)) return host->memory + address;
    return guest_grown_bytes(host, address, size);
}
/* Stores the low `size` bytes. */
static inline void guest_store(struct wasm_host *host, uint32_t address, int64_t value,
                               size_t size) {
    char *bytes = guest_bytes(host, address, size);
    if (bytes) memcpy(bytes, &value, size);
}
void guest_await_batch(struct wasm_host *host); /* Gives up the turn until there is more. */
void registry_release(struct wasm_host *host);

struct wasm_engine *engine_create(void);
struct wasmtime_module *module_compile(struct wasm_engine *engine,
                                       const struct wasm_settings *settings, struct error *err);
/* Takes either failure, and writes its cause without the backtrace. */
void describe_failure(struct wasmtime_error *error, struct wasm_trap *trap, char *out, size_t size);
