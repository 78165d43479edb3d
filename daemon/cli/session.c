#include "daemon/cli/session.h"

#include "daemon/base/clock.h"
#include "daemon/base/escape.h"
#include "daemon/cli/interrupt.h"
#include "proto/json_write.h"

#include <errno.h>
#include <limits.h>
#include <stdarg.h>
#include <sys/param.h>
#include <unistd.h>

struct cli_session cli;

__attribute__((format(printf, 2, 0))) static void report(bool keep_lines, const char *format,
                                                         va_list arguments) {
    AUTO_FREE char *message = NULL;
    AUTO_BUFFER struct buffer out = {0};
    if (vasprintf(&message, format, arguments) < 0)
        abort();
    buffer_printf(&out, "%s: ", cli.program->name);
    for (char *rest = message; rest;) {
        escape_add(&out, slice_of(strsep(&rest, keep_lines ? "\n" : "")));
        buffer_add_char(&out, '\n');
    }
    cli_flush();
    fputs(buffer_text(&out), stderr);
}

void cli_warn(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    report(false, format, arguments);
    va_end(arguments);
}

void cli_fail(int status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    report(true, format, arguments);
    va_end(arguments);
    _exit(status);
}

void cli_fail_usage(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    report(true, format, arguments);
    va_end(arguments);
    fprintf(stderr, "Try '%s %s%s--help'.\n", cli.program->name,
            cli.command ? cli.command->name : "", cli.command ? " " : "");
    _exit(STATUS_USAGE);
}

void cli_fail_request(const struct jobpool_error *error) {
    cli_fail(cli_error_status(error), "%s", error->message);
}

bool cli_error_is(const struct jobpool_error *error, const char *reason) {
    return strcmp(error->reason, reason) == 0;
}

int cli_error_status(const struct jobpool_error *error) {
    static const struct {
        const char *reason;
        int status;
    } statuses[] = {
        {"invalid_params", STATUS_USAGE},     {"invalid_args", STATUS_USAGE},
        {"unknown_task", STATUS_USAGE},       {"unknown_pool", STATUS_USAGE},
        {"unknown_dependency", STATUS_USAGE}, {"key_conflict", STATUS_USAGE},
        {"too_large", STATUS_USAGE},          {"no_daemon", STATUS_NO_DAEMON},
        {"rejected", STATUS_NEVER_RUNS},      {"shutting_down", STATUS_NEVER_RUNS},
        {"forbidden", STATUS_FORBIDDEN},
    };
    for (size_t i = 0; i < ARRAY_SIZE(statuses); i++)
        if (cli_error_is(error, statuses[i].reason))
            return statuses[i].status;
    return STATUS_OTHER;
}

int cli_connect_daemon(const char *path, struct buffer *error) {
    struct jobpool_error cause;
    int socket = jobpool_open_socket(path, &cause);
    if (socket >= 0)
        return socket;
    buffer_add_text(error, cause.message);
    if (cli_error_is(&cause, "no_daemon"))
        buffer_add_text(error, "\nStart one in any of these ways, or name its socket with --socket:"
                               "\n  sudo systemctl start jobpoold      the system's"
                               "\n  systemctl --user start jobpoold    your own"
                               "\n  jobpoold --config FILE             in the foreground");
    return -cli_error_status(&cause);
}

jobpool *cli_client(void) {
    if (cli.client)
        return cli.client;
    AUTO_BUFFER struct buffer error = {0};
    int socket = cli.program->connect(&error);
    if (socket < 0)
        cli_fail(-socket, "%s", buffer_text(&error));
    if (!(cli.client = jobpool_adopt(socket)))
        cli_fail(STATUS_OTHER, "out of memory");
    return cli.client;
}

json_t *cli_call(const char *method, json_t *params) {
    struct jobpool_error error;
    json_t *result = jobpool_call(cli_client(), method, params, &error);
    if (!result)
        cli_fail_request(&error);
    return result;
}

void cli_send(int64_t id, const char *method, json_t *params) {
    if (jobpool_send(cli_client(), id, method, params) < 0)
        cli_fail(STATUS_OTHER, "out of memory");
}

enum jobpool_event cli_receive(int64_t deadline, int also, struct jobpool_reply *reply,
                               struct jobpool_error *error) {
    for (;;) {
        enum jobpool_event event = jobpool_receive(cli.client, 0, reply, error);
        if (event != JOBPOOL_NOTHING)
            return event;
        cli_flush();
        struct pollfd ready[] = {
            jobpool_pollfd(cli.client), {also, POLLIN, 0}, {interrupt_descriptor(), POLLIN, 0}};
        struct timespec left = clock_timespec(MAX(deadline - clock_monotonic(), 0));
        ppoll(ready, ARRAY_SIZE(ready), deadline == FOREVER ? NULL : &left, NULL);
        if (ready[2].revents)
            interrupt_acknowledge();
        if (!ready[0].revents || ready[2].revents)
            return JOBPOOL_NOTHING;
    }
}

void cli_print_json(const json_t *value) {
    AUTO_BUFFER struct buffer out = {0};
    json_write_value(&out, value);
    puts(buffer_text(&out));
}

bool cli_flush(void) {
    static int cause;
    if (!cause && (fflush(stdout) != 0 || ferror(stdout)))
        cause = errno ?: EIO;
    errno = cause;
    return !cause;
}
