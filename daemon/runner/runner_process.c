#include "daemon/runner/runner_process.h"

#include "daemon/base/clock.h"
#include "daemon/base/log.h"
#include "daemon/runner/cgroup.h"
#include "daemon/runner/descriptors.h"
#include "daemon/runner/tree.h"
#include "daemon/runner/wire.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <sys/file.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>
#include <utlist.h>

#define LOCK_PATIENCE (60 * SECOND)

static int lock_fd = -1;
/* Held from before a runner exists until it is listed, so that a sweep never takes it for an
 * orphan; and for each round of a sweep, so that only one thread reaps orphans. */
static pthread_mutex_t family_mutex = PTHREAD_MUTEX_INITIALIZER;
static struct runner_process *runners;

bool runner_lock_take(const char *state_dir, struct buffer *error) {
    AUTO_FREE char *path = xasprintf("%s/runners.lock", state_dir);
    AUTO_CLOSE int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    int64_t start = clock_monotonic();
    bool told = false;
    while (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) < 0) {
        int64_t waited = clock_monotonic() - start;
        if (errno != EWOULDBLOCK) {
            fd_close(&fd);
        } else if (waited > LOCK_PATIENCE) {
            buffer_printf(error,
                          "jobs of an earlier daemon will not end; `fuser -v %s` shows the "
                          "runners that wait for them",
                          path);
            return false;
        } else if (waited > SECOND && !told) {
            log_info("waiting for the jobs of an earlier daemon to end");
            told = true;
        } else {
            usleep(2 * MILLISECOND);
        }
    }
    /* Above the numbers that a new runner's descriptors are moved to. */
    lock_fd = fd < 0 ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, RUNNER_LOCK_FD + 1);
    if (lock_fd < 0)
        buffer_printf(error, "cannot lock %s: %m", path);
    return lock_fd >= 0;
}

void runner_lock_release(void) {
    fd_close(&lock_fd);
}

static int spawn_runner(int socket, pid_t *pid) {
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    bool planned =
        !posix_spawn_file_actions_adddup2(&actions, socket, RUNNER_SOCKET_FD) &&
        !posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0) &&
        !posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0) &&
        !posix_spawn_file_actions_adddup2(&actions, lock_fd < 0 ? STDIN_FILENO : lock_fd,
                                          RUNNER_LOCK_FD) &&
        !posix_spawn_file_actions_addclosefrom_np(&actions, RUNNER_LOCK_FD + 1) &&
        !posix_spawn_file_actions_addchdir_np(&actions, "/");

    sigset_t none, all;
    sigemptyset(&none);
    memset(&all, 0xff, sizeof all); /* sigfillset omits glibc's two, which would stay ignored */
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

    char *words[] = {RUNNER_NAME, NULL};
    int error =
        planned ? posix_spawn(pid, OWN_BINARY, &actions, &attributes, words, environ) : ENOMEM;
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return error;
}

bool runner_process_start(struct runner_process *runner) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return false;
    pid_t pid = 0;
    runner->started = tree_now();
    pthread_mutex_lock(&family_mutex);
    int error = spawn_runner(ends[1], &pid);
    if (!error) {
        runner->pid = pid;
        DL_APPEND(runners, runner);
    }
    pthread_mutex_unlock(&family_mutex);
    close(ends[1]);
    runner->socket = ends[0];
    if (error)
        fd_close(&runner->socket);
    errno = error;
    return !error;
}

/* The daemon may have other children, from before its exec, such as the reader in
 * `jobpoold 2> >(logger)`. Unlike a runner's orphan, those are older or in the daemon's session. */
static bool is_orphan(const struct process *child, void *dead_runner) {
    const struct runner_process *live, *dead = dead_runner;
    DL_SEARCH_SCALAR(runners, live, pid, child->pid);
    return !live && child->started >= dead->started && child->session != getsid(0);
}

/* Whether the tree is gone. Its top processes are the daemon's children until they are reaped here,
 * so even a search that races with forks and exits finds something while anything is left. */
static bool sweep_orphans(struct runner_process *dead) {
    AUTO_FREE struct process *found = NULL;
    pthread_mutex_lock(&family_mutex);
    ssize_t count = tree_list(is_orphan, dead, &found);
    for (ssize_t i = 0; i < count; i++)
        if (tree_signal(&found[i], SIGKILL) && found[i].parent == getpid())
            waitpid(found[i].pid, NULL, WNOHANG | __WALL);
    pthread_mutex_unlock(&family_mutex);
    return count == 0;
}

int runner_process_end(struct runner_process *runner) {
    kill(runner->pid, SIGCONT);
    /* Not just close: a runner that another thread is starting may still hold a copy. */
    shutdown(runner->socket, SHUT_RDWR);
    fd_close(&runner->socket);
    int status = 0;
    TEMP_FAILURE_RETRY(waitpid(runner->pid, &status, 0));
    pthread_mutex_lock(&family_mutex);
    DL_DELETE(runners, runner);
    pthread_mutex_unlock(&family_mutex);
    if (status != 0) {
        for (int64_t pause = MILLISECOND; !sweep_orphans(runner); pause = MIN(2 * pause, SECOND))
            usleep(pause);
        if (cgroup_parent())
            cgroup_remove(cgroup_parent(), runner->pid);
    }
    runner->pid = 0;
    return status;
}
