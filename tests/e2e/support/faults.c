/* Preloaded into the daemon to make the machine misbehave on demand. The test changes `struct
 * controls` through a shared file, named by $JOBPOOL_FAULTS; faults.py mirrors its layout. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <sqlite3.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

/* glibc's headers give parameters reserved names. */
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

enum {
    KILL = -1 /* in place of an errno: the process dies at this call */
};

struct fault {
    atomic_long skip, count, error, hits;
};

struct controls {
    struct fault store_write, store_sync, log_write, output_write, thread, process;
    atomic_long syncs_begun, syncs_allowed, sync_off, wall_shift;
};

static struct controls idle = {.syncs_allowed = LONG_MAX};
static struct controls *controls = &idle;

#define NEXT(function) ((__typeof__(&(function)))dlsym(RTLD_NEXT, #function))

__attribute__((constructor)) static void map_controls(void) {
    const char *path = getenv("JOBPOOL_FAULTS");
    if (!path)
        return;
    int fd = open(path, O_RDWR | O_CLOEXEC);
    controls = mmap(NULL, sizeof *controls, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (controls == MAP_FAILED)
        abort();
    close(fd);
}

/* Whether this call is to fail; if so, errno is set. */
static bool strikes(struct fault *fault) {
    if (fault->count <= 0 || fault->skip-- > 0)
        return false;
    fault->count--;
    fault->hits++;
    if (fault->error == KILL)
        kill(getpid(), SIGKILL);
    errno = (int)fault->error;
    return true;
}

static bool path_contains(int fd, const char *part) {
    char link[32], path[PATH_MAX] = {0};
    (void)snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    return readlink(link, path, sizeof path - 1) > 0 && strstr(path, part);
}

static bool strikes_file(struct fault *fault, int fd, const char *part) {
    return fault->count > 0 && path_contains(fd, part) && strikes(fault);
}

static bool write_fails(int fd) {
    return strikes_file(&controls->store_write, fd, "/jobs.db") ||
           strikes_file(&controls->log_write, fd, "/errors.jsonl") ||
           strikes_file(&controls->output_write, fd, "/output/");
}

ssize_t write(int fd, const void *data, size_t size) {
    return write_fails(fd) ? -1 : NEXT(write)(fd, data, size);
}

ssize_t writev(int fd, const struct iovec *parts, int count) {
    return write_fails(fd) ? -1 : NEXT(writev)(fd, parts, count);
}

ssize_t pwrite(int fd, const void *data, size_t size, off_t offset) {
    return write_fails(fd) ? -1 : NEXT(pwrite)(fd, data, size, offset);
}

ssize_t pwrite64(int fd, const void *data, size_t size, off64_t offset) {
    return pwrite(fd, data, size, offset);
}

static bool sync_fails(int fd) {
    if (!path_contains(fd, "/jobs.db"))
        return false;
    long number = ++controls->syncs_begun;
    while (number > controls->syncs_allowed)
        usleep(200);
    return strikes(&controls->store_sync);
}

int fsync(int fd) {
    return sync_fails(fd) ? -1 : NEXT(fsync)(fd);
}

int fdatasync(int fd) {
    return sync_fails(fd) ? -1 : NEXT(fdatasync)(fd);
}

static int ignore_synchronous(void *context, int action, const char *name, const char *value,
                              const char *database, const char *trigger) {
    (void)context, (void)value, (void)database, (void)trigger;
    return action == SQLITE_PRAGMA && !strcasecmp(name, "synchronous") ? SQLITE_IGNORE : SQLITE_OK;
}

/* With sync_off, the daemon behaves as if it had been written with synchronous=OFF. */
int sqlite3_open_v2(const char *path, sqlite3 **database, int flags, const char *vfs) {
    int result = NEXT(sqlite3_open_v2)(path, database, flags, vfs);
    if (result == SQLITE_OK && controls->sync_off) {
        NEXT(sqlite3_exec)(*database, "PRAGMA synchronous=OFF", NULL, NULL, NULL);
        NEXT(sqlite3_set_authorizer)(*database, ignore_synchronous, NULL);
    }
    return result;
}

int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
                   void *argument) {
    return strikes(&controls->thread) ? errno
                                      : NEXT(pthread_create)(thread, attributes, run, argument);
}

int posix_spawn(pid_t *pid, const char *path, const posix_spawn_file_actions_t *actions,
                const posix_spawnattr_t *attributes, char *const argv[], char *const envp[]) {
    return strikes(&controls->process)
               ? errno
               : NEXT(posix_spawn)(pid, path, actions, attributes, argv, envp);
}

int clock_gettime(clockid_t clock, struct timespec *now) {
    int result = NEXT(clock_gettime)(clock, now);
    if (result == 0 && clock == CLOCK_REALTIME)
        now->tv_sec += controls->wall_shift;
    return result;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
