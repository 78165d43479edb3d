/* Uses the client library as another program would. It exits 1 at the first unmet expectation. */
#include "proto/jobpool_client.h"

#include <stdlib.h>
#include <string.h>

#define EXPECT(condition) ((condition) ? (void)0 : fail(#condition))

static struct jobpool_error error;
static struct jobpool_reply reply;

static _Noreturn void fail(const char *condition) {
    fprintf(stderr, "expected %s; the last error was: %s\n", condition, error.message);
    exit(1);
}

static int failed_as(const char *reason) {
    return strcmp(error.reason, reason) == 0;
}

static void simple(jobpool *client) {
    EXPECT(!jobpool_connect("missing", &error) && failed_as("no_daemon"));
    EXPECT(jobpool_submit(client, "nope", NULL, &error) < 0 && failed_as("unknown_task"));
    EXPECT(jobpool_submit(client, "true", NULL, &error) > 0);

    static const char script[] = "printf 'a\\0\xff'";
    json_t *args = json_pack("{so}", "script", jobpool_encode_bytes(script, strlen(script)));
    json_t *job = jobpool_run(client, "sh", args, &error);
    size_t size;
    char *bytes = jobpool_decode_bytes(json_object_get(job, "stdout"), &size);
    EXPECT(bytes && size == 3 && memcmp(bytes, "a\0\xff", 4) == 0);
    free(bytes);

    jobpool_send(client, 7, "output",
                 json_pack("{sOsb}", "id", json_object_get(job, "id"), "raw", 1));
    json_decref(job);
    EXPECT(!jobpool_call(client, "stats", NULL, &error) && failed_as("busy"));
    EXPECT(jobpool_receive(client, -1, &reply, &error) == JOBPOOL_RESULT);
    EXPECT(reply.id == 7 && reply.size == 3 && memcmp(reply.bytes, "a\0\xff", 3) == 0);
    EXPECT(jobpool_receive(client, 1, &reply, &error) == JOBPOOL_NOTHING);
}

/* Far more than the socket holds is queued in both directions before anything is read. */
static void pipelined(jobpool *client) {
    enum {
        COUNT = 50
    };
    static char padding[30000];
    memset(padding, 'x', sizeof padding - 1);
    for (int i = 0; i < COUNT; i++)
        jobpool_send(client, i, "run",
                     json_pack("{sss{siss}}", "task", "echo", "args", "n", i, "pad", padding));
    for (int i = 0; i < COUNT; i++) {
        EXPECT(jobpool_receive(client, -1, &reply, &error) == JOBPOOL_RESULT);
        EXPECT(json_integer_value(json_object_get(json_object_get(reply.value, "result"), "n")) ==
               reply.id);
    }
}

static void subscribed(jobpool *client) {
    json_decref(jobpool_call(client, "subscribe", json_pack("{ss}", "state", "failed"), &error));
    jobpool_send(client, 1, "submit", json_pack("{ss}", "task", "false"));
    enum jobpool_event event;
    while ((event = jobpool_receive(client, -1, &reply, &error)) == JOBPOOL_RESULT)
        continue;
    EXPECT(event == JOBPOOL_NOTIFICATION && json_object_get(reply.value, "failure"));
}

static void disconnected(jobpool *client) {
    json_decref(jobpool_call(client, "shutdown", NULL, &error));
    EXPECT(jobpool_receive(client, -1, &reply, &error) == JOBPOOL_LOST);
    for (int i = 0; i < 2; i++)
        EXPECT(!jobpool_call(client, "stats", NULL, &error) && failed_as("disconnected"));
}

int main(void) {
    void (*const steps[])(jobpool *) = {simple, pipelined, subscribed, disconnected};
    for (size_t i = 0; i < sizeof steps / sizeof *steps; i++) {
        jobpool *client = jobpool_connect(NULL, &error);
        EXPECT(client);
        steps[i](client);
        jobpool_close(client);
    }
    return 0;
}
