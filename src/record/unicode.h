/* unicode.h: letter case and accents. Thread-safe. Plain text never loads ICU.
 * A result is in the arena, or is `text` itself where nothing changes. */
#pragma once
#include "base/arena.h"

bool unicode_is_ascii(struct str text);
struct str unicode_compose(struct arena *arena, struct str text);   /* NFC. */
struct str unicode_decompose(struct arena *arena, struct str text); /* NFD. */
/* Whichever of those two differs from the text; null if neither does. */
struct str unicode_other_form(struct arena *arena, struct str text);
struct str unicode_strip_accents(struct arena *arena, struct str text);
/* Character by character, in no particular language. */
struct str unicode_upper(struct arena *arena, struct str text);
struct str unicode_lower(struct arena *arena, struct str text);
bool unicode_is_alphanumeric(uint32_t code_point);
/* Reads one character and moves *at past it. A stray byte reads as U+FFFD. */
uint32_t unicode_next(const char **at, const char *end);
