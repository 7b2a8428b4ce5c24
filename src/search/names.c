/* names.c: checking and matching the names of indices. */
#include "search/names.h"
#include "base/text.h"

const char *index_name_fault(struct arena *arena, const char *name) {
    const char *bad = strpbrk(name, "#:\\/*?\"<>| ,");
    if (bad) return arena_printf(arena, "must not contain '%c'", *bad);
    if (!*name) return "must not be empty";
    if (strchr("_-+", *name)) return "must not start with '_', '-', or '+'";
    if (!strcmp(name, ".") || !strcmp(name, "..")) return "must not be '.' or '..'";
    return strpbrk(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ") ? "must be lowercase" : NULL;
}

const char *expression_join(struct arena *arena, const char *const *parts, size_t count) {
    struct buffer joined = {0};
    for (size_t i = 0; i < count; i++) buffer_printf(&joined, "%s%s", i ? "," : "", parts[i]);
    const char *expression = arena_copy(arena, buffer_str(&joined)).data;
    buffer_release(&joined);
    return expression;
}

bool expression_covers(const char *expression, const char *name, const struct doc *aliases) {
    bool covered = false;
    for (struct str rest = str_of(expression), part; str_split(&rest, ',', &part);) {
        part = str_trim(part);
        bool excludes = str_starts(part, STR("-"));
        part = str_is(part, "_all") ? STR("*")
                                    : (struct str){part.data + excludes, part.size - excludes};
        bool hit = str_match_stars(part, str_of(name));
        DOC_EACH(alias, aliases) hit |= str_match_stars(part, str_of(alias->key));
        if (hit) covered = !excludes;
    }
    return covered;
}
