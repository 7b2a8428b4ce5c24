/* ledger.c: the ledger's stored form. */
#include "engine/ledger.h"

bool ledger_load(struct store *store, struct ledger *ledger, struct error *err) {
    struct buffer bytes = {0};
    bool found,
        ok = space_get(store_space(store, SPACE_ENGINE), STR("ledger"), &bytes, &found, err);
    struct cursor cursor = cursor_of(buffer_str(&bytes)); /* All zeros if there is none. */
    ledger->checkpoint = cursor_uint(&cursor);
    ledger->records_in = cursor_uint(&cursor);
    ledger->records_out = cursor_uint(&cursor);
    ledger->rejects = cursor_uint(&cursor);
    ledger->next_reject = cursor_uint(&cursor);
    ledger->passed = cursor_uint(&cursor);
    ledger->after_reset = cursor_uint(&cursor);
    buffer_release(&bytes);
    return ok;
}

bool ledger_save(struct store *store, const struct ledger *ledger, struct error *err) {
    const uint64_t fields[] = {ledger->checkpoint, ledger->records_in,  ledger->records_out,
                               ledger->rejects,    ledger->next_reject, ledger->passed,
                               ledger->after_reset};
    struct buffer bytes = {0};
    for (size_t i = 0; i < COUNT_OF(fields); i++) buffer_put_uint(&bytes, fields[i]);
    bool ok = space_put(store_space(store, SPACE_ENGINE), STR("ledger"), buffer_str(&bytes), err);
    buffer_release(&bytes);
    return ok;
}
