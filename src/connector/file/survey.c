/* survey.c: tells which of the files on disk are ones that have been read before.
 *
 * A file with a known inode is that file if what was read of it is still there. A known file that
 * fails this, or is missing, is an orphan. A file with a new inode takes over an orphan's offset if
 * it holds what was read of the orphan, and that is no coincidence (see is_heir). Others are new.
 */
#include "connector/file/survey.h"
#include "base/clock.h"
#include "base/io.h"
#include "base/log.h"
#include "base/map.h"
#include "base/text.h"
#include "connector/file/content.h"
#include "connector/file/glob.h"
#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#define STRAY_IDLE_MS ((int64_t)3600 * 1000)
#define LOOKALIKES_MAX 256 /* Orphans with one beginning that a new file is compared with. */

struct candidate {
    struct sighting at;
    bool stray; /* Not in the pattern: read only as the heir of a file that was. */
};

struct orphan {
    struct known_file *file;
    struct orphan *next;
};

struct pass {
    const struct whereabouts *where;
    struct roster *roster;
    struct survey *survey;
    struct error *err;
    struct arena arena;
    struct map inodes, listed, names, heads; /* To known files, but `heads` to orphans. */
    bool head_lengths[PRINT_BYTES + 1];
    LIST(struct candidate) candidates;
};

static const char *short_name(const struct whereabouts *where, const char *path) {
    struct str folder = str_of(where->folder);
    bool inside = folder.size && str_starts(str_of(path), folder) && path[folder.size] == '/';
    return inside ? path + folder.size + 1 : path;
}

static struct str inode_key(const struct stamp *stamp) {
    return (struct str){(const char *)stamp, offsetof(struct stamp, size)};
}

static bool is_own_output(const struct whereabouts *where, const char *path, struct buffer *mask) {
    for (size_t i = 0; where->written && i < where->written->count; i++) {
        const char *target = where->written->items[i], *at = target ? strstr(target, ":/") : NULL;
        if (!at) continue;
        bool is_file = str_starts(str_of(target), STR("file:"));
        mask->size = 0;
        /* A database's target goes on to name a table, and it has files beside it. */
        for (at++; *at && (is_file || (*at != ':' && *at != '#')); at++) {
            const char *close = *at == '{' ? strchr(at, '}') : NULL;
            buffer_add_char(mask, close ? '*' : *at);
            if (close) at = close;
        }
        if (str_match_stars(buffer_str(mask), str_of(path))) return true;
        if (is_file || !str_starts(str_of(path), buffer_str(mask))) continue;
        const char *rest = path + mask->size;
        if (!strcmp(rest, "-wal") || !strcmp(rest, "-shm") || !strcmp(rest, "-journal"))
            return true;
    }
    return false;
}

static int compare_sightings(const void *a, const void *b) {
    return glob_compare_paths(((const struct sighting *)a)->path,
                              ((const struct sighting *)b)->path);
}

/* Without the pipeline's own output and state. */
static bool list_files(const struct whereabouts *where, struct listing *listing,
                       struct error *err) {
    if (!glob_files(where->pattern, where->data_dir, listing, err)) return false;
    struct buffer mask = {0};
    size_t kept = 0;
    for (size_t i = 0; i < listing->files.count; i++)
        if (!is_own_output(where, listing->files.items[i].path, &mask))
            listing->files.items[kept++] = listing->files.items[i];
    listing->files.count = kept;
    buffer_release(&mask);
    return true;
}

static void settle_at(struct pass *pass, struct known_file *file, struct candidate candidate) {
    const char *name = short_name(pass->where, candidate.at.path);
    bool changed = !stamp_unchanged(&file->stamp, &candidate.at.stamp) || file->gone_ms;
    bool renamed = strcmp(name, file->name) != 0;
    if (renamed) {
        free(file->name);
        file->name = xstrdup(name);
    }
    if (changed || renamed) roster_touch(pass->roster, file);
    uint64_t size = candidate.at.stamp.size;
    if (changed && size > file->print.length) {
        file->due = true;
        file->unread = MAX(file->unread, size - file->print.length);
    }
    file->stamp = candidate.at.stamp;
    file->stray = candidate.stray;
    file->seen = true;
    file->truncated = file->replaced = false;
    file->gone_ms = 0;
}

static bool match_by_inode(struct pass *pass, struct candidate candidate) {
    struct known_file *file = map_get(&pass->inodes, inode_key(&candidate.at.stamp));
    bool same = file && !file->gone_ms && stamp_unchanged(&file->stamp, &candidate.at.stamp);
    if (file && !same) {
        struct content content;
        if (!content_open(&content, candidate.at.path, pass->err)) return false;
        same = content.fd < 0 || content_holds(&content, false, file->print);
        file->truncated = !same;
        content_close(&content);
    }
    if (same)
        settle_at(pass, file, candidate);
    else
        LIST_PUSH(pass->candidates, candidate);
    return true;
}

/* Several names for one file count once. */
static bool consider(struct pass *pass, struct candidate candidate) {
    struct map_entry *entry = map_entry(&pass->listed, inode_key(&candidate.at.stamp));
    if (entry->value) return true;
    entry->value = pass;
    return match_by_inode(pass, candidate);
}

/* The known file whose name this one extends, as app.log.1 and app.log-0301.gz do app.log. */
static struct known_file *namesake(const struct pass *pass, const char *name) {
    for (size_t size = strlen(name); size-- > 1 && name[size] != '/';) {
        if (!strchr(".-_", name[size])) continue;
        struct known_file *file = map_get(&pass->names, (struct str){name, size});
        if (file) return file;
    }
    return NULL;
}

static bool consider_stray(struct pass *pass, const char *path) {
    struct candidate candidate = {.at.path = arena_strdup(&pass->arena, path), .stray = true};
    if (stamp_take(AT_FDCWD, path, &candidate.at.stamp) != S_IFREG || access(path, R_OK))
        return true;
    return consider(pass, candidate);
}

/* A rotation may take a file, with its last lines, to a name that the pattern does not cover. */
static bool search_folder(struct pass *pass, const char *path, const struct map *lost_inodes) {
    DIR *folder = opendir(path);
    bool ok = true;
    for (const struct dirent *entry; ok && folder && (entry = readdir(folder));) {
        char *child = xprintf("%s/%s", path, entry->d_name);
        const char *name = short_name(pass->where, child);
        uint64_t inode = entry->d_ino;
        const struct known_file *moved = map_get(lost_inodes, (struct str){(char *)&inode, 8});
        const struct known_file *original = namesake(pass, name);
        if (moved ? strcmp(moved->name, name) != 0 : original && !original->seen)
            ok = consider_stray(pass, child);
        free(child);
    }
    if (folder) closedir(folder);
    return ok;
}

static bool find_strays(struct pass *pass) {
    struct map folders = {0}, lost_inodes = {0};
    int64_t now_ms = clock_wall_ms();
    bool ok = true;
    for (size_t i = 0; ok && i < pass->roster->files.count; i++) {
        struct known_file *file = pass->roster->files.items[i];
        if (file->seen || file->gone_ms) continue;
        char *path = path_resolve(pass->where->folder, file->name), *folder = path_parent(path);
        if (file->stray) ok = consider_stray(pass, path);
        if (!file->seen) {
            map_entry(&folders, str_of(folder));
            map_entry(&lost_inodes, (struct str){(char *)&file->stamp.inode, 8})->value = file;
        } else if (!file->due && now_ms - file->stamp.changed_ns / 1000000 > STRAY_IDLE_MS) {
            file->gone_ms = now_ms;
            file->unread = 0;
            roster_touch(pass->roster, file);
        }
        free(path);
        free(folder);
    }
    for (size_t i = 0; ok && i < folders.count; i++)
        ok = search_folder(pass, folders.entries[i].key.data, &lost_inodes);
    map_release(&folders);
    map_release(&lost_inodes);
    return ok;
}

static void index_orphans(struct pass *pass) {
    for (size_t i = 0; i < pass->roster->files.count; i++) {
        struct known_file *file = pass->roster->files.items[i];
        if (file->seen || !file->print.length) continue;
        struct map_entry *entry =
            map_entry(&pass->heads, (struct str){(char *)&file->print.head, 8});
        struct orphan *orphan = ARENA_NEW(&pass->arena, struct orphan);
        *orphan = (struct orphan){file, entry->value};
        entry->value = orphan;
        pass->head_lengths[MIN(file->print.length, PRINT_BYTES)] = true;
    }
}

/* Two small files may well start alike, so content alone is not enough for them. */
static bool is_heir(const struct known_file *file, const char *name, bool unpacked) {
    size_t size = strlen(file->name);
    return unpacked || (file->truncated && !file->gone_ms) ||
           file->print.length >= PRINT_BYTES + file->dialect.size ||
           (!strncmp(name, file->name, size) && strchr(".-_", name[size]));
}

static struct known_file *find_orphan(struct pass *pass, struct content *content, bool unpacked) {
    char head[PRINT_BYTES];
    size_t size = content_read(content, unpacked, 0, head, sizeof head);
    const char *name = short_name(pass->where, content->path);
    struct known_file *best = NULL;
    uint64_t hash = FINGERPRINT_START;
    for (size_t i = 0; i < size; i++) {
        hash = fingerprint_step(hash, head[i]);
        if (!pass->head_lengths[i + 1]) continue;
        const struct orphan *orphan = map_get(&pass->heads, (struct str){(char *)&hash, 8});
        for (int tries = 0; orphan && tries < LOOKALIKES_MAX; orphan = orphan->next, tries++) {
            struct known_file *file = orphan->file;
            if (!file->seen && (!best || file->print.length > best->print.length) &&
                is_heir(file, name, unpacked) && content_holds(content, unpacked, file->print))
                best = file;
        }
    }
    return best;
}

/* A rotation copies or compresses first, and only then empties or removes the original. */
static bool shadows_namesake(struct pass *pass, struct content *content) {
    const struct known_file *file = namesake(pass, short_name(pass->where, content->path));
    if (!file || !file->seen || !file->offset) return false;
    char *path = path_resolve(pass->where->folder, file->name);
    struct content original;
    struct error ignored;
    bool same = content_open(&original, path, &ignored) && content_is_copy(content, &original);
    content_close(&original);
    free(path);
    return same;
}

static bool match_by_content(struct pass *pass, struct candidate candidate) {
    const char *name = short_name(pass->where, candidate.at.path);
    struct known_file *file = NULL;
    bool skip = candidate.stray, unpacked = false;
    if (pass->heads.count || namesake(pass, name)) {
        struct content content;
        if (!content_open(&content, candidate.at.path, pass->err)) return false;
        content_rewind(&content);
        file = map_get(&pass->names, str_of(name));
        if (!file || file->seen || !file->print.length ||
            !content_holds(&content, false, file->print))
            file = find_orphan(pass, &content, false);
        if (!file && (unpacked = content.unpacker.compressed))
            file = find_orphan(pass, &content, true);
        skip = skip || content.fd < 0 || (!file && shadows_namesake(pass, &content));
        content_close(&content);
    }
    if (!file) {
        if (skip) return true;
        struct known_file *former = map_get(&pass->names, str_of(name));
        if (former) former->replaced = !former->seen;
        roster_add(pass->roster, name, candidate.at.stamp);
        return true;
    }
    settle_at(pass, file, candidate);
    if (unpacked) { /* It gets a new fingerprint when it is read. */
        file->compressed = file->due = true;
        file->unread = file->stamp.size;
        file->print = (struct fingerprint){0};
    }
    return true;
}

static void bury_orphans(struct pass *pass) {
    for (size_t i = 0; i < pass->roster->files.count; i++) {
        struct known_file *file = pass->roster->files.items[i];
        if (file->seen || file->gone_ms) continue;
        if ((file->truncated || file->replaced) && file->offset && pass->where->pipeline)
            log_warning(pass->where->pipeline,
                        "%s was truncated or rewritten, so it is read from its start, and any rows "
                        "that it still holds from before are counted again. To count each once, "
                        "run `weir reset` and read all the input anew",
                        file->name);
        if (file->unread)
            LIST_PUSH(pass->survey->losses, (struct loss){xstrdup(file->name), file->unread});
        /* Or else, were it written again just as it was, that would pass for already read. */
        pass->survey->moved |= file->truncated;
        if (file->truncated) file->print.length = file->offset = file->stamp.inode = 0;
        file->gone_ms = clock_wall_ms();
        file->unread = file->due = false;
        roster_touch(pass->roster, file);
    }
}

static bool match_all(struct pass *pass, const struct listing *listing) {
    for (size_t i = 0; i < pass->roster->files.count; i++) {
        struct known_file *file = pass->roster->files.items[i];
        file->seen = false;
        map_entry(&pass->inodes, inode_key(&file->stamp))->value = file;
        map_entry(&pass->names, str_of(file->name))->value = file;
    }
    for (size_t i = 0; i < listing->files.count; i++)
        if (!consider(pass, (struct candidate){listing->files.items[i], false})) return false;
    if (!find_strays(pass)) return false;
    if (pass->candidates.count) {
        qsort(pass->candidates.items, pass->candidates.count, sizeof(struct candidate),
              compare_sightings);
        index_orphans(pass);
    }
    for (size_t i = 0; i < pass->candidates.count; i++)
        if (!match_by_content(pass, pass->candidates.items[i])) return false;
    bury_orphans(pass);
    return true;
}

bool survey_files(const struct whereabouts *where, struct roster *roster, struct survey *survey,
                  struct error *err) {
    struct listing listing = {0};
    struct pass pass = {.where = where, .roster = roster, .survey = survey, .err = err};
    bool ok = list_files(where, &listing, err) && match_all(&pass, &listing);
    survey->matches = listing.files.count;
    listing_release(&listing);
    arena_release(&pass.arena);
    map_release(&pass.inodes);
    map_release(&pass.listed);
    map_release(&pass.names);
    map_release(&pass.heads);
    free(pass.candidates.items);
    return ok;
}

void survey_release(struct survey *survey) {
    for (size_t i = 0; i < survey->losses.count; i++) free(survey->losses.items[i].name);
    free(survey->losses.items);
    *survey = (struct survey){0};
}
