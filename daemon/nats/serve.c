/* Whatever waits for NATS runs on one thread and whatever waits for the daemon on another, so that
 * an election never makes this host look lost, and a signal is always heard. */
#include "daemon/nats/serve.h"

#include "daemon/base/clock.h"
#include "daemon/base/log.h"
#include "daemon/cli/program.h"
#include "daemon/nats/host.h"
#include "daemon/nats/intake.h"
#include "daemon/nats/room.h"

#include <signal.h>
#include <stdatomic.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

#define TICK (200 * MILLISECOND)
#define DRAIN_TIMEOUT (60 * SECOND)

static const struct link_options *link_settings;
static const struct queue_settings *queue_settings;
static atomic_bool serving;

/* Other threads are at work, so the libraries' exit handlers must not run. */
static _Noreturn void fail(int status, const char *why) {
    log_error("%s", why);
    _exit(status);
}

static void start_thread(void *(*run)(void *)) {
    pthread_t thread;
    if (pthread_create(&thread, NULL, run, NULL))
        fail(STATUS_OTHER, "cannot start a thread");
    pthread_detach(thread);
}

static void *watch_daemon(void *unused) {
    for (int64_t keep_alive_at = 0;; usleep(MIN(TICK, this_host.lost_after / 8))) {
        room_survey();
        pthread_mutex_lock(&room_lock);
        room_fill();
        pthread_mutex_unlock(&room_lock);
        if (clock_monotonic() >= keep_alive_at) {
            keep_alive_at = clock_monotonic() + this_host.lost_after / 4;
            intake_keep_alive();
        }
    }
    return unused;
}

static void await_daemon(void) {
    struct jobpool_error error;
    int socket;
    for (bool told = false; (socket = jobpool_open_socket(this_host.socket, &error)) < 0;
         told = true) {
        if (!told)
            log_warning("%s; waiting for the daemon", error.message);
        usleep(TICK);
    }
    this_host.name = this_host.name ?: host_default_name(socket);
    close(socket);
}

static void bind_queue(void) {
    for (int64_t since = 0;;) {
        AUTO_BUFFER struct buffer error = {0};
        int status = queue_bind(queue_settings, &error);
        if (status == STATUS_OK)
            return;
        if (status != STATUS_NO_DAEMON && !serving)
            fail(status, buffer_text(&error));
        link_stall(&since, buffer_text(&error));
    }
}

static void bind_tasks(void) {
    static int64_t failing_since;
    bool queue_checked = false;
    pthread_mutex_lock(&room_lock);
    for (struct room_task *task = room_tasks; task; task = task->hh.next) {
        if (!task->offered || (task->bound && task->configured))
            continue;
        bool configured = task->configured;
        AUTO_JSON json_t *definition = json_deep_copy(task->definition);
        task->configured = true;
        pthread_mutex_unlock(&room_lock);
        if (configured && !queue_checked) /* the consumer may have gone with its stream */
            bind_queue();
        queue_checked |= configured;
        AUTO_BUFFER struct buffer error = {0};
        bool bound = (configured && queue_knows(task->name)) ||
                     queue_serve(task->name, definition, this_host.lost_after, &error);
        if (!bound)
            link_stall(&failing_since, buffer_text(&error));
        pthread_mutex_lock(&room_lock);
        task->bound = bound;
    }
    pthread_mutex_unlock(&room_lock);
}

static void greet_new_daemon(void) {
    pthread_mutex_lock(&room_lock);
    bool is_new = room_daemon_is_new && room_daemon_is_up();
    pthread_mutex_unlock(&room_lock);
    if (!is_new || !host_cancel_superseded())
        return;
    pthread_mutex_lock(&room_lock);
    room_daemon_is_new = false;
    room_fill();
    pthread_mutex_unlock(&room_lock);
    log_info("ready: serving the queue %s as %s", queue_name, this_host.name);
}

static void *tend_queue(void *unused) {
    AUTO_BUFFER struct buffer error = {0};
    int status = link_open(link_settings, NULL, &error);
    if (status)
        fail(status, buffer_text(&error));
    bind_queue();
    if (queue_lacks_replicas())
        log_warning("only one node of the cluster holds the queue; pass --replicas 3");
    await_daemon();
    if (host_ask(this_host.name, json_pack("{ss}", "do", "ping"))) {
        buffer_printf(&error,
                      "another bridge already serves as %s. A daemon needs only one; for a "
                      "different daemon, pass --name",
                      this_host.name);
        fail(STATUS_OTHER, buffer_text(&error));
    }
    room_inbox = link_unique_name();
    intake_open();
    room_survey();
    serving = true;
    start_thread(watch_daemon);
    for (;; usleep(TICK)) {
        bind_tasks();
        greet_new_daemon();
    }
    return unused;
}

/* Jobs go on without the bridge, but their outcomes would wait for its return. */
static void drain(const sigset_t *signals) {
    pthread_mutex_lock(&room_lock);
    room_close();
    pthread_mutex_unlock(&room_lock);
    if (!intake_is_idle())
        log_info("stopping once the jobs in hand have ended");
    struct timespec tick = clock_timespec(10 * MILLISECOND);
    for (int64_t deadline = clock_monotonic() + DRAIN_TIMEOUT;
         !intake_is_idle() && clock_monotonic() < deadline;)
        if (sigtimedwait(signals, NULL, &tick) > 0)
            return;
    if (serving)
        natsConnection_FlushTimeout(link_connection(), 1000);
}

void serve(const struct link_options *options, const struct queue_settings *settings) {
    link_settings = options;
    queue_settings = settings;
    struct rlimit descriptors; /* each job in hand has a connection to the daemon */
    getrlimit(RLIMIT_NOFILE, &descriptors);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){descriptors.rlim_max, descriptors.rlim_max});

    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGQUIT);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    start_thread(tend_queue);
    int number;
    sigwait(&signals, &number);
    if (number != SIGQUIT)
        drain(&signals);
    _exit(STATUS_OK);
}
