#include "config/accounts.h"
#include "config/sections.h"
#include "config/spelling.h"
#include "daemon/base/clock.h"
#include "proto/limits.h"

#include <ctype.h>
#include <sys/param.h>

const char *const task_kind_names[] = {"command", "shell", "plugin", "resident", NULL};

enum {
    NAME_LIMIT = 128,
    SCRIPT_LIMIT = 120 * KIB, /* it is one word for bash, with what the runner puts before it */
    COMMAND = 1 << TASK_COMMAND,
    SHELL = 1 << TASK_SHELL,
    PLUGIN = 1 << TASK_PLUGIN,
    RESIDENT = 1 << TASK_RESIDENT,
    IN_PROCESS = RESIDENT << 1,
    OWN_PROCESS = COMMAND | SHELL | PLUGIN | RESIDENT,
};

static struct variant variant_of(const struct task_config *task) {
    static const char *const names[] = {"a command task", "a shell task", "a plugin task",
                                        "a resident task"};
    if (task->in_process)
        return (struct variant){IN_PROCESS, "an in_process plugin, which runs inside the daemon"};
    return (struct variant){1 << task->kind, names[task->kind]};
}

static bool read_pool(struct loader *loader, const struct setting *setting UNUSED,
                      const struct node *node, void *field) {
    if ((*(const struct pool_config **)field = pools_find(loader, node->text)))
        return true;
    const struct config *config = loader->config;
    AUTO_FREE const char **names = xcalloc(config->pool_count + 1, sizeof *names);
    size_t count = 0;
    for (; count < config->pool_count; count++)
        names[count] = config->pools[count].name;
    if (!json_object_get(loader->pool_indexes, "default"))
        names[count++] = "default";
    AUTO_BUFFER struct buffer remedy = {0};
    spelling_add_suggestion(&remedy, node->text, names, count);
    return loader_fail(loader, "there is no pool \"%.80s\" under `pools`; %s", node->text,
                       buffer_text(&remedy));
}

static void print_pool(const struct setting *setting UNUSED, const void *field,
                       struct buffer *out) {
    spelling_add_yaml(out, (*(const struct pool_config *const *)field)->name);
}

/* Here `~` is the home folder, not YAML's null. */
static bool read_cwd(struct loader *loader, const struct setting *setting UNUSED,
                     const struct node *node, void *field) {
    struct task_config *task = CONTAINER_OF(field, struct task_config, cwd);
    if (!settings_expect_text(loader, node))
        return false;
    if (node_is_null(node) && node->text[0] != '~')
        return true;
    if (strcmp(node->text, "caller") != 0)
        return (task->cwd = loader_path(loader, node->text));
    task->cwd_is_callers = true;
    return task->kind == TASK_COMMAND || task->kind == TASK_SHELL ||
           loader_fail(loader,
                       "`caller` does not apply to %s, whose process serves many callers; give a "
                       "folder, and pass files as `path` params",
                       variant_of(task).name);
}

static void print_cwd(const struct setting *setting UNUSED, const void *field, struct buffer *out) {
    const struct task_config *task = CONTAINER_OF(field, struct task_config, cwd);
    spelling_add_yaml(out, task->cwd_is_callers ? "caller" : task->cwd);
}

static bool check_variable(struct loader *loader, const struct task_config *task, const char *name,
                           const struct node *value) {
    bool valid = *name && !isdigit((unsigned char)*name) && strlen(name) <= NAME_LIMIT;
    for (const char *at = name; *at; at++)
        valid &= isalnum((unsigned char)*at) || strchr("_.-", *at);
    if (!valid)
        return loader_fail(loader, "is no name for a variable; write NAME: value");
    if (strcmp(name, "JOBPOOL_JOB_ID") == 0 || strcmp(name, "JOBPOOL_ATTEMPT") == 0)
        return loader_fail(loader, "is set by the daemon for each job; remove it");
    if (task->kind == TASK_SHELL && params_find(task, slice_of(name)))
        return loader_fail(loader, "is also a param, which would replace it; rename one of them");
    if (!settings_expect_text(loader, value))
        return false;
    if (node_is_blank(value))
        return loader_fail(loader, "has no value; an empty one is written \"\"");
    if (strlen(name) + 1 + strlen(value->text) >= EXEC_STRING_LIMIT)
        return loader_fail(loader, "is over the limit of 128 KiB; put the value in a file");
    if (strcmp(name, "PATH") == 0 && strpbrk(value->text, "$~"))
        return loader_fail(loader, "nothing is expanded in `env`; list every folder in full, as "
                                   "in /opt/app/bin:/usr/local/bin:/usr/bin:/bin");
    return true;
}

static bool read_env(struct loader *loader, const struct setting *setting UNUSED,
                     const struct node *map, void *field) {
    struct task_config *task = CONTAINER_OF(field, struct task_config, env);
    if (!settings_expect_map(loader, map))
        return false;
    task->env = loader_array(loader, map->count + 1, sizeof *task->env);
    for (size_t i = 0; i < map->count; i++) {
        const struct member *member = &map->members[i];
        struct loader_place place = loader_enter(loader, member->key, member->line);
        if (!check_variable(loader, task, member->key, member->value))
            return false;
        task->env[i] = loader_keep(loader, xasprintf("%s=%s", member->key, member->value->text));
        loader_leave(loader, place);
    }
    return true;
}

static void print_env(const struct setting *setting UNUSED, const void *field, struct buffer *out) {
    for (char *const *entry = *(char **const *)field; *entry; entry++) {
        size_t length = strcspn(*entry, "=");
        AUTO_FREE char *name = xmemdup(*entry, length);
        settings_print_key(name, 3, out);
        buffer_add_char(out, ' ');
        spelling_add_yaml(out, *entry + length + 1);
    }
}

static const struct setting_type setting_pool = {false, read_pool, print_pool};
static const struct setting_type setting_cwd = {true, read_cwd, print_cwd};
static const struct setting_type setting_env = {true, read_env, print_env};

/* `user` decides what `~` means, and a command refers to `params`: they come first. */
static const struct setting task_table[] = {
    {SETTING(task_config, in_process, setting_bool), .only = PLUGIN | IN_PROCESS},
    {SETTING(task_config, description, setting_text)},
    {SETTING(task_config, user, setting_user), .only = OWN_PROCESS},
    {SETTING(task_config, cwd, setting_cwd), .only = OWN_PROCESS},
    {SETTING(task_config, params, setting_params)},
    {"command", &setting_command, offsetof(struct task_config, words), .only = COMMAND},
    {"resident", &setting_command, offsetof(struct task_config, words), .only = RESIDENT},
    {SETTING(task_config, shell, setting_text), .only = SHELL, .min = 1, .max = SCRIPT_LIMIT},
    {SETTING(task_config, plugin, setting_path), .only = PLUGIN | IN_PROCESS},
    {SETTING(task_config, function, setting_text), .only = PLUGIN | IN_PROCESS, .min = 1,
     .max = NAME_LIMIT},
    {SETTING(task_config, restart_after, setting_int64), .only = PLUGIN | RESIDENT,
     .max = INT32_MAX, .word = "never"},
    {SETTING(task_config, env, setting_env), .only = OWN_PROCESS},
    {SETTING(task_config, pool, setting_pool)},
    {SETTING(task_config, timeout, setting_duration), .word = "none"},
    {SETTING(task_config, kill_grace, setting_duration)},
    {SETTING(task_config, retries, setting_int), .max = 1000000000},
    {SETTING(task_config, backoff, setting_duration)},
    {SETTING(task_config, max_backoff, setting_duration)},
    {SETTING(task_config, idempotent, setting_bool)},
    {SETTING(task_config, max_concurrent, setting_int), .min = 1, .max = INT32_MAX,
     .word = "unbounded"},
    {SETTING(task_config, max_output, setting_size)},
    {SETTING(task_config, max_memory, setting_size), .only = OWN_PROCESS, .min = MIB,
     .word = "unbounded"},
    {SETTING(task_config, allow, setting_allow)},
    {0},
};

static bool read_kind(struct loader *loader, const struct node *map, struct task_config *task) {
    const char *found = NULL;
    for (enum task_kind kind = 0; task_kind_names[kind]; kind++) {
        if (!node_find(map, task_kind_names[kind]))
            continue;
        if (found)
            return loader_fail(settings_blame(loader, map, task_kind_names[kind]),
                               "the task has `%s` too; keep only one of them", found);
        found = task_kind_names[kind];
        task->kind = kind;
    }
    if (!found)
        return loader_fail(loader, "has nothing to run; give it one of command, shell, plugin or "
                                   "resident, indented under its name");
    return task->kind != TASK_PLUGIN || settings_read_one(loader, &task_table[0], map, task);
}

static bool settle_backoff(struct loader *loader, const struct node *map,
                           struct task_config *task) {
    if (!node_find(map, "max_backoff"))
        task->max_backoff = MAX(task->max_backoff, task->backoff);
    if (!node_find(map, "backoff"))
        task->backoff = MIN(task->backoff, task->max_backoff);
    return task->backoff <= task->max_backoff ||
           loader_fail(settings_blame(loader, map, "max_backoff"),
                       "is less than backoff, the first delay; raise it, or lower backoff");
}

static bool read_task(struct loader *loader, const char *name, const struct node *map,
                      struct task_config *task) {
    static char *no_env[] = {NULL};
    *task = (struct task_config){
        .config = loader->config,
        .name = loader_copy(loader, name),
        .kill_grace = 5 * SECOND,
        .backoff = SECOND,
        .max_backoff = 3600 * SECOND,
        .max_output = 64 * MIB,
        .cwd = (char *)loader->folder,
        .env = no_env,
    };
    if (!settings_check_name(loader, name, NAME_LIMIT))
        return false;
    if (map->type != NODE_MAP && !node_is_blank(map))
        return loader_fail(loader, "expected the task's settings; put what it runs after "
                                   "`command:` or `shell:`, indented under its name");
    if (!settings_check_keys(loader, task_table, map) || !read_kind(loader, map, task) ||
        !settings_read(loader, task_table, map, variant_of(task), task))
        return false;
    if (task->plugin && !task->function)
        return loader_fail(settings_blame(loader, map, "function"),
                           "is missing; name the function of the plugin that this task calls");
    const struct member *params = node_find(map, "params");
    task->takes_any_args = !params && (task->kind == TASK_PLUGIN || task->kind == TASK_RESIDENT);
    if (params) {
        struct loader_place place = loader_enter(loader, params->key, params->line);
        if (!params_read_values(loader, task, params->value))
            return false;
        loader_leave(loader, place);
    }
    if (!task->pool)
        task->pool = pools_find(loader, "default");
    loader->user = NULL;
    return settle_backoff(loader, map, task);
}

static bool read_tasks(struct loader *loader, const struct setting *setting UNUSED,
                       const struct node *map, void *field) {
    struct config *config = CONTAINER_OF(field, struct config, tasks);
    if (!settings_expect_map(loader, map))
        return false;
    config->tasks = loader_array(loader, map->count, sizeof *config->tasks);
    config->task_count = map->count;
    for (size_t i = 0; i < map->count; i++) {
        const struct member *member = &map->members[i];
        struct loader_place place = loader_enter(loader, member->key, member->line);
        if (!read_task(loader, member->key, member->value, &config->tasks[i]))
            return false;
        loader_leave(loader, place);
    }
    return true;
}

static void print_tasks(const struct setting *setting UNUSED, const void *field,
                        struct buffer *out) {
    const struct config *config = CONTAINER_OF(field, struct config, tasks);
    if (config->task_count == 0)
        buffer_add_text(out, "{}");
    for (size_t i = 0; i < config->task_count; i++) {
        const struct task_config *task = &config->tasks[i];
        settings_print_key(task->name, 1, out);
        settings_print(task_table, variant_of(task), task, 2, out);
    }
}

const struct setting_type setting_tasks = {true, read_tasks, print_tasks};
