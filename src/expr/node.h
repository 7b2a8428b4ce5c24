/* node.h: the inside of an expression. A node is a constant, a field, or a call; operators and
 * CASE are calls too. Private to this folder. */
#pragma once
#include "expr/expr.h"
#include "expr/regex.h"
#include "record/calendar.h"

/* A column of results, or one value that stands for every row. Every row holds a valid value. */
struct vector {
    const struct value *values;
    uint32_t mask; /* 0 for a single value. */
};
static inline struct vector vector_of(const struct value *values) {
    return (struct vector){values, UINT32_MAX};
}
static inline struct value vector_at(struct vector vector, uint32_t row) {
    return vector.values[row & vector.mask];
}

/* One evaluation over one chunk. Only active rows may fail, and only their results count. */
struct scope {
    struct chunk *chunk;
    const bool *active; /* NULL: all. */
    struct failures *failures;
};
static inline bool scope_has(const struct scope *scope, uint32_t row) {
    return !scope->active || scope->active[row];
}

struct interval {
    int64_t months, days, micros;
};

/* A function at work on one row. Arguments arrive converted, as its `takes` says. */
struct call {
    struct arena *arena;
    const struct expr *node;
    struct value *args;
    size_t count;
    struct value result; /* Null to begin with. */
    const char *failure;
    struct buffer text; /* Scratch, empty to begin with; see give_built. */
    struct zone zone;
    struct interval interval;
    struct matcher matcher;
    unsigned regex_flags;
    bool global;
    struct regex *own_regex; /* Compiled from a pattern that varies by row. */
    struct str own_pattern;
};

struct function {
    const char *name;
    /* A letter for each argument. `|` comes before the optional ones; `*` repeats the last.
     *   a anything   t text, composed   s text or bytes as they are   b boolean   l list
     *   i integer    n number           d number as a double          T time
     *   u a unit's name, as an integer  z a zone, into `zone`
     *   v an interval, into `interval`  r a pattern, into `matcher`
     *   o a pattern's options, which must be constant */
    const char *takes;
    bool (*row)(struct call *call);
    const char *signature, *help, *example, *result;
    const char *aliases; /* Other names, with spaces between. */
    int variant;         /* For functions that share code. */
    bool sees_null;      /* Otherwise a null argument gives null, without a call. */
    bool varies;         /* Not a function of its arguments alone, so never folded. */
    bool lazy;           /* Some rows may not reach the arguments after its first. */
    bool catches;        /* A failure in an argument is not its own. */
    /* Optional: takes the place of calling `row` for each row. */
    struct vector (*column)(const struct expr *node, const struct scope *scope);
    /* Optional: checks constant arguments, and may fill node->prepared. */
    bool (*prepare)(struct expr *node, struct arena *arena, struct error *err);
};

enum node_kind { NODE_CONSTANT, NODE_FIELD, NODE_CALL };

struct expr {
    enum node_kind kind;
    struct value constant;
    struct str name, other_name; /* A field, and the same with its accents in the other form. */
    const struct function *function;
    struct expr **args;
    size_t count;
    const char *kinds; /* The letter of each argument. */
    struct call start; /* Its constant arguments, converted. */
    bool always_null;
    const void *prepared;
    bool is_interval, needs_raw;
    uint32_t depth, offset;
    struct str source;
    const char *text;        /* Of a whole expression. */
    struct regex **patterns; /* Of the outermost: all those that its nodes use. */
    size_t pattern_count;
};

/* The start of a row of a table. */
#define FUNCTION(name_, takes_, row_) .name = (name_), .takes = (takes_), .row = (row_)
#define HELP(signature_, help_, example_, result_)                                                 \
    .signature = (signature_), .help = (help_), .example = (example_), .result = (result_)

/* Tables end with a row of zeros. */
extern const struct function text_functions[], number_functions[], time_functions[],
    pattern_functions[], list_functions[], general_functions[], encoding_functions[];
extern const struct function operators[], comparisons[], logic_operators[], casts[];
const struct function *function_find(struct str name); /* Letter case aside. */
const struct function *operator_find(const char *name);
const char *function_nearest(const char *name);
/* Checks the arguments, and converts the constant ones. The caller owns node->start.own_regex. */
bool function_prepare(struct expr *node, struct arena *arena, struct error *err);
/* A definition error at that byte of the expression. Returns false. */
PRINTF(3, 0)
bool error_within(struct error *err, uint32_t offset, const char *format, va_list arguments);
PRINTF(3, 4) bool node_error(const struct expr *node, struct error *err, const char *format, ...);

struct vector node_eval(const struct expr *node, const struct scope *scope);
void node_fail(const struct expr *node, const struct scope *scope, uint32_t row,
               const char *reason);
struct value *scope_results(const struct scope *scope); /* Not cleared. */

/* For column functions, which hand over the rows that their fast loop does not cover. */
struct call call_start(const struct expr *node, struct arena *arena);
struct value call_row(struct call *call, const struct scope *scope, const struct vector *args,
                      uint32_t row);
void call_finish(struct call *call);

/* These end a row function: `return give(call, ...)`. */
static inline bool give(struct call *call, struct value value) {
    call->result = value;
    return true;
}
static inline bool give_int(struct call *call, int64_t number) {
    return give(call, value_int(number));
}
static inline bool give_bool(struct call *call, bool truth) {
    return give(call, value_bool(truth));
}
static inline bool give_text(struct call *call, struct str text) { /* Borrows. */
    return give(call, value_text(text));
}
bool give_float(struct call *call, double number);        /* Fails unless it is finite. */
bool give_time(struct call *call, int64_t time_us);       /* Fails if it is out of range. */
bool give_built(struct call *call, enum value_type type); /* A copy of call->text. */
PRINTF(2, 3) bool call_fail(struct call *call, const char *format, ...);
bool call_fail_not(struct call *call, struct value value,
                   const char *wanted); /* "X is not a ..." */
bool call_overflow(struct call *call);
#define A_TIME "a time (strptime reads other spellings)"
bool call_has_room(struct call *call, size_t extra); /* In call->text, by the record limit. */
static inline struct str text_arg(const struct call *call, size_t index) {
    return value_str(call->args[index]);
}
/* Builds a list in call->text. */
void list_add(struct call *call, struct value item);
bool give_list(struct call *call);

const char *describe_value(struct arena *arena, struct value value); /* Short, for messages. */
bool value_to_truth(struct value value, struct value *out);          /* As a boolean or null. */
bool interval_parse(struct str text, struct interval *out);
/* value_compare, after giving each side the type that the other calls for. False if that makes
 * one null. */
bool compare_values(struct arena *arena, struct value a, struct value b, int *order);
double round_to_places(double number, int64_t places);
const struct function *cast_find(struct str type_name);
const struct function *try_variant(struct arena *arena, const struct function *cast);

enum truth { TRUTH_FALSE, TRUTH_TRUE, TRUTH_UNKNOWN };
/* A value of `node` as a condition. One that is none fails its row. */
enum truth condition_at(const struct expr *node, const struct scope *scope, struct value value,
                        uint32_t row);
struct vector eval_case(const struct expr *node, const struct scope *scope);
struct vector eval_coalesce(const struct expr *node, const struct scope *scope);
struct vector eval_try(const struct expr *node, const struct scope *scope);
bool concat_lists(struct call *call);
bool remainder_of(struct call *call);
struct value member_of(struct arena *arena, struct value object, struct str name);
size_t text_length(struct str text); /* In characters. */
struct str text_slice(struct str text, int64_t from,
                      int64_t to); /* By character, from 0; clamped. */
bool time_shift(struct call *call);
void add_as_text(struct call *call, struct value value); /* To call->text, composed. */
bool parse_json_text(struct call *call);
int64_t position_arg(const struct call *call, size_t index); /* Clamped, so that sums are safe. */
int64_t list_length(struct value list);
int64_t list_find(struct call *call, struct value list, struct value item); /* From 1; else 0. */
bool format_percent(struct call *call);
bool check_percent(struct expr *node, struct arena *arena, struct error *err);
