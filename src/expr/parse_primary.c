/* parse_primary.c: literals, fields, calls, and the forms that SQL spells with keywords. */
#include "base/json.h"
#include "base/number.h"
#include "base/text.h"
#include "expr/aggregate.h"
#include "expr/parser.h"
#include "record/unicode.h"
#include <math.h>

static bool is_one_of(const struct token *token, const char *words) {
    struct str rest = str_of(words), word;
    while (token->kind == TOKEN_WORD && str_split(&rest, ' ', &word))
        if (str_equal_fold(token->text, word)) return true;
    return false;
}

struct expr *parse_number(struct parser *parser, const struct token *first, bool negative) {
    struct str spelt = parser->token++->text;
    char *digits = arena_zero(parser->arena, spelt.size + 2);
    struct str text = {digits, 0};
    if (negative) digits[text.size++] = '-';
    for (size_t i = 0; i < spelt.size; i++)
        if (spelt.data[i] != '_') digits[text.size++] = spelt.data[i];
    int64_t integer;
    double real;
    if (str_to_int(text, &integer)) return make_constant(parser, first, value_int(integer));
    if (!parse_double(text, &real) || !isfinite(real))
        return parser_fail(parser, first, "this number is too large");
    bool exact = !strpbrk(digits, ".eE") && json_number_length(text) == text.size;
    return make_constant(parser, first, exact ? value_view(VALUE_NUMBER, text) : value_float(real));
}

struct expr *parse_type(struct parser *parser, const struct token *first, struct expr *operand,
                        bool try) {
    const struct token *name = parser->token;
    if (name->kind != TOKEN_WORD) return parser_unexpected(parser, "a type");
    const struct function *cast = cast_find(name->text);
    if (!cast) {
        parser_fail(parser, name, "unknown type `%.*s`", STR_ARG(name->text));
        error_hint(parser->err, "The types are boolean, integer, double, decimal(p, s), text, "
                                "timestamp, date, json and blob.");
        return NULL;
    }
    parser->token++;
    if (token_is(name, "double")) parser_take(parser, "precision");
    if (token_is(name, "timestamp") &&
        (parser_take(parser, "with") || parser_take(parser, "without")) &&
        !(parser_expect(parser, "time") && parser_expect(parser, "zone")))
        return NULL;
    struct nodes args = {0};
    nodes_add(parser, &args, operand);
    if (parser_take(parser, "(") && !parse_list(parser, ")", &args)) return NULL;
    return make_call(parser, first, try ? try_variant(parser->arena, cast) : cast, args);
}

static struct expr *parse_cast(struct parser *parser, const struct token *first) {
    struct expr *operand = parse_expression(parser);
    if (!operand || !parser_expect(parser, "as")) return NULL;
    struct expr *node = parse_type(parser, first, operand, token_is(first, "try_cast"));
    if (!node || !parser_expect(parser, ")")) return NULL;
    node->source.size = parser->token[-1].end - first->start;
    return node;
}

/* The arguments are [subject], then pairs of test and result, then the `else`. */
static struct expr *parse_case(struct parser *parser, const struct token *first) {
    struct nodes args = {0};
    bool has_subject = !token_is(parser->token, "when");
    if (has_subject && !nodes_add(parser, &args, parse_expression(parser))) return NULL;
    if (!parser_expect(parser, "when")) return NULL;
    do {
        if (!nodes_add(parser, &args, parse_expression(parser)) || !parser_expect(parser, "then") ||
            !nodes_add(parser, &args, parse_expression(parser)))
            return NULL;
    } while (parser_take(parser, "when"));
    struct expr *otherwise = parser_take(parser, "else") ? parse_expression(parser)
                                                         : make_constant(parser, first, NULL_VALUE);
    if (!nodes_add(parser, &args, otherwise) || !parser_expect(parser, "end")) return NULL;
    return make_call(parser, first, operator_find("case"), args);
}

/* An interval is its text, "3 day", which the functions that take one read. */
static struct expr *parse_interval(struct parser *parser, const struct token *first) {
    struct expr *node = parse_level(parser, LEVEL_SIGN);
    enum time_unit unit;
    if (node && parser->token->kind == TOKEN_WORD && time_unit_find(parser->token->text, &unit)) {
        const char *suffix = arena_printf(parser->arena, " %.*s", STR_ARG(parser->token->text));
        parser->token++;
        struct expr *name = make_constant(parser, first, value_text(str_of(suffix)));
        node = MAKE(parser, first, "||", node, name);
    }
    if (node) node->is_interval = true;
    return node;
}

static struct expr *parse_object(struct parser *parser, const struct token *first) {
    struct nodes args = {0};
    do {
        const struct token *key = parser->token;
        if (token_is(key, "}")) break;
        if (key->kind != TOKEN_TEXT && key->kind != TOKEN_WORD && key->kind != TOKEN_QUOTED_NAME)
            return parser_unexpected(parser, "a key");
        parser->token++;
        nodes_add(parser, &args, make_constant(parser, key, value_text(key->text)));
        if (!parser_expect(parser, ":") || !nodes_add(parser, &args, parse_expression(parser)))
            return NULL;
    } while (parser_take(parser, ","));
    return parser_expect(parser, "}") ? make_call(parser, first, operator_find("json_object"), args)
                                      : NULL;
}

static void keep_text(struct parser *parser, struct expr *node) {
    if (node) node->text = arena_copy(parser->arena, node->source).data;
}

static struct expr *parse_aggregate(struct parser *parser, const struct token *first,
                                    const char *name) {
    if (parser->in_aggregate)
        return parser_fail(parser, first, "%s is inside another aggregate function", name);
    struct aggregate_call *call = ARENA_NEW(parser->arena, struct aggregate_call);
    struct nodes args = {0};
    parser->in_aggregate = true;
    call->name = name;
    call->distinct = parser_take(parser, "distinct");
    call->star = parser_take(parser, "*");
    if (!(call->star ? parser_expect(parser, ")") : parse_list(parser, ")", &args))) return NULL;
    if (parser_take(parser, "filter")) {
        if (!parser_expect(parser, "(")) return NULL;
        parser_take(parser, "where");
        if (!(call->filter = parse_expression(parser)) || !parser_expect(parser, ")")) return NULL;
    }
    parser->in_aggregate = false;
    call->arguments = args.items;
    call->argument_count = args.count;
    for (size_t i = 0; i < args.count; i++) keep_text(parser, args.items[i]);
    keep_text(parser, call->filter);
    struct expr *node = make_node(parser, first, NODE_FIELD);
    keep_text(parser, node);
    call->text = node->text;
    if (parser->hook->add(parser->hook->self, call, &node->name, parser->err)) {
        node->name = arena_copy(parser->arena, node->name);
        return node;
    }
    parser->err->within = first->start + 1;
    return NULL;
}

static struct expr *unknown_function(struct parser *parser, const struct token *first,
                                     const char *name) {
    if (!parser->hook && aggregate_function_find(first->text)) {
        parser_fail(parser, first, "%s is an aggregate function, which cannot be used here", name);
        error_hint(parser->err, "Use it under `compute` in an aggregate. Within one record, see "
                                "least, greatest and the list_ functions.");
        return NULL;
    }
    struct nearest nearest = {.wanted = name};
    const char *candidate = function_nearest(name);
    for (size_t i = 0; parser->hook && parser->hook->name_at(i); i++)
        nearest_offer(&nearest, parser->hook->name_at(i));
    if (candidate) nearest_offer(&nearest, candidate);
    parser_fail(parser, first, "unknown function `%s`", name);
    if (nearest.best)
        error_hint(parser->err, "Did you mean `%s`?", nearest.best);
    else
        error_hint(parser->err, "`weir help functions` lists them.");
    return NULL;
}

/* trim([leading | trailing | both] [characters] from text), after its bracket. */
static struct expr *parse_trim(struct parser *parser, const struct token *first) {
    const struct token *side = parser->token;
    struct nodes args = {0};
    struct expr *characters = NULL;
    bool sided = is_one_of(side, "leading trailing both") && side[1].kind != TOKEN_SIGN;
    parser->token += sided;
    if (!(sided && parser_take(parser, "from"))) {
        if (!(characters = parse_expression(parser))) return NULL;
        if (!parser_take(parser, "from")) {
            nodes_add(parser, &args, characters);
            characters = NULL;
            parser_take(parser, ",");
        }
    }
    if (!parse_list(parser, ")", &args)) return NULL;
    nodes_add(parser, &args, characters);
    const char *name = !sided || token_is(side, "both") ? "trim"
                       : token_is(side, "leading")      ? "ltrim"
                                                        : "rtrim";
    return make_call(parser, first, operator_find(name), args);
}

/* Reads the arguments, where SQL may put keywords in place of commas. */
static bool parse_arguments(struct parser *parser, const struct token *name, struct nodes *args) {
    const struct token *next = parser->token;
    if (token_is(name, "extract") && next->kind != TOKEN_END && token_is(next + 1, "from")) {
        parser->token += 2;
        nodes_add(parser, args, make_constant(parser, next, value_text(next->text)));
    } else if (token_is(name, "position")) {
        struct expr *part = parse_level(parser, LEVEL_OTHER);
        return part && parser_expect(parser, "in") &&
               nodes_add(parser, args, parse_expression(parser)) && nodes_add(parser, args, part) &&
               parser_expect(parser, ")");
    } else if (is_one_of(name, "substring substr")) {
        do {
            if (!nodes_add(parser, args, parse_expression(parser))) return false;
        } while (parser_take(parser, args->count == 1 ? "from" : "for"));
        if (!parser_take(parser, ",")) return parser_expect(parser, ")");
    }
    return parse_list(parser, ")", args);
}

static struct expr *parse_call(struct parser *parser, const struct token *first) {
    if (is_one_of(first, "cast try_cast")) return parse_cast(parser, first);
    if (token_is(first, "trim")) return parse_trim(parser, first);
    const char *name = arena_copy(parser->arena, unicode_lower(parser->arena, first->text)).data;
    for (size_t i = 0; parser->hook && parser->hook->name_at(i); i++)
        if (!strcmp(parser->hook->name_at(i), name)) return parse_aggregate(parser, first, name);
    const struct function *function = function_find(first->text);
    if (!function) return unknown_function(parser, first, name);
    struct nodes args = {0};
    return parse_arguments(parser, first, &args) ? make_call(parser, first, function, args) : NULL;
}

static struct expr *parse_field(struct parser *parser, const struct token *first) {
    const struct aggregate_hook *hook = parser->hook;
    if (!hook || parser->in_aggregate ||
        (hook->allows_field && hook->allows_field(hook->self, first->text)))
        return make_field(parser, first, first->text);
    parser_fail(parser, first, "the field `%.*s` is outside any aggregate function",
                STR_ARG(first->text));
    error_hint(parser->err, "Put it under `by`, or inside a function such as sum, max or last.");
    return NULL;
}

/* Keywords count as such only where no field could stand, so that few names need quotes. */
static struct expr *parse_word(struct parser *parser, const struct token *first) {
    const struct token *next = parser->token;
    if (token_is(first, "null")) return make_constant(parser, first, NULL_VALUE);
    if (is_one_of(first, "true false"))
        return make_constant(parser, first, value_bool(token_is(first, "true")));
    if (token_is(first, "case")) return parse_case(parser, first);
    if (token_is(first, "interval") &&
        (next->kind == TOKEN_TEXT || next->kind == TOKEN_NUMBER || token_is(next, "(")))
        return parse_interval(parser, first);
    if (is_one_of(first, "timestamp timestamptz date") && next->kind == TOKEN_TEXT) {
        struct expr *text = parse_primary(parser);
        return make_call(parser, first, cast_find(first->text), (struct nodes){&text, 1});
    }
    if (token_is(first, "array") && token_is(next, "[")) return parse_primary(parser);
    if (parser_take(parser, "(")) return parse_call(parser, first);
    if (is_one_of(first, "current_timestamp current_date"))
        return make_call(parser, first, function_find(first->text), (struct nodes){0});
    return parse_field(parser, first);
}

struct expr *parse_primary(struct parser *parser) {
    const struct token *first = parser->token;
    if (first->kind == TOKEN_NUMBER) return parse_number(parser, first, false);
    if (parser_take(parser, "(")) {
        struct expr *inner = parse_expression(parser);
        return inner && parser_expect(parser, ")") ? inner : NULL;
    }
    if (parser_take(parser, "[")) {
        struct nodes items = {0};
        return parse_list(parser, "]", &items)
                   ? make_call(parser, first, operator_find("list_value"), items)
                   : NULL;
    }
    if (parser_take(parser, "{")) return parse_object(parser, first);
    if (first->kind == TOKEN_END || first->kind == TOKEN_SIGN ||
        is_one_of(first, "and or when then else"))
        return parser_unexpected(parser, "a value");
    parser->token++;
    if (first->kind == TOKEN_TEXT) return make_constant(parser, first, value_text(first->text));
    return first->kind == TOKEN_WORD ? parse_word(parser, first) : parse_field(parser, first);
}
