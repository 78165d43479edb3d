/* Whatever a client sends, and however it is cut into reads, a real server with a real store
 * answers only in whole lines of JSON-RPC, and lets go of the connection afterwards. */
#include "daemon/base/files.h"
#include "daemon/runner/outcome.h"
#include "daemon/server/shared.h"
#include "proto/json_read.h"

#include <assert.h>
#include <fcntl.h>
#include <ftw.h>
#include <sanitizer/lsan_interface.h>
#include <stdio.h>
#include <sys/param.h>
#include <unistd.h>

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

enum {
    INPUTS_PER_DAEMON = 1000,
    INPUTS_BEFORE_SHUTDOWN = 500
};

static const char config_text[] =
    "socket: /unused\n"
    "state_dir: .\n"
    "pools: {default: {core_size: 1, queue_capacity: 8}}\n"
    "tasks:\n"
    "  ok: {command: ['true'], idempotent: true}\n"
    "  bad: {command: ['false'], retries: 1, backoff: 1ms, max_concurrent: 1}\n"
    "  echo: {command: [echo, $s, $n, $l], params: {s: path, n: {type: int, default: 1},\n"
    "         l: {type: list, default: []}, j: {type: json, default: 0}}}\n";

static struct {
    char folder[32];
    uv_loop_t loop;
    uv_prepare_t after_turn;
    uint64_t hurried_commit;
    int listener[2], inputs;
    struct jobs *jobs;
    struct server *server;
    bool stopped;
} rig;

/* These three stand in for daemon/runner/runner.c: a process costs more than many inputs. */
struct runner_set *runner_set_new(void) {
    return NULL;
}

void runner_set_free(struct runner_set *runners) {
    assert(!runners);
}

void runner_run(struct runner_set *runners, const struct run_request *request,
                struct run_outcome *outcome) {
    (void)runners;
    *outcome = OUTCOME_SUCCESS;
    outcome->exit_code = strcmp(request->task->name, "bad") == 0;
    request->output(request->context, RUN_STDOUT, request->args);
    request->output(request->context, RUN_STDERR, request->input);
    if (outcome->exit_code)
        outcome_fail(outcome, RUN_EXIT, "exited with status 1");
}

static void ignore(void *context) {
    (void)context;
}

static bool refuse_reload(void *context, struct buffer *report) {
    (void)context;
    buffer_add_text(report, "no reloads here");
    return false;
}

static void on_stopped(void *context, bool all_saved) {
    (void)context;
    assert(all_saved);
    rig.stopped = true;
    uv_stop(&rig.loop);
}

static void shut_down(void *context, bool now) {
    if (!jobs_are_stopping(rig.jobs))
        jobs_shutdown(rig.jobs, on_stopped, context);
    if (now)
        jobs_shutdown_now(rig.jobs);
}

/* A start costs as much as dozens of inputs, so a young daemon ignores the request, unless it comes
 * in the first input, as in a replay. */
static void consider_shutdown(void *context, bool now) {
    if (rig.inputs == 0 || rig.inputs >= INPUTS_BEFORE_SHUTDOWN)
        shut_down(context, now);
}

static bool awaits_a_thread(void) {
    return rig.server->connections && rig.server->connections->load;
}

/* The loop sleeps only for another thread, and no commit waits for its timer. */
static void hurry(uv_prepare_t *after_turn) {
    uint64_t commit = jobs_save_now(rig.jobs);
    if (commit != rig.hurried_commit || !awaits_a_thread())
        uv_stop(after_turn->loop);
    rig.hurried_commit = commit;
}

static void start_daemon(void) {
    AUTO_BUFFER struct buffer error = {0};
    snprintf(rig.folder, sizeof rig.folder, "/dev/shm/jobpool-fuzz-XXXXXX");
    AUTO_FREE char *path = xasprintf("%s/config", mkdtemp(rig.folder));
    int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    files_write(fd, slice_of(config_text), 0);
    close(fd);
    struct config *config = config_load(path, &error);
    assert(config);
    bool fatal;
    uv_loop_init(&rig.loop);
    uv_prepare_init(&rig.loop, &rig.after_turn);
    uv_prepare_start(&rig.after_turn, hurry); /* libuv calls the latest to be started first */
    rig.jobs = jobs_open(&rig.loop, config, &error, &fatal);
    assert(rig.jobs);
    config_unref(config);
    socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, rig.listener);
    rig.server = server_new(
        &rig.loop, rig.jobs, rig.listener[0],
        (struct server_controls){NULL, ignore, ignore, refuse_reload, consider_shutdown});
    rig.stopped = false;
    rig.inputs = 0;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place) {
    (void)status, (void)type, (void)place;
    return remove(path);
}

static void stop_daemon(void) {
    if (!rig.server)
        return;
    uv_close((uv_handle_t *)&rig.after_turn, NULL);
    shut_down(NULL, true);
    while (!rig.stopped)
        uv_run(&rig.loop, UV_RUN_ONCE);
    server_release_store(rig.server);
    jobs_close(rig.jobs);
    server_close(rig.server);
    uv_run(&rig.loop, UV_RUN_DEFAULT);
    jobs_free(rig.jobs);
    int busy = uv_loop_close(&rig.loop);
    assert(!busy);
    close(rig.listener[0]);
    close(rig.listener[1]);
    nftw(rig.folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
    rig.server = NULL;
    rig.jobs = NULL;
}

int LLVMFuzzerInitialize(int *argc, char ***argv) {
    (void)argc, (void)argv;
    server_set_up_json();
    return atexit(stop_daemon);
}

/* Turns the loop until the server has nothing more that it can do by itself. */
static void exchange(int client, struct buffer *replies) {
    for (int quiet_turns = 0; quiet_turns < 2;) {
        uv_run(&rig.loop, UV_RUN_ONCE);
        static char data[65536];
        ssize_t size = read(client, data, sizeof data);
        buffer_add(replies, data, MAX(size, 0));
        bool busy = size > 0 || rig.server->awake || awaits_a_thread();
        quiet_turns = busy ? 0 : quiet_turns + 1;
    }
}

/* Returns how many raw bytes follow it. */
static size_t check_message(const json_t *message) {
    const json_t *result = json_object_get(message, "result");
    const json_t *error = json_object_get(message, "error");
    assert(json_is_string(json_object_get(message, "jsonrpc")));
    assert(!!result + !!error + !!json_object_get(message, "method") == 1);
    assert(!error || json_string_length(json_object_get(error, "message")) > 0);
    assert(!error || json_is_string(json_object_get(json_object_get(error, "data"), "reason")));
    return json_integer_value(json_object_get(result, "size"));
}

static void check_replies(struct slice replies) {
    for (size_t at = 0; at < replies.size;) {
        const char *line = replies.data + at, *end = memchr(line, '\n', replies.size - at);
        assert(end);
        json_auto_t *reply =
            json_loadb(line, end - line, JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL, NULL);
        at += end + 1 - line + (json_is_array(reply) ? 0 : check_message(reply));
        for (size_t i = 0; i < json_array_size(reply); i++)
            check_message(json_array_get(reply, i));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    /* Tens of thousands of threads are a fair thing to ask for, but not to fuzz. */
    if (size == 0 || memmem(data, size, "prestart", 8))
        return 0;
    if (!rig.server)
        start_daemon();
    AUTO_BUFFER struct buffer replies = {0};
    int pair[2];
    socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, pair);
    server_adopt(rig.server, pair[0]);
    size_t step = MAX(size / (1 + data[size - 1] % 4), 1);
    for (size_t at = 0; at < size; at += step) {
        send(pair[1], data + at, MIN(step, size - at), MSG_NOSIGNAL);
        exchange(pair[1], &replies);
    }
    shutdown(pair[1], SHUT_WR);
    exchange(pair[1], &replies);
    check_replies(buffer_slice(&replies));
    close(pair[1]);
    while (rig.server->connection_count || rig.server->open_requests)
        uv_run(&rig.loop, UV_RUN_ONCE);
    assert(rig.server->buffered_bytes == 0);
    if (++rig.inputs == INPUTS_PER_DAEMON || jobs_are_stopping(rig.jobs)) {
        stop_daemon();
        int leaked = __lsan_do_recoverable_leak_check();
        assert(!leaked);
    }
    return 0;
}
