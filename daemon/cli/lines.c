#include "daemon/cli/lines.h"

#include "proto/limits.h"

#include <errno.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    READ_BYTES = 64 * KIB,
    READ_AHEAD_BYTES = 4 * MIB,
};

static bool read_more(struct lines *lines) {
    struct buffer *pending = &lines->pending;
    buffer_drop_front(pending, lines->start);
    lines->searched -= lines->start;
    lines->start = 0;
    if (pending->size > LIMIT_REQUEST_BYTES)
        lines->complaint = "a line is longer than a request may be";
    if (lines->complaint || poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, 0) <= 0)
        return false;
    ssize_t size = read(STDIN_FILENO, buffer_reserve(pending, READ_BYTES), READ_BYTES);
    if (size < 0) {
        if (errno != EINTR && errno != EAGAIN)
            lines->complaint = strerror(errno);
        return false;
    }
    pending->size += size;
    lines->at_eof = size == 0;
    return true;
}

/* Text files come with CRLF, a BOM and lines of spaces. NUL-separated names are taken exactly. */
static struct slice tidy(const struct lines *lines, struct slice line) {
    if (lines->separator != '\n')
        return line;
    if (lines->number == 1 && line.size >= 3 && memcmp(line.data, "\xef\xbb\xbf", 3) == 0)
        line = (struct slice){line.data + 3, line.size - 3};
    line.size -= line.size && line.data[line.size - 1] == '\r';
    for (size_t i = 0; i < line.size; i++)
        if (line.data[i] != ' ' && line.data[i] != '\t')
            return line;
    return (struct slice){0};
}

bool lines_next(struct lines *lines, struct slice *line) {
    const struct buffer *pending = &lines->pending;
    while (!lines_finished(lines)) {
        size_t unsearched = pending->size - lines->searched;
        const char *end =
            unsearched ? memchr(pending->data + lines->searched, lines->separator, unsearched)
                       : NULL;
        if (!end && !lines->at_eof) {
            lines->searched = pending->size;
            if (!read_more(lines))
                break;
            continue;
        }
        size_t size = (end ? (size_t)(end - pending->data) : pending->size) - lines->start;
        lines->number++;
        *line = tidy(lines, (struct slice){pending->data + lines->start, size});
        size += end != NULL;
        lines->searched = lines->start += size;
        if (line->size)
            return true;
    }
    return false;
}

bool lines_finished(const struct lines *lines) {
    return lines->at_eof && lines->start == lines->pending.size;
}

int64_t lines_left(struct lines *lines) {
    const struct buffer *pending = &lines->pending;
    while (!lines->at_eof && pending->size - lines->start < READ_AHEAD_BYTES && read_more(lines))
        continue;
    int64_t count = 0;
    for (size_t at = lines->start; at < pending->size; at++)
        count += pending->data[at] == lines->separator || at + 1 == pending->size;
    struct stat file;
    if (lines->at_eof)
        return count;
    if (!count || fstat(STDIN_FILENO, &file) < 0 || !S_ISREG(file.st_mode))
        return -1;
    off_t unread = file.st_size - lseek(STDIN_FILENO, 0, SEEK_CUR);
    return count + count * unread / (off_t)(pending->size - lines->start);
}
