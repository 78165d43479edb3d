/* A runner starts the programs that the daemon orders, one at a time, and reports each when its
 * whole tree is gone. As a subreaper with one program, it knows that moment without a search: it
 * is when it has no children. */
#include "daemon/runner/supervisor.h"

#include "daemon/base/clock.h"
#include "daemon/runner/cgroup.h"
#include "daemon/runner/descriptors.h"
#include "daemon/runner/spawn.h"
#include "daemon/runner/tree.h"

#include <err.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

/* Most trees end by themselves within this time, which spares a search of /proc, and lets the
 * `tee` of `exec > >(tee log)` finish its work. */
#define SETTLE_TIME (100 * MILLISECOND)
/* The most grace that a tree gets once the daemon is dead: its successor is waiting. */
#define ORPHAN_GRACE (250 * MILLISECOND)

struct supervision {
    pid_t main;            /* 0 once reaped */
    pid_t signalled_group; /* or 0 */
    int64_t term_at, kill_at, kill_interval;
    bool daemon_gone;
    struct report *report;
};

/* Whether any child is left. */
static bool reap(struct supervision *job) {
    int status;
    pid_t pid;
    while ((pid = waitpid(-1, &status, WNOHANG | __WALL)) > 0) {
        if (pid == job->main) {
            job->main = 0;
            job->report->wait_status = status;
        }
    }
    return pid == 0;
}

static void signal_descendants(int signal, pid_t spared_group) {
    AUTO_FREE struct process *found = NULL;
    ssize_t count = tree_list(NULL, NULL, &found);
    for (ssize_t i = 0; i < count; i++)
        if (found[i].group != spared_group && tree_signal(&found[i], signal) && signal == SIGTERM)
            tree_signal(&found[i], SIGCONT);
}

/* The group's number is safe to use only while its leader is an unreaped child. */
static void signal_group(const struct supervision *job, int signal) {
    if (job->main > 0)
        kill(-job->main, signal);
}

static void stop(struct supervision *job, int64_t grace) {
    int64_t now = clock_monotonic();
    if (job->kill_at == FOREVER) {
        job->report->stopped = true;
        signal_group(job, SIGTERM);
        signal_group(job, SIGCONT);
        job->signalled_group = job->main;
        job->term_at = now + MIN(SETTLE_TIME, grace / 2);
    }
    job->kill_at = MIN(job->kill_at, clock_after(now, MIN(grace, FOREVER / 2)));
}

static void send_due_signals(struct supervision *job) {
    int64_t now = clock_monotonic();
    if (now >= job->kill_at) {
        signal_group(job, SIGKILL);
        signal_descendants(SIGKILL, 0);
        /* Again and again, for a process that forked during the search. */
        job->kill_interval = MIN(2 * job->kill_interval, SECOND);
        job->kill_at = now + job->kill_interval;
        job->term_at = FOREVER;
    } else if (now >= job->term_at) {
        signal_descendants(SIGTERM, job->signalled_group);
        job->term_at = FOREVER;
    }
}

static void supervise(struct supervision *job, int child_events, int64_t grace) {
    for (;;) {
        struct pollfd watched[] = {{child_events, POLLIN, 0},
                                   {job->daemon_gone ? -1 : RUNNER_SOCKET_FD, POLLIN, 0}};
        int64_t due = MIN(job->term_at, job->kill_at), now = clock_monotonic();
        struct timespec wait = clock_timespec(MAX(due - now, 0));
        ppoll(watched, ARRAY_SIZE(watched), due == FOREVER ? NULL : &wait, NULL);

        struct signalfd_siginfo event;
        if (watched[0].revents)
            fd_read_exactly(child_events, &event, sizeof event);
        if (!reap(job))
            return;
        if (!job->main && job->kill_at == FOREVER) {
            job->term_at = clock_monotonic() + SETTLE_TIME;
            job->kill_at = job->term_at + MIN(grace, FOREVER / 2);
        }
        if (watched[1].revents) {
            struct order order;
            job->daemon_gone = !fd_read_exactly(RUNNER_SOCKET_FD, &order, sizeof order);
            stop(job, job->daemon_gone ? MIN(grace, ORPHAN_GRACE) : grace);
        }
        send_due_signals(job);
    }
}

static void run(const struct spawn *spawn, int child_events, struct report *report) {
    memset(report, 0, sizeof *report);
    struct supervision job = {.main = spawn_start(spawn, report),
                              .term_at = FOREVER,
                              .kill_at = FOREVER,
                              .kill_interval = 5 * MILLISECOND,
                              .report = report};
    if (job.main > 0)
        supervise(&job, child_events, spawn->order.kill_grace);
    if (spawn->order.max_memory)
        report->out_of_memory = cgroup_remove(spawn->cgroup_parent, getpid());
    fd_write_all(RUNNER_SOCKET_FD, report, sizeof *report);
}

void supervisor_main(void) {
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGCHLD);
    int child_events = signalfd(-1, &blocked, SFD_CLOEXEC);
    sigaddset(&blocked, SIGPIPE);
    struct report *report =
        mmap(NULL, sizeof *report, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (child_events < 0 || report == MAP_FAILED || sigprocmask(SIG_BLOCK, &blocked, NULL) < 0 ||
        prctl(PR_SET_CHILD_SUBREAPER, 1) < 0 || fcntl(RUNNER_SOCKET_FD, F_SETFD, FD_CLOEXEC) < 0 ||
        fcntl(RUNNER_LOCK_FD, F_SETFD, FD_CLOEXEC) < 0)
        err(EXIT_FAILURE, "cannot start");
    prctl(PR_SET_PDEATHSIG, SIGCONT); /* a stopped runner would miss the daemon's death */

    for (bool ordered = true; ordered;) {
        struct spawn spawn;
        ordered = spawn_receive(&spawn);
        if (ordered && !spawn.order.stop)
            run(&spawn, child_events, report);
        /* The pipes stayed open until now, so that their closing does not wake the worker early. */
        spawn_clear(&spawn);
    }
    prctl(PR_SET_PDEATHSIG, 0); /* it would undo the stop that LeakSanitizer makes at exit */
    exit(EXIT_SUCCESS);
}
