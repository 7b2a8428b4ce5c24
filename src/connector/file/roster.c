/* roster.c: the known files in memory and in the state. */
#include "connector/file/roster.h"
#include "base/clock.h"

#define ROSTER_FORMAT 1
/* A missing file may come back, as it does when a share is mounted again. */
#define REMEMBERED_MS ((int64_t)7 * 24 * 3600 * 1000)

static void pack(struct buffer *out, const struct known_file *file) {
    const uint64_t numbers[] = {ROSTER_FORMAT,    file->stamp.device, file->stamp.inode,
                                file->stamp.size, file->print.length, file->print.head,
                                file->print.tail, file->offset,       file->lines,
                                file->unread,     file->compressed,   file->stray};
    for (size_t i = 0; i < COUNT_OF(numbers); i++) buffer_put_uint(out, numbers[i]);
    buffer_put_int(out, file->stamp.born_ns);
    buffer_put_int(out, file->stamp.changed_ns);
    buffer_put_int(out, file->gone_ms);
    buffer_put_str(out, str_of(file->name));
    buffer_put_str(out, buffer_str(&file->dialect));
}

static bool unpack(struct str packed, struct known_file *file) {
    struct cursor cursor = cursor_of(packed);
    if (cursor_uint(&cursor) != ROSTER_FORMAT) return false;
    uint64_t *numbers[] = {&file->stamp.device, &file->stamp.inode, &file->stamp.size,
                           &file->print.length, &file->print.head,  &file->print.tail,
                           &file->offset,       &file->lines,       &file->unread};
    for (size_t i = 0; i < COUNT_OF(numbers); i++) *numbers[i] = cursor_uint(&cursor);
    file->compressed = cursor_uint(&cursor);
    file->stray = cursor_uint(&cursor);
    file->stamp.born_ns = cursor_int(&cursor);
    file->stamp.changed_ns = cursor_int(&cursor);
    file->gone_ms = cursor_int(&cursor);
    struct str name = cursor_str(&cursor);
    buffer_add_str(&file->dialect, cursor_str(&cursor));
    if (cursor.failed || !name.data) return false;
    file->name = xstrndup(name.data, name.size);
    file->due = file->unread && !file->gone_ms;
    return true;
}

bool roster_load(struct roster *roster, struct space *state, struct error *err) {
    struct scan scan = scan_start(state, STR(""), STR(""));
    bool ok = true;
    while (ok && scan_next(&scan, err)) {
        struct known_file *file = NEW(struct known_file);
        LIST_PUSH(roster->files, file);
        struct cursor key = cursor_of(scan.key);
        file->id = cursor_be64(&key);
        roster->next_id = file->id + 1;
        ok = unpack(scan.value, file) ||
             error_set(err, ERROR_IRRECOVERABLE,
                       "the saved offset of a file is damaged, or from a newer release");
    }
    return scan_end(&scan) && ok;
}

struct known_file *roster_add(struct roster *roster, const char *name, struct stamp stamp) {
    struct known_file *file = NEW(struct known_file);
    *file = (struct known_file){.id = roster->next_id++,
                                .name = xstrdup(name),
                                .stamp = stamp,
                                .unread = stamp.size,
                                .seen = true,
                                .due = stamp.size > 0};
    LIST_PUSH(roster->files, file);
    roster_touch(roster, file);
    return file;
}

void roster_touch(struct roster *roster, struct known_file *file) {
    if (!file->dirty) LIST_PUSH(roster->dirty, file);
    file->dirty = true;
}

static void free_file(struct known_file *file) {
    free(file->name);
    buffer_release(&file->dialect);
    free(file);
}

bool roster_save(struct roster *roster, struct space *state, bool prune, struct error *err) {
    struct buffer key = {0}, value = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < roster->dirty.count; i++) {
        struct known_file *file = roster->dirty.items[i];
        key.size = value.size = 0;
        buffer_put_be64(&key, file->id);
        pack(&value, file);
        ok = space_put(state, buffer_str(&key), buffer_str(&value), err);
        file->dirty = false;
    }
    roster->dirty.count = 0;
    int64_t oldest_ms = clock_wall_ms() - REMEMBERED_MS;
    size_t kept = 0;
    for (size_t i = 0; prune && i < roster->files.count; i++) {
        struct known_file *file = roster->files.items[i];
        if (!ok || !file->gone_ms || (file->offset && file->gone_ms > oldest_ms)) {
            roster->files.items[kept++] = file;
            continue;
        }
        key.size = 0;
        buffer_put_be64(&key, file->id);
        ok = space_delete(state, buffer_str(&key), err);
        free_file(file);
    }
    if (prune) roster->files.count = kept;
    buffer_release(&key);
    buffer_release(&value);
    return ok;
}

void roster_release(struct roster *roster) {
    for (size_t i = 0; i < roster->files.count; i++) free_file(roster->files.items[i]);
    free(roster->files.items);
    free(roster->dirty.items);
    *roster = (struct roster){0};
}
