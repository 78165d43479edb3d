#include "daemon/runner/runner.h"

#include "daemon/runner/cgroup.h"
#include "daemon/runner/in_process.h"
#include "daemon/runner/outcome.h"
#include "daemon/runner/plugin_copies.h"
#include "daemon/runner/plugin_host.h"
#include "daemon/runner/resident.h"
#include "daemon/runner/supervisor.h"
#include "daemon/runner/tree.h"

#include <limits.h>
#include <signal.h>
#include <sys/prctl.h>
#include <utlist.h>

enum {
    MAX_SLOTS = 16
};

/* What a worker keeps from job to job for one plugin or resident task. */
struct slot {
    const struct task_config *task; /* with a reference to its config */
    union {
        struct resident resident;
        struct in_process in_process;
    };
    struct slot *prev, *next;
};

struct runner_set {
    struct program commands;
    struct slot *slots; /* the most recently used first */
    int slot_count;
    unsigned generation; /* of the last job's config */
};

void runner_main_if_asked(int argc, char **argv) {
    bool is_runner = argc > 0 && strcmp(argv[0], RUNNER_NAME) == 0;
    if (!is_runner && (argc == 0 || strcmp(argv[0], HOST_NAME) != 0))
        return;
    prctl(PR_SET_NAME, argv[0]);
    if (is_runner)
        supervisor_main();
    plugin_host_main(argc, argv);
}

bool runner_system_start(const char *state_dir, struct buffer *error) {
    if (!tree_is_visible() || prctl(PR_SET_CHILD_SUBREAPER, 1) < 0) {
        buffer_add_text(error, "cannot keep track of jobs' processes: mount /proc");
        return false;
    }
    signal(SIGPIPE, SIG_IGN);
    signal(SIGCHLD, SIG_DFL); /* inherited as ignored, it would discard the runners' statuses */
    launch_note_defaults();
    if (!runner_lock_take(state_dir, error))
        return false;
    cgroup_adopt();
    return true;
}

bool runner_system_prepare(struct config *config, struct buffer *error) {
    launch_note_defaults(); /* a mere check of the config comes here without a start */
    if (!plugin_copies_prepare(config, error))
        return false;
    for (size_t i = 0; i < config->task_count; i++)
        launch_warn(&config->tasks[i]);
    return true;
}

void runner_system_stop(void) {
    plugin_copies_clear();
    runner_lock_release();
}

static void retire_slot(struct runner_set *runners, struct slot *slot) {
    if (slot->task->in_process)
        plugin_instance_tear_down(&slot->in_process.instance);
    else
        resident_retire(&slot->resident);
    config_unref(slot->task->config);
    DL_DELETE(runners->slots, slot);
    runners->slot_count--;
    free(slot);
}

static void retire_slots_before(struct runner_set *runners, unsigned generation) {
    struct slot *slot, *next;
    DL_FOREACH (runners->slots, slot)
        if (slot->task->config->generation < generation && !slot->task->in_process)
            resident_dismiss(&slot->resident);
    DL_FOREACH_SAFE (runners->slots, slot, next)
        if (slot->task->config->generation < generation)
            retire_slot(runners, slot);
}

static void retire_all(struct runner_set *runners) {
    retire_slots_before(runners, UINT_MAX);
    program_release(&runners->commands);
}

static struct slot *use_slot(struct runner_set *runners, const struct task_config *task) {
    struct slot *slot;
    DL_SEARCH_SCALAR(runners->slots, slot, task, task);
    if (slot) {
        DL_DELETE(runners->slots, slot);
    } else {
        if (runners->slots && runners->slot_count == MAX_SLOTS)
            retire_slot(runners, runners->slots->prev);
        slot = xcalloc(1, sizeof *slot);
        slot->task = task;
        config_ref(task->config);
        runners->slot_count++;
    }
    DL_PREPEND(runners->slots, slot);
    return slot;
}

struct runner_set *runner_set_new(void) {
    return xcalloc(1, sizeof(struct runner_set));
}

void runner_set_free(struct runner_set *runners) {
    if (runners)
        retire_all(runners);
    free(runners);
}

static void run_command(struct program *program, const struct run_request *request,
                        struct run_outcome *outcome) {
    AUTO_LAUNCH struct launch launch;
    if (launch_init(&launch, request, outcome))
        program_run(program, &launch, request, outcome);
}

void runner_run(struct runner_set *runners, const struct run_request *request,
                struct run_outcome *outcome) {
    const struct task_config *task = request->task;
    *outcome = OUTCOME_SUCCESS;
    if (runners->generation != task->config->generation) {
        runners->generation = task->config->generation;
        retire_slots_before(runners, runners->generation);
    }
    if (!request->is_follower && request->should_stop(request->context))
        outcome_stopped(outcome);
    else if (task->kind == TASK_COMMAND || task->kind == TASK_SHELL)
        run_command(&runners->commands, request, outcome);
    else if (task->in_process)
        in_process_run(&use_slot(runners, task)->in_process, request, outcome);
    else
        resident_run(&use_slot(runners, task)->resident, request, outcome);
    /* This worker's idle processes may be what stands in the way of the next try. */
    if (outcome->status == RUN_NO_RESOURCES)
        retire_all(runners);
}
