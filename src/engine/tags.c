/* tags.c: holding a destination's tag against what the store knows of it. */
#include "base/log.h"
#include "engine/run.h"
#include <inttypes.h>

/* By target too, so that pointing a destination elsewhere, or back, is no surprise. */
static char *tag_key(const struct plan_stage *stage) {
    return xprintf("%s\n%s\n%s", stage->id, stage->type->name,
                   stage->setup.target ? stage->setup.target : "");
}

static bool load_known(struct run *run, const struct plan_stage *stage, struct tag *known,
                       struct error *err) {
    char *key = tag_key(stage);
    struct buffer bytes = {0};
    bool found,
        ok = space_get(store_space(run->store, SPACE_TAGS), str_of(key), &bytes, &found, err);
    struct cursor cursor = cursor_of(buffer_str(&bytes));
    known->checkpoint = cursor_uint(&cursor);
    known->token = cursor_uint(&cursor);
    buffer_release(&bytes);
    free(key);
    return ok;
}

bool tags_remember(struct run *run, const struct instance *instance, struct error *err) {
    if (!instance->stage->destination->read_tag) return true;
    char *key = tag_key(instance->stage);
    struct buffer bytes = {0};
    buffer_put_uint(&bytes, instance->tag.checkpoint);
    buffer_put_uint(&bytes, instance->tag.token);
    bool ok = space_put(store_space(run->store, SPACE_TAGS), str_of(key), buffer_str(&bytes), err);
    buffer_release(&bytes);
    free(key);
    return ok;
}

/* A token may also be known under another spelling of the target, as after a move of the folder. */
static bool is_known_anywhere(struct run *run, struct tag tag, bool *known, struct error *err) {
    struct scan scan = scan_start(store_space(run->store, SPACE_TAGS), STR(""), STR(""));
    while (!*known && scan_next(&scan, err)) {
        struct cursor cursor = cursor_of(scan.value);
        *known = cursor_uint(&cursor) == tag.checkpoint && cursor_uint(&cursor) == tag.token;
    }
    return scan_end(&scan);
}

bool tags_check(struct run *run, struct instance *instance, const struct tag *sealed,
                struct error *err) {
    const struct plan_stage *stage = instance->stage;
    struct tag *tag = &instance->tag, known;
    if (!stage->destination->read_tag) return true;
    if (!stage->destination->read_tag(instance->self, tag, err)) return stage_failed(stage, err);
    if (!load_known(run, stage, &known, err)) return false;
    if (tag->token == known.token || (sealed && tag->token == sealed->token)) return true;
    bool starts_anew = run->ledger.after_reset || run->plan->ephemeral ||
                       (run->plan->adopts_tags && !run->ledger.records_in);
    if (!sealed && starts_anew) {
        run->ledger.checkpoint = MAX(run->ledger.checkpoint, tag->checkpoint);
        return tags_remember(run, instance, err);
    }
    if (!tag->token && stage->setup.holds_result) {
        error_set(err, ERROR_IRRECOVERABLE,
                  "destination \"%s\" (%s), which held this pipeline's rows, was deleted",
                  stage->id, stage->setup.target);
        return error_hint(err, "Restore it, or fill it again from the start with `weir reset`.");
    }
    if (!tag->token) {
        log_warning(run->plan->name,
                    "destination \"%s\" no longer has what earlier checkpoints wrote, and gets "
                    "only what changes from now on. `weir reset` rebuilds it.",
                    stage->id);
        return true;
    }
    bool moved = false;
    if (!known.token && !is_known_anywhere(run, *tag, &moved, err)) return false;
    if (moved) return true;
    error_set(err, ERROR_IRRECOVERABLE,
              "destination \"%s\" is at checkpoint %" PRIu64
              ", with a tag that the saved state (at checkpoint %" PRIu64
              ") does not know. The state or the destination was deleted or restored from a "
              "backup, or a pipeline of this name wrote there from another data folder",
              stage->id, tag->checkpoint, run->ledger.checkpoint);
    if (run->ledger.checkpoint)
        return error_hint(
            err, "Put the matching state back, or run `weir reset` to read everything again.");
    return error_hint(err,
                      "`weir reset %s` takes the destination over, and reads everything again. To "
                      "go on from an earlier run instead, give %s that run's data folder as "
                      "--data-dir (by default, .weir beside the file).",
                      run->options.watched ? run->plan->name : "FILE",
                      run->options.watched ? "the server" : "this one");
}
