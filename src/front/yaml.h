/* yaml.h: definitions written in YAML 1.2 or JSON, as trees that know their lines and columns. */
#pragma once
#include "base/doc.h"

#define DEFINITION_SIZE_MAX (4 * MIB)
#define YAML_DEPTH_MAX 100
/* What aliases may copy: bytes of text, and 16 for each value. */
#define YAML_ALIASED_MAX (4 * MIB)

/* Fills `text`, which must be empty, with the file as UTF-8 with no byte order mark. The file may
 * be in UTF-16 or Windows-1252. Every failure is ERROR_DEFINITION. */
MUST_USE bool definition_read(const char *path, struct buffer *text, struct error *err);
/* One document of UTF-8; an empty one is DOC_NULL. NULL on failure (ERROR_DEFINITION). */
struct doc *yaml_load(struct arena *arena, struct str text, struct error *err);
/* The type that YAML gives this text when it has no quotes. A number is one that JSON can spell. */
enum doc_type yaml_plain_type(struct str text);
/* Line `number` of `text`, from 1, without its ending. Null past the last. */
struct str definition_line(struct str text, uint32_t number);
