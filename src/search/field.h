/* field.h: a document's dotted fields, typed by Elasticsearch's mappings. All read-only once made.
 */
#pragma once
#include "base/doc.h"
#include "record/calendar.h"

enum field_kind {
    FIELD_UNMAPPED, /* It has no values. */
    FIELD_LOOSE,    /* There are no mappings at all: values keep their JSON types. */
    FIELD_KEYWORD,
    FIELD_TEXT,
    FIELD_IP,      /* VALUE_TEXT */
    FIELD_INTEGER, /* VALUE_INT */
    FIELD_FLOAT,   /* VALUE_FLOAT */
    FIELD_DATE,    /* VALUE_TIME */
    FIELD_BOOLEAN, /* VALUE_BOOL */
    FIELD_OBJECT,
    FIELD_OTHER, /* Kept, but good only for `exists`. */
};

/* `mappings` is {properties, runtime}, or NULL for none. `runtime` is a runtime_mappings, or NULL.
 */
struct schema {
    const struct doc *mappings, *runtime;
};
struct field {
    enum field_kind kind;
    const char *name, *type, *format; /* The last two may be NULL. */
    struct str path;                  /* In the source. */
    int64_t ignore_above;
    bool single; /* A float is rounded to 32 bits. */
    const struct doc *constant, *null_value;
    const struct script *script; /* Of a runtime field. */
};
#define DOCUMENT_ID_BYTES_MAX 512
struct document {
    struct str index, id, source; /* `source` is a checked JSON object. */
};
struct values {
    struct value *items;
    size_t count;
};

enum field_kind field_kind_of(const char *type); /* FIELD_UNMAPPED for an unknown type. */
/* Follows aliases and multi-fields. NULL only for a runtime field that does not compile. */
const struct field *field_find(struct arena *arena, const struct schema *schema, const char *name,
                               struct error *err);
/* Every value, in source order. Only a runtime field's script can fail. */
MUST_USE bool field_values(const struct field *field, const struct document *document,
                           struct arena *arena, struct values *out, struct error *err);
/* A value that is not null, as the field's type. False if it cannot be one. */
bool field_convert(const struct field *field, struct value value, struct arena *arena,
                   struct value *out);
struct value value_of_doc(struct arena *arena, const struct doc *doc);
struct doc *doc_of_value(struct arena *arena, struct value value);
int typed_compare(struct value a, struct value b);      /* Text by its bytes; null first. */
void sort_values(struct values *values, bool distinct); /* In that order. */

/* date.c. `format` is a mapping's: named formats and Java patterns joined by ||. NULL: the default.
 */
bool date_format_valid(const char *format);
bool date_parse(struct str text, const char *format, struct zone zone, int64_t *time_us);
struct str date_format(struct arena *arena, int64_t time_us, const char *format);
/* A date, now-1d/d, or DATE||+1M. With `round_up`, rounding gives a unit's last millisecond. */
bool date_math(struct str text, const char *format, struct zone zone, int64_t now_us, bool round_up,
               int64_t *time_us);
bool duration_parse(const char *text,
                    int64_t *duration_us); /* 90m; d, h, m, s, ms, micros, nanos. */

/* Errors in Elasticsearch's terms: status 400. They return false. */
#define parse_error(err, ...) error_http(err, 400, "x_content_parse_exception", __VA_ARGS__)
#define argument_error(err, ...) error_http(err, 400, "illegal_argument_exception", __VA_ARGS__)
/* A rule that needs no index, and one that does. */
#define rule_error(err, text, ...)                                                                 \
    error_http(err, 400, "action_request_validation_exception", "Validation Failed: 1: " text ";", \
               ##__VA_ARGS__)
#define validation_error(err, text, ...)                                                           \
    error_http(err, 400, "validation_exception", "Validation Failed: 1: " text ";", __VA_ARGS__)
bool word_in(const char *word, const char *words); /* `words` are parted by spaces. */
/* Refuses a value that is given and is not among `words`. */
MUST_USE bool word_known(const struct doc *given, const char *words, struct error *err);
/* Refuses what is no map, and any key that is not among `words`: "[what] unknown field [x]". */
MUST_USE bool keys_known(const struct doc *map, const char *what, const char *words,
                         struct error *err);
