#include "daemon/cli/attend.h"

#include "daemon/base/clock.h"
#include "daemon/cli/interrupt.h"
#include "daemon/cli/job.h"
#include "daemon/cli/output.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

enum {
    SUBMIT_REQUEST = OUTPUT_STREAMS,
    WAIT_REQUEST,
    CANCEL_REQUEST
};

#define PATIENCE SECOND

struct attendance {
    bool show_output;
    struct output output; /* its `job` is 0 until the daemon has accepted it */
    json_t *ended;
    bool cancelling;
};

/* What a failed attempt wrote cannot be taken back out of a pipe, and the next attempt's output
 * would follow it under an exit status of 0. */
static bool must_hold_stdout(const char *task) {
    if (isatty(STDOUT_FILENO))
        return false;
    struct jobpool_error error;
    AUTO_JSON json_t *reply = jobpool_call(cli_client(), "tasks", NULL, &error);
    if (!reply && !cli_error_is(&error, "unknown_method"))
        cli_fail_request(&error);
    return get_int(json_object_get(json_object_get(reply, "tasks"), task), "retries") > 0;
}

static void take_acceptance(struct attendance *self, const json_t *job) {
    self->output.job = get_int(job, "id");
    if (!self->show_output && !cli.json)
        printf("%lld\n", get_int(job, "id"));
    /* Someone watching a silent terminal is told what the job is waiting for. */
    json_t *params = job_params(self->output.job);
    if (isatty(STDERR_FILENO))
        json_object_set_new(params, "timeout_ms", json_integer(PATIENCE / MILLISECOND));
    cli_send(WAIT_REQUEST, "wait", params);
    output_start(&self->output);
}

static void take_result(struct attendance *self, const struct jobpool_reply *reply) {
    if (reply->id < OUTPUT_STREAMS) {
        output_take(&self->output, reply);
    } else if (reply->id == SUBMIT_REQUEST && job_needs_revival(reply->value)) {
        cli_send(SUBMIT_REQUEST, "retry", job_params(get_int(reply->value, "id")));
    } else if (reply->id == SUBMIT_REQUEST) {
        take_acceptance(self, reply->value);
    } else if (reply->id == WAIT_REQUEST && job_has_ended(reply->value)) {
        self->ended = json_incref(reply->value);
    } else if (reply->id == WAIT_REQUEST) {
        if (!has_text(reply->value, "state", "running"))
            job_warn_outcome(reply->value);
        cli_send(WAIT_REQUEST, "wait", job_params(self->output.job));
    }
}

static noreturn void give_up(const struct attendance *self, const char *why) {
    if (self->output.job)
        cli_warn("%s; job %lld was accepted, and its outcome is not known here", why,
                 (long long)self->output.job);
    else
        cli_warn("%s; the job may have been accepted", why);
    interrupt_die_if_any();
    _exit(STATUS_OTHER);
}

static void converse(struct attendance *self) {
    int64_t deadline = FOREVER;
    while (!self->ended || output_is_open(&self->output)) {
        bool unwanted = interrupt_count() || self->output.write_error == EPIPE;
        if (interrupt_count() > 1)
            give_up(self, "interrupted again");
        if (self->output.job) {
            deadline = FOREVER;
            if (unwanted && !self->cancelling && !self->ended) {
                self->cancelling = true;
                cli_send(CANCEL_REQUEST, "cancel", job_params(self->output.job));
            }
        } else if (unwanted && deadline == FOREVER) {
            /* A full pool may hold the reply, and with it the id, for any length of time. */
            deadline = clock_monotonic() + PATIENCE;
        } else if (clock_monotonic() >= deadline) {
            give_up(self, "interrupted before the daemon answered");
        }

        struct jobpool_reply reply;
        struct jobpool_error error;
        enum jobpool_event event = cli_receive(deadline, -1, &reply, &error);
        if (event == JOBPOOL_RESULT)
            take_result(self, &reply);
        else if (event == JOBPOOL_NOTHING)
            continue;
        else if (self->output.job ? !cli_error_is(&error, "still_queued")
                                  : cli_error_is(&error, "disconnected"))
            give_up(self, error.message);
        else
            cli_fail_request(&error);
    }
}

static int conclude(struct attendance *self) {
    AUTO_JSON json_t *job = self->ended;
    bool complete = output_finish(&self->output, cli.json ? job : NULL);
    const json_t *result = json_object_get(job, "result");
    if (cli.json)
        cli_print_json(job);
    else if (self->show_output && result && !json_is_null(result))
        cli_print_json(result);
    /* A command that exits with an error has had its say on stderr. */
    if (!job_succeeded(job) &&
        !(self->show_output && has_text(json_object_get(job, "failure"), "kind", "exit")))
        job_warn_outcome(job);
    interrupt_die_if_any();
    if (self->output.write_error == EPIPE)
        interrupt_die_of(SIGPIPE);
    return job_exit_status(job) ?: complete ? STATUS_OK : STATUS_OTHER;
}

int attend_job(json_t *params, bool show_output) {
    struct attendance self = {.show_output = show_output, .output.follow = true};
    if (show_output) {
        bool hold = cli.json || must_hold_stdout(get_text(params, "task"));
        self.output.streams[OUTPUT_STDOUT].sink = hold ? SINK_MEMORY : SINK_STDOUT;
        self.output.streams[OUTPUT_STDERR].sink = cli.json ? SINK_MEMORY : SINK_STDERR;
    }
    cli_send(SUBMIT_REQUEST, "submit", params);
    interrupt_catch();
    converse(&self);
    return conclude(&self);
}
