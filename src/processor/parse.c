/* parse.c: reads fields out of a text field. The named log formats are patterns too. */
#include "base/json.h"
#include "base/text.h"
#include "expr/regex.h"
#include "processor/reject.h"
#include "processor/scatter.h"
#include "processor/stream_key.h"
#include "record/time.h"
#include "stage/processor.h"

enum syntax { SYNTAX_JSON, SYNTAX_LOGFMT, SYNTAX_COMBINED, SYNTAX_SYSLOG, SYNTAX_REGEX };
static const char *const syntax_names[] = {"json", "logfmt", "combined", "syslog", NULL};

#define QUOTED "(?:[^\"\\\\]++|\\\\.)*+"
/* A request that is not "METHOD path PROTOCOL", such as a port scan's, is kept whole as the path.
 */
static const char combined_pattern[] =
    "^(?<client>\\S++) \\S++ (?<user>[^\\[]*?) \\[(?<ts>[^\\]]++)\\] "
    "\"(?|(?<method>[A-Z][A-Z_-]*+) (?<path>(?:[^\"\\\\]|\\\\.)*?)(?: "
    "(?<protocol>[A-Z]++/[0-9.]++))?\"|()(" QUOTED ")\") "
    "(?<status>\\d{3}|-) (?<bytes>\\d++|-)(?: \"(?<referrer>" QUOTED ")\" \"(?<agent>" QUOTED
    ")\"(?: .*)?)?\\s*+$";
/* RFC 5424, then RFC 3164 as files hold it. */
static const char syslog_pattern[] =
    "(?s)^(?:<(?<priority>\\d{1,3})>)?(?|1 (?<ts>\\S++) (?<host>\\S++) (?<app>\\S++) (?<pid>\\S++) "
    "(?<msgid>\\S++) "
    "(?<data>-|(?:\\[(?:[^\\]\"]++|\"" QUOTED "\")*+\\])++)(?: \\x{FEFF}?(?<message>.*))?"
    "|([A-Z][a-z]{2} [ \\d]?\\d \\d\\d:\\d\\d:\\d\\d|\\d{4}-\\S++) (\\S++) "
    "(?:([^\\s:\\[]++)(?:\\[([^\\]]*+)\\])?: ?)?()()(.*))$";

struct parse {
    const char *field;
    const struct doc *regex;
    int format;
    bool keep;
    struct expr *input;
    struct regex *pattern;
    struct str *names; /* By group; null for one that has none. */
    uint32_t group_count;
};

static const struct option_spec options[] = {
    {OPTION(struct parse, field, OPTION_TEXT), .fallback = "line",
     .help = "The field that holds the text."},
    {OPTION(struct parse, regex, OPTION_EXPRESSION),
     .help = "A pattern whose named groups, (?<name>...), become fields."},
    {OPTION(struct parse, format, OPTION_CHOICE), .choices = syntax_names,
     .help = "A known format, in place of a pattern."},
    {OPTION(struct parse, keep, OPTION_BOOL), .fallback = "true",
     .help = "Keep the text's own field too."},
    {0},
};

static bool configure(void *config, struct setup *setup, struct error *err) {
    struct parse *parse = config;
    if (!parse->regex == !doc_get(setup->body, "format"))
        return doc_error(setup->body, err, "parse needs one of `regex` and `format`");
    if (parse->regex) parse->format = SYNTAX_REGEX;
    parse->input = expr_of_field(setup->arena, str_of(parse->field));
    if (parse->format < SYNTAX_COMBINED) return true;
    const char *pattern = parse->regex                       ? doc_text(parse->regex, "")
                          : parse->format == SYNTAX_COMBINED ? combined_pattern
                                                             : syslog_pattern;
    if (!(parse->pattern = regex_compile(str_of(pattern), 0, err)))
        return doc_place(parse->regex, err);
    parse->group_count = regex_group_count(parse->pattern) + 1;
    parse->names = ARENA_ZEROS(setup->arena, struct str, parse->group_count);
    bool named = false;
    for (uint32_t group = 1; group < parse->group_count; group++)
        named |= (parse->names[group] =
                      arena_copy(setup->arena, regex_group_name(parse->pattern, group)))
                     .size > 0;
    return named ||
           doc_error(parse->regex, err, "the pattern has no named group, such as (?<status>\\d+)");
}

static void release(void *config) {
    regex_free(((struct parse *)config)->pattern);
}

static void add_needs(const void *config, struct arena *arena, struct needs *needs) {
    const struct parse *parse = config;
    needs->all |= needs->verbatim;
    for (uint32_t group = 1; group < parse->group_count; group++)
        if (parse->names[group].data) needs_remove(needs, parse->names[group]);
    expr_needs(parse->input, arena, needs);
}

static struct str unescape(struct arena *arena, struct str text, bool controls) {
    if (!memchr(text.data, '\\', text.size)) return text;
    char *out = arena_alloc(arena, text.size);
    size_t size = 0;
    for (size_t i = 0; i < text.size; i++) {
        char next = text.data[i] == '\\' && i + 1 < text.size ? text.data[i + 1] : 0;
        char meant = next == '"' || next == '\\' ? next
                     : controls && next == 'n'   ? '\n'
                     : controls && next == 't'   ? '\t'
                                                 : 0;
        out[size++] = meant ? meant : text.data[i];
        i += meant != 0;
    }
    return (struct str){out, size};
}

/* Each reader returns why the text does not fit, or NULL. */
static const char *read_groups(const struct parse *parse, struct matcher *matcher,
                               struct scatter *scatter, uint32_t row, struct str text) {
    if (!regex_find(matcher, text))
        return matcher->failure ? matcher->failure : "it does not match";
    for (uint32_t group = 1; group < parse->group_count; group++) {
        struct str name = parse->names[group], part = regex_group(matcher, group);
        if (!name.data) continue;
        if (part.size && parse->format == SYNTAX_COMBINED)
            part = unescape(scatter->chunk->arena, part, false);
        struct value value = value_from_cell(part);
        int64_t time_us;
        if (parse->format != SYNTAX_REGEX && str_is(part, "-")) value = NULL_VALUE;
        if (parse->format != SYNTAX_REGEX && str_is(name, "ts")) {
            if (time_parse(part, &time_us))
                value = value_time(time_us);
            else if (parse->format == SYNTAX_COMBINED)
                return "its time cannot be read";
        }
        scatter_put(scatter, row, name, value);
    }
    return NULL;
}

static const char *read_json(struct scatter *scatter, uint32_t row, struct str text) {
    struct arena *arena = scatter->chunk->arena;
    size_t fault_at;
    const char *reason = json_check(text, &fault_at);
    if (reason) return reason;
    text = str_trim(text);
    if (*text.data != '{') return "it is not an object";
    for (struct json_walk walk = json_walk(text); json_next(&walk);)
        scatter_put(scatter, row, json_unescape(arena, walk.key),
                    value_from_json(arena, walk.item));
    return NULL;
}

static const char *read_logfmt(struct scatter *scatter, uint32_t row, struct str text) {
    if (!memchr(text.data, '=', text.size)) return "it has no key=value pair";
    for (const char *at = text.data, *end = at + text.size, *start; at < end; at += at < end) {
        for (start = at; at < end && (uint8_t)*at > ' ' && *at != '=';) at++;
        struct str name = {start, (size_t)(at - start)};
        struct value value = value_bool(true);
        if (at < end && *at == '=') {
            if (!name.size) return "a value has no key";
            bool quoted = ++at < end && *at == '"';
            for (start = at += quoted; at < end && (quoted ? *at != '"' : (uint8_t)*at > ' ');)
                at += 1 + (quoted && *at == '\\' && at + 1 < end);
            if (quoted && at == end) return "a quote is never closed";
            struct str spelt = {start, (size_t)(at - start)};
            value = value_from_cell(quoted ? unescape(scatter->chunk->arena, spelt, true) : spelt);
        }
        if (name.size) scatter_put(scatter, row, name, value);
    }
    return NULL;
}

struct parsing {
    const struct parse *parse;
    struct str changed_key; /* Null unless a key would be changed. */
};

static struct chunk *parse_chunk(void *self, struct scatter *scatter) {
    struct parsing *parsing = self;
    const struct parse *parse = parsing->parse;
    struct chunk *chunk = scatter->chunk;
    struct matcher matcher = {.regex = parse->pattern};
    const struct value *texts = expr_eval(parse->input, chunk, scatter->failures);
    for (uint32_t row = 0; row < chunk->count; row++) {
        if (chunk_is_deleted(chunk, row)) continue;
        struct str text = texts[row].type == VALUE_BYTES ? value_str(texts[row])
                                                         : value_to_text(chunk->arena, texts[row]);
        const char *reason = !text.data ? "it is null or missing"
                             : texts[row].type == VALUE_BYTES && !utf8_valid(text)
                                 ? "it is not UTF-8"
                             : parse->pattern ? read_groups(parse, &matcher, scatter, row, text)
                             : parse->format == SYNTAX_JSON ? read_json(scatter, row, text)
                                                            : read_logfmt(scatter, row, text);
        if (reason)
            failures_add(scatter->failures, chunk, row, "cannot parse \"%s\" as %s: %s",
                         parse->field, parse->regex ? "the pattern" : syntax_names[parse->format],
                         reason);
    }
    if (parse->pattern) matcher_release(&matcher);
    for (uint32_t i = 0; !parsing->changed_key.data && i < chunk->key_count; i++)
        if (map_get(&scatter->columns, chunk->keys[i].name) ||
            (!parse->keep && str_is(chunk->keys[i].name, parse->field)))
            parsing->changed_key = chunk->keys[i].name;
    struct chunk *output = chunk_share(chunk);
    if (!parse->keep) chunk_drop(output, str_of(parse->field));
    scatter_finish(scatter, output);
    return output;
}

static bool process(void *self, struct piece *piece, unsigned input UNUSED, struct chunk *chunk,
                    struct error *err) {
    struct parsing parsing = {.parse = self};
    struct failures failures = {0};
    struct chunk *output = scatter_run(chunk, &failures, parse_chunk, &parsing);
    if (parsing.changed_key.data) return stream_key_refuse(parsing.changed_key, "change", err);
    emit_unfailed(piece, chunk, output, &failures);
    return true;
}

const struct processor_type processor_parse = {
    .stage = {.name = "parse",
              .summary = "Reads fields out of text, by a pattern or a known format. Text that does "
                         "not fit is a reject.",
              .example = "parse:\n  format: combined",
              .options = options,
              .config_size = sizeof(struct parse),
              .configure = configure,
              .release = release,
              .needs = add_needs},
    .process = process,
};
