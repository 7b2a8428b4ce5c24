/* check.c: whether a module is valid and would link, and whether its variables can be passed. */
#include "base/text.h"
#include "wasm/guest.h"
#include <dlfcn.h>

enum { SECTION_TYPE = 1, SECTION_IMPORT = 2, SECTION_FUNCTION = 3, SECTION_EXPORT = 7 };
enum { KIND_FUNCTION = 0, KIND_MEMORY = 2 };
enum {
    CODE_FUNCTION_TYPE = 0x60,
    CODE_I32 = 0x7f,
    CODE_I64 = 0x7e,
    CODE_REF_NULL = 0x63,
    CODE_REF = 0x64
};

/* What the sections of a valid module say. Types are spelt as in struct import. */
struct outline {
    struct arena arena;
    const char **types, **functions;
    size_t type_count, function_count;
    bool has_marker, has_start, has_memory;
};

static void read_types(struct outline *outline, struct cursor *cursor) {
    struct buffer type = {0};
    for (uint64_t count = cursor_uint(cursor); count && cursor_uint(cursor) == CODE_FUNCTION_TYPE;
         count--) {
        type.size = 0;
        for (int side = 0; side < 2; side++) {
            if (side) buffer_add_char(&type, ':');
            for (uint64_t left = cursor_uint(cursor); left && !cursor->failed; left--) {
                uint64_t code = cursor_uint(cursor);
                if (code == CODE_REF || code == CODE_REF_NULL) cursor_uint(cursor);
                buffer_add_text(&type, code == CODE_I32 ? "i" : code == CODE_I64 ? "I" : "?");
            }
        }
        ARENA_PUSH(&outline->arena, outline->types, outline->type_count,
                   arena_strdup(&outline->arena, buffer_text(&type)));
    }
    buffer_release(&type);
}

static const char *add_function(struct outline *outline, struct cursor *cursor) {
    uint64_t index = cursor_uint(cursor);
    const char *type = index < outline->type_count ? outline->types[index] : "?";
    ARENA_PUSH(&outline->arena, outline->functions, outline->function_count, type);
    return type;
}

static const struct import *find_import(struct str module_name, struct str name) {
    for (const struct import_module *const *module = import_modules; *module; module++)
        for (const struct import *import = (*module)->imports; import->name; import++)
            if (str_is(module_name, (*module)->name) && str_is(name, import->name)) return import;
    return NULL;
}

static bool read_imports(struct outline *outline, struct cursor *cursor, struct error *err) {
    for (uint64_t count = cursor_uint(cursor); count; count--) {
        struct str module = cursor_take(cursor, cursor_uint(cursor)),
                   name = cursor_take(cursor, cursor_uint(cursor));
        const struct import *import = find_import(module, name);
        if (!import)
            return error_set(err, ERROR_DEFINITION,
                             "the module imports %.*s.%.*s, which Weir does not provide",
                             STR_ARG(module), STR_ARG(name));
        if (cursor_uint(cursor) != KIND_FUNCTION ||
            strcmp(add_function(outline, cursor), import->type) != 0)
            return error_set(err, ERROR_DEFINITION,
                             "the module imports %.*s.%.*s with the wrong type", STR_ARG(module),
                             STR_ARG(name));
        outline->has_marker |=
            str_is(module, transform_module.name) && str_starts(name, STR("check_abi_version_"));
    }
    return true;
}

static void read_exports(struct outline *outline, struct cursor *cursor) {
    for (uint64_t count = cursor_uint(cursor); count && !cursor->failed; count--) {
        struct str name = cursor_take(cursor, cursor_uint(cursor));
        uint64_t kind = cursor_uint(cursor), index = cursor_uint(cursor);
        outline->has_memory |= kind == KIND_MEMORY && str_is(name, "memory");
        outline->has_start |= kind == KIND_FUNCTION && str_is(name, "_start") &&
                              index < outline->function_count &&
                              !strcmp(outline->functions[index], ":");
    }
}

static bool check_outline(struct str module, struct error *err) {
    struct outline outline = {0};
    struct cursor cursor = cursor_of(module);
    cursor_take(&cursor, 8);
    bool ok = true;
    while (ok && cursor_more(&cursor)) {
        uint64_t id = cursor_uint(&cursor);
        struct cursor section = cursor_of(cursor_take(&cursor, cursor_uint(&cursor)));
        if (id == SECTION_TYPE)
            read_types(&outline, &section);
        else if (id == SECTION_IMPORT)
            ok = read_imports(&outline, &section, err);
        else if (id == SECTION_EXPORT)
            read_exports(&outline, &section);
        else if (id == SECTION_FUNCTION)
            for (uint64_t count = cursor_uint(&section); count && !section.failed; count--)
                add_function(&outline, &section);
    }
    arena_release(&outline.arena);
    const char *lacks = !outline.has_marker ? "import redpanda_transform.check_abi_version_1 or _2"
                        : !outline.has_start
                            ? "export a function _start that takes and returns nothing"
                        : !outline.has_memory ? "export its memory as \"memory\""
                                              : NULL;
    if (!ok || !lacks) return ok;
    error_set(err, ERROR_DEFINITION, "the module does not %s", lacks);
    return error_hint(err,
                      "Build it with a transform SDK; `weir transform init` starts a project.");
}

/* Every module is checked before it runs. Without this, the first call would end the process. */
static bool load_library(struct error *err) {
    if (dlopen("libwasmtime.so", RTLD_LAZY)) return true;
    error_set(err, ERROR_IRRECOVERABLE, "cannot load Wasmtime: %s", dlerror());
    return error_hint(err, "It belongs in lib/weir/, beside the program or one folder above it.");
}

bool wasm_check_module(struct str module, struct error *err) {
    if (!load_library(err)) return false;
    if (!str_starts(module, STR("\0asm")))
        return error_set(err, ERROR_DEFINITION, "the module is not WebAssembly");
    struct wasm_engine *engine = engine_create();
    struct wasmtime_error *error = wasmtime_module_validate(engine, module.data, module.size);
    wasm_engine_delete(engine);
    if (!error) return check_outline(module, err);
    char cause[512];
    describe_failure(error, NULL, cause, sizeof cause);
    return error_set(err, ERROR_DEFINITION, "the module is not valid WebAssembly: %s", cause);
}

static bool is_plain(struct str text, size_t size_max) {
    for (size_t i = 0; i < text.size; i++)
        if ((uint8_t)text.data[i] < ' ' || text.data[i] == 0x7f) return false;
    return text.size && text.size <= size_max && utf8_valid(text);
}

bool wasm_check_variables(const struct doc *variables, struct error *err) {
    if (variables && variables->count > 128)
        return doc_error(variables, err, "a module takes at most 128 variables");
    DOC_EACH(item, variables) {
        if (!is_plain(str_of(item->key), 128) || strchr(item->key, '=') ||
            str_starts(str_of(item->key), STR("REDPANDA_")))
            return doc_error(item, err,
                             "variable \"%s\": a name has 1 to 128 bytes of printable text without "
                             "\"=\", and does not start with REDPANDA_",
                             item->key);
        if (!doc_text(item, NULL) || !is_plain((struct str){item->text, item->size}, 2048))
            return doc_error(item, err,
                             "variable \"%s\": a value has 1 to 2048 bytes of printable text",
                             item->key);
    }
    return true;
}
