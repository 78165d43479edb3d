/* Finding and signalling the calling process's descendants, through /proc. The caller is a
 * subreaper, so a descendant stays one whatever happens to its parents. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct process {
    pid_t pid, parent, group, session;
    int64_t started; /* with the pid, this names one process for good */
};

/* Whether /proc numbers processes as the caller does. Nothing below is sound without that. */
bool tree_is_visible(void);
/* The present, in the unit of `started`. */
int64_t tree_now(void);

/* The children that `accept` takes (all, if it is NULL) and their descendants, parents first.
 * Returns how many, or -1 if /proc could not be read. The caller frees *found in either case. */
ssize_t tree_list(bool (*accept)(const struct process *child, void *context), void *context,
                  struct process **found);
/* Signals a process from tree_list, unless it is gone; never a successor with the same pid. */
bool tree_signal(const struct process *process, int signal);
