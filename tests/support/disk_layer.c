/* disk_layer.c: a library to preload under weir and SQLite. It logs every change to the files under
 * $DISK_ROOT in $DISK_LOG, for disk.py to work out what a power cut would leave, and breaks change
 * number $DISK_AT as $DISK_FAULT says: `kill` (tearing a write), `sync` (the next sync fails),
 * `sync+kill` (and then the next change is the last) or `full` (from then on, nothing can be
 * written or made). Real syncs are left out, for speed. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* Over a change and its log entry. */
static const char *root, *fault;
static long changes, fault_at;
static int log_fd;

__attribute__((constructor)) static void start(void) {
    log_fd = (int)syscall(SYS_openat, AT_FDCWD, getenv("DISK_LOG"),
                          O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    fault = getenv("DISK_FAULT");
    fault_at = strtol(getenv("DISK_AT"), NULL, 10);
    root = getenv("DISK_ROOT");
}

static bool watches(const char *path) {
    return root && !strncmp(path, root, strlen(root));
}

/* The inode of a watched file; else 0. */
static long watched_inode(int fd) {
    char link[32], path[PATH_MAX] = {0};
    struct stat status;
    (void)snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    return readlink(link, path, sizeof path - 1) > 0 && watches(path) && !fstat(fd, &status)
               ? (long)status.st_ino
               : 0;
}

static bool due(const char *kind) {
    return changes >= fault_at && !strcmp(fault, kind);
}

static void begin(void) {
    pthread_mutex_lock(&lock);
    if (due("kill")) (void)raise(SIGKILL);
    changes++;
}

/* An entry is a line of tab-separated fields, and then `size` bytes. */
static void note(const char *kind, long inode, long number, const char *path, const void *bytes,
                 size_t size) {
    dprintf(log_fd, "%s\t%ld\t%ld\t%zu\t%s\n", kind, inode, number, size, path);
    if (size) syscall(SYS_write, log_fd, bytes, size);
}

static long end(long result, int code) {
    pthread_mutex_unlock(&lock);
    if (result < 0) errno = code;
    return result;
}

int open64(const char *path, int flags, ...) {
    va_list arguments;
    va_start(arguments, flags);
    int mode = (flags & O_CREAT) || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(arguments, int) : 0;
    va_end(arguments);
    bool creates = watches(path) && (flags & O_CREAT) && access(path, F_OK);
    if (!creates && !(watches(path) && (flags & O_TRUNC)))
        return (int)syscall(SYS_openat, AT_FDCWD, path, flags, mode);
    begin();
    if (due("full")) return (int)end(-1, ENOSPC);
    int fd = (int)syscall(SYS_openat, AT_FDCWD, path, flags, mode), code = errno;
    if (fd >= 0) note(creates ? "create" : "truncate", watched_inode(fd), 0, path, NULL, 0);
    return (int)end(fd, code);
}
int open(const char *path, int flags, ...) __attribute__((alias("open64")));

ssize_t pwrite64(int fd, const void *bytes, size_t size, off64_t offset) {
    long inode = watched_inode(fd);
    if (!inode) return syscall(SYS_pwrite64, fd, bytes, size, offset);
    begin();
    if (due("full") && changes > fault_at) return end(-1, ENOSPC);
    if (due("full") || due("kill")) size = (size + 1) / 2;
    long count = syscall(SYS_pwrite64, fd, bytes, size, offset);
    int code = errno;
    if (count > 0) note("write", inode, offset, "", bytes, (size_t)count);
    if (due("kill")) (void)raise(SIGKILL);
    return end(count, code);
}
ssize_t pwrite(int fd, const void *bytes, size_t size, off_t offset)
    __attribute__((alias("pwrite64")));

int ftruncate64(int fd, off64_t size) {
    long inode = watched_inode(fd);
    if (!inode) return (int)syscall(SYS_ftruncate, fd, size);
    begin();
    note("truncate", inode, size, "", NULL, 0);
    long result = syscall(SYS_ftruncate, fd, size);
    return (int)end(result, errno);
}
int ftruncate(int fd, off_t size) __attribute__((alias("ftruncate64")));

int fsync(int fd) {
    long inode = watched_inode(fd);
    if (!inode) return 0;
    begin();
    bool fails = due("sync") || due("sync+kill");
    if (fails) fault = due("sync") ? "" : "kill";
    note(fails ? "failed_sync" : "sync", inode, changes, "", NULL, 0);
    return (int)end(fails ? -1 : 0, EIO);
}
int fdatasync(int fd) __attribute__((alias("fsync")));

static int named(long result, const char *kind, const char *path, const char *other) {
    int code = errno;
    struct stat status = {0};
    (void)stat(path, &status);
    if (!result && watches(path)) note(kind, (long)status.st_ino, 0, path, other, strlen(other));
    return (int)end(result, code);
}

int mkdir(const char *path, mode_t mode) {
    begin();
    if (due("full")) return (int)end(-1, ENOSPC);
    return named(syscall(SYS_mkdirat, AT_FDCWD, path, mode), "mkdir", path, "");
}

int link(const char *from, const char *to) {
    begin();
    return named(syscall(SYS_linkat, AT_FDCWD, from, AT_FDCWD, to, 0), "link", to, "");
}

int rename(const char *from, const char *to) {
    begin();
    return named(syscall(SYS_renameat2, AT_FDCWD, from, AT_FDCWD, to, 0), "rename", to, from);
}

int unlink(const char *path) {
    begin();
    return named(syscall(SYS_unlinkat, AT_FDCWD, path, 0), "unlink", path, "");
}
