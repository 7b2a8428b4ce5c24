/* rejects.h: a reject, and its forms in the store and in listings. */
#pragma once
#include "engine/run.h"

enum reject_form {
    REJECT_RAW,    /* Input that never became a record. */
    REJECT_RECORD, /* A record that a stage refused. */
    REJECT_LOSS,   /* Input that vanished. */
};

struct reject {
    enum reject_form form;
    struct str stage, reason, position, raw;
    uint64_t checkpoint;
    int64_t time_us;

    /* For a replay: through `origin` if there is one, else `packed` into the stage's `input`. */
    struct str origin, file, topic;
    enum raw_form raw_form;
    int64_t offset;
    bool has_message;
    struct message message;
    struct str packed;
    unsigned input;

    /* Until it is kept: what gives the position. */
    const struct source *source;
    uint32_t row;
};

/* Applies the plan's on_reject: stores it with the checkpoint, or fails. */
MUST_USE bool reject_keep(struct run *run, struct reject *reject, struct error *err);
MUST_USE bool reject_unpack(struct str bytes, struct reject *reject,
                            struct error *err); /* Borrows. */
void reject_add_json(struct buffer *out,
                     const struct reject *reject); /* As admin_rejects lists it. */
/* See admin_rejects. */
MUST_USE bool rejects_list(struct store *store, bool (*visit)(void *argument, struct str line),
                           void *argument, struct error *err);
