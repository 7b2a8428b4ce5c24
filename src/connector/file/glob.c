/* glob.c: walks folders by a pattern, one part of the path at a time. */
#include "connector/file/glob.h"
#include "record/unicode.h"
#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

static void listing_add(struct listing *listing, const char *path, struct stamp stamp) {
    LIST_PUSH(listing->files, (struct sighting){arena_strdup(&listing->arena, path), stamp});
}

void listing_release(struct listing *listing) {
    arena_release(&listing->arena);
    free(listing->files.items);
    *listing = (struct listing){0};
}

bool glob_has_wildcard(const char *pattern) {
    return strpbrk(pattern, "*?[") != NULL;
}

struct walk {
    struct buffer path; /* The folder in hand, without a final slash. */
    struct stamp skipped;
    bool wild; /* A wildcard led here. */
    struct listing *listing;
    struct error *err;
};

static bool walk_pattern(struct walk *walk, const char *pattern);

/* Files come and go during a walk, which is no failure. */
static bool is_absence(int code) {
    return code == ENOENT || code == ENOTDIR || code == ELOOP;
}

static bool add_file(struct walk *walk, int folder, const char *name) {
    struct stamp stamp;
    unsigned type = stamp_take(folder, name, &stamp);
    if (type == S_IFREG) listing_add(walk->listing, buffer_text(&walk->path), stamp);
    if (!type && !is_absence(errno))
        return error_system(walk->err, "cannot look at %s", buffer_text(&walk->path));
    if (!type || type == S_IFREG || walk->wild) return true;
    if (type == S_IFDIR) return walk_pattern(walk, "*");
    error_set(walk->err, ERROR_IRRECOVERABLE, "%s is not a regular file", walk->path.data);
    return error_hint(walk->err, "To read a pipe, use the stdin origin.");
}

static bool is_real_folder(DIR *folder, const struct dirent *entry) {
    if (entry->d_type != DT_UNKNOWN) return entry->d_type == DT_DIR;
    struct stat status;
    return !fstatat(dirfd(folder), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) &&
           S_ISDIR(status.st_mode);
}

/* macOS may keep a name's accents apart from their letters, where a keyboard does not. */
static bool name_matches(const char *pattern, const char *name) {
    if (!fnmatch(pattern, name, FNM_PERIOD)) return true;
    if (unicode_is_ascii(str_of(pattern))) return false;
    struct arena arena = {0};
    bool matches =
        !fnmatch(arena_copy(&arena, unicode_compose(&arena, str_of(pattern))).data,
                 arena_copy(&arena, unicode_compose(&arena, str_of(name))).data, FNM_PERIOD);
    arena_release(&arena);
    return matches;
}

/* `**` does not follow links to folders, which could loop. */
static bool walk_entry(struct walk *walk, DIR *folder, const struct dirent *entry, const char *part,
                       const char *rest) {
    const char *name = entry->d_name;
    bool descend = !strcmp(part, "**");
    if (!strcmp(name, ".") || !strcmp(name, "..")) return true;
    if (!name_matches(descend ? "*" : part, name)) return true;
    if (descend && !is_real_folder(folder, entry)) return true;
    size_t size = walk->path.size;
    buffer_add_char(&walk->path, '/');
    buffer_add_text(&walk->path, name);
    bool ok = *rest ? walk_pattern(walk, rest) : add_file(walk, dirfd(folder), name);
    walk->path.size = size;
    return ok;
}

static bool walk_folder(struct walk *walk, const char *part, const char *rest) {
    const char *path = walk->path.size ? buffer_text(&walk->path) : "/";
    DIR *folder = opendir(path);
    if (!folder) return is_absence(errno) || error_system(walk->err, "cannot list %s", path);
    struct stamp stamp;
    bool skip = walk->wild && stamp_take(dirfd(folder), "", &stamp) &&
                stamp_same_file(&stamp, &walk->skipped);
    bool ok = true, was_wild = walk->wild;
    walk->wild = true;
    while (ok && !skip) {
        errno = 0;
        const struct dirent *entry = readdir(folder);
        if (!entry) {
            ok = !errno || error_system(walk->err, "cannot list %s", buffer_text(&walk->path));
            break;
        }
        ok = walk_entry(walk, folder, entry, part, rest);
    }
    walk->wild = was_wild;
    closedir(folder);
    return ok;
}

static bool walk_pattern(struct walk *walk, const char *pattern) {
    pattern += strspn(pattern, "/");
    if (!*pattern)
        return add_file(walk, AT_FDCWD, walk->path.size ? buffer_text(&walk->path) : "/");
    size_t length = strcspn(pattern, "/"), size = walk->path.size;
    const char *rest = pattern + length + strspn(pattern + length, "/");
    char *part = xstrndup(pattern, length);
    buffer_printf(&walk->path, "/%s", part);
    /* A name such as "report [final].csv" means itself, if it exists. */
    bool plain = !glob_has_wildcard(part) && unicode_is_ascii(str_of(part));
    bool literal = plain || (!strchr(part, '*') && !access(buffer_text(&walk->path), F_OK));
    bool ok = !literal || walk_pattern(walk, rest);
    walk->path.size = size;
    if (!strcmp(part, "**"))
        ok = walk_pattern(walk, *rest ? rest : "*") && walk_folder(walk, part, pattern);
    else if (!literal)
        ok = walk_folder(walk, part, rest);
    free(part);
    return ok;
}

bool glob_files(const char *pattern, const char *skipped, struct listing *listing,
                struct error *err) {
    struct walk walk = {.listing = listing, .err = err};
    if (skipped) stamp_take(AT_FDCWD, skipped, &walk.skipped);
    bool ok = walk_pattern(&walk, pattern);
    buffer_release(&walk.path);
    return ok;
}

/* Copies the path without a rotation's number ("app.log.2.gz"), and returns that number or 0. */
static long split_generation(const char *path, char base[PATH_MAX]) {
    struct str rest = {path, strnlen(path, PATH_MAX - 1)};
    if (str_ends(rest, STR(".gz")))
        rest.size -= 3;
    else if (str_ends(rest, STR(".zst")))
        rest.size -= 4;
    memcpy(base, path, rest.size);
    base[rest.size] = 0;
    char *name = strrchr(base, '/'), *dot = strrchr(base, '.');
    if (!dot || dot == strchr(name ? name : base, '.') || dot < name) return 0;
    size_t digits = strspn(dot + 1, "0123456789");
    if (!digits || digits > 3 || dot[1 + digits] || dot[1] == '0' || isdigit((uint8_t)dot[-1]))
        return 0;
    *dot = 0;
    return strtol(dot + 1, NULL, 10);
}

int glob_compare_paths(const char *a, const char *b) {
    char base_a[PATH_MAX], base_b[PATH_MAX];
    long age_a = split_generation(a, base_a), age_b = split_generation(b, base_b);
    int order = strverscmp(base_a, base_b);
    if (order) return order;
    return age_a != age_b ? (age_a < age_b) - (age_a > age_b) : strcmp(a, b);
}
