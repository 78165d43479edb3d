#include "daemon/runner/plugin_host.h"

#include "daemon/runner/burst.h"
#include "daemon/runner/crash.h"
#include "daemon/runner/descriptors.h"
#include "daemon/runner/plugin_instance.h"
#include "proto/limits.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

static atomic_bool terminated;

static void on_sigterm(int signal) {
    (void)signal;
    terminated = true;
}

static bool is_cancelled(struct jobpool_call *call) {
    (void)call;
    return terminated;
}

static void write_output(struct jobpool_call *call, enum jobpool_stream stream, const void *data,
                         size_t size) {
    (void)call;
    fflush(stdout);
    fd_write_all(stream == JOBPOOL_STDERR ? STDERR_FILENO : STDOUT_FILENO, data, size);
}

static size_t size_of_job(const char *job) {
    struct job_header header;
    memcpy(&header, job, sizeof header);
    return sizeof header + header.args_size + 1 + header.input_size;
}

/* One job, or a burst. A worker sends more only when that is answered. */
static bool receive_jobs(struct buffer *message) {
    message->size = 0;
    while (message->size < sizeof(struct job_header)) {
        ssize_t count = read(JOBS_FD, buffer_reserve(message, PIPE_BUF), PIPE_BUF);
        if (count > 0)
            message->size += count;
        else if (count == 0 || errno != EINTR || terminated)
            return false;
    }
    size_t first = size_of_job(message->data),
           rest = first > message->size ? first - message->size : 0;
    bool whole = fd_read_exactly(JOBS_FD, buffer_reserve(message, rest), rest);
    message->size += rest;
    return whole;
}

/* Returns the reply of the last job that ran. */
static struct reply run_jobs(struct plugin_instance *instance, struct slice jobs,
                             struct burst_board *board) {
    struct jobpool_call *call = &instance->call;
    const char *job = jobs.data;
    for (int index = 0;; index++) {
        struct job_header header;
        memcpy(&header, job, sizeof header);
        call->job_id = header.id;
        call->attempt = header.attempt;
        call->args = job + sizeof header;
        call->args_size = header.args_size;
        call->input = header.has_input ? call->args + header.args_size + 1 : NULL;
        call->input_size = header.input_size;
        job += size_of_job(job);
        struct reply reply = plugin_instance_run(instance);
        if (job == jobs.data + jobs.size || terminated || !burst_post_reply(board, index, reply))
            return reply;
    }
}

static void send_reply(struct buffer *message, struct reply reply) {
    fflush(stdout);
    struct reply_header header = {reply.kind, reply.data.size};
    message->size = 0;
    buffer_add(message, &header, sizeof header);
    buffer_add(message, reply.data.data, reply.data.size);
    fd_write_all(REPLIES_FD, message->data, message->size);
    if (message->capacity > MIB)
        buffer_free(message);
}

static int serve(const char *task, const char *function) {
    AUTO_BUFFER struct buffer message = {0}, error = {0};
    struct plugin_instance instance = {
        .call = {.task = task, .write = write_output, .cancelled = is_cancelled}};
    struct burst_board *board = burst_map(BURST_FD);
    struct reply reply;
    if ((instance.plugin = plugin_load(PLUGIN_FD, &error)) &&
        (instance.function = plugin_find(instance.plugin, function, &error))) {
        /* Without SA_RESTART, so that a plugin that is blocked gets to see it was cancelled. */
        sigaction(SIGTERM, &(struct sigaction){.sa_handler = on_sigterm}, NULL);
        reply = plugin_instance_set_up(&instance);
    } else {
        reply = (struct reply){REPLY_SETUP_FAILED, buffer_slice(&error)};
    }
    if (reply.kind == REPLY_SETUP_FAILED)
        send_reply(&message, reply);

    while (instance.is_set_up && !terminated && receive_jobs(&message)) {
        reply = run_jobs(&instance, buffer_slice(&message), board);
        /* A job that was told to give up may well return 0. */
        if (!terminated)
            send_reply(&message, reply);
    }
    plugin_instance_tear_down(&instance);
    return terminated ? 128 + SIGTERM : EXIT_SUCCESS;
}

static int check(char **pairs) {
    AUTO_BUFFER struct buffer error = {0};
    const struct jobpool_plugin *plugin = plugin_load(PLUGIN_FD, &error);
    while (plugin && *pairs && plugin_find(plugin, pairs[1], &error))
        pairs += 2;
    if (!*pairs)
        return EXIT_SUCCESS;
    printf("%s (task %s)", buffer_text(&error), *pairs);
    return EXIT_FAILURE;
}

void plugin_host_main(int argc, char **argv) {
    if (argc < 5)
        exit(EXIT_FAILURE);
    for (int fd = JOBS_FD; fd < PROGRAM_FD_COUNT; fd++)
        fcntl(fd, F_SETFD, FD_CLOEXEC);
    setvbuf(stdout, NULL, _IOLBF, 0);
    if (strcmp(argv[1], "check") == 0)
        exit(check(argv + 3));
    crash_watch(argv[2]);
    exit(serve(argv[3], argv[4]));
}
