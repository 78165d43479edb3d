/* Each input gets a `submit` and, with --wait, a `wait`. A single `run` would not tell which inputs
 * were accepted, nor the ids to cancel. Only a window of inputs is in memory at a time. */
#include "daemon/cli/bulk.h"

#include "daemon/base/clock.h"
#include "daemon/cli/interrupt.h"
#include "daemon/cli/job.h"
#include "daemon/cli/lines.h"
#include "daemon/cli/progress.h"
#include "daemon/cli/session.h"
#include "daemon/cli/tally.h"
#include "proto/json_write.h"
#include "proto/limits.h"

#include <sys/param.h>
#include <unistd.h>
#include <uthash.h>
#include <utlist.h>

enum {
    /* Each may have a `wait` and a `cancel` open. */
    MAX_HELD_INPUTS = LIMIT_OPEN_REQUESTS / 4,
    MAX_HELD_BYTES = 16 * MIB,
    MAX_OPEN_SUBMITS = 1024,
    /* So many refusals with no acceptance mean that the command is wrong, not the inputs. */
    MAX_LEADING_REFUSALS = 5,
    GUESSED_WORKERS = 16,
    SHOWN_INPUT_BYTES = 200,
};

#define FIRST_BACKOFF (10 * MILLISECOND)
#define LAST_BACKOFF SECOND
#define INTERRUPT_PATIENCE SECOND

/* A request's id is its input's line number times REQUEST_KINDS, plus one of these. */
enum {
    SUBMIT_REQUEST,
    WAIT_REQUEST,
    CANCEL_REQUEST,
    REQUEST_KINDS
};

struct input {
    int64_t line;
    enum fate fate;
    bool settled, reported; /* its fate is final; it is in the tally */
    int64_t running_job;    /* while it is waited for */
    char *printout;         /* held until the earlier inputs' are out */
    UT_hash_handle hh;
    struct input *prev, *next; /* among those to send again */
    size_t size;
    char text[];
};

struct bulk {
    struct bulk_plan plan;
    json_t *params, *args;
    char *key;
    size_t shared_bytes; /* of each request */
    struct lines lines;
    struct progress progress;
    struct tally tally;

    struct input *inputs;     /* by line, and in that order */
    struct input *unreported; /* the first such */
    struct input *rejected;
    int64_t read, ended, failed; /* inputs */
    size_t held_bytes;
    int open_submits, open_waits;
    int burst; /* of submits. It starts at 1, so that a refusal finds few others under way */
    int room;  /* for our unfinished jobs in the pool */
    int64_t backoff, resume_at;

    bool stopped, cancelling, any_accepted, ids_wanted;
    int refusal_status;
};

static void stop(struct bulk *bulk, const char *why) {
    progress_hide(&bulk->progress);
    if (!bulk->stopped)
        cli_warn("stopping: %s", why);
    bulk->stopped = true;
    struct input *input;
    DL_FOREACH (bulk->rejected, input)
        input->settled = true;
    bulk->rejected = NULL;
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
    bulk->open_submits++;
    send_request(input, SUBMIT_REQUEST, "submit", json_incref(bulk->params));
}

static struct input *read_input(struct bulk *bulk) {
    struct slice text;
    if (!lines_next(&bulk->lines, &text))
        return NULL;
    struct input *input = xcalloc(1, sizeof *input + text.size);
    input->line = bulk->lines.number;
    input->size = text.size;
    memcpy(input->text, text.data, text.size);
    HASH_ADD(hh, bulk->inputs, line, sizeof input->line, input);
    bulk->unreported = bulk->unreported ?: input;
    bulk->held_bytes += input->size;
    bulk->read++;
    return input;
}

/* Returns whether it stopped only for lack of input. */
static bool submit_more(struct bulk *bulk, int64_t now) {
    while (!bulk->stopped && now >= bulk->resume_at && bulk->open_submits < bulk->burst &&
           bulk->open_submits + bulk->open_waits < bulk->room &&
           bulk->open_submits * bulk->shared_bytes < MAX_HELD_BYTES) {
        struct input *input = bulk->rejected;
        if (input)
            DL_DELETE(bulk->rejected, input);
        else if (HASH_COUNT(bulk->inputs) >= MAX_HELD_INPUTS || bulk->held_bytes >= MAX_HELD_BYTES)
            break;
        else if (!(input = read_input(bulk)))
            return !bulk->lines.at_eof;
        send_submit(bulk, input);
    }
    return false;
}

static void release_if_done(struct bulk *bulk, struct input *input) {
    if (!input->reported || input->running_job)
        return;
    bulk->held_bytes -= input->size;
    HASH_DEL(bulk->inputs, input);
    free(input);
}

static void report_in_order(struct bulk *bulk, bool even_unsettled) {
    struct input *input;
    while ((input = bulk->unreported) && (input->settled || even_unsettled)) {
        if (input->printout) {
            progress_hide(&bulk->progress);
            puts(input->printout);
            free(input->printout);
        }
        tally_input(&bulk->tally, input->line, input->fate);
        input->reported = true;
        bulk->unreported = input->hh.next;
        release_if_done(bulk, input);
    }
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
    bulk->backoff = FIRST_BACKOFF;
    bulk->burst = MIN(bulk->burst + 1, MAX_OPEN_SUBMITS);
    if (bulk->ids_wanted)
        input->printout =
            cli.json ? job_as_json(input, job) : xasprintf("%lld", get_int(job, "id"));
    if (!bulk->plan.wait) {
        bulk->ended++;
    } else if (job_has_ended(job)) {
        take_outcome(bulk, input, job);
    } else {
        input->running_job = get_int(job, "id");
        bulk->open_waits++;
        send_request(input, WAIT_REQUEST, "wait", job_params(input->running_job));
        if (bulk->cancelling)
            send_request(input, CANCEL_REQUEST, "cancel", job_params(input->running_job));
    }
}

/* Others are using the pool too. The end of one of our jobs will make room; with none, only time
 * can, and it gets about a second. */
static bool try_again_later(struct bulk *bulk, struct input *input) {
    bool alone = bulk->open_waits + bulk->open_submits == 0;
    if (!bulk->plan.wait || bulk->stopped || (alone && bulk->backoff > LAST_BACKOFF))
        return false;
    DL_APPEND(bulk->rejected, input);
    bulk->burst = 1;
    bulk->resume_at = alone ? clock_monotonic() + bulk->backoff : FOREVER;
    bulk->backoff *= alone ? 2 : 1;
    return true;
}

static void take_refusal(struct bulk *bulk, struct input *input, const struct jobpool_reply *reply,
                         const struct jobpool_error *error) {
    input->fate = has_text(reply->value, "outcome", "unknown") ? FATE_UNKNOWN : FATE_REFUSED;
    if (cli_error_is(error, "rejected") && try_again_later(bulk, input))
        return;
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
    int64_t line = reply->id / REQUEST_KINDS, kind = reply->id % REQUEST_KINDS;
    struct input *input;
    HASH_FIND(hh, bulk->inputs, &line, sizeof line, input);
    if (!input || kind == CANCEL_REQUEST)
        return;
    if (kind == SUBMIT_REQUEST) {
        bulk->open_submits--;
        if (error)
            take_refusal(bulk, input, reply, error);
        else
            take_acceptance(bulk, input, reply->value);
    } else {
        bulk->open_waits--;
        if (error)
            stop(bulk, error->message);
        else
            take_outcome(bulk, input, reply->value);
        input->running_job = 0;
        release_if_done(bulk, input);
    }
    if (bulk->resume_at == FOREVER &&
        (kind == WAIT_REQUEST || bulk->open_submits + bulk->open_waits == 0))
        bulk->resume_at = 0;
}

static void cancel_unfinished(struct bulk *bulk) {
    bulk->cancelling = true;
    /* Newest first, so that no queued job takes the place of a cancelled one. */
    struct input *input = bulk->inputs;
    while (input && input->hh.next)
        input = input->hh.next;
    for (; input; input = input->hh.prev)
        if (input->running_job)
            send_request(input, CANCEL_REQUEST, "cancel", job_params(input->running_job));
}

static void draw_progress(struct bulk *bulk) {
    int64_t left = bulk->stopped ? 0 : lines_left(&bulk->lines);
    progress_draw(&bulk->progress, bulk->ended, bulk->failed, left < 0 ? 0 : bulk->read + left,
                  bulk->stopped || bulk->lines.at_eof);
}

static void converse(struct bulk *bulk) {
    for (int64_t leave_at = FOREVER; interrupt_count() < 2;) {
        int64_t now = clock_monotonic();
        if (interrupt_count() && !bulk->cancelling) {
            stop(bulk, bulk->plan.wait ? "interrupted; cancelling the jobs" : "interrupted");
            cancel_unfinished(bulk);
        }
        /* A full pool may hold the replies to submits for any length of time. */
        if (bulk->cancelling && leave_at == FOREVER && !bulk->open_waits)
            leave_at = now + INTERRUPT_PATIENCE;
        report_in_order(bulk, false);
        if (ferror(stdout))
            stop(bulk, "standard output cannot be written");
        if (now >= bulk->progress.due)
            draw_progress(bulk);
        bool wants_input = submit_more(bulk, now);
        if (bulk->lines.complaint) {
            AUTO_FREE char *why = xasprintf("cannot read the inputs: %s", bulk->lines.complaint);
            stop(bulk, why);
        }
        if (now >= leave_at || (bulk->open_submits + bulk->open_waits == 0 && !bulk->rejected &&
                                (bulk->stopped || lines_finished(&bulk->lines))))
            return;

        struct jobpool_reply reply;
        struct jobpool_error error;
        int64_t deadline = MIN(leave_at, bulk->progress.due);
        enum jobpool_event event =
            cli_receive(bulk->resume_at > now ? MIN(deadline, bulk->resume_at) : deadline,
                        wants_input && !bulk->stopped ? STDIN_FILENO : -1, &reply, &error);
        if (event == JOBPOOL_LOST) {
            stop(bulk, error.message);
            return;
        }
        if (event != JOBPOOL_NOTHING)
            take_reply(bulk, &reply, event == JOBPOOL_REFUSAL ? &error : NULL);
    }
}

/* With --wait, it sends what the pool can hold, and so does not meet the rejection policy. With
 * --max-fails it sends what can run, so that little is under way when it has to stop. */
static int room_in_pool(const char *task, const struct bulk_plan *plan) {
    if (!plan->wait)
        return MAX_HELD_INPUTS;
    AUTO_JSON json_t *stats = cli_call("stats", NULL);
    const char *name = get_text(json_object_get(json_object_get(stats, "tasks"), task), "pool");
    const json_t *pool = json_object_get(json_object_get(stats, "pools"), name);
    int64_t workers = get_int(pool, "max_size") ?: GUESSED_WORKERS;
    const json_t *capacity = json_object_get(pool, "queue_capacity");
    int64_t places = json_is_integer(capacity) ? json_integer_value(capacity) : MAX_HELD_INPUTS;
    return (int)MIN(workers + (plan->max_fails ? 0 : MIN(places, MAX_HELD_INPUTS)),
                    MAX_HELD_INPUTS);
}

static int conclude(struct bulk *bulk) {
    struct tally *tally = &bulk->tally;
    bool watched = bulk->progress.due != FOREVER;
    progress_hide(&bulk->progress);
    report_in_order(bulk, true);
    if (!cli_flush())
        stop(bulk, "standard output cannot be written");
    bool flawless = !bulk->stopped && !bulk->failed;
    if (bulk->stopped || tally->inputs[FATE_ACCEPTED] < bulk->read)
        tally_report_inputs(tally, !lines_finished(&bulk->lines));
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
        .shared_bytes = json_dumpb(params, NULL, 0, JSON_COMPACT),
        .lines.separator = plan->separator,
        .burst = 1,
        .backoff = FIRST_BACKOFF,
        .ids_wanted = !plan->wait || !(cli.json || isatty(STDOUT_FILENO)),
    };
    if (json_object_get(bulk.args, plan->name))
        cli_fail_usage("%s is given both by --each and as an argument", plan->name);
    cli_client();
    bulk.room = room_in_pool(get_text(params, "task"), plan);
    interrupt_catch();
    progress_start(&bulk.progress);
    converse(&bulk);
    int status = conclude(&bulk);

    struct input *input = bulk.inputs, *next;
    HASH_CLEAR(hh, bulk.inputs);
    for (; input; input = next) {
        next = input->hh.next;
        free(input);
    }
    tally_free(&bulk.tally);
    buffer_free(&bulk.lines.pending);
    free(bulk.key);
    json_decref(params);
    return status;
}
