/* The daemon's side of its runner processes: starting them, and burying them with what they left.
 * Each runner_process belongs to one thread. */
#pragma once

#include "daemon/base/buffer.h"

#include <stdbool.h>
#include <sys/types.h>

struct runner_process {
    pid_t pid; /* 0 if there is none */
    int socket;
    int64_t started; /* by tree_now */
    struct runner_process *prev, *next;
};

/* Takes the lock that all runners of a state folder hold until they exit, which means waiting for
 * those of an earlier daemon. */
bool runner_lock_take(const char *state_dir, struct buffer *error);
void runner_lock_release(void);

/* Sets errno on failure. `runner` must not move until it has ended. */
bool runner_process_start(struct runner_process *runner);
/* Tells the runner to exit, and waits for that. If it had died instead, this kills and reaps what
 * it was running. Returns its wait status. */
int runner_process_end(struct runner_process *runner);
