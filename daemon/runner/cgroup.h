/* max_memory, through a cgroup v2 subtree that was delegated to the daemon. Each program with a
 * limit gets a cgroup of its own, named after its runner. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* In the daemon, before any thread starts. It changes nothing unless the cgroup is delegated. */
void cgroup_adopt(void);
/* The folder under which programs' cgroups go, or NULL if limits cannot be enforced. */
const char *cgroup_parent(void);
/* Why cgroup_parent is NULL; itself NULL before cgroup_adopt. */
const char *cgroup_obstacle(void);

/* These set errno on failure. */
bool cgroup_create(const char *parent, pid_t runner, int64_t max_memory);
bool cgroup_join(const char *parent, pid_t runner);
/* Returns whether the kernel killed anything in it for lack of memory. */
bool cgroup_remove(const char *parent, pid_t runner);
