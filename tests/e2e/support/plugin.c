/* What the tests need of a plugin and the demo lacks. */
#include "proto/jobpool_plugin.h"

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

static const struct jobpool_function functions[] = {
    {"edition", edition}, {"stuck", stuck}, {NULL, NULL}};
const struct jobpool_plugin jobpool_plugin = {.abi = JOBPOOL_PLUGIN_ABI, .functions = functions};
