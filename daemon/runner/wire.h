/* What the daemon, its runners and its plugin hosts say to each other. All three are one binary, so
 * structs travel as they are.
 *
 * A runner starts one program at a time: a command, a resident task or a plugin host. It gets an
 * order on its socket, and reports when that program and all it started are gone. Jobs and replies
 * pass between the worker and a host or resident directly, on pipes. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/resource.h>
#include <sys/types.h>

#define OWN_BINARY "/proc/self/exe"
/* argv[0] tells the binary which part to play. */
#define RUNNER_NAME "jobpool-runner"
#define HOST_NAME "jobpool-plugin"

enum {
    RUNNER_SOCKET_FD = 3,
    RUNNER_LOCK_FD = 4,
};

/* A program's descriptors after the standard three. */
enum {
    JOBS_FD = 3,
    REPLIES_FD = 4,
    PLUGIN_FD = 5,
    BURST_FD = 6,
    PROGRAM_FD_COUNT
};

/* An order to start carries the program's descriptors, and is followed by `group_count` gids, then
 * by strings that end in NUL: the program, its folder, the parent for its cgroup, the words and the
 * variables. An order to stop is ignored if the program has ended already. */
struct order {
    bool stop, change_user;
    unsigned fd_mask; /* the numbers that the descriptors sent are to have */
    uid_t uid;
    gid_t gid;
    size_t size, group_count, word_count, variable_count;
    int64_t kill_grace, max_memory;
    struct rlimit fd_limit;
};

enum start_step {
    STEP_PROCESS,
    STEP_CGROUP,
    STEP_USER,
    STEP_FOLDER,
    STEP_EXEC
};

struct report {
    int error; /* an errno, if the program could not start at `step` */
    enum start_step step;
    int wait_status;
    bool stopped; /* the order to stop came while the program still ran */
    bool out_of_memory;
};

/* A job for a plugin host. The args, a NUL and the input follow; in a burst, then the next job. */
struct job_header {
    int64_t id;
    int32_t attempt, has_input;
    size_t args_size, input_size;
};

enum reply_kind {
    REPLY_DONE = 0x6a6f6200, /* far from zero, so that stray bytes are not taken for a reply */
    REPLY_RESULT,
    REPLY_ERROR,
    REPLY_SETUP_FAILED,
    REPLY_BACKTRACE, /* the host is dying */
};

/* A plugin host's answer. `size` bytes follow. */
struct reply_header {
    uint32_t kind, size;
};
