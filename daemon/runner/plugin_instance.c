#include "daemon/runner/plugin_instance.h"

#include "proto/limits.h"

#include <dlfcn.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/param.h>

const struct jobpool_plugin *plugin_load(int fd, struct buffer *error) {
    char path[32];
    int size = snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!library) {
        const char *cause = dlerror();
        buffer_add_text(error, strncmp(cause, path, size) == 0 ? cause + size + 2 : cause);
        return NULL;
    }
    const struct jobpool_plugin *plugin = dlsym(library, "jobpool_plugin");
    if (plugin && plugin->abi == JOBPOOL_PLUGIN_ABI)
        return plugin;
    if (plugin)
        buffer_printf(error, "it was built for plugin ABI %d, and this jobpool has %d; rebuild it",
                      plugin->abi, JOBPOOL_PLUGIN_ABI);
    else
        buffer_add_text(error, "it does not define `jobpool_plugin`");
    dlclose(library);
    return NULL;
}

const struct jobpool_function *plugin_find(const struct jobpool_plugin *plugin, const char *name,
                                           struct buffer *error) {
    const struct jobpool_function *function;
    for (function = plugin->functions; function && function->name; function++)
        if (strcmp(function->name, name) == 0)
            return function;
    buffer_printf(error, "it has no function %s", name);
    for (function = plugin->functions; function && function->name; function++)
        buffer_printf(error, "%s%s", function == plugin->functions ? "; it has " : ", ",
                      function->name);
    return NULL;
}

static void set_answer(struct plugin_instance *instance, enum reply_kind kind, const void *data,
                       size_t size) {
    instance->kind = kind;
    instance->answer.size = 0;
    buffer_add(&instance->answer, data, size);
}

static void set_result(struct jobpool_call *call, const void *data, size_t size) {
    struct plugin_instance *instance = CONTAINER_OF(call, struct plugin_instance, call);
    /* One byte past the limit is enough to have it refused. */
    if (instance->kind != REPLY_ERROR)
        set_answer(instance, REPLY_RESULT, data, MIN(size, LIMIT_RESULT_BYTES + 1));
}

PRINTF_LIKE(2) static int fail(struct jobpool_call *call, const char *format, ...) {
    char message[4 * KIB] = "";
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    set_answer(CONTAINER_OF(call, struct plugin_instance, call), REPLY_ERROR, message,
               strlen(message));
    return -1;
}

static struct reply invoke(struct plugin_instance *instance, const char *name,
                           int (*function)(struct jobpool_call *call)) {
    if (instance->answer.capacity > MIB)
        buffer_free(&instance->answer);
    set_answer(instance, REPLY_DONE, NULL, 0);
    int status = function ? function(&instance->call) : 0;
    if (status != 0 && instance->kind != REPLY_ERROR)
        fail(&instance->call, "%s returned %d", name, status);
    return (struct reply){instance->kind, {buffer_text(&instance->answer), instance->answer.size}};
}

struct reply plugin_instance_set_up(struct plugin_instance *instance) {
    instance->call.set_result = set_result;
    instance->call.fail = fail;
    instance->call.state = NULL;
    struct reply reply = invoke(instance, "setup", instance->plugin->setup);
    instance->is_set_up = reply.kind != REPLY_ERROR;
    reply.kind = instance->is_set_up ? REPLY_DONE : REPLY_SETUP_FAILED;
    return reply;
}

struct reply plugin_instance_run(struct plugin_instance *instance) {
    return invoke(instance, instance->function->name, instance->function->run);
}

void plugin_instance_tear_down(struct plugin_instance *instance) {
    if (instance->is_set_up && instance->plugin->teardown)
        instance->plugin->teardown(instance->call.state);
    instance->is_set_up = false;
    buffer_free(&instance->answer);
}
