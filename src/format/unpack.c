/* unpack.c: streams through zlib, zstd and the UTF-16 conversion, in fixed memory. */
#include "format/unpack.h"
#include "format/charset.h"
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#define READ_BYTES (64 * KIB)

static struct str unused(const struct unpacker *unpacker) {
    struct str all = buffer_str(&unpacker->packed);
    return (struct str){all.data + unpacker->packed_at, all.size - unpacker->packed_at};
}

static bool read_packed(struct unpacker *unpacker, size_t *got, struct error *err) {
    if (unpacker->packed_at) buffer_drop(&unpacker->packed, unpacker->packed_at);
    unpacker->packed_at = 0;
    char *room = buffer_reserve(&unpacker->packed, READ_BYTES);
    if (!unpacker->read(unpacker->self, unpacker->offset, room, READ_BYTES, got, err)) return false;
    unpacker->offset += *got;
    unpacker->packed.size += *got;
    return true;
}

static bool damaged(const struct unpacker *unpacker, const char *why, struct error *err) {
    error_set(err, ERROR_IRRECOVERABLE, "\"%s\": its compressed data is damaged: %s",
              unpacker->name, why);
    return error_hint(err, "Replace the file, or move it out of the origin's path.");
}

static bool inflate_some(struct unpacker *unpacker, char *out, size_t size, size_t *got,
                         struct error *err) {
    z_stream *stream = unpacker->gzip;
    /* Tapes and some archivers fill up the last block with zeros. */
    while (!unpacker->in_member && unused(unpacker).size && !*unused(unpacker).data)
        unpacker->packed_at++;
    struct str input = unused(unpacker);
    if (!unpacker->in_member && !input.size) return true;
    stream->next_in = (Bytef *)input.data, stream->avail_in = (uInt)input.size;
    stream->next_out = (Bytef *)out, stream->avail_out = (uInt)size;
    int status = inflate(stream, Z_NO_FLUSH);
    if (status != Z_OK && status != Z_STREAM_END && status != Z_BUF_ERROR)
        return damaged(unpacker, stream->msg ? stream->msg : zError(status), err);
    unpacker->packed_at += input.size - stream->avail_in;
    *got = size - stream->avail_out;
    unpacker->in_member = status != Z_STREAM_END;
    if (status == Z_STREAM_END) inflateReset(stream);
    return true;
}

static bool unzstd_some(struct unpacker *unpacker, char *out, size_t size, size_t *got,
                        struct error *err) {
    ZSTD_inBuffer input = {unused(unpacker).data, unused(unpacker).size, 0};
    ZSTD_outBuffer output = {out, size, 0};
    if (!unpacker->in_member && !input.size) return true;
    size_t status = ZSTD_decompressStream(unpacker->zstd, &output, &input);
    if (ZSTD_getErrorCode(status) == ZSTD_error_frameParameter_windowTooLarge) {
        error_set(err, ERROR_IRRECOVERABLE, "\"%s\": its zstd window is past the limit of 128 MiB",
                  unpacker->name);
        return error_hint(err, "Compress it again without --long.");
    }
    if (ZSTD_isError(status)) return damaged(unpacker, ZSTD_getErrorName(status), err);
    unpacker->packed_at += input.pos;
    *got = output.pos;
    unpacker->in_member = status != 0;
    /* The library takes repeated calls without progress for a fault. */
    unpacker->drained = output.pos < size;
    return true;
}

static bool start_decompressing(struct unpacker *unpacker, struct error *err) {
    if (*unused(unpacker).data == '\x1f') {
        unpacker->gzip = NEW(z_stream);
        if (inflateInit2(unpacker->gzip, 16 + MAX_WBITS) == Z_OK) return true;
    } else if ((unpacker->zstd = ZSTD_createDStream())) {
        return true;
    }
    return error_set(err, ERROR_TEMPORARY, "\"%s\": no memory to decompress it", unpacker->name);
}

static bool read_decompressed(struct unpacker *unpacker, char *out, size_t size, size_t *got,
                              struct error *err) {
    for (*got = 0;;) {
        bool input = unused(unpacker).size;
        if (input && !unpacker->gzip && !unpacker->zstd && !start_decompressing(unpacker, err))
            return false;
        if (unpacker->gzip && !inflate_some(unpacker, out, size, got, err)) return false;
        if (unpacker->zstd && (input || !unpacker->drained) &&
            !unzstd_some(unpacker, out, size, got, err))
            return false;
        if (*got) return true;
        if (unused(unpacker).size) continue;
        size_t more;
        if (!read_packed(unpacker, &more, err)) return false;
        if (!more) return true;
    }
}

static bool read_bytes(struct unpacker *unpacker, char *out, size_t size, size_t *got,
                       struct error *err) {
    if (unpacker->compressed) return read_decompressed(unpacker, out, size, got, err);
    if ((*got = MIN(size, unused(unpacker).size))) {
        memcpy(out, unused(unpacker).data, *got);
        unpacker->packed_at += *got;
        return true;
    }
    if (!unpacker->read(unpacker->self, unpacker->offset, out, size, got, err)) return false;
    unpacker->offset += *got;
    return true;
}

static bool read_wide(struct unpacker *unpacker, size_t *got, struct error *err) {
    if (!read_bytes(unpacker, buffer_reserve(&unpacker->wide, READ_BYTES), READ_BYTES, got, err))
        return false;
    unpacker->wide.size += *got;
    return true;
}

static size_t take(struct buffer *from, char *out, size_t size) {
    if (!(size = MIN(size, from->size))) return 0;
    memcpy(out, from->data, size);
    buffer_drop(from, size);
    return size;
}

bool unpacker_read(struct unpacker *unpacker, char *out, size_t size, size_t *got,
                   struct error *err) {
    if (unpacker->encoding != ENCODING_UTF16LE && unpacker->encoding != ENCODING_UTF16BE)
        return (*got = take(&unpacker->wide, out, size)) ||
               read_bytes(unpacker, out, size, got, err);
    for (size_t more = 1; !unpacker->text.size && more;) {
        if (unpacker->wide.size < 4 && !read_wide(unpacker, &more, err)) return false;
        struct str wide = buffer_str(&unpacker->wide);
        add_from_utf16(&unpacker->text, &wide, unpacker->encoding == ENCODING_UTF16BE);
        buffer_drop(&unpacker->wide, unpacker->wide.size - wide.size);
    }
    *got = take(&unpacker->text, out, size);
    return true;
}

static bool is_compressed(struct str head) {
    bool skippable_frame = head.size >= 4 && (head.data[0] & 0xf0) == 0x50 &&
                           !memcmp(head.data + 1, "\x2a\x4d\x18", 3);
    return str_starts(head, STR("\x1f\x8b")) || str_starts(head, STR("\x28\xb5\x2f\xfd")) ||
           skippable_frame;
}

bool unpacker_sniff(struct unpacker *unpacker, bool more, bool *ready, struct error *err) {
    size_t got = 1;
    *ready = false;
    if (!unpacker->compressed && !unpacker->wide.size) {
        while (got && unpacker->packed.size < 4)
            if (!read_packed(unpacker, &got, err)) return false;
        struct str head = unused(unpacker);
        if (!head.size || (head.size < 4 && more && head.data[head.size - 1] != '\n')) return true;
        unpacker->compressed = is_compressed(head);
    }
    for (got = 1; got && unpacker->wide.size < 4;)
        if (!read_wide(unpacker, &got, err)) return false;
    enum encoding seen = utf16_encoding_of(buffer_str(&unpacker->wide));
    bool either_order = unpacker->encoding == ENCODING_UTF16LE && seen == ENCODING_UTF16BE;
    if (!unpacker->encoding || either_order) unpacker->encoding = seen;
    *ready = unpacker->wide.size >= 4 || !unpacker->in_member;
    return true;
}

bool unpacker_is_midway(const struct unpacker *unpacker) {
    return unpacker->in_member || unpacker->wide.size;
}

void unpacker_release(struct unpacker *unpacker) {
    if (unpacker->gzip) inflateEnd(unpacker->gzip);
    free(unpacker->gzip);
    ZSTD_freeDStream(unpacker->zstd);
    buffer_release(&unpacker->packed);
    buffer_release(&unpacker->wide);
    buffer_release(&unpacker->text);
}
