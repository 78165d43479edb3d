/* Serves the completion scripts, so that they need no list of commands and options of their own.
 * After `--` it takes the words up to the cursor, and prints candidates for the last. */
#include "daemon/cli/commands.h"
#include "daemon/cli/help.h"
#include "daemon/cli/session.h"

#include <stdio.h>

struct context {
    const struct cli_command *command;
    const struct cli_option *open_option; /* the one whose value comes next */
    const char *first_word;               /* after the command */
};

static const struct cli_option *find_option(const struct cli_command *command, const char *word) {
    const struct cli_option *options[HELP_MAX_OPTIONS], **option = options;
    help_list_options(command, options);
    for (; *option; option++)
        if (word[1] == '-' ? strcmp(word + 2, (*option)->name) == 0
                           : word[1] && word[1] == (*option)->letter && !word[2])
            break;
    return *option;
}

static struct context read_context(char **words, int count) {
    struct context context = {0};
    for (int i = 0; i < count; i++) {
        const struct cli_option *option = context.open_option;
        if (option) {
            if (option->value) /* --socket must take effect */
                *option->value = words[i];
            context.open_option = NULL;
        } else if (words[i][0] == '-') {
            option = find_option(context.command, words[i]);
            context.open_option = option && option->value_name ? option : NULL;
        } else if (!context.command) {
            context.command = help_find_command(words[i]);
        } else if (!context.first_word) {
            context.first_word = words[i];
        }
    }
    return context;
}

static void print_keys(json_t *object, const char *suffix) {
    const char *name;
    json_t *value;
    json_object_foreach (object, name, value)
        printf("%s%s\n", name, suffix);
}

static void print_names(const char *method, const char *member) {
    AUTO_JSON json_t *reply = cli_call(method, NULL);
    print_keys(json_object_get(reply, member), "");
}

static void print_params(const char *task, const char *suffix) {
    AUTO_JSON json_t *reply = cli_call("tasks", NULL);
    const json_t *definition = json_object_get(json_object_get(reply, "tasks"), task ?: "");
    print_keys(json_object_get(definition, "params"), suffix);
}

static void print_recent_ids(void) {
    AUTO_JSON json_t *reply = cli_call("list", json_pack("{si}", "limit", 20));
    const json_t *jobs = json_object_get(reply, "jobs");
    for (size_t i = 0; i < json_array_size(jobs); i++)
        printf("%lld\n", get_int(json_array_get(jobs, i), "id"));
}

/* `kind` is how a usage line or an option names the value. */
static void print_values(const char *kind, const char *task) {
    kind += kind[0] == '[';
    if (strncmp(kind, "TASK", 4) == 0)
        print_names("tasks", "tasks");
    else if (strncmp(kind, "POOL", 4) == 0)
        print_names("stats", "pools");
    else if (strncmp(kind, "ID", 2) == 0)
        print_recent_ids();
    else if (strcmp(kind, "NAME") == 0)
        print_params(task, "");
    else if (strcmp(kind, "STATE") == 0)
        puts("waiting\nqueued\nrunning\nsucceeded\nfailed\ncancelled\ndiscarded");
    else if (strcmp(kind, "KIND") == 0)
        puts("exit\nsignal\ntimeout\nspawn\noom\nerror\ncrash\ninterrupted\ndependency");
    else if (strcmp(kind, "HOOK") == 0)
        puts("after_execute\nuncaught\nrejected\nrecovery");
}

static int run_complete(const struct cli_words *line) {
    if (line->count == 0)
        cli_fail_usage("give the words up to the cursor after --");
    struct context context = read_context(line->words, line->count - 1);
    const struct cli_command *command = context.command;
    if (context.open_option) {
        print_values(context.open_option->value_name, context.first_word);
    } else if (line->words[line->count - 1][0] == '-') {
        const struct cli_option *options[HELP_MAX_OPTIONS];
        help_list_options(command, options);
        for (const struct cli_option **option = options; *option; option++)
            printf("--%s\n", (*option)->name);
    } else if (!command) {
        for (const struct cli_command *const *each = cli.program->commands; *each; each++)
            if ((*each)->summary)
                puts((*each)->name);
    } else if (context.first_word && (command == &cli_run || command == &cli_submit)) {
        print_params(context.first_word, "=");
    } else if (context.first_word && command == &cli_tune) {
        puts("core_size=\nmax_size=\nqueue_capacity=\nkeep_alive=\nallow_core_timeout=\nprestart=\n"
             "growth=\nrejection=\nthread_name_prefix=");
    } else {
        print_values(command->usage ?: "", NULL);
    }
    return STATUS_OK;
}

const struct cli_command cli_complete = {"complete", "-- WORD...", .run = run_complete};
