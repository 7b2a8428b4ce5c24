/* publish.c: appending to an output file, and replacing one. */
#include "connector/file/publish.h"
#include "base/fault.h"
#include "base/hash.h"
#include "base/io.h"
#include "connector/file/columns.h"
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#define INTENT_FORMAT 1
#define ENDING_BYTES 4096

void intent_pack(struct buffer *out, const struct intent *intent) {
    const uint64_t numbers[] = {INTENT_FORMAT,  intent->replace,      intent->length,
                                intent->ending, intent->open_line,    (uint8_t)intent->delimiter,
                                intent->width,  intent->header_length};
    for (size_t i = 0; i < COUNT_OF(numbers); i++) buffer_put_uint(out, numbers[i]);
    buffer_put_str(out, intent->header);
}

bool intent_unpack(struct str packed, struct intent *intent, struct error *err) {
    struct cursor cursor = cursor_of(packed);
    uint64_t format = cursor_uint(&cursor);
    intent->replace = cursor_uint(&cursor);
    intent->length = cursor_uint(&cursor);
    intent->ending = cursor_uint(&cursor);
    intent->open_line = cursor_uint(&cursor);
    intent->delimiter = (char)cursor_uint(&cursor);
    intent->width = cursor_uint(&cursor);
    intent->header_length = cursor_uint(&cursor);
    intent->header = cursor_str(&cursor);
    return (format == INTENT_FORMAT && !cursor.failed) ||
           error_set(err, ERROR_IRRECOVERABLE,
                     "the sealed checkpoint of a file is damaged, or from a newer release");
}

/* A file being written in order. */
struct target {
    const char *path;
    int fd;                /* -1 if it does not exist. */
    uint64_t size, offset; /* Its size when opened, and where the next write goes. */
    mode_t mode;
    struct buffer scratch;
};

static bool target_open(struct target *target, const char *path, int flags, struct error *err) {
    *target = (struct target){.path = path, .fd = io_open(path, flags | O_NONBLOCK, err)};
    if (target->fd < 0) return err->status == ENOENT && !(flags & O_CREAT);
    struct stat status;
    if (fstat(target->fd, &status)) return error_system(err, "cannot look at %s", path);
    target->size = (uint64_t)status.st_size;
    target->mode = status.st_mode & 0777;
    return S_ISREG(status.st_mode) ||
           error_set(err, ERROR_IRRECOVERABLE, "%s is not a regular file", path);
}

static void target_close(struct target *target) {
    io_close(target->fd);
    buffer_release(&target->scratch);
}

/* Into `scratch`; fewer bytes at the end of the file. */
static bool target_read(struct target *target, uint64_t offset, size_t size, struct error *err) {
    target->scratch.size = 0;
    char *room = buffer_reserve(&target->scratch, size);
    return !size ||
           io_read_at(target->fd, target->path, room, size, offset, &target->scratch.size, err);
}

static bool read_ending(struct target *target, uint64_t length, struct error *err) {
    size_t size = MIN(length, ENDING_BYTES);
    return target_read(target, length - size, size, err);
}

bool intent_measure(struct intent *intent, const char *path, struct error *err) {
    struct target target;
    bool ok = target_open(&target, path, O_RDWR, err);
    if (ok && !intent->replace && (ok = read_ending(&target, target.size, err))) {
        struct str ending = buffer_str(&target.scratch);
        intent->length = target.size;
        intent->ending = checksum(ending, 0);
        intent->open_line = ending.size && !str_ends(ending, STR("\n"));
    }
    target_close(&target);
    return ok;
}

static bool changed_meanwhile(const char *path, struct error *err) {
    error_set(err, ERROR_IRRECOVERABLE,
              "something else changed %s while a checkpoint was being written to it", path);
    return error_hint(err, "Put the file back as it was, or move it away to have the checkpoint "
                           "written to a new file. Then run again.");
}

/* What an earlier attempt left is written again, since its sync may have failed. A power cut may
 * have turned some of it into zeros; any other difference is someone else's data. */
static bool target_put(struct target *target, struct str bytes, struct error *err) {
    if (target->offset < target->size) {
        if (!target_read(target, target->offset, bytes.size, err)) return false;
        for (size_t i = 0; i < target->scratch.size; i++)
            if (target->scratch.data[i] && target->scratch.data[i] != bytes.data[i])
                return changed_meanwhile(target->path, err);
    }
    if (!io_write_at(target->fd, target->path, bytes, target->offset, err)) return false;
    if (bytes.size >= 64 * KIB) io_start_sync(target->fd, target->offset, bytes.size);
    target->offset += bytes.size;
    return true;
}

static bool put_padded(struct target *target, struct padding *padding, struct str rows,
                       struct error *err) {
    if (!padding->width) return target_put(target, rows, err);
    struct buffer padded = {0};
    padding_add(padding, rows, &padded);
    bool ok = target_put(target, buffer_str(&padded), err);
    buffer_release(&padded);
    return ok;
}

static bool put_spool(struct target *target, const struct intent *intent, struct spool *spool,
                      struct error *err) {
    struct padding padding = {.delimiter = intent->delimiter, .width = intent->width};
    struct buffer frame = {0};
    bool ok = true;
    for (uint64_t i = 0; ok && i < spool_frames(spool); i++) {
        frame.size = 0;
        ok = spool_read(spool, i, &frame, err) &&
             put_padded(target, &padding, buffer_str(&frame), err) &&
             fault_point("file.frame_written", err);
    }
    buffer_release(&frame);
    return ok;
}

static bool put_old_rows(struct target *target, const struct intent *intent, struct target *old,
                         struct error *err) {
    struct padding padding = {.delimiter = intent->delimiter, .width = intent->width};
    for (uint64_t at = intent->header_length; at < intent->length; at += old->scratch.size) {
        if (!target_read(old, at, MIN(intent->length - at, MIB), err)) return false;
        if (!old->scratch.size) return changed_meanwhile(old->path, err);
        if (!put_padded(target, &padding, buffer_str(&old->scratch), err)) return false;
    }
    return !padding.in_row || put_padded(target, &padding, STR("\n"), err);
}

static bool write_aside(const char *aside, const struct intent *intent, struct spool *spool,
                        struct target *old, bool keep_rows, struct error *err) {
    const char *spooled = NULL;
    if (!intent->header.size && !spool_file(spool, &spooled, err)) return false;
    bool same_mode = old->fd < 0;
    struct stat status;
    if (spooled && !same_mode && !stat(spooled, &status))
        same_mode = (status.st_mode & 0777) == old->mode;
    if (spooled && same_mode && !link(spooled, aside)) return true;
    struct target target;
    bool ok = target_open(&target, aside, O_RDWR | O_CREAT | O_EXCL, err) &&
              (old->fd < 0 || !fchmod(target.fd, old->mode) ||
               error_system(err, "cannot set the permissions of %s", aside)) &&
              target_put(&target, intent->header, err) &&
              (!keep_rows || put_old_rows(&target, intent, old, err)) &&
              put_spool(&target, intent, spool, err) && io_sync(target.fd, aside, err);
    target_close(&target);
    return ok;
}

static bool replace(struct target *old, const struct intent *intent, struct spool *spool,
                    bool keep_rows, struct error *err) {
    char *real = realpath(old->path, NULL); /* A link stays a link. */
    const char *path = real ? real : old->path;
    char *folder = path_parent(path);
    char *aside = xprintf("%s/.%016" PRIx64 ".weir-new", folder, checksum(str_of(path), 0));
    /* What an earlier attempt left aside may be the spool itself, so it is never written to. */
    bool ok = io_make_folders(folder, err) && io_remove(aside, err) &&
              write_aside(aside, intent, spool, old, keep_rows, err) &&
              fault_point("file.written_aside", err) && io_rename(aside, path, err) &&
              fault_point("file.renamed", err);
    unlink(aside); /* Renaming one link of a file onto another leaves both. */
    ok = ok && io_sync_parent(path, err);
    free(aside);
    free(folder);
    free(real);
    return ok;
}

static bool append(struct target *target, const struct intent *intent, uint64_t from,
                   struct spool *spool, struct error *err) {
    target->offset = from;
    struct str lead = !from ? intent->header : intent->open_line ? STR("\n") : STR("");
    if (!target_put(target, lead, err) || !put_spool(target, intent, spool, err)) {
        /* Leave no half line behind, as a full disk would. */
        struct error ignored;
        if (target->offset >= target->size &&
            !io_truncate(target->fd, target->path, target->size, &ignored))
            error_prefix(err, "a line is left unfinished");
        return false;
    }
    /* From 0, this may be a second attempt, whose first made the file. */
    return io_sync(target->fd, target->path, err) && (from || io_sync_parent(target->path, err));
}

static bool extend(struct target *target, const struct intent *intent, struct spool *spool,
                   struct error *err) {
    if (!read_ending(target, intent->length, err)) return false;
    bool same = checksum(buffer_str(&target->scratch), 0) == intent->ending;
    /* A file that was rotated or emptied since the seal takes the checkpoint from its start. */
    if (!intent->header_length)
        return append(target, intent, same ? intent->length : 0, spool, err);
    if (same && target->size == intent->length) return replace(target, intent, spool, true, err);
    /* All at once, since the header alone will say that it is done. */
    if (!target->size) return replace(target, intent, spool, false, err);
    /* Only an earlier attempt can have given the file its wider header. */
    if (!target_read(target, 0, intent->header.size, err)) return false;
    if (!str_equal(buffer_str(&target->scratch), intent->header))
        return changed_meanwhile(target->path, err);
    return io_sync_parent(target->path, err);
}

bool publish(const char *path, const struct intent *intent, struct spool *spool,
             struct error *err) {
    struct target target;
    bool ok = target_open(&target, path, O_RDWR, err);
    if (ok && (intent->replace || target.fd < 0))
        ok = replace(&target, intent, spool, false, err);
    else if (ok)
        ok = extend(&target, intent, spool, err);
    target_close(&target);
    return ok;
}
