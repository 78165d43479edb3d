/* A worker's handle on one runner and the program that it is running, if any. */
#pragma once

#include "daemon/runner/launch.h"
#include "daemon/runner/runner_process.h"

/* A zeroed one is idle. It must not move once used. */
struct program {
    struct runner_process runner;
    bool running;              /* between program_start and program_finish */
    bool runner_is_new;        /* it was started for this program */
    bool takes_jobs;           /* it has JOBS_FD and REPLIES_FD */
    int fds[PROGRAM_FD_COUNT]; /* the daemon's ends of its pipes, by its numbers; or -1 */
    const struct task_config *task;
    char *name, *folder; /* for messages */
};

enum program_event {
    PROGRAM_REPLIED,  /* fds[REPLIES_FD] is readable */
    PROGRAM_HAS_ROOM, /* fds[JOBS_FD] is writable */
    PROGRAM_ENDED,
    PROGRAM_OVERDUE,
    PROGRAM_UNWANTED, /* should_stop is true */
};

/* False, with `outcome` filled in, if the order could not be sent. */
bool program_start(struct program *program, const struct launch *launch,
                   struct run_outcome *outcome);

/* Passes on output until the next event; output written before that event has been passed on.
 * With `request` NULL it drops the output. */
enum program_event program_wait(struct program *program, const struct run_request *request,
                                int64_t deadline, bool want_room);
/* Returns once it has replied, written or ended, and takes none of that in. */
void program_await_any_sign(const struct program *program, int64_t patience);

enum program_ending {
    ENDING_OWN,       /* it ended by itself */
    ENDING_EXPLAINED, /* it was stopped, could not start, ran out of memory or lost its runner */
    ENDING_UNORDERED, /* its runner had died while idle: start it again */
};

/* Stops the program unless `event` is PROGRAM_ENDED, and waits until its tree is gone. Fills in
 * `outcome` as for a command. */
enum program_ending program_finish(struct program *program, const struct run_request *request,
                                   enum program_event event, struct run_outcome *outcome);

/* Starts a program and waits for its end, within the task's timeout. */
void program_run(struct program *program, const struct launch *launch,
                 const struct run_request *request, struct run_outcome *outcome);

/* Ends the runner of an idle program. */
void program_release(struct program *program);

int64_t program_deadline(const struct task_config *task);
