/* What every command shares: the one connection, messages on stderr, and JSON on stdout. */
#pragma once

#include "daemon/cli/program.h"
#include "proto/jobpool_client.h"

#include <stdnoreturn.h>

#define AUTO_JSON __attribute__((cleanup(json_decrefp)))

extern struct cli_session {
    const struct cli_program *program;
    const struct cli_command *command;
    const char *json; /* set by --json */
    jobpool *client;  /* NULL until first needed */
} cli;

/* One line on stderr. Control codes are escaped, so it may quote a job. */
void cli_warn(const char *format, ...) PRINTF_LIKE(1);
/* These end the program. Their message may have several lines. */
noreturn void cli_fail(int status, const char *format, ...) PRINTF_LIKE(2);
noreturn void cli_fail_usage(const char *format, ...) PRINTF_LIKE(1);
noreturn void cli_fail_request(const struct jobpool_error *error);
int cli_error_status(const struct jobpool_error *error);
bool cli_error_is(const struct jobpool_error *error, const char *reason);

jobpool *cli_client(void);
/* These take over `params`. cli_call ends the program on an error. */
json_t *cli_call(const char *method, json_t *params) __attribute__((returns_nonnull));
void cli_send(int64_t id, const char *method, json_t *params);
/* Before it waits, it flushes stdout. JOBPOOL_NOTHING means that the deadline has passed, that an
 * interrupt came, or that the descriptor `also` (-1 for none) is readable. */
enum jobpool_event cli_receive(int64_t deadline, int also, struct jobpool_reply *reply,
                               struct jobpool_error *error);

void cli_print_json(const json_t *value);
/* False, with errno set, if anything written to stdout was lost. */
bool cli_flush(void);

/* Members of a reply. What is missing reads as NULL, "" or 0. */
static inline const char *get_text(const json_t *object, const char *name) {
    return json_string_value(json_object_get(object, name)) ?: "";
}

static inline long long get_int(const json_t *object, const char *name) {
    return json_integer_value(json_object_get(object, name));
}

static inline bool get_bool(const json_t *object, const char *name) {
    return json_is_true(json_object_get(object, name));
}

static inline bool has_text(const json_t *object, const char *name, const char *text) {
    return strcmp(get_text(object, name), text) == 0;
}
