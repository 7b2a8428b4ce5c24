/* grouping.c: a grouping's modes, its life, and the start of each round's merge. */
#include "base/hash.h"
#include "processor/grouping_internal.h"

bool grouping_configure(struct grouping_plan *plan, enum scope scope, struct setup *setup,
                        struct error *err) {
    struct shape *shape = &setup->shape;
    if (scope != SCOPE_BATCH && !shape->tracked) {
        doc_error(doc_get(setup->body, "scope"), err,
                  "an origin with track_offsets: false gives all of its records in every batch, "
                  "so scope: all would count them again each time");
        return error_hint(err, "Add scope: batch, or let the origin track its offsets.");
    }
    if (scope != SCOPE_BATCH)
        plan->mode = shape->keyed ? GROUP_KEYED : GROUP_ALL;
    else if (shape->tracked || shape->windowed || shape->many_tables)
        plan->mode = GROUP_BATCH;
    else
        plan->mode = GROUP_REPLACE;
    setup->stateful = scope != SCOPE_BATCH;
    setup->batch_scoped = scope == SCOPE_BATCH && !shape->windowed;
    plan->windowed = shape->windowed = shape->windowed && scope == SCOPE_BATCH;
    shape->keyed = true;
    return true;
}

size_t grouping_add_window(const struct grouping_plan *plan, struct keys *keys,
                           struct arena *arena) {
    const struct str names[] = {STR("window_start"), STR("window_end")};
    if (!plan->windowed) return 0;
    for (size_t i = 0; i < keys->count; i++) {
        struct str field = keys->names[i];
        for (size_t j = 0; j < COUNT_OF(names); j++)
            if (str_equal(keys->names[i], names[j]) ||
                (expr_is_field(keys->exprs[i], &field) && str_equal(field, names[j])))
                return 0;
    }
    for (size_t j = 0; j < COUNT_OF(names); j++)
        keys_add(keys, arena, names[j], expr_of_field(arena, names[j]));
    return COUNT_OF(names);
}

bool grouping_open(const void *config, const struct context *context, void **self,
                   UNUSED struct error *err) {
    struct grouping *grouping = *self = NEW(struct grouping);
    const struct grouping_plan *plan = grouping->plan = config;
    grouping->context = context;
    grouping->lanes = lanes_alloc(context->workers, sizeof *grouping->lanes);
    for (unsigned i = 0; i < context->workers; i++) {
        grouping->lanes[i].groups.key_count = plan->key_count;
        grouping->lanes[i].groups.state_size = plan->tally.state_size;
        grouping->lanes[i].distinct.key_count = plan->key_count + 2;
    }
    grouping->shard_count = context->workers > 1 ? MIN(2 * context->workers, SHARDS_MAX) : 0;
    grouping->shards = lanes_alloc(grouping->shard_count + 1, sizeof *grouping->shards);
    for (unsigned i = 0; i < grouping->shard_count; i++) {
        pthread_mutex_init(&grouping->shards[i].lock, NULL);
        grouping->shards[i].groups = grouping->lanes[0].groups;
        grouping->shards[i].groups.shared = true;
    }
    grouping->shares = sorter_create(context, context->memory / 2);
    if (plan->mode == GROUP_KEYED) grouping->changes = sorter_create(context, context->memory / 2);
    return true;
}

void grouping_close(void *self) {
    struct grouping *grouping = self;
    for (unsigned i = 0; i < grouping->context->workers; i++) {
        struct grouping_lane *lane = &grouping->lanes[i];
        group_table_release(&lane->groups);
        group_table_release(&lane->distinct);
        buffer_release(&lane->key);
        buffer_release(&lane->value);
        buffer_release(&lane->body);
    }
    for (unsigned i = 0; i < grouping->shard_count; i++) {
        pthread_mutex_destroy(&grouping->shards[i].lock);
        group_table_release(&grouping->shards[i].groups);
    }
    sorter_destroy(grouping->shares);
    sorter_destroy(grouping->changes);
    buffer_release(&grouping->key);
    buffer_release(&grouping->value);
    free(grouping->shards);
    free(grouping->lanes);
    free(grouping);
}

const void *grouping_config(const void *self) {
    return ((const struct grouping *)self)->plan;
}

const struct context *grouping_context(const void *self) {
    return ((const struct grouping *)self)->context;
}

void grouping_put_values(struct buffer *out, struct buffer *scratch, const struct value *values,
                         size_t count) {
    scratch->size = 0;
    for (size_t i = 0; i < count; i++) value_pack(scratch, values[i]);
    buffer_put_str(out, buffer_str(scratch));
}

bool grouping_begin(void *self, UNUSED struct error *err) {
    ((struct grouping *)self)->first_round = true;
    return true;
}

/* Edits are free in this mode, so the groups are filed under the names of their keys. */
static struct space *space_of_known(const struct grouping *grouping) {
    uint64_t names = 0;
    for (size_t i = 0; i < grouping->plan->key_count; i++)
        names = checksum(grouping->plan->key_names[i], names + 1);
    char *suffix = xprintf("known-%016llx", (unsigned long long)names);
    struct space *space = space_child(grouping->context->state, suffix);
    free(suffix);
    return space;
}

static bool add_known(struct grouping *grouping, struct error *err) {
    bool ok = true;
    struct scan scan = scan_start(grouping->stored, STR(""), STR(""));
    while (ok && scan_next(&scan, err)) {
        grouping->value.size = 0;
        buffer_add_char(&grouping->value, SHARE_KNOWN);
        buffer_add_str(&grouping->value, scan.value);
        ok = sorter_add(grouping->shares, 0, scan.key, buffer_str(&grouping->value), err);
    }
    return scan_end(&scan) && ok;
}

bool grouping_flush(void *self, struct error *err) {
    struct grouping *grouping = self;
    const struct grouping_plan *plan = grouping->plan;
    const struct context *context = grouping->context;
    bool first = grouping->first_round;
    grouping->first_round = false;
    grouping->stored = plan->mode == GROUP_REPLACE ? space_of_known(grouping) : context->state;
    grouping->distinct = space_child(context->state, "distinct");
    grouping->members = space_child(context->state, "members");
    grouping->nothing_stored = true;
    if (plan->mode == GROUP_ALL || plan->mode == GROUP_KEYED)
        if (!space_is_empty(grouping->stored, &grouping->nothing_stored, err)) return false;

    if (!grouping_drain(grouping, err)) return false;
    if (plan->mode == GROUP_KEYED && !grouping_route_changes(grouping, err)) return false;
    if (first && plan->total_when_empty && !plan->key_count && grouping->nothing_stored &&
        !sorter_count(grouping->shares) && !grouping_add_empty_total(grouping, err))
        return false;
    if (first && plan->mode == GROUP_REPLACE && !add_known(grouping, err)) return false;
    return sorter_sort(grouping->shares, err);
}
