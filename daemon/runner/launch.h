/* What to start for a task: the program, its words and its environment. */
#pragma once

#include "daemon/runner/runner.h"
#include "daemon/runner/wire.h"

/* Strings, each followed by a NUL. */
struct strings {
    struct buffer bytes;
    size_t count;
};

struct launch {
    const struct task_config *task;
    char *program;
    const char *folder;
    struct strings words, variables;
    struct slice input;      /* absent for /dev/null */
    bool takes_jobs;         /* it gets JOBS_FD and REPLIES_FD */
    int plugin_fd, burst_fd; /* borrowed; or -1 */
};

#define AUTO_LAUNCH __attribute__((cleanup(launch_free)))

/* Notes the daemon's user and descriptor limit, before that is raised. Call before any thread
 * starts. Later calls do nothing. */
void launch_note_defaults(void);

/* For a command, shell or resident task. False, with `outcome` set, if the args do not fit. */
bool launch_init(struct launch *launch, const struct run_request *request,
                 struct run_outcome *outcome);
/* For a plugin host, whose further words the caller adds. */
void launch_init_host(struct launch *launch, const struct run_request *request, int plugin_fd);
void launch_add_word(struct launch *launch, const char *word);
void launch_free(struct launch *launch);

/* Appends the order to start, with all that follows it. */
void launch_write_order(const struct launch *launch, unsigned fd_mask, struct buffer *out);

/* Logs a warning for each setting of the task that will not do what it seems to. */
void launch_warn(const struct task_config *task);
