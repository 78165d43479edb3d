#include "daemon/runner/spawn.h"

#include "daemon/runner/cgroup.h"
#include "daemon/runner/descriptors.h"

#include <errno.h>
#include <grp.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

static char *take_string(char **at) {
    char *string = *at;
    *at += strlen(string) + 1;
    return string;
}

static char **take_strings(char **at, size_t count) {
    char **strings = xcalloc(count + 1, sizeof *strings);
    for (size_t i = 0; i < count; i++)
        strings[i] = take_string(at);
    return strings;
}

bool spawn_receive(struct spawn *spawn) {
    *spawn = (struct spawn){0};
    memset(spawn->fds, -1, sizeof spawn->fds);
    struct order *order = &spawn->order;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof spawn->fds)];
    struct msghdr message = {.msg_iov = &(struct iovec){order, sizeof *order},
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = sizeof control};
    if (recvmsg(RUNNER_SOCKET_FD, &message, MSG_CMSG_CLOEXEC) != sizeof *order ||
        message.msg_flags & MSG_CTRUNC)
        return false;
    if (order->stop)
        return true;

    const int *received = (const int *)CMSG_DATA((struct cmsghdr *)control);
    for (int number = 0; number < PROGRAM_FD_COUNT; number++)
        if (order->fd_mask & 1U << number)
            spawn->fds[number] = *received++;
    spawn->payload = xmalloc(order->size);
    if (!fd_read_exactly(RUNNER_SOCKET_FD, spawn->payload, order->size))
        return false;
    spawn->groups = (const gid_t *)spawn->payload;
    char *at = spawn->payload + order->group_count * sizeof(gid_t);
    spawn->program = take_string(&at);
    spawn->folder = take_string(&at);
    spawn->cgroup_parent = take_string(&at);
    spawn->words = take_strings(&at, order->word_count);
    spawn->variables = take_strings(&at, order->variable_count);
    return true;
}

void spawn_clear(struct spawn *spawn) {
    for (int number = 0; number < PROGRAM_FD_COUNT; number++)
        fd_close(&spawn->fds[number]);
    free(spawn->payload);
    free(spawn->words);
    free(spawn->variables);
}

/* Returns only on failure, with the step that failed. */
static enum start_step become_program(const struct spawn *spawn) {
    const struct order *order = &spawn->order;
    if (order->max_memory && !cgroup_join(spawn->cgroup_parent, getppid()))
        return STEP_CGROUP;
    /* They came in this order, each above its number, so none overwrites one still to be moved. */
    for (int number = 0; number < PROGRAM_FD_COUNT; number++)
        if (spawn->fds[number] >= 0 && dup2(spawn->fds[number], number) < 0)
            return STEP_PROCESS;
    sigset_t none;
    sigemptyset(&none);
    if (setpgid(0, 0) < 0 || sigprocmask(SIG_SETMASK, &none, NULL) < 0 ||
        (order->fd_limit.rlim_max && setrlimit(RLIMIT_NOFILE, &order->fd_limit) < 0))
        return STEP_PROCESS;
    if (order->change_user && (setgroups(order->group_count, spawn->groups) < 0 ||
                               setgid(order->gid) < 0 || setuid(order->uid) < 0))
        return STEP_USER;
    /* The last resort, should the runner and the daemon be killed together. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (chdir(spawn->folder) < 0)
        return STEP_FOLDER;
    execvpe(spawn->program, spawn->words, spawn->variables);
    return STEP_EXEC;
}

static __attribute__((noinline)) pid_t create_child(const struct spawn *spawn,
                                                    struct report *report) {
    /* vfork is much the faster, but another user or cgroup must not share the runner's memory. */
    // NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork)
    pid_t pid = spawn->order.change_user || spawn->order.max_memory ? fork() : vfork();
    if (pid == 0) {
        report->step = become_program(spawn);
        report->error = errno;
        _exit(127);
    }
    // NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork)
    if (pid < 0)
        *report = (struct report){.error = errno, .step = STEP_PROCESS};
    else
        setpgid(pid, pid); /* after a fork, an order to stop may come before the child does this */
    return pid;
}

pid_t spawn_start(const struct spawn *spawn, struct report *report) {
    int64_t max_memory = spawn->order.max_memory;
    if (max_memory && !cgroup_create(spawn->cgroup_parent, getpid(), max_memory)) {
        *report = (struct report){.error = errno, .step = STEP_CGROUP};
        return -1;
    }
    /* execvpe searches the PATH of `environ`, which must be the job's. */
    char **own = environ;
    environ = spawn->variables;
    pid_t pid = create_child(spawn, report);
    environ = own;
    return pid;
}
