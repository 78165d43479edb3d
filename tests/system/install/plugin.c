/* A plugin built from the installed files alone. */
#include <jobpool_plugin.h>

static int shout(struct jobpool_call *call) {
    call->write(call, JOBPOOL_STDOUT, call->args, call->args_size);
    return 0;
}

static const struct jobpool_function functions[] = {{"shout", shout}, {NULL, NULL}};

const struct jobpool_plugin jobpool_plugin = {.abi = JOBPOOL_PLUGIN_ABI, .functions = functions};
