/* tag_file.c: reading, locking and moving a file destination's tag. */
#include "connector/file/tag_file.h"
#include "base/hash.h"
#include "base/io.h"
#include "base/text.h"
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>
#include <sys/stat.h>

#define TAG_FORMAT 1
#define SLOT_BYTES ((size_t)4096)

void tag_file_init(struct tag_file *file, const char *target, const char *pipeline,
                   const char *id) {
    /* It lives in the last folder that no placeholder changes. */
    const char *name = target + strlen(target);
    const char *table = strstr(target, "{table}"), *checkpoint = strstr(target, "{checkpoint}");
    if (table) name = table;
    if (checkpoint && checkpoint < name) name = checkpoint;
    while (name > target && name[-1] != '/') name--;
    struct buffer path = {0}, owner = {0};
    buffer_printf(&path, "%.*s.", (int)(name - target), target);
    add_file_name(&path, str_of(name));
    buffer_add_text(&path, ".weir");
    add_file_name(&owner, str_of(pipeline));
    buffer_add_char(&owner, '/');
    add_file_name(&owner, str_of(id));
    *file = (struct tag_file){buffer_text(&path), buffer_text(&owner), target, .fd = -1};
}

void tag_file_release(struct tag_file *file) {
    io_close(file->fd);
    free(file->path);
    free(file->owner);
}

struct slot {
    int64_t format, writes, checkpoint, token, piece;
    struct str owner;
};

static int64_t slot_checksum(struct str text) {
    return (int64_t)(checksum(text, 0) >> 1);
}

/* "CHECKSUM FORMAT WRITES CHECKPOINT TOKEN PIECE PIPELINE/DESTINATION" */
static bool parse_slot(struct str bytes, struct slot *slot) {
    struct str line, word;
    int64_t sum;
    if (!str_split(&bytes, '\n', &line) || !str_split(&line, ' ', &word) ||
        !str_to_int(word, &sum) || sum != slot_checksum(line))
        return false;
    int64_t *fields[] = {&slot->format, &slot->writes, &slot->checkpoint, &slot->token,
                         &slot->piece};
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        if (!str_split(&line, ' ', &word) || !str_to_int(word, fields[i])) return false;
    slot->owner = line;
    return true;
}

static bool lock(struct tag_file *file, bool create, struct error *err) {
    struct stat status;
    if (file->fd >= 0 && !fstat(file->fd, &status) && status.st_nlink) return true;
    io_close(file->fd);
    file->fd = -1;
    if (!create && !io_exists(file->path)) return true;
    char *folder = path_parent(file->path);
    bool ok = io_make_folders(folder, err);
    free(folder);
    if (!ok || (file->fd = io_open(file->path, O_RDWR | O_CREAT, err)) < 0)
        return error_prefix(err, "cannot write to %s", file->target);
    if (!flock(file->fd, LOCK_EX | LOCK_NB)) return true;
    if (errno == EWOULDBLOCK) {
        error_set(err, ERROR_IRRECOVERABLE, "another pipeline is writing to %s", file->target);
        error_hint(err, "One pipeline owns an output file. Give this one another path.");
    } else {
        error_system(err, "cannot lock %s", file->path);
    }
    io_close(file->fd);
    file->fd = -1;
    return false;
}

static bool check_owner(const struct tag_file *file, const struct slot *slot, struct error *err) {
    if (slot->format > TAG_FORMAT) {
        error_set(err, ERROR_IRRECOVERABLE, "%s has format %" PRId64 ", which is too new",
                  file->path, slot->format);
        return error_hint(err, "Run the release of Weir that wrote it, or a later one.");
    }
    struct str theirs = slot->owner, ours = str_of(file->owner), their_pipeline, our_pipeline;
    str_split(&theirs, '/', &their_pipeline);
    str_split(&ours, '/', &our_pipeline);
    if (str_equal(their_pipeline, our_pipeline)) return true;
    error_set(err, ERROR_IRRECOVERABLE, "%s belongs to the pipeline \"%.*s\"", file->target,
              STR_ARG(their_pipeline));
    return error_hint(err, "One pipeline owns an output file. Choose another path, or delete %s.",
                      file->path);
}

bool tag_file_read(struct tag_file *file, bool create, struct error *err) {
    file->tag = (struct tag){0};
    file->writes = 0;
    bool was_open = file->fd >= 0;
    if (!lock(file, create, err)) return false;
    if (file->fd < 0) return true;
    char bytes[2 * SLOT_BYTES] = {0};
    size_t size;
    if (!io_read_at(file->fd, file->path, bytes, sizeof bytes, 0, &size, err)) return false;
    struct slot newest = {0};
    for (size_t at = 0; at < size; at += SLOT_BYTES) {
        struct slot slot;
        if (parse_slot((struct str){bytes + at, SLOT_BYTES}, &slot) && slot.writes > newest.writes)
            newest = slot;
    }
    /* Only the very first write can tear and leave no whole slot. */
    if (!newest.writes && size > SLOT_BYTES) {
        error_set(err, ERROR_IRRECOVERABLE, "the tag file %s is damaged", file->path);
        return error_hint(err, "Check the end of the output, then delete the tag file.");
    }
    if (!newest.writes) return true;
    if (!check_owner(file, &newest, err)) return false;
    /* The last writer may have died before its sync, or just after one that failed, whose pages can
     * be read but will never reach the disk unless they are written again. */
    if (!was_open && !(io_write_at(file->fd, file->path, (struct str){bytes, size}, 0, err) &&
                       io_sync(file->fd, file->path, err) &&
                       (newest.writes > 1 || io_sync_parent(file->path, err))))
        return false;
    file->writes = (uint64_t)newest.writes;
    /* A destination that was renamed starts without a tag, as it does in the store. */
    if (str_is(newest.owner, file->owner))
        file->tag = (struct tag){(uint64_t)newest.checkpoint, (uint64_t)newest.token,
                                 (uint64_t)newest.piece};
    return true;
}

bool tag_file_write(struct tag_file *file, struct tag tag, struct error *err) {
    char *body = xprintf("%d %" PRIu64 " %" PRId64 " %" PRId64 " %" PRId64 " %s", TAG_FORMAT,
                         file->writes + 1, (int64_t)tag.checkpoint, (int64_t)tag.token,
                         (int64_t)tag.piece, file->owner);
    char *line = xprintf("%" PRId64 " %s\n", slot_checksum(str_of(body)), body);
    bool ok = io_write_at(file->fd, file->path, str_of(line), file->writes % 2 * SLOT_BYTES, err) &&
              io_sync(file->fd, file->path, err) &&
              (file->writes || io_sync_parent(file->path, err));
    free(body);
    free(line);
    if (!ok) {
        /* A tag that may never reach the disk must not be read back. */
        struct error ignored;
        (void)!io_write_at(file->fd, file->path, STR("?"), file->writes % 2 * SLOT_BYTES, &ignored);
        return false;
    }
    file->writes++;
    file->tag = tag;
    return true;
}
