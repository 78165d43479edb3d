/* The words of a `command` or a `resident`. No shell reads them, so whatever looks as if it counted
 * on one is refused rather than passed on as text. */
#include "config/sections.h"
#include "config/spelling.h"

#include <ctype.h>

/* If `at` starts $name or ${name}, returns its end. */
static const char *match_variable(const char *at, struct slice *name) {
    if (at[0] != '$')
        return NULL;
    bool braced = at[1] == '{';
    const char *start = at + 1 + braced, *end = start;
    while (isalpha((unsigned char)*end) || *end == '_' ||
           (end > start && isdigit((unsigned char)*end)))
        end++;
    *name = (struct slice){start, end - start};
    return end == start ? NULL : end + (braced && *end == '}');
}

/* Whether `text` is dollar signs and then a variable: one more of them makes it literal. */
static bool starts_with_variable(const char *text) {
    struct slice name;
    return text[0] == '$' && match_variable(text + strspn(text, "$") - 1, &name);
}

static bool read_variables(struct loader *loader, const struct task_config *task, const char *text,
                           struct command_word *word) {
    for (const char *at = strchr(text, '$'); at; at = strchr(at + 1, '$')) {
        struct slice name;
        const char *end = match_variable(at, &name);
        if (!end)
            continue;
        const struct param_config *param = params_find(task, name);
        bool looks_meant = at == text && (!*end || *end == '/');
        if (task->kind == TASK_RESIDENT && looks_meant)
            return loader_fail(loader,
                               "nothing fills in \"%.80s\": a resident is started before its jobs, "
                               "which bring their args as JSON; write the value itself",
                               text);
        if (task->kind == TASK_RESIDENT)
            continue;
        if (param && at == text && !*end && at[1] != '{')
            word->param = param;
        else if (param)
            return loader_fail(loader,
                               "\"%.80s\" holds $%s inside a longer word, and only a word that is "
                               "exactly $%s is replaced; make it a word of its own, or use `shell`",
                               text, param->name, param->name);
        else if (looks_meant)
            return loader_fail(loader,
                               "\"%.80s\" names no param of this task, and a command expands no "
                               "other variables; declare it under `params`, or use `shell`",
                               text);
    }
    return true;
}

static bool read_word(struct loader *loader, const struct task_config *task,
                      const struct node *node, struct command_word *word) {
    if (!settings_expect_text(loader, node))
        return false;
    const char *text = node->text;
    bool is_program = word == task->words;
    if (node_is_blank(node) || (is_program && !text[0]))
        return loader_fail(loader, "a word is missing; an empty argument is written \"\"");
    if (strlen(text) >= EXEC_STRING_LIMIT)
        return loader_fail(loader, "a word is over the limit of 128 KiB; put it in a file");
    if (is_program && text[strcspn(text, " /")] == ' ')
        return loader_fail(loader,
                           "\"%.80s\" would be the name of the program; separate the words with "
                           "commas, as in [gzip, -k, $file], or use `shell`",
                           text);
    if (text[0] == '$' && starts_with_variable(text + 1))
        text++;
    else if (!read_variables(loader, task, text, word))
        return false;
    if (word->param)
        return true;
    bool is_home = text[0] == '~' && (is_program || (node->is_plain && strchr("/", text[1])));
    word->text = is_home ? loader_path(loader, text) : loader_copy(loader, text);
    return word->text;
}

static bool read_command(struct loader *loader, const struct setting *setting UNUSED,
                         const struct node *node, void *field) {
    struct task_config *task = CONTAINER_OF(field, struct task_config, words);
    bool is_list = node->type == NODE_LIST;
    if (is_list ? node->count == 0 : node->type == NODE_MAP || strpbrk(node->text, " \t\n"))
        return loader_fail(loader, "write a list of words, such as [gzip, -k, $file]; for a "
                                   "command line in one string, use `shell`");
    task->word_count = is_list ? node->count : 1;
    task->words = loader_array(loader, task->word_count, sizeof *task->words);
    bool options_ended = false;
    for (size_t i = 0; i < task->word_count; i++) {
        struct command_word *word = &task->words[i];
        if (is_list)
            loader->line = node->members[i].line;
        if (!read_word(loader, task, is_list ? node->members[i].value : node, word))
            return false;
        if (word->text)
            options_ended |= strcmp(word->text, "--") == 0;
        else if (!options_ended && !word->param->allow_dash)
            task->params[word->param - task->params].refuses_dash = true;
    }
    return true;
}

static void print_command(const struct setting *setting UNUSED, const void *field,
                          struct buffer *out) {
    const struct task_config *task = CONTAINER_OF(field, struct task_config, words);
    for (size_t i = 0; i < task->word_count; i++) {
        const struct command_word *word = &task->words[i];
        const char *text = word->param ? word->param->name : word->text;
        AUTO_FREE char *written =
            xasprintf("%s%s", word->param || starts_with_variable(text) ? "$" : "", text);
        buffer_add_text(out, i ? ", " : "[");
        spelling_add_yaml(out, written);
    }
    buffer_add_char(out, ']');
}

const struct setting_type setting_command = {true, read_command, print_command};
