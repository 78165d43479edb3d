#include "daemon/base/files.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <sys/stat.h>
#include <unistd.h>

int files_write(int fd, struct slice data, off_t offset) {
    for (size_t done = 0; done < data.size;) {
        ssize_t size = offset < 0 ? write(fd, data.data + done, data.size - done)
                                  : pwrite(fd, data.data + done, data.size - done, offset + done);
        if (size < 0 && errno != EINTR)
            return -errno;
        done += size < 0 ? 0 : size;
    }
    return 0;
}

int files_make_folder(const char *path, mode_t mode) {
    if (mkdir(path, mode) == 0 || errno == EEXIST)
        return 0;
    int error = errno == ENOENT ? files_make_parent(path, 0755) : -errno;
    return error || mkdir(path, mode) == 0 || errno == EEXIST ? error : -errno;
}

int files_make_parent(const char *path, mode_t mode) {
    AUTO_FREE char *copy = xstrdup(path);
    return files_make_folder(dirname(copy), mode);
}

int files_lock(const char *path) {
    int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    if (fd < 0)
        return -errno;
    /* Unlike flock, this lock is not shared with a child that has yet to exec. */
    if (lockf(fd, F_TLOCK, 0) == 0)
        return fd;
    int error = errno == EACCES ? -EWOULDBLOCK : -errno;
    close(fd);
    return error;
}
