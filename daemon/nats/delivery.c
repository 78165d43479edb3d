#include "daemon/nats/delivery.h"

#include "daemon/base/clock.h"
#include "daemon/base/log.h"
#include "daemon/cli/job.h"
#include "daemon/nats/outcome.h"
#include "daemon/nats/queue.h"
#include "daemon/nats/request.h"
#include "proto/json_read.h"

#include <inttypes.h>
#include <sys/param.h>
#include <unistd.h>

#define PAUSE (100 * MILLISECOND)
#define START_WITHIN SECOND /* or the job is better off with another host */
#define GIVE_BACK_DELAY (250 * MILLISECOND)
#define LONGEST_DELAY (3600 * SECOND)

static enum settlement give_back(struct delivery *delivery, int64_t delay) {
    delivery->delay = delay;
    return SETTLE_GIVE_BACK;
}

static enum settlement release(struct delivery *delivery, int64_t claim, int64_t delay) {
    queue_delete("records", claim);
    return give_back(delivery, delay);
}

/* Takes over `outcome`. The first outcome of a job stands. */
static enum settlement record(struct delivery *delivery, json_t *outcome) {
    if (records_create("outcome", delivery->job.id, outcome)) {
        delivery->recorded = outcome;
        return SETTLE_DONE;
    }
    if (json_object_get(outcome, "local_id"))
        log_warning("job %" PRId64 " has an outcome already; local job %lld's is not published",
                    delivery->job.id, get_int(outcome, "local_id"));
    json_decref(outcome);
    return give_back(delivery, 0); /* the next delivery finds that outcome, and checks it */
}

static enum settlement fail(struct delivery *delivery, const char *kind, const char *message) {
    return record(delivery, records_verdict(&delivery->job, "failed", kind, message));
}

static enum settlement interrupt(struct delivery *delivery, const char *host, const char *what) {
    AUTO_FREE char *message =
        xasprintf("host %s %s; the job may have run there, wholly or in part", host, what);
    json_t *outcome = records_verdict(&delivery->job, "failed", "interrupted", message);
    json_object_set_new(outcome, "host", json_string_nocheck(host));
    return record(delivery, outcome);
}

/* Running it on this host */

struct attendance {
    struct delivery *delivery;
    const json_t *request; /* NULL unless the claim is new: only then may a copy be made */
    int64_t claim;
    bool may_have_copy;
    json_t *copy;       /* the daemon's job, as last seen */
    int64_t checked_at; /* when the job was last known to be ours */
    struct local local;
};

static bool is_dropped(const json_t *copy) {
    return has_text(copy, "state", "cancelled") || has_text(copy, "state", "discarded");
}

static bool has_ended(const json_t *copy) {
    return copy && job_has_ended(copy);
}

static bool is_unharmed(const struct attendance *at, const json_t *copy) {
    return at->delivery->idempotent || get_int(copy, "attempt") == 0;
}

/* Takes over `params`, to which it adds the copy's id. Keeps the copy as the daemon returns it. */
static bool call_on_copy(struct attendance *at, const char *method, json_t *params) {
    json_object_set(params, "id", json_object_get(at->copy, "id"));
    json_t *copy = local_call(&at->local, method, params);
    if (copy) {
        json_decref(at->copy);
        at->copy = copy;
    }
    return copy;
}

/* A step returns true once it has settled the delivery, and false to be taken again. */
static bool settled(enum settlement *result, enum settlement how) {
    *result = how;
    return true;
}

static bool lost_track(struct attendance *at, enum settlement *result) {
    return settled(result, at->delivery->idempotent
                               ? release(at->delivery, at->claim, 0)
                               : interrupt(at->delivery, this_host.name,
                                           "had claimed it, but its daemon has no record of it"));
}

static bool find_copy(struct attendance *at, enum settlement *result) {
    at->copy = local_call(&at->local, "get", host_copy_name(&at->delivery->job));
    if (at->copy && is_dropped(at->copy) && get_int(at->copy, "attempt") == 0)
        return settled(result, release(at->delivery, at->claim, 0));
    if (at->copy || !local_failed_with(&at->local, "not_found"))
        return false;
    at->may_have_copy = false;
    return !at->request && lost_track(at, result);
}

static bool is_the_jobs_fault(const struct local *local) {
    static const char *const limits_on_load[] = {"max_queued_bytes", "buffered_bytes",
                                                 "open_requests_in_all"};
    if (!local_failed_with(local, "too_large"))
        return local_failed_with(local, "invalid_args") ||
               local_failed_with(local, "invalid_params");
    for (size_t i = 0; i < ARRAY_SIZE(limits_on_load); i++)
        if (has_text(local->error_data, "limit", limits_on_load[i]))
            return false;
    return true;
}

static bool make_copy(struct attendance *at, enum settlement *result) {
    struct local *local = &at->local;
    json_t *params = request_local_params(at->request);
    json_object_update_new(params, host_copy_name(&at->delivery->job));
    at->copy = local_call(local, "submit", params);
    /* A copy that this host gave back earlier still holds the key. */
    if (get_bool(at->copy, "duplicate") && is_dropped(at->copy) && is_unharmed(at, at->copy) &&
        !call_on_copy(at, "retry", json_object())) {
        json_decref(at->copy);
        at->copy = NULL;
    }
    if (at->copy)
        return false;
    if (is_the_jobs_fault(local))
        return settled(result, fail(at->delivery, "invalid_args", local->error.message));
    /* What a store failed to sync can turn up after its next crash, so it is never given back. */
    bool unsynced = !local_is_lost(local) && has_text(local->error_data, "outcome", "unknown");
    if (unsynced)
        at->request = NULL;
    at->may_have_copy =
        unsynced || (local_is_lost(local) && strcmp(local->error.reason, "no_daemon") != 0);
    return !at->may_have_copy && settled(result, release(at->delivery, at->claim, GIVE_BACK_DELAY));
}

static bool follow_copy(struct attendance *at, enum settlement *result) {
    json_int_t timeout = START_WITHIN / MILLISECOND;
    bool answered = call_on_copy(at, "wait", json_pack("{sI}", "timeout_ms", timeout));
    if (!answered && local_failed_with(&at->local, "not_found"))
        return lost_track(at, result);
    bool stuck = answered ? get_int(at->copy, "attempt") == 0
                          : local_failed_with(&at->local, "still_queued") &&
                                call_on_copy(at, "get", json_object()) && is_unharmed(at, at->copy);
    if (stuck && !has_ended(at->copy) &&
        call_on_copy(at, "cancel", json_pack("{sb}", "unless_running", true)) &&
        is_dropped(at->copy) && is_unharmed(at, at->copy))
        return settled(result, release(at->delivery, at->claim, GIVE_BACK_DELAY));
    if (!answered)
        usleep(PAUSE);
    else if (has_text(at->copy, "state", "waiting"))
        at->delivery->rest(at->delivery);
    return false;
}

static bool publish_copy(struct attendance *at, enum settlement *result) {
    if (has_text(at->copy, "state", "discarded") && is_unharmed(at, at->copy))
        return settled(result, release(at->delivery, at->claim, GIVE_BACK_DELAY));
    json_t *outcome = outcome_of_copy(&at->local, &at->delivery->job, at->copy);
    if (outcome)
        return settled(result, record(at->delivery, outcome));
    /* Look at the copy afresh on a new connection. */
    json_decref(at->copy);
    at->copy = NULL;
    at->request = NULL;
    at->may_have_copy = true;
    return false;
}

/* The others may have given up on this host while it was cut off, stopped or suspended. */
static bool step_aside(struct attendance *at, enum settlement *result) {
    if (clock_read(CLOCK_BOOTTIME) - at->checked_at < this_host.lost_after / 2)
        return false;
    at->checked_at = clock_read(CLOCK_BOOTTIME);
    if (!host_is_superseded(&at->delivery->job))
        return false;
    log_warning("job %" PRId64 " was settled while this host was away", at->delivery->job.id);
    host_cancel_copy(&at->local, &at->delivery->job);
    return settled(result, SETTLE_LEAVE);
}

static enum settlement run_here(struct delivery *delivery, const json_t *request, int64_t claim,
                                int64_t checked_at) {
    struct attendance at = {delivery, request, claim, !request, .checked_at = checked_at};
    enum settlement result;
    while (!step_aside(&at, &result) && !(has_ended(at.copy) ? publish_copy
                                          : at.copy          ? follow_copy
                                          : at.may_have_copy ? find_copy
                                                             : make_copy)(&at, &result))
        if (!at.copy)
            usleep(PAUSE);
    json_decref(at.copy);
    local_close(&at.local);
    return result;
}

/* Deciding whose it is */

/* Its records may have expired, so having none proves nothing. */
static bool is_past_proof(const struct delivery *delivery, const json_t *request) {
    int64_t since = MAX(delivery->job.submitted, request_due(request, delivery->job.submitted));
    return delivery->redelivered && !delivery->idempotent && clock_wall() - since > queue_keep();
}

static int64_t create_claim(const struct delivery *delivery) {
    AUTO_FREE char *unique = link_unique_name();
    AUTO_JSON json_t *claim = records_describe(&delivery->job);
    json_object_update_new(claim,
                           json_pack("{so, sb, ss}", "host", json_string_nocheck(this_host.name),
                                     "idempotent", delivery->idempotent, "nonce", unique));
    return records_create("claim", delivery->job.id, claim);
}

static enum settlement hold_back(struct delivery *delivery) {
    log_error("job %" PRId64
              " stays in the queue: the records of its id are of another job, so the "
              "NATS server has lost data",
              delivery->job.id);
    return give_back(delivery, LONGEST_DELAY);
}

static enum settlement arbitrate(struct delivery *delivery, const json_t *request) {
    /* Silence is counted in rounds that reached NATS, so that our own outage condemns nobody. */
    int64_t silence = 0;
    for (bool has_history = delivery->redelivered;; has_history = true) {
        int64_t sequence = 0, now = clock_read(CLOCK_BOOTTIME), id = delivery->job.id;
        AUTO_JSON json_t *claim = has_history ? records_read("claim", id, &sequence) : NULL;
        AUTO_JSON json_t *outcome = has_history ? records_read("outcome", id, NULL) : NULL;
        const char *host = get_text(claim, "host");
        if ((outcome || claim) && !records_is_about(outcome ?: claim, &delivery->job))
            return hold_back(delivery);
        if (outcome)
            return SETTLE_DONE;
        if (!claim && !request)
            return give_back(delivery, 0);
        if (!claim && is_past_proof(delivery, request))
            return fail(delivery, "interrupted",
                        "it was handed out before, and is older than the records of what ran");
        if (!claim) {
            if ((sequence = create_claim(delivery)))
                return run_here(delivery, request, sequence, now);
        } else if (strcmp(host, this_host.name) == 0) {
            return run_here(delivery, NULL, sequence, now);
        } else if (delivery->hand_over(delivery, host)) {
            return SETTLE_LEAVE;
        } else if (silence >= this_host.lost_after / 4) {
            return get_bool(claim, "idempotent") ? release(delivery, sequence, 0)
                                                 : interrupt(delivery, host, "was lost");
        } else {
            delivery->rest(delivery);
            usleep(PAUSE);
            silence += MIN(clock_read(CLOCK_BOOTTIME) - now, 3 * PAUSE);
        }
    }
}

/* A submitter that died in mid-submit, or two that raced, can queue one key twice. */
static int64_t first_with_key(const struct job_name *job, const json_t *request) {
    AUTO_JSON json_t *first =
        json_object_get(request, "key") ? records_settle_key(job->task, request, job->id) : NULL;
    return first ? get_int(first, "id") : job->id;
}

/* For a job that is refused unclaimed. A lost acknowledgement brings it here again. */
static enum settlement refuse(struct delivery *delivery, const char *state, const char *kind,
                              const char *message) {
    AUTO_JSON json_t *outcome = records_read("outcome", delivery->job.id, NULL);
    if (outcome)
        return records_is_about(outcome, &delivery->job) ? SETTLE_DONE : hold_back(delivery);
    return record(delivery, records_verdict(&delivery->job, state, kind, message));
}

enum settlement delivery_attend(struct delivery *delivery) {
    const struct job_name *job = &delivery->job;
    if (!delivery->message.data)
        return arbitrate(delivery, NULL);
    json_error_t syntax;
    AUTO_BUFFER struct buffer why = {0};
    AUTO_JSON json_t *request = json_read(delivery->message, &syntax, NULL);
    if (!request)
        buffer_printf(&why, "the message is not JSON: %s", syntax.text);
    if (!request || !request_check(request, job->task, &why))
        return refuse(delivery, "failed", "invalid_request", buffer_text(&why));
    int64_t first = first_with_key(job, request);
    if (first != job->id) {
        buffer_printf(&why, "job %" PRId64 " has the same key", first);
        return refuse(delivery, "discarded", "duplicate", buffer_text(&why));
    }
    int64_t early = request_due(request, job->submitted) - clock_wall();
    return early > 0 ? give_back(delivery, MIN(early, LONGEST_DELAY))
                     : arbitrate(delivery, request);
}
