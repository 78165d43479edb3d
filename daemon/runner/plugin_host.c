#include "daemon/runner/plugin_host.h"

#include "daemon/runner/crash.h"
#include "daemon/runner/descriptors.h"
#include "daemon/runner/plugin_instance.h"
#include "proto/limits.h"

#include <errno.h>
#include <fcntl.h>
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

/* A worker sends a job only when the last is answered, so a read never runs into the next. */
static bool receive_job(struct buffer *message, struct jobpool_call *call) {
    struct job_header header;
    message->size = 0;
    while (message->size < sizeof header) {
        ssize_t count = read(JOBS_FD, buffer_reserve(message, 4 * KIB), 4 * KIB);
        if (count > 0)
            message->size += count;
        else if (count == 0 || errno != EINTR || terminated)
            return false;
    }
    memcpy(&header, message->data, sizeof header);
    size_t rest = sizeof header + header.args_size + 1 + header.input_size - message->size;
    if (!fd_read_exactly(JOBS_FD, buffer_reserve(message, rest), rest))
        return false;
    call->job_id = header.id;
    call->attempt = header.attempt;
    call->args = message->data + sizeof header;
    call->args_size = header.args_size;
    call->input = header.has_input ? call->args + header.args_size + 1 : NULL;
    call->input_size = header.input_size;
    return true;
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

    while (instance.is_set_up && !terminated && receive_job(&message, &instance.call)) {
        reply = plugin_instance_run(&instance);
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
