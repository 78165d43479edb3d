#include "daemon/runner/tree.h"

#include "daemon/base/clock.h"
#include "daemon/runner/descriptors.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/pidfd.h>
#include <unistd.h>

bool tree_is_visible(void) {
    char self[16] = "";
    return readlink("/proc/self", self, sizeof self - 1) > 0 && strtol(self, NULL, 10) == getpid();
}

int64_t tree_now(void) {
    return clock_read(CLOCK_BOOTTIME) / (SECOND / sysconf(_SC_CLK_TCK));
}

/* Reads a stat file of /proc, whose fields proc(5) numbers from 1. */
static bool read_stat(int folder, const char *path, struct process *process) {
    char text[1024];
    errno = 0;
    AUTO_CLOSE int fd = openat(folder, path, O_RDONLY | O_CLOEXEC);
    ssize_t size = fd < 0 ? -1 : read(fd, text, sizeof text - 1);
    if (size <= 0)
        return false;
    text[size] = '\0';
    char *at = strrchr(text, ')'); /* the name before it may hold anything */
    if (!at)
        return false;
    at += strlen(") S");
    int64_t fields[23];
    for (size_t i = 4; i < ARRAY_SIZE(fields); i++)
        fields[i] = strtoll(at, &at, 10);
    *process =
        (struct process){strtol(text, NULL, 10), fields[4], fields[5], fields[6], fields[22]};
    return true;
}

static bool read_all(struct buffer *all) {
    DIR *proc = opendir("/proc");
    if (!proc)
        return false;
    bool complete = true;
    for (const struct dirent *entry; complete && (entry = readdir(proc));) {
        if (entry->d_name[0] < '1' || entry->d_name[0] > '9')
            continue;
        char path[sizeof entry->d_name + sizeof "/stat"];
        snprintf(path, sizeof path, "%s/stat", entry->d_name);
        struct process process;
        if (read_stat(dirfd(proc), path, &process))
            buffer_add(all, &process, sizeof process);
        else
            complete = errno != EMFILE && errno != ENFILE && errno != ENOMEM;
    }
    closedir(proc);
    return complete;
}

static int by_parent(const void *a, const void *b) {
    return ((const struct process *)a)->parent - ((const struct process *)b)->parent;
}

static size_t first_child(const struct process *sorted, size_t count, pid_t parent) {
    size_t low = 0;
    while (low < count) {
        size_t middle = (low + count) / 2;
        if (sorted[middle].parent < parent)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

ssize_t tree_list(bool (*accept)(const struct process *child, void *context), void *context,
                  struct process **found) {
    AUTO_BUFFER struct buffer snapshot = {0};
    *found = NULL;
    if (!read_all(&snapshot) || !snapshot.data)
        return -1;
    struct process *all = (struct process *)snapshot.data;
    size_t total = snapshot.size / sizeof *all, count = 0;
    qsort(all, total, sizeof *all, by_parent);

    struct process *list = *found = xcalloc(total, sizeof *list);
    pid_t self = getpid();
    for (size_t i = first_child(all, total, self); i < total && all[i].parent == self; i++)
        if (!accept || accept(&all[i], context))
            list[count++] = all[i];
    for (size_t next = 0; next < count; next++) {
        pid_t parent = list[next].pid;
        for (size_t i = first_child(all, total, parent); i < total && all[i].parent == parent; i++)
            /* One older than its parent is the child of an earlier holder of that pid. */
            if (all[i].started >= list[next].started && all[i].pid != self && count < total)
                list[count++] = all[i];
    }
    return count;
}

bool tree_signal(const struct process *process, int signal) {
    char path[32];
    snprintf(path, sizeof path, "/proc/%d", process->pid);
    /* The descriptor stays with one process, so the check and the signal meet the same one. */
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct process now;
    if (fd < 0 || !read_stat(fd, "stat", &now) || now.started != process->started)
        return false;
    pidfd_send_signal(fd, signal, NULL, 0);
    return true;
}
