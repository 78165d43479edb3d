/* What the tests need of a plugin and the demo lacks. */
#include "proto/jobpool_plugin.h"

#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A test patches this text in the binary to make new code. */
static int edition(struct jobpool_call *call) {
    static const char text[] = "edition A";
    call->set_result(call, text, sizeof text - 1);
    return 0;
}

/* Its output shows that it has really begun. */
static int stuck(struct jobpool_call *call) {
    call->write(call, JOBPOOL_STDOUT, "!", 1);
    while (pause() < 0)
        ;
    return 0;
}

static bool asks_for(const struct jobpool_call *call, const char *word) {
    return strstr(call->args, word);
}

/* Quick, unless its args ask otherwise. It notes each start in the file `starts`. */
static int mixed(struct jobpool_call *call) {
    static int starts;
    starts = starts ?: open("starts", O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    dprintf(starts, "%lld\n", (long long)call->job_id);
    if (asks_for(call, "print"))
        printf("%s", call->args);
    if (asks_for(call, "crash"))
        abort();

    if (asks_for(call, "hang"))
        pause();
    if (asks_for(call, "fail"))
        return call->fail(call, "%s", call->args);
    call->set_result(call, call->args, call->args_size);
    return 0;
}

static const struct jobpool_function functions[] = {
    {"edition", edition}, {"mixed", mixed}, {"stuck", stuck}, {NULL, NULL}};
const struct jobpool_plugin jobpool_plugin = {.abi = JOBPOOL_PLUGIN_ABI, .functions = functions};
