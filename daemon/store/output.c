#include "daemon/store/output.h"

#include "daemon/base/files.h"
#include "daemon/base/log.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    WRITE_BACK_BYTES = 8 << 20
};

/* At the start of each file, in the machine's byte order. */
struct header {
    int64_t limit;
    /* Once past the limit: the stream's size, raised before each write. A reader that checks it
     * after reading knows whether the ring has overtaken what it read. */
    int64_t claimed;
};

static char *path_of(struct output_name name) {
    return xasprintf("%s/output/%" PRId64 ".%s", name.state_dir, name.job,
                     job_stream_names[name.stream]);
}

int output_make_folder(const char *state_dir) {
    AUTO_FREE char *path = xasprintf("%s/output", state_dir);
    return files_make_folder(path, 0700);
}

void output_remove(const char *state_dir, int64_t job) {
    for (int stream = 0; stream < JOB_STREAMS; stream++) {
        AUTO_FREE char *path = path_of((struct output_name){state_dir, job, stream});
        unlink(path);
    }
}

/* Where the stream's byte `offset` lies in the file. Cuts *size to what lies there in one piece. */
static off_t locate(int64_t limit, int64_t offset, size_t *size) {
    int64_t head = limit / 2;
    int64_t place = offset < head ? offset : head + (offset - head) % (limit - head);
    *size = MIN(*size, (size_t)((offset < head ? head : limit) - place));
    return (off_t)sizeof(struct header) + place;
}

static int write_file(int fd, int64_t limit, int64_t offset, struct slice data) {
    struct header header = {limit, offset + (int64_t)data.size};
    int error = 0;
    if (offset == 0 || header.claimed > limit)
        error = files_write(fd, (struct slice){(char *)&header, sizeof header}, 0);
    for (size_t done = 0, size; !error && done < data.size; done += size) {
        size = data.size - done;
        off_t place = locate(limit, offset + (int64_t)done, &size);
        error = files_write(fd, (struct slice){data.data + done, size}, place);
    }
    /* So that the final sync finds little left. Not for a ring that is being written over. */
    if (header.claimed <= limit && header.claimed / WRITE_BACK_BYTES != offset / WRITE_BACK_BYTES)
        sync_file_range(fd, 0, header.claimed / WRITE_BACK_BYTES * WRITE_BACK_BYTES,
                        SYNC_FILE_RANGE_WRITE);
    return error;
}

static int create_file(struct output *output, struct output_name name, int64_t limit) {
    AUTO_FREE char *path = path_of(name);
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (fd < 0)
        return -errno;
    output->fd = fd;
    return write_file(fd, limit, 0, (struct slice){output->start, output->size});
}

void output_write(struct output *output, struct output_name name, int64_t limit,
                  struct slice data) {
    int64_t size = output->size, new_size = size + (int64_t)data.size;
    if (new_size <= MIN(limit, OUTPUT_INLINE_BYTES)) {
        if (!output->start)
            output->start = xmalloc(OUTPUT_INLINE_BYTES);
        memcpy(output->start + size, data.data, data.size);
    } else if (limit > 0 && !output->broken) {
        int error = output->fd ? 0 : create_file(output, name, limit);
        if (error || (error = write_file(output->fd, limit, size, data))) {
            log_error("job %" PRId64 ": the rest of its %s is lost: %s", name.job,
                      job_stream_names[name.stream], strerror(-error));
            /* A ring with a failed write in it would read back as the wrong bytes. */
            if (output->fd && new_size > limit)
                (void)!ftruncate(output->fd, (off_t)sizeof(struct header) + MIN(size, limit / 2));
            output->broken = true;
        }
    }
    output->size = new_size;
}

void output_finish(struct output *output) {
    if (!output->fd)
        return;
    if (fdatasync(output->fd) < 0)
        output->broken = true;
    close(output->fd);
}

void output_free(struct output *output) {
    free(output->start);
}

struct output_snapshot output_snapshot(struct output *output, int64_t limit) {
    int64_t size = output->size;
    if (size <= MIN(limit, OUTPUT_INLINE_BYTES))
        return (struct output_snapshot){.size = size, .bytes = {size ? output->start : NULL, size}};
    return (struct output_snapshot){size, MIN(size, limit), .cut = size > limit || output->broken};
}

static bool read_header(int fd, struct header *header) {
    return pread(fd, header, sizeof *header, 0) == sizeof *header && header->limit > 0;
}

static int open_file(struct output_name name) {
    AUTO_FREE char *path = path_of(name);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    return fd < 0 ? -errno : fd;
}

struct output_snapshot output_inspect(struct output_name name) {
    struct output_snapshot found = {0};
    struct header header;
    struct stat status;
    int fd = open_file(name);
    if (fd < 0)
        return found;
    if (read_header(fd, &header) && fstat(fd, &status) == 0) {
        found.file_bytes = status.st_size - (off_t)sizeof header;
        found.cut = header.claimed > header.limit;
        found.size = found.cut ? header.claimed : found.file_bytes;
    }
    close(fd);
    return found;
}

static int64_t first_kept(struct header header, int64_t offset) {
    int64_t head = header.limit / 2;
    return offset < head ? offset : MAX(offset, header.claimed - (header.limit - head));
}

int output_read(struct output_name name, int64_t size, int64_t *offset, size_t room,
                struct buffer *out) {
    int fd = open_file(name), error = fd < 0 && fd != -ENOENT ? fd : 0;
    ssize_t got = 0;
    struct header header;
    while (fd >= 0 && read_header(fd, &header) && (*offset = first_kept(header, *offset)) < size) {
        size_t wanted = MIN(room, (size_t)(size - *offset));
        off_t place = locate(header.limit, *offset, &wanted);
        got = pread(fd, buffer_reserve(out, wanted), wanted, place);
        error = got < 0 ? -errno : 0;
        if (got <= 0 || (read_header(fd, &header) && first_kept(header, *offset) == *offset))
            break;
        got = 0;
    }
    if (fd >= 0)
        close(fd);
    if (got > 0)
        out->size += got;
    else if (!error)
        *offset = MAX(*offset, size); /* the rest was lost or dropped */
    return error;
}
