#include "config/pattern.h"
#include "config/sections.h"
#include "config/spelling.h"
#include "config/value.h"
#include "proto/json_read.h"
#include "proto/json_write.h"
#include "proto/limits.h"

#include <ctype.h>
#include <fnmatch.h>
#include <strings.h>

const char *const param_type_names[] = {"string", "path", "int",  "number",
                                        "bool",   "list", "json", NULL};

enum {
    NAME_LIMIT = 128,
    PARAM_LIMIT = 256,
    PATTERN_BYTES_LIMIT = 64 * MIB,
    TEXTS = 1 << PARAM_STRING | 1 << PARAM_PATH | 1 << PARAM_LIST,
    NUMBERS = 1 << PARAM_INT | 1 << PARAM_NUMBER,
    BOUNDED = NUMBERS | 1 << PARAM_STRING | 1 << PARAM_LIST,
};

static struct variant variant_of(const struct param_config *param) {
    static const char *const names[] = {"a string", "a path", "an int",      "a number",
                                        "a bool",   "a list", "a json param"};
    return (struct variant){1 << param->type, names[param->type]};
}

/* Scalars are strings, as from the command line, except inside JSON, where YAML types them. */
static json_t *to_json(const struct node *node, bool typed) {
    if (node->type == NODE_SCALAR) {
        json_t *value = NULL;
        if (typed && (node_is_null(node) || node_is_blank(node)))
            value = json_null();
        else if (typed && node->is_plain && strcasecmp(node->text, "true") == 0)
            value = json_true();
        else if (typed && node->is_plain && strcasecmp(node->text, "false") == 0)
            value = json_false();
        else if (typed && node->is_plain)
            value = json_loads(node->text, JSON_DECODE_ANY, NULL);
        return value ?: json_string_nocheck(node->text);
    }
    json_t *value = node->type == NODE_LIST ? json_array() : json_object();
    for (size_t i = 0; i < node->count; i++) {
        const struct member *member = &node->members[i];
        if (member->key)
            json_object_set_new_nocheck(value, member->key, to_json(member->value, typed));
        else
            json_array_append_new(value, to_json(member->value, typed));
    }
    return value;
}

/* A value from the file passes the same check as one from a client. */
static json_t *read_value(struct loader *loader, const struct param_config *param,
                          const struct node *node) {
    if (param->type != PARAM_JSON && (node_is_blank(node) || node_is_null(node))) {
        loader_fail(loader,
                    "has no value; give one (\"\" and [] are the empty ones), or remove it");
        return NULL;
    }
    if (param->type != PARAM_JSON && node->type == NODE_MAP) {
        settings_expect_text(loader, node);
        return NULL;
    }
    json_auto_t *given = to_json(node, param->type == PARAM_JSON);
    if (param->type == PARAM_PATH && node->type == NODE_SCALAR) {
        const char *path = loader_path(loader, node->text);
        if (!path)
            return NULL;
        json_string_set_nocheck(given, path);
    }
    AUTO_BUFFER struct buffer out = {0}, cause = {0};
    json_error_t error;
    json_t *value = NULL;
    if (!value_convert(param, given, &(struct conversion){.out = &out, .error = &cause}))
        loader_fail(loader, "%s", buffer_text(&cause));
    else if (!(value = json_read(buffer_slice(&out), &error, NULL)))
        loader_fail(loader, "%s", error.text);
    return value ? loader_keep_json(loader, value) : NULL;
}

static void print_json(const json_t *value, struct buffer *out) {
    if (json_is_array(value)) {
        buffer_add_char(out, '[');
        for (size_t i = 0; i < json_array_size(value); i++) {
            buffer_add_text(out, i ? ", " : "");
            print_json(json_array_get(value, i), out);
        }
        buffer_add_char(out, ']');
    } else if (json_is_string(value)) {
        spelling_add_yaml(out, json_string_value(value));
    } else if (value) {
        json_write_value(out, value);
    }
}

static void print_value(const struct setting *setting UNUSED, const void *field,
                        struct buffer *out) {
    print_json(*(json_t *const *)field, out);
}

static bool read_default(struct loader *loader, const struct setting *setting UNUSED,
                         const struct node *node, void *field) {
    struct param_config *param = CONTAINER_OF(field, struct param_config, default_value);
    return (param->default_value = read_value(loader, param, node));
}

static void print_default(const struct setting *setting UNUSED, const void *field,
                          struct buffer *out) {
    const struct param_config *param = CONTAINER_OF(field, struct param_config, default_value);
    const json_t *value = param->default_value;
    bool holds_nul = slice_of(json_string_value(value)).size != json_string_length(value);
    if (param->type != PARAM_JSON ||
        !(json_is_object(value) || json_is_array(value) || holds_nul)) {
        print_json(value, out);
        return;
    }
    /* Not all JSON is YAML that libyaml reads, but any can be given as a string. */
    AUTO_BUFFER struct buffer json = {0};
    json_write_value(&json, value);
    spelling_add_yaml(out, buffer_text(&json));
}

static bool read_bound(struct loader *loader, const struct setting *setting UNUSED,
                       const struct node *node, void *field) {
    return (*(json_t **)field =
                read_value(loader, &(struct param_config){.type = PARAM_NUMBER}, node));
}

static bool read_choices(struct loader *loader, const struct setting *setting UNUSED,
                         const struct node *list, void *field) {
    struct param_config *param = CONTAINER_OF(field, struct param_config, choices);
    if (node_is_null(list))
        return true;
    if (list->type != NODE_LIST || list->count == 0)
        return loader_fail(loader, "write a list of values, such as [small, large]");
    /* The config's author chose these, so one that starts with a dash is meant as an option. */
    param->refuses_dash = false;
    struct param_config item = *param;
    if (param->type == PARAM_LIST) {
        item.type = PARAM_STRING;
        item.min = item.max = NULL;
    }
    param->choices = loader_keep_json(loader, json_array());
    param->choice_set = loader_keep_json(loader, json_object());
    for (size_t i = 0; i < list->count; i++) {
        loader->line = list->members[i].line;
        json_t *choice = read_value(loader, &item, list->members[i].value);
        if (!choice)
            return false;
        json_array_append(param->choices, choice);
        AUTO_BUFFER struct buffer text = {0};
        if (json_read_bytes(choice, &text))
            json_object_set_nocheck(param->choice_set, buffer_text(&text), json_true());
    }
    return true;
}

static bool read_pattern(struct loader *loader, const struct setting *setting UNUSED,
                         const struct node *node, void *field) {
    struct param_config *param = CONTAINER_OF(field, struct param_config, pattern);
    const char *problem;
    param->pattern = loader_copy(loader, node->text);
    param->regex = loader_keep(loader, pattern_compile(node->text, &problem));
    if (!param->regex)
        return loader_fail(loader, "%s", problem);
    loader->pattern_bytes += pattern_size(param->regex);
    return loader->pattern_bytes <= PATTERN_BYTES_LIMIT ||
           loader_fail(loader,
                       "the patterns together are over the limit of %d MiB; limit lengths with "
                       "`max` rather than {m,n}",
                       PATTERN_BYTES_LIMIT / MIB);
}

static const struct setting_type setting_default = {true, read_default, print_default};
static const struct setting_type setting_bound = {false, read_bound, print_value};
static const struct setting_type setting_choices = {true, read_choices, print_value};
static const struct setting_type setting_pattern = {false, read_pattern, settings_print_text};

/* The first two rows are read ahead of the task's command. Each value obeys the rows above it. */
static const struct setting param_table[] = {
    {SETTING(param_config, type, setting_choice), .choices = param_type_names},
    {SETTING(param_config, allow_dash, setting_bool), .only = TEXTS},
    {SETTING(param_config, description, setting_text)},
    {SETTING(param_config, pattern, setting_pattern), .only = TEXTS},
    {SETTING(param_config, min, setting_bound), .only = BOUNDED},
    {SETTING(param_config, max, setting_bound), .only = BOUNDED},
    {SETTING(param_config, choices, setting_choices), .only = TEXTS | NUMBERS},
    {"default", &setting_default, offsetof(struct param_config, default_value), .only = 0},
    {0},
};

/* Param names are lower case, and so miss PATH, IFS or LD_PRELOAD, but not these. */
static bool steers_programs(const char *name) {
    return fnmatch("@(@(http|https|ftp|all|no)_proxy|npm_config_*|histchars|auto_resume)", name,
                   FNM_EXTMATCH) == 0;
}

static bool declare_param(struct loader *loader, const struct task_config *task,
                          const struct member *member, struct param_config *param) {
    const char *name = member->key;
    const struct node *node = member->value;
    if (!islower((unsigned char)*name) || strlen(name) > NAME_LIMIT ||
        name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_")])
        return loader_fail(loader, "%s",
                           strchr(name, ':')
                               ? "a colon needs a space after it"
                               : "a param's name must match [a-z][a-z0-9_]*; rename it");
    if (task->kind == TASK_SHELL && steers_programs(name))
        return loader_fail(loader, "as an environment variable, this name would let a client steer "
                                   "the shell or the programs it starts; rename the param");
    param->name = loader_copy(loader, name);
    if (node->type == NODE_MAP)
        return settings_check_keys(loader, param_table, node) &&
               settings_read_one(loader, &param_table[0], node, param) &&
               settings_read_one(loader, &param_table[1], node, param);
    if (node->type == NODE_LIST || node_is_blank(node))
        return loader_fail(loader,
                           "give its type, as in `%s: string`, or its settings, as in "
                           "`%s: {type: string, choices: [a, b]}`",
                           name, name);
    return setting_choice.read(loader, &param_table[0], node, &param->type);
}

static bool read_params(struct loader *loader, const struct setting *setting UNUSED,
                        const struct node *map, void *field) {
    struct task_config *task = CONTAINER_OF(field, struct task_config, params);
    if (map->type == NODE_LIST)
        return loader_fail(loader,
                           "write names with their types, such as {file: path, count: int}");
    if (!settings_expect_map(loader, map))
        return false;
    if (map->count > PARAM_LIMIT)
        return loader_fail(loader, "more than the limit of %d; group some in a `json` param",
                           PARAM_LIMIT);
    task->params = loader_array(loader, map->count, sizeof *task->params);
    task->param_count = map->count;
    for (size_t i = 0; i < map->count; i++) {
        struct loader_place place = loader_enter(loader, map->members[i].key, map->members[i].line);
        if (!declare_param(loader, task, &map->members[i], &task->params[i]))
            return false;
        loader_leave(loader, place);
    }
    return true;
}

bool params_read_values(struct loader *loader, struct task_config *task,
                        const struct node *params) {
    for (size_t i = 0; i < params->count; i++) {
        const struct member *member = &params->members[i];
        struct param_config *param = &task->params[i];
        if (member->value->type != NODE_MAP)
            continue;
        struct loader_place place = loader_enter(loader, member->key, member->line);
        if (!settings_read(loader, param_table, member->value, variant_of(param), param))
            return false;
        if (param->min && param->max &&
            json_number_value(param->min) > json_number_value(param->max))
            return loader_fail(settings_blame(loader, member->value, "min"),
                               "is above max, so no value would do; swap them");
        loader_leave(loader, place);
    }
    return true;
}

struct param_config *params_find(const struct task_config *task, struct slice name) {
    for (size_t i = 0; i < task->param_count; i++)
        if (strncmp(task->params[i].name, name.data, name.size) == 0 &&
            !task->params[i].name[name.size])
            return &task->params[i];
    return NULL;
}

static void print_params(const struct setting *setting UNUSED, const void *field,
                         struct buffer *out) {
    const struct task_config *task = CONTAINER_OF(field, struct task_config, params);
    if (task->param_count == 0 && !task->takes_any_args)
        buffer_add_text(out, "{}");
    for (size_t i = 0; i < task->param_count; i++) {
        settings_print_key(task->params[i].name, 3, out);
        settings_print(param_table, variant_of(&task->params[i]), &task->params[i], 4, out);
    }
}

const struct setting_type setting_params = {true, read_params, print_params};
