/* ledger.h: the engine's own counts in a pipeline's store. */
#pragma once
#include "engine/state.h"

struct ledger {
    uint64_t checkpoint;
    uint64_t records_in, records_out; /* Since the last reset. */
    uint64_t rejects, next_reject;
    bool passed;      /* Some record has got through. */
    bool after_reset; /* No checkpoint yet since the reset. */
};

MUST_USE bool ledger_load(struct store *store, struct ledger *ledger, struct error *err);
MUST_USE bool ledger_save(struct store *store, const struct ledger *ledger, struct error *err);
