/* survey.h: what the fields of some sample records look like, for `weir init`. */
#pragma once
#include "base/doc.h"

enum { FIELDS_MAX = 60 };

enum kind { KIND_NUMBER, KIND_TIME, KIND_TEXT, KIND_OTHER, KIND_COUNT };

struct field {
    const char *expression, *name, *example;
    size_t seen[KIND_COUNT];
    struct doc *values; /* Its first distinct values, as keys. */
};

struct survey {
    struct arena *arena;
    const char *path;  /* As the pipeline spells it. */
    const char *parse; /* The format of a text file's lines; or NULL. */
    size_t records;
    struct field fields[FIELDS_MAX];
    size_t field_count;
};

void survey_add(struct survey *survey, const struct doc *record);
/* The text field to group by: its few values repeat, and if possible vary. NULL if none does. */
const struct field *survey_group(const struct survey *survey);
enum kind field_kind(const struct field *field);
/* A number that names or places something, which nobody wants summed. */
bool field_is_label(const struct field *field);
