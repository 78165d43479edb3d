#include "daemon/runner/outcome.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/wait.h>

enum {
    MESSAGE_BYTES = 4096
};

void run_outcome_clear(struct run_outcome *outcome) {
    free(outcome->message);
    free(outcome->backtrace);
    free(outcome->result);
    *outcome = OUTCOME_SUCCESS;
}

void outcome_fail(struct run_outcome *outcome, enum run_status status, const char *format, ...) {
    char message[MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    free(outcome->message);
    free(outcome->result);
    outcome->status = status;
    outcome->message = xstrdup(message);
    outcome->result = NULL;
}

void outcome_not_started(struct run_outcome *outcome, int error, const char *format, ...) {
    char what[MESSAGE_BYTES / 2];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(what, sizeof what, format, arguments);
    va_end(arguments);
    bool may_pass = error == EMFILE || error == ENFILE || error == EAGAIN || error == ENOMEM ||
                    error == ENOBUFS || error == ETOOMANYREFS;
    outcome_fail(outcome, may_pass ? RUN_NO_RESOURCES : RUN_SPAWN, "%s: %s", what,
                 strerrordesc_np(error));
}

void outcome_stopped(struct run_outcome *outcome) {
    outcome_fail(outcome, RUN_STOPPED, "stopped before it finished");
}

void outcome_describe_status(int wait_status, struct buffer *out) {
    int signal = WTERMSIG(wait_status);
    if (WIFEXITED(wait_status))
        buffer_printf(out, "exited with status %d", WEXITSTATUS(wait_status));
    else if (sigabbrev_np(signal))
        buffer_printf(out, "was killed by SIG%s (%s)", sigabbrev_np(signal), sigdescr_np(signal));
    else
        buffer_printf(out, "was killed by signal %d", signal);
}
