/* The config file as validated, immutable data. Paths are absolute, defaults are filled in, times
 * are microseconds and sizes are bytes. Any thread may read it, and take or drop a reference. */
#pragma once

#include "daemon/base/buffer.h"

#include <jansson.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/socket.h>
#include <sys/types.h>

#define CONFIG_UNBOUNDED INT64_MAX
/* Linux refuses to start a program with a word or a NAME=value of this many bytes. */
#define EXEC_STRING_LIMIT 131072

enum pool_growth {
    GROWTH_QUEUE_FIRST,
    GROWTH_THREADS_FIRST
};

enum pool_rejection {
    REJECTION_ABORT,
    REJECTION_CALLER_RUNS,
    REJECTION_DISCARD,
    REJECTION_DISCARD_OLDEST,
    REJECTION_BLOCK,
};

extern const char *const pool_growth_names[];
extern const char *const pool_rejection_names[];

/* Holds no pointers, so that `tune` can work on a copy. */
struct pool_settings {
    int core_size, max_size;
    int64_t queue_capacity; /* 0 is direct hand-off; or CONFIG_UNBOUNDED */
    int64_t keep_alive;
    bool allow_core_timeout, prestart;
    enum pool_growth growth;
    enum pool_rejection rejection;
    char thread_name_prefix[72]; /* default: the pool's name and a dash */
};

struct pool_config {
    char *name;
    struct pool_settings settings;
};

enum param_type {
    PARAM_STRING,
    PARAM_PATH,
    PARAM_INT,
    PARAM_NUMBER,
    PARAM_BOOL,
    PARAM_LIST,
    PARAM_JSON,
};

extern const char *const param_type_names[];

struct param_config {
    char *name;
    char *description; /* or NULL */
    enum param_type type;
    json_t *default_value; /* already of the declared type; NULL if the param is required */
    json_t *choices;       /* an array of the declared type (for a list: of items), or NULL */
    json_t *choice_set;    /* an object whose keys are the choices that are text */
    json_t *min, *max;     /* numbers, or NULL; they bound the length of a string or a list */
    char *pattern;         /* or NULL */
    struct pattern *regex;
    bool allow_dash;
    bool refuses_dash; /* it fills a word of a command before any `--`, without allow_dash */
};

enum task_kind {
    TASK_COMMAND,
    TASK_SHELL,
    TASK_PLUGIN,
    TASK_RESIDENT
};

extern const char *const task_kind_names[];

struct command_word {
    char *text;                       /* a literal word, or NULL */
    const struct param_config *param; /* otherwise the param whose value goes here */
};

struct task_user {
    char *name, *home;
    uid_t uid;
    gid_t gid;
    gid_t *groups;
    size_t group_count;
};

struct task_allow {
    bool given;
    uid_t *users;
    gid_t *groups;
    size_t user_count, group_count;
};

struct task_config {
    struct config *config; /* its owner: a reference to that keeps the task alive */
    char *name;
    char *description; /* or NULL */
    enum task_kind kind;
    struct command_word *words; /* command, resident (literal words only) */
    size_t word_count;
    char *shell;
    char *plugin, *function;
    bool in_process;
    int64_t restart_after; /* plugin, resident: jobs per process; 0 for no limit */

    bool takes_any_args; /* a plugin or resident task without `params` */
    struct param_config *params;
    size_t param_count;

    const struct pool_config *pool;
    int64_t timeout; /* 0 for none */
    int64_t kill_grace;
    int retries;
    int64_t backoff, max_backoff;
    bool idempotent;
    int max_concurrent; /* 0 for no limit */
    int64_t max_output;
    int64_t max_memory; /* 0 for no limit */
    char *cwd;          /* the config's folder by default, and with cwd_is_callers */
    bool cwd_is_callers;
    char **env;             /* "NAME=value", ending in NULL; never NULL itself */
    struct task_user *user; /* NULL: the daemon's own */
    struct task_allow allow;
};

struct config {
    atomic_int references;
    unsigned generation; /* counts up from 1 with each config this process loads */
    char *path;
    char *socket;
    gid_t socket_group; /* (gid_t)-1 for none */
    char *state_dir, *error_log;
    int64_t drain_timeout, stop_timeout;
    int64_t keep_succeeded, keep_failed;
    int64_t max_history, max_error_log;
    int64_t max_queued_bytes;
    int max_connections, max_connections_per_user;
    char *metrics_listen; /* as written; NULL for off */
    struct sockaddr_storage metrics_address;

    struct pool_config *pools; /* at least one */
    size_t pool_count;
    struct task_config *tasks;
    size_t task_count;

    struct buffer blocks; /* pointers to the memory that all of the above lives in */
    json_t *values;       /* an array that holds the params' JSON values */
};

/* The file to load when none is named. The caller frees it. */
char *config_default_path(void);

/* NULL on failure, with "FILE:LINE: KEY: cause and remedy" appended to `error`. */
struct config *config_load(const char *path, struct buffer *error);
struct config *config_ref(struct config *config);
void config_unref(struct config *config);

/* The effective config, as YAML that loads to the same config. */
void config_print(const struct config *config, struct buffer *out);
/* One line for each classic trap found in the pools' settings. */
void config_explain_traps(const struct config *config, struct buffer *out);

/* Applies the members of `changes` (all but "pool") under the config file's own rules. Values may
 * be strings. On failure it appends the reason to `error` and changes nothing. */
bool pool_settings_tune(struct pool_settings *settings, const json_t *changes,
                        struct buffer *error);

/* The candidate that `word` is most likely a misspelling of, or NULL. */
const char *config_closest_word(const char *word, const char *const *candidates, size_t count);
