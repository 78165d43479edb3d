/* Each test plays the daemon, in a scratch folder that is also its working directory. */
#pragma once

#include "daemon/runner/runner.h"
#include "tests/unit/suite.h"

struct job {
    const char *task; /* default: t */
    const char *args; /* default: {} */
    struct slice input;
    const char *cwd;
    const char *stop_on; /* ask for a stop once stdout holds this */
    void (*on_output)(void);
};

/* The last job's. */
extern struct run_outcome outcome;
extern struct buffer out, err;

extern char scratch[];
extern struct runner_set *runners;
extern struct config *config;

/* A case whose tests get the above, and must leave no process behind. */
TCase *add_case(Suite *suite, const char *name);

/* `tasks` is the inside of a YAML flow map. Returns the error, if any, until the next call. */
const char *try_tasks(const char *tasks);
void use_tasks(const char *format, ...) PRINTF_LIKE(1);
/* One shell task, t, with further `settings`, each followed by a comma. */
void use_script(const char *settings, const char *script);

void write_file(const char *path, const char *text);
/* Copies a file of the build folder to the scratch folder. */
void install(const char *built, const char *name);

void run_job(const struct job *job);
#define RUN(...) run_job(&(struct job){__VA_ARGS__})

size_t count_descendants(void);
size_t count_descriptors(void);
/* Whether the process is gone, and not just a zombie. */
bool is_gone(pid_t pid);
/* Waits until the process has died, reaped or not. */
void await_death(pid_t pid);
/* Stdout holds `count` pids, and all are gone. */
void assert_pids_gone(int count);

#define ASSERT_STATUS(expected)                                                                    \
    ck_assert_msg(outcome.status == (expected), "status %d: %s; stderr: %.300s", outcome.status,   \
                  outcome.message ? outcome.message : "", buffer_text(&err))
#define ASSERT_HAS(text, part)                                                                     \
    ck_assert_msg((text) && strstr(text, part), "\"%s\" is not in \"%.900s\"", part, text)
#define ASSERT_FAILURE(expected, part)                                                             \
    do {                                                                                           \
        ASSERT_STATUS(expected);                                                                   \
        ASSERT_HAS(outcome.message, part);                                                         \
    } while (0)
#define ASSERT_OUTPUT(expected)                                                                    \
    do {                                                                                           \
        ASSERT_STATUS(RUN_SUCCEEDED);                                                              \
        ck_assert_str_eq(buffer_text(&out), expected);                                             \
    } while (0)
#define ASSERT_RESULT(expected)                                                                    \
    do {                                                                                           \
        ASSERT_STATUS(RUN_SUCCEEDED);                                                              \
        ck_assert_pstr_eq(outcome.result, expected);                                               \
    } while (0)
