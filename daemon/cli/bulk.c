/* Each input gets a `submit` and, with --wait, a `wait`. A single `run` would not tell which inputs
 * were accepted, nor the ids to cancel. */
#include "daemon/cli/bulk.h"

#include "daemon/base/clock.h"
#include "daemon/cli/inputs.h"
#include "daemon/cli/interrupt.h"
#include "daemon/cli/job.h"
#include "daemon/cli/pace.h"
#include "daemon/cli/session.h"
#include "proto/json_write.h"

#include <sys/param.h>
#include <unistd.h>

enum {
    /* So many refusals with no acceptance mean that the command is wrong, not the inputs. */
    MAX_LEADING_REFUSALS = 5,
    SHOWN_INPUT_BYTES = 200,
};

#define INTERRUPT_PATIENCE SECOND

/* A request's id is its input's line number times REQUEST_KINDS, plus one of these. */
enum {
    SUBMIT_REQUEST,
    WAIT_REQUEST,
    CANCEL_REQUEST,
    REQUEST_KINDS
};

struct bulk {
    struct bulk_plan plan;
    json_t *params, *args;
    char *key;
    struct inputs inputs;
    struct pace pace;
    struct progress progress;
    struct tally tally;

    int64_t ended, failed; /* inputs */
    bool stopped, cancelling, any_accepted, ids_wanted;
    int refusal_status;
};

static void stop(struct bulk *bulk, const char *why) {
    progress_hide(&bulk->progress);
    if (!bulk->stopped)
        cli_warn("stopping: %s", why);
    bulk->stopped = true;
    inputs_give_up(&bulk->inputs);
}

static void note_failure(struct bulk *bulk, const struct input *input, const char *what) {
    AUTO_BUFFER struct buffer text = {0};
    bulk->failed++;
    if (!what)
        return;
    escape_add(&text, (struct slice){input->text, MIN(input->size, SHOWN_INPUT_BYTES)});
    progress_hide(&bulk->progress);
    cli_warn("line %lld (%s): %s", (long long)input->line, buffer_text(&text), what);
    if (bulk->failed == bulk->plan.max_fails)
        stop(bulk, "--max-fails is reached");
}

static void send_request(const struct input *input, int kind, const char *method, json_t *params) {
    cli_send(input->line * REQUEST_KINDS + kind, method, params);
}

static void send_submit(struct bulk *bulk, struct input *input) {
    if (json_object_set_new(bulk->args, bulk->plan.name,
                            jobpool_encode_bytes(input->text, input->size)) < 0)
        cli_fail_usage("--each: the name is not UTF-8");
    if (bulk->key)
        json_object_set_new(bulk->params, "key",
                            json_sprintf("%s:%lld", bulk->key, (long long)input->line));
    input->fate = FATE_UNKNOWN;
    bulk->pace.open_submits++;
    send_request(input, SUBMIT_REQUEST, "submit", json_incref(bulk->params));
}

/* Returns whether it stopped only for lack of input. */
static bool submit_more(struct bulk *bulk, int64_t now) {
    bool needs_stdin = false;
    struct input *input;
    while (!bulk->stopped && pace_allows_submit(&bulk->pace, now) &&
           (input = inputs_next(&bulk->inputs, &needs_stdin)))
        send_submit(bulk, input);
    return needs_stdin;
}

static char *job_as_json(const struct input *input, json_t *job) {
    struct buffer text = {0};
    json_object_set_new(job, "line", json_integer(input->line));
    json_write_value(&text, job);
    buffer_text(&text);
    return text.data;
}

static void take_outcome(struct bulk *bulk, struct input *input, json_t *job) {
    bulk->ended++;
    tally_outcome(&bulk->tally, job);
    if (cli.json) {
        AUTO_FREE char *text = job_as_json(input, job);
        progress_hide(&bulk->progress);
        puts(text);
    }
    if (job_succeeded(job))
        return;
    AUTO_BUFFER struct buffer outcome = {0};
    job_add_outcome(&outcome, job);
    bool expected = bulk->cancelling && has_text(job, "state", "cancelled");
    note_failure(bulk, input, expected ? NULL : buffer_text(&outcome));
}

static void take_acceptance(struct bulk *bulk, struct input *input, json_t *job) {
    if (job_needs_revival(job) && !bulk->stopped) {
        bulk->pace.open_submits++;
        send_request(input, SUBMIT_REQUEST, "retry", job_params(get_int(job, "id")));
        return;
    }
    bool discarded = has_text(job, "state", "discarded");
    input->settled = true;
    input->fate = discarded ? FATE_REFUSED : FATE_ACCEPTED;
    if (discarded) {
        bulk->refusal_status = STATUS_NEVER_RUNS;
        bulk->failed++;
        stop(bulk, "the pool is full, and discards new jobs");
        return;
    }
    bulk->any_accepted = true;
    pace_speed_up(&bulk->pace);
    if (bulk->ids_wanted)
        input->printout =
            cli.json ? job_as_json(input, job) : xasprintf("%lld", get_int(job, "id"));
    if (!bulk->plan.wait) {
        bulk->ended++;
    } else if (job_has_ended(job)) {
        take_outcome(bulk, input, job);
    } else {
        input->running_job = get_int(job, "id");
        bulk->pace.open_waits++;
        send_request(input, WAIT_REQUEST, "wait", job_params(input->running_job));
        if (bulk->cancelling)
            send_request(input, CANCEL_REQUEST, "cancel", job_params(input->running_job));
    }
}

static void take_refusal(struct bulk *bulk, struct input *input, const struct jobpool_reply *reply,
                         const struct jobpool_error *error) {
    input->fate = has_text(reply->value, "outcome", "unknown") ? FATE_UNKNOWN : FATE_REFUSED;
    if (cli_error_is(error, "rejected") && bulk->plan.wait && !bulk->stopped &&
        pace_back_off(&bulk->pace)) {
        inputs_put_back(&bulk->inputs, input);
        return;
    }
    input->settled = true;
    bulk->ended++;
    bulk->refusal_status = cli_error_status(error);
    bool inputs_fault = cli_error_is(error, "invalid_args") || cli_error_is(error, "too_large") ||
                        cli_error_is(error, "key_conflict");
    note_failure(bulk, input, inputs_fault ? error->message : NULL);
    if (!inputs_fault)
        stop(bulk, error->message);
    else if (!bulk->any_accepted && bulk->failed >= MAX_LEADING_REFUSALS)
        stop(bulk, "every input so far was refused");
}

static void take_reply(struct bulk *bulk, const struct jobpool_reply *reply,
                       const struct jobpool_error *error) {
    int64_t kind = reply->id % REQUEST_KINDS;
    struct input *input = inputs_find(&bulk->inputs, reply->id / REQUEST_KINDS);
    if (!input || kind == CANCEL_REQUEST)
        return;
    if (kind == SUBMIT_REQUEST) {
        bulk->pace.open_submits--;
        if (error)
            take_refusal(bulk, input, reply, error);
        else
            take_acceptance(bulk, input, reply->value);
    } else {
        bulk->pace.open_waits--;
        if (error)
            stop(bulk, error->message);
        else
            take_outcome(bulk, input, reply->value);
        inputs_end_wait(&bulk->inputs, input);
    }
    pace_resume_if_due(&bulk->pace, kind == WAIT_REQUEST);
}

static void cancel_unfinished(struct bulk *bulk) {
    bulk->cancelling = true;
    /* Newest first, so that no queued job takes the place of a cancelled one. */
    for (struct input *input = inputs_newest(&bulk->inputs); input; input = input->hh.prev)
        if (input->running_job)
            send_request(input, CANCEL_REQUEST, "cancel", job_params(input->running_job));
}

static void draw_progress(struct bulk *bulk) {
    int64_t left = bulk->stopped ? 0 : lines_left(&bulk->inputs.lines);
    progress_draw(&bulk->progress, bulk->ended, bulk->failed,
                  left < 0 ? 0 : bulk->inputs.read + left,
                  bulk->stopped || bulk->inputs.lines.at_eof);
}

static void converse(struct bulk *bulk) {
    for (int64_t leave_at = FOREVER; interrupt_count() < 2;) {
        int64_t now = clock_monotonic();
        if (interrupt_count() && !bulk->cancelling) {
            stop(bulk, bulk->plan.wait ? "interrupted; cancelling the jobs" : "interrupted");
            cancel_unfinished(bulk);
        }
        /* A full pool may hold the replies to submits for any length of time. */
        if (bulk->cancelling && leave_at == FOREVER && !bulk->pace.open_waits)
            leave_at = now + INTERRUPT_PATIENCE;
        inputs_report(&bulk->inputs, &bulk->tally, &bulk->progress, false);
        if (ferror(stdout))
            stop(bulk, "standard output cannot be written");
        if (now >= bulk->progress.due)
            draw_progress(bulk);
        bool wants_input = submit_more(bulk, now);
        if (bulk->inputs.lines.complaint) {
            AUTO_FREE char *why =
                xasprintf("cannot read the inputs: %s", bulk->inputs.lines.complaint);
            stop(bulk, why);
        }
        if (now >= leave_at || (pace_is_idle(&bulk->pace) && !bulk->inputs.put_back &&
                                (bulk->stopped || lines_finished(&bulk->inputs.lines))))
            return;

        struct jobpool_reply reply;
        struct jobpool_error error;
        int64_t deadline = MIN(leave_at, bulk->progress.due);
        enum jobpool_event event =
            cli_receive(bulk->pace.resume_at > now ? MIN(deadline, bulk->pace.resume_at) : deadline,
                        wants_input && !bulk->stopped ? STDIN_FILENO : -1, &reply, &error);
        if (event == JOBPOOL_LOST) {
            stop(bulk, error.message);
            return;
        }
        if (event != JOBPOOL_NOTHING)
            take_reply(bulk, &reply, event == JOBPOOL_REFUSAL ? &error : NULL);
    }
}

static int conclude(struct bulk *bulk) {
    struct tally *tally = &bulk->tally;
    bool watched = bulk->progress.due != FOREVER;
    progress_hide(&bulk->progress);
    inputs_report(&bulk->inputs, tally, &bulk->progress, true);
    if (!cli_flush())
        stop(bulk, "standard output cannot be written");
    bool flawless = !bulk->stopped && !bulk->failed;
    if (bulk->stopped || tally->inputs[FATE_ACCEPTED] < bulk->inputs.read)
        tally_report_inputs(tally, !lines_finished(&bulk->inputs.lines));
    if (bulk->plan.wait && bulk->any_accepted && (watched || !flawless))
        tally_report_outcomes(tally, clock_monotonic() - bulk->progress.started);
    interrupt_die_if_any();
    if (flawless)
        return STATUS_OK;
    /* A refusal's own status would call it safe to send everything again. */
    if (!bulk->any_accepted && !tally->inputs[FATE_UNKNOWN] && bulk->refusal_status)
        return bulk->refusal_status;
    return bulk->failed ? STATUS_SOME_FAILED : STATUS_OTHER;
}

int bulk_submit(json_t *params, const struct bulk_plan *plan) {
    struct bulk bulk = {
        .plan = *plan,
        .params = params,
        .args = json_object_get(params, "args"),
        .key = json_object_get(params, "key") ? xstrdup(get_text(params, "key")) : NULL,
        .inputs.lines.separator = plan->separator,
        .ids_wanted = !plan->wait || !(cli.json || isatty(STDOUT_FILENO)),
    };
    if (json_object_get(bulk.args, plan->name))
        cli_fail_usage("%s is given both by --each and as an argument", plan->name);
    cli_client();
    pace_start(&bulk.pace, params, plan);
    interrupt_catch();
    progress_start(&bulk.progress);
    converse(&bulk);
    int status = conclude(&bulk);

    inputs_free(&bulk.inputs);
    tally_free(&bulk.tally);
    free(bulk.key);
    json_decref(params);
    return status;
}
