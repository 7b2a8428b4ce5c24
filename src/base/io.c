/* io.c: file calls with their errors. */
#include "base/io.h"
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static int open_as(const char *path, int flags, int mode, struct error *err) {
    int fd;
    do fd = open(path, flags | O_CLOEXEC, mode);
    while (fd < 0 && errno == EINTR);
    if (fd < 0) error_system(err, "cannot open \"%s\"", path);
    return fd;
}

int io_open(const char *path, int flags, struct error *err) {
    return open_as(path, flags, 0666, err);
}

void io_close(int fd) {
    if (fd >= 0) close(fd);
}

bool io_read_at(int fd, const char *path, void *out, size_t size, uint64_t offset, size_t *got,
                struct error *err) {
    for (*got = 0; *got < size;) {
        ssize_t count = pread(fd, (char *)out + *got, size - *got, (off_t)(offset + *got));
        if (count == 0) break;
        if (count < 0 && errno != EINTR) return error_system(err, "cannot read \"%s\"", path);
        if (count > 0) *got += (size_t)count;
    }
    return true;
}

bool io_write_at(int fd, const char *path, struct str bytes, uint64_t offset, struct error *err) {
    for (size_t done = 0; done < bytes.size;) {
        ssize_t count = pwrite(fd, bytes.data + done, bytes.size - done, (off_t)(offset + done));
        if (count < 0 && errno != EINTR) return error_system(err, "cannot write \"%s\"", path);
        if (count > 0) done += (size_t)count;
    }
    return true;
}

void io_start_sync(int fd, uint64_t offset, uint64_t size) {
    sync_file_range(fd, (off_t)offset, (off_t)size, SYNC_FILE_RANGE_WRITE);
}

bool io_sync(int fd, const char *path, struct error *err) {
    return fdatasync(fd) == 0 || error_system(err, "cannot sync \"%s\"", path);
}

bool io_truncate(int fd, const char *path, uint64_t size, struct error *err) {
    return ftruncate(fd, (off_t)size) == 0 || error_system(err, "cannot truncate \"%s\"", path);
}

bool io_rename(const char *from, const char *to, struct error *err) {
    return rename(from, to) == 0 || error_system(err, "cannot rename \"%s\" to \"%s\"", from, to);
}

bool io_remove(const char *path, struct error *err) {
    return unlink(path) == 0 || errno == ENOENT || error_system(err, "cannot remove \"%s\"", path);
}

static int remove_entry(const char *path, const struct stat *facts UNUSED, int kind UNUSED,
                        struct FTW *walk UNUSED) {
    return remove(path) != 0 && errno != ENOENT ? -1 : 0;
}

bool io_remove_tree(const char *path, struct error *err) {
    return nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS) == 0 || errno == ENOENT ||
           error_system(err, "cannot remove \"%s\"", path);
}

bool io_sync_parent(const char *path, struct error *err) {
    char *folder = path_parent(path);
    int fd = io_open(folder, O_RDONLY | O_DIRECTORY, err);
    /* Some file systems cannot sync a folder, and say so with EINVAL. */
    bool ok = fd >= 0 && (fsync(fd) == 0 || errno == EINVAL ||
                          error_system(err, "cannot sync \"%s\"", folder));
    io_close(fd);
    free(folder);
    return ok;
}

/* All are made before any is synced, so that one journal commit serves them all. */
static bool make_folders(const char *path, unsigned *made, struct error *err) {
    struct stat facts;
    if (stat(path, &facts) == 0 && S_ISDIR(facts.st_mode)) return true;
    char *parent = path_parent(path);
    bool ok = strcmp(parent, path) == 0 || make_folders(parent, made, err);
    free(parent);
    ++*made;
    if (!ok || mkdir(path, 0777) == 0) return ok;
    if (errno == EEXIST && stat(path, &facts) == 0 && S_ISDIR(facts.st_mode)) return true;
    return error_system(err, "cannot create the folder \"%s\"", path);
}

static bool holds_at_most(const char *path, unsigned count) {
    DIR *folder = opendir(path);
    if (!folder) return false;
    unsigned entries = 0; /* With . and .. */
    while (entries <= count + 2 && readdir(folder)) entries++;
    closedir(folder);
    return entries <= count + 2;
}

/* Nothing is put in a folder until it is durable. So one that holds nothing but the rest of the
 * path may be from a process that died before its sync, and is synced too. */
bool io_make_folders(const char *path, struct error *err) {
    unsigned made = 0;
    bool ok = make_folders(path, &made, err);
    char *folder = xstrdup(path);
    for (unsigned level = 0; ok && strcmp(folder, "/") != 0 && strcmp(folder, ".") != 0; level++) {
        if (level >= made && !holds_at_most(folder, level > 0)) break;
        ok = io_sync_parent(folder, err) || (level >= made && err->status == EACCES);
        char *parent = path_parent(folder);
        free(folder);
        folder = parent;
    }
    free(folder);
    return ok;
}

bool io_read_file(const char *path, size_t size_max, struct buffer *out, struct error *err) {
    int fd = io_open(path, O_RDONLY, err);
    bool ok = fd >= 0;
    struct stat facts;
    bool too_long =
        ok && !fstat(fd, &facts) && S_ISREG(facts.st_mode) && (uint64_t)facts.st_size > size_max;
    for (size_t start = out->size; ok && !too_long; too_long = out->size - start > size_max) {
        ssize_t count = read(fd, buffer_reserve(out, 64 * KIB), 64 * KIB);
        if (count == 0) break;
        if (count < 0 && errno != EINTR) ok = error_system(err, "cannot read \"%s\"", path);
        if (count > 0) out->size += (size_t)count;
    }
    if (too_long)
        ok = error_set(err, ERROR_IRRECOVERABLE, "\"%s\" is longer than the limit of %zu bytes",
                       path, size_max);
    io_close(fd);
    return ok;
}

bool io_replace_file(const char *path, struct str bytes, int mode, struct error *err) {
    char *aside = xprintf("%s.new", path);
    int fd = open_as(aside, O_WRONLY | O_CREAT | O_TRUNC, mode, err);
    bool ok = fd >= 0 && io_write_at(fd, aside, bytes, 0, err) && io_sync(fd, aside, err) &&
              io_rename(aside, path, err) && io_sync_parent(path, err);
    if (!ok) unlink(aside);
    io_close(fd);
    free(aside);
    return ok;
}

int io_lock(const char *path, struct error *err) {
    int fd = io_open(path, O_RDWR | O_CREAT, err);
    struct flock whole = {.l_type = F_WRLCK};
    if (fd < 0 || fcntl(fd, F_OFD_SETLK, &whole) == 0) return fd;
    error_system(err, "cannot lock \"%s\"", path);
    io_close(fd);
    return -1;
}

bool io_is_locked(const char *path) {
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct flock whole = {.l_type = F_WRLCK};
    bool locked = fd >= 0 && fcntl(fd, F_OFD_GETLK, &whole) == 0 && whole.l_type != F_UNLCK;
    io_close(fd);
    return locked;
}

bool io_exists(const char *path) {
    return access(path, F_OK) == 0;
}

const char *path_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

char *path_parent(const char *path) {
    size_t size = strlen(path);
    while (size > 1 && path[size - 1] == '/') size--;
    while (size && path[size - 1] != '/') size--;
    while (size > 1 && path[size - 1] == '/') size--;
    return size ? xstrndup(path, size) : xstrdup(".");
}

/* Drops `.` and doubled slashes. `..` stays, since a link before it changes its meaning. */
static void tidy_path(char *path) {
    char *out = path;
    for (const char *at = path; *at;) {
        if (at[0] == '/' && at[1] == '.' && (at[2] == '/' || !at[2]))
            at += 2;
        else if (at[0] == '/' && (at[1] == '/' || !at[1]))
            at++;
        else
            *out++ = *at++;
    }
    if (out == path) *out++ = '/';
    *out = 0;
}

char *path_resolve(const char *folder, const char *path) {
    bool absolute = path[0] == '/';
    if (absolute || !folder) folder = "";
    char *here = absolute || folder[0] == '/' ? NULL : getcwd(NULL, 0);
    char *whole = xprintf("%s/%s/%s", here ? here : "", folder, path);
    free(here);
    tidy_path(whole);
    return whole;
}
