/* definition.h: a definition's stored form, and its kind. */
#pragma once
#include "server/catalog.h"

#define SHARES_MAX 64

const char *definition_pack(const struct definition *definition, struct arena *arena);
struct definition *definition_unpack(struct str json, struct arena *arena, struct error *err);
/* Differs between two definitions if a job of one must give way to a job of the other. */
uint64_t definition_revision(const struct definition *definition);
char *module_path(const char *data_dir, const char *module); /* The caller frees it. */
struct plan *definition_compile(const struct definition *definition,
                                const struct environment *environment, struct error *err);
