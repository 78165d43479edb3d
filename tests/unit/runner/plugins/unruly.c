/* A plugin that does what the demo is too polite to. VERSION tells builds of it apart. */
#include "proto/jobpool_plugin.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifndef VERSION
#define VERSION "1"
#endif

struct state {
    int jobs;
    bool leaves_mark;
};

static void set_number(struct jobpool_call *call, int number) {
    char text[16];
    call->set_result(call, text, snprintf(text, sizeof text, "%d", number));
}

static int setup(struct jobpool_call *call) {
    if (strcmp(call->task, "setup_fails") == 0)
        return call->fail(call, "no licence for %s", call->task);
    if (strcmp(call->task, "setup_crashes") == 0)
        abort();
    struct state *state = call->state = calloc(1, sizeof *state);
    state->leaves_mark = strcmp(call->task, "marked") == 0;
    return 0;
}

static void teardown(void *state) {
    if (((struct state *)state)->leaves_mark)
        fclose(fopen("torn-down", "w"));
    free(state);
}

static int count(struct jobpool_call *call) {
    set_number(call, ++((struct state *)call->state)->jobs);
    return 0;
}

static int pid(struct jobpool_call *call) {
    set_number(call, getpid());
    return 0;
}

static int uid(struct jobpool_call *call) {
    set_number(call, getuid());
    return 0;
}

static int version(struct jobpool_call *call) {
    call->set_result(call, VERSION, strlen(VERSION));
    return 0;
}

static int reflect(struct jobpool_call *call) {
    call->set_result(call, call->input, call->input_size);
    return 0;
}

static int speak(struct jobpool_call *call) {
    call->write(call, JOBPOOL_STDOUT, "out", 3);
    call->write(call, JOBPOOL_STDERR, "err", 3);
    return 0;
}

static int print(struct jobpool_call *call) {
    printf("job %d attempt %d", (int)call->job_id, call->attempt);
    return 0;
}

static int await_cancel(struct jobpool_call *call) {
    call->write(call, JOBPOOL_STDOUT, "ready", 5);
    while (!call->cancelled(call))
        usleep(1000);
    call->write(call, JOBPOOL_STDOUT, " tidied", 7);
    return 0;
}

static int return_seven(struct jobpool_call *call) {
    (void)call;
    return 7;
}

static int call_exit(struct jobpool_call *call) {
    (void)call;
    exit(0);
}

/* Its runner learns of the exit only when something continues it. */
static int exit_unseen(struct jobpool_call *call) {
    (void)call;
    kill(getppid(), SIGSTOP);
    printf("%d leaves\n", getpid());
    exit(0);
}

static int call_abort(struct jobpool_call *call) {
    (void)call;
    abort();
}

int (*nothing)(struct jobpool_call *call);

static int call_null(struct jobpool_call *call) {
    return nothing(call) + 1;
}

static int overflow(struct jobpool_call *call) {
    volatile char padding[256] = {1};
    return call->attempt > 0 ? overflow(call) + padding[0] : 0;
}

static int scribble(struct jobpool_call *call) {
    return write(4, call->input, call->input_size) < 0;
}

static const struct jobpool_function functions[] = {
    {"count", count},
    {"pid", pid},
    {"uid", uid},
    {"version", version},
    {"reflect", reflect},
    {"speak", speak},
    {"print", print},
    {"await_cancel", await_cancel},
    {"return_seven", return_seven},
    {"call_exit", call_exit},
    {"exit_unseen", exit_unseen},
    {"call_abort", call_abort},
    {"call_null", call_null},
    {"overflow", overflow},
    {"scribble", scribble},
    {NULL, NULL},
};

#ifndef ABI
#define ABI JOBPOOL_PLUGIN_ABI
#endif

const struct jobpool_plugin jobpool_plugin = {ABI, functions, setup, teardown};
