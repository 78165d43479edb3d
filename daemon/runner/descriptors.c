#include "daemon/runner/descriptors.h"

#include "daemon/base/files.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

bool fd_read_exactly(int fd, void *data, size_t size) {
    for (size_t done = 0; done < size;) {
        errno = 0;
        ssize_t count = TEMP_FAILURE_RETRY(read(fd, (char *)data + done, size - done));
        if (count <= 0)
            return false;
        done += count;
    }
    return true;
}

bool fd_write_all(int fd, const void *data, size_t size) {
    return files_write(fd, (struct slice){data, size}, -1) == 0;
}

bool fd_read_file(const char *path, struct buffer *out) {
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return false;
    if (!S_ISREG(status.st_mode)) {
        errno = S_ISDIR(status.st_mode) ? EISDIR : EINVAL;
        return false;
    }
    size_t step = status.st_size + 1024; /* files in /proc claim to be empty */
    ssize_t count;
    while ((count = read(fd, buffer_reserve(out, step), step)) > 0)
        out->size += count;
    return count == 0;
}

int fd_sealed_copy(const char *name, struct slice contents) {
    int fd = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd >= 0 && (!fd_write_all(fd, contents.data, contents.size) || lseek(fd, 0, SEEK_SET) < 0 ||
                    fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_WRITE) < 0))
        fd_close(&fd);
    return fd;
}

void fd_close(int *fd) {
    int error = errno;
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = error;
}
