#include "daemon/runner/launch.h"

#include "daemon/base/log.h"
#include "daemon/runner/cgroup.h"
#include "daemon/runner/outcome.h"
#include "proto/json_read.h"
#include "proto/json_write.h"

#include <ctype.h>
#include <limits.h>
#include <pwd.h>
#include <stdio.h>
#include <unistd.h>

#define JOB_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

/* Even with -e, bash ignores a failure in `echo "$(step)"` or `cat <(step)`. With these traps, a
 * subshell whose output is being captured tells the main shell. Like -e, they keep quiet in a
 * condition, before `||` and after `set +e`; and about a step whose reader had enough (141). */
#define SUBSTITUTION_TRAPS                                                                         \
    "set -E; trap 'exit $(($? ? $? : 1))' RTMAX; "                                                 \
    "trap '[[ $? != 141 && $- = *e* && $BASHPID != $$ && -p /dev/fd/1 && "                         \
    "! /dev/fd/1 -ef /proc/$$/fd/1 ]] && kill -RTMAX $$' ERR; "

static struct {
    char name[LOGIN_NAME_MAX], home[PATH_MAX];
    struct rlimit fd_limit;
} defaults;

void launch_note_defaults(void) {
    if (defaults.name[0])
        return;
    const struct passwd *account = getpwuid(geteuid());
    if (account)
        snprintf(defaults.name, sizeof defaults.name, "%s", account->pw_name);
    else
        snprintf(defaults.name, sizeof defaults.name, "%u", geteuid());
    snprintf(defaults.home, sizeof defaults.home, "%s", account ? account->pw_dir : "/");
    getrlimit(RLIMIT_NOFILE, &defaults.fd_limit);
}

static void end_string(struct strings *strings) {
    buffer_add_char(&strings->bytes, '\0');
    strings->count++;
}

static void add_string(struct strings *strings, const char *text) {
    buffer_add_text(&strings->bytes, text);
    end_string(strings);
}

void launch_add_word(struct launch *launch, const char *word) {
    add_string(&launch->words, word);
}

/* Ends the string being written with the value of an argument, or of one item of a list. */
static bool add_value(struct strings *strings, const struct param_config *param,
                      const json_t *value) {
    struct buffer *out = &strings->bytes;
    size_t start = out->size;
    if (!value)
        return false;
    if (param->type == PARAM_JSON || !json_read_bytes(value, out))
        json_write_value(out, value);
    if (param->type == PARAM_NUMBER && out->size - start > 2 &&
        strcmp(buffer_text(out) + out->size - 2, ".0") == 0)
        out->size -= 2;
    bool whole = strlen(buffer_text(out) + start) == out->size - start;
    end_string(strings);
    return whole;
}

static bool add_argument_words(struct launch *launch, const struct param_config *param,
                               const json_t *args) {
    const json_t *value = json_object_get(args, param->name);
    if (param->type != PARAM_LIST)
        return add_value(&launch->words, param, value);
    for (size_t i = 0; i < json_array_size(value); i++)
        if (!add_value(&launch->words, param, json_array_get(value, i)))
            return false;
    return json_is_array(value);
}

static void add_default_variable(struct launch *launch, const char *name, const char *value) {
    size_t size = strlen(name);
    for (char **variable = launch->task->env; *variable; variable++)
        if (strncmp(*variable, name, size) == 0 && (*variable)[size] == '=')
            return;
    buffer_add(&launch->variables.bytes, name, size);
    buffer_add_char(&launch->variables.bytes, '=');
    add_string(&launch->variables, value);
}

static void init_common(struct launch *launch, const struct run_request *request) {
    const struct task_config *task = request->task;
    bool takes_jobs = task->kind == TASK_PLUGIN || task->kind == TASK_RESIDENT;
    *launch =
        (struct launch){.task = task,
                        .folder = task->cwd_is_callers && request->cwd ? request->cwd : task->cwd,
                        .takes_jobs = takes_jobs,
                        .plugin_fd = -1,
                        .burst_fd = -1};
    add_default_variable(launch, "PATH", JOB_PATH);
    add_default_variable(launch, "HOME", task->user ? task->user->home : defaults.home);
    add_default_variable(launch, "USER", task->user ? task->user->name : defaults.name);
    add_default_variable(launch, "LANG", "C.UTF-8");
    if (!takes_jobs) {
        char number[24];
        snprintf(number, sizeof number, "%lld", (long long)request->job_id);
        add_default_variable(launch, "JOBPOOL_JOB_ID", number);
        snprintf(number, sizeof number, "%d", request->attempt);
        add_default_variable(launch, "JOBPOOL_ATTEMPT", number);
        launch->input = request->input;
    }
    for (char **variable = task->env; *variable; variable++)
        add_string(&launch->variables, *variable);
}

/* A relative path that the config names is looked for in the task's folder, then beside the config.
 * It never depends on the caller's folder, or a caller could choose what runs. */
static char *find_program(const struct task_config *task, const char *word) {
    if (task->words[0].param || word[0] == '/' || !strchr(word, '/'))
        return xstrdup(word);
    if (strncmp(word, "./", 2) == 0)
        word += 2;
    const char *config = task->config->path;
    char *in_folder = xasprintf("%s/%s", task->cwd, word);
    char *beside = xasprintf("%.*s/%s", (int)(strrchr(config, '/') - config), config, word);
    bool only_beside = access(in_folder, F_OK) < 0 && access(beside, F_OK) == 0;
    free(only_beside ? in_folder : beside);
    return only_beside ? beside : in_folder;
}

/* These two return the param whose argument does not fit, or NULL. */
static const struct param_config *add_command(struct launch *launch, const json_t *args) {
    const struct task_config *task = launch->task;
    for (const struct command_word *word = task->words; word < task->words + task->word_count;
         word++) {
        if (!word->param)
            launch_add_word(launch, word->text);
        else if (!add_argument_words(launch, word->param, args))
            return word->param;
    }
    if (launch->words.count == 0)
        return task->words[0].param;
    launch->program = find_program(task, launch->words.bytes.data);
    return NULL;
}

static const struct param_config *add_shell(struct launch *launch, const json_t *args) {
    const struct task_config *task = launch->task;
    const struct param_config *end = task->params + task->param_count;
    launch->program = xstrdup("/bin/bash");
    const char *const options[] = {"bash", "-e", "-o", "pipefail", "-O", "inherit_errexit", "-c"};
    for (size_t i = 0; i < ARRAY_SIZE(options); i++)
        launch_add_word(launch, options[i]);

    /* All that precedes the script shares its first line, so bash's line numbers stay true. */
    struct buffer *script = &launch->words.bytes;
    buffer_add_char(script, ' '); /* a script that starts with a dash is no option */
    if (strstr(task->shell, "$(") || strstr(task->shell, "<(") || strchr(task->shell, '`'))
        buffer_add_text(script, SUBSTITUTION_TRAPS);
    /* No variable can carry a list, so its items go as words, which the script makes an array. */
    size_t position = 1;
    for (const struct param_config *param = task->params; param < end; param++) {
        if (param->type == PARAM_LIST) {
            size_t count = json_array_size(json_object_get(args, param->name));
            buffer_printf(script, "%s=(\"${@:%zu:%zu}\"); ", param->name, position, count);
            position += count;
        }
    }
    launch_add_word(launch, task->shell);
    launch_add_word(launch, task->name);

    for (const struct param_config *param = task->params; param < end; param++) {
        if (param->type == PARAM_LIST) {
            if (!add_argument_words(launch, param, args))
                return param;
        } else {
            buffer_printf(&launch->variables.bytes, "%s=", param->name);
            if (!add_value(&launch->variables, param, json_object_get(args, param->name)))
                return param;
        }
    }
    return NULL;
}

bool launch_init(struct launch *launch, const struct run_request *request,
                 struct run_outcome *outcome) {
    const struct task_config *task = request->task;
    init_common(launch, request);
    json_error_t error;
    json_t *args =
        task->param_count && !launch->takes_jobs ? json_read(request->args, &error, NULL) : NULL;
    const struct param_config *misfit =
        task->kind == TASK_SHELL ? add_shell(launch, args) : add_command(launch, args);
    json_decref(args);
    if (misfit)
        outcome_fail(outcome, RUN_SPAWN, "the argument %s is missing or unusable", misfit->name);
    return !misfit;
}

void launch_init_host(struct launch *launch, const struct run_request *request, int plugin_fd) {
    init_common(launch, request);
    launch->program = xstrdup(OWN_BINARY);
    launch->plugin_fd = plugin_fd;
    launch_add_word(launch, HOST_NAME);
}

void launch_free(struct launch *launch) {
    free(launch->program);
    buffer_free(&launch->words.bytes);
    buffer_free(&launch->variables.bytes);
}

void launch_write_order(const struct launch *launch, unsigned fd_mask, struct buffer *out) {
    const struct task_config *task = launch->task;
    const struct task_user *user = task->user;
    const char *cgroup = task->max_memory ? cgroup_parent() : NULL;
    struct order order = {.fd_mask = fd_mask,
                          .word_count = launch->words.count,
                          .variable_count = launch->variables.count,
                          .kill_grace = task->kill_grace,
                          .max_memory = cgroup ? task->max_memory : 0,
                          .fd_limit = defaults.fd_limit};
    AUTO_BUFFER struct buffer payload = {0};
    if (user && user->uid != geteuid()) {
        order.change_user = true;
        order.uid = user->uid;
        order.gid = user->gid;
        order.group_count = user->group_count;
        buffer_add(&payload, user->groups, user->group_count * sizeof(gid_t));
    }
    buffer_printf(&payload, "%s%c%s%c%s%c", launch->program, 0, launch->folder, 0,
                  cgroup ? cgroup : "", 0);
    buffer_add(&payload, launch->words.bytes.data, launch->words.bytes.size);
    buffer_add(&payload, launch->variables.bytes.data, launch->variables.bytes.size);
    order.size = payload.size;
    buffer_add(out, &order, sizeof order);
    buffer_add(out, payload.data, payload.size);
}

/* Whether the script has `$name` or `${name}`. */
static bool expands_plainly(const char *script, const char *name) {
    size_t size = strlen(name);
    for (const char *at = script; (at = strchr(at, '$'));) {
        bool braced = *++at == '{';
        if (strncmp(at + braced, name, size) != 0)
            continue;
        unsigned char next = at[braced + size];
        if (braced ? next == '}' : !isalnum(next) && next != '_')
            return true;
    }
    return false;
}

void launch_warn(const struct task_config *task) {
    if (task->max_memory && cgroup_obstacle())
        log_warning("task %s: max_memory is not enforced: %s", task->name, cgroup_obstacle());
    for (size_t i = 0; task->kind == TASK_SHELL && i < task->param_count; i++) {
        const char *name = task->params[i].name;
        if (task->params[i].type == PARAM_LIST && expands_plainly(task->shell, name))
            log_warning("task %s: $%s is only the first item of that list; write \"${%s[@]}\"",
                        task->name, name, name);
    }
}
