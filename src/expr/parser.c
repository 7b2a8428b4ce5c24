/* parser.c: taking tokens, and making nodes. */
#include "expr/parser.h"
#include "base/text.h"
#include "record/unicode.h"

bool token_is(const struct token *token, const char *word_or_sign) {
    return (token->kind == TOKEN_WORD || token->kind == TOKEN_SIGN) &&
           str_equal_fold(token->text, str_of(word_or_sign));
}

bool parser_take(struct parser *parser, const char *word_or_sign) {
    if (!token_is(parser->token, word_or_sign)) return false;
    parser->token++;
    return true;
}

bool parser_expect(struct parser *parser, const char *word_or_sign) {
    if (parser_take(parser, word_or_sign)) return true;
    parser_unexpected(parser, arena_printf(parser->arena, "`%s`", word_or_sign));
    return false;
}

struct expr *parser_fail(struct parser *parser, const struct token *at, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    error_within(parser->err, at->start, format, arguments);
    va_end(arguments);
    return NULL;
}

struct expr *parser_unexpected(struct parser *parser, const char *wanted) {
    const struct token *token = parser->token;
    if (token->kind == TOKEN_END)
        return parser_fail(parser, token, "expected %s, but the expression ends", wanted);
    parser_fail(parser, token, "expected %s, but found %s", wanted,
                describe_value(parser->arena, value_text(token->text)));
    if (token_is(token, "&&") || token_is(token, "!"))
        error_hint(parser->err, "Write `and`, `or` and `not`.");
    else if (token_is(token, "?"))
        error_hint(parser->err, "Write if(condition, a, b).");
    else if (token_is(token, "as"))
        error_hint(parser->err, "To name a result, use a map: `name: expression`.");
    else if (token_is(token, "over"))
        error_hint(parser->err,
                   "Window functions are not supported; see the rank and window processors.");
    else if (token->kind == TOKEN_WORD)
        error_hint(parser->err,
                   "Text goes in single quotes, and a name with spaces in double quotes.");
    return NULL;
}

bool nodes_add(struct parser *parser, struct nodes *nodes, struct expr *node) {
    if (node) ARENA_PUSH(parser->arena, nodes->items, nodes->count, node);
    return node != NULL;
}

struct expr *make_node(struct parser *parser, const struct token *first, enum node_kind kind) {
    struct expr *node = ARENA_NEW(parser->arena, struct expr);
    uint32_t end = parser->token > first ? parser->token[-1].end : first->start;
    node->kind = kind;
    node->offset = first->start;
    node->source = (struct str){parser->source.data + first->start, end - first->start};
    return node;
}

struct expr *make_constant(struct parser *parser, const struct token *first, struct value value) {
    struct expr *node = make_node(parser, first, NODE_CONSTANT);
    node->constant = value;
    return node;
}

struct expr *make_field(struct parser *parser, const struct token *first, struct str name) {
    struct expr *node = make_node(parser, first, NODE_FIELD);
    node->name = arena_copy(parser->arena, name);
    node->other_name = unicode_other_form(parser->arena, node->name);
    return node;
}

/* A call over constants becomes its value. One that fails stays, to fail the rows that reach it. */
static void fold(struct parser *parser, struct expr *node) {
    if (node->function->varies) return;
    for (size_t i = 0; i < node->count; i++)
        if (node->args[i]->kind != NODE_CONSTANT) return;
    struct failures failures = {0};
    struct chunk one_row = {.arena = parser->arena, .count = 1};
    struct value value = node_eval(node, &(struct scope){&one_row, NULL, &failures}).values[0];
    if (failures.count) return;
    node->kind = NODE_CONSTANT;
    node->constant = value_is_null(value) ? NULL_VALUE : value;
    node->count = node->depth = 0;
}

struct expr *make_call(struct parser *parser, const struct token *first,
                       const struct function *function, struct nodes args) {
    struct expr *node = make_node(parser, first, NODE_CALL);
    node->function = function;
    node->count = args.count;
    node->args = ARENA_ARRAY(parser->arena, struct expr *, args.count);
    for (size_t i = 0; i < args.count; i++) {
        if (!(node->args[i] = args.items[i])) return NULL;
        node->depth = MAX(node->depth, args.items[i]->depth + 1);
    }
    if (node->depth > EXPR_DEPTH_MAX)
        return parser_fail(parser, first, "the expression is nested more than %d deep",
                           EXPR_DEPTH_MAX);
    bool ready = function_prepare(node, parser->arena, parser->err);
    if (node->start.own_regex)
        ARENA_PUSH(parser->arena, parser->patterns, parser->pattern_count, node->start.own_regex);
    if (!ready) return NULL;
    fold(parser, node);
    return node;
}
