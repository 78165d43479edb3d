#include "daemon/nats/gateway.h"

#include "daemon/base/clock.h"
#include "daemon/base/log.h"
#include "daemon/cli/program.h"
#include "daemon/nats/census.h"
#include "daemon/nats/methods.h"
#include "daemon/nats/queue.h"
#include "daemon/nats/records.h"
#include "proto/json_read.h"
#include "proto/json_write.h"
#include "proto/limits.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <unistd.h>
#include <uthash.h>

/* The news of an outcome can be lost, so awaited jobs are also looked up, a few at a time. */
#define SWEEP_EVERY SECOND
#define SWEEP_MISSES 50

/* A job, and the `wait` and `output` requests that its outcome will answer. */
struct awaited {
    int64_t id;
    json_t *requests;
    int64_t deadline; /* of a `wait` with a timeout, or FOREVER */
    UT_hash_handle hh;
};

static int client;     /* our end of the socket */
static int endings[2]; /* a pipe of the ids of jobs that have ended */
static struct buffer input, output;
static struct awaited *awaited_jobs;
static int64_t first_deadline = FOREVER;

static struct {
    const struct link_options *options;
    struct buffer *error;
    int status;
    sem_t done;
    bool succeeded;
} opening;

/* Takes over `members`. */
static void reply(const json_t *request, json_t *members) {
    json_object_update_new(
        members, json_pack("{ss, sO?}", "jsonrpc", "2.0", "id", json_object_get(request, "id")));
    json_write_value(&output, members);
    buffer_add_char(&output, '\n');
    json_decref(members);
}

static void flush(int flags) {
    ssize_t size = output.size ? send(client, output.data, output.size, flags | MSG_NOSIGNAL) : 0;
    if (size > 0)
        buffer_drop_front(&output, size);
}

static _Noreturn void give_up(const char *why) {
    if (opening.succeeded) {
        reply(NULL, method_error("disconnected", "gave up on NATS: %s", why));
        flush(0);
        shutdown(client, SHUT_RDWR);
    } else {
        buffer_printf(opening.error, "cannot use NATS: %s", why);
        opening.status = STATUS_NO_DAEMON;
        sem_post(&opening.done);
    }
    for (;;)
        pause();
}

static void on_ended(natsConnection *link, natsSubscription *subscription, natsMsg *message,
                     void *context) {
    (void)link, (void)subscription, (void)context;
    int64_t id = strtoll(strrchr(natsMsg_GetSubject(message), '.') + 1, NULL, 10);
    natsMsg_Destroy(message);
    if (write(endings[1], &id, sizeof id) < 0)
        log_warning("cannot note the end of a job: %m");
}

static void forget(struct awaited *job) {
    HASH_DEL(awaited_jobs, job);
    json_decref(job->requests);
    free(job);
}

static void answer_with_outcome(const json_t *request, const json_t *outcome) {
    AUTO_BUFFER struct buffer raw = {0};
    reply(request, has_text(request, "method", "output")
                       ? method_output(outcome, json_object_get(request, "params"), &raw)
                       : method_finished_job(outcome));
    buffer_add(&output, raw.data, raw.size);
}

static const json_t *timeout_of(const json_t *request) {
    return json_object_get(json_object_get(request, "params"), "timeout_ms");
}

/* Answers every request if there is no such job, and those with a timeout if it has passed. True
 * if none is left. */
static bool answer_early(struct awaited *job) {
    AUTO_JSON json_t *members = method_get(job->id);
    bool expired = job->deadline <= clock_monotonic();
    if (expired)
        job->deadline = FOREVER;
    for (size_t i = json_array_size(job->requests); i-- > 0;) {
        const json_t *request = json_array_get(job->requests, i);
        if (json_object_get(members, "error") || (expired && timeout_of(request))) {
            reply(request, json_copy(members));
            json_array_remove(job->requests, i);
        }
    }
    if (json_array_size(job->requests))
        return false;
    forget(job);
    return true;
}

static bool answer_if_ended(struct awaited *job) {
    AUTO_JSON json_t *outcome = records_read("outcome", job->id, NULL);
    if (!outcome)
        return false;
    size_t index;
    json_t *request;
    json_array_foreach (job->requests, index, request)
        answer_with_outcome(request, outcome);
    forget(job);
    return true;
}

static struct awaited *find_awaited(int64_t id) {
    struct awaited *job;
    HASH_FIND(hh, awaited_jobs, &id, sizeof id, job);
    return job;
}

static void await_outcome(json_t *request, int64_t id, bool known_to_exist) {
    static bool subscribed;
    if (!subscribed) {
        AUTO_FREE char *subject = xasprintf("%s.ended.*", queue_name);
        link_subscribe(subject, on_ended);
        subscribed = true;
    }
    struct awaited *job = find_awaited(id);
    bool is_new = !job;
    if (is_new) {
        job = xmalloc(sizeof *job);
        *job = (struct awaited){id, json_array(), .deadline = FOREVER};
        HASH_ADD(hh, awaited_jobs, id, sizeof id, job);
    }
    json_array_append(job->requests, request);
    const json_t *timeout = timeout_of(request);
    if (json_is_integer(timeout) && json_integer_value(timeout) < FOREVER / MILLISECOND) {
        job->deadline = clock_after(clock_monotonic(), json_integer_value(timeout) * MILLISECOND);
        first_deadline = MIN(first_deadline, job->deadline);
    }
    if (is_new && !answer_if_ended(job) && !known_to_exist)
        answer_early(job);
}

static void answer_output_now(const json_t *request, int64_t id) {
    AUTO_JSON json_t *members = method_get(id);
    AUTO_JSON json_t *outcome = records_read("outcome", id, NULL);
    if (outcome)
        answer_with_outcome(request, outcome);
    else if (json_object_get(members, "error"))
        reply(request, json_incref(members));
    else
        reply(request, method_error("unfinished", "a job's output is published when it ends; "
                                                  "--follow waits for that"));
}

static void dispatch(json_t *request) {
    static bool has_submitted; /* then it waits only for its own jobs */
    json_t *params = json_object_get(request, "params");
    int64_t id = get_int(params, "id");
    if (has_text(request, "method", "submit")) {
        has_submitted = true;
        reply(request, method_submit(params));
    } else if (has_text(request, "method", "wait") || get_bool(params, "follow")) {
        await_outcome(request, id, has_submitted);
    } else if (has_text(request, "method", "output")) {
        answer_output_now(request, id);
    } else if (has_text(request, "method", "get")) {
        reply(request, method_get(id));
    } else if (has_text(request, "method", "cancel")) {
        reply(request, method_cancel(id));
    } else if (has_text(request, "method", "stats")) {
        reply(request, method_result(census_stats()));
    } else if (has_text(request, "method", "tasks")) {
        reply(request, method_result(queue_list_tasks()));
    } else {
        reply(request, method_error("invalid_params",
                                    "`%s` is not available across hosts; ask each host's daemon",
                                    get_text(request, "method")));
    }
}

static bool read_requests(void) {
    ssize_t size = read(client, buffer_reserve(&input, 16 * KIB), 16 * KIB);
    if (size <= 0)
        return false;
    size_t start = 0, searched = input.size;
    input.size += size;
    for (char *end; (end = memchr(input.data + searched, '\n', input.size - searched));) {
        json_error_t error;
        AUTO_JSON json_t *request =
            json_read((struct slice){input.data + start, end - input.data - start}, &error, NULL);
        if (request)
            dispatch(request);
        else
            reply(NULL, method_error("too_large", "%s", error.text));
        flush(MSG_DONTWAIT);
        start = searched = end - input.data + 1;
    }
    buffer_drop_front(&input, start);
    return true;
}

static void read_endings(void) {
    int64_t ids[256];
    ssize_t size = read(endings[0], ids, sizeof ids);
    for (ssize_t i = 0; i < size / (ssize_t)sizeof *ids; i++) {
        struct awaited *job = find_awaited(ids[i]);
        if (job)
            answer_if_ended(job);
    }
}

/* Goes on while it finds outcomes. A job without one moves to the back. */
static void sweep(void) {
    for (unsigned misses = 0; misses < MIN(SWEEP_MISSES, HASH_COUNT(awaited_jobs));) {
        struct awaited *job = awaited_jobs;
        if (answer_if_ended(job) || (misses == 0 && answer_early(job)))
            continue;
        HASH_DEL(awaited_jobs, job);
        HASH_ADD(hh, awaited_jobs, id, sizeof job->id, job);
        misses++;
    }
}

static void expire_waits(void) {
    first_deadline = FOREVER;
    struct awaited *job, *next;
    HASH_ITER (hh, awaited_jobs, job, next) {
        if (job->deadline <= clock_monotonic())
            answer_early(job);
        else
            first_deadline = MIN(first_deadline, job->deadline);
    }
}

static void serve_client(void) {
    for (int64_t sweep_at = clock_monotonic() + SWEEP_EVERY;;) {
        struct pollfd ready[] = {{client, POLLIN | (output.size ? POLLOUT : 0), 0},
                                 {endings[0], POLLIN, 0}};
        int64_t idle = MAX(0, MIN(sweep_at, first_deadline) - clock_monotonic());
        poll(ready, ARRAY_SIZE(ready), (int)(idle / MILLISECOND) + 1);
        if ((ready[0].revents & ~POLLOUT) && !read_requests())
            return;
        if (ready[1].revents)
            read_endings();
        if (clock_monotonic() >= first_deadline)
            expire_waits();
        if (clock_monotonic() >= sweep_at) {
            sweep();
            sweep_at = clock_monotonic() + SWEEP_EVERY;
        }
        flush(MSG_DONTWAIT);
    }
}

/* Runs before OpenSSL's exit handler, which would free what the library's threads are using. */
static void leave_at_once(int status, void *unused) {
    (void)unused;
    fflush(stdout);
    _exit(status);
}

static void *run(void *unused) {
    opening.status = link_open(opening.options, give_up, opening.error);
    on_exit(leave_at_once, NULL);
    opening.status = opening.status ?: queue_bind(&(struct queue_settings){0}, opening.error);
    opening.succeeded = opening.status == STATUS_OK;
    sem_post(&opening.done);
    if (opening.succeeded)
        serve_client();
    return unused;
}

int gateway_connect(const struct link_options *options, struct buffer *error) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0 ||
        pipe2(endings, O_CLOEXEC) < 0) {
        buffer_printf(error, "cannot make a socket: %m");
        return -STATUS_OTHER;
    }
    client = ends[1];
    opening.options = options;
    opening.error = error;
    sem_init(&opening.done, 0, 0);

    /* The library's threads descend from this one, and so leave signals to the command too. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    errno = pthread_create(&thread, NULL, run, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (errno) {
        buffer_printf(error, "cannot start a thread: %m");
        return -STATUS_OTHER;
    }
    pthread_detach(thread);
    TEMP_FAILURE_RETRY(sem_wait(&opening.done));
    return opening.status ? -opening.status : ends[0];
}
