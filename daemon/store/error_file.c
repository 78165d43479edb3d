#include "daemon/store/error_file.h"

#include "daemon/base/files.h"
#include "daemon/base/log.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

/* Well over two of the longest lines. */
enum {
    TAIL_BYTES = 1 << 20
};

char *error_file_path(const char *path, int generation) {
    return generation ? xasprintf("%s.%d", path, generation) : xstrdup(path);
}

static void note_result(struct error_file *file, int error) {
    if (error && !file->failing)
        log_warning(
            "cannot write the error log %s: %s; its lines go to stderr until that is mended",
            file->path, strerror(-error));
    file->failing = error;
}

static void reopen(struct error_file *file) {
    if (file->fd >= 0)
        close(file->fd);
    files_make_parent(file->path, 0700);
    file->fd = open(file->path, O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC | O_NONBLOCK, 0600);
    if (file->fd < 0)
        note_result(file, -errno);
}

void error_file_open(struct error_file *file, const char *path) {
    *file = (struct error_file){.path = xstrdup(path), .fd = -1};
    reopen(file);
}

void error_file_close(struct error_file *file) {
    if (file->fd >= 0)
        close(file->fd);
    free(file->path);
}

/* 0 for anything but a regular file. */
static off_t size_of(const struct error_file *file) {
    struct stat status;
    return file->fd >= 0 && fstat(file->fd, &status) == 0 && S_ISREG(status.st_mode)
               ? status.st_size
               : 0;
}

static void cut_to(struct error_file *file, off_t size) {
    if (size < size_of(file) && ftruncate(file->fd, size) < 0)
        log_warning("%s ends in half a line: %m", file->path);
}

void error_file_append(struct error_file *file, struct slice lines) {
    if (lines.size == 0)
        return;
    struct stat status;
    if (file->fd < 0 || (fstat(file->fd, &status) == 0 && status.st_nlink == 0))
        reopen(file);
    if (file->fd >= 0) {
        off_t size = size_of(file);
        note_result(file, files_write(file->fd, lines, -1));
        if (file->failing)
            cut_to(file, size);
    }
    if (file->failing)
        fwrite(lines.data, 1, lines.size, stderr);
}

void error_file_complete(struct error_file *file, struct slice lines) {
    if (lines.size == 0)
        return;
    off_t size = size_of(file), start = MAX(size - TAIL_BYTES, 0);
    AUTO_FREE char *tail = xmalloc(size - start);
    ssize_t got = size ? pread(file->fd, tail, size - start, start) : 0;
    const char *end = got > 0 ? memrchr(tail, '\n', got) : NULL;
    if (got > 0 && (end || start == 0))
        cut_to(file, end ? start + (end + 1 - tail) : 0);
    if (end && end > tail) {
        /* Lines are appended in order, so whatever follows the file's last line is missing. */
        const char *before = memrchr(tail, '\n', end - tail), *last = before ? before + 1 : tail;
        size_t length = end + 1 - last;
        for (const char *at; (at = memmem(lines.data, lines.size, last, length));)
            lines = (struct slice){at + length, lines.data + lines.size - (at + length)};
    }
    error_file_append(file, lines);
}

bool error_file_would_exceed(const struct error_file *file, size_t extra, int64_t limit) {
    off_t size = size_of(file);
    return size > 0 && size + (int64_t)extra > limit;
}

void error_file_sync(struct error_file *file) {
    if (size_of(file) > 0 && fdatasync(file->fd) < 0)
        log_warning("cannot sync the error log %s: %m", file->path);
}

void error_file_rotate(struct error_file *file) {
    for (int generation = ERROR_FILE_GENERATIONS - 1; generation > 0; generation--) {
        AUTO_FREE char *from = error_file_path(file->path, generation - 1);
        AUTO_FREE char *to = error_file_path(file->path, generation);
        if (rename(from, to) < 0 && errno != ENOENT)
            log_warning("cannot rotate %s: %m", from);
    }
    reopen(file);
}
