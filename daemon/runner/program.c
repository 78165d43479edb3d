#include "daemon/runner/program.h"

#include "config/units.h"
#include "daemon/base/clock.h"
#include "daemon/runner/descriptors.h"
#include "daemon/runner/outcome.h"
#include "proto/limits.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/wait.h>
#include <unistd.h>

static void close_all(int fds[PROGRAM_FD_COUNT]) {
    for (int number = 0; number < PROGRAM_FD_COUNT; number++)
        fd_close(&fds[number]);
}

static bool open_pipe(struct program *program, int theirs[], int number) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return false;
    bool they_read = number == JOBS_FD;
    program->fds[number] = ends[they_read];
    theirs[number] = ends[!they_read];
    /* Opening /dev/stdout checks the pipe's owner. */
    const struct task_user *user = program->task->user;
    return fcntl(program->fds[number], F_SETFL, O_NONBLOCK) == 0 &&
           (!user || fchown(ends[0], user->uid, -1) == 0);
}

static bool lend(int fd, int *copy) {
    return fd < 0 || (*copy = fcntl(fd, F_DUPFD_CLOEXEC, 0)) >= 0;
}

/* Each program gets new pipes, so nothing that an earlier one did to its own can reach it. Stdin is
 * a file, which needs no feeding and so cannot deadlock with the output. */
static bool open_descriptors(struct program *program, const struct launch *launch, int theirs[]) {
    return open_pipe(program, theirs, STDOUT_FILENO) && open_pipe(program, theirs, STDERR_FILENO) &&
           (!launch->takes_jobs ||
            (open_pipe(program, theirs, JOBS_FD) && open_pipe(program, theirs, REPLIES_FD))) &&
           (!launch->input.data ||
            (theirs[STDIN_FILENO] = fd_sealed_copy("stdin", launch->input)) >= 0) &&
           lend(launch->plugin_fd, &theirs[PLUGIN_FD]) && lend(launch->burst_fd, &theirs[BURST_FD]);
}

static bool send_order(int socket, const struct launch *launch, const int theirs[]) {
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(PROGRAM_FD_COUNT * sizeof(int))] = {0};
    struct cmsghdr *rights = (struct cmsghdr *)control;
    unsigned mask = 0, count = 0;
    for (int number = 0; number < PROGRAM_FD_COUNT; number++) {
        if (theirs[number] >= 0) {
            mask |= 1U << number;
            ((int *)CMSG_DATA(rights))[count++] = theirs[number];
        }
    }
    *rights = (struct cmsghdr){.cmsg_len = CMSG_LEN(count * sizeof(int)),
                               .cmsg_level = SOL_SOCKET,
                               .cmsg_type = SCM_RIGHTS};
    AUTO_BUFFER struct buffer order = {0};
    launch_write_order(launch, mask, &order);
    struct msghdr message = {.msg_iov = &(struct iovec){order.data, order.size},
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = CMSG_SPACE(count * sizeof(int))};
    ssize_t sent = TEMP_FAILURE_RETRY(sendmsg(socket, &message, MSG_NOSIGNAL));
    return sent >= 0 && fd_write_all(socket, order.data + sent, order.size - sent);
}

static bool order_start(struct program *program, const struct launch *launch, const int theirs[]) {
    for (;;) {
        program->runner_is_new = !program->runner.pid;
        if (program->runner_is_new && !runner_process_start(&program->runner))
            return false;
        if (send_order(program->runner.socket, launch, theirs))
            return true;
        int error = errno == EPIPE || errno == ECONNRESET ? EAGAIN : errno;
        runner_process_end(&program->runner);
        errno = error;
        if (program->runner_is_new)
            return false;
    }
}

bool program_start(struct program *program, const struct launch *launch,
                   struct run_outcome *outcome) {
    int theirs[PROGRAM_FD_COUNT];
    memset(theirs, -1, sizeof theirs);
    memset(program->fds, -1, sizeof program->fds);
    program->task = launch->task;
    program->takes_jobs = launch->takes_jobs;
    program->running =
        open_descriptors(program, launch, theirs) && order_start(program, launch, theirs);
    close_all(theirs);
    if (!program->running) {
        outcome_not_started(outcome, errno, "cannot start a process");
        close_all(program->fds);
        return false;
    }
    program->name = xstrdup(launch->program);
    program->folder = xstrdup(launch->folder);
    return true;
}

/* With `all`, everything that the pipe holds now; what a busy writer adds meanwhile can wait. */
static void pass_output(struct program *program, const struct run_request *request, int number,
                        bool all) {
    char data[64 * KIB];
    int left = 1;
    if (all)
        ioctl(program->fds[number], FIONREAD, &left);
    do {
        ssize_t count = read(program->fds[number], data, sizeof data);
        if (count == 0)
            fd_close(&program->fds[number]);
        if (count <= 0)
            return;
        if (request)
            request->output(request->context, number == STDOUT_FILENO ? RUN_STDOUT : RUN_STDERR,
                            (struct slice){data, count});
        left -= count;
    } while (left > 0);
}

static bool is_unwanted(const struct run_request *request) {
    eventfd_t count;
    eventfd_read(request->wake_fd, &count);
    return request->should_stop(request->context);
}

static enum program_event wait_for(struct program *program, const struct run_request *request,
                                   int64_t deadline, int room_fd, int wake_fd) {
    for (;;) {
        /* poll looks in this order, so what was written before an end or a reply shows with it. */
        struct pollfd watched[] = {
            {program->runner.socket, POLLIN, 0},
            {program->fds[REPLIES_FD], POLLIN, 0},
            {program->fds[STDOUT_FILENO], POLLIN, 0},
            {program->fds[STDERR_FILENO], POLLIN, 0},
            {wake_fd, POLLIN, 0},
            {room_fd, POLLOUT, 0},
        };
        int64_t left = deadline == FOREVER ? FOREVER : deadline - clock_monotonic();
        struct timespec wait = clock_timespec(MAX(left, 0));
        if (ppoll(watched, ARRAY_SIZE(watched), deadline == FOREVER ? NULL : &wait, NULL) < 0)
            continue;
        bool ended = watched[0].revents, replied = watched[1].revents & POLLIN;
        if (watched[1].revents && !replied)
            fd_close(&program->fds[REPLIES_FD]);
        if (watched[2].revents)
            pass_output(program, request, STDOUT_FILENO, ended || replied || left <= 0);
        if (watched[3].revents)
            pass_output(program, request, STDERR_FILENO, ended || replied || left <= 0);
        if (replied)
            return PROGRAM_REPLIED;
        if (ended)
            return PROGRAM_ENDED;
        if (request && watched[4].revents && is_unwanted(request))
            return PROGRAM_UNWANTED;
        if (left <= 0)
            return PROGRAM_OVERDUE;
        if (watched[5].revents)
            return PROGRAM_HAS_ROOM;
    }
}

enum program_event program_wait(struct program *program, const struct run_request *request,
                                int64_t deadline, bool want_room) {
    return wait_for(program, request, deadline, want_room ? program->fds[JOBS_FD] : -1,
                    request ? request->wake_fd : -1);
}

void program_await_any_sign(const struct program *program, int64_t patience) {
    struct pollfd watched[] = {
        {program->runner.socket, POLLIN, 0},
        {program->fds[REPLIES_FD], POLLIN, 0},
        {program->fds[STDOUT_FILENO], POLLIN, 0},
        {program->fds[STDERR_FILENO], POLLIN, 0},
    };
    struct timespec wait = clock_timespec(patience);
    ppoll(watched, ARRAY_SIZE(watched), &wait, NULL);
}

static void explain_failed_start(const struct program *program, const struct report *report,
                                 struct run_outcome *outcome) {
    const char *name = program->name;
    int error = report->error;
    if (report->step == STEP_PROCESS)
        outcome_not_started(outcome, error, "cannot start a process");
    else if (report->step == STEP_CGROUP)
        outcome_not_started(outcome, error, "cannot apply max_memory");
    else if (report->step == STEP_USER)
        outcome_not_started(outcome, error, "cannot become user %s", program->task->user->name);
    else if (report->step == STEP_FOLDER)
        outcome_not_started(outcome, error, "cannot enter the working directory %s",
                            program->folder);
    else if (error == ENOENT && !strchr(name, '/'))
        outcome_fail(outcome, RUN_SPAWN, "cannot run %s: not found in the job's PATH", name);
    else if (error == ENOENT && name[0] == '/' && access(name, F_OK) == 0)
        outcome_not_started(outcome, error, "cannot run the interpreter that %s names", name);
    else
        outcome_not_started(outcome, error, "cannot run %s", name);
}

static enum program_ending explain_report(const struct program *program,
                                          const struct report *report, enum program_event event,
                                          struct run_outcome *outcome) {
    if (report->error && !report->out_of_memory) {
        explain_failed_start(program, report, outcome);
        return ENDING_EXPLAINED;
    }
    int status = report->wait_status;
    outcome->exit_code = WIFEXITED(status) ? WEXITSTATUS(status) : -1;
    outcome->signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    AUTO_BUFFER struct buffer text = {0};
    /* One that takes jobs may go because its pipes were closed, before the order to stop reaches
     * it. */
    bool stopped = report->stopped || (program->takes_jobs && event != PROGRAM_ENDED);
    if (stopped && event == PROGRAM_OVERDUE) {
        units_format_duration(program->task->timeout, &text);
        outcome_fail(outcome, RUN_TIMEOUT, "timed out after %s", buffer_text(&text));
    } else if (stopped) {
        outcome_stopped(outcome);
    } else if (report->out_of_memory) {
        units_format_size(program->task->max_memory, &text);
        outcome_fail(outcome, RUN_OOM, "ran out of memory (max_memory is %s)", buffer_text(&text));
    } else {
        if (status != 0) {
            outcome_describe_status(status, &text);
            outcome_fail(outcome, WIFEXITED(status) ? RUN_EXIT : RUN_SIGNAL, "%s",
                         buffer_text(&text));
        }
        return ENDING_OWN;
    }
    return ENDING_EXPLAINED;
}

static enum program_ending bury_runner(struct program *program, const struct run_request *request,
                                       bool order_unread, struct run_outcome *outcome) {
    int status = runner_process_end(&program->runner);
    for (int number = STDOUT_FILENO; number <= STDERR_FILENO; number++)
        if (program->fds[number] >= 0)
            pass_output(program, request, number, true);
    if (order_unread && !program->runner_is_new)
        return ENDING_UNORDERED;
    /* A new runner that dies before its first order is no fault of the job's. */
    AUTO_BUFFER struct buffer text = {0};
    outcome_describe_status(status, &text);
    outcome_fail(outcome, order_unread ? RUN_NO_RESOURCES : RUN_CRASH,
                 "the job's runner process %s", buffer_text(&text));
    outcome->signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    return ENDING_EXPLAINED;
}

enum program_ending program_finish(struct program *program, const struct run_request *request,
                                   enum program_event event, struct run_outcome *outcome) {
    if (event != PROGRAM_ENDED) {
        send(program->runner.socket, &(struct order){.stop = true}, sizeof(struct order),
             MSG_NOSIGNAL);
        kill(program->runner.pid, SIGCONT); /* the job may have stopped its parent */
        fd_close(&program->fds[JOBS_FD]);
        fd_close(&program->fds[REPLIES_FD]);
        wait_for(program, request, FOREVER, -1, -1);
    }
    struct report report;
    enum program_ending ending;
    if (fd_read_exactly(program->runner.socket, &report, sizeof report))
        ending = explain_report(program, &report, event, outcome);
    else /* A socket is reset, not just closed, when its peer dies with data unread. */
        ending =
            bury_runner(program, request, errno == ECONNRESET && event == PROGRAM_ENDED, outcome);
    close_all(program->fds);
    free(program->name);
    free(program->folder);
    program->running = false;
    return ending;
}

int64_t program_deadline(const struct task_config *task) {
    return task->timeout ? clock_after(clock_monotonic(), task->timeout) : FOREVER;
}

void program_run(struct program *program, const struct launch *launch,
                 const struct run_request *request, struct run_outcome *outcome) {
    int64_t deadline = program_deadline(launch->task);
    while (program_start(program, launch, outcome)) {
        enum program_event event = program_wait(program, request, deadline, false);
        if (program_finish(program, request, event, outcome) != ENDING_UNORDERED)
            return;
    }
}

void program_release(struct program *program) {
    if (program->runner.pid)
        runner_process_end(&program->runner);
}
