/* check.h: checking the bodies of requests and definitions, in Elasticsearch's terms. */
#pragma once
#include "base/doc.h"

/* Errors with status 400. They return false. */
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
