#include "daemon/nats/intake.h"

#include "daemon/base/clock.h"
#include "daemon/base/log.h"
#include "daemon/nats/delivery.h"
#include "daemon/nats/host.h"
#include "daemon/nats/queue.h"
#include "daemon/nats/room.h"

#include <inttypes.h>
#include <sys/param.h>

/* Past this many, a delivery that needs no worker keeps its own, so that threads stay bounded. */
#define MOST_RESTING 256

/* All but `delivery` is guarded by room_lock. */
struct held {
    struct delivery delivery;
    natsMsg *message; /* or NULL */
    char *ack_subject;
    struct room_task *task;
    struct room_pool *pool; /* where it has a worker reserved, or NULL */
    UT_hash_handle hh;
};

static struct held *held_jobs;
static int resting;

static void acknowledge(const char *ack_subject, const char *how) {
    link_send(ack_subject, NULL, slice_of(how));
}

static void rest(struct delivery *delivery) {
    struct held *held = CONTAINER_OF(delivery, struct held, delivery);
    pthread_mutex_lock(&room_lock);
    if (held->pool && resting < MOST_RESTING) {
        room_release(held->task, held->pool);
        held->pool = NULL;
        resting++;
        room_fill();
    }
    pthread_mutex_unlock(&room_lock);
}

static bool hand_over(struct delivery *delivery, const char *host) {
    const struct held *held = CONTAINER_OF(delivery, struct held, delivery);
    pthread_mutex_lock(&room_lock);
    json_t *request = host_request("take", &delivery->job);
    json_object_set_new(request, "ack", json_string(held->ack_subject));
    pthread_mutex_unlock(&room_lock);
    return host_ask(host, request);
}

static void count_outcome(struct room_task *task, const json_t *outcome) {
    const char *state = get_text(outcome, "state");
    json_object_set_new(task->counts, state, json_integer(get_int(task->counts, state) + 1));
    /* No daemon's error log has the failures that the bridge itself records. */
    const json_t *failure = json_object_get(outcome, "failure");
    if (failure && !json_object_get(outcome, "local_id"))
        cli_warn("job %lld of %s %s (%s): %s", get_int(outcome, "id"), task->name, state,
                 get_text(failure, "kind"), get_text(failure, "message"));
}

static void settle(struct held *held, enum settlement settlement) {
    AUTO_JSON json_t *outcome = held->delivery.recorded;
    AUTO_FREE char *later = xasprintf("-NAK {\"delay\":%" PRId64 "}", held->delivery.delay * 1000);
    if (settlement == SETTLE_DONE)
        acknowledge(held->ack_subject, "+ACK");
    else if (settlement == SETTLE_GIVE_BACK)
        acknowledge(held->ack_subject, held->delivery.delay ? later : "-NAK");
    if (outcome)
        count_outcome(held->task, outcome);
    if (held->pool)
        room_release(held->task, held->pool);
    else
        resting--;
    HASH_DEL(held_jobs, held);
    natsMsg_Destroy(held->message);
    free(held->ack_subject);
    free(held);
}

static void *attend(void *argument) {
    struct held *held = argument;
    enum settlement settlement = delivery_attend(&held->delivery);
    pthread_mutex_lock(&room_lock);
    settle(held, settlement);
    room_fill();
    pthread_mutex_unlock(&room_lock);
    return NULL;
}

/* True if the job is held already; its delivery is then settled through the newer subject. */
static bool renew(int64_t id, const char *ack_subject) {
    struct held *held;
    HASH_FIND(hh, held_jobs, &id, sizeof id, held);
    if (held) {
        free(held->ack_subject);
        held->ack_subject = xstrdup(ack_subject);
    }
    return held;
}

static void hold(struct held wanted, const char *ack_subject) {
    struct held *held = xmalloc(sizeof *held);
    *held = wanted;
    held->ack_subject = xstrdup(ack_subject);
    held->delivery.job.task = held->task->name;
    held->delivery.idempotent = get_bool(held->task->definition, "idempotent");
    held->delivery.rest = rest;
    held->delivery.hand_over = hand_over;
    resting += !held->pool;
    HASH_ADD(hh, held_jobs, delivery.job.id, sizeof(int64_t), held);
    pthread_t thread;
    if (pthread_create(&thread, NULL, attend, held) == 0) {
        pthread_detach(thread);
    } else {
        log_warning("cannot start a thread; giving job %" PRId64 " back", held->delivery.job.id);
        held->delivery.delay = SECOND;
        settle(held, SETTLE_GIVE_BACK);
    }
}

/* True if it keeps the message. */
static bool take_job(struct room_task *task, natsMsg *message, const jsMsgMetaData *about) {
    const char *ack_subject = natsMsg_GetReply(message);
    task->backlog = (int64_t)about->NumPending;
    if (renew((int64_t)about->Sequence.Stream, ack_subject))
        return false;
    struct room_pool *pool = room_take(task);
    if (!pool) {
        task->backlog++;
        acknowledge(ack_subject, "-NAK");
        return false;
    }
    struct delivery delivery = {
        .job = {.id = (int64_t)about->Sequence.Stream, .submitted = about->Timestamp / 1000},
        .message = {natsMsg_GetData(message) ?: "", natsMsg_GetDataLength(message)},
        .redelivered = about->NumDelivered > 1,
    };
    hold((struct held){delivery, message, .task = task, .pool = pool}, ack_subject);
    return true;
}

/* A job comes under its own subject, and a status under the inbox; both end with the task. */
static void on_pulled(natsConnection *link, natsSubscription *subscription, natsMsg *message,
                      void *context) {
    (void)link, (void)subscription, (void)context;
    AUTO_FREE char *name = queue_untoken(strrchr(natsMsg_GetSubject(message), '.') + 1);
    jsMsgMetaData *about = NULL;
    const char *status = "";
    if (natsMsg_GetReply(message) && natsMsg_GetMetaData(&about, message) == NATS_OK)
        room_survey(); /* the pool may have been paused since the pull was sent */
    else
        natsMsgHeader_Get(message, "Status", &status);
    pthread_mutex_lock(&room_lock);
    struct room_task *task = room_find(name);
    if (task) {
        task->pulls = MAX(0, task->pulls - 1);
        task->unanswered_since = 0;
        if (!about) {
            task->backlog = 0;
            task->bound &= strcmp(status ?: "", "408") == 0; /* the pull merely expired */
        } else if (take_job(task, message, about)) {
            message = NULL;
        }
        room_fill();
    }
    pthread_mutex_unlock(&room_lock);
    jsMsgMetaData_Destroy(about);
    natsMsg_Destroy(message);
}

static bool take_over(struct job_name job, const char *ack_subject) {
    pthread_mutex_lock(&room_lock);
    struct room_task *task = room_find(job.task);
    bool able = task && room_daemon_is_up() && strncmp(ack_subject, "$JS.ACK.", 8) == 0;
    if (able && !renew(job.id, ack_subject))
        hold((struct held){{job, .redelivered = true}, .task = task}, ack_subject);
    pthread_mutex_unlock(&room_lock);
    return able;
}

static void on_request(natsConnection *link, natsSubscription *subscription, natsMsg *message,
                       void *context) {
    (void)link, (void)subscription, (void)context;
    AUTO_JSON json_t *request = link_parse(message);
    struct job_name job = {get_int(request, "id"), get_int(request, "submitted_us"),
                           get_text(request, "task")};
    AUTO_LOCAL struct local local = {0};
    bool ok = has_text(request, "do", "take")     ? take_over(job, get_text(request, "ack"))
              : has_text(request, "do", "cancel") ? host_cancel_copy(&local, &job)
                                                  : has_text(request, "do", "ping");
    link_send(natsMsg_GetReply(message), NULL, slice_of(ok ? "{\"ok\":true}" : "{\"ok\":false}"));
    natsMsg_Destroy(message);
}

static void on_census(natsConnection *link, natsSubscription *subscription, natsMsg *message,
                      void *context) {
    (void)link, (void)subscription, (void)context;
    pthread_mutex_lock(&room_lock);
    json_t *tasks = json_object();
    for (const struct room_task *task = room_tasks; task; task = task->hh.next)
        if (task->offered && room_daemon_is_up()) {
            json_t *about = json_pack("{ss, si}", "pool", get_text(task->definition, "pool"),
                                      "running", task->busy);
            json_object_update(about, task->counts);
            json_object_set_new(tasks, task->name, about);
        }
    json_t *report = json_pack("{so, so, sO*}", "host", json_string_nocheck(this_host.name),
                               "tasks", tasks, "pools", room_pool_stats());
    link_send_json(natsMsg_GetReply(message), report);
    json_decref(report);
    pthread_mutex_unlock(&room_lock);
    natsMsg_Destroy(message);
}

void intake_open(void) {
    AUTO_FREE char *pulled = xasprintf("%s.*", room_inbox);
    AUTO_FREE char *requests = queue_subject("host", this_host.name);
    AUTO_FREE char *census = xasprintf("%s.hosts", queue_name);
    link_subscribe(pulled, on_pulled);
    link_subscribe(requests, on_request);
    link_subscribe(census, on_census);
}

void intake_keep_alive(void) {
    pthread_mutex_lock(&room_lock);
    if (room_daemon_is_up())
        for (const struct held *held = held_jobs; held; held = held->hh.next)
            acknowledge(held->ack_subject, "+WPI");
    pthread_mutex_unlock(&room_lock);
}

bool intake_is_idle(void) {
    pthread_mutex_lock(&room_lock);
    bool idle = !held_jobs;
    pthread_mutex_unlock(&room_lock);
    return idle;
}
