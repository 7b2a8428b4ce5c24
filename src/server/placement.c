/* placement.c: where in a cluster a definition runs, and where its state is kept. */
#include "server/board.h"
#include "server/catalog_private.h"

bool placement_check_here(const struct catalog *catalog, const struct definition *definition,
                          struct error *err) {
    return !definition->node || strcmp(definition->node, cluster_node(catalog->cluster)) == 0 ||
           error_http(err, 409, NULL, "\"%s\" keeps its state on the node \"%s\": ask that one",
                      definition->name, definition->node);
}

/* Whether its partitions can go their own ways: it keeps nothing, and moves Kafka to Kafka. */
static bool can_spread(const struct plan *plan) {
    bool spreads = !plan->stateful && plan->streaming;
    for (size_t i = 0; i < plan->stage_count; i++) {
        const struct plan_stage *stage = &plan->stages[i];
        bool kafka =
            strcmp(stage->type->name, "kafka") == 0 || strcmp(stage->type->name, "topic") == 0;
        spreads &= stage->role == ROLE_PROCESSOR
                       ? !stage->setup.batch_scoped && !stage->processor->flush
                       : kafka;
    }
    return spreads;
}

static bool count_shares(struct catalog *catalog, const struct plan *plan, unsigned *shares,
                         struct error *err) {
    for (size_t i = 0; plan->stages[i].role == ROLE_ORIGIN; i++) {
        const struct doc *body = plan->stages[i].body;
        const char *brokers = doc_text(doc_get(body, "brokers"), plan->environment.brokers),
                   *topic = doc_text(doc_get(body, "topic"), doc_text(body, NULL));
        unsigned partitions = 1;
        if (topic && strcmp(brokers, plan->environment.brokers) == 0 &&
            !cluster_count_partitions(catalog->cluster, topic, &partitions, err))
            return false;
        *shares = MIN(MAX(*shares, partitions), SHARES_MAX);
    }
    return true;
}

bool placement_choose(struct catalog *catalog, const struct plan *plan,
                      struct definition *definition, struct error *err) {
    for (size_t i = 0; plan && !definition->node && i < plan->stage_count; i++) {
        const struct plan_stage *stage = &plan->stages[i];
        if (!stage->setup.local) continue;
        error_http(
            err, 400, "illegal_argument_exception",
            "the %s \"%s\" (%s) belongs to one machine, but a cluster may move \"%s\" to another",
            role_name(stage->role), stage->id, stage->type->name, plan->name);
        return error_hint(err, "Pin it with `weir deploy --node NODE`. This node is \"%s\".",
                          cluster_node(catalog->cluster));
    }
    bool spreads = plan && !definition->node && can_spread(plan);
    if (plan && definition->shares > 1 && !spreads) {
        error_http(err, 409, NULL,
                   "\"%s\" is spread over the nodes by partition, which this edit would make wrong",
                   plan->name);
        return error_hint(err, "Delete it and deploy it again, or use another name.");
    }
    if (definition->shares) return true;
    definition->shares = 1;
    if (spreads && !count_shares(catalog, plan, &definition->shares, err)) return false;
    return definition->node ||
           cluster_add_changelog(catalog->cluster, definition->id, definition->shares, err);
}

void placement_forget(struct catalog *catalog, const struct definition *definition) {
    struct arena arena = {0};
    struct error ignored; /* A status that stays only takes room. */
    for (unsigned share = 0; share < definition->shares; share++)
        if (!cluster_post(catalog->cluster, str_of(board_status_key(definition->id, share, &arena)),
                          (struct str){0}, false, &ignored))
            break;
    if (!definition->node) cluster_remove_changelog(catalog->cluster, definition->id);
    arena_release(&arena);
}
