/* escape.c: the forms in which text stays harmless. Declared in text.h. */
#include "base/hash.h"
#include "base/text.h"
#include <inttypes.h>

static char short_escape(uint8_t byte) {
    switch (byte) {
    case '\n': return 'n';
    case '\r': return 'r';
    case '\t': return 't';
    case '"': return '"';
    case '\\': return '\\';
    default: return 0;
    }
}

void add_printable(struct buffer *out, struct str text) {
    for (size_t at = 0; at < text.size;) {
        uint8_t byte = (uint8_t)text.data[at];
        size_t length = utf8_length_at(text.data + at, text.data + text.size);
        bool c1_control = length == 2 && byte == 0xc2 && (uint8_t)text.data[at + 1] < 0xa0;
        if (length && byte >= 0x20 && byte != 0x7f && !c1_control) {
            buffer_add(out, text.data + at, length);
            at += length;
            continue;
        }
        if (short_escape(byte))
            buffer_printf(out, "\\%c", short_escape(byte));
        else
            buffer_printf(out, "\\x%02x", byte);
        at++;
    }
}

void add_json_string(struct buffer *out, struct str text) {
    buffer_add_char(out, '"');
    size_t start = 0;
    for (size_t at = 0; at < text.size;) {
        uint8_t byte = (uint8_t)text.data[at];
        size_t length = byte < 0x80 ? byte >= 0x20 && byte != '"' && byte != '\\'
                                    : utf8_length_at(text.data + at, text.data + text.size);
        /* JSON allows U+0080 to U+009F as they are, but some terminals obey them. */
        bool control = UNLIKELY(byte == 0xc2) && length && (uint8_t)text.data[at + 1] < 0xa0;
        if (LIKELY(length && !control)) {
            at += length;
            continue;
        }
        buffer_add(out, text.data + start, at - start);
        if (control)
            buffer_printf(out, "\\u%04x", (uint8_t)text.data[++at]);
        else if (short_escape(byte))
            buffer_add(out, (char[]){'\\', short_escape(byte)}, 2);
        else
            buffer_printf(out, "\\u%04x", byte < 0x80 ? byte : 0xfffd);
        start = ++at;
    }
    if (start < text.size) buffer_add(out, text.data + start, text.size - start);
    buffer_add_char(out, '"');
}

#define ALPHANUMERIC "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"

void add_base64(struct buffer *out, struct str bytes, bool url_safe) {
    const char *alphabet = url_safe ? ALPHANUMERIC "-_" : ALPHANUMERIC "+/";
    for (size_t at = 0; at < bytes.size; at += 3) {
        size_t count = MIN(bytes.size - at, 3);
        uint32_t group = 0;
        for (size_t i = 0; i < count; i++)
            group |= (uint32_t)(uint8_t)bytes.data[at + i] << (16 - 8 * i);
        for (size_t i = 0; i <= count; i++)
            buffer_add_char(out, alphabet[group >> (18 - 6 * i) & 63]);
        if (!url_safe) buffer_add(out, "==", 3 - count);
    }
}

bool add_from_base64(struct buffer *out, struct str text) {
    static const char alphabet[] = ALPHANUMERIC "+/-_";
    while (text.size && text.data[text.size - 1] == '=') text.size--;
    uint32_t group = 0, bits = 0;
    for (size_t at = 0; at < text.size; at++) {
        const char *found = memchr(alphabet, text.data[at], sizeof alphabet - 1);
        if (!found) return false;
        uint32_t digit = (uint32_t)(found - alphabet);
        group = (group & 0xffff) << 6 | (digit < 64 ? digit : digit - 2);
        bits += 6;
        if (bits < 8) continue;
        bits -= 8;
        buffer_add_char(out, (char)(group >> bits));
    }
    return text.size % 4 != 1;
}

void add_hex(struct buffer *out, struct str bytes) {
    for (size_t at = 0; at < bytes.size; at++) {
        buffer_add_char(out, "0123456789abcdef"[(uint8_t)bytes.data[at] >> 4]);
        buffer_add_char(out, "0123456789abcdef"[bytes.data[at] & 15]);
    }
}

void add_percent_encoded(struct buffer *out, struct str text) {
    for (size_t at = 0; at < text.size; at++) {
        if (text.data[at] && strchr(ALPHANUMERIC "-_.~", text.data[at]))
            buffer_add_char(out, text.data[at]);
        else
            buffer_printf(out, "%%%02X", (uint8_t)text.data[at]);
    }
}

void add_file_name(struct buffer *out, struct str name) {
    const size_t length_max = 160;
    size_t start = out->size;
    struct str rest = name;
    if (!name.size) buffer_add_char(out, '%');
    if (name.size && name.data[0] == '.') {
        buffer_add_text(out, "%2E");
        rest = str_from(name, 1);
    }
    add_percent_encoded(out, rest);
    if (out->size - start <= length_max) return;
    out->size = start + length_max;
    buffer_printf(out, "+%016" PRIx64, checksum(name, 0));
}

/* The end of the value of a `password=` setting, which may be quoted. */
static const char *skip_setting(const char *at, bool in_url) {
    at += strspn(at, " =");
    if (*at != '\'') return at + strcspn(at, in_url ? "&" : " ");
    for (at++; *at && *at != '\''; at++)
        if (*at == '\\' && at[1]) at++;
    return at + (*at != 0);
}

void add_without_password(struct buffer *out, const char *url) {
    const char *scheme_end = strstr(url, "://"), *at_sign = strrchr(url, '@');
    const char *colon = scheme_end ? strchr(scheme_end + 1, ':') : NULL;
    if (colon && at_sign && colon < at_sign) {
        buffer_printf(out, "%.*s:***", (int)(colon - url), url);
        url = at_sign;
    }
    for (const char *found; (found = strcasestr(url, "password"));) {
        found += strlen("password");
        buffer_add(out, url, (size_t)(found - url));
        url = found;
        if (found[strspn(found, " ")] != '=') continue;
        buffer_add_text(out, "=***");
        url = skip_setting(found, scheme_end != NULL);
    }
    buffer_add_text(out, url);
}
