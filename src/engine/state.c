/* state.c: the names of a pipeline's files and spaces. */
#include "engine/state.h"
#include "base/text.h"

struct space *stage_space(struct store *store, const struct plan_stage *stage) {
    struct buffer name = {0};
    buffer_printf(&name, SPACE_STAGES "/%s:", stage->type->name);
    add_percent_encoded(&name, str_of(stage->id));
    struct space *space = store_space(store, buffer_text(&name));
    buffer_release(&name);
    return space;
}

char *state_path(const struct plan *plan, unsigned share, const char *file) {
    struct buffer path = {0};
    buffer_printf(&path, "%s/pipelines/", plan->environment.data_dir);
    add_file_name(&path, str_of(plan->name));
    if (share) buffer_printf(&path, "/share-%u", share);
    if (file) buffer_printf(&path, "/%s", file);
    return buffer_text(&path);
}

struct store *state_read(const struct plan *plan, unsigned share, struct error *err) {
    char *path = state_path(plan, share, FILE_STATE);
    struct store *store = store_open(path, STORE_READ, err);
    free(path);
    return store;
}
