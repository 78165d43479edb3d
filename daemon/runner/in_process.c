#include "daemon/runner/in_process.h"

#include "daemon/runner/outcome.h"
#include "daemon/runner/plugin_copies.h"

static void write_output(struct jobpool_call *call, enum jobpool_stream stream, const void *data,
                         size_t size) {
    const struct run_request *request =
        CONTAINER_OF(call, struct in_process, instance.call)->request;
    if (size)
        request->output(request->context, stream == JOBPOOL_STDERR ? RUN_STDERR : RUN_STDOUT,
                        (struct slice){data, size});
}

static bool is_cancelled(struct jobpool_call *call) {
    struct in_process *plugin = CONTAINER_OF(call, struct in_process, instance.call);
    plugin->told_to_stop = plugin->request->should_stop(plugin->request->context);
    return plugin->told_to_stop;
}

static struct reply set_up(struct plugin_instance *instance, const struct task_config *task) {
    AUTO_BUFFER struct buffer unused = {0}; /* preparing the config found the function */
    instance->plugin = plugin_copies_find(task).loaded;
    instance->function = plugin_find(instance->plugin, task->function, &unused);
    instance->call =
        (struct jobpool_call){.task = task->name, .write = write_output, .cancelled = is_cancelled};
    return plugin_instance_set_up(instance);
}

void in_process_run(struct in_process *plugin, const struct run_request *request,
                    struct run_outcome *outcome) {
    struct plugin_instance *instance = &plugin->instance;
    plugin->request = request;
    plugin->told_to_stop = false;
    struct reply reply = {0};
    if (!instance->is_set_up)
        reply = set_up(instance, request->task);
    if (instance->is_set_up) {
        instance->call.job_id = request->job_id;
        instance->call.attempt = request->attempt;
        instance->call.args = request->args.data;
        instance->call.args_size = request->args.size;
        instance->call.input = request->input.data;
        instance->call.input_size = request->input.size;
        reply = plugin_instance_run(instance);
    }
    /* A job that was told to give up may well return 0. One that never asked has done its work. */
    if (plugin->told_to_stop)
        outcome_stopped(outcome);
    else
        reply_apply(reply, outcome);
}
