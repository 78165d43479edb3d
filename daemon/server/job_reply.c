#include "daemon/server/job_reply.h"

#include "daemon/jobs/job_json.h"
#include "daemon/server/methods.h"
#include "daemon/server/shared.h"
#include "proto/json_write.h"

#include <utlist.h>

void job_reply(struct request *request, const struct job_view *view) {
    if (!request_wants_reply(request)) {
        request_drop(request);
        return;
    }
    struct buffer *out = request_begin_result(request);
    job_json_open_view(out, view,
                       request->flags & REPLY_BRIEF ? JOB_WITHOUT_WHAT_WAS_SENT : JOB_IN_FULL);
    if (request->flags & REPLY_AS_DUPLICATE)
        json_member_bool(out, "duplicate", true);
    if (request->flags & REPLY_WITH_OUTPUT)
        methods_add_output(request->connection->server, &view->record, out);
    buffer_add_char(out, '}');
    request_end(request);
}

/* Many jobs can end at once. Their replies wait as ids, which cost next to nothing. */
struct late_reply {
    struct request *request;
    int64_t id;
    struct late_reply *prev, *next;
};

static void forget_late_reply(struct request *request) {
    struct late_reply *late = request->state;
    DL_DELETE(request->connection->late_replies, late);
    free(late);
}

static void put_off(struct request *request, int64_t id) {
    struct late_reply *late = request->state = xmalloc(sizeof *late);
    *late = (struct late_reply){.request = request, .id = id};
    DL_APPEND(request->connection->late_replies, late);
    request->abandon = forget_late_reply;
    request_set_weight(request, 0);
}

void job_reply_catch_up(struct connection *connection) {
    AUTO_RPC_ERROR struct rpc_error error = {0};
    struct request *request = connection->late_replies->request;
    struct job_view view;
    bool found = jobs_find(connection->server->jobs, connection->late_replies->id,
                           READ_WITHOUT_STDIN, &view, &error);
    forget_late_reply(request);
    if (found)
        job_reply(request, &view);
    else
        request_fail(request, &error);
}

static void stop_timer(struct request *request) {
    if (request->state)
        uv_close(request->state, free_handle);
}

static void on_event(struct job_watch *watch, const struct job *job, enum job_event event) {
    struct request *request = request_of(watch);
    stop_timer(request);
    if (request->flags & REPLY_HOLDS_CONNECTION)
        request->connection->hold = CONNECTION_FREE;
    /* To a submit, a job that stays stored is accepted all the same. */
    bool accepted = event == JOB_SET_ASIDE &&
                    (request->flags & (REPLY_BRIEF | REPLY_WITH_OUTPUT)) == REPLY_BRIEF;
    if (!accepted && request_fail_on_event(request, job, event))
        return;
    struct job_view view;
    job_get_view(job, &view);
    if (!request->batch && connection_is_behind(request->connection))
        put_off(request, view.record.id);
    else
        job_reply(request, &view);
}

static void on_timeout(uv_timer_t *timer) {
    struct request *request = timer->data;
    struct job *job = request->watch.job;
    job_unwatch(&request->watch);
    on_event(&request->watch, job, JOB_ENDED);
}

void job_reply_when(struct request *request, const struct job_view *view, unsigned events,
                    int64_t timeout_ms) {
    if (!view->live || timeout_ms == 0) {
        job_reply(request, view);
        return;
    }
    if (timeout_ms > 0) {
        uv_timer_t *timer = request->state = xmalloc(sizeof *timer);
        uv_timer_init(request->connection->server->loop, timer);
        timer->data = request;
        uv_timer_start(timer, on_timeout, (uint64_t)timeout_ms + 1, 0);
        request->abandon = stop_timer;
    }
    request_watch(request, view->live, events & JOB_ENDED ? events | JOB_SET_ASIDE : events,
                  on_event);
}
