/* field.h: a document's dotted fields, typed by Elasticsearch's mappings. All read-only once made.
 */
#pragma once
#include "search/check.h"
#include "search/date.h"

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
