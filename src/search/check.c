/* check.c: refusing unknown keys and words. */
#include "search/check.h"
#include "base/text.h"

bool word_in(const char *word, const char *words) {
    for (struct str rest = str_of(words), part; word && str_split(&rest, ' ', &part);)
        if (part.size && str_is(part, word)) return true;
    return false;
}

bool word_known(const struct doc *given, const char *words, struct error *err) {
    return !given || word_in(doc_text(given, NULL), words) ||
           argument_error(err, "[%s] does not take [%s]", given->key, doc_text(given, "")) ||
           doc_place(given, err);
}

bool keys_known(const struct doc *map, const char *what, const char *words, struct error *err) {
    if (!doc_is(map, DOC_MAP))
        return parse_error(err, "[%s] must be an object", what) || doc_place(map, err);
    DOC_EACH(item, map) {
        if (!word_in(item->key, words))
            return parse_error(err, "[%s] unknown field [%s]", what, item->key) ||
                   doc_place(item, err);
    }
    return true;
}
