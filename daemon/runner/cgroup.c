#include "daemon/runner/cgroup.h"

#include "daemon/runner/descriptors.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

static char own_folder[PATH_MAX];
static const char *obstacle;
static bool adopted;

static bool set(const char *folder, const char *file, const char *value) {
    AUTO_FREE char *path = xasprintf("%s/%s", folder, file);
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CLOEXEC);
    return fd >= 0 && fd_write_all(fd, value, strlen(value));
}

/* The file's text after a newline, so that every line can be found by "\nname". */
static char *get(const char *folder, const char *file) {
    AUTO_FREE char *path = xasprintf("%s/%s", folder, file);
    struct buffer text = {0};
    buffer_add_char(&text, '\n');
    fd_read_file(path, &text);
    buffer_add_char(&text, '\0');
    return text.data;
}

static bool find_own_folder(void) {
    AUTO_FREE char *groups = get("/proc/self", "cgroup");
    const char *path = strstr(groups, "\n0::");
    if (!path || access("/sys/fs/cgroup/cgroup.controllers", F_OK) < 0)
        return false;
    path += strlen("\n0::");
    snprintf(own_folder, sizeof own_folder, "/sys/fs/cgroup%.*s", (int)strcspn(path, "\n"), path);
    return true;
}

/* Root may write anywhere, so for root only systemd's mark shows that the cgroup is ours. A user's
 * systemd sets no mark; there it is ours if we own it and are alone in it. */
static bool is_delegated(void) {
    char mark = 0;
    if (getxattr(own_folder, geteuid() ? "user.delegate" : "trusted.delegate", &mark, 1) == 1)
        return mark == '1';
    struct stat status;
    AUTO_FREE char *members = get(own_folder, "cgroup.procs");
    AUTO_FREE char *only_us = xasprintf("\n%d\n", getpid());
    return geteuid() != 0 && stat(own_folder, &status) == 0 && status.st_uid == geteuid() &&
           strcmp(members, only_us) == 0;
}

static const char *adopt(void) {
    if (!find_own_folder())
        return "this system does not use cgroup v2";
    if (!is_delegated())
        return "the daemon has no cgroup delegated to it (under systemd, set Delegate=yes)";
    AUTO_FREE char *controllers = get(own_folder, "cgroup.controllers");
    if (!strstr(controllers, "memory"))
        return "the memory controller is not delegated to the daemon";
    /* A cgroup that limits its children may hold no process itself. */
    AUTO_FREE char *leaf = xasprintf("%s/daemon", own_folder);
    if ((mkdir(leaf, 0755) < 0 && errno != EEXIST) || !set(leaf, "cgroup.procs", "0"))
        return "the daemon cannot write to its cgroup";
    if (!set(own_folder, "cgroup.subtree_control", "+memory"))
        return "other processes share the daemon's cgroup";
    return NULL;
}

void cgroup_adopt(void) {
    obstacle = adopt();
    adopted = !obstacle;
}

const char *cgroup_parent(void) {
    return adopted ? own_folder : NULL;
}

const char *cgroup_obstacle(void) {
    return obstacle;
}

static char *folder_of(const char *parent, pid_t runner) {
    return xasprintf("%s/job-%d", parent, runner);
}

bool cgroup_create(const char *parent, pid_t runner, int64_t max_memory) {
    AUTO_FREE char *folder = folder_of(parent, runner);
    AUTO_FREE char *limit = xasprintf("%" PRId64, max_memory);
    rmdir(folder); /* one left by a killed runner would carry its counts over */
    return mkdir(folder, 0755) == 0 && set(folder, "memory.max", limit) &&
           set(folder, "memory.oom.group", "1") &&
           (set(folder, "memory.swap.max", "0") || errno == ENOENT);
}

bool cgroup_join(const char *parent, pid_t runner) {
    AUTO_FREE char *folder = folder_of(parent, runner);
    return set(folder, "cgroup.procs", "0");
}

bool cgroup_remove(const char *parent, pid_t runner) {
    AUTO_FREE char *folder = folder_of(parent, runner);
    AUTO_FREE char *events = get(folder, "memory.events");
    rmdir(folder);
    const char *kills = strstr(events, "\noom_kill ");
    return kills && kills[strlen("\noom_kill ")] != '0';
}
