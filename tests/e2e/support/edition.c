/* A plugin that returns a fixed text, which a test can patch in the binary to make new code. */
#include "proto/jobpool_plugin.h"

static int edition(struct jobpool_call *call) {
    static const char text[] = "edition A";
    call->set_result(call, text, sizeof text - 1);
    return 0;
}

static const struct jobpool_function functions[] = {{"edition", edition}, {NULL, NULL}};
const struct jobpool_plugin jobpool_plugin = {.abi = JOBPOOL_PLUGIN_ABI, .functions = functions};
