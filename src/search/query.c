/* query.c: compiling queries, and matching documents. Nothing is scored. */
#include "search/query.h"
#include "base/map.h"
#include "base/text.h"
#include "record/unicode.h"
#include <arpa/inet.h>

#define QUERY_DEPTH_MAX 30

enum query_kind { QUERY_BOOL, QUERY_EXISTS, QUERY_RANGE, QUERY_WILDCARD, QUERY_PHRASE };
enum occurrence { MUST, SHOULD, MUST_NOT };

struct query {
    enum query_kind kind;
    enum occurrence occurrence; /* In its parent. */
    bool uses_now, fold;
    struct query **clauses;
    size_t clause_count;
    int64_t should_match;
    const struct field *field;
    struct value low, high; /* Missing where there is no bound. */
    bool low_open, high_open;
    struct str pattern;
    struct values words;
};

struct compiler {
    struct arena *arena;
    const struct schema *schema;
    int64_t now_us;
    bool uses_now;
    unsigned depth;
    struct error *err;
};

/* Runs of letters and digits, in lower case. */
static void add_words(struct arena *arena, struct str text, struct values *out) {
    text = unicode_lower(arena, text);
    const char *start = NULL, *end = text.data + text.size;
    for (const char *at = text.data;;) {
        const char *here = at;
        bool inside = at < end &&
                      (*at == '_' ? (at++, true) : unicode_is_alphanumeric(unicode_next(&at, end)));
        if (start && !inside)
            ARENA_PUSH(arena, out->items, out->count,
                       value_text((struct str){start, (size_t)(here - start)}));
        start = !inside ? NULL : start ? start : here;
        if (here == end) return;
    }
}

/* An address as 16 bytes that sort. The bits past a /prefix are all `fill`. */
static bool address_bytes(struct arena *arena, struct str text, bool fill, struct value *out) {
    char *spelt = arena_printf(arena, "%.*s", STR_ARG(text)), *slash = strchr(spelt, '/');
    unsigned char *bytes = arena_zero(arena, 16);
    bool six = strchr(spelt, ':');
    int64_t width = six ? 128 : 32, prefix = width;
    if (slash && (!str_to_int(str_of(slash + 1), &prefix) || prefix < 0 || prefix > width))
        return false;
    if (slash) *slash = 0;
    bytes[10] = bytes[11] = 0xff;
    if (inet_pton(six ? AF_INET6 : AF_INET, spelt, bytes + (six ? 0 : 12)) != 1) return false;
    for (int64_t bit = 128 - width + prefix; bit < 128; bit++) {
        unsigned mask = 0x80U >> (bit % 8);
        bytes[bit / 8] = (unsigned char)(fill ? bytes[bit / 8] | mask : bytes[bit / 8] & ~mask);
    }
    *out = value_text((struct str){(char *)bytes, 16});
    return true;
}

static struct query *add_clause(struct compiler *compiler, struct query *parent,
                                enum occurrence occurrence, const struct field *field) {
    struct query *query = ARENA_NEW(compiler->arena, struct query);
    *query = (struct query){.occurrence = occurrence, .field = field};
    ARENA_PUSH(compiler->arena, parent->clauses, parent->clause_count, query);
    return query;
}

static bool set_bound(struct compiler *compiler, const struct field *field, const struct doc *given,
                      const struct doc *options, bool round_up, struct value *out) {
    if (given->type == DOC_NULL || given->type >= DOC_LIST)
        return parse_error(compiler->err, "the query on [%s] needs a single value", field->name);
    struct str text = {given->text, given->size};
    struct value value = value_of_doc(compiler->arena, given);
    bool relative = str_starts(text, STR("now")), ok;
    if (field->kind == FIELD_DATE || (relative && options && field->kind <= FIELD_LOOSE)) {
        struct zone zone = {0};
        int64_t time_us = 0;
        compiler->uses_now |= relative;
        const char *format = doc_text(doc_get(options, "format"),
                                      given->type == DOC_NUMBER ? "epoch_millis" : field->format);
        ok = zone_find(str_of(doc_text(doc_get(options, "time_zone"), "UTC")), &zone) &&
             date_math(text, format, zone, compiler->now_us, round_up, &time_us);
        *out = value_time(time_us);
    } else if (field->kind == FIELD_IP) {
        ok = address_bytes(compiler->arena, text, round_up, out);
    } else if (field->kind == FIELD_INTEGER) {
        ok = value_to_number(value, out);
    } else if (field->kind == FIELD_OTHER) {
        return argument_error(compiler->err, "a query on field [%s] of type [%s] is not supported",
                              field->name, field->type);
    } else {
        ok = field_convert(field, value, compiler->arena, out) || field->kind == FIELD_OBJECT;
    }
    return ok || error_http(compiler->err, 400, "query_shard_exception",
                            "failed to create query: cannot read [%s] for field [%s]", given->text,
                            field->name);
}

static bool compile_term(struct compiler *compiler, struct query *query, const struct doc *given) {
    query->kind = QUERY_RANGE;
    if (!set_bound(compiler, query->field, given, NULL, false, &query->low) ||
        !set_bound(compiler, query->field, given, NULL, true, &query->high))
        return false;
    if (query->fold && query->low.type == VALUE_TEXT)
        query->low = query->high =
            value_text(unicode_lower(compiler->arena, value_str(query->low)));
    return true;
}

static bool compile_terms(struct compiler *compiler, struct query *query, const struct doc *list) {
    if (!doc_is(list, DOC_LIST))
        return parse_error(compiler->err,
                           "[terms] needs a list of values; a terms lookup is not supported");
    query->should_match = 1;
    DOC_EACH(item, list) {
        if (!compile_term(compiler, add_clause(compiler, query, SHOULD, query->field), item))
            return false;
    }
    return true;
}

static bool compile_range(struct compiler *compiler, struct query *query, const struct doc *body) {
    if (!keys_known(
            body, "range",
            "gt gte lt lte from to include_lower include_upper format time_zone boost _name",
            compiler->err))
        return false;
    query->kind = QUERY_RANGE;
    DOC_EACH(item, body) {
        bool low = word_in(item->key, "gt gte from");
        if (item->type == DOC_NULL || (!low && !word_in(item->key, "lt lte to"))) continue;
        bool open = word_in(item->key, "gt lt") ||
                    !doc_bool(doc_get(body, low ? "include_lower" : "include_upper"), true);
        *(low ? &query->low_open : &query->high_open) = open;
        if (!set_bound(compiler, query->field, item, body, low == open,
                       low ? &query->low : &query->high))
            return false;
    }
    return true;
}

static bool set_should_match(struct compiler *compiler, struct query *query,
                             const struct doc *given, int64_t optional) {
    if (!given) return true;
    struct str text = str_of(doc_text(given, ""));
    bool percent = str_ends(text, STR("%"));
    int64_t count;
    if (!str_to_int((struct str){text.data, text.size - percent}, &count) || count > INT32_MAX ||
        count < INT32_MIN)
        return parse_error(compiler->err, "minimum_should_match [%.*s] is not supported",
                           STR_ARG(text));
    query->should_match = MAX(query->should_match, (percent ? optional * count / 100 : count) +
                                                       (count < 0 ? optional : 0));
    return true;
}

static bool compile_match(struct compiler *compiler, struct query *query, bool phrase,
                          const struct doc *given, const struct doc *options) {
    if (query->field->kind != FIELD_TEXT &&
        (query->field->kind != FIELD_LOOSE || given->type != DOC_TEXT))
        return compile_term(compiler, query, given);
    add_words(compiler->arena, str_of(doc_text(given, "")), &query->words);
    if (phrase) {
        query->kind = QUERY_PHRASE;
        return true;
    }
    for (size_t i = 0; i < query->words.count; i++) {
        struct query *word = add_clause(compiler, query, SHOULD, query->field);
        word->kind = QUERY_PHRASE;
        word->words = (struct values){&query->words.items[i], 1};
    }
    if (!word_known(doc_get(options, "operator"), "and AND or OR", compiler->err)) return false;
    bool all = word_in(doc_text(doc_get(options, "operator"), NULL), "and AND");
    query->should_match = all ? MAX((int64_t)query->words.count, 1) : 1;
    return set_should_match(compiler, query, doc_get(options, "minimum_should_match"),
                            (int64_t)query->words.count);
}

static void compile_pattern(struct compiler *compiler, struct query *query, bool prefix,
                            struct str text) {
    query->kind = QUERY_WILDCARD;
    query->pattern = query->fold ? unicode_lower(compiler->arena, text) : text;
    if (!prefix) return;
    text = query->pattern;
    char *escaped = arena_alloc(compiler->arena, text.size * 2 + 1), *at = escaped;
    for (size_t i = 0; i < text.size; i++) {
        *at++ = '\\';
        *at++ = text.data[i];
    }
    *at = '*';
    query->pattern = (struct str){escaped, text.size * 2 + 1};
}

/* The queries of the form {kind: {field: value or options}}. */
static bool compile_on_field(struct compiler *compiler, struct query *query,
                             const struct doc *body) {
    const char *kind = body->key;
    const struct doc *target = NULL;
    size_t count = 0;
    DOC_EACH(item, body) {
        if (word_in(item->key, "boost _name")) continue;
        target = item;
        count++;
    }
    if (count != 1) return parse_error(compiler->err, "[%s] query needs exactly one field", kind);
    query->field = field_find(compiler->arena, compiler->schema, target->key, compiler->err);
    if (!query->field) return false;
    if (!strcmp(kind, "terms")) return compile_terms(compiler, query, target);
    if (!strcmp(kind, "range")) return compile_range(compiler, query, target);
    bool phrase = !strcmp(kind, "match_phrase"), match = phrase || !strcmp(kind, "match");
    const struct doc *given = target;
    if (target->type == DOC_MAP) {
        const char *keys = phrase  ? "query boost _name"
                           : match ? "query operator minimum_should_match boost _name"
                                   : "value case_insensitive boost _name";
        if (!keys_known(target, kind, keys, compiler->err)) return false;
        given = doc_get(target, match ? "query" : "value");
        query->fold = doc_bool(doc_get(target, "case_insensitive"), false);
    }
    if (!doc_text(given, NULL)) return parse_error(compiler->err, "[%s] query needs a value", kind);
    if (match) return compile_match(compiler, query, phrase, given, target);
    if (!strcmp(kind, "term")) return compile_term(compiler, query, given);
    compile_pattern(compiler, query, !strcmp(kind, "prefix"), str_of(given->text));
    return true;
}

static bool compile(struct compiler *compiler, struct query *query, const struct doc *spec);

static bool compile_bool(struct compiler *compiler, struct query *query, const struct doc *body) {
    if (!keys_known(
            body, "bool",
            "must filter should must_not minimum_should_match boost _name adjust_pure_negative",
            compiler->err))
        return false;
    if (++compiler->depth > QUERY_DEPTH_MAX)
        return argument_error(compiler->err, "queries may be nested %d deep", QUERY_DEPTH_MAX);
    int64_t counts[3] = {0};
    DOC_EACH(item, body) {
        if (!word_in(item->key, "must filter should must_not")) continue;
        enum occurrence occurrence = !strcmp(item->key, "should")     ? SHOULD
                                     : !strcmp(item->key, "must_not") ? MUST_NOT
                                                                      : MUST;
        for (size_t i = 0; i < (item->type == DOC_LIST ? item->count : 1);
             i++, counts[occurrence]++)
            if (!compile(compiler, add_clause(compiler, query, occurrence, NULL),
                         item->type == DOC_LIST ? item->items[i] : item))
                return false;
    }
    compiler->depth--;
    query->should_match = counts[SHOULD] && !counts[MUST];
    return set_should_match(compiler, query, doc_get(body, "minimum_should_match"), counts[SHOULD]);
}

static bool compile(struct compiler *compiler, struct query *query, const struct doc *spec) {
    struct error *err = compiler->err;
    if (!doc_is(spec, DOC_MAP) || spec->count != 1 || spec->items[0]->type != DOC_MAP)
        return parse_error(err, "a query must be an object with one key, whose value is an object");
    const struct doc *body = spec->items[0];
    const char *kind = body->key;
    if (word_in(kind, "match_all match_none")) {
        query->should_match = !strcmp(kind, "match_none");
        return keys_known(body, kind, "boost _name", err);
    }
    if (!strcmp(kind, "bool")) return compile_bool(compiler, query, body);
    if (!strcmp(kind, "ids")) {
        query->field = field_find(compiler->arena, compiler->schema, "_id", err);
        return query->field && keys_known(body, kind, "values boost _name", err) &&
               compile_terms(compiler, query, doc_get(body, "values"));
    }
    if (!strcmp(kind, "exists")) {
        const char *name = doc_text(doc_get(body, "field"), NULL);
        if (!name) return parse_error(err, "[exists] must be provided with a [field]");
        query->kind = QUERY_EXISTS;
        query->field = field_find(compiler->arena, compiler->schema, name, err);
        return query->field && keys_known(body, kind, "field boost _name", err);
    }
    if (word_in(kind, "term terms range prefix wildcard match match_phrase"))
        return compile_on_field(compiler, query, body);
    return error_http(err, 400, "parsing_exception", "query [%s] is not supported", kind) ||
           doc_place(body, err);
}

const struct query *query_compile(struct arena *arena, const struct doc *spec,
                                  const struct schema *schema, int64_t now_us, struct error *err) {
    struct compiler compiler = {.arena = arena, .schema = schema, .now_us = now_us, .err = err};
    struct query *query = ARENA_NEW(arena, struct query);
    if (spec && !compile(&compiler, query, spec)) return NULL;
    query->uses_now = compiler.uses_now;
    return query;
}

bool query_uses_now(const struct query *query) {
    return query->uses_now;
}

static bool wildcard_match(struct str pattern, struct str text) {
    size_t at = 0, in = 0, star = 0, resume = 0;
    while (in < text.size) {
        bool more = at < pattern.size, escape = at + 1 < pattern.size && pattern.data[at] == '\\';
        if (more && pattern.data[at] == '*') {
            star = ++at;
            resume = in;
        } else if (more && pattern.data[at] == '?') {
            at++;
            in += MAX(utf8_length_at(text.data + in, text.data + text.size), 1);
        } else if (more && pattern.data[at + escape] == text.data[in]) {
            at += 1U + escape;
            in++;
        } else if (star) {
            at = star;
            in = ++resume;
        } else {
            return false;
        }
    }
    while (at < pattern.size && pattern.data[at] == '*') at++;
    return at == pattern.size;
}

static bool has_phrase(struct values words, struct values phrase) {
    for (size_t start = 0; phrase.count && start + phrase.count <= words.count; start++) {
        size_t same = 0;
        while (same < phrase.count && !typed_compare(words.items[start + same], phrase.items[same]))
            same++;
        if (same == phrase.count) return true;
    }
    return false;
}

static bool term_matches(const struct query *query, struct value value, struct arena *arena) {
    if (query->fold && value.type == VALUE_TEXT)
        value = value_text(unicode_lower(arena, value_str(value)));
    if (query->kind == QUERY_WILDCARD)
        return wildcard_match(query->pattern, value_to_text(arena, value));
    if (query->field->kind == FIELD_IP && !address_bytes(arena, value_str(value), false, &value))
        return false;
    return (!query->low.type || typed_compare(value, query->low) >= query->low_open) &&
           (!query->high.type || typed_compare(query->high, value) >= query->high_open);
}

static bool value_matches(const struct query *query, struct value value, struct arena *arena) {
    if (query->kind == QUERY_EXISTS)
        return value.type != VALUE_OBJECT || memchr(value.text, ':', value.size);
    if (query->kind != QUERY_PHRASE && query->field->kind != FIELD_TEXT)
        return term_matches(query, value, arena);
    struct values words = {0};
    add_words(arena, value_to_text(arena, value), &words);
    if (query->kind == QUERY_PHRASE) return has_phrase(words, query->words);
    for (size_t i = 0; i < words.count; i++)
        if (term_matches(query, words.items[i], arena)) return true;
    return false;
}

bool query_match(const struct query *query, const struct document *document, struct arena *arena,
                 bool *matched, struct error *err) {
    *matched = false;
    if (query->kind != QUERY_BOOL) {
        struct values values;
        if (!field_values(query->field, document, arena, &values, err)) return false;
        for (size_t i = 0; i < values.count && !*matched; i++)
            *matched = value_matches(query, values.items[i], arena);
        return true;
    }
    int64_t wanted = query->should_match;
    for (size_t i = 0; i < query->clause_count; i++) {
        const struct query *clause = query->clauses[i];
        bool hit;
        if (clause->occurrence == SHOULD && wanted <= 0) continue;
        if (!query_match(clause, document, arena, &hit, err)) return false;
        if (clause->occurrence == SHOULD)
            wanted -= hit;
        else if (hit != (clause->occurrence == MUST))
            return true;
    }
    *matched = wanted <= 0;
    return true;
}
