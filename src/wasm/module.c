/* module.c: Wasmtime's settings, and compiling a module through a cache on disk. */
#include "base/hash.h"
#include "base/io.h"
#include "base/log.h"
#include "base/text.h"
#include "expr/digest.h"
#include "wasm/guest.h"
#include <malloc.h>
#include <stdio.h>

#define COMPILED_BYTES_MAX (1024 * MIB)

struct wasm_engine *engine_create(void) {
    struct wasm_config *config = wasm_config_new();
    wasmtime_config_epoch_interruption_set(config, true);
    wasmtime_config_wasm_memory64_set(config, false);
    wasmtime_config_wasm_multi_memory_set(config, false);
    wasmtime_config_wasm_threads_set(config, false);
    return wasm_engine_new_with_config(config);
}

void describe_failure(struct wasmtime_error *error, struct wasm_trap *trap, char *out,
                      size_t size) {
    struct wasm_bytes message;
    if (error)
        wasmtime_error_message(error, &message);
    else
        wasm_trap_message(trap, &message);
    struct str rest = {message.data, strnlen(message.data, message.size)}, line,
               cause = STR("a trap");
    const char *causes = memmem(rest.data, rest.size, "Caused by:", strlen("Caused by:"));
    while (str_split(&rest, '\n', &line) && (causes || line.data == message.data) &&
           !str_starts(line, STR("Stack backtrace:")))
        if (str_trim(line).size) cause = str_trim(line);
    if (cause.size > 3 && cause.data[1] == ':')
        cause = (struct str){cause.data + 3, cause.size - 3}; /* "1: " */
    snprintf(out, size, "%.*s", STR_ARG(cause));
    wasm_byte_vec_delete(&message);
    if (error) wasmtime_error_delete(error);
    if (trap) wasm_trap_delete(trap);
}

/* A cached file is machine code and then its checksum. Wasmtime checks version and processor. */
static struct wasmtime_module *load_cached(struct wasm_engine *engine, const char *path) {
    struct buffer file = {0};
    struct error ignored;
    struct wasmtime_module *module = NULL;
    if (io_read_file(path, COMPILED_BYTES_MAX, &file, &ignored) && file.size > 8) {
        struct str code = {file.data, file.size - 8};
        struct cursor tail = cursor_of((struct str){file.data + code.size, 8});
        struct wasmtime_error *error =
            cursor_be64(&tail) == checksum(code, 0)
                ? wasmtime_module_deserialize(engine, code.data, code.size, &module)
                : NULL;
        if (error) wasmtime_error_delete(error);
    }
    buffer_release(&file);
    return module;
}

static void save_cached(struct wasmtime_module *module, const struct wasm_settings *settings,
                        const char *path) {
    struct wasm_bytes code;
    struct wasmtime_error *error = wasmtime_module_serialize(module, &code);
    if (error) {
        wasmtime_error_delete(error);
        return;
    }
    struct buffer file = {0};
    struct error err;
    buffer_add(&file, code.data, code.size);
    buffer_put_be64(&file, checksum(buffer_str(&file), 0));
    if (!io_make_folders(settings->cache_folder, &err) ||
        !io_replace_file(path, buffer_str(&file), 0600, &err))
        log_debug(settings->name, "the compiled module is not cached: %s", err.message);
    buffer_release(&file);
    wasm_byte_vec_delete(&code);
}

struct wasmtime_module *module_compile(struct wasm_engine *engine,
                                       const struct wasm_settings *settings, struct error *err) {
    struct buffer path = {0};
    struct wasmtime_module *module = NULL;
    char digest[DIGEST_BYTES_MAX];
    size_t digest_size =
        settings->cache_folder ? digest_of(DIGEST_SHA256, settings->module, digest) : 0;
    if (digest_size) {
        buffer_printf(&path, "%s/", settings->cache_folder);
        add_hex(&path, (struct str){digest, digest_size});
        buffer_add_text(&path, ".1.cwasm");
        module = load_cached(engine, buffer_text(&path));
    }
    if (!module) {
        struct wasmtime_error *error =
            wasmtime_module_new(engine, settings->module.data, settings->module.size, &module);
        if (error) {
            char cause[512];
            describe_failure(error, NULL, cause, sizeof cause);
            error_set(err, ERROR_IRRECOVERABLE, "cannot compile the module: %s", cause);
        } else if (digest_size)
            save_cached(module, settings, path.data);
        malloc_trim(0); /* The compiler's threads would keep what it used. */
    }
    buffer_release(&path);
    return module;
}
