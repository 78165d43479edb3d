/* Runs one attempt of a job on the calling thread, through that thread's runner processes. */
#pragma once

#include "config/config.h"

enum run_stream {
    RUN_STDOUT,
    RUN_STDERR
};

enum {
    RUN_MOST_FOLLOWERS = 31
};

/* Jobs of the same task, without stdin, that may start right after this one. */
struct run_followers {
    size_t count, most;
    size_t room; /* for their args, less RUN_FOLLOWER_OVERHEAD for each */
    struct run_follower {
        int64_t job_id;
        struct slice args;
    } jobs[RUN_MOST_FOLLOWERS];
};

enum {
    RUN_FOLLOWER_OVERHEAD = 40
};

struct run_request {
    const struct task_config *task;
    int64_t job_id;
    int attempt;
    struct slice args;  /* from arguments_check; followed by a NUL */
    struct slice input; /* the job's stdin; may be absent */
    const char *cwd;    /* the submitter's, for `cwd: caller`; or NULL */

    void *context;
    /* Output, in order, on the calling thread. All of it comes before runner_run returns. */
    void (*output)(void *context, enum run_stream stream, struct slice data);
    /* Whether the job is to be ended. Once true, it stays true. */
    bool (*should_stop)(void *context);
    /* A non-blocking eventfd, written after should_stop turns true. The runner reads it when it is
     * readable; it may also be readable for no reason. Unused for an in_process plugin. */
    int wake_fd;

    /* Optional, for a plugin host that answers quickly: find first attempts to send along, and
     * later learn how many of them have begun. The thread must pass exactly those to runner_run
     * next, with the same task, even if they are to stop. */
    void (*find_followers)(void *context, struct run_followers *followers);
    void (*keep_followers)(void *context, size_t count);
    bool is_follower;
};

enum run_status {
    RUN_SUCCEEDED,
    RUN_EXIT,
    RUN_SIGNAL,
    RUN_TIMEOUT,
    RUN_SPAWN,
    RUN_OOM,
    RUN_ERROR,        /* reported by a plugin or resident task */
    RUN_CRASH,        /* the process that hosted the job died: the worker's uncaught exception */
    RUN_STOPPED,      /* ended because of should_stop */
    RUN_NO_RESOURCES, /* not started, for lack of descriptors, processes or memory: try again */
};

struct run_outcome {
    enum run_status status;
    int exit_code;   /* -1 unless a command exited */
    int signal;      /* 0 unless a signal ended it */
    char *message;   /* for people; NULL on success */
    char *backtrace; /* lines, or NULL */
    char *result;    /* compact, valid JSON on one line, or NULL */
};

void run_outcome_clear(struct run_outcome *outcome);

/* main() starts with this. In a runner process it never returns. */
void runner_main_if_asked(int argc, char **argv);

/* Once, before any thread starts. Makes the daemon a subreaper, and returns only when the runners
 * of an earlier daemon on `state_dir` have ended their jobs. */
bool runner_system_start(const char *state_dir, struct buffer *error);
/* Before a config comes into use, at start-up or reload: takes private copies of its plugins and
 * checks that they load and have the functions named. Logs a warning for each `max_memory` that
 * cannot be enforced. On failure the configs prepared earlier are unaffected. */
bool runner_system_prepare(struct config *config, struct buffer *error);
/* After the last runner_set_free. */
void runner_system_stop(void);

/* One worker's runner processes, started on first need. Only that worker's thread uses it. */
struct runner_set;
struct runner_set *runner_set_new(void);
/* Ends them and waits until they are gone. */
void runner_set_free(struct runner_set *runners);

/* Returns when the job and everything it started have ended. It enforces the task's timeout, except
 * for an in_process plugin, which can only be asked through should_stop. */
void runner_run(struct runner_set *runners, const struct run_request *request,
                struct run_outcome *outcome);
