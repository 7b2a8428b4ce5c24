/* wasi.c: the little of WASI that a transform gets: no files, no network, and record time. */
#include "base/hash.h"
#include "wasm/guest.h"
#include <stdio.h>

#define LOG_EVENT_BYTES_MAX 1024
#define MILLISECOND_NS 1000000

enum { WASI_BAD_DESCRIPTOR = 8, WASI_INVALID = 28, WASI_UNSUPPORTED = 52 };

static int32_t list_sizes(struct wasm_host *host, struct names list,
                          const union wasmtime_raw *arguments) {
    size_t size = 0;
    for (size_t i = 0; i < list.count; i++) size += strlen(list.items[i]) + 1;
    guest_store(host, arguments[0].u32, (int64_t)list.count, 4);
    guest_store(host, arguments[1].u32, (int64_t)size, 4);
    return 0;
}

static int32_t list_get(struct wasm_host *host, struct names list,
                        const union wasmtime_raw *arguments) {
    uint32_t address = arguments[1].u32;
    for (uint32_t i = 0; i < list.count; i++) {
        size_t size = strlen(list.items[i]) + 1;
        char *out = guest_bytes(host, address, size);
        if (!out) break;
        memcpy(out, list.items[i], size);
        guest_store(host, arguments[0].u32 + 4 * i, address, 4);
        address += (uint32_t)size;
    }
    return 0;
}

static int32_t args_sizes_get(struct wasm_host *host, const union wasmtime_raw *arguments) {
    return list_sizes(host, (struct names){(const char *[]){host->settings->name}, 1}, arguments);
}

static int32_t args_get(struct wasm_host *host, const union wasmtime_raw *arguments) {
    return list_get(host, (struct names){(const char *[]){host->settings->name}, 1}, arguments);
}

static int32_t environ_sizes_get(struct wasm_host *host, const union wasmtime_raw *arguments) {
    return list_sizes(host, host->settings->variables, arguments);
}

static int32_t environ_get(struct wasm_host *host, const union wasmtime_raw *arguments) {
    return list_get(host, host->settings->variables, arguments);
}

static int32_t clock_time_get(struct wasm_host *host, const union wasmtime_raw *arguments) {
    if (arguments[0].u32 > 3) return WASI_INVALID;
    /* Go's runtime takes a steady clock that reads 0 for a broken one. */
    uint64_t time_ms = (uint64_t)(arguments[0].u32 ? ++host->ticks : host->record_time_ms);
    guest_store(host, arguments[2].u32, (int64_t)(time_ms * MILLISECOND_NS), 8);
    return 0;
}

static int32_t clock_res_get(struct wasm_host *host, const union wasmtime_raw *arguments) {
    if (arguments[0].u32 > 3) return WASI_INVALID;
    guest_store(host, arguments[1].u32, MILLISECOND_NS, 8);
    return 0;
}

static int32_t random_get(struct wasm_host *host, const union wasmtime_raw *arguments) {
    char *out = guest_bytes(host, arguments[0].u32, arguments[1].u32);
    if (out) random_bytes(out, arguments[1].u32);
    return 0;
}

static int32_t fd_write(struct wasm_host *host, const union wasmtime_raw *arguments) {
    if (arguments[0].u32 != 1 && arguments[0].u32 != 2) return WASI_UNSUPPORTED;
    const char *vectors = guest_bytes(host, arguments[1].u32, 8 * (uint64_t)arguments[2].u32);
    char event[LOG_EVENT_BYTES_MAX];
    size_t kept = 0;
    int64_t total = 0;
    for (size_t i = 0; vectors && i < arguments[2].u32; i++) {
        uint32_t vector[2];
        memcpy(vector, vectors + 8 * i, sizeof vector);
        const char *bytes = guest_bytes(host, vector[0], vector[1]);
        if (!bytes) return 0;
        size_t size = MIN(vector[1], sizeof event - kept);
        memcpy(event + kept, bytes, size);
        kept += size;
        total += vector[1];
    }
    bool is_error = arguments[0].u32 == 2;
    size_t said = strlen(host->last_words);
    if (is_error)
        snprintf(host->last_words + said, sizeof host->last_words - said, "%.*s", (int)kept, event);
    if (kept) host->settings->log(host->settings->argument, is_error, (struct str){event, kept});
    guest_store(host, arguments[3].u32, total, 4);
    return 0;
}

/* Never waits: every subscription is ready at once. */
static int32_t poll_oneoff(struct wasm_host *host, const union wasmtime_raw *arguments) {
    enum { SUBSCRIPTION_BYTES = 48, EVENT_BYTES = 32, TYPE_CLOCK = 0, TYPE_WRITE = 2 };
    uint64_t count = arguments[2].u32;
    const char *subscriptions = guest_bytes(host, arguments[0].u32, count * SUBSCRIPTION_BYTES);
    char *events = guest_bytes(host, arguments[1].u32, count * EVENT_BYTES);
    for (uint64_t i = 0; subscriptions && events && i < count; i++) {
        const char *subscription = subscriptions + i * SUBSCRIPTION_BYTES;
        uint8_t type = (uint8_t)subscription[8], event[EVENT_BYTES] = {0};
        if (type > TYPE_WRITE) return WASI_UNSUPPORTED;
        memcpy(event, subscription, 8);
        event[8] = type == TYPE_CLOCK ? 0 : WASI_UNSUPPORTED;
        event[10] = type;
        memcpy(events + i * EVENT_BYTES, event, sizeof event);
    }
    guest_store(host, arguments[3].u32, (int64_t)count, 4);
    return 0;
}

static int32_t proc_exit(struct wasm_host *host, const union wasmtime_raw *arguments) {
    return guest_fail(host, "it exited with status %d", arguments[0].i32);
}

static int32_t fd_prestat_get(struct wasm_host *host UNUSED, const union wasmtime_raw *arguments) {
    return arguments[0].u32 <= 2 ? WASI_UNSUPPORTED : WASI_BAD_DESCRIPTOR;
}

static int32_t refuse(struct wasm_host *host UNUSED, const union wasmtime_raw *arguments UNUSED) {
    return WASI_UNSUPPORTED;
}

static const struct import imports[] = {
    {"args_get", "ii:i", args_get},
    {"args_sizes_get", "ii:i", args_sizes_get},
    {"environ_get", "ii:i", environ_get},
    {"environ_sizes_get", "ii:i", environ_sizes_get},
    {"clock_res_get", "ii:i", clock_res_get},
    {"clock_time_get", "iIi:i", clock_time_get},
    {"random_get", "ii:i", random_get},
    {"fd_write", "iiii:i", fd_write},
    {"poll_oneoff", "iiii:i", poll_oneoff},
    {"proc_exit", "i:", proc_exit},
    {"sched_yield", ":i", import_nothing},
    {"fd_prestat_get", "ii:i", fd_prestat_get},
    {"fd_advise", "iIIi:i", refuse},
    {"fd_allocate", "iII:i", refuse},
    {"fd_close", "i:i", refuse},
    {"fd_datasync", "i:i", refuse},
    {"fd_fdstat_get", "ii:i", refuse},
    {"fd_fdstat_set_flags", "ii:i", refuse},
    {"fd_fdstat_set_rights", "iII:i", refuse},
    {"fd_filestat_get", "ii:i", refuse},
    {"fd_filestat_set_size", "iI:i", refuse},
    {"fd_filestat_set_times", "iIIi:i", refuse},
    {"fd_pread", "iiiIi:i", refuse},
    {"fd_prestat_dir_name", "iii:i", refuse},
    {"fd_pwrite", "iiiIi:i", refuse},
    {"fd_read", "iiii:i", refuse},
    {"fd_readdir", "iiiIi:i", refuse},
    {"fd_renumber", "ii:i", refuse},
    {"fd_seek", "iIii:i", refuse},
    {"fd_sync", "i:i", refuse},
    {"fd_tell", "ii:i", refuse},
    {"path_create_directory", "iii:i", refuse},
    {"path_filestat_get", "iiiii:i", refuse},
    {"path_filestat_set_times", "iiiiIIi:i", refuse},
    {"path_link", "iiiiiii:i", refuse},
    {"path_open", "iiiiiIIii:i", refuse},
    {"path_readlink", "iiiiii:i", refuse},
    {"path_remove_directory", "iii:i", refuse},
    {"path_rename", "iiiiii:i", refuse},
    {"path_symlink", "iiiii:i", refuse},
    {"path_unlink_file", "iii:i", refuse},
    {"proc_raise", "i:i", refuse},
    {"sock_accept", "iii:i", refuse},
    {"sock_recv", "iiiiii:i", refuse},
    {"sock_send", "iiiii:i", refuse},
    {"sock_shutdown", "ii:i", refuse},
    {0},
};
const struct import_module wasi_module = {"wasi_snapshot_preview1", imports};
