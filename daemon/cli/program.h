/* A command-line program made of commands that speak docs/protocol.md. jobpool and jobpool-nats
 * differ only in which commands they offer and in how they connect. Main thread only. */
#pragma once

#include "daemon/base/buffer.h"

#include <stdbool.h>

enum cli_status {
    STATUS_OK = 0,
    STATUS_SOME_FAILED = 1,
    STATUS_USAGE = 64,
    STATUS_NO_DAEMON = 69,
    STATUS_NEVER_RUNS = 75,
    STATUS_FORBIDDEN = 77,
    STATUS_TIMED_OUT = 124,
    STATUS_OTHER = 125,
    STATUS_SIGNAL_BASE = 128,
};

/* An array of options ends with a zeroed one. */
struct cli_option {
    const char *name;
    char letter;            /* or 0 */
    const char *value_name; /* NULL for a flag */
    const char *help;
    const char **value;              /* receives the value; a flag that is given receives "" */
    void (*each)(const char *value); /* instead of `value`, for an option that may be repeated */
};

/* What is left of the command line without the command and the options. */
struct cli_words {
    char **words;
    int count;
    int before_dashes; /* how many came before `--`; -1 without one */
};

struct cli_command {
    const char *name;
    const char *usage;                        /* the words it takes; NULL if it takes none */
    const char *summary;                      /* NULL hides it */
    const char *details;                      /* the rest of its --help, or NULL */
    const struct cli_option *options[2];      /* either may be NULL */
    int (*run)(const struct cli_words *line); /* returns the exit status */
};

struct cli_program {
    const char *name;
    const char *summary;
    const struct cli_command *const *commands; /* ends with NULL */
    const struct cli_command *default_command; /* NULL: without a command, show the usage */
    const struct cli_option *options;          /* taken by every command, besides --json */

    /* Returns a connected stream socket, which the caller then owns. On failure it appends the
     * cause and the remedy to `error` and returns a cli_status, negated. It is called at most once.
     * A thread that it starts must block every signal, since commands handle Ctrl-C. */
    int (*connect)(struct buffer *error);
};

/* May also leave through _exit(), or by the signal that interrupted it. */
int cli_main(int argc, char **argv, const struct cli_program *program);

/* Connects to the daemon at `path`; if that is NULL, at JOBPOOL_SOCKET, the user's socket or the
 * system's. Returns as `connect` does. Any thread may call. */
int cli_connect_daemon(const char *path, struct buffer *error);

/* The commands that need no more of the other end than these methods:
 *   submit  `submit`, pipelined with --each; `wait` with --wait; `cancel` after Ctrl-C; `stats`
 *           with --each --wait, for the pool's size; `tasks` for the words after `--`
 *   run     `tasks`, which may be unknown, for `retries`; `submit`; then at once `wait` and, for
 *           each stream, `output` with `follow`, `raw`, `offset` and `attempt` until `eof`;
 *           `cancel` after Ctrl-C
 *   wait    `wait`, pipelined, with `timeout_ms` for --timeout
 *   stats   `stats`, where a missing field shows as "-"; `metrics` for --prometheus */
extern const struct cli_command cli_submit, cli_run, cli_wait, cli_stats;
