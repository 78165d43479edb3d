#include "daemon/cli/job_input.h"

#include "daemon/cli/session.h"
#include "proto/limits.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    SILENT_PIPE_MS = 1000
};

static void read_all(int descriptor, const char *name, struct buffer *input) {
    ssize_t size;
    while ((size = read(descriptor, buffer_reserve(input, MIB), MIB)) != 0) {
        if (size < 0 && errno != EAGAIN)
            cli_fail(STATUS_OTHER, "cannot read %s: %s", name, strerror(errno));
        if (size < 0)
            poll(&(struct pollfd){descriptor, POLLIN, 0}, 1, -1);
        else if ((input->size += size) > LIMIT_REQUEST_BYTES)
            cli_fail(STATUS_USAGE,
                     "%s is larger than a request's limit of %d MiB; pass a file's path as an "
                     "argument instead, or --no-stdin if the job needs no input",
                     name, LIMIT_REQUEST_BYTES / MIB);
    }
}

void job_input_read_file(const char *path, struct buffer *input) {
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        cli_fail(STATUS_USAGE, "cannot open %s: %s", path, strerror(errno));
    read_all(descriptor, path, input);
    close(descriptor);
}

void job_input_read_stdin(struct buffer *input) {
    read_all(STDIN_FILENO, "standard input", input);
}

static bool is_file(const char *path, const struct stat *file) {
    struct stat other;
    return stat(path, &other) == 0 && other.st_dev == file->st_dev && other.st_ino == file->st_ino;
}

static bool parent_is_a_shell(void) {
    AUTO_FREE char *link = xasprintf("/proc/%d/exe", getppid());
    char program[PATH_MAX];
    ssize_t size = readlink(link, program, sizeof program);
    return size > 2 && memcmp(program + size - 2, "sh", 2) == 0;
}

/* sshd, and a program that starts children with a pipe or a socket by default, keep the writing end
 * open for as long as the child lives. In a pipeline, the writer is another process. */
static bool may_never_end(const struct stat *pipe) {
    AUTO_FREE char *pattern = xasprintf("/proc/%d/fd/*", getppid());
    glob_t found = {0};
    bool may = S_ISSOCK(pipe->st_mode) || glob(pattern, GLOB_NOSORT, NULL, &found) != 0;
    struct stat link;
    for (size_t i = 0; i < found.gl_pathc && !may; i++)
        may = is_file(found.gl_pathv[i], pipe) && lstat(found.gl_pathv[i], &link) == 0 &&
              link.st_mode & S_IWUSR;
    globfree(&found);
    return may;
}

static int poll_stdin(int timeout_ms) {
    struct pollfd ready = {STDIN_FILENO, POLLIN, 0};
    poll(&ready, 1, timeout_ms);
    return ready.revents;
}

static void read_pipe_if_meant(const struct stat *pipe, struct buffer *input) {
    AUTO_FREE char *parents = xasprintf("/proc/%d/fd/0", getppid());
    if (is_file(parents, pipe) || (access(parents, F_OK) < 0 && errno != ENOENT)) {
        /* It may be the list of a `while read` loop. Under a wrapper such as sudo it may as well be
         * meant for the job, which must not go without it unnoticed. */
        if (poll_stdin(0) & POLLIN && !parent_is_a_shell())
            cli_warn("standard input may be the caller's, so the job does not get it; "
                     "pass --stdin or --no-stdin");
    } else if (!poll_stdin(SILENT_PIPE_MS) && may_never_end(pipe)) {
        cli_warn("nothing came on standard input, so the job gets none; "
                 "pass --stdin or --no-stdin");
    } else {
        job_input_read_stdin(input);
    }
}

void job_input_read_if_meant(struct buffer *input) {
    struct stat file;
    if (fstat(STDIN_FILENO, &file) < 0)
        return;
    if (S_ISFIFO(file.st_mode) || S_ISSOCK(file.st_mode)) {
        read_pipe_if_meant(&file, input);
    } else if (S_ISREG(file.st_mode) && lseek(STDIN_FILENO, 0, SEEK_CUR) == 0) {
        /* A loop over the file would have read a line already. The next reader finds it whole. */
        job_input_read_stdin(input);
        lseek(STDIN_FILENO, 0, SEEK_SET);
    }
}
