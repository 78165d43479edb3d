/* In a runner: taking an order from the daemon, and starting its program. */
#pragma once

#include "daemon/runner/wire.h"

struct spawn {
    struct order order;
    int fds[PROGRAM_FD_COUNT]; /* by the number each is to have; -1 for none */
    char *payload;             /* what the members below point into */
    const gid_t *groups;
    const char *program, *folder, *cgroup_parent;
    char **words, **variables;
};

/* Waits for the next order. False when the daemon has gone. Follow with spawn_clear either way. */
bool spawn_receive(struct spawn *spawn);
void spawn_clear(struct spawn *spawn);

/* The program's pid, which is also its process group; or -1. A failure to start is written to
 * `report`, by the child if there is one, so that must be in shared memory. */
pid_t spawn_start(const struct spawn *spawn, struct report *report);
